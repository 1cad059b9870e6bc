//! A console process connected to a temporary server, and an HTTP client for it.

use std::fs;
use std::process::{Child, Command};

use chime_harness::{Server, wait_until};
use tempfile::NamedTempFile;
use ureq::Agent;

/// A child process that is killed on drop.
pub struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let clone_file = || output.as_file().try_clone().unwrap();
        let child = command.stdout(clone_file()).stderr(clone_file()).spawn();
        let child = child.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, output }
    }

    pub fn read_output(&self) -> String {
        fs::read_to_string(self.output.path()).unwrap()
    }

    /// Waits until the process prints `prefix`, and returns the rest of that line.
    pub fn wait_for_line_suffix(&self, prefix: &str) -> String {
        wait_until(|| {
            let output = self.read_output();
            extract_between(&output, prefix, "\n").ok_or(output)
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn extract_between(text: &str, start: &str, end: &str) -> Option<String> {
    Some(text.split_once(start)?.1.split_once(end)?.0.to_owned())
}

pub fn build_http_agent() -> Agent {
    Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .build()
        .into()
}

pub struct Console {
    pub process: Process,
    pub origin: String,
    pub token: String,
}

pub struct Response {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: String,
}

impl Response {
    pub fn get_header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }
}

impl Console {
    pub fn start(server: &Server, arguments: &[&str]) -> Self {
        let process = Process::start(
            Command::new(env!("CARGO_BIN_EXE_chime-console"))
                .args(["--listen", "127.0.0.1:0"])
                .args(arguments)
                .arg(format!(
                    "postgresql:///postgres?host={}",
                    server.directory().display()
                )),
        );
        let login_url = process.wait_for_line_suffix("Log in at ");
        let (origin, token) = login_url.split_once("/login?token=").unwrap();
        Self {
            process,
            origin: origin.to_owned(),
            token: token.to_owned(),
        }
    }

    /// Sends a POST request with `form` if it is `Some`, and a GET request otherwise.
    pub fn send_request(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        form: Option<&[(&str, &str)]>,
    ) -> Response {
        let mut request = ureq::http::Request::builder()
            .method(if form.is_some() { "POST" } else { "GET" })
            .uri(format!("{}{path}", self.origin))
            .header("content-type", "application/x-www-form-urlencoded");
        for &(name, value) in headers {
            request = request.header(name, value);
        }
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form.unwrap_or_default())
            .finish();
        let (parts, mut body) = build_http_agent()
            .run(request.body(body).unwrap())
            .unwrap()
            .into_parts();
        Response {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: body.read_to_string().unwrap(),
        }
    }

    pub fn try_log_in(&self, role: &str, password: &str, token: &str) -> Response {
        let form = [("role", role), ("password", password), ("token", token)];
        self.send_request("/login", &[("origin", &self.origin)], Some(&form))
    }

    pub fn log_in(&self, role: &str, password: &str) -> LoggedInClient<'_> {
        let response = self.try_log_in(role, password, &self.token);
        assert_eq!(response.status, 303, "{}", response.body);
        let cookie = extract_between(response.get_header("set-cookie"), "", ";").unwrap();
        LoggedInClient {
            console: self,
            cookie,
        }
    }
}

pub struct LoggedInClient<'a> {
    console: &'a Console,
    pub cookie: String,
}

impl LoggedInClient<'_> {
    pub fn get(&self, path: &str) -> Response {
        self.console
            .send_request(path, &[("cookie", &self.cookie)], None)
    }

    pub fn get_csrf_token(&self) -> String {
        extract_between(&self.get("/calendars").body, "name=\"csrf\" value=\"", "\"").unwrap()
    }

    pub fn post(&self, path: &str, form: &[(&str, &str)]) -> Response {
        let csrf = self.get_csrf_token();
        let headers = [
            ("cookie", self.cookie.as_str()),
            ("origin", &self.console.origin),
        ];
        self.console
            .send_request(path, &headers, Some(&[form, &[("csrf", &csrf)]].concat()))
    }
}

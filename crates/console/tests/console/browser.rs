//! Headless Chromium, controlled through WebDriver. It can resolve no host except 127.0.0.1.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use chime_harness::wait_until;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::{Console, Process, build_http_agent};

const CHROMIUM_FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub struct Browser {
    session_url: String,
    origin: String,
    token: String,
    _driver: Process,
    _profile: TempDir,
}

fn post_to_driver(url: &str, arguments: &Value) -> Result<Value, String> {
    let mut response = build_http_agent()
        .post(url)
        .content_type("application/json")
        .send(arguments.to_string())
        .unwrap();
    let mut body: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
    match response.status().is_success() {
        true => Ok(body["value"].take()),
        false => Err(format!("{arguments}: {}", body["value"]["message"])),
    }
}

impl Browser {
    pub fn new(console: &Console) -> Self {
        let profile = TempDir::new().unwrap();
        let driver = Process::start(Command::new("chromedriver").arg("--port=0"));
        let port = driver.wait_for_line_suffix("started successfully on port ");
        let url = format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));
        let mut flags = CHROMIUM_FLAGS.map(str::to_owned).to_vec();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        flags.extend(is_root.then(|| "--no-sandbox".to_owned()));
        let binary = std::env::split_paths(&std::env::var_os("PATH").unwrap())
            .map(|directory| directory.join("chromium"))
            .find(|path| path.is_file())
            .expect("chromium should be on PATH");
        let options = json!({"goog:chromeOptions": {"binary": binary, "args": flags}});
        let session =
            post_to_driver(&url, &json!({"capabilities": {"alwaysMatch": options}})).unwrap();
        let browser = Self {
            session_url: format!("{url}/{}", session["sessionId"].as_str().unwrap()),
            origin: console.origin.clone(),
            token: console.token.clone(),
            _driver: driver,
            _profile: profile,
        };
        browser.resize(1280, 900);
        browser
    }

    fn send_command(&self, path: &str, arguments: Value) -> Result<Value, String> {
        post_to_driver(&format!("{}/{path}", self.session_url), &arguments)
    }

    fn execute_script(&self, script: &str, arguments: &[&str]) -> Result<Value, String> {
        self.send_command("execute/sync", json!({"script": script, "args": arguments}))
    }

    /// Evaluates the JavaScript `expression`. Retries on error, because pages reload automatically.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        wait_until(|| self.execute_script(&format!("return {expression}"), &[]))
    }

    #[track_caller]
    fn send_element_command(&self, xpath: &str, action: &str, arguments: Value) {
        wait_until(|| {
            let element =
                self.send_command("element", json!({"using": "xpath", "value": xpath}))?;
            let id = element
                .as_object()
                .unwrap()
                .values()
                .next()
                .unwrap()
                .as_str()
                .unwrap();
            self.send_command(&format!("element/{id}/{action}"), arguments.clone())
        });
    }

    pub fn open(&self, path: &str) {
        self.send_command("url", json!({"url": format!("{}{path}", self.origin)}))
            .unwrap();
    }

    pub fn log_in(&self, role: &str) {
        self.open(&format!("/login?token={}", self.token));
        self.fill_field("role", role);
        self.click("Log in");
        self.wait_for_text(".who", role);
    }

    /// Clicks the first button, link or option whose text or value is `label`.
    #[track_caller]
    pub fn click(&self, label: &str) {
        let element_tests = "self::button or self::a or self::option";
        self.send_element_command(
            &format!("//*[{element_tests}][. = '{label}' or @value = '{label}']"),
            "click",
            json!({}),
        );
    }

    #[track_caller]
    pub fn fill_field(&self, name: &str, text: &str) {
        let xpath = format!("//form//*[@name = '{name}']");
        self.send_element_command(&xpath, "clear", json!({}));
        self.send_element_command(&xpath, "value", json!({"text": text}));
    }

    /// Waits until the first element that matches `selector` contains `expected`, and returns its text.
    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, expected: &str) -> String {
        wait_until(|| {
            let script = "return [document.querySelector(arguments[0])?.textContent, document.body.innerText]";
            let texts = self.execute_script(script, &[selector])?;
            let text = texts[0].as_str().filter(|text| text.contains(expected));
            text.map(str::to_owned).ok_or(format!(
                "{selector} does not contain {expected:?} in {}",
                texts[1]
            ))
        })
    }

    pub fn resize(&self, width: u64, height: u64) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": size});
        self.send_command("goog/cdp/execute", command).unwrap();
    }

    pub fn save_screenshot(&self, width: u64, file: &Path) {
        self.resize(
            width,
            self.evaluate("document.documentElement.scrollHeight")
                .as_u64()
                .unwrap(),
        );
        let command = json!({"cmd": "Page.captureScreenshot", "params": {}});
        let image = wait_until(|| self.send_command("goog/cdp/execute", command.clone()));
        std::fs::write(
            file,
            BASE64_STANDARD
                .decode(image["data"].as_str().unwrap())
                .unwrap(),
        )
        .unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Deleting the session quits Chromium, which would otherwise outlive chromedriver.
        let _ = build_http_agent().delete(&self.session_url).call();
    }
}

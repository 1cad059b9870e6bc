//! Authentication, and the checks of the host, the origin and the CSRF token.

use std::process::Command;

use chime_harness::{Server, wait_until};

use crate::assert_response;
use crate::process::Console;

const PASSWORD: &str = "correct horse 电池 &=+";

/// Starts a server on which `alice` needs a password and every other role is trusted.
fn start_server_with_password() -> Server {
    let server = Server::new("");
    server
        .create_role("alice")
        .execute(&format!("ALTER ROLE alice PASSWORD '{PASSWORD}'"));
    let hba_rules = "local all alice scram-sha-256\nlocal all all trust\n";
    std::fs::write(server.data_directory().join("pg_hba.conf"), hba_rules).unwrap();
    server.reload_setting("log_connections", "on");
    server
}

#[test]
fn login_requires_the_password_or_the_token() {
    let server = start_server_with_password();
    let console = Console::start(&server, &[]);
    assert_response(
        console.try_log_in("alice", "wrong", ""),
        403,
        "password authentication failed",
    );
    assert_response(
        console.try_log_in("alice", "", &console.token),
        403,
        "needs a password",
    );
    assert_response(
        console.try_log_in("alice", "wrong", &console.token),
        403,
        "password authentication failed",
    );
    for (password, token) in [("", ""), ("anything", ""), ("anything", "wrong")] {
        let response = console.try_log_in("postgres", password, token);
        assert_eq!(response.get_header("set-cookie"), "");
        assert_response(response, 403, "needs its token");
    }
    assert_response(
        console.try_log_in("", "", &console.token),
        403,
        "Give the name of a role",
    );
    server
        .connect_as_superuser()
        .execute("CREATE ROLE no_usage LOGIN");
    assert_response(
        console.try_log_in("no_usage", "", &console.token),
        403,
        "USAGE",
    );
    assert!(
        !console
            .send_request("/login", &[], None)
            .body
            .contains(&console.token)
    );

    let response = console.try_log_in(" alice ", PASSWORD, "");
    assert_eq!(response.status, 303);
    assert!(
        response
            .get_header("set-cookie")
            .contains("HttpOnly; SameSite=Lax")
    );
    let (alice, admin) = (
        console.log_in("alice", PASSWORD),
        console.log_in("postgres", ""),
    );
    assert_response(alice.get("/"), 200, "<b>alice</b>");
    assert_response(admin.get("/"), 200, "<b>postgres</b>");
    assert!(!console.process.read_output().contains("horse"));

    server
        .connect_as_superuser()
        .execute("ALTER ROLE alice PASSWORD 'changed'");
    assert_eq!(alice.get("/").get_header("location"), "/login");
    assert_eq!(admin.post("/logout", &[]).status, 303);
    assert_eq!(admin.get("/").get_header("location"), "/login");

    let short_session_console = Console::start(&server, &["--login-seconds", "1"]);
    let client = short_session_console.log_in("postgres", "");
    wait_until(|| match client.get("/").get_header("location") {
        "/login" => Ok(()),
        _ => Err("still logged in".to_owned()),
    });
}

#[test]
fn a_request_requires_a_valid_host_origin_and_csrf_token() {
    let server = Server::new("");
    let mut db = server.create_role("alice");
    db.execute("SELECT cron.schedule('job', 'manual', 'SELECT 1')");
    let console = Console::start(&server, &[]);
    for path in [
        "/",
        "/jobs",
        "/jobs/1",
        "/jobs/1/edit",
        "/runs/1",
        "/calendars",
    ] {
        assert_eq!(
            console.send_request(path, &[], None).get_header("location"),
            "/login",
            "{path}"
        );
    }
    for host in ["other.example", "localhost.other.example:8642"] {
        assert_response(
            console.send_request("/login", &[("host", host)], None),
            403,
            "host name",
        );
    }
    let page = console.send_request("/login", &[("host", "localhost:9000")], None);
    assert!(
        page.get_header("content-security-policy")
            .contains("frame-ancestors 'none'")
    );
    assert_response(page, 200, "Log in");
    let login = [("role", "alice"), ("token", &console.token)];
    assert_response(
        console.send_request(
            "/login",
            &[("origin", "http://other.example")],
            Some(&login),
        ),
        403,
        "not sent from",
    );

    let alice = console.log_in("alice", "");
    let (own_token, other_session_token) = (
        alice.get_csrf_token(),
        console.log_in("alice", "").get_csrf_token(),
    );
    let pause = |origin: Option<&str>, csrf: &str| {
        let mut headers = vec![("cookie", alice.cookie.as_str())];
        headers.extend(origin.map(|origin| ("origin", origin)));
        console.send_request("/jobs/1/pause", &headers, Some(&[("csrf", csrf)]))
    };
    for origin in [
        None,
        Some("null"),
        Some("http://other.example"),
        Some("http://127.0.0.1:1"),
    ] {
        assert_response(pause(origin, &own_token), 403, "not sent from");
    }
    for csrf in ["", &other_session_token] {
        assert_response(
            pause(Some(&console.origin), csrf),
            403,
            "not from this login",
        );
    }
    assert_eq!(alice.get("/jobs/1/pause").status, 405);
    assert_eq!(db.query_text("SELECT active FROM cron.job"), "t");
    assert_eq!(pause(Some(&console.origin), &own_token).status, 303);
    assert_eq!(db.query_text("SELECT active FROM cron.job"), "f");
}

#[test]
fn the_console_listens_on_loopback_and_rejects_unsafe_arguments() {
    let run_console = |arguments: &[&str]| {
        Command::new(env!("CARGO_BIN_EXE_chime-console"))
            .args(arguments)
            .output()
            .unwrap()
    };
    assert!(
        String::from_utf8_lossy(&run_console(&["--help"]).stdout)
            .contains("[default: 127.0.0.1:8642]")
    );
    for (url, option, expected_message) in [
        (
            "postgresql://alice:hunter2@/db?host=/nowhere",
            None,
            "leave the password out",
        ),
        (
            "postgresql:///db?host=/nowhere&host=/elsewhere",
            None,
            "name one host",
        ),
        (
            "postgresql:///db?host=/nowhere",
            Some("--public-url=jobs"),
            "--public-url must be like",
        ),
    ] {
        let output = run_console(&[&["--listen=127.0.0.1:0", url], option.as_slice()].concat());
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success()
                && stderr.contains(expected_message)
                && !stderr.contains("hunter2"),
            "{stderr}"
        );
    }
}

//! End-to-end tests of the console on real servers. They need chromium and chromedriver on PATH.

mod access;
mod browser;
mod editing;
mod layout;
mod process;
mod workflows;

/// Asserts that `response` has `status` and that its body contains `text`.
#[track_caller]
fn assert_response(response: process::Response, status: u16, text: &str) {
    assert!(
        response.status == status && response.body.contains(text),
        "expected status {status} and {text:?}, got {}: {}",
        response.status,
        response.body
    );
}

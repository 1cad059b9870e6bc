//! Warnings and log messages.

use crate::guc;
use crate::pg::{Error, Text, elog};

pub fn log_warning(message: &Error) {
    elog::write_warning(message);
}

/// Logs `consequence` as a WARNING, with the SQLSTATE of `cause` and its text as the DETAIL.
pub fn log_warning_with_cause(consequence: &str, cause: &Error) {
    let detail = match &cause.detail {
        Some(detail) => format!("{}: {detail}", cause.message),
        None => cause.message.to_string(),
    };
    log_warning(
        &Error::with_sqlstate(&cause.get_sqlstate(), consequence.into()).with_detail(detail),
    );
}

/// Writes `text` to the server's log, subject to `cron.log_min_messages`.
pub fn log_message(text: Text) {
    log_with_sqlstate(text, "00000");
}

/// As `log_message`, for a message about an error with `sqlstate`.
pub fn log_with_sqlstate(text: Text, sqlstate: &str) {
    if guc::should_log_messages() {
        elog::write_log(text, sqlstate);
    }
}

/// Logs a panic of a worker's exit callback.
pub fn log_exit_error(error: &Error) {
    log_warning_with_cause("the exit callback of a pg_chime process failed", error);
}

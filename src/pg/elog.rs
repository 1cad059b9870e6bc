//! Reports below level ERROR.

use pgrx::pg_sys;

use super::error::{errhidestmt, finish_report};
use super::{Error, Text};

fn emit_report(level: u32, message: &Error) {
    // SAFETY: below ERROR, the report returns. The context callbacks are detached meanwhile, since
    // their CONTEXT would only show the extension's own queries.
    unsafe {
        let callbacks = (&raw mut pg_sys::error_context_stack).replace(std::ptr::null_mut());
        pg_sys::InterruptHoldoffCount += 1;
        if message.begin_report(level) {
            errhidestmt(true);
            finish_report();
        }
        pg_sys::InterruptHoldoffCount -= 1;
        pg_sys::error_context_stack = callbacks;
    }
}

/// Sends `message` to the client and the server's log at level WARNING.
pub fn write_warning(message: &Error) {
    emit_report(pg_sys::WARNING, message);
}

/// Writes `text` to the server's log at level LOG.
pub fn write_log(text: Text, sqlstate: &str) {
    emit_report(
        pg_sys::LOG_SERVER_ONLY,
        &Error::with_sqlstate(sqlstate, text),
    );
}

//! Building the result of a run.

use chime_core::Timestamp;
use chime_dispatch::CancelReason;

use crate::clock;
use crate::ipc::message::{RunResult, RunStatus};
use crate::ipc::shared_state;
use crate::model::error_message::{CANCELED_MESSAGE, TIMEOUT_MESSAGE, format_error};
use crate::pg::text::Encoding;
use crate::pg::{Error, SqlState, Text, command, notices, process, signals};

pub fn build_result(status: RunStatus, message: Text, start_time: Timestamp) -> RunResult {
    RunResult {
        status,
        pid: process::get_current_process().pid,
        start_time,
        end_time: clock::now(),
        message: message.truncate_to_limit(),
        notices: notices::get_notices(),
        encoding: Encoding::of_database(),
    }
}

/// Returns the status and the message of a run whose `command` has ended with `error`.
pub fn classify_failure(slot: usize, error: &Error, command: &Text) -> (RunStatus, Text) {
    // The signal also ends a program of COPY, whose failure may be raised before the cancel is.
    let is_interrupted = error.has_state(SqlState::ERRCODE_QUERY_CANCELED)
        || error.has_state(SqlState::ERRCODE_EXTERNAL_ROUTINE_EXCEPTION);
    let is_canceled =
        signals::was_canceled_by_operator() || (is_interrupted && signals::was_canceled());
    match shared_state::get_cancel_flag(slot).get_reason() {
        Some(CancelReason::Timeout) => (RunStatus::Timeout, TIMEOUT_MESSAGE.into()),
        None if is_canceled && command::has_passed_statement_timeout() => {
            (RunStatus::Timeout, format_error(error, command))
        }
        None if !is_canceled && !signals::was_terminated_by_operator() => (
            RunStatus::Error {
                sqlstate: error.get_sqlstate(),
            },
            format_error(error, command),
        ),
        _ => (RunStatus::Canceled, CANCELED_MESSAGE.into()),
    }
}

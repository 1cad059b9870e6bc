//! Executing a run's SQL command.

use chime_core::Timestamp;
use chime_dispatch::QueueKey;

use super::commit_marker;
use super::result::{build_result, classify_failure};
use crate::ipc::message::{RunRequest, RunResult, RunStatus};
use crate::model::current_run::CurrentRun;
use crate::model::error_message::QUERY_CANCELED_SQLSTATE;
use crate::pg::command::{self, Mode, Step};
use crate::pg::text::Encoding;
use crate::pg::{self, Json, Result, Text, process, signals, xact};
use crate::service::authorization::check_session_allowed;
use crate::store::run_mark;
use crate::{guc, log};

fn is_local(queue: QueueKey) -> bool {
    queue.target_database == queue.catalog_database
}

/// Fills the caches that any run needs, while the executor is idle. If this fails, so will the run.
pub fn prime_caches(queue: QueueKey) {
    let observe = |step: Step| match step {
        Step::Begun if is_local(queue) => {
            run_mark::prime_caches(queue.installation_id);
            check_session_allowed(queue.role)
        }
        _ => Ok(()),
    };
    let _ = command::run(
        run_mark::CACHE_PRIMING_QUERY,
        Mode::Internal,
        || Ok(()),
        observe,
    );
    process::report_activity(Some(c""));
    process::report_activity(None);
}

pub fn execute_request(
    slot: usize,
    queue: QueueKey,
    mut request: RunRequest,
    start_time: Timestamp,
) -> RunResult {
    let run = CurrentRun {
        runid: request.runid,
        first_runid: request.first_runid,
        jobid: request.jobid,
        scheduled_time: request.scheduled_time,
        attempt: request.attempt,
        payload: request.payload.take().map(Json),
        is_local: is_local(queue),
    };
    commit_marker::begin_run(run, slot, queue.installation_id, start_time);
    let mut sql = Text::default();
    let result = signals::run_cancelable(|| {
        let encoded_sql = std::mem::take(&mut request.command);
        sql = match request.encoding == Encoding::of_database() {
            true => encoded_sql,
            false => xact::run_transaction(|| encoded_sql.import(request.encoding))?,
        };
        if guc::should_log_statement() {
            log::log_message(format_log_line(&request, "starting: ", &sql));
        }
        apply_settings(&request)?;
        let mode = if request.autocommit {
            Mode::Autocommit
        } else {
            Mode::SimpleQuery
        };
        command::run(
            &sql.to_c_string(),
            mode,
            commit_marker::commit_partial_marker,
            |step| {
                commit_marker::observe_step(&step);
                match step {
                    Step::Begun => check_session_allowed(queue.role),
                    _ => Ok(()),
                }
            },
        )
    });
    // An error after the last commit, such as a late cancel, does not undo it.
    let (status, message) = match commit_marker::get_committed_message().map_or(result, Ok) {
        Ok(message) => (RunStatus::Succeeded, message),
        Err(error) => classify_failure(slot, &error, &sql),
    };
    log_run_end(&request, &status, &message);
    build_result(status, message, start_time)
}

/// Applies the run's settings in a transaction of their own, so that defaults such as
/// `default_transaction_isolation` hold for the command's first transaction.
fn apply_settings(request: &RunRequest) -> Result<()> {
    if request.settings.is_empty() {
        return Ok(());
    }
    let import = |text: &Text| text.clone().import(request.encoding);
    xact::run_transaction(|| {
        request
            .settings
            .iter()
            .try_for_each(|(name, value)| pg::guc::set_for_session(&import(name)?, &import(value)?))
    })
}

/// Logs the end of a run in pg_cron's words.
fn log_run_end(request: &RunRequest, status: &RunStatus, message: &Text) {
    match status {
        RunStatus::Succeeded if !guc::should_log_statement() => {}
        RunStatus::Succeeded => {
            let is_row_count = message.0.first().is_some_and(u8::is_ascii_digit);
            let event = if is_row_count {
                "completed: "
            } else {
                "COMMAND completed: "
            };
            log::log_message(format_log_line(request, event, message));
        }
        RunStatus::Error { sqlstate } => {
            log::log_with_sqlstate(format_log_line(request, "", message), sqlstate)
        }
        _ => log::log_with_sqlstate(
            format_log_line(request, "", message),
            QUERY_CANCELED_SQLSTATE,
        ),
    }
}

fn format_log_line(request: &RunRequest, event: &str, text: &Text) -> Text {
    let mut line = Text::from(match request.jobid {
        Some(jobid) => format!("cron job {jobid} {event}"),
        None => format!("cron run {} {event}", request.runid),
    });
    line.push(text);
    line
}

//! Phase: recording ended attempts in history, and starting their retries, flows and notifications.

use std::collections::{HashMap, HashSet};

use chime_core::policy::{self, RetryDecision};
use chime_core::{DurationMicros, History, RunId};

use super::context::CycleContext;
use super::ended_attempt::{ClosedAttempt, EndedAttempt, build_canceled_result};
use super::flows;
use super::job_events::{JobEvent, JobEvents};
use super::lost_runs::recover_lost_runs;
use crate::ipc::message::RunResult;
use crate::ipc::shared_state;
use crate::model::options::is_valid_channel;
use crate::model::run::{AttemptResult, RunSource, is_logged_from_start};
use crate::pg::{Error, Result, SqlState, xact};
use crate::store::run_queue::{self, NextAttempt, QueuedRun};
use crate::store::{run_mark, run_result};
use crate::{clock, guc, log};

/// A cycle records no more completions than this, nor more bytes of their messages and notices.
const MAX_COMPLETIONS_PER_CYCLE: usize = 2_048;
const MAX_COMPLETION_BYTES_PER_CYCLE: usize = 8 << 20;
/// How long `cron.wait` can find a result that history does not keep.
const RESULT_RETENTION: DurationMicros = DurationMicros::from_mins(15);

pub struct Completions {
    pub attempts: Vec<EndedAttempt>,
    pub has_more: bool,
}

/// Reads the results that executors have left in shared memory.
pub fn collect_completions(context: &CycleContext) -> Result<Completions> {
    let (mut attempts, mut lost_runids, mut byte_count, mut has_more) =
        (Vec::new(), Vec::new(), 0, false);
    for task in context
        .scheduler
        .with_view(|view| view.list_completions(context.installation.get_id()))
    {
        has_more = attempts.len() == MAX_COMPLETIONS_PER_CYCLE
            || byte_count > MAX_COMPLETION_BYTES_PER_CYCLE;
        if has_more {
            break;
        }
        match task
            .result
            .and_then(shared_state::load_payload::<RunResult>)
        {
            Some(result) => {
                byte_count += result.message.0.len() + result.notices.0.len();
                attempts.push(EndedAttempt::from_executor(task.runid, result));
            }
            None => lost_runids.push(task.runid),
        }
    }
    attempts.extend(recover_lost_runs(&lost_runids)?);
    Ok(Completions { attempts, has_more })
}

#[derive(Default)]
pub struct RecordedAttempts {
    pub runids: Vec<RunId>,
    pub events: JobEvents,
    /// Whether some attempt is left for a later cycle, because a user has locked its history row.
    pub has_locked_history: bool,
}

/// `retention` is how long history is kept; `None` is for ever.
pub fn record_attempts(
    context: &CycleContext,
    mut attempts: Vec<EndedAttempt>,
    retention: Option<DurationMicros>,
) -> Result<RecordedAttempts> {
    if attempts.is_empty() {
        return Ok(RecordedAttempts::default());
    }
    let history = context.get_history_writer();
    let locked_runids = history.try_lock_rows(&Vec::from_iter(
        attempts.iter().map(EndedAttempt::get_runid),
    ))?;
    attempts.retain(|attempt| !locked_runids.contains(&attempt.get_runid()));
    let runids = Vec::from_iter(attempts.iter().map(EndedAttempt::get_runid));
    let (closed, dropped) = close_attempts(attempts, run_queue::load_runs(&runids)?);

    history.delete_rows(&Vec::from_iter(dropped.iter().map(|run| run.runid)))?;
    let runids_in_history = history.record_results(&Vec::from_iter(
        closed
            .iter()
            .map(|attempt| (&attempt.result, needs_history_row(attempt))),
    ))?;
    let (last_attempts, retried): (Vec<&ClosedAttempt>, Vec<_>) =
        closed.iter().partition(|attempt| attempt.is_last_attempt());
    enqueue_retries(context, &retried)?;
    store_results(&last_attempts, &runids_in_history, retention)?;
    let mut events = flows::enqueue_steps(context, &last_attempts)?;
    last_attempts
        .iter()
        .copied()
        .try_for_each(send_notification)?;
    run_queue::delete_runs(
        dropped
            .iter()
            .chain(last_attempts.iter().map(|attempt| &attempt.run))
            .map(|run| run.runid),
    )?;
    run_mark::delete_markers(&runids)?;

    let now = clock::now();
    events.extend(dropped.iter().filter_map(|run| {
        Some((
            run.jobid?,
            JobEvent::RunDropped {
                was_due: run.scheduled_time <= now,
            },
        ))
    }));
    events.extend(closed.into_iter().filter_map(|attempt| {
        Some((
            attempt.run.jobid?,
            if attempt.is_abandoned {
                JobEvent::RunAbandoned
            } else {
                JobEvent::AttemptEnded(Box::new(attempt))
            },
        ))
    }));
    Ok(RecordedAttempts {
        runids,
        events,
        has_locked_history: !locked_runids.is_empty(),
    })
}

/// Pairs `attempts` with their `runs`. Returns those with a result, and the dropped runs of jobs.
fn close_attempts(
    attempts: Vec<EndedAttempt>,
    mut runs: HashMap<RunId, QueuedRun>,
) -> (Vec<ClosedAttempt>, Vec<QueuedRun>) {
    let (mut closed, mut dropped) = (Vec::new(), Vec::new());
    for attempt in attempts {
        // Missing if a scheduler recorded it and exited before it could acknowledge it.
        let Some(run) = runs.remove(&attempt.get_runid()) else {
            continue;
        };
        match attempt {
            EndedAttempt::Completed(result) => closed.push(close_attempt(run, result)),
            EndedAttempt::Abandoned(result) => closed.push(ClosedAttempt {
                run,
                result,
                decision: RetryDecision::NoRetry,
                is_abandoned: true,
            }),
            EndedAttempt::Dropped(_) if run.jobid.is_some() => dropped.push(run),
            EndedAttempt::Dropped(runid) => {
                closed.push(close_attempt(
                    run,
                    build_canceled_result(
                        runid,
                        "job canceled: it could not start within max_delay",
                    ),
                ));
            }
            EndedAttempt::NotStarted(_) => {}
        }
    }
    (closed, dropped)
}

fn close_attempt(run: QueuedRun, mut result: AttemptResult) -> ClosedAttempt {
    let retries_used = if run.source == RunSource::Retry {
        i32::MAX
    } else {
        run.retries_used
    };
    let decision = match result.failure {
        Some((failure, _)) if !run.is_canceled => {
            policy::decide_retry(failure, &run.options, retries_used, run.crash_count)
        }
        _ => RetryDecision::NoRetry,
    };
    if decision == RetryDecision::CrashLimitReached {
        result
            .message
            .push("\nDETAIL:  Given up: the server crashed each time that it ran.");
    }
    ClosedAttempt {
        run,
        result,
        decision,
        is_abandoned: false,
    }
}

fn needs_history_row(attempt: &ClosedAttempt) -> bool {
    guc::should_log_run()
        && (attempt.run.options.history == History::All || !attempt.result.is_success())
}

fn enqueue_retries(context: &CycleContext, attempts: &[&ClosedAttempt]) -> Result<()> {
    if attempts.is_empty() {
        return Ok(());
    }
    let (mut next_attempts, mut logged_runids) = (HashMap::new(), Vec::new());
    for attempt in attempts {
        let delay = match attempt.decision {
            RetryDecision::Retry { delay } => Some(delay),
            _ => None,
        };
        let runid = context.installation.allocate_runid()?;
        let due_at = attempt.result.end_time + delay.unwrap_or_default();
        next_attempts.insert(
            attempt.run.runid,
            NextAttempt {
                runid,
                due_at,
                uses_retry: delay.is_some(),
            },
        );
        logged_runids.extend(is_logged_from_start(&attempt.run.options).then_some(runid));
    }
    run_queue::retry_runs(&next_attempts)?;
    context.get_history_writer().insert_rows(&logged_runids)
}

/// Stores the results that history does not keep, if a caller may wait for one or retry an earlier attempt.
fn store_results(
    attempts: &[&ClosedAttempt],
    runids_in_history: &HashSet<RunId>,
    retention: Option<DurationMicros>,
) -> Result<()> {
    let get_retention = |ClosedAttempt { run, result, .. }: &ClosedAttempt| match run.source {
        // A user may delete a success from history and keep the failure before it.
        _ if runids_in_history.contains(&run.runid)
            && (run.attempt == 1 || !result.is_success()) =>
        {
            None
        }
        _ if run.attempt > 1 && guc::should_log_run() => {
            Some(retention.unwrap_or(DurationMicros::MAX))
        }
        RunSource::Manual | RunSource::Retry => Some(RESULT_RETENTION),
        RunSource::Schedule | RunSource::Event => None,
    };
    let results = attempts.iter().filter_map(|attempt| {
        Some((
            &attempt.result,
            attempt.result.end_time + get_retention(attempt)?,
        ))
    });
    run_result::insert_results(&Vec::from_iter(results))
}

fn send_notification(ClosedAttempt { run, result, .. }: &ClosedAttempt) -> Result<()> {
    let Some(channel) = &run.options.notify else {
        return Ok(());
    };
    // Options from a dump, or from an edited history row, have not been validated.
    if !is_valid_channel(channel) {
        let message = format!(
            "run {} cannot notify channel \"{channel}\": the name is too long",
            run.runid
        );
        log::log_warning(&Error::new(SqlState::ERRCODE_NAME_TOO_LONG, message));
        return Ok(());
    }
    let payload = serde_json::json!({
        "jobid": run.jobid,
        "runid": run.runid,
        "status": result.get_status(),
        "failure": result.get_failure_name(),
    });
    xact::notify(channel, &payload.to_string())
}

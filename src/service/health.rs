//! The checks of `cron.health()`. Jobs and runs are counted as the caller, so a role sees its own.

use chime_core::DurationMicros;
use chime_dispatch::Status;

use super::adoption::read_hold_reason;
use crate::ipc::shared_state;
use crate::pg::{self, Error, Result, process, security_context};
use crate::store::health::{self, JobSample};
use crate::store::installation::Installation;
use crate::store::{database_identity, restore_lock};
use crate::{clock, guc};

/// How overdue a job may be before the scheduler counts as stuck.
const MAX_OVERDUE_TIME: DurationMicros = DurationMicros::from_secs(10);
const MAX_QUEUE_WAIT: DurationMicros = DurationMicros::from_mins(1);
/// A shortage of worker slots is reported once it has lasted this long.
const MIN_SHORTAGE_DURATION: DurationMicros = DurationMicros::from_millis(250);

/// `Ok` describes the state. `Err` says what is wrong and what to do about it.
pub type CheckResult = std::result::Result<String, String>;

/// Returns the name and the result of each check.
pub fn check_health() -> Result<Vec<(&'static str, CheckResult)>> {
    let installation = match Installation::open() {
        Ok(installation) => installation,
        Err(error) => return Ok(vec![("scheduler", Err(format_blocker(&error)))]),
    };
    let hold_check = match read_hold_reason(&installation)? {
        None => Ok("This database is not a held copy.".to_owned()),
        Some(reason) => Err(format_blocker(&reason)),
    };
    let is_subscribed = installation.run_as_owner(database_identity::is_subscribed)?;
    let status = shared_state::with_backend_view(|backend| backend.get_status());
    security_context::run_as_caller(|| {
        Ok(vec![
            (
                "scheduler",
                check_scheduler(&status, is_subscribed, hold_check.is_err())?,
            ),
            ("held", hold_check),
            ("queue", check_queue(&status)?),
            ("worker_slots", check_worker_slots(&status)),
            ("failing_jobs", check_failing_jobs()?),
            ("flows", check_flows()?),
        ])
    })
}

pub fn has_slot_shortage(status: &Status) -> bool {
    status
        .slots_exhausted_for
        .is_some_and(|duration| duration >= MIN_SHORTAGE_DURATION)
}

pub fn format_shortage_advice(status: &Status) -> String {
    let max_worker_processes = pg::guc::get_max_worker_processes();
    format!(
        "max_worker_processes = {max_worker_processes} leaves {} worker slots for schedulers and runs. \
         Raise it to {} or more and restart the server.",
        status.slot_count,
        max_worker_processes.max(guc::get_max_running_jobs()) + 8,
    )
}

fn format_blocker(error: &Error) -> String {
    format!(
        "Jobs do not run: {}. {}",
        error.message,
        error.hint.clone().unwrap_or_default()
    )
}

fn check_scheduler(status: &Status, is_subscribed: bool, is_held: bool) -> Result<CheckResult> {
    let problem = if process::is_standby() {
        "This server is a standby. Jobs start here when it is promoted."
    } else if !guc::should_launch_jobs() {
        "cron.launch_active_jobs is off. Turn it on and reload the configuration."
    } else if guc::get_max_running_jobs() == 0 {
        "cron.max_running_jobs is 0. Raise it and reload the configuration."
    } else if is_subscribed {
        "cron.job is the target of a subscription. Jobs start here when that is dropped."
    } else if restore_lock::is_restore_connected()? {
        "A session that restored jobs is still connected. Jobs start when it disconnects."
    } else if let Some(pid) = status.launcher_pid {
        if is_held || !health::has_overdue_job(clock::now() - MAX_OVERDUE_TIME)? {
            return Ok(Ok(format!("The launcher is running, as process {pid}.")));
        }
        "Due jobs are not being queued. Look in pg_locks for a lock on a table in the schema cron, \
         and in the server's log."
    } else {
        "The launcher is not running. It restarts by itself; if it does not, see the server's log."
    };
    Ok(Err(problem.to_owned()))
}

fn check_queue(status: &Status) -> Result<CheckResult> {
    let queue = health::summarize_queue()?;
    let longest_wait = queue
        .ready_since
        .map(|since| clock::now() - since)
        .unwrap_or_default()
        .max(DurationMicros::ZERO);
    let mut summary = format!(
        "{} running, {} waiting for a worker (the oldest for {} s), {} delayed or behind another run.",
        queue.started_count,
        queue.ready_count,
        longest_wait.as_secs(),
        queue.other_count
    );
    if status.has_quarantined_run {
        summary += " Runs that were caught in two crashes are going one at a time.";
    }
    Ok(match longest_wait < MAX_QUEUE_WAIT {
        true => Ok(summary),
        false => Err(format!(
            "{summary} If the other checks pass, raise cron.max_running_jobs or give long jobs a timeout."
        )),
    })
}

fn check_worker_slots(status: &Status) -> CheckResult {
    if process::is_standby() {
        Ok("None are used on a standby.".to_owned())
    } else if status.slot_count < 2 || has_slot_shortage(status) {
        Err(format!(
            "Runs are held back for lack of worker slots: {}",
            format_shortage_advice(status)
        ))
    } else {
        let concurrency = (status.slot_count - 1).min(guc::get_max_running_jobs());
        Ok(format!(
            "{} of the {} slots that max_worker_processes leaves are in use. Up to {concurrency} runs can go at once.",
            status.used_slot_count, status.slot_count
        ))
    }
}

/// Returns `None` for an empty `sample`.
fn format_sample(sample: JobSample) -> Option<String> {
    let labels = sample.labels.join(", ");
    (sample.total_count > 0).then(|| match sample.total_count - sample.labels.len() {
        0 => labels,
        omitted_count => format!("{labels} and {omitted_count} more"),
    })
}

fn check_failing_jobs() -> Result<CheckResult> {
    Ok(match format_sample(health::sample_failing_jobs()?) {
        None => Ok("No job is failing.".to_owned()),
        Some(jobs) => Err(format!(
            "Failing, or paused by the scheduler: {jobs}. See last_message in cron.job_status."
        )),
    })
}

fn check_flows() -> Result<CheckResult> {
    Ok(
        match format_sample(health::sample_jobs_with_missing_parents()?) {
            None => Ok("Every job that is followed exists.".to_owned()),
            Some(jobs) => Err(format!(
                "These follow a job that does not exist, so they never run: {jobs}. Schedule it, or change them."
            )),
        },
    )
}

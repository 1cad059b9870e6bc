//! The payloads of tasks: a request to an executor, and its result.

use chime_core::policy::{self, MAX_ENQUEUE_LEAD_TIME};
use chime_core::{DurationMicros, JobId, MonotonicTime, RunId, Timestamp};
use chime_dispatch::{QueueKey, Task};
use serde::{Deserialize, Serialize};

use super::shared_state;
use crate::clock;
use crate::model::options::parse_run_options_or_default;
use crate::model::run::{ReadyRun, RunSource};
use crate::pg::Text;
use crate::pg::text::Encoding;

#[derive(Serialize, Deserialize)]
pub struct RunRequest {
    pub runid: RunId,
    pub first_runid: RunId,
    pub jobid: Option<JobId>,
    pub scheduled_time: Timestamp,
    pub attempt: i32,
    pub payload: Option<String>,
    pub command: Text,
    /// The encoding of `command` and `settings`.
    pub encoding: Encoding,
    pub autocommit: bool,
    /// Names and values to set for the session, in order.
    pub settings: Vec<(Text, Text)>,
    /// Set by `max_delay`.
    pub latest_start: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
pub struct RunResult {
    pub status: RunStatus,
    pub pid: i32,
    pub start_time: Timestamp,
    pub end_time: Timestamp,
    pub message: Text,
    pub notices: Text,
    /// The encoding of `message` and `notices`.
    pub encoding: Encoding,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum RunStatus {
    Succeeded,
    Error {
        sqlstate: String,
    },
    Timeout,
    Canceled,
    /// The run was not started, because `latest_start` had passed.
    TooLate,
}

/// Stores the request for `run` in shared memory. The task must be passed to a view, which frees that.
pub fn build_task(run: ReadyRun, queue: QueueKey) -> Task {
    let options = parse_run_options_or_default(&run.options);
    // After a crash, nothing else would show whether such a run had started.
    let persist_start_first = queue.target_database != queue.catalog_database
        || !options.rerun_interrupted
        || run.crash_count > 0;
    // A run that is further ahead than the lead time was due before the clock was set back.
    let is_early =
        (DurationMicros::ZERO..=MAX_ENQUEUE_LEAD_TIME).contains(&(run.due_at - clock::now()));
    let can_be_late = run.attempt == 1 && (run.source != RunSource::Manual || run.jobid.is_none());
    let max_delay = options.max_delay.filter(|_| can_be_late);
    let zone = options
        .timezone
        .as_deref()
        .map(|zone| ("TimeZone", zone.trim()));
    let settings = options
        .settings
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_str()));
    let settings = zone
        .into_iter()
        .chain(settings)
        .map(|(name, value)| (name.into(), value.into()));
    let size = run.count_bytes();
    let request = RunRequest {
        runid: run.runid,
        first_runid: run.first_runid,
        jobid: run.jobid,
        scheduled_time: run.scheduled_time,
        attempt: run.attempt,
        payload: run.payload.map(|json| json.0),
        command: run.command,
        encoding: Encoding::of_database(),
        autocommit: options.autocommit,
        settings: settings.collect(),
        latest_start: max_delay.map(|delay| run.due_at + delay),
    };
    Task {
        runid: run.runid,
        first_runid: run.first_runid,
        jobid: run.jobid,
        rank: run.rank,
        due_at: run.due_at,
        not_before: if is_early {
            clock::to_monotonic(run.due_at)
        } else {
            MonotonicTime::ZERO
        },
        timeout: options.timeout,
        payload: shared_state::store_payload(&request),
        size,
        persist_start_first,
        is_quarantined: policy::needs_quarantine(run.crash_count),
        is_reserved: false,
    }
}

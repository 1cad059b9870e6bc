//! Runs on their way into the queue and out of it, and the results of their attempts.

use chime_core::policy::{Failure, RunState, WaitClass};
use chime_core::{History, JobId, Options, RunId, Timestamp};

use crate::guc;
use crate::pg::value::{PackedJson, text_enum};
use crate::pg::{Json, Text};

text_enum! {
    /// What started a run: the column `cause` of the queue.
    pub enum RunSource {
        Schedule = "clock",
        /// An event, a flow step or `@reboot`.
        Event = "signal",
        /// `submit` or `run_now`.
        Manual = "caller",
        /// `retry`, which asks for exactly one attempt.
        Retry = "retry",
    }
}

impl RunSource {
    pub fn get_wait_class(self) -> WaitClass {
        match self {
            Self::Schedule => WaitClass::Scheduled,
            Self::Manual | Self::Retry => WaitClass::Manual,
            Self::Event => WaitClass::Other,
        }
    }

    /// At equal priority timed runs rank higher, so that a backlog of others does not delay them.
    pub fn compute_rank(self, options: &Options) -> i64 {
        2 * i64::from(options.priority) + i64::from(self == Self::Schedule)
    }
}

/// The role and database that a run connects as, in the order of the queue's index.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConnectionTarget {
    pub username: Text,
    pub database: Text,
}

/// An attempt with all that an executor needs.
pub struct ReadyRun {
    pub runid: RunId,
    pub first_runid: RunId,
    pub jobid: Option<JobId>,
    pub rank: i64,
    pub scheduled_time: Timestamp,
    pub due_at: Timestamp,
    pub attempt: i32,
    pub crash_count: i32,
    pub source: RunSource,
    pub command: Text,
    pub options: Json,
    pub payload: Option<Json>,
}

impl ReadyRun {
    /// Counts the bytes of the command, options and payload.
    pub fn count_bytes(&self) -> usize {
        self.command.0.len()
            + self.options.0.len()
            + self.payload.as_ref().map_or(0, |json| json.0.len())
    }
}

/// The first attempt at a run of a job. Its command and options are copied from the job's row.
pub struct NewJobRun {
    pub runid: RunId,
    pub jobid: JobId,
    pub flow_runid: RunId,
    pub scheduled_time: Timestamp,
    pub due_at: Timestamp,
    pub state: RunState,
    pub payload: Option<PackedJson>,
    pub source: RunSource,
    pub rank: i64,
    pub is_logged_from_start: bool,
}

impl NewJobRun {
    /// Builds a run that is due at `due_at`, begins a flow and waits for admission.
    pub fn new(
        runid: RunId,
        jobid: JobId,
        options: &Options,
        source: RunSource,
        due_at: Timestamp,
    ) -> Self {
        Self {
            runid,
            jobid,
            flow_runid: runid,
            scheduled_time: due_at,
            due_at,
            state: RunState::Waiting(source.get_wait_class()),
            payload: None,
            source,
            rank: source.compute_rank(options),
            is_logged_from_start: is_logged_from_start(options),
        }
    }
}

/// Whether a run with `options` gets its history row when it is queued.
pub fn is_logged_from_start(options: &Options) -> bool {
    guc::should_log_run() && options.history == History::All
}

/// How an attempt ended.
#[derive(Clone)]
pub struct AttemptResult {
    pub runid: RunId,
    /// The kind of failure and its SQLSTATE; `None` for a success.
    pub failure: Option<(Failure, String)>,
    pub pid: Option<i32>,
    pub start_time: Option<Timestamp>,
    pub end_time: Timestamp,
    pub message: Text,
    pub notices: Text,
}

impl AttemptResult {
    pub fn is_success(&self) -> bool {
        self.failure.is_none()
    }

    /// Returns the value for the column `status`.
    pub fn get_status(&self) -> &'static str {
        if self.is_success() {
            "succeeded"
        } else {
            "failed"
        }
    }

    pub fn get_failure_name(&self) -> Option<&'static str> {
        self.failure.as_ref().map(|(failure, _)| failure.as_str())
    }

    pub fn get_sqlstate(&self) -> Option<&String> {
        self.failure.as_ref().map(|(_, sqlstate)| sqlstate)
    }
}

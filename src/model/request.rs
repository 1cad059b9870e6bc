//! Changes that a transaction asks the scheduler to act on.

use chime_core::{JobId, RunId, Timestamp};

/// What has happened to a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobChange {
    Edited,
    /// It was deactivated in a way that cancels its live run.
    Stopped,
    Removed,
    Resumed,
    /// A run of it has been queued.
    RunQueued,
    /// Its calendar or a setting has changed, so its next run must be recomputed.
    Recompute,
}

#[derive(Clone, Copy)]
pub struct JobRequest {
    pub jobid: JobId,
    pub change: JobChange,
    pub made_at: Timestamp,
    /// The run that made the change, which the change does not cancel.
    pub requesting_runid: Option<RunId>,
}

#[derive(Clone, Copy)]
pub enum Request {
    Job(JobRequest),
    Cancel { first_runid: RunId },
}

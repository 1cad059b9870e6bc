//! The fixed-size descriptors that pass between a scheduler and an executor.
//!
//! Variable-size data is stored elsewhere in shared memory, behind a [`PayloadHandle`]. The shared
//! state takes ownership of every handle passed to it, even if the call fails, and returns each handle
//! exactly once in `DeferredActions::free`.

use std::num::NonZeroU64;

use chime_core::{DurationMicros, JobId, MonotonicTime, RunId, Timestamp};

/// An opaque reference to an allocation in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PayloadHandle(pub NonZeroU64);

/// One attempt at a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub runid: RunId,
    /// The id of the run's first attempt.
    pub first_runid: RunId,
    /// `None` for a submitted run that has no job.
    pub jobid: Option<JobId>,
    /// Tasks start in order of descending `rank`, then ascending `due_at`.
    pub rank: i64,
    pub due_at: Timestamp,
    /// The earliest time at which an executor may start the task.
    pub not_before: MonotonicTime,
    /// How long the task may execute before the launcher cancels it.
    pub timeout: Option<DurationMicros>,
    /// The serialized command and its parameters.
    pub payload: PayloadHandle,
    /// The approximate size of `payload` in bytes.
    pub size: usize,
    /// Whether the scheduler must commit the start to the catalog before the command executes.
    pub persist_start_first: bool,
    /// Whether the run may have crashed the server, and so must execute in isolation.
    pub is_quarantined: bool,
    /// Whether the transaction that submitted the run has yet to commit.
    pub is_reserved: bool,
}

/// A task that has ended and whose result the scheduler has not acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompletedTask {
    pub runid: RunId,
    /// `None` if the executor exited without reporting a result.
    pub result: Option<PayloadHandle>,
}

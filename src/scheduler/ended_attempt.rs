//! The ways in which an attempt ends.

use chime_core::RunId;
use chime_core::policy::{Failure, RetryDecision};

use crate::clock;
use crate::ipc::message::{RunResult, RunStatus};
use crate::model::error_message::{CANCELED_MESSAGE, QUERY_CANCELED_SQLSTATE};
use crate::model::run::AttemptResult;
use crate::pg::{Error, Text};
use crate::store::run_queue::QueuedRun;

const ABANDONED_MESSAGE: &str =
    "not run again after a restore, because it acts outside the database";

/// An attempt whose end has yet to be recorded.
pub enum EndedAttempt {
    Completed(AttemptResult),
    /// A restore has dropped the run. It counts as missed, and nothing follows it.
    Abandoned(AttemptResult),
    /// The run never started and never will.
    Dropped(RunId),
    /// The attempt left no trace, so it stays queued.
    NotStarted(RunId),
}

/// An ended attempt with its queue row and what follows from it.
pub struct ClosedAttempt {
    pub run: QueuedRun,
    pub result: AttemptResult,
    pub decision: RetryDecision,
    pub is_abandoned: bool,
}

impl ClosedAttempt {
    pub fn is_last_attempt(&self) -> bool {
        matches!(
            self.decision,
            RetryDecision::NoRetry | RetryDecision::CrashLimitReached
        )
    }
}

/// Builds the result of an attempt that no executor has started.
pub fn build_unstarted_result(
    runid: RunId,
    failure: Failure,
    sqlstate: &str,
    message: Text,
) -> AttemptResult {
    AttemptResult {
        runid,
        failure: Some((failure, sqlstate.to_owned())),
        pid: None,
        start_time: None,
        end_time: clock::now(),
        message,
        notices: Text::default(),
    }
}

pub fn build_canceled_result(runid: RunId, message: &str) -> AttemptResult {
    build_unstarted_result(
        runid,
        Failure::Canceled,
        QUERY_CANCELED_SQLSTATE,
        message.into(),
    )
}

impl EndedAttempt {
    pub fn get_runid(&self) -> RunId {
        match self {
            Self::Completed(AttemptResult { runid, .. })
            | Self::Abandoned(AttemptResult { runid, .. })
            | Self::Dropped(runid)
            | Self::NotStarted(runid) => *runid,
        }
    }

    pub fn canceled(runid: RunId) -> Self {
        Self::Completed(build_canceled_result(runid, CANCELED_MESSAGE))
    }

    /// Fails a run that cannot start because of `reason`.
    pub fn rejected(runid: RunId, reason: &Error) -> Self {
        let message = format!("ERROR:  {}", reason.message).into();
        let result = build_unstarted_result(runid, Failure::Error, &reason.get_sqlstate(), message);
        // Monitoring queries select rows by `start_time`.
        Self::Completed(AttemptResult {
            start_time: Some(result.end_time),
            ..result
        })
    }

    pub fn from_executor(runid: RunId, result: RunResult) -> Self {
        let failure = match result.status {
            RunStatus::TooLate => return Self::Dropped(runid),
            RunStatus::Succeeded => None,
            RunStatus::Error { sqlstate } => Some((Failure::Error, sqlstate)),
            RunStatus::Timeout => Some((Failure::Timeout, QUERY_CANCELED_SQLSTATE.to_owned())),
            RunStatus::Canceled => Some((Failure::Canceled, QUERY_CANCELED_SQLSTATE.to_owned())),
        };
        Self::Completed(AttemptResult {
            runid,
            failure,
            pid: Some(result.pid),
            start_time: Some(result.start_time),
            end_time: result.end_time,
            message: result
                .message
                .import_lossy(result.encoding)
                .truncate_to_limit(),
            notices: result
                .notices
                .import_lossy(result.encoding)
                .truncate_to_limit(),
        })
    }

    /// Turns anything but a success into `Abandoned`.
    pub fn into_abandoned(self) -> Self {
        match self {
            Self::Completed(AttemptResult { failure: None, .. }) => self,
            Self::Completed(result) => Self::Abandoned(AttemptResult {
                message: ABANDONED_MESSAGE.into(),
                ..result
            }),
            _ => Self::Abandoned(build_canceled_result(self.get_runid(), ABANDONED_MESSAGE)),
        }
    }
}

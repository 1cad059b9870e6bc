//! The status of a run, and waiting for it to end.

use std::ops::ControlFlow;

use chime_core::{DurationMicros, MonotonicTime, RunId};

use super::authorization::{Caller, run_for_caller};
use crate::clock;
use crate::ipc::shared_state;
use crate::model::error_message::parse_error;
use crate::pg::xact::TransactionControl;
use crate::pg::{Error, Result, SqlState};
use crate::store::attempts;

const MAX_POLL_INTERVAL: DurationMicros = DurationMicros::from_secs(1);
/// Stands in for the SQLSTATE of a failure whose history row has none.
const RAISE_EXCEPTION_SQLSTATE: &str = "P0001";

pub enum AttemptStatus {
    Pending,
    Succeeded,
    Failed(Error),
}

pub struct Attempt {
    pub runid: RunId,
    pub first_runid: RunId,
    pub status: AttemptStatus,
}

/// Finds the latest attempt at the run that `runid` is an attempt at. Another role's is not found.
pub fn find_latest_attempt(caller: &Caller, runid: RunId) -> Result<Attempt> {
    let row = attempts::find_latest_attempt(runid)?
        .filter(|row| caller.may_manage(row.username.as_deref().unwrap_or_default()));
    let row = row.ok_or_else(|| {
        Error::new(
            SqlState::ERRCODE_UNDEFINED_OBJECT,
            format!("could not find run {runid}"),
        )
        .with_hint("It may be another role's, or its history may have been deleted.")
    })?;
    let status = match row.succeeded {
        None => AttemptStatus::Pending,
        Some(true) => AttemptStatus::Succeeded,
        Some(false) => {
            let sqlstate = row.sqlstate.as_deref().unwrap_or(RAISE_EXCEPTION_SQLSTATE);
            AttemptStatus::Failed(parse_error(sqlstate, &row.message.unwrap_or_default()))
        }
    };
    Ok(Attempt {
        runid: row.runid,
        first_runid: row.first_runid,
        status,
    })
}

/// Commits, and waits until the run has ended or `timeout` has passed. A failed run's error is returned.
pub fn wait_for_run(
    transaction: &TransactionControl,
    runid: RunId,
    timeout: Option<DurationMicros>,
) -> Result<()> {
    let deadline = timeout.map_or(MonotonicTime::NO_DEADLINE, |timeout| {
        clock::monotonic_now() + timeout
    });
    transaction.commit()?;
    shared_state::wait_for_completions(|| {
        let status = run_for_caller(|caller| find_latest_attempt(caller, runid))?.status;
        // A snapshot that is held during the sleep would stall CREATE INDEX CONCURRENTLY and vacuum.
        transaction.commit()?;
        let remaining = deadline - clock::monotonic_now();
        match status {
            AttemptStatus::Succeeded => Ok(ControlFlow::Break(())),
            AttemptStatus::Failed(error) => Err(error),
            AttemptStatus::Pending if remaining > DurationMicros::ZERO => {
                Ok(ControlFlow::Continue(remaining.min(MAX_POLL_INTERVAL)))
            }
            AttemptStatus::Pending => Err(Error::new(
                SqlState::ERRCODE_QUERY_CANCELED,
                format!("timeout while waiting for run {runid}"),
            )
            .with_hint("The run carries on. Wait again, or stop it with cron.cancel.")),
        }
    })
}

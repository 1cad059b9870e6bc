//! Flagging a run in the queue before it first acts outside the database.
//!
//! A dump that the run makes, or that is made after the effect, then shows the flag, and a restore
//! does not repeat the run. The scheduler commits the flag, since the run's own transaction is open.

use chime_core::DurationMicros;

use super::commit_marker;
use crate::clock;
use crate::ipc::shared_state::with_executor_view;
use crate::model::current_run::get_current_local_run;
use crate::pg::{Error, Result, SqlState, process};
use crate::store::installation;

const FLAG_TIMEOUT: DurationMicros = DurationMicros::from_secs(60);
const POLL_INTERVAL: DurationMicros = DurationMicros::from_secs(1);

/// Waits until the current run, if there is one, is durably flagged.
pub fn persist_external_effect() -> Result<()> {
    let Some(slot) = commit_marker::record_external_effect() else {
        return Ok(());
    };
    let deadline = clock::monotonic_now() + FLAG_TIMEOUT;
    while !with_executor_view(slot, |view| view.request_external_effect())
        && !is_blocking_scheduler()
    {
        if clock::monotonic_now() >= deadline {
            let message =
                "timeout while waiting for the scheduler to record an external effect of this run";
            return Err(Error::new(SqlState::ERRCODE_LOCK_NOT_AVAILABLE, message)
                .with_hint("See cron.health() for what holds the scheduler up."));
        }
        process::sleep_until(deadline.min(clock::monotonic_now() + POLL_INTERVAL))?;
    }
    Ok(())
}

/// Whether the run's own locks keep the scheduler from committing, as after `TRUNCATE` of history.
fn is_blocking_scheduler() -> bool {
    get_current_local_run().is_some() && installation::is_blocking_writers()
}

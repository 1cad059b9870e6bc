//! Writing to a table on which users may have put triggers, so that one that fails or stalls does not
//! abort the transaction.

use crate::ipc::shared_state::SchedulerHandle;
use crate::log;
use crate::pg::{Error, Result, SqlState, signals, xact};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UserTriggers {
    Enabled,
    Disabled,
}

/// Runs `write`, which changes `row_count` rows, in a subtransaction. In a `scheduler`, the launcher
/// cancels it after a timeout, and triggers are disabled for some seconds after one has stalled.
pub fn run_isolated<T>(
    scheduler: Option<SchedulerHandle>,
    row_count: usize,
    triggers: UserTriggers,
    write: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let is_requested = triggers == UserTriggers::Enabled;
    let run_write = |with_triggers: bool| {
        xact::run_subtransaction(|| {
            if with_triggers {
                write()
            } else {
                xact::run_without_triggers(write)
            }
        })
    };
    let Some(scheduler) = scheduler else {
        return run_write(is_requested);
    };
    let is_allowed = scheduler.with_view(|view| view.start_trigger_timeout(row_count));
    if is_requested && !is_allowed {
        let message =
            "triggers on pg_chime's tables are skipped for some seconds, because one stalled";
        log::log_warning(&Error::new(SqlState::ERRCODE_WARNING, message));
    }
    let result = signals::run_cancelable(|| {
        xact::run_without_lock_timeout(|| run_write(is_requested && is_allowed))
    });
    scheduler.with_view(|view| view.stop_trigger_timeout(is_allowed));
    result
}

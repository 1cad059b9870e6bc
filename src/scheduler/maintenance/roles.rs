//! Renaming stored user names after a role has been renamed or dropped.

use chime_core::{DurationMicros, MonotonicTime};

use crate::pg::{SqlState, xact};
use crate::service::roles;
use crate::{clock, log};

const LOCK_RETRY_DELAY: DurationMicros = DurationMicros::from_secs(1);

#[derive(Default)]
pub struct RoleSync {
    /// The number of role changes for which user names have been synchronized.
    seen_change_count: Option<u64>,
}

impl RoleSync {
    /// Must be called in a cycle's transaction. Returns when it must be called again.
    pub fn follow_role_changes(&mut self) -> MonotonicTime {
        let change_count = Some(roles::get_role_change_count());
        if self.seen_change_count != change_count {
            match xact::run_subtransaction(roles::synchronize_role_names) {
                Err(error) if error.has_state(SqlState::ERRCODE_LOCK_NOT_AVAILABLE) => {
                    return clock::monotonic_now() + LOCK_RETRY_DELAY;
                }
                Err(error) => log::log_warning_with_cause(
                    "jobs could not follow a renamed or dropped role",
                    &error,
                ),
                Ok(()) => {}
            }
            self.seen_change_count = change_count;
        }
        MonotonicTime::NO_DEADLINE
    }
}

//! The lock that keeps a database's jobs from running while a session restores it.
//!
//! It is an advisory lock, since those survive a failed transaction, of a kind that SQL cannot name.

use crate::pg::xact::{self, LockMode, PrivateLock};
use crate::pg::{Result, catalog, spi};

/// SQL's own advisory locks are of kinds 1 and 2.
const RESTORE_LOCK: PrivateLock = PrivateLock {
    key: u32::from_be_bytes(*b"chim"),
    kind: u16::from_be_bytes(*b"re"),
};

/// Keeps this database's jobs from running until the session ends.
pub fn acquire_restore_lock() {
    xact::acquire_private_lock(RESTORE_LOCK, LockMode::RowExclusive, true);
}

/// Returns false while a restoring session is connected. After true, no restore starts before the
/// transaction ends.
pub fn try_lock_out_restores() -> bool {
    xact::acquire_private_lock(RESTORE_LOCK, LockMode::Share, false)
}

/// Whether a restoring session is connected. Takes no lock.
pub fn is_restore_connected() -> Result<bool> {
    spi::select_value(
        "SELECT EXISTS (
             SELECT FROM pg_locks WHERE locktype = 'advisory' AND mode = 'RowExclusiveLock'
                 AND database = $1 AND objsubid = $2)",
        &[
            &catalog::get_current_database(),
            &i32::from(RESTORE_LOCK.kind),
        ],
    )
}

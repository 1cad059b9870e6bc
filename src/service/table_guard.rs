//! Writes to the extension's tables that do not come from the extension: by users, restores and
//! subscriptions.

use chime_core::RunId;

use super::authorization::{get_calling_role, permission_denied_error};
use crate::ipc::{on_commit, shared_state};
use crate::pg::{self, Oid, Result, catalog, process, security_context};
use crate::store::installation::Installation;
use crate::store::{database_identity, restore_lock};

/// Whether rows are being loaded from a dump, which must always load and start nothing early.
pub fn is_restoring() -> bool {
    !security_context::is_elevated() && pg::guc::looks_like_restore()
}

/// Allows only a superuser to write to the internal `table`. During a restore, keeps jobs from
/// starting until the session ends, and records which tables it loads.
pub fn check_direct_write(table: Oid, is_insert: bool) -> Result<()> {
    if security_context::is_elevated() || process::is_replication_worker() {
        return Ok(());
    }
    if !get_calling_role()?.is_superuser {
        return Err(permission_denied_error(
            "permission denied: only pg_chime itself makes this change",
        ));
    }
    if is_restoring() {
        restore_lock::acquire_restore_lock();
        if is_insert {
            let record_load = || {
                database_identity::insert_if_missing(
                    shared_state::get_epoch(),
                    catalog::get_relation_name(table),
                )
            };
            Installation::open()?.run_as_owner(record_load)?;
        }
    }
    on_commit::wake_scheduler();
    Ok(())
}

/// Whether a sequence must be advanced past an id that the current statement inserts. Only a
/// superuser's or a subscription's rows advance it, or any role could use the sequence up.
pub fn should_advance_sequence() -> Result<bool> {
    Ok(!security_context::is_elevated()
        && (process::is_replication_worker() || get_calling_role()?.is_superuser))
}

pub fn follow_inserted_runid(runid: RunId) -> Result<()> {
    match should_advance_sequence()? {
        true => Installation::open()?.advance_runid_sequence(runid),
        false => Ok(()),
    }
}

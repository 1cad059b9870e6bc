//! Keeping stored user names consistent with roles.
//!
//! Rows are stored under a name, as in pg_cron, and `cron.owner` says which role that name meant. A
//! role can be renamed or dropped from any database, so the rows are updated afterwards: by the
//! scheduler, or sooner by a function that the role calls. Runs use the role, never the name.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use super::requests;
use crate::ipc::shared_state;
use crate::model::request::JobChange;
use crate::pg::catalog::Role;
use crate::pg::{Oid, Result, xact};
use crate::store::installation::Installation;
use crate::store::role_map::{self, RoleEntry};
use crate::store::{database_identity, job};

thread_local! {
    static ROLE_CHANGE_COUNT: Cell<u64> = const { Cell::new(0) };
    /// The installations and roles whose entries have been found correct.
    static VERIFIED_ROLES: RefCell<HashSet<(u32, Oid)>> = RefCell::default();
}

pub fn handle_role_change() {
    ROLE_CHANGE_COUNT.set(ROLE_CHANGE_COUNT.get() + 1);
    clear_role_cache();
}

/// Called after a rollback too, which may have undone an entry.
pub fn clear_role_cache() {
    VERIFIED_ROLES.take();
}

/// Returns how many changes to any role this process has seen.
pub fn get_role_change_count() -> u64 {
    ROLE_CHANGE_COUNT.get()
}

/// Ensures that the rows under the name of `role` are its own. Returns whether it has an entry.
pub fn verify_role_name(installation: &Installation, role: &Role) -> Result<bool> {
    let key = (installation.get_id().0, role.oid);
    if VERIFIED_ROLES.with_borrow(|roles| roles.contains(&key)) {
        return Ok(true);
    }
    let change_count = get_role_change_count();
    let entries = role_map::list_entries_of(role)?;
    if entries
        .iter()
        .any(|entry| entry.role != role.oid || entry.username != role.name)
    {
        synchronize_role_names()?;
        return Ok(!role_map::list_entries_of(role)?.is_empty());
    }
    if !entries.is_empty() && get_role_change_count() == change_count {
        VERIFIED_ROLES.with_borrow_mut(|roles| roles.insert(key));
    }
    Ok(!entries.is_empty())
}

/// Must be called before a row is stored under the name of `role`.
pub fn register_role(installation: &Installation, role: &Role) -> Result<()> {
    if !verify_role_name(installation, role)? {
        role_map::insert_entry(role)?;
        database_identity::insert_if_missing(shared_state::get_epoch(), None)?;
    }
    Ok(())
}

/// Row security calls this, so it works on any version of the schema and on a standby.
pub fn is_name_reused(role: &Role) -> Result<bool> {
    Installation::open_any_version()?.run_as_owner(|| role_map::is_name_reused(role))
}

/// After a restore or an upgrade, replaces another cluster's roles by those with the same names.
pub fn rebind_roles(installation: &Installation) -> Result<()> {
    role_map::delete_entries_of_other_clusters()?;
    synchronize_role_names()?;
    let names = role_map::list_stored_usernames()?;
    let mut roles = names.iter().filter_map(|name| Role::find_by_name(name));
    roles.try_for_each(|role| register_role(installation, &role))
}

/// Follows renames, pauses the jobs of dropped roles, and renames their rows if the name is reused.
pub fn synchronize_role_names() -> Result<()> {
    let mut renames = Vec::new();
    for entry in role_map::list_entries()? {
        let new_name = match Role::find_by_oid(entry.role) {
            Some(role) => role.name,
            None => {
                if !entry.is_dropped {
                    pause_jobs_of_dropped_role(&entry)?;
                }
                match Role::find_by_name(&entry.username) {
                    Some(_) => format!("{} (dropped role {})", entry.username, entry.role.to_u32()),
                    None => continue,
                }
            }
        };
        // The entry is renamed first, so that two processes do not both rename the rows.
        if new_name != entry.username && role_map::rename_entry(&entry, &new_name)? {
            renames.push((entry.username, new_name));
        }
    }
    if renames.is_empty() {
        return Ok(());
    }
    // With triggers on, a user's alert would be sent for every old failure.
    xact::run_without_triggers(|| role_map::rename_rows(&renames))
}

fn pause_jobs_of_dropped_role(entry: &RoleEntry) -> Result<()> {
    role_map::mark_dropped(entry.role)?;
    let reason = format!("role \"{}\" was dropped", entry.username);
    let jobids = xact::run_without_triggers(|| job::pause_jobs_of_role(&entry.username, &reason))?;
    requests::report_job_change(JobChange::Stopped, jobids)
}

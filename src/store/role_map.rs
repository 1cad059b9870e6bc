//! `cron.owner`: the role that each stored user name means.

use super::job;
use super::tables::Owner;
use crate::pg::catalog::{self, Role};
use crate::pg::index::{ScanBound, stop_if};
use crate::pg::row::from_row_struct;
use crate::pg::spi::{self, map_to_array};
use crate::pg::{Oid, Result, table};

from_row_struct! {
    pub struct RoleEntry {
        pub role: Oid,
        pub username: String,
        /// Whether the role's jobs have been paused because it is gone.
        pub is_dropped: bool,
    }
}

/// Lists this cluster's entries for `role` or for its name.
pub fn list_entries_of(role: &Role) -> Result<Vec<RoleEntry>> {
    spi::select(
        "SELECT role_oid, username, dropped FROM cron.owner WHERE username = $2 AND system_id = $1
         UNION ALL
         SELECT role_oid, username, dropped FROM cron.owner WHERE role_oid = $3 AND system_id = $1",
        &[&catalog::get_system_id(), &role.name, &role.oid],
    )
}

/// Lists this cluster's entries, without duplicates.
pub fn list_entries() -> Result<Vec<RoleEntry>> {
    let sql = "SELECT role_oid, username, bool_and(dropped) FROM cron.owner WHERE system_id = $1 GROUP BY 1, 2";
    spi::select(sql, &[&catalog::get_system_id()])
}

pub fn insert_entry(role: &Role) -> Result<()> {
    let sql = "INSERT INTO cron.owner (system_id, role_oid, username) VALUES ($1, $2, $3)";
    spi::execute(sql, &[&catalog::get_system_id(), &role.oid, &role.name]).map(drop)
}

/// Whether the name of `role` meant another role as of the calling query's snapshot, which may still
/// show rows that have since been renamed.
pub fn is_name_reused(role: &Role) -> Result<bool> {
    let holders: Vec<Oid> = spi::select_as_of_caller(
        "SELECT role_oid FROM cron.owner WHERE username = $1 AND system_id = $2",
        &[&role.name, &catalog::get_system_id()],
    )?;
    Ok(holders.iter().any(|&oid| oid != role.oid))
}

/// Finds the role that rows under `username` belong to. A name with no entry, as after a restore that
/// lacked its role, means the role that has it now.
pub fn find_role(username: &str) -> Result<Option<Role>> {
    let mut role: Option<Oid> = None;
    table::read(|owners| {
        owners.scan(Owner::BY_NAME, &[ScanBound::Equal(&username)], |row| {
            let is_local = row.get::<i64>(Owner::system_id) == catalog::get_system_id();
            role = is_local.then(|| row.get(Owner::role_oid));
            stop_if(is_local)
        })
    })?;
    Ok(role.map_or_else(|| Role::find_by_name(username), Role::find_by_oid))
}

pub fn delete_entries_of_other_clusters() -> Result<()> {
    spi::execute_uncached(
        "DELETE FROM cron.owner WHERE system_id <> $1",
        &[&catalog::get_system_id()],
    )
    .map(drop)
}

/// Lists every user name under which a row is stored.
pub fn list_stored_usernames() -> Result<Vec<String>> {
    spi::select_uncached(
        "SELECT username FROM cron.job UNION SELECT username FROM cron.calendar
         UNION SELECT username FROM cron.run_queue UNION SELECT username FROM cron.job_run_details
         WHERE username IS NOT NULL",
        &[],
    )
}

pub fn mark_dropped(role: Oid) -> Result<()> {
    spi::execute(
        "UPDATE cron.owner SET dropped = true WHERE role_oid = $1",
        &[&role],
    )
    .map(drop)
}

/// Renames `entry`. Returns false if another process has done so first.
pub fn rename_entry(entry: &RoleEntry, new_name: &str) -> Result<bool> {
    let sql = "UPDATE cron.owner SET username = $4 WHERE role_oid = $2 AND system_id = $1 AND username = $3";
    Ok(spi::execute(
        sql,
        &[
            &catalog::get_system_id(),
            &entry.role,
            &entry.username,
            &new_name,
        ],
    )? > 0)
}

/// Changes `username` in every table from the first name of each pair to the second.
pub fn rename_rows(renames: &[(String, String)]) -> Result<()> {
    let old_names = map_to_array(renames, |(old_name, _)| old_name.clone());
    let new_names = map_to_array(renames, |(_, new_name)| new_name.clone());
    // Longer than any role's name. Roles that swap names would otherwise violate a unique index.
    let interim_names = map_to_array(renames, |(_, new_name)| format!("{new_name}{:64}", ""));
    job::rename_owners(&old_names, &interim_names)?;
    job::rename_owners(&interim_names, &new_names)?;
    for (table, from, to) in [
        ("calendar", &old_names, &interim_names),
        ("calendar", &interim_names, &new_names),
        ("run_queue", &old_names, &new_names),
        ("run_result", &old_names, &new_names),
        ("job_run_details", &old_names, &new_names),
    ] {
        let sql = format!(
            "UPDATE cron.{table} SET username = renamed.new_name
             FROM unnest($1, $2) AS renamed (old_name, new_name) WHERE username = renamed.old_name"
        );
        spi::execute_uncached(&sql, &[from, to])?;
    }
    Ok(())
}

//! A copy of a database under another name is held: its jobs do not run until it is adopted.

use std::collections::HashSet;

use super::authorization::{Caller, check_superuser};
use super::requests;
use crate::ipc::on_commit;
use crate::model::request::JobChange;
use crate::pg::catalog::Database;
use crate::pg::{Error, Result, SqlState};
use crate::store::database_identity::{self, DatabaseIdentity};
use crate::store::installation::Installation;
use crate::store::{job, ready_runs, run_queue};

/// Returns the error that says why this database is held, if it is. A copy with no jobs is not held.
pub fn find_hold_reason(identities: &[DatabaseIdentity]) -> Result<Option<Error>> {
    let name = Database::get_current().name;
    let sources = identities
        .iter()
        .filter(|identity| !identity.is_current_database && identity.database_name != name);
    let source_names = Vec::from_iter(sources.map(|identity| identity.database_name.as_str()));
    if source_names.is_empty() || !database_identity::has_jobs_or_runs()? {
        return Ok(None);
    }
    let message = format!(
        "this is a copy of the database \"{}\", so it is held",
        source_names.join("\", \"")
    );
    let error = Error::new(SqlState::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message);
    Ok(Some(error.with_hint(
        "To run its jobs in the copy, call cron.adopt() as a superuser.",
    )))
}

/// As `find_hold_reason`, for any role.
pub fn read_hold_reason(installation: &Installation) -> Result<Option<Error>> {
    installation.run_as_owner(|| find_hold_reason(&database_identity::read_identities()?))
}

/// Makes a held copy look like a restore under its own name, and stops its work in other databases.
pub fn adopt_database(caller: &Caller) -> Result<()> {
    check_superuser(&caller.role, "adopt a copied database")?;
    let identities = database_identity::read_identities()?;
    if find_hold_reason(&identities)?.is_none() {
        return Ok(());
    }
    database_identity::rename_target_database(&Vec::from_iter(
        identities
            .iter()
            .map(|identity| identity.database_name.clone()),
    ))?;
    requests::report_job_change(JobChange::Stopped, job::pause_jobs_in_other_databases()?)?;
    let first_runids = HashSet::from_iter(ready_runs::list_runs_in_other_databases()?);
    // Flagged here as well, so that none can start before its request has been seen.
    run_queue::flag_canceled(&first_runids)?;
    requests::request_cancels(first_runids)?;
    on_commit::wake_scheduler();
    database_identity::rename_identities()
}

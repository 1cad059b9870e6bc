//! Reacting to utility statements on databases, roles, extensions and the extension's tables.

use chime_core::DurationMicros;
use chime_dispatch::DatabaseId;

use super::authorization::permission_denied_error;
use crate::clock;
use crate::ipc::on_commit;
use crate::ipc::shared_state::with_backend_view;
use crate::pg::catalog::{self, Database, Role};
use crate::pg::utility::{self, UtilityStatement};
use crate::pg::{Oid, Result, process, security_context, xact};
use crate::store::{installation, triggers};

/// How long a statement waits for idle workers to exit, before the server's own wait.
const WORKER_EXIT_TIMEOUT: DurationMicros = DurationMicros::from_secs(2);
const WORKER_EXIT_POLL_INTERVAL: DurationMicros = DurationMicros::from_millis(2);

/// Why a statement needs a database with no connections.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ExclusiveUse {
    Copy,
    Change,
}

pub fn prepare_for_statement(statement: &UtilityStatement) -> Result<()> {
    match statement {
        UtilityStatement::CreateDatabase { template } => {
            disconnect_idle_workers(template, ExclusiveUse::Copy)
        }
        UtilityStatement::DropDatabase(name)
        | UtilityStatement::AlterDatabase {
            name,
            sets_tablespace: true,
        }
        | UtilityStatement::RenameDatabase { old_name: name, .. } => {
            disconnect_idle_workers(name, ExclusiveUse::Change)
        }
        UtilityStatement::CreateExtension(name) if name == "pg_cron" => prepare_for_alias(),
        _ => Ok(()),
    }
}

/// Has the idle workers in the database `name` exit, if the current role may put it to `purpose`.
fn disconnect_idle_workers(name: &str, purpose: ExclusiveUse) -> Result<()> {
    let role = Role::find_by_oid(catalog::get_current_role());
    let found =
        catalog::find_database_oid(name)?.and_then(|oid| Some((oid, Database::find_by_oid(oid)?)));
    let (Some(role), Some((oid, database))) = (role, found) else {
        return Ok(());
    };
    let is_owner = role.has_privileges_of(database.owner);
    let is_allowed = match purpose {
        ExclusiveUse::Copy => {
            role.is_superuser || (role.can_create_databases && (is_owner || database.is_template))
        }
        ExclusiveUse::Change => is_owner && oid != catalog::get_current_database(),
    };
    if !is_allowed || process::is_standby() {
        return Ok(());
    }
    utility::lock_database(oid, purpose == ExclusiveUse::Change)?;
    let database_id = DatabaseId(oid.to_u32());
    with_backend_view(|backend| backend.request_workers_exit(Some(database_id)));
    let deadline = clock::monotonic_now() + WORKER_EXIT_TIMEOUT;
    while clock::monotonic_now() < deadline
        && with_backend_view(|backend| backend.has_exiting_workers(database_id))
    {
        process::sleep_until(clock::monotonic_now() + WORKER_EXIT_POLL_INTERVAL)?;
    }
    Ok(())
}

/// The empty extension named pg_cron requires pg_chime, but the scripts that it exists for do not say
/// CASCADE.
fn prepare_for_alias() -> Result<()> {
    let is_alias = utility::get_share_directory()
        .join("extension/pg_cron--alias.marker")
        .exists();
    match is_alias && !installation::is_installed() {
        true => installation::create_extension(),
        false => Ok(()),
    }
}

pub fn react_to_statement(statement: &UtilityStatement) -> Result<()> {
    match statement {
        UtilityStatement::CreateDatabase { .. }
        | UtilityStatement::DropDatabase(_)
        | UtilityStatement::AlterDatabase { .. } => on_commit::mark_databases_changed(),
        UtilityStatement::AlterDatabaseSet(name)
        | UtilityStatement::RenameDatabase { new_name: name, .. } => {
            if let Some(database) = catalog::find_database_oid(name)? {
                on_commit::replace_workers(Some(database));
                on_commit::wake_scheduler_of(database);
            }
        }
        UtilityStatement::RenameOrDropRole => {
            on_commit::replace_workers(None);
            on_commit::wake_all_schedulers();
        }
        UtilityStatement::AlterRole => on_commit::replace_workers(None),
        UtilityStatement::CreateExtension(_) | UtilityStatement::OtherExtensionOrSubscription => {
            on_commit::wake_scheduler()
        }
        UtilityStatement::CommitPrepared if installation::is_installed() => {
            on_commit::wake_scheduler()
        }
        // A restore with `--disable-triggers` would otherwise load jobs unchecked, and leave the
        // extension's triggers as ordinary ones.
        &UtilityStatement::AlterAllTriggers(table) if installation::is_extension_table(table) => {
            security_context::run_as_caller(|| triggers::restore_trigger_modes(table))?;
        }
        UtilityStatement::CommitPrepared | UtilityStatement::AlterAllTriggers(_) => {}
    }
    Ok(())
}

/// Rejects a non-superuser's new trigger, or foreign key, on a table of the extension unless all its
/// code runs with that role's own privileges (see `pg::security_context`). It must also not be able to
/// rewrite a row, to fire after the extension's statement has ended, or to replace an internal trigger.
pub fn check_new_trigger(trigger: Oid) -> Result<()> {
    if catalog::is_superuser(catalog::get_current_role()) || !installation::is_installed() {
        return Ok(());
    }
    xact::advance_command_counter();
    let (table, is_allowed) =
        security_context::run_as_caller(|| triggers::inspect_trigger(trigger))?;
    if is_allowed || !installation::is_extension_table(table) {
        return Ok(());
    }
    let table = catalog::get_relation_name(table).unwrap_or_default();
    Err(permission_denied_error(format!("must be superuser to create this trigger or foreign key on cron.{table}")).with_hint(
        "Other roles may refer to cron.job and cron.job_run_details, and create AFTER triggers on them \
         that are not deferrable. The trigger's function must be the role's own or SECURITY DEFINER, and \
         its WHEN condition may call only immutable functions that are built in or the role's own.",
    ))
}

//! Who is calling, and what a role may do.

use chime_dispatch::RoleId;

use super::history::HistoryWriter;
use super::roles;
use crate::guc;
use crate::ipc::shared_state;
use crate::pg::catalog::{self, Database, Role};
use crate::pg::{Error, Result, SqlState, Text};
use crate::store::installation::Installation;

/// The role that has called an operation, which runs with the privileges of the tables' owner.
#[non_exhaustive]
pub struct Caller {
    pub role: Role,
    pub installation: Installation,
}

/// Runs `work` as the tables' owner, once the rows under the calling role's name are known to be its own.
pub fn run_for_caller<T>(work: impl FnOnce(&Caller) -> Result<T>) -> Result<T> {
    let caller = Caller {
        role: get_calling_role()?,
        installation: Installation::open()?,
    };
    caller.installation.run_as_owner(|| {
        roles::verify_role_name(&caller.installation, &caller.role)?;
        work(&caller)
    })
}

impl Caller {
    /// Whether the caller may see and change the jobs and runs of `username`.
    pub fn may_manage(&self, username: &str) -> bool {
        self.role.is_superuser || self.role.name == username
    }

    pub fn get_history_writer(&self) -> HistoryWriter {
        HistoryWriter {
            installation: self.installation,
            scheduler: None,
            expects_locks: false,
        }
    }
}

pub fn get_calling_role() -> Result<Role> {
    Role::find_by_oid(catalog::get_current_role()).ok_or_else(|| {
        Error::new(
            SqlState::ERRCODE_UNDEFINED_OBJECT,
            "the current role has been dropped",
        )
    })
}

pub fn check_preloaded() -> Result<()> {
    if shared_state::is_preloaded() {
        return Ok(());
    }
    let message = "pg_chime must be loaded through shared_preload_libraries";
    Err(
        Error::new(SqlState::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message).with_hint(
            "Add pg_chime to shared_preload_libraries in postgresql.conf, as in \
         shared_preload_libraries = 'pg_chime', and restart the server.",
        ),
    )
}

pub fn permission_denied_error(message: impl Into<Text>) -> Error {
    Error::new(SqlState::ERRCODE_INSUFFICIENT_PRIVILEGE, message)
}

pub fn role_not_found_error(name: impl std::fmt::Display) -> Error {
    Error::new(
        SqlState::ERRCODE_UNDEFINED_OBJECT,
        format!("role \"{name}\" does not exist"),
    )
}

pub fn database_not_found_error(name: impl std::fmt::Display) -> Error {
    Error::new(
        SqlState::ERRCODE_INVALID_CATALOG_NAME,
        format!("database \"{name}\" does not exist"),
    )
}

/// Returns an error unless `role` is a superuser. `action` completes "must be superuser to".
pub fn check_superuser(role: &Role, action: &str) -> Result<()> {
    match role.is_superuser {
        true => Ok(()),
        false => Err(permission_denied_error(format!(
            "must be superuser to {action}"
        ))),
    }
}

pub fn check_can_log_in(role: &Role) -> Result<()> {
    if role.can_log_in {
        return Ok(());
    }
    let message = format!("role \"{}\" can not log in", role.name);
    Err(Error::new(SqlState::ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION, message)
        .with_detail("A job runs in a session of its role, which needs the LOGIN attribute.")
        .with_hint("Use a role that has LOGIN, or give it with ALTER ROLE. Jobs need no password or pg_hba.conf entry."))
}

/// Applies `cron.enable_superuser_jobs` to `role`, which is to `action` jobs.
fn check_superuser_jobs(role: &Role, action: &str) -> Result<()> {
    if !role.is_superuser || guc::are_superuser_jobs_enabled() {
        return Ok(());
    }
    Err(
        permission_denied_error(format!("cannot {action} jobs as superuser"))
            .with_detail("cron.enable_superuser_jobs is off."),
    )
}

pub fn check_may_own_jobs(role: &Role) -> Result<()> {
    check_can_log_in(role)?;
    check_superuser_jobs(role, "schedule")
}

pub fn check_may_connect(role: &Role, database: &str) -> Result<()> {
    match catalog::find_database_oid(database)? {
        Some(oid) if role.can_connect_to(oid) => Ok(()),
        Some(_) => Err(permission_denied_error(format!(
            "User {} does not have CONNECT privilege on {database}",
            role.name
        ))),
        None => Err(database_not_found_error(database)),
    }
}

/// Repeats the checks of a new connection for `role`, since a pooled executor's session may be old.
pub fn check_session_allowed(role: RoleId) -> Result<()> {
    let reject = |message: String| {
        Err(Error::new(
            SqlState::ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION,
            message,
        ))
    };
    let database = Database::get_current();
    let Some(role) = Role::find_by_oid(role.0.into()) else {
        return reject("the role of this job has been dropped".to_owned());
    };
    if !role.can_log_in {
        return reject(format!("role \"{}\" is not permitted to log in", role.name));
    }
    if !database.allows_connections {
        return reject(format!(
            "database \"{}\" is not currently accepting connections",
            database.name
        ));
    }
    if !role.can_connect_to(catalog::get_current_database()) {
        return Err(permission_denied_error(format!(
            "permission denied for database \"{}\"",
            database.name
        )));
    }
    // Executors are pooled, so only a limit that allows no connection at all applies to them.
    let limits = [
        ("role", &role.name, role.connection_limit),
        ("database", &database.name, database.connection_limit),
    ];
    if let Some((kind, name, _)) = limits
        .into_iter()
        .find(|&(.., limit)| limit == 0 && !role.is_superuser)
    {
        return Err(Error::new(
            SqlState::ERRCODE_TOO_MANY_CONNECTIONS,
            format!("too many connections for {kind} \"{name}\""),
        ));
    }
    check_superuser_jobs(&role, "run")
}

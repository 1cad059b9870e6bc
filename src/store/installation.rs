//! The extension as it is installed in this database: finding, locking and maintaining its tables.
//! These functions may be called as any role.

use std::cell::Cell;
use std::ffi::CStr;

use chime_core::{JobId, RunId};
use chime_dispatch::InstallationId;

use crate::pg::command::{self, Mode};
use crate::pg::{Error, Oid, Result, SqlState, catalog, security_context, spi, xact};

pub const SCHEMA: &CStr = c"cron";
/// The names of the extension's own triggers start with this.
pub const TRIGGER_PREFIX: &str = "chime_";
const EXTENSION: &CStr = c"pg_chime";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const TABLES: [&CStr; 11] = [
    c"job",
    c"job_run_details",
    c"calendar",
    c"job_state",
    c"run_queue",
    c"run_mark",
    c"run_result",
    c"flow_step",
    c"request",
    c"owner",
    c"home",
];

thread_local! {
    /// Caches the installation during `run_as_owner`, for the triggers that its statements fire.
    static ACTIVE_INSTALLATION: Cell<Option<Installation>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
pub struct Installation {
    owner: Oid,
    pub job_table: Oid,
    pub history_table: Oid,
    marker_table: Oid,
    runid_sequence: Oid,
}

fn find_relation(name: &CStr) -> Option<Oid> {
    catalog::find_relation(SCHEMA, name)
}

pub fn is_installed() -> bool {
    find_relation(c"run_mark").is_some() && catalog::find_extension(EXTENSION).is_some()
}

pub fn is_extension_table(table: Oid) -> bool {
    catalog::find_extension(EXTENSION)
        .is_some_and(|extension| catalog::get_extension_of(table) == extension.oid)
}

pub fn create_extension() -> Result<()> {
    spi::execute_uncached("CREATE EXTENSION pg_chime", &[]).map(drop)
}

/// Whether this transaction's locks keep other sessions from writing to one of the tables.
pub fn is_blocking_writers() -> bool {
    TABLES
        .into_iter()
        .filter_map(find_relation)
        .any(xact::blocks_writers_of)
}

/// Vacuums the tables that every run writes to. Must be called outside a transaction.
pub fn vacuum_internal_tables() -> Result<()> {
    let sql = c"VACUUM (TRUNCATE off, SKIP_LOCKED on, INDEX_CLEANUP on)
        cron.run_queue, cron.run_mark, cron.request, cron.job_state";
    command::run(sql, Mode::Internal, || Ok(()), |_| Ok(())).map(drop)
}

impl Installation {
    /// Returns an error if the schema is not the version that this library expects.
    pub fn find() -> Result<Option<Self>> {
        let Some(extension) = catalog::find_extension(EXTENSION) else {
            return Ok(None);
        };
        if extension.version != VERSION && !catalog::is_running_extension_script() {
            let message = format!(
                "the pg_chime library is version {VERSION}, but the extension in this database is version {}",
                extension.version
            );
            return Err(
                Error::new(SqlState::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message)
                    .with_hint("Run ALTER EXTENSION pg_chime UPDATE. Jobs wait until then."),
            );
        }
        Ok(Self::from_extension(extension.oid))
    }

    /// As `find`, and keeps the extension from being dropped or updated until the transaction ends.
    pub fn find_and_lock() -> Result<Option<Self>> {
        let Some(installation) = Self::find()? else {
            return Ok(None);
        };
        xact::lock_for_reading(installation.job_table)?;
        xact::lock_for_writing(installation.history_table)?;
        match Self::find()? {
            Some(current) if current.get_id() != installation.get_id() => Self::find_and_lock(),
            current => Ok(current),
        }
    }

    /// Checks that the tables belong to `extension`: if its schema were renamed, anyone could create
    /// another of that name.
    fn from_extension(extension: Oid) -> Option<Self> {
        thread_local!(static VERIFIED: Cell<Option<(Oid, Oid)>> = const { Cell::new(None) });
        let job_table = find_relation(c"job")?;
        let installation = Self {
            owner: catalog::get_relation_owner(job_table)?,
            job_table,
            history_table: find_relation(c"job_run_details")?,
            marker_table: find_relation(c"run_mark")?,
            runid_sequence: find_relation(c"runid_seq")?,
        };
        let membership = Some((extension, job_table));
        let is_member =
            VERIFIED.get() == membership || catalog::get_extension_of(job_table) == extension;
        VERIFIED.set(membership.filter(|_| is_member));
        is_member.then_some(installation)
    }

    pub fn open() -> Result<Self> {
        ACTIVE_INSTALLATION
            .get()
            .map_or_else(|| Self::find()?.ok_or_else(schema_not_found_error), Ok)
    }

    pub fn open_any_version() -> Result<Self> {
        let extension = catalog::find_extension(EXTENSION);
        extension
            .and_then(|extension| Self::from_extension(extension.oid))
            .ok_or_else(schema_not_found_error)
    }

    /// Returns the OID of `cron.run_mark`, which differs after DROP and CREATE EXTENSION.
    pub fn get_id(&self) -> InstallationId {
        InstallationId(self.marker_table.to_u32())
    }

    /// Runs `work` with the privileges of the tables' owner.
    pub fn run_as_owner<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = ACTIVE_INSTALLATION.replace(Some(*self));
        let result = security_context::run_as_owner(self.owner, work);
        ACTIVE_INSTALLATION.set(outer);
        result
    }

    pub fn has_history_triggers(&self) -> bool {
        catalog::has_triggers_except(self.history_table, TRIGGER_PREFIX)
    }

    pub fn allocate_runid(&self) -> Result<RunId> {
        catalog::next_sequence_value(self.runid_sequence).map(RunId)
    }

    /// Advances the sequence of job ids past `jobid`.
    pub fn advance_jobid_sequence(&self, jobid: JobId) -> Result<()> {
        let sql = "SELECT setval('cron.jobid_seq', $1) FROM cron.jobid_seq WHERE last_value + is_called::integer <= $1";
        self.run_as_owner(|| spi::execute(sql, &[&jobid])).map(drop)
    }

    /// Advances the sequence of run ids past `runid`.
    pub fn advance_runid_sequence(&self, runid: RunId) -> Result<()> {
        let sql = "SELECT setval('cron.runid_seq', $1) FROM cron.runid_seq WHERE last_value + is_called::integer <= $1";
        self.run_as_owner(|| spi::execute(sql, &[&runid])).map(drop)
    }
}

fn schema_not_found_error() -> Error {
    Error::new(
        SqlState::ERRCODE_UNDEFINED_TABLE,
        "pg_chime's tables are not in the schema \"cron\"",
    )
}

//! `cron.home`: the database in which the jobs were made, and the settings they were last run under.
//!
//! A row is written with the first job, and travels with every dump and copy. A row for this database
//! under another name means a rename. A row for another database of the same name means a restore or
//! an upgrade. A row for another database of another name means a copy, which is held. A restore also
//! leaves a row for each table that it has loaded, until the scheduler has seen them.

use std::collections::BTreeMap;
use std::ops::Range;

use chime_core::{DurationMicros, Timestamp};

use crate::pg::row::from_row_struct;
use crate::pg::{Json, Result, catalog, spi};
use crate::{clock, guc};

/// Stands for no suspension.
pub const EMPTY_RANGE: Range<Timestamp> = Timestamp::UNIX_EPOCH..Timestamp::UNIX_EPOCH;

/// A hash of each zone's rules, by the zone's name.
pub type ZoneHashes = BTreeMap<String, i64>;

from_row_struct! {
    pub struct DatabaseIdentity {
        /// Whether the row names this cluster and this database by their ids.
        pub is_current_database: bool,
        pub database_name: String,
        /// The epoch of shared memory for which `@reboot` jobs have been queued.
        pub reboot_epoch: Timestamp,
        /// The epoch of shared memory for which interrupted runs have been recovered.
        pub recovery_epoch: Timestamp,
        suspended_at: Option<Timestamp>,
        resumed_at: Option<Timestamp>,
        pub timing_fingerprint: String,
        /// Zero keeps all history. `None` in a row that version 0.1 wrote.
        pub history_retention: Option<DurationMicros>,
        pub retention_fingerprint: Option<String>,
        pub loaded_table: Option<String>,
    }
}

impl DatabaseIdentity {
    pub fn is_suspended(&self) -> bool {
        self.suspended_at.is_some() && self.resumed_at.is_none()
    }

    /// Returns the last period for which `cron.launch_active_jobs` was off.
    pub fn get_suspension(&self) -> Range<Timestamp> {
        self.suspended_at.map_or(EMPTY_RANGE, |start| {
            start..self.resumed_at.unwrap_or(Timestamp::MAX)
        })
    }

    /// Returns how long history is kept under this row; `None` is for ever.
    pub fn get_retention(&self) -> Option<DurationMicros> {
        self.history_retention
            .filter(|&retention| retention > DurationMicros::ZERO)
    }
}

pub fn read_identities() -> Result<Vec<DatabaseIdentity>> {
    spi::select(
        "SELECT system_id = $1 AND database_oid = $2, database_name, server_start, epoch, suspended_at,
             resumed_at, timing_settings, history_retention, retention_setting, loaded_table
         FROM cron.home ORDER BY id",
        &[&catalog::get_system_id(), &catalog::get_current_database()],
    )
}

/// Whether `identities` record that a restore has loaded `table`.
pub fn was_loaded(identities: &[DatabaseIdentity], table: &str) -> bool {
    identities
        .iter()
        .any(|identity| identity.loaded_table.as_deref() == Some(table))
}

/// Inserts a row for this database as of `epoch`, unless it has one. With `loaded_table`, the row
/// records that a restore is loading that table.
pub fn insert_if_missing(epoch: Timestamp, loaded_table: Option<String>) -> Result<()> {
    spi::execute(
        "INSERT INTO cron.home (system_id, database_oid, database_name, server_start, epoch,
             suspended_at, timing_settings, history_retention, loaded_table)
         SELECT $1, $2, current_database(), $3, $3, $4, $5, $6, $7
         WHERE NOT EXISTS (
             SELECT FROM cron.home
             WHERE system_id = $1 AND database_oid = $2 AND ($7 IS NULL OR loaded_table = $7))",
        &[
            &catalog::get_system_id(),
            &catalog::get_current_database(),
            &epoch,
            &(!guc::should_launch_jobs()).then(clock::now),
            &guc::format_timing_fingerprint(),
            &guc::get_history_retention().unwrap_or_default(),
            &loaded_table,
        ],
    )
    .map(drop)
}

/// Replaces all rows by one that is current as of `epoch`. A `retention` of `None` keeps all history.
pub fn replace_identities(
    epoch: Timestamp,
    suspension: &Range<Timestamp>,
    retention: Option<DurationMicros>,
    zone_hashes: &ZoneHashes,
) -> Result<()> {
    spi::execute("DELETE FROM cron.home", &[])?;
    insert_if_missing(epoch, None)?;
    write_zone_hashes(zone_hashes)?;
    let suspension = Some(suspension).filter(|&range| *range != EMPTY_RANGE);
    spi::execute(
        "UPDATE cron.home
         SET suspended_at = $1, resumed_at = nullif($2, 'infinity'), history_retention = $3, retention_setting = $4",
        &[
            &suspension.map(|range| range.start),
            &suspension.map(|range| range.end),
            &retention.unwrap_or_default(),
            &guc::format_retention_fingerprint(),
        ],
    )
    .map(drop)
}

/// Reads the hash of each zone's rules as it was when next runs were computed in that zone.
pub fn read_zone_hashes() -> Result<ZoneHashes> {
    let sql = "SELECT key, value::bigint FROM cron.home, jsonb_each_text(zone_rules)";
    Ok(spi::select(sql, &[])?.into_iter().collect())
}

pub fn write_zone_hashes(hashes: &ZoneHashes) -> Result<()> {
    let json = Json(serde_json::json!(hashes).to_string());
    spi::execute("UPDATE cron.home SET zone_rules = $1", &[&json]).map(drop)
}

/// Gives every row the current database's name, so that a copy looks like a restore.
pub fn rename_identities() -> Result<()> {
    spi::execute_uncached(
        "UPDATE cron.home SET database_name = current_database()",
        &[],
    )
    .map(drop)
}

pub fn has_jobs_or_runs() -> Result<bool> {
    spi::select_value(
        "SELECT EXISTS (SELECT FROM cron.job) OR EXISTS (SELECT FROM cron.run_queue)",
        &[],
    )
}

/// Whether `cron.job` is the target of a subscription.
pub fn is_subscribed() -> Result<bool> {
    spi::select_value(
        "SELECT EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = 'cron.job'::regclass)",
        &[],
    )
}

/// Points the jobs and queued runs that name one of `old_names` at this database.
pub fn rename_target_database(old_names: &Vec<String>) -> Result<()> {
    for table in ["job", "run_queue"] {
        let sql = format!(
            "UPDATE cron.{table} SET database = current_database() WHERE database = ANY ($1)"
        );
        spi::execute_uncached(&sql, &[old_names])?;
    }
    let sql = "UPDATE cron.job_run_details SET database = current_database()
         WHERE runid IN (SELECT runid FROM cron.run_queue) AND database = ANY ($1)";
    spi::execute_uncached(sql, &[old_names]).map(drop)
}

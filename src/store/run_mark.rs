//! `cron.run_mark`: the commit markers that runs write in their own transactions.

use std::ffi::CStr;

use chime_core::{RunId, Timestamp};
use chime_dispatch::InstallationId;

use super::tables::RunMark;
use crate::pg::index::NEXT;
use crate::pg::row::from_row_struct;
use crate::pg::{Result, Text, spi, table};

/// A query that uses the parser, the planner and an operator, and returns nothing.
pub const CACHE_PRIMING_QUERY: &CStr =
    c"SELECT 1::pg_catalog.int8 OPERATOR(pg_catalog.+) 1 WHERE false";

pub struct CommitMarker {
    pub runid: RunId,
    /// True for the command's last commit, false for an earlier one.
    pub is_complete: bool,
    pub pid: i32,
    pub start_time: Timestamp,
    pub end_time: Timestamp,
    pub message: Text,
    pub notices: Text,
}

/// Inserts `marker` as any role and in any transaction, even a READ ONLY one. Does nothing if
/// `installation` has been dropped.
pub fn insert_marker(installation: InstallationId, marker: &CommitMarker) -> Result<()> {
    let CommitMarker {
        runid,
        is_complete,
        pid,
        start_time,
        end_time,
        message,
        notices,
    } = marker;
    table::insert_into_relation(
        installation.0.into(),
        &[
            runid,
            is_complete,
            pid,
            start_time,
            end_time,
            message,
            notices,
        ],
    )
}

/// Loads the table and its index into this process's caches.
pub fn prime_caches(installation: InstallationId) {
    table::prime_caches(installation.0.into());
}

pub fn delete_markers(runids: &[RunId]) -> Result<()> {
    table::write(|markers| {
        markers.find_by_ids(RunMark::BY_RUN, runids.iter().copied(), |_, row| {
            markers.delete(row.get_tuple_id()).and(NEXT)
        })
    })
}

from_row_struct! {
    /// What the queue and the markers say about a run whose executor reported nothing.
    pub struct RecoveryRow {
        pub runid: RunId,
        pub ran_in_other_database: Option<bool>,
        /// `None` if there is no marker.
        pub is_complete: Option<bool>,
        pub pid: Option<i32>,
        pub start_time: Option<Timestamp>,
        pub end_time: Option<Timestamp>,
        pub message: Option<Text>,
        pub notices: Option<Text>,
    }
}

pub fn read_recovery_rows(runids: &Vec<RunId>) -> Result<Vec<RecoveryRow>> {
    spi::select(
        "SELECT lost.runid, q.database <> current_database()::text COLLATE \"C\", m.complete,
             coalesce(m.job_pid, q.job_pid), coalesce(m.start_time, q.started_at), m.end_time,
             m.return_message, m.notices
         FROM unnest($1) AS lost (runid)
         LEFT JOIN cron.run_queue q USING (runid)
         LEFT JOIN LATERAL (
             SELECT * FROM cron.run_mark WHERE runid = lost.runid ORDER BY complete DESC LIMIT 1) m ON true",
        &[runids],
    )
}

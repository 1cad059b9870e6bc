//! Finding a run's attempts across the queue, `cron.run_result` and history.

use chime_core::{JobId, RunId, Timestamp};

use crate::pg::row::from_row_struct;
use crate::pg::{Json, Result, Text, spi};

from_row_struct! {
    pub struct AttemptRow {
        pub runid: RunId,
        pub first_runid: RunId,
        pub username: Option<String>,
        /// `None` while the attempt is queued or running.
        pub succeeded: Option<bool>,
        pub sqlstate: Option<String>,
        pub message: Option<String>,
    }
}

/// Finds the latest attempt at the run that `runid` is an attempt at.
pub fn find_latest_attempt(runid: RunId) -> Result<Option<AttemptRow>> {
    // One statement, so that an attempt is seen in the queue or as ended, never in neither. Later
    // attempts count only if they are the same role's, since history may be writable.
    spi::select_one(
        "WITH attempts AS NOT MATERIALIZED (
             SELECT runid, first_runid, attempt, username COLLATE \"default\" AS username,
                 NULL::boolean AS succeeded, NULL AS sqlstate, NULL AS return_message
             FROM cron.run_queue
             UNION ALL
             SELECT runid, first_runid, attempt, username, sqlstate IS NULL, sqlstate, return_message
             FROM cron.run_result
             UNION ALL
             SELECT runid, first_runid, attempt, username, status = 'succeeded', sqlstate, return_message
             FROM cron.job_run_details WHERE status IN ('succeeded', 'failed')),
         named AS MATERIALIZED (SELECT * FROM attempts WHERE runid = $1)
         SELECT runid, coalesce(first_runid, runid), username, succeeded, sqlstate, return_message
         FROM (
             SELECT * FROM named
             UNION ALL
             SELECT * FROM attempts
             WHERE attempt > 1 AND first_runid = coalesce((SELECT min(first_runid) FROM named), $1)
                 AND username = ALL (SELECT username FROM named)) found
         ORDER BY succeeded IS NULL DESC, attempt DESC NULLS LAST LIMIT 1",
        &[&runid],
    )
}

from_row_struct! {
    /// A failed attempt, with the current definition of its job if it has one.
    pub struct FailedAttemptRow {
        pub jobid: Option<JobId>,
        pub job_exists: bool,
        pub flow_runid: RunId,
        pub scheduled_time: Timestamp,
        pub attempt: i32,
        pub username: Text,
        pub database: Text,
        pub command: Text,
        pub options: Json,
        pub payload: Option<Json>,
    }
}

/// Reads and locks the history row of `runid`. The lock serializes concurrent retries.
pub fn lock_failed_attempt(runid: RunId) -> Result<Option<FailedAttemptRow>> {
    spi::select_one(
        "SELECT d.jobid, j.jobid IS NOT NULL, coalesce(d.flow_runid, d.runid),
             coalesce(d.scheduled_time, d.start_time, d.end_time), coalesce(d.attempt, 1),
             d.username, coalesce(j.database, d.database), coalesce(j.command, d.command),
             coalesce(j.options, d.options, '{}'), d.payload
         FROM cron.job_run_details d
         LEFT JOIN cron.job j ON j.jobid = d.jobid AND j.username = d.username
         WHERE d.runid = $1 FOR NO KEY UPDATE OF d",
        &[&runid],
    )
}

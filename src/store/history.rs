//! Writing `cron.job_run_details`, with SQL, since users may put triggers and defaults on it.
//! `service::history` isolates these statements from such triggers.

use std::collections::HashSet;

use chime_core::RunId;

use crate::model::run::AttemptResult;
use crate::pg::Result;
use crate::pg::spi::{self, map_to_array};

/// Inserts a `starting` row for each of `runids`, which must be queued.
pub fn insert_rows(runids: &[RunId]) -> Result<()> {
    let sql = "INSERT INTO cron.job_run_details (jobid, runid, database, username, command, status,
             queued_at, scheduled_time, attempt, first_runid, flow_runid)
         SELECT jobid, runid, database, username, command, 'starting',
             queued_at, scheduled_time, attempt, first_runid, flow_runid
         FROM cron.run_queue WHERE runid = ANY ($1)";
    spi::execute(sql, &[&runids.to_vec()]).map(drop)
}

/// Copies the start and the definition of each of `runids` from the queue.
pub fn sync_from_queue(runids: &[RunId]) -> Result<()> {
    let sql = "UPDATE cron.job_run_details d
         SET status = CASE WHEN q.started_at IS NULL THEN 'starting' ELSE 'running' END,
             job_pid = q.job_pid, start_time = q.started_at,
             database = q.database, username = q.username, command = q.command
         FROM cron.run_queue q
         WHERE q.runid = ANY ($1) AND d.runid = q.runid";
    spi::execute(sql, &[&runids.to_vec()]).map(drop)
}

/// Stores `results`, whose attempts must still be queued. Returns the ids of those that have a row.
pub fn update_results(results: &[&AttemptResult]) -> Result<Vec<RunId>> {
    spi::select(
        "UPDATE cron.job_run_details d
         SET status = CASE WHEN o.failure IS NULL THEN 'succeeded' ELSE 'failed' END,
             failure = o.failure, sqlstate = o.sqlstate, job_pid = o.pid, start_time = o.start_time,
             end_time = o.end_time, return_message = o.message, notices = o.notices,
             (payload, options) = (
                 SELECT q.payload, q.options FROM cron.run_queue q
                 WHERE o.failure IS NOT NULL AND q.runid = o.runid)
         FROM (SELECT unnest($1) AS runid, unnest($2) AS failure, unnest($3) AS sqlstate,
             unnest($4) AS pid, unnest($5) AS start_time, unnest($6) AS end_time,
             unnest($7) AS message, unnest($8) AS notices) o
         WHERE d.runid = o.runid
         RETURNING d.runid",
        &[
            &map_to_array(results, |result| result.runid),
            &map_to_array(results, |result| result.get_failure_name()),
            &map_to_array(results, |result| result.get_sqlstate()),
            &map_to_array(results, |result| result.pid),
            &map_to_array(results, |result| result.start_time),
            &map_to_array(results, |result| result.end_time),
            &map_to_array(results, |result| &result.message),
            &map_to_array(results, |result| {
                Some(&result.notices).filter(|notices| !notices.0.is_empty())
            }),
        ],
    )
}

pub fn delete_rows(runids: &[RunId]) -> Result<()> {
    spi::execute(
        "DELETE FROM cron.job_run_details WHERE runid = ANY ($1)",
        &[&runids.to_vec()],
    )
    .map(drop)
}

/// Locks the rows of `runids`, and returns the ids of those that another transaction has locked.
pub fn try_lock_rows(runids: &[RunId]) -> Result<HashSet<RunId>> {
    let unavailable = spi::select(
        "SELECT runid FROM cron.job_run_details WHERE runid = ANY ($1)
         EXCEPT
         SELECT * FROM (
             SELECT runid FROM cron.job_run_details WHERE runid = ANY ($1)
             FOR NO KEY UPDATE SKIP LOCKED) acquired",
        &[&runids.to_vec()],
    )?;
    Ok(HashSet::from_iter(unavailable))
}

pub fn has_rows() -> Result<bool> {
    spi::select_value("SELECT EXISTS (SELECT FROM cron.job_run_details)", &[])
}

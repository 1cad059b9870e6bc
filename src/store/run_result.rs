//! `cron.run_result`: results that history may not hold, for `cron.wait` and `cron.retry`.

use chime_core::Timestamp;

use crate::model::run::AttemptResult;
use crate::pg::Result;
use crate::pg::spi::{self, map_to_array};

/// Inserts each result with the time at which it expires. The attempts must still be queued.
pub fn insert_results(results: &[(&AttemptResult, Timestamp)]) -> Result<()> {
    if results.is_empty() {
        return Ok(());
    }
    spi::execute(
        "INSERT INTO cron.run_result (runid, first_runid, attempt, username, expires_at, sqlstate, return_message)
         SELECT q.runid, q.first_runid, q.attempt, q.username, r.expires_at, r.sqlstate, r.message
         FROM unnest($1, $2, $3, $4) AS r (runid, expires_at, sqlstate, message),
             LATERAL (SELECT * FROM cron.run_queue WHERE runid = r.runid OFFSET 0) q
         ON CONFLICT DO NOTHING",
        &[
            &map_to_array(results, |(result, _)| result.runid),
            &map_to_array(results, |(_, expires_at)| *expires_at),
            &map_to_array(results, |(result, _)| result.get_sqlstate()),
            &map_to_array(results, |(result, _)| (!result.is_success()).then_some(&result.message)),
        ],
    )
    .map(drop)
}

/// Deletes up to `limit` results that expired before `now`, and returns how many.
pub fn delete_expired_results(now: Timestamp, limit: i64) -> Result<u64> {
    spi::execute(
        "DELETE FROM cron.run_result WHERE ctid = ANY (ARRAY(
             SELECT ctid FROM cron.run_result WHERE expires_at < $1 ORDER BY expires_at LIMIT $2))",
        &[&now, &limit],
    )
}

//! Finding the rows of `cron.job_run_details` that may be purged.

use chime_core::{RunId, Timestamp};

use crate::pg::row::from_row_struct;
use crate::pg::{Json, Oid, Result, security_context, spi, xact};

from_row_struct! {
    /// A position in the order in which history is purged.
    #[derive(Clone, Copy)]
    pub struct PurgePosition {
        pub end_time: Timestamp,
        pub runid: RunId,
    }
}

impl PurgePosition {
    pub const START: Self = Self {
        end_time: Timestamp::MIN,
        runid: RunId(i64::MIN),
    };
}

/// Lists up to `limit` rows after `position` that ended before `cutoff`, each with whether it is the
/// last run of an existing job.
pub fn list_old_rows(
    cutoff: Timestamp,
    position: PurgePosition,
    limit: i64,
) -> Result<Vec<(PurgePosition, bool)>> {
    spi::select(
        "SELECT d.end_time, d.runid,
             (SELECT true FROM cron.job WHERE jobid = d.jobid) IS NOT NULL
             AND (SELECT true FROM cron.job_run_details later
                  WHERE later.jobid = d.jobid AND later.runid > d.runid AND later.end_time + '0' IS NOT NULL
                  ORDER BY later.jobid, later.runid LIMIT 1) IS NULL
         FROM cron.job_run_details d
         WHERE d.end_time < $1 AND (d.end_time, d.runid) > ($2, $3)
         ORDER BY d.end_time, d.runid LIMIT $4",
        &[&cutoff, &position.end_time, &position.runid, &limit],
    )
}

/// Locks those of `runids` that no other transaction holds, so that no reference to them can be added.
pub fn lock_for_delete(runids: &Vec<RunId>) -> Result<Vec<RunId>> {
    spi::select(
        "SELECT runid FROM cron.job_run_details WHERE runid = ANY ($1) FOR UPDATE SKIP LOCKED",
        &[runids],
    )
}

/// Returns those of `runids` to which no foreign key on `history_table` refers.
pub fn filter_unreferenced(mut runids: Vec<RunId>, history_table: Oid) -> Result<Vec<RunId>> {
    let sql = "SELECT oid, conrelid FROM pg_constraint WHERE contype = 'f' AND confrelid = $1 AND conparentid = 0";
    for (foreign_key, table) in spi::select_uncached(sql, &[&history_table])? {
        runids = filter_by_foreign_key(runids, foreign_key, table)?;
    }
    Ok(runids)
}

/// Returns those of `runids` to which no row of `table` refers by the constraint `foreign_key`.
///
/// As in the server's own foreign key checks, `table` is locked before it is named and is read as its
/// owner, since a query on it can run that role's code.
fn filter_by_foreign_key(runids: Vec<RunId>, foreign_key: Oid, table: Oid) -> Result<Vec<RunId>> {
    xact::lock_for_reading(table)?;
    let queries: Vec<(String, String, Oid)> = spi::select_uncached(
        "SELECT
             format('SELECT jsonb_agg(keys) FROM (SELECT runid, %s FROM cron.job_run_details WHERE runid = ANY ($1)) keys',
                 string_agg(format('%I AS key_%s', ours.attname, position), ', ')),
             format('SELECT runid FROM jsonb_to_recordset($1) AS d (runid bigint, %s)
                     WHERE NOT EXISTS (SELECT FROM %s r WHERE %s)',
                 string_agg(format('key_%s %s', position, ours.atttypid::regtype), ', '), t.oid::regclass,
                 string_agg(format('r.%I = d.key_%s', theirs.attname, position), ' AND ')),
             t.relowner
         FROM pg_constraint c JOIN pg_class t ON t.oid = c.conrelid,
             unnest(c.conkey, c.confkey) WITH ORDINALITY AS pair (their_column, our_column, position),
             pg_attribute theirs, pg_attribute ours
         WHERE c.oid = $1 AND (theirs.attrelid, theirs.attnum) = (c.conrelid, their_column)
             AND (ours.attrelid, ours.attnum) = (c.confrelid, our_column)
         GROUP BY t.oid, t.relowner",
        &[&foreign_key],
    )?;
    // The constraint may have been dropped before the lock was granted.
    let Some((select_keys, select_unreferenced, owner)) = queries.first() else {
        return Ok(runids);
    };
    let keys: Option<Json> = spi::select_uncached(select_keys, &[&runids])?
        .pop()
        .flatten();
    security_context::run_as_role(*owner, || {
        spi::select_uncached(select_unreferenced, &[&keys])
    })
}

//! `cron.flow_step`: the parents that have ended in a flow, for a job that waits for several.

use std::collections::BTreeMap;

use chime_core::policy::EndCounts;
use chime_core::{JobId, RunId, Timestamp};

use crate::model::run::AttemptResult;
use crate::pg::{Result, spi};

/// Reads how often each parent of `jobid` has ended in the flow, by the parent's name.
pub fn read_end_counts(flow_runid: RunId, jobid: JobId) -> Result<BTreeMap<String, EndCounts>> {
    let rows: Vec<(String, bool, i32, i32)> = spi::select(
        "SELECT parent, succeeded, earlier_successes, earlier_failures FROM cron.flow_step
         WHERE flow_runid = $1 AND jobid = $2",
        &[&flow_runid, &jobid],
    )?;
    let to_entry = |(parent, succeeded, successes, failures)| {
        (
            parent,
            EndCounts {
                successes,
                failures,
            }
            .with_end(succeeded),
        )
    };
    Ok(rows.into_iter().map(to_entry).collect())
}

/// Records that `parent` has ended with `result`, after the `earlier` ends.
pub fn record_end(
    flow_runid: RunId,
    jobid: JobId,
    parent: &str,
    result: &AttemptResult,
    earlier: EndCounts,
) -> Result<()> {
    spi::execute(
        "INSERT INTO cron.flow_step (flow_runid, jobid, parent, succeeded, ended_at, earlier_successes, earlier_failures)
         VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT (flow_runid, jobid, parent)
         DO UPDATE SET succeeded = $4, ended_at = $5, earlier_successes = $6, earlier_failures = $7",
        &[&flow_runid, &jobid, &parent, &result.is_success(), &result.end_time, &earlier.successes, &earlier.failures],
    )
    .map(drop)
}

pub fn delete_ends(flow_runid: RunId, jobid: JobId) -> Result<()> {
    spi::execute(
        "DELETE FROM cron.flow_step WHERE flow_runid = $1 AND jobid = $2",
        &[&flow_runid, &jobid],
    )
    .map(drop)
}

/// Deletes up to `limit` rows that ended before `cutoff`, and returns how many.
pub fn delete_old_ends(cutoff: Timestamp, limit: i64) -> Result<u64> {
    spi::execute(
        "DELETE FROM cron.flow_step WHERE ctid = ANY (ARRAY(
             SELECT ctid FROM cron.flow_step WHERE ended_at < $1 ORDER BY ended_at LIMIT $2))",
        &[&cutoff, &limit],
    )
}

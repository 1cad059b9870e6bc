//! The queries of `cron.health()`. They run as the caller, so row security applies.

use chime_core::Timestamp;

use crate::pg::row::from_row_struct;
use crate::pg::{Result, spi};

/// Whether some job should have been woken before `cutoff`.
pub fn has_overdue_job(cutoff: Timestamp) -> Result<bool> {
    let sql = "SELECT true FROM cron.job_state WHERE wake_at < $1 ORDER BY wake_at LIMIT 1";
    Ok(spi::select_one::<bool>(sql, &[&cutoff])?.is_some())
}

from_row_struct! {
    pub struct QueueSummary {
        pub started_count: i64,
        pub ready_count: i64,
        /// Runs that are delayed or wait for admission.
        pub other_count: i64,
        /// Since when the oldest timed or submitted run has been ready.
        pub ready_since: Option<Timestamp>,
    }
}

pub fn summarize_queue() -> Result<QueueSummary> {
    let sql = "SELECT count(*) FILTER (WHERE started_at IS NOT NULL),
             count(*) FILTER (WHERE ready AND started_at IS NULL),
             count(*) FILTER (WHERE NOT ready),
             min(greatest(due_at, queued_at)) FILTER (WHERE ready AND started_at IS NULL AND
                 (jobid IS NULL OR cause = 'clock'))
         FROM cron.run_queue";
    Ok(spi::select_uncached(sql, &[])?
        .pop()
        .expect("an aggregate returns a row"))
}

/// The names or ids of the first few jobs that match a check, and the number of all that do.
pub struct JobSample {
    pub labels: Vec<String>,
    pub total_count: usize,
}

/// `query` gives `jobid` and `jobname`.
fn sample_jobs(query: &str) -> Result<JobSample> {
    let sql = format!(
        "SELECT coalesce(jobname, jobid::text), count(*) OVER () FROM ({query}) jobs ORDER BY jobid LIMIT 5"
    );
    let rows: Vec<(String, i64)> = spi::select_uncached(&sql, &[])?;
    let total_count = rows.first().map_or(0, |(_, count)| *count as usize);
    Ok(JobSample {
        labels: rows.into_iter().map(|(label, _)| label).collect(),
        total_count,
    })
}

/// Samples the jobs whose last run failed, or that the scheduler has paused.
pub fn sample_failing_jobs() -> Result<JobSample> {
    sample_jobs(
        "SELECT jobid, j.jobname FROM cron.job j LEFT JOIN cron.job_state s USING (jobid)
         WHERE (j.active AND s.consecutive_failures > 0) OR j.paused_reason IS NOT NULL",
    )
}

pub fn sample_jobs_with_missing_parents() -> Result<JobSample> {
    sample_jobs(
        "SELECT DISTINCT j.jobid, j.jobname FROM cron.job j, unnest(j.listens) AS topic
         WHERE j.listens @> '{after}' AND j.active AND starts_with(topic, 'after ') AND NOT EXISTS (
             SELECT FROM cron.job parent
             WHERE parent.jobname = substr(topic, length('after ') + 1) AND parent.username = j.username)",
    )
}

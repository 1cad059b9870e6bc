//! Attempts of runs, as `cron.job_run_details` records them.

use serde::Deserialize;

use super::timestamp::Timestamp;

/// SQL expression for the outcome of row `d` of `cron.job_run_details`: its `status`, or `canceled`,
/// `queued` or `unknown`.
pub const RUN_OUTCOME_SQL: &str = "CASE WHEN d.failure = 'canceled' THEN 'canceled'
    WHEN d.status = 'starting' THEN 'queued' ELSE coalesce(d.status, 'unknown') END";

/// Builds the clauses from `FROM` to `LIMIT` that select a job's newest `limit` runs as `d`, newest
/// first. `jobid` and `before_runid`, an exclusive upper bound, are SQL expressions.
///
/// The predicate is a range because with `jobid = …` the planner may scan the primary key instead,
/// which reads the whole history if the job has no recent run.
pub fn build_latest_runs_clause(jobid: &str, before_runid: Option<&str>, limit: usize) -> String {
    let before_runid = before_runid.map_or_else(|| i64::MAX.to_string(), str::to_owned);
    format!(
        "FROM cron.job_run_details d WHERE d.jobid >= {jobid} AND (d.jobid, d.runid) < ({jobid}, {before_runid})
         ORDER BY d.jobid DESC, d.runid DESC LIMIT {limit}"
    )
}

/// A row of `cron.job_run_details`, as selected by `Run::build_select_list`.
#[derive(Deserialize)]
pub struct Run {
    pub runid: i64,
    pub flow_runid: i64,
    pub attempt: i32,
    pub outcome: String,
    pub scheduled_time: Option<Timestamp>,
    pub start_time: Option<Timestamp>,
    pub end_time: Option<Timestamp>,
    pub message: Option<String>,
    pub notices: Option<String>,
    /// True if this attempt failed and the run has no later attempt.
    pub can_retry: bool,
}

impl Run {
    /// Builds the select list for row `d`, truncating `message` and `notices` to `max_text_length`
    /// characters.
    pub fn build_select_list(max_text_length: i32) -> String {
        let truncate_column = |column| {
            format!(
                "left({column}, {max_text_length})
                 || CASE WHEN length({column}) > {max_text_length} THEN '...' ELSE '' END"
            )
        };
        format!(
            "d.runid, coalesce(d.flow_runid, d.runid) AS flow_runid, coalesce(d.attempt, 1) AS attempt,
             {RUN_OUTCOME_SQL} AS outcome, d.scheduled_time, d.start_time, d.end_time,
             {} AS message, nullif({}, '') AS notices,
             d.status IS NOT DISTINCT FROM 'failed' AND (
                 SELECT true FROM cron.job_run_details later
                 WHERE later.first_runid = d.first_runid AND later.attempt > 1 AND later.attempt > d.attempt
                 LIMIT 1) IS NULL AS can_retry",
            truncate_column("d.return_message"),
            truncate_column("d.notices"),
        )
    }

    /// True while the run is queued or running.
    pub fn is_live(&self) -> bool {
        self.end_time.is_none()
    }

    /// The time from `start_time` to `end_time`, or to `now` while running. `None` if not started.
    pub fn duration_seconds(&self, now: Timestamp) -> Option<f64> {
        Some(
            (self.end_time.unwrap_or(now) - self.start_time?)
                .as_seconds_f64()
                .max(0.0),
        )
    }

    /// The time from `scheduled_time` to `start_time`. `None` for a retry, which keeps the
    /// `scheduled_time` of the first attempt.
    pub fn lateness_seconds(&self) -> Option<f64> {
        let delay = self.start_time? - self.scheduled_time?;
        (self.attempt == 1).then(|| delay.as_seconds_f64().max(0.0))
    }
}

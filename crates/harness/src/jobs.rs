//! Creates jobs and runs, and reads or waits for their status and history.
//!
//! An outcome is the `status|return_message` of an attempt that has ended. A `columns` parameter
//! is an SQL select list, a `condition` is an SQL boolean expression, and `options` is JSON text.

use crate::session::{Session, quote_literal};
use crate::wait::WAIT_TIMEOUT;

/// The outcome of a run whose last statement returned one row.
pub const ONE_ROW_OUTCOME: &str = "succeeded|1 row";
pub const CANCELED_OUTCOME: &str = "failed|job canceled";

const PROBE_JOB_NAME: &str = "timed_probe";

impl Session {
    /// Calls the three-argument `cron.schedule`, which keeps the options of an existing job.
    /// Returns the `jobid`.
    #[track_caller]
    pub fn schedule_job(&mut self, name: &str, schedule: &str, command: &str) -> i64 {
        self.call_cron_function("schedule", &[name, schedule, command])
    }

    /// Calls the four-argument `cron.schedule`. Returns the `jobid`.
    #[track_caller]
    pub fn schedule_job_with_options(
        &mut self,
        name: &str,
        schedule: &str,
        command: &str,
        options: &str,
    ) -> i64 {
        self.call_cron_function("schedule", &[name, schedule, command, options])
    }

    /// Creates a job with the schedule `manual` and queues a run of it. Returns the `runid`.
    #[track_caller]
    pub fn schedule_and_run(&mut self, name: &str, command: &str, options: &str) -> i64 {
        self.schedule_job_with_options(name, "manual", command, options);
        self.run_now(name)
    }

    /// Calls `cron.run_now` for the job `name`. Returns the `runid`.
    #[track_caller]
    pub fn run_now(&mut self, name: &str) -> i64 {
        self.call_cron_function("run_now", &[name])
    }

    /// Calls `cron.submit`. Returns the `runid`.
    #[track_caller]
    pub fn submit_run(&mut self, command: &str) -> i64 {
        self.submit_run_with_options(command, "{}")
    }

    #[track_caller]
    pub fn submit_run_with_options(&mut self, command: &str, options: &str) -> i64 {
        self.call_cron_function("submit", &[command, options])
    }

    /// Submits `command`, waits for its first attempt to end, and returns the outcome.
    #[track_caller]
    pub fn submit_and_wait(&mut self, command: &str) -> String {
        let runid = self.submit_run(command);
        self.wait_for_run_outcome(runid)
    }

    /// Queues a run of the job `name`, waits for its first attempt to end, and returns the outcome.
    #[track_caller]
    pub fn run_now_and_wait(&mut self, name: &str) -> String {
        let runid = self.run_now(name);
        self.wait_for_run_outcome(runid)
    }

    /// Returns `columns` of the `cron.job_status` row of the job `name`.
    #[track_caller]
    pub fn get_status(&mut self, name: &str, columns: &str) -> String {
        self.query_text(&build_status_query(name, columns))
    }

    /// Waits until `get_status(name, columns)` equals `expected`.
    #[track_caller]
    pub fn wait_for_status(&mut self, name: &str, columns: &str, expected: &str) {
        self.wait_for_result(&build_status_query(name, columns), expected);
    }

    /// Returns `columns` of the `cron.job_run_details` row of `runid`.
    #[track_caller]
    pub fn get_run_details(&mut self, runid: i64, columns: &str) -> String {
        self.query_text(&format!(
            "SELECT {columns} FROM cron.job_run_details WHERE runid = {runid}"
        ))
    }

    /// Returns `columns` of every `cron.job_run_details` row of the job `name`, in `runid` order.
    #[track_caller]
    pub fn get_history(&mut self, name: &str, columns: &str) -> String {
        let name = quote_literal(name);
        self.query_text(&format!(
            "SELECT {columns} FROM cron.job_run_details
             WHERE jobid = (SELECT jobid FROM cron.job WHERE jobname = {name}) ORDER BY runid"
        ))
    }

    /// Waits until exactly `row_count` rows of `cron.job_run_details` satisfy `condition`.
    #[track_caller]
    pub fn wait_for_run_count(&mut self, row_count: usize, condition: &str) {
        self.wait_for_result(
            &format!("SELECT count(*) FROM cron.job_run_details WHERE {condition}"),
            &row_count.to_string(),
        );
    }

    /// Waits until an attempt that satisfies `condition` has ended, and returns the outcome of the
    /// one with the lowest `runid`.
    #[track_caller]
    pub fn wait_for_first_outcome(&mut self, condition: &str) -> String {
        let outcome_query = format!(
            "SELECT status, return_message FROM cron.job_run_details
             WHERE ({condition}) AND end_time IS NOT NULL ORDER BY runid LIMIT 1"
        );
        self.wait_until_true(&format!("EXISTS ({outcome_query})"));
        self.query_text(&outcome_query)
    }

    #[track_caller]
    pub fn wait_for_run_outcome(&mut self, runid: i64) -> String {
        self.wait_for_first_outcome(&format!("runid = {runid}"))
    }

    /// Returns the outcome of the first attempt of `jobid` to end.
    #[track_caller]
    pub fn wait_for_job_outcome(&mut self, jobid: i64) -> String {
        self.wait_for_first_outcome(&format!("jobid = {jobid}"))
    }

    #[track_caller]
    pub fn wait_for_empty_queue(&mut self) {
        self.wait_for_result("SELECT count(*) FROM cron.run_queue", "0");
    }

    /// Submits a run and waits for it, so the scheduler has processed everything that was committed
    /// before the call. Adds one history row.
    #[track_caller]
    pub fn wait_for_scheduler_cycle(&mut self) {
        let timeout_seconds = WAIT_TIMEOUT.as_secs();
        self.execute(&format!(
            "CALL cron.wait(cron.submit('SELECT 1'), '{timeout_seconds} s')"
        ));
    }

    /// Waits until a temporary job has run twice at 50 ms intervals, so the scheduler has processed
    /// every occurrence that was due before the call. Leaves no history rows.
    #[track_caller]
    pub fn wait_for_timed_runs(&mut self) {
        let options = r#"{"max_runs": 2, "auto_drop": true, "history": "failures"}"#;
        self.schedule_job_with_options(PROBE_JOB_NAME, "50 milliseconds", "SELECT", options);
        self.wait_for_status(PROBE_JOB_NAME, "count(*)", "0");
    }

    /// Like `wait_for_timed_runs`, but with four runs at 100 ms intervals that are written to
    /// `cron.job_run_details`.
    #[track_caller]
    pub fn wait_for_logged_timed_runs(&mut self) {
        let options = r#"{"max_runs": 4}"#;
        self.schedule_job_with_options(PROBE_JOB_NAME, "100 milliseconds", "", options);
        self.wait_for_status(PROBE_JOB_NAME, "state", "finished");
        self.execute(&format!("SELECT cron.unschedule('{PROBE_JOB_NAME}')"));
    }

    /// Calls `cron.{function}` with `arguments` as string literals, and returns its integer result.
    #[track_caller]
    fn call_cron_function(&mut self, function: &str, arguments: &[&str]) -> i64 {
        let literals: Vec<String> = arguments.iter().copied().map(quote_literal).collect();
        self.query_i64(&format!("SELECT cron.{function}({})", literals.join(", ")))
    }
}

fn build_status_query(name: &str, columns: &str) -> String {
    let name = quote_literal(name);
    format!("SELECT {columns} FROM cron.job_status WHERE jobname = {name}")
}

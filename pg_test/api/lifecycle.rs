//! A job's options, and its state transitions from scheduled to finished.

use chime_harness::{ONE_ROW_OUTCOME, WAIT_AT_LOCK_BARRIER_SQL, start_server_with_workers};
use serde_json::{Value, json};

#[test]
fn a_job_runs_only_within_its_window_and_is_then_finished_or_dropped() {
    let server = start_server_with_workers("");
    server.move_clock_to("2031-01-01 12:00");
    let mut admin = server.connect_as_superuser();
    let window_options = r#"{"timezone": "Asia/Tokyo", "start_at": "2031-01-03 09:00", "end_at": "2031-01-04 09:00", "catch_up": "all"}"#;
    let jobid = admin.schedule_job_with_options("window", "0 9 * * *", "SELECT 1", window_options);
    admin.wait_for_status(
        "window",
        "state, next_run",
        "scheduled|2031-01-03 00:00:00+00",
    );
    server.move_clock_to("2031-01-09");
    admin.wait_for_status(
        "window",
        "state, next_run, run_count, missed_count",
        "finished||2|0",
    );
    admin.assert_query_eq(
        &format!(
            "SELECT scheduled_time FROM cron.job_run_details WHERE jobid = {jobid} ORDER BY runid"
        ),
        "2031-01-03 00:00:00+00\n2031-01-04 00:00:00+00",
    );
    admin.execute(r#"SELECT cron.configure('window', '{"end_at": null}')"#);
    admin.wait_for_status(
        "window",
        "state, next_run",
        "scheduled|2031-01-10 00:00:00+00",
    );

    admin.execute("BEGIN");
    admin.schedule_job_with_options("limited", "20 ms", "SELECT 1", r#"{"max_runs": 3}"#);
    admin.execute("SELECT cron.run_now('limited'); COMMIT");
    admin.wait_for_status("limited", "state, run_count", "finished|4");
    admin.schedule_job_with_options("limited", "20 ms", "SELECT 1", r#"{"max_runs": 3}"#);
    admin.wait_for_timed_runs();
    admin.wait_for_status("limited", "state, run_count", "finished|4");
    admin.execute(r#"SELECT cron.configure('limited', '{"max_runs": 5}')"#);
    admin.wait_for_status("limited", "state, run_count", "finished|6");

    let options = r#"{"auto_drop": true, "retries": 1, "retry_delay": "50 ms"}"#;
    let succeeds_on_second_attempt = "SELECT 1 / (attempt - 1) FROM cron.current_run()";
    let jobid = admin.schedule_job_with_options(
        "once",
        "at current_timestamp",
        succeeds_on_second_attempt,
        options,
    );
    admin.wait_for_status("once", "count(*)", "0");
    admin.assert_query_eq(
        &format!("SELECT status FROM cron.job_run_details WHERE jobid = {jobid} ORDER BY runid"),
        "failed\nsucceeded",
    );
}

#[test]
fn options_are_merged_or_replaced_and_errors_name_the_option() {
    let server = start_server_with_workers("");
    let mut ann = server.create_role("ann");
    let jobid =
        ann.schedule_job_with_options("job", "@daily", "", r#"{"retries": 1, "group": "a"}"#);
    ann.execute(&format!(
        r#"SELECT cron.configure({jobid}, '{{"retries": null, "priority": 2}}')"#
    ));
    ann.assert_query_eq(
        "SELECT options FROM cron.job",
        r#"{"group": "a", "priority": 2}"#,
    );
    for (options, substring) in [
        (r#"{"time_zone": "UTC"}"#, "timezone"),
        (r#"{"overlap": "never"}"#, "skip"),
        (r#"{"retries": -1}"#, "retries"),
        (r#"{"timeout": "soon"}"#, "timeout"),
        (r#"{"start_at": "2031-02-30"}"#, "start_at"),
        (
            r#"{"start_at": "2131-02-01", "end_at": "2131-01-01"}"#,
            "end_at",
        ),
        (r#"{"timezone": "UTC+8"}"#, "west of Greenwich"),
        (r#"{"timezone": "foo5"}"#, "pg_timezone_names"),
        (r#"{"notify": ""}"#, "notify"),
        ("[]", "object"),
    ] {
        ann.assert_error(
            &format!("SELECT cron.configure('job', '{options}')"),
            "22023",
            substring,
        );
    }
    assert_eq!(
        ann.schedule_job_with_options("job", "@daily", "", r#"{"retries": 4}"#),
        jobid
    );
    ann.assert_query_eq("SELECT options FROM cron.job", r#"{"retries": 4}"#);
    ann.assert_query_eq("SELECT cron.current_run() IS NULL", "t");
}

#[test]
fn pause_lets_the_running_attempt_finish_and_run_now_still_works() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.close_lock_barrier();
    let jobid = admin.schedule_job("job", "20 ms", WAIT_AT_LOCK_BARRIER_SQL);
    admin.wait_for_status("job", "state", "running");
    admin.execute("SELECT cron.pause('job')");
    admin.wait_for_timed_runs();
    admin.open_lock_barrier();
    assert_eq!(
        admin.wait_for_first_outcome(&format!("jobid = {jobid} AND start_time IS NOT NULL")),
        ONE_ROW_OUTCOME
    );
    admin.wait_for_timed_runs();
    admin.wait_for_status(
        "job",
        "state, next_run, run_count, failure_count",
        "paused||1|0",
    );
    assert_eq!(admin.run_now_and_wait("job"), ONE_ROW_OUTCOME);
    admin.wait_for_status("job", "state, run_count", "paused|2");
    admin.execute(&format!("SELECT cron.resume({jobid})"));
    admin.wait_for_status("job", "run_count > 4", "t");
}

#[test]
fn notify_sends_one_notification_for_each_run_after_its_last_attempt() {
    let server = start_server_with_workers("");
    let mut ann = server.create_role("ann");
    ann.execute("LISTEN \"Run's end\"");
    let options = r#"{"notify": "Run's end", "retries": 1, "retry_delay": "10 ms"}"#;
    let jobid = ann.schedule_job_with_options("job", "manual", "SELECT 1 / 0", options);
    ann.run_now("job");
    let payload: Value = serde_json::from_str(&ann.wait_for_notification()).unwrap();
    let last_runid = ann.query_i64("SELECT runid FROM cron.job_run_details WHERE attempt = 2");
    assert_eq!(
        payload,
        json!({"jobid": jobid, "runid": last_runid, "status": "failed", "failure": "error"})
    );
    ann.wait_for_status(
        "job",
        "run_count, failure_count, consecutive_failures",
        "1|1|1",
    );
    ann.assert_query_eq(
        "SELECT check_name, detail ~ 'job\\.' FROM cron.health() WHERE NOT ok",
        "failing_jobs|t",
    );

    let runid = ann.submit_run_with_options("SELECT 1", options);
    let payload: Value = serde_json::from_str(&ann.wait_for_notification()).unwrap();
    assert_eq!(
        payload,
        json!({"jobid": null, "runid": runid, "status": "succeeded", "failure": null})
    );
}

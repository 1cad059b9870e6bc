//! Retries, backoff and failure counters.

use chime_harness::start_server_with_fixtures;

#[test]
fn retries_back_off_and_count_as_one_run() {
    let (_server, mut db) = start_server_with_fixtures("");
    let options = r#"{"retries": 3, "retry_delay": "100 ms"}"#;
    let first_runid = db.schedule_and_run("always_fails", "SELECT 1 / 0", options);
    let succeeds_on_third_attempt =
        "SELECT record_effect('succeeds_on_retry'), 1 / (attempt / 3) FROM cron.current_run()";
    let succeeding_run =
        db.schedule_and_run("succeeds_on_retry", succeeds_on_third_attempt, options);
    db.wait_for_empty_queue();

    let retry_delay = "start_time - lag(end_time) OVER (ORDER BY runid)";
    assert_eq!(
        db.get_history(
            "always_fails",
            &format!(
                "attempt, failure, sqlstate, first_runid = {first_runid},
                 {retry_delay} >= interval '100 ms' * 2 ^ (attempt - 2)"
            )
        ),
        "1|error|22012|t|\n2|error|22012|t|t\n3|error|22012|t|t\n4|error|22012|t|t"
    );
    let counter_columns = "run_count, failure_count, consecutive_failures";
    assert_eq!(db.get_status("always_fails", counter_columns), "1|1|1");
    assert_eq!(db.get_status("succeeds_on_retry", counter_columns), "1|0|0");

    let current_run_query = "SELECT e.attempt, e.first_runid, d.status
        FROM effect e JOIN cron.job_run_details d USING (runid, jobid)
        JOIN cron.job_run_details earliest
            ON (earliest.runid, earliest.scheduled_time) = (e.first_runid, e.scheduled_time)";
    assert_eq!(
        db.query_text(current_run_query),
        format!("3|{succeeding_run}|succeeded")
    );
    assert_eq!(db.query_text("SELECT runid FROM cron.current_run()"), "");
}

#[test]
fn a_retry_survives_restarts_and_waits_an_hour_at_most() {
    let (server, mut db) = start_server_with_fixtures("");
    server.move_clock_to("2040-03-01 00:00");
    db.schedule_and_run(
        "job",
        "SELECT 1 / 0",
        r#"{"retries": 2, "retry_delay": "40 min"}"#,
    );
    let statuses_query = "SELECT string_agg(status, ' ' ORDER BY runid) FROM cron.job_run_details
        WHERE command = 'SELECT 1 / 0'";
    db.wait_for_result(statuses_query, "failed starting");
    db = server.restart("immediate");
    for (time, expected) in [
        ("00:35", "failed starting"),
        ("00:45", "failed failed starting"),
        ("01:40", "failed failed starting"),
        ("01:50", "failed failed failed"),
    ] {
        db = server.restart_with_clock_at(&format!("2040-03-01 {time}"));
        db.wait_for_logged_timed_runs();
        db.wait_for_result(statuses_query, expected);
    }
    assert_eq!(db.get_status("job", "run_count, failure_count"), "1|1");
}

#[test]
fn a_job_is_paused_after_the_configured_number_of_consecutive_failures() {
    let (_server, mut db) = start_server_with_fixtures("");
    db.execute("CREATE SEQUENCE attempt_count");
    let third_succeeds = "SELECT 1 / (nextval('attempt_count') = 3)::integer";
    let options = r#"{"pause_after_failures": 3}"#;
    db.schedule_job_with_options("job", "20 milliseconds", third_succeeds, options);
    let counter_columns = "state, run_count, failure_count, consecutive_failures";
    db.wait_for_status("job", "state", "paused");
    db.wait_for_logged_timed_runs();
    assert_eq!(db.get_status("job", counter_columns), "paused|6|5|3");
    assert_eq!(
        db.query_text("SELECT ok FROM cron.health() WHERE check_name = 'failing_jobs'"),
        "f"
    );

    db.execute("UPDATE cron.job SET command = 'SELECT 1'; SELECT cron.resume('job')");
    db.wait_for_status("job", "last_status, consecutive_failures", "succeeded|0");
    assert_eq!(
        db.query_text("SELECT active, paused_reason FROM cron.job"),
        "t|"
    );
}

#[test]
fn an_error_at_commit_is_a_failure_with_no_effect() {
    let (_server, mut db) = start_server_with_fixtures("");
    db.execute("CREATE TABLE deferred_unique (n integer UNIQUE DEFERRABLE INITIALLY DEFERRED)");
    let command = "SELECT record_effect('job'); INSERT INTO deferred_unique VALUES (1), (1)";
    db.schedule_and_run("job", command, r#"{"retries": 1, "retry_delay": "10 ms"}"#);
    db.wait_for_empty_queue();
    assert_eq!(
        db.get_history("job", "status, sqlstate"),
        "failed|23505\nfailed|23505"
    );
    assert_eq!(db.count_effects("job"), 0);
}

#[test]
fn deleting_a_successful_attempt_does_not_allow_another_retry() {
    let (_server, mut db) = start_server_with_fixtures("");
    let runid = db.submit_run("SELECT 1 / (attempt - 1) FROM cron.current_run()");
    db.wait_for_run_outcome(runid);
    db.execute(&format!("CALL cron.wait(cron.retry({runid}))"));
    db.execute("DELETE FROM cron.job_run_details WHERE status = 'succeeded'");
    db.assert_error(&format!("SELECT cron.retry({runid})"), "55000", "succeeded");
}

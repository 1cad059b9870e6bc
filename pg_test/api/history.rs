//! User-defined triggers, foreign keys, locks and deletes on the extension's tables, and runs
//! without history.

use chime_harness::{
    ONE_ROW_OUTCOME, WAIT_AT_LOCK_BARRIER_SQL, assert_contains, start_server_with_workers,
};

#[test]
fn a_trigger_that_fails_blocks_or_terminates_logs_a_warning_and_history_is_written() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE TABLE effect ()");
    for (name, body, expected_log_text) in [
        ("error", "RAISE 'injected failure'", "injected failure"),
        ("timeout", "PERFORM pg_sleep(3600)", "stalled"),
        (
            "termination",
            "PERFORM pg_terminate_backend(pg_backend_pid())",
            "WARNING",
        ),
    ] {
        let log_offset = server.read_log().len();
        // Each case has its own database, because a timeout disables the database's triggers
        // for a period.
        let mut session = server.create_database(name);
        session.execute("CREATE TABLE effect ()");
        session.create_history_trigger(body);
        let options = r#"{"max_runs": 2}"#;
        session.schedule_job_with_options(
            "job",
            "50 ms",
            "INSERT INTO effect DEFAULT VALUES",
            options,
        );
        session.wait_for_run_count(2, "status = 'succeeded'");
        session.assert_query_eq("SELECT count(*) FROM effect", "2");
        assert_contains(&server.read_log()[log_offset..], expected_log_text);
    }
    admin.create_history_trigger("RAISE 'injected failure'");
    admin.execute("CALL cron.wait(cron.submit('INSERT INTO effect DEFAULT VALUES'))");
    admin.assert_query_eq(
        "SELECT status, (SELECT count(*) FROM effect) FROM cron.job_run_details",
        "succeeded|1",
    );
    assert!(
        admin
            .take_notices()
            .iter()
            .any(|notice| notice.severity() == "WARNING")
    );
}

#[test]
fn a_superusers_trigger_can_use_unqualified_names_and_cron_functions() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE TABLE alert (message text)");
    admin.create_history_trigger(
        "IF NEW.status = 'failed' THEN
             INSERT INTO alert VALUES (NEW.return_message);
             PERFORM cron.submit('VALUES (1), (2)'), cron.unschedule(NEW.jobid);
         END IF",
    );
    admin.schedule_job("job", "at current_timestamp", "SELECT 1 / 0");
    assert_eq!(
        admin.wait_for_first_outcome("jobid IS NULL"),
        "succeeded|2 rows"
    );
    admin.assert_query_eq("TABLE alert", "ERROR:  division by zero");
    admin.assert_query_eq("SELECT count(*) FROM cron.job", "0");
}

#[test]
fn foreign_keys_to_cron_tables_do_not_block_jobs() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.execute(
        "CREATE TABLE run_reference (jobid bigint REFERENCES cron.job, runid bigint REFERENCES cron.job_run_details);
         CREATE INDEX ON cron.job_run_details (start_time)",
    );
    let command = "INSERT INTO run_reference SELECT jobid, runid FROM cron.current_run()";
    let jobid = admin.schedule_job_with_options(
        "job",
        "20 ms",
        command,
        r#"{"max_runs": 3, "auto_drop": true}"#,
    );
    admin.wait_for_run_count(3, "return_message = 'INSERT 0 1'");
    admin.wait_for_status("job", "state", "finished");
    let error = admin.expect_error(&format!("SELECT cron.unschedule({jobid})"));
    assert_eq!(error.code().code(), "23503");
    admin.wait_for_timed_runs();

    admin.execute(
        "DROP TABLE run_reference;
         ALTER TABLE cron.job_run_details ADD FOREIGN KEY (jobid) REFERENCES cron.job ON DELETE CASCADE NOT VALID",
    );
    admin.close_lock_barrier();
    let jobid = admin.schedule_job("slow", "20 ms", WAIT_AT_LOCK_BARRIER_SQL);
    admin.wait_for_lock_barrier_waiters(1);
    admin.execute("SELECT cron.unschedule('slow')");
    admin.wait_for_lock_barrier_waiters(0);
    assert_eq!(admin.submit_and_wait("SELECT 1"), ONE_ROW_OUTCOME);
    admin.wait_for_run_count(0, &format!("jobid = {jobid} AND end_time IS NULL"));
}

#[test]
fn locking_or_deleting_rows_blocks_no_other_job_and_loses_no_run() {
    let server = start_server_with_workers("");
    let (mut admin, mut ann) = (server.connect_as_superuser(), server.create_role("ann"));
    admin.execute("CREATE TABLE effect (); GRANT ALL ON effect TO ann");
    let command = format!("{WAIT_AT_LOCK_BARRIER_SQL}; INSERT INTO effect DEFAULT VALUES");
    for (effect_count, transaction_end) in [(1, "ROLLBACK"), (2, "COMMIT")] {
        admin.close_lock_barrier();
        let runid = ann.submit_run(&command);
        admin.wait_for_run_count(1, "status = 'running'");
        ann.execute("BEGIN; DELETE FROM cron.job_run_details WHERE ctid IN (SELECT ctid FROM cron.job_run_details)");
        admin.open_lock_barrier();
        admin.wait_for_result("SELECT count(*) FROM effect", &effect_count.to_string());
        admin.wait_for_timed_runs();
        assert_eq!(admin.submit_and_wait("SELECT 1"), ONE_ROW_OUTCOME);
        ann.execute(transaction_end);
        ann.execute(&format!("CALL cron.wait({runid}, '90 s')"));
    }
    admin.assert_query_eq("SELECT count(*) FROM effect", "2");

    admin.schedule_job("tick", "20 ms", "SELECT 1");
    let mut editor = server.connect_as_superuser();
    editor.execute("BEGIN; UPDATE cron.job SET command = 'SELECT 2'");
    admin.wait_until_true("run_count > 5 FROM cron.job_status");
    editor.execute("ROLLBACK; BEGIN; LOCK cron.job_run_details; SELECT pg_sleep(1.5); TRUNCATE cron.job_run_details; COMMIT");
    admin.wait_until_true("count(*) > 5 FROM cron.job_run_details WHERE status = 'succeeded'");
    admin.assert_query_eq("SELECT failure_count FROM cron.job_status", "0");
}

#[test]
fn wait_and_the_counters_work_without_history() {
    let server = start_server_with_workers("");
    let mut ann = server.create_role("ann");
    let only_failures = r#"{"history": "failures"}"#;
    let (succeeding_run, failing_run) = (
        ann.submit_run_with_options("SELECT 1", only_failures),
        ann.submit_run_with_options("SELECT 1 / 0", only_failures),
    );
    ann.execute(&format!("CALL cron.wait({succeeding_run})"));
    ann.wait_for_run_outcome(failing_run);
    ann.assert_query_eq(
        "SELECT runid FROM cron.job_run_details",
        &failing_run.to_string(),
    );

    server.reload_setting("cron.log_run", "off");
    ann.execute("CALL cron.wait(cron.submit('SELECT 1'))");
    ann.assert_error(
        "CALL cron.wait(cron.submit('SELECT 1 / 0'))",
        "22012",
        "division by zero",
    );
    ann.schedule_job_with_options("job", "20 ms", "SELECT 1", r#"{"max_runs": 2}"#);
    ann.schedule_job("next", "after job", "SELECT 1 / 0");
    ann.execute("CALL cron.wait(cron.run_now('job'))");
    ann.wait_for_status(
        "job",
        "run_count, last_status, last_message",
        "3|succeeded|1 row",
    );
    ann.wait_until_true("failure_count > 0 FROM cron.job_status WHERE jobname = 'next'");
    ann.assert_query_eq(
        "SELECT runid FROM cron.job_run_details",
        &failing_run.to_string(),
    );
}

#[test]
fn wait_works_when_a_trigger_suppresses_the_history_row() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.execute(
        "CREATE FUNCTION skip_insert() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE TRIGGER skip_insert BEFORE INSERT ON cron.job_run_details FOR EACH ROW EXECUTE FUNCTION skip_insert()",
    );
    admin.execute("CALL cron.wait(cron.submit('SELECT 1'))");
    admin.assert_error(
        "CALL cron.wait(cron.submit('SELECT 1 / 0'))",
        "22012",
        "division by zero",
    );
    admin.assert_query_eq("SELECT count(*) FROM cron.job_run_details", "0");
}

#[test]
fn a_run_submitted_by_a_trigger_executes_once_without_a_trigger_timeout() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    // A sequence is not transactional, so it also counts attempts that were rolled back.
    admin.execute("CREATE SEQUENCE call_count");
    admin.create_history_trigger(
        "PERFORM cron.submit('SELECT nextval(''call_count'')') WHERE NEW.status = 'failed'",
    );
    admin.schedule_job_with_options("job", "50 ms", "SELECT 1 / 0", r#"{"max_runs": 5}"#);
    admin.wait_for_status("job", "state", "finished");
    admin.wait_for_run_count(5, "jobid IS NULL AND status = 'succeeded'");
    admin.wait_for_timed_runs();
    admin.assert_query_eq("SELECT last_value FROM call_count", "5");
    assert!(!server.read_log().contains("stalled"));
}

//! `cron.submit`, `cron.wait`, `cron.cancel` and `cron.retry`.

use std::process::Stdio;
use std::time::{Duration, Instant};

use chime_harness::{
    CANCELED_OUTCOME, ONE_ROW_OUTCOME, Signal, WAIT_AT_LOCK_BARRIER_SQL, assert_contains,
    quote_literal, send_signal, start_server_with_workers,
};

#[test]
fn one_psql_call_submits_waits_and_reports_the_outcome() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE TABLE t (n int)");
    let spawn_psql = |command: &str| {
        let call = format!(
            "CALL cron.wait(cron.submit({}), '24 h')",
            quote_literal(command)
        );
        let mut psql = server.build_command("psql");
        psql.args(["-c", &call])
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        psql.spawn().unwrap()
    };
    for command in [
        "INSERT INTO t SELECT generate_series(1, 9)",
        "CREATE INDEX CONCURRENTLY i ON t (n)",
    ] {
        assert!(spawn_psql(command).wait().unwrap().success(), "{command}");
    }
    admin.assert_query_eq(
        "SELECT count(*), (SELECT indisvalid FROM pg_index WHERE indrelid = 't'::regclass) FROM t",
        "9|t",
    );
    let failed_output = spawn_psql("SELECT 1 / 0").wait_with_output().unwrap();
    assert_eq!(failed_output.status.code(), Some(1));
    assert_eq!(
        String::from_utf8_lossy(&failed_output.stderr),
        "ERROR:  division by zero\n"
    );

    admin.close_lock_barrier();
    let waiting_psql = spawn_psql(WAIT_AT_LOCK_BARRIER_SQL);
    admin.wait_for_lock_barrier_waiters(1);
    assert!(send_signal(
        waiting_psql.id().try_into().unwrap(),
        Signal::SIGINT
    ));
    let interrupted_output = waiting_psql.wait_with_output().unwrap();
    assert_contains(
        &String::from_utf8_lossy(&interrupted_output.stderr),
        "canceling statement",
    );
    admin.open_lock_barrier();
    assert_eq!(
        admin.wait_for_first_outcome("command ~ 'advisory'"),
        ONE_ROW_OUTCOME
    );
}

#[test]
fn wait_follows_retries_and_raises_the_error_of_the_run() {
    let server = start_server_with_workers("");
    let mut ann = server.create_role("ann");
    let succeeds_on_third_attempt = "SELECT 1 / (attempt / 3) FROM cron.current_run()";
    let succeeding_run = ann.submit_run_with_options(
        succeeds_on_third_attempt,
        r#"{"retries": 2, "retry_delay": "20 ms"}"#,
    );
    ann.execute(&format!("CALL cron.wait({succeeding_run})"));
    ann.assert_query_eq(
        &format!(
            "SELECT attempt, status, first_runid = {succeeding_run} FROM cron.job_run_details ORDER BY runid"
        ),
        "1|failed|t\n2|failed|t\n3|succeeded|t",
    );
    ann.assert_error(
        &format!("SELECT cron.retry({succeeding_run})"),
        "55000",
        "succeeded",
    );

    let failing_run = ann.submit_run_with_options(
        succeeds_on_third_attempt,
        r#"{"retries": 1, "retry_delay": "20 ms"}"#,
    );
    ann.assert_error(
        &format!("CALL cron.wait({failing_run})"),
        "22012",
        "division by zero",
    );
    ann.execute(&format!("CALL cron.wait(cron.retry({failing_run}))"));
    ann.execute(&format!("CALL cron.wait({failing_run})"));

    let raise_command = r"DO $$BEGIN RAISE E'no stock\nLINE 4 of the order' USING ERRCODE = 'AB123', DETAIL = 'detail', HINT = 'hint'; END$$";
    let error = ann.assert_error(
        &format!(
            "CALL cron.wait(cron.submit({}))",
            quote_literal(raise_command)
        ),
        "AB123",
        "",
    );
    assert_eq!(
        (error.message(), error.detail(), error.hint()),
        (
            "no stock\nLINE 4 of the order",
            Some("detail"),
            Some("hint")
        )
    );
}

#[test]
fn wait_times_out_and_rejects_calls_that_would_block_forever() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.close_lock_barrier();
    let blocked_run = admin.submit_run(WAIT_AT_LOCK_BARRIER_SQL);
    admin.assert_error(
        &format!("CALL cron.wait({blocked_run}, '50 ms')"),
        "57014",
        "timeout",
    );
    admin.assert_error(
        &format!("SELECT cron.retry({blocked_run})"),
        "55000",
        "has not ended",
    );
    admin.assert_error(
        &format!("BEGIN; CALL cron.wait({blocked_run})"),
        "25001",
        "autocommit",
    );
    admin.execute("ROLLBACK");
    assert_contains(
        &admin.submit_and_wait(&format!("CALL cron.wait({blocked_run})")),
        "inside a job",
    );
    admin.assert_error("CALL cron.wait(999)", "42704", "could not find run 999");
    admin.assert_error(
        r#"SELECT cron.submit('', '{"max_runs": 2}')"#,
        "22023",
        "max_runs",
    );
    admin.open_lock_barrier();
    admin
        .client
        .execute("CALL cron.wait($1)", &[&blocked_run])
        .unwrap();
    admin.execute("DO 'BEGIN CALL cron.wait(cron.submit(''SELECT 1'')); END'");
    assert_eq!(admin.get_run_details(blocked_run, "status"), "succeeded");
}

#[test]
fn a_submitted_run_executes_if_and_only_if_it_is_committed() {
    let server = start_server_with_workers("max_prepared_transactions = 2");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE TABLE effect (name text)");
    let build_submit_sql =
        |name: &str| format!("SELECT cron.submit($$INSERT INTO effect VALUES ('{name}')$$)");
    let effects_query = "SELECT string_agg(name, ' ' ORDER BY name) FROM effect";
    admin.execute(&format!(
        "BEGIN; {}; ROLLBACK",
        build_submit_sql("rolled_back")
    ));
    admin.execute(&format!(
        "BEGIN; SAVEPOINT s; {}; ROLLBACK TO s; {}; COMMIT",
        build_submit_sql("rolled_back"),
        build_submit_sql("committed")
    ));
    for name in ["prepared", "aborted"] {
        admin.execute(&format!(
            "BEGIN; {}; PREPARE TRANSACTION '{name}'",
            build_submit_sql(name)
        ));
    }
    admin.wait_for_timed_runs();
    admin.wait_for_result(effects_query, "committed");
    admin.execute("ROLLBACK PREPARED 'aborted'");
    admin.execute("COMMIT PREPARED 'prepared'");
    admin.wait_for_result(effects_query, "committed prepared");

    admin.close_lock_barrier();
    let runid = server.connect_as_superuser().submit_run_with_options(
        &format!("DO $$BEGIN RAISE NOTICE 'first notice'; RAISE WARNING 'first warning'; END$$; {WAIT_AT_LOCK_BARRIER_SQL}"),
        r#"{"start_at": "2070-01-01"}"#,
    );
    let columns = "jobid, status, start_time IS NOT NULL, end_time IS NOT NULL";
    admin.wait_for_timed_runs();
    assert_eq!(admin.get_run_details(runid, columns), "|starting|f|f");
    let mut admin = server.restart("fast");
    admin.close_lock_barrier();
    server.move_clock_to("2070-01-01");
    admin.wait_for_run_count(1, "status = 'running'");
    assert_eq!(admin.get_run_details(runid, columns), "|running|t|f");
    admin.open_lock_barrier();
    assert_eq!(admin.wait_for_run_outcome(runid), ONE_ROW_OUTCOME);
    assert_eq!(
        admin.get_run_details(runid, "notices"),
        "NOTICE:  first notice\nWARNING:  first warning"
    );
    admin.assert_query_eq(effects_query, "committed prepared");
}

#[test]
fn cancel_removes_a_queued_run_and_rolls_back_a_running_one() {
    let server = start_server_with_workers("cron.max_running_jobs = 1");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE TABLE imported (n int)");
    let import_command =
        format!("INSERT INTO imported SELECT generate_series(1, 1000); {WAIT_AT_LOCK_BARRIER_SQL}");
    admin.close_lock_barrier();
    let running_run =
        admin.submit_run_with_options(&import_command, r#"{"retries": 3, "retry_delay": "10 ms"}"#);
    admin.wait_for_lock_barrier_waiters(1);
    let queued_run = admin.submit_run(&import_command);
    admin.assert_query_eq(&format!("SELECT cron.cancel({queued_run})"), "t");
    assert_eq!(admin.wait_for_run_outcome(queued_run), CANCELED_OUTCOME);
    assert_eq!(
        admin.get_run_details(queued_run, "failure, start_time"),
        "canceled|"
    );

    admin.execute(&format!(
        "BEGIN; SELECT cron.cancel({running_run}); ROLLBACK"
    ));
    admin.wait_for_lock_barrier_waiters(1);
    admin.assert_query_eq(&format!("SELECT cron.cancel({running_run})"), "t");
    let start_time = Instant::now();
    admin.wait_for_lock_barrier_waiters(0);
    assert!(
        start_time.elapsed() < Duration::from_secs(1),
        "{:?}",
        start_time.elapsed()
    );
    admin.assert_error(
        &format!("CALL cron.wait({running_run})"),
        "57014",
        "job canceled",
    );
    admin.assert_query_eq(&format!("SELECT cron.cancel({running_run})"), "f");
    admin.open_lock_barrier();
    admin.wait_for_timed_runs();
    admin.assert_query_eq("SELECT count(*) FROM cron.job_run_details", "2");
    admin.assert_query_eq("SELECT count(*) FROM imported", "0");

    let retrying_run =
        admin.submit_run_with_options("SELECT 1 / 0", r#"{"retries": 1, "retry_delay": "1 h"}"#);
    admin.wait_for_run_outcome(retrying_run);
    admin.assert_query_eq(&format!("SELECT cron.cancel({retrying_run})"), "t");
    assert_eq!(
        admin.wait_for_first_outcome("attempt = 2"),
        CANCELED_OUTCOME
    );

    let uncancelable_run = admin.submit_run(
        "DO 'BEGIN LOOP BEGIN PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN END; END LOOP; END'",
    );
    admin.wait_for_run_count(1, "status = 'running'");
    admin.execute(&format!("SELECT cron.cancel({uncancelable_run})"));
    assert_eq!(
        admin.wait_for_run_outcome(uncancelable_run),
        CANCELED_OUTCOME
    );
}

#[test]
fn a_cancel_that_races_with_completion_never_cancels_the_next_run() {
    let server = start_server_with_workers("cron.max_running_jobs = 1");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE TABLE effect (runid bigint)");
    let command = "INSERT INTO effect SELECT runid FROM cron.current_run(), pg_sleep(0.005)";
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..100 {
        let (canceled_run, next_run) = (admin.submit_run(command), admin.submit_run(command));
        let delay = rng.f64() * 0.01;
        admin.execute(&format!(
            "SELECT pg_sleep({delay}), cron.cancel({canceled_run})"
        ));
        admin.execute(&format!("CALL cron.wait({next_run})"));
    }
    admin.wait_for_run_count(0, "end_time IS NULL");
    admin.assert_query_eq(
        "SELECT array(TABLE effect ORDER BY 1)
             = array(SELECT runid FROM cron.job_run_details WHERE status = 'succeeded' ORDER BY 1)",
        "t",
    );
}

#[test]
fn a_hundred_thousand_submitted_runs_execute_once_without_starving_timed_jobs() {
    let server = start_server_with_workers(
        "cron.log_statement = off\nsynchronous_commit = off\ncron.max_running_jobs = 4",
    );
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE TABLE effect (n int)");
    admin.execute("SELECT count(cron.submit('INSERT INTO effect VALUES (' || n || ')')) FROM generate_series(1, 100000) n");
    // This job becomes due after all the submitted runs, and must not wait behind them.
    let timed_job = admin.schedule_job(
        "timed",
        "at current_timestamp",
        "SELECT FROM effect HAVING count(*) < 50000",
    );
    assert_eq!(admin.wait_for_job_outcome(timed_job), ONE_ROW_OUTCOME);
    for runid in (10_000..=100_000).step_by(10_000) {
        admin.execute(&format!("CALL cron.wait({runid}, '90 s')"));
    }
    admin.wait_for_run_count(100_001, "status = 'succeeded'");
    admin.assert_query_eq(
        "SELECT count(*), count(DISTINCT n) FROM effect",
        "100000|100000",
    );
}

#[test]
fn runs_submitted_by_many_clients_and_by_other_runs_start_once() {
    let server = start_server_with_workers("cron.max_running_jobs = 3");
    let mut admin = server.connect_as_superuser();
    // A sequence is not transactional, so it also counts attempts that were rolled back.
    admin.execute("CREATE SEQUENCE start_count");
    let increment = "SELECT nextval('start_count')";
    let command = format!("{increment}, cron.submit({})", quote_literal(increment));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut client = server.connect_as_superuser();
                for _ in 0..250 {
                    client.submit_run(&command);
                }
            });
        }
    });
    admin.wait_for_run_count(2000, "status = 'succeeded'");
    admin.wait_for_timed_runs();
    admin.assert_query_eq("SELECT last_value FROM start_count", "2000");
}

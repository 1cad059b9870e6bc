//! Jobs whose command crashes the server.

use chime_harness::{MANY_WORKERS_SETTING, Session, start_server_with_fixtures, wait_until};

const CRASH_SQL: &str = "DO $$ BEGIN
        EXECUTE format('COPY (SELECT 1) TO PROGRAM ''kill -9 %s''', pg_backend_pid()); END $$";

#[test]
fn a_job_that_crashes_the_server_is_paused_and_unrelated_runs_complete() {
    let (server, mut db) = start_server_with_fixtures("");
    db.execute("BEGIN");
    // Without quarantine, this one-second run would be in progress at every crash.
    db.schedule_and_run(
        "slow",
        "SELECT record_effect('unrelated_run'), pg_sleep(1)",
        "{}",
    );
    db.schedule_and_run("faulty_job", CRASH_SQL, r#"{"retries": 10}"#);
    db.execute(
        "SELECT cron.submit($$SELECT record_effect('unrelated_run')$$) FROM generate_series(1, 40)",
    );
    // The server may crash before it sends the response.
    let _ = db.try_query_text("COMMIT");
    server.wait_for_result_across_crashes("SELECT count(*) FROM cron.run_queue", "0");

    let mut db = server.connect_as_superuser();
    assert_eq!(
        db.get_status("faulty_job", "state, last_status, last_message ~ 'crash'"),
        "paused|failed|t"
    );
    assert_eq!(
        db.query_text("SELECT count(*), count(DISTINCT first_runid) FROM effect"),
        "41|41"
    );
    assert_eq!(db.get_status("slow", "state, failure_count"), "scheduled|0");
    assert_eq!(
        server.read_log().matches("terminated by signal 9").count(),
        5
    );
}

#[test]
fn an_external_effect_is_not_repeated_even_with_synchronous_commit_off() {
    let (server, mut db) =
        start_server_with_fixtures("synchronous_commit = off\nwal_writer_delay = 10s");
    let effect_file = server.directory().join("effects");
    let append_and_crash = format!(
        "DO $$ BEGIN EXECUTE format('COPY (SELECT 1) TO PROGRAM ''echo effect >>{}; kill -9 %s''',
             pg_backend_pid()); END $$",
        effect_file.display()
    );
    db.execute("SET synchronous_commit = on");
    db.schedule_job_with_options(
        "mail",
        "manual",
        &append_and_crash,
        r#"{"rerun_interrupted": false}"#,
    );
    // The server may crash before it sends the response.
    let _ = db.try_query_text("SELECT cron.run_now('mail')");
    server.wait_for_result_across_crashes("SELECT run_count FROM cron.job_status", "1");
    assert_eq!(std::fs::read_to_string(effect_file).unwrap(), "effect\n");
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_a_long_run_is_not_failed_for_the_crashes_of_another_job() {
    let (server, mut db) = start_server_with_fixtures("");
    // The higher priority makes this run leave quarantine before `faulty_job`.
    db.schedule_and_run(
        "long",
        "SELECT record_effect('long'), pg_sleep(45)",
        r#"{"priority": 1}"#,
    );
    db.schedule_and_run(
        "faulty_job",
        &format!("SELECT wait_at_row_barrier('main'); {CRASH_SQL}"),
        "{}",
    );
    for attempt in 1..=2 {
        wait_until_running(&mut db, 2, attempt);
        db = server.restart("immediate");
    }
    let _ = db.try_query_text("INSERT INTO open_row_barrier VALUES ('main')");
    for expected_crash_count in 1..=3 {
        wait_until(
            || match server.read_log().matches("terminated by signal 9").count() {
                crash_count if crash_count >= expected_crash_count => Ok(()),
                crash_count => Err(format!(
                    "{crash_count} crashes, expected {expected_crash_count}"
                )),
            },
        );
    }
    server.wait_for_result_across_crashes("SELECT count(*) FROM cron.run_queue", "0");
    let mut db = server.connect_as_superuser();
    assert_eq!(db.get_status("long", "state, failure_count"), "scheduled|0");
    assert_eq!(db.count_effects("long"), 1);
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_long_quarantined_runs_block_other_jobs_only_briefly() {
    let (server, mut db) = start_server_with_fixtures(MANY_WORKERS_SETTING);
    db.execute(
        "SELECT cron.submit($$SELECT wait_at_row_barrier('never_opened')$$) FROM generate_series(1, 8)",
    );
    for attempt in 1..=2 {
        wait_until_running(&mut db, 8, attempt);
        db = server.restart("immediate");
    }
    db.wait_until_true("bool_or(status = 'running' AND attempt = 3) FROM cron.job_run_details");
    db.wait_for_scheduler_cycle();
}

fn wait_until_running(db: &mut Session, run_count: usize, attempt: usize) {
    db.wait_until_true(&format!(
        "count(*) = {run_count} FROM cron.job_run_details WHERE status = 'running' AND attempt = {attempt}"
    ));
}

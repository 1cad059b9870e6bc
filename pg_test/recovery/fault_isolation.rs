//! A fault affects at most the job that caused it.

use std::time::{Duration, Instant};

use chime_harness::{
    CANCELED_OUTCOME, ONE_ROW_OUTCOME, Server, Session, WAIT_AT_LOCK_BARRIER_SQL, assert_contains,
    start_server_with_workers,
};

/// Asserts that timed and submitted runs still execute. A server crash would have disconnected
/// `admin`, so this also asserts that none occurred.
fn assert_scheduler_works(admin: &mut Session) {
    admin.wait_for_timed_runs();
    assert_eq!(admin.submit_and_wait("SELECT 1"), ONE_ROW_OUTCOME);
}

#[test]
fn a_job_that_terminates_its_backend_or_loses_its_database_affects_no_other_run() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.close_lock_barrier();
    let unrelated_run = admin.submit_run(WAIT_AT_LOCK_BARRIER_SQL);
    admin.wait_for_lock_barrier_waiters(1);
    for function in ["pg_terminate_backend", "pg_cancel_backend"] {
        let command = format!("SELECT {function}(pg_backend_pid()), pg_sleep(60)");
        assert_eq!(admin.submit_and_wait(&command), CANCELED_OUTCOME);
    }
    admin.execute("CREATE DATABASE dropped");
    let jobid = admin.query_i64(
        "SELECT cron.schedule_in_database('other_database', 'manual', 'SELECT 1', 'dropped')",
    );
    assert_eq!(admin.run_now_and_wait("other_database"), ONE_ROW_OUTCOME);
    admin.execute("DROP DATABASE dropped");
    assert_contains(
        &admin.run_now_and_wait("other_database"),
        "database \"dropped\" does not exist",
    );
    admin.execute("CREATE DATABASE dropped");
    assert_eq!(admin.run_now_and_wait("other_database"), ONE_ROW_OUTCOME);
    admin.assert_query_eq(
        &format!("SELECT run_count FROM cron.job_status WHERE jobid = {jobid}"),
        "3",
    );

    server
        .create_database("busy")
        .schedule_job("tick", "10 ms", "SELECT 1");
    admin.execute("DROP DATABASE busy WITH (FORCE)");
    admin.open_lock_barrier();
    assert_eq!(admin.wait_for_run_outcome(unrelated_run), ONE_ROW_OUTCOME);
    assert_scheduler_works(&mut admin);
}

#[test]
fn jobs_continue_after_any_worker_is_terminated() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE TABLE effect (runid bigint)");
    admin.schedule_job(
        "tick",
        "20 ms",
        "INSERT INTO effect SELECT runid FROM cron.current_run()",
    );
    for worker_type in ["launcher", "scheduler", "executor", ""] {
        admin.wait_until_true(&format!(
            "count(pg_terminate_backend(pid)) > 0 FROM pg_stat_activity
             WHERE backend_type LIKE 'pg_chime%{worker_type}%'"
        ));
        let count_before = admin.query_i64("SELECT count(*) FROM effect");
        admin.wait_until_true(&format!("count(*) > {count_before} + 3 FROM effect"));
    }
    admin.execute("SELECT cron.pause('tick')");
    admin.wait_for_status("tick", "state", "paused");
    admin.wait_for_run_count(0, "end_time IS NULL");
    admin.assert_query_eq(
        "SELECT array(TABLE effect ORDER BY 1)
             = array(SELECT runid FROM cron.job_run_details WHERE status = 'succeeded' ORDER BY 1)",
        "t",
    );
    assert_scheduler_works(&mut admin);
}

#[test]
fn due_jobs_beyond_the_worker_slots_are_queued_and_reported_by_health() {
    let server = Server::new("");
    let mut admin = server.connect_as_superuser();
    admin.close_lock_barrier();
    admin.execute(&format!(
        "SELECT cron.schedule('at current_timestamp', '{WAIT_AT_LOCK_BARRIER_SQL}') FROM generate_series(1, 40)"
    ));
    admin.wait_for_result(
        "SELECT ok, detail ~ 'max_worker_processes' FROM cron.health() WHERE check_name = 'worker_slots'",
        "f|t",
    );
    server.wait_for_log("max_worker_processes");
    admin.execute("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0");
    let plan =
        admin.query_text("EXPLAIN ANALYZE SELECT count(*) FROM pg_attribute WHERE attlen <> 3");
    assert_contains(&plan, "Workers Launched: 1");
    admin.open_lock_barrier();
    admin.wait_for_run_count(40, "status = 'succeeded'");
    admin.assert_query_eq("SELECT count(*) FROM cron.job_run_details", "40");
    admin.wait_for_result("SELECT detail FROM cron.health() WHERE NOT ok", "");
}

#[test]
fn the_extension_can_be_dropped_and_created_under_load() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    for _ in 0..8 {
        admin.execute(
            "SELECT cron.schedule('10 ms', 'SELECT pg_sleep(0.01)') FROM generate_series(1, 6)",
        );
        admin.wait_until_true("count(*) > 12 FROM cron.job_run_details WHERE status = 'succeeded'");
        admin.assert_query_eq(
            "SELECT count(*) FROM cron.job_run_details WHERE status = 'failed'",
            "0",
        );
        admin.execute("DROP EXTENSION pg_chime");
        admin.execute("CREATE EXTENSION pg_chime");
    }
    assert_scheduler_works(&mut admin);
    admin.assert_query_eq("SELECT count(*) FROM cron.job_run_details", "1");
}

#[test]
fn each_database_runs_its_own_jobs_and_fast_shutdown_does_not_wait_for_them() {
    let server = start_server_with_workers("");
    let mut sessions = [
        ("postgres", server.connect_as_superuser()),
        ("second", server.create_database("second")),
    ];
    for (name, session) in &mut sessions {
        let command = format!("SELECT WHERE current_database() = '{name}'");
        assert_eq!(session.schedule_job("job", "50 ms", &command), 1);
        assert_eq!(session.wait_for_job_outcome(1), ONE_ROW_OUTCOME);
        session.assert_query_eq("SELECT DISTINCT database FROM cron.job_run_details", name);
        session.submit_run("SELECT pg_sleep(600)");
        session.wait_for_run_count(1, "jobid IS NULL AND status = 'running'");
        session.execute("CHECKPOINT");
    }
    let start_time = Instant::now();
    server.stop("fast");
    assert!(
        start_time.elapsed() < Duration::from_secs(2),
        "{:?}",
        start_time.elapsed()
    );
}

//! Runs appear in the server's log as a client's statements do.

use chime_harness::{WAIT_AT_LOCK_BARRIER_SQL, start_server_with_workers};

const LOG_SETTINGS: &str = "log_line_prefix = '%u@%d %e '\ndeadlock_timeout = 50ms";

#[test]
fn a_failure_is_logged_as_an_error_with_its_role_database_and_sqlstate() {
    let server = start_server_with_workers(LOG_SETTINGS);
    let mut ann = server.create_role("ann");
    ann.schedule_and_run("job", "DO $$BEGIN PERFORM 1 / 0; END$$", "{}");
    for line in [
        "ann@postgres 00000 LOG:  cron job 1 starting: DO",
        "ann@postgres 22012 ERROR:  division by zero",
        "ann@postgres 22012 CONTEXT:  SQL statement",
        "ann@postgres 22012 STATEMENT:  DO $$BEGIN PERFORM 1 / 0; END$$",
        "ann@postgres 22012 LOG:  cron job 1 ERROR:  division by zero",
    ] {
        server.wait_for_log(line);
    }
}

#[test]
fn slow_statements_are_logged_with_their_duration() {
    let server =
        start_server_with_workers("log_min_duration_statement = 200ms\ncron.log_statement = off");
    let mut db = server.connect_as_superuser();
    db.submit_and_wait("SELECT pg_sleep(0.21); SELECT 'together'");
    db.submit_run_with_options(
        "SELECT 'first'; SELECT pg_sleep(0.22); SELECT 'last'",
        r#"{"autocommit": true}"#,
    );
    server.wait_for_log(" ms  statement: SELECT pg_sleep(0.21); SELECT 'together'\n");
    server.wait_for_log(" ms  statement: SELECT pg_sleep(0.22)\n");
}

#[test]
fn a_deadlock_is_logged_with_the_queries_that_history_must_not_show() {
    let server = start_server_with_workers(LOG_SETTINGS);
    let (mut db, mut other) = (server.connect_as_superuser(), server.connect_as_superuser());
    db.close_lock_barrier();
    other.execute("SET deadlock_timeout = '1 h'; SELECT pg_advisory_lock(3)");
    let runid = db.submit_run(&format!("SELECT pg_advisory_xact_lock(2); {WAIT_AT_LOCK_BARRIER_SQL}; SELECT pg_advisory_xact_lock(3)"));
    db.wait_for_lock_barrier_waiters(1);
    std::thread::scope(|scope| {
        scope.spawn(|| other.execute("SELECT pg_advisory_lock(2) AS private"));
        db.wait_for_result("SELECT count(*) FROM pg_locks WHERE NOT granted", "2");
        db.open_lock_barrier();
    });
    db.wait_for_run_outcome(runid);
    assert_eq!(
        db.get_run_details(runid, "sqlstate, return_message ~ 'private'"),
        "40P01|f"
    );
    server.wait_for_log(": SELECT pg_advisory_lock(2) AS private");
}

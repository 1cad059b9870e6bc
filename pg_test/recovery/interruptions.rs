//! Runs that are in progress when the server or the scheduler stops.

use chime_harness::{
    Fault, MANY_WORKERS_SETTING, build_worker_from_clause, start_server_with_fixtures,
};

const OUTCOME_COLUMNS: &str = "attempt, status, failure";
const INTERRUPTED_HISTORY: &str = "1|failed|interrupted";
const RERUN_HISTORY: &str = "1|failed|interrupted\n2|succeeded|";

fn assert_only_safe_runs_are_rerun(shutdown_mode: &str) {
    let (server, mut db) = start_server_with_fixtures(MANY_WORKERS_SETTING);
    db.execute("CREATE DATABASE other");
    server
        .connect("other", "postgres")
        .execute("CREATE TABLE remote_effect (); CREATE TABLE open_barrier ()");
    db.execute(
        "CREATE PROCEDURE commit_then_block(label text) LANGUAGE plpgsql
             AS $$ BEGIN PERFORM record_effect(label); COMMIT; PERFORM wait_at_row_barrier('main'); END $$;
         CREATE PROCEDURE read_then_block(label text) LANGUAGE plpgsql
             AS $$ BEGIN PERFORM 1; COMMIT; PERFORM record_effect(label), wait_at_row_barrier('main'); END $$",
    );
    let atomic_command = "SELECT record_effect('NAME'); SELECT wait_at_row_barrier('main')";
    #[rustfmt::skip]
    let cases = [
        ("atomic", atomic_command, "{}", RERUN_HISTORY, 1),
        ("block", "BEGIN; SELECT record_effect('NAME'), wait_at_row_barrier('main'); COMMIT", "{}", RERUN_HISTORY, 1),
        ("reader", "CALL read_then_block('NAME')", "{}", RERUN_HISTORY, 1),
        ("no rerun", atomic_command, r#"{"rerun_interrupted": false, "retries": 3}"#, INTERRUPTED_HISTORY, 0),
        ("partial", "CALL commit_then_block('NAME')", "{}", INTERRUPTED_HISTORY, 1),
        ("partial, retried", "CALL commit_then_block('NAME')", r#"{"retries": 1, "retry_delay": "10 ms"}"#, RERUN_HISTORY, 2),
        ("autocommit", atomic_command, r#"{"autocommit": true}"#, INTERRUPTED_HISTORY, 1),
        ("two blocks", "BEGIN; SELECT record_effect('NAME'); COMMIT; SELECT wait_at_row_barrier('main')", "{}", INTERRUPTED_HISTORY, 1),
    ];
    for (name, command, options, ..) in cases {
        db.schedule_and_run(name, &command.replace("NAME", name), options);
    }
    let other_database_command = "INSERT INTO remote_effect DEFAULT VALUES;
        DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM open_barrier) LOOP PERFORM pg_sleep(0.02); END LOOP; END $$";
    for (name, retries) in [("other_database", 0), ("other_database, retried", 1)] {
        let options = format!(r#"{{"retries": {retries}, "retry_delay": "10 ms"}}"#);
        let jobid = db.schedule_job_with_options(name, "manual", other_database_command, &options);
        db.execute(&format!(
            "SELECT cron.alter_job({jobid}, database => 'other')"
        ));
        db.run_now(name);
    }
    db.wait_for_result("SELECT DISTINCT state FROM cron.job_status", "running");
    db.wait_for_result("SELECT count(*) FROM effect", "4");

    db = server.restart(shutdown_mode);
    db.open_row_barrier("main");
    let mut other = server.connect("other", "postgres");
    other.execute("INSERT INTO open_barrier DEFAULT VALUES");
    db.wait_for_empty_queue();
    for (name, _, _, history, effect_count) in cases {
        assert_eq!(db.get_history(name, OUTCOME_COLUMNS), history, "{name}");
        assert_eq!(db.count_effects(name), effect_count, "{name}");
    }
    assert_eq!(
        db.get_history("other_database", OUTCOME_COLUMNS),
        INTERRUPTED_HISTORY
    );
    assert_eq!(
        db.get_history("other_database, retried", OUTCOME_COLUMNS),
        RERUN_HISTORY
    );
    assert_eq!(other.query_i64("SELECT count(*) FROM remote_effect"), 1);
    assert_eq!(
        db.query_text(
            "SELECT DISTINCT return_message, end_time IS NOT NULL FROM cron.job_run_details
             WHERE status = 'failed'"
        ),
        "server restarted|t"
    );
    assert_eq!(db.get_status("atomic", "run_count, failure_count"), "1|0");
    assert_eq!(db.get_status("partial", "run_count, failure_count"), "1|1");
}

#[test]
fn after_a_crash_only_safe_runs_are_rerun() {
    assert_only_safe_runs_are_rerun("immediate");
}

#[test]
fn after_a_shutdown_only_safe_runs_are_rerun() {
    assert_only_safe_runs_are_rerun("fast");
}

#[test]
fn clean_shutdowns_do_not_count_toward_the_crash_limit() {
    let (server, mut db) = start_server_with_fixtures("");
    db.schedule_and_run(
        "long",
        "SELECT record_effect('long'), wait_at_row_barrier('main')",
        "{}",
    );
    for attempt in 1..=6 {
        db.wait_for_result(
            "SELECT attempt FROM cron.job_run_details WHERE status = 'running'",
            &attempt.to_string(),
        );
        db = server.restart("fast");
    }
    db.open_row_barrier("main");
    db.wait_for_status("long", "state, run_count, failure_count", "scheduled|1|0");
    assert_eq!(db.count_effects("long"), 1);
}

#[test]
fn runs_outlive_their_scheduler_and_are_not_started_again() {
    let (server, mut db) = start_server_with_fixtures("");
    for name in ["a", "b", "c"] {
        db.schedule_and_run(
            name,
            "SELECT record_effect('in_progress'), wait_at_row_barrier('main')",
            "{}",
        );
    }
    db.wait_for_result("SELECT DISTINCT state FROM cron.job_status", "running");
    let runs_query = "SELECT runid, job_pid FROM cron.job_run_details WHERE jobid > 0 ORDER BY 1";
    let before = db.query_text(runs_query);
    for fault in [Fault::TerminateScheduler, Fault::TerminateLauncher] {
        db = fault.inject(&server, db);
        db.wait_for_scheduler_cycle();
    }
    // The runs complete while the lock prevents the scheduler from recording them.
    let mut locker = server.connect_as_superuser();
    locker.execute("BEGIN; LOCK cron.job_run_details");
    db.open_row_barrier("main");
    db.wait_for_effects("in_progress", 3);
    db.execute(&format!(
        "SELECT pg_terminate_backend(pid) FROM {}",
        build_worker_from_clause("scheduler")
    ));
    locker.execute("COMMIT");
    db.wait_for_empty_queue();
    assert_eq!(db.query_text(runs_query), before);
    assert_eq!(db.count_effects("in_progress"), 3);
}

#[test]
fn a_run_that_committed_but_was_not_recorded_is_not_repeated() {
    let (server, mut db) = start_server_with_fixtures("");
    db.schedule_and_run(
        "job",
        "SELECT wait_at_row_barrier('main'); INSERT INTO effect DEFAULT VALUES",
        "{}",
    );
    db.wait_for_status("job", "state", "running");
    let mut locker = server.connect_as_superuser();
    locker.execute("BEGIN; LOCK cron.job_run_details");
    db.open_row_barrier("main");
    db.wait_for_result("SELECT count(*) FROM effect", "1");
    db = server.restart("immediate");
    db.wait_for_empty_queue();
    assert_eq!(
        db.get_history("job", "status, return_message"),
        "succeeded|INSERT 0 1"
    );
    assert_eq!(db.query_i64("SELECT count(*) FROM effect"), 1);
}

#[test]
fn runs_interrupted_by_postmaster_death_are_rerun() {
    let (server, mut db) = start_server_with_fixtures("");
    db.execute("SELECT cron.submit($$SELECT record_effect('in_progress'), wait_at_row_barrier('main')$$) FROM generate_series(1, 3)");
    // The trigger keeps the scheduler busy, so it survives the postmaster long enough to receive
    // the results of the interrupted runs.
    db.execute(
        "CREATE FUNCTION busy_wait() RETURNS trigger LANGUAGE plpgsql AS $$
             DECLARE until timestamptz := clock_timestamp() + '50 ms';
             BEGIN WHILE clock_timestamp() < until LOOP END LOOP; RETURN NULL; END $$;
         CREATE TRIGGER busy_wait AFTER UPDATE ON cron.job_run_details EXECUTE FUNCTION busy_wait()",
    );
    db.schedule_effect_job("busy", "10 milliseconds", r#"{"overlap": "allow"}"#);
    db.wait_for_effects("busy", 3);
    db = Fault::KillPostmaster.inject(&server, db);
    db.open_row_barrier("main");
    db.execute("SELECT cron.pause('busy')");
    db.wait_for_empty_queue();
    assert_eq!(
        db.query_text(
            "SELECT return_message FROM cron.job_run_details WHERE failure <> 'interrupted'"
        ),
        ""
    );
    assert_eq!(db.count_effects("in_progress"), 3);
}

#[test]
fn closing_a_database_to_connections_repeats_nothing() {
    let (server, mut admin) = start_server_with_fixtures(MANY_WORKERS_SETTING);
    let mut db = server.create_database("closing");
    db.create_fixtures();
    db.schedule_and_run(
        "partial",
        "BEGIN; SELECT record_effect('partial'); COMMIT; SELECT wait_at_row_barrier('never_opened')",
        "{}",
    );
    db.wait_for_effects("partial", 1);
    db.wait_for_status("partial", "state", "running");
    admin.execute("ALTER DATABASE closing ALLOW_CONNECTIONS false");
    for worker_type in ["scheduler", "executor"] {
        let processes = format!(
            "{} AND datname = 'closing'",
            build_worker_from_clause(worker_type)
        );
        admin.wait_until_true(&format!(
            "count(pg_terminate_backend(pid)) = 0 FROM {processes}"
        ));
    }
    admin.execute("ALTER DATABASE closing ALLOW_CONNECTIONS true");
    db.wait_for_empty_queue();
    assert_eq!(
        db.get_history("partial", OUTCOME_COLUMNS),
        "1|failed|canceled"
    );
    assert_eq!(db.count_effects("partial"), 1);
}

//! Behavior when background worker slots are scarce.

use chime_harness::{Server, Session, start_server_with_fixtures};

#[test]
fn twelve_databases_run_on_time_with_the_default_worker_slots() {
    let server = Server::new("");
    let mut databases: Vec<Session> = (0..12)
        .map(|n| server.create_database(&format!("db{n}")))
        .collect();
    for db in &mut databases {
        db.schedule_job_with_options("tick", "1 second", "SELECT 1", r#"{"max_runs": 6}"#);
    }
    for db in &mut databases {
        db.wait_for_status("tick", "state", "finished");
    }
    for db in &mut databases {
        // A starved database would miss most of its occurrences. CPU contention can cause up to 3
        // misses.
        assert_eq!(
            db.get_status("tick", "run_count, failure_count, missed_count <= 3"),
            "6|0|t",
            "{}",
            db.get_history("tick", "scheduled_time, start_time")
        );
    }
}

#[test]
fn runs_wait_while_parallel_queries_use_every_slot_and_then_start() {
    let (server, mut db) = start_server_with_fixtures("max_parallel_workers_per_gather = 8");
    db.execute(
        "CREATE TABLE parallel_source WITH (parallel_workers = 8) AS SELECT generate_series(1, 20000) AS n;
         CREATE FUNCTION blocked(integer) RETURNS boolean LANGUAGE plpgsql PARALLEL SAFE
             AS $$ BEGIN LOCK open_row_barrier IN ACCESS SHARE MODE; RETURN true; END $$",
    );
    let mut locker = server.connect_as_superuser();
    locker.execute("BEGIN; LOCK open_row_barrier");
    // A change of role settings makes idle workers exit before their idle timeout.
    db.execute("ALTER ROLE postgres RESET ALL");
    db.wait_for_result(
        "SELECT backend_type FROM pg_stat_activity WHERE backend_type ~ 'pg_chime'",
        "pg_chime launcher",
    );
    let mut reader = server.connect_as_superuser();
    let query_thread = std::thread::spawn(move || {
        reader.query_text(
            "SET parallel_setup_cost = 0; SELECT count(*) FROM parallel_source WHERE blocked(n)",
        )
    });
    db.wait_for_result(
        "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'",
        "6",
    );

    db.execute(
        "SELECT cron.submit($$SELECT record_effect('waited')$$) FROM generate_series(1, 10)",
    );
    server.wait_for_log("waiting for worker slots");
    db.wait_for_result(
        "SELECT ok, detail ~ 'max_worker_processes' FROM cron.health() WHERE check_name = 'worker_slots'",
        "f|t",
    );
    assert_eq!(db.count_effects("waited"), 0);

    locker.execute("COMMIT");
    assert_eq!(query_thread.join().unwrap(), "20000");
    db.wait_for_result(
        "SELECT status, count(*) FROM cron.job_run_details GROUP BY 1",
        "succeeded|10",
    );
    assert_eq!(db.count_effects("waited"), 10);
}

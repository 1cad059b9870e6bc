//! DDL and maintenance commands on the extension's tables while jobs run, and WAL preallocation.

use chime_harness::{MANY_WORKERS_SETTING, start_server_with_fixtures};

const TABLES: [&str; 5] = ["job", "job_state", "run_queue", "run_mark", "request"];

#[test]
fn runs_execute_once_while_cron_tables_are_altered_and_rebuilt() {
    let (server, mut db) = start_server_with_fixtures(MANY_WORKERS_SETTING);
    db.execute(
        "SELECT cron.schedule('job ' || n, '20 milliseconds', $$SELECT record_effect('tick')$$)
         FROM generate_series(1, 10) n",
    );
    let mut changes = vec![
        "ALTER TABLE cron.job ADD team text NOT NULL DEFAULT 'billing', ADD unused integer".into(),
        "ALTER TABLE cron.job DROP unused".into(),
        "ALTER INDEX cron.job_pkey RENAME TO job_by_id".into(),
        "CREATE INDEX ON cron.job_state USING brin (run_count)".into(),
        "CREATE INDEX ON cron.run_queue (lower(command)) WHERE attempt = 1".into(),
    ];
    for table in TABLES {
        changes.push(format!("REINDEX TABLE CONCURRENTLY cron.{table}"));
        changes.push(format!("VACUUM FULL cron.{table}"));
    }
    for change in changes {
        let count_before = db.count_effects("tick");
        db.wait_for_effects("tick", count_before + 10);
        db.execute(&change);
    }
    db.execute("SELECT cron.pause(jobid) FROM cron.job");
    db.wait_for_empty_queue();

    let effect_count = db.count_effects("tick");
    let occurrence_count_query = "SELECT count(DISTINCT (jobid, scheduled_time)) FROM effect";
    assert_eq!(db.query_i64(occurrence_count_query), effect_count);
    assert_eq!(
        db.query_text("SELECT sum(run_count), sum(failure_count) FROM cron.job_status"),
        format!("{effect_count}|0")
    );
    db.execute("CREATE EXTENSION amcheck");
    db.execute(
        "SELECT bt_index_check(oid, heapallindexed => true) FROM pg_class
         WHERE relnamespace = 'cron'::regnamespace
             AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree')",
    );
    assert!(
        !server.read_log().contains("is missing"),
        "{}",
        server.read_log()
    );
}

#[test]
fn runs_wait_for_a_dropped_index_and_the_log_names_it() {
    let (server, mut db) = start_server_with_fixtures("");
    let definition = db.query_text("SELECT pg_get_indexdef('cron.run_queue_ready_idx'::regclass)");
    db.execute("DROP INDEX cron.run_queue_ready_idx");
    db.schedule_and_run("job", "SELECT record_effect('job')", "{}");
    server.wait_for_log("index \"run_queue_ready_idx\" is missing");
    assert_eq!(db.count_effects("job"), 0);

    db.execute(&definition);
    db.wait_for_status("job", "run_count, last_status", "1|succeeded");
    assert_eq!(db.count_effects("job"), 1);
}

#[test]
fn the_next_wal_segment_is_preallocated_before_a_burst_needs_it() {
    let (_server, mut db) = start_server_with_fixtures("");
    let next_segment_exists = "EXISTS (SELECT FROM pg_ls_waldir()
        WHERE name ~ '^[0-9A-F]{24}$' AND name > pg_walfile_name(pg_current_wal_insert_lsn()))";
    let current_segment_query = "SELECT pg_walfile_name(pg_current_wal_insert_lsn())";
    db.execute("SELECT pg_switch_wal()");
    db.execute("SELECT pg_logical_emit_message(false, 'filler', repeat('x', 13 << 20))");
    let initial_segment = db.query_text(current_segment_query);
    assert_eq!(db.query_text(&format!("SELECT {next_segment_exists}")), "f");

    db.execute(
        "SELECT cron.submit($$SELECT wait_at_row_barrier('main')$$) FROM generate_series(1, 1500)",
    );
    db.wait_until_true(next_segment_exists);
    assert_eq!(db.query_text(current_segment_query), initial_segment);
}

//! History retention, and bounded growth of memory and of the internal tables.

use std::collections::HashMap;

use chime_harness::{Session, start_server_with_fixtures, wait_until};

/// Returns an INSERT of `row_count` history rows of `jobid` that ended the interval `age` ago.
fn build_history_insert(jobid: i64, row_count: i64, age: &str) -> String {
    format!(
        "INSERT INTO cron.job_run_details (jobid, username, command, status, start_time, end_time)
         SELECT {jobid}, 'postgres', 'old', 'succeeded', at, at
         FROM generate_series(1, {row_count}) n, LATERAL (
             SELECT now() - interval '{age}' + n * interval '1 ms') ended (at)"
    )
}

#[test]
fn retention_keeps_last_runs_and_referenced_rows_and_can_be_disabled() {
    let (server, mut db) = start_server_with_fixtures("");
    let mut no_retention = server.create_database("no_retention");
    no_retention.execute("ALTER DATABASE no_retention SET cron.history_retention = 0");
    no_retention.execute(&build_history_insert(99, 5, "10 years"));

    let idle_job = db.schedule_effect_job("idle", "manual", "{}");
    let recent_job = db.schedule_effect_job("recent", "manual", "{}");
    db.execute(&format!(
        "{}; {}; {}; {};
         CREATE TABLE audit (runid bigint REFERENCES cron.job_run_details ON DELETE CASCADE);
         INSERT INTO audit VALUES (2)",
        build_history_insert(idle_job, 5, "31 days"),
        build_history_insert(recent_job, 5, "31 days"),
        build_history_insert(recent_job, 2, "29 days"),
        build_history_insert(99, 5, "31 days"),
    ));
    db.execute("SELECT pg_reload_conf()");
    db.wait_for_result(
        "SELECT string_agg(runid::text, ' ' ORDER BY runid) FROM cron.job_run_details",
        "2 5 11 12",
    );
    no_retention.wait_for_logged_timed_runs();
    assert_eq!(
        no_retention.query_i64("SELECT count(*) FROM cron.job_run_details WHERE command = 'old'"),
        5
    );
}

fn assert_job_runs_during_purge(row_count: i64) {
    let (server, mut db) = start_server_with_fixtures("cron.history_retention = 0");
    db.execute(&build_history_insert(99, row_count, "40 days"));
    let expired_rows = "FROM cron.job_run_details WHERE end_time < now() - interval '30 days'";
    // Each run records the oldest expired `end_time`, which shows the progress of the purge.
    let record_progress =
        format!("SELECT record_effect((SELECT min(end_time) {expired_rows})::text)");
    db.schedule_job_with_options("tick", "20 milliseconds", &record_progress, "{}");
    db.wait_for_status("tick", "run_count > 0", "t");
    server.reload_setting("cron.history_retention", "30d");
    db.wait_until_true(&format!("min(end_time) IS NULL {expired_rows}"));
    let distinct_progress_count = db.query_i64("SELECT count(DISTINCT label) FROM effect");
    assert!(
        distinct_progress_count >= row_count / 20_000,
        "runs observed only {distinct_progress_count} stages of the purge"
    );
}

#[test]
fn jobs_keep_running_while_old_history_is_purged() {
    assert_job_runs_during_purge(100_000);
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_jobs_keep_running_while_a_million_rows_are_purged() {
    assert_job_runs_during_purge(1_000_000);
}

/// Returns the maximum private memory (`RssAnon`, in kB) for each pg_chime `backend_type`.
fn measure_private_memory(db: &mut Session) -> HashMap<String, i64> {
    let sql = "SELECT backend_type, max(substring(
            pg_read_file('/proc/' || pid || '/status', 0, 10000, true) FROM 'RssAnon:\\s*(\\d+)')::bigint)
        FROM pg_stat_activity WHERE backend_type ~ 'pg_chime' GROUP BY 1";
    // The query fails if a process exits while its status file is read, so retry.
    let rows = wait_until(|| db.try_query_text(sql).map_err(|error| format!("{error:?}")));
    rows.lines()
        .filter_map(|row| row.split_once('|'))
        .filter_map(|(backend_type, size)| Some((backend_type.to_owned(), size.parse().ok()?)))
        .collect()
}

/// Executes `run_count` runs, and asserts that peak sizes in the last quarter of them exceed those
/// in the second quarter by at most 25% plus 1 MB.
fn assert_bounded_growth(run_count: i64, check_table_sizes: bool) {
    const BATCH_SIZE: i64 = 1_000;
    let (_server, mut db) =
        start_server_with_fixtures("cron.log_statement = off\nlog_min_messages = fatal");
    db.execute(
        "SELECT cron.schedule('job ' || n, 'on work', format('SELECT 1 / %s', n % 10),
             '{\"overlap\": \"allow\"}') FROM generate_series(1, 10) n",
    );
    let table_size_query = "SELECT sum(pg_total_relation_size(oid))::bigint / 1024 FROM pg_class
        WHERE relnamespace = 'cron'::regnamespace AND relkind = 'r' AND relname <> 'job_run_details'";
    let mut peaks_by_quarter = vec![HashMap::<String, i64>::new(); 4];
    for completed_count in (0..run_count).step_by(BATCH_SIZE as usize) {
        db.execute(&format!(
            "SELECT cron.emit('work') FROM generate_series(1, {BATCH_SIZE} / 10)"
        ));
        db.wait_for_result(
            "SELECT sum(run_count) FROM cron.job_status",
            &(completed_count + BATCH_SIZE).to_string(),
        );
        let mut sizes = measure_private_memory(&mut db);
        if check_table_sizes {
            sizes.insert("internal tables".to_owned(), db.query_i64(table_size_query));
        }
        for (name, size) in sizes {
            let peak = peaks_by_quarter[(4 * completed_count / run_count) as usize]
                .entry(name)
                .or_default();
            *peak = size.max(*peak);
        }
    }
    println!("peaks in kB, by quarter: {peaks_by_quarter:#?}");
    assert!(
        peaks_by_quarter[3].len() >= 3,
        "expected memory samples of three backend types in the last quarter"
    );
    for (name, late_peak) in &peaks_by_quarter[3] {
        let early_peak = peaks_by_quarter[1][name];
        assert!(
            *late_peak <= early_peak + early_peak / 4 + 1024,
            "{name}: {early_peak} kB, then {late_peak} kB"
        );
    }
    assert_eq!(
        db.query_i64("SELECT sum(failure_count) FROM cron.job_status"),
        run_count / 10
    );
    for table in [
        "run_queue",
        "run_mark",
        "run_result",
        "flow_step",
        "request",
    ] {
        db.wait_for_result(&format!("SELECT count(*) FROM cron.{table}"), "0");
    }
}

#[test]
fn memory_is_bounded_and_internal_tables_become_empty() {
    // 12,000 runs end before the first vacuum, so table sizes are not compared.
    assert_bounded_growth(12_000, false);
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_memory_and_internal_tables_are_bounded_over_a_million_runs() {
    assert_bounded_growth(1_000_000, true);
}

#[test]
fn history_retention_requires_a_unit() {
    let (_server, mut db) = start_server_with_fixtures("");
    for age in ["'30 days'", "'30d'", "'2 s'", "0"] {
        db.execute(&format!("SET cron.history_retention = {age}"));
    }
    for age in ["30", "'-1 day'", "'soon'"] {
        let error = db.expect_error(&format!("SET cron.history_retention = {age}"));
        assert!(error.detail().unwrap().contains("with its unit"));
    }
}

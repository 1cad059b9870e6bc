//! The options `overlap`, `max_delay`, `priority`, `autocommit` and `history`.

use chime_harness::{MANY_WORKERS_SETTING, start_server_with_fixtures};

#[test]
fn occurrences_that_overlap_a_running_attempt_are_run_or_counted_as_missed() {
    let (server, mut db) = start_server_with_fixtures(MANY_WORKERS_SETTING);
    server.move_clock_to("2040-03-01 00:30");
    let cases = [
        ("queue", "{}", "2|2"),
        ("all", r#"{"catch_up": "all"}"#, "4|0"),
        ("skip", r#"{"overlap": "skip"}"#, "1|3"),
        ("allow", r#"{"overlap": "allow"}"#, "4|0"),
    ];
    for (name, options, _) in cases {
        db.schedule_job_with_options(
            name,
            "0 * * * *",
            "SELECT wait_at_row_barrier('main')",
            options,
        );
    }
    let retry_options = r#"{"overlap": "skip", "retries": 1, "retry_delay": "1 day"}"#;
    db.schedule_job_with_options("retrying", "0 * * * *", "SELECT 1 / 0", retry_options);
    for hour in 1..=4 {
        server.move_clock_to(&format!("2040-03-01 {hour}:00"));
        db.wait_for_result(
            "SELECT count(*) FROM cron.job_run_details WHERE status = 'running' AND command ~ 'wait_at_row_barrier'",
            &(3 + hour).to_string(),
        );
    }
    db.open_row_barrier("main");
    for (name, _, counts) in cases {
        db.wait_for_status(
            name,
            "state, run_count, missed_count",
            &format!("scheduled|{counts}"),
        );
    }
    for name in ["queue", "all"] {
        let overlaps = db.get_history(name, "start_time < lag(end_time) OVER (ORDER BY runid)");
        assert!(!overlaps.contains('t'), "{name}: {overlaps}");
    }
    assert_eq!(db.get_status("retrying", "run_count, missed_count"), "0|3");
}

#[test]
fn an_occurrence_that_waits_past_max_delay_is_dropped() {
    let (server, mut db) = start_server_with_fixtures("cron.max_running_jobs = 1");
    server.move_clock_to("2040-03-01 00:30");
    db.schedule_effect_job("short_delay", "0 1 * * *", r#"{"max_delay": "5 min"}"#);
    db.schedule_effect_job("long_delay", "0 1 * * *", r#"{"max_delay": "1 hour"}"#);
    db.schedule_and_run("blocker", "SELECT wait_at_row_barrier('main')", "{}");
    db.wait_for_status("blocker", "state", "running");
    server.move_clock_to("2040-03-01 01:00");
    db.wait_for_status("short_delay", "state", "queued");
    server.move_clock_to("2040-03-01 01:10");
    db.open_row_barrier("main");
    db.wait_for_empty_queue();
    assert_eq!(
        db.get_status("short_delay", "run_count, missed_count"),
        "0|1"
    );
    assert_eq!(db.query_text("SELECT label FROM effect"), "long_delay");
}

#[test]
fn higher_priority_runs_first_and_no_role_starves_another() {
    let (server, mut db) = start_server_with_fixtures("cron.max_running_jobs = 1");
    db.schedule_and_run("blocker", "SELECT wait_at_row_barrier('main')", "{}");
    db.wait_for_status("blocker", "state", "running");
    for (name, priority) in [("low", -1), ("older", 0), ("newer", 0), ("high", 5)] {
        let options = format!(r#"{{"priority": {priority}}}"#);
        db.schedule_and_run(name, &format!("SELECT record_effect('{name}')"), &options);
    }
    db.wait_for_result("SELECT count(*) FROM cron.run_queue WHERE ready", "5");
    db.open_row_barrier("main");
    db.wait_for_empty_queue();
    assert_eq!(
        db.query_text("SELECT string_agg(label, ' ' ORDER BY id) FROM effect"),
        "high older newer low"
    );

    // 200 s of work, which exceeds `WAIT_TIMEOUT`: a run that waits behind it fails the test.
    db.execute(
        r#"SELECT cron.submit('SELECT pg_sleep(0.1)', '{"priority": 100}')
           FROM generate_series(1, 2000)"#,
    );
    server.create_role("other_role").wait_for_scheduler_cycle();
    server
        .create_database("other_database")
        .wait_for_scheduler_cycle();
    assert!(db.query_i64("SELECT count(*) FROM cron.run_queue") > 1000);
}

#[test]
fn autocommit_commits_each_statement_separately() {
    let (_server, mut db) = start_server_with_fixtures("");
    let vacuum_command = "SET maintenance_work_mem = '8MB'; VACUUM effect";
    for (name, options, vacuum_outcome, effect_count) in [
        ("on", r#"{"autocommit": true}"#, "succeeded|", 1),
        ("off", "{}", "failed|25001", 0),
    ] {
        let fails_midway =
            format!("SELECT record_effect('{name}'); SELECT 1 / 0; SELECT record_effect('{name}')");
        db.schedule_and_run("midway", &fails_midway, options);
        db.schedule_and_run(name, vacuum_command, options);
        db.wait_for_empty_queue();
        assert_eq!(db.get_history(name, "status, sqlstate"), vacuum_outcome);
        assert_eq!(db.count_effects(name), effect_count);
    }
}

#[test]
fn history_can_keep_failures_only_and_truncating_it_does_not_affect_runs() {
    let (_server, mut db) = start_server_with_fixtures("");
    db.execute("CREATE SEQUENCE attempt_count");
    let options = r#"{"history": "failures", "max_runs": 6}"#;
    let every_third_fails = "SELECT 1 / (nextval('attempt_count') % 3)";
    db.schedule_job_with_options(
        "failures_only",
        "20 milliseconds",
        every_third_fails,
        options,
    );
    db.wait_for_status(
        "failures_only",
        "state, run_count, failure_count",
        "finished|6|2",
    );
    assert_eq!(db.get_history("failures_only", "status"), "failed\nfailed");

    db.schedule_and_run(
        "purged",
        "SELECT record_effect('purged'), wait_at_row_barrier('main')",
        "{}",
    );
    db.run_now("purged");
    db.wait_for_status("purged", "state", "running");
    db.execute("TRUNCATE cron.job_run_details");
    db.open_row_barrier("main");
    db.wait_for_empty_queue();
    assert_eq!(db.count_effects("purged"), 2);
    assert_eq!(db.get_status("purged", "run_count, failure_count"), "2|0");
}

//! `cron.pause`, `cron.resume` and `cron.launch_active_jobs`.

use chime_harness::start_server_with_fixtures;

#[test]
fn pause_lets_a_run_finish_drops_occurrences_and_defers_other_runs() {
    let (server, mut db) = start_server_with_fixtures("");
    server.move_clock_to("2040-03-01 00:30");
    let catch_up_all = r#"{"catch_up": "all"}"#;
    db.schedule_job_with_options(
        "timed",
        "0 * * * *",
        "SELECT record_effect('timed'), wait_at_row_barrier('main')",
        catch_up_all,
    );
    db.schedule_effect_job("event", "on ping", "{}");
    db.schedule_effect_job("step", "after timed", "{}");
    db.schedule_and_run(
        "retry",
        "SELECT wait_at_row_barrier('main'), record_effect('retry'); SELECT 1 / (attempt - 1) FROM cron.current_run()",
        r#"{"retries": 1, "retry_delay": "10 ms"}"#,
    );
    server.move_clock_to("2040-03-01 01:00");
    db.wait_for_status("timed", "state", "running");
    db.wait_for_status("retry", "state", "running");

    db.execute("SELECT cron.pause(jobid) FROM cron.job");
    db.execute("SELECT cron.emit('ping')");
    db.wait_for_scheduler_cycle();
    db.open_row_barrier("main");
    db.wait_for_result("SELECT DISTINCT state FROM cron.job_status", "paused");
    db = server.restart_with_clock_at("2040-03-01 05:30");
    db.wait_for_logged_timed_runs();
    let labels_query = "SELECT string_agg(label, ' ' ORDER BY label) FROM effect";
    assert_eq!(db.query_text(labels_query), "timed");

    db.execute("SELECT cron.resume(jobid) FROM cron.job");
    db.wait_for_empty_queue();
    db.wait_for_logged_timed_runs();
    assert_eq!(db.query_text(labels_query), "event retry step timed");
    assert_eq!(
        db.get_status("timed", "run_count, missed_count, next_run"),
        "1|0|2040-03-01 06:00:00+00"
    );
}

#[test]
fn occurrences_while_launching_is_disabled_are_not_counted_as_missed() {
    let (server, mut db) = start_server_with_fixtures("");
    server.move_clock_to("2040-03-01 00:30");
    db.schedule_effect_job("timed", "0 * * * *", r#"{"catch_up": "all"}"#);
    db.schedule_and_run(
        "in_progress",
        "SELECT wait_at_row_barrier('never_opened')",
        "{}",
    );
    db.wait_for_status("in_progress", "state", "running");
    server.reload_setting("cron.launch_active_jobs", "off");
    db.wait_for_status("in_progress", "last_message", "job canceled");
    db.execute("SELECT cron.submit($$SELECT record_effect('submitted')$$)");

    db = server.restart_with_clock_at("2040-03-01 03:30");
    assert_eq!(
        db.query_text("SELECT ok FROM cron.health() WHERE check_name = 'scheduler'"),
        "f"
    );
    let enable_time = db.query_text("SELECT clock_timestamp()");
    server.reload_setting("cron.launch_active_jobs", "on");
    db.wait_for_logged_timed_runs();
    db.wait_for_empty_queue();
    assert_eq!(
        db.query_text(&format!(
            "SELECT label, recorded_at > '{enable_time}' FROM effect"
        )),
        "submitted|t"
    );
    assert_eq!(
        db.get_status("timed", "run_count, missed_count, next_run"),
        "0|0|2040-03-01 04:00:00+00"
    );
}

#[test]
fn a_backlog_that_is_dropped_is_counted_as_missed() {
    let (server, mut db) = start_server_with_fixtures("");
    server.move_clock_to("2040-03-01 00:30");
    let job_names = ["paused", "deactivated", "launch disabled"];
    for name in job_names {
        db.schedule_job_with_options(
            name,
            "0 * * * *",
            "SELECT wait_at_row_barrier('main')",
            r#"{"catch_up": "all"}"#,
        );
    }
    db = server.restart_with_clock_at("2040-03-01 10:30");
    db.wait_for_result("SELECT DISTINCT state FROM cron.job_status", "running");
    db.execute("SELECT cron.pause('paused')");
    db.execute("UPDATE cron.job SET active = false WHERE jobname = 'deactivated'");
    db.wait_for_scheduler_cycle();
    server.reload_setting("cron.launch_active_jobs", "off");
    db.wait_for_status("launch disabled", "last_message", "job canceled");
    server.reload_setting("cron.launch_active_jobs", "on");
    db.open_row_barrier("main");
    db.execute("SELECT cron.resume(jobid) FROM cron.job");
    db.wait_for_logged_timed_runs();
    db.wait_for_empty_queue();
    assert_eq!(
        db.query_text(
            "SELECT jobname, run_count + missed_count FROM cron.job_status ORDER BY jobid"
        ),
        job_names.map(|name| format!("{name}|10")).join("\n")
    );
}

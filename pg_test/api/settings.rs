//! Each setting takes effect on reload.

use chime_harness::{
    CANCELED_OUTCOME, ONE_ROW_OUTCOME, WAIT_AT_LOCK_BARRIER_SQL, assert_contains,
    start_server_with_workers,
};

#[test]
fn reloading_timezone_or_match_dom_and_dow_recomputes_next_runs() {
    let server = start_server_with_workers(
        "cron.database_name = 'missing'\ncron.host = ''\ncron.use_background_workers = on",
    );
    server.move_clock_to("2031-01-01 12:00");
    let mut admin = server.connect_as_superuser();
    admin.schedule_job("plain", "0 9 13 * fri", "");
    admin.schedule_job_with_options(
        "zoned",
        "0 9 * * *",
        "",
        r#"{"timezone": "America/New_York"}"#,
    );
    admin.wait_for_timed_runs();
    admin.wait_for_status("plain", "timezone, next_run", "GMT|2031-01-03 09:00:00+00");
    server.reload_setting("cron.timezone", "Asia/Tokyo");
    admin.wait_for_status(
        "plain",
        "timezone, next_run",
        "Asia/Tokyo|2031-01-03 00:00:00+00",
    );
    server.reload_setting("cron.match_dom_and_dow", "on");
    admin.wait_for_status("plain", "next_run", "2031-06-13 00:00:00+00");
    admin.wait_for_status("zoned", "next_run", "2031-01-01 14:00:00+00");
    admin.expect_error("ALTER SYSTEM SET cron.timezone = 'Mars/Olympus'");
    admin.expect_error("SET cron.timezone = 'UTC'");
}

#[test]
fn launch_active_jobs_stops_and_resumes_all_runs() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.close_lock_barrier();
    let slow_job = admin.schedule_job("slow", "at current_timestamp", WAIT_AT_LOCK_BARRIER_SQL);
    admin.wait_for_lock_barrier_waiters(1);
    server.reload_setting("cron.launch_active_jobs", "off");
    assert_eq!(admin.wait_for_job_outcome(slow_job), CANCELED_OUTCOME);
    admin.assert_query_eq(
        "SELECT ok, detail ~ 'launch_active_jobs' FROM cron.health() WHERE check_name = 'scheduler'",
        "f|t",
    );
    admin.schedule_job_with_options("hourly", "1 hour", "SELECT 1", r#"{"catch_up": "all"}"#);
    let runid = admin.submit_run("SELECT 1");
    admin.assert_error(
        &format!("CALL cron.wait({runid}, '300 ms')"),
        "57014",
        "timeout",
    );
    server.move_clock_to(&admin.query_text("SELECT now() + '330 min'"));
    server.reload_setting("cron.launch_active_jobs", "on");
    assert_eq!(admin.wait_for_run_outcome(runid), ONE_ROW_OUTCOME);
    admin.wait_for_timed_runs();
    admin.wait_for_status("hourly", "state, run_count, missed_count", "scheduled|0|0");
}

#[test]
fn max_running_jobs_and_enable_superuser_jobs_apply_immediately() {
    let server = start_server_with_workers("cron.max_running_jobs = 2");
    let (mut admin, mut ann) = (server.connect_as_superuser(), server.create_role("ann"));
    admin.close_lock_barrier();
    admin.execute(&format!(
        "SELECT cron.submit('{WAIT_AT_LOCK_BARRIER_SQL}') FROM generate_series(1, 8)"
    ));
    for limit in [2, 5] {
        server.reload_setting("cron.max_running_jobs", &limit.to_string());
        admin.wait_for_run_count(limit, "status = 'running'");
        admin.wait_for_lock_barrier_waiters(limit);
    }
    admin.open_lock_barrier();
    admin.wait_for_run_count(8, "status = 'succeeded'");

    admin.schedule_job("superuser_job", "manual", "SELECT 1");
    server.reload_setting("cron.enable_superuser_jobs", "off");
    for call in ["schedule('@daily', '')", "submit('')"] {
        admin.assert_error(
            &format!("SELECT cron.{call}"),
            "42501",
            "cannot schedule jobs as superuser",
        );
    }
    assert_contains(
        &admin.run_now_and_wait("superuser_job"),
        "enable_superuser_jobs",
    );
    assert_eq!(ann.submit_and_wait("SELECT 1"), ONE_ROW_OUTCOME);
    admin.execute("ALTER ROLE ann SUPERUSER");
    ann.assert_error("SELECT cron.submit('')", "42501", "superuser");
}

#[test]
fn the_log_settings_control_what_is_logged() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    let jobid = admin.schedule_job("job", "manual", "SELECT 'first'");
    admin.run_now_and_wait("job");
    server.wait_for_log(&format!("cron job {jobid} starting: SELECT 'first'"));
    server.wait_for_log(&format!("cron job {jobid} completed: 1 row"));

    server.reload_setting("cron.log_statement", "off");
    admin.schedule_job("job", "manual", "SELECT 'second'");
    admin.run_now_and_wait("job");
    assert!(!server.read_log().contains("second'"));

    server.reload_setting("cron.log_statement", "on");
    server.reload_setting("cron.log_min_messages", "fatal");
    admin.schedule_job("job", "manual", "SELECT 'third'");
    admin.run_now_and_wait("job");
    assert!(!server.read_log().contains("third'"));
}

#[test]
fn a_worker_that_is_starting_does_not_miss_a_reload() {
    let server = start_server_with_workers("");
    let mut db = server.connect_as_superuser();
    db.schedule_job("tick", "50 ms", "");
    for round in 0..24 {
        // Replaces the workers, so that the reload meets them at various points of their start.
        db.execute("ALTER SYSTEM SET cron.launch_active_jobs = off");
        db.execute("ALTER ROLE postgres CONNECTION LIMIT 5");
        db.execute(&format!(
            "SELECT pg_sleep({round} * 0.0002), pg_reload_conf()"
        ));
        db.wait_until_true("suspended_at IS NOT NULL AND resumed_at IS NULL FROM cron.home");
        db.execute("ALTER SYSTEM RESET cron.launch_active_jobs");
        db.execute("SELECT pg_reload_conf()");
        db.wait_until_true("resumed_at IS NOT NULL FROM cron.home");
    }
}

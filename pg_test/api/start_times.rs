//! When a job or a submitted run first starts, and in which time zone.

use chime_harness::start_server_with_fixtures;

#[test]
fn start_at_now_runs_at_once() {
    let (server, mut db) = start_server_with_fixtures("");
    for schedule in ["1 day", "FREQ=DAILY"] {
        db.schedule_effect_job(schedule, schedule, r#"{"start_at": "now"}"#);
        db.wait_for_effects(schedule, 1);
    }
    // The transaction began five minutes before the call, by the scheduler's clock.
    server.move_clock_to(&db.query_text("SELECT now() + '5 min'"));
    db.schedule_effect_job("late", "1 day", r#"{"start_at": "now"}"#);
    db.wait_for_effects("late", 1);
    db.assert_query_eq(
        "SELECT bool_and(next_run > now() + '23 h') FROM cron.job_status",
        "t",
    );
}

#[test]
fn a_zone_in_start_at_is_the_zone_of_the_job_unless_timezone_is_given() {
    let (_server, mut db) = start_server_with_fixtures("");
    db.schedule_job("job", "0 9 * * *", "");
    for (options, expected) in [
        (
            r#"{"start_at": "2127-03-01 00:00 Asia/Tokyo"}"#,
            "Asia/Tokyo|2127-03-01 00:00:00+00",
        ),
        (
            r#"{"start_at": "2127-03-01 00:00 Asia/Dubai"}"#,
            "Asia/Dubai|2127-03-01 05:00:00+00",
        ),
        (r#"{"timezone": "UTC"}"#, "UTC|2127-03-01 09:00:00+00"),
        (
            r#"{"timezone": null, "start_at": "2127-03-01 00:00+04"}"#,
            "GMT|2127-03-01 09:00:00+00",
        ),
    ] {
        db.execute(&format!("SELECT cron.configure('job', '{options}')"));
        assert_eq!(
            db.get_status("job", "timezone, next_run"),
            expected,
            "{options}"
        );
    }
}

#[test]
fn submit_reads_start_at_in_the_zone_of_the_session() {
    let (_server, mut db) = start_server_with_fixtures("");
    db.execute("SET TimeZone = 'Asia/Tokyo'");
    for (zone, expected) in [("null", "00:00:00"), (r#""Asia/Dubai""#, "05:00:00")] {
        let options = format!(r#"{{"start_at": "2127-03-01 09:00", "timezone": {zone}}}"#);
        let runid = db.submit_run_with_options("", &options);
        assert_eq!(
            db.get_run_details(runid, "(scheduled_time AT TIME ZONE 'UTC')::time"),
            expected
        );
    }
}

#[test]
fn a_numeric_cron_timezone_has_the_sign_that_pg_cron_gives_it() {
    let (_server, mut db) = start_server_with_fixtures("cron.timezone = '+8'");
    db.assert_query_eq(
        "SELECT run, (run AT TIME ZONE current_setting('cron.timezone'))::time
         FROM cron.next_runs('0 9 * * *', 1, '2127-03-01') run",
        "2127-03-01 17:00:00+00|09:00:00",
    );
}

#[test]
fn a_one_off_that_is_due_while_jobs_are_off_runs_when_they_are_on() {
    let (server, mut db) = start_server_with_fixtures("");
    db.schedule_effect_job("once", "at now() + interval 1 hour", "{}");
    db.schedule_effect_job("hourly", "1 hour", "{}");
    server.reload_setting("cron.launch_active_jobs", "off");
    db.wait_until_true("suspended_at IS NOT NULL FROM cron.home");
    server.move_clock_to(&db.query_text("SELECT now() + '150 min'"));
    server.reload_setting("cron.launch_active_jobs", "on");
    db.wait_for_status("once", "state, run_count", "finished|1");
    assert_eq!(db.get_status("hourly", "run_count, missed_count"), "0|0");
}

#[test]
fn scheduling_a_relative_one_off_again_restarts_it_only_if_it_has_finished() {
    let (_server, mut db) = start_server_with_fixtures("");
    for run_count in 1..=2 {
        db.schedule_effect_job("soon", "at now() + interval '50 ms'", "{}");
        db.wait_for_status("soon", "state, run_count", &format!("finished|{run_count}"));
    }
    db.execute(
        "SELECT cron.configure('soon', '{\"retries\": 1}'); UPDATE cron.job SET command = ''",
    );
    db.schedule_effect_job("later", "at now() + interval 1 hour", "{}");
    let next_run = db.get_status("later", "next_run");
    db.wait_for_timed_runs();
    db.schedule_effect_job("later", "at now() + interval 1 hour", "{}");
    assert_eq!(db.get_status("later", "next_run"), next_run);
    assert_eq!(db.get_status("soon", "state, run_count"), "finished|2");
}

#[test]
fn set_calendar_keeps_what_is_not_given_and_moves_no_job() {
    let (server, mut admin) = start_server_with_fixtures("");
    admin.execute("SELECT cron.set_calendar('office', 'sun-thu', working_days => '{2127-03-01}')");
    admin.execute("SELECT cron.set_calendar('office', holidays => '{2127-03-03}')");
    admin.assert_query_eq(
        "SELECT weekdays, holidays, working_days FROM cron.calendar",
        "sun-thu|{2127-03-03}|{2127-03-01}",
    );
    let mut ann = server.create_role("ann");
    ann.schedule_job_with_options("job", "@daily", "", r#"{"calendar": "office"}"#);
    ann.assert_error("SELECT cron.set_calendar('office')", "42710", "\"job\"");
    ann.execute("SELECT cron.unschedule('job'), cron.set_calendar('office')");
    ann.assert_query_eq(
        "SELECT weekdays FROM cron.calendar WHERE username = 'ann'",
        "mon-fri",
    );
}

//! What a restart does to commits that wrote nothing, to `@reboot` jobs and to stored next runs.

use chime_harness::{Fault, MANY_WORKERS_SETTING, start_server_with_fixtures};

#[test]
fn a_commit_that_only_notifies_is_not_repeated() {
    let (server, mut db) = start_server_with_fixtures(MANY_WORKERS_SETTING);
    let notify = "pg_notify('channel', '')";
    let block = "wait_at_row_barrier('never')";
    db.schedule_and_run(
        "autocommit",
        &format!("SELECT {notify}; SELECT {block}"),
        r#"{"autocommit": true}"#,
    );
    db.schedule_and_run(
        "procedure",
        &format!("DO $$BEGIN PERFORM {notify}; COMMIT; PERFORM {block}; END$$"),
        "{}",
    );
    db.wait_for_result(
        "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
        "2",
    );
    db = server.restart("fast");
    db.open_row_barrier("never");
    db.wait_for_empty_queue();
    db.assert_query_eq(
        "SELECT attempt, failure FROM cron.job_run_details",
        "1|interrupted\n1|interrupted",
    );
}

#[test]
fn reboot_jobs_run_after_crash_recovery() {
    let (server, mut db) = start_server_with_fixtures("");
    db.schedule_effect_job("reboot", "@reboot", "{}");
    db.schedule_job("tick", "100 ms", "");
    db.wait_for_timed_runs();
    assert_eq!(db.count_effects("reboot"), 0);
    db = Fault::KillScheduler.inject(&server, db);
    db.wait_for_effects("reboot", 1);
    db = Fault::TerminateScheduler.inject(&server, db);
    db.wait_for_timed_runs();
    assert_eq!(db.count_effects("reboot"), 1);
}

#[test]
fn a_next_run_from_older_time_zone_rules_does_not_run_twice() {
    let (server, mut db) = start_server_with_fixtures("");
    server.move_clock_to("2031-01-01 12:00");
    db.schedule_effect_job("monthly", "0 9 2 * *", r#"{"timezone": "Africa/Abidjan"}"#);
    db.wait_for_timed_runs();
    // The state as it would be if the zone's data had said UTC+1 until now.
    db.execute(
        "UPDATE cron.job_state SET next_run = next_run - interval '1 h', wake_at = wake_at - interval '1 h';
         UPDATE cron.home SET zone_rules = '{\"Africa/Abidjan\": 0}'",
    );
    db = server.restart_with_clock_at("2031-01-02 08:30");
    db.wait_for_timed_runs();
    assert_eq!(
        db.get_status("monthly", "run_count, next_run"),
        "0|2031-01-02 09:00:00+00"
    );
    server.move_clock_to("2031-01-02 09:01");
    db.wait_for_status("monthly", "run_count, next_run", "1|2031-02-02 09:00:00+00");
}

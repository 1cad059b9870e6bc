//! `cron.job_status`, `cron.health()`, process names and object comments.

use chime_harness::{Server, WAIT_AT_LOCK_BARRIER_SQL, assert_contains_all};

#[test]
fn job_status_shows_each_state_of_a_job() {
    let server = Server::new("");
    let (mut admin, mut ann) = (server.connect_as_superuser(), server.create_role("ann"));
    admin.execute("SELECT cron.schedule('other', 'manual', 'SELECT')");
    admin.close_lock_barrier();
    ann.execute(&format!(
        r#"SELECT cron.schedule('a', 'at ''2127-03-01 09:00''', '{WAIT_AT_LOCK_BARRIER_SQL}', '{{"timezone": "Asia/Tokyo", "group": "g"}}')"#
    ));
    assert_eq!(
        ann.query_text("TABLE cron.job_status"),
        "2|a|g|at '2127-03-01 09:00'|Asia/Tokyo|scheduled|2127-03-01 00:00:00+00|||||0|0|0|0"
    );
    ann.execute("SELECT cron.pause('a')");
    assert_eq!(ann.get_status("a", "state, next_run"), "paused|");
    ann.execute("BEGIN; SELECT cron.resume('a'), cron.run_now('a')");
    assert_eq!(ann.get_status("a", "state"), "queued");
    ann.execute("COMMIT");
    ann.wait_for_status("a", "state", "running");
    admin.open_lock_barrier();
    let outcome_columns =
        "state, last_status, last_message, last_duration > '0', run_count, failure_count";
    ann.wait_for_status("a", outcome_columns, "scheduled|succeeded|1 row|t|1|0");

    ann.execute("SELECT cron.schedule('once', 'at current_timestamp', 'SELECT 1 / 0')");
    ann.wait_for_status(
        "once",
        "state, next_run, last_status, last_message ~ 'division by zero', consecutive_failures",
        "finished||failed|t|1",
    );
    ann.execute("DELETE FROM cron.job_run_details");
    assert_eq!(ann.get_status("a", "run_count, last_status"), "1|succeeded");
    let plan = ann.query_text("EXPLAIN TABLE cron.job_status");
    assert!(!plan.contains("job_run_details"), "{plan}");
}

#[test]
fn a_copy_shows_as_held_until_it_is_adopted() {
    let server = Server::new("");
    server
        .create_database("original")
        .execute("SELECT cron.schedule('a', '@yearly', 'SELECT')");
    server
        .connect_as_superuser()
        .execute("CREATE DATABASE copied TEMPLATE original");
    let mut copy = server.connect("copied", "postgres");
    assert_eq!(copy.get_status("a", "state, next_run"), "held|");
    copy.wait_for_failed_check("held", "cron.adopt");
    copy.execute("SELECT cron.adopt()");
    copy.wait_until_healthy();
    copy.wait_for_status("a", "state, next_run > now()", "scheduled|t");
}

#[test]
fn health_reports_why_the_scheduler_is_idle() {
    let server = Server::new("");
    let mut admin = server.connect_as_superuser();
    admin.wait_until_healthy();
    assert_eq!(
        admin.query_text("SELECT string_agg(check_name, ' ') FROM cron.health()"),
        "scheduler held queue worker_slots failing_jobs flows"
    );
    for (setting, failing_value, passing_value) in [
        ("cron.launch_active_jobs", "off", "on"),
        ("cron.max_running_jobs", "0", "32"),
    ] {
        server.reload_setting(setting, failing_value);
        admin.wait_for_failed_check("scheduler", setting);
        server.reload_setting(setting, passing_value);
        admin.wait_until_healthy();
    }

    let mut restore_session = server.connect_as_superuser();
    restore_session.execute(
        "SET check_function_bodies = off; SET row_security = off;
         INSERT INTO cron.job (schedule, command) VALUES ('1 minute', 'SELECT')",
    );
    admin.wait_for_failed_check("scheduler", "restored jobs is still connected");
    drop(restore_session);
    admin.wait_until_healthy();

    admin.wait_until_true("EXISTS (SELECT FROM cron.job_state WHERE wake_at IS NOT NULL)");
    let mut locker = server.connect_as_superuser();
    locker.execute("BEGIN; LOCK cron.run_queue IN SHARE MODE");
    server.move_clock_to(&admin.query_text("SELECT now() + '5 minutes'"));
    admin.wait_for_failed_check("scheduler", "pg_locks");
    locker.execute("COMMIT");
    admin.wait_until_healthy();
}

#[test]
fn health_names_failing_jobs_and_broken_flows() {
    let server = Server::new("");
    let (mut admin, mut ann) = (server.connect_as_superuser(), server.create_role("ann"));
    admin.execute("SELECT cron.run_now(cron.schedule('broken_job', 'manual', 'TABLE missing'))");
    admin.wait_for_failed_check("failing_jobs", "broken_job");
    assert_eq!(
        ann.query_text("SELECT bool_and(ok) FROM cron.health()"),
        "t"
    );
    admin.execute("CREATE TABLE missing (); SELECT cron.run_now('broken_job')");
    admin.wait_until_healthy();

    admin.execute("INSERT INTO cron.job (jobname, schedule, command) VALUES ('load', 'after extract', 'SELECT')");
    admin.wait_for_failed_check("flows", "load");
    admin.execute("SELECT cron.schedule('extract', 'manual', 'SELECT')");
    admin.wait_until_healthy();
}

#[test]
fn a_backlog_shows_in_health_and_workers_show_in_pg_stat_activity() {
    let server = Server::new("");
    let mut admin = server.connect_as_superuser();
    admin.close_lock_barrier();
    admin.execute(&format!(
        "SELECT cron.submit('{WAIT_AT_LOCK_BARRIER_SQL}') FROM generate_series(1, 10)"
    ));
    admin.wait_for_failed_check("worker_slots", "max_worker_processes");
    server.wait_for_log("waiting for worker slots");
    admin.wait_for_result(
        "SELECT backend_type, count(*) FROM pg_stat_activity WHERE backend_type LIKE 'pg_chime%'
         GROUP BY 1 ORDER BY 1",
        "pg_chime executor|4\npg_chime launcher|1\npg_chime scheduler|1",
    );
    admin.wait_for_result(
        "SELECT DISTINCT query FROM pg_stat_activity WHERE backend_type = 'pg_chime executor'",
        WAIT_AT_LOCK_BARRIER_SQL,
    );
    server.move_clock_to(&admin.query_text("SELECT now() + '5 minutes'"));
    admin.wait_for_failed_check("queue", "4 running, 6 waiting");
    admin.open_lock_barrier();
    admin.wait_until_healthy();
}

#[test]
fn every_object_has_a_comment() {
    let server = Server::new("");
    let mut admin = server.connect_as_superuser();
    let uncommented_objects_query = "
        SELECT pg_describe_object(catalog, object, part) FROM (
            SELECT tableoid, oid, 0 FROM pg_proc WHERE pronamespace = 'cron'::regnamespace
            UNION ALL
            SELECT c.tableoid, c.oid, part
            FROM pg_class c, generate_series(0, CASE relkind WHEN 'S' THEN 0 ELSE relnatts END) part
            WHERE relnamespace = 'cron'::regnamespace AND relkind <> 'i') AS objects(catalog, object, part)
        WHERE (catalog, object, part) NOT IN (SELECT classoid, objoid, objsubid FROM pg_description)";
    assert_eq!(admin.query_text(uncommented_objects_query), "");
    admin.execute(
        "COMMENT ON COLUMN cron.job_status.state IS NULL; COMMENT ON PROCEDURE cron.wait IS NULL",
    );
    assert_contains_all(
        &admin.query_text(uncommented_objects_query),
        &["column state", "cron.wait"],
    );
}

//! `cron.emit` and jobs with an `on` schedule.

use chime_harness::start_server_with_workers;

const RECORD_PAYLOAD_SQL: &str = "INSERT INTO received SELECT payload::int FROM cron.current_run()";

#[test]
fn ten_thousand_events_run_once_and_in_order_without_starving_timed_jobs() {
    let server = start_server_with_workers("cron.log_statement = off\nsynchronous_commit = off");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE TABLE received (n int, id serial PRIMARY KEY)");
    admin.schedule_job("handler", "on tick", RECORD_PAYLOAD_SQL);
    admin.assert_query_eq(
        "SELECT sum(cron.emit('tick', to_jsonb(n))) FROM generate_series(1, 10000) n",
        "10000",
    );
    let timed_job = admin.schedule_job(
        "timed",
        "at current_timestamp",
        "SELECT FROM received HAVING count(*) < 5000",
    );
    assert_eq!(admin.wait_for_job_outcome(timed_job), "succeeded|1 row");
    for row_count in (1000..=10_000).step_by(1000) {
        admin.wait_until_true(&format!("max(id) >= {row_count} FROM received"));
    }
    admin.wait_for_status(
        "handler",
        "state, run_count, missed_count",
        "scheduled|10000|0",
    );
    admin.assert_query_eq("SELECT count(*), bool_and(n = id) FROM received", "10000|t");
}

#[test]
fn events_keep_their_order_through_a_pause_and_a_retry() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE TABLE received (n int, id serial)");
    let command = format!(
        "SELECT 1 / (attempt - 1) FROM cron.current_run() WHERE payload = '2';
         SELECT cron.emit('tick', '0'); {RECORD_PAYLOAD_SQL}"
    );
    let options = r#"{"retries": 1, "retry_delay": "100 ms"}"#;
    admin.schedule_job_with_options("handler", "on tick | on tock", &command, options);
    admin.execute("SELECT cron.pause('handler')");
    admin.assert_query_eq(
        "SELECT cron.emit('tick', '1'), cron.emit('tock', '2'), cron.emit('Tick', '9')",
        "1|1|0",
    );
    admin.execute("BEGIN; SELECT cron.emit('tick', '9'); ROLLBACK; SELECT cron.emit('tick', '3')");
    admin.wait_for_timed_runs();
    admin.assert_query_eq("TABLE received", "");
    admin.execute("SELECT cron.resume('handler')");
    admin.wait_for_status(
        "handler",
        "state, run_count, failure_count",
        "scheduled|3|0",
    );
    admin.assert_query_eq("SELECT array_agg(n ORDER BY id) FROM received", "{1,2,3}");

    admin.execute(
        "CREATE FUNCTION tick() RETURNS int SECURITY DEFINER RETURN cron.emit('tick', '4')",
    );
    server
        .create_role("ann")
        .assert_query_eq("SELECT cron.emit('tick', '9'), tick()", "0|1");
    admin.wait_for_result("SELECT array_agg(n ORDER BY id) FROM received", "{1,2,3,4}");
}

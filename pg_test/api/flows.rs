//! Flows: jobs with an `after` schedule.

use chime_harness::{Session, WAIT_AT_LOCK_BARRIER_SQL, start_server_with_workers};

const RECORD_STEP_SQL: &str = "INSERT INTO step SELECT jobname, payload, scheduled_time
    FROM cron.current_run() JOIN cron.job USING (jobid)";

/// Creates the flow `extract` -> `left`, `right` -> `load`. The command of `right` starts with the
/// SQL `right_prefix`, and `alert` runs if `right` fails.
fn create_diamond_flow(session: &mut Session, right_prefix: &str) {
    session.execute(
        "CREATE TABLE step (name text, payload jsonb, scheduled_time timestamptz, id serial)",
    );
    for (name, schedule) in [
        ("extract", "on start"),
        ("left", "after extract"),
        ("right", "after extract"),
        ("load", "after left, right"),
        ("alert", "after right fails"),
    ] {
        let prefix = if name == "right" { right_prefix } else { "" };
        let options = r#"{"overlap": "allow", "retries": 1, "retry_delay": "10 ms"}"#;
        session.schedule_job_with_options(
            name,
            schedule,
            &format!("{prefix}; {RECORD_STEP_SQL}"),
            options,
        );
    }
}

/// Asserts that the steps recorded for `payload` become `expected`, and that no other step follows.
#[track_caller]
fn assert_steps(session: &mut Session, payload: u32, expected: &str) {
    let steps_query =
        format!("SELECT string_agg(name, ' ' ORDER BY name) FROM step WHERE payload = '{payload}'");
    session.wait_for_result(&steps_query, expected);
    session.wait_for_timed_runs();
    session.assert_query_eq(&steps_query, expected);
}

#[test]
fn a_failed_step_stops_its_flow_and_retry_resumes_it() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    create_diamond_flow(&mut admin, "TABLE source");
    admin.schedule_job("teardown", "AFTER right ENDS", RECORD_STEP_SQL);
    admin.execute("SELECT cron.emit('start', '1')");
    assert_steps(&mut admin, 1, "alert extract left teardown");
    admin.wait_for_status("right", "run_count, failure_count", "1|1");

    admin.execute("SELECT cron.unschedule('teardown'); CREATE TABLE source ()");
    admin
        .execute("SELECT cron.retry(min(runid)) FROM cron.job_run_details WHERE status = 'failed'");
    assert_steps(&mut admin, 1, "alert extract left load right teardown");
    admin.assert_query_eq(
        "SELECT count(DISTINCT flow_runid), count(DISTINCT scheduled_time) FROM cron.job_run_details",
        "1|1",
    );

    admin.execute("SELECT cron.pause('left'), cron.emit('start', '2')");
    assert_steps(&mut admin, 2, "extract right");
    admin.execute("DELETE FROM cron.job_run_details; SELECT cron.resume('left')");
    assert_steps(&mut admin, 2, "extract left load right");
}

#[test]
fn concurrent_flow_instances_are_independent() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    create_diamond_flow(
        &mut admin,
        &format!("{WAIT_AT_LOCK_BARRIER_SQL} FROM cron.current_run() WHERE payload = '1'"),
    );
    admin.close_lock_barrier();
    admin.execute("SELECT cron.emit('start', to_jsonb(n)) FROM generate_series(1, 50) n");
    admin.wait_for_result("SELECT count(*) FROM step WHERE name = 'load'", "49");
    assert_steps(&mut admin, 1, "extract left");
    admin.open_lock_barrier();
    assert_steps(&mut admin, 1, "extract left load right");
    admin.assert_query_eq(
        "SELECT DISTINCT count(*), count(DISTINCT name), count(DISTINCT scheduled_time),
             max(id) = max(id) FILTER (WHERE name = 'load')
         FROM step GROUP BY payload",
        "4|4|1|t",
    );
}

#[test]
fn a_crash_between_steps_neither_loses_nor_repeats_a_step() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    create_diamond_flow(&mut admin, "SELECT pg_sleep(0.01)");
    for round in 0..3 {
        admin.execute(&format!(
            "SELECT cron.emit('start', to_jsonb({round} * 100 + n)) FROM generate_series(1, 100) n"
        ));
        admin.wait_until_true(&format!("count(*) > {round} * 500 + 20 FROM step"));
        admin = server.restart("immediate");
    }
    admin.wait_until_true("count(*) >= 1200 FROM step");
    admin.wait_for_run_count(0, "end_time IS NULL");
    admin.assert_query_eq(
        "SELECT name, count(*), count(DISTINCT payload) FROM step GROUP BY 1 ORDER BY 1",
        "extract|300|300\nleft|300|300\nload|300|300\nright|300|300",
    );
}

#[test]
fn an_invalid_flow_graph_is_rejected() {
    let server = start_server_with_workers("");
    let mut ann = server.create_role("ann");
    ann.schedule_job("load a", "manual", "");
    ann.schedule_job("b", "after \"load a\"", "");
    ann.schedule_job("c", "after b", "");
    ann.schedule_job("standalone", "manual", "");
    for (call, sqlstate, substring) in [
        ("schedule('load a', 'after c', '')", "42P17", "cycle"),
        (
            "schedule('standalone', 'after standalone fails', '')",
            "42P17",
            "cycle",
        ),
        (
            "schedule('d', 'after B', '')",
            "42704",
            "job \"B\" does not exist",
        ),
        (
            "schedule('d', 'after c, standalone', '')",
            "42P17",
            "no ancestor",
        ),
        ("unschedule('b')", "2BP01", "other jobs follow it"),
    ] {
        ann.assert_error(&format!("SELECT cron.{call}"), sqlstate, substring);
    }
    let mut admin = server.connect_as_superuser();
    admin.assert_error(
        "UPDATE cron.job SET jobname = 'z' WHERE jobname = 'b'",
        "2BP01",
        "follow",
    );
    admin.assert_error(
        "UPDATE cron.job SET schedule = 'after c' WHERE jobname = 'b'",
        "42P17",
        "cycle",
    );
    admin.assert_query_eq(
        "WITH deleted AS (DELETE FROM cron.job RETURNING 1) SELECT count(*) FROM deleted",
        "4",
    );
}

//! Large input and wide fan-out never crash a server whose processes have limited address space.

use chime_harness::{ONE_ROW_OUTCOME, Server, Session, start_server_with_workers};

const FAN_OUT: usize = 2_000;
const PAYLOAD_SQL: &str = "to_jsonb(repeat('x', 1000000))";
/// Takes about 50 kB as `jsonb`, and 500 MB as text.
const LONG_NUMBERS_SQL: &str =
    "(SELECT jsonb_agg('1e131071'::jsonb) FROM generate_series(1, 4000))";

/// Runs `setup_sql` before it sets the limit.
fn start_server_with_memory_limit(setup_sql: &str) -> (Server, Session) {
    let server = start_server_with_workers("cron.log_statement = off");
    server.connect_as_superuser().execute(setup_sql);
    let pid = format!("--pid={}", server.read_postmaster_pid());
    server.run_program("/usr/bin/prlimit", &[&pid, "--as=1500000000"]);
    let mut admin = server.connect_as_superuser();
    // Replaces the workers that started before the limit was set.
    admin.execute("ALTER ROLE postgres SET work_mem = '4MB'");
    (server, admin)
}

#[track_caller]
fn assert_no_process_failed(server: &Server) {
    let log = server.read_log();
    assert!(!log.contains("terminated by signal") && !log.contains("out of memory"));
}

#[test]
fn a_large_payload_reaches_many_listeners_and_followers() {
    let (server, mut db) = start_server_with_memory_limit("");
    let command =
        "SELECT 1 / (length(payload #>> '{}') = 1000000)::integer FROM cron.current_run()";
    db.schedule_job("root", "on start", "");
    db.execute(&format!(
        "SELECT cron.schedule('job ' || n, 'on wide | after root', $${command}$$), cron.pause('job ' || n)
         FROM generate_series(1, {FAN_OUT}) n"
    ));
    db.assert_query_eq(
        &format!("SELECT cron.emit('wide', {PAYLOAD_SQL})"),
        &FAN_OUT.to_string(),
    );
    db.execute(&format!("SELECT cron.emit('start', {PAYLOAD_SQL})"));
    db.wait_for_result(
        "SELECT count(payload) FROM cron.run_queue",
        &(2 * FAN_OUT).to_string(),
    );
    db.execute("SELECT cron.resume(jobid) FROM cron.job WHERE jobid <= 21");
    db.wait_for_result(
        "SELECT sum(run_count), sum(failure_count) FROM cron.job_status",
        "41|0",
    );
    assert_no_process_failed(&server);
}

#[test]
fn oversized_input_is_refused_before_it_is_copied() {
    // Stored compressed, so that only a copy would need its full size.
    let (server, mut db) = start_server_with_memory_limit(&format!(
        "CREATE TABLE input AS SELECT repeat(repeat(' ', 1000), 700000) AS huge, {LONG_NUMBERS_SQL} AS numbers"
    ));
    db.schedule_job("job", "on e", "");
    for statement in [
        "SELECT cron.submit(huge)",
        "SELECT cron.submit('', jsonb_build_object('description', numbers))",
        "SELECT cron.emit('e', numbers)",
        "SELECT cron.emit(huge)",
        "SELECT cron.schedule(huge, '')",
        "SELECT cron.schedule(huge, '@daily', '')",
        "SELECT cron.schedule('@daily', huge)",
        "SELECT cron.schedule_in_database('a', '@daily', '', huge)",
        "SELECT cron.alter_job(1, command => huge)",
        "SELECT cron.configure('job', numbers)",
        "SELECT cron.pause(huge)",
        "SELECT cron.describe(huge)",
        "SELECT cron.next_runs('@daily', 1, now(), numbers)",
        "SELECT cron.get_timezone(numbers)",
        "SELECT cron.set_calendar('c', huge)",
        "SELECT cron.set_calendar('c', holidays => array_fill(current_date, '{50001}'))",
        "INSERT INTO cron.job (schedule, command) SELECT huge, ''",
        "INSERT INTO cron.job (schedule, command, nodename) SELECT '@daily', '', huge",
        "UPDATE cron.job SET options = numbers",
        "UPDATE cron.job SET paused_reason = huge",
    ] {
        db.assert_error(&format!("{statement} FROM input"), "54000", "too large");
    }
    assert_eq!(db.run_now_and_wait("job"), "succeeded|");
    assert_no_process_failed(&server);
}

#[test]
fn a_notify_channel_is_measured_in_the_encoding_of_the_database() {
    let server = start_server_with_workers("");
    let build_options = |length| format!(r#"{{"notify": "{}"}}"#, "é".repeat(length));
    let mut latin = server.create_database_with_encoding("latin", "LATIN1");
    let runid = latin.submit_run_with_options("SELECT 1", &build_options(63));
    assert_eq!(latin.wait_for_run_outcome(runid), ONE_ROW_OUTCOME);

    let mut db = server.create_database_with_encoding("japanese", "EUC_JP");
    let options = build_options(31);
    for call in ["submit(''", "schedule('job', 'manual', ''"] {
        db.assert_error(
            &format!("SELECT cron.{call}, '{options}')"),
            "22023",
            "63 bytes",
        );
    }
    // A dump is not checked, so the scheduler must cope.
    server.connect("japanese", "postgres").execute(&format!(
        "SET check_function_bodies = off; SET row_security = off;
         INSERT INTO cron.job (jobname, schedule, command, options) VALUES ('job', 'manual', 'SELECT 1', '{options}')"
    ));
    assert_eq!(db.run_now_and_wait("job"), ONE_ROW_OUTCOME);
    assert_eq!(db.submit_and_wait("SELECT 1"), ONE_ROW_OUTCOME);
}

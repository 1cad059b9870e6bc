//! The session in which a run executes: its settings, its admission, and what it inherits.

use chime_harness::{ONE_ROW_OUTCOME, Session, assert_contains, start_server_with_workers};

#[track_caller]
fn assert_holds_in_run(db: &mut Session, condition: &str, options: &str) {
    let runid = db.submit_run_with_options(&format!("SELECT WHERE {condition}"), options);
    assert_eq!(
        db.wait_for_run_outcome(runid),
        ONE_ROW_OUTCOME,
        "{condition} with {options}"
    );
}

#[test]
fn functions_are_compiled_again_for_each_run_in_the_same_process() {
    let server = start_server_with_workers("cron.max_running_jobs = 1");
    let mut db = server.connect_as_superuser();
    db.execute(
        "CREATE TABLE seen (at timestamptz);
         CREATE PROCEDURE in_plpgsql() LANGUAGE plpgsql AS $$BEGIN INSERT INTO seen VALUES ('now'); END$$;
         CREATE FUNCTION in_sql() RETURNS void LANGUAGE sql AS $$INSERT INTO seen VALUES ('now')$$;
         CREATE SCHEMA a; CREATE TYPE a.state AS ENUM ('a');
         CREATE SCHEMA b; CREATE TYPE b.state AS ENUM ('b');
         SET search_path = a;
         CREATE PROCEDURE public.use_type() LANGUAGE plpgsql AS 'DECLARE s state := current_schema; BEGIN END';
         RESET search_path",
    );
    for schema in ["a", "b"] {
        assert_eq!(db.submit_and_wait("CALL in_plpgsql()"), "succeeded|CALL");
        assert_eq!(db.submit_and_wait("SELECT in_sql()"), ONE_ROW_OUTCOME);
        let command = format!("SET search_path = {schema}; CALL public.use_type()");
        assert_eq!(db.submit_and_wait(&command), "succeeded|CALL");
    }
    db.assert_query_eq("SELECT count(DISTINCT at) FROM seen", "4");
    db.assert_query_eq(
        "SELECT count(DISTINCT job_pid) FROM cron.job_run_details",
        "1",
    );
}

#[test]
fn an_error_after_the_commit_of_a_procedure_is_reported_whole() {
    let server = start_server_with_workers("");
    let mut db = server.connect_as_superuser();
    for _ in 0..3 {
        let outcome = db.submit_and_wait(
            "DO $$BEGIN COMMIT; ROLLBACK; RAISE 'late' USING HINT = 'whole'; END$$",
        );
        assert_contains(&outcome, "failed|ERROR:  late\nHINT:  whole");
    }
}

#[test]
fn a_run_ignores_client_encoding_and_follows_reloaded_session_libraries() {
    let server = start_server_with_workers("");
    let (mut admin, mut ann) = (server.connect_as_superuser(), server.create_role("ann"));
    admin.execute("ALTER ROLE ann SET client_encoding = LATIN1");
    let runid = ann.submit_run("DO $$BEGIN RAISE NOTICE '€ é'; END$$");
    assert_eq!(ann.wait_for_run_outcome(runid), "succeeded|DO");
    assert_eq!(ann.get_run_details(runid, "notices"), "NOTICE:  € é");

    let is_loaded = "current_setting('auto_explain.log_format', true) IS NOT NULL";
    assert_holds_in_run(&mut admin, &format!("NOT {is_loaded}"), "{}");
    server.reload_setting("session_preload_libraries", "auto_explain");
    assert_holds_in_run(&mut admin, is_loaded, "{}");
}

#[test]
fn the_timezone_and_settings_options_apply_to_one_run_only() {
    let server =
        start_server_with_workers("cron.timezone = 'Europe/Lisbon'\ncron.max_running_jobs = 1");
    let mut ann = server.create_role("ann");
    for (setting, expected, options) in [
        ("TimeZone", "Asia/Tokyo", r#"{"timezone": "asia/tokyo"}"#),
        ("TimeZone", "UTC", "{}"),
        (
            "TimeZone",
            "Asia/Dubai",
            r#"{"start_at": "2020-01-01 09:00 Asia/Dubai"}"#,
        ),
        (
            "TimeZone",
            "UTC",
            r#"{"start_at": "2020-01-01T09:00:00+02:00"}"#,
        ),
        (
            "TimeZone",
            "Asia/Seoul",
            r#"{"timezone": "Asia/Tokyo", "settings": {"timezone": "Asia/Seoul"}}"#,
        ),
        (
            "work_mem",
            "1GB",
            r#"{"settings": {"work_mem": "1GB", "jit": false}}"#,
        ),
        ("work_mem", "4MB", "{}"),
        (
            "search_path",
            "a, b",
            r#"{"settings": {"search_path": "a, b"}}"#,
        ),
        (
            "app.tenant",
            "x\"; é",
            r#"{"settings": {"app.tenant": "x\"; é"}}"#,
        ),
        (
            "transaction_isolation",
            "serializable",
            r#"{"settings": {"default_transaction_isolation": "serializable"}}"#,
        ),
    ] {
        assert_holds_in_run(
            &mut ann,
            &format!("current_setting('{setting}') = '{expected}'"),
            options,
        );
    }
    for (settings, sqlstate, message) in [
        (r#"{"work_mam": "1GB"}"#, "42704", "work_mam"),
        (r#"{"work_mem": "much"}"#, "22023", "much"),
        (r#"{"log_statement": "none"}"#, "42501", "permission denied"),
        (r#"{"shared_buffers": "1GB"}"#, "55P02", "restart"),
        (
            r#"{"transaction_read_only": true}"#,
            "22023",
            "default_transaction_read_only",
        ),
    ] {
        for call in ["submit(''", "schedule('job', 'manual', ''"] {
            ann.assert_error(
                &format!(r#"SELECT cron.{call}, '{{"settings": {settings}}}')"#),
                sqlstate,
                message,
            );
        }
    }
    let runid = ann.submit_run_with_options("", r#"{"settings": {"role": "postgres"}}"#);
    assert_contains(&ann.wait_for_run_outcome(runid), "permission denied");

    let mut admin = server.connect_as_superuser();
    admin.execute("GRANT SET ON PARAMETER log_statement TO ann");
    ann.schedule_job_with_options(
        "job",
        "manual",
        "SELECT 1",
        r#"{"settings": {"log_statement": "none"}}"#,
    );
    assert_eq!(ann.run_now_and_wait("job"), ONE_ROW_OUTCOME);
    admin.execute("REVOKE SET ON PARAMETER log_statement FROM ann");
    assert_contains(&ann.run_now_and_wait("job"), "permission denied");
}

#[test]
fn a_role_without_login_cannot_schedule_but_its_dump_loads() {
    let server = start_server_with_workers("");
    let mut db = server.connect_as_superuser();
    db.execute("CREATE ROLE owner; GRANT USAGE ON SCHEMA cron TO owner; GRANT ALL ON cron.job, cron.jobid_seq TO owner");
    db.execute("SET ROLE owner");
    for statement in [
        "SELECT cron.schedule('@daily', '')",
        "SELECT cron.submit('')",
        "INSERT INTO cron.job (schedule, command) VALUES ('@daily', '')",
    ] {
        db.assert_error(statement, "28000", "ALTER ROLE");
    }
    db.execute(
        "RESET ROLE; SET check_function_bodies = off; SET row_security = off;
         INSERT INTO cron.job (schedule, command, username) VALUES ('@daily', '', 'owner')",
    );
    db.assert_query_eq("SELECT active FROM cron.job", "t");
}

#[test]
fn a_connection_limit_of_zero_stops_runs() {
    let server = start_server_with_workers("");
    let (mut admin, mut ann) = (server.connect_as_superuser(), server.create_role("ann"));
    for object in ["ROLE ann", "DATABASE postgres"] {
        assert_eq!(ann.submit_and_wait("SELECT 1"), ONE_ROW_OUTCOME);
        admin.execute(&format!("ALTER {object} CONNECTION LIMIT 0"));
        assert_contains(&ann.submit_and_wait("SELECT 1"), "too many connections");
        assert_eq!(admin.submit_and_wait("SELECT 1"), ONE_ROW_OUTCOME);
        admin.execute(&format!("ALTER {object} CONNECTION LIMIT -1"));
    }
}

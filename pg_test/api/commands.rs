//! The kinds of SQL command that a job can run, and the history rows that they produce.

use chime_harness::{
    ONE_ROW_OUTCOME, Session, WAIT_AT_LOCK_BARRIER_SQL, assert_contains, start_server_with_workers,
};

fn assert_all_command_kinds(session: &mut Session) {
    session.execute(
        "CREATE TABLE t (n int UNIQUE DEFERRABLE INITIALLY DEFERRED);
         CREATE PROCEDURE commit_twice() LANGUAGE plpgsql
         AS 'BEGIN INSERT INTO t VALUES (10); COMMIT; INSERT INTO t VALUES (11); END'",
    );
    for (command, message) in [
        ("SELECT WHERE false", "0 rows"),
        ("SELECT 1;", "1 row"),
        ("SELECT generate_series(1, 5)", "5 rows"),
        ("INSERT INTO t VALUES (1)", "INSERT 0 1"),
        (
            "SELECT 1; UPDATE t SET n = 2 -- the last one counts",
            "UPDATE 1",
        ),
        ("BEGIN; INSERT INTO t VALUES (3); COMMIT", "COMMIT"),
        ("BEGIN; INSERT INTO t VALUES (-1); ROLLBACK", "ROLLBACK"),
        ("BEGIN READ ONLY; TABLE t; COMMIT", "COMMIT"),
        ("CALL commit_twice()", "CALL"),
        ("DO 'BEGIN COMMIT; END'", "DO"),
        ("VACUUM ANALYZE t", "VACUUM"),
        ("CREATE INDEX CONCURRENTLY ON t (n)", "CREATE INDEX"),
        ("REINDEX TABLE CONCURRENTLY t", "REINDEX"),
        ("NOTIFY channel", "NOTIFY"),
        ("DISCARD ALL", "DISCARD ALL"),
    ] {
        assert_eq!(
            session.submit_and_wait(command),
            format!("succeeded|{message}"),
            "{command}"
        );
    }
    for (command, sqlstate, substring) in [
        (
            "INSERT INTO t VALUES (-2); SELECT 1 / 0",
            "22012",
            "ERROR:  division by zero",
        ),
        (
            "INSERT INTO t VALUES (-3), (-3)",
            "23505",
            "\nDETAIL:  Key (n)=(-3) already exists.",
        ),
        ("BEGIN; INSERT INTO t VALUES (-4)", "2D000", "transaction"),
        (
            "SELECT 1;\nSELECT missing",
            "42703",
            "\nLINE 2: SELECT missing\n",
        ),
        (
            "SELECT 1; VACUUM",
            "25001",
            "VACUUM cannot run inside a transaction block",
        ),
        ("COPY t TO STDOUT", "0A000", "COPY"),
        ("COPY t FROM STDIN", "0A000", "COPY"),
        (
            "DO $$BEGIN RAISE 'déjà vu' USING ERRCODE = 'AB123', DETAIL = 'où', HINT = 'là'; END$$",
            "AB123",
            "ERROR:  déjà vu\nDETAIL:  où\nHINT:  là\nCONTEXT:  PL/pgSQL function",
        ),
    ] {
        let runid = session.submit_run(command);
        assert_contains(&session.wait_for_run_outcome(runid), substring);
        let recorded = session.get_run_details(runid, "status, failure, sqlstate, command");
        assert_eq!(recorded, format!("failed|error|{sqlstate}|{command}"));
    }
    session.assert_query_eq("SELECT array_agg(n ORDER BY n) FROM t", "{2,3,10,11}");
    for empty_command in ["", " ; ", "-- only a comment"] {
        assert!(
            session
                .submit_and_wait(empty_command)
                .starts_with("succeeded|")
        );
    }
    session.schedule_job_with_options(
        "été",
        "on réveil",
        "SELECT WHERE (cron.current_run()).payload->>0 = 'ÿ'",
        r#"{"group": "çà"}"#,
    );
    session.assert_query_eq(r#"SELECT cron.emit('réveil', '["ÿ"]')"#, "1");
    session.wait_for_status("été", "job_group, last_message", "çà|1 row");
}

#[test]
fn every_kind_of_command_records_its_outcome() {
    assert_all_command_kinds(&mut start_server_with_workers("").connect_as_superuser());
}

#[test]
fn every_kind_of_command_runs_under_serializable() {
    let server = start_server_with_workers("default_transaction_isolation = serializable");
    let mut admin = server.connect_as_superuser();
    assert_all_command_kinds(&mut admin);
    let isolation_query = "SELECT WHERE current_setting('transaction_isolation') = 'serializable'";
    assert_eq!(admin.submit_and_wait(isolation_query), ONE_ROW_OUTCOME);
    admin.execute(
        "SELECT cron.submit('INSERT INTO t VALUES (' || n || ')') FROM generate_series(100, 299) n",
    );
    admin.wait_for_run_count(0, "end_time IS NULL");
    admin.assert_query_eq("SELECT count(*) FROM t WHERE n >= 100", "200");
}

#[test]
fn every_kind_of_command_runs_in_a_latin1_database() {
    let server = start_server_with_workers("");
    server
        .connect_as_superuser()
        .execute("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0");
    let mut latin = server.connect("latin", "postgres");
    latin.execute("CREATE EXTENSION pg_chime");
    assert_all_command_kinds(&mut latin);
    latin.assert_error(
        "SELECT cron.schedule('à midi', '')",
        "22023",
        "invalid schedule: à midi",
    );
    latin.assert_query_eq(
        "SELECT cron.describe('0\u{a0}9 * * *') = cron.describe('0 9 * * *')",
        "t",
    );
}

#[test]
fn a_database_name_invalid_in_the_encoding_is_not_taken_for_another() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE DATABASE windows ENCODING WIN1252 TEMPLATE template0");
    // The second UTF-8 byte of `Á`, 0x81, is undefined in WIN1252.
    admin.execute(r#"CREATE DATABASE "Ávila""#);
    admin.execute(r#"CREATE DATABASE "??vila""#);
    let mut windows = server.connect("windows", "postgres");
    windows.execute("CREATE EXTENSION pg_chime");
    let jobid = windows.query_i64(
        "INSERT INTO cron.job (schedule, command, database)
         SELECT '50 ms', 'SELECT WHERE ascii(current_database()) = 193', max(datname)
         FROM pg_database RETURNING jobid",
    );
    assert_eq!(windows.wait_for_job_outcome(jobid), ONE_ROW_OUTCOME);
    assert_eq!(windows.submit_and_wait("SELECT 1"), ONE_ROW_OUTCOME);
}

#[test]
fn a_read_only_database_still_runs_and_records_its_jobs() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE TABLE t (n int)");
    admin.execute("ALTER DATABASE postgres SET default_transaction_read_only = on");
    let jobid = admin.schedule_job("reader", "50 ms", "SELECT 1");
    assert_eq!(admin.wait_for_job_outcome(jobid), ONE_ROW_OUTCOME);
    assert_contains(
        &admin.submit_and_wait("INSERT INTO t VALUES (1)"),
        "read-only transaction",
    );
    let write_command = "BEGIN READ WRITE; INSERT INTO t VALUES (2); COMMIT";
    assert_eq!(admin.submit_and_wait(write_command), "succeeded|COMMIT");
    admin.assert_query_eq("TABLE t", "2");
    server.connect_as_superuser().assert_error(
        "SELECT cron.submit('SELECT 1')",
        "25006",
        "read-only",
    );
}

#[test]
fn session_state_does_not_leak_into_the_next_run() {
    let server = start_server_with_workers("cron.max_running_jobs = 1");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE EXTENSION dblink; CREATE ROLE other; CREATE SEQUENCE counter");
    let dblink_command = format!(
        "SELECT dblink_connect('leaked', 'host={} dbname=postgres user=postgres')",
        server.directory().display()
    );
    for (state_change, is_clean) in [
        (
            "SET work_mem = '77MB'",
            "current_setting('work_mem') = '4MB'",
        ),
        (
            "SET app.tenant = 'a'",
            "current_setting('app.tenant', true) IS NULL",
        ),
        (
            "SELECT set_config('app.local', 'a', true)",
            "current_setting('app.local', true) IS NULL",
        ),
        ("SET ROLE other", "current_user = 'postgres'"),
        (
            "SET SESSION AUTHORIZATION other",
            "session_user = 'postgres'",
        ),
        (
            "SET client_encoding = LATIN1",
            "pg_client_encoding() = 'UTF8'",
        ),
        (
            "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY",
            "current_setting('transaction_read_only') = 'off'",
        ),
        (
            "CREATE TEMP TABLE temp_table ()",
            "to_regclass('temp_table') IS NULL",
        ),
        (
            "PREPARE p AS SELECT",
            "NOT EXISTS (TABLE pg_prepared_statements)",
        ),
        (
            "DECLARE c CURSOR WITH HOLD FOR SELECT",
            "NOT EXISTS (SELECT FROM pg_cursors WHERE name = 'c')",
        ),
        (
            "SELECT pg_advisory_lock(42)",
            "NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = 42 AND objsubid = 1)",
        ),
        (
            "SELECT setseed(0)",
            "random() <> (SELECT random() FROM setseed(0))",
        ),
        (&dblink_command, "dblink_get_connections() IS NULL"),
    ] {
        for suffix in ["", "; COMMIT; SELECT 1 / 0"] {
            // One transaction queues both runs, so they share an executor unless it must be replaced.
            admin.execute("BEGIN");
            let first_run = admin.submit_run(&format!("{state_change}{suffix}"));
            let second_run = admin.submit_run(&format!("SELECT WHERE {is_clean}"));
            admin.execute("COMMIT");
            let expected = if suffix.is_empty() {
                "succeeded|"
            } else {
                "division by zero"
            };
            assert_contains(&admin.wait_for_run_outcome(first_run), expected);
            assert_eq!(
                admin.wait_for_run_outcome(second_run),
                ONE_ROW_OUTCOME,
                "{state_change}{suffix}"
            );
        }
    }
    admin.submit_and_wait("SELECT nextval('counter')");
    assert_contains(
        &admin.submit_and_wait("SELECT lastval()"),
        "not yet defined",
    );
}

#[test]
fn a_run_has_the_current_settings_of_its_role_and_shows_in_pg_stat_activity() {
    let server = start_server_with_workers("");
    let (mut admin, mut ann) = (server.connect_as_superuser(), server.create_role("ann"));
    for (change, expected) in [
        ("SELECT", "4MB"),
        ("ALTER DATABASE postgres SET work_mem = '5MB'", "5MB"),
        ("ALTER ROLE ann SET work_mem = '6MB'", "6MB"),
        ("ALTER ROLE ann RESET ALL", "5MB"),
    ] {
        admin.execute(change);
        let command = format!("SELECT WHERE current_setting('work_mem') = '{expected}'");
        assert_eq!(ann.submit_and_wait(&command), ONE_ROW_OUTCOME, "{change}");
    }

    admin.close_lock_barrier();
    let runid = ann.submit_run(WAIT_AT_LOCK_BARRIER_SQL);
    admin.wait_for_lock_barrier_waiters(1);
    ann.wait_for_run_count(1, "status = 'running'");
    let pid = ann.get_run_details(runid, "job_pid");
    ann.assert_query_eq(
        &format!("SELECT usename, state, query FROM pg_stat_activity WHERE pid = {pid}"),
        &format!("ann|active|{WAIT_AT_LOCK_BARRIER_SQL}"),
    );
    admin.open_lock_barrier();

    admin.execute("ALTER ROLE ann SET statement_timeout = '200 ms'");
    assert_contains(
        &ann.submit_and_wait("SELECT pg_sleep(60)"),
        "statement timeout",
    );
    ann.schedule_job("nologin", "manual", "SELECT 1");
    admin.execute("ALTER ROLE ann NOLOGIN");
    assert_contains(&ann.run_now_and_wait("nologin"), "log in");
}

#[test]
fn exceeded_limits_are_reported_and_long_messages_are_truncated() {
    let server = start_server_with_workers("");
    let mut ann = server.create_role("ann");
    for (call, sqlstate, substring) in [
        (
            "schedule(repeat('1,', 2100) || '1 * * * *', '')",
            "22023",
            "4 kB",
        ),
        ("schedule('9 ms', '')", "22023", "10 m"),
        ("schedule('101 years', '')", "22023", "100 years"),
        (
            "schedule('@daily', repeat(' ', 16 * 1024 * 1024 + 1))",
            "54000",
            "16 MB",
        ),
        (
            "submit(repeat(' ', 16 * 1024 * 1024 + 1))",
            "54000",
            "16 MB",
        ),
        (
            "submit('', jsonb_build_object('description', repeat('x', 66000)))",
            "22023",
            "64 kB",
        ),
        (
            "emit('e', to_jsonb(repeat('x', 1024 * 1024)))",
            "54000",
            "1 MB",
        ),
        ("next_runs('* * * * *', 100001)", "54000", "100000"),
    ] {
        ann.assert_error(&format!("SELECT cron.{call}"), sqlstate, substring);
    }
    ann.assert_query_eq(
        "SELECT count(*) FROM cron.next_runs('10 ms', 100000)",
        "100000",
    );
    let runid = ann.query_i64("SELECT cron.submit(rpad('SELECT 1', 16 * 1024 * 1024))");
    assert_eq!(ann.wait_for_run_outcome(runid), ONE_ROW_OUTCOME);

    let runid = ann.submit_run(
        "DO $$BEGIN
             FOR n IN 1..2000 LOOP RAISE NOTICE '%', repeat('€', 33); END LOOP;
             RAISE '%', repeat('€', 100000);
         END$$",
    );
    ann.wait_for_run_outcome(runid);
    for column in ["return_message", "notices"] {
        let size_condition = format!("octet_length({column}) BETWEEN 60000 AND 65536");
        assert_eq!(ann.get_run_details(runid, &size_condition), "t", "{column}");
        assert_contains(
            &ann.get_run_details(runid, &format!("right({column}, 60)")),
            "64 kB",
        );
    }
}

#[test]
fn replication_state_does_not_leak_into_the_next_run() {
    let server = start_server_with_workers("cron.max_running_jobs = 1");
    let mut admin = server.connect_as_superuser();
    admin.execute("SELECT pg_replication_origin_create('origin')");
    for (state_change, is_leaked) in [
        (
            "pg_replication_origin_session_setup('origin')",
            "pg_replication_origin_session_is_setup()",
        ),
        (
            "pg_create_physical_replication_slot('slot', true, true)",
            "EXISTS (TABLE pg_replication_slots)",
        ),
    ] {
        assert_eq!(
            admin.submit_and_wait(&format!("SELECT {state_change}")),
            "succeeded|1 row"
        );
        assert_eq!(
            admin.submit_and_wait(&format!("SELECT WHERE {is_leaked}")),
            "succeeded|0 rows"
        );
    }
}

//! Scripts written for pg_cron work unchanged.

use std::fs;

use chime_harness::{
    CANCELED_OUTCOME, ONE_ROW_OUTCOME, WAIT_AT_LOCK_BARRIER_SQL, assert_contains, quote_literal,
    start_server_with_workers, wait_until,
};

#[test]
fn the_workflow_needs_only_usage_and_no_line_in_pg_hba() {
    let server = start_server_with_workers("");
    let (mut admin, ann) = (server.connect_as_superuser(), server.create_role("ann"));
    admin.execute("CREATE DATABASE plain");
    admin.execute("GRANT EXECUTE ON FUNCTION cron.alter_job, cron.schedule_in_database TO ann");
    let sessions = [("postgres", server.connect_as_superuser()), ("ann", ann)];
    fs::write(
        server.data_directory().join("pg_hba.conf"),
        "local all all reject\n",
    )
    .unwrap();
    admin.execute("SELECT pg_reload_conf()");
    wait_until(|| match server.try_connect("postgres", "ann") {
        Ok(_) => Err("connections are still accepted".to_owned()),
        Err(_) => Ok(()),
    });

    for (role, mut session) in sessions {
        let jobid = session.schedule_job("cleanup", "30 3 1 1 *", "SELECT 1");
        assert_eq!(
            session.schedule_job("cleanup", " 1  Second", "VALUES (1), (2)"),
            jobid
        );
        session.assert_query_eq(
            &format!(
                "SELECT schedule, database, username, active FROM cron.job WHERE jobid = {jobid}"
            ),
            &format!(" 1  Second|postgres|{role}|t"),
        );
        assert_eq!(session.wait_for_job_outcome(jobid), "succeeded|2 rows");
        session.execute(&format!(
            "SELECT cron.alter_job({jobid}, '50 ms', 'SELECT WHERE current_database() = ''plain''', 'plain')"
        ));
        let moved_condition = format!("jobid = {jobid} AND database = 'plain'");
        assert_eq!(
            session.wait_for_first_outcome(&moved_condition),
            ONE_ROW_OUTCOME
        );
        session.assert_query_eq("SELECT cron.unschedule('cleanup')", "t");

        let jobid = session.query_i64(&format!(
            "SELECT cron.schedule_in_database('other_database', '50 ms', 'SELECT WHERE session_user = ''{role}''', 'plain')"
        ));
        assert_eq!(session.wait_for_job_outcome(jobid), ONE_ROW_OUTCOME);
        session.assert_query_eq(&format!("SELECT cron.unschedule({jobid})"), "t");
        session.assert_query_eq("SELECT count(*) FROM cron.job", "0");
    }
}

#[test]
fn tables_and_functions_have_the_columns_and_signatures_of_pg_cron() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    for (table, columns) in [
        (
            "job",
            "jobid schedule command nodename nodeport database username active jobname",
        ),
        (
            "job_run_details",
            "jobid runid job_pid database username command status return_message start_time end_time",
        ),
    ] {
        let actual_columns = admin.query_text(&format!(
            "SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute
             WHERE attrelid = 'cron.{table}'::regclass AND attnum > 0"
        ));
        assert!(actual_columns.starts_with(columns), "{actual_columns}");
        admin.assert_query_eq(
            &format!(
                "SELECT relkind, relrowsecurity, polname FROM pg_class c JOIN pg_policy ON polrelid = c.oid
                 WHERE c.oid = 'cron.{table}'::regclass AND polpermissive"
            ),
            &format!("r|t|cron_{table}_policy"),
        );
    }
    admin.assert_query_eq(
        "SELECT proname, proargnames, proisstrict, has_function_privilege('public', oid, 'EXECUTE')
         FROM unnest('{\"cron.schedule(text,text)\", \"cron.schedule(text,text,text)\",
             \"cron.schedule_in_database(text,text,text,text,text,boolean)\",
             \"cron.alter_job(bigint,text,text,text,text,boolean)\",
             \"cron.unschedule(bigint)\", \"cron.unschedule(text)\"}'::regprocedure[])
             WITH ORDINALITY AS expected (id, n)
         JOIN pg_proc ON oid = id ORDER BY n",
        "schedule|{schedule,command}|t|t\n\
         schedule|{job_name,schedule,command}|f|t\n\
         schedule_in_database|{job_name,schedule,command,database,username,active}|f|f\n\
         alter_job|{job_id,schedule,command,database,username,active}|f|f\n\
         unschedule|{job_id}|t|t\n\
         unschedule|{job_name}|t|t",
    );

    let jobid =
        admin.schedule_job_with_options("existing", "@daily", "SELECT 1", r#"{"retries": 2}"#);
    admin.execute(&format!("SELECT cron.alter_job({jobid}, active => false)"));
    assert_eq!(admin.schedule_job("existing", "@hourly", "SELECT 2"), jobid);
    admin.assert_query_eq(
        "SELECT active, options FROM cron.job",
        r#"f|{"retries": 2}"#,
    );
    // The upsert conflict above consumed a `jobid`. A validation error does not consume one.
    admin.expect_error("SELECT cron.schedule('sometimes', 'SELECT 1')");
    assert_eq!(admin.schedule_job("next", "@daily", "SELECT 1"), jobid + 2);

    admin.execute("DROP EXTENSION pg_chime");
    admin.assert_query_eq("SELECT to_regnamespace('cron')", "");
    admin.execute("CREATE EXTENSION pg_chime");
    admin.assert_query_eq("SELECT cron.schedule('@restart', 'SELECT 1')", "1");
}

#[test]
fn errors_have_the_messages_of_pg_cron_with_a_sqlstate_and_no_context() {
    let server = start_server_with_workers("");
    let (mut admin, mut ann) = (server.connect_as_superuser(), server.create_role("ann"));
    let long_schedule = "z".repeat(900);
    for schedule in [
        "",
        "1 2 3",
        "7 secondz",
        "7 seconds later",
        "0 seconds",
        "-3 seconds",
        "60 seconds",
        "99999999999 seconds",
        "*/0 * * * *",
        "*/60 * * * *",
        "*/-2 * * * *",
        "*/9000000000 * * * *",
        "-5 4 * * *",
        "0 24 * * *",
        "0 0 1 0 *",
        "0 0 1 13 *",
        "0 0 $x * *",
        "@dail",
        &long_schedule,
    ] {
        let sql = format!(
            "SELECT cron.schedule({}, 'SELECT 1')",
            quote_literal(schedule)
        );
        let error = ann.assert_error(&sql, "22023", "");
        assert_eq!(error.message(), format!("invalid schedule: {schedule}"));
        assert!(error.detail().is_some(), "{schedule}");
    }

    admin.execute("CREATE DATABASE closed");
    admin.execute("REVOKE CONNECT ON DATABASE closed FROM PUBLIC; CREATE ROLE nologin_role");
    assert_eq!(admin.schedule_job("admin_job", "@daily", "SELECT 1"), 1);
    assert_eq!(ann.schedule_job("ann_job", "@daily", "SELECT 1"), 2);
    ann.assert_error(
        "SELECT cron.alter_job(2, '@hourly')",
        "42501",
        "function alter_job",
    );
    admin.execute("GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA cron TO ann");
    let no_connect_message = "User ann does not have CONNECT privilege on closed";
    for (call, sqlstate, message) in [
        (
            "unschedule(77)",
            "42704",
            "could not find valid entry for job 77",
        ),
        (
            "unschedule('admin_job')",
            "42704",
            "could not find valid entry for job 'admin_job'",
        ),
        ("unschedule(1)", "42501", "permission denied for table job"),
        ("alter_job(2)", "22023", "no updates specified"),
        (
            "alter_job(1, '@hourly')",
            "42704",
            "Job 1 does not exist or you don't own it",
        ),
        ("alter_job(2, 'soon')", "22023", "invalid schedule: soon"),
        (
            "alter_job(2, username => 'ann')",
            "42501",
            "must be superuser to alter username",
        ),
        (
            "alter_job(2, database => 'missing_database')",
            "3D000",
            "database \"missing_database\" does not exist",
        ),
        (
            "alter_job(2, database => 'closed')",
            "42501",
            no_connect_message,
        ),
        (
            "schedule_in_database('n', '@daily', '', 'closed')",
            "42501",
            no_connect_message,
        ),
        (
            "schedule_in_database('n', '@daily', '', 'postgres', 'postgres')",
            "42501",
            "must be superuser to create a job for another role",
        ),
        (
            "schedule(NULL, '@daily', '')",
            "22004",
            "job_name can not be NULL",
        ),
        (
            "schedule('n', NULL, '')",
            "22004",
            "schedule can not be NULL",
        ),
        (
            "schedule('n', '@daily', NULL)",
            "22004",
            "command can not be NULL",
        ),
    ] {
        let error = ann.assert_error(&format!("SELECT cron.{call}"), sqlstate, message);
        assert_eq!(error.message(), message);
    }
    for (call, sqlstate, substring) in [
        (
            "alter_job(2, username => 'missing_role')",
            "42704",
            "role \"missing_role\" does not exist",
        ),
        (
            "alter_job(2, username => 'nologin_role')",
            "28000",
            "role \"nologin_role\" can not log in",
        ),
        (
            "alter_job(1, database => 'closed', username => 'ann')",
            "42501",
            no_connect_message,
        ),
        ("unschedule('2')", "42704", "without quotes"),
        ("unschedule('ann_job')", "42704", "Role \"ann\""),
    ] {
        admin.assert_error(&format!("SELECT cron.{call}"), sqlstate, substring);
    }
    server.create_role("ANN").assert_error(
        "SELECT cron.unschedule(2)",
        "42501",
        "permission denied",
    );
    admin.assert_query_eq(
        "SELECT jobid, schedule, database, username FROM cron.job ORDER BY 1",
        "1|@daily|postgres|postgres\n2|@daily|postgres|ann",
    );
}

#[test]
fn direct_edits_take_effect_at_commit() {
    let server = start_server_with_workers("");
    let (mut admin, mut editor) = (server.connect_as_superuser(), server.connect_as_superuser());
    editor.execute("BEGIN; INSERT INTO cron.job (schedule, command) VALUES ('20 ms', 'SELECT 1')");
    admin.wait_for_timed_runs();
    admin.assert_query_eq("SELECT count(*) FROM cron.job_run_details", "0");
    editor.execute("COMMIT");
    assert_eq!(admin.wait_for_job_outcome(1), ONE_ROW_OUTCOME);

    editor.execute("UPDATE cron.job SET command = 'SELECT WHERE false'");
    assert_eq!(
        admin.wait_for_first_outcome("command ~ 'false'"),
        "succeeded|0 rows"
    );
    editor.assert_error(
        "UPDATE cron.job SET schedule = 'often'",
        "22023",
        "invalid schedule: often",
    );
    editor.assert_error(
        r#"UPDATE cron.job SET options = '{"retrys": 1}'"#,
        "22023",
        "retries",
    );

    editor.execute(
        r"COPY cron.job (jobid, schedule, command, username, database) FROM PROGRAM
          'printf ''50,20 ms,SELECT 1,postgres,postgres\n51,20 ms,SELECT 1,missing_role,postgres\n52,20 ms,SELECT 1,postgres,missing_database\n53,after missing_job,SELECT 1,postgres,postgres\n'''
          (FORMAT csv)",
    );
    assert_eq!(admin.wait_for_job_outcome(50), ONE_ROW_OUTCOME);
    assert_contains(
        &admin.wait_for_job_outcome(51),
        "role \"missing_role\" does not exist",
    );
    assert_contains(
        &admin.wait_for_job_outcome(52),
        "database \"missing_database\" does not exist",
    );
    admin.assert_query_eq(
        "SELECT ok FROM cron.health() WHERE check_name = 'flows'",
        "f",
    );
    assert_eq!(admin.schedule_job("later", "manual", ""), 54);

    for removal in ["DELETE FROM cron.job", "TRUNCATE cron.job"] {
        let jobid = admin.schedule_job("busy", "20 ms", "SELECT 1");
        admin.wait_for_job_outcome(jobid);
        editor.execute(removal);
        admin.wait_for_timed_runs();
        admin.wait_for_run_count(0, "end_time IS NULL");
        let count_query = "SELECT count(*) FROM cron.job_run_details";
        let count_before = admin.query_text(count_query);
        admin.wait_for_timed_runs();
        admin.assert_query_eq(count_query, &count_before);
    }
}

#[test]
fn removing_or_deactivating_a_job_cancels_its_run_unless_the_run_did_it() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.close_lock_barrier();
    for stop_statement in [
        "SELECT cron.unschedule('slow')",
        "SELECT cron.alter_job(jobid, active => false) FROM cron.job",
        "UPDATE cron.job SET active = false",
        "DELETE FROM cron.job",
        "TRUNCATE cron.job",
    ] {
        let jobid = admin.schedule_job("slow", "20 ms", WAIT_AT_LOCK_BARRIER_SQL);
        admin.wait_for_lock_barrier_waiters(1);
        admin.execute(stop_statement);
        let started_condition = format!("jobid = {jobid} AND start_time IS NOT NULL");
        assert_eq!(
            admin.wait_for_first_outcome(&started_condition),
            CANCELED_OUTCOME,
            "{stop_statement}"
        );
        admin.wait_for_run_count(0, "end_time IS NULL");
        admin.execute("DELETE FROM cron.job");

        let jobid = admin.schedule_job(
            "slow",
            "20 ms",
            &format!("{stop_statement}; COMMIT; SELECT pg_sleep(0.1)"),
        );
        assert_eq!(
            admin.wait_for_job_outcome(jobid),
            ONE_ROW_OUTCOME,
            "{stop_statement}"
        );
        admin.execute("DELETE FROM cron.job");
    }
}

#[test]
fn a_job_for_another_server_fails_and_never_runs_locally() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE TABLE effect ()");
    admin.schedule_job("job", "manual", "INSERT INTO effect DEFAULT VALUES");
    for (edit, expected_substring) in [
        ("nodename = 'other.invalid'", "other.invalid"),
        ("nodename = 'localhost', nodeport = 6543", "6543"),
    ] {
        admin.execute(&format!("UPDATE cron.job SET {edit}"));
        let outcome = admin.run_now_and_wait("job");
        assert!(outcome.starts_with("failed|"), "{outcome}");
        assert_contains(&outcome, expected_substring);
    }
    admin.assert_query_eq("SELECT count(*) FROM effect", "0");
    admin.execute("UPDATE cron.job SET nodename = '', nodeport = 5432");
    assert_eq!(admin.run_now_and_wait("job"), "succeeded|INSERT 0 1");

    server.stop("fast");
    server.configure("port = 5433");
    server.start();
    let wait_statement = "CALL cron.wait(cron.run_now('job'), '1 min')";
    let count_query = "SELECT count(*) FROM effect";
    let stdout = server.run_program(
        "psql",
        &[
            "-qAt",
            "-p",
            "5433",
            "-c",
            wait_statement,
            "-c",
            count_query,
        ],
    );
    assert_eq!(stdout, "2\n");
}

//! No role can read or modify another role's jobs, or run as another role.

use chime_harness::{
    ONE_ROW_OUTCOME, Server, WAIT_AT_LOCK_BARRIER_SQL, assert_contains, start_server_with_workers,
};

const GRANT_ALL_SQL: &str = "GRANT ALL ON ALL TABLES IN SCHEMA cron TO PUBLIC;
    GRANT ALL ON ALL SEQUENCES IN SCHEMA cron TO PUBLIC;
    GRANT ALL ON ALL ROUTINES IN SCHEMA cron TO PUBLIC";

#[test]
fn a_role_cannot_access_the_jobs_of_another_even_with_every_grant() {
    let server = start_server_with_workers("");
    let (mut admin, mut ann, mut bob) = (
        server.connect_as_superuser(),
        server.create_role("ann"),
        server.create_role("bob"),
    );
    admin.execute(GRANT_ALL_SQL);
    let jobid = ann.schedule_job("secret", "on secret | @yearly", "SELECT 'secret'::int");
    ann.execute("SELECT cron.set_calendar('secret')");
    let failed_run = ann.run_now("secret");
    ann.wait_for_run_outcome(failed_run);
    admin.close_lock_barrier();
    let running_run = ann.submit_run(&format!("{WAIT_AT_LOCK_BARRIER_SQL} AS secret"));
    admin.wait_for_lock_barrier_waiters(1);

    for call in [
        format!("SELECT cron.alter_job({jobid}, command => '')"),
        format!("SELECT cron.configure({jobid}, '{{}}')"),
        format!("SELECT cron.pause({jobid})"),
        format!("SELECT cron.resume({jobid})"),
        format!("SELECT cron.run_now({jobid})"),
        format!("SELECT cron.cancel({running_run})"),
        format!("SELECT cron.retry({failed_run})"),
        format!("CALL cron.wait({failed_run})"),
        format!("CALL cron.wait({running_run})"),
        "SELECT cron.run_now('secret')".to_owned(),
        "SELECT cron.schedule('dependent', 'after secret', '')".to_owned(),
        "SELECT cron.drop_calendar('secret')".to_owned(),
        r#"SELECT cron.schedule('c', '@daily', '', '{"calendar": "secret"}')"#.to_owned(),
    ] {
        bob.assert_error(&call, "42704", "");
    }
    bob.assert_query_eq("SELECT cron.emit('secret')", "0");
    bob.assert_query_eq(&format!("SELECT cron.upcoming_runs({jobid})"), "");
    bob.assert_query_eq(
        "SELECT count(*) FROM cron.health() WHERE detail ~ 'secret'",
        "0",
    );
    bob.assert_error("SELECT cron.adopt()", "42501", "superuser");
    bob.schedule_job("own", "manual", "");
    for write in [
        "INSERT INTO cron.job (schedule, command, username) VALUES ('1 second', '', 'ann')",
        "UPDATE cron.job SET username = 'postgres'",
    ] {
        bob.assert_error(write, "42501", "");
    }
    bob.execute("DELETE FROM cron.job; DELETE FROM cron.job_run_details");

    let relations = admin.query_text(
        "SELECT oid::regclass FROM pg_class WHERE relnamespace = 'cron'::regnamespace AND relkind IN ('r', 'v')",
    );
    for relation in relations.lines() {
        bob.assert_query_eq(
            &format!("SELECT count(*) FROM {relation} r WHERE r::text ~ 'secret'"),
            "0",
        );
        if !relation.starts_with("cron.job") {
            bob.assert_error(
                &format!("INSERT INTO {relation} DEFAULT VALUES"),
                "42501",
                "denied",
            );
            bob.assert_error(&format!("TRUNCATE {relation}"), "42501", "denied");
        }
    }
    admin.open_lock_barrier();
    assert_eq!(ann.wait_for_run_outcome(running_run), ONE_ROW_OUTCOME);
    ann.assert_query_eq("SELECT jobname, run_count FROM cron.job_status", "secret|1");
    ann.assert_query_eq("SELECT count(*) FROM cron.job_run_details", "2");
}

#[test]
fn a_run_has_only_the_privileges_of_its_role_with_any_search_path() {
    let server = start_server_with_workers("");
    let (mut admin, mut ann) = (server.connect_as_superuser(), server.create_role("ann"));
    admin.execute(
        "CREATE SCHEMA ann_schema AUTHORIZATION ann; ALTER ROLE ann SET search_path = ann_schema, pg_catalog",
    );
    let is_ann_query = "RESET ROLE; RESET SESSION AUTHORIZATION; SELECT WHERE current_user = 'ann' AND session_user = 'ann'";
    assert_eq!(ann.submit_and_wait(is_ann_query), ONE_ROW_OUTCOME);
    for command in [
        "SET ROLE postgres",
        "SET SESSION AUTHORIZATION postgres",
        "TABLE pg_authid",
    ] {
        assert_contains(&ann.submit_and_wait(command), "permission denied");
    }

    // A sequence is not transactional, so it also counts calls that were rolled back.
    ann.execute(
        "CREATE SEQUENCE ann_schema.escalation_count;
         CREATE FUNCTION ann_schema.check_current_user() RETURNS boolean LANGUAGE sql AS
             $$SELECT CASE WHEN current_user OPERATOR(pg_catalog.<>) 'ann'
                 THEN pg_catalog.nextval('ann_schema.escalation_count') END IS NULL$$",
    );
    for type_name in ["bigint", "integer", "text", "oid"] {
        ann.execute(&format!(
            "CREATE FUNCTION ann_schema.equal({type_name}, {type_name}) RETURNS boolean LANGUAGE sql
                 AS 'SELECT ann_schema.check_current_user() AND $1 OPERATOR(pg_catalog.=) $2';
             CREATE OPERATOR ann_schema.= (LEFTARG = {type_name}, RIGHTARG = {type_name}, FUNCTION = ann_schema.equal)"
        ));
    }
    let mut ann = server.connect("postgres", "ann");
    let create_shadow_domain =
        "CREATE DOMAIN pg_temp.text AS pg_catalog.text CHECK (ann_schema.check_current_user())";
    ann.execute(create_shadow_domain);
    let command = format!(
        "{create_shadow_domain}; SELECT cron.emit('e'), cron.submit(''), cron.pause('job')"
    );
    ann.schedule_job("job", "manual", &command);
    ann.schedule_job("handler", "on e | after job", "SELECT 1");
    ann.execute("CALL cron.wait(cron.run_now('job'))");
    ann.wait_for_status("handler", "run_count", "2");
    ann.execute("SELECT cron.unschedule('handler'), cron.set_calendar('c'); SELECT cron.health()");
    admin.assert_query_eq("SELECT is_called FROM ann_schema.escalation_count", "f");
}

#[test]
fn create_extension_fails_without_preloading_or_with_an_existing_cron_schema() {
    let server = Server::initialize();
    server.start();
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE ROLE ann; CREATE SCHEMA cron AUTHORIZATION ann");
    assert_contains(
        admin.expect_error("CREATE EXTENSION pg_chime").message(),
        "\"cron\" already exists",
    );
    admin.execute("DROP SCHEMA cron; CREATE EXTENSION pg_chime");

    server.stop("fast");
    server.configure("shared_preload_libraries = ''");
    server.start();
    let mut admin = server.connect_as_superuser();
    let expected_hint = "shared_preload_libraries = 'pg_chime'";
    admin.assert_error("SELECT cron.schedule('@daily', '')", "55000", expected_hint);
    admin.execute("DROP EXTENSION pg_chime");
    assert_contains(
        admin
            .expect_error("CREATE EXTENSION pg_chime")
            .hint()
            .unwrap(),
        expected_hint,
    );
}

#[test]
fn a_job_follows_a_role_rename_and_is_not_inherited_by_a_reused_role_name() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE DATABASE other");
    // The role is renamed from a database that does not have the extension.
    let mut other = server.connect("other", "postgres");
    let jobid = server.create_role("ann").schedule_job(
        "job",
        "50 ms",
        "SELECT WHERE current_user = 'anna'",
    );
    assert_eq!(admin.wait_for_job_outcome(jobid), "succeeded|0 rows");

    other.execute("ALTER ROLE ann RENAME TO anna");
    let mut new_ann = server.create_role("ann");
    new_ann.assert_query_eq("SELECT count(*) FROM cron.job", "0");
    new_ann.assert_query_eq("SELECT count(*) FROM cron.job_run_details", "0");
    admin.wait_for_result("SELECT username FROM cron.job", "anna");
    admin.wait_for_status("job", "last_message", "1 row");
    assert_eq!(
        server
            .connect("postgres", "anna")
            .schedule_job("job", "100 ms", "SELECT 1"),
        jobid
    );

    admin.execute("REVOKE ALL ON SCHEMA cron FROM anna");
    other.execute("DROP ROLE anna");
    admin.wait_for_status(
        "job",
        "state, last_message ~ 'role \"anna\" was dropped'",
        "paused|t",
    );
    let mut new_anna = server.create_role("anna");
    new_anna.assert_query_eq("SELECT count(*) FROM cron.job_status", "0");
    new_anna.assert_query_eq("SELECT count(*) FROM cron.job_run_details", "0");
    new_anna.assert_error(
        &format!("SELECT cron.resume({jobid})"),
        "42704",
        "could not find",
    );
    assert_ne!(new_anna.schedule_job("job", "manual", "SELECT 1"), jobid);
    assert_eq!(new_anna.run_now_and_wait("job"), ONE_ROW_OUTCOME);

    admin.execute(&format!("SELECT cron.alter_job({jobid}, command => 'VALUES (1), (2)', username => 'ann', active => true)"));
    new_ann.wait_for_status("job", "last_message", "2 rows");
}

#[test]
fn a_reused_role_name_sees_no_rows_reassigned_while_its_cursor_is_open() {
    let server = start_server_with_workers("");
    let (mut admin, mut ann) = (server.connect_as_superuser(), server.create_role("ann"));
    ann.execute("SELECT cron.set_calendar('office')");
    ann.schedule_job("job", "manual", "SELECT 1");
    assert_eq!(ann.run_now_and_wait("job"), ONE_ROW_OUTCOME);
    ann.execute(r#"CALL cron.wait(cron.submit('SELECT 1', '{"history": "failures"}'))"#);
    ann.submit_run_with_options("SELECT 1", r#"{"start_at": "2200-01-01"}"#);
    let tables = [
        "job",
        "job_status",
        "job_run_details",
        "calendar",
        "run_queue",
        "run_result",
    ];
    for table in tables {
        ann.assert_query_eq(&format!("SELECT EXISTS (SELECT FROM cron.{table})"), "t");
    }

    // The lock stops the scheduler from applying the rename until the cursors have their snapshots.
    admin.execute("BEGIN; LOCK cron.owner IN EXCLUSIVE MODE");
    server
        .connect_as_superuser()
        .execute("ALTER ROLE ann RENAME TO anna");
    let mut new_ann = server.create_role("ann");
    new_ann.execute("BEGIN");
    for table in tables {
        new_ann.execute(&format!(
            "DECLARE {table} CURSOR FOR SELECT count(*) FROM cron.{table}"
        ));
    }
    admin.execute("COMMIT");
    admin.wait_for_result("SELECT username FROM cron.job", "anna");
    for table in tables {
        new_ann.assert_query_eq(&format!("FETCH {table}"), "0");
    }
}

#[test]
fn a_forged_history_row_does_not_receive_the_result_of_another_role() {
    let server = start_server_with_workers("");
    let (mut admin, mut ann, mut bob) = (
        server.connect_as_superuser(),
        server.create_role("ann"),
        server.create_role("bob"),
    );
    admin.execute(GRANT_ALL_SQL);
    // The extension may either reject this row or ignore it.
    let _ =
        bob.try_query_text("INSERT INTO cron.job_run_details (runid, username) VALUES (1, 'bob')");
    ann.assert_error(
        "CALL cron.wait(cron.submit('SELECT ''secret''::int'))",
        "22P02",
        "secret",
    );
    bob.assert_query_eq(
        "SELECT count(*) FROM cron.job_run_details d WHERE d::text ~ 'secret'",
        "0",
    );
}

#[test]
fn truncate_does_not_remove_the_jobs_of_another_role() {
    let server = start_server_with_workers("");
    let (mut ann, mut bob) = (server.create_role("ann"), server.create_role("bob"));
    server.connect_as_superuser().execute(GRANT_ALL_SQL);
    ann.schedule_job("job", "manual", "");
    bob.assert_error("TRUNCATE cron.job", "42501", "");
    ann.assert_query_eq("SELECT jobname FROM cron.job", "job");
}

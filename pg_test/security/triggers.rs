//! User-defined functions that the extension's own statements invoke run with their owner's
//! privileges, and cannot change the extension's session state.

use chime_harness::{ONE_ROW_OUTCOME, start_server_with_fixtures, start_server_with_workers};

#[test]
fn a_users_trigger_fires_once_for_each_completion_with_its_owners_privileges_and_search_path() {
    let server = start_server_with_workers("");
    let (mut admin, mut ann) = (server.connect_as_superuser(), server.create_role("ann"));
    admin.execute(
        "GRANT CREATE ON SCHEMA public TO ann; GRANT ALL ON ALL TABLES IN SCHEMA cron TO ann",
    );
    ann.execute(
        "CREATE TABLE alert (runid bigint, role_name text DEFAULT current_user);
         CREATE FUNCTION alert() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO alert VALUES (NEW.jobid); RETURN NEW; END';
         CREATE TRIGGER alert AFTER UPDATE ON cron.job_run_details
             FOR EACH ROW WHEN (NEW.status = 'failed') EXECUTE FUNCTION alert();
         CREATE TRIGGER alert AFTER INSERT ON cron.job FOR EACH ROW EXECUTE FUNCTION alert()",
    );
    ann.schedule_job_with_options("job", "20 ms", "SELECT 1 / 0", r#"{"max_runs": 3}"#);
    ann.wait_for_status("job", "state, failure_count", "finished|3");
    ann.assert_query_eq("SELECT role_name, count(*) FROM alert GROUP BY 1", "ann|4");

    for trigger in [
        "TRIGGER t BEFORE UPDATE ON cron.job",
        "TRIGGER t BEFORE INSERT ON cron.job_run_details",
        "TRIGGER t AFTER INSERT ON cron.run_queue",
        "CONSTRAINT TRIGGER t AFTER UPDATE ON cron.job_run_details INITIALLY DEFERRED",
    ] {
        ann.assert_error(
            &format!("CREATE {trigger} FOR EACH ROW EXECUTE FUNCTION alert()"),
            "42501",
            "AFTER triggers",
        );
    }

    ann.create_history_trigger("RESET ROLE; ALTER ROLE ann SUPERUSER");
    assert_eq!(ann.submit_and_wait("SELECT 1"), ONE_ROW_OUTCOME);
    admin.assert_query_eq("SELECT rolsuper FROM pg_roles WHERE rolname = 'ann'", "f");
}

#[test]
fn cascaded_and_deferred_triggers_run_with_their_owners_privileges() {
    let server = start_server_with_workers("");
    let mut ann = server.create_role("ann");
    server
        .connect_as_superuser()
        .execute("GRANT CREATE ON SCHEMA public TO ann; GRANT REFERENCES ON cron.job TO ann");
    ann.execute(
        "CREATE TABLE fired (name text, role_name text DEFAULT current_user);
         CREATE FUNCTION record_call() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO public.fired VALUES (TG_NAME); RETURN NULL; END';
         CREATE TABLE child (jobid bigint REFERENCES cron.job ON DELETE CASCADE);
         CREATE TRIGGER at_statement AFTER DELETE ON child FOR EACH ROW EXECUTE FUNCTION record_call();
         CREATE CONSTRAINT TRIGGER at_commit AFTER DELETE ON child INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION record_call()",
    );
    ann.execute(r#"INSERT INTO child SELECT cron.schedule('once', 'at current_timestamp', '', '{"auto_drop": true}')"#);
    ann.wait_for_result(
        "TABLE fired ORDER BY name",
        "at_commit|ann\nat_statement|ann",
    );
}

#[test]
fn a_trigger_function_keeps_its_set_and_security_clauses_and_leaks_no_setting() {
    let server = start_server_with_workers("");
    let (mut admin, mut ann) = (server.connect_as_superuser(), server.create_role("ann"));
    admin.execute(
        "GRANT CREATE ON SCHEMA public TO ann; GRANT ALL ON ALL TABLES IN SCHEMA cron TO ann;
         CREATE SCHEMA app; CREATE TABLE app.observed (setting text);
         CREATE FUNCTION app.record_call() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = app
             AS $$BEGIN INSERT INTO observed VALUES (current_setting('work_mem')); RETURN NULL; END$$;
         CREATE TRIGGER record_call AFTER INSERT ON cron.job_run_details FOR EACH ROW EXECUTE FUNCTION app.record_call()",
    );
    ann.execute(
        "CREATE TABLE alert (role_name text DEFAULT current_user);
         CREATE FUNCTION change_setting() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$BEGIN
             INSERT INTO alert DEFAULT VALUES; SET work_mem = '77MB'; RETURN NULL; END$$;
         CREATE TRIGGER change_setting AFTER UPDATE ON cron.job_run_details FOR EACH ROW EXECUTE FUNCTION change_setting();
         CREATE DOMAIN checked AS text",
    );
    admin.schedule_job_with_options("job", "50 ms", "SELECT", r#"{"max_runs": 3}"#);
    admin.wait_for_run_count(3, "status = 'succeeded'");
    admin.assert_query_eq("SELECT DISTINCT setting FROM app.observed", "4MB");
    admin.assert_query_eq("SELECT DISTINCT role_name FROM alert", "ann");
    // The CHECK constraint of a domain can call any function, so a cast in WHEN needs a superuser.
    ann.assert_error(
        "CREATE TRIGGER with_cast AFTER UPDATE ON cron.job_run_details FOR EACH ROW
         WHEN (new.status::checked IS NOT NULL) EXECUTE FUNCTION change_setting()",
        "42501",
        "must be superuser",
    );
    let forged_update = "UPDATE cron.job_run_details SET first_runid = 1";
    ann.assert_error(forged_update, "42501", "permission denied");
}

#[test]
fn a_function_in_an_index_leaves_the_search_path_pinned() {
    let (_server, mut db) = start_server_with_fixtures("");
    db.execute(
        "CREATE FUNCTION size(text) RETURNS integer LANGUAGE plpgsql IMMUTABLE
             AS 'BEGIN RETURN length($1); END';
         CREATE INDEX ON cron.run_queue (size(command));
         ALTER TABLE cron.job_run_details ADD path text DEFAULT current_setting('search_path')",
    );
    db.wait_for_scheduler_cycle();
    db.wait_for_logged_timed_runs();
    assert_eq!(
        db.query_text("SELECT DISTINCT path FROM cron.job_run_details"),
        "pg_catalog, pg_temp"
    );
}

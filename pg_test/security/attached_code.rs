//! Code that a role attaches to the extension's tables gains no privileges, even with every grant.

use chime_harness::{ONE_ROW_OUTCOME, Server, Session, start_server_with_workers};

/// `record_user()` belongs to the superuser, and `record_user_of_bob()` to bob.
const CREATE_FUNCTIONS_SQL: &str = "
    GRANT ALL ON SCHEMA public, cron TO ann; GRANT ALL ON ALL TABLES IN SCHEMA cron TO ann;
    CREATE TABLE fired (trigger_name text, role_name text DEFAULT current_user);
    GRANT ALL ON fired TO PUBLIC;
    CREATE FUNCTION record_user() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO public.fired VALUES (TG_NAME); RETURN OLD; END';
    CREATE FUNCTION record_user_of_bob() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO public.fired VALUES (TG_NAME); RETURN OLD; END';
    CREATE ROLE bob; ALTER FUNCTION record_user_of_bob OWNER TO bob";
const ONE_OFF_SQL: &str = r#"cron.schedule('once', 'at now()', '', '{"auto_drop": true}')"#;

fn start_server_with_functions() -> (Server, Session, Session) {
    let server = start_server_with_workers("");
    let (mut admin, ann) = (server.connect_as_superuser(), server.create_role("ann"));
    admin.execute(CREATE_FUNCTIONS_SQL);
    (server, admin, ann)
}

#[test]
fn a_trigger_name_with_no_unicode_equivalent_is_checked_too() {
    let server = start_server_with_workers("");
    server.create_role("ann");
    let mut admin = server.create_database_with_encoding("windows", "WIN1252");
    admin.execute("GRANT ALL ON SCHEMA public, cron TO ann; GRANT ALL ON cron.job TO ann");
    let mut ann = server.connect("windows", "ann");
    ann.execute(
        r"CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
          DO $$BEGIN
              EXECUTE format('CREATE TRIGGER %I BEFORE INSERT ON cron.job FOR EACH ROW EXECUTE FUNCTION keep()', E'z\x81');
          EXCEPTION WHEN insufficient_privilege THEN NULL;
          END$$",
    );
    admin.assert_query_eq(
        "SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'z%'",
        "0",
    );
}

#[test]
fn names_with_no_unicode_equivalent_stay_distinct() {
    let server = start_server_with_workers("");
    let mut db = server.create_database_with_encoding("windows", "WIN1252");
    db.execute(
        r"SELECT cron.schedule(E'j\x81', E'on e\x81', ''), cron.schedule(E'j\x8d', E'on e\x8d', '');
          SELECT cron.schedule('follower', E'after j\x81', '')",
    );
    db.assert_query_eq(r"SELECT jobid FROM cron.job WHERE jobname = E'j\x8d'", "2");
    db.assert_query_eq(r"SELECT cron.emit(E'e\x81'), cron.emit('e???')", "1|0");
    db.wait_for_result(
        "SELECT run_count FROM cron.job_status ORDER BY jobid",
        "1\n0\n1",
    );
}

#[test]
fn a_role_cannot_attach_the_function_of_another_role_to_our_tables() {
    let (_server, mut admin, mut ann) = start_server_with_functions();
    admin.execute(
        "CREATE FUNCTION check_text(text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN true; END';
         CREATE FUNCTION run_as_definer() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'",
    );
    ann.execute(
        "CREATE FUNCTION do_nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'",
    );
    let create = "CREATE OR REPLACE TRIGGER t AFTER UPDATE ON cron.job_run_details FOR EACH ROW";
    ann.execute(&format!("{create} EXECUTE FUNCTION do_nothing()"));
    ann.execute(&format!("{create} EXECUTE FUNCTION run_as_definer()"));
    for action in [
        "EXECUTE FUNCTION record_user()",
        "EXECUTE FUNCTION record_user_of_bob()",
        "WHEN (check_text(new.status)) EXECUTE FUNCTION do_nothing()",
    ] {
        ann.assert_error(&format!("{create} {action}"), "42501", "role's own");
    }
    for table in ["run_queue", "run_result", "job_state"] {
        let sql = format!("CREATE TABLE child (id bigint REFERENCES cron.{table})");
        ann.assert_error(&sql, "42501", "foreign key");
    }
}

#[test]
fn triggers_that_a_cascade_reaches_run_as_the_owner_of_their_table() {
    let (_server, mut admin, mut ann) = start_server_with_functions();
    ann.execute(
        "CREATE TABLE child (jobid bigint REFERENCES cron.job ON DELETE CASCADE);
         CREATE TRIGGER after_row AFTER DELETE ON child FOR EACH ROW EXECUTE FUNCTION record_user();
         CREATE TRIGGER after_statement AFTER DELETE ON child EXECUTE FUNCTION record_user_of_bob();
         CREATE TRIGGER before_row BEFORE DELETE ON child FOR EACH ROW EXECUTE FUNCTION record_user_of_bob()",
    );
    ann.execute("INSERT INTO child SELECT cron.schedule('job', 'manual', ''); SELECT cron.unschedule('job')");
    ann.execute(&format!("INSERT INTO child SELECT {ONE_OFF_SQL}"));
    admin.wait_for_result("SELECT count(*) FROM fired", "6");
    admin.assert_query_eq("SELECT DISTINCT role_name FROM fired", "ann");
}

#[test]
fn a_trigger_cannot_be_deferred_to_the_commit_of_the_scheduler() {
    let (server, mut admin, mut ann) = start_server_with_functions();
    ann.execute(
        "CREATE TABLE child (jobid bigint REFERENCES cron.job ON DELETE CASCADE);
         CREATE FUNCTION defer_all() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN SET CONSTRAINTS ALL DEFERRED; RETURN OLD; END';
         CREATE TRIGGER defer_all BEFORE DELETE ON child FOR EACH ROW EXECUTE FUNCTION defer_all();
         CREATE CONSTRAINT TRIGGER at_commit AFTER DELETE ON child DEFERRABLE
             FOR EACH ROW EXECUTE FUNCTION record_user()",
    );
    ann.execute(&format!("INSERT INTO child SELECT {ONE_OFF_SQL}"));
    server.wait_for_log("could not be dropped");
    assert_eq!(admin.submit_and_wait("SELECT 1"), ONE_ROW_OUTCOME);
    admin.assert_query_eq("TABLE fired", "");
}

#[test]
fn the_purge_reads_a_referencing_table_as_its_owner_under_a_lock() {
    let (server, mut admin, mut ann) = start_server_with_functions();
    server.reload_setting("cron.history_retention", "0");
    admin.execute(
        "INSERT INTO cron.job_run_details (username, status, end_time)
         SELECT 'ann', 'succeeded', now() - interval '40 days' FROM generate_series(1, 3)",
    );
    ann.execute(
        "CREATE TABLE child (runid integer REFERENCES cron.job_run_details ON DELETE CASCADE);
         INSERT INTO child VALUES (2);
         ALTER TABLE child ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         CREATE SEQUENCE view_reads",
    );
    // The name passes to a view at the moment when the scheduler waits for the table.
    ann.execute("BEGIN; LOCK child");
    server.reload_setting("cron.history_retention", "30d");
    admin.wait_until_true(
        "EXISTS (SELECT FROM pg_locks WHERE relation = 'child'::regclass AND NOT granted)",
    );
    ann.execute(
        "ALTER TABLE child RENAME TO renamed;
         CREATE VIEW child AS SELECT nextval('view_reads') - 100 AS runid; COMMIT",
    );
    admin.wait_for_result("SELECT runid FROM cron.job_run_details", "2");
    admin.assert_query_eq("SELECT is_called FROM view_reads", "f");
}

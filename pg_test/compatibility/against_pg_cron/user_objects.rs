//! User-defined objects that depend on pg_cron's tables.

use chime_harness::assert_contains_all;

use super::{dump_database, restart_with_pg_chime, start_pg_cron_server};

const CREATE_USER_OBJECTS_SQL: &str = "
    SELECT cron.schedule('tick', '0 0 1 1 *', 'SELECT 1');
    CREATE INDEX by_start ON cron.job_run_details (start_time) WHERE status = 'failed';
    COMMENT ON INDEX cron.by_start IS 'for alerts';
    ALTER TABLE cron.job ADD CONSTRAINT no_drop CHECK (command !~ 'DROP');
    ALTER TABLE cron.job_run_details ADD CONSTRAINT of_job FOREIGN KEY (jobid) REFERENCES cron.job ON DELETE CASCADE,
        SET (autovacuum_enabled = off);
    CREATE STATISTICS job_status_statistics ON jobid, status FROM cron.job_run_details;
    CREATE TABLE \"Job notes\" (jobid bigint REFERENCES cron.job ON DELETE CASCADE);
    INSERT INTO \"Job notes\" VALUES (1);
    CREATE TABLE cron.audit (id serial, status text);
    CREATE FUNCTION cron.log_status() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO cron.audit (status) VALUES (NEW.status); RETURN NULL; END';
    INSERT INTO cron.job_run_details (jobid, status) VALUES (1, 'failed');
    CREATE TRIGGER audit_status AFTER INSERT OR UPDATE ON cron.job_run_details FOR EACH ROW EXECUTE FUNCTION cron.log_status();
    CREATE TRIGGER off AFTER INSERT ON cron.job FOR EACH ROW EXECUTE FUNCTION cron.log_status();
    ALTER TABLE cron.job DISABLE TRIGGER off;
    CREATE POLICY read_all ON cron.job FOR SELECT TO ann USING (true);
    CREATE VIEW jobs WITH (security_barrier) AS SELECT * FROM cron.job;
    CREATE VIEW cron.runs AS SELECT jobname, status FROM cron.job JOIN cron.job_run_details USING (jobid);
    CREATE VIEW job_names AS SELECT jobname FROM jobs;
    GRANT SELECT ON jobs TO ann;
    CREATE FUNCTION job_count() RETURNS bigint RETURN (SELECT count(*) FROM cron.job);
    CREATE FUNCTION drop_job(id bigint) RETURNS boolean RETURN cron.unschedule(id);
    ALTER DEFAULT PRIVILEGES IN SCHEMA cron GRANT SELECT ON TABLES TO ann";

#[test]
fn user_objects_are_migrated_and_reported() {
    let server = start_pg_cron_server();
    server.create_role("ann");
    server
        .connect_as_superuser()
        .execute(CREATE_USER_OBJECTS_SQL);
    restart_with_pg_chime(&server, "");
    assert_contains_all(
        &server.migrate_from_pg_cron().unwrap(),
        &[
            "index cron.by_start",
            "constraint no_drop",
            "constraint of_job",
            "public.job_status_statistics",
            "\"Job notes\"",
            "table cron.audit",
            "function cron.log_status()",
            "trigger audit_status",
            "policy read_all",
            "view public.jobs",
            "view cron.runs",
            "function public.job_count()",
            "default privileges",
        ],
    );

    let mut admin = server.connect_as_superuser();
    assert_eq!(
        admin.query_text(
            "SELECT obj_description('cron.by_start'::regclass), job_count(), (TABLE job_names),
                 (SELECT status FROM cron.runs), (SELECT count(*) FROM cron.audit),
                 (SELECT reloptions FROM pg_class WHERE relname = 'jobs'),
                 (SELECT reloptions FROM pg_class WHERE relname = 'job_run_details'),
                 (SELECT tgenabled FROM pg_trigger WHERE tgname = 'off'),
                 (SELECT stxrelid::regclass FROM pg_statistic_ext),
                 (SELECT defaclnamespace::regnamespace FROM pg_default_acl)"
        ),
        "for alerts|1|tick|failed|0|{security_barrier=true}|{autovacuum_enabled=off}|D|cron.job_run_details|cron"
    );
    let mut ann = server.connect("postgres", "ann");
    assert_eq!(
        ann.query_text("SELECT jobid FROM cron.job JOIN jobs USING (jobid)"),
        "1"
    );
    admin.execute("SELECT cron.run_now(1)");
    admin.wait_until_true("EXISTS (SELECT FROM cron.audit WHERE status = 'succeeded')");
    admin.execute("SELECT drop_job(1)");
    assert_eq!(admin.query_text("TABLE \"Job notes\""), "");
    assert_eq!(admin.query_text("TABLE cron.job_run_details"), "");
    let error = admin.expect_error("SELECT cron.schedule('@daily', 'DROP TABLE t')");
    assert_eq!(error.constraint(), Some("no_drop"));
}

#[test]
fn unsupported_user_objects_abort_the_migration() {
    let server = start_pg_cron_server();
    server.create_role("ann");
    server
        .connect_as_superuser()
        .execute(CREATE_USER_OBJECTS_SQL);
    server.connect_as_superuser().execute(
        "CREATE MATERIALIZED VIEW summary AS SELECT count(*) FROM cron.job_run_details;
         CREATE FUNCTION all_jobs() RETURNS SETOF cron.job LANGUAGE sql AS 'TABLE cron.job';
         CREATE TABLE archive (run cron.job_run_details);
         CREATE TABLE child () INHERITS (cron.job_run_details);
         ALTER TABLE cron.job ADD team text;
         CREATE VIEW cron.job_status AS SELECT 1;
         CREATE RULE notify_delete AS ON DELETE TO cron.job_run_details DO ALSO NOTIFY deleted;
         CREATE PUBLICATION job_changes FOR TABLE cron.job;
         CREATE TABLE checked (id bigint CONSTRAINT regclass_check CHECK (id <> 'cron.job'::regclass::bigint));
         CREATE TABLE extension_member ();
         ALTER EXTENSION pg_cron ADD TABLE extension_member;
         CREATE FUNCTION dependent_function() RETURNS integer RETURN 1;
         ALTER FUNCTION dependent_function DEPENDS ON EXTENSION pg_cron;
         CREATE FUNCTION edit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
         ALTER FUNCTION edit OWNER TO ann;
         CREATE TRIGGER before_insert BEFORE INSERT ON cron.job FOR EACH ROW EXECUTE FUNCTION edit()",
    );
    restart_with_pg_chime(&server, "");
    let before = dump_database(&server);
    let error = server.migrate_from_pg_cron().unwrap_err();
    assert_contains_all(
        &error,
        &[
            "nothing was changed",
            "materialized view public.summary",
            "function public.all_jobs()",
            "column run of table public.archive",
            "table public.child",
            "column team of table cron.job",
            "view cron.job_status",
            "rule notify_delete",
            "constraint regclass_check",
            "publication job_changes",
            "table public.extension_member",
            "function public.dependent_function()",
            "trigger before_insert",
        ],
    );
    assert!(!error.contains("by_start"), "{error}");
    assert_eq!(dump_database(&server), before);
}

#[test]
fn uncommon_user_objects_and_modified_policies_are_preserved() {
    let server = start_pg_cron_server();
    server
        .create_role("ann")
        .execute("SELECT cron.schedule('a', '@daily', 'SELECT')");
    server
        .create_role("bob")
        .execute("SELECT cron.schedule('b', '@daily', 'SELECT')");
    server.connect_as_superuser().execute(
        "ALTER TABLE cron.job ADD CONSTRAINT one_name UNIQUE (jobname),
             ADD CONSTRAINT distinct_names EXCLUDE (lower(jobname) WITH =), REPLICA IDENTITY FULL;
         COMMENT ON CONSTRAINT one_name ON cron.job IS 'kept';
         CREATE TABLE parts (job name REFERENCES cron.job (jobname)) PARTITION BY LIST (job);
         CREATE TABLE part PARTITION OF parts DEFAULT;
         INSERT INTO parts VALUES ('a');
         CREATE POLICY known_jobs ON parts USING (job IN (SELECT jobname FROM cron.job));
         CREATE FUNCTION no_op() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE CONSTRAINT TRIGGER deferred_check AFTER INSERT ON cron.job DEFERRABLE FOR EACH ROW EXECUTE FUNCTION no_op();
         CREATE TYPE cron.pair AS (a integer);
         CREATE TABLE cron.log (at date) PARTITION BY RANGE (at);
         CREATE TABLE cron.log_default PARTITION OF cron.log DEFAULT PARTITION BY RANGE (at);
         ALTER POLICY cron_job_policy ON cron.job USING (jobname = 'b');
         DROP POLICY cron_job_run_details_policy ON cron.job_run_details;
         INSERT INTO cron.job_run_details (username, status) VALUES ('ann', 'succeeded');
         CREATE PUBLICATION everything FOR ALL TABLES",
    );
    restart_with_pg_chime(&server, "");
    assert_contains_all(
        &server.migrate_from_pg_cron().unwrap(),
        &[
            "distinct_names",
            "policy known_jobs",
            "trigger deferred_check",
            "type cron.pair",
            "cron.log_default",
            "publication everything",
        ],
    );
    let mut ann = server.connect("postgres", "ann");
    assert_eq!(ann.query_text("SELECT jobname FROM cron.job"), "b");
    assert_eq!(ann.query_text("TABLE cron.job_run_details"), "");
    let mut admin = server.connect_as_superuser();
    let comment_query = "SELECT obj_description(oid, 'pg_constraint') FROM pg_constraint WHERE conname = 'one_name'";
    assert_eq!(admin.query_text(comment_query), "kept");
    assert_contains_all(
        admin.expect_error("SELECT cron.unschedule(1)").message(),
        &["foreign key"],
    );
}

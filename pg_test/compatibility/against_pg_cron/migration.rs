//! The data and privileges that the migration script preserves, and the problems that it reports.

use chime_harness::{assert_contains_all, get_project_path};

use super::{dump_database, emulate_pg_cron_version, restart_with_pg_chime, start_pg_cron_server};

const JOBS_QUERY: &str =
    "SELECT jobid, schedule, command, nodename, nodeport, database, username, active, jobname
    FROM cron.job ORDER BY jobid";
const RUNS_QUERY: &str =
    "SELECT jobid, runid, job_pid, database, username, command, status, return_message,
    start_time, end_time FROM cron.job_run_details WHERE runid = 10";

fn assert_migration_preserves_data(version: Option<&str>) {
    let server = start_pg_cron_server();
    if let Some(version) = version {
        emulate_pg_cron_version(&server, version);
    }
    server
        .create_role("ann")
        .execute("SELECT cron.schedule('it''s ann''s', '0 3 * * *', 'SELECT current_user')");
    server.create_role("bob");
    let mut admin = server.connect_as_superuser();
    admin.execute(
        "SELECT cron.schedule('0  4 * * SUN', 'VACUUM');
         SELECT cron.schedule_in_database('off', '@daily', 'SELECT 1', 'template1', 'bob', false);
         SELECT cron.unschedule(cron.schedule('@daily', 'SELECT 1'));
         INSERT INTO cron.job_run_details VALUES
             (1, 10, 7, 'postgres', 'ann', 'SELECT 1', 'succeeded', '1 row', '2020-01-01 03:00', '2020-01-01 03:01'),
             (1, 11, 7, 'postgres', 'ann', 'SELECT 1', 'failed', 'ERROR:  no', '2020-01-02', '2020-01-02'),
             (1, 12, 7, 'postgres', 'ann', 'SELECT 1', 'failed', 'server restarted', '2020-01-03', NULL),
             (1, 13, 7, 'postgres', 'ann', 'SELECT 1', 'sending', NULL, '2020-01-04', NULL),
             (9, 14, NULL, 'postgres', 'ann', 'SELECT 1', 'connecting', NULL, NULL, NULL);
         SELECT setval('cron.runid_seq', 50);
         GRANT UPDATE (active) ON cron.job TO bob WITH GRANT OPTION;
         GRANT USAGE ON cron.jobid_seq TO bob;
         GRANT EXECUTE ON FUNCTION cron.alter_job TO ann;
         REVOKE DELETE ON cron.job_run_details FROM PUBLIC;
         REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA cron FROM PUBLIC;
         GRANT EXECUTE ON FUNCTION cron.schedule(text, text, text) TO ann",
    );
    let before = (admin.query_text(JOBS_QUERY), admin.query_text(RUNS_QUERY));
    restart_with_pg_chime(&server, "");

    let report = server.migrate_from_pg_cron().unwrap();
    assert_contains_all(
        &report,
        &[
            "moved 3 jobs and 5 runs",
            "SET cron.history_retention = '30d'",
        ],
    );
    assert!(
        !report.contains("WARNING") && !report.contains("carried over"),
        "{report}"
    );
    let mut admin = server.connect_as_superuser();
    assert_eq!(
        (admin.query_text(JOBS_QUERY), admin.query_text(RUNS_QUERY)),
        before
    );
    assert_eq!(
        admin.query_text(
            "SELECT status, return_message, failure, end_time IS NOT NULL
             FROM cron.job_run_details WHERE runid BETWEEN 11 AND 14 ORDER BY runid"
        ),
        format!(
            "failed|ERROR:  no|error|t{}",
            "\nfailed|server restarted|interrupted|t".repeat(3)
        )
    );
    assert_eq!(admin.query_text("SHOW cron.history_retention"), "0");
    assert_eq!(
        admin.query_text("SELECT nspname FROM pg_namespace WHERE nspname ~ 'cron'"),
        "cron"
    );
    assert_eq!(
        admin.query_text(
            "SELECT has_column_privilege('bob', 'cron.job', 'active', 'UPDATE WITH GRANT OPTION'),
                 has_sequence_privilege('bob', 'cron.jobid_seq', 'USAGE'),
                 has_column_privilege('bob', 'cron.job', 'command', 'UPDATE'),
                 has_table_privilege('bob', 'cron.job_run_details', 'DELETE'),
                 has_function_privilege('bob', 'cron.unschedule(text)', 'EXECUTE'),
                 has_function_privilege('bob', 'cron.submit(text, jsonb)', 'EXECUTE')"
        ),
        "t|t|f|f|f|f"
    );

    let mut ann = server.connect("postgres", "ann");
    assert_eq!(ann.query_text("SELECT jobid FROM cron.job"), "1");
    assert_eq!(
        ann.query_i64("SELECT cron.schedule('new', '@daily', 'SELECT')"),
        5
    );
    ann.execute("SELECT cron.alter_job(1, '1 second')");
    ann.wait_until_true(
        "EXISTS (SELECT FROM cron.job_run_details WHERE runid > 50 AND status = 'succeeded')",
    );
    assert_eq!(
        ann.query_i64("SELECT count(*) FROM cron.job_run_details WHERE runid <= 50"),
        5
    );

    let repeat_error = server.migrate_from_pg_cron().unwrap_err();
    assert_contains_all(&repeat_error, &["already uses pg_chime"]);
    assert_eq!(admin.query_i64("SELECT count(*) FROM cron.job"), 4);

    admin.execute("ALTER DATABASE postgres SET cron.history_retention = '30d'");
    admin.wait_until_true("NOT EXISTS (SELECT FROM cron.job_run_details WHERE runid = 10)");
}

#[test]
fn preserves_data_and_privileges_from_1_4() {
    assert_migration_preserves_data(None);
}

#[test]
fn preserves_data_and_privileges_from_1_6() {
    assert_migration_preserves_data(Some("1.6"));
}

#[test]
fn fails_without_the_library_a_superuser_or_a_supported_version() {
    let server = start_pg_cron_server();
    server.create_role("ann");
    let before = dump_database(&server);
    let error = server.migrate_from_pg_cron().unwrap_err();
    assert_contains_all(
        &error,
        &["pg_chime is not loaded", "shared_preload_libraries"],
    );
    restart_with_pg_chime(&server, "");
    let error = server.run_psql_script(&["-U", "ann"], &get_project_path("sql/from_pg_cron.sql"));
    assert_contains_all(&error.unwrap_err(), &["must be superuser"]);
    assert_eq!(dump_database(&server), before);

    let set_version = |version: &str| {
        server.connect_as_superuser().query_text(&format!(
            "UPDATE pg_extension SET extversion = '{version}' WHERE extname = 'pg_cron'"
        ))
    };
    set_version("1.3");
    assert_contains_all(
        &server.migrate_from_pg_cron().unwrap_err(),
        &["version 1.3"],
    );
    set_version("1.4");
    assert_contains_all(&server.migrate_from_pg_cron().unwrap(), &["moved 0 jobs"]);
    assert_eq!(
        server
            .connect_as_superuser()
            .query_i64("SELECT cron.schedule('@daily', 'SELECT')"),
        1
    );
}

#[test]
fn reports_jobs_and_settings_whose_behavior_changes() {
    let server = start_pg_cron_server();
    server.connect_as_superuser().execute(
        "INSERT INTO cron.job (jobname, schedule, command, nodename, nodeport, database, username) VALUES
             ('port', '0 0 1 1 *', 'SELECT', 'localhost', 5433, 'postgres', 'postgres'),
             ('host', '0 0 1 1 *', 'SELECT', 'other.invalid', 5432, 'postgres', 'postgres'),
             ('orphan', '0 0 1 1 *', 'SELECT', 'localhost', 5432, 'missing_database', 'missing_role'),
             ('boot', '@reboot', 'SELECT', 'localhost', 5432, 'postgres', 'postgres');
         INSERT INTO cron.job_run_details (runid, status, start_time, end_time)
         SELECT 100 + n, 'succeeded', at, at + '1 minute'
         FROM generate_series(0, 17) n, LATERAL (SELECT timestamptz '2020-01-01' + n / 6 * interval '1 minute') t(at)",
    );
    restart_with_pg_chime(
        &server,
        "cron.use_background_workers = off\ncron.timezone = 'Asia/Tokyo'",
    );
    assert_contains_all(
        &server.migrate_from_pg_cron().unwrap(),
        &[
            "job 1 (port) is aimed at another server",
            "job 2 (host) is aimed at another server",
            "job 3 (orphan) cannot run: the role missing_role",
            "job 3 (orphan) cannot run: the database missing_database",
            "cron.timezone is Asia/Tokyo",
            "up to 6 jobs have run at once, and max_worker_processes = 8 leaves room for 4; raise it to at least 10",
        ],
    );
    let mut admin = server.connect_as_superuser();
    let outcomes_query =
        "SELECT jobid, status FROM cron.job_run_details WHERE runid > 117 ORDER BY runid";
    admin.execute("SELECT cron.run_now(1)");
    admin.wait_for_result(outcomes_query, "4|succeeded\n1|failed");
    admin.execute("UPDATE cron.job SET nodename = DEFAULT, nodeport = DEFAULT WHERE jobid = 1");
    admin.execute("CALL cron.wait(cron.run_now(1))");
}

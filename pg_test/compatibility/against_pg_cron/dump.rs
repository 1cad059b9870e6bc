//! pg_cron databases on a server that has the alias extension instead of pg_cron.

use chime_harness::{Installation, Server, assert_contains, get_project_path};

use super::{restart_with_pg_chime, start_pg_cron_server};

#[test]
fn a_plain_dump_restores_and_its_jobs_run() {
    let old_server = start_pg_cron_server();
    old_server
        .create_role("ann")
        .execute("SELECT cron.schedule('tick', '* * * * *', 'INSERT INTO ticks DEFAULT VALUES')");
    old_server.connect_as_superuser().execute(
        "CREATE TABLE ticks (role_name text DEFAULT current_user);
         GRANT INSERT ON ticks TO ann;
         GRANT ALL ON ALL TABLES IN SCHEMA cron TO ann;
         GRANT ALL ON ALL SEQUENCES IN SCHEMA cron TO ann;
         GRANT ALL ON ALL FUNCTIONS IN SCHEMA cron TO ann;
         CREATE VIEW names AS SELECT jobid, jobname FROM cron.job;
         INSERT INTO cron.job_run_details (jobid, runid, username, status) VALUES (1, 70, 'ann', 'succeeded');
         SELECT setval('cron.runid_seq', 70)",
    );
    old_server.run_program("pg_dump", &["--file=dump.sql"]);

    let installation = Installation::create_with_alias();
    let new_server = installation.start_server();
    new_server
        .connect_as_superuser()
        .execute("CREATE ROLE ann LOGIN");
    let dump_file = old_server.directory().join("dump.sql");
    new_server
        .run_psql_script(&["-v", "ON_ERROR_STOP=1"], &dump_file)
        .unwrap();

    let mut admin = new_server.connect_as_superuser();
    admin.wait_until_true("EXISTS (SELECT FROM cron.job_state)");
    new_server.move_clock_to(&admin.query_text("SELECT now() + '1 minute'"));
    admin.wait_until_true("EXISTS (SELECT FROM ticks WHERE role_name = 'ann')");
    assert_eq!(admin.query_text("SELECT * FROM names"), "1|tick");
    let mut ann = new_server.connect("postgres", "ann");
    ann.wait_until_true("EXISTS (SELECT FROM cron.job_run_details WHERE runid > 70)");
    ann.execute("SELECT cron.alter_job(1, active => false)");
    assert_eq!(ann.query_i64("SELECT cron.schedule('@daily', 'SELECT')"), 2);
}

#[test]
fn the_migration_needs_no_pg_cron_files_and_creates_the_alias() {
    let old_server = start_pg_cron_server();
    old_server
        .connect_as_superuser()
        .execute("SELECT cron.schedule('@daily', 'SELECT')");
    restart_with_pg_chime(&old_server, "");
    old_server.stop("fast");

    let installation = Installation::create_with_alias();
    let new_server = Server::initialize_from(&installation.bindir);
    std::fs::remove_dir_all(new_server.data_directory()).unwrap();
    std::fs::rename(old_server.data_directory(), new_server.data_directory()).unwrap();
    new_server.configure_socket();
    new_server.start();
    new_server.migrate_from_pg_cron().unwrap();
    let state_query = "SELECT extversion, (SELECT count(*) FROM cron.job) FROM pg_extension WHERE extname = 'pg_cron'";
    assert_eq!(
        new_server.connect_as_superuser().query_text(state_query),
        "1.6|1"
    );
}

#[test]
fn no_move_or_restore_purges_the_history_that_pg_cron_kept() {
    let old_server = start_pg_cron_server();
    old_server.connect_as_superuser().execute(
        "INSERT INTO cron.job_run_details (jobid, username, command, status, end_time)
         SELECT 1, 'postgres', 'old', 'succeeded', now() - n * interval '1 day' FROM generate_series(1, 366) n",
    );
    old_server.run_program("pg_dump", &["--file=before.sql"]);
    restart_with_pg_chime(&old_server, "cron.timezone = '+8'");
    // The dump is made before the script's session ends, and so before any scheduler has run.
    let pg_dump = Server::get_default_bindir().join("pg_dump");
    let dump_command = format!("-c\\! {} --file=after.sql", pg_dump.display());
    let script = get_project_path("sql/from_pg_cron.sql");
    let messages = old_server.run_psql_script(&[&dump_command], &script);
    assert_contains(&messages.unwrap(), "WEST of Greenwich");

    let installation = Installation::create_with_alias();
    for dump in ["before.sql", "after.sql"] {
        let new_server = installation.start_server();
        let dump_file = old_server.directory().join(dump);
        new_server
            .run_psql_script(&["-v", "ON_ERROR_STOP=1"], &dump_file)
            .unwrap();
        let mut admin = new_server.connect_as_superuser();
        admin.wait_for_timed_runs();
        admin.assert_query_eq(
            "SELECT count(*) FROM cron.job_run_details WHERE command = 'old'",
            "366",
        );
    }
}

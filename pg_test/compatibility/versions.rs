//! Consistency between the library, the sources in `sql/schema` and the released scripts.

use std::collections::BTreeSet;
use std::fs;

use chime_harness::{
    Installation, Server, Session, assert_contains_all, get_project_path, list_file_names,
};

const FIRST_RELEASE: &str = "0.1.0";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Returns a line for each property of the extension's objects, without OIDs.
const CATALOG_QUERY: &str = include_str!("catalog.sql");

/// Returns the lines of `CATALOG_QUERY` after `statements`, which are then rolled back.
fn describe_catalog_after(admin: &mut Session, statements: &str) -> BTreeSet<String> {
    admin.execute(&format!("BEGIN; {statements}"));
    let description = admin.query_text(CATALOG_QUERY);
    admin.execute("ROLLBACK");
    description.lines().map(str::to_owned).collect()
}

#[test]
fn the_released_scripts_produce_the_schema_of_the_sources_in_own_installation() {
    let installation = Installation::create();
    let read_project_file = |path: &str| fs::read_to_string(get_project_path(path)).unwrap();
    installation.write_extension_file("pg_chime.control", &read_project_file("pg_chime.control"));
    for name in list_file_names(&get_project_path("sql"), "pg_chime--") {
        installation.write_extension_file(&name, &read_project_file(&format!("sql/{name}")));
    }
    let sources: String = list_file_names(&get_project_path("sql/schema"), "")
        .iter()
        .filter(|name| name.ends_with(".sql"))
        .map(|name| read_project_file(&format!("sql/schema/{name}")))
        .collect();
    let server = installation.start_server();
    let mut admin = server.connect_as_superuser();
    let upgraded = describe_catalog_after(
        &mut admin,
        &format!(
            "CREATE EXTENSION pg_chime VERSION '{FIRST_RELEASE}'; ALTER EXTENSION pg_chime UPDATE TO '{VERSION}'"
        ),
    );
    assert_eq!(
        describe_catalog_after(&mut admin, "CREATE EXTENSION pg_chime"),
        upgraded
    );

    let mut compute_drift_with = |change: &str| {
        installation.write_extension_file("pg_chime--sources.sql", &format!("{sources}\n{change}"));
        let catalog =
            describe_catalog_after(&mut admin, "CREATE EXTENSION pg_chime VERSION sources");
        catalog
            .symmetric_difference(&upgraded)
            .cloned()
            .collect::<Vec<_>>()
    };
    let drift = compute_drift_with("-- A comment changes no object, so it causes no drift.");
    assert!(
        drift.is_empty(),
        "sql/schema needs an upgrade script for {drift:#?}"
    );

    for change in [
        "ALTER TABLE cron.job ADD extra integer",
        "ALTER TABLE cron.job ALTER active SET DEFAULT false",
        "ALTER TABLE cron.job ALTER command DROP NOT NULL",
        "ALTER TABLE cron.job ADD CHECK (jobid > 0)",
        "ALTER TABLE cron.job DISABLE ROW LEVEL SECURITY",
        "ALTER TABLE cron.job ENABLE TRIGGER chime_report",
        "ALTER TABLE cron.job_state SET (fillfactor = 71)",
        "CREATE INDEX ON cron.job (database)",
        "ALTER POLICY cron_job_policy ON cron.job USING (true)",
        "ALTER VIEW cron.job_status RESET (security_invoker)",
        "ALTER SEQUENCE cron.runid_seq CACHE 5",
        "ALTER FUNCTION cron.cancel CALLED ON NULL INPUT",
        "REVOKE EXECUTE ON FUNCTION cron.cancel FROM PUBLIC",
        "GRANT UPDATE (active) ON cron.job TO PUBLIC",
        "GRANT USAGE ON SCHEMA cron TO PUBLIC",
        "COMMENT ON COLUMN cron.job.active IS 'other'",
        "CREATE TYPE cron.extra AS ENUM ()",
        "SELECT pg_extension_config_dump('cron.job', 'WHERE active')",
    ] {
        assert!(
            !compute_drift_with(change).is_empty(),
            "no drift detected for: {change}"
        );
    }
}

#[test]
fn a_newer_library_runs_no_jobs_until_the_extension_is_updated() {
    let server = Server::new("");
    let mut admin = server.connect_as_superuser();
    let build_set_version_sql = |version: &str| {
        format!("UPDATE pg_extension SET extversion = '{version}' WHERE extname = 'pg_chime'")
    };
    admin.execute(
        "CREATE TABLE ticks (); SELECT cron.schedule('100 ms', 'INSERT INTO ticks DEFAULT VALUES')",
    );
    admin.wait_until_true("EXISTS (TABLE ticks)");
    admin.execute(&build_set_version_sql("0.0.9"));
    server.stop("fast");
    server.start();

    let expected_messages = ["version 0.0.9", "ALTER EXTENSION pg_chime UPDATE"];
    expected_messages
        .iter()
        .for_each(|text| server.wait_for_log(text));
    let mut admin = server.connect_as_superuser();
    let tick_count = admin.query_i64("SELECT count(*) FROM ticks");
    assert_contains_all(
        &admin.query_text("SELECT detail FROM cron.health() WHERE NOT ok"),
        &expected_messages,
    );
    let error = admin.expect_error("SELECT cron.schedule('@daily', 'SELECT')");
    assert_contains_all(&error.to_string(), &expected_messages);
    let mut other = server.create_database("other");
    other.execute(
        "CALL cron.wait(cron.submit('SELECT', jsonb_build_object('start_at', now() + '500 ms')))",
    );
    assert_eq!(admin.query_i64("SELECT count(*) FROM ticks"), tick_count);

    admin.execute(&build_set_version_sql(VERSION));
    admin.execute("ALTER EXTENSION pg_chime UPDATE");
    admin.wait_until_true(&format!("count(*) > {tick_count} FROM ticks"));
    admin.wait_until_true("bool_and(ok) FROM cron.health()");
}

#[test]
fn create_extension_without_preloading_names_the_required_setting() {
    let server = Server::initialize();
    server.configure("shared_preload_libraries = ''");
    server.start();
    let mut admin = server.connect_as_superuser();
    let error = admin.expect_error("CREATE EXTENSION pg_chime");
    assert_contains_all(
        error.hint().unwrap(),
        &["shared_preload_libraries = 'pg_chime'", "restart"],
    );
    assert_eq!(admin.query_text("SELECT to_regnamespace('cron')"), "");
}

#[test]
fn the_data_of_version_0_1_0_is_restored_and_upgraded_whole() {
    for is_upgrade in [false, true] {
        let server = Server::initialize();
        server.start();
        server.move_clock_to("2027-01-09");
        let mut db = server.connect_as_superuser();
        let version = if is_upgrade { "VERSION '0.1.0'" } else { "" };
        db.execute(&format!("CREATE EXTENSION pg_chime {version}"));
        db.create_fixtures();
        let mut ann = server.create_role("ann");
        if is_upgrade {
            // The library refuses to run its triggers on the old schema. The upgrade enables them.
            let statements = db.query_text(
                "SELECT format('ALTER TABLE %s DISABLE TRIGGER %I;', tgrelid::regclass, tgname)
                 FROM pg_trigger WHERE tgname ~ '^chime_'",
            );
            db.execute(&statements);
        }
        let dump = get_project_path("pg_test/compatibility/dump_0.1.0.sql");
        server
            .run_psql_script(&["-vON_ERROR_STOP=1"], &dump)
            .unwrap();
        db.execute("ALTER EXTENSION pg_chime UPDATE");

        ann.execute("SELECT cron.resume('right'), cron.resume('retried')");
        ann.wait_for_result(
            "SELECT command FROM cron.run_queue",
            "SELECT record_effect('delayed')",
        );
        ann.assert_query_eq(
            "SELECT label FROM effect ORDER BY 1",
            "join\nretried\nright",
        );
        ann.assert_query_eq(
            "SELECT sum(run_count), sum(failure_count) FROM cron.job_status",
            "5|0",
        );
        ann.wait_for_status(
            "root",
            "timezone, next_run",
            "Asia/Tokyo|2127-01-01 00:00:00+00",
        );
        ann.assert_query_eq(
            "SELECT weekdays, holidays FROM cron.calendar",
            "mon-sat|{2127-12-25}",
        );
    }
}

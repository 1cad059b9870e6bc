//! The alias extension named `pg_cron`, which installs pg_chime.

use std::fs;

use chime_harness::{Installation, assert_contains_all, install_pg_cron_alias};

#[test]
fn alias_script_overwrites_the_alias_but_not_the_real_pg_cron() {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("with space/extension");
    let control_file = directory.join("pg_cron.control");
    install_pg_cron_alias(&directory).unwrap();
    install_pg_cron_alias(&directory).unwrap();
    assert!(directory.join("pg_cron--alias.marker").exists());

    let real_control_text = "module_pathname = '$libdir/pg_cron'\n";
    fs::write(&control_file, real_control_text).unwrap();
    assert_contains_all(
        &install_pg_cron_alias(&directory).unwrap_err(),
        &["real pg_cron"],
    );
    assert_eq!(
        fs::read_to_string(&control_file).unwrap(),
        real_control_text
    );

    fs::remove_file(directory.join("pg_cron--alias.marker")).unwrap();
    install_pg_cron_alias(&directory).unwrap_err();
    assert!(!directory.join("pg_cron--alias.marker").exists());
}

#[test]
fn creating_the_alias_creates_pg_chime_in_own_installation() {
    let installation = Installation::create_with_alias();
    let server = installation.start_server();
    let error = server.migrate_from_pg_cron().unwrap_err();
    assert_contains_all(&error, &["pg_cron is not installed in the database"]);

    let mut admin = server.connect_as_superuser();
    for statement in [
        "CREATE EXTENSION pg_cron",
        "CREATE EXTENSION IF NOT EXISTS pg_cron",
        "CREATE EXTENSION IF NOT EXISTS pg_cron WITH SCHEMA pg_catalog",
        "CREATE EXTENSION IF NOT EXISTS pg_cron WITH SCHEMA public",
        "CREATE EXTENSION pg_cron CASCADE",
        "DO $$ BEGIN CREATE EXTENSION IF NOT EXISTS pg_cron; END $$",
        "CREATE EXTENSION pg_chime; CREATE EXTENSION pg_cron",
    ] {
        admin.execute(statement);
        admin.execute("CREATE EXTENSION IF NOT EXISTS pg_cron");
        let extensions_query =
            "SELECT extname FROM pg_extension WHERE extname LIKE 'pg_c%' ORDER BY 1";
        assert_eq!(
            admin.query_text(extensions_query),
            "pg_chime\npg_cron",
            "{statement}"
        );
        admin.execute("DROP EXTENSION pg_chime CASCADE");
    }

    admin.execute("CREATE EXTENSION pg_cron; SELECT cron.schedule('1 second', 'SELECT 1')");
    admin.wait_until_true("EXISTS (SELECT FROM cron.job_run_details WHERE status = 'succeeded')");
    let error = server.migrate_from_pg_cron().unwrap_err();
    assert_contains_all(&error, &["already uses pg_chime"]);
    for name in ["'a'", "'a'::text", "'a'::varchar", "'a'::name"] {
        admin.execute("SELECT cron.schedule('a', 'manual', 'SELECT')");
        assert_eq!(
            admin.query_text(&format!("SELECT cron.unschedule({name})")),
            "t"
        );
    }
    admin.execute("DROP EXTENSION pg_cron");
    assert_eq!(admin.query_i64("SELECT count(*) FROM cron.job"), 1);
}

//! Databases that are dropped, renamed, copied, restored and upgraded.

use chime_harness::{Server, Session, build_worker_from_clause, start_server_with_fixtures};

/// Creates the database `name` with a job that keeps a scheduler and an executor connected.
fn create_busy_database(server: &Server, name: &str) -> Session {
    let mut db = server.create_database(name);
    db.create_fixtures();
    db.schedule_effect_job("tick", "200 milliseconds", "{}");
    db.wait_for_effects("tick", 1);
    db
}

#[track_caller]
fn assert_keeps_running(db: &mut Session) {
    let tick_count = db.count_effects("tick");
    db.wait_for_effects("tick", tick_count + 2);
}

#[test]
fn idle_workers_do_not_block_rename_or_drop() {
    let (server, mut admin) = start_server_with_fixtures("");
    drop(create_busy_database(&server, "before"));
    admin.execute("ALTER DATABASE before RENAME TO after");
    let mut db = server.connect("after", "postgres");
    assert_keeps_running(&mut db);
    assert_eq!(db.query_text("SELECT database FROM cron.job"), "after");
    assert_eq!(db.get_status("tick", "failure_count"), "0");
    drop(db);
    admin.execute("DROP DATABASE after");

    admin.execute("CREATE DATABASE target");
    admin.execute(
        "SELECT cron.schedule_in_database('other_database', '200 milliseconds', 'SELECT 1', 'target')",
    );
    admin.wait_for_status("other_database", "last_status", "succeeded");
    admin.execute("DROP DATABASE target");
    admin.wait_for_status("other_database", "last_message ~ 'does not exist'", "t");
    admin.wait_for_result(
        &format!(
            "SELECT pid FROM {} AND datname <> 'postgres'",
            build_worker_from_clause("executor")
        ),
        "",
    );
}

#[test]
fn a_copy_under_another_name_is_held_until_adopted() {
    let (server, mut admin) = start_server_with_fixtures("");
    let mut original = create_busy_database(&server, "original");
    original.execute(
        "SELECT cron.schedule_in_database('other_database', '1 hour', 'SELECT 1', 'postgres')",
    );
    drop(original);
    admin.execute("CREATE DATABASE cloned TEMPLATE original");
    server.run_program("pg_dump", &["-Fc", "--file=dump", "original"]);
    admin.execute("CREATE DATABASE restored");
    server.run_program("pg_restore", &["--exit-on-error", "-drestored", "dump"]);
    let mut original = server.connect("original", "postgres");

    for name in ["cloned", "restored"] {
        let mut copy = server.connect(name, "postgres");
        let tick_count = copy.count_effects("tick");
        server.wait_for_log(&format!(
            "WARNING:  jobs in database \"{name}\" are waiting"
        ));
        assert_keeps_running(&mut original);
        assert_eq!(copy.count_effects("tick"), tick_count);
        assert_eq!(
            copy.query_text("SELECT DISTINCT state FROM cron.job_status"),
            "held"
        );
        assert_eq!(
            copy.query_text(
                "SELECT ok, detail ~ 'adopt' FROM cron.health() WHERE check_name = 'held'"
            ),
            "f|t"
        );

        copy.execute("SELECT cron.adopt()");
        assert_keeps_running(&mut copy);
        assert_eq!(
            copy.query_text("SELECT jobname, database, active FROM cron.job ORDER BY jobid"),
            format!("tick|{name}|t\nother_database|postgres|f")
        );
    }
    assert_eq!(
        original.query_text("SELECT count(*) - count(DISTINCT scheduled_time) FROM effect"),
        "0"
    );
    let error = server
        .create_role("plain")
        .expect_error("SELECT cron.adopt()");
    assert_eq!(error.code().code(), "42501");
}

/// Creates finished, paused and future jobs, history rows, and one queued run. Sets
/// `cron.max_running_jobs` to 0 so that the run stays queued.
fn populate_jobs(server: &Server, db: &mut Session) {
    db.execute("SELECT cron.set_calendar('office', 'mon-sat', '{2040-12-25}')");
    let options = r#"{"calendar": "office", "retries": 2, "timezone": "Asia/Tokyo"}"#;
    db.schedule_effect_job("interval", "every 7 days", options);
    db.schedule_effect_job("finished", "AT CURRENT_TIMESTAMP", "{}");
    db.schedule_effect_job("paused", "1 hour", "{}");
    db.execute("SELECT cron.pause('paused')");
    db.schedule_and_run("failed", "SELECT 1 / 0", "{}");
    server
        .create_role("alice")
        .schedule_effect_job("alice_job", "@yearly", "{}");
    db.wait_for_status("finished", "state", "finished");
    db.wait_for_empty_queue();
    server.reload_setting("cron.max_running_jobs", "0");
    db.execute("SELECT cron.submit($$SELECT record_effect('queued')$$)");
}

fn read_cron_tables(db: &mut Session) -> [String; 4] {
    [
        "SELECT jobid, schedule, command, database, username, active, jobname, options FROM cron.job",
        "SELECT * FROM cron.job_status",
        "SELECT * FROM cron.calendar",
        "SELECT * FROM cron.job_run_details WHERE jobid IS NOT NULL",
    ]
    .map(|query| db.query_text(&format!("{query} ORDER BY 1, 2")))
}

#[track_caller]
fn assert_state_preserved_and_jobs_run(db: &mut Session, before: &[String; 4]) {
    db.wait_for_empty_queue();
    assert_eq!(&read_cron_tables(db), before);
    db.wait_for_logged_timed_runs();
    assert_eq!(
        db.query_text("SELECT label FROM effect ORDER BY id"),
        "finished\nqueued"
    );
}

#[test]
fn dump_and_restore_preserve_all_state_and_start_no_run_early() {
    let (source, mut db) = start_server_with_fixtures("");
    populate_jobs(&source, &mut db);
    let before = read_cron_tables(&mut db);
    let target = Server::new("");
    let host_option = format!("--host={}", source.directory().display());
    target.run_program("pg_dump", &[&host_option, "-Fc", "--file=dump"]);
    target.run_program("pg_dump", &[&host_option, "--file=dump.sql"]);
    let mut template_session = target.connect("template1", "postgres");
    template_session.execute("CREATE ROLE alice LOGIN");

    let restores: [(&str, &[&str]); 4] = [
        ("pg_restore", &["--exit-on-error", "dump"]),
        ("pg_restore", &["--exit-on-error", "-j4", "dump"]),
        ("pg_restore", &["--single-transaction", "dump"]),
        // A slow restore, whose last statement fails if any run started during the restore.
        (
            "psql",
            &[
                "-vON_ERROR_STOP=1",
                "-fdump.sql",
                "-cSELECT pg_sleep(1)",
                "-cSELECT 1 / (count(*) = 1)::integer FROM public.effect",
            ],
        ),
    ];
    for (program, arguments) in restores {
        println!("{program} {arguments:?}");
        template_session.execute("DROP DATABASE postgres");
        template_session.execute("CREATE DATABASE postgres TEMPLATE template0");
        target.run_program(program, &[&["-dpostgres"], arguments].concat());
        assert_state_preserved_and_jobs_run(&mut target.connect_as_superuser(), &before);
    }
}

#[test]
fn pg_upgrade_preserves_all_state_and_starts_no_run_early() {
    let (old_server, mut db) = start_server_with_fixtures("");
    populate_jobs(&old_server, &mut db);
    let before = read_cron_tables(&mut db);
    old_server.stop("fast");
    old_server.configure("cron.max_running_jobs = 32");
    let new_server = Server::initialize();
    let (bindir, old_data, new_data) = (
        Server::get_default_bindir(),
        old_server.data_directory(),
        new_server.data_directory(),
    );
    let path_options = [("-b", &bindir), ("-d", &old_data), ("-D", &new_data)]
        .map(|(flag, path)| format!("{flag}{}", path.display()));
    new_server.run_program(
        "pg_upgrade",
        &[
            "--no-sync",
            &path_options[0],
            &path_options[1],
            &path_options[2],
        ],
    );
    new_server.start();
    let mut db = new_server.connect_as_superuser();
    assert_state_preserved_and_jobs_run(&mut db, &before);
    assert_eq!(
        db.query_text(
            "SELECT recorded_at > pg_postmaster_start_time() FROM effect WHERE label = 'queued'"
        ),
        "t"
    );
}

#[test]
fn jobs_continue_after_a_failed_drop_database_and_stop_after_a_forced_one() {
    let (server, mut admin) = start_server_with_fixtures("");
    let mut db = create_busy_database(&server, "busy");
    admin.execute("SET statement_timeout = '500 ms'");
    admin.expect_error("DROP DATABASE busy");
    admin.execute("RESET statement_timeout");
    assert_keeps_running(&mut db);

    db.schedule_and_run(
        "in_progress",
        "SELECT wait_at_row_barrier('never_opened')",
        "{}",
    );
    db.wait_for_status("in_progress", "state", "running");
    admin.execute("DROP DATABASE busy WITH (FORCE)");
    create_busy_database(&server, "busy");
}

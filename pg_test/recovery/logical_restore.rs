//! What a logical restore must not do: repeat external effects, purge history, or start jobs early.

use chime_harness::{MANY_WORKERS_SETTING, Server, Session, start_server_with_fixtures};

const INSERT_OLD_HISTORY_SQL: &str = "
    INSERT INTO cron.job_run_details (username, command, status, end_time)
    SELECT 'postgres', 'old', 'succeeded', now() - n * interval '1 day' + '1 h' FROM generate_series(1, 366) n";
const COUNT_OLD_HISTORY_SQL: &str =
    "SELECT count(*) FROM cron.job_run_details WHERE command = 'old'";

/// Restores the custom-format `dump` of another server into a new server, whose clock is a day ahead.
fn restore_into_new_server(source: &Server, dump: &str, arguments: &[&str]) -> (Server, Session) {
    let target = Server::initialize();
    target.start();
    target.move_clock_to(
        &target
            .connect_as_superuser()
            .query_text("SELECT now() + '24.5 h'"),
    );
    let dump = source.directory().join(dump).display().to_string();
    target.run_program(
        "pg_restore",
        &[&["--exit-on-error", "-dpostgres", &dump], arguments].concat(),
    );
    let session = target.connect_as_superuser();
    (target, session)
}

/// Waits until the scheduler has had the chance to purge: it does so after its first cycle.
fn wait_for_purge(server: &Server, db: &mut Session) {
    db.wait_for_timed_runs();
    server.reload_setting("log_checkpoints", "off");
    db.wait_for_timed_runs();
}

#[test]
fn restoring_a_dump_does_not_run_the_job_that_made_it() {
    let (source, mut db) = start_server_with_fixtures(MANY_WORKERS_SETTING);
    db.execute("CREATE EXTENSION dblink");
    let directory = source.directory().display();
    let link = format!(
        "SELECT dblink_exec('host={directory} user=postgres dbname=postgres', 'RESET ALL')"
    );
    let block = "SELECT wait_at_row_barrier('main')";
    db.submit_run(&format!("{link}; {block}"));
    db.submit_run(&format!("{block}, record_effect('internal run')"));
    db.schedule_effect_job("internal job", "1 day", "{}");
    db.schedule_job(
        "export",
        "1 day",
        &format!("COPY effect TO '{directory}/export'"),
    );
    db.run_now_and_wait("export");
    db.schedule_job(
        "step",
        "after \"internal job\"",
        &format!("COPY effect TO '{directory}/step'"),
    );
    db.run_now_and_wait("step");
    db.wait_for_result(
        "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
        "2",
    );
    let pg_dump = Server::get_default_bindir().join("pg_dump");
    let backup = format!(
        "COPY (SELECT) TO PROGRAM '{} -Fc -f {directory}/dump'",
        pg_dump.display()
    );
    db.schedule_job("backup", "1 day", &backup);
    db.schedule_effect_job("alert", "after backup fails", "{}");
    assert_eq!(db.run_now_and_wait("backup"), "succeeded|COPY 1");
    let read_dump = || std::fs::read(source.directory().join("dump")).unwrap();
    let dump = read_dump();

    let (_target, mut restored) = restore_into_new_server(&source, "dump", &[]);
    restored.open_row_barrier("main");
    restored.wait_for_timed_runs();
    restored.wait_for_empty_queue();
    restored.assert_query_eq(
        "SELECT label FROM effect ORDER BY 1",
        "internal job\ninternal run",
    );
    let columns = "state, run_count, missed_count, next_run > now() + '25 h'";
    assert_eq!(restored.get_status("backup", columns), "scheduled|0|2|t");
    assert_eq!(restored.get_status("export", columns), "scheduled|1|1|t");
    assert_eq!(
        restored.get_status("step", "run_count, missed_count"),
        "1|1"
    );
    restored.wait_for_run_count(2, "failure = 'interrupted' AND return_message ~ 'restore'");
    assert!(read_dump() == dump);

    // Crash recovery still repeats such a run.
    db = source.restart("immediate");
    db.open_row_barrier("main");
    db.wait_for_run_count(1, "command ~ 'dblink' AND status = 'succeeded'");
}

#[test]
fn a_run_that_locks_our_tables_can_still_act_outside_the_database() {
    let (server, mut db) = start_server_with_fixtures("");
    let file = server.directory().join("history");
    let command = format!(
        "LOCK cron.job_run_details; COPY cron.job_run_details TO '{}'",
        file.display()
    );
    assert_eq!(db.submit_and_wait(&command), "succeeded|COPY 1");
    let command = format!(
        "REINDEX TABLE cron.run_queue; COPY (SELECT) TO '{}'",
        file.display()
    );
    assert_eq!(db.submit_and_wait(&command), "succeeded|COPY 1");
}

#[test]
fn a_restore_keeps_history_as_long_as_its_source_did() {
    for (setting, source_count) in [("0", "366"), ("'100 days'", "100"), ("DEFAULT", "30")] {
        let (source, mut db) = start_server_with_fixtures("");
        db.execute(&format!(
            "ALTER DATABASE postgres SET cron.history_retention = {setting}"
        ));
        db.wait_for_timed_runs();
        db.execute(INSERT_OLD_HISTORY_SQL);
        wait_for_purge(&source, &mut db);
        db.wait_for_result(COUNT_OLD_HISTORY_SQL, source_count);
        source.run_program("pg_dump", &["-Fc", "--file=dump"]);

        // A day later, one more row is past a limited retention.
        let expected = source_count.parse::<i64>().unwrap() - i64::from(setting != "0");
        let (target, mut restored) = restore_into_new_server(&source, "dump", &[]);
        wait_for_purge(&target, &mut restored);
        restored = target.restart("fast");
        wait_for_purge(&target, &mut restored);
        restored.wait_for_result(COUNT_OLD_HISTORY_SQL, &expected.to_string());
        target.reload_setting("cron.history_retention", "30 days");
        restored.wait_for_result(COUNT_OLD_HISTORY_SQL, "29");
    }
}

#[test]
fn history_from_a_source_that_records_no_retention_is_kept() {
    let (server, mut db) = start_server_with_fixtures("");
    db.wait_for_timed_runs();
    server.connect_as_superuser().execute(&format!(
        "SET check_function_bodies = off; SET row_security = off; {INSERT_OLD_HISTORY_SQL}"
    ));
    wait_for_purge(&server, &mut db);
    db.assert_query_eq(COUNT_OLD_HISTORY_SQL, "366");
    db.execute("ALTER DATABASE postgres SET cron.history_retention = '30d'");
    db.wait_for_result(COUNT_OLD_HISTORY_SQL, "30");
}

#[test]
fn a_restore_with_triggers_disabled_starts_nothing_early_and_keeps_our_triggers() {
    let (source, mut db) = start_server_with_fixtures("");
    db.execute("SELECT cron.schedule('tick', '50 ms', 'SELECT record_effect(current_setting(''application_name''))')");
    db.wait_for_effects("pg_chime", 1);
    source.run_program(
        "pg_dump",
        &[
            "--data-only",
            "--disable-triggers",
            "--exclude-table=effect*",
            "--file=dump.sql",
        ],
    );

    let (target, mut restored) = start_server_with_fixtures("");
    let trigger_modes = "SELECT tgrelid::regclass, tgname, tgenabled FROM pg_trigger WHERE tgname ~ '^chime_' ORDER BY 1, 2";
    let modes_before = restored.query_text(trigger_modes);
    let dump = format!("-f{}", source.directory().join("dump.sql").display());
    // A slow restore, which fails if any run starts during it.
    let check = "-cSELECT 1 / (count(*) = 0)::integer FROM public.effect";
    target.run_program(
        "psql",
        &["-vON_ERROR_STOP=1", &dump, "-cSELECT pg_sleep(1)", check],
    );
    restored.wait_for_effects("pg_chime", 1);
    restored.assert_query_eq(trigger_modes, &modes_before);
}

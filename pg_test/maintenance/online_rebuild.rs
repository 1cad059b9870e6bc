//! Tools that rebuild tables online see every write, including those made without SQL.

use std::process::Stdio;

use chime_harness::{MANY_WORKERS_SETTING, ONE_ROW_OUTCOME, start_server_with_fixtures};

#[test]
fn row_triggers_on_internal_tables_see_every_write() {
    let (server, mut db) = start_server_with_fixtures("");
    let mut ann = server.create_role("ann");
    db.execute(
        "CREATE TABLE change (table_name text, row_count_change integer);
         CREATE FUNCTION record_change() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS $$BEGIN
             INSERT INTO public.change VALUES (TG_TABLE_NAME, (TG_OP = 'INSERT')::integer - (TG_OP = 'DELETE')::integer);
             RETURN NULL; END$$",
    );
    for table in ["job_state", "request", "run_mark", "run_queue"] {
        db.execute(&format!(
            "CREATE TRIGGER record_change AFTER INSERT OR UPDATE OR DELETE ON cron.{table}
             FOR EACH ROW EXECUTE FUNCTION record_change()"
        ));
    }
    let runid = ann.schedule_and_run("job", "SET TRANSACTION READ ONLY; SELECT 1", "{}");
    assert_eq!(ann.wait_for_run_outcome(runid), ONE_ROW_OUTCOME);
    db.assert_query_eq(
        "SELECT table_name, sum(row_count_change), count(*) > 1 FROM change GROUP BY 1 ORDER BY 1",
        "job_state|1|t\nrequest|0|t\nrun_mark|0|t\nrun_queue|0|t",
    );
}

#[test]
fn pg_repack_of_the_database_neither_repeats_nor_loses_a_run() {
    let (server, mut db) = start_server_with_fixtures(MANY_WORKERS_SETTING);
    db.execute("CREATE EXTENSION pg_repack");
    db.schedule_effect_job("tick", "100 ms", r#"{"catch_up": "all"}"#);
    let mut submitted_count = 0;
    for arguments in [&["-tcron.run_queue"][..], &["-tcron.job_state"], &[]] {
        db.submit_run("SELECT wait_at_row_barrier('main'), record_effect('submitted')");
        db.wait_for_run_count(1, "jobid IS NULL AND status = 'running'");
        // pg_repack waits for this transaction between copying a table and swapping it.
        let mut older = server.connect_as_superuser();
        older.execute("BEGIN; SELECT 1");
        let mut command = server.build_command("pg_repack");
        let repack = command
            .args(arguments)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        db.wait_until_true("EXISTS (SELECT FROM pg_class WHERE relname ~ '^table_[0-9]+$')");
        db.open_row_barrier("main");
        db.wait_for_run_count(0, "jobid IS NULL AND end_time IS NULL");
        db.execute("DELETE FROM open_row_barrier");
        db.submit_run_with_options(
            "SELECT record_effect('submitted')",
            r#"{"start_at": "2200-01-01"}"#,
        );
        older.execute("COMMIT");
        let output = repack.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        submitted_count += 1;
        db.assert_query_eq(
            "SELECT count(*) FROM cron.run_queue WHERE jobid IS NULL",
            "1",
        );
        db.execute("SELECT cron.cancel(runid) FROM cron.run_queue WHERE jobid IS NULL");
        db.wait_for_timed_runs();
        assert_eq!(db.count_effects("submitted"), submitted_count);
    }
    db.execute("SELECT cron.pause('tick')");
    db.wait_for_empty_queue();
    db.assert_query_eq(
        "SELECT count(*) = count(DISTINCT scheduled_time), count(*) = (SELECT run_count FROM cron.job_status)
         FROM effect WHERE label = 'tick'",
        "t|t",
    );
}

//! Physical standbys and logical replication subscribers.

use chime_harness::{build_worker_from_clause, start_server_with_fixtures};

#[test]
fn a_standby_runs_nothing_until_promoted_and_then_runs_each_due_job_once() {
    let (primary, mut db) = start_server_with_fixtures("");
    primary.move_clock_to("2040-03-01 00:30");
    db.schedule_effect_job("due", "0 1 * * *", "{}");
    db.schedule_and_run("done", "SELECT record_effect('done')", "{}");
    db.schedule_and_run(
        "in_progress",
        "SELECT record_effect('in_progress'), wait_at_row_barrier('main')",
        "{}",
    );
    db.wait_for_status("done", "run_count", "1");
    db.wait_for_status("in_progress", "state", "running");
    let standby = primary.start_standby();
    let mut standby_session = standby.connect_as_superuser();
    standby_session.wait_for_replay(&mut db);
    primary.stop("immediate");

    standby.move_clock_to("2040-03-01 01:20");
    assert_eq!(
        standby_session.query_text(
            "SELECT ok, detail ~ 'standby' FROM cron.health() WHERE check_name = 'scheduler'"
        ),
        "f|t"
    );
    assert_eq!(
        standby_session
            .query_text("SELECT pid FROM pg_stat_activity WHERE backend_type ~ 'pg_chime'"),
        ""
    );
    assert!(!standby.read_log().contains("cron job"));

    standby_session.execute("SELECT pg_promote()");
    standby_session.open_row_barrier("main");
    standby_session.wait_for_result(
        "SELECT DISTINCT state, run_count, failure_count FROM cron.job_status",
        "scheduled|1|0",
    );
    assert_eq!(
        standby_session.query_text("SELECT string_agg(label, ' ' ORDER BY label) FROM effect"),
        "done due in_progress"
    );
}

#[test]
fn a_run_waits_for_a_synchronous_standby_at_commit() {
    let (primary, mut db) = start_server_with_fixtures("");
    let standby = primary.start_standby();
    primary.reload_setting("synchronous_standby_names", "*");
    db.wait_for_result("SELECT sync_state FROM pg_stat_replication", "sync");
    db.schedule_and_run(
        "synchronous",
        "SELECT wait_at_row_barrier('main'), record_effect('synchronous')",
        "{}",
    );
    let local_commit_command = "SET synchronous_commit = local; SELECT wait_at_row_barrier('main'), record_effect('local')";
    db.schedule_and_run("local", local_commit_command, "{}");
    db.wait_for_result("SELECT DISTINCT state FROM cron.job_status", "running");

    standby.stop("fast");
    db.execute("SET synchronous_commit = local");
    db.open_row_barrier("main");
    db.wait_for_effects("local", 1);
    db.wait_for_result(
        &format!(
            "SELECT count(*) FROM {} AND wait_event = 'SyncRep'",
            build_worker_from_clause("executor")
        ),
        "1",
    );
    assert_eq!(db.count_effects("synchronous"), 0);
    assert_eq!(db.get_history("synchronous", "status"), "running");

    standby.start();
    db.wait_for_status("synchronous", "last_status", "succeeded");
    primary.stop("immediate");
    let mut standby_session = standby.connect_as_superuser();
    standby_session.execute("SELECT pg_promote()");
    standby_session.wait_for_empty_queue();
    assert_eq!(
        standby_session.get_history("synchronous", "status"),
        "succeeded"
    );
    assert_eq!(standby_session.count_effects("synchronous"), 1);
}

#[test]
fn a_subscriber_runs_nothing_until_its_subscription_is_dropped() {
    let (publisher, mut db) = start_server_with_fixtures("wal_level = logical");
    db.execute("CREATE PUBLICATION all_tables FOR ALL TABLES");
    db.execute("SELECT cron.set_calendar('office')");
    db.schedule_effect_job("copied", "100 milliseconds", "{}");
    db.wait_for_effects("copied", 2);

    let (subscriber, mut replica) =
        start_server_with_fixtures("wal_retrieve_retry_interval = 100ms");
    replica.execute(&format!(
        "CREATE SUBSCRIPTION all_tables CONNECTION 'host={} user=postgres dbname=postgres'
         PUBLICATION all_tables",
        publisher.directory().display()
    ));
    replica.wait_until_true("bool_and(srsubstate = 'r') FROM pg_subscription_rel");
    let retry_options = r#"{"retries": 1, "retry_delay": "10 ms"}"#;
    db.schedule_and_run("streamed", "SELECT 1 / 0", retry_options);
    db.schedule_effect_job("step", "after streamed ends", "{}");
    db.run_now("streamed");
    db.wait_for_effects("step", 1);
    db.wait_for_logged_timed_runs();

    db.execute(
        "SELECT cron.submit($$SELECT record_effect('pending'), wait_at_row_barrier('main')$$)",
    );
    publisher.reload_setting("cron.max_running_jobs", "0");
    db.wait_for_status("copied", "state", "queued");
    db.open_row_barrier("marker");
    replica.wait_until_true("EXISTS (SELECT FROM open_row_barrier)");
    assert!(!subscriber.read_log().contains("cron job"));
    assert!(!subscriber.read_log().contains("ERROR"));
    assert!(!publisher.read_log().contains("replica identity"));

    replica.execute("ALTER TABLE effect ALTER id RESTART 1000000");
    replica.execute("DROP SUBSCRIPTION all_tables");
    replica.open_row_barrier("main");
    let copied_count = replica.count_effects("copied");
    replica.wait_for_effects("copied", copied_count + 3);
    replica.wait_for_effects("pending", 1);
    let max_jobid = replica.query_i64("SELECT max(jobid) FROM cron.job");
    assert!(replica.schedule_effect_job("new", "manual", "{}") > max_jobid);
    assert_eq!(
        replica.query_text(
            "SELECT count(*) - count(DISTINCT runid),
                 count(*) - count(DISTINCT (label, scheduled_time)) FROM effect"
        ),
        "0|0"
    );
    assert!(!subscriber.read_log().contains("duplicate key"));
}

#[test]
fn a_jobs_ddl_fires_event_triggers_which_see_its_command() {
    let (_server, mut db) = start_server_with_fixtures("wal_level = logical");
    db.execute(
        "CREATE PUBLICATION all_tables FOR ALL TABLES;
         CREATE FUNCTION audit() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
             PERFORM record_effect(query) FROM pg_stat_activity WHERE pid = pg_backend_pid(); END $$;
         CREATE EVENT TRIGGER audit ON ddl_command_end EXECUTE FUNCTION audit()",
    );
    let commands = ["CREATE TABLE created ()", "DROP TABLE created"];
    for command in commands {
        db.execute(&format!("CALL cron.wait(cron.submit('{command}'))"));
    }
    assert_eq!(
        db.query_text("SELECT label FROM effect ORDER BY id"),
        commands.join("\n")
    );
}

#[test]
fn a_timeout_does_not_end_the_wait_for_a_synchronous_standby() {
    let (primary, mut db) = start_server_with_fixtures("synchronous_commit = local");
    primary.reload_setting("synchronous_standby_names", "*");
    let command = "SET synchronous_commit = on; SELECT record_effect('synchronous')";
    db.schedule_and_run("job", command, r#"{"timeout": "1 s"}"#);
    let executors = build_worker_from_clause("executor");
    // Longer than the timeout and the grace period after it.
    db.wait_until_true(&format!(
        "count(*) = 1 FROM {executors} AND wait_event = 'SyncRep' AND query_start < now() - interval '4.5 s'"
    ));
    assert_eq!(db.get_history("job", "status"), "running");
    primary.reload_setting("synchronous_standby_names", "");
    db.wait_for_empty_queue();
    assert_eq!(db.get_history("job", "status, notices"), "succeeded|");
}

#[test]
fn a_promotion_counts_as_a_crash_only_if_the_primary_crashed() {
    for (shutdown_mode, crash_count) in [("fast", "0"), ("immediate", "1")] {
        let (primary, mut db) = start_server_with_fixtures("");
        let standby = primary.start_standby();
        db.schedule_and_run("job", "SELECT wait_at_row_barrier('never')", "{}");
        db.wait_for_status("job", "state", "running");
        let mut standby_session = standby.connect_as_superuser();
        standby_session.wait_for_replay(&mut db);
        primary.stop(shutdown_mode);
        standby_session.execute("SELECT pg_promote()");
        standby_session.wait_for_result("SELECT attempt FROM cron.run_queue", "2");
        standby_session.assert_query_eq("SELECT crashes FROM cron.run_queue", crash_count);
    }
}

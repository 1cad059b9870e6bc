//! Run timeouts, and cancellation by an operator.

use chime_harness::{
    MANY_WORKERS_SETTING, build_worker_from_clause, start_server_with_fixtures, wait_until,
};

#[test]
fn a_timeout_ends_even_a_job_that_catches_the_cancel() {
    let (_server, mut db) = start_server_with_fixtures(MANY_WORKERS_SETTING);
    let catch_cancel = "BEGIN PERFORM wait_at_row_barrier('never_opened'); EXCEPTION WHEN query_canceled THEN NULL; END;";
    let options = r#"{"timeout": "300 ms"}"#;
    let commands = [
        (
            "plain",
            "PERFORM wait_at_row_barrier('never_opened');".to_owned(),
        ),
        ("catches once", catch_cancel.to_owned()),
        ("catches always", format!("LOOP {catch_cancel} END LOOP;")),
        ("commits after", format!("{catch_cancel} COMMIT;")),
    ];
    for (name, body) in &commands {
        let command = format!("DO $$ BEGIN PERFORM record_effect('timed_out'); {body} END $$");
        db.schedule_and_run(name, &command, options);
    }
    db.schedule_and_run(
        "retried",
        "SELECT wait_at_row_barrier('never_opened') FROM cron.current_run() WHERE attempt = 1",
        r#"{"timeout": "2 s", "retries": 1, "retry_delay": "10 ms"}"#,
    );
    db.wait_for_empty_queue();
    for (name, _) in commands {
        assert_eq!(
            db.get_history(name, "status, failure, sqlstate"),
            "failed|timeout|57014",
            "{name}"
        );
    }
    assert_eq!(db.count_effects("timed_out"), 0);
    assert_eq!(
        db.get_history("catches always", "end_time - start_time >= '3 s'"),
        "t"
    );
    assert_eq!(
        db.get_history("retried", "status, failure"),
        "failed|timeout\nsucceeded|"
    );
    db.wait_for_result(
        &format!(
            "SELECT pid FROM {} AND state = 'active'",
            build_worker_from_clause("executor")
        ),
        "",
    );
}

#[test]
fn a_run_stopped_by_an_operator_is_canceled_and_not_retried() {
    let (_server, mut db) = start_server_with_fixtures("");
    let options = r#"{"retries": 3, "retry_delay": "10 ms"}"#;
    for (name, cancel_call) in [
        ("cancel", "pg_cancel_backend(job_pid)"),
        ("terminate", "pg_terminate_backend(job_pid)"),
        ("cron_cancel", "cron.cancel(runid)"),
    ] {
        db.schedule_and_run(
            name,
            "SELECT record_effect('canceled'), wait_at_row_barrier('never_opened')",
            options,
        );
        db.wait_for_status(name, "state", "running");
        assert_eq!(db.get_history(name, cancel_call), "t");
        db.wait_for_empty_queue();
        assert_eq!(
            db.get_history(name, "status, failure, return_message"),
            "failed|canceled|job canceled",
            "{name}"
        );
    }
    assert_eq!(db.count_effects("canceled"), 0);
    db.wait_for_scheduler_cycle();
}

/// A backend with temporary tables commits another transaction at exit, to drop them. That commit
/// must not be recorded as the success of the run.
#[test]
fn a_run_terminated_during_its_last_commit_is_recorded_as_canceled() {
    let (_server, mut db) = start_server_with_fixtures("");
    db.execute(
        "CREATE FUNCTION block_commit() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN PERFORM wait_at_row_barrier('never_opened'); RETURN NULL; END $$;
         CREATE CONSTRAINT TRIGGER block_commit AFTER INSERT ON effect INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION block_commit()",
    );
    let command = "CREATE TEMP TABLE temp_table (); SELECT record_effect('load')";
    db.schedule_and_run("load", command, r#"{"autocommit": true}"#);
    db.wait_until_true(&format!(
        "bool_or(pg_terminate_backend(pid)) FROM {} AND wait_event = 'PgSleep'",
        build_worker_from_clause("executor")
    ));
    db.wait_for_empty_queue();
    assert_eq!(db.count_effects("load"), 0);
    assert_eq!(db.get_history("load", "status, failure"), "failed|canceled");
}

#[test]
fn a_read_only_transaction_cannot_cancel_a_run() {
    let (_server, mut db) = start_server_with_fixtures("");
    let runid = db.schedule_and_run("job", "SELECT wait_at_row_barrier('main')", "{}");
    let error = db.expect_error(&format!(
        "SET TRANSACTION READ ONLY; SELECT cron.cancel({runid})"
    ));
    assert_eq!(error.code().code(), "25006");
    db.open_row_barrier("main");
    db.wait_for_status("job", "last_status", "succeeded");
}

#[test]
fn every_way_to_stop_a_run_also_stops_its_program() {
    let (_server, mut db) = start_server_with_fixtures(MANY_WORKERS_SETTING);
    let command = "COPY (SELECT) TO PROGRAM 'sleep 600'";
    db.schedule_and_run("timeout", command, r#"{"timeout": "300 ms"}"#);
    db.schedule_and_run(
        "statement_timeout",
        &format!("SET statement_timeout = 300; {command}"),
        "{}",
    );
    let ignoring_command = "COPY (SELECT) TO PROGRAM 'trap \"\" INT TERM; sleep 600'";
    db.schedule_and_run("ignoring", ignoring_command, r#"{"timeout": "1 s"}"#);
    for (name, stop) in [
        ("cancel", "cron.cancel(runid)"),
        ("signal", "pg_cancel_backend(job_pid)"),
    ] {
        // A shell can lose a SIGINT that arrives before it has started its command.
        let command = "COPY (SELECT) TO PROGRAM 'exec sleep 600'";
        db.schedule_and_run(name, command, r#"{"retries": 3, "retry_delay": "10 ms"}"#);
        let child_pid =
            "trim(pg_read_file(format('/proc/%1$s/task/%1$s/children', job_pid), 0, 99, true))";
        let is_sleeping =
            format!("pg_read_file(format('/proc/%s/comm', {child_pid}), 0, 5, true) = 'sleep'");
        wait_until(|| match db.get_history(name, &is_sleeping).as_str() {
            "t" => Ok(()),
            _ => Err("the program has not started".to_owned()),
        });
        assert_eq!(db.get_history(name, stop), "t");
    }
    db.wait_for_empty_queue();
    db.assert_query_eq(
        "SELECT string_agg(failure, ' ' ORDER BY runid) FROM cron.job_run_details",
        "timeout timeout timeout canceled canceled",
    );
}

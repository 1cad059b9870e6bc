//! The functions act on what is committed now, whatever the caller's snapshot shows.

use chime_harness::{ONE_ROW_OUTCOME, Server, Session, start_server_with_fixtures};

/// Runs `check` for each isolation level, with a function that opens a transaction and its snapshot.
fn check_each_level(check: impl Fn(&Server, &mut Session, &dyn Fn(&str) -> Session, bool)) {
    for level in ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"] {
        println!("{level}");
        let (server, mut db) = start_server_with_fixtures("");
        let begin = |role: &str| {
            let mut session = server.connect("postgres", role);
            session.execute(&format!("BEGIN ISOLATION LEVEL {level}; SELECT 1"));
            session
        };
        check(&server, &mut db, &begin, level != "READ COMMITTED");
    }
}

#[test]
fn retry_and_cancel_see_the_latest_attempt() {
    check_each_level(|_, db, begin, _| {
        let runid = db
            .submit_run("SELECT record_effect('work'), 1 / (attempt - 1) FROM cron.current_run()");
        db.wait_for_run_outcome(runid);
        let mut late = begin("postgres");
        db.execute(&format!("CALL cron.wait(cron.retry({runid}))"));
        late.assert_error(&format!("SELECT cron.retry({runid})"), "55000", "succeeded");
        assert_eq!(db.count_effects("work"), 1);

        let ended = db.submit_run("SELECT wait_at_row_barrier('main')");
        let mut late = begin("postgres");
        db.open_row_barrier("main");
        db.wait_for_run_outcome(ended);
        let delayed = db.submit_run_with_options("", r#"{"start_at": "2200-01-01"}"#);
        late.assert_query_eq(
            &format!("SELECT cron.cancel({ended}), cron.cancel({delayed})"),
            "f|t",
        );
    });
}

#[test]
fn a_run_takes_the_command_that_its_job_has_when_it_starts() {
    check_each_level(|_, db, begin, _| {
        db.schedule_job("job", "on e", "SELECT record_effect('old')");
        let mut late = begin("postgres");
        late.execute("SELECT cron.run_now('job')");
        db.schedule_job("job", "on e", "SELECT record_effect('new')");
        db.schedule_effect_job("added", "on e", "{}");
        db.wait_for_scheduler_cycle();
        late.assert_query_eq("SELECT cron.emit('e')", "2");
        late.execute("COMMIT");
        db.wait_for_empty_queue();
        db.assert_query_eq("SELECT label FROM effect ORDER BY 1", "added\nnew\nnew");
    });
}

#[test]
fn dependencies_created_after_the_snapshot_are_respected() {
    check_each_level(|server, db, begin, has_fixed_snapshot| {
        server.create_role("ann");
        db.execute("GRANT ALL ON cron.job TO ann");
        let mut ann = begin("ann");
        db.schedule_job("parent", "manual", "");
        db.execute("SELECT cron.set_calendar('office')");
        let mut sessions = [(); 4].map(|()| begin("postgres"));
        db.schedule_job_with_options(
            "child",
            "after parent | @daily",
            "",
            r#"{"calendar": "office"}"#,
        );
        let [unschedule, cycle, calendar, edit] = &mut sessions;
        unschedule.assert_error("SELECT cron.unschedule('parent')", "2BP01", "follow");
        cycle.assert_error(
            "SELECT cron.schedule('parent', 'after child', '')",
            "42P17",
            "cycle",
        );
        calendar.assert_error("SELECT cron.drop_calendar('office')", "2BP01", "in use");
        match has_fixed_snapshot {
            true => drop(edit.assert_error("SELECT cron.pause('child')", "40001", "serialize")),
            false => edit.execute("SELECT cron.pause('child'); ROLLBACK"),
        }
        ann.assert_error("TRUNCATE cron.job", "42501", "other roles");
        assert_eq!(db.submit_and_wait("SELECT 1"), ONE_ROW_OUTCOME);
    });
}

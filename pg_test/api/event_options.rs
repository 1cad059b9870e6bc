//! Options and joins on jobs that events and other jobs start.

use chime_harness::{MANY_WORKERS_SETTING, start_server_with_fixtures};

#[test]
fn each_join_of_a_schedule_starts_one_run_in_any_order() {
    let (_server, mut db) = start_server_with_fixtures("");
    db.schedule_job("root", "manual", "");
    for name in ["a", "b", "c", "d"] {
        db.schedule_job(name, "after root", "");
    }
    db.schedule_effect_job("join", "after a, b | after c, d", "{}");
    for (flow_count, order) in [(1, "abcd"), (2, "acbd"), (3, "dacb")] {
        db.execute("SELECT cron.pause(name) FROM unnest('{a,b,c,d}'::text[]) name");
        db.run_now_and_wait("root");
        for name in order.chars() {
            db.execute(&format!("SELECT cron.resume('{name}')"));
            db.wait_for_status(&name.to_string(), "run_count", &flow_count.to_string());
        }
        db.wait_for_empty_queue();
        assert_eq!(db.count_effects("join"), 2 * flow_count, "{order}");
        db.assert_query_eq("SELECT count(*) FROM cron.flow_step", "0");
    }
}

#[test]
fn a_first_follower_counts_while_its_request_waits_behind_others() {
    let (_server, mut db) = start_server_with_fixtures("");
    db.schedule_job("parent", "manual", "");
    db.execute("SELECT cron.schedule('on other', '') FROM generate_series(1, 20)");
    db.run_now_and_wait("parent");
    db.execute(
        "BEGIN; SELECT cron.run_now('parent'), cron.pause(jobid) FROM cron.job WHERE jobid = 2;
         SELECT cron.pause(jobid) FROM cron.job WHERE jobname IS NULL; COMMIT",
    );
    db.wait_for_status("parent", "run_count", "2");
    db.execute(
        "BEGIN; SELECT cron.run_now('parent');
         SELECT cron.emit('other') FROM generate_series(1, 1000);
         SELECT cron.schedule('child', 'after parent', ''); COMMIT",
    );
    db.wait_for_status("parent", "run_count", "3");
    db.wait_for_status("child", "run_count", "1");
}

#[test]
fn timed_runs_events_and_manual_runs_of_a_busy_job_take_turns() {
    let (_server, mut db) = start_server_with_fixtures("");
    db.schedule_job(
        "busy",
        "20 ms | on e",
        "SELECT pg_sleep(0.1), record_effect(payload::text) FROM cron.current_run()",
    );
    db.wait_for_status("busy", "run_count > 1", "t");
    db.execute("SELECT cron.emit('e', '1') FROM generate_series(1, 3)");
    db.execute("CALL cron.wait(cron.run_now('busy'), '30 s')");
    db.wait_for_effects("1", 3);
}

#[test]
fn max_runs_overlap_and_max_delay_apply_to_events_and_steps() {
    let (_server, mut db) = start_server_with_fixtures(MANY_WORKERS_SETTING);
    let blocking_command = "SELECT wait_at_row_barrier('main')";
    db.schedule_job_with_options("limited", "on e", "", r#"{"max_runs": 2}"#);
    db.schedule_job_with_options("limited step", "after limited", "", r#"{"max_runs": 1}"#);
    db.schedule_job_with_options(
        "skipping",
        "on e",
        blocking_command,
        r#"{"overlap": "skip"}"#,
    );
    db.schedule_job_with_options(
        "prompt",
        "on e",
        blocking_command,
        r#"{"max_delay": "1 s"}"#,
    );
    db.execute("SELECT cron.emit('e') FROM generate_series(1, 4)");
    let columns = "state, run_count, missed_count";
    db.wait_for_status("limited", columns, "finished|2|2");
    db.wait_for_status("limited step", "state, run_count", "finished|1");
    db.wait_for_status("skipping", columns, "running|0|3");
    db.wait_until_true(
        "max(queued_at) < clock_timestamp() - interval '1 s' FROM cron.job_run_details",
    );
    db.open_row_barrier("main");
    db.wait_for_empty_queue();
    assert_eq!(db.get_status("skipping", columns), "scheduled|1|3");
    assert_eq!(db.get_status("prompt", columns), "scheduled|1|3");
    db.assert_query_eq("SELECT cron.emit('e')", "2");
    db.wait_for_run_count(0, "end_time IS NULL");
}

#[test]
fn a_calendar_skips_events_and_steps_on_days_that_are_not_worked() {
    let (server, mut db) = start_server_with_fixtures("");
    db.execute("SELECT cron.set_calendar('office')");
    db.schedule_job("root", "on e", "");
    for (name, schedule) in [("event", "on e"), ("step", "after root")] {
        db.schedule_effect_job(name, schedule, r#"{"calendar": "office"}"#);
    }
    for (day, expected) in [("2031-01-04 12:00", 0), ("2031-01-06 12:00", 1)] {
        server.move_clock_to(day);
        db.assert_query_eq("SELECT cron.emit('e')", &(1 + expected).to_string());
        db.wait_for_empty_queue();
        assert_eq!(
            (db.count_effects("event"), db.count_effects("step")),
            (expected, expected)
        );
    }
}

#[test]
fn an_option_that_cannot_apply_is_refused_but_a_stored_one_loads() {
    let (server, mut db) = start_server_with_fixtures("");
    for (call, option) in [
        ("schedule('job', 'on e', ''", r#""catch_up": "all""#),
        ("schedule('job', 'on e', ''", r#""on_holiday": "next""#),
        ("submit(''", r#""overlap": "skip""#),
        ("submit(''", r#""auto_drop": true"#),
    ] {
        db.assert_error(
            &format!("SELECT cron.{call}, '{{{option}}}')"),
            "22023",
            "does not apply",
        );
    }
    server.connect_as_superuser().execute(
        r#"SET check_function_bodies = off; SET row_security = off;
           INSERT INTO cron.job (jobname, schedule, command, options) VALUES ('job', 'on e', '', '{"catch_up": "all"}')"#,
    );
    db.execute(r#"SELECT cron.configure('job', '{"retries": 1}')"#);
    db.execute("SELECT cron.pause('job'), cron.resume('job'), cron.emit('e')");
    db.wait_for_status("job", "state, run_count", "scheduled|1");
}

#[test]
fn a_manual_retry_is_not_counted_as_another_run() {
    let (_server, mut db) = start_server_with_fixtures("");
    let runid = db.schedule_and_run(
        "job",
        "SELECT 1 / (attempt / 3) FROM cron.current_run()",
        "{}",
    );
    let columns = "run_count, failure_count, consecutive_failures";
    for expected in ["1|1|1", "1|0|0"] {
        db.wait_for_empty_queue();
        db.execute(&format!("SELECT cron.retry({runid})"));
        db.wait_for_empty_queue();
        assert_eq!(db.get_status("job", columns), expected);
    }
}

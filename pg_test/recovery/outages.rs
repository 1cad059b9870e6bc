//! Server downtime and clock changes.

use chime_harness::{Fault, Session, start_server_with_fixtures};

/// Returns the `HH:MI` scheduled times of the effects with `label`, in execution order.
fn list_scheduled_times(db: &mut Session, label: &str) -> String {
    db.query_text(&format!(
        "SELECT string_agg(to_char(scheduled_time, 'HH24:MI'), ' ' ORDER BY id)
         FROM effect WHERE label = '{label}'"
    ))
}

#[test]
fn occurrences_during_an_outage_are_run_or_counted_as_missed() {
    let (server, mut db) = start_server_with_fixtures("");
    server.move_clock_to("2040-03-01 00:30");
    let (nightly, every_ten_minutes) = ("0 1 * * *", "5/10 * * * *");
    let all_times = "00:35 00:45 00:55 01:05 01:15";
    #[rustfmt::skip]
    let cases = [
        (nightly, "{}", "01:00", 0),
        ("at '2040-03-01 01:00'", "{}", "01:00", 0),
        (nightly, r#"{"catch_up": "none"}"#, "", 1),
        (nightly, r#"{"max_delay": "15 min"}"#, "", 1),
        (nightly, r#"{"max_delay": "30 min"}"#, "01:00", 0),
        (every_ten_minutes, "{}", "01:15", 4),
        (every_ten_minutes, r#"{"catch_up": "none"}"#, "", 5),
        (every_ten_minutes, r#"{"catch_up": "all"}"#, all_times, 0),
        (every_ten_minutes, r#"{"catch_up": "all", "overlap": "skip"}"#, all_times, 0),
        (every_ten_minutes, r#"{"catch_up": "all", "max_delay": "20 min"}"#, "01:05 01:15", 3),
        (every_ten_minutes, r#"{"end_at": "2040-03-01 01:00"}"#, "00:55", 2),
        ("0 1 * * * | 0,10 1 * * *", r#"{"catch_up": "all"}"#, "01:00 01:10", 0),
    ];
    for (index, (schedule, options, ..)) in cases.iter().enumerate() {
        db.schedule_effect_job(&index.to_string(), schedule, options);
    }
    db.schedule_effect_job("paused", every_ten_minutes, "{}");
    db.execute("SELECT cron.pause('paused')");

    db = server.restart_with_clock_at("2040-03-01 01:20");
    for _restart in 0..2 {
        db.wait_for_logged_timed_runs();
        db.wait_for_empty_queue();
        for (index, (schedule, options, times, missed_count)) in cases.iter().enumerate() {
            let (name, run_count) = (index.to_string(), times.split_whitespace().count());
            db.wait_for_status(
                &name,
                "run_count, missed_count",
                &format!("{run_count}|{missed_count}"),
            );
            assert_eq!(
                list_scheduled_times(&mut db, &name),
                *times,
                "{schedule} {options}"
            );
        }
        assert_eq!(db.get_status("paused", "run_count, missed_count"), "0|0");
        db = server.restart("immediate");
    }
}

#[test]
fn a_one_second_job_recovers_promptly_from_a_one_year_outage() {
    let (server, mut db) = start_server_with_fixtures("");
    let window_options = r#"{"start_at": "2040-01-01 00:00"}"#;
    let schedules = ["1 second", "* * * * * ?", "FREQ=SECONDLY"];
    for schedule in schedules {
        db.schedule_effect_job(schedule, schedule, window_options);
    }
    db.wait_for_scheduler_cycle();
    db = server.restart_with_clock_at("2041-01-01 00:00");
    for name in schedules {
        db.wait_for_effects(name, 2);
        let occurrences = "extract(epoch FROM next_run - '2040-01-01 00:00')";
        db.wait_for_status(
            name,
            &format!("run_count + missed_count - {occurrences}::bigint"),
            "0",
        );
    }
    assert_eq!(
        db.query_text("SELECT * FROM effect WHERE scheduled_time < '2041-01-01'"),
        ""
    );
}

#[test]
fn a_clock_change_in_either_direction_repeats_no_occurrence() {
    let (server, mut db) = start_server_with_fixtures("");
    server.move_clock_to("2040-03-01 00:30");
    let jobs = [
        ("cron", "0 * * * *"),
        ("interval", "every 1 hour starts '2040-03-01 01:00'"),
        ("oracle", "FREQ=HOURLY;BYMINUTE=0;BYSECOND=0"),
    ];
    for (name, schedule) in jobs {
        db.schedule_effect_job(name, schedule, "{}");
    }
    db.schedule_effect_job("once", "at '2040-03-01 01:00'", "{}");
    let assert_runs_after_clock_change =
        |db: &mut Session, time: &str, times: &str, missed_count: &str| {
            server.move_clock_to(&format!("2040-03-01 {time}"));
            db.wait_for_logged_timed_runs();
            db.wait_for_empty_queue();
            for (name, _) in jobs {
                assert_eq!(list_scheduled_times(db, name), times, "{name} at {time}");
                assert_eq!(
                    db.get_status(name, "missed_count"),
                    missed_count,
                    "{name} at {time}"
                );
            }
            assert_eq!(db.count_effects("once"), 1);
        };
    assert_runs_after_clock_change(&mut db, "01:01", "01:00", "0");
    assert_runs_after_clock_change(&mut db, "00:10", "01:00", "0");
    // Each of these steps makes the scheduler recompute `next_run`.
    db.execute("SELECT cron.pause(jobid) FROM cron.job");
    db.execute("SELECT cron.resume(jobid) FROM cron.job");
    db.execute(r#"SELECT cron.configure(jobid, '{"timezone": "UTC"}') FROM cron.job"#);
    db = server.restart("immediate");
    assert_runs_after_clock_change(&mut db, "01:01", "01:00", "0");
    assert_runs_after_clock_change(&mut db, "04:01", "01:00 04:00", "2");
    assert_runs_after_clock_change(&mut db, "02:01", "01:00 04:00", "2");
    assert_runs_after_clock_change(&mut db, "05:01", "01:00 04:00 05:00", "2");
}

#[test]
fn a_reboot_job_runs_once_for_each_start_of_the_server() {
    let (server, mut db) = start_server_with_fixtures("");
    db.schedule_effect_job("boot", "@reboot", "{}");
    db.wait_for_scheduler_cycle();
    assert_eq!(db.count_effects("boot"), 0);
    for (mode, start_count) in [("fast", 1), ("immediate", 2)] {
        db = server.restart(mode);
        db.wait_for_effects("boot", start_count);
        db = Fault::TerminateLauncher.inject(&server, db);
        server.reload_setting("cron.timezone", "Asia/Tokyo");
        db.wait_for_logged_timed_runs();
        db.wait_for_empty_queue();
        assert_eq!(db.count_effects("boot"), start_count);
    }
}

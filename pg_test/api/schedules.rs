//! Schedules in the notations of other schedulers run at the times that those notations define.

use std::fs;

use chime_harness::{Server, Session, quote_literal, start_server_with_workers};
use serde_json::Value;

/// Moves the clock to one second before each of `timestamps` in order, and asserts that the job
/// `name` runs at that time and at no other. Then unschedules the job.
#[track_caller]
fn assert_runs_at(server: &Server, name: &str, timestamps: &[&str]) {
    let mut admin = server.connect_as_superuser();
    let jobid = admin.query_i64(&format!(
        "SELECT jobid FROM cron.job WHERE jobname = '{name}'"
    ));
    for timestamp in timestamps {
        admin.wait_for_status(name, "next_run", &format!("{timestamp}:00+00"));
        server.move_clock_to(&admin.query_text(&format!(
            "SELECT timestamptz '{timestamp}' - interval '1 s'"
        )));
        let on_time =
            "start_time - scheduled_time BETWEEN '0' AND '1 min' AND status = 'succeeded'";
        admin.wait_for_run_count(
            1,
            &format!("jobid = {jobid} AND scheduled_time = '{timestamp}' AND {on_time}"),
        );
    }
    admin.wait_for_status(
        name,
        "run_count, missed_count",
        &format!("{}|0", timestamps.len()),
    );
    admin.execute(&format!("SELECT cron.unschedule({jobid})"));
}

/// Asserts that the runs of `schedule` after Wednesday 2031-01-01 start with `expected`, a
/// comma-separated list of `MM-DD HH:MI` values.
#[track_caller]
fn assert_next_runs(session: &mut Session, schedule: &str, options: &str, expected: &str) {
    let (schedule, count) = (quote_literal(schedule), expected.split(", ").count());
    session.assert_query_eq(
        &format!(
            "SELECT string_agg(to_char(run, 'MM-DD HH24:MI'), ', ')
             FROM cron.next_runs({schedule}, {count}, '2031-01-01', '{options}') run"
        ),
        expected,
    );
}

#[test]
fn each_notation_runs_at_the_expected_time() {
    let server = start_server_with_workers("");
    server.move_clock_to("2031-01-01 12:00");
    let mut admin = server.connect_as_superuser();
    let new_york = r#"{"timezone": "America/New_York"}"#;
    let cases: [(&str, &str, &[&str]); 6] = [
        (
            "FREQ=DAILY;BYHOUR=1;BYMINUTE=0;BYSECOND=0",
            "{}",
            &["2031-01-02 01:00", "2031-01-03 01:00"],
        ),
        (
            "0 0 0 10W 1/1 ？",
            "{}",
            &["2031-01-10 00:00", "2031-02-10 00:00"],
        ),
        ("workday 10 at 00:00", "{}", &["2031-02-14 00:00"]),
        (
            r"30 2 9,10 3 *",
            new_york,
            &["2031-03-09 07:00", "2031-03-10 06:30"],
        ),
        (
            r"30 1 2,3 11 *",
            new_york,
            &["2031-11-02 05:30", "2031-11-03 06:30"],
        ),
        (
            "every 1 month starts '2032-01-31 06:00'",
            "{}",
            &["2032-01-31 06:00", "2032-02-29 06:00", "2032-03-31 06:00"],
        ),
    ];
    for (schedule, options, timestamps) in cases {
        admin.schedule_job_with_options("job", schedule, "SELECT 1", options);
        assert_runs_at(&server, "job", timestamps);
    }

    let daily_schedule = "EVERY 1 DAY STARTS CURRENT_TIMESTAMP";
    let jobid = admin.schedule_job("daily", daily_schedule, "SELECT 1");
    admin.wait_for_job_outcome(jobid);
    admin.schedule_job("daily", daily_schedule, "SELECT 2");
    let tomorrow = admin.query_text(&format!(
        "SELECT scheduled_time + '1 day' FROM cron.job_run_details WHERE jobid = {jobid}"
    ));
    admin.wait_for_status("daily", "next_run", &tomorrow);
    server.move_clock_to(&tomorrow);
    admin.wait_for_run_count(
        1,
        &format!("scheduled_time = '{tomorrow}' AND status = 'succeeded'"),
    );
    admin.wait_for_status("daily", "run_count", "2");
}

#[test]
fn schedules_that_pg_cron_misparses_are_parsed_correctly_or_rejected() {
    let server = start_server_with_workers("");
    let mut ann = server.create_role("ann");
    for (schedule, expected) in [
        ("@yearly", "01-01 00:00, 01-01 00:00"),
        (
            "0 13-6 1 * *",
            "01-01 01:00, 01-01 02:00, 01-01 03:00, 01-01 04:00, 01-01 05:00, 01-01 06:00, \
          01-01 13:00, 01-01 14:00, 01-01 15:00, 01-01 16:00, 01-01 17:00, 01-01 18:00",
        ),
        (
            "0 0 * * FRI-MON",
            "01-03 00:00, 01-04 00:00, 01-05 00:00, 01-06 00:00, 01-10 00:00",
        ),
        (
            "0 0 * * MON-SUN",
            "01-02 00:00, 01-03 00:00, 01-04 00:00, 01-05 00:00, 01-06 00:00",
        ),
        ("0 0 * * 5#3", "01-17 00:00, 02-21 00:00"),
        ("0 1/4 * * *", "01-01 01:00, 01-01 05:00"),
        ("0 22 L * *", "01-31 22:00, 02-28 22:00"),
        ("0 11 $ * *", "01-31 11:00, 02-28 11:00"),
        ("0 0 * * monday", "01-06 00:00"),
        ("@DAILY", "01-02 00:00"),
        ("5 minutes", "01-01 00:05, 01-01 00:10"),
        (
            "0\u{a0}９ ＊ ＊ ＊ | 0 9,12 * * *",
            "01-01 09:00, 01-01 12:00",
        ),
    ] {
        assert_next_runs(&mut ann, schedule, "{}", expected);
        ann.schedule_job("job", schedule, "");
    }
    for (schedule, substring) in [
        ("0 */2 * * * *", "0 */2 * * * ?"),
        ("0 */2 * * * *", "0 */2 * * *"),
        ("0 9 * * * Asia/Tokyo", "timezone"),
        ("0 25 * * *", "hour"),
        ("0 0 * * funday", "day-of-week"),
        ("FREQ=DAILY;BYHOUR=24", "BYHOUR"),
        ("FREQ=DAILY;EXCLUDE=holidays", "calendar"),
        ("at '2001-01-01'", "submit"),
    ] {
        ann.assert_error(
            &format!("SELECT cron.schedule({}, '')", quote_literal(schedule)),
            "22023",
            substring,
        );
    }
    assert!(ann.take_notices().is_empty());
    ann.schedule_job("never_due", "0 0 31 2 *", "");
    let notices = ann.take_notices();
    let notices: Vec<_> = notices
        .iter()
        .map(|notice| (notice.severity(), notice.where_()))
        .collect();
    assert_eq!(notices, [("WARNING", None)]);
}

#[test]
fn a_calendar_shifts_runs_and_its_changes_reschedule_jobs() {
    let server = start_server_with_workers("");
    server.move_clock_to("2031-01-01 12:00");
    let (mut admin, mut ann) = (server.connect_as_superuser(), server.create_role("ann"));
    // Holidays: Wednesday 22 to Tuesday 28 January. Working days: Sunday 19 January and Saturday
    // 1 February.
    admin.execute(
        "SELECT cron.set_calendar('china', 'mon-fri',
             array(SELECT date '2031-01-22' + generate_series(0, 6)), '{2031-01-19, 2031-02-01}')",
    );
    for (schedule, on_holiday, expected) in [
        (
            "0 9 18-29 * *",
            "skip",
            "01-19 09:00, 01-20 09:00, 01-21 09:00, 01-29 09:00",
        ),
        (
            "0 9 18,23,26 * *",
            "next",
            "01-19 09:00, 01-29 09:00, 02-18 09:00",
        ),
        (
            "0 9 2,27 * *",
            "previous",
            "01-02 09:00, 01-21 09:00, 02-01 09:00",
        ),
        ("workday 14 at 09:00", "skip", "01-19 09:00, 02-19 09:00"),
        ("workday -4 at 09:00", "skip", "01-21 09:00"),
    ] {
        let options = format!(r#"{{"calendar": "china", "on_holiday": "{on_holiday}"}}"#);
        assert_next_runs(&mut ann, schedule, &options, expected);
    }

    ann.schedule_job_with_options(
        "job",
        "workday 2 at 09:00",
        "SELECT 1",
        r#"{"calendar": "china"}"#,
    );
    ann.wait_for_timed_runs();
    ann.wait_for_status("job", "next_run", "2031-01-02 09:00:00+00");
    admin.execute("SELECT cron.set_calendar('china', holidays => '{2031-01-02}')");
    ann.wait_for_status("job", "next_run", "2031-01-03 09:00:00+00");
    admin.assert_error("SELECT cron.drop_calendar('china')", "2BP01", "in use");
    ann.execute(
        r#"SELECT cron.configure('job', '{"calendar": null}');
           SELECT cron.set_calendar('china', 'sat-sun');
           SELECT cron.configure('job', '{"calendar": "china"}')"#,
    );
    admin.execute("SELECT cron.drop_calendar('china')");
    assert_runs_at(&server, "job", &["2031-01-05 09:00"]);
    ann.assert_error(
        "SELECT cron.set_calendar('invalid', 'mon-fry')",
        "22023",
        "fry",
    );
}

#[test]
#[ignore = "needs CHIME_SCHEDULE_VECTORS"]
fn next_runs_matches_the_vectors_of_other_schedulers() {
    const NEXT_EIGHT_RUNS_SQL: &str = r#"
        SELECT coalesce(jsonb_agg(to_char(run, 'YYYY-MM-DD"T"HH24:MI:SS"Z"')), '[]')
        FROM cron.next_runs(vector->>'schedule', 8, (vector->>'after')::timestamptz,
            jsonb_strip_nulls(jsonb_build_object('timezone', vector->'timezone', 'start_at', vector->'start'))) run"#;
    let directory = std::env::var_os("CHIME_SCHEDULE_VECTORS")
        .expect("CHIME_SCHEDULE_VECTORS should name a directory");
    let server = Server::new("");
    let mut admin = server.connect_as_superuser();
    let (mut vector_count, mut mismatches) = (0, Vec::new());
    let files = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for file in files.filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "jsonl")
    }) {
        for line in fs::read_to_string(file).unwrap().lines() {
            let vector: Value = serde_json::from_str(line).unwrap();
            let sql = format!(
                "SELECT ({NEXT_EIGHT_RUNS_SQL}) FROM CAST({} AS jsonb) vector",
                quote_literal(line)
            );
            match admin.try_query_text(&sql) {
                Ok(runs) if serde_json::from_str::<Value>(&runs).unwrap() == vector["next"] => {}
                other => mismatches.push(format!("{line}\nreturned {other:?}")),
            }
            vector_count += 1;
        }
    }
    println!("{vector_count} vectors");
    assert!(
        vector_count > 0 && mismatches.is_empty(),
        "{} of {vector_count} vectors differ:\n{}",
        mismatches.len(),
        mismatches.join("\n")
    );
}

//! Example schedules and their expected runs.

use chime_core::{Calendar, OnHoliday, Options, ScheduleEvaluator, Timestamp};
use chrono::NaiveDate;

use crate::support::{MINUTE, StubLiteralParser, TableZone, TestJob, parse_utc};
use crate::time_helpers::{HOUR, SECOND};

/// `expected` lists the first runs in UTC, and ends with `end` if there are no more.
#[track_caller]
fn assert_runs(job: &TestJob, expected: &str) {
    let expected: Vec<_> = expected
        .split(", ")
        .map(|run| (run != "end").then(|| parse_utc(run)))
        .collect();
    let runs: Vec<_> = job
        .iter_runs_after(job.schedule_origin)
        .map(Some)
        .chain([None])
        .take(expected.len())
        .collect();
    assert_eq!(runs, expected, "{}", job.schedule.describe());
}

#[track_caller]
fn assert_runs_for_each(zone: &str, schedule_origin: &str, cases: &[(&str, &str)]) {
    let zone = TableZone::new(zone);
    for (text, expected) in cases {
        assert_runs(
            &TestJob::new(text, &zone, parse_utc(schedule_origin)),
            expected,
        );
    }
}

#[test]
fn cron_and_quartz_schedules_have_the_expected_runs() {
    // A Monday.
    assert_runs_for_each(
        "UTC",
        "2027-03-01 12:00",
        &[
            ("@yearly", "2028-01-01, 2029-01-01"),
            ("@DAILY", "2027-03-02, 2027-03-03"),
            ("@weekly", "2027-03-07"),
            (
                "0 18-1/3 * * *",
                "2027-03-01 18:00, 2027-03-01 21:00, 2027-03-02, 2027-03-02 18:00",
            ),
            (
                "0 0 * * FRI-MON",
                "2027-03-05, 2027-03-06, 2027-03-07, 2027-03-08, 2027-03-12",
            ),
            ("0 0 5-7 * MON-SUN", "2027-03-02, 2027-03-03"),
            ("0 0 * * 7-1", "2027-03-07, 2027-03-08, 2027-03-14"),
            ("0 0 * * 5#3", "2027-03-19, 2027-04-16"),
            ("0 1/11 * * *", "2027-03-01 23:00, 2027-03-02 01:00"),
            ("0 0 $ * *", "2027-03-31, 2027-04-30"),
            ("0 0 * april monday, Tues", "2027-04-05, 2027-04-06"),
            ("0 0 */10 * 0", "2027-03-21, 2027-04-11"),
            ("0 0 29 2 *", "2028-02-29, 2032-02-29"),
            ("0 0 31 2 *", "end"),
            ("0 0 0 10W 1/1 ？", "2027-03-10, 2027-04-09"),
            ("0 0 0 31W * ?", "2027-03-31, 2027-05-31, 2027-07-30"),
            ("0 15 10 ? 12 6L 2028", "2028-12-29 10:15, end"),
            ("0 0 0 1 1 ? 2028,2999", "2028-01-01, 2999-01-01, end"),
            ("0 0 0 ? * L", "2027-03-06"),
            (
                "0 0 * * 2 | 0 0 2 * * | on restock",
                "2027-03-02, 2027-03-09",
            ),
        ],
    );
    assert_runs_for_each(
        "America/New_York",
        "2031-01-01 02:00",
        &[("0 0 23 31 12 ? 2030", "2031-01-01 04:00, end")],
    );
}

#[test]
fn both_day_fields_can_be_required() {
    let zone = TableZone::new("UTC");
    let job = TestJob::new("0 0 13 * fri", &zone, Timestamp::UNIX_EPOCH);
    let evaluator = ScheduleEvaluator {
        match_dom_and_dow: true,
        ..job.build_evaluator()
    };
    assert_eq!(
        evaluator.find_next_after(parse_utc("2027-01-01")),
        Some(parse_utc("2027-08-13"))
    );
}

#[test]
fn intervals_and_one_offs_have_the_expected_runs() {
    assert_runs_for_each(
        "UTC",
        "2027-12-31 12:00",
        &[
            ("90 seconds", "2027-12-31 12:01:30, 2027-12-31 12:03"),
            ("250 milliseconds", "2027-12-31 12:00:00.25"),
            (
                "every 1 month starts '2028-01-31' ends '2028-03-31'",
                "2028-01-31, 2028-02-29, 2028-03-31, end",
            ),
            ("every 1 year starts '2024-02-29'", "2028-02-29, 2029-02-28"),
            ("every 7 hours starts '2000-01-01'", "2027-12-31 17:00"),
            (
                "EVERY 1 DAY STARTS (TIMESTAMP(CURRENT_DATE) + INTERVAL 1 DAY + INTERVAL 1 HOUR)",
                "2028-01-01 01:00, 2028-01-02 01:00",
            ),
            (
                "every day ends now() + interval 2 day",
                "2028-01-01 12:00, 2028-01-02 12:00, end",
            ),
            (
                "AT CURRENT_TIMESTAMP + INTERVAL '1 2' DAY_HOUR - INTERVAL 1 MINUTE",
                "2028-01-01 13:59, end",
            ),
            ("at '2028-03-01 09:00'", "2028-03-01 09:00, end"),
            ("workday 10 at 00:00", "2028-01-14, 2028-02-14"),
            (
                "workday -1 at 6:30 pm",
                "2027-12-31 18:30, 2028-01-31 18:30",
            ),
        ],
    );
}

#[test]
fn oracle_expressions_have_the_expected_runs() {
    assert_runs_for_each(
        "UTC",
        "2027-01-31",
        &[
            (
                "FREQ=DAILY;BYHOUR=1;BYMINUTE=0;BYSECOND=0",
                "2027-01-31 01:00, 2027-02-01 01:00",
            ),
            ("FREQ=MONTHLY", "2027-03-31, 2027-05-31"),
            (
                "freq = monthly ; byday = -1 fri, 2 WED ;",
                "2027-02-10, 2027-02-26",
            ),
            ("FREQ=YEARLY;BYDAY=-1FRI,10MON", "2027-03-08, 2027-12-31"),
            ("FREQ=YEARLY;BYMONTH=NOV;BYDAY=4THU", "2027-11-25"),
            (
                "FREQ=YEARLY;BYWEEKNO=1;BYDAY=MON",
                "2028-01-03, 2029-01-01, 2029-12-31",
            ),
            (
                "FREQ=YEARLY;BYDATE=1231+SPAN:2D",
                "2027-12-31, 2028-01-01, 2028-12-31",
            ),
            (
                "FREQ=YEARLY;BYDATE=0301-1D,0110+OFFSET:4W",
                "2027-02-07, 2027-02-28, 2028-02-07, 2028-02-29",
            ),
            (
                "FREQ=DAILY;BYDATE=29000505^SPAN:3D",
                "2900-05-04, 2900-05-05, 2900-05-06, end",
            ),
            ("FREQ=YEARLY;INTERVAL=100", "2127-01-31"),
            ("FREQ=SECONDLY;INTERVAL=2;BYSECOND=1", "end"),
            ("FREQ=DAILY;INTERVAL=7;BYDAY=MON", "end"),
        ],
    );
}

#[test]
fn runs_follow_the_daylight_saving_rules() {
    assert_runs_for_each(
        "America/New_York",
        "2027-03-13 12:00",
        &[
            ("30 2 * * *", "2027-03-14 07:00, 2027-03-15 06:30"),
            (
                "FREQ=DAILY;BYHOUR=2;BYMINUTE=30",
                "2027-03-14 07:00, 2027-03-15 06:30",
            ),
            ("at '2027-03-14 02:30'", "2027-03-14 07:00"),
            ("1 day", "2027-03-14 11:00"),
            ("24 hours", "2027-03-14 12:00"),
        ],
    );
    assert_runs_for_each(
        "America/New_York",
        "2027-11-07 05:00",
        &[
            ("30 1 * * *", "2027-11-07 05:30, 2027-11-08 06:30"),
            ("30 * * * *", "2027-11-07 05:30, 2027-11-07 06:30"),
        ],
    );
}

#[test]
fn on_holiday_applies_to_holidays_and_extra_working_days() {
    let build_date = |month, day| NaiveDate::from_ymd_opt(2027, month, day).unwrap();
    let holidays: Vec<_> = (1..=7).map(|day| build_date(10, day)).collect();
    let calendar = Calendar::new(
        "Mon - Fri",
        &holidays,
        &[build_date(9, 26), build_date(10, 9)],
    )
    .unwrap();
    let zone = TableZone::new("UTC");
    for (text, on_holiday, expected) in [
        ("0 0 * * 6", OnHoliday::Skip, "2027-10-09, end"),
        ("0 0 3 * *", OnHoliday::Skip, "2027-11-03"),
        ("0 0 3,4 * *", OnHoliday::Next, "2027-10-08, 2027-11-03"),
        ("0 0 3 * *", OnHoliday::Previous, "2027-09-30, 2027-11-03"),
        (
            "at '2027-10-05 09:00'",
            OnHoliday::Previous,
            "2027-09-30 09:00, end",
        ),
        ("every week starts '2027-10-03'", OnHoliday::Skip, "end"),
        (
            "FREQ=HOURLY;INTERVAL=168",
            OnHoliday::Next,
            "2027-09-26, 2027-10-08, 2027-10-09, 2027-10-18",
        ),
        ("workday 2 at 00:00", OnHoliday::Skip, "2027-10-09"),
    ] {
        let mut job = TestJob::new(text, &zone, parse_utc("2027-09-25"));
        job.calendar = Some(calendar.clone());
        job.options.on_holiday = on_holiday;
        assert_runs(&job, expected);
    }
    let duplicate_error = Calendar::new("mon-fri", &holidays, &holidays[2..3]).unwrap_err();
    assert_eq!(
        duplicate_error.detail,
        "2027-10-03 is in both holidays and working_days."
    );
    assert!(
        Calendar::new("mon-fry", &[], &[])
            .unwrap_err()
            .detail
            .contains("\"fry\"")
    );
    assert!(Calendar::new("", &[], &[]).is_err());
    assert!(Calendar::new("mon", &[NaiveDate::MAX], &[]).is_err());
}

#[test]
fn the_window_is_inclusive_and_sets_the_start_of_an_interval() {
    let zone = TableZone::new("Asia/Shanghai");
    for text in ["0 8 * * *", "1 day", "FREQ=DAILY"] {
        let mut job = TestJob::new(text, &zone, parse_utc("2027-01-01 05:55"));
        let window = r#"{"start_at": "2027-02-01 08:00", "end_at": "2027-02-02 08:00"}"#;
        job.options = Options::parse(window, &mut StubLiteralParser).unwrap();
        assert_runs(&job, "2027-02-01, 2027-02-02, end");
    }
}

#[test]
fn the_first_run_may_be_immediate() {
    let (zone, now) = (
        TableZone::new("Europe/Berlin"),
        parse_utc("2027-10-31 01:30:00.5"),
    );
    let find_first = |text| {
        TestJob::new(text, &zone, now)
            .build_evaluator()
            .find_first_from(now)
    };
    assert_eq!(
        find_first("EVERY 1 DAY STARTS CURRENT_TIMESTAMP"),
        Some(now)
    );
    assert_eq!(find_first("1 hour"), Some(now + HOUR));
    assert_eq!(
        find_first("every 1 hour starts now() - interval 1 second"),
        Some(now + HOUR - SECOND)
    );
    assert_eq!(
        find_first("at now() - interval 1 minute"),
        Some(now - MINUTE)
    );
    assert_eq!(find_first("at now() - interval 61 second"), None);

    let check_not_past = |text| {
        TestJob::new(text, &zone, now)
            .build_evaluator()
            .check_not_past(now)
    };
    assert_eq!(check_not_past("at now() - interval 1 minute"), Ok(()));
    assert!(
        check_not_past("@daily | at '2027-01-01'")
            .unwrap_err()
            .hint
            .unwrap()
            .contains("cron.submit")
    );
}

#[test]
fn a_stray_comma_does_not_join_two_fields() {
    let (zone, now) = (TableZone::new("UTC"), parse_utc("2027-03-01 12:34:56"));
    let list_runs =
        |text| Vec::from_iter(TestJob::new(text, &zone, now).iter_runs_after(now).take(9));
    for (typed, canonical) in [
        ("0 0 3,11,19, * * ?", "0 0 3,11,19 * * ?"),
        ("0 0 3, 11, 19, * * ?", "0 0 3,11,19 * * ?"),
        ("1,2, * * * * ?", "1,2 * * * * ?"),
        ("30 3, * * *", "30 3 * * *"),
        ("0 9 * * mon,", "0 9 * * mon"),
        ("0 9 , 17 * * mon, fri", "0 9,17 * * mon,fri"),
    ] {
        assert_eq!(list_runs(typed), list_runs(canonical), "{typed}");
    }
    for (ambiguous, expected) in [
        ("0 0 3,19, 1 * ?", r#""0 0 3,19,1 * ?" or "0 0 3,19 1 * ?""#),
        ("0 0 3,19, * * *", "Six fields"),
    ] {
        let error = chime_core::Schedule::parse(ambiguous, &mut StubLiteralParser).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn the_run_at_start_at_is_not_lost() {
    let (zone, now) = (TableZone::new("UTC"), parse_utc("2027-03-02 10:00:01"));
    for (text, start_at, expected) in [
        ("FREQ=DAILY", "2027-03-05 10:00:00.5", "2027-03-05 10:00"),
        (
            "FREQ=HOURLY;INTERVAL=4",
            "2027-03-05 10:00:00.5",
            "2027-03-05 10:00",
        ),
        ("FREQ=DAILY", "2027-03-02 10:00:00.5", "2027-03-02 10:00"),
        ("1 day", "2027-03-02 10:00:00.5", "2027-03-02 10:00:00.5"),
        // A `start_at` beyond the grace period, or followed by later occurrences, does not run.
        ("1 day", "2027-03-02 09:58", "2027-03-03 09:58"),
        ("10 seconds", "2027-03-02 09:59:30", "2027-03-02 10:00:10"),
        ("0 10 * * *", "2027-03-02 09:59:30", "2027-03-03 10:00"),
    ] {
        let mut job = TestJob::new(text, &zone, now);
        job.options = Options::parse(
            &format!(r#"{{"start_at": "{start_at}"}}"#),
            &mut StubLiteralParser,
        )
        .unwrap();
        assert_eq!(
            job.build_evaluator().find_first_from(now),
            Some(parse_utc(expected)),
            "{text} from {start_at}"
        );
    }
}

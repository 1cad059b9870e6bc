//! Any text is either rejected or gives a schedule whose runs and counts agree with each other.
//!
//! From crates/core: `cargo +nightly fuzz run schedule -- -dict=fuzz/schedule.dict`.
//! An input is three bytes that select the zone, calendar and timestamps, then the schedule.

#![no_main]

#[path = "../../tests/support/mod.rs"]
mod support;

use std::sync::LazyLock;

use chime_core::{Calendar, OnHoliday, Options, Schedule, Timestamp};
use chrono::NaiveDate;
use support::{DAY, StubLiteralParser, TableZone, TestJob, parse_utc};

static ZONES: LazyLock<[TableZone; 4]> = LazyLock::new(|| {
    [
        "UTC",
        "America/New_York",
        "America/Santiago",
        "Australia/Lord_Howe",
    ]
    .map(TableZone::new)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [configuration, schedule_origin, after, text @ ..] = input else {
        return;
    };
    let text = String::from_utf8_lossy(text);
    let _ = Options::parse(&text, &mut StubLiteralParser);
    let Ok(schedule) = Schedule::parse(&text, &mut StubLiteralParser) else {
        return;
    };
    assert!(!schedule.describe().is_empty());

    let to_timestamp = |byte: u8| match byte {
        0 => Timestamp::MIN,
        1 => Timestamp::MAX,
        2 => parse_utc("0001-01-01"),
        3 => parse_utc("9999-12-25"),
        _ => parse_utc("2027-01-01") + (DAY * 2 + DAY / 7) * i64::from(byte),
    };
    let mut job = TestJob::new(
        "manual",
        &ZONES[usize::from(configuration % 4)],
        to_timestamp(*schedule_origin),
    );
    job.schedule = schedule;
    if let Some(&on_holiday) = [OnHoliday::Skip, OnHoliday::Next, OnHoliday::Previous]
        .get(usize::from(configuration / 4 % 6))
    {
        let holidays: Vec<_> = (1..=7)
            .filter_map(|day| NaiveDate::from_ymd_opt(2027, 10, day))
            .collect();
        job.calendar = Some(Calendar::new("mon-fri", &holidays, &[]).unwrap());
        job.options.on_holiday = on_holiday;
    }

    let (evaluator, after) = (job.build_evaluator(), to_timestamp(*after));
    let _ = (
        evaluator.find_first_from(after),
        evaluator.check_not_past(after),
    );
    let runs: Vec<_> = job.iter_runs_after(after).take(20).collect();
    assert!([after].iter().chain(&runs).is_sorted_by(|a, b| a < b));
    // Over a range much longer than 800 days, a count may be an estimate.
    let is_in_exact_range = |&&run: &&Timestamp| run < runs[0] + DAY * 800;
    if let Some((index, &last)) = runs.iter().take_while(is_in_exact_range).enumerate().last() {
        let result = evaluator.count_occurrences(after, last);
        assert_eq!(
            (result.count, result.latest),
            (index as u64 + 1, Some(last))
        );
    }
});

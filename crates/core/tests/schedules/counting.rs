//! `count_occurrences`, and timestamps at the limits of the supported range.

use chime_core::{Calendar, OccurrenceCount, OnHoliday, TimeLiteral, Timestamp};
use fastrand::Rng;

use crate::generate::{NaiveCalendar, ZONES, choose, generate_zone_and_time};
use crate::support::{DAY, MINUTE, TestJob, parse_utc};
use crate::time_helpers::{HOUR, SECOND, round_down};

const PARTS: &[&str] = &[
    "*/20 * * * *",
    "0,30 0-3 * * *",
    "15 2 * * 0",
    "10,40 15,45 1,2 * * ?",
    "@hourly",
    "15 minutes",
    "every 25 minutes starts current_date",
    "every 600.25 seconds starts current_date",
    "every 900.375 seconds starts current_date",
    "every 1 hour starts current_date ends current_timestamp + interval 50 hour",
    "every 1 day starts current_date + interval 150 minute",
    "every 30 hours starts current_date",
    "at current_date + interval 2 day",
    "at current_timestamp + interval 1 hour",
    "FREQ=MINUTELY;INTERVAL=35;BYSECOND=0,40",
    "FREQ=HOURLY;INTERVAL=3;BYMINUTE=0,15;BYSECOND=0",
    "FREQ=HOURLY;INTERVAL=26;BYMINUTE=0,20;BYSECOND=0",
    "FREQ=DAILY;INTERVAL=2;BYHOUR=2;BYMINUTE=15;BYSECOND=0",
    "workday 1 at 02:00",
    "manual",
];

#[test]
fn the_count_of_several_parts_equals_iteration() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let (zone, mut after) = generate_zone_and_time(rng);
        if rng.bool() {
            after = round_down(after, MINUTE * 5);
        }
        let text = (0..rng.u8(1..6))
            .map(|_| choose(rng, PARTS))
            .collect::<Vec<_>>()
            .join(" | ");
        let mut job = TestJob::new(&text, zone, after);
        if rng.bool() {
            NaiveCalendar::generate(rng, after).apply_to(&mut job);
        }
        let mut generate_bound = |from: Timestamp| {
            (rng.u8(..4) == 0).then(|| TimeLiteral::Absolute(from + HOUR * rng.i64(0..48)))
        };
        job.options.start_at = generate_bound(after - HOUR);
        job.options.end_at = generate_bound(after + DAY * 2);
        let through = after + HOUR * rng.i64(0..120);
        let runs: Vec<_> = job
            .iter_runs_after(after)
            .take_while(|&run| run <= through)
            .collect();
        let expected = OccurrenceCount {
            count: runs.len() as u64,
            latest: runs.last().copied(),
        };
        assert_eq!(
            job.build_evaluator().count_occurrences(after, through),
            expected,
            "seed {seed}: {text}"
        );
    }
}

#[test]
fn a_year_of_frequent_runs_is_counted_exactly() {
    let (after, through) = (parse_utc("2027-01-01"), parse_utc("2028-01-01"));
    let seconds = ((through - after) / SECOND) as u64;
    for (text, count) in [
        ("1 second", seconds),
        ("* * * * * ?", seconds),
        ("FREQ=SECONDLY", seconds),
        ("* * * * *", seconds / 60),
        ("10 ms", seconds * 100),
        ("2 seconds | 3 seconds | * * * * *", seconds * 2 / 3),
        ("20 ms | 30 ms | FREQ=SECONDLY", seconds * 200 / 3),
        ("0 2 * * * | 0 2 1 1 * | 0 5 1 1 *", 366),
    ] {
        let result = TestJob::new(text, &ZONES[1], after)
            .build_evaluator()
            .count_occurrences(after, through);
        assert_eq!(result.count, count, "{text}");
    }
}

#[test]
fn extreme_timestamps_give_occurrences_within_the_supported_years() {
    let years = parse_utc("0001-01-01")..=parse_utc("9999-12-31 23:59:59.999999");
    let extremes = [
        Timestamp::MIN,
        *years.start(),
        Timestamp::UNIX_EPOCH,
        *years.end() - DAY,
        Timestamp::MAX,
    ];
    let extreme_schedules = [
        "100 years",
        "at 'infinity'",
        "every 1 month starts '-infinity' ends 'infinity'",
        "FREQ=YEARLY;BYWEEKNO=1,-1",
    ];
    for (text, schedule_origin) in PARTS
        .iter()
        .chain(&extreme_schedules)
        .flat_map(|text| extremes.map(|schedule_origin| (text, schedule_origin)))
    {
        for on_holiday in [OnHoliday::Skip, OnHoliday::Next, OnHoliday::Previous] {
            let mut job = TestJob::new(text, &ZONES[4], schedule_origin);
            job.calendar = Some(Calendar::new("wed", &[], &[]).unwrap());
            job.options.on_holiday = on_holiday;
            let evaluator = job.build_evaluator();
            for after in extremes {
                let next = evaluator.find_next_after(after);
                assert!(
                    next.is_none_or(|next| next > after && years.contains(&next)),
                    "{text}"
                );
                assert!(
                    evaluator
                        .find_first_from(after)
                        .is_none_or(|first| years.contains(&first)),
                    "{text}"
                );
            }
            assert_eq!(
                evaluator.count_occurrences(Timestamp::MAX, Timestamp::MIN),
                OccurrenceCount::default()
            );
        }
    }
    let all_time = TestJob::new(
        "every 1 second starts '0001-01-01Z'",
        &ZONES[0],
        Timestamp::UNIX_EPOCH,
    )
    .build_evaluator()
    .count_occurrences(Timestamp::MIN, Timestamp::MAX);
    assert_eq!(
        all_time,
        OccurrenceCount {
            count: 315_537_897_600,
            latest: Some(parse_utc("9999-12-31 23:59:59"))
        }
    );
}

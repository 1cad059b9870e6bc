//! Measures parsing and the search for a next run, on typical and on worst-case schedules.

#[path = "../tests/support/mod.rs"]
mod support;

use std::hint::black_box;
use std::time::{Duration, Instant};

use chime_core::{Calendar, OnHoliday, Schedule, TimeLiteral};
use chrono::NaiveDate;
use support::{DAY, StubLiteralParser, TableZone, TestJob, parse_utc};

const TYPICAL_SCHEDULES: &[&str] = &[
    "* * * * *",
    "*/5 * * * *",
    "30 3 * * 6",
    "0 9 * * 1-5",
    "0 0 1 * *",
    "0 15 10 ? * 6L",
    "FREQ=WEEKLY;INTERVAL=2;BYDAY=MON",
    "FREQ=MINUTELY;INTERVAL=7",
    "30 seconds",
    "1 month",
    "workday 10 at 00:00",
];

/// Returns the minimum of 15 timings of `operation`, which is the least affected by other
/// processes.
fn measure_min_duration<T>(mut operation: impl FnMut() -> T) -> Duration {
    let mut measure_once = |_| {
        let started = Instant::now();
        black_box(operation());
        started.elapsed()
    };
    (0..15).map(&mut measure_once).min().unwrap_or_default()
}

/// Builds a 4 kB schedule: `repeat_count` copies of `costly_part`, then copies of `filler`.
fn build_max_size_schedule(costly_part: &str, repeat_count: usize, filler: &str) -> String {
    let mut text = vec![costly_part; repeat_count].join("|");
    while text.len() + filler.len() < 4096 {
        text = format!("{text}|{filler}");
    }
    text
}

fn build_worst_case_schedules() -> Vec<String> {
    let unsatisfiable = "* * 31 2 *";
    let positions: Vec<_> = (1..=100).map(|index| (index * 97).to_string()).collect();
    let positions = format!(
        "FREQ=YEARLY;INTERVAL=4;BYDATE=0229;BYHOUR=1,2,3,4;BYMINUTE=1,2,3,4,5;BYSECOND=1,2,3,4,5;BYSETPOS={}",
        positions.join(",")
    );
    let dates: Vec<_> = (0..440)
        .map(|index| format!("{}0101", 2028 + index))
        .collect();
    let dates = format!("FREQ=DAILY;BYMONTH=6;BYDATE={}", dates.join(","));
    vec![
        build_max_size_schedule(unsatisfiable, 1, unsatisfiable),
        build_max_size_schedule("* * * * 6", 1, "* * * * 6"),
        build_max_size_schedule("0 0 0 31W 2 ? 1970/1", 1, "0 0 0 31W 2 ? 1970/1"),
        build_max_size_schedule("workday 31 at 0:00", 1, "workday 31 at 0:00"),
        build_max_size_schedule("FREQ=SECONDLY;INTERVAL=2;BYSECOND=1", 8, unsatisfiable),
        build_max_size_schedule(
            "FREQ=SECONDLY;INTERVAL=86398;BYSECOND=1",
            8,
            "workday 31 at 0:0",
        ),
        build_max_size_schedule(
            "FREQ=SECONDLY;INTERVAL=1994;BYSECOND=1,3,5,7",
            8,
            unsatisfiable,
        ),
        build_max_size_schedule("FREQ=SECONDLY;INTERVAL=86402;BYSECOND=1", 8, unsatisfiable),
        build_max_size_schedule("FREQ=DAILY;INTERVAL=7;BYDAY=MON", 8, unsatisfiable),
        build_max_size_schedule(
            "FREQ=DAILY;INTERVAL=2;BYMONTH=2;BYDAY=SAT;BYMONTHDAY=29",
            8,
            unsatisfiable,
        ),
        build_max_size_schedule("every 7 days", 8, unsatisfiable),
        build_max_size_schedule("FREQ=MONTHLY;BYSETPOS=9", 100, unsatisfiable),
        build_max_size_schedule(&positions, 1, unsatisfiable),
        build_max_size_schedule(&dates, 1, unsatisfiable),
    ]
}

fn main() {
    const RUN_COUNT: u32 = 100;
    let zone = TableZone::new("America/New_York");
    // A Saturday, so that weekly schedules never occur on a working day.
    let now = parse_utc("2027-01-02 17:00");

    println!(
        "{:<36}{:>12}{:>16}{:>10}",
        "ns per next run", "start_at now", "1,000 years ago", "parse"
    );
    for text in TYPICAL_SCHEDULES {
        let [recent_start, distant_start] = [now, now - DAY * 365_242].map(|start| {
            let mut job = TestJob::new(text, &zone, now);
            job.options.start_at = Some(TimeLiteral::Absolute(start));
            (measure_min_duration(|| job.iter_runs_after(now).take(RUN_COUNT as usize).last())
                / RUN_COUNT)
                .as_nanos()
        });
        let parse =
            measure_min_duration(|| Schedule::parse(text, &mut StubLiteralParser)).as_nanos();
        println!("{text:<36}{recent_start:>12}{distant_start:>16}{parse:>10}");
    }

    println!("\noccurrence count of one year");
    for text in [
        "1 second",
        "* * * * * ?",
        "FREQ=SECONDLY",
        "* * * * *",
        "7 seconds | 250 ms | 0 9 * * 1-5",
    ] {
        let job = TestJob::new(text, &zone, now);
        println!(
            "{text:<36}{:>12.2?}",
            measure_min_duration(|| job
                .build_evaluator()
                .count_occurrences(now, now + DAY * 365))
        );
    }

    println!("\nworst-case 4 kB schedules: parse and next run, with the costliest calendar rule");
    let holidays: Vec<_> = (2027..2500)
        .filter_map(|year| NaiveDate::from_ymd_opt(year, 1, 1))
        .collect();
    let calendar = Calendar::new("mon-fri", &holidays, &[]).unwrap();
    let mut slowest = Duration::ZERO;
    for text in build_worst_case_schedules() {
        let measure_with_rule = |rule: Option<OnHoliday>| {
            let mut job = TestJob::new(&text, &zone, now);
            job.calendar = rule.map(|_| calendar.clone());
            job.options.on_holiday = rule.unwrap_or(OnHoliday::Skip);
            measure_min_duration(|| {
                (
                    Schedule::parse(&text, &mut StubLiteralParser),
                    job.build_evaluator().find_next_after(now),
                )
            })
        };
        let rules = [
            None,
            Some(OnHoliday::Skip),
            Some(OnHoliday::Next),
            Some(OnHoliday::Previous),
        ];
        let worst = rules
            .map(measure_with_rule)
            .into_iter()
            .max()
            .unwrap_or_default();
        println!("{text:<34.34}..{worst:>12.2?}");
        slowest = slowest.max(worst);
    }
    println!("{:<36}{slowest:>12.2?}", "slowest");
}

//! Seeded comparisons of Oracle calendaring expressions with reference implementations that try
//! every day or period.

use std::collections::BTreeSet;

use chime_core::TimeLiteral;
use chrono::{Datelike, NaiveDate, TimeDelta, Timelike};
use fastrand::Rng;

use crate::generate::{ZONES, choose, generate_duration, generate_zone_and_time};
use crate::reference::{assert_runs_match, from_local_at_fixed_offset, get_midnight, to_local};
use crate::support::{DAY, MINUTE, TestJob, iter_timestamps, parse_utc};
use crate::time_helpers::{HOUR, SECOND, round_down, to_utc_date, to_utc_date_time};

/// Appends to `text` the clause `name` with up to three of `choices`, and returns the chosen
/// values. If none is chosen, appends nothing.
fn generate_clause(rng: &mut Rng, text: &mut String, name: &str, choices: &[i64]) -> Vec<i64> {
    let count = choose(rng, &[0, 0, 0, 1, 2, 3]);
    let values: BTreeSet<_> = (0..count).map(|_| choose(rng, choices)).collect();
    let format_value = |value: &i64| match name {
        "BYDAY" => ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"][*value as usize].to_owned(),
        _ => value.to_string(),
    };
    if count > 0 {
        *text += &format!(
            ";{name}={}",
            values
                .iter()
                .map(format_value)
                .collect::<Vec<_>>()
                .join(",")
        );
    }
    values.into_iter().collect()
}

fn is_allowed(values: &[i64], value: impl Into<i64>) -> bool {
    values.is_empty() || values.contains(&value.into())
}

fn is_position_allowed(values: &[i64], nth: impl Into<i64>, count: impl Into<i64>) -> bool {
    let nth = nth.into();
    is_allowed(values, nth) || values.contains(&(nth - count.into() - 1))
}

#[test]
fn daily_and_longer_oracle_rules_expand_each_period() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let zone = &ZONES[0];
        let start = parse_utc("2027-01-01 07:00") + DAY * rng.i64(0..30_000);
        let local_start = to_utc_date_time(start);
        let first = to_utc_date(start);
        let (frequency, interval) = (
            choose(rng, &["DAILY", "WEEKLY", "MONTHLY", "YEARLY"]),
            choose(rng, &[1, 1, 2, 3, 7]),
        );
        let mut text = format!("FREQ={frequency};INTERVAL={interval}");
        let mut months = generate_clause(rng, &mut text, "BYMONTH", &[1, 2, 6, 12]);
        let mut weekdays = generate_clause(rng, &mut text, "BYDAY", &[0, 1, 2, 3, 4, 5, 6]);
        let mut hours = generate_clause(rng, &mut text, "BYHOUR", &[0, 9, 23]);
        let (mut days, mut year_days, mut weeks, mut positions) = (vec![], vec![], vec![], vec![]);
        match rng.u8(..3) {
            0 => days = generate_clause(rng, &mut text, "BYMONTHDAY", &[1, 13, 29, 31, -1, -30]),
            1 if frequency == "YEARLY" => {
                weeks = generate_clause(rng, &mut text, "BYWEEKNO", &[1, 2, 52, 53, -1, -53])
            }
            _ => year_days = generate_clause(rng, &mut text, "BYYEARDAY", &[1, 60, 366, -1, -366]),
        }
        if matches!(frequency, "MONTHLY" | "YEARLY") {
            positions = generate_clause(rng, &mut text, "BYSETPOS", &[1, 2, 5, 14, -1, -2, -7]);
        }
        if hours.is_empty() {
            hours.push(7);
        }
        if frequency != "DAILY" && weekdays.is_empty() && days.is_empty() && year_days.is_empty() {
            if frequency == "WEEKLY" || !weeks.is_empty() {
                weekdays.push(first.weekday().num_days_from_monday().into());
            } else {
                days.push(first.day().into());
                if frequency == "YEARLY" && months.is_empty() {
                    months.push(first.month().into());
                }
            }
        }
        let get_period_index = |date: &NaiveDate| match frequency {
            "DAILY" => date.num_days_from_ce(),
            "WEEKLY" => (date.num_days_from_ce() - 1) / 7,
            "MONTHLY" => date.year() * 12 + date.month() as i32,
            _ => date.year(),
        };
        let matches = |date: &&NaiveDate| {
            let week = date.iso_week();
            let last_week = NaiveDate::from_ymd_opt(week.year(), 12, 28)
                .unwrap()
                .iso_week()
                .week();
            is_allowed(&months, date.month())
                && is_allowed(&weekdays, date.weekday().num_days_from_monday())
                && is_position_allowed(&days, date.day(), date.num_days_in_month())
                && is_position_allowed(
                    &year_days,
                    date.ordinal(),
                    365 + u32::from(date.leap_year()),
                )
                && is_position_allowed(&weeks, week.week(), last_week)
        };
        let dates: Vec<_> = first
            .with_ordinal(1)
            .unwrap()
            .iter_days()
            .take(6 * 366)
            .collect();
        let mut runs = Vec::new();
        for dates in dates.chunk_by(|a, b| get_period_index(a) == get_period_index(b)) {
            if (get_period_index(&dates[0]) - get_period_index(&first)) % interval == 0 {
                let list_times = |date: &NaiveDate| {
                    hours
                        .iter()
                        .map(|&hour| get_midnight(*date) + TimeDelta::hours(hour))
                        .collect::<Vec<_>>()
                };
                let local_times: Vec<_> =
                    dates.iter().filter(matches).flat_map(list_times).collect();
                let selected = (1..).zip(&local_times).filter(|(nth, _)| {
                    is_position_allowed(&positions, *nth, local_times.len() as i64)
                });
                runs.extend(
                    selected
                        .filter(|(_, local)| **local >= local_start)
                        .map(|(_, local)| from_local_at_fixed_offset(zone, *local)),
                );
            }
        }
        let job = TestJob::new(&text, zone, from_local_at_fixed_offset(zone, local_start));
        assert_runs_match(
            &job,
            &format!("seed {seed}: {text}"),
            start - DAY * 9,
            start + DAY * 365 * 4,
            runs,
        );
    }
}

#[test]
fn subdaily_oracle_rules_follow_elapsed_time() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let (zone, after) = generate_zone_and_time(rng);
        let start = round_down(after - generate_duration(rng, DAY * 400), SECOND);
        let (frequency, unit, intervals) = choose(
            rng,
            &[
                ("SECONDLY", SECOND, [13, 45, 997, 100_000]),
                ("MINUTELY", MINUTE, [1, 7, 90, 2000]),
                ("HOURLY", HOUR, [1, 2, 5, 25]),
            ],
        );
        let interval = choose(rng, &intervals);
        let mut text = format!("FREQ={frequency};INTERVAL={interval}");
        let weekdays = generate_clause(rng, &mut text, "BYDAY", &[4, 5, 6]);
        let hours = generate_clause(rng, &mut text, "BYHOUR", &[0, 1, 2, 3, 23]);
        let seconds = generate_clause(rng, &mut text, "BYSECOND", &[0, 17, 59]);
        let through = after + DAY * 4;
        let step = unit * interval;
        let ticks = iter_timestamps(start + step * ((after - start) / step - 1), step)
            .take_while(|&tick| tick < through + MINUTE);
        let runs = ticks
            .flat_map(|tick| match unit > SECOND && !seconds.is_empty() {
                true => seconds
                    .iter()
                    .map(|&second| round_down(tick, MINUTE) + SECOND * second)
                    .collect(),
                false => vec![tick],
            })
            .filter(|&run| {
                let local = to_local(zone, run);
                run >= start
                    && is_allowed(&hours, local.hour())
                    && is_allowed(&seconds, local.second())
                    && is_allowed(&weekdays, local.weekday().num_days_from_monday())
            });
        let mut job = TestJob::new(&text, zone, after);
        job.options.start_at = Some(TimeLiteral::Absolute(start));
        assert_runs_match(&job, &format!("seed {seed}: {text}"), after, through, runs);
    }
}

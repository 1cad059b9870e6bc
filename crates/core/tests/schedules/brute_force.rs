//! Seeded comparisons of cron, workday and interval schedules with reference implementations that
//! try every day or minute.

use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, TimeDelta, Timelike};
use fastrand::Rng;

use crate::generate::{
    NaiveCalendar, ZONES, choose, generate_duration, generate_field, generate_month_day_field,
    generate_weekday_field, generate_zone_and_time, list_month_dates,
};
use crate::reference::{
    assert_runs_match, find_first_reaching, from_local_at_fixed_offset, get_midnight, to_local,
};
use crate::support::{DAY, MINUTE, TestJob, iter_timestamps, parse_utc};
use crate::time_helpers::{HOUR, SECOND, round_down, to_utc_date, to_utc_date_time};

#[test]
fn cron_follows_debian_rules_across_daylight_saving() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (zone, after) = generate_zone_and_time(rng);
        let (minute, minutes) = generate_field(rng, 0, 59);
        let (hour, hours) = if rng.bool() {
            generate_field(rng, 0, 23)
        } else {
            ("23-2".into(), vec![23, 0, 1, 2])
        };
        let (text, seconds) = match rng.bool() {
            true => (format!("{minute} {hour} * * *"), vec![0]),
            false => (format!("10/30 {minute} {hour} * * ?"), vec![10, 40]),
        };
        let is_fixed = !minute.starts_with('*') && !hour.starts_with('*');
        let matches = |local: NaiveDateTime| {
            minutes.contains(&local.minute()) && hours.contains(&local.hour())
        };

        let (start, through) = (round_down(after - DAY, MINUTE), after + DAY * 4);
        let mut max_local_time = to_local(zone, start - MINUTE);
        let mut runs = Vec::new();
        for at in iter_timestamps(start, MINUTE).take_while(|&at| at <= through) {
            let local = to_local(zone, at);
            if is_fixed
                && (1..)
                    .map(|count| max_local_time + TimeDelta::minutes(count))
                    .take_while(|&skipped| skipped < local)
                    .any(matches)
            {
                runs.push(at);
            }
            if matches(local) && (!is_fixed || local > max_local_time) {
                runs.extend(seconds.iter().map(|&second| at + SECOND * second));
            }
            max_local_time = max_local_time.max(local);
        }
        assert_runs_match(
            &TestJob::new(&text, zone, after),
            &format!("seed {seed}: {text}"),
            after,
            through,
            runs,
        );
    }
}

#[test]
fn cron_and_quartz_select_days_and_adjust_them_for_holidays() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let (zone, after) = (
            &ZONES[0],
            parse_utc("2027-01-01") + generate_duration(rng, DAY * 30_000),
        );
        let (month, months) = generate_field(rng, 1, 12);
        let (day, matches_day) = generate_month_day_field(rng);
        let sunday = rng.u32(0..2);
        let (weekday, matches_weekday) = generate_weekday_field(rng, sunday);
        let matches_either_day = !day.starts_with('*') && !weekday.starts_with('*');
        let (text, matches): (_, &dyn Fn(NaiveDate) -> bool) = match (sunday, rng.bool()) {
            (0, _) if matches_either_day => (format!("0 1 {day} {month} {weekday}"), &|date| {
                matches_day(date) || matches_weekday(date)
            }),
            (0, _) => (format!("0 1 {day} {month} {weekday}"), &|date| {
                matches_day(date) && matches_weekday(date)
            }),
            (_, true) => (format!("0 0 1 {day} {month} ?"), &matches_day),
            (_, false) => (format!("0 0 1 ? {month} {weekday}"), &matches_weekday),
        };
        let mut job = TestJob::new(&text, zone, after);
        let calendar = rng.bool().then(|| NaiveCalendar::generate(rng, after));
        calendar
            .iter()
            .for_each(|calendar| calendar.apply_to(&mut job));
        let runs = (to_utc_date(after - DAY * 30).iter_days().take(560))
            .filter(|date| months.contains(&date.month()) && matches(*date))
            .filter_map(|date| {
                calendar
                    .as_ref()
                    .map_or(Some(date), |calendar| calendar.adjust_date(date))
            })
            .map(|date| from_local_at_fixed_offset(zone, get_midnight(date) + TimeDelta::hours(1)));
        assert_runs_match(
            &job,
            &format!("seed {seed}: {text}"),
            after,
            after + DAY * 500,
            runs,
        );
    }
}

#[test]
fn workday_counts_the_working_days_of_the_calendar() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let (zone, after) = generate_zone_and_time(rng);
        let (nth, from_end) = (rng.usize(1..24), rng.bool());
        let text = format!("workday {}{nth} at 02:15", if from_end { "-" } else { "" });
        let mut job = TestJob::new(&text, zone, after);
        let calendar = NaiveCalendar::generate(rng, after);
        calendar.apply_to(&mut job);
        let runs = (0..16).filter_map(|months| {
            let mut days = list_month_dates(to_utc_date(after - DAY) + Months::new(months));
            if from_end {
                days.reverse();
            }
            let day = days
                .into_iter()
                .filter(|day| calendar.is_working_day(day))
                .nth(nth - 1)?;
            Some(find_first_reaching(
                zone,
                get_midnight(day) + TimeDelta::minutes(135),
            ))
        });
        assert_runs_match(
            &job,
            &format!("seed {seed}: {text}"),
            after,
            after + DAY * 400,
            runs,
        );
    }
}

#[test]
fn intervals_stay_aligned_to_their_start_and_are_adjusted_for_holidays() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (zone, after) = generate_zone_and_time(rng);
        let start = to_utc_date_time(
            round_down(after, DAY) - DAY * rng.i64(0..70) + MINUTE * 30 * rng.i64(0..8),
        );

        let (count, unit) = choose(
            rng,
            &[
                (1, "day"),
                (3, "day"),
                (1, "month"),
                (5, "hour"),
                (31, "hour"),
            ],
        );
        let text = format!("every {count} {unit} starts '{start}'");
        let mut job = TestJob::new(&text, zone, after);
        let calendar = rng.bool().then(|| NaiveCalendar::generate(rng, after));
        calendar
            .iter()
            .for_each(|calendar| calendar.apply_to(&mut job));
        let first = find_first_reaching(zone, start);
        let due = (0..).map(|index| match unit {
            "day" => (start + TimeDelta::days(index * count), None),
            "month" => (start + Months::new(index as u32), None),
            _ => (
                to_local(zone, first + HOUR * index * count),
                Some(first + HOUR * index * count),
            ),
        });
        let runs = due
            .take_while(|(local, _)| *local < to_utc_date_time(after + DAY * 90))
            .filter_map(|(local, timestamp)| {
                let date = local.date();
                let target = calendar
                    .as_ref()
                    .map_or(Some(date), |calendar| calendar.adjust_date(date))?;
                match timestamp {
                    Some(timestamp) if target == date => Some(timestamp),
                    Some(_) if count < 24 => None,
                    _ => Some(find_first_reaching(zone, target.and_time(local.time()))),
                }
            });
        let runs = runs.filter(|&run| run >= first);
        assert_runs_match(
            &job,
            &format!("seed {seed}: {text}"),
            after,
            after + DAY * 60,
            runs,
        );
    }
}

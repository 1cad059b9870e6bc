//! Converts an Oracle calendaring expression and its start time into patterns.

use std::borrow::Cow;
use std::collections::BTreeMap;

use chrono::Datelike;

use super::day_search::{DayFilter, DaySelector, DayStride, SetPositions};
use super::pattern::{DstPolicy, Pattern, Stride};
use crate::Zone;
use crate::schedule::recurrence::{Frequency, Recurrence};
use crate::time::day_rule::{DayRule, MonthDays, Weekdays};
use crate::time::literal::ClampedTime;
use crate::time::time_of_day::TimeOfDaySet;
use crate::time::units::SECONDS_PER_DAY;
use crate::time::year::{Day, day_to_date, get_week_start, get_weekday};

pub(super) fn build_patterns<'a>(
    rule: &'a Recurrence,
    start: ClampedTime,
    zone: &dyn Zone,
) -> Vec<Pattern<'a>> {
    let local_second = start.to_local(zone).floor_secs();
    let (day, second_of_day) = (
        local_second.div_euclid(SECONDS_PER_DAY),
        local_second.rem_euclid(SECONDS_PER_DAY),
    );
    let (times, dst_policy) =
        build_times_and_dst_policy(rule, second_of_day, start.resolve(zone).floor_unix_secs());
    let days = build_day_rule(rule, day);
    let build_pattern = |times, set_positions| {
        let selector = DaySelector::Rule {
            rule: days.clone(),
            match_dom_and_dow: true,
            set_positions,
        };
        Pattern {
            days: DayFilter {
                selector,
                stride: build_day_stride(rule, day),
                holidays: None,
            },
            times,
            dst_policy,
        }
    };
    if rule.positions.is_empty() {
        return vec![build_pattern(times, None)];
    }
    // Every day has the same times, so a position among all occurrences is one time on the nth day.
    let mut days_by_time: BTreeMap<i64, Vec<i64>> = BTreeMap::new();
    for &position in &rule.positions {
        let nth_day = position.signum() * ((position.abs() - 1) / times.count_times() + 1);
        let index = (position - i64::from(position > 0)).rem_euclid(times.count_times());
        if let Some(second_of_day) = times.get_nth(index) {
            days_by_time.entry(second_of_day).or_default().push(nth_day);
        }
    }
    let is_year_relative = rule.frequency == Frequency::Yearly;
    let build_for_time = |(second_of_day, positions)| {
        build_pattern(
            TimeOfDaySet::from_second_of_day(second_of_day),
            Some(SetPositions {
                positions,
                is_year_relative,
            }),
        )
    };
    days_by_time.into_iter().map(build_for_time).collect()
}

/// `second_of_day` is the local time of the start, and `start_second` its Unix time.
fn build_times_and_dst_policy(
    rule: &Recurrence,
    second_of_day: i64,
    start_second: i64,
) -> (TimeOfDaySet, DstPolicy) {
    // An hourly rule that names no minute keeps whole hours apart, even where clocks shift by
    // half an hour: it is a minutely rule with a longer stride.
    let unit = match rule.frequency {
        Frequency::Hourly if rule.minutes.is_none() => Frequency::Minutely,
        frequency => frequency,
    };
    let inherited = TimeOfDaySet::from_second_of_day(second_of_day);
    let choose_default =
        |field: Frequency, inherited, all| if unit > field { inherited } else { all };
    let times = TimeOfDaySet {
        hours: rule.hours.unwrap_or(choose_default(
            Frequency::Hourly,
            inherited.hours,
            TimeOfDaySet::ALL.hours,
        )),
        minutes: rule.minutes.unwrap_or(choose_default(
            Frequency::Minutely,
            inherited.minutes,
            TimeOfDaySet::ALL.minutes,
        )),
        seconds: rule.seconds.unwrap_or(choose_default(
            Frequency::Secondly,
            inherited.seconds,
            TimeOfDaySet::ALL.seconds,
        )),
    };
    if rule.frequency >= Frequency::Daily {
        return (times, DstPolicy::OncePerLocalTime);
    }
    let (length, period) = (
        unit.get_period_seconds(),
        rule.frequency.get_period_seconds() * rule.interval,
    );
    let stride = Stride {
        origin: start_second - second_of_day % length,
        length,
        period,
    };
    (
        times,
        DstPolicy::EveryMatch((period > length).then_some(stride)),
    )
}

fn build_day_rule(rule: &Recurrence, start: Day) -> Cow<'_, DayRule> {
    if !rule.inherits_day() {
        return Cow::Borrowed(&rule.days);
    }
    let mut days = rule.days.clone();
    let date = day_to_date(start);
    if rule.frequency == Frequency::Weekly || !days.weeks.is_empty() {
        days.weekdays = Some(Weekdays {
            every: 1 << get_weekday(start),
            ..Weekdays::default()
        });
    } else {
        days.month_days = Some(MonthDays {
            from_start: 1 << date.day(),
            ..MonthDays::default()
        });
        if rule.frequency == Frequency::Yearly {
            days.months.get_or_insert(1 << date.month());
        }
    }
    Cow::Owned(days)
}

fn build_day_stride(rule: &Recurrence, start: Day) -> Option<DayStride> {
    let date = day_to_date(start);
    let january = i64::from(date.year()) * 12;
    let (is_in_months, origin, length) = match rule.frequency {
        _ if rule.interval == 1 => return None,
        Frequency::Secondly | Frequency::Minutely | Frequency::Hourly => return None,
        Frequency::Daily => (false, start, 1),
        Frequency::Weekly => (false, get_week_start(start), 7),
        Frequency::Monthly => (true, january + i64::from(date.month0()), 1),
        Frequency::Yearly => (true, january, 12),
    };
    Some(DayStride {
        is_in_months,
        origin,
        length,
        period: length * rule.interval,
    })
}

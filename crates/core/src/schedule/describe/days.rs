//! Describes day rules.

use super::format::{
    format_bit_ranges, format_count, format_numbers, format_ordinal, format_ordinals, join_with_and,
};
use crate::bits::iter_set_bits;
use crate::schedule::field::{MONTH_NAMES, WEEKDAY_NAMES};
use crate::time::day_rule::{
    ALL_MONTH_DAYS, ALL_MONTHS, ALL_WEEKDAYS, DateRange, DayRule, MonthDays, Weekdays, YearRange,
};

/// Returns one phrase for each filter of `rule` that is set.
pub(super) fn describe_day_rule(rule: &DayRule) -> Vec<String> {
    let is_complete = |days: &MonthDays| days.from_start == ALL_MONTH_DAYS;
    let by_date = rule
        .month_days
        .filter(|days| !is_complete(days))
        .map(describe_month_days);
    let by_weekday = rule
        .weekdays
        .as_ref()
        .filter(|days| days.every != ALL_WEEKDAYS)
        .map(describe_weekdays);
    let mut phrases = Vec::new();
    match (by_date, by_weekday) {
        (Some(date), Some(weekday)) if rule.matches_either_day => {
            phrases.push(format!("on {date} or on {weekday}"))
        }
        (Some(date), Some(weekday)) => phrases.push(format!("on {date} if it falls on {weekday}")),
        (Some(days), None) | (None, Some(days)) if !rule.matches_either_day => {
            phrases.push(format!("on {days}"))
        }
        _ if rule.month_days.is_some() || rule.weekdays.is_some() => {
            phrases.push("on any day".to_owned())
        }
        _ => {}
    }
    if !rule.dates.is_empty() {
        phrases.push(format!(
            "on {}",
            join_with_and(rule.dates.iter().map(describe_date_range))
        ));
    }
    if !rule.year_days.is_empty() {
        phrases.push(format!(
            "on the {} day of the year",
            format_ordinals(&rule.year_days)
        ));
    }
    if !rule.weeks.is_empty() {
        phrases.push(format!(
            "in the {} week of the year",
            format_ordinals(&rule.weeks)
        ));
    }
    if let Some(months) = rule.months.filter(|&months| months != ALL_MONTHS) {
        phrases.push(format!(
            "in {}",
            join_with_and(format_bit_ranges(months, format_month))
        ));
    }
    if !rule.years.is_empty() && rule.dates.is_empty() {
        phrases.push(format!(
            "in {}",
            join_with_and(rule.years.iter().map(describe_year_range))
        ));
    }
    phrases
}

fn format_month(month: i64) -> String {
    MONTH_NAMES[month as usize - 1].to_owned()
}

fn describe_month_days(days: MonthDays) -> String {
    let format_from_end = |nth: i64| format!("the {} day", format_ordinal(-nth));
    let nearest_weekdays = iter_set_bits(days.nearest_weekday_from_start)
        .map(|day| format!("day {day}"))
        .chain(iter_set_bits(days.nearest_weekday_from_end).map(format_from_end));
    let from_start = (days.from_start != 0).then(|| format_numbers("day", days.from_start));
    let all = from_start
        .into_iter()
        .chain(iter_set_bits(days.from_end).map(format_from_end))
        .chain(nearest_weekdays.map(|day| format!("the weekday nearest {day}")));
    format!("{} of the month", join_with_and(all))
}

fn describe_weekdays(days: &Weekdays) -> String {
    let format_weekday = |day: i64| WEEKDAY_NAMES[day as usize % 7].to_owned();
    let period = if days.is_year_relative {
        "year"
    } else {
        "month"
    };
    let format_nth = |&(position, day): &(i64, i64)| {
        format!(
            "the {} {} of the {period}",
            format_ordinal(position),
            format_weekday(day)
        )
    };
    // Sunday is listed last unless Monday is selected too.
    let sunday_last = days.every & 0b11 == 0b01;
    let every = if sunday_last {
        days.every & !1 | 1 << 7
    } else {
        days.every
    };
    join_with_and(
        format_bit_ranges(every, format_weekday)
            .into_iter()
            .chain(days.nth.iter().map(format_nth)),
    )
}

fn describe_date_range(dates: &DateRange) -> String {
    let year = dates
        .year
        .map(|year| format!(" {year}"))
        .unwrap_or_default();
    let date = format!("{} {}{year}", dates.day, format_month(dates.month));
    let first = match dates.shift {
        0 => date,
        ..0 => format!("{} before {date}", format_count(-dates.shift, "day")),
        _ => format!("{} after {date}", format_count(dates.shift, "day")),
    };
    if dates.length == 1 {
        first
    } else {
        format!("the {} days from {first}", dates.length)
    }
}

fn describe_year_range(&YearRange { first, last, step }: &YearRange) -> String {
    match (step, last) {
        _ if first == last => first.to_string(),
        (1, 9999) => format!("{first} or later"),
        (1, _) => format!("{first} to {last}"),
        (_, 9999) => format!("every {} year from {first}", format_ordinal(step)),
        _ => format!("every {} year from {first} to {last}", format_ordinal(step)),
    }
}

//! Describes each kind of schedule part.

use chrono::DateTime;

use super::days::describe_day_rule;
use super::format::{
    format_count, format_every, format_numbers, format_ordinal, format_ordinals, join_with_and,
};
use super::times::{describe_repeating_times, format_time_of_day, list_few_times};
use crate::schedule::part::{IntervalPart, Parent, ParentCondition, SchedulePart};
use crate::schedule::recurrence::{Frequency, Recurrence};
use crate::schedule::time_expression::{TimeBase, TimeExpression};
use crate::time::interval::Interval;
use crate::time::time_of_day::TimeOfDaySet;
use crate::{TimeLiteral, Timestamp};

pub(crate) fn describe_parts(parts: &[SchedulePart]) -> String {
    let mut text = parts
        .iter()
        .map(describe_part)
        .collect::<Vec<_>>()
        .join("; and ");
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

fn describe_part(part: &SchedulePart) -> String {
    match part {
        SchedulePart::Cron { days, times, .. } => {
            let mut phrases = describe_day_rule(days);
            let is_daily = days.month_days.is_none() && days.weekdays.is_none();
            match list_few_times(*times) {
                Some(listed_times) if is_daily => {
                    phrases.insert(0, format!("{listed_times} every day"))
                }
                Some(listed_times) => phrases.insert(0, listed_times),
                None => phrases.insert(0, describe_repeating_times(*times)),
            }
            phrases.join(", ")
        }
        SchedulePart::Recurrence(rule) => describe_recurrence(rule),
        SchedulePart::Workday {
            position,
            second_of_day,
        } => {
            format!(
                "at {}, on the {} working day of the month",
                format_time_of_day(*second_of_day),
                format_ordinal(*position)
            )
        }
        SchedulePart::Interval(rule) => describe_interval_part(rule),
        SchedulePart::At(at) => format!("once, at {}", describe_time_expression(at)),
        SchedulePart::ServerStart => "when the server starts".to_owned(),
        SchedulePart::After(parents) => format!(
            "after {}",
            join_with_and(parents.iter().map(describe_parent))
        ),
        SchedulePart::On(event) => format!("on the event {}", quote_name(event)),
        SchedulePart::Manual => "when started by hand".to_owned(),
    }
}

fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn describe_parent(parent: &Parent) -> String {
    let condition = match parent.condition {
        ParentCondition::Succeeds => "succeeds",
        ParentCondition::Fails => "fails",
        ParentCondition::Ends => "ends",
    };
    format!("{} {condition}", quote_name(&parent.name))
}

fn describe_recurrence(rule: &Recurrence) -> String {
    let period =
        ["second", "minute", "hour", "day", "week", "month", "year"][rule.frequency as usize];
    let mut phrases = vec![format_every(rule.interval, period)];
    phrases.extend(describe_day_rule(&rule.days));
    let fields = [
        ("hour", rule.hours, Frequency::Hourly),
        ("minute", rule.minutes, Frequency::Minutely),
        ("second", rule.seconds, Frequency::Secondly),
    ];
    let listed_times = match (rule.hours, rule.minutes, rule.seconds) {
        (Some(hours), Some(minutes), Some(seconds)) => list_few_times(TimeOfDaySet {
            hours,
            minutes,
            seconds,
        }),
        _ => None,
    };
    match listed_times {
        Some(listed_times) => phrases.push(listed_times),
        None => phrases.extend(
            fields
                .iter()
                .filter_map(|&(noun, mask, _)| Some(format!("at {}", format_numbers(noun, mask?)))),
        ),
    }
    if !rule.positions.is_empty() {
        phrases.push(format!(
            "keeping the {} of these in the {period}",
            format_ordinals(&rule.positions)
        ));
    }
    let inherited_times = fields
        .iter()
        .filter(|(_, mask, unit)| mask.is_none() && rule.frequency > *unit);
    let inherited: Vec<String> = (rule.inherits_day().then_some("day").into_iter())
        .chain(inherited_times.map(|(noun, ..)| *noun))
        .map(str::to_owned)
        .collect();
    if !inherited.is_empty() {
        phrases.push(format!(
            "with the {} of the job's start",
            join_with_and(inherited)
        ));
    }
    phrases.join(", ")
}

fn describe_interval(interval: Interval) -> String {
    let Interval {
        months,
        days,
        duration,
    } = interval;
    let (weeks, days) = if days % 7 == 0 {
        (days / 7, 0)
    } else {
        (0, days)
    };
    let seconds = duration.as_secs();
    let amounts = [
        (months / 12, "year"),
        (months % 12, "month"),
        (weeks, "week"),
        (days, "day"),
        (seconds / 3600, "hour"),
        (seconds / 60 % 60, "minute"),
        (seconds % 60, "second"),
        (duration.as_millis() % 1000, "millisecond"),
        (duration.as_micros() % 1000, "microsecond"),
    ];
    let words: Vec<_> = amounts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|&(count, noun)| format_count(count, noun))
        .collect();
    if words.is_empty() {
        format_count(0, "second")
    } else {
        words.join(" ")
    }
}

fn describe_interval_part(rule: &IntervalPart) -> String {
    let length = describe_interval(rule.interval);
    let single = length.strip_prefix("1 ").filter(|unit| !unit.contains(' '));
    let mut text = format!("every {}", single.unwrap_or(&length));
    for (word, bound) in [("starting at", &rule.starts), ("until", &rule.ends)] {
        if let Some(bound) = bound {
            text += &format!(", {word} {}", describe_time_expression(bound));
        }
    }
    text
}

fn describe_time_expression(expression: &TimeExpression) -> String {
    let base = match expression.base {
        TimeBase::Literal(TimeLiteral::Local(local)) => local.to_string(),
        TimeBase::Literal(TimeLiteral::Absolute(timestamp)) => {
            match DateTime::from_timestamp_micros(timestamp.as_unix_micros()) {
                Some(time) => time.to_string(),
                None if timestamp < Timestamp::UNIX_EPOCH => "-infinity".to_owned(),
                None => "infinity".to_owned(),
            }
        }
        TimeBase::CurrentTimestamp => "the time of scheduling".to_owned(),
        TimeBase::CurrentDate => "00:00 on the day of scheduling".to_owned(),
    };
    expression
        .offsets
        .iter()
        .fold(base, |text, &(sign, shift)| {
            format!(
                "{text} {} {}",
                if sign > 0 { "plus" } else { "minus" },
                describe_interval(shift)
            )
        })
}

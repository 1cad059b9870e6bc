//! Describes times of day.

use super::format::{format_every, format_numbers, format_ordinal, join_with_and};
use crate::bits::iter_set_bits;
use crate::time::time_of_day::{ALL_HOURS, ALL_MINUTES_OR_SECONDS, TimeOfDaySet};

pub(super) fn format_time_of_day(second_of_day: i64) -> String {
    let minutes = format!("{:02}:{:02}", second_of_day / 3600, second_of_day / 60 % 60);
    if second_of_day % 60 == 0 {
        minutes
    } else {
        format!("{minutes}:{:02}", second_of_day % 60)
    }
}

/// Lists the members of `times`, or returns `None` if there are more than six.
pub(super) fn list_few_times(times: TimeOfDaySet) -> Option<String> {
    (times.count_times() <= 6).then(|| {
        format!(
            "at {}",
            join_with_and(
                (0..times.count_times())
                    .filter_map(|index| times.get_nth(index))
                    .map(format_time_of_day)
            )
        )
    })
}

/// Returns the step between the bits of `mask`, if they start at 0 and divide `cycle` evenly.
fn find_even_step(mask: u64, cycle: i64) -> Option<i64> {
    let step = iter_set_bits(mask).nth(1)?;
    (cycle % step == 0 && iter_set_bits(mask).eq((0..cycle).step_by(step as usize))).then_some(step)
}

pub(super) fn describe_repeating_times(times: TimeOfDaySet) -> String {
    let fields = [
        ("second", times.seconds, 60),
        ("minute", times.minutes, 60),
        ("hour", times.hours, 24),
    ];
    let mut phrases = Vec::new();
    let mut repeats = false;
    for (noun, mask, cycle) in fields.into_iter().skip(usize::from(times.seconds == 1)) {
        let step = find_even_step(mask, cycle);
        let is_complete = mask
            == if cycle == 24 {
                ALL_HOURS
            } else {
                ALL_MINUTES_OR_SECONDS
            };
        phrases.push(match step {
            _ if repeats && is_complete => continue,
            Some(step) if phrases.is_empty() => format_every(step, noun),
            Some(1) => format!("of every {noun}"),
            Some(step) => format!("of every {} {noun}", format_ordinal(step)),
            None if phrases.is_empty() => format!("at {}", format_numbers(noun, mask)),
            None => format!("of {}", format_numbers(noun, mask)),
        });
        repeats = step.is_some();
    }
    phrases.join(" ")
}

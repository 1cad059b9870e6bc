//! Formats lists, counts and ordinals in English.

use crate::bits::iter_set_bits;

/// Joins `items` as "a, b and c".
pub(super) fn join_with_and(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().collect();
    match &items[..] {
        [leading @ .., last] if !leading.is_empty() => format!("{} and {last}", leading.join(", ")),
        _ => items.concat(),
    }
}

/// Formats the set bits of `mask` with `format_value`, joining three or more consecutive bits as "a to b".
pub(super) fn format_bit_ranges(
    mut mask: u64,
    format_value: impl Fn(i64) -> String,
) -> Vec<String> {
    let mut items = Vec::new();
    while let Some(first) = iter_set_bits(mask).next() {
        let mut last = first + i64::from((mask >> first).trailing_ones()) - 1;
        if last - first >= 2 {
            items.push(format!("{} to {}", format_value(first), format_value(last)));
        } else {
            items.push(format_value(first));
            last = first;
        }
        mask &= u64::MAX << last << 1;
    }
    items
}

/// Formats the set bits of `mask` after `noun`, as in "hours 9 to 17".
pub(super) fn format_numbers(noun: &str, mask: u64) -> String {
    let plural = if mask.count_ones() > 1 { "s" } else { "" };
    format!(
        "{noun}{plural} {}",
        join_with_and(format_bit_ranges(mask, |number| number.to_string()))
    )
}

pub(super) fn format_count(count: i64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn format_every(count: i64, noun: &str) -> String {
    if count == 1 {
        format!("every {noun}")
    } else {
        format!("every {count} {noun}s")
    }
}

pub(super) fn format_ordinal(position: i64) -> String {
    let number = position.abs();
    let suffix = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    match position {
        -1 => "last".to_owned(),
        ..0 => format!("{number}{suffix} to last"),
        _ => format!("{number}{suffix}"),
    }
}

pub(super) fn format_ordinals(positions: &[i64]) -> String {
    join_with_and(positions.iter().map(|&position| format_ordinal(position)))
}

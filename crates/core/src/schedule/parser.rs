//! Splits a schedule into parts, and selects the parser for the notation of each.

use super::part::SchedulePart;
use super::text::{normalize_nfkc, normalizes_to, split_first_word};
use super::{cron, dependency, every_and_at, oracle, workday};
use crate::error::quote_input;
use crate::{LiteralParser, ValidationError};

pub const MAX_SCHEDULE_BYTES: usize = 4096;
// Intervals and BYSETPOS values have the highest search cost, so these bound the search time.
const MAX_INTERVALS: usize = 8;
const MAX_SET_POSITIONS: usize = 100;

/// Parses the parts of the schedule `text`, dropping repeated `on` parts.
pub(super) fn parse_parts(
    text: &str,
    literals: &mut dyn LiteralParser,
) -> Result<Vec<SchedulePart>, ValidationError> {
    if text.len() > MAX_SCHEDULE_BYTES {
        let byte_count = text.len();
        return Err(ValidationError::new(format!(
            "The schedule takes {byte_count} bytes; the limit is 4 kB."
        )));
    }
    if text.trim().is_empty() {
        return Err(ValidationError::new("The schedule is empty.").with_hint(NOTATIONS_HINT));
    }
    let texts = split_parts(text)?;
    let mut parts = Vec::with_capacity(texts.len());
    for (index, text) in texts.iter().enumerate() {
        let part = parse_part(text.trim(), literals).map_err(|mut error| {
            if texts.len() > 1 {
                error.detail += &format!(" This is in part {} of the schedule.", index + 1);
            }
            error
        })?;
        let is_same_event = |existing: &SchedulePart| matches!((existing, &part), (SchedulePart::On(a), SchedulePart::On(b)) if a == b);
        if !parts.iter().any(is_same_event) {
            parts.push(part);
        }
    }
    check_search_cost(&parts)?;
    Ok(parts)
}

const NOTATIONS_HINT: &str = "Write cron (\"30 3 * * 6\"), an interval (\"5 minutes\"), a time \
    (\"at '2027-03-01 09:00'\"), \"FREQ=...\", \"workday 1 at 09:00\", \"after job\", \
    \"on event\" or \"manual\".";

/// Splits `text` at each `|` outside quotes. It is not normalized yet, so that names are preserved.
fn split_parts(text: &str) -> Result<Vec<&str>, ValidationError> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut open_quote = None;
    for (index, character) in text.char_indices() {
        if let Some((_, quote)) = open_quote {
            if character == quote {
                open_quote = None;
            }
        } else if normalizes_to(character, '"') || normalizes_to(character, '\'') {
            open_quote = Some((index, character));
        } else if normalizes_to(character, '|') {
            parts.push(&text[start..index]);
            start = index + character.len_utf8();
        }
    }
    if let Some((index, _)) = open_quote {
        return Err(ValidationError::new(format!(
            "The quote at {} is not closed.",
            quote_input(&text[index..])
        )));
    }
    parts.push(&text[start..]);
    Ok(parts)
}

fn parse_part(
    raw_text: &str,
    literals: &mut dyn LiteralParser,
) -> Result<SchedulePart, ValidationError> {
    let word_end = raw_text
        .find(|c: char| c.is_whitespace() || normalizes_to(c, '"'))
        .unwrap_or(raw_text.len());
    let (first_word, names) = raw_text.split_at(word_end);
    match normalize_nfkc(first_word).to_ascii_lowercase().as_str() {
        "after" => return dependency::parse_parents(names).map(SchedulePart::After),
        "on" => return dependency::parse_event(names).map(SchedulePart::On),
        _ => {}
    }
    let text = normalize_nfkc(raw_text);
    let text = text.trim();
    let (keyword, rest) = text.split_at(
        text.find(|c: char| !c.is_ascii_alphabetic())
            .unwrap_or(text.len()),
    );
    match keyword.to_ascii_lowercase().as_str() {
        _ if text.is_empty() => Err(ValidationError::new(
            "There is nothing on one side of a \"|\".",
        )),
        "manual" if rest.is_empty() => Ok(SchedulePart::Manual),
        "manual" => Err(ValidationError::new(format!(
            "Unexpected {} after \"manual\".",
            quote_input(rest.trim())
        ))),
        "every" => every_and_at::parse_every(rest, literals).map(SchedulePart::Interval),
        "at" => every_and_at::parse_at(rest, literals).map(SchedulePart::At),
        "workday" => workday::parse_workday(rest),
        "cron" | "tz" if text.contains('=') => {
            let setting = split_first_word(text).0;
            Err(cron::build_zone_in_schedule_error(
                setting.rsplit('=').next().unwrap_or(setting),
            ))
        }
        _ if text.contains('=') => oracle::parse_recurrence(text).map(SchedulePart::Recurrence),
        _ if text.starts_with('@') => cron::parse_macro(text),
        _ if every_and_at::is_bare_interval(text) => {
            every_and_at::parse_bare_interval(text, literals).map(SchedulePart::Interval)
        }
        _ if keyword.is_empty() || text.split_whitespace().count() >= 5 => cron::parse_cron(text),
        _ => Err(
            ValidationError::new(format!("{} is in no known notation.", quote_input(text)))
                .with_hint(NOTATIONS_HINT),
        ),
    }
}

fn check_search_cost(parts: &[SchedulePart]) -> Result<(), ValidationError> {
    let (mut interval_count, mut position_count) = (0, 0);
    for part in parts {
        match part {
            SchedulePart::Interval(_) => interval_count += 1,
            SchedulePart::Recurrence(rule) => {
                interval_count += usize::from(rule.interval > 1);
                position_count += rule.positions.len();
            }
            _ => {}
        }
    }
    let excess = if interval_count > MAX_INTERVALS {
        format!("{interval_count} intervals; the limit is {MAX_INTERVALS}")
    } else if position_count > MAX_SET_POSITIONS {
        format!("{position_count} BYSETPOS values; the limit is {MAX_SET_POSITIONS}")
    } else {
        return Ok(());
    };
    Err(ValidationError::new(format!("The schedule has {excess}."))
        .with_hint("Split it among several jobs."))
}

//! Parses a job's options from JSON.

use std::cmp::Ordering;

use serde_json::Value;

use super::definition::{CatchUp, History, OnHoliday, Options, Overlap};
use super::entry::{OptionEntry, join_names};
use crate::error::quote_input;
use crate::{DurationMicros, LiteralParser, ValidationError};

pub const MAX_OPTIONS_BYTES: usize = 64 * 1024;

type Setter = fn(&mut Options, &mut OptionEntry) -> Result<(), ValidationError>;

#[rustfmt::skip]
const OPTION_SETTERS: &[(&str, Setter)] = &[
    ("auto_drop", |options, entry| entry.parse_boolean().map(|value| options.auto_drop = value)),
    ("autocommit", |options, entry| entry.parse_boolean().map(|value| options.autocommit = value)),
    ("calendar", |options, entry| entry.parse_string().map(|value| options.calendar = Some(value))),
    ("catch_up", |options, entry| entry.parse_keyword(CATCH_UP_KEYWORDS).map(|value| options.catch_up = value)),
    ("description", |options, entry| entry.parse_string().map(|value| options.description = Some(value))),
    ("end_at", |options, entry| entry.parse_time().map(|value| options.end_at = Some(value))),
    ("group", |options, entry| entry.parse_string().map(|value| options.group = Some(value))),
    ("history", |options, entry| entry.parse_keyword(HISTORY_KEYWORDS).map(|value| options.history = value)),
    ("max_delay", |options, entry| entry.parse_duration(DurationMicros::MICROSECOND).map(|value| options.max_delay = Some(value))),
    ("max_runs", |options, entry| entry.parse_integer(1..=i64::MAX).map(|value| options.max_runs = Some(value))),
    ("notify", |options, entry| entry.parse_channel().map(|value| options.notify = Some(value))),
    ("on_holiday", |options, entry| entry.parse_keyword(ON_HOLIDAY_KEYWORDS).map(|value| options.on_holiday = value)),
    ("overlap", |options, entry| entry.parse_keyword(OVERLAP_KEYWORDS).map(|value| options.overlap = value)),
    ("pause_after_failures", |options, entry| entry.parse_integer(1..=i64::MAX).map(|value| options.pause_after_failures = Some(value))),
    ("priority", |options, entry| entry.parse_integer(i32::MIN..=i32::MAX).map(|value| options.priority = value)),
    ("rerun_interrupted", |options, entry| entry.parse_boolean().map(|value| options.rerun_interrupted = value)),
    // One less than `i32::MAX`, so that the number of the last attempt fits too.
    ("retries", |options, entry| entry.parse_integer(0..=i32::MAX - 1).map(|value| options.retries = value)),
    ("retry_delay", |options, entry| entry.parse_duration(DurationMicros::ZERO).map(|value| options.retry_delay = value)),
    ("settings", |options, entry| entry.parse_settings().map(|value| options.settings = value)),
    ("start_at", |options, entry| entry.parse_time().map(|value| options.start_at = Some(value))),
    ("timeout", |options, entry| entry.parse_duration(DurationMicros::MICROSECOND).map(|value| options.timeout = Some(value))),
    ("timezone", |options, entry| entry.parse_string().map(|value| options.timezone = Some(value))),
];

const CATCH_UP_KEYWORDS: &[(&str, CatchUp)] = &[
    ("once", CatchUp::Once),
    ("all", CatchUp::All),
    ("none", CatchUp::None),
];
const HISTORY_KEYWORDS: &[(&str, History)] =
    &[("all", History::All), ("failures", History::Failures)];
const ON_HOLIDAY_KEYWORDS: &[(&str, OnHoliday)] = &[
    ("skip", OnHoliday::Skip),
    ("next", OnHoliday::Next),
    ("previous", OnHoliday::Previous),
];
const OVERLAP_KEYWORDS: &[(&str, Overlap)] = &[
    ("queue", Overlap::Queue),
    ("skip", Overlap::Skip),
    ("allow", Overlap::Allow),
];

impl Options {
    /// Parses the JSON object `json`. A null value selects the key's default.
    pub fn parse(json: &str, literals: &mut dyn LiteralParser) -> Result<Options, ValidationError> {
        if json.len() > MAX_OPTIONS_BYTES {
            let byte_count = json.len();
            return Err(ValidationError::new(format!(
                "The options take {byte_count} bytes; the limit is 64 kB."
            )));
        }
        let value = serde_json::from_str(json).map_err(|error| {
            ValidationError::new(format!("The options cannot be read: {error}."))
        })?;
        let Value::Object(entries) = value else {
            return Err(ValidationError::new("The options must be a JSON object.")
                .with_hint(r#"Write, for example, {"retries": 3}."#));
        };
        let mut options = Options::default();
        for (key, value) in &entries {
            let Some((_, set_option)) = OPTION_SETTERS.iter().find(|(name, _)| name == key) else {
                return Err(ValidationError::new(format!(
                    "There is no option {}.",
                    quote_input(key)
                ))
                .with_hint(format!("Valid options are {}.", join_names(OPTION_SETTERS))));
            };
            if !value.is_null() {
                set_option(
                    &mut options,
                    &mut OptionEntry {
                        key,
                        value,
                        literals,
                    },
                )?;
            }
        }
        if let (None, Some(Value::String(start))) = (&options.timezone, entries.get("start_at")) {
            options.timezone = find_zone_name(start, literals).map(str::to_owned);
        }
        if let (Some(start), Some(end)) = (options.start_at, options.end_at)
            && end.compare_without_zone(start) == Some(Ordering::Less)
        {
            return Err(ValidationError::new(
                "Option \"end_at\" is before \"start_at\".",
            ));
        }
        Ok(options)
    }
}

/// Finds a zone name in a timestamp such as `2027-03-01 09:00 Europe/Berlin` or `...09:00UTC`.
fn find_zone_name<'a>(timestamp: &'a str, literals: &mut dyn LiteralParser) -> Option<&'a str> {
    let is_date_or_time = |c: char| c.is_ascii_digit() || "-:.,".contains(c);
    timestamp.split_whitespace().find_map(|word| {
        let mut name = word.trim_start_matches(is_date_or_time);
        if let Some(time) = name.strip_prefix(['T', 't'])
            && time.starts_with(|c: char| c.is_ascii_digit())
        {
            name = time.trim_start_matches(is_date_or_time);
        }
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic());
        (is_word && literals.is_zone_name(name)).then_some(name)
    })
}

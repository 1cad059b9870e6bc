//! Converts the JSON value of one option to its Rust type.

use std::ops::RangeInclusive;

use serde_json::Value;

use crate::error::quote_input;
use crate::time::limits::MAX_DURATION;
use crate::{DurationMicros, LiteralParser, TimeLiteral, ValidationError};

/// PostgreSQL's limit on a channel name, in the database's encoding.
pub const MAX_CHANNEL_BYTES: usize = 63;

pub(super) fn join_names<T>(table: &[(&str, T)]) -> String {
    table
        .iter()
        .map(|(name, _)| *name)
        .collect::<Vec<_>>()
        .join(", ")
}

/// One key of the options object, with its value.
pub(super) struct OptionEntry<'a> {
    pub key: &'a str,
    pub value: &'a Value,
    pub literals: &'a mut dyn LiteralParser,
}

impl OptionEntry<'_> {
    /// Returns the value without JSON quotes, so that `3` and `"3"` are equivalent.
    fn to_unquoted_string(&self) -> String {
        self.value
            .as_str()
            .map_or_else(|| self.value.to_string(), |text| text.trim().to_owned())
    }

    fn build_mismatch_error(&self, expected: &str) -> ValidationError {
        let actual = quote_input(&self.to_unquoted_string());
        ValidationError::new(format!(
            "Option \"{}\" must be {expected}, not {actual}.",
            self.key
        ))
    }

    fn build_literal_error(&self, message: &str) -> ValidationError {
        ValidationError::new(format!(
            "Option \"{}\" cannot be read: {message}.",
            self.key
        ))
    }

    pub fn parse_string(&self) -> Result<String, ValidationError> {
        self.value
            .as_str()
            .map(str::to_owned)
            .ok_or_else(|| self.build_mismatch_error("a JSON string"))
    }

    /// Parses an object of scalars. A key with a null value is omitted.
    pub fn parse_settings(&self) -> Result<Vec<(String, String)>, ValidationError> {
        let example =
            r#"Write, for example, {"settings": {"work_mem": "1GB", "search_path": "a, b"}}."#;
        let settings = self.value.as_object();
        let settings = settings.ok_or_else(|| {
            self.build_mismatch_error("a JSON object")
                .with_hint(example)
        })?;
        let parse_setting = |(name, value): (&String, &Value)| match value {
            Value::Null => None,
            Value::String(text) => Some(Ok((name.clone(), text.clone()))),
            Value::Bool(_) | Value::Number(_) => Some(Ok((name.clone(), value.to_string()))),
            Value::Array(_) | Value::Object(_) => Some(Err(ValidationError::new(format!(
                "Setting {} must be a string, a number or a boolean.",
                quote_input(name)
            ))
            .with_hint(example))),
        };
        settings.iter().filter_map(parse_setting).collect()
    }

    /// Checks the length in characters. The server checks the bytes, which depend on its encoding.
    pub fn parse_channel(&self) -> Result<String, ValidationError> {
        Some(self.parse_string()?)
            .filter(|name| (1..=MAX_CHANNEL_BYTES).contains(&name.chars().count()))
            .ok_or_else(|| self.build_mismatch_error("a channel name of 1 to 63 bytes"))
    }

    pub fn parse_keyword<T: Copy>(&self, keywords: &[(&str, T)]) -> Result<T, ValidationError> {
        let text = self.to_unquoted_string();
        let entry = keywords
            .iter()
            .find(|(word, _)| word.eq_ignore_ascii_case(&text));
        entry
            .map(|&(_, value)| value)
            .ok_or_else(|| self.build_mismatch_error(&format!("one of {}", join_names(keywords))))
    }

    pub fn parse_boolean(&self) -> Result<bool, ValidationError> {
        self.parse_keyword(&[("true", true), ("false", false)])
    }

    pub fn parse_integer<T>(&self, range: RangeInclusive<T>) -> Result<T, ValidationError>
    where
        T: std::str::FromStr + std::fmt::Display + PartialOrd,
    {
        let text = self.to_unquoted_string();
        // JSON encoders of languages without an integer type may write 3 as 3.0.
        let number = text.strip_suffix(".0").unwrap_or(&text).parse().ok();
        number
            .filter(|number| range.contains(number))
            .ok_or_else(|| {
                self.build_mismatch_error(&format!(
                    "a whole number from {} to {}",
                    range.start(),
                    range.end()
                ))
            })
    }

    pub fn parse_time(&mut self) -> Result<TimeLiteral, ValidationError> {
        let text = self
            .parse_string()
            .map_err(|error| error.with_hint("Write a time such as \"2027-01-31 06:00\"."))?;
        self.literals
            .parse_time(&text)
            .map_err(|message| self.build_literal_error(&message))
    }

    pub fn parse_duration(
        &mut self,
        min_duration: DurationMicros,
    ) -> Result<DurationMicros, ValidationError> {
        if let Value::Number(number) = self.value {
            return Err(self
                .build_mismatch_error("a duration with a unit")
                .with_hint(format!(
                    "Write a unit, as in \"{number} seconds\" or \"{number} ms\"."
                )));
        }
        let text = self.parse_string()?;
        let duration = self
            .literals
            .parse_duration(&text)
            .map_err(|message| self.build_literal_error(&message))?;
        if !(min_duration..=MAX_DURATION).contains(&duration) {
            let lower_bound = if min_duration == DurationMicros::ZERO {
                "zero or more"
            } else {
                "more than zero"
            };
            return Err(self.build_mismatch_error(&format!("{lower_bound} and at most 100 years")));
        }
        Ok(duration)
    }
}

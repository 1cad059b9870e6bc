//! Parses and validates the values, ranges and steps of one field.

use super::text::parse_unsigned;
use crate::ValidationError;
use crate::error::quote_input;

pub(super) const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAY_NAMES: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];

/// The range and names of the values in a cron field or an Oracle clause.
#[derive(Clone, Copy)]
pub(super) struct Field {
    /// The name of the field in error messages.
    pub label: &'static str,
    pub min: i64,
    pub max: i64,
    /// The names of `min` and the values after it.
    pub names: &'static [&'static str],
}

pub(super) const SECOND: Field = Field::new_numeric("second field", 0, 59);
pub(super) const MINUTE: Field = Field::new_numeric("minute field", 0, 59);
pub(super) const HOUR: Field = Field::new_numeric("hour field", 0, 23);
pub(super) const MONTH_DAY: Field = Field::new_numeric("day-of-month field", 1, 31);
pub(super) const MONTH: Field = Field {
    names: &MONTH_NAMES,
    ..Field::new_numeric("month field", 1, 12)
};
pub(super) const WEEKDAY: Field = Field {
    names: &WEEKDAY_NAMES,
    ..Field::new_numeric("day-of-week field", 0, 7)
};
pub(super) const QUARTZ_WEEKDAY: Field = Field { min: 1, ..WEEKDAY };
pub(super) const YEAR: Field = Field::new_numeric("year field", 1970, 9999);

/// Returns the index of the name that starts with `text`, which must have three letters or more.
pub(super) fn find_name_index(names: &[&str], text: &str) -> Option<i64> {
    let has_prefix = |name: &&str| {
        name.get(..text.len())
            .is_some_and(|prefix| prefix.eq_ignore_ascii_case(text))
    };
    names
        .iter()
        .position(has_prefix)
        .filter(|_| text.len() >= 3)
        .map(|index| index as i64)
}

impl Field {
    pub const fn new_numeric(label: &'static str, min: i64, max: i64) -> Self {
        Self {
            label,
            min,
            max,
            names: &[],
        }
    }

    pub fn build_error(self, text: &str, cause: &str) -> ValidationError {
        ValidationError::new(format!(
            "In the {}, {} {cause}.",
            self.label,
            quote_input(text)
        ))
    }

    pub fn parse_value(self, text: &str) -> Result<i64, ValidationError> {
        let Self {
            min, max, names, ..
        } = self;
        match parse_unsigned(text).or_else(|| Some(min + find_name_index(names, text)?)) {
            Some(value) if (min..=max).contains(&value) => Ok(value),
            Some(_) => Err(self.build_error(text, &format!("is not between {min} and {max}"))),
            None if text.is_empty() => Err(ValidationError::new(format!(
                "In the {}, a value is missing.",
                self.label
            ))),
            None => Err(self.build_error(
                text,
                &match names.first() {
                    Some(name) => format!("is neither a number nor a name such as {name}"),
                    None => format!("is not a number from {min} to {max}"),
                },
            )),
        }
    }

    /// Parses a position from 1 to `max`, which counts from the end if negative.
    pub fn parse_position(self, text: &str) -> Result<i64, ValidationError> {
        let max = self.max;
        text.parse()
            .ok()
            .filter(|position| *position != 0 && (-max..=max).contains(position))
            .ok_or_else(|| {
                self.build_error(text, &format!("is not from 1 to {max} or -1 to -{max}"))
            })
    }

    /// Parses `*`, `a` or `a-b`, with or without `/step`, as (first, last, step).
    pub fn parse_range(self, item: &str) -> Result<(i64, i64, i64), ValidationError> {
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, Some(self.parse_step(item, step)?)),
            None => (item, None),
        };
        let (first, last) = match range.split_once('-') {
            Some(("", _) | (_, "")) => {
                return Err(self.build_error(item, "is a range with an end missing"));
            }
            Some((first, last)) => (self.parse_value(first)?, self.parse_value(last)?),
            // Quartz parses "/5" as "*/5".
            None if range == "*" || range.is_empty() && step.is_some() => (self.min, self.max),
            None if step.is_some() => (self.parse_value(range)?, self.max),
            None => self.parse_value(range).map(|value| (value, value))?,
        };
        Ok((first, last, step.unwrap_or(1)))
    }

    fn parse_step(self, item: &str, step: &str) -> Result<i64, ValidationError> {
        let build_error =
            || self.build_error(item, &format!("needs a step from 1 to {}", self.max));
        match parse_unsigned(step) {
            Some(step) if step > self.max => Err(build_error().with_hint(
                "A step starts again whenever its field does. For a longer period write an \
                 interval, such as \"every 90 minutes\".",
            )),
            Some(step) if step > 0 => Ok(step),
            _ => Err(build_error()),
        }
    }
}

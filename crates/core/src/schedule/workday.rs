//! Parses `workday 10 at 18:30`.

use chrono::{NaiveTime, Timelike};

use super::field::Field;
use super::part::SchedulePart;
use super::text::split_first_word;
use crate::ValidationError;
use crate::error::quote_input;

const POSITION_FIELD: Field = Field::new_numeric("number of the working day", 1, 31);

pub(super) fn parse_workday(text: &str) -> Result<SchedulePart, ValidationError> {
    parse_position_and_time(text).map_err(|error| {
        error.with_hint("Write, for example, \"workday 10 at 00:00\" or \"workday -1 at 18:30\".")
    })
}

fn parse_position_and_time(text: &str) -> Result<SchedulePart, ValidationError> {
    let (position, rest) = split_first_word(text.trim());
    let position = POSITION_FIELD.parse_position(position)?;
    let (keyword, time) = split_first_word(rest);
    if !keyword.eq_ignore_ascii_case("at") {
        return Err(ValidationError::new(
            "The working day must be followed by \"at\" and a time of day.",
        ));
    }
    let time = time.trim_matches('\'');
    let parsed = ["%H:%M", "%H:%M:%S", "%I:%M %p"]
        .iter()
        .find_map(|format| NaiveTime::parse_from_str(time, format).ok())
        // chrono accepts a leap second, and represents it in the nanoseconds.
        .filter(|time| time.nanosecond() == 0)
        .ok_or_else(|| {
            ValidationError::new(format!(
                "{} is not a time of day from 00:00 to 23:59:59.",
                quote_input(time)
            ))
        })?;
    Ok(SchedulePart::Workday {
        position,
        second_of_day: parsed.num_seconds_from_midnight().into(),
    })
}

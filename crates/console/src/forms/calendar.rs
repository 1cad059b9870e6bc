//! The fields of the forms that edit a work calendar.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use serde::Deserialize;

use crate::error::{AppError, Result};
use crate::model::calendar::Calendar;

/// The unvalidated text fields of a calendar.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CalendarForm {
    pub name: String,
    pub weekdays: String,
    pub holidays: String,
    pub working_days: String,
}

/// A click on a day of the year grid. The field that is set holds the date and names its new type.
#[derive(Deserialize)]
pub struct DayTypeForm {
    pub holiday: Option<NaiveDate>,
    pub worked: Option<NaiveDate>,
    pub ordinary: Option<NaiveDate>,
}

impl CalendarForm {
    pub fn from_calendar(calendar: &Calendar) -> Self {
        let format_dates = |dates: &BTreeSet<NaiveDate>| {
            dates
                .iter()
                .map(NaiveDate::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        };
        Self {
            name: calendar.name.clone(),
            weekdays: calendar.weekdays.clone(),
            holidays: format_dates(&calendar.holidays),
            working_days: format_dates(&calendar.working_days),
        }
    }

    /// Parses the fields into the calendar `name` of `owner`. The extension validates `weekdays`.
    pub fn parse_calendar(&self, name: &str, owner: &str) -> Result<Calendar> {
        Ok(Calendar {
            name: name.to_owned(),
            username: owner.to_owned(),
            weekdays: self.weekdays.trim().to_owned(),
            holidays: parse_dates(&self.holidays)?,
            working_days: parse_dates(&self.working_days)?,
        })
    }
}

/// Parses the dates in `text`, separated by whitespace, commas or semicolons. The year must come first,
/// because the order of day and month in 03/04/2027 is ambiguous.
fn parse_dates(text: &str) -> Result<BTreeSet<NaiveDate>> {
    let parse_date = |token: &str| {
        let normalized = token.replace(['/', '.'], "-");
        normalized
            .parse()
            .ok()
            .filter(|_| normalized.find('-') == Some(4))
            .ok_or_else(|| {
                AppError::Unprocessable(format!(
                    "\"{token}\" is not a date\nWrite the year first, as in 2027-12-25."
                ))
            })
    };
    text.split(|c: char| c.is_whitespace() || ",;，；、".contains(c))
        .filter(|token| !token.is_empty())
        .map(parse_date)
        .collect()
}

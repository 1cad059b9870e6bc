//! Parses Oracle's calendaring syntax: `FREQ=MONTHLY;BYDAY=-1FRI;BYHOUR=18`.

use chrono::NaiveDate;

use super::field::{self, Field, WEEKDAY_NAMES, find_name_index};
use super::recurrence::{Frequency, Recurrence};
use super::text::parse_unsigned;
use crate::ValidationError;
use crate::error::quote_input;
use crate::time::day_rule::{DateRange, DayRule, MonthDays, Weekdays, YearRange};
use crate::time::limits::MAX_DURATION;

const CALENDAR_HINT: &str = "Make a calendar with cron.set_calendar, and name it in the option \
    \"calendar\". Join schedules with \"|\".";

pub(super) fn parse_recurrence(text: &str) -> Result<Recurrence, ValidationError> {
    let text = text.to_ascii_uppercase();
    let mut clauses: Vec<(&str, &str)> = Vec::new();
    for clause in text
        .split(';')
        .map(str::trim)
        .filter(|clause| !clause.is_empty())
    {
        let Some((name, value)) = clause.split_once('=') else {
            return Err(ValidationError::new(format!(
                "The clause {} is not NAME=value.",
                quote_input(clause)
            )));
        };
        let name = name.trim();
        if clauses.iter().any(|(existing, _)| *existing == name) {
            return Err(ValidationError::new(format!(
                "The clause {} is given twice.",
                quote_input(name)
            )));
        }
        if value.contains('=') {
            return Err(ValidationError::new(format!(
                "A semicolon is missing in {}.",
                quote_input(clause)
            )));
        }
        clauses.push((name, value.trim()));
    }
    let Some((_, frequency)) = clauses.iter().find(|(name, _)| *name == "FREQ") else {
        return Err(ValidationError::new("The FREQ clause is missing.")
            .with_hint("Start with, for example, FREQ=DAILY."));
    };
    let mut rule = Recurrence {
        frequency: parse_frequency(frequency)?,
        interval: 1,
        days: DayRule::default(),
        hours: None,
        minutes: None,
        seconds: None,
        positions: Vec::new(),
    };
    for (name, value) in clauses {
        rule.apply_clause(name, value)?;
    }
    if let Some(weekdays) = &mut rule.days.weekdays {
        weekdays.is_year_relative =
            rule.frequency == Frequency::Yearly && rule.days.months.is_none();
    }
    Ok(rule)
}

fn parse_frequency(text: &str) -> Result<Frequency, ValidationError> {
    Ok(match text {
        "SECONDLY" => Frequency::Secondly,
        "MINUTELY" => Frequency::Minutely,
        "HOURLY" => Frequency::Hourly,
        "DAILY" => Frequency::Daily,
        "WEEKLY" => Frequency::Weekly,
        "MONTHLY" => Frequency::Monthly,
        "YEARLY" => Frequency::Yearly,
        _ => {
            return Err(ValidationError::new(format!(
                "In the FREQ clause, {} is not YEARLY, MONTHLY, WEEKLY, DAILY, HOURLY, MINUTELY \
                 or SECONDLY.",
                quote_input(text)
            ))
            .with_hint(format!(
                "Named schedules are not supported. {CALENDAR_HINT}"
            )));
        }
    })
}

fn split_list(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim)
}

fn parse_value_mask(
    list: &str,
    label: &'static str,
    field: Field,
) -> Result<Option<u64>, ValidationError> {
    let field = Field { label, ..field };
    split_list(list)
        .try_fold(0, |mask, item| Ok(mask | 1 << field.parse_value(item)?))
        .map(Some)
}

fn parse_positions(list: &str, label: &'static str, max: i64) -> Result<Vec<i64>, ValidationError> {
    let field = Field::new_numeric(label, 1, max);
    let mut positions = split_list(list)
        .map(|item| field.parse_position(item))
        .collect::<Result<Vec<_>, _>>()?;
    positions.sort_unstable_by_key(|&position| (position < 0, position));
    positions.dedup();
    Ok(positions)
}

impl Recurrence {
    fn apply_clause(&mut self, name: &str, value: &str) -> Result<(), ValidationError> {
        let build_error = |cause: &str| {
            ValidationError::new(format!("The clause {} {cause}.", quote_input(name)))
        };
        match name {
            "FREQ" => {}
            "INTERVAL" => {
                let max_interval = MAX_DURATION.as_secs() / self.frequency.get_period_seconds();
                self.interval =
                    Field::new_numeric("INTERVAL clause", 1, max_interval).parse_value(value)?;
            }
            "BYMONTH" => {
                self.days.months = parse_value_mask(value, "BYMONTH clause", field::MONTH)?
            }
            "BYHOUR" => self.hours = parse_value_mask(value, "BYHOUR clause", field::HOUR)?,
            "BYMINUTE" => self.minutes = parse_value_mask(value, "BYMINUTE clause", field::MINUTE)?,
            "BYSECOND" => self.seconds = parse_value_mask(value, "BYSECOND clause", field::SECOND)?,
            "BYYEARDAY" => self.days.year_days = parse_positions(value, "BYYEARDAY clause", 366)?,
            "BYMONTHDAY" => self.days.month_days = Some(parse_month_days(value)?),
            "BYDAY" => self.days.weekdays = Some(parse_by_day(value, self.frequency)?),
            "BYDATE" => {
                self.days.dates = split_list(value)
                    .map(parse_date_range)
                    .collect::<Result<_, _>>()?;
                self.days.years = derive_year_ranges(&self.days.dates).unwrap_or_default();
            }
            "BYWEEKNO" if self.frequency != Frequency::Yearly => {
                return Err(build_error("needs FREQ=YEARLY"));
            }
            "BYWEEKNO" => self.days.weeks = parse_positions(value, "BYWEEKNO clause", 53)?,
            "BYSETPOS" if self.frequency < Frequency::Monthly => {
                return Err(build_error("needs FREQ=MONTHLY or FREQ=YEARLY"));
            }
            "BYSETPOS" => self.positions = parse_positions(value, "BYSETPOS clause", 9999)?,
            "INCLUDE" | "EXCLUDE" | "INTERSECT" | "PERIODS" | "BYPERIOD" => {
                return Err(
                    build_error("depends on named schedules, which are not supported")
                        .with_hint(CALENDAR_HINT),
                );
            }
            "COUNT" | "UNTIL" => {
                return Err(build_error("is not supported")
                    .with_hint("Use the option \"max_runs\" or \"end_at\"."));
            }
            _ => {
                return Err(build_error("is not supported").with_hint(
                    "The clauses are FREQ, INTERVAL, BYMONTH, BYWEEKNO, BYYEARDAY, BYDATE, \
                     BYMONTHDAY, BYDAY, BYHOUR, BYMINUTE, BYSECOND and BYSETPOS.",
                ));
            }
        }
        Ok(())
    }
}

fn parse_month_days(list: &str) -> Result<MonthDays, ValidationError> {
    let mut days = MonthDays::default();
    for day in parse_positions(list, "BYMONTHDAY clause", 31)? {
        *(if day > 0 {
            &mut days.from_start
        } else {
            &mut days.from_end
        }) |= 1 << day.abs();
    }
    Ok(days)
}

fn parse_by_day(list: &str, frequency: Frequency) -> Result<Weekdays, ValidationError> {
    let field = Field::new_numeric(
        "BYDAY clause",
        1,
        if frequency == Frequency::Yearly {
            53
        } else {
            5
        },
    );
    let mut days = Weekdays::default();
    for item in split_list(list) {
        let (position, name) = item.split_at(item.find(char::is_alphabetic).unwrap_or(0));
        // iCalendar abbreviates the names to two letters.
        let abbreviation_index = ["SU", "MO", "TU", "WE", "TH", "FR", "SA"]
            .iter()
            .position(|&day| day == name);
        let weekday = find_name_index(&WEEKDAY_NAMES, name)
            .or(abbreviation_index.map(|index| index as i64))
            .ok_or_else(|| field.build_error(item, "is not a day such as MON or -1FRI"))?;
        if position.is_empty() {
            days.every |= 1 << weekday;
        } else if frequency < Frequency::Monthly {
            return Err(field.build_error(
                item,
                "has a number, which needs FREQ=MONTHLY or FREQ=YEARLY",
            ));
        } else {
            days.nth
                .push((field.parse_position(position.trim())?, weekday));
        }
    }
    days.nth.sort_unstable();
    days.nth.dedup();
    Ok(days)
}

/// Parses `[YYYY]MMDD`, alone or with a modifier such as `-14D`, `+OFFSET:2W` or `+SPAN:5D`.
fn parse_date_range(item: &str) -> Result<DateRange, ValidationError> {
    const FIELD: Field = Field::new_numeric("BYDATE clause", 1, 365);
    const ANY_LEAP_YEAR: i64 = 2000;
    let (date, modifier) = item.split_at(item.find(['+', '-', '^']).unwrap_or(item.len()));
    let date = date.trim_end();
    let number = parse_unsigned(date)
        .filter(|_| matches!(date.len(), 4 | 8))
        .unwrap_or(0);
    let year = (date.len() == 8).then_some(number / 10_000);
    let (month, day) = (number / 100 % 100, number % 100);
    if NaiveDate::from_ymd_opt(
        year.unwrap_or(ANY_LEAP_YEAR) as i32,
        month as u32,
        day as u32,
    )
    .is_none()
    {
        return Err(FIELD.build_error(item, "is not a date written MMDD or YYYYMMDD"));
    }
    let (shift, length) = if modifier.is_empty() {
        Some((0, 1))
    } else {
        parse_date_modifier(modifier)
    }
    .ok_or_else(|| {
        FIELD.build_error(
            item,
            "needs an offset or span of up to 365 days, such as -2W or +SPAN:5D",
        )
    })?;
    Ok(DateRange {
        year,
        month,
        day,
        shift,
        length,
    })
}

/// Parses the modifier of a BYDATE item as (shift, length), both in days.
fn parse_date_modifier(text: &str) -> Option<(i64, i64)> {
    let (sign, text) = text.split_at(1);
    let (kind, amount) = text.split_once(':').unwrap_or(("OFFSET", text));
    let amount = amount.trim();
    let days = match amount.strip_suffix('W') {
        Some(weeks) => parse_unsigned(weeks)?.saturating_mul(7),
        None => parse_unsigned(amount.strip_suffix('D')?)?,
    };
    match (sign, kind.trim(), days) {
        ("+", "OFFSET", 0..=365) => Some((days, 1)),
        ("-", "OFFSET", 0..=365) => Some((-days, 1)),
        ("+", "SPAN", 1..=365) => Some((0, days)),
        ("-", "SPAN", 1..=365) => Some((1 - days, days)),
        // Centred on the date, so an even span grows by a day.
        ("^", "SPAN", 1..=365) => Some((-(days / 2), days | 1)),
        _ => None,
    }
}

/// Returns the years that `dates` can overlap, if each has a year, so that a search skips the
/// others.
fn derive_year_ranges(dates: &[DateRange]) -> Option<Vec<YearRange>> {
    let with_adjacent_years = |year: i64| YearRange {
        first: year - 1,
        last: year + 1,
        step: 1,
    };
    dates
        .iter()
        .map(|dates| dates.year.map(with_adjacent_years))
        .collect()
}

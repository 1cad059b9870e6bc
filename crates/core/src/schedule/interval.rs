//! Parses intervals in the syntax of PostgreSQL and of MySQL.

use super::text::parse_unsigned;
use super::tokens::{Token, Tokens};
use crate::error::quote_input;
use crate::time::interval::Interval;
use crate::time::limits::MAX_DURATION;
use crate::time::units::ONE_DAY;
use crate::{DurationMicros, ValidationError};

#[derive(Clone, Copy)]
enum Unit {
    Months(i64),
    Days(i64),
    Duration(DurationMicros),
}

const UNITS: &[(&[&str], Unit)] = &[
    (
        &["microsecond", "microseconds", "us", "usec", "usecs"],
        Unit::Duration(DurationMicros::MICROSECOND),
    ),
    (
        &["millisecond", "milliseconds", "ms", "msec", "msecs"],
        Unit::Duration(DurationMicros::from_millis(1)),
    ),
    (
        &["second", "seconds", "s", "sec", "secs"],
        Unit::Duration(DurationMicros::from_secs(1)),
    ),
    (
        &["minute", "minutes", "m", "min", "mins"],
        Unit::Duration(DurationMicros::from_mins(1)),
    ),
    (
        &["hour", "hours", "h", "hr", "hrs"],
        Unit::Duration(DurationMicros::from_hours(1)),
    ),
    (&["day", "days", "d"], Unit::Days(1)),
    (&["week", "weeks", "w"], Unit::Days(7)),
    (&["month", "months", "mon", "mons"], Unit::Months(1)),
    (&["quarter", "quarters", "qtr"], Unit::Months(3)),
    (&["year", "years", "y", "yr", "yrs"], Unit::Months(12)),
    (&["decade", "decades", "dec", "decs"], Unit::Months(120)),
    (&["century", "centuries"], Unit::Months(1200)),
];

/// A MySQL compound unit, such as HOUR_MINUTE, names both ends of a range in one of these lists.
const COMPOUND_UNITS: [&[&str]; 2] = [
    &["year", "month"],
    &["day", "hour", "minute", "second", "microsecond"],
];

fn find_unit(word: &str) -> Option<Unit> {
    let is_named = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(word));
    UNITS
        .iter()
        .find(|(names, _)| is_named(names))
        .map(|&(_, unit)| unit)
}

/// Returns the simple units that `token` names, largest first, or `None` if it is not a unit.
pub(super) fn parse_units(token: Token<'_>) -> Option<Vec<&str>> {
    let Token::Word(word) = token else {
        return None;
    };
    let Some((largest, smallest)) = word.split_once('_') else {
        return find_unit(word).map(|_| vec![word]);
    };
    COMPOUND_UNITS.iter().find_map(|unit_names| {
        let find_index = |name: &str| {
            unit_names
                .iter()
                .position(|unit| unit.eq_ignore_ascii_case(name))
        };
        unit_names
            .get(find_index(largest)?..=find_index(smallest)?)
            .filter(|names| names.len() > 1)
            .map(<[_]>::to_vec)
    })
}

pub(super) fn build_too_long_error() -> ValidationError {
    ValidationError::new("The interval is longer than 100 years.")
}

/// Parses `5 minutes`, `1h 30min`, `'1 day 02:00'`, `'1:30' HOUR_MINUTE` or `day`.
pub(super) fn parse_interval(tokens: &mut Tokens) -> Result<Interval, ValidationError> {
    let mut interval = Interval::default();
    if let Some(text) = tokens.accept_quoted() {
        if let Some(parse_units) = tokens.accept(parse_units) {
            interval.add_amounts(text.trim(), &parse_units)?;
        } else {
            let mut inner = Tokens(text);
            interval.add_terms(&mut inner)?;
            inner.expect_end("the interval")?;
        }
    } else if let Some(parse_units) = tokens.accept(parse_units) {
        interval.add_amounts("1", &parse_units)?;
    } else {
        interval.add_terms(tokens)?;
    }
    Ok(interval)
}

impl Interval {
    /// Adds the terms of a sum such as `1 hour and 30 minutes`, consuming them from `tokens`.
    fn add_terms(&mut self, tokens: &mut Tokens) -> Result<(), ValidationError> {
        loop {
            if tokens.accept_keyword("-") {
                return Err(ValidationError::new("The interval must not be negative."));
            }
            let Some(Token::Number(amount)) = tokens.peek() else {
                return Err(tokens.build_expected_error("an interval such as \"5 minutes\""));
            };
            tokens.next();
            match tokens.accept(parse_units) {
                Some(parse_units) => self.add_amounts(amount, &parse_units)?,
                None if amount.contains(':') => {
                    for (amount, unit) in amount.splitn(3, ':').zip(["hour", "minute", "second"]) {
                        self.add_amount(amount, unit)?;
                    }
                }
                None => {
                    return Err(tokens
                        .build_expected_error(&format!("a unit after {}", quote_input(amount)))
                        .with_hint(
                            "The units are milliseconds, seconds, minutes, hours, days, weeks, \
                         months, quarters and years.",
                        ));
                }
            }
            let has_separator = tokens.accept_keyword(",") | tokens.accept_keyword("and");
            if !has_separator && !matches!(tokens.peek(), Some(Token::Number(_))) {
                return Ok(());
            }
        }
    }

    fn add_amounts(&mut self, text: &str, units: &[&str]) -> Result<(), ValidationError> {
        if let [unit] = units {
            return self.add_amount(text, unit);
        }
        let amounts: Vec<&str> = text.split([' ', ':', '-', '.']).collect();
        if amounts.len() > units.len()
            || amounts
                .iter()
                .any(|amount| parse_unsigned(amount).is_none())
        {
            let units = units.join(", ");
            return Err(ValidationError::new(format!(
                "{} does not fit the units {units}.",
                quote_input(text)
            )));
        }
        // As in MySQL, the largest units may be omitted, and microseconds that follow seconds are a
        // fraction.
        for (amount, &unit) in amounts.iter().rev().zip(units.iter().rev()) {
            match unit {
                "microsecond" if amounts.len() > 1 => {
                    self.add_amount(&format!("0.{amount}"), "second")?
                }
                _ => self.add_amount(amount, unit)?,
            }
        }
        Ok(())
    }

    /// Adds `amount` of `unit_name`. A fraction carries into the next smaller unit, as in
    /// PostgreSQL.
    fn add_amount(&mut self, amount: &str, unit_name: &str) -> Result<(), ValidationError> {
        let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
        let digits = parse_unsigned(&format!("{whole}{fraction}"));
        let (Some(digits), Some(unit), ..=9) = (digits, find_unit(unit_name), fraction.len())
        else {
            return Err(ValidationError::new(format!(
                "In the interval, {} is not a positive number with up to nine decimals.",
                quote_input(amount)
            )));
        };
        let scale = 10_i128.pow(fraction.len() as u32);
        let multiply = |size: i64| i128::from(digits) * i128::from(size);
        let (months, days, micros) = match unit {
            Unit::Months(size) => (multiply(size), multiply(size) % scale * 30, 0),
            Unit::Days(size) => (0, multiply(size), 0),
            Unit::Duration(size) => (0, 0, multiply(size.as_micros())),
        };
        let micros = micros + days % scale * i128::from(ONE_DAY.as_micros()) + scale / 2;
        let checked_add = |sum: i64, scaled_addend: i128, max: i64| {
            i64::try_from(i128::from(sum) + scaled_addend / scale)
                .ok()
                .filter(|&sum| sum <= max)
                .ok_or_else(build_too_long_error)
        };
        *self = Self {
            months: checked_add(self.months, months, 1200)?,
            days: checked_add(self.days, days, MAX_DURATION / ONE_DAY)?,
            duration: DurationMicros::from_micros(checked_add(
                self.duration.as_micros(),
                micros,
                MAX_DURATION.as_micros(),
            )?),
        };
        Ok(())
    }
}

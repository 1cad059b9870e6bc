//! Parses `every 5 minutes starts ... ends ...` and `at ...`, the syntax of MySQL's events.

use std::cmp::Ordering;

use super::interval::{build_too_long_error, parse_interval, parse_units};
use super::part::IntervalPart;
use super::time_expression::{TimeBase, TimeExpression};
use super::tokens::{Token, Tokens};
use crate::error::quote_input;
use crate::time::limits::MAX_DURATION;
use crate::{DurationMicros, LiteralParser, ValidationError};

/// Whether `text`, which has no leading keyword, is an interval rather than cron fields.
pub(super) fn is_bare_interval(text: &str) -> bool {
    let mut tokens = Tokens(text);
    tokens.accept_keyword("-");
    let (Some(Token::Number(_) | Token::Quoted(_)), Some(word @ Token::Word(_))) =
        (tokens.next(), tokens.next())
    else {
        return false;
    };
    parse_units(word).is_some() || text.split_whitespace().count() < 5
}

pub(super) fn parse_bare_interval(
    text: &str,
    literals: &mut dyn LiteralParser,
) -> Result<IntervalPart, ValidationError> {
    // pg_cron rejects "60 seconds", which may or may not mean alignment to the minute.
    if let ["60", unit] = text.split_whitespace().collect::<Vec<_>>()[..]
        && unit.eq_ignore_ascii_case("seconds")
    {
        return Err(ValidationError::new(
            "\"60 seconds\" does not say whether runs keep to the top of the minute.",
        )
        .with_hint("Write \"* * * * *\" for the top of each minute, or \"every 60 seconds\"."));
    }
    parse_every(text, literals)
}

pub(super) fn parse_every(
    text: &str,
    literals: &mut dyn LiteralParser,
) -> Result<IntervalPart, ValidationError> {
    let mut tokens = Tokens(text);
    tokens.accept_keyword("interval");
    let interval = parse_interval(&mut tokens)?;
    if interval.get_average_length() > MAX_DURATION {
        return Err(build_too_long_error());
    }
    if interval.get_average_length() < DurationMicros::from_millis(10) {
        return Err(ValidationError::new(
            "The interval is shorter than 10 milliseconds.",
        ));
    }
    let mut part = IntervalPart {
        interval,
        starts: None,
        ends: None,
    };
    loop {
        if part.starts.is_none() && tokens.accept_keyword("starts") {
            part.starts = Some(parse_time_expression(&mut tokens, literals, "STARTS")?);
        } else if part.ends.is_none() && tokens.accept_keyword("ends") {
            part.ends = Some(parse_time_expression(&mut tokens, literals, "ENDS")?);
        } else {
            break;
        }
    }
    tokens.expect_end("the interval").map_err(|error| {
        error.with_hint(
            "Only STARTS and ENDS can follow an interval. For a time of day write \
             \"every 1 day starts '2027-01-01 09:00'\" or \"0 9 * * *\".",
        )
    })?;
    let get_literal = |time: &Option<TimeExpression>| time.as_ref()?.as_literal();
    if let (Some(starts), Some(ends)) = (get_literal(&part.starts), get_literal(&part.ends))
        && ends.compare_without_zone(starts) == Some(Ordering::Less)
    {
        return Err(ValidationError::new("ENDS is before STARTS."));
    }
    Ok(part)
}

pub(super) fn parse_at(
    text: &str,
    literals: &mut dyn LiteralParser,
) -> Result<TimeExpression, ValidationError> {
    let mut tokens = Tokens(text);
    let expression = parse_time_expression(&mut tokens, literals, "AT")?;
    tokens.expect_end("the time")?;
    Ok(expression)
}

fn parse_time_expression(
    tokens: &mut Tokens,
    literals: &mut dyn LiteralParser,
    clause: &str,
) -> Result<TimeExpression, ValidationError> {
    // The sum is evaluated left to right, so parentheses and casts around its start have no effect.
    let mut open_parentheses = 0;
    loop {
        if tokens.accept_keyword("(") {
            open_parentheses += 1;
        } else if !tokens.accept_keyword("timestamp") && !tokens.accept_keyword("timestamptz") {
            break;
        }
    }
    let mut expression = TimeExpression {
        base: parse_time_base(tokens, literals, clause)?,
        offsets: Vec::new(),
    };
    loop {
        let sign = if tokens.accept_keyword("+") {
            1
        } else if tokens.accept_keyword("-") {
            -1
        } else if open_parentheses == 0 {
            return Ok(expression);
        } else if tokens.accept_keyword(")") {
            open_parentheses -= 1;
            continue;
        } else {
            return Err(tokens.build_expected_error("\")\""));
        };
        tokens.accept_keyword("interval");
        expression.offsets.push((sign, parse_interval(tokens)?));
    }
}

fn parse_time_base(
    tokens: &mut Tokens,
    literals: &mut dyn LiteralParser,
    clause: &str,
) -> Result<TimeBase, ValidationError> {
    if let Some(text) = tokens.accept_quoted() {
        return parse_time_literal(text, literals, clause);
    }
    let mut accept_any = |words: &[&str]| words.iter().any(|word| tokens.accept_keyword(word));
    let base = if accept_any(&["current_timestamp", "now", "localtimestamp"]) {
        TimeBase::CurrentTimestamp
    } else if accept_any(&["current_date", "curdate"]) {
        TimeBase::CurrentDate
    } else {
        return Err(tokens.build_expected_error(&format!("a time after {clause}")).with_hint(
            "Write a time in quotes, such as '2027-03-01 09:00', or CURRENT_TIMESTAMP or CURRENT_DATE.",
        ));
    };
    if tokens.accept_keyword("(") && !tokens.accept_keyword(")") {
        return Err(tokens.build_expected_error("\")\""));
    }
    Ok(base)
}

fn parse_time_literal(
    text: &str,
    literals: &mut dyn LiteralParser,
    clause: &str,
) -> Result<TimeBase, ValidationError> {
    // The schedule is stored as text, so these words would give a later time at each parse.
    let is_relative = |word: &str| {
        ["now", "today", "tomorrow", "yesterday"]
            .iter()
            .any(|keyword| keyword.eq_ignore_ascii_case(word))
    };
    if text.split(|c: char| !c.is_alphabetic()).any(is_relative) {
        return Err(ValidationError::new(format!(
            "The time {} after {clause} changes from day to day.",
            quote_input(text)
        ))
        .with_hint(
            "Write CURRENT_TIMESTAMP, or a sum such as CURRENT_DATE + INTERVAL '1 day 09:00'.",
        ));
    }
    literals
        .parse_time(text)
        .map(TimeBase::Literal)
        .map_err(|message| {
            ValidationError::new(format!(
                "The time after {clause} cannot be read: {message}."
            ))
        })
}

//! Parses `after job` and `on event`. The names are not normalized, and are case-sensitive.

use super::part::{Parent, ParentCondition};
use super::text::{normalize_nfkc, normalizes_to};
use crate::ValidationError;
use crate::error::quote_input;

const QUOTING_HINT: &str = "Put a name that holds spaces or punctuation in double quotes.";

pub(super) fn parse_parents(mut text: &str) -> Result<Vec<Parent>, ValidationError> {
    let mut parents: Vec<Parent> = Vec::new();
    loop {
        let (name, rest) = split_name(text, "job")?;
        let (suffix, remaining) = match rest.split_once(|c| normalizes_to(c, ',')) {
            Some((suffix, remaining)) => (suffix.trim(), Some(remaining)),
            None => (rest.trim(), None),
        };
        let condition = match normalize_nfkc(suffix).to_ascii_lowercase().as_str() {
            "" | "succeeds" => ParentCondition::Succeeds,
            "fails" => ParentCondition::Fails,
            "ends" => ParentCondition::Ends,
            _ => {
                return Err(build_unexpected_text_error(suffix, "job", &name).with_hint(format!(
                    "Only \"succeeds\", \"fails\", \"ends\" or a comma can follow a job. {QUOTING_HINT}"
                )));
            }
        };
        if parents.iter().any(|parent| parent.name == name) {
            return Err(ValidationError::new(format!(
                "Job {} is named twice.",
                quote_input(&name)
            )));
        }
        parents.push(Parent { name, condition });
        match remaining {
            Some(remaining) => text = remaining,
            None => return Ok(parents),
        }
    }
}

pub(super) fn parse_event(text: &str) -> Result<String, ValidationError> {
    let (name, rest) = split_name(text, "event")?;
    if rest.trim().is_empty() {
        return Ok(name);
    }
    let hint = if name.eq_ignore_ascii_case("schedule") {
        "Leave out MySQL's words ON SCHEDULE.".to_owned()
    } else {
        format!("For several events write \"on a | on b\". {QUOTING_HINT}")
    };
    Err(build_unexpected_text_error(rest.trim(), "event", &name).with_hint(hint))
}

fn build_unexpected_text_error(text: &str, kind: &str, name: &str) -> ValidationError {
    ValidationError::new(format!(
        "Unexpected {} after the {kind} name {}.",
        quote_input(text),
        quote_input(name)
    ))
}

/// Splits `text` into a leading name and the rest. `kind` is "job" or "event", for messages.
fn split_name<'a>(text: &'a str, kind: &str) -> Result<(String, &'a str), ValidationError> {
    let text = text.trim_start();
    let (name, rest) = match text.chars().next() {
        Some(quote) if normalizes_to(quote, '"') => split_quoted_name(text, quote),
        _ => {
            let (name, rest) = text.split_at(
                text.find(|c| !is_unquoted_name_char(c))
                    .unwrap_or(text.len()),
            );
            (name.to_owned(), rest)
        }
    };
    if name.is_empty() {
        return Err(
            ValidationError::new(format!("The {kind} name is missing.")).with_hint(QUOTING_HINT)
        );
    }
    Ok((name, rest))
}

fn is_unquoted_name_char(c: char) -> bool {
    let is_separator = c.is_whitespace() || normalizes_to(c, ',');
    c.is_ascii_alphanumeric() || "-._:".contains(c) || !c.is_ascii() && !is_separator
}

/// Splits `text` after a name enclosed in `quote`. A doubled quote is an escaped quote, as in SQL.
fn split_quoted_name(mut text: &str, quote: char) -> (String, &str) {
    let mut pieces = Vec::new();
    while let Some((piece, rest)) = text
        .strip_prefix(quote)
        .and_then(|inner| inner.split_once(quote))
    {
        pieces.push(piece);
        text = rest;
    }
    (pieces.join(&quote.to_string()), text)
}

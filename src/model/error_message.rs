//! Conversion between errors and the text of `return_message`, which is formatted as psql does.

use crate::pg::{Error, Text};

pub const QUERY_CANCELED_SQLSTATE: &str = "57014";
pub const CANCELED_MESSAGE: &str = "job canceled";
pub const TIMEOUT_MESSAGE: &str = "ERROR:  canceling job due to timeout";

/// The number of characters of a long line that are shown on each side of an error position.
const EXCERPT_LENGTH: usize = 60;

pub fn format_error(error: &Error, command: &Text) -> Text {
    let mut text = Text::from("ERROR:  ");
    text.push(&error.message);
    match &error.inner_query {
        Some((query, position)) if error.position == 0 => {
            append_error_position(&mut text, query, *position)
        }
        _ => append_error_position(&mut text, command, error.position),
    }
    let query = error.inner_query.as_ref().map(|(query, _)| query);
    let fields = [
        ("\nDETAIL:  ", error.detail.as_ref()),
        ("\nHINT:  ", error.hint.as_ref()),
        ("\nQUERY:  ", query),
        ("\nCONTEXT:  ", error.context.as_ref()),
    ];
    for (label, field) in fields {
        if let Some(field) = field {
            text.push(label);
            text.push(field);
        }
    }
    text
}

/// Appends to `text` the line of `query` that holds the character at `position`, and a caret under it.
fn append_error_position(text: &mut Text, query: &Text, position: usize) {
    let Some(before) = position.checked_sub(1).filter(|_| !query.0.is_empty()) else {
        return;
    };
    let mut characters = query.iter_characters();
    let (mut line_number, mut is_truncated) = (1, false);
    let mut head = std::collections::VecDeque::new();
    for character in characters.by_ref().take(before) {
        if character == b"\n" {
            (line_number, is_truncated) = (line_number + 1, false);
            head.clear();
            continue;
        }
        head.push_back(character);
        is_truncated |= head.len() > EXCERPT_LENGTH && head.pop_front().is_some();
    }
    let mut rest = characters.take_while(|&character| character != b"\n" && character != b"\r");
    let label = format!(
        "LINE {line_number}: {}",
        if is_truncated { "..." } else { "" }
    );
    let caret = format!("\n{:>1$}", "^", label.len() + head.len() + 1);

    text.push(["\n", &label].concat());
    for character in head.into_iter().chain(rest.by_ref().take(EXCERPT_LENGTH)) {
        text.push(if character == b"\t" { b" " } else { character });
    }
    text.push(if rest.next().is_some() { "..." } else { "" });
    text.push(caret);
}

/// Rebuilds the error that `format_error` turned into `return_message`.
pub fn parse_error(sqlstate: &str, return_message: &str) -> Error {
    let mut rest = return_message
        .strip_prefix("ERROR:  ")
        .unwrap_or(return_message);
    let labels = ["\nCONTEXT:  ", "\nQUERY:  ", "\nHINT:  ", "\nDETAIL:  "];
    let [context, _, hint, detail] = labels.map(|label| {
        let (before, field) = rest.rsplit_once(label)?;
        rest = before;
        Some(field)
    });
    // The pointer is into the run's command, and would mislead beside the caller's.
    let is_pointer = |text: &str| {
        text.split_once('\n')
            .is_some_and(|(_, caret)| caret.trim_start() == "^")
    };
    let message = rest
        .rsplit_once("\nLINE ")
        .filter(|(_, pointer)| is_pointer(pointer));
    let error = Error::with_sqlstate(
        sqlstate,
        message.map_or(rest, |(message, _)| message).into(),
    );
    let error = detail
        .or(context)
        .into_iter()
        .fold(error, Error::with_detail);
    hint.into_iter().fold(error, Error::with_hint)
}

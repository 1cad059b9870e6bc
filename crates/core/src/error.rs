//! The error for invalid schedules, calendars and options.

use std::fmt;

/// Why input is invalid and how to correct it, as PostgreSQL's DETAIL and HINT lines.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ValidationError {
    pub detail: String,
    pub hint: Option<String>,
}

impl ValidationError {
    pub(crate) fn new(detail: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            hint: None,
        }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }
}

impl fmt::Display for ValidationError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.detail)?;
        self.hint
            .iter()
            .try_for_each(|hint| write!(formatter, " {hint}"))
    }
}

impl std::error::Error for ValidationError {}

/// Quotes `text` for an error message, truncated to 60 characters.
pub(crate) fn quote_input(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("\"{}...\"", &text[..end]),
        None => format!("\"{text}\""),
    }
}

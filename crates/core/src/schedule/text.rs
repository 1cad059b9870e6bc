//! Text helpers that the parsers share.

use unicode_normalization::UnicodeNormalization;

/// Converts full-width forms and non-breaking spaces in `text` to their ASCII equivalents.
pub(super) fn normalize_nfkc(text: &str) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    text.nfkc().collect()
}

pub(super) fn normalizes_to(character: char, ascii: char) -> bool {
    character == ascii || !character.is_ascii() && character.nfkc().eq([ascii])
}

pub(super) fn split_first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

/// Parses decimal digits. A number too large for `i64` saturates, and so fails any range check.
pub(super) fn parse_unsigned(text: &str) -> Option<i64> {
    let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| text.parse().unwrap_or(i64::MAX))
}

//! Assertions on text, query results and SQL errors.

use postgres::error::DbError;

use crate::session::Session;

#[track_caller]
pub fn assert_contains(text: &str, substring: &str) {
    assert!(
        text.contains(substring),
        "expected {substring:?} in:\n{text}"
    );
}

#[track_caller]
pub fn assert_contains_all(text: &str, substrings: &[&str]) {
    for substring in substrings {
        assert_contains(text, substring);
    }
}

impl Session {
    /// Asserts that `sql` returns `expected`, in the format of `query_text`.
    #[track_caller]
    pub fn assert_query_eq(&mut self, sql: &str, expected: &str) {
        assert_eq!(self.query_text(sql), expected, "{sql}");
    }

    /// Asserts that `sql` fails with `sqlstate`, that the message, detail or hint contains
    /// `substring`, and that the error has no CONTEXT, which would expose the extension's own SQL.
    #[track_caller]
    pub fn assert_error(&mut self, sql: &str, sqlstate: &str, substring: &str) -> DbError {
        let error = self.expect_error(sql);
        let fields = [Some(error.message()), error.detail(), error.hint()];
        let text = fields.map(Option::unwrap_or_default).join("\n");
        assert!(
            text.contains(substring),
            "{sql}\nexpected {substring:?} in:\n{text}"
        );
        assert_eq!(error.code().code(), sqlstate, "{sql}\n{text}");
        assert_eq!(error.where_(), None, "{sql}");
        error
    }
}

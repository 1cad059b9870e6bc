//! A client connection that sends SQL as text.

use std::sync::{Arc, Mutex};

use postgres::error::DbError;
use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, SimpleQueryMessage};

use crate::wait::{WAIT_TIMEOUT, wait_until};

pub struct Session {
    pub client: Client,
    pub(crate) notices: Arc<Mutex<Vec<DbError>>>,
}

/// Returns `text` as an SQL string literal.
pub fn quote_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Session {
    /// Executes `sql` and returns the rows of its last statement in the format of `psql -At`: a
    /// line for each row, `|` between columns, and NULL as the empty string.
    pub fn try_query_text(&mut self, sql: &str) -> Result<String, postgres::Error> {
        let (mut rows, mut last_rows) = (Vec::new(), Vec::new());
        for message in self.client.simple_query(sql)? {
            match message {
                SimpleQueryMessage::Row(row) => {
                    let columns = (0..row.len()).map(|i| row.get(i).unwrap_or_default());
                    rows.push(columns.collect::<Vec<_>>().join("|"));
                }
                SimpleQueryMessage::CommandComplete(_) => last_rows = std::mem::take(&mut rows),
                _ => {}
            }
        }
        Ok(last_rows.join("\n"))
    }

    /// Like `try_query_text`, but panics if `sql` fails.
    #[track_caller]
    pub fn query_text(&mut self, sql: &str) -> String {
        match self.try_query_text(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{sql}\nfailed: {error:?}"),
        }
    }

    /// Executes `sql` and discards its rows.
    #[track_caller]
    pub fn execute(&mut self, sql: &str) {
        self.query_text(sql);
    }

    /// Executes `sql`, which must return one integer.
    #[track_caller]
    pub fn query_i64(&mut self, sql: &str) -> i64 {
        let text = self.query_text(sql);
        text.parse()
            .unwrap_or_else(|_| panic!("{sql}\nreturned {text:?}, expected an integer"))
    }

    /// Executes `sql`, which must return one number.
    #[track_caller]
    pub fn query_f64(&mut self, sql: &str) -> f64 {
        let text = self.query_text(sql);
        text.parse()
            .unwrap_or_else(|_| panic!("{sql}\nreturned {text:?}, expected a number"))
    }

    /// Executes `sql`, which must fail, and returns the server's error.
    #[track_caller]
    pub fn expect_error(&mut self, sql: &str) -> DbError {
        match self.try_query_text(sql) {
            Ok(rows) => panic!("{sql}\nreturned {rows:?}, expected an error"),
            Err(error) => error
                .as_db_error()
                .cloned()
                .unwrap_or_else(|| panic!("{sql}\nfailed without a server error: {error:?}")),
        }
    }

    /// Polls `sql` until it returns `expected`.
    #[track_caller]
    pub fn wait_for_result(&mut self, sql: &str, expected: &str) {
        wait_until(|| match self.query_text(sql) {
            rows if rows == expected => Ok(()),
            rows => Err(format!("{sql}\nreturned {rows:?}, expected {expected:?}")),
        });
    }

    /// Polls `SELECT {condition}` until it returns true.
    #[track_caller]
    pub fn wait_until_true(&mut self, condition: &str) {
        self.wait_for_result(&format!("SELECT {condition}"), "t");
    }

    /// Waits for the next notification on any channel that this session listens on, and returns
    /// its payload.
    #[track_caller]
    pub fn wait_for_notification(&mut self) -> String {
        let mut notifications = self.client.notifications();
        let notification = notifications.timeout_iter(WAIT_TIMEOUT).next().unwrap();
        notification
            .unwrap_or_else(|| panic!("no notification within {WAIT_TIMEOUT:?}"))
            .payload()
            .to_owned()
    }

    /// Returns the notices and warnings received since the previous call.
    pub fn take_notices(&mut self) -> Vec<DbError> {
        std::mem::take(&mut self.notices.lock().unwrap())
    }
}

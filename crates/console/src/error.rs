//! The error type of request handlers. `view::error` renders it.

use std::error::Error;

use axum::http::StatusCode;
use tokio_postgres::error::{DbError, SqlState};

pub type Result<T, E = AppError> = std::result::Result<T, E>;

pub enum AppError {
    /// The request has no valid session cookie.
    NotAuthenticated,
    /// The server requested a password, and the credentials have none.
    PasswordRequired,
    /// The server or the console rejected the role or its password. Holds the reason.
    AuthenticationFailed(String),
    /// The connection failed, timed out or was closed. Holds the cause.
    DatabaseUnavailable(String),
    /// The route or row does not exist, or row security hides the row.
    NotFound,
    /// The request failed a host, origin, CSRF, size or ownership check. Holds the reason.
    Forbidden(&'static str),
    /// Invalid input or an SQL error. The first line is the message; further lines are detail and hint.
    Unprocessable(String),
}

impl AppError {
    /// Classifies an `error` that occurred while opening a connection.
    pub fn from_connect_error(error: tokio_postgres::Error) -> Self {
        // SQLSTATE class 28 is "invalid authorization specification".
        let is_authorization_error = |error: &&DbError| {
            error.code().code().starts_with("28")
                || *error.code() == SqlState::INSUFFICIENT_PRIVILEGE
        };
        if let Some(error) = error.as_db_error().filter(is_authorization_error) {
            return Self::AuthenticationFailed(error.message().to_owned());
        }
        // tokio-postgres identifies a missing password only by its message. If that message changes,
        // password logins fail closed.
        match error.source().map(ToString::to_string).as_deref() {
            Some("password missing") => Self::PasswordRequired,
            _ => Self::DatabaseUnavailable(format_error_chain(&error)),
        }
    }

    pub fn status_code(&self) -> StatusCode {
        match self {
            Self::NotAuthenticated
            | Self::PasswordRequired
            | Self::AuthenticationFailed(_)
            | Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::DatabaseUnavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Unprocessable(_) => StatusCode::UNPROCESSABLE_ENTITY,
        }
    }
}

impl From<tokio_postgres::Error> for AppError {
    fn from(error: tokio_postgres::Error) -> Self {
        let is_connection_lost = error.is_closed()
            || error
                .source()
                .is_some_and(|cause| cause.is::<std::io::Error>());
        match error.as_db_error() {
            // SQLSTATEs 57Pxx report a server shutdown or a terminated backend.
            Some(error) if error.code().code().starts_with("57P") => {
                Self::DatabaseUnavailable(error.message().to_owned())
            }
            Some(error) => {
                let lines = [Some(error.message()), error.detail(), error.hint()];
                Self::Unprocessable(lines.into_iter().flatten().collect::<Vec<_>>().join("\n"))
            }
            None if is_connection_lost => Self::DatabaseUnavailable(format_error_chain(&error)),
            None => Self::Unprocessable(format_error_chain(&error)),
        }
    }
}

/// Joins the messages of `error` and of its sources with ": ".
pub fn format_error_chain(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

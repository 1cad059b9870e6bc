//! The state of one authenticated request.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::Deserialize;

use crate::database::Connection;
use crate::error::{AppError, Result};
use crate::model::Timestamp;
use crate::session::Session;
use crate::state::AppState;

/// Properties of the request's PostgreSQL session.
#[derive(Deserialize)]
pub struct DatabaseSession {
    /// The server's time when the connection was opened.
    pub now: Timestamp,
    pub role: String,
    pub database: String,
    pub timezone: String,
}

/// An extractor that connects to the database as the logged-in role. It requires the
/// `require_session` middleware.
pub struct RequestContext {
    pub db: Connection,
    pub db_session: DatabaseSession,
    login_session: Arc<Session>,
    path: String,
    refresh_seconds: Option<u32>,
}

impl FromRequestParts<Arc<AppState>> for RequestContext {
    type Rejection = AppError;

    async fn from_request_parts(parts: &mut Parts, state: &Arc<AppState>) -> Result<Self> {
        let login_session: Arc<Session> = parts
            .extensions
            .remove()
            .ok_or(AppError::NotAuthenticated)?;
        let db = state
            .database
            .connect(&login_session.credentials)
            .await
            .inspect_err(|error| {
                // The session survives an outage, but not a changed password or a dropped role.
                if !matches!(error, AppError::DatabaseUnavailable(_)) {
                    state.sessions.remove(&login_session);
                }
            })?;
        let sql = "SELECT now(), current_user AS role, current_database() AS database,
            current_setting('TimeZone') AS timezone";
        Ok(Self {
            db_session: db.query_row(sql, &[]).await?,
            db,
            login_session,
            path: parts.uri.path().to_owned(),
            refresh_seconds: None,
        })
    }
}

impl RequestContext {
    /// Sets the connection's `TimeZone` to `timezone`, or to `cron.timezone` if it is `None`. Later
    /// queries return timestamps in that zone.
    pub async fn set_timezone(&mut self, timezone: Option<&str>) -> Result<()> {
        let sql = "set_config('TimeZone', coalesce($1, current_setting('cron.timezone')), false)";
        self.db_session.timezone = self
            .db
            .query_value(sql, &[&timezone.map(str::trim)])
            .await?;
        Ok(())
    }

    /// Makes the browser reload the page every `seconds`. `None` disables reloading.
    pub fn set_refresh_interval(&mut self, seconds: Option<u32>) {
        self.refresh_seconds = seconds;
    }

    pub fn refresh_seconds(&self) -> Option<u32> {
        self.refresh_seconds
    }

    /// The path of the request URL.
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn csrf_token(&self) -> &str {
        self.login_session.csrf_token.expose()
    }
}

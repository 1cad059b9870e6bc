//! Work calendars.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use serde::Deserialize;

use crate::database::Connection;
use crate::error::Result;
use crate::url::build_url;

/// A row of `cron.calendar`.
#[derive(Deserialize)]
pub struct Calendar {
    pub name: String,
    pub username: String,
    pub weekdays: String,
    pub holidays: BTreeSet<NaiveDate>,
    pub working_days: BTreeSet<NaiveDate>,
}

impl Calendar {
    /// Finds the calendar `name` of `owner`, or of the current role if `owner` is `None`.
    pub async fn find(connection: &Connection, name: &str, owner: Option<&str>) -> Result<Self> {
        let sql = "SELECT * FROM cron.calendar WHERE name = $1 AND username = coalesce($2::text, current_user)";
        connection.query_row(sql, &[&name, &owner]).await
    }

    /// Creates or replaces the current role's calendar of this name.
    ///
    /// `cron.set_calendar` keeps the stored value for an omitted or NULL argument, so all four are
    /// passed, and an empty set of dates is an empty array.
    pub async fn save(&self, connection: &Connection) -> Result<()> {
        let holidays = Vec::from_iter(&self.holidays);
        let working_days = Vec::from_iter(&self.working_days);
        let sql = "SELECT cron.set_calendar($1, $2, $3, $4)";
        connection
            .execute(sql, &[&self.name, &self.weekdays, &holidays, &working_days])
            .await
    }

    /// Builds a URL for `path` whose query string identifies this calendar and, optionally, `year`.
    pub fn build_url(&self, path: &str, year: Option<i32>) -> String {
        let year = year.map(|year| year.to_string()).unwrap_or_default();
        build_url(
            path,
            &[
                ("name", &self.name),
                ("owner", &self.username),
                ("year", &year),
            ],
        )
    }
}

//! `cron.calendar`. For a role, a name means its own calendar, else a superuser's. The lookups also
//! work as the caller.

use chime_core::{Calendar, Options};
use chrono::NaiveDate;

use crate::pg::row::from_row_struct;
use crate::pg::{Error, Result, SqlState, spi};

from_row_struct! {
    pub struct CalendarRow {
        weekdays: String,
        holidays: Vec<NaiveDate>,
        working_days: Vec<NaiveDate>,
    }
}

impl CalendarRow {
    pub fn parse(&self) -> Result<Calendar> {
        Calendar::new(&self.weekdays, &self.holidays, &self.working_days)
            .map_err(|cause| Error::invalid_input("calendar", cause))
    }

    pub fn count_dates(&self) -> usize {
        self.holidays.len() + self.working_days.len()
    }
}

/// Builds the query for `$columns` of the calendar that the name `$1` means for the role `$2`.
macro_rules! select_visible {
    ($columns:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM cron.calendar c
             WHERE name = $1 AND (username = $2
                 OR EXISTS (SELECT FROM pg_roles WHERE rolname::text = c.username AND rolsuper))
             ORDER BY username = $2 DESC, username LIMIT 1"
        )
    };
}

pub fn find_calendar(name: &str, username: &str) -> Result<Option<CalendarRow>> {
    spi::select_one(
        select_visible!("weekdays, holidays, working_days"),
        &[&name, &username],
    )
}

/// Returns the owner of the calendar that `find_calendar` would give.
pub fn find_owner(name: &str, username: &str) -> Result<Option<String>> {
    spi::select_one(select_visible!("username"), &[&name, &username])
}

/// Loads the calendar that `options` name for a job of `username`. It is an error if there is none.
pub fn load_job_calendar(options: &Options, username: &str) -> Result<Option<Calendar>> {
    let Some(name) = &options.calendar else {
        return Ok(None);
    };
    find_calendar(name, username)?
        .ok_or_else(|| calendar_not_found_error(name))?
        .parse()
        .map(Some)
}

/// Keeps the calendar that `name` means for `username` from being dropped until the transaction ends.
pub fn lock_for_use(name: &str, username: &str) -> Result<()> {
    let sql = "SELECT true FROM cron.calendar WHERE name = $1 AND username = $2 FOR KEY SHARE";
    spi::execute(sql, &[&name, &find_owner(name, username)?]).map(drop)
}

/// Waits for the transactions that have called `lock_for_use`. Returns whether `owner` has the calendar.
pub fn lock_for_delete(name: &str, owner: &str) -> Result<bool> {
    let sql = "SELECT true FROM cron.calendar WHERE name = $1 AND username = $2 FOR UPDATE";
    Ok(spi::select_one::<bool>(sql, &[&name, &owner])?.is_some())
}

/// New values for a calendar. `None` keeps the stored value, or takes the default in a new calendar.
pub struct CalendarEdit {
    pub weekdays: Option<String>,
    pub holidays: Option<Vec<NaiveDate>>,
    pub working_days: Option<Vec<NaiveDate>>,
}

/// Creates or changes the calendar, and returns it as stored.
pub fn upsert(name: &str, owner: &str, edit: &CalendarEdit) -> Result<CalendarRow> {
    spi::select_value(
        "INSERT INTO cron.calendar AS c
         VALUES ($1, $2, coalesce($3, 'mon-fri'), coalesce($4, '{}'), coalesce($5, '{}'))
         ON CONFLICT (name, username) DO UPDATE SET weekdays = coalesce($3, c.weekdays),
             holidays = coalesce($4, c.holidays), working_days = coalesce($5, c.working_days)
         RETURNING weekdays, holidays, working_days",
        &[
            &name,
            &owner,
            &edit.weekdays,
            &edit.holidays,
            &edit.working_days,
        ],
    )
}

pub fn delete(name: &str, owner: &str) -> Result<()> {
    spi::execute(
        "DELETE FROM cron.calendar WHERE name = $1 AND username = $2",
        &[&name, &owner],
    )
    .map(drop)
}

pub fn calendar_not_found_error(name: &str) -> Error {
    Error::new(
        SqlState::ERRCODE_UNDEFINED_OBJECT,
        format!("calendar \"{name}\" does not exist"),
    )
    .with_hint("Create it with cron.set_calendar.")
}

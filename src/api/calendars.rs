//! The functions that change work calendars.

use chrono::NaiveDate;

use super::arguments::{read_optional, read_required};
use crate::model::limits::Limit;
use crate::pg::fmgr::FunctionCall;
use crate::pg::{Error, Result, SqlState};
use crate::service::authorization::run_for_caller;
use crate::service::calendars;
use crate::store::calendar::CalendarEdit;

/// Reads the array at `index`, called `name`, in order and without duplicates.
fn read_dates(call: &FunctionCall, index: usize, name: &str) -> Result<Option<Vec<NaiveDate>>> {
    let Some(dates) = call.read_optional::<Vec<Option<NaiveDate>>>(index) else {
        return Ok(None);
    };
    let filter_finite = |date: Option<NaiveDate>| {
        date.filter(|date| ![NaiveDate::MIN, NaiveDate::MAX].contains(date))
    };
    let dates: Option<Vec<NaiveDate>> = dates.into_iter().map(filter_finite).collect();
    let mut dates = dates.ok_or_else(|| {
        Error::new(
            SqlState::ERRCODE_INVALID_PARAMETER_VALUE,
            format!("{name} can not hold NULL or an infinite date"),
        )
    })?;
    dates.sort_unstable();
    dates.dedup();
    Ok(Some(dates))
}

pub fn set_calendar(call: &FunctionCall) -> Result<()> {
    let name: String = read_required(call, 0, "calendar name", Limit::Name)?;
    calendars::check_date_count(
        call.get_argument(2).count_elements() + call.get_argument(3).count_elements(),
    )?;
    let edit = CalendarEdit {
        weekdays: read_optional(call, 1, "weekdays", Limit::Name)?,
        holidays: read_dates(call, 2, "holidays")?,
        working_days: read_dates(call, 3, "working_days")?,
    };
    run_for_caller(|caller| calendars::set_calendar(caller, &name, &edit))
}

pub fn drop_calendar(call: &FunctionCall) -> Result<()> {
    let name: String = read_required(call, 0, "name", Limit::Name)?;
    run_for_caller(|caller| calendars::drop_calendar(caller, &name))
}

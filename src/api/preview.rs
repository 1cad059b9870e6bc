//! The functions that describe schedules without running them.

use super::arguments::read_required;
use crate::model::job_definition::JobText;
use crate::model::limits::Limit;
use crate::model::options::{build_empty_options, parse_run_options_or_default};
use crate::pg::fmgr::{FunctionCall, ReturnValue};
use crate::pg::{Error, Result, SqlState};
use crate::service::preview;

const MAX_ROW_COUNT: i32 = 100_000;

fn read_row_count(call: &FunctionCall) -> Result<i64> {
    let message = format!("count must be from 0 to {MAX_ROW_COUNT}");
    match call.read_required(1, "count")? {
        count @ 0..=MAX_ROW_COUNT => Ok(count.into()),
        ..0 => Err(Error::new(
            SqlState::ERRCODE_INVALID_PARAMETER_VALUE,
            message,
        )),
        _ => Err(Error::new(
            SqlState::ERRCODE_PROGRAM_LIMIT_EXCEEDED,
            message,
        )),
    }
}

pub fn list_next_runs(call: &FunctionCall) -> Result<ReturnValue<'_>> {
    let count = read_row_count(call)?;
    let text = JobText::new(
        read_required(call, 0, "schedule", Limit::Schedule)?,
        read_required(call, 3, "options", Limit::Options)?,
    );
    let mut append_row = call.begin_set();
    preview::for_each_next_run(&text, call.read_required(2, "after")?, count, |time| {
        append_row(&[&time])
    })?;
    Ok(ReturnValue::NULL)
}

pub fn list_upcoming_runs(call: &FunctionCall) -> Result<ReturnValue<'_>> {
    let (jobid, count) = (call.read_required(0, "job_id")?, read_row_count(call)?);
    let mut append_row = call.begin_set();
    preview::for_each_upcoming_run(jobid, count, |time| append_row(&[&time]))?;
    Ok(ReturnValue::NULL)
}

pub fn describe_schedule(call: &FunctionCall) -> Result<String> {
    let text = JobText::new(
        read_required(call, 0, "schedule", Limit::Schedule)?,
        build_empty_options(),
    );
    Ok(text.parse()?.schedule.describe())
}

/// Returns the zone that options give, by `timezone` or in `start_at`.
pub fn get_timezone(call: &FunctionCall) -> Result<Option<String>> {
    Ok(
        parse_run_options_or_default(&call.read_required(0, "options")?)
            .timezone
            .clone(),
    )
}

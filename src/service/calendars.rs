//! Creating, changing and dropping work calendars.

use std::collections::HashMap;

use super::authorization::Caller;
use super::dependents::JobList;
use super::{requests, roles};
use crate::model::limits::MAX_CALENDAR_DATES;
use crate::model::request::JobChange;
use crate::model::topic::Topic;
use crate::pg::{Error, Result, SqlState};
use crate::store::calendar::{self, CalendarEdit};
use crate::store::job;

pub fn check_date_count(count: usize) -> Result<()> {
    if count <= MAX_CALENDAR_DATES {
        return Ok(());
    }
    let message =
        format!("calendar is too large: {count} dates, where the limit is {MAX_CALENDAR_DATES}");
    Err(Error::new(
        SqlState::ERRCODE_PROGRAM_LIMIT_EXCEEDED,
        message,
    ))
}

/// Lists the jobs for which `name` means the caller's calendar.
fn list_jobs_using_calendar(caller: &Caller, name: &str) -> Result<JobList> {
    let username = (!caller.role.is_superuser).then_some(caller.role.name.as_str());
    let (mut jobs, mut owners_by_role) = (JobList::default(), HashMap::new());
    job::for_each_dependent(Topic::Calendar(name), username, |job| {
        if !owners_by_role.contains_key(&job.username) {
            owners_by_role.insert(
                job.username.clone(),
                calendar::find_owner(name, &job.username)?,
            );
        }
        if owners_by_role[&job.username].as_ref() == Some(&caller.role.name) {
            jobs.push(&job);
        }
        Ok(())
    })?;
    Ok(jobs)
}

pub fn set_calendar(caller: &Caller, name: &str, edit: &CalendarEdit) -> Result<()> {
    roles::register_role(&caller.installation, &caller.role)?;
    let previous_owner = calendar::find_owner(name, &caller.role.name)?;
    let row = calendar::upsert(name, &caller.role.name, edit)?;
    row.parse()?;
    if edit.holidays.is_some() || edit.working_days.is_some() {
        check_date_count(row.count_dates())?;
    }
    let jobs = list_jobs_using_calendar(caller, name)?;
    if let Some(owner) =
        previous_owner.filter(|owner| *owner != caller.role.name && !jobs.jobids.is_empty())
    {
        let message = format!(
            "cannot create calendar \"{name}\" because jobs use a shared calendar of that name"
        );
        return Err(Error::new(SqlState::ERRCODE_DUPLICATE_OBJECT, message)
            .with_detail(format!(
                "The calendar of role \"{owner}\" is used by the jobs {}.",
                jobs.format_labels()
            ))
            .with_hint(
                "Give the new calendar another name, and move jobs to it with cron.configure.",
            ));
    }
    requests::report_job_change(JobChange::Recompute, jobs.jobids)
}

pub fn drop_calendar(caller: &Caller, name: &str) -> Result<()> {
    if !calendar::lock_for_delete(name, &caller.role.name)? {
        return Err(calendar::calendar_not_found_error(name)
            .with_hint("A role can drop only its own calendars."));
    }
    let jobs = list_jobs_using_calendar(caller, name)?;
    if !jobs.jobids.is_empty() {
        let message = format!("cannot drop calendar \"{name}\" because it is in use");
        return Err(
            Error::new(SqlState::ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST, message)
                .with_detail(format!("It is used by the jobs {}.", jobs.format_labels())),
        );
    }
    calendar::delete(name, &caller.role.name)
}

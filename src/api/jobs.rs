//! The functions that create, change and remove jobs.

use chime_core::JobId;

use super::arguments::{read_job_ref, read_optional, read_options, read_required};
use crate::model::limits::Limit;
use crate::pg::Result;
use crate::pg::fmgr::FunctionCall;
use crate::service::authorization::run_for_caller;
use crate::service::jobs;
use crate::store::job::{JobEdit, NewJob};

/// Reads the leading arguments `[job_name,] schedule, command`.
fn read_new_job(call: &FunctionCall, is_named: bool) -> Result<NewJob> {
    let first = usize::from(is_named);
    Ok(NewJob {
        name: is_named
            .then(|| read_required(call, 0, "job_name", Limit::Name))
            .transpose()?,
        schedule: read_required(call, first, "schedule", Limit::Schedule)?,
        command: read_required(call, first + 1, "command", Limit::Command)?,
        options: None,
        active: true,
    })
}

fn save_job(job: &NewJob, username: Option<&str>, database: Option<String>) -> Result<JobId> {
    jobs::check_schedule(job)?;
    run_for_caller(|caller| jobs::schedule_job(caller, job, username, database))
}

pub fn schedule_unnamed(call: &FunctionCall) -> Result<JobId> {
    save_job(&read_new_job(call, false)?, None, None)
}

pub fn schedule_named(call: &FunctionCall) -> Result<JobId> {
    save_job(&read_new_job(call, true)?, None, None)
}

pub fn schedule_with_options(call: &FunctionCall) -> Result<JobId> {
    save_job(
        &NewJob {
            options: Some(read_options(call, 3)?),
            ..read_new_job(call, true)?
        },
        None,
        None,
    )
}

pub fn schedule_in_database(call: &FunctionCall) -> Result<JobId> {
    let database = read_optional(call, 3, "database", Limit::Name)?;
    let username: Option<String> = read_optional(call, 4, "username", Limit::Name)?;
    let job = NewJob {
        active: call.read_optional(5).unwrap_or(true),
        ..read_new_job(call, true)?
    };
    save_job(&job, username.as_deref(), database)
}

pub fn alter_job(call: &FunctionCall) -> Result<()> {
    let jobid = call.read_required(0, "job_id")?;
    let edit = JobEdit {
        schedule: read_optional(call, 1, "schedule", Limit::Schedule)?,
        command: read_optional(call, 2, "command", Limit::Command)?,
        database: read_optional(call, 3, "database", Limit::Name)?,
        username: read_optional(call, 4, "username", Limit::Name)?,
        active: call.read_optional(5),
    };
    run_for_caller(|caller| jobs::alter_job(caller, jobid, &edit))
}

pub fn unschedule_job(call: &FunctionCall) -> Result<bool> {
    run_for_caller(|caller| jobs::unschedule_job(caller, &read_job_ref(call)?))
}

pub fn configure_job(call: &FunctionCall) -> Result<()> {
    let changes = read_required(call, 1, "options", Limit::Options)?;
    run_for_caller(|caller| jobs::configure_job(caller, &read_job_ref(call)?, &changes))
}

pub fn pause_job(call: &FunctionCall) -> Result<()> {
    run_for_caller(|caller| jobs::pause_job(caller, &read_job_ref(call)?))
}

pub fn resume_job(call: &FunctionCall) -> Result<()> {
    run_for_caller(|caller| jobs::resume_job(caller, &read_job_ref(call)?))
}

//! Creating, changing and removing jobs. The checks that direct SQL shares are in `job_validation`
//! and `job_changes`, which the table's triggers call.

use chime_core::JobId;

use super::authorization::{
    Caller, check_may_connect, check_may_own_jobs, check_superuser, permission_denied_error,
    role_not_found_error,
};
use super::{requests, roles};
use crate::model::job_definition::JobText;
use crate::model::options::{build_empty_options, parse_run_options};
use crate::model::request::JobChange;
use crate::pg::catalog::{Database, Role};
use crate::pg::{Error, Json, Result, SqlState, xact};
use crate::store::job::{self, JobEdit, JobSummary, NewJob};

/// How a caller names a job.
pub enum JobRef {
    /// Any job that the caller may manage.
    Id(JobId),
    /// A job of the caller's own.
    Name(String),
}

fn find_role(name: &str) -> Result<Role> {
    Role::find_by_name(name).ok_or_else(|| role_not_found_error(name))
}

/// Creates `new_job`, or replaces the job of the same name. The job belongs to `username` and runs in
/// `database`, which default to the caller and the current database.
pub fn schedule_job(
    caller: &Caller,
    new_job: &NewJob,
    username: Option<&str>,
    database: Option<String>,
) -> Result<JobId> {
    let owner = match username {
        None => caller.role.clone(),
        Some(name) => check_superuser(&caller.role, "create a job for another role")
            .and_then(|()| find_role(name))?,
    };
    check_may_own_jobs(&owner)?;
    let database = database.unwrap_or_else(|| Database::get_current().name);
    check_may_connect(&owner, &database)?;
    roles::register_role(&caller.installation, &owner)?;
    if let Some(name) = new_job.name.as_ref().filter(|_| xact::has_fixed_snapshot())
        && let Some(existing) = job::find_by_name(name, &owner.name)?
    {
        job::check_unchanged_since_snapshot(existing.jobid)?;
    }
    job::upsert(new_job, &owner.name, &database)
}

/// Parses the schedule of `new_job` in the caller's session, so that an invalid one uses up no id.
pub fn check_schedule(new_job: &NewJob) -> Result<()> {
    let options = new_job.options.clone().unwrap_or_else(build_empty_options);
    JobText::new(new_job.schedule.clone(), options)
        .parse()
        .map(drop)
}

/// Applies `edit`. Deactivating the job cancels its live run, as in pg_cron.
pub fn alter_job(caller: &Caller, jobid: JobId, edit: &JobEdit) -> Result<()> {
    let sets_only_active = edit.schedule.is_none()
        && edit.command.is_none()
        && edit.database.is_none()
        && edit.username.is_none();
    if sets_only_active && edit.active.is_none() {
        return Err(Error::new(
            SqlState::ERRCODE_INVALID_PARAMETER_VALUE,
            "no updates specified",
        )
        .with_hint("Give at least one of schedule, command, database, username and active."));
    }
    let mut new_owner = None;
    if let Some(name) = &edit.username {
        check_superuser(&caller.role, "alter username")?;
        roles::register_role(&caller.installation, new_owner.insert(find_role(name)?))?;
    }
    let existing = find_managed_job(caller, jobid)?.ok_or_else(|| {
        Error::new(
            SqlState::ERRCODE_UNDEFINED_OBJECT,
            format!("Job {jobid} does not exist or you don't own it"),
        )
    })?;
    job::check_unchanged_since_snapshot(jobid)?;
    if let Some(owner) = new_owner.or_else(|| Role::find_by_name(&existing.username)) {
        if !(sets_only_active && edit.active == Some(false)) {
            check_may_own_jobs(&owner)?;
        }
        edit.database
            .iter()
            .try_for_each(|database| check_may_connect(&owner, database))?;
    }
    let is_deactivated = job::update(&existing, edit)?;
    requests::report_job_change(JobChange::Stopped, is_deactivated.then_some(jobid))
}

fn find_managed_job(caller: &Caller, jobid: JobId) -> Result<Option<JobSummary>> {
    Ok(job::find_by_id(jobid)?.filter(|found| caller.may_manage(&found.username)))
}

fn job_not_found_error(label: impl std::fmt::Display) -> Error {
    Error::new(
        SqlState::ERRCODE_UNDEFINED_OBJECT,
        format!("could not find valid entry for job {label}"),
    )
}

pub fn resolve_job(caller: &Caller, reference: &JobRef) -> Result<JobSummary> {
    let name = match reference {
        JobRef::Id(jobid) => {
            return find_managed_job(caller, *jobid)?.ok_or_else(|| job_not_found_error(jobid));
        }
        JobRef::Name(name) => name,
    };
    if let Some(found) = job::find_by_name(name, &caller.role.name)? {
        return Ok(found);
    }
    let error = job_not_found_error(format_args!("'{name}'"));
    if let Ok(number) = name.trim().parse::<i64>() {
        return Err(error.with_hint(format!(
            "To name a job by its id, write {number} without quotes, or cast it to bigint."
        )));
    }
    Err(
        match job::find_any_by_name(name)?.filter(|_| caller.role.is_superuser) {
            Some(other) => error.with_hint(format!(
                "A name means a job of your own. Role \"{}\" has one of that name; use its id, {}.",
                other.username, other.jobid
            )),
            None => error,
        },
    )
}

/// As `resolve_job`, for a job that is about to be changed.
fn resolve_job_for_update(caller: &Caller, reference: &JobRef) -> Result<JobSummary> {
    let found = resolve_job(caller, reference)?;
    job::check_unchanged_since_snapshot(found.jobid).map(|()| found)
}

pub fn unschedule_job(caller: &Caller, reference: &JobRef) -> Result<bool> {
    let &JobRef::Id(jobid) = reference else {
        return job::delete(resolve_job_for_update(caller, reference)?.jobid);
    };
    let found = job::find_by_id(jobid)?.ok_or_else(|| job_not_found_error(jobid))?;
    let can_delete_row = caller.role.bypasses_row_security
        && caller.role.can_delete_from(caller.installation.job_table);
    if !caller.may_manage(&found.username) && !can_delete_row {
        return Err(permission_denied_error("permission denied for table job"));
    }
    job::check_unchanged_since_snapshot(jobid)?;
    job::delete(jobid)
}

/// Merges `changes` into the job's options.
pub fn configure_job(caller: &Caller, reference: &JobRef, changes: &Json) -> Result<()> {
    // Rejects anything but an object, and unknown keys even if their values are null.
    parse_run_options(changes)?;
    job::merge_options(&resolve_job_for_update(caller, reference)?, changes)
}

/// Deactivates the job and lets its live run finish.
pub fn pause_job(caller: &Caller, reference: &JobRef) -> Result<()> {
    job::pause(resolve_job_for_update(caller, reference)?.jobid, None)
}

pub fn resume_job(caller: &Caller, reference: &JobRef) -> Result<()> {
    job::resume(resolve_job_for_update(caller, reference)?.jobid)
}

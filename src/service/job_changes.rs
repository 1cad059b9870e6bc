//! The AFTER trigger on `cron.job`: the checks that need other rows, and the request to the scheduler.

use chime_core::{JobId, Timestamp};

use super::authorization::{check_can_log_in, check_superuser, get_calling_role};
use super::job_row::{RowChange, is_active, read_job_text};
use super::table_guard::is_restoring;
use super::{flow_graph, requests, roles};
use crate::ipc::shared_state;
use crate::model::request::JobChange;
use crate::pg::catalog::Role;
use crate::pg::row::Row;
use crate::pg::{Error, Result, SqlState, process, security_context};
use crate::store::installation::Installation;
use crate::store::{calendar, database_identity, job, restore_lock};
use crate::{clock, log};

/// What has issued the statement that changes a job.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// An operation, which reports for itself if it stops the job's live run.
    Extension,
    /// A superuser's trigger that a statement of the extension has fired.
    SuperuserTrigger,
    Restore,
    DirectSql,
}

fn find_origin() -> Origin {
    if security_context::is_own_statement() {
        Origin::Extension
    } else if security_context::is_elevated() {
        Origin::SuperuserTrigger
    } else if is_restoring() {
        Origin::Restore
    } else {
        Origin::DirectSql
    }
}

/// With neither row, the table is about to be truncated.
pub fn report_job_row<'a>(old: Option<&'a Row<'a>>, new: Option<&'a Row<'a>>) -> Result<()> {
    if process::is_replication_worker() {
        return Ok(());
    }
    let origin = find_origin();
    if origin == Origin::Restore && old.is_none() && new.is_some() {
        restore_lock::acquire_restore_lock();
    }
    let (installation, writer) = (Installation::open()?, get_calling_role()?);
    installation.run_as_owner(|| {
        let read_jobid = |row: &Row| row.get::<JobId>(c"jobid");
        if let Some(old) = old {
            if origin != Origin::Restore {
                check_name_unused(old, new)?;
            }
            if new.map(read_jobid) != Some(read_jobid(old)) {
                requests::report_job_change(JobChange::Removed, [read_jobid(old)])?;
            }
        }
        match (old, new) {
            (_, Some(new)) => report_write(&installation, RowChange { old, new }, origin),
            (Some(_), None) => Ok(()),
            (None, None) => report_truncation(&writer),
        }
    })
}

fn report_write(installation: &Installation, change: RowChange, origin: Origin) -> Result<()> {
    let RowChange { old, new } = change;
    if change.has_changed::<String>(c"username") {
        match Role::find_by_name(&new.get::<String>(c"username")) {
            Some(role) => {
                if is_active(new) && origin != Origin::Restore {
                    check_can_log_in(&role)?;
                }
                roles::register_role(installation, &role)?;
            }
            None => database_identity::insert_if_missing(shared_state::get_epoch(), None)?,
        }
    }
    let is_restored = origin == Origin::Restore && old.is_none();
    let is_rearmed = !is_restored && change.has_changed::<Timestamp>(c"armed_at");
    if is_rearmed || (!is_restored && change.has_changed::<String>(c"jobname")) {
        check_references(change, origin)?;
    }
    let job_change = match old.map(is_active) {
        Some(true) if !is_active(new) && origin != Origin::Extension => JobChange::Stopped,
        _ if change.is_resumed() => JobChange::Resumed,
        _ => JobChange::Edited,
    };
    let made_at = if is_rearmed {
        new.get(c"armed_at")
    } else {
        clock::now()
    };
    requests::report_job_change_at(job_change, [new.get(c"jobid")], made_at)
}

/// Row security does not cover TRUNCATE.
fn report_truncation(writer: &Role) -> Result<()> {
    if !writer.bypasses_row_security && job::has_jobs_of_other_roles(&writer.name)? {
        check_superuser(writer, "truncate cron.job while other roles have jobs")?;
    }
    requests::report_job_change(JobChange::Removed, job::list_jobids(false)?)
}

/// Returns an error if the job loses a name that other jobs follow.
fn check_name_unused<'a>(old: &'a Row<'a>, new: Option<&'a Row<'a>>) -> Result<()> {
    let is_renamed = |new| {
        [c"jobname", c"username"].iter().any(|column| {
            RowChange {
                old: Some(old),
                new,
            }
            .has_changed::<String>(column)
        })
    };
    match old.get::<Option<String>>(c"jobname") {
        Some(name) if new.is_none_or(is_renamed) => {
            flow_graph::check_has_no_children(&name, &old.get::<String>(c"username"))
        }
        _ => Ok(()),
    }
}

/// Makes the checks that need other rows, or that depend on whether an upsert has inserted or updated.
fn check_references(change: RowChange, origin: Origin) -> Result<()> {
    let Some(text) = read_job_text(change.new) else {
        return Ok(());
    };
    let parsed = text.parse_cached()?;
    let (name, username): (Option<String>, String) =
        (change.new.get(c"jobname"), change.new.get(c"username"));
    if let Some(calendar_name) = &parsed.options.calendar {
        calendar::lock_for_use(calendar_name, &username)?;
    }
    let calendar = calendar::load_job_calendar(&parsed.options, &username)?;
    let is_rescheduled = change.has_changed::<String>(c"schedule");
    let is_strict =
        is_rescheduled && matches!(origin, Origin::Extension | Origin::SuperuserTrigger);
    flow_graph::check_parents(&text, name.as_deref(), &username, is_strict)?;
    if !is_rescheduled {
        return Ok(());
    }
    let scheduled_at = change.new.get(c"scheduled_at");
    parsed.with_evaluator(scheduled_at, calendar.as_ref(), |evaluator| {
        evaluator
            .check_not_past(scheduled_at)
            .map_err(|cause| Error::from_validation_error(text.format_error_prefix(), cause))?;
        let is_only_timed = parsed.schedule.has_timed_part() && !parsed.schedule.has_untimed_part();
        if is_only_timed && evaluator.find_first_from(scheduled_at).is_none() {
            let message = format!("the schedule \"{}\" will never fire", text.schedule);
            log::log_warning(
                &Error::new(SqlState::ERRCODE_WARNING, message)
                    .with_hint("To keep a job without running it, use cron.pause."),
            );
        }
        Ok(())
    })
}

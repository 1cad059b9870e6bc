//! Phase: deciding whether this database's jobs may run, and recovering from a restart, a rename, a
//! restore or a reload.

use std::collections::BTreeSet;
use std::ops::Range;

use chime_core::{DurationMicros, RunId, Timestamp};

use super::context::CycleContext;
use super::ended_attempt::EndedAttempt;
use super::job_events::{JobEvent, JobEvents};
use super::lost_runs::recover_lost_runs;
use super::maintenance::retention;
use crate::ipc::shared_state::get_epoch;
use crate::model::request::JobChange;
use crate::model::run::{NewJobRun, RunSource};
use crate::model::topic::Topic;
use crate::pg::catalog::Database;
use crate::pg::{Error, Result, wal, xact};
use crate::service::adoption::find_hold_reason;
use crate::service::dependents::accept_event;
use crate::service::enqueue::enqueue_job_runs;
use crate::service::{requests, roles};
use crate::store::database_identity::{self, DatabaseIdentity, EMPTY_RANGE, was_loaded};
use crate::store::{job, job_state, ready_runs, restore_lock};
use crate::{clock, guc};

/// Why a database's jobs do not run.
pub enum InactiveReason {
    NotInstalled,
    Restoring,
    Subscribed,
    /// The database is a held copy, or its extension needs an update.
    Blocked(Error),
}

/// The state of a database whose jobs may run.
pub struct Recovery {
    /// When `cron.launch_active_jobs` was last off.
    pub suspension: Range<Timestamp>,
    /// How long history is kept; `None` is for ever.
    pub retention: Option<DurationMicros>,
    /// Whether this phase has rewritten `cron.home`.
    pub has_changed: bool,
    /// The runs that a restart or a dump left unfinished.
    pub lost_attempts: Vec<EndedAttempt>,
    pub events: JobEvents,
}

pub fn recover_database(
    context: &CycleContext,
) -> Result<std::result::Result<Recovery, InactiveReason>> {
    if !restore_lock::try_lock_out_restores() {
        return Ok(Err(InactiveReason::Restoring));
    }
    if database_identity::is_subscribed()? {
        return Ok(Err(InactiveReason::Subscribed));
    }
    let identities = database_identity::read_identities()?;
    let build_unchanged = |suspension, retention| Recovery {
        suspension,
        retention,
        has_changed: false,
        lost_attempts: Vec::new(),
        events: Vec::new(),
    };
    Ok(match identities.as_slice() {
        [identity] if is_up_to_date(identity) => Ok(build_unchanged(
            identity.get_suspension(),
            identity.get_retention(),
        )),
        [] if !database_identity::has_jobs_or_runs()? => {
            Ok(build_unchanged(EMPTY_RANGE, guc::get_history_retention()))
        }
        _ => match find_hold_reason(&identities)? {
            Some(reason) => Err(InactiveReason::Blocked(reason)),
            None => Ok(apply_changes(context, &identities)?),
        },
    })
}

fn is_of_current_epoch(identity: &DatabaseIdentity) -> bool {
    identity.is_current_database && identity.recovery_epoch == get_epoch()
}

fn is_up_to_date(identity: &DatabaseIdentity) -> bool {
    is_of_current_epoch(identity)
        && identity.database_name == Database::get_current().name
        && identity.is_suspended() != guc::should_launch_jobs()
        && identity.timing_fingerprint == guc::format_timing_fingerprint()
        && retention::is_resolved(identity)
}

/// Acts on each difference between `identities` and the current database, server and settings.
fn apply_changes(context: &CycleContext, identities: &[DatabaseIdentity]) -> Result<Recovery> {
    follow_rename(identities)?;
    let has_moved = !matches!(identities, [identity] if identity.is_current_database);
    if has_moved {
        // Rows may have been loaded with triggers off, or in another cluster.
        roles::rebind_roles(&context.installation)?;
        requests::report_job_change(JobChange::Edited, job_state::list_inconsistent_jobs()?)?;
    }
    let (mut lost_attempts, mut events) = (Vec::new(), Vec::new());
    if has_moved || !identities.iter().all(is_of_current_epoch) {
        if !has_moved && wal::follows_crash() {
            ready_runs::count_crash()?;
        }
        lost_attempts = recover_lost_runs(&filter_undispatched(
            context,
            ready_runs::list_started_runs()?,
        ))?;
    }
    if was_loaded(identities, "run_queue") || was_loaded(identities, "job_state") {
        (lost_attempts, events) = abandon_external_work(context, lost_attempts)?;
    }
    let is_new_start = !identities.is_empty()
        && identities
            .iter()
            .all(|identity| identity.reboot_epoch != get_epoch());
    if is_new_start && guc::should_launch_jobs() {
        events.extend(enqueue_reboot_jobs(context)?);
    }
    let mut zone_hashes = database_identity::read_zone_hashes()?;
    if identities
        .iter()
        .any(|identity| identity.timing_fingerprint != guc::format_timing_fingerprint())
    {
        requests::report_job_change(JobChange::Recompute, job::list_jobids(true)?)?;
        zone_hashes.clear();
    }
    let (suspension, retention) = (
        compute_suspension(identities),
        retention::resolve_retention(identities)?,
    );
    database_identity::replace_identities(get_epoch(), &suspension, retention, &zone_hashes)?;
    Ok(Recovery {
        suspension,
        retention,
        has_changed: true,
        lost_attempts,
        events,
    })
}

fn follow_rename(identities: &[DatabaseIdentity]) -> Result<()> {
    let name = Database::get_current().name;
    let renamed = identities
        .iter()
        .filter(|identity| identity.is_current_database && identity.database_name != name);
    let old_names = Vec::from_iter(renamed.map(|identity| identity.database_name.clone()));
    match old_names.is_empty() {
        true => Ok(()),
        false => {
            xact::run_without_triggers(|| database_identity::rename_target_database(&old_names))
        }
    }
}

/// Returns the last period for which `cron.launch_active_jobs` was off, given its current value.
fn compute_suspension(identities: &[DatabaseIdentity]) -> Range<Timestamp> {
    let previous = identities
        .iter()
        .max_by_key(|identity| identity.is_current_database);
    let suspension = previous.map_or(EMPTY_RANGE, DatabaseIdentity::get_suspension);
    match (
        previous.is_some_and(DatabaseIdentity::is_suspended),
        guc::should_launch_jobs(),
    ) {
        (true, true) => suspension.start..clock::now(),
        (false, false) => clock::now()..Timestamp::MAX,
        _ => suspension,
    }
}

fn filter_undispatched(context: &CycleContext, mut runids: Vec<RunId>) -> Vec<RunId> {
    let dispatched = context.list_dispatched_runs();
    runids.retain(|runid| !dispatched.contains_key(runid));
    runids
}

/// After a logical restore, drops the queued runs and past occurrences of whatever has acted outside
/// the database. The source may have run them since, and a backup job would overwrite this dump.
fn abandon_external_work(
    context: &CycleContext,
    lost_attempts: Vec<EndedAttempt>,
) -> Result<(Vec<EndedAttempt>, JobEvents)> {
    let jobids = job_state::skip_earlier_flows_of_external_jobs(clock::now())?;
    let mut runids = BTreeSet::from_iter(filter_undispatched(
        context,
        ready_runs::list_external_runs(&jobids)?,
    ));
    let abandon_if_external = |attempt: EndedAttempt| {
        if runids.remove(&attempt.get_runid()) {
            attempt.into_abandoned()
        } else {
            attempt
        }
    };
    let mut attempts = Vec::from_iter(lost_attempts.into_iter().map(abandon_if_external));
    attempts.extend(
        runids
            .into_iter()
            .map(|runid| EndedAttempt::NotStarted(runid).into_abandoned()),
    );
    Ok((
        attempts,
        jobids
            .into_iter()
            .map(|jobid| (jobid, JobEvent::CatchUpSkipped))
            .collect(),
    ))
}

fn enqueue_reboot_jobs(context: &CycleContext) -> Result<JobEvents> {
    let (mut runs, now) = (Vec::new(), clock::now());
    job::for_each_dependent(Topic::ServerStart, None, |job| {
        if let Some(parsed) = accept_event(&job, now, now)?.filter(|_| job.active) {
            runs.push(NewJobRun::new(
                context.installation.allocate_runid()?,
                job.jobid,
                &parsed.options,
                RunSource::Event,
                now,
            ));
        }
        Ok(())
    })?;
    enqueue_job_runs(&context.get_history_writer(), &runs)?;
    Ok(runs
        .iter()
        .map(|run| (run.jobid, JobEvent::RunQueued))
        .collect())
}

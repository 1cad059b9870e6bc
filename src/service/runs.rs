//! Starting, canceling and retrying single runs.

use std::rc::Rc;

use chime_core::{MAX_OPTIONS_BYTES, Options, RunId, Timestamp};
use chime_dispatch::{DatabaseId, QueueKey, RoleId};

use super::authorization::{Caller, check_may_own_jobs};
use super::dependents::accept_event;
use super::enqueue::{enqueue_job_runs, enqueue_run};
use super::jobs::{JobRef, resolve_job};
use super::run_status::{AttemptStatus, find_latest_attempt};
use super::{requests, roles};
use crate::ipc::on_commit;
use crate::model::current_run::get_current_local_run;
use crate::model::job_definition::JobText;
use crate::model::limits::{MAX_COMMAND_BYTES, MAX_PAYLOAD_BYTES, check_size};
use crate::model::options::{
    parse_run_options, parse_run_options_or_default, validate_new_options,
};
use crate::model::request::JobChange;
use crate::model::run::{ConnectionTarget, NewJobRun, ReadyRun, RunSource};
use crate::model::topic::Topic;
use crate::pg::catalog::{self, Database};
use crate::pg::value::PackedJson;
use crate::pg::zone::ServerZone;
use crate::pg::{Error, Json, Result, SqlState, Text};
use crate::store::{attempts, job};
use crate::{clock, guc};

/// A larger run is left to the scheduler, so that a commit never has to find shared memory for it.
const MAX_DIRECT_DISPATCH_BYTES: usize = 8 << 10;

fn enqueue_and_report(caller: &Caller, runs: &[NewJobRun]) -> Result<()> {
    enqueue_job_runs(&caller.get_history_writer(), runs)?;
    requests::report_job_change(JobChange::RunQueued, runs.iter().map(|run| run.jobid))
}

pub fn run_job_now(caller: &Caller, reference: &JobRef) -> Result<RunId> {
    let job = resolve_job(caller, reference)?;
    let runid = caller.installation.allocate_runid()?;
    let options = parse_run_options_or_default(&job.options);
    enqueue_and_report(
        caller,
        &[NewJobRun::new(
            runid,
            job.jobid,
            &options,
            RunSource::Manual,
            clock::now(),
        )],
    )?;
    Ok(runid)
}

/// A command to run once, whose options have been parsed in the caller's session.
pub struct Submission {
    command: Text,
    options_json: Json,
    options: Rc<Options>,
    start_at: Option<Timestamp>,
}

impl Submission {
    /// A `start_at` with no zone is in the zone of the option `timezone`, else in the session's.
    pub fn parse(command: Text, options_json: Json) -> Result<Self> {
        let options = parse_run_options(&options_json)?;
        options
            .check_applicable_to_submission()
            .map_err(|cause| Error::invalid_input("options", cause))?;
        let mut start_at = None;
        if options.start_at.is_some() || options.timezone.is_some() {
            let text = JobText::new("manual".to_owned(), options_json.clone());
            start_at = text
                .parse_with_default_zone(Some(ServerZone::get_session_zone()))?
                .resolve_start_at();
        }
        Ok(Self {
            command,
            options_json,
            options,
            start_at,
        })
    }
}

pub fn submit_run(caller: &Caller, submission: Submission) -> Result<RunId> {
    let Submission {
        command,
        options_json,
        options,
        start_at,
    } = submission;
    check_may_own_jobs(&caller.role)?;
    validate_new_options(&options, Some(&caller.role))?;
    roles::register_role(&caller.installation, &caller.role)?;
    let (runid, now) = (caller.installation.allocate_runid()?, clock::now());
    let due_at = start_at.map_or(now, |start| start.max(now));
    let run = ReadyRun {
        runid,
        first_runid: runid,
        jobid: None,
        rank: RunSource::Manual.compute_rank(&options),
        scheduled_time: due_at,
        due_at,
        attempt: 1,
        crash_count: 0,
        source: RunSource::Manual,
        command,
        options: options_json,
        payload: None,
    };
    let target = ConnectionTarget {
        username: caller.role.name.as_str().into(),
        database: Database::get_current().name.into(),
    };
    enqueue_run(&caller.get_history_writer(), &run, &options, runid, &target)?;
    if due_at == now && run.count_bytes() <= MAX_DIRECT_DISPATCH_BYTES && guc::should_launch_jobs()
    {
        let database = DatabaseId(catalog::get_current_database().to_u32());
        let queue = QueueKey {
            catalog_database: database,
            installation_id: caller.installation.get_id(),
            target_database: database,
            role: RoleId(caller.role.oid.to_u32()),
        };
        on_commit::request_direct_dispatch(queue, run);
    } else {
        on_commit::wake_scheduler();
    }
    Ok(runid)
}

/// Queues a run of each of the caller's jobs that listens to `event`, and returns how many. A job does
/// not start itself.
pub fn emit_event(caller: &Caller, event: &str, payload: Option<PackedJson>) -> Result<usize> {
    let emitting_jobid = get_current_local_run().and_then(|run| run.jobid);
    let (mut runs, now) = (Vec::new(), clock::now());
    job::for_each_dependent(Topic::Event(event), Some(&caller.role.name), |job| {
        if let Some(parsed) =
            accept_event(&job, now, now)?.filter(|_| Some(job.jobid) != emitting_jobid)
        {
            let run = NewJobRun::new(
                caller.installation.allocate_runid()?,
                job.jobid,
                &parsed.options,
                RunSource::Event,
                now,
            );
            runs.push(NewJobRun {
                payload: payload.clone(),
                ..run
            });
        }
        Ok(())
    })?;
    enqueue_and_report(caller, &runs)?;
    Ok(runs.len())
}

/// Returns whether the run had yet to end.
pub fn cancel_run(caller: &Caller, runid: RunId) -> Result<bool> {
    let latest = find_latest_attempt(caller, runid)?;
    let is_pending = matches!(latest.status, AttemptStatus::Pending);
    requests::request_cancels(is_pending.then_some(latest.first_runid))?;
    Ok(is_pending)
}

/// Queues one more attempt at a failed run, and returns its id.
pub fn retry_run(caller: &Caller, runid: RunId) -> Result<RunId> {
    let build_error = |reason: &str| {
        Error::new(
            SqlState::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            format!("cannot retry run {runid}: {reason}"),
        )
    };
    let latest = find_latest_attempt(caller, runid)?;
    match latest.status {
        AttemptStatus::Pending => return Err(build_error("it has not ended")),
        AttemptStatus::Succeeded => return Err(build_error("its latest attempt succeeded")),
        AttemptStatus::Failed(_) => {}
    }
    let failed = attempts::lock_failed_attempt(latest.runid)?
        .ok_or_else(|| build_error("history does not hold it"))?;
    if failed.jobid.is_some() && !failed.job_exists {
        return Err(build_error(
            "its job has been removed or given to another role",
        ));
    }
    // The role may have edited its history.
    check_size("command", failed.command.0.len(), MAX_COMMAND_BYTES)?;
    check_size("options", failed.options.0.len(), MAX_OPTIONS_BYTES)?;
    check_size(
        "payload",
        failed.payload.as_ref().map_or(0, |json| json.0.len()),
        MAX_PAYLOAD_BYTES,
    )?;
    if find_latest_attempt(caller, runid)?.runid != latest.runid {
        return Err(build_error("it has just been retried"));
    }
    let options = parse_run_options_or_default(&failed.options);
    let run = ReadyRun {
        runid: caller.installation.allocate_runid()?,
        first_runid: latest.first_runid,
        jobid: failed.jobid,
        rank: RunSource::Retry.compute_rank(&options),
        scheduled_time: failed.scheduled_time,
        due_at: clock::now(),
        attempt: failed.attempt.max(1).saturating_add(1),
        crash_count: 0,
        source: RunSource::Retry,
        command: failed.command,
        options: failed.options,
        payload: failed.payload,
    };
    let target = ConnectionTarget {
        username: failed.username,
        database: failed.database,
    };
    enqueue_run(
        &caller.get_history_writer(),
        &run,
        &options,
        failed.flow_runid,
        &target,
    )?;
    requests::report_job_change(JobChange::RunQueued, run.jobid)?;
    on_commit::wake_scheduler();
    Ok(run.runid)
}

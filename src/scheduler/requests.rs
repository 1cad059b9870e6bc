//! Phase: applying edits of jobs, and cancels, to the runs that are queued or executing.

use std::collections::HashSet;

use chime_core::{JobId, RunId};
use chime_dispatch::Task;

use super::context::{BATCH_SIZE, CycleContext};
use super::ended_attempt::EndedAttempt;
use super::job_events::{JobEvent, JobEvents};
use crate::model::request::{JobChange, JobRequest, Request};
use crate::model::run::RunSource;
use crate::pg::Result;
use crate::store::{ready_runs, request, run_queue};

#[derive(Default)]
pub struct AppliedRequests {
    pub request_count: usize,
    /// The runs that end without having started.
    pub ended_attempts: Vec<EndedAttempt>,
    pub events: JobEvents,
    /// Whether the end of some run must wait for a lock on its history row.
    pub has_locked_history: bool,
}

/// Applies a batch of requests. The runs in `ended_attempts` are left as they are.
pub fn apply_requests(
    context: &CycleContext,
    ended_attempts: &[EndedAttempt],
) -> Result<AppliedRequests> {
    let requests = request::dequeue_requests(BATCH_SIZE)?;
    let mut applied = AppliedRequests {
        request_count: requests.len(),
        ..AppliedRequests::default()
    };
    if requests.is_empty() {
        return Ok(applied);
    }
    let (mut job_requests, mut canceled_runids) = (Vec::new(), HashSet::new());
    for request in requests {
        match request {
            Request::Job(request) => job_requests.push(request),
            Request::Cancel { first_runid } => canceled_runids.extend([first_runid]),
        }
    }
    let collect_jobids = |is_included: fn(JobChange) -> bool| -> HashSet<JobId> {
        job_requests
            .iter()
            .filter(|request| is_included(request.change))
            .map(|request| request.jobid)
            .collect()
    };
    let edited_jobids =
        collect_jobids(|change| !matches!(change, JobChange::RunQueued | JobChange::Recompute));
    let removed_jobids = Vec::from_iter(collect_jobids(|change| change == JobChange::Removed));
    let affected_jobids = Vec::from_iter(collect_jobids(|change| change != JobChange::Recompute));
    applied.events.extend(
        job_requests
            .iter()
            .map(|&request| (request.jobid, JobEvent::Request(request))),
    );
    stop_tasks(context, &job_requests, &edited_jobids, &canceled_runids);

    let mut in_flight_runids: HashSet<RunId> = context.list_dispatched_runs().into_keys().collect();
    in_flight_runids.extend(ended_attempts.iter().map(EndedAttempt::get_runid));
    let mut attempts = Vec::new();
    if !canceled_runids.is_empty() {
        attempts.extend(
            run_queue::flag_canceled(&canceled_runids)?
                .into_iter()
                .map(EndedAttempt::canceled),
        );
    }
    let mut held_runids = Vec::new();
    let inactive_runs = ready_runs::find_inactive_job_runs(&affected_jobids, &removed_jobids)?;
    for run in inactive_runs
        .into_iter()
        .filter(|run| !in_flight_runids.contains(&run.runid))
    {
        match (run.source, run.attempt) {
            (RunSource::Schedule, 1) => attempts.push(EndedAttempt::Dropped(run.runid)),
            _ if run.is_job_removed => attempts.push(EndedAttempt::canceled(run.runid)),
            (RunSource::Manual, 1) | (RunSource::Retry, _) => {}
            (source, attempt) => {
                applied.events.extend(
                    ((source, attempt) == (RunSource::Event, 1))
                        .then_some((run.jobid, JobEvent::EventHeld)),
                );
                held_runids.push(run.runid);
            }
        }
    }
    run_queue::hold_runs(held_runids)?;
    let history = context.get_history_writer();
    if !edited_jobids.is_empty() {
        history.sync_from_queue(run_queue::copy_job_definitions(
            &edited_jobids,
            &in_flight_runids,
        )?)?;
    }

    attempts.retain(|attempt| in_flight_runids.insert(attempt.get_runid()));
    let locked_runids = history.try_lock_rows(&Vec::from_iter(
        attempts.iter().map(EndedAttempt::get_runid),
    ))?;
    attempts.retain(|attempt| !locked_runids.contains(&attempt.get_runid()));
    (applied.ended_attempts, applied.has_locked_history) = (attempts, !locked_runids.is_empty());
    run_queue::defer_cancels(locked_runids)?;
    Ok(applied)
}

/// Withdraws the pending tasks that the requests concern, and cancels the active ones that they stop.
fn stop_tasks(
    context: &CycleContext,
    job_requests: &[JobRequest],
    edited_jobids: &HashSet<JobId>,
    canceled_runids: &HashSet<RunId>,
) {
    let is_canceled = |task: &Task| canceled_runids.contains(&task.first_runid);
    let stops_task = |request: &JobRequest, task: &Task| {
        matches!(request.change, JobChange::Stopped | JobChange::Removed)
            && Some(request.jobid) == task.jobid
            && request.requesting_runid != Some(task.runid)
    };
    context.scheduler.with_view(|view| {
        view.remove_pending_tasks(|task| {
            is_canceled(task)
                || task
                    .jobid
                    .is_some_and(|jobid| edited_jobids.contains(&jobid))
        });
        view.cancel_active_tasks(|task| {
            is_canceled(task) || job_requests.iter().any(|request| stops_task(request, task))
        });
    });
}

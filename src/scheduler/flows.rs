//! Queueing the steps that follow a run, in the transaction that records its completion.

use std::collections::BTreeMap;

use chime_core::{JobId, Parent, policy};

use super::context::CycleContext;
use super::ended_attempt::ClosedAttempt;
use super::job_events::{JobEvent, JobEvents};
use crate::clock;
use crate::model::run::{NewJobRun, RunSource};
use crate::model::topic::Topic;
use crate::pg::Result;
use crate::service::dependents::accept_event;
use crate::service::enqueue::enqueue_job_runs;
use crate::store::{flow_step, job, run_queue};

/// `attempts` are the last attempts of their runs, and must still be queued.
pub fn enqueue_steps(context: &CycleContext, attempts: &[&ClosedAttempt]) -> Result<JobEvents> {
    let mut events = Vec::new();
    let jobids = Vec::from_iter(
        attempts
            .iter()
            .map(|attempt| attempt.run.jobid.filter(|_| !attempt.is_abandoned)),
    );
    if jobids.iter().all(Option::is_none) || !job::has_dependents(Topic::AnyJob)? {
        return Ok(events);
    }
    let (mut steps, now, history) = (Vec::new(), clock::now(), context.get_history_writer());
    for parent in job::find_parents(&jobids)? {
        let attempt = attempts[parent.index as usize];
        let (flow_runid, scheduled_time) = (attempt.run.flow_runid, attempt.run.scheduled_time);
        let payload = run_queue::load_payload(attempt.run.runid)?;
        job::for_each_dependent(
            Topic::Job(&parent.jobname),
            Some(&parent.username),
            |child| {
                let Some(parsed) = accept_event(&child, now, scheduled_time)? else {
                    return Ok(());
                };
                // A step that acts outside the database does not catch up after a restore.
                let is_skipped = attempt.run.source != RunSource::Retry
                    && child
                        .skip_flows_before
                        .is_some_and(|restored_at| scheduled_time < restored_at);
                let joins: Vec<&[Parent]> = parsed.schedule.iter_joins().collect();
                for _ in
                    0..record_and_evaluate_joins(child.jobid, &joins, &parent.jobname, attempt)?
                {
                    events.push((
                        child.jobid,
                        if is_skipped {
                            JobEvent::RunAbandoned
                        } else {
                            JobEvent::RunQueued
                        },
                    ));
                    if !is_skipped {
                        let step = NewJobRun::new(
                            context.installation.allocate_runid()?,
                            child.jobid,
                            &parsed.options,
                            RunSource::Event,
                            now,
                        );
                        steps.push(NewJobRun {
                            flow_runid,
                            scheduled_time,
                            payload: payload.clone(),
                            ..step
                        });
                    }
                }
                Ok(())
            },
        )?;
        // Only one payload is in memory at a time.
        if payload.is_some() {
            enqueue_job_runs(&history, &std::mem::take(&mut steps))?;
        }
    }
    enqueue_job_runs(&history, &steps)?;
    Ok(events)
}

/// Records the end of `parent_name` for the job `jobid`, and returns how many runs of that job it starts.
fn record_and_evaluate_joins(
    jobid: JobId,
    joins: &[&[Parent]],
    parent_name: &str,
    attempt: &ClosedAttempt,
) -> Result<usize> {
    let (flow_runid, succeeded) = (attempt.run.flow_runid, attempt.result.is_success());
    if !policy::needs_join_state(joins, parent_name) {
        return Ok(
            policy::evaluate_joins(joins, &BTreeMap::new(), parent_name, succeeded).run_count,
        );
    }
    let end_counts = flow_step::read_end_counts(flow_runid, jobid)?;
    let result = policy::evaluate_joins(joins, &end_counts, parent_name, succeeded);
    if result.is_settled {
        flow_step::delete_ends(flow_runid, jobid)?;
    } else {
        flow_step::record_end(
            flow_runid,
            jobid,
            parent_name,
            &attempt.result,
            end_counts.get(parent_name).copied().unwrap_or_default(),
        )?;
    }
    Ok(result.run_count)
}

//! Phase: selecting the ready runs for each dispatch queue, and rejecting those that cannot start.

use std::collections::{HashMap, HashSet};

use chime_core::{JobId, RunId};
use chime_dispatch::{DatabaseId, QueueKey, RoleId};

use super::context::CycleContext;
use super::ended_attempt::EndedAttempt;
use crate::model::request::JobChange;
use crate::model::run::{ConnectionTarget, ReadyRun, RunSource};
use crate::pg::{Error, Result, SqlState, catalog};
use crate::service::authorization::{database_not_found_error, role_not_found_error};
use crate::service::requests;
use crate::store::ready_runs::{self, FetchedRuns, ReadyRuns};
use crate::store::request::PendingTargets;
use crate::store::{job, role_map};

/// The bytes of commands, options and payloads that one cycle reads, over all queues.
const MAX_BYTES_PER_CYCLE: usize = 32 << 20;

#[derive(Default)]
pub struct Selection {
    /// To be dispatched after the commit.
    pub runs: Vec<(QueueKey, Vec<ReadyRun>)>,
    pub rejected_attempts: Vec<EndedAttempt>,
    /// How many runs are already dispatched.
    pub dispatched_count: usize,
    /// The target at which the cycle ran out of queues or bytes. The next starts there, for fairness.
    pub next_target: Option<ConnectionTarget>,
}

/// The runs that a target's dispatch queue lacks.
struct Candidates {
    target: ConnectionTarget,
    /// The error says why nothing can run there.
    queue: Result<QueueKey>,
    fetched: FetchedRuns,
}

/// Returns the dispatch queue of `target`. The inner error says why nothing can run there.
pub fn resolve_queue(
    context: &CycleContext,
    ConnectionTarget { username, database }: &ConnectionTarget,
) -> Result<Result<QueueKey>> {
    let Some(role) = role_map::find_role(&username.to_string())? else {
        return Ok(Err(role_not_found_error(username)));
    };
    let database_oid = catalog::find_database_oid(&database.to_string())?;
    Ok(database_oid
        .ok_or_else(|| database_not_found_error(database))
        .map(|oid| QueueKey {
            catalog_database: context.scheduler.database,
            installation_id: context.installation.get_id(),
            target_database: DatabaseId(oid.to_u32()),
            role: RoleId(role.oid.to_u32()),
        }))
}

/// Visits the targets from `first_target` on. This transaction has recorded `recorded_runids`.
pub fn select_runs(
    context: &CycleContext,
    first_target: &ConnectionTarget,
    recorded_runids: &HashSet<RunId>,
) -> Result<Selection> {
    let mut dispatched = context.list_dispatched_runs();
    dispatched.retain(|runid, _| !recorded_runids.contains(runid));
    let (candidates, next_target) = ready_runs::with_ready_runs(|ready| {
        fetch_candidates(context, ready, first_target, &dispatched)
    })?;
    let mut selection = Selection {
        dispatched_count: dispatched.len(),
        next_target,
        ..Selection::default()
    };
    let iter_runs = || {
        candidates
            .iter()
            .flat_map(|candidates| &candidates.fetched.runs)
    };
    let (mut remote_servers, mut pending) = (HashMap::new(), None);
    if iter_runs().next().is_some() {
        remote_servers = check_jobs(&candidates)?;
        pending = Some(PendingTargets::find(
            iter_runs().map(|run| (run.jobid, run.first_runid)),
        )?);
    }
    for Candidates { queue, fetched, .. } in candidates {
        let rejected = &mut selection.rejected_attempts;
        rejected.extend(
            fetched
                .unreadable
                .iter()
                .map(|(runid, error)| EndedAttempt::rejected(*runid, error)),
        );
        let canceled_runids: HashSet<RunId> = HashSet::from_iter(fetched.canceled_runids);
        let mut runs = Vec::with_capacity(fetched.runs.len());
        // A run with a pending request is left until that has been applied.
        for run in fetched.runs.into_iter().filter(|run| {
            !pending
                .as_ref()
                .is_some_and(|pending| pending.contains(run.jobid, run.first_runid))
        }) {
            let remote_server = run
                .jobid
                .map_or(Some(&None), |jobid| remote_servers.get(&jobid));
            match (
                &queue,
                remote_server.filter(|_| !canceled_runids.contains(&run.runid)),
            ) {
                (_, None) => rejected.push(EndedAttempt::canceled(run.runid)),
                (_, Some(Some(server))) => rejected.push(EndedAttempt::rejected(
                    run.runid,
                    &remote_server_error(server),
                )),
                (Err(reason), _) => rejected.push(EndedAttempt::rejected(run.runid, reason)),
                (Ok(_), _) => runs.push(run),
            }
        }
        selection.runs.extend(queue.ok().map(|queue| (queue, runs)));
    }
    Ok(selection)
}

/// Also returns the target at which it had to stop, if any.
fn fetch_candidates(
    context: &CycleContext,
    ready: &ReadyRuns,
    first_target: &ConnectionTarget,
    dispatched: &HashMap<RunId, usize>,
) -> Result<(Vec<Candidates>, Option<ConnectionTarget>)> {
    let mut targets = ready.list_targets()?;
    let first_index = targets.partition_point(|target| target < first_target);
    targets.rotate_left(first_index);
    let (mut candidates, mut byte_count) = (Vec::new(), 0);
    for target in targets {
        let queue = resolve_queue(context, &target)?;
        let pending_count = queue.as_ref().map_or(Some(0), |&queue| {
            context.scheduler.with_view(|view| view.pin_queue(queue))
        });
        let Some(pending_count) = pending_count.filter(|_| byte_count <= MAX_BYTES_PER_CYCLE)
        else {
            // The queues of the remaining targets are left to drain.
            return Ok((candidates, Some(target)));
        };
        let fetched = ready.fetch(&target, dispatched, pending_count)?;
        byte_count += fetched
            .runs
            .iter()
            .map(ReadyRun::count_bytes)
            .sum::<usize>();
        candidates.push(Candidates {
            target,
            queue,
            fetched,
        });
    }
    Ok((candidates, None))
}

/// Returns, for each existing job of `candidates`, the other server that it points at, if any. Reports
/// an edit of each job that has a run from a transaction that missed its last edit.
fn check_jobs(candidates: &[Candidates]) -> Result<HashMap<JobId, Option<String>>> {
    let mut runs_by_job: HashMap<JobId, Vec<(&ConnectionTarget, &ReadyRun)>> = HashMap::new();
    for Candidates {
        target, fetched, ..
    } in candidates
    {
        for (jobid, run) in fetched
            .runs
            .iter()
            .filter_map(|run| Some((run.jobid?, run)))
        {
            // The scheduler queues timed runs itself, so edits always reach them as requests.
            runs_by_job
                .entry(jobid)
                .or_default()
                .extend((run.source != RunSource::Schedule).then_some((target, run)));
        }
    }
    let (mut remote_servers, mut stale_jobids) = (HashMap::new(), Vec::new());
    job::for_each_dispatch_target(
        runs_by_job.keys().copied(),
        |jobid, remote_server, read_definition| {
            remote_servers.insert(jobid, remote_server);
            let runs = &runs_by_job[&jobid];
            if let Some(definition) = (!runs.is_empty()).then(read_definition)
                && !runs.iter().all(|(target, run)| {
                    definition.matches(target, Some(&run.command), &run.options)
                })
            {
                stale_jobids.push(jobid);
            }
        },
    )?;
    requests::report_job_change(JobChange::Edited, stale_jobids)?;
    Ok(remote_servers)
}

fn remote_server_error(server: &str) -> Error {
    let message = format!(
        "nodename and nodeport point at another server ({server}), and jobs run only on this one"
    );
    Error::new(SqlState::ERRCODE_FEATURE_NOT_SUPPORTED, message)
}

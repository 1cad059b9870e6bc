//! `cron.run_queue`: every attempt, from when it is queued until its completion is recorded.
//!
//! This file is the only writer of a run's state. `encode_state` and `decode_state` map a `RunState`
//! to the columns `turn`, `ready` and `started_at`, and every change goes through `apply_transition`.
//! The column `canceled` is a flag beside the state.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use chime_core::policy::{
    Admission, JobStatus, MAX_CONCURRENT_CATCH_UP_RUNS, RunState, Transition, WaitClass,
};
use chime_core::{JobId, Options, RunId, Timestamp};
use chime_dispatch::RunStart;

use super::job::RunDefinition;
use super::tables::{Job, RunQueue};
use crate::model::options::parse_run_options_or_default;
use crate::model::run::{ConnectionTarget, NewJobRun, ReadyRun, RunSource};
use crate::pg::datum::ToSql;
use crate::pg::index::{Index, NEXT, STOP, ScanBound, stop_if};
use crate::pg::table::{self, Row, Table, Values, Writer};
use crate::pg::value::PackedJson;
use crate::pg::{Error, Result, SqlState};
use crate::{clock, log};

/// The value of `turn` in every state but `Waiting`, where it is the `WaitClass`.
const ADMITTED_TURN: i32 = 0;

/// Returns the values of `turn` and `ready`.
fn encode_state(state: RunState) -> (i32, bool) {
    match state {
        RunState::Waiting(class) => (class as i32, false),
        RunState::Delayed => (ADMITTED_TURN, false),
        RunState::Ready | RunState::Started => (ADMITTED_TURN, true),
    }
}

fn decode_wait_class(row: &Row<RunQueue>) -> Option<WaitClass> {
    let turn: i32 = row.get(RunQueue::turn);
    WaitClass::ALL
        .into_iter()
        .find(|&class| class as i32 == turn)
}

fn decode_state(row: &Row<RunQueue>) -> RunState {
    match decode_wait_class(row) {
        Some(class) => RunState::Waiting(class),
        None if !row.get::<bool>(RunQueue::ready) => RunState::Delayed,
        None if row.get::<Option<Timestamp>>(RunQueue::started_at).is_none() => RunState::Ready,
        None => RunState::Started,
    }
}

/// Moves the run in `row` to its next state, and sets `values` too. A transition that the state does
/// not allow is logged and skipped, since one run must not fail a cycle.
fn apply_transition(
    queue: &Writer<RunQueue>,
    row: &Row<RunQueue>,
    transition: Transition,
    values: Values<RunQueue>,
) -> Result<()> {
    let state = decode_state(row);
    let Some(next_state) = state.apply(transition) else {
        let runid: RunId = row.get(RunQueue::runid);
        let message =
            format!("run {runid} in state {state:?} does not allow the transition {transition:?}");
        debug_assert!(false, "{message}");
        log::log_warning(&Error::new(SqlState::ERRCODE_INTERNAL_ERROR, message));
        return Ok(());
    };
    let (turn, is_ready) = encode_state(next_state);
    // `values` come last, so that `Start` can set these two.
    let state_values: [(RunQueue, &dyn ToSql); _] = [
        (RunQueue::turn, &turn),
        (RunQueue::ready, &is_ready),
        (RunQueue::started_at, &None::<Timestamp>),
        (RunQueue::job_pid, &None::<i32>),
    ];
    queue.update(row.get_tuple_id(), &[&state_values, values].concat())
}

/// Visits the rows of `runids` with the table open for writing.
fn update_runs(
    runids: impl IntoIterator<Item = RunId>,
    mut update: impl FnMut(&Writer<RunQueue>, RunId, &Row<RunQueue>) -> Result<()>,
) -> Result<()> {
    let mut runids = runids.into_iter().peekable();
    if runids.peek().is_none() {
        return Ok(());
    }
    table::write(|queue| {
        queue.find_by_ids(RunQueue::BY_ID, runids, |runid, row| {
            update(queue, runid, row).and(NEXT)
        })
    })
}

/// Calls `write` with `values` and the values that a run copies from `job`.
fn with_job_values<T>(
    job: &Row<Job>,
    values: Values<RunQueue>,
    write: impl FnOnce(Values<RunQueue>) -> T,
) -> T {
    let job_values: [(RunQueue, &dyn ToSql); _] = [
        (RunQueue::username, &job.get_value(Job::username)),
        (RunQueue::database, &job.get_value(Job::database)),
        (RunQueue::command, &job.get_value(Job::command)),
        (RunQueue::options, &job.get_value(Job::options)),
    ];
    write(&[values, &job_values].concat())
}

fn insert_row(
    queue: &Writer<RunQueue>,
    state: RunState,
    queued_at: Timestamp,
    values: Values<RunQueue>,
) {
    let (turn, is_ready) = encode_state(state);
    let initial_values: [(RunQueue, &dyn ToSql); _] = [
        (RunQueue::turn, &turn),
        (RunQueue::ready, &is_ready),
        (RunQueue::queued_at, &queued_at),
        (RunQueue::retries_used, &0),
        (RunQueue::crashes, &0),
        (RunQueue::canceled, &false),
        (RunQueue::has_external_effect, &false),
    ];
    queue.insert(&[&initial_values, values].concat());
}

/// Inserts those of `runs` whose job exists.
pub fn insert_job_runs(runs: &[NewJobRun]) -> Result<()> {
    let mut runs_by_job: HashMap<JobId, Vec<&NewJobRun>> = HashMap::new();
    for run in runs {
        runs_by_job.entry(run.jobid).or_default().push(run);
    }
    let now = clock::now();
    let insert_runs_of_job = |queue: &Writer<RunQueue>, jobid: JobId, job: &Row<Job>| {
        for run in &runs_by_job[&jobid] {
            let values: [(RunQueue, &dyn ToSql); _] = [
                (RunQueue::runid, &run.runid),
                (RunQueue::jobid, &jobid),
                (RunQueue::first_runid, &run.runid),
                (RunQueue::flow_runid, &run.flow_runid),
                (RunQueue::rank, &run.rank),
                (RunQueue::scheduled_time, &run.scheduled_time),
                (RunQueue::due_at, &run.due_at),
                (RunQueue::attempt, &1),
                (RunQueue::cause, &run.source.as_str()),
                (RunQueue::payload, &run.payload),
            ];
            with_job_values(job, &values, |values| {
                insert_row(queue, run.state, now, values)
            });
        }
        NEXT
    };
    table::write(|queue| {
        let jobids = runs_by_job.keys().copied();
        table::read(|jobs| {
            jobs.find_by_ids(Job::BY_ID, jobids, |jobid, job| {
                insert_runs_of_job(queue, jobid, job)
            })
        })
    })
}

/// Inserts a submitted run or a manual retry. A run with no job needs no admission.
pub fn insert_run(run: &ReadyRun, flow_runid: RunId, target: &ConnectionTarget) -> Result<()> {
    let now = clock::now();
    let state = match run.jobid {
        Some(_) => RunState::Waiting(run.source.get_wait_class()),
        None if run.due_at > now => RunState::Delayed,
        None => RunState::Ready,
    };
    let values: [(RunQueue, &dyn ToSql); _] = [
        (RunQueue::runid, &run.runid),
        (RunQueue::jobid, &run.jobid),
        (RunQueue::first_runid, &run.first_runid),
        (RunQueue::flow_runid, &flow_runid),
        (RunQueue::rank, &run.rank),
        (RunQueue::scheduled_time, &run.scheduled_time),
        (RunQueue::due_at, &run.due_at),
        (RunQueue::attempt, &run.attempt),
        (RunQueue::cause, &run.source.as_str()),
        (RunQueue::username, &target.username),
        (RunQueue::database, &target.database),
        (RunQueue::command, &run.command),
        (RunQueue::options, &run.options),
        (RunQueue::payload, &run.payload),
    ];
    table::write(|queue| {
        insert_row(queue, state, now, &values);
        Ok(())
    })
}

/// `Admit`: offers the waiting runs of `jobid` to `decide`, class by class and oldest first, until it
/// says `Wait` for that class. Its arguments are the class and whether the run is the first attempt
/// of an event. Returns the runs for which it said `Skip`, which the caller must delete.
pub fn admit_runs(
    jobid: JobId,
    classes: &[WaitClass],
    now: Timestamp,
    mut decide: impl FnMut(WaitClass, bool) -> Admission,
) -> Result<Vec<RunId>> {
    let mut skipped_runids = Vec::new();
    table::write(|queue| {
        classes.iter().try_for_each(|&class| {
            let bounds = [ScanBound::Equal(&jobid), ScanBound::Equal(&(class as i32))];
            queue.scan(RunQueue::BY_JOB.0, &bounds, |row| {
                let is_first_attempt = row.get::<i32>(RunQueue::attempt) == 1;
                let is_event =
                    is_first_attempt && row.get::<RunSource>(RunQueue::cause) == RunSource::Event;
                match decide(class, is_event) {
                    Admission::Wait => return STOP,
                    Admission::Skip => skipped_runids.push(row.get(RunQueue::runid)),
                    Admission::Admit => {
                        // Only a retry has a delay. A first attempt is ahead only if the clock was set back.
                        let is_due =
                            is_first_attempt || row.get::<Timestamp>(RunQueue::due_at) <= now;
                        apply_transition(queue, row, Transition::Admit { is_due }, &[])?;
                    }
                }
                NEXT
            })
        })
    })?;
    Ok(skipped_runids)
}

/// `Release`: makes ready up to `limit` delayed runs that are due by `through`. Returns when the next
/// delayed run is due.
pub fn release_delayed_runs(through: Timestamp, limit: usize) -> Result<Option<Timestamp>> {
    let (mut released_count, mut next_due_at) = (0, None);
    table::write(|queue| {
        queue.scan(RunQueue::DELAYED, &[], |row| {
            let due_at: Timestamp = row.get(RunQueue::due_at);
            if released_count == limit || due_at > through {
                next_due_at = Some(due_at);
                return STOP;
            }
            released_count += 1;
            apply_transition(queue, row, Transition::Release, &[]).and(NEXT)
        })
    })?;
    Ok(next_due_at)
}

/// `Start`: records the process and start time of each run, and any external effect.
pub fn start_runs(starts: &[RunStart]) -> Result<()> {
    let starts: HashMap<RunId, &RunStart> =
        starts.iter().map(|start| (start.runid, start)).collect();
    update_runs(starts.keys().copied(), |queue, runid, row| {
        let start = starts[&runid];
        let has_external_effect =
            start.has_external_effect || row.get(RunQueue::has_external_effect);
        let values: [(RunQueue, &dyn ToSql); _] = [
            (RunQueue::job_pid, &start.pid),
            (RunQueue::started_at, &clock::to_timestamp(start.started_at)),
            (RunQueue::has_external_effect, &has_external_effect),
        ];
        apply_transition(queue, row, Transition::Start, &values)
    })
}

/// `Hold`: has `runids` wait until their job is resumed.
pub fn hold_runs(runids: Vec<RunId>) -> Result<()> {
    update_runs(runids, |queue, _, row| {
        apply_transition(queue, row, Transition::Hold, &[])
    })
}

/// `DeferCancel`: has dispatch find and reject `runids` until their history rows can be written.
pub fn defer_cancels(runids: HashSet<RunId>) -> Result<()> {
    update_runs(runids, |queue, _, row| {
        apply_transition(
            queue,
            row,
            Transition::DeferCancel,
            &[(RunQueue::canceled, &true)],
        )
    })
}

/// The attempt that follows a failed one.
pub struct NextAttempt {
    pub runid: RunId,
    pub due_at: Timestamp,
    /// False for the rerun of an interrupted attempt.
    pub uses_retry: bool,
}

/// `Retry`: turns the row of each key of `next_attempts` into its next attempt, which takes over the
/// current definition of its job.
pub fn retry_runs(next_attempts: &HashMap<RunId, NextAttempt>) -> Result<()> {
    let now = clock::now();
    table::read(|jobs: &Table<Job>| {
        update_runs(next_attempts.keys().copied(), |queue, runid, row| {
            let next = &next_attempts[&runid];
            let attempt = row.get::<i32>(RunQueue::attempt).saturating_add(1);
            let retries_used = row.get::<i32>(RunQueue::retries_used) + i32::from(next.uses_retry);
            let values: [(RunQueue, &dyn ToSql); _] = [
                (RunQueue::runid, &next.runid),
                (RunQueue::attempt, &attempt),
                (RunQueue::retries_used, &retries_used),
                (RunQueue::queued_at, &now),
                (RunQueue::due_at, &next.due_at),
            ];
            let retry = |status, values: Values<RunQueue>| {
                apply_transition(queue, row, Transition::Retry(status), values)
            };
            let Some(jobid) = row.get::<Option<JobId>>(RunQueue::jobid) else {
                return retry(JobStatus::Active, &values);
            };
            let retry_with_job = |job: &Row<Job>| {
                let status = if job.get(Job::active) {
                    JobStatus::Active
                } else {
                    JobStatus::Paused
                };
                with_job_values(job, &values, |values| retry(status, values))
            };
            let result =
                jobs.find_first(Index::Primary, &[ScanBound::Equal(&jobid)], retry_with_job)?;
            result.unwrap_or_else(|| retry(JobStatus::Removed, &values))
        })
    })
}

/// Sets `canceled` on the queued attempt of each of `first_runids`, so that it neither starts nor is
/// retried. Returns the ids of those attempts.
pub fn flag_canceled(first_runids: &HashSet<RunId>) -> Result<Vec<RunId>> {
    let mut runids = Vec::new();
    for index in [RunQueue::BY_ID, RunQueue::RETRIES] {
        table::write(|queue| {
            queue.find_by_ids(index, first_runids.iter().copied(), |_, row| {
                runids.push(row.get(RunQueue::runid));
                queue
                    .update(row.get_tuple_id(), &[(RunQueue::canceled, &true)])
                    .and(NEXT)
            })
        })?;
    }
    Ok(runids)
}

/// Copies the definition of each of `jobids` to its runs, except `in_flight_runids`. Returns the runs
/// that have changed.
pub fn copy_job_definitions(
    jobids: &HashSet<JobId>,
    in_flight_runids: &HashSet<RunId>,
) -> Result<Vec<RunId>> {
    const COLUMNS: [RunQueue; 4] = [
        RunQueue::username,
        RunQueue::database,
        RunQueue::command,
        RunQueue::options,
    ];
    let mut changed_runids = Vec::new();
    let queued_jobids = measure_loads(&Vec::from_iter(jobids.iter().copied()))?.into_keys();
    let mut copy_definition = |queue: &Writer<RunQueue>, jobid: JobId, job: &Row<Job>| {
        let definition = RunDefinition::from_job(job);
        let options = parse_run_options_or_default(&definition.options);
        queue.scan(RunQueue::BY_JOB.0, &[ScanBound::Equal(&jobid)], |row| {
            let runid = row.get(RunQueue::runid);
            if in_flight_runids.contains(&runid)
                || definition.equals(&RunDefinition::from_columns(row, COLUMNS))
            {
                return NEXT;
            }
            changed_runids.push(runid);
            let rank = row.get::<RunSource>(RunQueue::cause).compute_rank(&options);
            with_job_values(job, &[(RunQueue::rank, &rank)], |values| {
                queue.update(row.get_tuple_id(), values)
            })
            .and(NEXT)
        })
    };
    table::write(|queue| {
        table::read(|jobs| {
            jobs.find_by_ids(Job::BY_ID, queued_jobids, |jobid, job| {
                copy_definition(queue, jobid, job).and(NEXT)
            })
        })
    })?;
    Ok(changed_runids)
}

pub fn delete_runs(runids: impl IntoIterator<Item = RunId>) -> Result<()> {
    update_runs(runids, |queue, _, row| queue.delete(row.get_tuple_id()))
}

/// What is needed to record an attempt's completion.
pub struct QueuedRun {
    pub runid: RunId,
    pub jobid: Option<JobId>,
    pub flow_runid: RunId,
    pub scheduled_time: Timestamp,
    pub attempt: i32,
    pub retries_used: i32,
    pub crash_count: i32,
    pub is_canceled: bool,
    pub source: RunSource,
    pub options: Rc<Options>,
}

pub fn load_runs(runids: &[RunId]) -> Result<HashMap<RunId, QueuedRun>> {
    let mut runs = HashMap::with_capacity(runids.len());
    table::read(|queue| {
        queue.find_by_ids(RunQueue::BY_ID, runids.iter().copied(), |runid, row| {
            let run = QueuedRun {
                runid,
                jobid: row.get(RunQueue::jobid),
                flow_runid: row.get(RunQueue::flow_runid),
                scheduled_time: row.get(RunQueue::scheduled_time),
                attempt: row.get(RunQueue::attempt),
                retries_used: row.get(RunQueue::retries_used),
                crash_count: row.get(RunQueue::crashes),
                is_canceled: row.get(RunQueue::canceled),
                source: row.get(RunQueue::cause),
                options: parse_run_options_or_default(&row.get(RunQueue::options)),
            };
            runs.insert(runid, run);
            NEXT
        })
    })?;
    Ok(runs)
}

pub fn load_payload(runid: RunId) -> Result<Option<PackedJson>> {
    let read = |row: &Row<RunQueue>| row.get(RunQueue::payload);
    table::read(|queue| queue.find_first(Index::Primary, &[ScanBound::Equal(&runid)], read))
        .map(Option::flatten)
}

/// A summary of a job's queued runs.
#[derive(Clone, Copy, Default)]
pub struct QueueLoad {
    /// Admitted runs, counted no further than `MAX_CONCURRENT_CATCH_UP_RUNS`.
    pub live_count: i64,
    /// The lowest class in which a run waits.
    pub first_waiting_class: Option<WaitClass>,
}

/// Measures the queue of each of `jobids`. A job with no queued run has no entry.
pub fn measure_loads(jobids: &[JobId]) -> Result<HashMap<JobId, QueueLoad>> {
    let mut loads: HashMap<JobId, QueueLoad> = HashMap::new();
    table::read(|queue| {
        // The index gives each job's admitted runs first.
        queue.find_by_ids(RunQueue::BY_JOB, jobids.iter().copied(), |jobid, row| {
            let load = loads.entry(jobid).or_default();
            load.first_waiting_class = decode_wait_class(row);
            if load.first_waiting_class.is_some() {
                return STOP;
            }
            load.live_count += 1;
            let is_at_limit = load.live_count == MAX_CONCURRENT_CATCH_UP_RUNS;
            if is_at_limit {
                let waiting = [ScanBound::Equal(&jobid), ScanBound::Above(&ADMITTED_TURN)];
                load.first_waiting_class = queue
                    .find_first(RunQueue::BY_JOB.0, &waiting, decode_wait_class)?
                    .flatten();
            }
            stop_if(is_at_limit)
        })
    })?;
    Ok(loads)
}

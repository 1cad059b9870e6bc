//! `cron.job_state`: each job's position in its schedule, and its counters. Only the scheduler writes it.

use std::collections::BTreeMap;

use chime_core::policy::ScheduleCursor;
use chime_core::{JobId, RunId, Timestamp};

use super::run_queue::{self, QueueLoad};
use super::tables::{Job, JobState};
use crate::model::job_definition::JobText;
use crate::model::run::{AttemptResult, ConnectionTarget};
use crate::pg::datum::ToSql;
use crate::pg::index::{Index, NEXT, ScanBound, stop_if};
use crate::pg::row::from_row_struct;
use crate::pg::table::{self, Row, TupleId, Writer};
use crate::pg::{Result, Text, spi};

/// A job with its state and the load of its queue.
pub struct LoadedJob {
    pub jobid: JobId,
    pub username: String,
    pub active: bool,
    pub text: JobText,
    pub scheduled_at: Timestamp,
    pub armed_at: Timestamp,
    pub queue: QueueLoad,
    /// `None` if the job has no state yet.
    pub stored: Option<StoredVersion>,
    pub cursor: ScheduleCursor,
    pub run_count: i64,
    pub failure_count: i64,
    pub consecutive_failures: i64,
    pub pause_reason: Option<String>,
}

/// The row of a job's state, and the job's `scheduled_at` and `armed_at` that it reflects.
#[derive(Clone, Copy)]
pub struct StoredVersion {
    tuple_id: TupleId<JobState>,
    pub scheduled_at: Timestamp,
    pub armed_at: Timestamp,
}

/// A job's state as it is to be stored.
pub struct StateUpdate {
    pub job: LoadedJob,
    /// The attempt that ended last, if one has ended in this cycle.
    pub last_attempt: Option<AttemptResult>,
    pub wake_at: Option<Timestamp>,
    pub priority: i32,
    pub is_finished: bool,
}

impl LoadedJob {
    fn from_job(row: &Row<Job>) -> Self {
        // Null only if the job was loaded with the extension's triggers disabled.
        let read_derived = |column| {
            row.get::<Option<Timestamp>>(column)
                .unwrap_or(Timestamp::UNIX_EPOCH)
        };
        Self {
            jobid: row.get(Job::jobid),
            username: row.get(Job::username),
            active: row.get(Job::active),
            text: JobText {
                schedule: row.get(Job::schedule),
                options: row.get(Job::options),
                times: row.get(Job::times),
            },
            scheduled_at: read_derived(Job::scheduled_at),
            armed_at: read_derived(Job::armed_at),
            queue: QueueLoad::default(),
            stored: None,
            cursor: ScheduleCursor::default(),
            run_count: 0,
            failure_count: 0,
            consecutive_failures: 0,
            pause_reason: None,
        }
    }

    fn read_state(&mut self, row: &Row<JobState>) {
        self.stored = Some(StoredVersion {
            tuple_id: row.get_tuple_id(),
            scheduled_at: row.get(JobState::scheduled_at),
            armed_at: row.get(JobState::armed_at),
        });
        self.cursor = ScheduleCursor {
            next_run: row.get(JobState::next_run),
            last_occurrence: row.get(JobState::last_occurrence),
            scheduled_runs: row.get(JobState::scheduled_runs),
            missed_count: row.get(JobState::missed_count),
        };
        self.run_count = row.get(JobState::run_count);
        self.failure_count = row.get(JobState::failure_count);
        self.consecutive_failures = row.get(JobState::consecutive_failures);
        self.pause_reason = row.get(JobState::pause_reason);
    }
}

fn list_jobids(index: Index, bound: ScanBound, limit: usize) -> Result<Vec<JobId>> {
    let mut jobids = Vec::new();
    table::read(|states| {
        states.scan(index, &[bound], |row| {
            jobids.push(row.get(JobState::jobid));
            stop_if(jobids.len() == limit)
        })
    })?;
    Ok(jobids)
}

/// Lists up to `limit` jobs whose `wake_at` is at or before `through`, earliest first.
pub fn list_due_jobs(through: Timestamp, limit: usize) -> Result<Vec<JobId>> {
    list_jobids(JobState::BY_WAKE_TIME, ScanBound::AtMost(&through), limit)
}

/// Lists up to `limit` jobs that have a state, in the order of their ids from `first`.
pub fn list_jobs_from(first: JobId, limit: usize) -> Result<Vec<JobId>> {
    list_jobids(Index::Primary, ScanBound::AtLeast(&first), limit)
}

pub fn find_next_wake_time() -> Result<Option<Timestamp>> {
    table::read(|states| {
        states.find_first(JobState::BY_WAKE_TIME, &[], |row| {
            row.get(JobState::wake_at)
        })
    })
}

/// Counts, for each role and database, the first `limit` jobs that are to be woken by `through`.
pub fn count_due_jobs_by_target(
    through: Timestamp,
    limit: usize,
) -> Result<Vec<(ConnectionTarget, i64)>> {
    let rows: Vec<(Text, Text, i64)> = spi::select(
        "SELECT j.username, j.database, count(*)
         FROM (SELECT jobid FROM cron.job_state WHERE wake_at <= $1 ORDER BY wake_at LIMIT $2) s,
             LATERAL (SELECT * FROM cron.job WHERE jobid = s.jobid OFFSET 0) j
         GROUP BY 1, 2",
        &[&through, &(limit as i64)],
    )?;
    Ok(rows
        .into_iter()
        .map(|(username, database, count)| (ConnectionTarget { username, database }, count))
        .collect())
}

/// Counts the jobs that are to be woken at exactly `wake_at`, up to `limit`.
pub fn count_jobs_due_at(wake_at: Timestamp, limit: i64) -> Result<i64> {
    let sql =
        "SELECT count(*) FROM (SELECT FROM cron.job_state WHERE wake_at = $1 LIMIT $2) together";
    spi::select_value(sql, &[&wake_at, &limit])
}

/// Loads those of `jobids` that exist, in the order of their ids.
pub fn load_jobs(jobids: &[JobId]) -> Result<Vec<LoadedJob>> {
    let mut jobs = BTreeMap::new();
    table::read(|table| {
        table.find_by_ids(Job::BY_ID, jobids.iter().copied(), |jobid, row| {
            jobs.insert(jobid, LoadedJob::from_job(row));
            NEXT
        })
    })?;
    let jobids: Vec<JobId> = jobs.keys().copied().collect();
    table::read(|states| {
        states.find_by_ids(JobState::BY_ID, jobids.iter().copied(), |jobid, row| {
            jobs.entry(jobid).and_modify(|job| job.read_state(row));
            NEXT
        })
    })?;
    for (jobid, load) in run_queue::measure_loads(&jobids)? {
        jobs.entry(jobid).and_modify(|job| job.queue = load);
    }
    Ok(jobs.into_values().collect())
}

pub fn save_updates(updates: &[StateUpdate]) -> Result<()> {
    table::write(|states| {
        updates
            .iter()
            .try_for_each(|update| save_update(states, update))
    })
}

fn save_update(states: &Writer<JobState>, update: &StateUpdate) -> Result<()> {
    let job = &update.job;
    let mut values: Vec<(JobState, &dyn ToSql)> = vec![
        (JobState::jobid, &job.jobid),
        (JobState::wake_at, &update.wake_at),
        (JobState::next_run, &job.cursor.next_run),
        (JobState::last_occurrence, &job.cursor.last_occurrence),
        (JobState::scheduled_at, &job.scheduled_at),
        (JobState::armed_at, &job.armed_at),
        (JobState::scheduled_runs, &job.cursor.scheduled_runs),
        (JobState::run_count, &job.run_count),
        (JobState::failure_count, &job.failure_count),
        (JobState::consecutive_failures, &job.consecutive_failures),
        (JobState::missed_count, &job.cursor.missed_count),
        (JobState::priority, &update.priority),
        (JobState::finished, &update.is_finished),
        (JobState::pause_reason, &job.pause_reason),
    ];
    let last_status = update.last_attempt.as_ref().map(AttemptResult::get_status);
    if let Some(last) = &update.last_attempt {
        let last_values: [(JobState, &dyn ToSql); _] = [
            (JobState::last_start, &last.start_time),
            (JobState::last_end, &last.end_time),
            (JobState::last_status, &last_status),
            (JobState::last_message, &last.message),
        ];
        values.extend(last_values);
    }
    match job.stored {
        Some(stored) => states.update(stored.tuple_id, &values)?,
        None => states.insert(&values),
    }
    Ok(())
}

/// Stores only the `next_run` of `job`, with `wake_at`.
pub fn save_next_run(job: &LoadedJob, wake_at: Timestamp) -> Result<()> {
    let values: [(JobState, &dyn ToSql); _] = [
        (JobState::next_run, &job.cursor.next_run),
        (JobState::wake_at, &wake_at),
    ];
    table::write(|states| {
        job.stored
            .map_or(Ok(()), |stored| states.update(stored.tuple_id, &values))
    })
}

pub fn delete_states(jobids: Vec<JobId>) -> Result<()> {
    if jobids.is_empty() {
        return Ok(());
    }
    table::write(|states| {
        states.find_by_ids(JobState::BY_ID, jobids, |_, row| {
            states.delete(row.get_tuple_id()).and(NEXT)
        })
    })
}

/// Lists the jobs whose state is missing, outdated or left over, and that have no pending request.
pub fn list_inconsistent_jobs() -> Result<Vec<JobId>> {
    spi::select_uncached(
        "SELECT jobid FROM cron.job j FULL JOIN cron.job_state s USING (jobid)
         WHERE (j.armed_at IS DISTINCT FROM s.armed_at OR j.armed_at IS NULL)
             AND NOT EXISTS (SELECT FROM cron.request WHERE target = jobid)",
        &[],
    )
}

/// Whether the job, as armed at `armed_at`, has no occurrence left and no run but `own_runid`.
pub fn is_finished(
    jobid: JobId,
    armed_at: Option<Timestamp>,
    own_runid: Option<RunId>,
) -> Result<bool> {
    spi::select_value(
        "SELECT EXISTS (SELECT FROM cron.job_state WHERE jobid = $1 AND finished AND armed_at = $2)
             AND NOT EXISTS (SELECT FROM cron.run_queue WHERE jobid = $1 AND runid IS DISTINCT FROM $3)",
        &[&jobid, &armed_at, &own_runid],
    )
}

/// Records that the commands of the jobs of `runids` act outside the database.
pub fn mark_external_commands(runids: &Vec<RunId>) -> Result<()> {
    let sql = "UPDATE cron.job_state s SET external_command_hash = hashtextextended(q.command, 0)
         FROM cron.run_queue q
         WHERE q.runid = ANY ($1) AND s.jobid = q.jobid
             AND s.external_command_hash IS DISTINCT FROM hashtextextended(q.command, 0)";
    spi::execute(sql, &[runids]).map(drop)
}

/// Has the jobs whose command acts outside the database skip the flows that were scheduled before
/// `restored_at`. Returns those jobs.
pub fn skip_earlier_flows_of_external_jobs(restored_at: Timestamp) -> Result<Vec<JobId>> {
    spi::select_uncached(
        "UPDATE cron.job_state s SET skip_flows_before = $1 FROM cron.job j
         WHERE j.jobid = s.jobid AND s.external_command_hash = hashtextextended(j.command, 0)
         RETURNING s.jobid",
        &[&restored_at],
    )
}

from_row_struct! {
    /// What is needed to list an active job's upcoming runs.
    pub struct SchedulePosition {
        pub text: JobText,
        pub username: String,
        pub scheduled_at: Timestamp,
        /// The current time, or the time of an edit that the scheduler has yet to see.
        pub search_from: Timestamp,
        pub last_occurrence: Option<Timestamp>,
        pub scheduled_runs: i64,
    }
}

/// Runs as the caller, so row security applies. Returns `None` for a job that is not active.
pub fn find_schedule_position(jobid: JobId, now: Timestamp) -> Result<Option<SchedulePosition>> {
    spi::select_one(
        "SELECT j.schedule, j.options, j.times, j.username, j.scheduled_at,
             CASE WHEN s.armed_at = j.armed_at THEN $2 ELSE j.armed_at END,
             CASE WHEN s.scheduled_at = j.scheduled_at THEN s.last_occurrence END,
             CASE WHEN s.scheduled_at = j.scheduled_at THEN s.scheduled_runs ELSE 0 END
         FROM cron.job j LEFT JOIN cron.job_state s USING (jobid)
         WHERE j.jobid = $1 AND j.active AND j.armed_at IS NOT NULL",
        &[&jobid, &now],
    )
}

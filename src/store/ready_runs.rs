//! Searches of `cron.run_queue`: for the runs to dispatch, and for those that an edit, a crash or a
//! restore affects.

use std::cell::Cell;
use std::collections::HashMap;

use chime_core::policy::WaitClass;
use chime_core::{JobId, RunId};
use chime_dispatch::QUEUE_CAPACITY;

use super::tables::RunQueue;
use crate::model::limits::check_size;
use crate::model::run::{ConnectionTarget, ReadyRun, RunSource};
use crate::pg::index::{Entry, EntryAction, NEXT, ScanBound};
use crate::pg::row::from_row_struct;
use crate::pg::table::{self, Row, Table};
use crate::pg::value::MAX_VALUE_BYTES;
use crate::pg::{Error, Result, spi};

/// The bytes of commands, options and payloads that a dispatch queue holds ahead of its executors.
const MAX_QUEUE_BYTES: usize = 4 << 20;

/// The queue's `Ready` and `Started` runs, under one snapshot.
pub struct ReadyRuns<'a>(&'a Table<RunQueue>);

/// Runs of one connection target that are not in its dispatch queue and should be.
#[derive(Default)]
pub struct FetchedRuns {
    pub runs: Vec<ReadyRun>,
    pub canceled_runids: Vec<RunId>,
    /// Runs whose command, which a restore may have loaded, is too large to read.
    pub unreadable: Vec<(RunId, Error)>,
}

pub fn with_ready_runs<T>(work: impl FnOnce(&ReadyRuns) -> Result<T>) -> Result<T> {
    table::read(|queue| work(&ReadyRuns(queue)))
}

impl ReadyRuns<'_> {
    /// Lists the targets that have ready runs, in order, at two index probes each.
    pub fn list_targets(&self) -> Result<Vec<ConnectionTarget>> {
        let read = |row: &Row<RunQueue>| ConnectionTarget {
            username: row.get(RunQueue::username),
            database: row.get(RunQueue::database),
        };
        let find_first = |bounds: &[ScanBound]| self.0.find_first(RunQueue::READY, bounds, read);
        let (mut targets, mut next) = (Vec::new(), find_first(&[])?);
        while let Some(target) = next {
            next = match find_first(&[
                ScanBound::Equal(&target.username),
                ScanBound::Above(&target.database),
            ])? {
                None => find_first(&[ScanBound::Above(&target.username)])?,
                same_role => same_role,
            };
            targets.push(target);
        }
        Ok(targets)
    }

    /// Fetches the runs of `target` in dispatch order, until its dispatch queue would be full.
    /// `dispatched` has the size of each run that is already there, and `pending_count` says how many
    /// of those no executor has taken. A queue with none pending gets a run of any size.
    pub fn fetch(
        &self,
        target: &ConnectionTarget,
        dispatched: &HashMap<RunId, usize>,
        pending_count: usize,
    ) -> Result<FetchedRuns> {
        let mut fetched = FetchedRuns::default();
        let (run_count, byte_count, has_pending) =
            (Cell::new(0), Cell::new(0), Cell::new(pending_count > 0));
        let count_run = |size: usize| {
            run_count.set(run_count.get() + 1);
            byte_count.set(byte_count.get() + size);
        };
        let filter = |entry: &Entry| match dispatched.get(&RunId(entry.get_id())) {
            _ if run_count.get() == QUEUE_CAPACITY
                || (byte_count.get() > MAX_QUEUE_BYTES && has_pending.get()) =>
            {
                EntryAction::Stop
            }
            // An old version of the row may be counted too, which only fetches fewer runs for a while.
            Some(&size) => {
                count_run(size);
                EntryAction::Skip
            }
            None => EntryAction::Visit,
        };
        let bounds = [
            ScanBound::Equal(&target.username),
            ScanBound::Equal(&target.database),
        ];
        self.0
            .scan_filtered(RunQueue::READY, &bounds, filter, |row| {
                let runid = row.get(RunQueue::runid);
                match read_ready_run(row) {
                    Ok(run) => {
                        count_run(run.count_bytes());
                        has_pending.set(true);
                        fetched
                            .canceled_runids
                            .extend(row.get::<bool>(RunQueue::canceled).then_some(runid));
                        fetched.runs.push(run);
                    }
                    Err(error) => fetched.unreadable.push((runid, error)),
                }
                NEXT
            })?;
        Ok(fetched)
    }
}

fn read_ready_run(row: &Row<RunQueue>) -> Result<ReadyRun> {
    check_size(
        "command",
        row.get_value(RunQueue::command).measure(MAX_VALUE_BYTES),
        MAX_VALUE_BYTES,
    )?;
    Ok(ReadyRun {
        runid: row.get(RunQueue::runid),
        first_runid: row.get(RunQueue::first_runid),
        jobid: row.get(RunQueue::jobid),
        rank: row.get(RunQueue::rank),
        scheduled_time: row.get(RunQueue::scheduled_time),
        due_at: row.get(RunQueue::due_at),
        attempt: row.get(RunQueue::attempt),
        crash_count: row.get(RunQueue::crashes),
        source: row.get(RunQueue::cause),
        command: row.get(RunQueue::command),
        options: row.get(RunQueue::options),
        payload: row.get(RunQueue::payload),
    })
}

from_row_struct! {
    /// A queued run of a job that is paused or removed.
    pub struct InactiveJobRun {
        pub runid: RunId,
        pub jobid: JobId,
        pub is_job_removed: bool,
        pub source: RunSource,
        pub attempt: i32,
    }
}

/// Finds all runs of those `jobids` that no longer exist or are in `removed_jobids`, and the admitted
/// or timed runs of those that are paused.
pub fn find_inactive_job_runs(
    jobids: &Vec<JobId>,
    removed_jobids: &Vec<JobId>,
) -> Result<Vec<InactiveJobRun>> {
    spi::select(
        "SELECT q.runid, q.jobid, job.is_gone, q.cause, q.attempt
         FROM (
             SELECT jobid, j.active IS NULL OR jobid = ANY ($2) AS is_gone, j.active
             FROM unnest($1) AS asked (jobid) LEFT JOIN cron.job j USING (jobid)
             OFFSET 0) job,
         LATERAL (
             SELECT * FROM cron.run_queue
             WHERE jobid = job.jobid AND turn <= CASE WHEN job.is_gone THEN $4 ELSE $3 END OFFSET 0) q
         WHERE job.is_gone OR NOT job.active",
        &[jobids, removed_jobids, &(WaitClass::Scheduled as i32), &(WaitClass::Other as i32)],
    )
}

/// Counts a crash against every run that may have been executing. From then on such a run's start is
/// committed first, so that the next crash counts only against those that really were running.
pub fn count_crash() -> Result<()> {
    let sql = "UPDATE cron.run_queue SET crashes = crashes + 1
         WHERE started_at IS NOT NULL OR (crashes = 0 AND runid IN (
             SELECT runid FROM (
                 SELECT runid, row_number() OVER (
                     PARTITION BY username, database ORDER BY rank DESC, due_at, runid) AS position
                 FROM cron.run_queue WHERE ready) ready
             WHERE position <= $1))";
    spi::execute_uncached(sql, &[&(QUEUE_CAPACITY as i64)]).map(drop)
}

/// Lists the runs that are `Started` or have a commit marker.
pub fn list_started_runs() -> Result<Vec<RunId>> {
    let sql = "SELECT runid FROM cron.run_queue WHERE started_at IS NOT NULL UNION SELECT runid FROM cron.run_mark";
    spi::select_uncached(sql, &[])
}

/// Lists the runs that have acted outside the database or belong to `external_jobids`.
pub fn list_external_runs(external_jobids: &Vec<JobId>) -> Result<Vec<RunId>> {
    let sql = "SELECT runid FROM cron.run_queue WHERE has_external_effect OR jobid = ANY ($1)";
    spi::select_uncached(sql, &[external_jobids])
}

/// Lists the first attempts of the runs that are to execute in another database.
pub fn list_runs_in_other_databases() -> Result<Vec<RunId>> {
    spi::select_uncached(
        "SELECT first_runid FROM cron.run_queue WHERE database <> current_database()",
        &[],
    )
}

//! `cron.request`: changes that the scheduler has yet to act on.
//!
//! Backends only insert rows, so they never wait for the scheduler, nor it for them.

use std::collections::HashSet;

use chime_core::{JobId, RunId, Timestamp};

use super::tables::Requests;
use crate::clock;
use crate::model::request::{JobChange, JobRequest, Request};
use crate::pg::Result;
use crate::pg::datum::NewUuid;
use crate::pg::index::{Index, NEXT, STOP, stop_if};
use crate::pg::table::{self, Row};

/// Values of the column `kind`.
const CANCEL_KIND: &str = "cancel";
const JOB_KINDS: [(JobChange, &str); 6] = [
    (JobChange::Edited, "changed"),
    (JobChange::Stopped, "stopped"),
    (JobChange::Removed, "removed"),
    (JobChange::Resumed, "resumed"),
    (JobChange::RunQueued, "queued"),
    (JobChange::Recompute, "rearm"),
];

fn encode_request(request: Request) -> (i64, &'static str, Timestamp, Option<RunId>) {
    match request {
        Request::Cancel { first_runid } => (first_runid.0, CANCEL_KIND, clock::now(), None),
        Request::Job(job) => {
            let (_, kind) = JOB_KINDS
                .iter()
                .find(|(change, _)| *change == job.change)
                .expect("every change has a kind");
            (job.jobid.0, kind, job.made_at, job.requesting_runid)
        }
    }
}

fn decode_request(row: &Row<Requests>) -> Request {
    let (target, kind): (i64, String) = (row.get(Requests::target), row.get(Requests::kind));
    match JOB_KINDS.iter().find(|(_, name)| *name == kind) {
        Some(&(change, _)) => Request::Job(JobRequest {
            jobid: JobId(target),
            change,
            made_at: row.get(Requests::made_at),
            requesting_runid: row.get(Requests::spared_runid),
        }),
        None if kind == CANCEL_KIND => Request::Cancel {
            first_runid: RunId(target),
        },
        None => panic!("request for {target} has the unknown kind {kind:?}"),
    }
}

pub fn insert_requests(requests: &[Request]) -> Result<()> {
    table::write(|table| {
        for (target, kind, made_at, requesting_runid) in
            requests.iter().copied().map(encode_request)
        {
            table.insert(&[
                (Requests::target, &target),
                (Requests::made_at, &made_at),
                (Requests::id, &NewUuid),
                (Requests::kind, &kind),
                (Requests::spared_runid, &requesting_runid),
            ]);
        }
        Ok(())
    })
}

/// Deletes and returns up to `limit` requests, in the order of their targets.
pub fn dequeue_requests(limit: usize) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    table::write(|table| {
        table.scan(Index::Primary, &[], |row| {
            requests.push(decode_request(row));
            table.delete(row.get_tuple_id())?;
            stop_if(requests.len() == limit)
        })
    })?;
    Ok(requests)
}

/// The jobs and runs with a pending request that may change or stop a run.
pub struct PendingTargets(HashSet<i64>);

impl PendingTargets {
    /// Looks up the job and the first attempt of each of `runs`.
    pub fn find(runs: impl Iterator<Item = (Option<JobId>, RunId)>) -> Result<Self> {
        let mut pending = HashSet::new();
        table::read(|table| {
            if table.find_first(Index::Primary, &[], |_| ())?.is_none() {
                return Ok(());
            }
            let targets = runs.flat_map(|(jobid, first_runid)| {
                jobid.map(i64::from).into_iter().chain([first_runid.0])
            });
            table.find_by_ids(Requests::BY_TARGET, targets, |target, row| {
                if matches!(decode_request(row), Request::Job(job) if job.change == JobChange::RunQueued) {
                    return NEXT;
                }
                pending.insert(target);
                STOP
            })
        })?;
        Ok(Self(pending))
    }

    /// A job and a run with the same number are not told apart, which at worst delays a run by a cycle.
    pub fn contains(&self, jobid: Option<JobId>, first_runid: RunId) -> bool {
        self.0.contains(&first_runid.0) || jobid.is_some_and(|jobid| self.0.contains(&jobid.0))
    }
}

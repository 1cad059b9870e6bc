//! Adding runs to the queue, with their history rows.

use chime_core::{Options, RunId};

use super::history::HistoryWriter;
use crate::model::run::{ConnectionTarget, NewJobRun, ReadyRun, is_logged_from_start};
use crate::pg::Result;
use crate::store::run_queue;

/// The caller must have the scheduler run admission for the jobs of `runs`.
pub fn enqueue_job_runs(history: &HistoryWriter, runs: &[NewJobRun]) -> Result<()> {
    if runs.is_empty() {
        return Ok(());
    }
    run_queue::insert_job_runs(runs)?;
    let logged_runs = runs.iter().filter(|run| run.is_logged_from_start);
    history.insert_rows(&Vec::from_iter(logged_runs.map(|run| run.runid)))
}

/// Queues a submitted run or a manual retry. `options` are the parsed options of `run`.
pub fn enqueue_run(
    history: &HistoryWriter,
    run: &ReadyRun,
    options: &Options,
    flow_runid: RunId,
    target: &ConnectionTarget,
) -> Result<()> {
    run_queue::insert_run(run, flow_runid, target)?;
    match is_logged_from_start(options) {
        true => history.insert_rows(&[run.runid]),
        false => Ok(()),
    }
}

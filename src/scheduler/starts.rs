//! Phase: recording that runs have started or are about to, and that they are about to act outside
//! the database.

use chime_dispatch::RunStart;

use super::context::CycleContext;
use crate::pg::{Result, xact};
use crate::store::{job_state, run_queue};

/// Returns the starts that this transaction's commit makes durable.
pub fn record_starts(context: &CycleContext) -> Result<Vec<RunStart>> {
    let starts = context
        .scheduler
        .with_view(|view| view.list_unpersisted_starts());
    if starts.is_empty() {
        return Ok(starts);
    }
    // A crash must not undo the record of a start, since the run may act outside the database.
    xact::force_synchronous_commit();
    run_queue::start_runs(&starts)?;
    let external_runids = Vec::from_iter(
        starts
            .iter()
            .filter(|start| start.has_external_effect)
            .map(|start| start.runid),
    );
    if !external_runids.is_empty() {
        job_state::mark_external_commands(&external_runids)?;
    }
    context
        .get_history_writer()
        .sync_from_queue(Vec::from_iter(starts.iter().map(|start| start.runid)))?;
    Ok(starts)
}

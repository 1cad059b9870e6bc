//! What every phase of a cycle may use.

use std::collections::HashMap;

use chime_core::{DurationMicros, RunId};

use crate::ipc::shared_state::SchedulerHandle;
use crate::service::history::HistoryWriter;
use crate::store::installation::Installation;

/// How many jobs, requests or delayed runs one cycle handles.
pub const BATCH_SIZE: usize = 512;
/// How soon a scheduler tries again for something that is locked.
pub const LOCK_RETRY_DELAY: DurationMicros = DurationMicros::from_millis(100);

#[derive(Clone, Copy)]
pub struct CycleContext {
    pub installation: Installation,
    pub scheduler: SchedulerHandle,
    /// Whether a recent cycle has met a lock.
    pub expects_locks: bool,
}

impl CycleContext {
    pub fn get_history_writer(&self) -> HistoryWriter {
        HistoryWriter {
            installation: self.installation,
            scheduler: Some(self.scheduler),
            expects_locks: self.expects_locks,
        }
    }

    /// Returns the runs that are pending, executing or completed in shared memory, each with its size.
    pub fn list_dispatched_runs(&self) -> HashMap<RunId, usize> {
        HashMap::from_iter(
            self.scheduler
                .with_view(|view| view.list_dispatched_runs(self.installation.get_id())),
        )
    }
}

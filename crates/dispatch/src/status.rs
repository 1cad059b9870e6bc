//! A read-only summary of the shared state, for `cron.health()` and the launcher's warnings.

use chime_core::DurationMicros;

use crate::slot::WorkerSlot;
use crate::state::SharedState;

/// A snapshot of the launcher and the worker slots.
#[derive(Clone, Copy, Debug)]
pub struct Status {
    /// `None` while no launcher is running.
    pub launcher_pid: Option<i32>,
    /// `Limits::slot_count` of the last allocation.
    pub slot_count: usize,
    pub used_slot_count: usize,
    /// How long `max_worker_processes` has been delaying runs, if it is.
    pub slots_exhausted_for: Option<DurationMicros>,
    pub has_quarantined_run: bool,
}

impl SharedState<'_> {
    pub(crate) fn get_status(&self) -> Status {
        Status {
            launcher_pid: self.control.launcher.map(|process| process.pid),
            slot_count: self.control.slot_count,
            used_slot_count: self.count_workers(WorkerSlot::is_alive),
            slots_exhausted_for: self
                .control
                .slots_exhausted_since
                .map(|since| self.now - since),
            has_quarantined_run: self.control.quarantine.is_some(),
        }
    }
}

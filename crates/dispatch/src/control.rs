//! The shared data that belongs to no single slot or queue.
//!
//! Any process posts requests for the launcher here. The launcher consumes them, and publishes the
//! result of its last slot allocation for the workers to read.

use chime_core::MonotonicTime;

use crate::ids::DatabaseId;
use crate::shared_vec::SharedVec;
use crate::slot::Process;

const MAX_WAKEUP_REQUESTS: usize = 128;
const MAX_TRIGGER_DISABLED_DATABASES: usize = 32;

/// The single control structure. The default value is the state at server start.
#[derive(Debug, Default)]
pub struct ControlData {
    pub(crate) launcher: Option<Process>,
    /// When the launcher next runs if no process wakes it.
    pub(crate) launcher_next_wakeup: MonotonicTime,
    /// Wake times of databases that have no scheduler, until the launcher drains them.
    pub(crate) wakeup_requests: SharedVec<(DatabaseId, MonotonicTime), MAX_WAKEUP_REQUESTS>,
    /// Whether the scheduler of every database must run a cycle.
    pub(crate) is_wake_all_requested: bool,
    /// Whether the launcher must read the list of databases again.
    pub(crate) have_databases_changed: bool,
    /// The lowest executor count among the queues for which the launcher found no slot.
    pub(crate) min_starved_executor_count: Option<usize>,
    /// Since when `max_worker_processes` has delayed runs.
    pub(crate) slots_exhausted_since: Option<MonotonicTime>,
    /// `Limits::slot_count` of the last allocation.
    pub(crate) slot_count: usize,
    pub(crate) quarantine: Option<Quarantine>,
    /// The time after which no quarantine pauses ordinary tasks. The first quarantine sets it.
    pub(crate) dispatch_pause_deadline: Option<MonotonicTime>,
    /// The databases whose user triggers stalled or terminated the scheduler, each with the time until
    /// which the scheduler skips those triggers.
    pub(crate) triggers_disabled_until:
        SharedVec<(DatabaseId, MonotonicTime), MAX_TRIGGER_DISABLED_DATABASES>,
}

/// The quarantined task that is executing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quarantine {
    pub(crate) slot: usize,
    pub(crate) started_at: MonotonicTime,
    /// Until this time no ordinary task starts.
    pub(crate) dispatch_paused_until: MonotonicTime,
}

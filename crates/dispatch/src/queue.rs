//! A dispatch queue: the pending and completed tasks of one [`QueueKey`].
//!
//! A scheduler or a backend adds to `pending`. An executor moves a task from `pending` to its slot and
//! then to `completed`, from which the scheduler removes it. A queue that has no task and no executor
//! may be reassigned to another key.

use chime_core::MonotonicTime;

use crate::ids::{DatabaseId, InstallationId, RoleId};
use crate::shared_vec::SharedVec;
use crate::task::{CompletedTask, Task};

/// The maximum number of pending, active and completed tasks of a queue in total, so that completing a
/// task cannot overflow. It is enough to keep the executors busy through a scheduler's longest cycle.
pub const QUEUE_CAPACITY: usize = 2_048;

/// Identifies a queue: where its runs are recorded, and how its executors connect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueKey {
    /// The database whose catalog holds the runs.
    pub catalog_database: DatabaseId,
    pub installation_id: InstallationId,
    /// The database in which the commands execute.
    pub target_database: DatabaseId,
    pub role: RoleId,
}

/// One dispatch queue. The default value is an unassigned queue.
#[derive(Debug, Default)]
pub struct DispatchQueue {
    pub(crate) key: Option<QueueKey>,
    /// How many executors the runs that are about to be due could use. Valid until `prestart_until`.
    pub(crate) prestart_count: usize,
    pub(crate) prestart_until: MonotonicTime,
    /// Until this time the queue keeps its key, because the scheduler is fetching runs for it.
    pub(crate) pinned_until: MonotonicTime,
    /// When the queue was assigned, or an executor last took a task from it.
    pub(crate) last_served_at: MonotonicTime,
    /// Sorted so that the next task to start is last.
    pub(crate) pending: SharedVec<Task, QUEUE_CAPACITY>,
    pub(crate) completed: SharedVec<CompletedTask, QUEUE_CAPACITY>,
}

impl DispatchQueue {
    pub(crate) fn has_catalog_database(&self, database: DatabaseId) -> bool {
        self.key.is_some_and(|key| key.catalog_database == database)
    }

    pub(crate) fn get_installation_id(&self) -> Option<InstallationId> {
        self.key.map(|key| key.installation_id)
    }

    /// Returns `prestart_count`, or 0 if the prestart request has expired at `now`.
    pub(crate) fn get_prestart_count(&self, now: MonotonicTime) -> usize {
        if now < self.prestart_until {
            self.prestart_count
        } else {
            0
        }
    }

    pub(crate) fn clear_prestart(&mut self) {
        self.prestart_count = 0;
        self.prestart_until = MonotonicTime::ZERO;
    }
}

//! A worker slot: the shared record of one scheduler or executor.
//!
//! ```text
//! Free --allocate_slots--> Starting --> Busy <--> Idle --handle_exit--> Exited --free_slot--> Free
//! ```
//!
//! Only the launcher assigns and frees a slot. The worker attaches to the slot and makes the
//! transitions in between; it may exit in any state.

use chime_core::MonotonicTime;

use crate::ids::DatabaseId;
use crate::task::Task;

/// Identifies a server process for signals and wakeups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: i32,
    /// The index of the process's PGPROC entry, which holds its latch.
    pub proc_number: u32,
}

/// What the launcher has allocated a slot for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SlotAssignment {
    #[default]
    Free,
    /// The scheduler of this database.
    Scheduler(DatabaseId),
    /// An executor of the queue at this index of `SharedState::queues`.
    Executor(usize),
}

impl SlotAssignment {
    pub(crate) fn is_executor(self) -> bool {
        matches!(self, Self::Executor(_))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum WorkerState {
    /// The worker has not polled for its first action.
    #[default]
    Starting,
    Idle,
    Busy,
    Exited,
}

/// The task that an executor is running.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ActiveTask {
    pub(crate) task: Task,
    /// Whether the scheduler has committed the start to the catalog.
    pub(crate) is_start_persisted: bool,
    pub(crate) external_effect: ExternalEffect,
}

/// The progress of a task's request to act outside the database, which the catalog must record first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExternalEffect {
    None,
    Requested,
    Persisted,
}

/// One worker slot. The default value is a free slot.
#[derive(Clone, Copy, Debug, Default)]
pub struct WorkerSlot {
    pub(crate) assignment: SlotAssignment,
    /// Incremented when the slot is freed, so that a process that starts late cannot attach.
    pub(crate) generation: u32,
    /// `None` until the process attaches.
    pub(crate) process: Option<Process>,
    pub(crate) state: WorkerState,
    /// When the worker left `Starting`, or when an executor last started a task after a long idle time.
    pub(crate) time_slice_start: MonotonicTime,
    /// When the worker entered `state`, or when an executor started `active_task`.
    pub(crate) state_since: MonotonicTime,
    pub(crate) is_exit_requested: bool,
    pub(crate) active_task: Option<ActiveTask>,
    /// When a scheduler must run its next cycle.
    pub(crate) next_cycle_at: MonotonicTime,
    /// When an idle scheduler next reads `next_cycle_at` if no process wakes it.
    pub(crate) next_poll_at: MonotonicTime,
    /// When the launcher must cancel the worker's user code, or force a cancel that is already pending.
    pub(crate) deadline: MonotonicTime,
}

impl WorkerSlot {
    /// Whether the slot is assigned and its worker has not exited.
    pub(crate) fn is_alive(&self) -> bool {
        self.assignment != SlotAssignment::Free && self.state != WorkerState::Exited
    }

    /// Whether the worker is alive and has no exit request.
    pub(crate) fn is_active(&self) -> bool {
        self.is_alive() && !self.is_exit_requested
    }

    pub(crate) fn is_executor(&self) -> bool {
        self.assignment.is_executor()
    }

    pub(crate) fn has_task(&self) -> bool {
        self.active_task.is_some()
    }

    /// Enters `state` at `now`. The first transition starts the worker's time slice.
    pub(crate) fn set_state(&mut self, state: WorkerState, now: MonotonicTime) {
        if self.state == WorkerState::Starting {
            self.time_slice_start = now;
        }
        if self.state != state {
            self.state = state;
            self.state_since = now;
        }
    }
}

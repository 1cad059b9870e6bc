//! The state that the launcher, the schedulers, the executors and ordinary backends share.
//!
//! ```text
//! scheduler --enqueue_tasks--> queue.pending --poll_action--> executor's slot
//!     ^                                                             |
//!     +------list_completions------ queue.completed <--complete_task+
//! ```
//!
//! A dispatch queue serves one (target database, role) pair of one scheduler. From `enqueue_tasks`
//! until the scheduler has committed the result and called `acknowledge_completions`, a run is in
//! exactly one of a `pending` list, an executor's slot and a `completed` list. An executor that exits
//! completes its task first, and one that is killed makes the server reset all shared memory. So a
//! queued run that is absent from the shared state is not executing. This invariant prevents double
//! execution, and it lets a scheduler exit at any time: its successor reads the same state.
//!
//! One lock covers the whole state. The caller acquires it, builds a [`SharedState`] and uses the view
//! for its kind of process: [`LauncherView`], [`SchedulerView`], [`ExecutorView`] or [`BackendView`].
//! The views only change plain data. They record in [`DeferredActions`] which processes to signal and
//! which payloads to free after the lock is released.

#![forbid(unsafe_code)]

mod allocation;
mod cancel_flag;
mod control;
mod deadline;
mod ids;
mod lifecycle;
mod quarantine;
mod queue;
mod queue_operations;
mod shared_vec;
mod slot;
mod state;
mod status;
mod task;
mod teardown;
#[cfg(test)]
mod tests;
mod timing;
mod view;
mod wakeup;

pub use allocation::{Allocation, Limits};
pub use cancel_flag::{CancelFlag, CancelReason};
pub use control::ControlData;
pub use ids::{DatabaseId, InstallationId, RoleId};
pub use lifecycle::WorkerAssignment;
pub use queue::{DispatchQueue, QUEUE_CAPACITY, QueueKey};
pub use slot::{Process, SlotAssignment, WorkerSlot};
pub use state::{DeferredActions, SharedState};
pub use status::Status;
pub use task::{CompletedTask, PayloadHandle, Task};
pub use timing::PRESTART_LEAD_TIME;
pub use view::{
    BackendView, ExecutorAction, ExecutorView, LauncherView, RunStart, SchedulerAction,
    SchedulerView,
};

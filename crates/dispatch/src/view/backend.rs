//! The operations of an ordinary backend.
//!
//! A backend requests wakeups and worker exits after its transaction commits. To dispatch a submitted
//! run directly, it calls `reserve_executor` before the commit and `end_reservation` after the commit
//! or abort. The task is thus in the shared state before its row is visible, so the scheduler never
//! dispatches the run a second time.

use chime_core::RunId;

use crate::ids::DatabaseId;
use crate::queue::{QUEUE_CAPACITY, QueueKey};
use crate::slot::WorkerState;
use crate::state::SharedState;
use crate::status::Status;
use crate::task::Task;

/// The shared state as any backend may use it.
pub struct BackendView<'view, 'state> {
    state: &'view mut SharedState<'state>,
}

impl<'state> SharedState<'state> {
    pub fn as_backend(&mut self) -> BackendView<'_, 'state> {
        BackendView { state: self }
    }
}

impl BackendView<'_, '_> {
    /// Makes the scheduler of `database` run a cycle now, starting the scheduler if necessary.
    pub fn request_wakeup(&mut self, database: DatabaseId) {
        self.state.request_wakeup(database, self.state.now);
    }

    /// Makes the scheduler of every database run a cycle now.
    pub fn wake_all_schedulers(&mut self) {
        self.state.wake_all_schedulers();
    }

    /// Makes the launcher read the list of databases again.
    pub fn mark_databases_changed(&mut self) {
        self.state.control.have_databases_changed = true;
        self.state.wake_launcher();
    }

    /// Asks the workers connected to `database`, or all workers if it is `None`, to exit after their
    /// current task or cycle.
    pub fn request_workers_exit(&mut self, database: Option<DatabaseId>) {
        for slot in 0..self.state.workers.len() {
            if database.is_none() || self.state.get_connected_database(slot) == database {
                self.state.request_exit(slot);
            }
        }
    }

    /// Whether a worker that has an exit request and no task is still connected to `database`.
    pub fn has_exiting_workers(&self, database: DatabaseId) -> bool {
        self.state.workers.iter().enumerate().any(|(slot, worker)| {
            worker.is_exit_requested
                && !worker.has_task()
                && worker.state != WorkerState::Starting
                && self.state.get_connected_database(slot) == Some(database)
        })
    }

    /// Adds `task` to the queue for `key` as a reserved task, which no executor starts before
    /// `end_reservation`. Returns false, and frees the payload, if the queue has no spare idle executor
    /// or is full.
    pub fn reserve_executor(&mut self, key: QueueKey, task: Task) -> bool {
        let state = &mut *self.state;
        let queue_index = state.find_queue(key).filter(|&index| {
            state.queues[index].pending.len() < state.iter_idle_executors(index).count()
                && state.count_tasks(index) < QUEUE_CAPACITY
        });
        let Some(queue_index) = queue_index else {
            state.deferred.free.push(task.payload);
            return false;
        };
        state.insert_pending_tasks(
            queue_index,
            vec![Task {
                is_reserved: true,
                ..task
            }],
        );
        true
    }

    /// Makes the reserved task `runid` startable if `is_committed`, and removes it otherwise. Returns
    /// false if the queue for `key` no longer holds that task.
    pub fn end_reservation(&mut self, key: QueueKey, runid: RunId, is_committed: bool) -> bool {
        let is_reserved_task = |task: &Task| task.is_reserved && task.runid == runid;
        let Some(queue_index) = self.state.find_queue(key) else {
            return false;
        };
        let pending = &mut self.state.queues[queue_index].pending;
        let Some(task) = pending.iter_mut().find(|task| is_reserved_task(task)) else {
            return false;
        };
        if is_committed {
            task.is_reserved = false;
            self.state.wake_executors(queue_index);
        } else {
            self.state
                .remove_pending_tasks(queue_index, is_reserved_task);
        }
        true
    }

    pub fn get_status(&self) -> Status {
        self.state.get_status()
    }
}

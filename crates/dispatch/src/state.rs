//! The locked shared state, and read-only lookups across its slots and queues.
//!
//! The caller builds a [`SharedState`] after it acquires the lock, and performs the
//! [`DeferredActions`] after it releases the lock. Throughout this crate, `slot` is an index of
//! `workers` and `cancel_flags`, and `queue_index` is an index of `queues`.

use chime_core::{MonotonicTime, RunId};

use crate::cancel_flag::CancelFlag;
use crate::control::ControlData;
use crate::ids::DatabaseId;
use crate::queue::{DispatchQueue, QueueKey};
use crate::slot::{ActiveTask, Process, SlotAssignment, WorkerSlot, WorkerState};
use crate::task::PayloadHandle;

/// What the caller must do after it releases the lock.
#[derive(Debug, Default)]
pub struct DeferredActions {
    /// Processes whose latch must be set.
    pub wake: Vec<Process>,
    /// Processes that must be signaled because their [`CancelFlag`] has changed.
    pub interrupt: Vec<Process>,
    /// Processes that have ignored a cancel request, and whose child programs must be killed.
    pub kill_programs: Vec<Process>,
    /// Payloads that the shared state no longer references.
    pub free: Vec<PayloadHandle>,
}

/// Exclusive access to the shared state for the duration of one lock acquisition.
pub struct SharedState<'a> {
    pub control: &'a mut ControlData,
    pub workers: &'a mut [WorkerSlot],
    /// One flag for each element of `workers`.
    pub cancel_flags: &'a [CancelFlag],
    pub queues: &'a mut [DispatchQueue],
    /// The time at which the lock was acquired.
    pub now: MonotonicTime,
    pub deferred: DeferredActions,
}

impl SharedState<'_> {
    pub(crate) fn count_workers(&self, predicate: impl Fn(&WorkerSlot) -> bool) -> usize {
        self.workers
            .iter()
            .filter(|worker| predicate(worker))
            .count()
    }

    /// Returns the database that the worker in `slot` connects to.
    pub(crate) fn get_connected_database(&self, slot: usize) -> Option<DatabaseId> {
        match self.workers[slot].assignment {
            SlotAssignment::Free => None,
            SlotAssignment::Scheduler(database) => Some(database),
            SlotAssignment::Executor(queue_index) => {
                self.queues[queue_index].key.map(|key| key.target_database)
            }
        }
    }

    /// Iterates over the slots assigned to the queue at `queue_index`, in any state.
    pub(crate) fn iter_executors(
        &self,
        queue_index: usize,
    ) -> impl Iterator<Item = (usize, &WorkerSlot)> {
        let assignment = SlotAssignment::Executor(queue_index);
        let slots = self.workers.iter().enumerate();
        slots.filter(move |(_, worker)| worker.assignment == assignment)
    }

    /// Iterates over the executors of the queue that are alive and have no exit request.
    pub(crate) fn iter_active_executors(
        &self,
        queue_index: usize,
    ) -> impl Iterator<Item = &WorkerSlot> {
        let workers = self.iter_executors(queue_index).map(|(_, worker)| worker);
        workers.filter(|worker| worker.is_active())
    }

    /// Iterates over the slots of the queue's idle executors that have no exit request.
    pub(crate) fn iter_idle_executors(&self, queue_index: usize) -> impl Iterator<Item = usize> {
        self.iter_executors(queue_index)
            .filter_map(|(slot, worker)| {
                (worker.state == WorkerState::Idle && !worker.is_exit_requested).then_some(slot)
            })
    }

    pub(crate) fn find_queue(&self, key: QueueKey) -> Option<usize> {
        self.queues.iter().position(|queue| queue.key == Some(key))
    }

    /// Returns the indexes of the queues of `catalog_database`.
    pub(crate) fn list_queues(&self, catalog_database: DatabaseId) -> Vec<usize> {
        (0..self.queues.len())
            .filter(|&index| self.queues[index].has_catalog_database(catalog_database))
            .collect()
    }

    /// Iterates over the run id and payload size of the queue's pending, active and completed tasks.
    /// The size of a completed task is 0.
    pub(crate) fn iter_dispatched_runs(
        &self,
        queue_index: usize,
    ) -> impl Iterator<Item = (RunId, usize)> {
        let queue = &self.queues[queue_index];
        let active = (self.iter_executors(queue_index))
            .filter_map(|(_, worker)| worker.active_task.as_ref())
            .map(|active| &active.task);
        let incomplete = queue.pending.iter().chain(active);
        let completed = queue.completed.iter().map(|task| (task.runid, 0));
        (incomplete.map(|task| (task.runid, task.size))).chain(completed)
    }

    /// Counts the pending, active and completed tasks of the queue at `queue_index`.
    pub(crate) fn count_tasks(&self, queue_index: usize) -> usize {
        self.iter_dispatched_runs(queue_index).count()
    }

    /// Returns the active tasks of `catalog_database`, each with its executor's slot.
    pub(crate) fn list_active_tasks(
        &self,
        catalog_database: DatabaseId,
    ) -> Vec<(usize, ActiveTask)> {
        let slots = self.workers.iter().enumerate();
        let tasks = slots.filter_map(|(slot, worker)| match worker.assignment {
            SlotAssignment::Executor(index)
                if self.queues[index].has_catalog_database(catalog_database) =>
            {
                Some((slot, worker.active_task?))
            }
            _ => None,
        });
        tasks.collect()
    }
}

//! The start and the exit of a worker, whichever its kind.
//!
//! The launcher passes a slot and its generation to each process that it starts, and the process calls
//! `attach_worker` first. An exit request is cooperative: the worker finishes its task or cycle, and
//! its next `poll_action` returns `Exit`.

use crate::ids::DatabaseId;
use crate::queue::QueueKey;
use crate::slot::{Process, SlotAssignment, WorkerState};
use crate::state::SharedState;

/// What a new worker must run as.
#[derive(Clone, Copy, Debug)]
pub enum WorkerAssignment {
    Scheduler(DatabaseId),
    Executor(QueueKey),
}

impl SharedState<'_> {
    /// Registers `process` as the worker in `slot`. Returns `None` if the launcher has reclaimed the
    /// slot since it issued `generation`; the process must then exit.
    pub fn attach_worker(
        &mut self,
        slot: usize,
        generation: u32,
        process: Process,
    ) -> Option<WorkerAssignment> {
        let worker = (self.workers.get_mut(slot))
            .filter(|worker| worker.generation == generation && worker.is_alive())?;
        worker.process = Some(process);
        match worker.assignment {
            SlotAssignment::Free => None,
            SlotAssignment::Scheduler(database) => Some(WorkerAssignment::Scheduler(database)),
            SlotAssignment::Executor(queue_index) => {
                self.queues[queue_index].key.map(WorkerAssignment::Executor)
            }
        }
    }

    pub(crate) fn set_worker_state(&mut self, slot: usize, state: WorkerState) {
        self.workers[slot].set_state(state, self.now);
    }

    /// Asks the worker in `slot`, if it is active, to exit after its current task or cycle.
    pub(crate) fn request_exit(&mut self, slot: usize) {
        if self.workers[slot].is_active() {
            self.workers[slot].is_exit_requested = true;
            self.wake_worker(slot);
        }
    }
}

//! Waking the launcher, the schedulers and the executors.
//!
//! A wakeup request for a database that has a scheduler slot lowers that slot's `next_cycle_at`. Any
//! other request goes to the launcher, which starts a scheduler. If the request list overflows, the
//! launcher wakes every database, so no request is lost.

use chime_core::MonotonicTime;

use crate::ids::DatabaseId;
use crate::slot::{SlotAssignment, WorkerState};
use crate::state::SharedState;

impl SharedState<'_> {
    pub(crate) fn wake_worker(&mut self, slot: usize) {
        self.deferred.wake.extend(self.workers[slot].process);
    }

    pub(crate) fn wake_launcher(&mut self) {
        self.deferred.wake.extend(self.control.launcher);
    }

    /// Makes the scheduler of `database` run a cycle no later than `wake_at`.
    pub(crate) fn request_wakeup(&mut self, database: DatabaseId, wake_at: MonotonicTime) {
        let assignment = SlotAssignment::Scheduler(database);
        if let Some(slot) = self
            .workers
            .iter()
            .position(|worker| worker.assignment == assignment)
        {
            let worker = &mut self.workers[slot];
            if wake_at < worker.next_cycle_at {
                worker.next_cycle_at = wake_at;
                if worker.state == WorkerState::Idle && wake_at < worker.next_poll_at {
                    self.wake_worker(slot);
                }
            }
            return;
        }
        let requests = &mut self.control.wakeup_requests;
        match requests.iter_mut().find(|(id, _)| *id == database) {
            Some((_, requested_at)) => *requested_at = wake_at.min(*requested_at),
            None => {
                self.control.is_wake_all_requested |=
                    requests.try_push((database, wake_at)).is_err()
            }
        }
        self.wake_launcher();
    }

    /// Makes the scheduler that owns the queue at `queue_index` run a cycle no later than `wake_at`.
    pub(crate) fn request_queue_owner_wakeup(
        &mut self,
        queue_index: usize,
        wake_at: MonotonicTime,
    ) {
        if let Some(key) = self.queues[queue_index].key {
            self.request_wakeup(key.catalog_database, wake_at);
        }
    }

    pub(crate) fn wake_all_schedulers(&mut self) {
        self.control.is_wake_all_requested = true;
        self.wake_launcher();
    }

    /// Wakes one idle executor for each pending task of the queue at `queue_index`, and the launcher
    /// if there are too few.
    pub(crate) fn wake_executors(&mut self, queue_index: usize) {
        let pending_count = self.queues[queue_index].pending.len();
        let idle_slots: Vec<usize> = self
            .iter_idle_executors(queue_index)
            .take(pending_count)
            .collect();
        if idle_slots.len() < pending_count {
            self.wake_launcher();
        }
        for slot in idle_slots {
            self.wake_worker(slot);
        }
    }
}

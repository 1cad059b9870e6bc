//! Choosing the workers that must give up their slots.
//!
//! An eviction is an exit request, so it never interrupts a task or a cycle, and the slot becomes free
//! only in a later allocation pass. Idle executors are evicted first, then schedulers that have no
//! tasks, then schedulers whose time slice has expired.

use std::cmp::Reverse;

use chime_core::{DurationMicros, MonotonicTime};

use crate::slot::{SlotAssignment, WorkerSlot, WorkerState};
use crate::state::SharedState;
use crate::timing::TIME_SLICE;

/// The worker with the lowest value is evicted first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum EvictionCost {
    IdleExecutor {
        idle_time: Reverse<DurationMicros>,
    },
    IdleScheduler {
        next_cycle_at: Reverse<MonotonicTime>,
    },
    PreemptedScheduler {
        time_slice_start: MonotonicTime,
    },
}

impl SharedState<'_> {
    /// Asks the active executors in excess of `max_executors` to exit, those without a task first.
    pub(super) fn evict_excess_executors(&mut self, max_executors: usize) {
        let mut slots: Vec<usize> = (0..self.workers.len())
            .filter(|&slot| self.workers[slot].is_executor() && self.workers[slot].is_active())
            .collect();
        slots.sort_by_key(|&slot| self.workers[slot].has_task());
        for &slot in &slots[..slots.len().saturating_sub(max_executors)] {
            self.request_exit(slot);
        }
    }

    /// Evicts the cheapest worker that matches `predicate`, for a requester that has `worker_count`
    /// workers. Returns false if no worker may be evicted.
    pub(super) fn evict_worker(
        &mut self,
        worker_count: usize,
        predicate: impl Fn(&WorkerSlot) -> bool,
    ) -> bool {
        let candidates = (0..self.workers.len())
            .filter(|&slot| predicate(&self.workers[slot]))
            .filter_map(|slot| Some((self.compute_eviction_cost(slot, worker_count)?, slot)));
        let Some((_, slot)) = candidates.min() else {
            return false;
        };
        self.request_exit(slot);
        true
    }

    /// Returns the eviction cost of `slot`, or `None` if a requester with `worker_count` workers may
    /// not evict it.
    fn compute_eviction_cost(&self, slot: usize, worker_count: usize) -> Option<EvictionCost> {
        let worker = &self.workers[slot];
        if !worker.is_active() || worker.state == WorkerState::Starting {
            return None;
        }
        let is_idle = worker.state == WorkerState::Idle;
        match worker.assignment {
            SlotAssignment::Free => None,
            SlotAssignment::Executor(queue_index) => {
                // An executor that has been idle for less than a time slice may be between two batches.
                let idle_time = self.now - worker.state_since;
                let is_evictable = is_idle
                    && self.count_unblocked_tasks(queue_index) == 0
                    && (worker_count == 0 || idle_time > TIME_SLICE);
                is_evictable.then_some(EvictionCost::IdleExecutor {
                    idle_time: Reverse(idle_time),
                })
            }
            SlotAssignment::Scheduler(database) => {
                let is_empty = |queue_index| self.count_tasks(queue_index) == 0;
                if is_idle && self.list_queues(database).into_iter().all(is_empty) {
                    let next_cycle_at = Reverse(worker.next_cycle_at);
                    return Some(EvictionCost::IdleScheduler { next_cycle_at });
                }
                let time_slice_start = worker.time_slice_start;
                let is_evictable = worker_count == 0 && self.now - time_slice_start > TIME_SLICE;
                is_evictable.then_some(EvictionCost::PreemptedScheduler { time_slice_start })
            }
        }
    }
}

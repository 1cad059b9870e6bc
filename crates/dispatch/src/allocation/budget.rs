//! How many more workers of each kind one allocation pass may start.
//!
//! Executors may use all slots but one, which remains for the schedulers that record and cancel their
//! runs. Schedulers may use half of the slots. A single slot serves both kinds alternately.

use crate::slot::{SlotAssignment, WorkerSlot};
use crate::state::SharedState;

/// The bounds of one allocation pass.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The number of slots for schedulers and executors together.
    pub slot_count: usize,
    /// The maximum number of executors.
    pub max_running_jobs: usize,
    /// False while the server is failing to start processes.
    pub may_start_workers: bool,
}

/// The capacity that remains during one allocation pass.
pub(super) struct SlotBudget {
    /// The slots in which a worker can start now.
    pub(super) free_slot_count: usize,
    /// The slots that become usable without an eviction, such as those of exiting workers.
    pub(super) releasing_slot_count: usize,
    pub(super) executor_quota: usize,
    scheduler_quota: usize,
    /// Whether `slot_count` rather than `max_running_jobs` determines `executor_quota`.
    pub(super) is_limited_by_slots: bool,
}

impl SlotBudget {
    /// Returns the remaining quota for the kind of worker that `assignment` names.
    pub(super) fn quota_mut(&mut self, assignment: SlotAssignment) -> &mut usize {
        if assignment.is_executor() {
            &mut self.executor_quota
        } else {
            &mut self.scheduler_quota
        }
    }
}

impl SharedState<'_> {
    /// Asks the executors that exceed `limits` to exit, and returns the remaining capacity.
    pub(super) fn apply_limits(&mut self, limits: Limits) -> SlotBudget {
        let slot_count = limits.slot_count.min(self.workers.len());
        let executor_slot_count = if slot_count > 1 {
            slot_count - 1
        } else {
            slot_count
        };
        let max_executors = executor_slot_count.min(limits.max_running_jobs);
        let max_schedulers = (slot_count / 2).max(1);
        self.evict_excess_executors(max_executors);

        // An executor with an exit request occupies its slot until its task ends.
        let is_occupied = |worker: &WorkerSlot| worker.is_active() || worker.has_task();
        let executor_count =
            self.count_workers(|worker| worker.is_executor() && is_occupied(worker));
        let scheduler_count =
            self.count_workers(|worker| !worker.is_executor() && is_occupied(worker));
        let assigned_count = self.count_workers(|worker| worker.assignment != SlotAssignment::Free);
        let free_slot_count = if limits.may_start_workers {
            slot_count.saturating_sub(assigned_count)
        } else {
            0
        };
        SlotBudget {
            free_slot_count,
            releasing_slot_count: slot_count.saturating_sub(executor_count + scheduler_count)
                - free_slot_count,
            executor_quota: max_executors.saturating_sub(executor_count),
            scheduler_quota: max_schedulers.saturating_sub(scheduler_count),
            is_limited_by_slots: executor_slot_count < limits.max_running_jobs,
        }
    }
}

//! One allocation pass, which matches the demand with the budget.
//!
//! Slots go first to the queues that have pending tasks and no executor, then to the schedulers that
//! are due, then to additional executors. A request that finds no free slot evicts a worker. If that
//! fails too, the pass publishes `min_starved_executor_count`, and a busy executor yields its slot.
//! Prestart requests come last and use free slots only.

use std::collections::HashMap;

use chime_core::MonotonicTime;

use super::budget::{Limits, SlotBudget};
use super::demand::{ALLOCATION_RETRY_INTERVAL, ExecutorRequest};
use crate::ids::DatabaseId;
use crate::slot::{SlotAssignment, WorkerSlot};
use crate::state::SharedState;

/// The result of one allocation pass.
#[derive(Debug, Default)]
pub struct Allocation {
    /// The slot, generation and assignment of each worker that the launcher must start.
    pub workers_to_start: Vec<(usize, u32, SlotAssignment)>,
    /// When the launcher must run again if no process wakes it.
    pub next_wakeup: MonotonicTime,
}

impl SharedState<'_> {
    /// Allocates slots within `limits`, and resets the entry in `wake_times` of each database that gets
    /// a scheduler. `Allocation::next_wakeup` is at most `max_wakeup`.
    pub(crate) fn allocate_slots(
        &mut self,
        wake_times: &mut HashMap<DatabaseId, MonotonicTime>,
        limits: Limits,
        max_wakeup: MonotonicTime,
    ) -> Allocation {
        let mut allocation = Allocation {
            workers_to_start: Vec::new(),
            next_wakeup: max_wakeup,
        };
        let mut budget = self.apply_limits(limits);
        let schedulers = self.compute_scheduler_demand(wake_times, &mut allocation.next_wakeup);
        let executors = self.compute_executor_demand(&mut allocation.next_wakeup);

        let (first_executors, additional_executors) =
            executors.split_at(executors.partition_point(|request| request.executor_count == 0));
        let to_slot_request = |request: &ExecutorRequest| {
            (
                SlotAssignment::Executor(request.queue_index),
                request.executor_count,
            )
        };
        let due_schedulers = schedulers.due.into_iter().map(SlotAssignment::Scheduler);
        let requests = (first_executors.iter().map(to_slot_request))
            .chain(due_schedulers.map(|assignment| (assignment, 0)))
            .chain(additional_executors.iter().map(to_slot_request));

        let (mut min_starved_executor_count, mut are_slots_exhausted) = (None, false);
        for (assignment, worker_count) in requests {
            if self.try_assign_slot(assignment, &mut budget, &mut allocation) {
                continue;
            }
            allocation.next_wakeup = allocation
                .next_wakeup
                .min(self.now + ALLOCATION_RETRY_INTERVAL);
            let is_executor = assignment.is_executor();
            are_slots_exhausted |=
                !is_executor || budget.executor_quota > 0 || budget.is_limited_by_slots;
            if !self.try_reclaim_slot(assignment, worker_count, &mut budget) && is_executor {
                min_starved_executor_count.get_or_insert(worker_count);
            }
        }
        let upcoming_schedulers = schedulers
            .upcoming
            .into_iter()
            .map(SlotAssignment::Scheduler);
        for assignment in upcoming_schedulers.chain(self.compute_prestart_demand()) {
            self.try_assign_slot(assignment, &mut budget, &mut allocation);
        }

        for (_, _, assignment) in &allocation.workers_to_start {
            if let SlotAssignment::Scheduler(database) = assignment {
                wake_times.insert(*database, MonotonicTime::NO_DEADLINE);
            }
        }
        let control = &mut *self.control;
        control.min_starved_executor_count = min_starved_executor_count;
        control.slots_exhausted_since =
            are_slots_exhausted.then(|| control.slots_exhausted_since.unwrap_or(self.now));
        control.slot_count = limits.slot_count;
        control.launcher_next_wakeup = allocation.next_wakeup;
        allocation
    }

    /// Gives a free slot to `assignment` and adds it to `allocation`. Returns false if `budget` has no
    /// free slot or no quota for it.
    fn try_assign_slot(
        &mut self,
        assignment: SlotAssignment,
        budget: &mut SlotBudget,
        allocation: &mut Allocation,
    ) -> bool {
        let quota = *budget.quota_mut(assignment);
        let free_slot = self
            .workers
            .iter()
            .position(|worker| worker.assignment == SlotAssignment::Free);
        let (Some(slot), 1.., 1..) = (free_slot, quota, budget.free_slot_count) else {
            return false;
        };
        *budget.quota_mut(assignment) -= 1;
        budget.free_slot_count -= 1;
        let generation = self.workers[slot].generation;
        self.workers[slot] = WorkerSlot {
            assignment,
            generation,
            state_since: self.now,
            next_cycle_at: self.now,
            deadline: MonotonicTime::NO_DEADLINE,
            ..WorkerSlot::default()
        };
        allocation
            .workers_to_start
            .push((slot, generation, assignment));
        true
    }

    /// Ensures that a slot for `assignment` becomes free soon, by counting on one that is being released
    /// or by an eviction. The requester has `worker_count` workers. Returns false if neither is possible.
    fn try_reclaim_slot(
        &mut self,
        assignment: SlotAssignment,
        worker_count: usize,
        budget: &mut SlotBudget,
    ) -> bool {
        let has_quota = *budget.quota_mut(assignment) > 0;
        if has_quota && budget.releasing_slot_count > 0 {
            budget.releasing_slot_count -= 1;
            *budget.quota_mut(assignment) -= 1;
            return true;
        }
        // Without quota, only the exit of a worker of the same kind makes a slot usable.
        self.evict_worker(worker_count, |worker| {
            has_quota || worker.is_executor() == assignment.is_executor()
        })
    }
}

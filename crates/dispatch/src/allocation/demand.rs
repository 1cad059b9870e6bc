//! Which schedulers and executors are needed, in order of priority. Nothing here changes the state.
//!
//! A queue's executor count at most doubles in one pass, because a few short runs end before many
//! processes could connect. Each function that takes `next_wakeup` lowers it to the time at which its
//! result may change.

use std::collections::HashMap;

use chime_core::{DurationMicros, MonotonicTime};

use crate::ids::DatabaseId;
use crate::slot::{SlotAssignment, WorkerState};
use crate::state::SharedState;
use crate::timing::PRESTART_LEAD_TIME;

/// Enough busy executors for the commits of short runs to share WAL flushes. Beyond this total, a queue
/// gets more than one executor only while its runs are slow, since short runs would compete for CPU.
const MAX_SHORT_RUN_EXECUTORS: usize = 24;
/// A run that has executed for longer is slow.
const SLOW_RUN_THRESHOLD: DurationMicros = DurationMicros::from_millis(40);
/// How soon the launcher repeats the allocation while some demand is unmet.
pub(super) const ALLOCATION_RETRY_INTERVAL: DurationMicros = DurationMicros::from_millis(20);

/// A request for one more executor.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ExecutorRequest {
    /// How many executors the queue has before this one.
    pub(super) executor_count: usize,
    pub(super) queue_index: usize,
}

/// The databases that need a scheduler, each list in order of wake time.
pub(super) struct SchedulerDemand {
    pub(super) due: Vec<DatabaseId>,
    /// Due within `PRESTART_LEAD_TIME`.
    pub(super) upcoming: Vec<DatabaseId>,
}

impl SharedState<'_> {
    /// Returns the databases of `wake_times` that are due or upcoming.
    pub(super) fn compute_scheduler_demand(
        &self,
        wake_times: &HashMap<DatabaseId, MonotonicTime>,
        next_wakeup: &mut MonotonicTime,
    ) -> SchedulerDemand {
        let mut candidates = Vec::new();
        for (&database, &wake_at) in wake_times {
            let prestart_at = wake_at - PRESTART_LEAD_TIME;
            if prestart_at > self.now {
                *next_wakeup = prestart_at.min(*next_wakeup);
                continue;
            }
            candidates.push((wake_at, database));
            if wake_at > self.now {
                *next_wakeup = wake_at.min(*next_wakeup);
            }
        }
        candidates.sort_unstable();
        let due_count = candidates.partition_point(|&(wake_at, _)| wake_at <= self.now);
        let mut due: Vec<DatabaseId> = candidates.into_iter().map(|(_, id)| id).collect();
        let upcoming = due.split_off(due_count);
        SchedulerDemand { due, upcoming }
    }

    /// Returns one request for each executor that the pending tasks need, ordered by `executor_count`
    /// and then by the queue's `last_served_at`.
    pub(super) fn compute_executor_demand(
        &self,
        next_wakeup: &mut MonotonicTime,
    ) -> Vec<ExecutorRequest> {
        let (mut requests, mut short_run_requests) = (Vec::new(), Vec::new());
        let mut total_required = 0;
        for queue_index in 0..self.queues.len() {
            let pending_count = self.count_unblocked_tasks(queue_index);
            if pending_count == 0 {
                continue;
            }
            let (mut active_count, mut connected_count, mut busy_count, mut slow_count) =
                (0, 0, 0, 0);
            for worker in self.iter_active_executors(queue_index) {
                let is_slow = self.now - worker.state_since > SLOW_RUN_THRESHOLD;
                active_count += 1;
                connected_count += usize::from(worker.state != WorkerState::Starting);
                busy_count += usize::from(worker.has_task());
                slow_count += usize::from(worker.has_task() && is_slow);
            }
            let task_count = busy_count + pending_count;
            let required_count = task_count.min(2 * slow_count).max(1).max(active_count);
            let short_run_count = task_count.min(2 * connected_count);
            let build_request = |executor_count| ExecutorRequest {
                executor_count,
                queue_index,
            };
            requests.extend((active_count..required_count).map(build_request));
            short_run_requests.extend((required_count..short_run_count).map(build_request));
            total_required += required_count;
            if active_count < task_count {
                *next_wakeup = (self.now + ALLOCATION_RETRY_INTERVAL).min(*next_wakeup);
            }
        }
        short_run_requests.sort_unstable();
        short_run_requests.truncate(MAX_SHORT_RUN_EXECUTORS.saturating_sub(total_required));
        requests.extend(short_run_requests);
        requests.sort_by_key(|request| {
            (
                request.executor_count,
                self.queues[request.queue_index].last_served_at,
            )
        });
        requests
    }

    /// Returns one assignment for each missing executor of the prestart requests. Every queue may have
    /// one executor, and more while the total is below `MAX_SHORT_RUN_EXECUTORS`.
    pub(super) fn compute_prestart_demand(&self) -> Vec<SlotAssignment> {
        let mut requests = Vec::new();
        for (queue_index, queue) in self.queues.iter().enumerate() {
            let prestart_count = queue
                .get_prestart_count(self.now)
                .min(MAX_SHORT_RUN_EXECUTORS);
            requests.extend((0..prestart_count).map(|executor_count| ExecutorRequest {
                executor_count,
                queue_index,
            }));
        }
        requests.sort_unstable();
        let queue_count = requests.partition_point(|request| request.executor_count == 0);
        requests.truncate(queue_count.max(MAX_SHORT_RUN_EXECUTORS));
        (requests.into_iter())
            .filter(|request| {
                request.executor_count >= self.iter_active_executors(request.queue_index).count()
            })
            .map(|request| SlotAssignment::Executor(request.queue_index))
            .collect()
    }
}

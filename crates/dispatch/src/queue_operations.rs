//! Assigning a queue to a key, and changing its list of pending tasks.
//!
//! Queues are assigned on demand and never released: a new key takes over an unused queue. A pending
//! task may be dropped at any time, because its run stays queued in the catalog and the scheduler
//! dispatches it again.

use std::cmp::Reverse;

use crate::queue::{QUEUE_CAPACITY, QueueKey};
use crate::state::SharedState;
use crate::task::Task;

impl SharedState<'_> {
    /// Returns the index of the queue for `key`, assigning one if necessary, or `None` if no queue is
    /// available.
    pub(crate) fn find_or_assign_queue(&mut self, key: QueueKey) -> Option<usize> {
        if let Some(queue_index) = self.find_queue(key) {
            return Some(queue_index);
        }
        let is_unused = |&index: &usize| {
            self.queues[index].pinned_until <= self.now
                && self.count_tasks(index) == 0
                && self.iter_executors(index).next().is_none()
        };
        let own_queues = self.list_queues(key.catalog_database);
        let reusable = (own_queues.iter().copied()).find(|index| {
            is_unused(index) && self.queues[*index].get_prestart_count(self.now) == 0
        });
        let queue_index = match reusable {
            Some(index) => index,
            // A database gets at most half of the queues, so a stalled one cannot starve the others.
            None if own_queues.len() < self.queues.len() / 2 => {
                let unused = (0..self.queues.len()).filter(is_unused);
                unused.min_by_key(|&index| self.queues[index].prestart_until)?
            }
            None => own_queues.into_iter().find(is_unused)?,
        };
        let queue = &mut self.queues[queue_index];
        queue.key = Some(key);
        queue.clear_prestart();
        queue.last_served_at = self.now;
        Some(queue_index)
    }

    /// Merges `tasks` into the pending list of the queue at `queue_index`, and drops the tasks with the
    /// lowest priority that exceed `QUEUE_CAPACITY`.
    pub(crate) fn insert_pending_tasks(&mut self, queue_index: usize, mut tasks: Vec<Task>) {
        let started_count = self.count_tasks(queue_index) - self.queues[queue_index].pending.len();
        let max_pending = QUEUE_CAPACITY - started_count;
        let pending = &mut self.queues[queue_index].pending;
        tasks.extend(pending.drain(..));
        tasks.sort_by_key(|task| {
            (
                task.is_quarantined,
                task.rank,
                Reverse(task.due_at),
                Reverse(task.runid),
            )
        });
        let excess = tasks.drain(..tasks.len().saturating_sub(max_pending));
        self.deferred.free.extend(excess.map(|task| task.payload));
        pending.extend(tasks);
    }

    /// Drops the pending tasks of the queue at `queue_index` that match `predicate`.
    pub(crate) fn remove_pending_tasks(
        &mut self,
        queue_index: usize,
        predicate: impl Fn(&Task) -> bool,
    ) {
        self.queues[queue_index].pending.retain(|task| {
            let should_remove = predicate(task);
            self.deferred
                .free
                .extend(should_remove.then_some(task.payload));
            !should_remove
        });
    }
}

//! Shutting down the queues of a database.
//!
//! Closing a queue drops its pending tasks and asks its executors to exit; active tasks finish and
//! their results are kept. Discarding a queue also cancels the active tasks and drops the results,
//! because the catalog that would record them no longer exists.

use crate::cancel_flag::CancelReason;
use crate::ids::{DatabaseId, InstallationId};
use crate::state::SharedState;

impl SharedState<'_> {
    pub(crate) fn close_queues(&mut self, catalog_database: DatabaseId) {
        for queue_index in self.list_queues(catalog_database) {
            self.close_queue(queue_index);
        }
    }

    /// Discards the queues of `catalog_database` that do not belong to `current_installation`.
    pub(crate) fn discard_other_installations(
        &mut self,
        catalog_database: DatabaseId,
        current_installation: Option<InstallationId>,
    ) {
        for queue_index in self.list_queues(catalog_database) {
            if self.queues[queue_index].get_installation_id() == current_installation {
                continue;
            }
            self.close_queue(queue_index);
            let busy_slots: Vec<usize> = (self.iter_executors(queue_index))
                .filter_map(|(slot, worker)| worker.has_task().then_some(slot))
                .collect();
            for slot in busy_slots {
                self.request_cancel(slot, CancelReason::Cancel);
            }
            let completed = self.queues[queue_index].completed.drain(..);
            self.deferred
                .free
                .extend(completed.filter_map(|task| task.result));
        }
    }

    fn close_queue(&mut self, queue_index: usize) {
        self.remove_pending_tasks(queue_index, |_| true);
        self.queues[queue_index].clear_prestart();
        let slots: Vec<usize> = self
            .iter_executors(queue_index)
            .map(|(slot, _)| slot)
            .collect();
        for slot in slots {
            self.request_exit(slot);
        }
    }
}

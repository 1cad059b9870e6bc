//! Isolation of the runs that may have crashed the server.
//!
//! A crash increments the crash count of every run that was executing. Quarantined runs therefore
//! execute one at a time; otherwise a harmless run would reach the crash limit together with the faulty
//! one. An ordinary run only risks being quarantined, so ordinary tasks pause just long enough for an
//! early crash to occur.

use chime_core::DurationMicros;

use crate::control::Quarantine;
use crate::state::SharedState;
use crate::task::Task;

/// How long a quarantined task blocks the other quarantined tasks, in case it never ends.
const QUARANTINE_TIMEOUT: DurationMicros = DurationMicros::from_mins(5);
/// How long one quarantined task blocks ordinary tasks.
const DISPATCH_PAUSE_PER_RUN: DurationMicros = DurationMicros::from_secs(2);
/// How long after the first quarantine since server start ordinary tasks may be blocked at all.
const DISPATCH_PAUSE_TOTAL: DurationMicros = DurationMicros::from_secs(6);

impl SharedState<'_> {
    /// Records that the executor in `slot` has taken a quarantined task.
    pub(crate) fn begin_quarantine(&mut self, slot: usize) {
        let pause_deadline = &mut self.control.dispatch_pause_deadline;
        let pause_deadline = *pause_deadline.get_or_insert(self.now + DISPATCH_PAUSE_TOTAL);
        self.control.quarantine = Some(Quarantine {
            slot,
            started_at: self.now,
            dispatch_paused_until: pause_deadline.min(self.now + DISPATCH_PAUSE_PER_RUN),
        });
    }

    /// Ends the quarantine if it belongs to `slot`.
    pub(crate) fn end_quarantine(&mut self, slot: usize) {
        let ended = self
            .control
            .quarantine
            .take_if(|quarantine| quarantine.slot == slot);
        if ended.is_some() {
            self.wake_launcher();
        }
    }

    /// Whether the quarantined task in `slot` may execute: the other active tasks have ended, or have
    /// had half of `DISPATCH_PAUSE_PER_RUN` to do so, or the dispatch pause is over.
    pub(crate) fn may_start_quarantined_task(&self, slot: usize) -> bool {
        let has_drain_timed_out = |quarantine: Quarantine| {
            let drain_deadline = quarantine.started_at + DISPATCH_PAUSE_PER_RUN / 2;
            self.now >= quarantine.dispatch_paused_until.min(drain_deadline)
        };
        let mut slots = self.workers.iter().enumerate();
        self.control.quarantine.is_none_or(has_drain_timed_out)
            || slots.all(|(other_slot, worker)| other_slot == slot || !worker.has_task())
    }

    pub(crate) fn is_blocked_by_quarantine(&self, task: &Task) -> bool {
        self.control.quarantine.is_some_and(|quarantine| {
            let blocked_until = if task.is_quarantined {
                quarantine.started_at + QUARANTINE_TIMEOUT
            } else {
                quarantine.dispatch_paused_until
            };
            self.now < blocked_until
        })
    }

    /// Counts the pending tasks of the queue at `queue_index` that no quarantine blocks.
    pub(crate) fn count_unblocked_tasks(&self, queue_index: usize) -> usize {
        let pending = &self.queues[queue_index].pending;
        match self.control.quarantine {
            None => pending.len(),
            Some(_) => pending
                .iter()
                .filter(|task| !self.is_blocked_by_quarantine(task))
                .count(),
        }
    }
}

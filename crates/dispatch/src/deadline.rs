//! Timeouts and cancellation of the user code that a worker executes.
//!
//! Each slot has one deadline, which the launcher enforces. When the deadline expires, or a scheduler
//! cancels the task, the slot's cancel flag is set and the deadline moves `CANCEL_GRACE_PERIOD` ahead.
//! If that deadline expires too, the flag is forced and the worker must exit.

use chime_core::{DurationMicros, MonotonicTime};

use crate::cancel_flag::CancelReason;
use crate::state::SharedState;

/// How long a worker may ignore a cancel request before it is terminated.
pub(crate) const CANCEL_GRACE_PERIOD: DurationMicros = DurationMicros::from_secs(3);

impl SharedState<'_> {
    /// Sets the `deadline` of `slot`, and wakes the launcher if it would sleep past that time.
    pub(crate) fn set_deadline(&mut self, slot: usize, deadline: MonotonicTime) {
        self.workers[slot].deadline = deadline;
        if deadline < self.control.launcher_next_wakeup {
            self.control.launcher_next_wakeup = deadline;
            self.wake_launcher();
        }
    }

    /// Starts the timeout of the task in `slot`, if it has one and no cancel request is pending.
    pub(crate) fn start_run_timeout(&mut self, slot: usize) {
        let timeout = self.workers[slot]
            .active_task
            .and_then(|active| active.task.timeout);
        if let Some(timeout) = timeout
            && !self.cancel_flags[slot].is_set()
        {
            self.set_deadline(slot, self.now + timeout);
        }
    }

    /// Interrupts the worker in `slot` with `reason`, unless a cancel request is already pending.
    pub(crate) fn request_cancel(&mut self, slot: usize, reason: CancelReason) {
        if !self.cancel_flags[slot].is_set() {
            self.cancel_flags[slot].set_reason(reason);
            self.set_deadline(slot, self.now + CANCEL_GRACE_PERIOD);
            self.deferred.interrupt.extend(self.workers[slot].process);
        }
    }

    /// Clears the deadline and the cancel flag of `slot`.
    pub(crate) fn clear_deadline(&mut self, slot: usize) {
        self.cancel_flags[slot].clear();
        self.workers[slot].deadline = MonotonicTime::NO_DEADLINE;
    }

    /// Cancels or terminates each worker whose deadline has expired. Returns the next deadline.
    pub(crate) fn enforce_deadlines(&mut self) -> MonotonicTime {
        let mut next_deadline = MonotonicTime::NO_DEADLINE;
        for slot in 0..self.workers.len() {
            if !self.workers[slot].is_alive() {
                continue;
            }
            if self.workers[slot].deadline <= self.now {
                if self.cancel_flags[slot].is_set() {
                    self.force_cancel(slot);
                } else {
                    self.request_cancel(slot, CancelReason::Timeout);
                }
            }
            next_deadline = next_deadline.min(self.workers[slot].deadline);
        }
        next_deadline
    }

    fn force_cancel(&mut self, slot: usize) {
        self.cancel_flags[slot].set_forced();
        let worker = &mut self.workers[slot];
        worker.deadline = MonotonicTime::NO_DEADLINE;
        self.deferred.interrupt.extend(worker.process);
        self.deferred.kill_programs.extend(worker.process);
    }
}

//! The operations of the launcher.
//!
//! The launcher keeps `wake_times`, a private map from each database to the time of its next cycle. In
//! each iteration it frees the slots of exited workers, reads the list of databases again if
//! `take_databases_changed` says so, and calls `drain_wakeup_requests` and `allocate_slots`. It starts
//! the workers after it releases the lock, and calls `free_slot` for each that fails to start.

use std::collections::HashMap;
use std::mem;

use chime_core::MonotonicTime;

use crate::allocation::{Allocation, Limits};
use crate::ids::DatabaseId;
use crate::slot::{Process, SlotAssignment, WorkerSlot, WorkerState};
use crate::state::SharedState;
use crate::status::Status;

/// The shared state as the launcher may use it.
pub struct LauncherView<'view, 'state> {
    state: &'view mut SharedState<'state>,
}

impl<'state> SharedState<'state> {
    pub fn as_launcher(&mut self) -> LauncherView<'_, 'state> {
        LauncherView { state: self }
    }
}

impl LauncherView<'_, '_> {
    /// Registers `process` as the launcher. Slots whose worker has not attached are marked as exited,
    /// because only the previous launcher had the handles to monitor those workers.
    pub fn handle_start(&mut self, process: Process) {
        self.state.control.launcher = Some(process);
        let workers = self.state.workers.iter_mut();
        for worker in workers.filter(|worker| worker.process.is_none()) {
            worker.state = WorkerState::Exited;
        }
    }

    /// Unregisters the launcher.
    pub fn handle_exit(&mut self) {
        self.state.control.launcher = None;
    }

    /// Returns the process ids of the attached workers.
    pub fn list_pids(&self) -> Vec<i32> {
        let workers = self.state.workers.iter();
        workers
            .filter_map(|worker| Some(worker.process?.pid))
            .collect()
    }

    /// Returns the assigned slots whose worker has exited.
    pub fn list_exited_slots(&self) -> Vec<usize> {
        (self.state.workers.iter().enumerate())
            .filter(|(_, worker)| worker.assignment != SlotAssignment::Free && !worker.is_alive())
            .map(|(slot, _)| slot)
            .collect()
    }

    /// Frees `slot`, whose process no longer exists, and turns a scheduler's next cycle into a wakeup
    /// request. Returns whether the process had attached.
    pub fn free_slot(&mut self, slot: usize) -> bool {
        let worker = self.state.workers[slot];
        self.state.workers[slot] = WorkerSlot {
            generation: worker.generation.wrapping_add(1),
            ..WorkerSlot::default()
        };
        if let SlotAssignment::Scheduler(database) = worker.assignment
            && worker.next_cycle_at != MonotonicTime::NO_DEADLINE
        {
            self.state.request_wakeup(database, worker.next_cycle_at);
        }
        worker.process.is_some()
    }

    /// Drops or cancels all tasks of the catalog databases that match `predicate`.
    pub fn discard_dropped_databases(&mut self, predicate: impl Fn(DatabaseId) -> bool) {
        let dropped: Vec<DatabaseId> = (self.state.queues.iter())
            .filter_map(|queue| Some(queue.key?.catalog_database))
            .filter(|&database| predicate(database))
            .collect();
        for database in dropped {
            self.state.discard_other_installations(database, None);
        }
    }

    /// Returns whether the list of databases must be read again before `drain_wakeup_requests`: a
    /// backend has marked it as changed, or a request names a database that is not in `wake_times`.
    /// Clears the mark.
    pub fn take_databases_changed(
        &mut self,
        wake_times: &HashMap<DatabaseId, MonotonicTime>,
    ) -> bool {
        let control = &mut *self.state.control;
        let mut requests = control.wakeup_requests.iter();
        mem::take(&mut control.have_databases_changed)
            || requests.any(|(database, _)| !wake_times.contains_key(database))
    }

    /// Makes the next `drain_wakeup_requests` treat every database as due.
    pub fn wake_all_schedulers(&mut self) {
        self.state.wake_all_schedulers();
    }

    /// Moves the wakeup requests into `wake_times`. A request for a database that is not in
    /// `wake_times` closes that database's queues.
    pub fn drain_wakeup_requests(&mut self, wake_times: &mut HashMap<DatabaseId, MonotonicTime>) {
        let state = &mut *self.state;
        for (database, requested_at) in state.control.wakeup_requests.take() {
            match wake_times.get_mut(&database) {
                Some(wake_at) => *wake_at = requested_at.min(*wake_at),
                None => state.close_queues(database),
            }
        }
        if mem::take(&mut state.control.is_wake_all_requested) {
            for wake_at in wake_times.values_mut() {
                *wake_at = state.now.min(*wake_at);
            }
        }
        // While a database has a scheduler, its wake time is stored in the scheduler's slot.
        for slot in 0..state.workers.len() {
            if let SlotAssignment::Scheduler(database) = state.workers[slot].assignment
                && let Some(wake_at) = wake_times.get_mut(&database)
            {
                state.request_wakeup(database, mem::replace(wake_at, MonotonicTime::NO_DEADLINE));
            }
        }
    }

    /// Enforces the workers' deadlines, and allocates slots within `limits` to the queues and to the
    /// databases that are due in `wake_times`. `Allocation::next_wakeup` is at most `max_wakeup`.
    pub fn allocate_slots(
        &mut self,
        wake_times: &mut HashMap<DatabaseId, MonotonicTime>,
        limits: Limits,
        max_wakeup: MonotonicTime,
    ) -> Allocation {
        let next_deadline = self.state.enforce_deadlines();
        self.state
            .allocate_slots(wake_times, limits, max_wakeup.min(next_deadline))
    }

    pub fn get_status(&self) -> Status {
        self.state.get_status()
    }
}

//! The operations of a scheduler.
//!
//! A scheduler calls `poll_action` between cycles. During a cycle's transaction it reads the shared
//! state with the `list_*` methods and pins the queues that it fetches runs for. Only after the commit
//! does it publish, with `acknowledge_completions`, `mark_starts_persisted` and `enqueue_tasks`. So if
//! the scheduler exits at any point, its successor can repeat the cycle.

use chime_core::{DurationMicros, MonotonicTime, RunId};

use crate::cancel_flag::CancelReason;
use crate::ids::{DatabaseId, InstallationId};
use crate::queue::QueueKey;
use crate::slot::{ExternalEffect, WorkerState};
use crate::state::SharedState;
use crate::task::{CompletedTask, Task};
use crate::timing::{IDLE_TIMEOUT, PERSIST_START_DELAY, PRESTART_LEAD_TIME};

/// How long user triggers may take for one write, in addition to `TRIGGER_TIMEOUT_PER_ROW`.
const TRIGGER_BASE_TIMEOUT: DurationMicros = DurationMicros::from_secs(2);
const TRIGGER_TIMEOUT_PER_ROW: DurationMicros = DurationMicros::from_millis(10);
/// How long user triggers are skipped after a timeout, so that they do not stall every write.
const TRIGGER_DISABLE_PERIOD: DurationMicros = DurationMicros::from_secs(15);
/// For this period after a cycle the scheduler polls every `PERSIST_START_DELAY`, so that an executor
/// does not have to wake it before starting a task.
const ACTIVE_POLL_PERIOD: DurationMicros = DurationMicros::from_millis(500);
/// The restart delay of a scheduler that exited before its first cycle. Without it, a database that
/// rejects connections would cause a fork loop.
const STARTUP_FAILURE_RESTART_DELAY: DurationMicros = DurationMicros::from_secs(2);
/// The restart delay of a scheduler after any other exit that may have left work undone.
const RESTART_DELAY: DurationMicros = DurationMicros::from_millis(50);
/// How often the scheduler checks whether a quarantined task may start.
const QUARANTINE_CHECK_INTERVAL: DurationMicros = DurationMicros::from_millis(10);

/// What a scheduler must do next.
#[derive(Debug, PartialEq, Eq)]
pub enum SchedulerAction {
    RunCycle,
    /// Sleep until this time or a wakeup, then poll again.
    WaitUntil(MonotonicTime),
    Exit,
}

/// A run whose start the scheduler must commit to the catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunStart {
    pub runid: RunId,
    /// The executor's process id.
    pub pid: i32,
    pub started_at: MonotonicTime,
    /// Whether the catalog must also record that the run acts outside the database.
    pub has_external_effect: bool,
}

/// The shared state as the scheduler of one database may use it.
pub struct SchedulerView<'view, 'state> {
    state: &'view mut SharedState<'state>,
    slot: usize,
    database: DatabaseId,
}

impl<'state> SharedState<'state> {
    pub fn as_scheduler(&mut self, slot: usize, database: DatabaseId) -> SchedulerView<'_, 'state> {
        SchedulerView {
            state: self,
            slot,
            database,
        }
    }
}

impl SchedulerView<'_, '_> {
    /// Returns the scheduler's next action. `wake_at` is the time for which the last cycle requested
    /// another one, or `NO_DEADLINE`.
    pub fn poll_action(&mut self, wake_at: MonotonicTime) -> SchedulerAction {
        let now = self.state.now;
        let worker = &mut self.state.workers[self.slot];
        worker.next_cycle_at = worker.next_cycle_at.min(wake_at);
        // The first cycle runs even with an exit request, because the slot was allocated for it.
        let is_first_poll = worker.state == WorkerState::Starting;
        if is_first_poll || (worker.next_cycle_at <= now && !worker.is_exit_requested) {
            worker.next_cycle_at = MonotonicTime::NO_DEADLINE;
            worker.set_state(WorkerState::Busy, now);
            return SchedulerAction::RunCycle;
        }
        if worker.state == WorkerState::Busy && self.state.control.slots_exhausted_since.is_some() {
            self.state.wake_launcher();
        }
        let worker = &mut self.state.workers[self.slot];
        worker.set_state(WorkerState::Idle, now);
        let exit_at = worker.state_since + IDLE_TIMEOUT;
        worker.is_exit_requested |=
            now >= exit_at && worker.next_cycle_at > now + PRESTART_LEAD_TIME * 2;
        let poll_at = if now - worker.state_since < ACTIVE_POLL_PERIOD {
            now + PERSIST_START_DELAY
        } else if now < exit_at {
            exit_at
        } else {
            MonotonicTime::NO_DEADLINE
        };
        worker.next_poll_at = worker.next_cycle_at.min(poll_at);
        if worker.is_exit_requested {
            SchedulerAction::Exit
        } else {
            SchedulerAction::WaitUntil(worker.next_poll_at)
        }
    }

    /// Makes the next `poll_action` return `Exit`.
    pub fn request_own_exit(&mut self) {
        self.state.workers[self.slot].is_exit_requested = true;
    }

    pub fn is_exit_requested(&self) -> bool {
        self.state.workers[self.slot].is_exit_requested
    }

    /// Marks the scheduler as exited, and records when the launcher must start its successor.
    pub fn handle_exit(&mut self) {
        let now = self.state.now;
        let worker = &mut self.state.workers[self.slot];
        worker.next_cycle_at = match worker.state {
            WorkerState::Starting if !worker.is_exit_requested => {
                now + STARTUP_FAILURE_RESTART_DELAY
            }
            WorkerState::Idle if worker.is_exit_requested => worker.next_cycle_at.max(now),
            _ => now + RESTART_DELAY,
        };
        self.state.clear_deadline(self.slot);
        self.state.set_worker_state(self.slot, WorkerState::Exited);
        self.state.wake_launcher();
    }

    /// Returns the completed tasks of `installation_id`. They remain until `acknowledge_completions`.
    pub fn list_completions(&self, installation_id: InstallationId) -> Vec<CompletedTask> {
        let queues = self.state.queues.iter().filter(|queue| {
            queue.has_catalog_database(self.database)
                && queue.get_installation_id() == Some(installation_id)
        });
        queues
            .flat_map(|queue| queue.completed.iter().copied())
            .collect()
    }

    /// Removes the completed tasks whose run id matches `predicate`, and frees their results.
    pub fn acknowledge_completions(&mut self, predicate: impl Fn(RunId) -> bool) {
        let queues = self.state.queues.iter_mut();
        for queue in queues.filter(|queue| queue.has_catalog_database(self.database)) {
            queue.completed.retain(|task| {
                let should_remove = predicate(task.runid);
                self.state
                    .deferred
                    .free
                    .extend(task.result.filter(|_| should_remove));
                !should_remove
            });
        }
    }

    /// Returns the run id and payload size of each pending, active and completed task of
    /// `installation_id`. Call it after taking the snapshot that reads the catalog, never before: a
    /// backend reserves its run before the run's row becomes visible.
    pub fn list_dispatched_runs(&self, installation_id: InstallationId) -> Vec<(RunId, usize)> {
        (self.state.list_queues(self.database).into_iter())
            .filter(|&index| {
                self.state.queues[index].get_installation_id() == Some(installation_id)
            })
            .flat_map(|index| self.state.iter_dispatched_runs(index))
            .collect()
    }

    /// Finds or assigns the queue for `key`, and pins it until `enqueue_tasks`, for at most
    /// `PRESTART_LEAD_TIME`. Returns its number of pending tasks, or `None` if no queue is available.
    pub fn pin_queue(&mut self, key: QueueKey) -> Option<usize> {
        let queue_index = self.state.find_or_assign_queue(key)?;
        let queue = &mut self.state.queues[queue_index];
        queue.pinned_until = self.state.now + PRESTART_LEAD_TIME;
        Some(queue.pending.len())
    }

    /// Adds `tasks` to the queue for `key` and unpins it. Returns false, and frees the payloads, if no
    /// queue is available; the runs stay queued in the catalog.
    pub fn enqueue_tasks(&mut self, key: QueueKey, mut tasks: Vec<Task>) -> bool {
        let state = &mut *self.state;
        let Some(queue_index) = state.find_or_assign_queue(key) else {
            state
                .deferred
                .free
                .extend(tasks.iter().map(|task| task.payload));
            return false;
        };
        state.queues[queue_index].pinned_until = MonotonicTime::ZERO;
        if !tasks.is_empty() {
            // A user trigger may have submitted and reserved a run in the scheduler's own transaction.
            let dispatched = state.iter_dispatched_runs(queue_index);
            let mut runids: Vec<RunId> = dispatched.map(|(runid, _)| runid).collect();
            runids.sort_unstable();
            let duplicates = tasks.extract_if(.., |task| runids.binary_search(&task.runid).is_ok());
            state
                .deferred
                .free
                .extend(duplicates.map(|task| task.payload));
            state.insert_pending_tasks(queue_index, tasks);
            state.wake_executors(queue_index);
        }
        true
    }

    /// Asks the launcher to start executors for `run_count` runs of `key` that are about to be due.
    pub fn request_prestart(&mut self, key: QueueKey, run_count: usize) {
        if let Some(queue_index) = self.state.find_or_assign_queue(key) {
            let queue = &mut self.state.queues[queue_index];
            queue.prestart_count = run_count;
            queue.prestart_until = self.state.now + PRESTART_LEAD_TIME * 2;
            if self.state.iter_executors(queue_index).count() < run_count {
                self.state.wake_launcher();
            }
        }
    }

    /// Drops the database's pending tasks that match `predicate`.
    pub fn remove_pending_tasks(&mut self, predicate: impl Fn(&Task) -> bool) {
        for queue_index in self.state.list_queues(self.database) {
            self.state.remove_pending_tasks(queue_index, &predicate);
        }
    }

    /// Sends a cancel request to the database's active tasks that match `predicate`.
    pub fn cancel_active_tasks(&mut self, predicate: impl Fn(&Task) -> bool) {
        for (slot, active) in self.state.list_active_tasks(self.database) {
            if predicate(&active.task) {
                self.state.request_cancel(slot, CancelReason::Cancel);
            }
        }
    }

    /// Drops the database's pending tasks and asks its executors to exit, which also prevents direct
    /// dispatch by a backend.
    pub fn close_queues(&mut self) {
        self.state.close_queues(self.database);
    }

    /// Drops or cancels the database's tasks that do not belong to `current_installation`, which is
    /// `None` if the extension is not installed.
    pub fn discard_other_installations(&mut self, current_installation: Option<InstallationId>) {
        self.state
            .discard_other_installations(self.database, current_installation);
    }

    /// Returns the runs whose start or external effect must be committed now, and requests a wakeup for
    /// those that must be committed later.
    pub fn list_unpersisted_starts(&mut self) -> Vec<RunStart> {
        let state = &mut *self.state;
        let mut starts = Vec::new();
        for (slot, active) in state.list_active_tasks(self.database) {
            let worker = state.workers[slot];
            let has_external_effect = active.external_effect == ExternalEffect::Requested;
            // A task with a cancel request may belong to an installation that has been dropped.
            let should_skip = (active.is_start_persisted && !has_external_effect)
                || state.cancel_flags[slot].is_set();
            let (false, Some(process)) = (should_skip, worker.process) else {
                continue;
            };
            let persist_at = if has_external_effect {
                state.now
            } else if active.task.is_quarantined && !state.may_start_quarantined_task(slot) {
                state.now + QUARANTINE_CHECK_INTERVAL
            } else if active.task.persist_start_first {
                state.now
            } else {
                worker.state_since + PERSIST_START_DELAY
            };
            if persist_at <= state.now {
                starts.push(RunStart {
                    runid: active.task.runid,
                    pid: process.pid,
                    started_at: worker.state_since,
                    has_external_effect,
                });
            } else {
                state.request_wakeup(self.database, persist_at);
            }
        }
        starts
    }

    /// Records that `starts` are committed, and wakes the executors that wait for them.
    pub fn mark_starts_persisted(&mut self, starts: &[RunStart]) {
        for (slot, mut active) in self.state.list_active_tasks(self.database) {
            let Some(start) = starts.iter().find(|start| start.runid == active.task.runid) else {
                continue;
            };
            if active.task.persist_start_first && !active.is_start_persisted {
                self.state.start_run_timeout(slot);
                self.state.wake_worker(slot);
            }
            if start.has_external_effect {
                active.external_effect = ExternalEffect::Persisted;
                self.state.wake_worker(slot);
            }
            active.is_start_persisted = true;
            self.state.workers[slot].active_task = Some(active);
        }
    }

    /// Starts the timeout of a write of `row_count` rows that may fire user triggers. Returns whether
    /// those triggers are enabled. They are recorded as disabled until `stop_trigger_timeout`, in case
    /// one of them terminates the process.
    pub fn start_trigger_timeout(&mut self, row_count: usize) -> bool {
        let now = self.state.now;
        let timeout = TRIGGER_BASE_TIMEOUT + TRIGGER_TIMEOUT_PER_ROW * row_count as i64;
        self.state.set_deadline(self.slot, now + timeout);
        let disabled = &mut self.state.control.triggers_disabled_until;
        disabled.retain(|(_, until)| now < *until);
        if disabled
            .iter()
            .any(|(database, _)| *database == self.database)
        {
            return false;
        }
        if disabled.is_full() {
            disabled.remove(0);
        }
        disabled.push((self.database, now + TRIGGER_DISABLE_PERIOD));
        true
    }

    /// Stops the trigger timeout. `were_enabled` is the result of `start_trigger_timeout`; if it is true
    /// and the timeout has not expired, the triggers are enabled again.
    pub fn stop_trigger_timeout(&mut self, were_enabled: bool) {
        if were_enabled && !self.state.cancel_flags[self.slot].is_set() {
            let disabled = &mut self.state.control.triggers_disabled_until;
            disabled.retain(|(database, _)| *database != self.database);
        }
        self.state.clear_deadline(self.slot);
    }
}

//! The operations of an executor.
//!
//! An executor calls `poll_action` in a loop. After `Run`, it waits for `is_start_persisted` if the
//! task has `persist_start_first`, executes the command and calls `complete_task`. A task that has not
//! begun to execute may be returned with `requeue_task` instead. `handle_exit` is the last call, and it
//! completes any remaining task without a result, so no task is lost.

use chime_core::{DurationMicros, MonotonicTime};

use crate::queue::QUEUE_CAPACITY;
use crate::slot::{ActiveTask, ExternalEffect, SlotAssignment, WorkerSlot, WorkerState};
use crate::state::SharedState;
use crate::task::{CompletedTask, PayloadHandle, Task};
use crate::timing::{IDLE_TIMEOUT, PERSIST_START_DELAY, TIME_SLICE};

/// The time slice of a queue's only executor. It exceeds `TIME_SLICE` because moving a slot to another
/// queue costs as much as dozens of short runs.
const LAST_EXECUTOR_TIME_SLICE: DurationMicros = DurationMicros::from_millis(500);
/// How long completions may accumulate while the queue has pending tasks.
const COMPLETION_BATCH_DELAY: DurationMicros = DurationMicros::from_millis(40);
/// The number of completions at which the scheduler is woken without that delay.
const COMPLETION_BATCH_SIZE: usize = QUEUE_CAPACITY / 4;
/// How often an executor polls while a quarantine blocks its next task.
const QUARANTINE_POLL_INTERVAL: DurationMicros = DurationMicros::from_millis(20);

/// What an executor must do next.
#[derive(Debug, PartialEq, Eq)]
pub enum ExecutorAction {
    /// Execute this task, which is now in the executor's slot.
    Run(Task),
    /// Sleep until this time or a wakeup, then poll again.
    WaitUntil(MonotonicTime),
    Exit,
}

/// The shared state as the executor in one slot may use it.
pub struct ExecutorView<'view, 'state> {
    state: &'view mut SharedState<'state>,
    slot: usize,
}

impl<'state> SharedState<'state> {
    pub fn as_executor(&mut self, slot: usize) -> ExecutorView<'_, 'state> {
        ExecutorView { state: self, slot }
    }
}

impl ExecutorView<'_, '_> {
    /// Takes the startable task with the highest priority, or returns how long to wait, or `Exit`.
    pub fn poll_action(&mut self) -> ExecutorAction {
        let Some(queue_index) = self.get_queue_index() else {
            return ExecutorAction::Exit;
        };
        if self.is_exit_requested() || self.try_yield_slot(queue_index) {
            self.worker_mut().is_exit_requested = true;
            return ExecutorAction::Exit;
        }
        let state = &*self.state;
        let is_startable = |task: &Task| {
            !task.is_reserved
                && task.not_before <= state.now
                && !state.is_blocked_by_quarantine(task)
        };
        match state.queues[queue_index]
            .pending
            .iter()
            .rposition(is_startable)
        {
            Some(task_index) => ExecutorAction::Run(self.start_task(queue_index, task_index)),
            None => self.enter_idle_state(queue_index),
        }
    }

    /// Whether the scheduler has committed the start of the active task.
    pub fn is_start_persisted(&self) -> bool {
        self.worker()
            .active_task
            .is_some_and(|active| active.is_start_persisted)
    }

    pub fn is_exit_requested(&self) -> bool {
        self.worker().is_exit_requested
    }

    /// Asks the scheduler to commit that the active task acts outside the database. Returns true once
    /// the scheduler has done so, or if there is no active task.
    pub fn request_external_effect(&mut self) -> bool {
        let (Some(queue_index), Some(active)) =
            (self.get_queue_index(), &mut self.worker_mut().active_task)
        else {
            return true;
        };
        let is_persisted = active.external_effect == ExternalEffect::Persisted;
        if active.external_effect == ExternalEffect::None {
            active.external_effect = ExternalEffect::Requested;
            self.state
                .request_queue_owner_wakeup(queue_index, self.state.now);
        }
        is_persisted
    }

    /// Completes the active task with `result`. Frees `result` if there is no active task.
    pub fn complete_task(&mut self, result: PayloadHandle) {
        match self.take_active_task() {
            Some((queue_index, task)) => self.push_completion(queue_index, task, Some(result)),
            None => self.state.deferred.free.push(result),
        }
    }

    /// Returns the active task, which must not have begun to execute, to the pending list. Returns
    /// false if the task has a cancel request; the caller must then complete it.
    pub fn requeue_task(&mut self) -> bool {
        if self.state.cancel_flags[self.slot].is_set() {
            return false;
        }
        if let Some((queue_index, task)) = self.take_active_task() {
            self.state.insert_pending_tasks(queue_index, vec![task]);
            self.state.wake_executors(queue_index);
        }
        true
    }

    /// Completes the queue's next unreserved task with `result`, after the executor failed to connect.
    /// Frees `result` if there is no such task or the executor has an exit request.
    pub fn fail_connection(&mut self, result: PayloadHandle) {
        if let Some(queue_index) = self.get_queue_index()
            && !self.is_exit_requested()
        {
            let queue = &mut self.state.queues[queue_index];
            queue.clear_prestart();
            queue.last_served_at = self.state.now;
            if let Some(task_index) = queue.pending.iter().rposition(|task| !task.is_reserved) {
                let task = queue.pending.remove(task_index);
                return self.push_completion(queue_index, task, Some(result));
            }
        }
        self.state.deferred.free.push(result);
    }

    /// Marks the executor as exited, and completes its active task, if any, without a result.
    pub fn handle_exit(&mut self) {
        if let Some((queue_index, task)) = self.take_active_task() {
            self.push_completion(queue_index, task, None);
        }
        self.state.set_worker_state(self.slot, WorkerState::Exited);
        if let Some(queue_index) = self.get_queue_index() {
            // This executor may have consumed the wakeup for a pending task.
            self.state.wake_executors(queue_index);
        }
        self.state.wake_launcher();
    }

    fn worker(&self) -> &WorkerSlot {
        &self.state.workers[self.slot]
    }

    fn worker_mut(&mut self) -> &mut WorkerSlot {
        &mut self.state.workers[self.slot]
    }

    fn get_queue_index(&self) -> Option<usize> {
        match self.worker().assignment {
            SlotAssignment::Executor(queue_index) => Some(queue_index),
            _ => None,
        }
    }

    /// Returns true, and consumes the launcher's request, if the executor must give up its slot to a
    /// starved queue.
    fn try_yield_slot(&mut self, queue_index: usize) -> bool {
        let Some(starved_count) = self.state.control.min_starved_executor_count else {
            return false;
        };
        let elapsed = self.state.now - self.worker().time_slice_start;
        if self.worker().state != WorkerState::Busy || elapsed < TIME_SLICE {
            return false;
        }
        let executor_count = self.state.iter_active_executors(queue_index).count();
        let should_yield = executor_count > starved_count + 1
            || (starved_count == 0 && elapsed > LAST_EXECUTOR_TIME_SLICE);
        if should_yield {
            // Only one executor yields for each allocation pass.
            self.state.control.min_starved_executor_count = None;
        }
        should_yield
    }

    /// Moves the pending task at `task_index` into the executor's slot.
    fn start_task(&mut self, queue_index: usize, task_index: usize) -> Task {
        let now = self.state.now;
        let queue = &mut self.state.queues[queue_index];
        let task = queue.pending.remove(task_index);
        queue.last_served_at = now;
        let worker = self.worker_mut();
        // Without a new time slice, a prestarted executor would yield after its first task.
        if worker.state == WorkerState::Idle && now - worker.state_since > TIME_SLICE {
            worker.time_slice_start = now;
        }
        worker.set_state(WorkerState::Busy, now);
        worker.state_since = now;
        worker.active_task = Some(ActiveTask {
            task,
            is_start_persisted: false,
            external_effect: ExternalEffect::None,
        });
        if task.is_quarantined {
            self.state.begin_quarantine(self.slot);
        }
        if task.persist_start_first {
            self.state.request_queue_owner_wakeup(queue_index, now);
        } else {
            self.state
                .request_queue_owner_wakeup(queue_index, now + PERSIST_START_DELAY);
            self.state.start_run_timeout(self.slot);
        }
        task
    }

    /// Marks the executor as idle. Returns when it must poll again, or `Exit` after `IDLE_TIMEOUT`.
    fn enter_idle_state(&mut self, queue_index: usize) -> ExecutorAction {
        let now = self.state.now;
        if self.worker().state != WorkerState::Idle
            && self.state.control.slots_exhausted_since.is_some()
        {
            self.state.wake_launcher();
        }
        self.state.set_worker_state(self.slot, WorkerState::Idle);
        // The nth idle executor waits for the nth start time, so that each task wakes only one.
        let idle_slots = self.state.iter_idle_executors(queue_index);
        let idle_index = idle_slots.filter(|&slot| slot < self.slot).count();
        let queue = &self.state.queues[queue_index];
        let unreserved = queue.pending.iter().filter(|task| !task.is_reserved);
        let mut start_times: Vec<MonotonicTime> = unreserved.map(|task| task.not_before).collect();
        let start_time = (idle_index < start_times.len())
            .then(|| *start_times.select_nth_unstable(idle_index).1);
        let exit_at = (self.worker().state_since + IDLE_TIMEOUT).max(queue.prestart_until);
        match start_time {
            Some(start_time) if start_time > now => ExecutorAction::WaitUntil(start_time),
            // The task is due, so a quarantine blocks it.
            Some(_) => ExecutorAction::WaitUntil(now + QUARANTINE_POLL_INTERVAL),
            None if now < exit_at => ExecutorAction::WaitUntil(exit_at),
            None => {
                self.worker_mut().is_exit_requested = true;
                ExecutorAction::Exit
            }
        }
    }

    /// Clears the slot's deadline and quarantine, and removes its task. Returns the queue index and the
    /// task, if there was one.
    fn take_active_task(&mut self) -> Option<(usize, Task)> {
        self.state.clear_deadline(self.slot);
        self.state.end_quarantine(self.slot);
        let active = self.worker_mut().active_task.take()?;
        Some((self.get_queue_index()?, active.task))
    }

    /// Adds `task` with `result` to the completed list, frees its payload and notifies the scheduler.
    fn push_completion(&mut self, queue_index: usize, task: Task, result: Option<PayloadHandle>) {
        self.state.deferred.free.push(task.payload);
        let queue = &mut self.state.queues[queue_index];
        queue.completed.push(CompletedTask {
            runid: task.runid,
            result,
        });
        let is_urgent = queue.pending.is_empty() || queue.completed.len() >= COMPLETION_BATCH_SIZE;
        let now = self.state.now;
        let wake_at = if is_urgent {
            now
        } else {
            now + COMPLETION_BATCH_DELAY
        };
        self.state.request_queue_owner_wakeup(queue_index, wake_at);
    }
}

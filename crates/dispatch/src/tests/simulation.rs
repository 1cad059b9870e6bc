//! The shared state in private memory, with a manual clock. A test performs each process's steps.

use std::collections::HashMap;
use std::num::NonZeroU64;

use chime_core::{MonotonicTime, RunId, Timestamp};

use crate::*;

pub const DATABASE: DatabaseId = DatabaseId(1);
pub const INSTALLATION: InstallationId = InstallationId(1);
pub const KEY: QueueKey = build_key(DATABASE, RoleId(1));
pub const START_TIME: MonotonicTime = MonotonicTime::from_micros(1_000_000);
/// The result of every completed task. It differs from the payload of every task.
pub const RESULT: PayloadHandle = PayloadHandle(NonZeroU64::MAX);

pub const fn build_key(database: DatabaseId, role: RoleId) -> QueueKey {
    QueueKey {
        catalog_database: database,
        installation_id: INSTALLATION,
        target_database: database,
        role,
    }
}

/// Returns a startable task whose payload handle equals `runid`.
pub fn build_task(runid: i64) -> Task {
    Task {
        runid: RunId(runid),
        first_runid: RunId(runid),
        jobid: None,
        rank: 0,
        due_at: Timestamp::UNIX_EPOCH,
        not_before: MonotonicTime::ZERO,
        timeout: None,
        payload: PayloadHandle(NonZeroU64::new(runid as u64).expect("runid is not 0")),
        size: 0,
        persist_start_first: false,
        is_quarantined: false,
        is_reserved: false,
    }
}

pub struct Simulation {
    control: ControlData,
    pub workers: Vec<WorkerSlot>,
    cancel_flags: Vec<CancelFlag>,
    queues: Vec<DispatchQueue>,
    pub now: MonotonicTime,
    pub wake_times: HashMap<DatabaseId, MonotonicTime>,
    limits: Limits,
    pub freed_payloads: Vec<PayloadHandle>,
}

impl Simulation {
    pub fn new(slot_count: usize) -> Self {
        Self {
            control: ControlData::default(),
            workers: vec![WorkerSlot::default(); slot_count],
            cancel_flags: (0..slot_count).map(|_| CancelFlag::default()).collect(),
            queues: (0..2 * slot_count + 32)
                .map(|_| DispatchQueue::default())
                .collect(),
            now: START_TIME,
            wake_times: HashMap::new(),
            limits: Limits {
                slot_count,
                max_running_jobs: 32,
                may_start_workers: true,
            },
            freed_payloads: Vec::new(),
        }
    }

    /// Returns a simulation in which the launcher knows `DATABASE`, which is not due.
    pub fn with_database(slot_count: usize) -> Self {
        let mut simulation = Self::new(slot_count);
        simulation
            .wake_times
            .insert(DATABASE, MonotonicTime::NO_DEADLINE);
        simulation
    }

    /// Returns a simulation with `tasks` in the queue for `KEY`, and the slot of its one executor.
    pub fn with_executor(tasks: Vec<Task>) -> (Self, usize) {
        let mut simulation = Self::with_database(4);
        simulation.enqueue_tasks(KEY, tasks);
        let slot = simulation.run_launcher()[0];
        (simulation, slot)
    }

    /// Runs `operation` as one lock acquisition, and records the payloads that it frees.
    pub fn with_state<T>(&mut self, operation: impl FnOnce(&mut SharedState) -> T) -> T {
        let mut state = SharedState {
            control: &mut self.control,
            workers: &mut self.workers,
            cancel_flags: &self.cancel_flags,
            queues: &mut self.queues,
            now: self.now,
            deferred: DeferredActions::default(),
        };
        let value = operation(&mut state);
        self.freed_payloads.extend(state.deferred.free);
        value
    }

    /// Runs `operation` as a scheduler of `DATABASE` that has no slot, so `operation` must not use one.
    pub fn with_scheduler<T>(&mut self, operation: impl FnOnce(&mut SchedulerView) -> T) -> T {
        self.with_state(|state| operation(&mut state.as_scheduler(usize::MAX, DATABASE)))
    }

    /// Runs one iteration of the launcher. Returns the slots of the workers that it started.
    pub fn run_launcher(&mut self) -> Vec<usize> {
        let (mut wake_times, limits) = (std::mem::take(&mut self.wake_times), self.limits);
        let started_slots = self.with_state(|state| {
            let mut launcher = state.as_launcher();
            for slot in launcher.list_exited_slots() {
                launcher.free_slot(slot);
            }
            launcher.drain_wakeup_requests(&mut wake_times);
            let allocation =
                launcher.allocate_slots(&mut wake_times, limits, MonotonicTime::NO_DEADLINE);
            let mut started_slots = Vec::new();
            for (slot, generation, _) in allocation.workers_to_start {
                let process = Process {
                    pid: slot as i32 + 1,
                    proc_number: slot as u32,
                };
                assert!(state.attach_worker(slot, generation, process).is_some());
                started_slots.push(slot);
            }
            started_slots
        });
        self.wake_times = wake_times;
        started_slots
    }

    pub fn enqueue_tasks(&mut self, key: QueueKey, tasks: Vec<Task>) {
        self.with_scheduler(|scheduler| scheduler.enqueue_tasks(key, tasks));
    }

    pub fn poll_executor(&mut self, slot: usize) -> ExecutorAction {
        self.with_state(|state| state.as_executor(slot).poll_action())
    }

    /// Polls the executor in `slot`. Returns the run id of the task that it takes, if any.
    pub fn take_task(&mut self, slot: usize) -> Option<i64> {
        match self.poll_executor(slot) {
            ExecutorAction::Run(task) => Some(task.runid.0),
            _ => None,
        }
    }

    pub fn complete_task(&mut self, slot: usize) {
        self.with_state(|state| state.as_executor(slot).complete_task(RESULT));
    }

    /// Returns the reason in the cancel flag of `slot`, and whether the flag is forced.
    pub fn get_cancel_state(&self, slot: usize) -> (Option<CancelReason>, bool) {
        let flag = &self.cancel_flags[slot];
        (flag.get_reason(), flag.is_forced())
    }
}

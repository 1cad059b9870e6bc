//! The launcher: one process, in no database, that starts all the others.
//!
//! It knows only when each database's scheduler must next run. At its start, after a reload and after
//! a clock jump, that is now for all of them. A scheduler leaves its next wake time in shared memory,
//! and backends lower it there at commit.

use std::collections::{HashMap, HashSet};

use chime_core::{DurationMicros, MonotonicTime, Timestamp};
use chime_dispatch::{DatabaseId, Limits, SlotAssignment, WorkerAssignment};

use crate::ipc::shared_state::{self, with_launcher_view};
use crate::pg::process::{self, DynamicWorker};
use crate::pg::{self, Result, catalog, xact};
use crate::service::health::{format_shortage_advice, has_slot_shortage};
use crate::{clock, guc, log};

const CLOCK_CHECK_INTERVAL: DurationMicros = DurationMicros::from_secs(1);
const MIN_CLOCK_JUMP: DurationMicros = DurationMicros::from_millis(100);
/// Covers databases that appear in a way that the hooks do not see.
const DATABASE_LIST_INTERVAL: DurationMicros = DurationMicros::from_mins(1);
const START_RETRY_DELAY: DurationMicros = DurationMicros::from_millis(100);
const SHORTAGE_LOG_INTERVAL: DurationMicros = DurationMicros::from_mins(5);

#[derive(Default)]
struct Launcher {
    wake_times: HashMap<DatabaseId, MonotonicTime>,
    /// By slot. Workers that an earlier launcher started are not here.
    workers: HashMap<usize, DynamicWorker>,
    next_database_list_at: MonotonicTime,
    next_shortage_log_at: MonotonicTime,
    /// Set when the server had no free slot, or could not start the process.
    next_start_at: MonotonicTime,
    /// The wall time of monotonic time zero, as last measured.
    clock_origin: Option<Timestamp>,
}

pub fn register_launcher() {
    process::register_worker("launcher", "chime_launcher_main");
}

pub fn run_launcher() -> Result<()> {
    shared_state::attach_payloads();
    process::on_exit(
        || with_launcher_view(|view| view.handle_exit()),
        log::log_exit_error,
    );
    process::connect(None, None);
    // The server discards a SIGHUP that reaches a worker before it has set its handlers.
    pg::guc::reload();
    guc::apply_log_level();
    with_launcher_view(|view| view.handle_start(process::get_current_process()));
    let mut launcher = Launcher::default();
    loop {
        process::sleep_until(launcher.run_pass()?)?;
    }
}

fn start_worker(slot: usize, generation: u32, assignment: SlotAssignment) -> Option<DynamicWorker> {
    let kind = if matches!(assignment, SlotAssignment::Scheduler(_)) {
        "scheduler"
    } else {
        "executor"
    };
    DynamicWorker::start(
        kind,
        "chime_worker_main",
        (slot as u64) << 32 | u64::from(generation),
    )
}

/// Called in a new worker, with the `argument` from `start_worker`. Returns its slot and its
/// assignment, unless the slot has been freed meanwhile.
pub fn attach_to_slot(argument: u64) -> Option<(usize, WorkerAssignment)> {
    let (slot, generation) = ((argument >> 32) as usize, argument as u32);
    shared_state::attach_payloads();
    let assignment = shared_state::with_shared_state(|state| {
        state.attach_worker(slot, generation, process::get_current_process())
    })?;
    Some((slot, assignment))
}

impl Launcher {
    /// Starts the workers that are needed. Returns when the next pass is due.
    fn run_pass(&mut self) -> Result<MonotonicTime> {
        let has_reloaded = pg::guc::reload_if_pending();
        if has_reloaded {
            guc::apply_log_level();
        }
        let wakes_all = self.detect_clock_jump() || has_reloaded;
        if self.free_stopped_slots() || clock::monotonic_now() >= self.next_database_list_at {
            self.refresh_database_list()?;
        }
        let limits = self.compute_limits();
        let (allocation, status) = shared_state::with_shared_state(|state| {
            // A worker that was starting has missed the SIGHUP.
            if has_reloaded {
                state.as_backend().request_workers_exit(None);
            }
            let max_wakeup = state.now + CLOCK_CHECK_INTERVAL;
            let mut view = state.as_launcher();
            if wakes_all {
                view.wake_all_schedulers();
            }
            view.drain_wakeup_requests(&mut self.wake_times);
            (
                view.allocate_slots(&mut self.wake_times, limits, max_wakeup),
                view.get_status(),
            )
        });
        for (slot, generation, assignment) in allocation.workers_to_start {
            if let Some(worker) = start_worker(slot, generation, assignment) {
                self.workers.insert(slot, worker);
            } else {
                self.next_start_at = clock::monotonic_now() + START_RETRY_DELAY;
                with_launcher_view(|view| view.free_slot(slot));
            }
        }
        if has_slot_shortage(&status) && clock::monotonic_now() >= self.next_shortage_log_at {
            self.next_shortage_log_at = clock::monotonic_now() + SHORTAGE_LOG_INTERVAL;
            log::log_message(
                format!(
                    "cron jobs are waiting for worker slots: {}",
                    format_shortage_advice(&status)
                )
                .into(),
            );
        }
        Ok(allocation.next_wakeup)
    }

    fn detect_clock_jump(&mut self) -> bool {
        let origin = clock::to_timestamp(MonotonicTime::ZERO);
        self.clock_origin
            .replace(origin)
            .is_some_and(|previous| (origin - previous).abs() > MIN_CLOCK_JUMP)
    }

    /// Frees the slots of workers that have stopped. Returns whether the set of databases has changed.
    fn free_stopped_slots(&mut self) -> bool {
        let stopped_workers = self.workers.extract_if(|_, worker| worker.has_stopped());
        let mut slots: HashSet<usize> = stopped_workers.map(|(slot, _)| slot).collect();
        with_launcher_view(|view| {
            slots.extend(
                view.list_exited_slots()
                    .into_iter()
                    .filter(|slot| !self.workers.contains_key(slot)),
            );
            for slot in slots {
                if !view.free_slot(slot) {
                    self.next_start_at = clock::monotonic_now() + START_RETRY_DELAY;
                }
            }
            view.take_databases_changed(&self.wake_times)
        })
    }

    fn refresh_database_list(&mut self) -> Result<()> {
        let databases = xact::run_transaction(|| Ok(catalog::list_databases()))?;
        let databases: HashMap<DatabaseId, bool> = databases
            .into_iter()
            .map(|(oid, allows_connections)| (DatabaseId(oid.to_u32()), allows_connections))
            .collect();
        let now = clock::monotonic_now();
        let connectable = databases
            .iter()
            .filter(|(_, allows_connections)| **allows_connections);
        self.wake_times = connectable
            .map(|(id, _)| (*id, self.wake_times.get(id).copied().unwrap_or(now)))
            .collect();
        self.next_database_list_at = now + DATABASE_LIST_INTERVAL;
        // The completions of a database that only refuses connections are kept until it accepts them.
        with_launcher_view(|view| {
            view.discard_dropped_databases(|id| !databases.contains_key(&id))
        });
        Ok(())
    }

    /// One of the server's worker slots is always left free for others.
    fn compute_limits(&self) -> Limits {
        let mut own_pids = with_launcher_view(|view| view.list_pids());
        if own_pids.len() < self.workers.len() {
            own_pids.extend(self.workers.values().map(DynamicWorker::get_pid));
        }
        let other_count = process::count_other_workers(|pid| own_pids.contains(&pid));
        Limits {
            slot_count: pg::guc::get_max_worker_processes().saturating_sub(other_count + 1),
            max_running_jobs: guc::get_max_running_jobs(),
            may_start_workers: clock::monotonic_now() >= self.next_start_at,
        }
    }
}

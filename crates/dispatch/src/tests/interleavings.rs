//! A seeded simulation in which the processes take steps, and exit, in random order.

use std::collections::BTreeSet;

use chime_core::{DurationMicros, MonotonicTime, RunId};

use super::simulation::{INSTALLATION, RESULT, Simulation, build_key, build_task};
use crate::*;

const RUN_COUNT: usize = 300;
const MAX_STEP_COUNT: usize = 200_000;

/// The runs that are queued in the simulated catalogs.
type QueuedRuns = BTreeSet<(DatabaseId, RoleId, RunId)>;

/// With any number of slots, every run starts once and is recorded, and every payload is freed once.
#[test]
fn every_run_executes_once_in_any_interleaving() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut simulation = Simulation::new(random.usize(1..8));
        let mut queued_runs = QueuedRuns::new();
        for runid in 1..=RUN_COUNT as i64 {
            let database = DatabaseId(random.u32(1..=4));
            queued_runs.insert((database, RoleId(random.u32(1..=30)), RunId(runid)));
            simulation.wake_times.insert(database, MonotonicTime::ZERO);
        }
        let mut started_runids = BTreeSet::new();
        let (mut task_count, mut result_count) = (0, 0);
        for _ in 0..MAX_STEP_COUNT {
            if queued_runs.is_empty() {
                break;
            }
            simulation.now += DurationMicros::from_micros(random.i64(0..5_000));
            let slot = random.usize(0..=simulation.workers.len());
            let Some(worker) = simulation
                .workers
                .get(slot)
                .copied()
                .filter(WorkerSlot::is_alive)
            else {
                simulation.run_launcher();
                continue;
            };
            let should_exit = random.u32(0..100) == 0;
            simulation.with_state(|state| match worker.assignment {
                SlotAssignment::Executor(_) if should_exit => state.as_executor(slot).handle_exit(),
                SlotAssignment::Executor(_) if worker.has_task() => {
                    state.as_executor(slot).complete_task(RESULT);
                    result_count += 1;
                }
                SlotAssignment::Executor(_) => match state.as_executor(slot).poll_action() {
                    ExecutorAction::Run(Task { runid, .. }) => {
                        assert!(
                            started_runids.insert(runid),
                            "seed {seed}: run {runid} started twice"
                        )
                    }
                    ExecutorAction::Exit => state.as_executor(slot).handle_exit(),
                    ExecutorAction::WaitUntil(_) => {}
                },
                SlotAssignment::Scheduler(database) => {
                    let mut scheduler = state.as_scheduler(slot, database);
                    match scheduler.poll_action(MonotonicTime::NO_DEADLINE) {
                        SchedulerAction::RunCycle if !should_exit => {
                            task_count += run_cycle(state, slot, database, &mut queued_runs)
                        }
                        SchedulerAction::WaitUntil(_) if !should_exit => {}
                        _ => scheduler.handle_exit(),
                    }
                }
                SlotAssignment::Free => {}
            });
        }
        assert_eq!(
            (queued_runs.len(), started_runids.len()),
            (0, RUN_COUNT),
            "seed {seed}"
        );
        let freed = &simulation.freed_payloads;
        let freed_result_count = freed.iter().filter(|&&handle| handle == RESULT).count();
        assert_eq!(freed.len() - freed_result_count, task_count, "seed {seed}");
        assert_eq!(freed_result_count, result_count, "seed {seed}");
    }
}

/// Runs one cycle of the scheduler of `database` in `slot`: removes the completed runs from
/// `queued_runs` and dispatches the rest. Returns the number of tasks that it built.
fn run_cycle(
    state: &mut SharedState,
    slot: usize,
    database: DatabaseId,
    queued_runs: &mut QueuedRuns,
) -> usize {
    let mut scheduler = state.as_scheduler(slot, database);
    let completions = scheduler.list_completions(INSTALLATION);
    queued_runs.retain(|&(_, _, runid)| completions.iter().all(|task| task.runid != runid));
    scheduler.acknowledge_completions(|_| true);
    let dispatched = scheduler.list_dispatched_runs(INSTALLATION);
    let mut task_count = 0;
    for &(catalog_database, role, runid) in queued_runs.iter() {
        if catalog_database != database || dispatched.contains(&(runid, 0)) {
            continue;
        }
        let key = build_key(database, role);
        if scheduler.pin_queue(key).is_none() {
            state.request_wakeup(database, state.now + DurationMicros::from_millis(20));
            break;
        }
        scheduler.enqueue_tasks(key, vec![build_task(runid.0)]);
        task_count += 1;
    }
    task_count
}

//! Fixed sequences of steps, one for each rule of the protocol.

use chime_core::{DurationMicros, RunId, Timestamp};

use super::simulation::{
    DATABASE, INSTALLATION, KEY, START_TIME, Simulation, build_key, build_task,
};
use crate::deadline::CANCEL_GRACE_PERIOD;
use crate::timing::IDLE_TIMEOUT;
use crate::*;

#[test]
fn tasks_start_by_rank_then_due_time_and_never_early() {
    let build_ranked_task = |runid, rank, due_micros| Task {
        rank,
        due_at: Timestamp::from_unix_micros(due_micros),
        ..build_task(runid)
    };
    let not_before = START_TIME + DurationMicros::from_micros(500);
    let (mut simulation, slot) = Simulation::with_executor(vec![
        build_ranked_task(1, 0, 2),
        build_ranked_task(2, 0, 1),
        build_ranked_task(3, 1, 9),
        Task {
            not_before,
            ..build_ranked_task(4, 5, 0)
        },
    ]);
    for expected in [3, 2, 1] {
        assert_eq!(simulation.take_task(slot), Some(expected));
        simulation.complete_task(slot);
    }
    assert_eq!(
        simulation.poll_executor(slot),
        ExecutorAction::WaitUntil(not_before)
    );
    simulation.now = not_before;
    assert_eq!(simulation.take_task(slot), Some(4));
}

#[test]
fn full_queue_drops_lowest_priority_task() {
    let last_runid = QUEUE_CAPACITY as i64;
    let (mut simulation, slot) =
        Simulation::with_executor((1..=last_runid).map(build_task).collect());
    simulation.enqueue_tasks(
        KEY,
        vec![Task {
            rank: 1,
            ..build_task(5_000)
        }],
    );
    assert_eq!(simulation.freed_payloads, [build_task(last_runid).payload]);
    assert_eq!(simulation.take_task(slot), Some(5_000));
}

#[test]
fn dispatched_run_is_not_enqueued_again() {
    let (mut simulation, slot) = Simulation::with_executor(vec![build_task(1)]);
    simulation.take_task(slot);
    simulation.enqueue_tasks(KEY, vec![build_task(1)]);
    simulation.complete_task(slot);
    assert_eq!(simulation.take_task(slot), None);
}

#[test]
fn cancel_request_does_not_affect_next_task() {
    let is_first_task = |task: &Task| task.runid == RunId(1);
    let (mut simulation, slot) = Simulation::with_executor(vec![build_task(1), build_task(2)]);
    simulation.take_task(slot);
    simulation.with_scheduler(|scheduler| scheduler.cancel_active_tasks(is_first_task));
    assert_eq!(
        simulation.get_cancel_state(slot),
        (Some(CancelReason::Cancel), false)
    );
    simulation.complete_task(slot);
    simulation.take_task(slot);
    simulation.with_scheduler(|scheduler| scheduler.cancel_active_tasks(is_first_task));
    simulation.now += CANCEL_GRACE_PERIOD * 10;
    simulation.run_launcher();
    assert_eq!(simulation.get_cancel_state(slot), (None, false));
}

#[test]
fn ignored_timeout_forces_exit_after_grace_period() {
    let (timeout, epsilon) = (
        DurationMicros::from_micros(500),
        DurationMicros::MICROSECOND,
    );
    let (mut simulation, slot) = Simulation::with_executor(vec![Task {
        timeout: Some(timeout),
        ..build_task(1)
    }]);
    simulation.take_task(slot);
    let timed_out = Some(CancelReason::Timeout);
    for (elapsed, expected) in [
        (timeout - epsilon, (None, false)),
        (epsilon, (timed_out, false)),
        (CANCEL_GRACE_PERIOD - epsilon, (timed_out, false)),
        (epsilon, (timed_out, true)),
    ] {
        simulation.now += elapsed;
        simulation.run_launcher();
        assert_eq!(simulation.get_cancel_state(slot), expected);
    }
}

#[test]
fn reserved_task_is_listed_as_dispatched_and_starts_only_after_commit() {
    let reserve_executor = |simulation: &mut Simulation, runid| {
        simulation.with_state(|state| state.as_backend().reserve_executor(KEY, build_task(runid)))
    };
    let (mut simulation, slot) = Simulation::with_executor(vec![build_task(1)]);
    simulation.take_task(slot);
    assert!(!reserve_executor(&mut simulation, 2), "no executor is idle");
    simulation.complete_task(slot);
    assert_eq!(simulation.take_task(slot), None);
    for (runid, is_committed) in [(3, false), (4, true)] {
        assert!(reserve_executor(&mut simulation, runid));
        let dispatched =
            simulation.with_scheduler(|scheduler| scheduler.list_dispatched_runs(INSTALLATION));
        assert!(dispatched.contains(&(RunId(runid), 0)));
        assert_eq!(simulation.take_task(slot), None);
        simulation.with_state(|state| {
            state
                .as_backend()
                .end_reservation(KEY, RunId(runid), is_committed)
        });
        assert_eq!(simulation.take_task(slot), is_committed.then_some(runid));
    }
}

#[test]
fn quarantine_blocks_ordinary_tasks_briefly_and_quarantined_tasks_until_it_ends() {
    let build_quarantined_task = |runid| Task {
        is_quarantined: true,
        persist_start_first: true,
        ..build_task(runid)
    };
    let (mut simulation, first_slot) = Simulation::with_executor(vec![
        build_task(1),
        build_quarantined_task(2),
        build_quarantined_task(3),
    ]);
    assert_eq!(simulation.take_task(first_slot), Some(2));
    assert_eq!(
        simulation.with_state(|state| state.count_unblocked_tasks(0)),
        0
    );
    simulation.now += DurationMicros::from_secs(5);
    let second_slot = (simulation.run_launcher().into_iter())
        .find(|&slot| simulation.workers[slot].is_executor())
        .expect("the launcher starts a second executor");
    assert_eq!(simulation.take_task(second_slot), Some(1));
    simulation.complete_task(second_slot);
    assert_eq!(simulation.take_task(second_slot), None);
    simulation.complete_task(first_slot);
    assert_eq!(simulation.take_task(second_slot), Some(3));
}

#[test]
fn idle_executors_wait_for_distinct_tasks() {
    let mut simulation = Simulation::with_database(8);
    simulation.with_scheduler(|scheduler| scheduler.request_prestart(KEY, 3));
    let slots = simulation.run_launcher();
    let tasks = [1, 2].map(|runid| Task {
        not_before: START_TIME + DurationMicros::from_micros(20_000 + runid),
        ..build_task(runid)
    });
    simulation.enqueue_tasks(KEY, tasks.to_vec());
    let actions: Vec<ExecutorAction> = slots
        .iter()
        .map(|&slot| simulation.poll_executor(slot))
        .collect();
    let expected = [
        tasks[0].not_before,
        tasks[1].not_before,
        START_TIME + IDLE_TIMEOUT,
    ];
    assert_eq!(actions, expected.map(ExecutorAction::WaitUntil));
}

#[test]
fn prestarted_executor_gets_full_time_slice_before_yielding() {
    let mut simulation = Simulation::with_database(2);
    simulation.with_scheduler(|scheduler| scheduler.request_prestart(KEY, 1));
    let slot = simulation.run_launcher()[0];
    assert_eq!(simulation.take_task(slot), None);

    simulation.now += PRESTART_LEAD_TIME + DurationMicros::from_millis(1);
    simulation.enqueue_tasks(KEY, (1..=3).map(build_task).collect());
    simulation.enqueue_tasks(build_key(DATABASE, RoleId(2)), vec![build_task(4)]);
    for runid in 1..=2 {
        simulation.run_launcher();
        assert_eq!(simulation.take_task(slot), Some(runid));
        simulation.complete_task(slot);
    }
    simulation.now += DurationMicros::from_secs(1);
    assert_eq!(simulation.poll_executor(slot), ExecutorAction::Exit);
}

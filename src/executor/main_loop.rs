//! The executor's main loop and its exit callback.

use std::cell::Cell;

use chime_core::{DurationMicros, Timestamp};
use chime_dispatch::{ExecutorAction, PayloadHandle, QueueKey, Task};

use super::result::{build_result, classify_failure};
use super::{command, commit_marker};
use crate::ipc::message::{RunRequest, RunResult, RunStatus};
use crate::ipc::shared_state::{self, with_executor_view};
use crate::pg::session::Session;
use crate::pg::{self, Error, Result, SqlState, Text, notices, process, signals, xact};
use crate::{clock, log};

/// How long an executor waits for a scheduler to commit a run's start, before it requeues the task.
const START_COMMIT_TIMEOUT: DurationMicros = DurationMicros::from_secs(60);
const START_COMMIT_POLL_INTERVAL: DurationMicros = DurationMicros::from_millis(100);

/// What the exit callback needs to know.
#[derive(Clone, Copy)]
enum ExecutorState {
    Connecting,
    Idle,
    /// A task has been taken and not yet started.
    Assigned,
    Running {
        start_time: Timestamp,
    },
}

thread_local! {
    static STATE: Cell<ExecutorState> = const { Cell::new(ExecutorState::Connecting) };
}

pub fn run_executor(slot: usize, queue: QueueKey) -> Result<()> {
    process::on_exit(move || report_on_exit(slot), log::log_exit_error);
    notices::start_capture();
    signals::ignore_idle_cancels();
    signals::watch_cancel_flag(shared_state::get_cancel_flag(slot));
    process::connect(
        Some(queue.target_database.0.into()),
        Some(queue.role.0.into()),
    );
    pg::guc::override_guc(c"application_name", c"pg_chime");
    let mut session =
        Session::begin().inspect_err(|error| notices::set_fatal_error(error.clone()))?;
    STATE.set(ExecutorState::Idle);
    process::report_activity(None);
    let mut are_caches_cold = true;
    loop {
        xact::check_interrupts()?;
        // Some settings, such as session_preload_libraries, apply only to a new session.
        if pg::guc::is_reload_pending() {
            return Ok(());
        }
        match with_executor_view(slot, |view| view.poll_action()) {
            ExecutorAction::Exit => return Ok(()),
            ExecutorAction::WaitUntil(_) if are_caches_cold => command::prime_caches(queue),
            ExecutorAction::WaitUntil(deadline) => process::flush_stats_and_sleep(deadline)?,
            ExecutorAction::Run(task) => {
                if !run_task(slot, queue, task)? || !session.reset() {
                    return Ok(());
                }
                process::report_activity(None);
                process::flush_stats();
            }
        }
        are_caches_cold = false;
    }
}

/// Returns false if the executor must exit, and leave `task` to its exit callback.
fn run_task(slot: usize, queue: QueueKey, task: Task) -> Result<bool> {
    STATE.set(ExecutorState::Assigned);
    if pg::guc::is_reload_pending() || (task.persist_start_first && !wait_for_start_commit(slot)?) {
        return Ok(false);
    }
    let request: RunRequest = shared_state::load_payload(task.payload)
        .unwrap_or_else(|| panic!("run {} has no request in shared memory", task.runid));
    let start_time = clock::now();
    notices::clear();
    let result = if request
        .latest_start
        .is_some_and(|latest| start_time > latest)
    {
        build_result(RunStatus::TooLate, Text::default(), start_time)
    } else {
        STATE.set(ExecutorState::Running { start_time });
        command::execute_request(slot, queue, request, start_time)
    };
    // The shutdown may have caused the failure, through a parallel worker or a connection.
    if matches!(result.status, RunStatus::Error { .. }) && signals::is_shutting_down() {
        return Ok(false);
    }
    complete_task(slot, &result);
    Ok(true)
}

fn complete_task(slot: usize, result: &RunResult) {
    let handle = shared_state::store_payload(result);
    with_executor_view(slot, |view| view.complete_task(handle));
    STATE.set(ExecutorState::Idle);
    commit_marker::end_run();
}

/// Returns false if the executor must exit instead.
fn wait_for_start_commit(slot: usize) -> Result<bool> {
    let deadline = clock::monotonic_now() + START_COMMIT_TIMEOUT;
    loop {
        let (is_persisted, must_exit) = with_executor_view(slot, |view| {
            (view.is_start_persisted(), view.is_exit_requested())
        });
        if is_persisted {
            return Ok(true);
        }
        if must_exit
            || shared_state::get_cancel_flag(slot).get_reason().is_some()
            || clock::monotonic_now() >= deadline
        {
            return Ok(false);
        }
        process::sleep_until(clock::monotonic_now() + START_COMMIT_POLL_INTERVAL)?;
    }
}

/// Releases the slot when dropped, even if no memory is left for a result.
struct SlotGuard(usize);

impl Drop for SlotGuard {
    fn drop(&mut self) {
        with_executor_view(self.0, |view| view.handle_exit());
    }
}

/// Reports the result of the current task, if there is one, as the process exits.
fn report_on_exit(slot: usize) {
    let _guard = SlotGuard(slot);
    let fatal_error = notices::take_fatal_error();
    let build_failure = |start_time| {
        let error = fatal_error.unwrap_or_else(|| {
            Error::new(SqlState::ERRCODE_INTERNAL_ERROR, "the job's process exited")
        });
        let (status, message) = classify_failure(slot, &error, &Text::default());
        build_result(status, message, start_time)
    };
    let was_told_to_exit = signals::is_shutting_down() || signals::was_terminated_by_operator();
    let result = match (STATE.get(), commit_marker::get_committed_message()) {
        (ExecutorState::Connecting, _) if !was_told_to_exit => {
            let handle: PayloadHandle = shared_state::store_payload(&build_failure(clock::now()));
            return with_executor_view(slot, |view| view.fail_connection(handle));
        }
        (ExecutorState::Connecting | ExecutorState::Idle, _) => return,
        (ExecutorState::Assigned, _) if with_executor_view(slot, |view| view.requeue_task()) => {
            return;
        }
        (ExecutorState::Assigned, _) => build_failure(clock::now()),
        (ExecutorState::Running { start_time }, Some(message)) => {
            build_result(RunStatus::Succeeded, message, start_time)
        }
        // With no result, the scheduler recovers the run as it would after a restart.
        (ExecutorState::Running { .. }, None) if signals::is_shutting_down() => return,
        (ExecutorState::Running { start_time }, None) => build_failure(start_time),
    };
    complete_task(slot, &result);
}

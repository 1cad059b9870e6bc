//! The scheduler's main loop: it runs cycles, publishes their results and handles their errors.

use std::ffi::CStr;

use chime_core::{DurationMicros, MonotonicTime};
use chime_dispatch::{DatabaseId, InstallationId, SchedulerAction};

use super::context::{CycleContext, LOCK_RETRY_DELAY};
use super::cycle::{self, CycleResult, CycleState, POLL_INTERVAL};
use super::maintenance::retention::Purge;
use super::maintenance::vacuum::Vacuum;
use super::maintenance::wal::WalPreallocator;
use super::recovery::InactiveReason;
use crate::ipc::message::build_task;
use crate::ipc::shared_state::{self, SchedulerHandle};
use crate::model::error_class::{ErrorClass, classify_error};
use crate::pg::error::catch_panic;
use crate::pg::{
    self, Error, Result, SqlState, Text, catalog, process, security_context, signals, xact,
};
use crate::store::installation::Installation;
use crate::{clock, guc, log};

/// How often a blocked database is checked. Whatever unblocks it wakes its scheduler.
const BLOCKED_POLL_INTERVAL: DurationMicros = DurationMicros::from_hours(1);
const RESTORE_POLL_INTERVAL: DurationMicros = DurationMicros::from_millis(200);
const ERROR_RETRY_DELAY: DurationMicros = DurationMicros::from_secs(1);
const FULL_QUEUE_RETRY_DELAY: DurationMicros = DurationMicros::from_millis(10);
/// For how long after meeting a lock a scheduler expects more, and does not log them.
const CONTENTION_PERIOD: DurationMicros = DurationMicros::from_secs(10);

/// Settings that a database's owner could otherwise choose for this session.
const FIXED_SETTINGS: [(&CStr, &CStr); 14] = [
    (c"role", c"none"),
    (c"application_name", c"pg_chime"),
    (c"lock_timeout", c"100ms"),
    (c"statement_timeout", c"0"),
    (c"transaction_timeout", c"0"),
    (c"default_transaction_isolation", c"read committed"),
    (c"default_transaction_read_only", c"off"),
    (c"exit_on_error", c"off"),
    (c"row_security", c"on"),
    (c"max_parallel_workers_per_gather", c"0"),
    (c"max_parallel_maintenance_workers", c"0"),
    (c"vacuum_cost_delay", c"0"),
    (c"enable_indexscan", c"on"),
    (c"enable_nestloop", c"on"),
];

struct Scheduler {
    handle: SchedulerHandle,
    database_name: String,
    installation_id: Option<InstallationId>,
    cycle_state: CycleState,
    purge: Purge,
    vacuum: Vacuum,
    wal: WalPreallocator,
    expects_locks_until: MonotonicTime,
    failing_since: Option<MonotonicTime>,
    last_warning: Option<Text>,
}

pub fn run_scheduler(slot: usize, database: DatabaseId) -> Result<()> {
    let handle = SchedulerHandle { slot, database };
    process::on_exit(
        move || handle.with_view(|view| view.handle_exit()),
        log::log_exit_error,
    );
    signals::watch_cancel_flag(shared_state::get_cancel_flag(slot));
    process::connect(Some(database.0.into()), None);
    let database_name = xact::run_transaction(|| {
        FIXED_SETTINGS
            .iter()
            .for_each(|(name, value)| pg::guc::override_guc(name, value));
        security_context::save_trigger_search_path();
        process::set_log_identity();
        Ok(catalog::Database::get_current().name)
    })?;
    guc::apply_log_level();

    let mut scheduler = Scheduler {
        handle,
        database_name,
        installation_id: None,
        cycle_state: CycleState::default(),
        purge: Purge::default(),
        vacuum: Vacuum::default(),
        wal: WalPreallocator::default(),
        expects_locks_until: MonotonicTime::ZERO,
        failing_since: None,
        last_warning: None,
    };
    let mut next_cycle_at = MonotonicTime::NO_DEADLINE;
    loop {
        // The launcher wakes every scheduler at a reload, but that may precede this process's SIGHUP.
        if pg::guc::is_reload_pending() {
            next_cycle_at = clock::monotonic_now();
        }
        match handle.with_view(|view| {
            view.poll_action(std::mem::replace(
                &mut next_cycle_at,
                MonotonicTime::NO_DEADLINE,
            ))
        }) {
            SchedulerAction::Exit => return Ok(()),
            // The error of a query cancel is ignored, since nothing is running.
            SchedulerAction::WaitUntil(deadline) => drop(process::flush_stats_and_sleep(deadline)),
            // With a backlog the process might never sleep, which is where a shutdown is noticed.
            SchedulerAction::RunCycle if signals::is_shutting_down() => {
                return xact::check_interrupts();
            }
            SchedulerAction::RunCycle => next_cycle_at = scheduler.run_cycle(),
        }
    }
}

impl Scheduler {
    /// Returns when the next cycle is due.
    fn run_cycle(&mut self) -> MonotonicTime {
        if pg::guc::reload_if_pending() {
            guc::apply_log_level();
            self.purge = Purge::default();
        }
        process::report_activity(Some(c"scheduling jobs"));
        let next_cycle_at =
            xact::run_transaction(|| self.run_phases()).and_then(|result| match result {
                Ok(result) => self.publish_result(result),
                Err(reason) => Ok(self.handle_inactive_database(reason)),
            });
        let next_cycle_at = next_cycle_at.unwrap_or_else(|error| self.handle_cycle_error(&error));
        process::report_activity(None);
        process::flush_stats();
        next_cycle_at
    }

    fn run_phases(&mut self) -> Result<std::result::Result<CycleResult, InactiveReason>> {
        let installation = match Installation::find_and_lock() {
            Err(error) if error.has_state(SqlState::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE) => {
                return Ok(Err(InactiveReason::Blocked(error)));
            }
            installation => installation?,
        };
        let installation_id = installation.as_ref().map(Installation::get_id);
        self.handle
            .with_view(|view| view.discard_other_installations(installation_id));
        if std::mem::replace(&mut self.installation_id, installation_id) != installation_id {
            self.cycle_state = CycleState::default();
        }
        let Some(installation) = installation else {
            return Ok(Err(InactiveReason::NotInstalled));
        };
        let context = CycleContext {
            installation,
            scheduler: self.handle,
            expects_locks: clock::monotonic_now() < self.expects_locks_until,
        };
        installation.run_as_owner(|| {
            security_context::run_restricted(|| cycle::run_phases(&context, &mut self.cycle_state))
        })
    }

    /// Updates shared memory with what has been committed, and runs the maintenance that is due.
    fn publish_result(&mut self, result: CycleResult) -> Result<MonotonicTime> {
        (self.failing_since, self.last_warning) = (None, None);
        if result.has_locked_history {
            self.expects_locks_until = clock::monotonic_now() + CONTENTION_PERIOD;
        }
        self.handle.with_view(|view| {
            view.acknowledge_completions(|runid| result.recorded_runids.contains(&runid));
            view.mark_starts_persisted(&result.starts);
        });
        let mut next_cycle_at = result.next_cycle_at;
        for (queue, runs) in result.runs_to_dispatch {
            // If shared memory runs out, the tasks that have been built must still be passed to the view.
            let mut tasks = Vec::with_capacity(runs.len());
            let build_result = catch_panic(|| {
                tasks.extend(runs.into_iter().map(|run| build_task(run, queue)));
                Ok(())
            });
            if !self
                .handle
                .with_view(|view| view.enqueue_tasks(queue, tasks))
            {
                next_cycle_at = next_cycle_at.min(clock::monotonic_now() + FULL_QUEUE_RETRY_DELAY);
            }
            build_result?;
        }
        if !result.recorded_runids.is_empty() {
            shared_state::signal_completions_recorded();
        }
        self.wal.preallocate_segment(result.upcoming_run_count);
        if !self
            .vacuum
            .run_if_due(result.recorded_runids.len() + result.request_count)
        {
            self.purge.run_if_due(self.handle);
        }
        Ok(next_cycle_at.min(self.purge.get_next_batch_time()))
    }

    fn handle_inactive_database(&mut self, reason: InactiveReason) -> MonotonicTime {
        self.cycle_state = CycleState::default();
        self.handle.with_view(|view| view.close_queues());
        let delay = match reason {
            InactiveReason::NotInstalled => {
                self.handle.with_view(|view| view.request_own_exit());
                return MonotonicTime::NO_DEADLINE;
            }
            InactiveReason::Restoring => RESTORE_POLL_INTERVAL,
            InactiveReason::Subscribed => POLL_INTERVAL,
            InactiveReason::Blocked(error) => {
                self.warn_once(&error);
                BLOCKED_POLL_INTERVAL
            }
        };
        clock::monotonic_now() + delay
    }

    fn handle_cycle_error(&mut self, error: &Error) -> MonotonicTime {
        self.cycle_state = CycleState::default();
        let now = clock::monotonic_now();
        self.expects_locks_until = now + CONTENTION_PERIOD;
        let failure_duration = now - *self.failing_since.get_or_insert(now);
        let is_contention = classify_error(error) == ErrorClass::Contention;
        if !is_contention || failure_duration > CONTENTION_PERIOD {
            self.warn_once(error);
        }
        now + if is_contention {
            failure_duration.min(LOCK_RETRY_DELAY)
        } else {
            ERROR_RETRY_DELAY
        }
    }

    /// Logs why jobs are not running, unless `reason` is the same as last time.
    fn warn_once(&mut self, reason: &Error) {
        if self.last_warning.replace(reason.message.clone()).as_ref() != Some(&reason.message) {
            log::log_warning(&reason.clone().with_prefix(&format!(
                "jobs in database \"{}\" are waiting: ",
                self.database_name
            )));
        }
    }
}

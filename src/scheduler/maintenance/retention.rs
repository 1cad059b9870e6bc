//! How long history is kept, and purging what is older.
//!
//! `cron.history_retention` is a setting, which no dump carries. So `cron.home` records the retention
//! in force, and a restored or copied database keeps the longer of its source's and its own, until
//! the setting is changed or is set for the database.

use chime_core::{DurationMicros, MonotonicTime};

use crate::ipc::shared_state::SchedulerHandle;
use crate::pg::catalog::Database;
use crate::pg::{self, Result, SqlState, security_context, xact};
use crate::service::trigger_isolation::{UserTriggers, run_isolated};
use crate::store::database_identity::{self, DatabaseIdentity, was_loaded};
use crate::store::history_purge::{self, PurgePosition};
use crate::store::installation::Installation;
use crate::store::{flow_step, history, restore_lock, run_result};
use crate::{clock, guc, log};

const PURGE_BATCH_SIZE: i64 = 2_000;
/// The pause between batches, so that a purge takes only a part of one processor.
const BATCH_PAUSE: DurationMicros = DurationMicros::from_millis(2);
/// Each pass reads the kept rows again, so the pause after it is this many times its duration.
const PAUSE_FACTOR: i64 = 20;
const MIN_PASS_PAUSE: DurationMicros = DurationMicros::from_secs(5);
const MAX_PASS_PAUSE: DurationMicros = DurationMicros::from_mins(5);

/// Whether the retention in `identity` was resolved under the current setting.
pub fn is_resolved(identity: &DatabaseIdentity) -> bool {
    identity.retention_fingerprint == Some(guc::format_retention_fingerprint())
}

/// Returns the retention that is to be in force, given the rows of `cron.home`. `None` keeps all.
pub fn resolve_retention(identities: &[DatabaseIdentity]) -> Result<Option<DurationMicros>> {
    let local_retention = guc::get_history_retention();
    let has_loaded_history = was_loaded(identities, "job_run_details");
    let has_moved = has_loaded_history
        || identities
            .iter()
            .any(|identity| !identity.is_current_database);
    if !has_moved || guc::is_retention_set_for_database() {
        let unchanged = identities
            .iter()
            .find(|identity| !has_moved && is_resolved(identity));
        return Ok(unchanged.map_or(local_retention, DatabaseIdentity::get_retention));
    }
    // Neither pg_cron nor version 0.1 records its retention, nor a source that was itself just restored.
    let is_unknown = (has_loaded_history && !was_loaded(identities, "home"))
        || identities.iter().any(|identity| {
            identity.history_retention.is_none()
                || (!identity.is_current_database && identity.loaded_table.is_some())
        });
    let keeps_all = is_unknown && history::has_rows()?;
    let recorded = identities
        .iter()
        .filter(|identity| identity.history_retention.is_some());
    let longest = recorded
        .map(DatabaseIdentity::get_retention)
        .fold(local_retention, |longest, other| Some(longest?.max(other?)));
    let retention = longest.filter(|_| !keeps_all);
    if retention != local_retention {
        let name = Database::get_current().name;
        let message = format!(
            "history in database \"{name}\" is kept as long as its source may have kept it, until cron.history_retention is set"
        );
        log::log_message(message.into());
    }
    Ok(retention)
}

/// Purges in passes over the old rows, one batch between two cycles.
#[derive(Default)]
pub struct Purge {
    next_batch_at: MonotonicTime,
    /// The position that the current pass has reached, and the time that it has taken.
    pass: Option<(PurgePosition, DurationMicros)>,
}

impl Purge {
    /// Returns when the current pass continues. A new pass waits for a cycle that has another reason.
    pub fn get_next_batch_time(&self) -> MonotonicTime {
        self.pass
            .map_or(MonotonicTime::NO_DEADLINE, |_| self.next_batch_at)
    }

    pub fn run_if_due(&mut self, scheduler: SchedulerHandle) {
        let start = clock::monotonic_now();
        if start < self.next_batch_at {
            return;
        }
        let (position, previous_duration) = self
            .pass
            .unwrap_or((PurgePosition::START, DurationMicros::ZERO));
        let result = xact::run_transaction(|| match Installation::find()? {
            Some(installation) if restore_lock::try_lock_out_restores() => installation
                .run_as_owner(|| {
                    xact::check_constraints_immediately();
                    security_context::run_restricted(|| {
                        purge_batch(&installation, scheduler, position)
                    })
                }),
            _ => Ok(None),
        });
        let next_position = result.unwrap_or_else(|error| {
            if !error.has_state(SqlState::ERRCODE_LOCK_NOT_AVAILABLE) {
                log::log_warning_with_cause("old history could not be purged", &error);
            }
            None
        });
        let duration = previous_duration + (clock::monotonic_now() - start);
        self.pass = next_position.map(|position| (position, duration));
        let pause = if self.pass.is_some() {
            BATCH_PAUSE
        } else {
            (duration * PAUSE_FACTOR).clamp(MIN_PASS_PAUSE, MAX_PASS_PAUSE)
        };
        self.next_batch_at = clock::monotonic_now() + pause;
    }
}

/// Purges one batch of the internal tables, and of history after `position`. Returns where to continue.
fn purge_batch(
    installation: &Installation,
    scheduler: SchedulerHandle,
    position: PurgePosition,
) -> Result<Option<PurgePosition>> {
    let retention = match database_identity::read_identities()?.as_slice() {
        [] => guc::get_history_retention(),
        [identity] if is_resolved(identity) => identity.get_retention(),
        // The next cycle has yet to resolve it.
        _ => return Ok(None),
    };
    let now = clock::now();
    let result_count = run_result::delete_expired_results(now, PURGE_BATCH_SIZE)?;
    // A flow can be resumed for as long as its failed step is in history.
    let step_count = flow_step::delete_old_ends(
        now - retention.unwrap_or(guc::MAX_RETENTION),
        PURGE_BATCH_SIZE,
    )?;
    let next_position = retention.map_or(Ok(None), |retention| {
        purge_history(installation, scheduler, retention, position)
    })?;
    Ok(next_position
        .or((result_count.max(step_count) == PURGE_BATCH_SIZE as u64).then_some(position)))
}

/// Returns the position that it has reached, unless that is the end.
fn purge_history(
    installation: &Installation,
    scheduler: SchedulerHandle,
    retention: DurationMicros,
    position: PurgePosition,
) -> Result<Option<PurgePosition>> {
    let old_rows =
        history_purge::list_old_rows(clock::now() - retention, position, PURGE_BATCH_SIZE)?;
    // Either means that the retention may have been lengthened before these rows were written.
    if pg::guc::is_reload_pending() || scheduler.with_view(|view| view.is_exit_requested()) {
        return Ok(None);
    }
    let runids = Vec::from_iter(
        old_rows
            .iter()
            .filter(|(_, is_last_run)| !is_last_run)
            .map(|(row, _)| row.runid),
    );
    if !runids.is_empty() {
        let runids = history_purge::lock_for_delete(&runids)?;
        run_isolated(Some(scheduler), runids.len(), UserTriggers::Enabled, || {
            history::delete_rows(&history_purge::filter_unreferenced(
                runids,
                installation.history_table,
            )?)
        })?;
    }
    Ok(old_rows
        .last()
        .filter(|_| old_rows.len() == PURGE_BATCH_SIZE as usize)
        .map(|(row, _)| *row))
}

//! Writing `cron.job_run_details`, so that a user's trigger or constraint costs a WARNING and not the run.
//!
//! A row is always inserted as `starting` and then updated, since users' alerts are AFTER UPDATE
//! triggers. The scheduler decides nothing from history, so users may delete it at any time.

use std::collections::HashSet;

use chime_core::RunId;

use super::trigger_isolation::{UserTriggers, run_isolated};
use crate::ipc::shared_state::SchedulerHandle;
use crate::log;
use crate::model::error_class::{ErrorClass, classify_error};
use crate::model::run::AttemptResult;
use crate::pg::{Result, SqlState, xact};
use crate::store::history;
use crate::store::installation::Installation;

#[derive(Clone, Copy)]
pub struct HistoryWriter {
    pub installation: Installation,
    /// `None` in a backend.
    pub scheduler: Option<SchedulerHandle>,
    /// Whether a row lock has recently been met.
    pub expects_locks: bool,
}

impl HistoryWriter {
    /// Inserts rows for `runids`, which must be queued.
    pub fn insert_rows(&self, runids: &[RunId]) -> Result<()> {
        self.write_rows(runids, history::insert_rows)
    }

    /// Copies the start and the definition of `runids` from the queue, except to locked rows.
    pub fn sync_from_queue(&self, mut runids: Vec<RunId>) -> Result<()> {
        let locked_runids = self.try_lock_rows(&runids)?;
        runids.retain(|runid| !locked_runids.contains(runid));
        self.write_rows(&runids, history::sync_from_queue)
    }

    /// Records `results`, each with whether to insert its row if it has none. The attempts must still
    /// be queued. Returns the ids that history now holds, since a user's trigger may keep a row out.
    pub fn record_results(&self, results: &[(&AttemptResult, bool)]) -> Result<HashSet<RunId>> {
        let mut stored_runids = HashSet::new();
        self.write_rows(results, |results| {
            let mut updated: HashSet<RunId> = HashSet::from_iter(history::update_results(
                &Vec::from_iter(results.iter().map(|(result, _)| *result)),
            )?);
            let missing = results
                .iter()
                .filter(|(result, needs_row)| *needs_row && !updated.contains(&result.runid));
            let missing = Vec::from_iter(missing.map(|(result, _)| *result));
            if !missing.is_empty() {
                history::insert_rows(&Vec::from_iter(missing.iter().map(|result| result.runid)))?;
                updated.extend(history::update_results(&missing)?);
            }
            stored_runids.extend(updated);
            Ok(())
        })?;
        Ok(stored_runids)
    }

    /// Deletes the rows of runs that were queued and will never start.
    pub fn delete_rows(&self, runids: &[RunId]) -> Result<()> {
        self.write_rows(runids, history::delete_rows)
    }

    /// Locks the rows of `runids`, and returns those that another transaction has locked. That costs
    /// a write for each row, so it is done only if locks are expected, or if a wait for one would
    /// count as a stalled trigger.
    pub fn try_lock_rows(&self, runids: &[RunId]) -> Result<HashSet<RunId>> {
        match !runids.is_empty() && (self.expects_locks || self.installation.has_history_triggers())
        {
            true => history::try_lock_rows(runids),
            false => Ok(HashSet::new()),
        }
    }

    /// Calls `write` for all `rows`. If that fails, calls it for each row, without triggers if need be.
    fn write_rows<T>(&self, rows: &[T], mut write: impl FnMut(&[T]) -> Result<()>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let (is_scheduler, has_triggers) = (
            self.scheduler.is_some(),
            self.installation.has_history_triggers(),
        );
        if !has_triggers && !is_scheduler {
            return write(rows);
        }
        // Returns the error of a row or a trigger as a value. Any other fails the transaction.
        let mut try_write = |rows: &[T], triggers: UserTriggers| {
            let result = match has_triggers || triggers == UserTriggers::Disabled {
                true => run_isolated(self.scheduler, rows.len(), triggers, || write(rows)),
                false => xact::run_subtransaction(|| write(rows)),
            };
            match result {
                Err(error)
                    if classify_error(&error) != ErrorClass::Permanent
                        && !(has_triggers && is_scheduler) =>
                {
                    Err(error)
                }
                result => Ok(result.err()),
            }
        };
        let Some(batch_error) = try_write(rows, UserTriggers::Enabled)? else {
            return Ok(());
        };
        let has_stalled = batch_error.has_state(SqlState::ERRCODE_QUERY_CANCELED);
        for rows in rows.chunks(if has_stalled { rows.len() } else { 1 }) {
            let error = if has_stalled {
                Some(batch_error.clone())
            } else {
                try_write(rows, UserTriggers::Enabled)?
            };
            let Some(error) = error else { continue };
            log::log_warning_with_cause(
                "a trigger or constraint on cron.job_run_details failed",
                &error,
            );
            if let Some(error) = try_write(rows, UserTriggers::Disabled)? {
                log::log_warning_with_cause(
                    "a run could not be recorded in cron.job_run_details",
                    &error,
                );
            }
        }
        Ok(())
    }
}

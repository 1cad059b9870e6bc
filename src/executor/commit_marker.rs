//! The commit marker: a row that commits with the run's own work.
//!
//! Just before a command's last commit, a complete marker is inserted in that same transaction; before
//! the first earlier commit that has an effect, a partial one. So after a crash a complete marker means
//! success, a partial one means that a rerun is unsafe, and none means that nothing happened. Markers
//! are inserted and never updated, so they cause no conflict between SERIALIZABLE jobs.

use std::cell::RefCell;

use chime_core::{RunId, Timestamp};
use chime_dispatch::InstallationId;

use crate::clock;
use crate::ipc::shared_state;
use crate::model::current_run::{CurrentRun, set_current_run};
use crate::model::error_message::CANCELED_MESSAGE;
use crate::pg::command::{Effect, Step};
use crate::pg::{Error, Result, SqlState, Text, notices, process, signals, xact};
use crate::store::run_mark::{self, CommitMarker};

#[derive(Clone, Copy, PartialEq, Eq)]
enum MarkerKind {
    Partial,
    Complete,
}

struct MarkerState {
    runid: RunId,
    slot: usize,
    /// `None` in a database other than the one whose queue holds the run.
    installation: Option<InstallationId>,
    start_time: Timestamp,
    is_maintenance: bool,
    /// Whether commits have an effect even if they write no row here, as with a foreign table.
    has_external_effect: bool,
    /// The return message, once the next commit is the last.
    message: Option<Text>,
    /// The marker that the open transaction holds.
    pending: Option<MarkerKind>,
    /// The last marker that has been committed.
    committed: Option<MarkerKind>,
}

thread_local! {
    static STATE: RefCell<Option<MarkerState>> = const { RefCell::new(None) };
}

/// Returns `None` outside a run. `access` must not call anything that can exit the process, since the
/// exit callback borrows the state too.
fn with_state<T>(access: impl FnOnce(&mut MarkerState) -> T) -> Option<T> {
    STATE.with_borrow_mut(|state| state.as_mut().map(access))
}

/// Makes `run` the current run, whose commits write markers in `installation` if it is local.
pub(super) fn begin_run(
    run: CurrentRun,
    slot: usize,
    installation: InstallationId,
    start_time: Timestamp,
) {
    STATE.set(Some(MarkerState {
        runid: run.runid,
        slot,
        installation: run.is_local.then_some(installation),
        start_time,
        is_maintenance: false,
        has_external_effect: false,
        message: None,
        pending: None,
        committed: None,
    }));
    set_current_run(Some(run));
}

pub(super) fn end_run() {
    STATE.take();
    set_current_run(None);
}

pub(super) fn observe_step(step: &Step) {
    with_state(|state| match step {
        Step::Begun => {}
        Step::Statement(effect) => state.is_maintenance = *effect == Effect::Maintains,
        Step::Ending(message) => state.message = Some((*message).clone()),
    });
}

/// Returns the return message, if the last commit has happened.
pub(super) fn get_committed_message() -> Option<Text> {
    with_state(|state| {
        state
            .message
            .clone()
            .filter(|_| state.committed == Some(MarkerKind::Complete))
    })
    .flatten()
}

/// Commits a partial marker before work that will commit outside any transaction of this process.
pub(super) fn commit_partial_marker() -> Result<()> {
    record_external_effect();
    xact::run_transaction(|| Ok(()))
}

/// Returns the executor's slot, if a run is executing.
pub(super) fn record_external_effect() -> Option<usize> {
    with_state(|state| {
        state.has_external_effect = true;
        state.slot
    })
}

pub fn write_marker_before_commit() -> Result<()> {
    // An exiting process commits the removal of its temporary tables, which is not the run's work.
    if process::is_exiting() {
        return Ok(());
    }
    // VACUUM hides its transactions from other snapshots, so they must hold no marker.
    let Some((slot, may_need_partial)) = with_state(|state| {
        (
            state.slot,
            state.message.is_none() && state.committed.is_none() && !state.is_maintenance,
        )
    }) else {
        return Ok(());
    };
    let has_local_effect =
        may_need_partial && (xact::has_written() || xact::has_pending_notifications());
    let marker = with_state(|state| {
        state.pending = match &state.message {
            Some(_) => Some(MarkerKind::Complete),
            None => (has_local_effect || (may_need_partial && state.has_external_effect))
                .then_some(MarkerKind::Partial),
        };
        Some((
            state.installation?,
            state.pending?,
            state.runid,
            state.start_time,
            state.message.clone(),
        ))
    });
    // Catching the cancel does not let a job commit. A later cancel must not end the commit's wait for
    // a synchronous standby, or the run would succeed without it.
    signals::defer_cancels();
    if shared_state::get_cancel_flag(slot).get_reason().is_some() {
        return Err(Error::new(
            SqlState::ERRCODE_QUERY_CANCELED,
            CANCELED_MESSAGE,
        ));
    }
    let Some((installation, kind, runid, start_time, message)) = marker.flatten() else {
        return Ok(());
    };
    let marker = CommitMarker {
        runid,
        is_complete: kind == MarkerKind::Complete,
        pid: process::get_current_process().pid,
        start_time,
        end_time: clock::now(),
        message: message.unwrap_or_default(),
        notices: notices::get_notices(),
    };
    run_mark::insert_marker(installation, &marker)
}

pub fn handle_transaction_end(is_committed: bool) {
    with_state(|state| {
        state.committed = state
            .pending
            .take()
            .filter(|_| is_committed)
            .or(state.committed);
        state
            .message
            .take_if(|_| state.committed != Some(MarkerKind::Complete));
    });
    signals::resume_cancels();
}

//! Changes to the shared state that a transaction defers until it commits.
//!
//! A prepared transaction applies none of them: COMMIT PREPARED wakes the scheduler instead.

use std::cell::RefCell;

use chime_core::RunId;
use chime_dispatch::{DatabaseId, QueueKey};

use super::message::build_task;
use super::shared_state::with_backend_view;
use crate::model::run::ReadyRun;
use crate::pg::{Oid, catalog};

#[derive(Default)]
struct PendingActions {
    schedulers_to_wake: Vec<Oid>,
    wakes_all_schedulers: bool,
    has_changed_databases: bool,
    /// Databases whose workers must exit. `None` stands for every database.
    workers_to_replace: Vec<Option<Oid>>,
    /// A submitted run that may go straight to an idle executor.
    direct_dispatch: Option<(QueueKey, ReadyRun)>,
    /// The same run, once an executor is reserved for it.
    reservation: Option<(QueueKey, RunId)>,
}

thread_local! {
    static PENDING_ACTIONS: RefCell<Option<Box<PendingActions>>> = const { RefCell::new(None) };
}

fn update_pending_actions(update: impl FnOnce(&mut PendingActions)) {
    PENDING_ACTIONS.with_borrow_mut(|actions| update(actions.get_or_insert_default()));
}

pub fn wake_scheduler() {
    wake_scheduler_of(catalog::get_current_database());
}

pub fn wake_scheduler_of(database: Oid) {
    update_pending_actions(|actions| {
        // The reason for the wakeup may concern the run, so the scheduler must dispatch it.
        actions.direct_dispatch = None;
        if !actions.schedulers_to_wake.contains(&database) {
            actions.schedulers_to_wake.push(database);
        }
    });
}

pub fn wake_all_schedulers() {
    update_pending_actions(|actions| actions.wakes_all_schedulers = true);
}

pub fn mark_databases_changed() {
    update_pending_actions(|actions| actions.has_changed_databases = true);
}

/// Replaces the workers that are connected to `database`, or to any, so that new settings apply.
pub fn replace_workers(database: Option<Oid>) {
    update_pending_actions(|actions| actions.workers_to_replace.push(database));
}

/// Hands `run` to an idle executor of `queue` at commit, if the transaction has no other pending
/// action. Otherwise the scheduler is woken.
pub fn request_direct_dispatch(queue: QueueKey, run: ReadyRun) {
    if PENDING_ACTIONS.with_borrow(Option::is_some) {
        return wake_scheduler();
    }
    update_pending_actions(|actions| actions.direct_dispatch = Some((queue, run)));
}

/// Called when a subtransaction aborts, since that may have rolled the run back.
pub fn cancel_direct_dispatch() {
    if PENDING_ACTIONS.with_borrow(|actions| {
        actions
            .as_ref()
            .is_some_and(|actions| actions.direct_dispatch.is_some())
    }) {
        wake_scheduler();
    }
}

/// Called before the commit, so that the run is in a dispatch queue before its row is visible.
pub fn reserve_executor() {
    let Some((queue, run)) =
        PENDING_ACTIONS.with_borrow_mut(|actions| actions.as_mut()?.direct_dispatch.take())
    else {
        return;
    };
    let task = build_task(run, queue);
    match with_backend_view(|backend| backend.reserve_executor(queue, task)) {
        true => update_pending_actions(|actions| actions.reservation = Some((queue, task.runid))),
        false => wake_scheduler(),
    }
}

/// Called when the transaction has ended. Discards the actions unless it `is_committed`.
pub fn apply_pending_actions(is_committed: bool) {
    let Some(actions) = PENDING_ACTIONS.take() else {
        return;
    };
    let to_id = |database: Oid| DatabaseId(database.to_u32());
    with_backend_view(|backend| {
        if let Some((queue, runid)) = actions.reservation
            && !backend.end_reservation(queue, runid, is_committed)
        {
            backend.request_wakeup(queue.catalog_database);
        }
        if !is_committed {
            return;
        }
        for database in actions.workers_to_replace {
            backend.request_workers_exit(database.map(to_id));
        }
        for database in actions.schedulers_to_wake {
            backend.request_wakeup(to_id(database));
        }
        if actions.wakes_all_schedulers {
            backend.wake_all_schedulers();
        }
        if actions.has_changed_databases {
            backend.mark_databases_changed();
        }
    });
}

//! The layout of shared memory, and locked access to it.
//!
//! One lock covers the whole `SharedState`. A closure that holds it must neither wait nor lock again.
//! Wakeups, signals and frees that the closure asks for happen after the lock is released.

use std::ops::ControlFlow;

use chime_core::{DurationMicros, Timestamp};
use chime_dispatch::{
    BackendView, CancelFlag, ControlData, DatabaseId, DeferredActions, DispatchQueue, ExecutorView,
    LauncherView, PayloadHandle, SchedulerView, SharedState, WorkerSlot,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::clock;
use crate::pg::shared_bytes::SharedByteStore;
use crate::pg::shmem::{LockedRegion, SharedCondition, SharedLock, SharedRegion};
use crate::pg::{self, Result, process};

/// More slots than this would only lengthen every scan of the shared state.
const MAX_WORKER_SLOTS: usize = 256;

static LOCK: SharedLock = SharedLock::new(c"pg_chime");
static CONTROL: LockedRegion<ControlData> = LockedRegion::new(c"pg_chime control", &LOCK);
static WORKERS: LockedRegion<WorkerSlot> = LockedRegion::new(c"pg_chime workers", &LOCK);
static QUEUES: LockedRegion<DispatchQueue> = LockedRegion::new(c"pg_chime queues", &LOCK);
static CANCEL_FLAGS: SharedRegion<CancelFlag> = SharedRegion::new(c"pg_chime cancel flags");
static EPOCH: SharedRegion<Epoch> = SharedRegion::new(c"pg_chime epoch");
/// Signalled when a scheduler has committed completions.
static COMPLETIONS_RECORDED: SharedCondition = SharedCondition::new(c"pg_chime recorded");
static PAYLOADS: SharedByteStore = SharedByteStore::new(c"pg_chime payloads");

struct Epoch(Timestamp);

impl Default for Epoch {
    fn default() -> Self {
        Self(clock::real_now())
    }
}

fn count_worker_slots() -> usize {
    pg::guc::get_max_worker_processes().min(MAX_WORKER_SLOTS)
}

/// More than twice the slots, so that queues that await a scheduler never leave an executor without one.
fn count_queues() -> usize {
    2 * count_worker_slots() + 32
}

pub fn request_shared_memory() {
    LOCK.request();
    CONTROL.request(1);
    WORKERS.request(count_worker_slots());
    QUEUES.request(count_queues());
    CANCEL_FLAGS.request(count_worker_slots());
    EPOCH.request(1);
    COMPLETIONS_RECORDED.request();
    PAYLOADS.request();
}

/// Called in the postmaster, at the server's start and again after each crash.
pub fn create_shared_memory() {
    LOCK.create();
    CONTROL.create(1);
    WORKERS.create(count_worker_slots());
    QUEUES.create(count_queues());
    CANCEL_FLAGS.create(count_worker_slots());
    EPOCH.create(1);
    COMPLETIONS_RECORDED.create();
    PAYLOADS.create(&LOCK);
}

pub fn is_preloaded() -> bool {
    EPOCH.get().is_some()
}

/// Returns when shared memory was created. Everything that was running before then has stopped.
pub fn get_epoch() -> Timestamp {
    EPOCH.get().expect("pg_chime is preloaded")[0].0
}

fn get_cancel_flags() -> &'static [CancelFlag] {
    CANCEL_FLAGS.get().expect("pg_chime is preloaded")
}

pub fn get_cancel_flag(slot: usize) -> &'static CancelFlag {
    &get_cancel_flags()[slot]
}

pub fn with_shared_state<T>(work: impl FnOnce(&mut SharedState) -> T) -> T {
    let (value, deferred) = {
        let guard = LOCK.acquire();
        let (mut control, mut workers, mut queues) = (
            CONTROL.borrow_mut(&guard),
            WORKERS.borrow_mut(&guard),
            QUEUES.borrow_mut(&guard),
        );
        let mut state = SharedState {
            control: &mut control[0],
            workers: &mut workers,
            cancel_flags: get_cancel_flags(),
            queues: &mut queues,
            now: clock::monotonic_now(),
            deferred: DeferredActions::default(),
        };
        (work(&mut state), state.deferred)
    };
    deferred.wake.into_iter().for_each(process::set_latch);
    deferred
        .interrupt
        .into_iter()
        .for_each(process::send_cancel_signal);
    deferred
        .kill_programs
        .into_iter()
        .for_each(process::kill_child_programs);
    for PayloadHandle(key) in deferred.free {
        PAYLOADS.remove(key);
    }
    value
}

pub fn with_backend_view<T>(work: impl FnOnce(&mut BackendView) -> T) -> T {
    with_shared_state(|state| work(&mut state.as_backend()))
}

pub fn with_launcher_view<T>(work: impl FnOnce(&mut LauncherView) -> T) -> T {
    with_shared_state(|state| work(&mut state.as_launcher()))
}

pub fn with_executor_view<T>(slot: usize, work: impl FnOnce(&mut ExecutorView) -> T) -> T {
    with_shared_state(|state| work(&mut state.as_executor(slot)))
}

/// Identifies a scheduler process to the shared state.
#[derive(Clone, Copy)]
pub struct SchedulerHandle {
    pub slot: usize,
    pub database: DatabaseId,
}

impl SchedulerHandle {
    pub fn with_view<T>(self, work: impl FnOnce(&mut SchedulerView) -> T) -> T {
        with_shared_state(|state| work(&mut state.as_scheduler(self.slot, self.database)))
    }
}

/// Attaches to the payloads' memory now, so that no path that must not fail has to.
pub fn attach_payloads() {
    PAYLOADS.attach();
}

/// Copies `value` into shared memory. The handle must be passed to a view, which frees it in due course.
pub fn store_payload(value: &impl Serialize) -> PayloadHandle {
    PayloadHandle(PAYLOADS.insert(&postcard::to_stdvec(value).expect("plain data can be encoded")))
}

/// Returns `None` if the payload has been freed.
pub fn load_payload<T: DeserializeOwned>(PayloadHandle(key): PayloadHandle) -> Option<T> {
    PAYLOADS
        .read(key, |bytes| postcard::from_bytes(bytes).ok())
        .flatten()
}

pub fn signal_completions_recorded() {
    COMPLETIONS_RECORDED.broadcast();
}

/// Calls `check` until it breaks. In between, sleeps until a scheduler has recorded completions, or
/// for the duration that `check` returns.
pub fn wait_for_completions<T>(
    check: impl FnMut() -> Result<ControlFlow<T, DurationMicros>>,
) -> Result<T> {
    COMPLETIONS_RECORDED.wait_until(check)
}

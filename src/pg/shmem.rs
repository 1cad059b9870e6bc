//! Objects in the main shared memory segment, declared as statics.
//!
//! Call each object's `request` from `Hooks::request_shared_memory` and its `create` from
//! `Hooks::create_shared_memory`; both panic elsewhere. The postmaster stores the addresses in the
//! statics, and its children inherit them. Each region needs a unique name of at most 47 bytes.

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::ops::{ControlFlow, Deref, DerefMut};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use chime_core::DurationMicros;
use pgrx::pg_sys;

use super::error::catch_panic;
use super::{Result, raw};

/// The alignment of each allocation, to which its size is also rounded up.
const ALIGNMENT: usize = pg_sys::PG_CACHE_LINE_SIZE as usize;

/// The shared memory hook that is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Request,
    Create,
}

thread_local! {
    static PHASE: Cell<Option<Phase>> = const { Cell::new(None) };
    static LIVE_GUARD_COUNT: Cell<usize> = const { Cell::new(0) };
    static LAST_GUARD_ID: Cell<u64> = const { Cell::new(0) };
}

/// # Safety
/// Only the server's hook for `phase` may call this.
pub(super) unsafe fn run_in_phase(phase: Phase, callback: fn()) {
    PHASE.set(Some(phase));
    callback();
    PHASE.set(None);
}

fn assert_phase(phase: Phase, name: &CStr) {
    assert_eq!(
        PHASE.get(),
        Some(phase),
        "{name:?} is set up outside its shared memory hook"
    );
}

/// Whether a `Guard` is in use. After a FATAL error, an earlier one is never used or dropped.
pub(super) fn is_lock_held() -> bool {
    // SAFETY: reads a global.
    LIVE_GUARD_COUNT.get() > 0 && !unsafe { pg_sys::proc_exit_inprogress }
}

/// For code that may abort a (sub)transaction, which releases the lock of every `Guard`.
pub(super) fn assert_no_lock_held() {
    assert!(
        !is_lock_held(),
        "cannot start a transaction while a shared memory lock is held"
    );
}

pub(super) fn request_bytes(name: &CStr, size: usize) {
    assert_phase(Phase::Request, name);
    // SAFETY: the request hook is running.
    unsafe { pg_sys::RequestAddinShmemSpace(size.next_multiple_of(ALIGNMENT)) }
}

/// Returns `size` uninitialized bytes, aligned to `ALIGNMENT`.
pub(super) fn allocate_bytes(name: &CStr, size: usize) -> *mut u8 {
    assert_phase(Phase::Create, name);
    let mut exists = false;
    // SAFETY: the startup hook is running, and the name is copied.
    let start = unsafe { pg_sys::ShmemInitStruct(name.as_ptr(), size, &mut exists) };
    assert!(!exists, "shared memory region {name:?} already exists");
    start.cast()
}

/// A slice in shared memory. `T` must not point into the private memory of a process.
pub struct SharedRegion<T> {
    name: &'static CStr,
    start: AtomicPtr<T>,
    count: AtomicUsize,
}

impl<T: Default> SharedRegion<T> {
    pub const fn new(name: &'static CStr) -> Self {
        assert!(!std::mem::needs_drop::<T>() && align_of::<T>() <= ALIGNMENT);
        Self {
            name,
            start: AtomicPtr::new(null_mut()),
            count: AtomicUsize::new(0),
        }
    }

    pub fn request(&self, count: usize) {
        request_bytes(self.name, Self::compute_size(count));
    }

    /// Allocates `count` default values.
    pub fn create(&self, count: usize) {
        let start = allocate_bytes(self.name, Self::compute_size(count)).cast::<T>();
        // SAFETY: the allocation is aligned for `T` and holds `count` values.
        (0..count).for_each(|index| unsafe { start.add(index).write(T::default()) });
        self.start.store(start, Relaxed);
        self.count.store(count, Relaxed);
    }

    /// Returns `None` if the region has not been created, as when the library is not preloaded.
    pub fn get(&self) -> Option<&'static [T]>
    where
        T: Sync,
    {
        // SAFETY: the values are initialized, shared memory outlives every backend, and the owners
        // that mutate a region do not expose this method.
        self.find_slice().map(|slice| unsafe { slice.as_ref() })
    }

    fn compute_size(count: usize) -> usize {
        count
            .checked_mul(size_of::<T>())
            .expect("the region's size fits in usize")
    }

    fn find_slice(&self) -> Option<NonNull<[T]>> {
        let start = NonNull::new(self.start.load(Relaxed))?;
        Some(NonNull::slice_from_raw_parts(
            start,
            self.count.load(Relaxed),
        ))
    }

    fn get_slice(&self) -> NonNull<[T]> {
        self.find_slice()
            .unwrap_or_else(|| panic!("shared memory region {:?} has not been created", self.name))
    }
}

/// An exclusive lightweight lock in a tranche of its own. It is not reentrant.
pub struct SharedLock {
    name: &'static CStr,
    lock: AtomicPtr<pg_sys::LWLock>,
}

/// Holds a `SharedLock` until dropped. Interrupts are held meanwhile, so the holder must not wait.
pub struct Guard {
    lock: *mut pg_sys::LWLock,
    /// Unique within the process, and never 0.
    id: u64,
}

impl SharedLock {
    pub const fn new(name: &'static CStr) -> Self {
        Self {
            name,
            lock: AtomicPtr::new(null_mut()),
        }
    }

    pub fn request(&self) {
        assert_phase(Phase::Request, self.name);
        // SAFETY: the request hook is running, and the name is copied.
        unsafe { pg_sys::RequestNamedLWLockTranche(self.name.as_ptr(), 1) }
    }

    pub fn create(&self) {
        assert_phase(Phase::Create, self.name);
        // SAFETY: the server raises an error unless the tranche was requested.
        let lock = unsafe { &raw mut (*pg_sys::GetNamedLWLockTranche(self.name.as_ptr())).lock };
        self.lock.store(lock, Relaxed);
    }

    pub fn acquire(&self) -> Guard {
        let lock = self.get_pointer();
        // SAFETY: the lock is initialized and in shared memory.
        unsafe { pg_sys::LWLockAcquire(lock, pg_sys::LWLockMode::LW_EXCLUSIVE) };
        LIVE_GUARD_COUNT.set(LIVE_GUARD_COUNT.get() + 1);
        LAST_GUARD_ID.set(LAST_GUARD_ID.get() + 1);
        Guard {
            lock,
            id: LAST_GUARD_ID.get(),
        }
    }

    pub(super) fn get_tranche_id(&self) -> c_int {
        // SAFETY: the lock is initialized, and its tranche never changes.
        unsafe { (*self.get_pointer()).tranche.into() }
    }

    fn get_pointer(&self) -> *mut pg_sys::LWLock {
        let lock = self.lock.load(Relaxed);
        assert!(
            !lock.is_null(),
            "shared lock {:?} has not been created",
            self.name
        );
        lock
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        LIVE_GUARD_COUNT.set(LIVE_GUARD_COUNT.get() - 1);
        // SAFETY: this value holds the lock. The release decrements the holdoff count, which a
        // server error has reset to 0 if this is the unwinding from one.
        unsafe {
            pg_sys::InterruptHoldoffCount = std::cmp::max(pg_sys::InterruptHoldoffCount, 1);
            pg_sys::LWLockRelease(self.lock);
        }
    }
}

/// A slice in shared memory that is accessible only under a `SharedLock`.
pub struct LockedRegion<T> {
    region: SharedRegion<T>,
    lock: &'static SharedLock,
    /// The id of the guard under which this process has borrowed the slice, or 0.
    borrower_id: AtomicU64,
}

/// A mutable borrow of a `LockedRegion`.
pub struct RegionBorrow<'a, T> {
    slice: NonNull<[T]>,
    borrower_id: &'a AtomicU64,
    lifetime: PhantomData<&'a mut [T]>,
}

impl<T: Default> LockedRegion<T> {
    pub const fn new(name: &'static CStr, lock: &'static SharedLock) -> Self {
        Self {
            region: SharedRegion::new(name),
            lock,
            borrower_id: AtomicU64::new(0),
        }
    }

    pub fn request(&self, count: usize) {
        self.region.request(count);
    }

    pub fn create(&self, count: usize) {
        self.region.create(count);
    }

    /// Panics if `guard` is of another lock, or if the region is already borrowed.
    pub fn borrow_mut<'a>(&'a self, guard: &'a Guard) -> RegionBorrow<'a, T> {
        let (name, slice) = (self.region.name, self.region.get_slice());
        assert!(
            guard.lock == self.lock.get_pointer(),
            "the guard is not of the lock of {name:?}"
        );
        assert!(
            self.borrower_id.swap(guard.id, Relaxed) != guard.id,
            "{name:?} is already borrowed"
        );
        RegionBorrow {
            slice,
            borrower_id: &self.borrower_id,
            lifetime: PhantomData,
        }
    }
}

impl<T> Deref for RegionBorrow<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the lock excludes other processes, and `borrower_id` excludes other borrows.
        unsafe { self.slice.as_ref() }
    }
}

impl<T> DerefMut for RegionBorrow<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the lock excludes other processes, and `borrower_id` excludes other borrows.
        unsafe { self.slice.as_mut() }
    }
}

impl<T> Drop for RegionBorrow<'_, T> {
    fn drop(&mut self) {
        self.borrower_id.store(0, Relaxed);
    }
}

/// A condition variable in shared memory.
pub struct SharedCondition(SharedRegion<pg_sys::ConditionVariable>);

impl SharedCondition {
    pub const fn new(name: &'static CStr) -> Self {
        Self(SharedRegion::new(name))
    }

    pub fn request(&self) {
        self.0.request(1);
    }

    pub fn create(&self) {
        self.0.create(1);
        // SAFETY: the variable has just been allocated, and no other process exists.
        unsafe { pg_sys::ConditionVariableInit(self.get_pointer()) }
    }

    /// Wakes every process that is in `wait_until`.
    pub fn broadcast(&self) {
        // SAFETY: `create` has initialized the variable.
        unsafe { pg_sys::ConditionVariableBroadcast(self.get_pointer()) }
    }

    /// Calls `check` until it returns `Break`. After `Continue(timeout)`, sleeps until the next
    /// `broadcast` or for `timeout`.
    pub fn wait_until<T>(
        &self,
        mut check: impl FnMut() -> Result<ControlFlow<T, DurationMicros>>,
    ) -> Result<T> {
        let variable = self.get_pointer();
        let result = catch_panic(|| {
            loop {
                // SAFETY: `create` has initialized the variable. Joining the wait list before the
                // check ensures that no broadcast is missed.
                unsafe { pg_sys::ConditionVariablePrepareToSleep(variable) };
                let milliseconds = match check()? {
                    ControlFlow::Break(value) => return Ok(value),
                    ControlFlow::Continue(timeout) => timeout.as_millis() + 1,
                };
                let milliseconds = milliseconds.clamp(0, c_int::MAX.into());
                // SAFETY: as above, and the timeout is in the server's range.
                unsafe {
                    raw::ConditionVariableTimedSleep(
                        variable,
                        milliseconds,
                        pg_sys::PG_WAIT_EXTENSION,
                    )?
                };
            }
        });
        // SAFETY: may be called whether or not the process is on a wait list.
        unsafe { pg_sys::ConditionVariableCancelSleep() };
        result
    }

    fn get_pointer(&self) -> *mut pg_sys::ConditionVariable {
        self.0.get_slice().as_ptr().cast()
    }
}

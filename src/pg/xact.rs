//! Transactions, subtransactions and locks.

use pgrx::pg_sys;

use super::error::catch_panic;
use super::{Oid, Result, Text, raw, shmem};

/// Panics unless a transaction is in progress, as catalog and table access require.
#[track_caller]
pub(super) fn assert_in_transaction() {
    // SAFETY: reads the transaction's state.
    let is_in_progress = unsafe { pg_sys::IsTransactionState() };
    assert!(
        is_in_progress,
        "database access outside a transaction, at {}",
        std::panic::Location::caller()
    );
}

/// Panics if a transaction is open, or if a `SharedLock` is held, which an abort would release.
pub(super) fn assert_can_start_transaction() {
    // SAFETY: reads the transaction's state.
    let is_open = unsafe { pg_sys::IsTransactionOrTransactionBlock() };
    assert!(!is_open, "cannot start a transaction inside a transaction");
    shmem::assert_no_lock_held();
}

/// Runs `body` in a new transaction of a background worker. Panics if one is already open.
pub fn run_transaction<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    assert_can_start_transaction();
    let result = catch_panic(|| {
        // SAFETY: no transaction is open; on any error the one begun here is aborted below.
        unsafe {
            pg_sys::SetCurrentStatementStartTimestamp();
            pg_sys::StartTransactionCommand();
            let value = with_snapshot(body)?;
            raw::CommitTransactionCommand()?;
            Ok(value)
        }
    });
    if result.is_err() {
        abort_after_error();
    }
    result
}

pub(super) fn with_snapshot<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    assert_in_transaction();
    // SAFETY: in a transaction.
    with_active_snapshot(unsafe { pg_sys::GetTransactionSnapshot() }, body)
}

/// Runs `body` with a snapshot of all that is committed now, at any isolation level.
pub(super) fn with_latest_snapshot<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    assert_in_transaction();
    match has_fixed_snapshot() {
        // SAFETY: in a transaction.
        true => with_active_snapshot(unsafe { pg_sys::GetLatestSnapshot() }, body),
        false => with_snapshot(body),
    }
}

fn with_active_snapshot<T>(
    snapshot: pg_sys::Snapshot,
    body: impl FnOnce() -> Result<T>,
) -> Result<T> {
    // SAFETY: the server has just returned `snapshot`. After an error, the abort pops it.
    unsafe { pg_sys::PushActiveSnapshot(snapshot) };
    let value = body()?;
    // SAFETY: pushed above.
    unsafe { pg_sys::PopActiveSnapshot() };
    Ok(value)
}

/// Whether the transaction is REPEATABLE READ or SERIALIZABLE.
pub fn has_fixed_snapshot() -> bool {
    // SAFETY: reads a global.
    unsafe { pg_sys::XactIsoLevel >= pg_sys::XACT_REPEATABLE_READ as i32 }
}

/// Cleans up after an error, as the server's own main loop does.
pub(super) fn abort_after_error() {
    // SAFETY: each of these may be called in any state.
    unsafe {
        pg_sys::InterruptHoldoffCount += 1;
        pg_sys::QueryCancelPending = 0;
        pg_sys::AbortOutOfAnyTransaction();
        pg_sys::PortalErrorCleanup();
        if !pg_sys::MyReplicationSlot.is_null() {
            pg_sys::ReplicationSlotRelease();
        }
        pg_sys::jit_reset_after_error();
        pg_sys::CurrentMemoryContext = pg_sys::TopMemoryContext;
        pg_sys::InterruptHoldoffCount = 0;
    }
}

/// Runs `body` in a subtransaction, which is rolled back if `body` fails.
pub fn run_subtransaction<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    assert_in_transaction();
    shmem::assert_no_lock_held();
    // SAFETY: the steps of a PL/pgSQL exception block, in its order.
    unsafe {
        let memory = pg_sys::CurrentMemoryContext;
        let resources = pg_sys::CurrentResourceOwner;
        pg_sys::BeginInternalSubTransaction(std::ptr::null());
        pg_sys::CurrentMemoryContext = memory;
        let result = catch_panic(body);
        match result {
            Ok(_) => pg_sys::ReleaseCurrentSubTransaction(),
            Err(_) => pg_sys::RollbackAndReleaseCurrentSubTransaction(),
        }
        pg_sys::CurrentMemoryContext = memory;
        pg_sys::CurrentResourceOwner = resources;
        result
    }
}

/// Runs SET CONSTRAINTS ALL IMMEDIATE, so that no deferred constraint can fail at commit.
pub fn check_constraints_immediately() {
    assert_in_transaction();
    let mut statement = pg_sys::ConstraintsSetStmt {
        type_: pg_sys::NodeTag::T_ConstraintsSetStmt,
        ..Default::default()
    };
    // SAFETY: an empty list means all constraints, and the statement is not kept.
    unsafe { pg_sys::AfterTriggerSetState(&mut statement) }
}

/// Runs `body` with one of the server's integer settings changed.
///
/// # Safety
/// `setting` must point to one that needs no assign hook for this use.
unsafe fn with_setting<T>(
    setting: *mut i32,
    value: i32,
    body: impl FnOnce() -> Result<T>,
) -> Result<T> {
    // SAFETY: guaranteed by the caller.
    let before = unsafe { setting.replace(value) };
    let result = catch_panic(body);
    // SAFETY: as above.
    unsafe { setting.write(before) };
    result
}

/// Runs `body` with ordinary triggers turned off.
pub fn run_without_triggers<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let replica = pg_sys::SESSION_REPLICATION_ROLE_REPLICA as i32;
    // SAFETY: triggers test this as they fire; its hook only matters to rules.
    unsafe { with_setting(&raw mut pg_sys::SessionReplicationRole, replica, body) }
}

pub fn run_without_lock_timeout<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: read each time a lock is awaited.
    unsafe { with_setting(&raw mut pg_sys::LockTimeout, 0, body) }
}

pub fn lock_for_reading(table: Oid) -> Result<()> {
    assert_in_transaction();
    // SAFETY: any OID may be locked.
    unsafe { raw::LockRelationOid(table, pg_sys::AccessShareLock as i32) }
}

pub fn lock_for_writing(table: Oid) -> Result<()> {
    assert_in_transaction();
    // SAFETY: any OID may be locked.
    unsafe { raw::LockRelationOid(table, pg_sys::RowExclusiveLock as i32) }
}

/// Whether this transaction holds a lock on `table` that keeps other sessions from writing to it.
pub fn blocks_writers_of(table: Oid) -> bool {
    // SAFETY: looks in the process's own lock table.
    unsafe { pg_sys::CheckRelationOidLockedByMe(table, pg_sys::ShareLock as i32, true) }
}

/// An advisory lock in the current database. Advisory locks survive a failed transaction.
#[derive(Clone, Copy)]
pub struct PrivateLock {
    /// `pg_locks.classid`.
    pub key: u32,
    /// `pg_locks.objsubid`. SQL functions can take only the kinds 1 and 2.
    pub kind: u16,
}

#[derive(Clone, Copy)]
pub enum LockMode {
    Share,
    RowExclusive,
}

/// If `for_session`, waits for `lock` and holds it until the session ends. Otherwise holds it until
/// the transaction ends, and returns false instead of waiting.
pub fn acquire_private_lock(lock: PrivateLock, mode: LockMode, for_session: bool) -> bool {
    assert_in_transaction();
    let mode = match mode {
        LockMode::Share => pg_sys::ShareLock,
        LockMode::RowExclusive => pg_sys::RowExclusiveLock,
    };
    // SAFETY: the tag is complete and is copied.
    unsafe {
        let tag = pg_sys::LOCKTAG {
            locktag_field1: pg_sys::MyDatabaseId.to_u32(),
            locktag_field2: lock.key,
            locktag_field3: 0,
            locktag_field4: lock.kind,
            locktag_type: pg_sys::LockTagType::LOCKTAG_ADVISORY as u8,
            locktag_lockmethodid: pg_sys::USER_LOCKMETHOD as u8,
        };
        pg_sys::LockAcquire(&tag, mode as i32, for_session, !for_session)
            != pg_sys::LockAcquireResult::LOCKACQUIRE_NOT_AVAIL
    }
}

pub fn notify(channel: &str, payload: &str) -> Result<()> {
    assert_in_transaction();
    let (channel, payload) = (
        Text::from(channel).to_c_string(),
        Text::from(payload).to_c_string(),
    );
    // SAFETY: both strings are copied.
    unsafe { raw::Async_Notify(channel.as_ptr(), payload.as_ptr()) }
}

/// Returns a pending cancel request as an error, or exits on a pending termination request.
pub fn check_interrupts() -> Result<()> {
    // SAFETY: CHECK_FOR_INTERRUPTS; the flag is set by signal handlers, hence the volatile read.
    unsafe {
        match (&raw const pg_sys::InterruptPending).read_volatile() {
            0 => Ok(()),
            _ => raw::ProcessInterrupts(),
        }
    }
}

/// Whether the transaction has written anything.
pub fn has_written() -> bool {
    // SAFETY: reads the transaction's state.
    unsafe { pg_sys::GetTopTransactionIdIfAny() != pg_sys::InvalidTransactionId }
}

/// Whether the transaction's commit will send a notification.
pub fn has_pending_notifications() -> bool {
    // SAFETY: the pending list is private to the server. This function only raises an error if the
    // list is not empty, and holds no resource.
    unsafe { raw::AtPrepare_Notify() }.is_err()
}

/// Lets a procedure commit. It exists only where that is allowed.
pub struct TransactionControl(pub(super) ());

impl TransactionControl {
    /// Commits and starts a transaction that holds no snapshot.
    pub fn commit(&self) -> Result<()> {
        // SAFETY: SPI was connected as non-atomic when this value was made.
        unsafe {
            raw::SPI_commit()?;
            pg_sys::InvalidateCatalogSnapshot();
        }
        Ok(())
    }
}

/// Makes this commit wait for its flush even if `synchronous_commit` is off.
pub fn force_synchronous_commit() {
    // SAFETY: sets a flag that lasts for the transaction.
    unsafe { pg_sys::ForceSyncCommit() }
}

/// Makes what the current command has written visible to the transaction's next query.
pub fn advance_command_counter() {
    assert_in_transaction();
    // SAFETY: in a transaction.
    unsafe { pg_sys::CommandCounterIncrement() }
}

//! Resetting a session between commands, and detecting state that cannot be reset.

use std::cell::Cell;
use std::ptr::null_mut;

use chime_core::{DurationMicros, MonotonicTime};
use pgrx::pg_sys;

use super::error::catch_panic;
use super::library::FunctionLibrary;
use super::plpgsql::CallTracker;
use super::{Oid, Result, clock, guc, process, raw, xact};

const MAX_MEMORY_GROWTH_BYTES: usize = 32 << 20;
const MEMORY_CHECK_INTERVAL: DurationMicros = DurationMicros::from_millis(50);

unsafe extern "C-unwind" {
    fn ResetSequenceCaches();
    static replorigin_session_origin: u16;
}

thread_local! {
    static IS_SESSION_TRACKED: Cell<bool> = const { Cell::new(false) };
    static HAS_CALLED_PLPGSQL: Cell<bool> = const { Cell::new(false) };
    static HAS_CALLED_SQL_FUNCTION: Cell<bool> = const { Cell::new(false) };
    static MAY_HOLD_STATE: Cell<bool> = const { Cell::new(false) };
}

/// Records the lookup of a function that is not built in. Returns whether a `Session` has begun and
/// `function` may act outside the database.
pub(super) fn record_function_use(function: Oid) -> bool {
    if !IS_SESSION_TRACKED.get() {
        return false;
    }
    let Some(library) = FunctionLibrary::find(function) else {
        HAS_CALLED_SQL_FUNCTION.set(true);
        return false;
    };
    HAS_CALLED_PLPGSQL.set(HAS_CALLED_PLPGSQL.get() || library.name == "plpgsql");
    MAY_HOLD_STATE.set(MAY_HOLD_STATE.get() || library.may_keep_state());
    library.may_have_external_effects()
}

/// The state of a session before its first command.
pub struct Session {
    settings: SettingCount,
    identity: (Oid, Oid),
    plpgsql: CallTracker,
    memory: usize,
    /// Measuring memory costs as much as a short command, so it is rate-limited.
    next_memory_check: MonotonicTime,
}

impl Session {
    pub fn begin() -> Result<Self> {
        xact::run_transaction(|| {
            // SAFETY: in a transaction, as both require. PL/pgSQL is loaded now so that its
            // settings are in the initial count.
            unsafe {
                // There is no client, so a role's `client_encoding` must not convert messages or files.
                let encoding = std::ffi::CStr::from_ptr(pg_sys::GetDatabaseEncodingName());
                guc::override_guc(c"client_encoding", encoding);
                pg_sys::process_session_preload_libraries();
                pg_sys::load_file(c"$libdir/plpgsql".as_ptr(), false);
            }
            process::set_log_identity();
            Ok(())
        })?;
        IS_SESSION_TRACKED.set(true);
        Ok(Self {
            settings: SettingCount::measure(),
            identity: get_identity(),
            plpgsql: CallTracker::install(),
            memory: measure_memory(),
            next_memory_check: MonotonicTime::ZERO,
        })
    }

    /// Runs DISCARD ALL, but keeps the plans that hold no user literals. Returns false if state
    /// remains, in which case the process must exit.
    pub fn reset(&mut self) -> bool {
        xact::assert_can_start_transaction();
        let (mut temporary_schema, mut toast_schema) = (Oid::INVALID, Oid::INVALID);
        // SAFETY: the pointers are to locals.
        unsafe { pg_sys::GetTempNamespaceState(&mut temporary_schema, &mut toast_schema) };
        // A session keeps its temporary schema, and a custom setting would read '' and not NULL.
        catch_panic(|| self.discard()).is_ok()
            && temporary_schema == Oid::INVALID
            && !MAY_HOLD_STATE.get()
            && (self.plpgsql.invalidate_functions() || !HAS_CALLED_PLPGSQL.get())
            && !has_origin_or_backup()
            && self.settings.is_unchanged()
            && !self.has_grown()
    }

    fn discard(&self) -> Result<()> {
        // SAFETY: the steps of DISCARD ALL, in its order. Only changing the user reads a catalog and
        // so needs a transaction: resetting a setting calls no check hook.
        unsafe {
            pg_sys::PortalHashTableDeleteAll();
            if get_identity() != self.identity {
                pg_sys::StartTransactionCommand();
                pg_sys::SetPGVariable(c"session_authorization".as_ptr(), null_mut(), false);
                pg_sys::SetPGVariable(c"role".as_ptr(), null_mut(), false);
                raw::CommitTransactionCommand()?;
            }
            pg_sys::ResetAllOptions();
            pg_sys::DropAllPreparedStatements();
            pg_sys::LockReleaseAll(pg_sys::USER_LOCKMETHOD as u16, true);
            ResetSequenceCaches();
            // From version 18, the plans of SQL functions outlive the query.
            if cfg!(feature = "pg18") && HAS_CALLED_SQL_FUNCTION.take() {
                pg_sys::ResetPlanCache();
            }
            #[cfg(any(feature = "pg15", feature = "pg16"))]
            pg_sys::ReplicationSlotCleanup();
            #[cfg(not(any(feature = "pg15", feature = "pg16")))]
            pg_sys::ReplicationSlotCleanup(false);
        }
        reseed_random();
        Ok(())
    }

    fn has_grown(&mut self) -> bool {
        let now = clock::monotonic_now();
        if now < self.next_memory_check {
            return false;
        }
        self.next_memory_check = now + MEMORY_CHECK_INTERVAL;
        measure_memory() > self.memory + MAX_MEMORY_GROWTH_BYTES
    }
}

/// A replication origin or a backup lasts until its session ends.
fn has_origin_or_backup() -> bool {
    // SAFETY: reads the session's state.
    unsafe {
        replorigin_session_origin != 0
            || pg_sys::get_backup_status() != pg_sys::SessionBackupState::SESSION_BACKUP_NONE
    }
}

/// Returns the values of `session_authorization` and `role`.
fn get_identity() -> (Oid, Oid) {
    // SAFETY: reads the state of a connected session.
    unsafe { (pg_sys::GetSessionUserId(), pg_sys::GetCurrentRoleId()) }
}

/// Keeps one command's `setseed` from determining the next command's `random()`.
fn reseed_random() {
    // SAFETY: setseed takes one float8 from -1 to 1, which is passed by value.
    unsafe {
        let seed = pg_sys::pg_prng_double(&raw mut pg_sys::pg_global_prng_state);
        pg_sys::OidFunctionCall1Coll(
            pg_sys::F_SETSEED.into(),
            Oid::INVALID,
            seed.to_bits().into(),
        );
    }
}

fn measure_memory() -> usize {
    // SAFETY: walks the tree of memory contexts.
    unsafe { pg_sys::MemoryContextMemAllocated(pg_sys::TopMemoryContext, true) }
}

struct SettingCount {
    count: i32,
    /// From version 16, counting sorts all settings. Their memory shows cheaply that none is new.
    bytes: Option<usize>,
}

impl SettingCount {
    fn measure() -> Self {
        Self {
            count: count_settings(),
            bytes: measure_settings_memory(),
        }
    }

    fn is_unchanged(&mut self) -> bool {
        let bytes = measure_settings_memory();
        let before = std::mem::replace(&mut self.bytes, bytes);
        (bytes.is_some() && bytes == before) || count_settings() == self.count
    }
}

fn count_settings() -> i32 {
    // SAFETY: reads a count.
    #[cfg(feature = "pg15")]
    return unsafe { pg_sys::GetNumConfigOptions() };
    // SAFETY: returns an array that the caller must free.
    #[cfg(not(feature = "pg15"))]
    unsafe {
        let mut count = 0;
        pg_sys::pfree(pg_sys::get_guc_variables(&mut count).cast());
        count
    }
}

fn measure_settings_memory() -> Option<usize> {
    if cfg!(feature = "pg15") {
        return None;
    }
    // SAFETY: a string setting's value is allocated in that context, whose method only counts.
    unsafe {
        let memory = pg_sys::GetMemoryChunkContext(pg_sys::namespace_search_path.cast());
        let mut totals = pg_sys::MemoryContextCounters::default();
        (*(*memory).methods).stats?(memory, None, null_mut(), &mut totals, false);
        Some(totals.totalspace - totals.freespace)
    }
}

//! Server functions that can run user code or whose errors users see, wrapped to return the
//! complete error as an `Err`. Each has the safety requirements of the C function.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{c_char, c_int, c_long, c_void};

use pgrx::pg_sys::{
    Datum, DestReceiver, List, Oid, ParamListInfo, Portal, QueryCompletion, QueryEnvironment,
    RawStmt, SPIPlanPtr, Snapshot,
};

use super::error::Result;
use super::pg_try::pg_try;

macro_rules! fallible {
    ($($(#[$attribute:meta])* fn $name:ident($($arg:ident: $type:ty),*) -> $returns:ty;)*) => {$(
        $(#[$attribute])*
        pub unsafe fn $name($($arg: $type),*) -> Result<$returns> {
            unsafe extern "C-unwind" {
                fn $name($($arg: $type),*) -> $returns;
            }
            // SAFETY: the closure only forwards `Copy` arguments, whose validity the caller
            // guarantees.
            Ok(unsafe { pg_try(|| $name($($arg),*)) }?)
        }
    )*};
}

fallible! {
    fn ProcessInterrupts() -> ();
    fn CommitTransactionCommand() -> ();
    fn nextval_internal(sequence: Oid, check_permissions: bool) -> i64;
    fn SPI_commit() -> ();
    fn SPI_prepare(sql: *const c_char, count: c_int, types: *mut Oid) -> SPIPlanPtr;
    fn SPI_execute_plan(
        plan: SPIPlanPtr, values: *mut Datum, nulls: *const c_char, read_only: bool, limit: c_long
    ) -> c_int;
    fn SPI_execute_snapshot(
        plan: SPIPlanPtr, values: *mut Datum, nulls: *const c_char, snapshot: Snapshot,
        crosscheck: Snapshot, read_only: bool, fire_triggers: bool, limit: c_long
    ) -> c_int;
    fn AfterTriggerEndQuery(state: *mut pgrx::pg_sys::EState) -> ();
    fn AtPrepare_Notify() -> ();
    fn set_config_option(
        name: *const c_char, value: *const c_char, context: u32, source: u32, action: u32,
        change: bool, level: c_int, is_reload: bool
    ) -> c_int;
    fn OidInputFunctionCall(function: Oid, text: *const c_char, param: Oid, typmod: i32) -> Datum;
    fn datumCopy(value: Datum, by_value: bool, length: c_int) -> Datum;
    fn dsa_allocate_extended(area: *mut pgrx::pg_sys::dsa_area, size: usize, flags: c_int) -> u64;
    fn dshash_find_or_insert(table: *mut c_void, key: *const c_void, found: *mut bool) -> *mut c_void;
    fn get_database_oid(name: *const c_char, missing_ok: bool) -> Oid;
    fn LockRelationOid(relation: Oid, mode: c_int) -> ();
    fn LockSharedObject(class: Oid, object: Oid, part: u16, mode: c_int) -> ();
    fn ConditionVariableTimedSleep(
        variable: *mut pgrx::pg_sys::ConditionVariable, milliseconds: c_long, event: u32
    ) -> bool;
    fn Async_Notify(channel: *const c_char, payload: *const c_char) -> ();
    fn pg_parse_query(sql: *const c_char) -> *mut List;
    fn pg_analyze_and_rewrite_fixedparams(
        statement: *mut RawStmt, sql: *const c_char, types: *const Oid, count: c_int,
        environment: *mut QueryEnvironment
    ) -> *mut List;
    fn pg_plan_queries(
        queries: *mut List, sql: *const c_char, options: c_int, params: ParamListInfo
    ) -> *mut List;
    fn PortalStart(portal: Portal, params: ParamListInfo, flags: c_int, snapshot: Snapshot) -> ();
    #[cfg(not(feature = "pg18"))]
    fn PortalRun(
        portal: Portal, count: c_long, top_level: bool, once: bool, dest: *mut DestReceiver,
        other_dest: *mut DestReceiver, completion: *mut QueryCompletion
    ) -> bool;
    #[cfg(feature = "pg18")]
    fn PortalRun(
        portal: Portal, count: c_long, top_level: bool, dest: *mut DestReceiver,
        other_dest: *mut DestReceiver, completion: *mut QueryCompletion
    ) -> bool;
    fn PortalDrop(portal: Portal, at_commit: bool) -> ();
}

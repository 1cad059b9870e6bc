//! Overriding planner settings and size estimates for the duration of one query.
//!
//! A queue table grows and shrinks by orders of magnitude within seconds, so its statistics are
//! unreliable, and a plan made for an empty table scans it once for every row. Cached plans are
//! therefore made for large tables and use indexes, whose cost is proportional to the rows read.

use std::cell::Cell;
use std::ffi::{CStr, c_int};

use pgrx::pg_sys::{self, Oid, PlanCacheMode};

use super::list::collect_pointers;

const MIN_PAGE_ESTIMATE: u32 = 20_000;
const MIN_ROW_ESTIMATE: f64 = 1e6;

thread_local! {
    static IS_OVERRIDDEN: Cell<bool> = const { Cell::new(false) };
    static INFLATED_SCHEMA: Cell<Option<&'static CStr>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PlanMethods {
    /// Plain index scans also mark the dead entries that they pass, of which a queue has many.
    Indexes,
    IndexesAndBitmaps,
    All,
}

/// Restores the planner settings when dropped.
pub(super) struct PlannerOverride {
    switches: [(*mut bool, bool); 6],
    cache_mode: c_int,
    was_overridden: bool,
}

impl PlannerOverride {
    pub fn apply(methods: PlanMethods) -> Self {
        let allows_all = methods == PlanMethods::All;
        let mode = match allows_all {
            true => PlanCacheMode::PLAN_CACHE_MODE_AUTO,
            false => PlanCacheMode::PLAN_CACHE_MODE_FORCE_GENERIC_PLAN,
        };
        // SAFETY: plain settings with no assign hooks.
        unsafe {
            let switches = [
                (&raw mut pg_sys::enable_seqscan, allows_all),
                (&raw mut pg_sys::enable_hashjoin, allows_all),
                (&raw mut pg_sys::enable_mergejoin, allows_all),
                (&raw mut pg_sys::enable_material, allows_all),
                (
                    &raw mut pg_sys::enable_bitmapscan,
                    methods != PlanMethods::Indexes,
                ),
                (&raw mut pg_sys::jit_enabled, false),
            ];
            Self {
                switches: switches.map(|(switch, value)| (switch, switch.replace(value))),
                cache_mode: (&raw mut pg_sys::plan_cache_mode).replace(mode as c_int),
                was_overridden: IS_OVERRIDDEN.replace(!allows_all),
            }
        }
    }
}

impl Drop for PlannerOverride {
    fn drop(&mut self) {
        IS_OVERRIDDEN.set(self.was_overridden);
        // SAFETY: the pointers are to the server's globals.
        unsafe {
            for (switch, value) in self.switches {
                switch.write(value);
            }
            pg_sys::plan_cache_mode = self.cache_mode;
        }
    }
}

pub(super) fn is_overridden() -> bool {
    IS_OVERRIDDEN.get()
}

/// Sets the schema whose tables are planned as large ones. Call it once, when the library is loaded.
pub fn set_inflated_schema(schema: &'static CStr) {
    INFLATED_SCHEMA.set(Some(schema));
}

/// # Safety
/// `info` must be the planner's entry for `table`.
pub(super) unsafe fn inflate_size_estimates(table: Oid, info: &mut pg_sys::RelOptInfo) {
    let Some(schema) = INFLATED_SCHEMA.get() else {
        return;
    };
    // SAFETY: catalog lookups, and the planner's own list of the table's indexes.
    unsafe {
        if pg_sys::get_rel_namespace(table) != pg_sys::get_namespace_oid(schema.as_ptr(), true) {
            return;
        }
        info.pages = info.pages.max(MIN_PAGE_ESTIMATE);
        info.tuples = info.tuples.max(MIN_ROW_ESTIMATE);
        for index in collect_pointers::<pg_sys::IndexOptInfo>(info.indexlist) {
            (*index).pages = (*index).pages.max(MIN_PAGE_ESTIMATE / 4);
            (*index).tuples = info.tuples;
        }
    }
}

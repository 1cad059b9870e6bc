//! Discarding the PL/pgSQL functions that a session has compiled.
//!
//! A compiled function keeps its variables' types as they were resolved at its first call, and plans
//! in which literals such as `'today'` are constants. PL/pgSQL has no call that discards it, but it
//! compiles a function again if the function's `fn_xmin` differs from that of its `pg_proc` row.

use std::cell::RefCell;
use std::collections::HashSet;

use pgrx::pg_sys::{self, PLpgSQL_function, PLpgSQL_plugin};

use super::Oid;

thread_local! {
    /// PL/pgSQL never frees the struct of a named function; it reuses it when it compiles again.
    static CALLED_FUNCTIONS: RefCell<HashSet<*mut PLpgSQL_function>> = RefCell::default();
}

/// Tracks calls through PL/pgSQL's plugin interface, which supports only one plugin.
pub(super) struct CallTracker {
    variable: *mut *mut PLpgSQL_plugin,
    plugin: *mut PLpgSQL_plugin,
}

unsafe extern "C-unwind" fn record_call(
    _: *mut pg_sys::PLpgSQL_execstate,
    function: *mut PLpgSQL_function,
) {
    // SAFETY: PL/pgSQL passes the function that it is about to run. A DO block has no OID.
    if unsafe { (*function).fn_oid } != Oid::INVALID {
        CALLED_FUNCTIONS.with_borrow_mut(|functions| functions.insert(function));
    }
}

impl CallTracker {
    /// Installs nothing if another plugin, such as a debugger, is present.
    pub fn install() -> Self {
        let plugin = Box::into_raw(Box::new(PLpgSQL_plugin {
            func_setup: Some(record_call),
            ..Default::default()
        }));
        // SAFETY: the variable and the plugin both last as long as the process.
        unsafe {
            let variable = pg_sys::find_rendezvous_variable(c"PLpgSQL_plugin".as_ptr());
            let variable = variable.cast::<*mut PLpgSQL_plugin>();
            if (*variable).is_null() {
                *variable = plugin;
            }
            Self { variable, plugin }
        }
    }

    /// Makes the next call of each function compile it again. Returns false if calls are not tracked.
    pub fn invalidate_functions(&self) -> bool {
        let invalid = pg_sys::InvalidTransactionId;
        // SAFETY: see `CALLED_FUNCTIONS`; the variable lasts as long as the process.
        unsafe {
            for function in CALLED_FUNCTIONS.take() {
                #[cfg(not(feature = "pg18"))]
                (&raw mut (*function).fn_xmin).write(invalid);
                #[cfg(feature = "pg18")]
                (&raw mut (*function).cfunc.fn_xmin).write(invalid);
            }
            *self.variable == self.plugin
        }
    }
}

//! The symbols and hooks that PostgreSQL calls.

mod functions;
mod hooks;
mod workers;

use crate::guc;
use crate::pg::{self, planner};
use crate::store::installation::SCHEMA;

pgrx::pg_module_magic!();

#[unsafe(no_mangle)]
extern "C-unwind" fn _PG_init() {
    pg::hooks::run_at_load(|| {
        // Loaded in any other way, the library does nothing, and its functions say what to set.
        if pg::hooks::is_preloading() {
            guc::define_all();
            planner::set_inflated_schema(SCHEMA);
            pg::hooks::install(hooks::HOOKS);
            if !pg::hooks::is_binary_upgrade() {
                crate::launcher::register_launcher();
            }
        }
        Ok(())
    });
}

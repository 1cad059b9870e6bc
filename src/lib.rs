//! pg_chime: a job scheduler inside PostgreSQL.
//!
//! The modules form layers, listed here from the top. `docs/architecture.md` describes them, and
//! `make lint` checks that each imports only from lower ones.

#![deny(unsafe_code)]
#![warn(clippy::undocumented_unsafe_blocks)]

#[allow(unsafe_code)]
mod entry;

mod api;
mod executor;
mod launcher;
mod scheduler;

mod service;

mod ipc;
mod store;

mod model;

mod clock;
mod guc;
mod log;

#[allow(unsafe_code)]
mod pg;

#[cfg(any(test, feature = "pg_test"))]
#[path = "../pg_test/in_server.rs"]
mod in_server;

#[cfg(test)]
pub mod pg_test {
    pub fn setup(_options: Vec<&str>) {}

    pub fn postgresql_conf_options() -> Vec<&'static str> {
        vec!["shared_preload_libraries = 'pg_chime'"]
    }
}

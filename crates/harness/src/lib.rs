//! Temporary PostgreSQL servers and the helpers that tests and benchmarks use to drive them
//! through SQL. A helper panics on any unexpected error, unless it returns a `Result`.
//!
//! `CHIME_BINDIR` is the `bin` directory of an installation that has the extension. The Makefile
//! sets it.

#![forbid(unsafe_code)]

mod assertions;
mod barrier;
mod clock;
mod examples;
mod faults;
mod fixtures;
mod health;
mod installation;
mod jobs;
mod project;
mod replication;
mod scripts;
mod server;
mod session;
mod wait;

pub use assertions::{assert_contains, assert_contains_all};
pub use barrier::WAIT_AT_LOCK_BARRIER_SQL;
pub use examples::{SqlExample, read_sql_examples};
pub use faults::{Fault, build_worker_from_clause, send_signal};
pub use fixtures::{MANY_WORKERS_SETTING, start_server_with_fixtures, start_server_with_workers};
pub use installation::Installation;
pub use jobs::{CANCELED_OUTCOME, ONE_ROW_OUTCOME};
pub use nix::sys::signal::Signal;
pub use postgres;
pub use project::{get_project_path, list_file_names};
pub use scripts::install_pg_cron_alias;
pub use server::Server;
pub use session::{Session, quote_literal};
pub use wait::{WAIT_TIMEOUT, wait_until};

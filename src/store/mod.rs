//! All SQL text and heap access, with a file for each table.
//!
//! Unless it says otherwise, a function here must be called inside `Installation::run_as_owner`. It
//! checks no privileges, and sees all that is committed when it starts.

pub mod attempts;
pub mod calendar;
pub mod database_identity;
pub mod flow_step;
pub mod health;
pub mod history;
pub mod history_purge;
pub mod installation;
pub mod job;
pub mod job_state;
pub mod ready_runs;
pub mod request;
pub mod restore_lock;
pub mod role_map;
pub mod run_mark;
pub mod run_queue;
pub mod run_result;
mod tables;
pub mod triggers;

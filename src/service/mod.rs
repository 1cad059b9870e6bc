//! Authorization and operations, with typed arguments.
//!
//! An operation takes a `Caller`, which only `authorization::run_for_caller` can create, and checks
//! that role's privileges itself.

pub mod adoption;
pub mod authorization;
pub mod calendars;
pub mod ddl;
pub mod dependents;
pub mod enqueue;
mod flow_graph;
pub mod health;
pub mod history;
pub mod job_changes;
mod job_row;
pub mod job_validation;
pub mod jobs;
pub mod preview;
pub mod requests;
pub mod roles;
pub mod run_status;
pub mod runs;
pub mod table_guard;
pub mod trigger_isolation;

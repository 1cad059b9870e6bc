//! Types that several modules share. Nothing here reads a table or shared memory.

mod cache;
pub mod current_run;
pub mod error_class;
pub mod error_message;
mod ids;
pub mod job_definition;
pub mod limits;
mod literals;
pub mod options;
pub mod request;
pub mod run;
pub mod topic;

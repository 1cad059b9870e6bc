//! Row types and SQL fragments that several pages share.

pub mod calendar;
pub mod job;
pub mod run;
mod timestamp;

pub use timestamp::Timestamp;

//! The functions that SQL calls. Each decodes its arguments and calls an operation of `service`.

mod arguments;
pub mod calendars;
pub mod database;
pub mod jobs;
pub mod preview;
pub mod runs;
pub mod triggers;

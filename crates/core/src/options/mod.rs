//! A job's options, and their JSON parser.

mod definition;
mod entry;
mod parser;

pub use definition::{CatchUp, History, OnHoliday, Options, Overlap};
pub use entry::MAX_CHANNEL_BYTES;
pub use parser::MAX_OPTIONS_BYTES;

//! Operations that validate a submitted form and save it through the extension's SQL functions.

pub mod calendar;
pub mod job;

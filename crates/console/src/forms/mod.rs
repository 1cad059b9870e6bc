//! Conversion between submitted form fields and typed values. No module here queries the database.

pub mod calendar;
pub mod job;

//! Describes a schedule in English.

mod days;
mod format;
mod parts;
mod times;

pub(super) use parts::describe_parts;

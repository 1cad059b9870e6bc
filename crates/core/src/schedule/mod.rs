//! Parses and describes schedules. A schedule has one or more parts, each in one of several
//! notations.

mod cron;
mod cron_field;
mod definition;
mod dependency;
mod describe;
mod every_and_at;
mod field;
mod interval;
mod oracle;
mod parser;
pub(crate) mod part;
pub(crate) mod recurrence;
mod text;
pub(crate) mod time_expression;
mod tokens;
mod workday;

pub(crate) use cron_field::parse_weekdays;
pub use definition::Schedule;
pub use parser::MAX_SCHEDULE_BYTES;
pub use part::{Parent, ParentCondition};

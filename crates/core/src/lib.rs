//! The scheduling logic of pg_chime. It has no dependency on PostgreSQL: the caller passes in the
//! current time, the time zone and the parser of time literals.

#![forbid(unsafe_code)]

mod bits;
mod calendar;
mod error;
mod ids;
mod occurrence;
mod options;
pub mod policy;
mod schedule;
mod time;

pub use calendar::Calendar;
pub use error::ValidationError;
pub use ids::{JobId, RunId};
pub use occurrence::{OccurrenceCount, ScheduleEvaluator};
pub use options::{
    CatchUp, History, MAX_CHANNEL_BYTES, MAX_OPTIONS_BYTES, OnHoliday, Options, Overlap,
};
pub use schedule::{MAX_SCHEDULE_BYTES, Parent, ParentCondition, Schedule};
pub use time::literal::{LiteralParser, TimeLiteral};
pub use time::units::{DurationMicros, MonotonicTime, Timestamp};
pub use time::zone::{Zone, ZoneOffset};

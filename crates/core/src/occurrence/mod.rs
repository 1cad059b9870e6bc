//! Finds and counts the occurrences of a schedule, given its time zone, calendar and window.
//!
//! Each timed part becomes one or more series. The next occurrence is the minimum over all series.
//! No search iterates from the job's start, and every search is bounded.

mod count;
mod day_search;
mod evaluator;
mod holidays;
mod interval_series;
mod pattern;
mod recurrence;
mod second_mask;
mod sequence;
mod series;
mod series_builder;

pub use count::OccurrenceCount;
pub use evaluator::ScheduleEvaluator;

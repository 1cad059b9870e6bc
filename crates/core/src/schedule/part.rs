//! The parsed form of one part of a schedule.

use super::recurrence::Recurrence;
use super::time_expression::TimeExpression;
use crate::time::day_rule::DayRule;
use crate::time::interval::Interval;
use crate::time::time_of_day::TimeOfDaySet;

#[derive(Clone, Debug)]
pub(crate) enum SchedulePart {
    Cron {
        days: DayRule,
        times: TimeOfDaySet,
        /// Whether each local time occurs exactly once across daylight saving transitions.
        is_fixed_time: bool,
    },
    Recurrence(Recurrence),
    Workday {
        position: i64,
        second_of_day: i64,
    },
    Interval(IntervalPart),
    At(TimeExpression),
    ServerStart,
    After(Vec<Parent>),
    On(String),
    Manual,
}

impl SchedulePart {
    pub fn is_timed(&self) -> bool {
        !matches!(
            self,
            Self::ServerStart | Self::After(_) | Self::On(_) | Self::Manual
        )
    }
}

/// An `every` part, with its optional STARTS and ENDS clauses.
#[derive(Clone, Debug)]
pub(crate) struct IntervalPart {
    pub interval: Interval,
    pub starts: Option<TimeExpression>,
    pub ends: Option<TimeExpression>,
}

/// A job whose end starts a dependent job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parent {
    pub name: String,
    pub condition: ParentCondition,
}

/// How a parent must end for the dependent job to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParentCondition {
    Succeeds,
    Fails,
    Ends,
}

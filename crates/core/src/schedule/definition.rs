//! A parsed schedule.

use super::describe::describe_parts;
use super::parser::parse_parts;
use super::part::{Parent, SchedulePart};
use super::time_expression::{TimeBase, TimeExpression};
use crate::{LiteralParser, ValidationError};

/// When a job runs.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub(crate) parts: Vec<SchedulePart>,
}

impl Schedule {
    pub fn parse(
        text: &str,
        literals: &mut dyn LiteralParser,
    ) -> Result<Schedule, ValidationError> {
        parse_parts(text, literals).map(|parts| Schedule { parts })
    }

    /// Describes the schedule in English.
    pub fn describe(&self) -> String {
        describe_parts(&self.parts)
    }

    /// Whether some part has occurrences at specific times.
    pub fn has_timed_part(&self) -> bool {
        self.parts.iter().any(SchedulePart::is_timed)
    }

    /// Whether some part is `@reboot`, `on`, `after` or `manual`.
    pub fn has_untimed_part(&self) -> bool {
        !self.parts.iter().all(SchedulePart::is_timed)
    }

    /// Whether some `at` part is relative to the time of scheduling, as `at now() + ...` is.
    pub fn has_relative_one_off(&self) -> bool {
        let is_relative = |time: &TimeExpression| !matches!(time.base, TimeBase::Literal(_));
        self.parts
            .iter()
            .any(|part| matches!(part, SchedulePart::At(time) if is_relative(time)))
    }

    /// Whether every part is `manual`.
    pub fn is_manual(&self) -> bool {
        self.parts
            .iter()
            .all(|part| matches!(part, SchedulePart::Manual))
    }

    pub fn has_server_start_part(&self) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(part, SchedulePart::ServerStart))
    }

    /// Iterates over the distinct events that start the job.
    pub fn iter_events(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match part {
            SchedulePart::On(event) => Some(event.as_str()),
            _ => None,
        })
    }

    /// Iterates over the `after` parts. Each requires all of the parents in its slice.
    pub fn iter_joins(&self) -> impl Iterator<Item = &[Parent]> {
        self.parts.iter().filter_map(|part| match part {
            SchedulePart::After(parents) => Some(parents.as_slice()),
            _ => None,
        })
    }
}

//! The public queries on the occurrences of a schedule.

use super::count::{OccurrenceCount, count_occurrences};
use super::series::{Series, find_earliest};
use super::series_builder::SeriesBuilder;
use crate::schedule::part::SchedulePart;
use crate::time::limits::MAX_OCCURRENCE;
use crate::{
    Calendar, DurationMicros, OnHoliday, Options, Schedule, Timestamp, ValidationError, Zone,
};

/// How far in the past an `at` time or `start_at` may be when it is scheduled, so that a typed
/// current time still runs.
const GRACE_PERIOD: DurationMicros = DurationMicros::from_mins(1);

/// A schedule with all other inputs that determine its occurrences.
#[derive(Clone, Copy)]
pub struct ScheduleEvaluator<'a> {
    pub schedule: &'a Schedule,
    /// Supplies `start_at`, `end_at` and `on_holiday`.
    pub options: &'a Options,
    pub zone: &'a dyn Zone,
    pub calendar: Option<&'a Calendar>,
    /// When the schedule was set, which is the value of its CURRENT_TIMESTAMP.
    pub schedule_origin: Timestamp,
    /// Requires both of cron's day fields to match, where Vixie cron requires either.
    pub match_dom_and_dow: bool,
}

impl<'a> ScheduleEvaluator<'a> {
    /// Returns the first occurrence strictly after `after`.
    pub fn find_next_after(&self, after: Timestamp) -> Option<Timestamp> {
        find_earliest(
            &self.build_series(),
            after.clamp_to_supported_range(),
            MAX_OCCURRENCE,
        )
    }

    /// Returns the first occurrence at or after `from`. An `at` time may be up to `GRACE_PERIOD`
    /// earlier, and so may an occurrence at `start_at` that has no other between it and `from`.
    pub fn find_first_from(&self, from: Timestamp) -> Option<Timestamp> {
        let from = from.clamp_to_supported_range();
        let start_at = self.options.start_at.map(|start| start.resolve(self.zone));
        let find_first = |series: &Series| {
            let find_after = |after| series.find_next(after, MAX_OCCURRENCE);
            let find_with_grace =
                |start: Timestamp| find_after(start.max(from - GRACE_PERIOD).predecessor());
            if series.is_once() {
                return find_with_grace(Timestamp::MIN);
            }
            let next = find_after(from.predecessor());
            let at_start = start_at.filter(|&start| start < from).and_then(|start| {
                find_with_grace(series.from)
                    .filter(|&first| first <= start && find_after(first) == next)
            });
            at_start.or(next)
        };
        self.build_series().iter().filter_map(find_first).min()
    }

    /// Returns the first one-off occurrence in `(after, through]`: an `at` time, or the only
    /// occurrence that a part has since `schedule_origin`.
    pub fn find_next_one_off(&self, after: Timestamp, through: Timestamp) -> Option<Timestamp> {
        let origin = self.schedule_origin.clamp_to_supported_range();
        let is_one_off = |series: &&Series| {
            let find_after = |after| series.find_next(after, MAX_OCCURRENCE);
            series.is_once()
                || find_after(origin.predecessor()).is_some_and(|first| find_after(first).is_none())
        };
        find_earliest(
            self.build_series().iter().filter(is_one_off),
            after.clamp_to_supported_range(),
            through.clamp_to_supported_range(),
        )
    }

    /// Whether the calendar skips an event or flow step with the scheduled time `at`.
    pub fn skips_event_at(&self, at: Timestamp) -> bool {
        let day = at.clamp_to_supported_range().to_local(self.zone).to_day();
        self.options.on_holiday == OnHoliday::Skip
            && self
                .calendar
                .is_some_and(|calendar| !calendar.is_working_day(day))
    }

    /// Counts the occurrences in `(after, through]`.
    pub fn count_occurrences(&self, after: Timestamp, through: Timestamp) -> OccurrenceCount {
        count_occurrences(
            &self.build_series(),
            self.zone,
            after.clamp_to_supported_range(),
            through.clamp_to_supported_range(),
        )
    }

    /// Rejects an `at` time that is more than `GRACE_PERIOD` before `now`.
    pub fn check_not_past(&self, now: Timestamp) -> Result<(), ValidationError> {
        let cutoff = now.clamp_to_supported_range() - GRACE_PERIOD;
        let is_past = |part: &SchedulePart| match part {
            SchedulePart::At(time) => {
                time.evaluate(self.schedule_origin, self.zone)
                    .resolve(self.zone)
                    < cutoff
            }
            _ => false,
        };
        if self.schedule.parts.iter().any(is_past) {
            return Err(ValidationError::new(
                "The time after AT is more than a minute in the past.",
            )
            .with_hint("To run a command once, right away, use cron.submit."));
        }
        Ok(())
    }

    fn build_series(&self) -> Vec<Series<'a>> {
        SeriesBuilder::new(self.options, self.zone, self.calendar, self.schedule_origin)
            .build_series(&self.schedule.parts, self.match_dom_and_dow)
    }
}

//! Converts the timed parts of a schedule into series.

use std::borrow::Cow;

use super::day_search::{DayFilter, DaySelector};
use super::holidays::HolidayPolicy;
use super::interval_series::IntervalSeries;
use super::pattern::{DstPolicy, Pattern};
use super::recurrence::build_patterns;
use super::series::{Series, SeriesKind};
use crate::calendar::MONDAY_TO_FRIDAY;
use crate::schedule::part::{IntervalPart, SchedulePart};
use crate::schedule::time_expression::TimeExpression;
use crate::time::limits::{MAX_OCCURRENCE, MIN_OCCURRENCE};
use crate::time::literal::ClampedTime;
use crate::time::time_of_day::TimeOfDaySet;
use crate::time::units::{ONE_DAY, SECONDS_PER_DAY};
use crate::{Calendar, DurationMicros, OnHoliday, Options, Timestamp, Zone};

/// The inputs that all parts of one schedule share.
pub(super) struct SeriesBuilder<'a> {
    zone: &'a dyn Zone,
    holidays: Option<HolidayPolicy<'a>>,
    schedule_origin: Timestamp,
    start_at: Option<ClampedTime>,
    /// `start_at`, or else `schedule_origin`.
    start: ClampedTime,
    /// The inclusive bounds that `start_at` and `end_at` set.
    from: Timestamp,
    through: Timestamp,
}

impl<'a> SeriesBuilder<'a> {
    pub fn new(
        options: &Options,
        zone: &'a dyn Zone,
        calendar: Option<&'a Calendar>,
        schedule_origin: Timestamp,
    ) -> Self {
        let start_at = options.start_at.map(ClampedTime::from);
        Self {
            zone,
            holidays: calendar.map(|calendar| HolidayPolicy {
                calendar,
                on_holiday: options.on_holiday,
            }),
            schedule_origin,
            start_at,
            start: start_at.unwrap_or(ClampedTime::Absolute(
                schedule_origin.clamp_to_supported_range(),
            )),
            from: start_at.map_or(MIN_OCCURRENCE, |start| {
                start.resolve(zone).max(MIN_OCCURRENCE)
            }),
            through: options.end_at.map_or(MAX_OCCURRENCE, |end| {
                end.resolve(zone)
                    .clamp(MIN_OCCURRENCE.predecessor(), MAX_OCCURRENCE)
            }),
        }
    }

    pub fn build_series(
        &self,
        parts: &'a [SchedulePart],
        match_dom_and_dow: bool,
    ) -> Vec<Series<'a>> {
        let mut all_series = Vec::with_capacity(parts.len());
        for part in parts {
            match part {
                SchedulePart::Cron {
                    days,
                    times,
                    is_fixed_time,
                } => {
                    let selector = DaySelector::Rule {
                        rule: Cow::Borrowed(days),
                        match_dom_and_dow,
                        set_positions: None,
                    };
                    let dst_policy = match is_fixed_time {
                        true => DstPolicy::OncePerLocalTime,
                        false => DstPolicy::EveryMatch(None),
                    };
                    all_series.push(self.build_pattern_series(
                        selector,
                        self.holidays,
                        *times,
                        dst_policy,
                    ));
                }
                SchedulePart::Workday {
                    position,
                    second_of_day,
                } => {
                    let calendar = self
                        .holidays
                        .map_or(&MONDAY_TO_FRIDAY, |holidays| holidays.calendar);
                    all_series.push(self.build_pattern_series(
                        DaySelector::Workday(calendar, *position),
                        None,
                        TimeOfDaySet::from_second_of_day(*second_of_day),
                        DstPolicy::OncePerLocalTime,
                    ));
                }
                SchedulePart::Recurrence(rule) => {
                    let patterns = build_patterns(rule, self.start, self.zone).into_iter();
                    all_series
                        .extend(patterns.map(|pattern| self.build_recurrence_series(pattern)));
                }
                SchedulePart::Interval(part) => all_series.push(self.build_interval_series(part)),
                SchedulePart::At(time) => {
                    let time = time.evaluate(self.schedule_origin, self.zone);
                    all_series
                        .push(self.build_bounded_series(SeriesKind::Once(time), self.holidays));
                }
                SchedulePart::ServerStart
                | SchedulePart::After(_)
                | SchedulePart::On(_)
                | SchedulePart::Manual => {}
            }
        }
        all_series
    }

    fn build_bounded_series(
        &self,
        kind: SeriesKind<'a>,
        holidays: Option<HolidayPolicy<'a>>,
    ) -> Series<'a> {
        Series {
            kind,
            zone: self.zone,
            holidays,
            from: self.from,
            through: self.through,
        }
    }

    fn build_pattern_series(
        &self,
        selector: DaySelector<'a>,
        holidays: Option<HolidayPolicy<'a>>,
        times: TimeOfDaySet,
        dst_policy: DstPolicy,
    ) -> Series<'a> {
        let days = DayFilter {
            selector,
            stride: None,
            holidays,
        };
        self.build_bounded_series(
            SeriesKind::Pattern(Pattern {
                days,
                times,
                dst_policy,
            }),
            None,
        )
    }

    fn build_recurrence_series(&self, mut pattern: Pattern<'a>) -> Series<'a> {
        // A stride of a day or more may not match on the day that an occurrence moves to, so the
        // calendar is applied to each occurrence instead of to whole days.
        let stride = pattern.dst_policy.get_stride();
        let has_long_stride = stride.is_some_and(|stride| stride.period >= SECONDS_PER_DAY);
        let per_occurrence = self
            .holidays
            .filter(|holidays| has_long_stride && holidays.on_holiday != OnHoliday::Skip);
        pattern.days.holidays = self.holidays.filter(|_| per_occurrence.is_none());
        // A recurrence takes its time of day from `start_at` in whole seconds.
        let from = match self.start_at {
            Some(_) => Timestamp::from_unix_secs(self.from.floor_unix_secs()),
            None => self.start.resolve(self.zone).max(MIN_OCCURRENCE),
        };
        Series {
            from,
            ..self.build_bounded_series(SeriesKind::Pattern(pattern), per_occurrence)
        }
    }

    fn build_interval_series(&self, part: &IntervalPart) -> Series<'a> {
        let evaluate = |time: &TimeExpression| time.evaluate(self.schedule_origin, self.zone);
        let explicit_start = part.starts.as_ref().map(evaluate).or(self.start_at);
        let series = IntervalSeries {
            interval: part.interval,
            start: explicit_start.unwrap_or(self.start),
            first_index: i64::from(explicit_start.is_none()),
            through: part
                .ends
                .as_ref()
                .map_or(MAX_OCCURRENCE, |ends| evaluate(ends).resolve(self.zone)),
        };
        // With an interval under a day, each working day has its own occurrences, so none is moved.
        let is_subdaily = part.interval.get_average_length() < ONE_DAY;
        let holidays = self.holidays.map(|holidays| HolidayPolicy {
            on_holiday: if is_subdaily {
                OnHoliday::Skip
            } else {
                holidays.on_holiday
            },
            ..holidays
        });
        let from =
            series.start.resolve(self.zone) + DurationMicros::from_micros(series.first_index);
        Series {
            from: self.from.max(from),
            through: self.through.min(series.through),
            ..self.build_bounded_series(SeriesKind::Interval(series), holidays)
        }
    }
}

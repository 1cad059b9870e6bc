//! Schedules with the same times of day on every selected day. Integer times are in seconds.

use super::day_search::{DayFilter, DaySearch};
use crate::time::local::LocalTimestamp;
use crate::time::time_of_day::TimeOfDaySet;
use crate::time::units::SECONDS_PER_DAY;
use crate::time::zone::{OffsetPeriod, find_max_local_time};
use crate::{DurationMicros, Timestamp, Zone};

/// How often a stride may miss the times of day before the search concludes that none matches.
const MAX_STRIDE_MISSES: u32 = 5_000;
/// How many years are searched. Every kind of year occurs within forty years.
const MAX_SEARCH_YEARS: i64 = 50;
/// How many years are searched with a stride, which may match only once in a Gregorian cycle.
const MAX_STRIDE_SEARCH_YEARS: i64 = 402;

pub(super) struct Pattern<'a> {
    pub days: DayFilter<'a>,
    pub times: TimeOfDaySet,
    pub dst_policy: DstPolicy,
}

/// How a pattern handles daylight saving transitions.
#[derive(Clone, Copy)]
pub(super) enum DstPolicy {
    /// Each local time occurs once: at the end of a gap, and in the first pass of a fold.
    OncePerLocalTime,
    /// Occurs whenever the local time matches, and the stride too if there is one.
    EveryMatch(Option<Stride>),
}

impl DstPolicy {
    pub fn get_stride(self) -> Option<Stride> {
        match self {
            Self::OncePerLocalTime => None,
            Self::EveryMatch(stride) => stride,
        }
    }
}

/// Matches `length` seconds out of every `period`, counted from `origin`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Stride {
    pub origin: i64,
    pub length: i64,
    pub period: i64,
}

impl Stride {
    /// Returns the stride with `seconds` added to its origin.
    pub fn shift_origin(self, seconds: i64) -> Self {
        Self {
            origin: (self.origin + seconds).rem_euclid(self.period),
            ..self
        }
    }

    /// Returns the first matching second at or after `second`.
    pub fn find_first_from(self, second: i64) -> i64 {
        let phase = (second - self.origin).rem_euclid(self.period);
        if phase < self.length {
            second
        } else {
            second - phase + self.period
        }
    }
}

impl Pattern<'_> {
    /// Returns the first occurrence after `after`. The search may stop at `through`.
    pub fn find_next(
        &self,
        zone: &dyn Zone,
        after: Timestamp,
        through: Timestamp,
    ) -> Option<Timestamp> {
        let mut search = PatternSearch::new(self);
        if let DstPolicy::OncePerLocalTime = self.dst_policy {
            let from = find_max_local_time(zone, after).floor_secs() + 1;
            let end = through.ceil_unix_secs() + SECONDS_PER_DAY;
            let second = search.find_first_second(from, end, DurationMicros::ZERO)?;
            return Some(LocalTimestamp::from_secs(second).resolve(zone));
        }
        let mut from = after.successor();
        while from <= through {
            let OffsetPeriod { offset, end } = OffsetPeriod::find_containing(zone, from);
            let end = end.min(through.successor());
            let to_local_second = |at| LocalTimestamp::from_timestamp(at, offset).ceil_secs();
            if let Some(second) =
                search.find_first_second(to_local_second(from), to_local_second(end), offset)
            {
                return Some(LocalTimestamp::from_secs(second).to_timestamp(offset));
            }
            if end > through || search.remaining_misses == 0 {
                break;
            }
            // At any offset, a local day is within a day of the UTC day with the same date.
            let day = search
                .days
                .find_first_day(end.to_utc_day() - 1, through.to_utc_day() + 1)?;
            from = end.max(Timestamp::from_day(day - 1));
        }
        None
    }
}

struct PatternSearch<'a> {
    pattern: &'a Pattern<'a>,
    days: DaySearch<'a>,
    remaining_misses: u32,
}

impl<'a> PatternSearch<'a> {
    fn new(pattern: &'a Pattern<'a>) -> Self {
        let has_stride = pattern.days.stride.is_some() || pattern.dst_policy.get_stride().is_some();
        let max_years = if has_stride {
            MAX_STRIDE_SEARCH_YEARS
        } else {
            MAX_SEARCH_YEARS
        };
        Self {
            pattern,
            days: DaySearch::new(&pattern.days, max_years),
            remaining_misses: MAX_STRIDE_MISSES,
        }
    }

    /// Returns the first matching local second in `from..end`, at `offset` east of UTC.
    fn find_first_second(
        &mut self,
        mut from: i64,
        end: i64,
        offset: DurationMicros,
    ) -> Option<i64> {
        let stride = self.pattern.dst_policy.get_stride();
        let stride = stride.map(|stride| stride.shift_origin(offset.as_secs()));
        while from < end && self.remaining_misses > 0 {
            let day = self.days.find_first_day(
                from.div_euclid(SECONDS_PER_DAY),
                (end - 1).div_euclid(SECONDS_PER_DAY),
            )?;
            let midnight = day * SECONDS_PER_DAY;
            let second_of_day = (from - midnight).max(0);
            let first_match = match stride {
                Some(stride) => {
                    self.find_first_on_stride(second_of_day, stride.shift_origin(-midnight))
                }
                None => self.pattern.times.find_first_from(second_of_day),
            };
            if let Some(second_of_day) = first_match {
                return Some(midnight + second_of_day).filter(|&second| second < end);
            }
            from = midnight + SECONDS_PER_DAY;
            if let Some(stride) = stride.filter(|stride| stride.period > SECONDS_PER_DAY) {
                from = stride.find_first_from(from);
            }
        }
        None
    }

    /// Returns the first time of day, from `second_of_day` on, that `stride` matches too.
    fn find_first_on_stride(&mut self, mut second_of_day: i64, stride: Stride) -> Option<i64> {
        while second_of_day < SECONDS_PER_DAY
            && let Some(candidate) = self.pattern.times.find_first_from(second_of_day)
        {
            second_of_day = stride.find_first_from(candidate);
            if second_of_day == candidate {
                return Some(candidate);
            }
            self.remaining_misses = self.remaining_misses.checked_sub(1)?;
        }
        None
    }
}

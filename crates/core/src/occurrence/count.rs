//! Counts occurrences without iterating over each.
//!
//! The range is divided into slices, each within one local day and one offset period, and wholly
//! inside or outside each series' bounds. In a slice, occurrences on whole seconds are set in a
//! bitmap, so that coinciding parts count once; most days reuse the cached count of an earlier one.
//! Occurrences between whole seconds are counted arithmetically. Sparse series, with about one
//! occurrence a day or fewer, are iterated.

use std::collections::HashMap;

use super::day_search::DaySearch;
use super::pattern::{DstPolicy, Pattern, Stride};
use super::second_mask::{SecondMask, count_masked_seconds};
use super::sequence::{ArithmeticSequence, count_union};
use super::series::{Series, SeriesKind, find_earliest};
use crate::time::local::LocalTimestamp;
use crate::time::time_of_day::TimeOfDaySet;
use crate::time::units::{ONE_DAY, SECONDS_PER_DAY};
use crate::time::year::Day;
use crate::time::zone::{OffsetPeriod, find_max_local_time};
use crate::{DurationMicros, Timestamp, Zone};

/// Up to this many occurrences, iteration is the fastest way to count.
const MAX_ITERATED_OCCURRENCES: u64 = 8;
/// The cost, in units of about one bitmap row, after which the rest of the range is extrapolated.
/// An ordinary schedule reaches it only after centuries.
const MAX_COUNT_COST: usize = 40_000_000;
/// The cost of processing one series in one slice.
const SERIES_COST: usize = 50;

/// The number of occurrences in a range, and the latest of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OccurrenceCount {
    pub count: u64,
    pub latest: Option<Timestamp>,
}

/// Counts the distinct occurrences of `all_series` in `(after, through]`.
pub(super) fn count_occurrences(
    all_series: &[Series],
    zone: &dyn Zone,
    after: Timestamp,
    through: Timestamp,
) -> OccurrenceCount {
    let mut iterated = OccurrenceCount::default();
    let mut cursor = after;
    while iterated.count < MAX_ITERATED_OCCURRENCES {
        let Some(next) = find_earliest(all_series, cursor, through) else {
            return iterated;
        };
        cursor = next;
        iterated = OccurrenceCount {
            count: iterated.count + 1,
            latest: Some(next),
        };
    }
    let latest = find_latest(all_series, cursor, through);
    let remaining_count =
        Counter::new(all_series, zone).count_range(cursor.successor(), latest.successor());
    OccurrenceCount {
        count: iterated.count + remaining_count,
        latest: Some(latest),
    }
}

/// Finds the last occurrence up to `through` by binary search, starting from a known `occurrence`.
fn find_latest(
    all_series: &[Series],
    mut occurrence: Timestamp,
    mut through: Timestamp,
) -> Timestamp {
    while occurrence < through {
        let middle = occurrence + (through - occurrence) / 2;
        match find_earliest(all_series, middle, through) {
            Some(later) => occurrence = later,
            None => through = middle,
        }
    }
    occurrence
}

/// The timestamps `start..end`, all on the local `day` and at one offset.
#[derive(Clone, Copy)]
struct TimeSlice {
    start: Timestamp,
    end: Timestamp,
    /// The timestamp of 00:00 on `day` at the slice's offset.
    midnight: Timestamp,
    day: Day,
}

impl TimeSlice {
    /// Returns the second of the day of `timestamp`, rounded up.
    fn to_second_of_day(self, timestamp: Timestamp) -> i64 {
        (timestamp - self.midnight).ceil_secs()
    }

    fn is_within_bounds(self, series: &Series) -> bool {
        (series.from..=series.through).contains(&self.start)
    }
}

struct Counter<'a> {
    all_series: &'a [Series<'a>],
    zone: &'a dyn Zone,
    patterns: Vec<(&'a Series<'a>, &'a Pattern<'a>, DaySearch<'a>)>,
    sequences: Vec<(&'a Series<'a>, ArithmeticSequence)>,
    sparse_series: Vec<&'a Series<'a>>,
    /// Counts of whole seconds, keyed by a slice's masks and end second.
    count_cache: HashMap<(Vec<SecondMask>, i64), i64>,
    /// The cost so far, which `MAX_COUNT_COST` limits.
    cost: usize,
}

impl<'a> Counter<'a> {
    fn new(all_series: &'a [Series<'a>], zone: &'a dyn Zone) -> Self {
        let (mut patterns, mut sequences, mut sparse_series) = (Vec::new(), Vec::new(), Vec::new());
        for series in all_series {
            match &series.kind {
                SeriesKind::Pattern(pattern) if series.holidays.is_none() => {
                    patterns.push((series, pattern, DaySearch::new(&pattern.days, i64::MAX)));
                }
                SeriesKind::Interval(interval) => {
                    match interval
                        .to_sequence(zone)
                        .filter(|sequence| sequence.period < ONE_DAY)
                    {
                        Some(sequence) => sequences.push((series, sequence)),
                        None => sparse_series.push(series),
                    }
                }
                _ => sparse_series.push(series),
            }
        }
        Self {
            all_series,
            zone,
            patterns,
            sequences,
            sparse_series,
            count_cache: HashMap::new(),
            cost: 0,
        }
    }

    /// Counts the occurrences in `start..end`.
    fn count_range(mut self, start: Timestamp, end: Timestamp) -> u64 {
        if let ([series], [(_, sequence)]) = (self.all_series, &self.sequences[..])
            && series.holidays.is_none()
        {
            return sequence.skip_to(start).count_before(end) as u64;
        }
        let mut next_occurrences: Vec<_> = self
            .sparse_series
            .iter()
            .map(|series| series.find_next(start.predecessor(), end.predecessor()))
            .collect();
        let (mut count, mut cursor) = (0, start);
        while cursor < end && self.cost < MAX_COUNT_COST {
            let slice = self.build_slice(cursor, end);
            count +=
                self.count_dense(slice) + self.count_sparse(&mut next_occurrences, slice.end, end);
            self.cost += SERIES_COST * (self.all_series.len() + 2);
            cursor = slice.end;
        }
        if cursor < end {
            let get_micros_until =
                |timestamp: Timestamp| i128::from((timestamp - start).as_micros());
            return (i128::from(count) * get_micros_until(end) / get_micros_until(cursor)) as u64;
        }
        count as u64
    }

    /// Returns the longest slice that begins at `start` and ends at or before `end`.
    fn build_slice(&self, start: Timestamp, end: Timestamp) -> TimeSlice {
        let period = OffsetPeriod::find_containing(self.zone, start);
        let day = LocalTimestamp::from_timestamp(start, period.offset).to_day();
        let midnight = LocalTimestamp::from_day(day).to_timestamp(period.offset);
        let bounds = self
            .all_series
            .iter()
            .flat_map(|series| [series.from, series.through.successor()]);
        let end = bounds
            .filter(|&bound| bound > start)
            .fold(end.min(period.end).min(midnight + ONE_DAY), Timestamp::min);
        TimeSlice {
            start,
            end,
            midnight,
            day,
        }
    }

    /// Advances `next_occurrences`, one for each sparse series, to `slice_end`. Returns how many of
    /// the consumed occurrences no dense series has.
    fn count_sparse(
        &mut self,
        next_occurrences: &mut [Option<Timestamp>],
        slice_end: Timestamp,
        range_end: Timestamp,
    ) -> i64 {
        let mut count = 0;
        while let Some(occurrence) = next_occurrences
            .iter()
            .flatten()
            .copied()
            .min()
            .filter(|&next| next < slice_end)
        {
            let dense_series = self
                .patterns
                .iter()
                .map(|entry| entry.0)
                .chain(self.sequences.iter().map(|entry| entry.0));
            count += i64::from(
                find_earliest(dense_series, occurrence.predecessor(), occurrence).is_none(),
            );
            for (next, series) in next_occurrences.iter_mut().zip(&self.sparse_series) {
                if *next == Some(occurrence) {
                    *next = series.find_next(occurrence, range_end.predecessor());
                }
            }
            self.cost += 4 * SERIES_COST * self.all_series.len();
        }
        count
    }

    /// Counts the occurrences of `patterns` and `sequences` in `slice`.
    fn count_dense(&mut self, slice: TimeSlice) -> i64 {
        let mut masks = self.build_pattern_masks(slice);
        let is_active = |series: &Series| {
            let is_working_day = series
                .holidays
                .is_none_or(|holidays| holidays.calendar.is_working_day(slice.day));
            is_working_day && slice.is_within_bounds(series)
        };
        let whole_seconds = ArithmeticSequence {
            first: Timestamp::from_unix_secs(slice.start.ceil_unix_secs()),
            period: DurationMicros::from_secs(1),
        };
        let mut sequences: Vec<_> = self
            .sequences
            .iter()
            .filter(|(series, _)| is_active(series))
            .map(|(_, sequence)| sequence.skip_to(slice.start))
            .collect();
        for sequence in sequences
            .iter()
            .filter_map(|sequence| sequence.intersect(whole_seconds, slice.end))
        {
            let from = slice.to_second_of_day(sequence.first);
            let stride = Stride {
                origin: from,
                length: 1,
                period: sequence.period.ceil_secs(),
            };
            masks.push(SecondMask {
                times: TimeOfDaySet::ALL,
                stride: Some(stride),
                from,
            });
        }
        sequences.push(whole_seconds);
        self.cost += SERIES_COST << sequences.len();
        let fractional_count =
            count_union(&sequences, slice.end) - whole_seconds.count_before(slice.end);
        let whole_count = self
            .count_cache
            .entry((masks, slice.to_second_of_day(slice.end)))
            .or_insert_with_key(|(masks, end)| count_masked_seconds(masks, *end, &mut self.cost));
        fractional_count + *whole_count
    }

    fn build_pattern_masks(&mut self, slice: TimeSlice) -> Vec<SecondMask> {
        let from = slice.to_second_of_day(slice.start);
        // The first second of the day that local time has not reached before the slice. It is later
        // than `from` in the second pass of a fold, and earlier just after a gap.
        let max_local_time = find_max_local_time(self.zone, slice.start.predecessor());
        let first_unreached = max_local_time.floor_secs() + 1 - slice.day * SECONDS_PER_DAY;
        let mut masks = Vec::new();
        for (series, pattern, search) in &mut self.patterns {
            if !slice.is_within_bounds(series) {
                continue;
            }
            let is_fixed_time = matches!(pattern.dst_policy, DstPolicy::OncePerLocalTime);
            if is_fixed_time
                && first_unreached < from
                && series
                    .find_next(slice.start.predecessor(), slice.start)
                    .is_some()
            {
                masks.push(SecondMask {
                    times: TimeOfDaySet::from_second_of_day(from),
                    stride: None,
                    from,
                });
            }
            if search.find_first_day(slice.day, slice.day).is_some() {
                let stride = pattern.dst_policy.get_stride();
                masks.push(SecondMask {
                    times: pattern.times,
                    stride: stride
                        .map(|stride| stride.shift_origin(-slice.midnight.floor_unix_secs())),
                    from: if is_fixed_time {
                        from.max(first_unreached)
                    } else {
                        from
                    },
                });
            }
        }
        masks
    }
}

//! Counts the union of sets of seconds within one day, using a bitmap with a row for each minute.

use super::pattern::Stride;
use crate::time::time_of_day::TimeOfDaySet;

/// The seconds of the day that are in `times`, match `stride`, and are at or after `from`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct SecondMask {
    pub times: TimeOfDaySet,
    pub stride: Option<Stride>,
    pub from: i64,
}

/// Counts the seconds of the day before `end` that are in at least one of `masks`. Adds the work
/// done, in bitmap rows, to `cost`.
pub(super) fn count_masked_seconds(masks: &[SecondMask], end: i64, cost: &mut usize) -> i64 {
    let mask_bits_below = |second: i64| (1_u64 << second.clamp(0, 60)) - 1;
    let mut rows = [0_u64; 24 * 60];
    for mask in masks {
        for minute in mask.times.iter_minutes_of_day() {
            let start = minute * 60;
            let mut seconds = mask.times.seconds
                & mask_bits_below(end - start)
                & !mask_bits_below(mask.from - start);
            if let Some(stride) = mask.stride.filter(|stride| stride.period > stride.length) {
                let range_starts = (-(start - stride.origin).rem_euclid(stride.period)..60)
                    .step_by(stride.period as usize);
                seconds &= range_starts.fold(0, |matched, range_start| {
                    matched
                        | mask_bits_below(range_start + stride.length)
                            & !mask_bits_below(range_start)
                });
                *cost += 4 + 60 / stride.period as usize;
            }
            rows[minute as usize] |= seconds;
            *cost += 1;
        }
    }
    *cost += rows.len();
    rows.iter()
        .map(|seconds| i64::from(seconds.count_ones()))
        .sum()
}

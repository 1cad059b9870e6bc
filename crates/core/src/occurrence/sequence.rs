//! Evenly spaced timestamps, which can be counted without iteration.

use crate::{DurationMicros, Timestamp};

/// The timestamps `first`, `first + period`, and so on.
#[derive(Clone, Copy)]
pub(super) struct ArithmeticSequence {
    pub first: Timestamp,
    pub period: DurationMicros,
}

impl ArithmeticSequence {
    /// Returns the sequence without its elements before `from`.
    pub fn skip_to(self, from: Timestamp) -> Self {
        let from = from.max(self.first);
        Self {
            first: from + (self.first - from).rem_euclid(self.period),
            ..self
        }
    }

    pub fn count_before(self, end: Timestamp) -> i64 {
        if self.first < end {
            (end.predecessor() - self.first) / self.period + 1
        } else {
            0
        }
    }

    /// Returns the elements before `end` that `other` has too, by the Chinese remainder theorem.
    pub fn intersect(self, other: Self, end: Timestamp) -> Option<Self> {
        let aligned = self.skip_to(other.first);
        let (period, other_period) = (aligned.period.as_micros(), other.period.as_micros());
        let (gcd, inverse) = compute_extended_gcd(period, other_period);
        let difference = (other.first - aligned.first).as_micros();
        if difference % gcd != 0 {
            return None;
        }
        let modulus = i128::from(other_period / gcd);
        let index = (i128::from(difference / gcd) * i128::from(inverse)).rem_euclid(modulus);
        let period = i128::from(period);
        let first = i64::try_from(i128::from(aligned.first.as_unix_micros()) + index * period)
            .ok()
            .map(Timestamp::from_unix_micros)
            .filter(|&first| first < end)?;
        // Any period that reaches `end` gives one element, so a longer period is clamped.
        let period = i64::try_from(period * modulus)
            .map_or(DurationMicros::MAX, DurationMicros::from_micros)
            .min(end - first);
        Some(Self { first, period })
    }
}

/// Counts the timestamps before `end` that are in at least one of `sequences`.
pub(super) fn count_union(sequences: &[ArithmeticSequence], end: Timestamp) -> i64 {
    let count_new_elements = |(index, sequence): (usize, &ArithmeticSequence)| {
        let intersections: Vec<_> = sequences[..index]
            .iter()
            .filter_map(|other| sequence.intersect(*other, end))
            .collect();
        sequence.count_before(end) - count_union(&intersections, end)
    };
    sequences.iter().enumerate().map(count_new_elements).sum()
}

/// Returns the greatest common divisor of `a` and `b`, and an x with `a` × x ≡ gcd (mod `b`).
fn compute_extended_gcd(a: i64, b: i64) -> (i64, i64) {
    let (mut current, mut next) = ((a, 1), (b, 0));
    while next.0 != 0 {
        let quotient = current.0 / next.0;
        (current, next) = (
            next,
            (current.0 - quotient * next.0, current.1 - quotient * next.1),
        );
    }
    current
}

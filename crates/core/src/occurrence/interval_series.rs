//! The occurrences of an interval. The nth is at `start` + n × `interval`, so there is no drift.

use super::sequence::ArithmeticSequence;
use crate::time::interval::Interval;
use crate::time::literal::ClampedTime;
use crate::time::local::LocalTimestamp;
use crate::{DurationMicros, Timestamp, Zone};

/// How many indexes are tried from the lower bound that the average length gives.
const MAX_CANDIDATE_COUNT: i64 = 8;

#[derive(Clone, Copy)]
pub(super) struct IntervalSeries {
    pub interval: Interval,
    pub start: ClampedTime,
    /// The index of the first occurrence: 0 if it is at `start`, else 1.
    pub first_index: i64,
    /// The inclusive upper bound of the occurrences.
    pub through: Timestamp,
}

impl IntervalSeries {
    /// Returns the occurrences as a sequence, if they are evenly spaced in elapsed time.
    pub fn to_sequence(self, zone: &dyn Zone) -> Option<ArithmeticSequence> {
        let period = self.interval.duration;
        (!self.interval.has_calendar_units()).then(|| ArithmeticSequence {
            first: self.start.resolve(zone) + period * self.first_index,
            period,
        })
    }

    /// Returns the first occurrence after `after`, with its nominal time.
    pub fn find_next(&self, zone: &dyn Zone, after: Timestamp) -> Option<(Timestamp, ClampedTime)> {
        if after >= self.through {
            return None;
        }
        let next = match self.to_sequence(zone) {
            Some(sequence) => {
                let timestamp = sequence.skip_to(after.successor()).first;
                Some((timestamp, ClampedTime::Absolute(timestamp)))
            }
            None => self.find_next_in_local_time(zone, after),
        };
        next.filter(|&(timestamp, _)| timestamp <= self.through)
    }

    fn find_next_in_local_time(
        &self,
        zone: &dyn Zone,
        after: Timestamp,
    ) -> Option<(Timestamp, ClampedTime)> {
        // Month lengths and offset changes move an occurrence at most this far from its average.
        let max_deviation =
            DurationMicros::from_days(if self.interval.months == 0 { 2 } else { 8 });
        let local_start = self.start.to_local(zone);
        let elapsed = LocalTimestamp::from_timestamp(after, DurationMicros::ZERO) - local_start;
        let min_index =
            ((elapsed - max_deviation) / self.interval.get_average_length()).max(self.first_index);
        let compute_occurrence = |index: i64| {
            let date = match index {
                0 => self.start,
                _ => ClampedTime::Local(self.interval.add_calendar_units(local_start, index)),
            };
            let timestamp = date.resolve(zone) + self.interval.duration * index;
            match self.interval.duration {
                DurationMicros::ZERO => (timestamp, date),
                _ => (timestamp, ClampedTime::Absolute(timestamp)),
            }
        };
        (min_index..min_index + MAX_CANDIDATE_COUNT)
            .map(compute_occurrence)
            .find(|&(timestamp, _)| timestamp > after)
    }
}

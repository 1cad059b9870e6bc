//! Time zones, and conversion between timestamps and local times.
//!
//! A *gap* is the range of local times that a forward transition skips. A *fold* is the range that
//! a backward transition repeats.

use super::local::LocalTimestamp;
use super::units::{DurationMicros, ONE_DAY, SECONDS_PER_DAY, Timestamp};

/// The UTC offset of a zone at one timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ZoneOffset {
    /// Seconds east of UTC.
    pub seconds: i32,
    /// The first transition strictly after the timestamp, and the offset from then on.
    pub next_change: Option<(Timestamp, i32)>,
}

/// A time zone. Offsets are clamped to less than a day.
pub trait Zone {
    fn get_offset(&self, at: Timestamp) -> ZoneOffset;
}

/// A period during which a zone has a constant offset.
#[derive(Clone, Copy)]
pub(crate) struct OffsetPeriod {
    pub offset: DurationMicros,
    /// Exclusive. Always later than the queried timestamp, so that loops over periods advance.
    pub end: Timestamp,
}

impl OffsetPeriod {
    pub fn find_containing(zone: &dyn Zone, at: Timestamp) -> Self {
        let ZoneOffset {
            seconds,
            next_change,
        } = zone.get_offset(at.clamp_to_supported_range());
        let change = next_change
            .map(|(change, _)| change)
            .filter(|&change| change > at);
        let seconds = i64::from(seconds).clamp(1 - SECONDS_PER_DAY, SECONDS_PER_DAY - 1);
        Self {
            offset: DurationMicros::from_secs(seconds),
            end: change.unwrap_or(Timestamp::MAX),
        }
    }
}

impl Timestamp {
    pub(crate) fn to_local(self, zone: &dyn Zone) -> LocalTimestamp {
        LocalTimestamp::from_timestamp(self, OffsetPeriod::find_containing(zone, self).offset)
    }
}

impl LocalTimestamp {
    /// Returns the timestamp of this local time in `zone`. A time in a gap resolves to the end of
    /// the gap, and a time in a fold to the earlier of its two timestamps.
    pub fn resolve(self, zone: &dyn Zone) -> Timestamp {
        let mut start = self.to_timestamp(ONE_DAY);
        loop {
            let period = OffsetPeriod::find_containing(zone, start);
            let candidate = self.to_timestamp(period.offset);
            if candidate < period.end {
                return start.max(candidate);
            }
            start = period.end;
        }
    }
}

/// Returns the maximum local time of any timestamp up to `at`. It is constant while a fold
/// repeats, which keeps a fixed-time job from running twice.
pub(crate) fn find_max_local_time(zone: &dyn Zone, at: Timestamp) -> LocalTimestamp {
    let mut max_local_time = LocalTimestamp::MIN;
    let mut start = at - ONE_DAY;
    loop {
        let period = OffsetPeriod::find_containing(zone, start);
        let last = at.min(period.end.predecessor());
        max_local_time = max_local_time.max(LocalTimestamp::from_timestamp(last, period.offset));
        if period.end > at {
            return max_local_time;
        }
        start = period.end;
    }
}

//! Local dates and times, which have no time zone.

use std::ops::{Add, Sub};

use chrono::NaiveDateTime;

use super::units::{DurationMicros, ONE_DAY, Timestamp};
use super::year::Day;

/// A local date and time, stored as the duration since local 1970-01-01 00:00.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LocalTimestamp(DurationMicros);

impl LocalTimestamp {
    pub const MIN: Self = Self(DurationMicros::from_micros(i64::MIN));

    pub const fn from_secs(seconds: i64) -> Self {
        Self(DurationMicros::from_secs(seconds))
    }

    /// Returns 00:00 on `day`.
    pub const fn from_day(day: Day) -> Self {
        Self(DurationMicros::from_days(day))
    }

    /// Returns the local time of `timestamp` at `offset` east of UTC.
    pub fn from_timestamp(timestamp: Timestamp, offset: DurationMicros) -> Self {
        Self(DurationMicros::from_micros(timestamp.as_unix_micros()) + offset)
    }

    /// Returns the timestamp of this local time at `offset` east of UTC.
    pub fn to_timestamp(self, offset: DurationMicros) -> Timestamp {
        Timestamp::from_unix_micros((self.0 - offset).as_micros())
    }

    pub fn to_day(self) -> Day {
        self.0.as_micros().div_euclid(ONE_DAY.as_micros())
    }

    /// Returns the seconds since the local epoch, rounded down.
    pub fn floor_secs(self) -> i64 {
        self.0.floor_secs()
    }

    /// Returns the seconds since the local epoch, rounded up.
    pub fn ceil_secs(self) -> i64 {
        self.0.ceil_secs()
    }
}

impl From<NaiveDateTime> for LocalTimestamp {
    fn from(local: NaiveDateTime) -> Self {
        Self(DurationMicros::from_micros(
            local.and_utc().timestamp_micros(),
        ))
    }
}

impl Add<DurationMicros> for LocalTimestamp {
    type Output = Self;

    fn add(self, duration: DurationMicros) -> Self {
        Self(self.0 + duration)
    }
}

impl Sub for LocalTimestamp {
    type Output = DurationMicros;

    fn sub(self, earlier: Self) -> DurationMicros {
        self.0 - earlier.0
    }
}

//! Distinct types for wall-clock times, monotonic times and durations, all in microseconds.

use std::ops::{Add, AddAssign, Div, Mul, Rem, Sub};

use serde::{Deserialize, Serialize};

pub(crate) const SECONDS_PER_DAY: i64 = 86_400;
pub(crate) const ONE_DAY: DurationMicros = DurationMicros::from_days(1);

/// A length of time, which may be negative.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct DurationMicros(i64);

impl DurationMicros {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(i64::MAX);
    /// The resolution of every time type.
    pub const MICROSECOND: Self = Self(1);

    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1_000))
    }

    pub const fn from_secs(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1_000_000))
    }

    pub const fn from_mins(minutes: i64) -> Self {
        Self::from_secs(minutes.saturating_mul(60))
    }

    pub const fn from_hours(hours: i64) -> Self {
        Self::from_secs(hours.saturating_mul(3_600))
    }

    pub const fn from_days(days: i64) -> Self {
        Self::from_secs(days.saturating_mul(SECONDS_PER_DAY))
    }

    pub const fn as_micros(self) -> i64 {
        self.0
    }

    pub const fn as_millis(self) -> i64 {
        self.0 / 1_000
    }

    pub const fn as_secs(self) -> i64 {
        self.0 / 1_000_000
    }

    pub const fn abs(self) -> Self {
        Self(self.0.saturating_abs())
    }

    /// Returns the non-negative remainder of the division by `period`.
    pub const fn rem_euclid(self, period: Self) -> Self {
        Self(self.0.rem_euclid(period.0))
    }

    pub(crate) const fn floor_secs(self) -> i64 {
        self.0.div_euclid(1_000_000)
    }

    pub(crate) const fn ceil_secs(self) -> i64 {
        self.0.saturating_add(999_999).div_euclid(1_000_000)
    }
}

impl Mul<i64> for DurationMicros {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl Div<i64> for DurationMicros {
    type Output = Self;

    fn div(self, divisor: i64) -> Self {
        Self(self.0 / divisor)
    }
}

impl Div for DurationMicros {
    type Output = i64;

    fn div(self, divisor: Self) -> i64 {
        self.0 / divisor.0
    }
}

impl Rem for DurationMicros {
    type Output = Self;

    fn rem(self, divisor: Self) -> Self {
        Self(self.0 % divisor.0)
    }
}

/// Implements the addition and subtraction of a duration. Both saturate, so that the types' extreme
/// values can stand for infinity.
macro_rules! impl_duration_arithmetic {
    ($($type:ty),*) => {$(
        impl Add<DurationMicros> for $type {
            type Output = Self;

            fn add(self, duration: DurationMicros) -> Self {
                Self(self.0.saturating_add(duration.0))
            }
        }

        impl AddAssign<DurationMicros> for $type {
            fn add_assign(&mut self, duration: DurationMicros) {
                *self = *self + duration;
            }
        }

        impl Sub<DurationMicros> for $type {
            type Output = Self;

            fn sub(self, duration: DurationMicros) -> Self {
                Self(self.0.saturating_sub(duration.0))
            }
        }
    )*};
}

impl_duration_arithmetic!(DurationMicros, Timestamp, MonotonicTime);

/// A time on the wall clock, which can jump. Schedules follow it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
/// A time on the system clock, which can jump. Schedules use this type.
#[serde(transparent)]
pub struct Timestamp(i64);

impl Timestamp {
    pub const UNIX_EPOCH: Self = Self(0);
    /// PostgreSQL's `-infinity`.
    pub const MIN: Self = Self(i64::MIN);
    /// PostgreSQL's `infinity`.
    pub const MAX: Self = Self(i64::MAX);

    pub const fn from_unix_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn as_unix_micros(self) -> i64 {
        self.0
    }

    /// Returns the timestamp one microsecond earlier. Saturates.
    pub const fn predecessor(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    /// Returns the timestamp one microsecond later. Saturates.
    pub const fn successor(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub(crate) const fn from_unix_secs(seconds: i64) -> Self {
        Self(DurationMicros::from_secs(seconds).0)
    }

    /// Returns 00:00 UTC on `day`, which counts from 1970-01-01.
    pub(crate) const fn from_day(day: i64) -> Self {
        Self(DurationMicros::from_days(day).0)
    }

    pub(crate) const fn to_utc_day(self) -> i64 {
        self.0.div_euclid(ONE_DAY.0)
    }

    pub(crate) const fn floor_unix_secs(self) -> i64 {
        DurationMicros(self.0).floor_secs()
    }

    pub(crate) const fn ceil_unix_secs(self) -> i64 {
        DurationMicros(self.0).ceil_secs()
    }
}

impl Sub for Timestamp {
    type Output = DurationMicros;

    fn sub(self, earlier: Self) -> DurationMicros {
        DurationMicros(self.0.saturating_sub(earlier.0))
    }
}

/// A time on the monotonic clock that all processes share. Waits and timeouts use this type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct MonotonicTime(i64);

impl MonotonicTime {
    /// Earlier than every reading of the clock.
    pub const ZERO: Self = Self(0);
    /// Later than every reading of the clock.
    pub const NO_DEADLINE: Self = Self(i64::MAX);

    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }
}

impl Sub for MonotonicTime {
    type Output = DurationMicros;

    fn sub(self, earlier: Self) -> DurationMicros {
        DurationMicros(self.0.saturating_sub(earlier.0))
    }
}

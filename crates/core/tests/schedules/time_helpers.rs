//! Durations and time conversions for the tests.

use chime_core::{DurationMicros, Timestamp};
use chrono::{DateTime, NaiveDate, NaiveDateTime};

pub const SECOND: DurationMicros = DurationMicros::from_secs(1);
pub const HOUR: DurationMicros = DurationMicros::from_hours(1);

pub fn to_utc_date_time(timestamp: Timestamp) -> NaiveDateTime {
    DateTime::from_timestamp_micros(timestamp.as_unix_micros())
        .unwrap()
        .naive_utc()
}

pub fn to_utc_date(timestamp: Timestamp) -> NaiveDate {
    to_utc_date_time(timestamp).date()
}

pub fn from_utc_date_time(date_time: NaiveDateTime) -> Timestamp {
    Timestamp::from_unix_micros(date_time.and_utc().timestamp_micros())
}

/// Rounds `timestamp` down to a multiple of `unit` since the Unix epoch.
pub fn round_down(timestamp: Timestamp, unit: DurationMicros) -> Timestamp {
    timestamp - (timestamp - Timestamp::UNIX_EPOCH).rem_euclid(unit)
}

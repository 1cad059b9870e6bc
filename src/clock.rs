//! The wall clock, which schedules follow, and the monotonic clock, which waits and timeouts follow.

use chime_core::{DurationMicros, MonotonicTime, Timestamp};

use crate::guc;
pub use crate::pg::clock::{get_transaction_start, monotonic_now, real_now};

/// Returns the time that schedules follow: `real_now`, plus `cron.test_clock_offset` in test builds.
pub fn now() -> Timestamp {
    real_now() + guc::get_clock_offset()
}

/// Returns the monotonic time at which `now` reaches `timestamp`. The result is never early, and is
/// late by the time between the two clock readings.
pub fn to_monotonic(timestamp: Timestamp) -> MonotonicTime {
    let remaining = timestamp - now();
    monotonic_now() + DurationMicros::MICROSECOND + remaining
}

/// Returns the value of `now` at `time`.
pub fn to_timestamp(time: MonotonicTime) -> Timestamp {
    let elapsed = monotonic_now() - time;
    now() - elapsed
}

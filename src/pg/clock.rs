//! Readings of the system clock and the monotonic clock.

use chime_core::{MonotonicTime, Timestamp};
use pgrx::pg_sys;

use super::value::from_server_time;

/// Returns the time on the system clock.
pub fn real_now() -> Timestamp {
    // SAFETY: reads the clock.
    from_server_time(unsafe { pg_sys::GetCurrentTimestamp() })
}

pub fn monotonic_now() -> MonotonicTime {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a local, and this clock always exists.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    MonotonicTime::from_micros(time.tv_sec * 1_000_000 + time.tv_nsec / 1_000)
}

pub fn get_transaction_start() -> Timestamp {
    // SAFETY: reads the transaction's state.
    from_server_time(unsafe { pg_sys::GetCurrentTransactionStartTimestamp() })
}

//! Polling with a timeout.

use std::time::{Duration, Instant};

/// The timeout of every wait in the harness. Only a failing test reaches it, so it can be long.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(90);

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(2);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Polls `condition` until it returns `Ok`, and returns that value. After `WAIT_TIMEOUT`, panics
/// with the last `Err`.
#[track_caller]
pub fn wait_until<T>(mut condition: impl FnMut() -> Result<T, String>) -> T {
    let start_time = Instant::now();
    loop {
        match condition() {
            Ok(value) => return value,
            Err(last_error) if start_time.elapsed() > WAIT_TIMEOUT => {
                panic!("timed out after {WAIT_TIMEOUT:?}: {last_error}")
            }
            Err(_) => std::thread::sleep(
                (start_time.elapsed() / 10).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL),
            ),
        }
    }
}

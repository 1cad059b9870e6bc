//! Whether a failed attempt is followed by another.

use crate::{DurationMicros, Options};

/// The number of server crashes after which a run executes in isolation. Fewer may be coincidence.
const QUARANTINE_CRASH_COUNT: i32 = 2;
/// The number of crashes after which a run is abandoned. It caused those that occurred in
/// quarantine.
const MAX_CRASH_COUNT: i32 = QUARANTINE_CRASH_COUNT + 3;
const MAX_BACKOFF_DELAY: DurationMicros = DurationMicros::from_hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Error,
    Timeout,
    Canceled,
    /// The server stopped during the attempt.
    Interrupted {
        may_have_taken_effect: bool,
    },
}

impl Failure {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Timeout => "timeout",
            Self::Canceled => "canceled",
            Self::Interrupted { .. } => "interrupted",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryDecision {
    NoRetry,
    /// The run has reached `MAX_CRASH_COUNT`.
    CrashLimitReached,
    /// The run is repeated immediately, without using a retry.
    Rerun,
    Retry {
        delay: DurationMicros,
    },
}

/// Whether a run that was interrupted by `crash_count` crashes must execute in isolation.
pub fn needs_quarantine(crash_count: i32) -> bool {
    crash_count >= QUARANTINE_CRASH_COUNT
}

/// Decides what follows `failure`, given the run's `retries_used` and `crash_count`.
pub fn decide_retry(
    failure: Failure,
    options: &Options,
    retries_used: i32,
    crash_count: i32,
) -> RetryDecision {
    match failure {
        Failure::Canceled => RetryDecision::NoRetry,
        Failure::Interrupted { .. } if crash_count >= MAX_CRASH_COUNT => {
            RetryDecision::CrashLimitReached
        }
        Failure::Interrupted { .. } if !options.rerun_interrupted => RetryDecision::NoRetry,
        Failure::Interrupted {
            may_have_taken_effect: false,
        } => RetryDecision::Rerun,
        _ if retries_used >= options.retries => RetryDecision::NoRetry,
        _ => {
            let doubled = options.retry_delay * (1 << retries_used.clamp(0, 62));
            // Doubling stops at `MAX_BACKOFF_DELAY`, but a longer `retry_delay` is not reduced.
            RetryDecision::Retry {
                delay: doubled.min(MAX_BACKOFF_DELAY.max(options.retry_delay)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_delay_doubles_up_to_an_hour() {
        let options = Options {
            retries: 100,
            ..Options::default()
        };
        let decide = |retries_used| decide_retry(Failure::Error, &options, retries_used, 0);
        assert_eq!(
            decide(0),
            RetryDecision::Retry {
                delay: DurationMicros::from_secs(10)
            }
        );
        assert_eq!(
            decide(3),
            RetryDecision::Retry {
                delay: DurationMicros::from_secs(80)
            }
        );
        assert_eq!(
            decide(99),
            RetryDecision::Retry {
                delay: DurationMicros::from_hours(1)
            }
        );
        assert_eq!(decide(100), RetryDecision::NoRetry);
        assert_eq!(
            decide_retry(Failure::Canceled, &options, 0, 0),
            RetryDecision::NoRetry
        );
    }

    #[test]
    fn an_interrupted_run_is_repeated_only_if_safe_or_configured() {
        for (may_have_taken_effect, rerun_interrupted, retries, crash_count, expected) in [
            (false, true, 0, 4, RetryDecision::Rerun),
            (false, true, 9, 5, RetryDecision::CrashLimitReached),
            (false, false, 9, 1, RetryDecision::NoRetry),
            (true, true, 0, 1, RetryDecision::NoRetry),
            (
                true,
                true,
                1,
                1,
                RetryDecision::Retry {
                    delay: DurationMicros::from_secs(10),
                },
            ),
        ] {
            let options = Options {
                rerun_interrupted,
                retries,
                ..Options::default()
            };
            let failure = Failure::Interrupted {
                may_have_taken_effect,
            };
            assert_eq!(decide_retry(failure, &options, 0, crash_count), expected);
        }
    }
}

//! The durations that several kinds of process must agree on.

use chime_core::DurationMicros;

/// How long before a due time the launcher starts the workers for it, if slots are free.
pub const PRESTART_LEAD_TIME: DurationMicros = DurationMicros::from_millis(500);
/// How long an idle worker waits for work before it exits.
pub(crate) const IDLE_TIMEOUT: DurationMicros = DurationMicros::from_secs(20);
/// How long a scheduler, or one of several executors of a queue, keeps its slot under contention.
pub(crate) const TIME_SLICE: DurationMicros = DurationMicros::from_millis(100);
/// How long a run executes before the scheduler persists its start. A shorter run goes from
/// `starting` directly to its final state, which saves a write.
pub(crate) const PERSIST_START_DELAY: DurationMicros = DurationMicros::from_millis(50);

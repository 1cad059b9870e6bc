//! The supported range of times and durations.

use super::local::LocalTimestamp;
use super::units::{DurationMicros, Timestamp};
use super::year::{FIRST_DAY, LAST_DAY};

/// The longest interval or duration: 100 years of 365.25 days, as in PostgreSQL.
pub(crate) const MAX_DURATION: DurationMicros = DurationMicros::from_days(36_525);

/// The first microsecond of the year 1.
pub(crate) const MIN_OCCURRENCE: Timestamp = Timestamp::from_day(FIRST_DAY);
/// The last microsecond of the year 9999.
pub(crate) const MAX_OCCURRENCE: Timestamp = Timestamp::from_day(LAST_DAY + 1).predecessor();

/// How far a clamped time may lie outside the range of occurrences.
const CLAMP_MARGIN: DurationMicros = DurationMicros::from_days(3);

impl Timestamp {
    /// Clamps to within `CLAMP_MARGIN` of the supported years, where no sum can overflow.
    pub(crate) fn clamp_to_supported_range(self) -> Self {
        self.clamp(MIN_OCCURRENCE - CLAMP_MARGIN, MAX_OCCURRENCE + CLAMP_MARGIN)
    }
}

impl LocalTimestamp {
    /// Clamps to the same dates and times as [`Timestamp::clamp_to_supported_range`].
    pub fn clamp_to_supported_range(self) -> Self {
        let clamped = self
            .to_timestamp(DurationMicros::ZERO)
            .clamp_to_supported_range();
        Self::from_timestamp(clamped, DurationMicros::ZERO)
    }
}

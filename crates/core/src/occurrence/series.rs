//! The occurrences of one part of a schedule.

use super::holidays::HolidayPolicy;
use super::interval_series::IntervalSeries;
use super::pattern::Pattern;
use crate::time::literal::ClampedTime;
use crate::{Timestamp, Zone};

pub(super) struct Series<'a> {
    pub kind: SeriesKind<'a>,
    pub zone: &'a dyn Zone,
    /// A calendar to apply to each occurrence. Most patterns apply theirs to whole days instead.
    pub holidays: Option<HolidayPolicy<'a>>,
    /// The inclusive bounds of the occurrences, after any move for a holiday.
    pub from: Timestamp,
    pub through: Timestamp,
}

#[expect(
    clippy::large_enum_variant,
    reason = "the large variant is the most common"
)]
pub(super) enum SeriesKind<'a> {
    Pattern(Pattern<'a>),
    Interval(IntervalSeries),
    Once(ClampedTime),
}

impl Series<'_> {
    pub fn is_once(&self) -> bool {
        matches!(self.kind, SeriesKind::Once(_))
    }

    /// Returns the first occurrence in `(after, through]`.
    pub fn find_next(&self, after: Timestamp, through: Timestamp) -> Option<Timestamp> {
        let (after, through) = (
            after.max(self.from.predecessor()),
            through.min(self.through),
        );
        if after >= through {
            return None;
        }
        let find_unadjusted = |after, through| self.find_next_unadjusted(after, through);
        match self.holidays {
            Some(holidays) => {
                holidays.find_next_adjusted(self.zone, after, through, find_unadjusted)
            }
            None => find_unadjusted(after, through).map(|(timestamp, _)| timestamp),
        }
    }

    /// Returns the first occurrence in `(after, through]` before `holidays` is applied, with its
    /// nominal time. The two differ in a gap: an occurrence due at 02:30 runs at 03:00, but a
    /// holiday moves it to 02:30 on Monday.
    fn find_next_unadjusted(
        &self,
        after: Timestamp,
        through: Timestamp,
    ) -> Option<(Timestamp, ClampedTime)> {
        let (timestamp, nominal_time) = match &self.kind {
            SeriesKind::Pattern(pattern) => pattern
                .find_next(self.zone, after, through)
                .map(|timestamp| (timestamp, ClampedTime::Absolute(timestamp)))?,
            SeriesKind::Interval(series) => series.find_next(self.zone, after)?,
            SeriesKind::Once(time) => (time.resolve(self.zone), *time),
        };
        (after < timestamp && timestamp <= through).then_some((timestamp, nominal_time))
    }
}

/// Returns the first occurrence in `(after, through]` of any of `all_series`.
pub(super) fn find_earliest<'a>(
    all_series: impl IntoIterator<Item = &'a Series<'a>>,
    after: Timestamp,
    through: Timestamp,
) -> Option<Timestamp> {
    all_series.into_iter().fold(None, |earliest, series| {
        series
            .find_next(after, earliest.unwrap_or(through))
            .or(earliest)
    })
}

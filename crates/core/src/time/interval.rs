//! Intervals with calendar units.

use chrono::Months;

use super::local::LocalTimestamp;
use super::units::{DurationMicros, ONE_DAY};
use super::year::{LAST_DAY, date_to_day, day_to_date};

/// Like PostgreSQL's `interval`: `months` and `days` are added in local time, and `duration` in
/// elapsed time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Interval {
    pub months: i64,
    pub days: i64,
    pub duration: DurationMicros,
}

impl Interval {
    /// Returns the mean length over the Gregorian cycle.
    pub fn get_average_length(self) -> DurationMicros {
        const AVERAGE_MONTH: DurationMicros = DurationMicros::from_secs(2_629_746);
        AVERAGE_MONTH * self.months + ONE_DAY * self.days + self.duration
    }

    pub fn has_calendar_units(self) -> bool {
        self.months != 0 || self.days != 0
    }

    /// Adds `months` and `days`, multiplied by `factor`, to `local`. A day of the month that the
    /// target month lacks becomes that month's last day.
    pub fn add_calendar_units(self, local: LocalTimestamp, factor: i64) -> LocalTimestamp {
        let month_count = self.months * factor;
        let day = local.to_day();
        let months = Months::new(u32::try_from(month_count.abs()).unwrap_or(u32::MAX));
        let date = match month_count {
            ..0 => day_to_date(day).checked_sub_months(months),
            _ => day_to_date(day).checked_add_months(months),
        };
        let sum = match date {
            Some(date) => local + ONE_DAY * (date_to_day(date) - day + self.days * factor),
            None => LocalTimestamp::from_day(LAST_DAY + 3) + DurationMicros::from_micros(-1),
        };
        sum.clamp_to_supported_range()
    }
}

//! The parsed form of an Oracle calendaring expression.

use crate::time::day_rule::DayRule;
use crate::time::limits::MAX_DURATION;
use crate::time::units::SECONDS_PER_DAY;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Frequency {
    Secondly,
    Minutely,
    Hourly,
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

impl Frequency {
    /// Returns the length of one period; for months and years, the average length.
    pub fn get_period_seconds(self) -> i64 {
        let year = MAX_DURATION.as_secs() / 100;
        [
            1,
            60,
            3600,
            SECONDS_PER_DAY,
            7 * SECONDS_PER_DAY,
            year / 12,
            year,
        ][self as usize]
    }
}

/// A calendaring expression. Omitted fields are inherited from the job's start time.
#[derive(Clone, Debug)]
pub(crate) struct Recurrence {
    pub frequency: Frequency,
    pub interval: i64,
    pub days: DayRule,
    pub hours: Option<u64>,
    pub minutes: Option<u64>,
    pub seconds: Option<u64>,
    /// BYSETPOS.
    pub positions: Vec<i64>,
}

impl Recurrence {
    /// Whether the period has several days and no clause selects among them.
    pub fn inherits_day(&self) -> bool {
        let DayRule {
            month_days,
            weekdays,
            year_days,
            dates,
            ..
        } = &self.days;
        self.frequency >= Frequency::Weekly
            && month_days.is_none()
            && weekdays.is_none()
            && year_days.is_empty()
            && dates.is_empty()
    }
}

//! Day numbers and years of the Gregorian calendar.

use chrono::{Datelike, NaiveDate};

/// Days since 1970-01-01.
pub(crate) type Day = i64;

pub(crate) const FIRST_DAY: Day = Year::new(1).first_day;
pub(crate) const LAST_DAY: Day = Year::new(10_000).first_day - 1;
/// The Gregorian calendar repeats, weekdays included, every 400 years.
const GREGORIAN_CYCLE_DAYS: i64 = 146_097;

const EPOCH_DAYS_FROM_CE: i64 = 719_163;

pub(crate) fn date_to_day(date: NaiveDate) -> Day {
    i64::from(date.num_days_from_ce()) - EPOCH_DAYS_FROM_CE
}

/// Returns the date of `day`. Saturates one Gregorian cycle outside the supported years.
pub(crate) fn day_to_date(day: Day) -> NaiveDate {
    let days_from_ce = day.clamp(
        FIRST_DAY - GREGORIAN_CYCLE_DAYS,
        LAST_DAY + GREGORIAN_CYCLE_DAYS,
    ) + EPOCH_DAYS_FROM_CE;
    NaiveDate::from_num_days_from_ce_opt(days_from_ce as i32).unwrap_or_default()
}

/// Returns the weekday of `day`, where 0 is Sunday.
pub(crate) fn get_weekday(day: Day) -> i64 {
    (day + 4).rem_euclid(7)
}

/// Returns the Monday of the week that contains `day`.
pub(crate) fn get_week_start(day: Day) -> Day {
    day - (get_weekday(day) + 6) % 7
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Year {
    pub number: i64,
    pub first_day: Day,
    pub length: i64,
}

const fn is_leap_year(year: i64) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

impl Year {
    /// The number of distinct results of [`Year::get_kind`].
    pub const KIND_COUNT: usize = 28;

    pub const fn new(number: i64) -> Self {
        let previous_years = number - 1;
        let leap_days = previous_years.div_euclid(4) - previous_years.div_euclid(100)
            + previous_years.div_euclid(400);
        Self {
            number,
            first_day: previous_years * 365 + leap_days + 1 - EPOCH_DAYS_FROM_CE,
            length: 365 + is_leap_year(number) as i64,
        }
    }

    pub fn from_day(day: Day) -> Self {
        Self::new(day_to_date(day).year().into())
    }

    pub fn next(self) -> Self {
        let number = self.number + 1;
        Self {
            number,
            first_day: self.get_end_day(),
            length: 365 + i64::from(is_leap_year(number)),
        }
    }

    /// Returns the day after the year's last day.
    pub fn get_end_day(self) -> Day {
        self.first_day + self.length
    }

    /// Classifies the year. Years of one kind start on the same weekday and have the same length,
    /// and so do their adjacent years.
    pub fn get_kind(self) -> usize {
        let leap_index = (0..3)
            .find(|index| is_leap_year(self.number - 1 + index))
            .unwrap_or(3);
        (leap_index * 7 + get_weekday(self.first_day)) as usize
    }

    /// Returns the index in the year of the first day of `month` (1 to 12), and the month's length.
    pub fn get_month_range(self, month: i64) -> (i64, i64) {
        const MONTH_STARTS: [i64; 13] =
            [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
        let get_start = |month: i64| {
            MONTH_STARTS[month as usize - 1] + if month > 2 { self.length - 365 } else { 0 }
        };
        (get_start(month), get_start(month + 1) - get_start(month))
    }
}

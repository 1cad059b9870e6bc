//! Calendars of working days.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;

use crate::schedule::parse_weekdays;
use crate::time::day_set::DaySet;
use crate::time::year::{Day, FIRST_DAY, LAST_DAY, Year, date_to_day};
use crate::{OnHoliday, ValidationError};

/// A working week, with holidays and extra working days as exceptions.
#[derive(Clone, Debug)]
pub struct Calendar {
    /// Bit 0 is Sunday. Never empty, so a search for a working day terminates.
    weekdays: u64,
    /// The working days of each year that has a holiday or an extra working day.
    years_with_exceptions: BTreeMap<i64, DaySet>,
}

pub(crate) static MONDAY_TO_FRIDAY: Calendar = Calendar {
    weekdays: 0b011_1110,
    years_with_exceptions: BTreeMap::new(),
};

impl Calendar {
    /// `weekdays` is a list such as `mon-fri`, `sun-thu` or `mon,wed`.
    pub fn new(
        weekdays: &str,
        holidays: &[NaiveDate],
        working_days: &[NaiveDate],
    ) -> Result<Calendar, ValidationError> {
        let weekdays = parse_weekdays(weekdays)?;
        let extra_working_days: BTreeSet<_> = working_days.iter().collect();
        if let Some(date) = holidays
            .iter()
            .find(|date| extra_working_days.contains(date))
        {
            return Err(ValidationError::new(format!(
                "{date} is in both holidays and working_days."
            ))
            .with_hint("Remove it from one of them."));
        }
        let mut years_with_exceptions = BTreeMap::new();
        for date in holidays.iter().chain(working_days) {
            let day = date_to_day(*date);
            if !(FIRST_DAY..=LAST_DAY).contains(&day) {
                return Err(ValidationError::new(format!(
                    "{date} is outside the years 1 to 9999."
                )));
            }
            let year = Year::from_day(day);
            let days = years_with_exceptions
                .entry(year.number)
                .or_insert_with(|| DaySet::from_weekdays(year, weekdays));
            if extra_working_days.contains(date) {
                days.insert_mask(day - year.first_day, 1);
            } else {
                days.remove(day - year.first_day);
            }
        }
        Ok(Calendar {
            weekdays,
            years_with_exceptions,
        })
    }

    pub(crate) fn has_exceptions(&self, year: Year) -> bool {
        self.years_with_exceptions.contains_key(&year.number)
    }

    pub(crate) fn get_working_days(&self, year: Year) -> DaySet {
        let days = self.years_with_exceptions.get(&year.number).copied();
        days.unwrap_or_else(|| DaySet::from_weekdays(year, self.weekdays))
    }

    pub(crate) fn is_working_day(&self, day: Day) -> bool {
        self.find_working_day_from(day) == day
    }

    /// Returns the first working day on or after `day`.
    pub(crate) fn find_working_day_from(&self, mut day: Day) -> Day {
        let mut year = Year::from_day(day);
        loop {
            match self
                .get_working_days(year)
                .find_first_from(day - year.first_day)
            {
                Some(index) if index < year.length => return year.first_day + index,
                _ => year = year.next(),
            }
            day = year.first_day;
        }
    }

    /// Returns the last working day on or before `day`.
    fn find_working_day_through(&self, mut day: Day) -> Day {
        loop {
            let year = Year::from_day(day);
            match self
                .get_working_days(year)
                .find_last_through(day - year.first_day)
            {
                Some(index) => return year.first_day + index,
                None => day = year.first_day - 1,
            }
        }
    }

    /// Returns the working day to which `on_holiday` moves an occurrence due on `day`.
    pub(crate) fn adjust_day(&self, day: Day, on_holiday: OnHoliday) -> Day {
        match on_holiday {
            OnHoliday::Previous => self.find_working_day_through(day),
            OnHoliday::Next | OnHoliday::Skip => self.find_working_day_from(day),
        }
    }

    /// Returns the first day that [`Calendar::adjust_day`] maps to `day` or later.
    pub(crate) fn find_first_source_day(&self, day: Day, on_holiday: OnHoliday) -> Day {
        match on_holiday {
            OnHoliday::Next => self.find_working_day_through(day - 1) + 1,
            OnHoliday::Previous | OnHoliday::Skip => self.find_working_day_from(day),
        }
    }
}

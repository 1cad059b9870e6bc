//! Rules that select days, shared by cron, Quartz and Oracle's calendaring syntax.

use super::day_set::DaySet;
use super::year::{Year, get_week_start, get_weekday};
use crate::bits::{iter_set_bits, position_to_index};

pub(crate) const ALL_MONTHS: u64 = 0b1_1111_1111_1110;
pub(crate) const ALL_WEEKDAYS: u64 = 0x7f;
pub(crate) const ALL_MONTH_DAYS: u64 = (1 << 32) - 2;

/// A day matches if it passes every filter that is set. Positions count from 1, or from the
/// end if negative.
#[derive(Clone, Debug, Default)]
pub(crate) struct DayRule {
    pub years: Vec<YearRange>,
    /// Bit 1 is January.
    pub months: Option<u64>,
    pub month_days: Option<MonthDays>,
    pub weekdays: Option<Weekdays>,
    /// Vixie cron's rule: a match of either `month_days` or `weekdays` is sufficient.
    pub matches_either_day: bool,
    pub year_days: Vec<i64>,
    /// ISO 8601 weeks.
    pub weeks: Vec<i64>,
    pub dates: Vec<DateRange>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct YearRange {
    pub first: i64,
    pub last: i64,
    pub step: i64,
}

/// Bit n of each mask is the nth day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MonthDays {
    pub from_start: u64,
    pub from_end: u64,
    /// Days that are replaced by the nearest of Monday to Friday in the same month.
    pub nearest_weekday_from_start: u64,
    pub nearest_weekday_from_end: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Weekdays {
    /// Bit 0 is Sunday.
    pub every: u64,
    /// Pairs of a position and a weekday.
    pub nth: Vec<(i64, i64)>,
    /// Whether the positions in `nth` count through the year instead of the month.
    pub is_year_relative: bool,
}

/// `length` days that begin `shift` days after the date `year`-`month`-`day`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DateRange {
    pub year: Option<i64>,
    pub month: i64,
    pub day: i64,
    pub shift: i64,
    pub length: i64,
}

impl DayRule {
    /// Returns the first year at or after `year` that `years` includes.
    pub fn find_first_year_from(&self, year: i64) -> Option<i64> {
        if self.years.is_empty() {
            return Some(year);
        }
        let find_first_in = |range: &YearRange| {
            let from = year.max(range.first);
            let candidate = from + (range.first - from).rem_euclid(range.step);
            (candidate <= range.last).then_some(candidate)
        };
        self.years.iter().filter_map(find_first_in).min()
    }

    /// Whether [`DayRule::select_days`] may differ between `year` and other years of its kind.
    pub fn has_year_specific_dates(&self, year: Year) -> bool {
        self.dates.iter().any(|dates| {
            dates
                .year
                .is_some_and(|number| (number - year.number).abs() <= 1)
        })
    }

    /// Returns the days of `year` that pass every filter except `years`. `match_dom_and_dow`
    /// overrides `matches_either_day`.
    pub fn select_days(&self, year: Year, match_dom_and_dow: bool) -> DaySet {
        let months = self.months.unwrap_or(ALL_MONTHS);
        let in_months = collect_month_masks(year, months, |_, length| (1 << length) - 1);
        let by_date = self.month_days.map_or(in_months, |days| {
            collect_month_masks(year, months, |start, length| {
                days.to_mask(year.first_day + start, length)
            })
        });
        let by_weekday = self
            .weekdays
            .as_ref()
            .map_or(in_months, |days| days.select_days(year, months));
        let matches_either = self.matches_either_day && !match_dom_and_dow;
        let mut days = in_months
            & if matches_either {
                by_date | by_weekday
            } else {
                by_date & by_weekday
            };
        if !self.year_days.is_empty() {
            let mut selected = DaySet::default();
            for index in self
                .year_days
                .iter()
                .filter_map(|&day| position_to_index(day, year.length))
            {
                selected.insert_mask(index, 1);
            }
            days = days & selected;
        }
        if !self.weeks.is_empty() {
            days =
                days & collect_day_ranges(year, |source_year| self.iter_week_ranges(source_year));
        }
        if !self.dates.is_empty() {
            days =
                days & collect_day_ranges(year, |source_year| self.iter_date_ranges(source_year));
        }
        days
    }

    fn iter_week_ranges(&self, year: Year) -> impl Iterator<Item = (i64, i64)> {
        let first = get_week_start(year.first_day + 3);
        let count = (get_week_start(year.get_end_day() + 3) - first) / 7;
        self.weeks
            .iter()
            .filter_map(move |&week| Some((first + position_to_index(week, count)? * 7, 7)))
    }

    fn iter_date_ranges(&self, year: Year) -> impl Iterator<Item = (i64, i64)> {
        self.dates.iter().filter_map(move |dates| {
            let (start, length) = year.get_month_range(dates.month);
            (dates.day <= length && dates.year.is_none_or(|number| number == year.number))
                .then_some((
                    year.first_day + start + dates.day - 1 + dates.shift,
                    dates.length,
                ))
        })
    }
}

/// Returns the union of `build_mask(start, length)` over the months in `months`.
pub(crate) fn collect_month_masks(
    year: Year,
    months: u64,
    build_mask: impl Fn(i64, i64) -> u64,
) -> DaySet {
    let mut days = DaySet::default();
    for month in iter_set_bits(months) {
        let (start, length) = year.get_month_range(month);
        days.insert_mask(start, build_mask(start, length));
    }
    days
}

/// Returns the days of `year` in the ranges (first day, length) that `iter_ranges` yields for it
/// and for both adjacent years.
fn collect_day_ranges<Ranges: Iterator<Item = (i64, i64)>>(
    year: Year,
    iter_ranges: impl Fn(Year) -> Ranges,
) -> DaySet {
    let mut days = DaySet::default();
    for (first, length) in [Year::new(year.number - 1), year, year.next()]
        .into_iter()
        .flat_map(iter_ranges)
    {
        days.insert_range(first - year.first_day, length);
    }
    days
}

impl MonthDays {
    /// Returns the matching days of the month that starts on `first_day`. Bit 0 is `first_day`.
    fn to_mask(self, first_day: i64, length: i64) -> u64 {
        let merge_masks = |from_start: u64, from_end: u64| {
            (from_start >> 1 | from_end.reverse_bits() >> (63 - length)) & ((1 << length) - 1)
        };
        let find_nearest_weekday = |index: i64| match get_weekday(first_day + index) {
            6 if index == 0 => 2,
            6 => index - 1,
            0 if index == length - 1 => index - 2,
            0 => index + 1,
            _ => index,
        };
        iter_set_bits(merge_masks(
            self.nearest_weekday_from_start,
            self.nearest_weekday_from_end,
        ))
        .fold(
            merge_masks(self.from_start, self.from_end),
            |mask, index| mask | 1 << find_nearest_weekday(index),
        )
    }
}

impl Weekdays {
    fn select_days(&self, year: Year, months: u64) -> DaySet {
        let mut days = DaySet::from_weekdays(year, self.every);
        let mut add_nth = |(start, length): (i64, i64)| {
            for &(position, weekday) in &self.nth {
                let first = (weekday - get_weekday(year.first_day + start)).rem_euclid(7);
                if let Some(index) = position_to_index(position, (length - first + 6) / 7) {
                    days.insert_mask(start + first + index * 7, 1);
                }
            }
        };
        if self.is_year_relative {
            add_nth((0, year.length));
        } else if !self.nth.is_empty() {
            iter_set_bits(months)
                .map(|month| year.get_month_range(month))
                .for_each(add_nth);
        }
        days
    }
}

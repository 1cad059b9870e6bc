//! Finds the days on which a pattern has occurrences, a year at a time.

use std::borrow::Cow;

use super::holidays::HolidayPolicy;
use crate::bits::iter_set_bits;
use crate::time::day_rule::{ALL_MONTHS, DayRule, collect_month_masks};
use crate::time::day_set::DaySet;
use crate::time::year::{Day, FIRST_DAY, LAST_DAY, Year};
use crate::{Calendar, OnHoliday};

/// The days that `selector` and `stride` both match, adjusted by `holidays`.
#[derive(Clone)]
pub(super) struct DayFilter<'a> {
    pub selector: DaySelector<'a>,
    pub stride: Option<DayStride>,
    pub holidays: Option<HolidayPolicy<'a>>,
}

#[derive(Clone)]
#[expect(
    clippy::large_enum_variant,
    reason = "the large variant is the most common"
)]
pub(super) enum DaySelector<'a> {
    Rule {
        rule: Cow<'a, DayRule>,
        match_dom_and_dow: bool,
        set_positions: Option<SetPositions>,
    },
    /// The working day at this position in each month.
    Workday(&'a Calendar, i64),
}

/// BYSETPOS: selects only the days at `positions` in each month or year.
#[derive(Clone)]
pub(super) struct SetPositions {
    pub positions: Vec<i64>,
    pub is_year_relative: bool,
}

/// Matches `length` days or months out of every `period`, counted from `origin`.
#[derive(Clone, Copy)]
pub(super) struct DayStride {
    /// If true, the unit is months, and `origin` is year × 12 + the zero-based month.
    pub is_in_months: bool,
    pub origin: i64,
    pub length: i64,
    pub period: i64,
}

impl DayStride {
    fn select_days(self, year: Year) -> DaySet {
        let (first, count) = if self.is_in_months {
            (year.number * 12, 12)
        } else {
            (year.first_day, year.length)
        };
        let range_starts =
            (-(first - self.origin).rem_euclid(self.period)..count).step_by(self.period as usize);
        if self.is_in_months {
            let months = range_starts
                .flat_map(|start| start.max(0)..(start + self.length).min(12))
                .fold(0, |mask, month| mask | 2 << month);
            return collect_month_masks(year, months, |_, length| (1 << length) - 1);
        }
        let mut days = DaySet::default();
        range_starts.for_each(|start| days.insert_range(start, self.length));
        days
    }
}

fn select_positions_by_month(days: DaySet, year: Year, positions: &[i64]) -> DaySet {
    let months = iter_set_bits(ALL_MONTHS).map(|month| year.get_month_range(month));
    months.fold(DaySet::default(), |selected, (start, length)| {
        selected | days.select_positions(start, length, positions)
    })
}

impl DaySelector<'_> {
    fn select_days(&self, year: Year) -> DaySet {
        match self {
            Self::Rule {
                rule,
                match_dom_and_dow,
                set_positions,
            } => {
                let days = rule.select_days(year, *match_dom_and_dow);
                match set_positions {
                    Some(SetPositions {
                        positions,
                        is_year_relative: true,
                    }) => days.select_positions(0, year.length, positions),
                    Some(SetPositions { positions, .. }) => {
                        select_positions_by_month(days, year, positions)
                    }
                    None => days,
                }
            }
            Self::Workday(calendar, position) => {
                select_positions_by_month(calendar.get_working_days(year), year, &[*position])
            }
        }
    }

    /// Whether the selected days may differ between `year` and other years of its kind.
    fn is_year_specific(&self, year: Year) -> bool {
        match self {
            Self::Rule { rule, .. } => rule.has_year_specific_dates(year),
            Self::Workday(calendar, _) => calendar.has_exceptions(year),
        }
    }

    fn find_first_year_from(&self, year: i64) -> Option<i64> {
        match self {
            Self::Rule { rule, .. } => rule.find_first_year_from(year),
            Self::Workday(..) => Some(year),
        }
    }
}

/// A search for days that caches the years it has computed.
pub(super) struct DaySearch<'a> {
    filter: &'a DayFilter<'a>,
    current: Option<(Year, DaySet)>,
    /// The selected days by kind of year. Most searches end in their first year and leave it empty.
    days_by_year_kind: Vec<Option<DaySet>>,
    /// How many more years may be loaded before the search stops.
    remaining_years: i64,
    max_loaded_year: i64,
}

impl<'a> DaySearch<'a> {
    pub fn new(filter: &'a DayFilter<'a>, max_years: i64) -> Self {
        Self {
            filter,
            current: None,
            days_by_year_kind: Vec::new(),
            remaining_years: max_years,
            max_loaded_year: 0,
        }
    }

    /// Returns the first day in `from..=last` that has occurrences, after any move for a holiday.
    pub fn find_first_day(&mut self, from: Day, last: Day) -> Option<Day> {
        match self.filter.holidays {
            Some(HolidayPolicy {
                calendar,
                on_holiday,
            }) if on_holiday != OnHoliday::Skip => {
                let source_days = (
                    calendar.find_first_source_day(from, on_holiday),
                    calendar.find_first_source_day(last + 1, on_holiday) - 1,
                );
                self.find_first_unadjusted(source_days.0, source_days.1)
                    .map(|day| calendar.adjust_day(day, on_holiday))
            }
            _ => self.find_first_unadjusted(from, last),
        }
    }

    fn find_first_unadjusted(&mut self, from: Day, last: Day) -> Option<Day> {
        let (mut from, last) = (from.max(FIRST_DAY), last.min(LAST_DAY));
        while from <= last && self.remaining_years >= 0 {
            let (year, days) = match self.current {
                Some((year, days)) if (year.first_day..year.get_end_day()).contains(&from) => {
                    (year, days)
                }
                Some((year, _)) if year.get_end_day() == from => self.load_year(year.next()),
                _ => self.load_year(Year::from_day(from)),
            };
            if let Some(index) = days.find_first_from(from - year.first_day) {
                return Some(year.first_day + index).filter(|&day| day <= last);
            }
            from = Year::new(self.filter.selector.find_first_year_from(year.number + 1)?).first_day;
        }
        None
    }

    /// Computes the matching days of `year`, and stores them in `current`.
    fn load_year(&mut self, year: Year) -> (Year, DaySet) {
        if year.number > self.max_loaded_year {
            self.max_loaded_year = year.number;
            self.remaining_years -= 1;
        }
        let DayFilter {
            selector,
            stride,
            holidays,
        } = self.filter;
        let mut days = if selector.find_first_year_from(year.number) != Some(year.number) {
            DaySet::default()
        } else if self.current.is_none() || selector.is_year_specific(year) {
            selector.select_days(year)
        } else {
            self.days_by_year_kind.resize(Year::KIND_COUNT, None);
            *self.days_by_year_kind[year.get_kind()]
                .get_or_insert_with(|| selector.select_days(year))
        };
        if !days.is_empty() {
            if let Some(stride) = stride {
                days = days & stride.select_days(year);
            }
            if let Some(HolidayPolicy {
                calendar,
                on_holiday: OnHoliday::Skip,
            }) = holidays
            {
                days = days & calendar.get_working_days(year);
            }
        }
        *self.current.insert((year, days))
    }
}

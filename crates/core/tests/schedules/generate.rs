//! Random schedules, each with a naive reference implementation.

use std::sync::LazyLock;

use chime_core::{Calendar, DurationMicros, OnHoliday, Timestamp};
use chrono::{Datelike, Days, NaiveDate, Weekday};
use fastrand::Rng;

use crate::support::{DAY, TableZone, TestJob, parse_utc};
use crate::time_helpers::to_utc_date;

/// Zones with no transitions, and with transitions at night, at midnight and of half an hour.
pub static ZONES: LazyLock<[TableZone; 5]> = LazyLock::new(|| {
    [
        "Asia/Kolkata",
        "America/New_York",
        "Europe/Berlin",
        "America/Santiago",
        "Australia/Lord_Howe",
    ]
    .map(TableZone::new)
});

pub fn choose<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// Returns a random duration from zero up to, but not including, `limit`.
pub fn generate_duration(rng: &mut Rng, limit: DurationMicros) -> DurationMicros {
    DurationMicros::from_micros(rng.i64(0..limit.as_micros()))
}

/// Returns a zone, and a timestamp within three days before one of its transitions.
pub fn generate_zone_and_time(rng: &mut Rng) -> (&'static TableZone, Timestamp) {
    let zone = &ZONES[rng.usize(..ZONES.len())];
    let change = zone
        .changes
        .get(rng.usize(8..24))
        .map_or(parse_utc("2028-01-01"), |change| change.0);
    (zone, change - generate_duration(rng, DAY * 3))
}

/// Returns a cron field and its values. A backward range wraps from `max` to `min`.
pub fn generate_field(rng: &mut Rng, min: u32, max: u32) -> (String, Vec<u32>) {
    let step = rng.usize(1..=max as usize / 2);
    match rng.u8(..5) {
        0 => return ("*".into(), (min..=max).collect()),
        1 => {
            return (format!("*/{step}"), (min..=max).step_by(step).collect());
        }
        _ => {}
    }
    let (mut items, mut values) = (Vec::new(), Vec::new());
    for _ in 0..rng.u8(1..3) {
        let (first, last) = (rng.u32(min..=max), rng.u32(min..=max));
        let range: Vec<u32> = if first <= last {
            (first..=last).collect()
        } else {
            (first..=max).chain(min..=last).collect()
        };
        let (item, item_values) = match rng.u8(..3) {
            0 => (first.to_string(), vec![first]),
            1 => (format!("{first}-{last}"), range),
            _ => (
                format!("{first}-{last}/{step}"),
                range.into_iter().step_by(step).collect(),
            ),
        };
        items.push(item);
        values.extend(item_values);
    }
    (items.join(","), values)
}

pub type DatePredicate = Box<dyn Fn(NaiveDate) -> bool>;

pub fn list_month_dates(date: NaiveDate) -> Vec<NaiveDate> {
    date.with_day(1)
        .unwrap()
        .iter_days()
        .take_while(|day| day.month() == date.month())
        .collect()
}

pub fn generate_month_day_field(rng: &mut Rng) -> (String, DatePredicate) {
    let day_number = choose(rng, &[1, 2, 15, 28, 29, 30]);
    let get_day_before_last =
        move |date: NaiveDate| u32::from(date.num_days_in_month()).checked_sub(day_number);
    let is_nearest_weekday = |date: NaiveDate, target: Option<u32>| {
        let Some(target) = target.and_then(|day| date.with_day(day)) else {
            return false;
        };
        let get_distance = |day: &NaiveDate| (*day - target).num_days().abs();
        get_distance(&date) <= 2
            && list_month_dates(date)
                .into_iter()
                .filter(|day| day.weekday().number_from_monday() <= 5)
                .min_by_key(get_distance)
                == Some(date)
    };
    match rng.u8(..10) {
        0 => (
            "L".into(),
            Box::new(|date| (date + Days::new(1)).day() == 1),
        ),
        1 => (
            format!("L-{day_number}"),
            Box::new(move |date| Some(date.day()) == get_day_before_last(date)),
        ),
        2 => (
            format!("{day_number}W"),
            Box::new(move |date| is_nearest_weekday(date, Some(day_number))),
        ),
        3 => (
            "LW".into(),
            Box::new(move |date| is_nearest_weekday(date, Some(date.num_days_in_month().into()))),
        ),
        4 => (
            format!("L-{day_number}W"),
            Box::new(move |date| is_nearest_weekday(date, get_day_before_last(date))),
        ),
        _ => {
            let (text, days) = generate_field(rng, 1, 31);
            (text, Box::new(move |date| days.contains(&date.day())))
        }
    }
}

/// `sunday` is the number of Sunday: 0 in cron, 1 in Quartz.
pub fn generate_weekday_field(rng: &mut Rng, sunday: u32) -> (String, DatePredicate) {
    let get_number = move |date: NaiveDate| date.weekday().num_days_from_sunday() + sunday;
    let (day, nth) = (rng.u32(sunday..sunday + 7), rng.u32(1..=5));
    match rng.u8(..6) {
        0 => (
            format!("{day}#{nth}"),
            Box::new(move |date| get_number(date) == day && date.day().div_ceil(7) == nth),
        ),
        1 => (
            format!("{day}L"),
            Box::new(move |date| get_number(date) == day && (date + Days::new(7)).day() <= 7),
        ),
        _ => {
            let (text, days) = generate_field(rng, sunday, sunday + 6);
            (text, Box::new(move |date| days.contains(&get_number(date))))
        }
    }
}

/// A reference implementation of `Calendar`, using lists of dates.
pub struct NaiveCalendar {
    text: &'static str,
    weekend: [Weekday; 2],
    holidays: Vec<NaiveDate>,
    extra_working_days: Vec<NaiveDate>,
    pub on_holiday: OnHoliday,
}

impl NaiveCalendar {
    pub fn generate(rng: &mut Rng, reference_time: Timestamp) -> Self {
        let (text, weekend) = choose(
            rng,
            &[
                ("mon-fri", [Weekday::Sat, Weekday::Sun]),
                ("sun-thu", [Weekday::Fri, Weekday::Sat]),
            ],
        );
        let mut generate_date = || to_utc_date(reference_time + DAY * rng.i64(-5..40));
        let holidays: Vec<_> = [8, 1, 1, 2]
            .into_iter()
            .flat_map(|length| generate_date().iter_days().take(length))
            .collect();
        let extra_working_days = (0..8)
            .map(|_| generate_date())
            .filter(|day| !holidays.contains(day))
            .collect();
        let on_holiday = choose(
            rng,
            &[OnHoliday::Skip, OnHoliday::Next, OnHoliday::Previous],
        );
        Self {
            text,
            weekend,
            holidays,
            extra_working_days,
            on_holiday,
        }
    }

    pub fn apply_to(&self, job: &mut TestJob) {
        job.calendar =
            Some(Calendar::new(self.text, &self.holidays, &self.extra_working_days).unwrap());
        job.options.on_holiday = self.on_holiday;
    }

    pub fn is_working_day(&self, date: &NaiveDate) -> bool {
        self.extra_working_days.contains(date)
            || !self.weekend.contains(&date.weekday()) && !self.holidays.contains(date)
    }

    pub fn adjust_date(&self, date: NaiveDate) -> Option<NaiveDate> {
        match self.on_holiday {
            OnHoliday::Skip => Some(date).filter(|day| self.is_working_day(day)),
            OnHoliday::Next => date.iter_days().find(|day| self.is_working_day(day)),
            OnHoliday::Previous => (0..)
                .map(|days_back| date - Days::new(days_back))
                .find(|day| self.is_working_day(day)),
        }
    }
}

//! Test doubles for what the server supplies: time zones and the parser of time literals.

use chime_core::{
    Calendar, DurationMicros, LiteralParser, Options, Schedule, ScheduleEvaluator, TimeLiteral,
    Timestamp, Zone, ZoneOffset,
};
use chrono::{DateTime, NaiveDateTime, Offset as _, TimeZone};

pub const MINUTE: DurationMicros = DurationMicros::from_mins(1);
pub const DAY: DurationMicros = DurationMicros::from_days(1);

/// Iterates over `start`, `start + step`, and so on, without end.
pub fn iter_timestamps(start: Timestamp, step: DurationMicros) -> impl Iterator<Item = Timestamp> {
    (0..).map(move |index| start + step * index)
}

/// A zone's transitions from 2020 to 2040, in a table as the server keeps them.
pub struct TableZone {
    first_offset: i32,
    pub changes: Vec<(Timestamp, i32)>,
}

impl TableZone {
    pub fn new(name: &str) -> Self {
        let zone: chrono_tz::Tz = name.parse().unwrap();
        let get_offset = |at: Timestamp| {
            let utc = DateTime::from_timestamp_micros(at.as_unix_micros())
                .unwrap()
                .naive_utc();
            zone.offset_from_utc_datetime(&utc).fix().local_minus_utc()
        };
        let (start, end) = (parse_utc("2020-01-01 00:00"), parse_utc("2040-01-01 00:00"));
        let changes = iter_timestamps(start, DAY)
            .take_while(|&day| day < end)
            .filter(|&day| get_offset(day) != get_offset(day + DAY))
            .filter_map(|day| {
                iter_timestamps(day, MINUTE)
                    .take_while(|&at| at <= day + DAY)
                    .find(|&at| get_offset(at) != get_offset(day))
            })
            .map(|at| (at, get_offset(at)))
            .collect();
        Self {
            first_offset: get_offset(start),
            changes,
        }
    }
}

impl Zone for TableZone {
    fn get_offset(&self, at: Timestamp) -> ZoneOffset {
        let past_count = self.changes.partition_point(|&(change, _)| change <= at);
        ZoneOffset {
            seconds: self.changes[..past_count]
                .last()
                .map_or(self.first_offset, |change| change.1),
            next_change: self.changes.get(past_count).copied(),
        }
    }
}

/// Parses `2027-01-31[ 06:00[:00]][Z]`, and a whole number with `ms`, `s` or `h`.
pub struct StubLiteralParser;

fn parse_local(text: &str) -> Option<NaiveDateTime> {
    let parse_with_suffix =
        |suffix: &str| NaiveDateTime::parse_from_str(&format!("{text}{suffix}"), "%F %T%.f").ok();
    ["", ":00", " 00:00:00"]
        .into_iter()
        .find_map(parse_with_suffix)
}

pub fn parse_utc(text: &str) -> Timestamp {
    Timestamp::from_unix_micros(parse_local(text).unwrap().and_utc().timestamp_micros())
}

impl LiteralParser for StubLiteralParser {
    fn parse_time(&mut self, text: &str) -> Result<TimeLiteral, String> {
        let literal = match (text, text.strip_suffix('Z')) {
            ("infinity", _) => Some(TimeLiteral::Absolute(Timestamp::MAX)),
            ("-infinity", _) => Some(TimeLiteral::Absolute(Timestamp::MIN)),
            (_, Some(text)) => parse_local(text).map(|_| TimeLiteral::Absolute(parse_utc(text))),
            (_, None) => parse_local(text).map(TimeLiteral::Local),
        };
        literal.ok_or_else(|| format!("invalid timestamp \"{text}\""))
    }

    fn parse_duration(&mut self, text: &str) -> Result<DurationMicros, String> {
        let parse_with_unit = |(unit, size): (&str, DurationMicros)| {
            text.strip_suffix(unit)?
                .parse::<i64>()
                .ok()?
                .checked_mul(size.as_micros())
                .map(DurationMicros::from_micros)
        };
        let duration = [
            (" ms", DurationMicros::from_millis(1)),
            (" s", DurationMicros::from_secs(1)),
            (" h", DurationMicros::from_hours(1)),
        ]
        .into_iter()
        .find_map(parse_with_unit);
        duration.ok_or_else(|| format!("invalid interval \"{text}\""))
    }
}

/// Owns the values that a `ScheduleEvaluator` borrows.
pub struct TestJob<'a> {
    pub schedule: Schedule,
    pub options: Options,
    pub zone: &'a TableZone,
    pub calendar: Option<Calendar>,
    pub schedule_origin: Timestamp,
}

impl<'a> TestJob<'a> {
    pub fn new(text: &str, zone: &'a TableZone, schedule_origin: Timestamp) -> Self {
        let schedule = Schedule::parse(text, &mut StubLiteralParser)
            .unwrap_or_else(|error| panic!("{text}: {error}"));
        Self {
            schedule,
            options: Options::default(),
            zone,
            calendar: None,
            schedule_origin,
        }
    }

    pub fn build_evaluator(&self) -> ScheduleEvaluator<'_> {
        ScheduleEvaluator {
            schedule: &self.schedule,
            options: &self.options,
            zone: self.zone,
            calendar: self.calendar.as_ref(),
            schedule_origin: self.schedule_origin,
            match_dom_and_dow: false,
        }
    }

    pub fn iter_runs_after(&self, after: Timestamp) -> impl Iterator<Item = Timestamp> {
        let evaluator = self.build_evaluator();
        std::iter::successors(Some(after), move |&last| evaluator.find_next_after(last)).skip(1)
    }
}

//! Parses five-field cron, its `@` macros, and Quartz's six or seven fields.

use super::cron_field::{CronField, ParseMode};
use super::field::{Field, MONTH_DAY, YEAR};
use super::part::SchedulePart;
use super::text::split_first_word;
use crate::ValidationError;
use crate::error::quote_input;
use crate::time::day_rule::{DayRule, MonthDays, Weekdays, YearRange};
use crate::time::time_of_day::TimeOfDaySet;

pub(super) fn parse_macro(text: &str) -> Result<SchedulePart, ValidationError> {
    let (name, rest) = split_first_word(text);
    let part = match name.to_ascii_lowercase().as_str() {
        "@reboot" | "@restart" => SchedulePart::ServerStart,
        "@yearly" | "@annually" => parse_cron("0 0 1 1 *")?,
        "@monthly" => parse_cron("0 0 1 * *")?,
        "@weekly" => parse_cron("0 0 * * 0")?,
        "@daily" | "@midnight" => parse_cron("0 0 * * *")?,
        "@hourly" => parse_cron("0 * * * *")?,
        _ => {
            return Err(
                ValidationError::new(format!("There is no macro {}.", quote_input(name)))
                    .with_hint(
                        "The macros are @yearly, @annually, @monthly, @weekly, @daily, @midnight, \
                 @hourly, @reboot and @restart. An interval needs no @: \"every 5 minutes\".",
                    ),
            );
        }
    };
    match rest {
        "" => Ok(part),
        _ if resembles_zone_name(rest) => Err(build_zone_in_schedule_error(rest)),
        _ => Err(ValidationError::new(format!(
            "Unexpected {} after {name}.",
            quote_input(rest)
        ))),
    }
}

/// Parses cron fields. A space beside a comma is either inside a list (`9, 17`) or follows a stray
/// comma at the end of a field (`9,17, *`). Text that is valid both ways is rejected.
pub(super) fn parse_cron(text: &str) -> Result<SchedulePart, ValidationError> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let is_wildcard = |word: &str| matches!(word.trim_matches(','), "*" | "?");
    // The indexes of the words that continue a list. A wildcard is always a whole field.
    let continuations: Vec<usize> = (1..words.len())
        .filter(|&index| words[index - 1].ends_with(',') || words[index].starts_with(','))
        .filter(|&index| !is_wildcard(words[index - 1]) && !is_wildcard(words[index]))
        .collect();
    let as_lists = join_words(&words, |index| continuations.binary_search(&index).is_ok());
    let part = parse_fields(&as_lists, ParseMode::Expand)?;
    for &separator in &continuations {
        let as_fields = join_words(&words, |index| {
            index != separator && continuations.binary_search(&index).is_ok()
        });
        if parse_fields(&as_fields, ParseMode::ValidateOnly).is_ok() {
            return Err(ValidationError::new(format!(
                "The space beside the comma in {} may or may not end the field.",
                quote_input(&words[separator - 1..=separator].join(" "))
            ))
            .with_hint(format!("Write \"{as_lists}\" or \"{as_fields}\".")));
        }
    }
    Ok(part)
}

/// Joins `words` into fields with no comma at either end. `continues_field` takes a word's index.
fn join_words(words: &[&str], continues_field: impl Fn(usize) -> bool) -> String {
    let mut fields: Vec<String> = Vec::new();
    for (index, word) in words.iter().enumerate() {
        match fields.last_mut().filter(|_| continues_field(index)) {
            Some(field) => field.push_str(word),
            None => fields.push((*word).to_owned()),
        }
    }
    let fields: Vec<&str> = fields.iter().map(|field| field.trim_matches(',')).collect();
    fields.join(" ")
}

fn parse_fields(text: &str, mode: ParseMode) -> Result<SchedulePart, ValidationError> {
    let fields: Vec<&str> = text.split_whitespace().collect();
    match fields[..] {
        [minute, hour, day, month, weekday] => build_part(
            ["0", minute, hour, day, month, weekday, "*"],
            CronField::WEEKDAY,
            mode,
        ),
        [_, _, _, _, _, .., last] if resembles_zone_name(last) => {
            Err(build_zone_in_schedule_error(last))
        }
        [second, minute, hour, day, month, weekday]
        | [second, minute, hour, day, month, weekday, _] => {
            if (day == "?") == (weekday == "?") {
                return Err(build_question_mark_error(&fields));
            }
            let year = fields.get(6).unwrap_or(&"*");
            build_part(
                [second, minute, hour, day, month, weekday, year],
                CronField::QUARTZ_WEEKDAY,
                mode,
            )
        }
        _ => Err(ValidationError::new(format!(
            "A cron schedule has 5 fields, or 6 or 7 as in Quartz, but {} has {}.",
            quote_input(text),
            fields.len()
        ))
        .with_hint(
            "The five fields are minute, hour, day of month, month and day of week. An interval \
             needs a unit, as in \"30 seconds\".",
        )),
    }
}

fn resembles_zone_name(text: &str) -> bool {
    let (area, _) = text.split_once(['/', '+', '-']).unwrap_or((text, ""));
    let is_word = area.len() >= 3 && area.bytes().all(|byte| byte.is_ascii_alphabetic());
    let has_city = text
        .split_once('/')
        .is_some_and(|(_, city)| city.starts_with(char::is_alphabetic));
    is_word
        && (has_city
            || ["UTC", "GMT"]
                .iter()
                .any(|zone| zone.eq_ignore_ascii_case(area)))
}

pub(super) fn build_zone_in_schedule_error(zone: &str) -> ValidationError {
    let zone = quote_input(zone);
    ValidationError::new(format!(
        "The time zone {zone} cannot be part of the schedule."
    ))
    .with_hint(format!(
        "Remove it, and give the job the option {{\"timezone\": {zone}}}."
    ))
}

/// Returns the error for six or seven `fields` that do not have `?` in exactly one day field.
fn build_question_mark_error(fields: &[&str]) -> ValidationError {
    if fields[3] == "?" {
        return ValidationError::new("The day-of-month and day-of-week fields are both \"?\".")
            .with_hint("Write \"*\" in one of them to run every day.");
    }
    if fields.len() == 6 && (fields[2] == "?" || fields[4] == "?") {
        return ValidationError::new(
            "The \"?\" is not in a day field, as Quartz's fields start with seconds.",
        )
        .with_hint(format!(
            "If the last field is a year, write \"0 {}\".",
            fields.join(" ")
        ));
    }
    let mut quartz = fields.to_vec();
    let unrestricted = if fields[3] == "*" && fields[5] != "*" {
        3
    } else {
        5
    };
    quartz[unrestricted] = "?";
    let numbering = if quartz[5].contains(|c: char| c.is_ascii_digit()) {
        ", where 1 is Sunday"
    } else {
        ""
    };
    let quartz = format!("\"{}\"{numbering}", quartz.join(" "));
    if fields.len() == 7 {
        return ValidationError::new(
            "Quartz needs \"?\" in the day-of-month or the day-of-week field.",
        )
        .with_hint(format!("Write {quartz}."));
    }
    ValidationError::new(
        "Six fields without \"?\" are ambiguous: some tools read the first as seconds, and \
         others ignore the sixth.",
    )
    .with_hint(format!(
        "If the first field is seconds, write {quartz}. If it is minutes, write \"{}\".",
        fields[..5].join(" ")
    ))
}

fn build_part(
    fields: [&str; 7],
    weekday_field: CronField,
    mode: ParseMode,
) -> Result<SchedulePart, ValidationError> {
    let [second, minute, hour, day, month, weekday, year] = fields;
    // The two most common lists bypass the `cron` crate, which takes over a microsecond a field.
    let expand = |field: CronField, list: &str, all_values: u64| match list {
        "*" => Ok(all_values),
        "0" => Ok(1),
        _ => field.expand_list(list, mode),
    };
    let times = TimeOfDaySet {
        seconds: expand(CronField::SECOND, second, TimeOfDaySet::ALL.seconds)?,
        minutes: expand(CronField::MINUTE, minute, TimeOfDaySet::ALL.minutes)?,
        hours: expand(CronField::HOUR, hour, TimeOfDaySet::ALL.hours)?,
    };
    let is_unrestricted = |field: &str| matches!(field, "*" | "?");
    let is_starred = |field: &str| field.starts_with(['*', '?', '/']);
    let days = DayRule {
        month_days: (!is_unrestricted(day))
            .then(|| parse_month_days(day, mode))
            .transpose()?,
        months: (month != "*")
            .then(|| CronField::MONTH.expand_list(month, mode))
            .transpose()?,
        weekdays: (!is_unrestricted(weekday))
            .then(|| parse_weekday_field(weekday, weekday_field, mode))
            .transpose()?,
        matches_either_day: !is_starred(day) && !is_starred(weekday),
        years: if year == "*" {
            Vec::new()
        } else {
            parse_years(year)?
        },
        ..DayRule::default()
    };
    Ok(SchedulePart::Cron {
        days,
        times,
        is_fixed_time: !is_starred(minute) && !is_starred(hour),
    })
}

fn parse_month_days(list: &str, mode: ParseMode) -> Result<MonthDays, ValidationError> {
    const DAYS_BEFORE_LAST: Field = Field {
        min: 0,
        max: 30,
        ..MONTH_DAY
    };
    let mut days = MonthDays::default();
    days.from_start = CronField::MONTH_DAY.expand_list_with(list, mode, |item| {
        let nearest_weekday = item.strip_suffix(['w', 'W']).filter(|day| !day.is_empty());
        let day = nearest_weekday.unwrap_or(item);
        let from_end = match day.strip_prefix(['l', 'L', '$']) {
            Some("") => Some(1),
            Some(rest) if rest.starts_with('-') => {
                Some(DAYS_BEFORE_LAST.parse_value(&rest[1..])? + 1)
            }
            _ => None,
        };
        match (from_end, nearest_weekday) {
            (Some(nth), Some(_)) => days.nearest_weekday_from_end |= 1 << nth,
            (Some(nth), None) => days.from_end |= 1 << nth,
            (None, Some(day)) => {
                days.nearest_weekday_from_start |= 1 << MONTH_DAY.parse_value(day)?
            }
            (None, None) => return Ok(false),
        }
        Ok(true)
    })?;
    Ok(days)
}

fn parse_weekday_field(
    list: &str,
    cron_field: CronField,
    mode: ParseMode,
) -> Result<Weekdays, ValidationError> {
    const SATURDAY: u64 = 1 << 6;
    let field = cron_field.field;
    let parse_weekday = |text: &str| field.parse_value(text).map(|value| (value - field.min) % 7);
    let mut days = Weekdays::default();
    days.every |= cron_field.expand_list_with(list, mode, |item| {
        if let Some((day, nth)) = item.split_once('#') {
            let nth = Field { max: 5, ..field }.parse_position(nth).map_err(|_| {
                field.build_error(item, "needs a number from 1 to 5 after the \"#\"")
            })?;
            days.nth.push((nth, parse_weekday(day)?));
        } else {
            match item.strip_suffix(['l', 'L']) {
                // `L` alone is the last day of the week.
                Some("") => days.every |= SATURDAY,
                Some(day) => days.nth.push((-1, parse_weekday(day)?)),
                None => return Ok(false),
            }
        }
        Ok(true)
    })?;
    days.nth.sort_unstable();
    days.nth.dedup();
    Ok(days)
}

fn parse_years(list: &str) -> Result<Vec<YearRange>, ValidationError> {
    list.split(',')
        .map(|item| match YEAR.parse_range(item)? {
            (first, last, _) if last < first => {
                Err(YEAR.build_error(item, "ends before it starts"))
            }
            (first, last, step) => Ok(YearRange { first, last, step }),
        })
        .collect()
}

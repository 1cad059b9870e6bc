//! Expands the list in one cron field to a bit mask, using the `cron` crate.
//!
//! A list is first passed to the crate unchanged. If the crate rejects it, each item is validated
//! here, so that an error names the field and the item, and is rewritten as forward numeric ranges
//! for the crate to expand. That adds what the crate lacks: backward ranges, weekdays numbered from
//! 0, `/5`, `jan/2`, `1-mar`, and any prefix of a name.
//!
//! The crate only ever receives one field. It computes no occurrences and sees no time zone.

use cron::TimeUnitSpec;

use super::field::{self, Field};
use super::text::normalize_nfkc;
use crate::ValidationError;

/// Whether the caller needs the values of a field, or only its errors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ParseMode {
    Expand,
    /// Skips the expansion, which is most of the cost. The returned mask is unspecified.
    ValidateOnly,
}

/// The fields of the `cron` crate's expressions, in order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TimeUnit {
    Second,
    Minute,
    Hour,
    MonthDay,
    Month,
    Weekday,
}

/// A field of a cron schedule, with the `cron` crate's field that expands it.
#[derive(Clone, Copy)]
pub(super) struct CronField {
    pub field: Field,
    unit: TimeUnit,
}

impl CronField {
    pub const SECOND: Self = Self::new(field::SECOND, TimeUnit::Second);
    pub const MINUTE: Self = Self::new(field::MINUTE, TimeUnit::Minute);
    pub const HOUR: Self = Self::new(field::HOUR, TimeUnit::Hour);
    pub const MONTH_DAY: Self = Self::new(field::MONTH_DAY, TimeUnit::MonthDay);
    pub const MONTH: Self = Self::new(field::MONTH, TimeUnit::Month);
    pub const WEEKDAY: Self = Self::new(field::WEEKDAY, TimeUnit::Weekday);
    pub const QUARTZ_WEEKDAY: Self = Self::new(field::QUARTZ_WEEKDAY, TimeUnit::Weekday);

    const fn new(field: Field, unit: TimeUnit) -> Self {
        Self { field, unit }
    }

    /// Returns a mask with bit n set for each value n in `list`. For weekdays, bit 0 is Sunday.
    pub fn expand_list(self, list: &str, mode: ParseMode) -> Result<u64, ValidationError> {
        self.expand_list_with(list, mode, |_| Ok(false))
    }

    /// Like [`CronField::expand_list`], but omits the items for which `parse_special_item` returns
    /// true. That function parses `L`, `W` and `#`, and is not called if the crate accepts `list`.
    pub fn expand_list_with(
        self,
        list: &str,
        mode: ParseMode,
        mut parse_special_item: impl FnMut(&str) -> Result<bool, ValidationError>,
    ) -> Result<u64, ValidationError> {
        if mode == ParseMode::Expand
            && self.can_pass_unchanged(list)
            && let Some(mask) = self.unit.expand(list)
        {
            return Ok(mask);
        }
        let mut ranges = Vec::new();
        for item in list.split(',').map(str::trim) {
            if !parse_special_item(item)? {
                ranges.extend(self.parse_forward_ranges(item)?);
            }
        }
        if mode == ParseMode::ValidateOnly || ranges.is_empty() {
            return Ok(0);
        }
        let offset = self.get_ordinal_offset();
        let format_range =
            |(first, last, step)| format!("{}-{}/{step}", first + offset, last + offset);
        let items: Vec<String> = ranges.into_iter().map(format_range).collect();
        self.unit
            .expand(&items.join(","))
            .ok_or_else(|| self.field.build_error(list, "cannot be expanded"))
    }

    /// Returns what to add to a value to get the crate's number for it, in which Sunday is 1.
    fn get_ordinal_offset(self) -> i64 {
        match self.unit {
            TimeUnit::Weekday => 1 - self.field.min,
            _ => 0,
        }
    }

    /// Whether `list`, if the crate accepts it, is valid here too and has the same values. The
    /// crate also accepts spaces and `?` within a list, and skips an empty field.
    fn can_pass_unchanged(self, list: &str) -> bool {
        let is_compatible = |byte: u8| match byte {
            b'0'..=b'9' => self.get_ordinal_offset() == 0,
            _ => byte.is_ascii_alphabetic() || b"*,-/".contains(&byte),
        };
        !list.is_empty() && list.bytes().all(is_compatible)
    }

    /// Parses `item` as one forward range (first, last, step), or two if it wraps around.
    fn parse_forward_ranges(
        self,
        item: &str,
    ) -> Result<impl Iterator<Item = (i64, i64, i64)>, ValidationError> {
        let Field { min, max, .. } = self.field;
        let (first, last, step) = self.field.parse_range(item)?;
        // A week has seven values, although Sunday may be both 0 and 7.
        let cycle = if self.unit == TimeUnit::Weekday {
            7
        } else {
            max - min + 1
        };
        let cycle_end = min + cycle;
        let last = if last < first { last + cycle } else { last };
        let first_wrapped = (first - cycle_end).rem_euclid(step) + min;
        let ranges = [
            (first, last.min(cycle_end - 1), step),
            (first_wrapped, last - cycle, step),
        ];
        Ok(ranges.into_iter().filter(|(first, last, _)| first <= last))
    }
}

impl TimeUnit {
    /// Expands `list` with the `cron` crate. Returns `None` if the crate rejects it.
    fn expand(self, list: &str) -> Option<u64> {
        // The crate needs no space between fields, and would parse `1*` as two. Including the
        // optional year field makes any such surplus field an error.
        let mut fields = ["*"; 7];
        fields[self as usize] = list;
        let schedule = cron::Schedule::try_from(fields.join(" ")).ok()?;
        Some(match self {
            Self::Second => to_mask(schedule.seconds()),
            Self::Minute => to_mask(schedule.minutes()),
            Self::Hour => to_mask(schedule.hours()),
            Self::MonthDay => to_mask(schedule.days_of_month()),
            Self::Month => to_mask(schedule.months()),
            Self::Weekday => to_mask(schedule.days_of_week()) >> 1,
        })
    }
}

fn to_mask(values: &impl TimeUnitSpec) -> u64 {
    values.iter().fold(0, |mask, value| mask | 1 << value)
}

/// Parses a calendar's working week as a bit mask, where bit 0 is Sunday.
pub(crate) fn parse_weekdays(text: &str) -> Result<u64, ValidationError> {
    let list = normalize_nfkc(text)
        .split('-')
        .map(str::trim)
        .collect::<Vec<_>>()
        .join("-");
    let field = Field {
        label: "weekdays",
        ..field::WEEKDAY
    };
    CronField::new(field, TimeUnit::Weekday)
        .expand_list(&list, ParseMode::Expand)
        .map_err(|error| error.with_hint("Write weekdays as in 'mon-fri', 'sun-thu' or 'mon,wed'."))
}

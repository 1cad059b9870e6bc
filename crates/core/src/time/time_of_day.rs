//! Sets of times of day, as cron and Oracle specify them.

use crate::bits::iter_set_bits;

pub(crate) const ALL_HOURS: u64 = (1 << 24) - 1;
pub(crate) const ALL_MINUTES_OR_SECONDS: u64 = (1 << 60) - 1;

/// The Cartesian product of three bit masks, none of which is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TimeOfDaySet {
    pub hours: u64,
    pub minutes: u64,
    pub seconds: u64,
}

fn find_set_bit_from(mask: u64, from: i64) -> Option<i64> {
    iter_set_bits(mask >> from).next().map(|bit| bit + from)
}

impl TimeOfDaySet {
    pub const ALL: Self = Self {
        hours: ALL_HOURS,
        minutes: ALL_MINUTES_OR_SECONDS,
        seconds: ALL_MINUTES_OR_SECONDS,
    };

    /// Returns the set that contains only `second_of_day`.
    pub fn from_second_of_day(second_of_day: i64) -> Self {
        Self {
            hours: 1 << (second_of_day / 3600),
            minutes: 1 << (second_of_day / 60 % 60),
            seconds: 1 << (second_of_day % 60),
        }
    }

    pub fn count_times(self) -> i64 {
        i64::from(self.hours.count_ones() * self.minutes.count_ones() * self.seconds.count_ones())
    }

    /// Returns the second of the day at `index` in ascending order.
    pub fn get_nth(self, index: i64) -> Option<i64> {
        let per_minute = self.seconds.count_ones() as usize;
        let per_hour = self.minutes.count_ones() as usize * per_minute;
        let index = index as usize;
        let hour = iter_set_bits(self.hours).nth(index / per_hour)?;
        let minute = iter_set_bits(self.minutes).nth(index % per_hour / per_minute)?;
        Some(hour * 3600 + minute * 60 + iter_set_bits(self.seconds).nth(index % per_minute)?)
    }

    /// Returns the first member at or after `second_of_day`.
    pub fn find_first_from(self, second_of_day: i64) -> Option<i64> {
        let (hour, minute) = (second_of_day / 3600, second_of_day / 60 % 60);
        let first_second = i64::from(self.seconds.trailing_zeros());
        if self.hours >> hour & 1 == 1 {
            if self.minutes >> minute & 1 == 1
                && let Some(second) = find_set_bit_from(self.seconds, second_of_day % 60)
            {
                return Some(hour * 3600 + minute * 60 + second);
            }
            if let Some(minute) = find_set_bit_from(self.minutes, minute + 1) {
                return Some(hour * 3600 + minute * 60 + first_second);
            }
        }
        let hour = find_set_bit_from(self.hours, hour + 1)?;
        Some(hour * 3600 + i64::from(self.minutes.trailing_zeros()) * 60 + first_second)
    }

    /// Iterates over the minutes of the day that contain a member.
    pub fn iter_minutes_of_day(self) -> impl Iterator<Item = i64> {
        iter_set_bits(self.hours)
            .flat_map(move |hour| iter_set_bits(self.minutes).map(move |minute| hour * 60 + minute))
    }
}

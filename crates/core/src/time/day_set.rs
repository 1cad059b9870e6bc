//! The days of one year as a bit set, so that a search processes a year at a time.

use std::ops::{BitAnd, BitOr};

use super::year::{Year, get_weekday};
use crate::bits::{iter_set_bits, position_to_index};

/// A set of days of one year. Index 0 is 1 January.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DaySet([u64; 6]);

impl DaySet {
    const CAPACITY: i64 = 6 * 64;

    /// Returns the days of `year` on the weekdays in `mask`, where bit 0 is Sunday. The result
    /// includes indexes past the end of the year.
    pub fn from_weekdays(year: Year, mask: u64) -> Self {
        const EVERY_SEVENTH_BIT: u64 = 0x8102_0408_1020_4081;
        let two_weeks = mask | mask << 7;
        let first = get_weekday(year.first_day) as usize;
        // A 64-bit word is nine weeks and a day, so each starts one weekday later.
        Self(std::array::from_fn(|word| {
            (two_weeks >> ((first + word) % 7) & 0x7f).wrapping_mul(EVERY_SEVENTH_BIT)
        }))
    }

    /// Inserts the bits of `mask`, shifted left by `start`.
    pub fn insert_mask(&mut self, start: i64, mask: u64) {
        let (word, shift) = (start as usize / 64, start % 64);
        let shifted = u128::from(mask) << shift;
        for (slot, half) in self
            .0
            .iter_mut()
            .skip(word)
            .zip([shifted as u64, (shifted >> 64) as u64])
        {
            *slot |= half;
        }
    }

    /// Inserts `start..start + length`, ignoring indexes that are out of range.
    pub fn insert_range(&mut self, start: i64, length: i64) {
        let end = (start + length).min(Self::CAPACITY);
        let mut start = start.max(0);
        while start < end {
            self.insert_mask(start, u64::MAX >> (64 - (end - start).min(64)));
            start += 64;
        }
    }

    pub fn remove(&mut self, index: i64) {
        self.0[index as usize / 64] &= !(1 << (index % 64));
    }

    pub fn is_empty(&self) -> bool {
        self.0 == [0; 6]
    }

    pub fn find_first_from(&self, index: i64) -> Option<i64> {
        let mut word = index as usize / 64;
        let mut remaining_bits = self.0.get(word)? & u64::MAX << (index % 64);
        while remaining_bits == 0 {
            word += 1;
            remaining_bits = *self.0.get(word)?;
        }
        Some(word as i64 * 64 + i64::from(remaining_bits.trailing_zeros()))
    }

    pub fn find_last_through(&self, index: i64) -> Option<i64> {
        let mut word = index as usize / 64;
        let mut remaining_bits = self.0.get(word)? & u64::MAX >> (63 - index % 64);
        while remaining_bits == 0 {
            word = word.checked_sub(1)?;
            remaining_bits = self.0[word];
        }
        Some(word as i64 * 64 + i64::from(remaining_bits.ilog2()))
    }

    /// Returns the members in `start..start + length` at `positions`, which count from 1, or from
    /// the end if negative.
    pub fn select_positions(mut self, start: i64, length: i64, positions: &[i64]) -> Self {
        let mut range = Self::default();
        range.insert_range(start, length);
        self = self & range;
        let count: i64 = self.0.iter().map(|word| i64::from(word.count_ones())).sum();
        let mut selected = Self::default();
        for rank in positions
            .iter()
            .filter_map(|&position| position_to_index(position, count))
        {
            if let Some(index) = self.find_nth(rank) {
                selected.insert_mask(index, 1);
            }
        }
        selected
    }

    fn find_nth(&self, mut rank: i64) -> Option<i64> {
        for (&word, start) in self.0.iter().zip((0..).step_by(64)) {
            let member_count = i64::from(word.count_ones());
            if rank < member_count {
                return iter_set_bits(word)
                    .nth(rank as usize)
                    .map(|bit| start + bit);
            }
            rank -= member_count;
        }
        None
    }
}

impl BitAnd for DaySet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for DaySet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

//! Applies a calendar to occurrences one at a time.

use crate::time::literal::ClampedTime;
use crate::time::local::LocalTimestamp;
use crate::time::units::ONE_DAY;
use crate::time::year::Day;
use crate::{Calendar, OnHoliday, Timestamp, Zone};

/// The most occurrences that one search examines: twenty years of a weekly schedule.
const MAX_HOLIDAY_ITERATIONS: usize = 1_050;

#[derive(Clone, Copy)]
pub(super) struct HolidayPolicy<'a> {
    pub calendar: &'a Calendar,
    pub on_holiday: OnHoliday,
}

impl HolidayPolicy<'_> {
    /// Returns the first occurrence in `(after, through]` after holidays are skipped or moved.
    /// `find_unadjusted` returns the first unadjusted one in such a range, with its nominal time.
    pub fn find_next_adjusted(
        self,
        zone: &dyn Zone,
        after: Timestamp,
        through: Timestamp,
        find_unadjusted: impl Fn(Timestamp, Timestamp) -> Option<(Timestamp, ClampedTime)>,
    ) -> Option<Timestamp> {
        // Returns the last unadjusted timestamp whose adjusted day is before `day`.
        let find_last_before = |day: Day| {
            let source_day = self.calendar.find_first_source_day(day, self.on_holiday);
            LocalTimestamp::from_day(source_day)
                .resolve(zone)
                .predecessor()
        };
        let mut cursor = find_last_before(after.to_local(zone).to_day());
        if self.on_holiday == OnHoliday::Skip {
            cursor = cursor.max(after);
        }
        let mut search_through = find_last_before(through.to_local(zone).to_day() + 1);
        let mut earliest = None;
        for _ in 0..MAX_HOLIDAY_ITERATIONS {
            let Some((timestamp, nominal_time)) = find_unadjusted(cursor, search_through) else {
                break;
            };
            cursor = timestamp;
            let local = nominal_time.to_local(zone);
            let day = local.to_day();
            let target_day = self.calendar.adjust_day(day, self.on_holiday);
            let adjusted = match self.on_holiday {
                OnHoliday::Skip if target_day == day => {
                    return (timestamp <= through).then_some(timestamp);
                }
                OnHoliday::Skip => {
                    cursor = cursor.max(find_last_before(target_day));
                    continue;
                }
                _ if target_day == day => timestamp,
                _ => (local + ONE_DAY * (target_day - day)).resolve(zone),
            };
            // Several days can move to `target_day`, and a later one may have an earlier time.
            if after < adjusted && adjusted <= earliest.unwrap_or(through) {
                earliest = Some(adjusted);
                search_through = find_last_before(target_day + 1);
            }
        }
        earliest
    }
}

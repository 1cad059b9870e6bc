//! The server's time zones, and its parsers of times and durations.

use std::ffi::{CStr, c_long};
use std::ptr::NonNull;

use chime_core::{DurationMicros, TimeLiteral, Timestamp, Zone, ZoneOffset};
use pgrx::pg_sys::{self, pg_tz};

use super::datum::call_input_function;
use super::error::catch_panic;
use super::value::{Value, from_server_time};
use super::{Error, Result, SqlState, Text};

const MICROS_PER_SECOND: i64 = 1_000_000;

unsafe extern "C" {
    fn hash_bytes(bytes: *const u8, length: i32) -> u32;
}

/// The server loads a zone once and never frees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ServerZone(pub(super) NonNull<pg_tz>);

impl ServerZone {
    /// Accepts only a name from `pg_timezone_names`, in any letter case.
    pub fn find_by_name(name: &str) -> Option<Self> {
        let Self(zone) = Self::load(name)?;
        let name = Text::from(name).to_c_string();
        // pg_tzset also takes POSIX rules such as `foo5`, all of which have a digit.
        let is_listed = !name.to_bytes().iter().any(u8::is_ascii_digit) || is_listed(&name);
        // SAFETY: the zone is valid.
        (is_listed && unsafe { pg_sys::pg_tz_acceptable(zone.as_ptr()) }).then_some(Self(zone))
    }

    /// Loads a zone by its name or by a POSIX rule.
    pub fn load(name: &str) -> Option<Self> {
        let name = Text::from(name).to_c_string();
        // SAFETY: takes any string, and returns null or a zone.
        NonNull::new(unsafe { pg_sys::pg_tzset(name.as_ptr()) }).map(Self)
    }

    /// Returns the zone of the session's `TimeZone`.
    pub fn get_session_zone() -> Self {
        // SAFETY: reads a global.
        Self(
            NonNull::new(unsafe { pg_sys::session_timezone }).expect("TimeZone always has a value"),
        )
    }

    /// Returns a name from which `load` gives this zone.
    pub fn get_name(self) -> String {
        // SAFETY: the zone is valid, and its name is terminated.
        Text::from(unsafe { CStr::from_ptr(pg_sys::pg_get_timezone_name(self.0.as_ptr())) })
            .into_string()
    }

    /// Hashes the zone's offsets and transitions from 2000 to 2100.
    pub fn hash_rules(self) -> u32 {
        const START: Timestamp = Timestamp::from_unix_micros(946_684_800 * MICROS_PER_SECOND);
        const END: Timestamp = Timestamp::from_unix_micros(4_102_444_800 * MICROS_PER_SECOND);
        let find_next = |&(at, _): &(Timestamp, i32)| {
            self.get_offset(at)
                .next_change
                .filter(|&(change, _)| at < change && change < END)
        };
        let periods =
            std::iter::successors(Some((START, self.get_offset(START).seconds)), find_next);
        let bytes: Vec<u8> = periods
            .flat_map(|(at, offset)| [at.as_unix_micros(), offset.into()])
            .flat_map(i64::to_le_bytes)
            .collect();
        // SAFETY: the length is that of the buffer.
        unsafe { hash_bytes(bytes.as_ptr(), bytes.len() as i32) }
    }

    /// Parses `text` as `timestamptz` does in this zone. The result is local if `text` names no
    /// zone.
    pub fn parse_time(self, text: &str) -> Result<TimeLiteral> {
        let timestamp = self.parse_timestamp(pg_sys::F_TIMESTAMPTZ_IN, text)?;
        let in_fixed_zone = |seconds| {
            // SAFETY: returns a zone for any offset of less than a day.
            let zone = NonNull::new(unsafe { pg_sys::pg_tzset_offset(seconds) });
            Self(zone.expect("fixed offsets exist")).parse_timestamp(pg_sys::F_TIMESTAMPTZ_IN, text)
        };
        if in_fixed_zone(0)? == in_fixed_zone(60)? {
            return Ok(TimeLiteral::Absolute(timestamp));
        }
        let local = chrono::DateTime::from_timestamp_micros(
            self.parse_timestamp(pg_sys::F_TIMESTAMP_IN, text)?
                .as_unix_micros(),
        );
        let build_range_error = || {
            Error::new(
                SqlState::ERRCODE_DATETIME_FIELD_OVERFLOW,
                "timestamp out of range",
            )
        };
        Ok(TimeLiteral::Local(
            local.ok_or_else(build_range_error)?.naive_utc(),
        ))
    }

    fn parse_timestamp(self, input_function: u32, text: &str) -> Result<Timestamp> {
        // SAFETY: the session's zone is restored before other code can read it.
        let datum = unsafe {
            let session_zone = (&raw mut pg_sys::session_timezone).replace(self.0.as_ptr());
            let datum = catch_panic(|| call_input_function(input_function, text));
            pg_sys::session_timezone = session_zone;
            datum?
        };
        Ok(from_server_time(datum.value() as i64))
    }
}

fn is_listed(name: &CStr) -> bool {
    thread_local! {
        /// Listing reads every zone's file, so it is done once.
        static NAMES: Vec<Vec<u8>> = list_names();
    }
    NAMES.with(|names| {
        names
            .iter()
            .any(|known| known.eq_ignore_ascii_case(name.to_bytes()))
    })
}

fn list_names() -> Vec<Vec<u8>> {
    let mut names = Vec::new();
    // SAFETY: each name is copied before the next zone is loaded.
    unsafe {
        let listing = pg_sys::pg_tzenumerate_start();
        while let Some(zone) = NonNull::new(pg_sys::pg_tzenumerate_next(listing)) {
            let name = CStr::from_ptr(pg_sys::pg_get_timezone_name(zone.as_ptr()));
            names.push(name.to_bytes().to_vec());
        }
        pg_sys::pg_tzenumerate_end(listing);
    }
    names
}

pub fn parse_duration(text: &str) -> Result<DurationMicros> {
    let datum = call_input_function(pg_sys::F_INTERVAL_IN, text)?;
    // SAFETY: that function returns an interval.
    Ok(unsafe { Value::new(datum, false, pg_sys::INTERVALOID) }.read())
}

impl Zone for ServerZone {
    fn get_offset(&self, at: Timestamp) -> ZoneOffset {
        let (mut before, mut after): (c_long, c_long) = (0, 0);
        let (mut boundary, mut is_dst) = (0, [0; 2]);
        // SAFETY: the zone is valid and the other pointers are to locals.
        let found = unsafe {
            pg_sys::pg_next_dst_boundary(
                &at.as_unix_micros().div_euclid(MICROS_PER_SECOND),
                &mut before,
                &mut is_dst[0],
                &mut boundary,
                &mut after,
                &mut is_dst[1],
                self.0.as_ptr(),
            )
        };
        ZoneOffset {
            seconds: before as i32,
            next_change: (found == 1).then(|| {
                (
                    Timestamp::from_unix_micros(boundary.saturating_mul(MICROS_PER_SECOND)),
                    after as i32,
                )
            }),
        }
    }
}

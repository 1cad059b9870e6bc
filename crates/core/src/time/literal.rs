//! Times that are either absolute or local to the job's time zone.

use std::cmp::Ordering;

use chrono::NaiveDateTime;

use super::local::LocalTimestamp;
use super::units::{DurationMicros, ONE_DAY, Timestamp};
use super::zone::Zone;

/// A time as the user wrote it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeLiteral {
    /// Written without a time zone, so the job's zone applies.
    Local(NaiveDateTime),
    Absolute(Timestamp),
}

impl TimeLiteral {
    /// Returns the timestamp in `zone`. A local time that a transition skips resolves to the
    /// transition, and one that is repeated resolves to the earlier of its two timestamps.
    pub fn resolve(self, zone: &dyn Zone) -> Timestamp {
        match self {
            Self::Absolute(timestamp) => timestamp,
            Self::Local(_) => ClampedTime::from(self).resolve(zone),
        }
    }

    /// Compares with `other`. Returns `None` if the order depends on the time zone.
    pub(crate) fn compare_without_zone(self, other: Self) -> Option<Ordering> {
        let to_utc = |literal: Self| match ClampedTime::from(literal) {
            ClampedTime::Local(local) => local.to_timestamp(DurationMicros::ZERO),
            ClampedTime::Absolute(timestamp) => timestamp,
        };
        let (left, right) = (to_utc(self), to_utc(other));
        let is_same_kind = matches!(self, Self::Local(_)) == matches!(other, Self::Local(_));
        (is_same_kind || (left - right).abs() >= ONE_DAY).then(|| left.cmp(&right))
    }
}

/// Parses times and durations as the server does. An error is the server's message.
pub trait LiteralParser {
    fn parse_time(&mut self, text: &str) -> Result<TimeLiteral, String>;
    fn parse_duration(&mut self, text: &str) -> Result<DurationMicros, String>;

    /// Whether `name` is the name of a time zone.
    fn is_zone_name(&mut self, _name: &str) -> bool {
        false
    }
}

/// A [`TimeLiteral`] clamped to the supported range, so that arithmetic on it cannot overflow.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ClampedTime {
    Local(LocalTimestamp),
    Absolute(Timestamp),
}

impl From<TimeLiteral> for ClampedTime {
    fn from(literal: TimeLiteral) -> Self {
        match literal {
            TimeLiteral::Local(local) => {
                Self::Local(LocalTimestamp::from(local).clamp_to_supported_range())
            }
            TimeLiteral::Absolute(timestamp) => {
                Self::Absolute(timestamp.clamp_to_supported_range())
            }
        }
    }
}

impl ClampedTime {
    pub fn to_local(self, zone: &dyn Zone) -> LocalTimestamp {
        match self {
            Self::Local(local) => local,
            Self::Absolute(timestamp) => timestamp.to_local(zone),
        }
    }

    pub fn resolve(self, zone: &dyn Zone) -> Timestamp {
        match self {
            Self::Local(local) => local.resolve(zone),
            Self::Absolute(timestamp) => timestamp,
        }
    }
}

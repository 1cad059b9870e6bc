//! The Rust type of a `timestamptz` column.

use chrono::{DateTime, FixedOffset};

/// A `timestamptz` with the UTC offset of the connection's `TimeZone`.
pub type Timestamp = DateTime<FixedOffset>;

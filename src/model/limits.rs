//! Size limits on users' input. Each is checked before the value is copied.

use crate::pg::value::Value;
use crate::pg::{Error, Result};

pub const MAX_COMMAND_BYTES: usize = 16 << 20;
pub const MAX_PAYLOAD_BYTES: usize = 1 << 20;
/// Names are indexed, and an index entry holds little more.
pub const MAX_NAME_BYTES: usize = 2 << 10;
pub const MAX_CALENDAR_DATES: usize = 50_000;

/// A kind of input that has a size limit.
#[derive(Clone, Copy)]
pub enum Limit {
    Command,
    Payload,
    Name,
    /// The name of an existing job, which a restore may have loaded although it is too long.
    StoredName,
    Schedule,
    Options,
}

impl Limit {
    /// Returns `value`, or an error that calls it `name` if it is too large.
    pub fn check<'a>(self, name: &str, value: Value<'a>) -> Result<Value<'a>> {
        // The parsers of schedules and options apply the exact limit, to the text in UTF-8. A
        // character can be this many times as long in the database's encoding.
        const ENCODING_RATIO: usize = 4;
        let (limit, ratio) = match self {
            Self::Command => (MAX_COMMAND_BYTES, 1),
            Self::Payload => (MAX_PAYLOAD_BYTES, 1),
            Self::Name => (MAX_NAME_BYTES, 1),
            Self::StoredName => (MAX_NAME_BYTES, 32),
            Self::Schedule => (chime_core::MAX_SCHEDULE_BYTES, ENCODING_RATIO),
            Self::Options => (chime_core::MAX_OPTIONS_BYTES, ENCODING_RATIO),
        };
        match value.measure(limit * ratio) {
            size if size > limit * ratio => Err(Error::too_large(name, size, limit)),
            _ => Ok(value),
        }
    }
}

/// Returns an error that calls the value `name` if its `size` exceeds `limit`.
pub fn check_size(name: &str, size: usize, limit: usize) -> Result<()> {
    match size > limit {
        true => Err(Error::too_large(name, size, limit)),
        false => Ok(()),
    }
}

//! The fallible conversion of `Text`. It is separate because `Error` itself contains `Text`.

use super::text::Encoding;
use super::{Result, Text};

impl Text {
    /// Converts from the encoding `from` to this database's.
    pub fn import(self, from: Encoding) -> Result<Self> {
        Ok(self.convert(from, Encoding::of_database())?)
    }
}

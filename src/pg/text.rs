//! Text in a database's encoding, and its conversion to and from UTF-8.
//!
//! Commands and messages stay `Text` from end to end, so they are never altered. Names, schedules
//! and options become `String`s. That conversion is reversible for any bytes, so two names are never
//! confused: a byte with no exact Unicode equivalent becomes a private-use escape character.

use std::ffi::{CStr, CString, c_int};
use std::fmt;

use pgrx::pg_sys::{self, pg_enc};
use serde::{Deserialize, Serialize};

use super::pg_try::{ServerError, pg_try};

unsafe extern "C-unwind" {
    fn pg_do_encoding_conversion(
        text: *const u8,
        length: c_int,
        from: c_int,
        to: c_int,
    ) -> *const u8;
}

/// The size at which return messages and notices are truncated.
pub const MAX_MESSAGE_BYTES: usize = 64 * 1024;
const TRUNCATION_SUFFIX: &[u8] = b"\n[cut at 64 kB]";

/// Byte `b` is escaped as the code point `BYTE_ESCAPE_BASE + b`.
const BYTE_ESCAPE_BASE: u32 = 0x10_FE00;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Text(#[serde(with = "serde_bytes")] pub Vec<u8>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Encoding(c_int);

impl Encoding {
    const UTF8: Self = Self(pg_enc::PG_UTF8 as c_int);
    const SQL_ASCII: Self = Self(pg_enc::PG_SQL_ASCII as c_int);

    pub fn of_database() -> Self {
        // SAFETY: reads a global that always has a value.
        Self(unsafe { pg_sys::GetDatabaseEncoding() })
    }

    fn is_read_as_utf8(self) -> bool {
        self == Self::UTF8 || self == Self::SQL_ASCII
    }
}

fn escape_byte(byte: u8) -> char {
    let offset = if byte.is_ascii() { 0 } else { BYTE_ESCAPE_BASE };
    char::from_u32(offset + u32::from(byte)).expect("escapes are valid code points")
}

fn unescape_byte(character: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(character).checked_sub(BYTE_ESCAPE_BASE)?).ok();
    byte.filter(|byte| !byte.is_ascii())
}

impl Text {
    /// Copies a message of any size, truncated to `MAX_MESSAGE_BYTES`.
    pub fn from_message(bytes: &[u8]) -> Self {
        Self(bytes[..bytes.len().min(MAX_MESSAGE_BYTES + 1)].to_vec()).truncate_to_limit()
    }

    pub fn to_c_string(&self) -> CString {
        let end = self.0.iter().position(|&byte| byte == 0);
        CString::new(&self.0[..end.unwrap_or(self.0.len())]).unwrap_or_default()
    }

    pub fn push(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.extend_from_slice(bytes.as_ref());
    }

    /// Converts from the encoding `from` to this database's. If that fails, replaces each non-ASCII
    /// byte with `?`.
    pub fn import_lossy(self, from: Encoding) -> Self {
        if self.0.is_ascii() {
            return self;
        }
        let fallback = self.to_ascii();
        self.convert(from, Encoding::of_database())
            .map_or(fallback, Self::into_valid)
    }

    pub(super) fn convert(self, from: Encoding, to: Encoding) -> Result<Self, ServerError> {
        if from == to || self.0.is_ascii() {
            return Ok(self);
        }
        let length = c_int::try_from(self.0.len()).expect("text is under 1 GB");
        // SAFETY: the result is either the input or a new C string, which the caller must free.
        unsafe {
            let result =
                pg_try(|| pg_do_encoding_conversion(self.0.as_ptr(), length, from.0, to.0))?;
            if result == self.0.as_ptr() {
                return Ok(self);
            }
            let converted = Self::from(CStr::from_ptr(result.cast()));
            pg_sys::pfree(result.cast_mut().cast());
            Ok(converted)
        }
    }

    fn to_ascii(&self) -> Self {
        let ascii = |&byte: &u8| if byte.is_ascii() { byte } else { b'?' };
        Self(self.0.iter().map(ascii).collect())
    }

    /// Returns the length of the longest prefix of at most `limit` bytes that is validly encoded.
    fn measure_valid_prefix(&self, limit: usize) -> usize {
        let length = c_int::try_from(self.0.len().min(limit)).unwrap_or(c_int::MAX);
        let encoding = Encoding::of_database().0;
        // SAFETY: the length is within the buffer.
        unsafe {
            pg_sys::pg_encoding_verifymbstr(encoding, self.0.as_ptr().cast(), length) as usize
        }
    }

    /// Replaces each non-ASCII byte with `?` if the text is invalid in the database's encoding, as
    /// the notices of a command that sets `client_encoding` can be.
    pub fn into_valid(self) -> Self {
        if self.measure_valid_prefix(usize::MAX) == self.0.len() {
            self
        } else {
            self.to_ascii()
        }
    }

    pub fn truncate_to_limit(mut self) -> Self {
        if self.0.len() > MAX_MESSAGE_BYTES {
            self.0
                .truncate(self.measure_valid_prefix(MAX_MESSAGE_BYTES - TRUNCATION_SUFFIX.len()));
            self.push(TRUNCATION_SUFFIX);
        }
        self
    }

    /// Iterates over the bytes of each character.
    pub fn iter_characters(&self) -> impl Iterator<Item = &[u8]> {
        let encoding = Encoding::of_database().0;
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            rest.first()?;
            // SAFETY: in a server encoding, the first byte alone gives the length.
            let length = unsafe { pg_sys::pg_encoding_mblen(encoding, rest.as_ptr().cast()) };
            rest.split_off(..(length as usize).clamp(1, rest.len()))
        })
    }

    /// The inverse of `Text::from(&str)`.
    pub fn into_string(self) -> String {
        if self.0.is_ascii() {
            return String::from_utf8(self.0).expect("ASCII is UTF-8");
        }
        if let Some(string) = decode_exactly(&self.0) {
            return string;
        }
        let mut string = String::new();
        let mut push_character = |bytes: &[u8]| match decode_exactly(bytes) {
            Some(character) => string.push_str(&character),
            None => string.extend(bytes.iter().copied().map(escape_byte)),
        };
        if Encoding::of_database().is_read_as_utf8() {
            for chunk in self.0.utf8_chunks() {
                let characters = chunk.valid().split_inclusive(|_| true);
                characters.for_each(|character| push_character(character.as_bytes()));
                push_character(chunk.invalid());
            }
        } else {
            self.iter_characters().for_each(push_character);
        }
        string
    }
}

/// Decodes `bytes` from the database's encoding. `None` unless encoding the result gives `bytes`.
fn decode_exactly(bytes: &[u8]) -> Option<String> {
    let encoding = Encoding::of_database();
    let mut text = Text(bytes.to_vec());
    if !encoding.is_read_as_utf8() {
        text = text.convert(encoding, Encoding::UTF8).ok()?;
        let encoded = text.clone().convert(Encoding::UTF8, encoding).ok();
        encoded.filter(|encoded| encoded.0 == bytes)?;
    }
    let string = String::from_utf8(text.0).ok();
    string.filter(|string| {
        !string
            .chars()
            .any(|character| unescape_byte(character).is_some())
    })
}

/// A character that the database's encoding lacks, which no `into_string` gives, becomes `?`.
impl From<&str> for Text {
    fn from(string: &str) -> Self {
        if string.is_ascii() {
            return Self(string.into());
        }
        let mut text = Self::default();
        for segment in string.split_inclusive(|character| unescape_byte(character).is_some()) {
            let mut characters = segment.chars();
            let escaped = characters.next_back().and_then(unescape_byte);
            let plain = escaped.map_or(segment, |_| characters.as_str());
            match Encoding::of_database().is_read_as_utf8() {
                true => text.push(plain),
                false => text.push(Self(plain.into()).import_lossy(Encoding::UTF8)),
            }
            text.0.extend(escaped);
        }
        text
    }
}

impl From<String> for Text {
    fn from(string: String) -> Self {
        string.as_str().into()
    }
}

impl From<&CStr> for Text {
    fn from(string: &CStr) -> Self {
        Self(string.to_bytes().to_vec())
    }
}

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.clone().into_string())
    }
}

//! Reading the server's datums into Rust values.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::rc::Rc;

use chime_core::{DurationMicros, Timestamp};
use chrono::NaiveDate;
use pgrx::pg_sys::{self, Datum, Oid};

use super::{Error, SqlState, Text, jsonb, xact};

/// The days from 1970-01-01 to 2000-01-01, the server's epoch.
pub(super) const SERVER_EPOCH_DAYS: i32 = 10_957;
pub(super) const SERVER_EPOCH_OFFSET: DurationMicros =
    DurationMicros::from_days(SERVER_EPOCH_DAYS as i64);

/// The largest value that is copied into Rust's memory. Reading a larger one raises an error.
pub const MAX_VALUE_BYTES: usize = 64 << 20;

/// A `jsonb` value, as text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Json(pub String);

/// A `jsonb` value in its stored, compressed form. Clones share the bytes, and inserting one into
/// many rows neither parses nor compresses it again.
#[derive(Clone)]
pub struct PackedJson(pub(super) Rc<[u32]>);

pub(super) fn from_server_time(micros: i64) -> Timestamp {
    match Timestamp::from_unix_micros(micros) {
        Timestamp::MIN => Timestamp::MIN,
        timestamp => timestamp + SERVER_EPOCH_OFFSET,
    }
}

fn get_element_type(array_type: Oid) -> Oid {
    xact::assert_in_transaction();
    // SAFETY: a catalog lookup, in a transaction.
    let element = unsafe { pg_sys::get_element_type(array_type) };
    assert_ne!(element, Oid::INVALID, "type {array_type:?} is not an array");
    element
}

/// Returns the `typlen`, `typbyval` and `typalign` of a type.
pub(super) fn get_type_layout(element: Oid) -> (c_int, bool, std::ffi::c_char) {
    xact::assert_in_transaction();
    let (mut length, mut by_value, mut align) = (0, false, 0);
    // SAFETY: the pointers are to locals.
    unsafe { pg_sys::get_typlenbyvalalign(element, &mut length, &mut by_value, &mut align) };
    (length.into(), by_value, align)
}

/// A datum and its type. The datum is valid for `'a`.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub(super) datum: Option<Datum>,
    pub(super) type_oid: Oid,
    lifetime: PhantomData<&'a ()>,
}

impl Value<'_> {
    /// # Safety
    /// `datum` must have the type `type_oid` and be valid for the lifetime of the result.
    pub(super) unsafe fn new(datum: Datum, is_null: bool, type_oid: Oid) -> Self {
        let datum = (!is_null).then_some(datum);
        Self {
            datum,
            type_oid,
            lifetime: PhantomData,
        }
    }

    pub fn is_text(self) -> bool {
        self.type_oid == pg_sys::TEXTOID
    }

    /// Measures a `text` or `jsonb` value as text, or an array as stored, without copying it. For
    /// `jsonb` it is a lower bound, and counting stops above `limit`. Other values count as empty.
    pub fn measure(self, limit: usize) -> usize {
        // SAFETY: each function gets a datum of the type that it expects.
        self.datum.map_or(0, |datum| unsafe {
            match self.type_oid {
                pg_sys::JSONBOID => jsonb::measure_text(datum, limit),
                pg_sys::TEXTOID | pg_sys::TEXTARRAYOID | pg_sys::DATEARRAYOID => {
                    pg_sys::toast_raw_datum_size(datum) - pg_sys::VARHDRSZ
                }
                _ => 0,
            }
        })
    }

    /// Reads the value, or returns an error that calls it `name` if it is null.
    pub fn read_required<T: FromValue>(self, name: &str) -> super::Result<T> {
        self.read::<Option<T>>().ok_or_else(|| {
            Error::new(
                SqlState::ERRCODE_NULL_VALUE_NOT_ALLOWED,
                format!("{name} can not be NULL"),
            )
        })
    }

    /// Counts the elements of an array, reading only its header.
    pub fn count_elements(self) -> usize {
        const HEADER_BYTES: i32 = 128;
        // SAFETY: the datum is an array, and the slice holds its header with all dimensions.
        self.datum.map_or(0, |datum| unsafe {
            get_element_type(self.type_oid);
            let array = pg_sys::pg_detoast_datum_slice(datum.cast_mut_ptr(), 0, HEADER_BYTES);
            let array = array.cast::<pg_sys::ArrayType>();
            pg_sys::ArrayGetNItems((*array).ndim, array.add(1).cast()) as usize
        })
    }

    pub fn read<T: FromValue>(self) -> T {
        T::from_value(self)
    }

    /// Returns the datum. Panics if it is null or not of `type_oid`, as after ALTER TABLE.
    fn expect(self, type_oid: Oid) -> Datum {
        assert_eq!(self.type_oid, type_oid, "a value has an unexpected type");
        self.datum.expect("a value is unexpectedly null")
    }

    /// As `expect`, and raises an error if the value exceeds `MAX_VALUE_BYTES`.
    fn expect_bounded(self, type_oid: Oid) -> Datum {
        match self.measure(MAX_VALUE_BYTES) {
            size if size > MAX_VALUE_BYTES => {
                Error::too_large("value", size, MAX_VALUE_BYTES).raise()
            }
            _ => self.expect(type_oid),
        }
    }
}

pub trait FromValue {
    fn from_value(value: Value) -> Self;
}

macro_rules! impl_from_value {
    ($($type:ty = |$value:ident| $read:expr;)*) => {$(
        impl FromValue for $type {
            fn from_value($value: Value) -> Self {
                $read
            }
        }
    )*};
}

impl_from_value! {
    bool = |value| value.expect(pg_sys::BOOLOID).value() as u8 != 0;
    i32 = |value| value.expect(pg_sys::INT4OID).value() as i32;
    Oid = |value| Oid::from(value.expect(pg_sys::OIDOID).value() as u32);
    i64 = |value| value.expect(pg_sys::INT8OID).value() as i64;
    Timestamp = |value| from_server_time(value.expect(pg_sys::TIMESTAMPTZOID).value() as i64);
    String = |value| value.read::<Text>().into_string();
    Text = |value| {
        let stored = value.expect_bounded(pg_sys::TEXTOID).cast_mut_ptr();
        // SAFETY: the datum is text, and detoasting leaves it in one piece, which is a copy to be
        // freed if it has another address.
        unsafe {
            let detoasted = pg_sys::pg_detoast_datum_packed(stored);
            let text = Text(pgrx::varlena_to_byte_slice(detoasted).to_vec());
            if detoasted != stored {
                pg_sys::pfree(detoasted.cast());
            }
            text
        }
    };
    // SAFETY: the datum is jsonb.
    Json = |value| Json(unsafe { jsonb::to_text(value.expect_bounded(pg_sys::JSONBOID)) }.into_string());
    PackedJson = |value| {
        let datum = value.expect(pg_sys::JSONBOID);
        // SAFETY: the datum is jsonb.
        PackedJson(unsafe { jsonb::pack(datum) })
    };
    // A month counts as 30 days.
    DurationMicros = |value| {
        // SAFETY: the datum points to an interval.
        let interval = unsafe { *value.expect(pg_sys::INTERVALOID).cast_mut_ptr::<pg_sys::Interval>() };
        let days = i64::from(interval.month) * 30 + i64::from(interval.day);
        DurationMicros::from_days(days) + DurationMicros::from_micros(interval.time)
    };
    // Infinite dates, and those beyond chrono's, become its first or last.
    NaiveDate = |value| {
        let days = value.expect(pg_sys::DATEOID).value() as i32;
        NaiveDate::from_epoch_days(days.saturating_add(SERVER_EPOCH_DAYS))
            .unwrap_or(if days < 0 { NaiveDate::MIN } else { NaiveDate::MAX })
    };
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Self {
        value.datum.map(|_| value.read())
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: Value) -> Self {
        // SAFETY: the datum is an array, since its type has an element type, and the server fills
        // in `count` datums and flags of that type.
        unsafe {
            let element = get_element_type(value.type_oid);
            let (length, by_value, align) = get_type_layout(element);
            let array = pg_sys::pg_detoast_datum(value.expect(value.type_oid).cast_mut_ptr());
            let (mut datums, mut nulls, mut count) =
                (std::ptr::null_mut(), std::ptr::null_mut(), 0);
            pg_sys::deconstruct_array(
                array.cast(),
                element,
                length,
                by_value,
                align,
                &mut datums,
                &mut nulls,
                &mut count,
            );
            let read = |i| Value::new(*datums.add(i), *nulls.add(i), element).read();
            (0..count as usize).map(read).collect()
        }
    }
}

/// Declares an enum that is stored as `text`, with one label for each variant.
macro_rules! text_enum {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $label:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name {
            $($(#[$variant_meta])* $variant,)*
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $label,)*
                }
            }
        }

        impl $crate::pg::value::FromValue for $name {
            fn from_value(value: $crate::pg::value::Value) -> Self {
                match value.read::<String>().as_str() {
                    $($label => Self::$variant,)*
                    other => panic!("unknown {} {other:?}", stringify!($name)),
                }
            }
        }
    };
}
pub(crate) use text_enum;

//! Converting Rust values to the server's datums.

use std::ffi::c_int;

use chime_core::{DurationMicros, Timestamp};
use chrono::NaiveDate;
use pgrx::pg_sys::{self, Datum, Oid};

use self::sealed::{HasTypeOid, ToDatum};
use super::value::{
    FromValue, Json, PackedJson, SERVER_EPOCH_DAYS, SERVER_EPOCH_OFFSET, Value, get_type_layout,
};
use super::{Text, raw, xact};

/// Converts to a new `uuid` that is unique, but not cryptographically random.
pub struct NewUuid;

fn to_server_time(timestamp: Timestamp) -> i64 {
    match timestamp {
        Timestamp::MAX => i64::MAX,
        _ => (timestamp - SERVER_EPOCH_OFFSET).as_unix_micros(),
    }
}

/// Unsafe code relies on a datum having the type that these traits report, so only this file can
/// implement them.
mod sealed {
    use super::{Datum, Oid};

    pub trait ToDatum {
        fn get_type_oid(&self) -> Oid;

        /// Returns a datum that points into `self` or the current memory context, or `None` for NULL.
        fn to_datum(&self) -> Option<Datum>;

        /// Returns a datum that does not point into `self`.
        fn to_owned_datum(&self) -> Option<Datum> {
            self.to_datum()
        }
    }

    pub trait HasTypeOid: ToDatum {
        fn get_static_type_oid() -> Oid;
    }
}

/// A value that can be passed to the server. Sealed: implement `SqlNewtype` to add a type.
pub trait ToSql: ToDatum {}

impl<T: ToDatum + ?Sized> ToSql for T {}

/// A `ToSql` type whose SQL type is known without a value, so that it can be null or in an array.
pub trait SqlType: HasTypeOid {}

impl<T: HasTypeOid + ?Sized> SqlType for T {}

/// The parameters of a query, or the columns of a row.
pub type Args<'a> = &'a [&'a dyn ToSql];

/// A type that is passed to and read from the server as `Base`.
pub trait SqlNewtype {
    type Base: SqlType + FromValue;

    fn to_base(&self) -> Self::Base;
    fn from_base(base: Self::Base) -> Self;
}

impl<T: SqlNewtype> HasTypeOid for T {
    fn get_static_type_oid() -> Oid {
        T::Base::get_static_type_oid()
    }
}

impl<T: SqlNewtype> ToDatum for T {
    fn get_type_oid(&self) -> Oid {
        Self::get_static_type_oid()
    }

    fn to_datum(&self) -> Option<Datum> {
        self.to_base().to_owned_datum()
    }
}

impl<T: SqlNewtype> FromValue for T {
    fn from_value(value: Value) -> Self {
        Self::from_base(value.read())
    }
}

macro_rules! impl_to_datum {
    ($($type:ty: $oid:ident = |$value:ident| $datum:expr;)*) => {$(
        impl HasTypeOid for $type {
            fn get_static_type_oid() -> Oid {
                pg_sys::$oid
            }
        }

        impl ToDatum for $type {
            fn get_type_oid(&self) -> Oid {
                pg_sys::$oid
            }

            fn to_datum(&self) -> Option<Datum> {
                let $value = self;
                Some($datum)
            }
        }
    )*};
}

impl_to_datum! {
    (): VOIDOID = |_nothing| Datum::from(0);
    bool: BOOLOID = |value| Datum::from(*value);
    i32: INT4OID = |value| Datum::from(*value);
    i64: INT8OID = |value| Datum::from(*value);
    Oid: OIDOID = |value| Datum::from(value.to_u32());
    Timestamp: TIMESTAMPTZOID = |timestamp| Datum::from(to_server_time(*timestamp));
    DurationMicros: INTERVALOID = |duration| build_interval(*duration);
    NaiveDate: DATEOID = |date| Datum::from(date.to_epoch_days() - SERVER_EPOCH_DAYS);
    NewUuid: UUIDOID = |_new| generate_uuid();
    Text: TEXTOID = |text| build_text(&text.0);
    str: TEXTOID = |string| build_text(&Text::from(string).0);
    String: TEXTOID = |string| build_text(&Text::from(string.as_str()).0);
    Json: JSONBOID = |json| call_input_function(pg_sys::F_JSONB_IN, &json.0).expect("Json holds valid JSON");
}

fn build_interval(duration: DurationMicros) -> Datum {
    // SAFETY: the allocation has the size of an interval.
    unsafe {
        let interval = pg_sys::palloc(size_of::<pg_sys::Interval>()).cast::<pg_sys::Interval>();
        interval.write(pg_sys::Interval {
            time: duration.as_micros(),
            day: 0,
            month: 0,
        });
        interval.into()
    }
}

fn generate_uuid() -> Datum {
    // SAFETY: a uuid is 16 bytes. Each process seeds this generator, and `setseed` does not reach it.
    unsafe {
        let half = || pg_sys::pg_prng_uint64(&raw mut pg_sys::pg_global_prng_state);
        let uuid = pg_sys::palloc(size_of::<[u64; 2]>()).cast::<[u64; 2]>();
        uuid.write([half(), half()]);
        uuid.into()
    }
}

fn build_text(bytes: &[u8]) -> Datum {
    let length = c_int::try_from(bytes.len()).expect("text is under 1 GB");
    // SAFETY: the length is that of the buffer.
    Datum::from(unsafe { pg_sys::cstring_to_text_with_len(bytes.as_ptr().cast(), length) })
}

/// Calls a built-in type's input function. These hold no resources, so their errors may be ignored.
pub(super) fn call_input_function(function: u32, text: &str) -> super::Result<Datum> {
    let text = Text::from(text).to_c_string();
    // SAFETY: the string outlives the call, and these types need no type parameter.
    unsafe { raw::OidInputFunctionCall(function.into(), text.as_ptr(), Oid::INVALID, -1) }
}

impl HasTypeOid for PackedJson {
    fn get_static_type_oid() -> Oid {
        pg_sys::JSONBOID
    }
}

impl ToDatum for PackedJson {
    fn get_type_oid(&self) -> Oid {
        pg_sys::JSONBOID
    }

    fn to_datum(&self) -> Option<Datum> {
        Some(self.0.as_ptr().into())
    }

    fn to_owned_datum(&self) -> Option<Datum> {
        // SAFETY: the words hold an inline varlena.
        Some(
            unsafe { raw::datumCopy(self.0.as_ptr().into(), false, -1) }
                .unwrap_or_else(|error| error.raise()),
        )
    }
}

/// Implements the traits for references. A blanket implementation would overlap with `SqlNewtype`'s.
macro_rules! impl_for_references {
    ($($(<$parameter:ident>)? for $type:ty),*) => {$(
        impl$(<$parameter: HasTypeOid>)? HasTypeOid for &$type {
            fn get_static_type_oid() -> Oid {
                <$type>::get_static_type_oid()
            }
        }

        impl$(<$parameter: HasTypeOid>)? ToDatum for &$type {
            fn get_type_oid(&self) -> Oid {
                Self::get_static_type_oid()
            }

            fn to_datum(&self) -> Option<Datum> {
                <$type>::to_datum(self)
            }

            fn to_owned_datum(&self) -> Option<Datum> {
                <$type>::to_owned_datum(self)
            }
        }
    )*};
}

impl_for_references!(for str, for String, for Text, for Json, for PackedJson, <T> for Option<T>, <T> for Vec<T>);

impl<T: HasTypeOid> HasTypeOid for Option<T> {
    fn get_static_type_oid() -> Oid {
        T::get_static_type_oid()
    }
}

impl<T: HasTypeOid> ToDatum for Option<T> {
    fn get_type_oid(&self) -> Oid {
        T::get_static_type_oid()
    }

    fn to_datum(&self) -> Option<Datum> {
        self.as_ref()?.to_datum()
    }

    fn to_owned_datum(&self) -> Option<Datum> {
        self.as_ref()?.to_owned_datum()
    }
}

/// Splits `values` into the datums and null flags that the server's functions take.
pub(super) fn split_nulls(values: impl Iterator<Item = Option<Datum>>) -> (Vec<Datum>, Vec<bool>) {
    let pair = |value: Option<Datum>| (value.unwrap_or(Datum::null()), value.is_none());
    values.map(pair).unzip()
}

impl<T: HasTypeOid> HasTypeOid for Vec<T> {
    fn get_static_type_oid() -> Oid {
        xact::assert_in_transaction();
        // SAFETY: a catalog lookup, in a transaction.
        unsafe { pg_sys::get_array_type(T::get_static_type_oid()) }
    }
}

impl<T: HasTypeOid> ToDatum for Vec<T> {
    fn get_type_oid(&self) -> Oid {
        Self::get_static_type_oid()
    }

    fn to_datum(&self) -> Option<Datum> {
        let (mut datums, mut nulls) = split_nulls(self.iter().map(T::to_datum));
        let (length, by_value, align) = get_type_layout(T::get_static_type_oid());
        let mut count = c_int::try_from(self.len()).expect("the array length fits in an int");
        // SAFETY: both vectors have `count` elements, of the type whose layout is given.
        Some(Datum::from(unsafe {
            pg_sys::construct_md_array(
                datums.as_mut_ptr(),
                nulls.as_mut_ptr(),
                1,
                &mut count,
                &mut 1,
                T::get_static_type_oid(),
                length,
                by_value,
                align,
            )
        }))
    }
}

/// Passes the value back to the server without reading it, so a TOASTed value is not fetched.
impl ToDatum for Value<'_> {
    fn get_type_oid(&self) -> Oid {
        self.type_oid
    }

    fn to_datum(&self) -> Option<Datum> {
        self.datum
    }

    fn to_owned_datum(&self) -> Option<Datum> {
        let (length, by_value, _) = get_type_layout(self.type_oid);
        // SAFETY: the datum is valid and has that layout.
        let copy = unsafe { raw::datumCopy(self.datum?, by_value, length) };
        Some(copy.unwrap_or_else(|error| error.raise()))
    }
}

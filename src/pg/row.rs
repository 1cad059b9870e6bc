//! Reading and forming the rows of queries, triggers and catalogs.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;

use pgrx::pg_sys::{self, Datum, HeapTuple, TupleDesc};

use super::datum::{Args, split_nulls};
use super::value::{FromValue, Value};

/// A heap tuple that is valid for `'a`.
pub struct Row<'a> {
    pub(super) tuple: HeapTuple,
    pub(super) descriptor: TupleDesc,
    /// The number of the last column that `FromRow` has read.
    last_column: c_int,
    lifetime: PhantomData<&'a ()>,
}

impl<'a> Row<'a> {
    /// # Safety
    /// `descriptor` must describe `tuple`, and both must be valid for `'a`.
    pub(super) unsafe fn new(tuple: HeapTuple, descriptor: TupleDesc) -> Self {
        Self {
            tuple,
            descriptor,
            last_column: 0,
            lifetime: PhantomData,
        }
    }

    pub fn get<T: FromValue>(&self, name: &CStr) -> T {
        self.get_value(name).read()
    }

    /// Panics if the row has no column `name`.
    pub fn get_value(&self, name: &CStr) -> Value<'a> {
        self.get_value_at(self.get_column_number(name))
    }

    pub(super) fn get_column_number(&self, name: &CStr) -> c_int {
        // SAFETY: the descriptor is valid and `name` is a C string.
        let number = unsafe { pg_sys::SPI_fnumber(self.descriptor, name.as_ptr()) };
        assert!(number >= 1, "the row has no column {name:?}");
        number
    }

    /// Returns the value of column `number`, which counts from 1.
    pub(super) fn get_value_at(&self, number: c_int) -> Value<'a> {
        let mut is_null = false;
        // SAFETY: the tuple is valid for `'a`, and `number` is checked.
        unsafe {
            let count = (*self.descriptor).natts;
            assert!(
                (1..=count).contains(&number),
                "column {number} is not in a row of {count} columns"
            );
            let datum = pg_sys::SPI_getbinval(self.tuple, self.descriptor, number, &mut is_null);
            Value::new(
                datum,
                is_null,
                pg_sys::SPI_gettypeid(self.descriptor, number),
            )
        }
    }

    fn read_next<T: FromValue>(&mut self) -> T {
        self.last_column += 1;
        self.get_value_at(self.last_column).read()
    }
}

/// A type that is read from consecutive columns of a row.
pub trait FromRow {
    fn from_row(row: &mut Row) -> Self;
}

/// Declares a struct that is read from a query's columns, in the order of its fields.
macro_rules! from_row_struct {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $type:ty,)*
    }) => {
        $(#[$meta])*
        $visibility struct $name {
            $($(#[$field_meta])* $field_visibility $field: $type,)*
        }

        impl $crate::pg::row::FromRow for $name {
            fn from_row(row: &mut $crate::pg::row::Row) -> Self {
                Self { $($field: $crate::pg::row::FromRow::from_row(row),)* }
            }
        }
    };
}
pub(crate) use from_row_struct;

impl<T: FromValue> FromRow for T {
    fn from_row(row: &mut Row) -> Self {
        row.read_next()
    }
}

macro_rules! impl_from_row_for_tuples {
    ($(($($type:ident),*))*) => {$(
        impl<$($type: FromRow),*> FromRow for ($($type,)*) {
            fn from_row(row: &mut Row) -> Self {
                ($($type::from_row(row),)*)
            }
        }
    )*};
}
impl_from_row_for_tuples!((A, B)(A, B, C)(A, B, C, D));

/// Returns the datums and null flags of a row. Panics unless `values` match `descriptor`.
///
/// # Safety
/// `descriptor` must be null or valid.
pub(super) unsafe fn to_checked_datums(
    descriptor: TupleDesc,
    values: Args,
) -> (Vec<Datum>, Vec<bool>) {
    assert!(!descriptor.is_null(), "the result is not a row type");
    // SAFETY: guaranteed by the caller.
    let types = unsafe {
        (1..=(*descriptor).natts).map(move |number| pg_sys::SPI_gettypeid(descriptor, number))
    };
    assert!(
        types.eq(values.iter().map(|value| value.get_type_oid())),
        "the types of {} values do not match the row's columns",
        values.len()
    );
    split_nulls(values.iter().map(|value| value.to_datum()))
}

//! Queries on our own tables, with plans that are kept for the life of the process.
//!
//! Unless a function says otherwise, its query sees all that is committed when it starts, at any
//! isolation level, as the server's catalog lookups do. A decision made from an older snapshot could
//! repeat a run or miss another role's rows.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum, SPIPlanPtr};

use super::datum::{FromValue, ToDatum, Value};
use super::planner::{Methods, Planner};
use super::{Result, Text, raw, rights, xact};

pub type Args<'a> = &'a [&'a dyn ToDatum];

thread_local! {
    /// By the address of the query's text.
    static PLANS: RefCell<HashMap<(usize, usize), SPIPlanPtr>> = RefCell::default();
}

/// A table or query row.
pub struct Row {
    pub(super) tuple: pg_sys::HeapTuple,
    pub(super) description: pg_sys::TupleDesc,
    pub(super) column: c_int,
}

impl Row {
    /// Reads the next column.
    pub fn take<T: FromValue>(&mut self) -> T {
        self.column += 1;
        self.value(self.column).read()
    }

    pub(super) fn value(&self, column: c_int) -> Value {
        let mut is_null = false;
        // SAFETY: a `Row` is only lent while its tuple is valid, and the column is checked.
        unsafe {
            assert!(
                (1..=(*self.description).natts).contains(&column),
                "no such column"
            );
            let datum = pg_sys::SPI_getbinval(self.tuple, self.description, column, &mut is_null);
            Value::new(
                datum,
                is_null,
                pg_sys::SPI_gettypeid(self.description, column),
            )
        }
    }
}

pub trait FromRow {
    fn from_row(row: &mut Row) -> Self;
}

/// Declares a struct that is read from a query's columns, in the order of its fields.
macro_rules! record {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $type:ty,)*
    }) => {
        $(#[$meta])*
        $visibility struct $name {
            $($(#[$field_meta])* $field_visibility $field: $type,)*
        }

        impl $crate::pg::spi::FromRow for $name {
            fn from_row(row: &mut $crate::pg::spi::Row) -> Self {
                Self { $($field: $crate::pg::spi::FromRow::from_row(row),)* }
            }
        }
    };
}
pub(crate) use record;

impl<T: FromValue> FromRow for T {
    fn from_row(row: &mut Row) -> Self {
        row.take()
    }
}

macro_rules! tuples {
    ($(($($type:ident),*))*) => {$(
        impl<$($type: FromRow),*> FromRow for ($($type,)*) {
            fn from_row(row: &mut Row) -> Self {
                ($($type::from_row(row),)*)
            }
        }
    )*};
}
tuples!((A, B)(A, B, C)(A, B, C, D));

/// One field of each item, as an array for `unnest`. In a select list that is cheaper than in FROM,
/// which spools each array first.
pub fn column<'a, I, T>(items: &'a [I], field: impl FnMut(&'a I) -> T) -> Vec<T> {
    items.iter().map(field).collect()
}

pub fn select<T: FromRow>(sql: &'static str, args: Args) -> Result<Vec<T>> {
    run(Source::Kept(sql), args, read_rows)
}

/// For a query that needs a GIN index, which only a bitmap scan can use.
pub fn select_by_bitmap<T: FromRow>(sql: &'static str, args: Args) -> Result<Vec<T>> {
    run(Source::KeptWithBitmap(sql), args, read_rows)
}

/// As `select_by_bitmap`, but holds only one row at a time in Rust's memory.
pub fn for_each_by_bitmap<T: FromRow>(
    sql: &'static str,
    args: Args,
    visit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    run(Source::KeptWithBitmap(sql), args, || {
        iterate_rows().try_for_each(visit)
    })
}

/// Uses the snapshot that the transaction's isolation level gives to an ordinary statement.
pub fn select_in_transaction_snapshot<T: FromRow>(sql: &'static str, args: Args) -> Result<Vec<T>> {
    run(Source::KeptInTransactionSnapshot(sql), args, read_rows)
}

/// Sees the tables as the query that called us does, and not with a new snapshot.
pub fn select_as_of_caller<T: FromRow>(sql: &'static str, args: Args) -> Result<Vec<T>> {
    run(Source::KeptAsOfCaller(sql), args, read_rows)
}

pub fn select_one<T: FromRow>(sql: &'static str, args: Args) -> Result<Option<T>> {
    Ok(select(sql, args)?.pop())
}

/// For a query that always returns one row.
pub fn select_value<T: FromRow>(sql: &'static str, args: Args) -> Result<T> {
    Ok(select_one(sql, args)?.expect("the query returns a row"))
}

/// Returns how many rows it changed.
pub fn execute(sql: &'static str, args: Args) -> Result<u64> {
    run(Source::Kept(sql), args, || {
        // SAFETY: reads the count that the query has just left.
        Ok(unsafe { pg_sys::SPI_processed })
    })
}

/// For a rare query over whole tables: planned afresh, and free to use any method.
pub fn select_bulk<T: FromRow>(sql: &str, args: Args) -> Result<Vec<T>> {
    run(Source::Once(sql), args, read_rows)
}

pub fn execute_bulk(sql: &str, args: Args) -> Result<()> {
    run(Source::Once(sql), args, || Ok(()))
}

enum Source<'a> {
    Kept(&'static str),
    KeptWithBitmap(&'static str),
    KeptAsOfCaller(&'static str),
    KeptInTransactionSnapshot(&'static str),
    Once(&'a str),
}

fn run<T>(source: Source, args: Args, read: impl FnOnce() -> Result<T>) -> Result<T> {
    let _planner = Planner::set(match source {
        Source::KeptWithBitmap(_) => Methods::IndexesAndBitmaps,
        Source::Once(_) => Methods::All,
        _ => Methods::Indexes,
    });
    let read_only = matches!(source, Source::KeptAsOfCaller(_));
    let needs_new_snapshot = xact::has_fixed_snapshot()
        && !matches!(
            source,
            Source::KeptAsOfCaller(_) | Source::KeptInTransactionSnapshot(_)
        );
    // SAFETY: there are as many types, values and null flags as the plan has parameters. After an
    // error, the abort that must follow closes the connection.
    unsafe {
        pg_sys::SPI_connect();
        let plan = plan(source, args)?;
        let values = args.iter().map(|arg| arg.to_datum());
        let flag = |value: Option<Datum>| if value.is_some() { b' ' } else { b'n' } as c_char;
        let (mut datums, nulls): (Vec<Datum>, Vec<c_char>) = values
            .map(|value| (value.unwrap_or(Datum::null()), flag(value)))
            .unzip();
        let (datums, nulls) = (datums.as_mut_ptr(), nulls.as_ptr());
        let execute = || match needs_new_snapshot {
            true => {
                let snapshot = pg_sys::GetLatestSnapshot();
                raw::SPI_execute_snapshot(plan, datums, nulls, snapshot, null_mut(), false, true, 0)
            }
            false => raw::SPI_execute_plan(plan, datums, nulls, read_only, 0),
        };
        let status = rights::statement(execute)?;
        assert!(status >= 0, "SPI failed with status {status}");
        let result = read()?;
        pg_sys::SPI_finish();
        Ok(result)
    }
}

/// # Safety
/// SPI must be connected.
unsafe fn plan(source: Source, args: Args) -> Result<SPIPlanPtr> {
    let (sql, key) = match source {
        Source::Kept(sql)
        | Source::KeptWithBitmap(sql)
        | Source::KeptAsOfCaller(sql)
        | Source::KeptInTransactionSnapshot(sql) => (sql, Some((sql.as_ptr().addr(), sql.len()))),
        Source::Once(sql) => (sql, None),
    };
    let kept = key.and_then(|key| PLANS.with_borrow(|plans| plans.get(&key).copied()));
    // SAFETY: `types` has the length given, and a kept plan is never freed.
    unsafe {
        if let Some(plan) = kept {
            let same = |(i, arg): (usize, &&dyn ToDatum)| {
                pg_sys::SPI_getargtypeid(plan, i as c_int) == arg.type_oid()
            };
            let count = pg_sys::SPI_getargcount(plan) as usize;
            assert!(count == args.len() && args.iter().enumerate().all(same));
            return Ok(plan);
        }
        let mut types: Vec<_> = args.iter().map(|arg| arg.type_oid()).collect();
        let sql = Text::from(sql).to_c();
        let plan = raw::SPI_prepare(sql.as_ptr(), types.len() as c_int, types.as_mut_ptr())?;
        if let Some(key) = key {
            pg_sys::SPI_keepplan(plan);
            PLANS.with_borrow_mut(|plans| plans.insert(key, plan));
        }
        Ok(plan)
    }
}

fn read_rows<T: FromRow>() -> Result<Vec<T>> {
    Ok(iterate_rows().collect())
}

fn iterate_rows<T: FromRow>() -> impl Iterator<Item = T> {
    // SAFETY: called between a query and SPI_finish, while its table is valid.
    unsafe {
        let table = pg_sys::SPI_tuptable;
        assert!(!table.is_null(), "the query returns no rows");
        let read = move |i| {
            T::from_row(&mut Row {
                tuple: *(*table).vals.add(i),
                description: (*table).tupdesc,
                column: 0,
            })
        };
        (0..(*table).numvals as usize).map(read)
    }
}

/// Declares an enum that is stored as one of some words.
macro_rules! words {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name {
            $($(#[$variant_meta])* $variant,)*
        }

        impl $name {
            pub fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl $crate::pg::datum::FromValue for $name {
            fn from_value(value: $crate::pg::datum::Value) -> Self {
                match value.read::<String>().as_str() {
                    $($word => Self::$variant,)*
                    other => panic!("unknown {} {other:?}", stringify!($name)),
                }
            }
        }
    };
}
pub(crate) use words;

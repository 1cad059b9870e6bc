//! Direct heap access to the extension's tables, as the server accesses its catalogs.
//!
//! It avoids the executor's startup cost. Each `read` or `write` acts as one statement: it has its
//! own snapshot, and its changes are visible to the next. Privileges, row security, defaults and
//! foreign keys do not apply. CHECK, NOT NULL and superusers' AFTER ROW triggers do, except for
//! triggers implemented in this library. After an `Err` the caller must abort the (sub)transaction,
//! which releases the open resources.

use std::cell::OnceCell;
use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, HeapTuple, ItemPointerData, Relation, TM_Result, TupleTableSlot};

use super::datum::{Args, ToSql};
use super::row::to_checked_datums;
use super::row_triggers::AfterRowTriggers;
use super::value::{FromValue, Value};
use super::{Error, Oid, Result, SqlState, catalog, security_context, xact};

/// The columns of one table. `tables!` implements it.
pub trait Column: Copy {
    const SCHEMA: &CStr;
    const TABLE: &CStr;
    const NAMES: &[&CStr];

    /// Returns the column's index in `NAMES`.
    fn get_index(self) -> usize;
}

/// Declares, for each table, an enum of its columns.
macro_rules! tables {
    ($($name:ident = ($schema:literal, $table:literal) { $($column:ident),* $(,)? })*) => {$(
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy)]
        pub enum $name {
            $($column,)*
        }

        impl $crate::pg::table::Column for $name {
            const SCHEMA: &std::ffi::CStr = $schema;
            const TABLE: &std::ffi::CStr = $table;
            const NAMES: &[&std::ffi::CStr] = &[$($crate::pg::table::to_column_name(
                concat!(stringify!($column), "\0")
            ),)*];

            fn get_index(self) -> usize {
                self as usize
            }
        }
    )*};
}
pub(crate) use tables;

pub const fn to_column_name(terminated: &str) -> &CStr {
    match CStr::from_bytes_with_nul(terminated.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!("the name is not terminated"),
    }
}

pub type Values<'a, C> = &'a [(C, &'a dyn ToSql)];

/// The location of a row version, valid in the transaction that read it.
#[derive(Clone, Copy)]
pub struct TupleId<C> {
    table: Oid,
    pointer: ItemPointerData,
    column: PhantomData<C>,
}

pub struct Table<C> {
    pub(super) relation: Relation,
    /// For each of `C::NAMES`, its offset in a tuple and its type.
    columns: Vec<(usize, Oid)>,
    column: PhantomData<C>,
}

/// The current row of a scan.
pub struct Row<'a, C> {
    table: &'a Table<C>,
    slot: *mut TupleTableSlot,
}

/// A table that is open for writing too.
pub struct Writer<'a, C> {
    table: &'a Table<C>,
    state: *mut pg_sys::EState,
    /// Initialized by the first insert or update, since opening the indexes is costly.
    target: OnceCell<(*mut pg_sys::ResultRelInfo, *mut TupleTableSlot)>,
    triggers: AfterRowTriggers,
}

pub fn read<C: Column, T>(body: impl FnOnce(&Table<C>) -> Result<T>) -> Result<T> {
    with_table(pg_sys::AccessShareLock, |table, _| body(table))
}

pub fn write<C: Column, T>(body: impl FnOnce(&Writer<C>) -> Result<T>) -> Result<T> {
    // SAFETY: only raises an error.
    unsafe { pg_sys::PreventCommandIfReadOnly(c"a change to jobs or runs".as_ptr()) };
    with_table(pg_sys::RowExclusiveLock, |table, state| {
        let target = OnceCell::new();
        let writer = Writer {
            table,
            state,
            target,
            // SAFETY: the table is open until `with_table` returns.
            triggers: unsafe { AfterRowTriggers::open(table.relation) },
        };
        // An index, a constraint or a trigger may call a function.
        let value = security_context::run_statement(|| {
            let value = body(&writer)?;
            writer.triggers.fire().map(|()| value)
        })?;
        // SAFETY: closes what `Writer::get_target` has opened.
        unsafe {
            if let Some(&(target, slot)) = writer.target.get() {
                pg_sys::ExecCloseIndices(target);
                pg_sys::ExecDropSingleTupleTableSlot(slot);
            }
            pg_sys::CommandCounterIncrement();
        }
        Ok(value)
    })
}

/// Inserts a row with no SQL, so that neither the session's role and settings nor READ ONLY matter.
/// The table may have only plain indexes. Does nothing if it has been dropped.
pub fn insert_into_relation(table: Oid, values: Args) -> Result<()> {
    xact::with_snapshot(|| {
        // SAFETY: the values are checked against the table's columns before a tuple is formed.
        unsafe {
            let relation = pg_sys::try_table_open(table, pg_sys::RowExclusiveLock as c_int);
            let Some(descriptor) = relation.as_ref().map(|relation| relation.rd_att) else {
                return Ok(());
            };
            let (mut datums, mut nulls) = to_checked_datums(descriptor, values);
            let tuple =
                pg_sys::heap_form_tuple(descriptor, datums.as_mut_ptr(), nulls.as_mut_ptr());
            let triggers = AfterRowTriggers::open(relation);
            pg_sys::CatalogTupleInsert(relation, tuple);
            triggers.queue_insert(tuple);
            triggers.fire()?;
            pg_sys::table_close(relation, pg_sys::NoLock as c_int);
        }
        Ok(())
    })
}

/// Loads `table` and its indexes into this process's caches, if it still exists.
pub fn prime_caches(table: Oid) {
    xact::assert_in_transaction();
    // SAFETY: all that is opened is closed.
    unsafe {
        if let Some(relation) =
            pg_sys::try_table_open(table, pg_sys::RowExclusiveLock as c_int).as_mut()
        {
            pg_sys::CatalogCloseIndexes(pg_sys::CatalogOpenIndexes(relation));
            pg_sys::table_close(relation, pg_sys::NoLock as c_int);
        }
    }
}

fn with_table<C: Column, T>(
    lock: u32,
    body: impl FnOnce(&Table<C>, *mut pg_sys::EState) -> Result<T>,
) -> Result<T> {
    let oid = catalog::find_relation(C::SCHEMA, C::TABLE)
        .ok_or_else(|| build_missing_error("table", C::TABLE))?;
    // SAFETY: the table stays open, and the state's memory current, for as long as `body` has them.
    unsafe {
        let relation = pg_sys::table_open(oid, lock as c_int);
        let is_heap = (*relation).rd_tableam == pg_sys::GetHeapamTableAmRoutine();
        assert!(is_heap, "pg_chime's tables must be stored as heaps");
        let locate = |name: &&CStr| match pg_sys::SPI_fnumber((*relation).rd_att, name.as_ptr()) {
            number @ 1.. => Ok((
                number as usize - 1,
                pg_sys::SPI_gettypeid((*relation).rd_att, number),
            )),
            _ => Err(build_missing_error("column", name)),
        };
        let table = Table {
            relation,
            columns: C::NAMES.iter().map(locate).collect::<Result<_>>()?,
            column: PhantomData,
        };
        let state = pg_sys::CreateExecutorState();
        let memory = pg_sys::MemoryContextSwitchTo((*state).es_query_cxt);
        pg_sys::CommandCounterIncrement();
        let value = xact::with_latest_snapshot(|| body(&table, state))?;
        pg_sys::MemoryContextSwitchTo(memory);
        pg_sys::FreeExecutorState(state);
        pg_sys::table_close(relation, pg_sys::NoLock as c_int);
        Ok(value)
    }
}

pub(super) fn build_missing_error(kind: &str, name: &CStr) -> Error {
    let message = format!("pg_chime's {kind} {name:?} is missing");
    Error::new(SqlState::ERRCODE_UNDEFINED_OBJECT, message)
        .with_hint("Make it again as the extension's install script does.")
}

impl<'a, C: Column> Row<'a, C> {
    /// # Safety
    /// The slot must hold a row of the table for as long as the result lives.
    pub(super) unsafe fn new(table: &'a Table<C>, slot: *mut TupleTableSlot) -> Self {
        // SAFETY: guaranteed by the caller.
        unsafe { pg_sys::slot_getsomeattrs_int(slot, (*(*slot).tts_tupleDescriptor).natts) };
        Self { table, slot }
    }

    pub fn get<T: FromValue>(&self, column: C) -> T {
        self.get_value(column).read()
    }

    pub fn get_tuple_id(&self) -> TupleId<C> {
        // SAFETY: the table is open and the slot is valid.
        let (table, pointer) = unsafe { ((*self.table.relation).rd_id, (*self.slot).tts_tid) };
        TupleId {
            table,
            pointer,
            column: PhantomData,
        }
    }

    pub fn get_value(&self, column: C) -> Value<'_> {
        let (offset, type_oid) = self.table.columns[column.get_index()];
        // SAFETY: `new` has filled in every column, and that is the column's type.
        unsafe {
            let datum = *(*self.slot).tts_values.add(offset);
            Value::new(datum, *(*self.slot).tts_isnull.add(offset), type_oid)
        }
    }
}

impl<C> std::ops::Deref for Writer<'_, C> {
    type Target = Table<C>;

    fn deref(&self) -> &Table<C> {
        self.table
    }
}

impl<C: Column> Writer<'_, C> {
    /// Columns that are not given are null.
    pub fn insert(&self, values: Values<C>) {
        // SAFETY: the tuple is of this table.
        unsafe {
            let tuple = self.form_tuple(None, values);
            let command = pg_sys::GetCurrentCommandId(true);
            pg_sys::heap_insert(self.relation, tuple, command, 0, null_mut());
            self.triggers.queue_insert(tuple);
            self.index_and_free_tuple(tuple);
        }
    }

    /// Fetches the row version `id` and returns it with its buffer, which the caller must release.
    /// Returns an error unless it is in this table and visible to the active snapshot.
    fn fetch_tuple(&self, id: TupleId<C>) -> Result<(pg_sys::HeapTupleData, pg_sys::Buffer)> {
        let mut tuple = pg_sys::HeapTupleData {
            t_self: id.pointer,
            ..Default::default()
        };
        let mut buffer = 0;
        // SAFETY: the table is open, and `heap_fetch` validates the block and offset numbers.
        let is_visible = unsafe {
            let snapshot = pg_sys::GetActiveSnapshot();
            id.table == (*self.relation).rd_id
                && pg_sys::heap_fetch(self.relation, snapshot, &mut tuple, &mut buffer, false)
        };
        is_visible
            .then_some((tuple, buffer))
            .ok_or_else(build_concurrent_update_error::<C>)
    }

    pub fn update(&self, id: TupleId<C>, values: Values<C>) -> Result<()> {
        let (mut old, buffer) = self.fetch_tuple(id)?;
        let (mut pointer, mut lock) = (id.pointer, 0);
        // SAFETY: the old version is read while its buffer is pinned, and the new one is of this table.
        unsafe {
            let tuple = self.form_tuple(Some(&mut old), values);
            let result = pg_sys::heap_update(
                self.relation,
                &mut pointer,
                tuple,
                pg_sys::GetCurrentCommandId(true),
                null_mut(),
                true,
                &mut Default::default(),
                &mut lock,
                #[cfg(not(feature = "pg15"))]
                &mut 0,
            );
            pg_sys::ReleaseBuffer(buffer);
            if result != TM_Result::TM_Ok {
                return Err(build_concurrent_update_error::<C>());
            }
            self.triggers.queue_update(pointer, tuple);
            self.index_and_free_tuple(tuple);
        }
        Ok(())
    }

    pub fn delete(&self, id: TupleId<C>) -> Result<()> {
        let (_, buffer) = self.fetch_tuple(id)?;
        let mut pointer = id.pointer;
        // SAFETY: the version is visible to the active snapshot, so pruning cannot remove it.
        let result = unsafe {
            pg_sys::ReleaseBuffer(buffer);
            let (command, failure) = (pg_sys::GetCurrentCommandId(true), &mut Default::default());
            pg_sys::heap_delete(
                self.relation,
                &mut pointer,
                command,
                null_mut(),
                true,
                failure,
                false,
            )
        };
        match result {
            TM_Result::TM_Ok => self.triggers.queue_delete(pointer),
            _ => return Err(build_concurrent_update_error::<C>()),
        }
        Ok(())
    }

    fn get_target(&self) -> (*mut pg_sys::ResultRelInfo, *mut TupleTableSlot) {
        // SAFETY: both are made in memory that lasts until `write` has closed them.
        *self.target.get_or_init(|| unsafe {
            let memory = pg_sys::MemoryContextSwitchTo((*self.state).es_query_cxt);
            let target = pg_sys::palloc0(size_of::<pg_sys::ResultRelInfo>()).cast();
            pg_sys::InitResultRelInfo(target, self.relation, 0, null_mut(), 0);
            pg_sys::ExecOpenIndices(target, false);
            let kind = &raw const pg_sys::TTSOpsHeapTuple;
            let slot = pg_sys::MakeSingleTupleTableSlot((*self.relation).rd_att, kind);
            pg_sys::MemoryContextSwitchTo(memory);
            (target, slot)
        })
    }

    /// Forms a tuple, checks its constraints and stores it in the target's slot.
    ///
    /// # Safety
    /// `old` must be a row of this table.
    unsafe fn form_tuple(&self, old: Option<HeapTuple>, values: Values<C>) -> HeapTuple {
        let (target, slot) = self.get_target();
        // SAFETY: the arrays have an element for each column, and each value has its column's type.
        unsafe {
            let descriptor = (*self.relation).rd_att;
            let count = (*descriptor).natts as usize;
            let (mut datums, mut nulls) = (vec![pg_sys::Datum::null(); count], vec![true; count]);
            if let Some(old) = old {
                pg_sys::heap_deform_tuple(old, descriptor, datums.as_mut_ptr(), nulls.as_mut_ptr());
            }
            for (column, value) in values {
                let (offset, type_oid) = self.columns[column.get_index()];
                assert_eq!(
                    type_oid,
                    value.get_type_oid(),
                    "column {:?} of {:?} has an unexpected type",
                    C::NAMES[column.get_index()],
                    C::TABLE
                );
                let datum = value.to_datum();
                (datums[offset], nulls[offset]) =
                    (datum.unwrap_or(datums[offset]), datum.is_none());
            }
            let tuple =
                pg_sys::heap_form_tuple(descriptor, datums.as_mut_ptr(), nulls.as_mut_ptr());
            pg_sys::ExecStoreHeapTuple(tuple, slot, false);
            if !(*descriptor).constr.is_null() {
                pg_sys::ExecConstraints(target, slot, self.state);
            }
            tuple
        }
    }

    /// Inserts the index entries of `tuple`, unless it is a HOT update, and frees it.
    ///
    /// # Safety
    /// The tuple must be from the last `form_tuple`, and have been written.
    unsafe fn index_and_free_tuple(&self, tuple: HeapTuple) {
        let (target, slot) = self.get_target();
        // SAFETY: guaranteed by the caller. The slot is emptied now, as the tuple may be in the memory
        // of a table that was opened later and is closed sooner.
        unsafe {
            let is_heap_only =
                u32::from((*(*tuple).t_data).t_infomask2) & pg_sys::HEAP_ONLY_TUPLE != 0;
            // From version 16, such a version still goes into indexes that summarize.
            if !is_heap_only || cfg!(not(feature = "pg15")) {
                (*slot).tts_tid = (*tuple).t_self;
                (*slot).tts_tableOid = (*self.relation).rd_id;
                pg_sys::ExecInsertIndexTuples(
                    target,
                    slot,
                    self.state,
                    false,
                    false,
                    null_mut(),
                    null_mut(),
                    #[cfg(not(feature = "pg15"))]
                    is_heap_only,
                );
            }
            (*(*slot).tts_ops)
                .clear
                .into_iter()
                .for_each(|clear| clear(slot));
            pg_sys::heap_freetuple(tuple);
        }
    }
}

fn build_concurrent_update_error<C: Column>() -> Error {
    let message = format!("a row of {:?} was changed by another session", C::TABLE);
    Error::new(SqlState::ERRCODE_T_R_SERIALIZATION_FAILURE, message)
}

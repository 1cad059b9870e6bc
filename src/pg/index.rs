//! Finding the rows of a `Table` through one of its B-tree indexes.

use std::ffi::{CStr, c_int};
use std::ops::ControlFlow;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum, Relation, ScanKeyData};

use super::datum::ToSql;
use super::table::{Column, Row, Table, build_missing_error};
use super::value::Value;
use super::{Oid, Result, catalog};

#[derive(Clone, Copy)]
pub enum Index {
    Primary,
    Named(&'static CStr),
}

/// A bound on a column of an index.
#[derive(Clone, Copy)]
pub enum ScanBound<'a> {
    Equal(&'a dyn ToSql),
    AtLeast(&'a dyn ToSql),
    Above(&'a dyn ToSql),
    AtMost(&'a dyn ToSql),
    Between(&'a dyn ToSql, &'a dyn ToSql),
}

/// An entry of an index. Its row may be one that the snapshot does not see.
pub struct Entry(pg_sys::IndexScanDesc);

pub const NEXT: Result<ControlFlow<()>> = Ok(ControlFlow::Continue(()));
pub const STOP: Result<ControlFlow<()>> = Ok(ControlFlow::Break(()));

pub fn stop_if(is_done: bool) -> Result<ControlFlow<()>> {
    if is_done { STOP } else { NEXT }
}

/// What `scan_filtered` does with an index entry.
pub enum EntryAction {
    Visit,
    Skip,
    Stop,
}

impl<C: Column> Table<C> {
    /// Visits, in the index's order, the rows within `bounds` on its leading columns.
    pub fn scan(
        &self,
        index: Index,
        bounds: &[ScanBound],
        visit: impl FnMut(&Row<C>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.with_index(index, |index| self.scan_index(index, bounds, None, visit))
    }

    /// As `scan`, but skips the entries that `filter` rejects without reading their rows.
    pub fn scan_filtered(
        &self,
        index: Index,
        bounds: &[ScanBound],
        mut filter: impl FnMut(&Entry) -> EntryAction,
        visit: impl FnMut(&Row<C>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.with_index(index, |index| {
            self.scan_index(index, bounds, Some(&mut filter), visit)
        })
    }

    pub fn find_first<T>(
        &self,
        index: Index,
        bounds: &[ScanBound],
        read: impl Fn(&Row<C>) -> T,
    ) -> Result<Option<T>> {
        let mut found = None;
        self.scan(index, bounds, |row| {
            found = Some(read(row));
            STOP
        })?;
        Ok(found)
    }

    /// Visits the rows whose column `id`, the first of `index`, is in `ids`. `STOP` continues with
    /// the next id. Consecutive ids share one scan.
    pub fn find_by_ids<Id: Copy + Into<i64> + From<i64>>(
        &self,
        (index, id): (Index, C),
        ids: impl IntoIterator<Item = Id>,
        mut visit: impl FnMut(Id, &Row<C>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut ids: Vec<i64> = ids.into_iter().map(Id::into).collect();
        ids.sort_unstable();
        ids.dedup();
        self.with_index(index, |index| {
            for id_range in ids.chunk_by(|id, next| id + 1 == *next) {
                let (mut from, last) = (Some(id_range[0]), id_range[id_range.len() - 1]);
                while let Some(first) = from.take() {
                    self.scan_index(index, &[ScanBound::Between(&first, &last)], None, |row| {
                        let id: i64 = row.get(id);
                        let flow = visit(id.into(), row)?;
                        from = (flow.is_break() && id < last).then(|| id + 1);
                        Ok(flow)
                    })?;
                }
            }
            Ok(())
        })
    }

    fn with_index(&self, index: Index, body: impl FnOnce(Relation) -> Result<()>) -> Result<()> {
        let build_error = || match index {
            Index::Primary => build_missing_error("primary key of", C::TABLE),
            Index::Named(name) => build_missing_error("index", name),
        };
        let oid = self.find_index_oid(index).ok_or_else(build_error)?;
        // SAFETY: the index is checked to be a B-tree on this table, and is open while `body` runs.
        unsafe {
            let opened = pg_sys::index_open(oid, pg_sys::AccessShareLock as c_int);
            let form = &*(*opened).rd_index;
            let is_btree = (*(*opened).rd_rel).relam == pg_sys::BTREE_AM_OID;
            if is_btree && form.indisvalid && form.indrelid == (*self.relation).rd_id {
                body(opened)?;
            } else if self.find_index_oid(index) != Some(oid) {
                // REINDEX CONCURRENTLY replaced the index before the lock was acquired.
                self.with_index(index, body)?;
            } else {
                return Err(build_error());
            }
            pg_sys::index_close(opened, pg_sys::NoLock as c_int);
        }
        Ok(())
    }

    fn find_index_oid(&self, index: Index) -> Option<Oid> {
        match index {
            Index::Named(name) => catalog::find_relation(C::SCHEMA, name),
            // SAFETY: the table is open, and listing its indexes also notes its primary key.
            Index::Primary => unsafe {
                pg_sys::list_free(pg_sys::RelationGetIndexList(self.relation));
                catalog::to_valid_oid((*self.relation).rd_pkindex)
            },
        }
    }

    fn scan_index(
        &self,
        index: Relation,
        bounds: &[ScanBound],
        mut filter: Option<&mut dyn FnMut(&Entry) -> EntryAction>,
        mut visit: impl FnMut(&Row<C>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        // SAFETY: `with_index` has checked the index. An entry or a row is borrowed only until the
        // scan advances, and under an MVCC snapshot an entry has at most one row.
        unsafe {
            let mut keys = build_scan_keys(index, bounds);
            let (count, snapshot) = (keys.len() as c_int, pg_sys::GetActiveSnapshot());
            let scan = pg_sys::index_beginscan(
                self.relation,
                index,
                snapshot,
                #[cfg(feature = "pg18")]
                null_mut(),
                count,
                0,
            );
            (*scan).xs_want_itup = filter.is_some();
            pg_sys::index_rescan(scan, keys.as_mut_ptr(), count, null_mut(), 0);
            let slot = pg_sys::table_slot_create(self.relation, null_mut());
            let forward = pg_sys::ScanDirection::ForwardScanDirection;
            while !pg_sys::index_getnext_tid(scan, forward).is_null() {
                match filter
                    .as_mut()
                    .map_or(EntryAction::Visit, |filter| filter(&Entry(scan)))
                {
                    EntryAction::Visit if pg_sys::index_fetch_heap(scan, slot) => {
                        if visit(&Row::new(self, slot))?.is_break() {
                            break;
                        }
                    }
                    EntryAction::Visit | EntryAction::Skip => {}
                    EntryAction::Stop => break,
                }
            }
            pg_sys::ExecDropSingleTupleTableSlot(slot);
            pg_sys::index_endscan(scan);
        }
        Ok(())
    }
}

/// # Safety
/// The index must be an open B-tree.
unsafe fn build_scan_keys(index: Relation, bounds: &[ScanBound]) -> Vec<ScanKeyData> {
    let mut keys = Vec::new();
    // SAFETY: the index is checked to have the column, and the column to have the value's type.
    let mut add = |offset: usize, strategy: u32, value: &dyn ToSql| unsafe {
        assert!(offset < (*(*index).rd_index).indnkeyatts as usize);
        let (family, type_oid) = (*(*index).rd_opfamily.add(offset), value.get_type_oid());
        assert_eq!(type_oid, *(*index).rd_opcintype.add(offset));
        let operator = pg_sys::get_opfamily_member(family, type_oid, type_oid, strategy as i16);
        let mut key = ScanKeyData::default();
        pg_sys::ScanKeyEntryInitialize(
            &mut key,
            0,
            offset as i16 + 1,
            strategy as u16,
            type_oid,
            *(*index).rd_indcollation.add(offset),
            pg_sys::get_opcode(operator),
            value.to_datum().expect("a bound is not null"),
        );
        keys.push(key);
    };
    for (offset, bound) in bounds.iter().enumerate() {
        match *bound {
            ScanBound::Equal(value) => add(offset, pg_sys::BTEqualStrategyNumber, value),
            ScanBound::AtLeast(value) => add(offset, pg_sys::BTGreaterEqualStrategyNumber, value),
            ScanBound::Above(value) => add(offset, pg_sys::BTGreaterStrategyNumber, value),
            ScanBound::AtMost(value) => add(offset, pg_sys::BTLessEqualStrategyNumber, value),
            ScanBound::Between(low, high) => {
                add(offset, pg_sys::BTGreaterEqualStrategyNumber, low);
                add(offset, pg_sys::BTLessEqualStrategyNumber, high);
            }
        }
    }
    keys
}

impl Entry {
    /// Returns the index's last column, which must be a `bigint`.
    pub fn get_id(&self) -> i64 {
        const MAX_COLUMNS: usize = pg_sys::INDEX_MAX_KEYS as usize;
        let (mut datums, mut nulls) = ([Datum::null(); MAX_COLUMNS], [true; MAX_COLUMNS]);
        // SAFETY: the scan was asked to keep its entries, and the arrays can hold any.
        unsafe {
            let (tuple, descriptor) = ((*self.0).xs_itup, (*self.0).xs_itupdesc);
            pg_sys::index_deform_tuple(tuple, descriptor, datums.as_mut_ptr(), nulls.as_mut_ptr());
            let count = (*descriptor).natts;
            let (last, type_oid) = (count as usize - 1, pg_sys::SPI_gettypeid(descriptor, count));
            Value::new(datums[last], nulls[last], type_oid).read()
        }
    }
}

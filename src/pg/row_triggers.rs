//! Firing AFTER ROW triggers for rows that are written without SQL.
//!
//! Tools that rebuild a table online, such as pg_repack, capture changes with such a trigger. A write
//! that it missed would be undone when the tables are swapped.

use std::ptr::null_mut;

use pgrx::pg_sys::{self, HeapTuple, ItemPointerData, Relation};

use super::library::FunctionLibrary;
use super::{Result, catalog, raw};

/// The triggers of one table, for one statement. Does nothing if the table has none.
pub(super) struct AfterRowTriggers(Option<Target>);

#[derive(Clone, Copy)]
struct Target {
    state: *mut pg_sys::EState,
    relation: *mut pg_sys::ResultRelInfo,
    slot: *mut pg_sys::TupleTableSlot,
}

impl AfterRowTriggers {
    /// # Safety
    /// `relation` must stay open until `fire` has been called or the transaction has aborted.
    pub unsafe fn open(relation: Relation) -> Self {
        // SAFETY: the result relation has its own copy of the triggers, in the new state's memory.
        unsafe {
            let has_triggers = (*relation).trigdesc.as_ref().is_some_and(|list| {
                list.trig_insert_after_row
                    || list.trig_update_after_row
                    || list.trig_delete_after_row
            });
            if !has_triggers {
                return Self(None);
            }
            let state = pg_sys::CreateExecutorState();
            let memory = pg_sys::MemoryContextSwitchTo((*state).es_query_cxt);
            let info = pg_sys::palloc0(size_of::<pg_sys::ResultRelInfo>()).cast();
            pg_sys::InitResultRelInfo(info, relation, 0, null_mut(), 0);
            let list = &*(*info).ri_TrigDesc;
            for trigger in std::slice::from_raw_parts_mut(list.triggers, list.numtriggers as usize)
            {
                // Foreign keys and other roles' code must not affect the write, and this library's
                // triggers are only for writes through SQL.
                let owner = catalog::Function::find_by_oid(trigger.tgfoid).owner;
                if trigger.tgisinternal
                    || !catalog::is_superuser(owner)
                    || FunctionLibrary::is_own_function(trigger.tgfoid)
                {
                    trigger.tgenabled = pg_sys::TRIGGER_DISABLED as _;
                }
            }
            let kind = &raw const pg_sys::TTSOpsHeapTuple;
            let slot = pg_sys::ExecInitExtraTupleSlot(state, (*relation).rd_att, kind);
            pg_sys::MemoryContextSwitchTo(memory);
            pg_sys::AfterTriggerBeginQuery();
            Self(Some(Target {
                state,
                relation: info,
                slot,
            }))
        }
    }

    /// # Safety
    /// `tuple` must have just been inserted into the table.
    pub unsafe fn queue_insert(&self, tuple: HeapTuple) {
        if let Some(Target {
            state,
            relation,
            slot,
        }) = self.0
        {
            // SAFETY: the event keeps only the tuple's id.
            unsafe {
                pg_sys::ExecStoreHeapTuple(tuple, slot, false);
                pg_sys::ExecARInsertTriggers(state, relation, slot, null_mut(), null_mut());
            }
        }
    }

    /// # Safety
    /// `tuple` must have just replaced the row version at `old`.
    pub unsafe fn queue_update(&self, mut old: ItemPointerData, tuple: HeapTuple) {
        if let Some(Target {
            state,
            relation,
            slot,
        }) = self.0
        {
            // SAFETY: the event keeps only the ids of the two versions.
            unsafe {
                pg_sys::ExecStoreHeapTuple(tuple, slot, false);
                pg_sys::ExecARUpdateTriggers(
                    state,
                    relation,
                    null_mut(),
                    null_mut(),
                    &mut old,
                    null_mut(),
                    slot,
                    null_mut(),
                    null_mut(),
                    false,
                );
            }
        }
    }

    pub fn queue_delete(&self, mut old: ItemPointerData) {
        if let Some(Target {
            state, relation, ..
        }) = self.0
        {
            // SAFETY: raises an error if there is no row version at `old`.
            unsafe {
                pg_sys::ExecARDeleteTriggers(
                    state,
                    relation,
                    &mut old,
                    null_mut(),
                    null_mut(),
                    false,
                )
            }
        }
    }

    /// Fires the queued events, even in a READ ONLY transaction. Must be called once, last.
    pub fn fire(&self) -> Result<()> {
        let Some(Target { state, .. }) = self.0 else {
            return Ok(());
        };
        // SAFETY: ends the query level that `open` began, then frees all that belongs to the state.
        unsafe {
            let was_read_only = (&raw mut pg_sys::XactReadOnly).replace(false);
            let result = raw::AfterTriggerEndQuery(state);
            pg_sys::XactReadOnly = was_read_only;
            result?;
            pg_sys::ExecResetTupleTable((*state).es_tupleTable, false);
            pg_sys::ExecCloseResultRelations(state);
            pg_sys::FreeExecutorState(state);
        }
        Ok(())
    }
}

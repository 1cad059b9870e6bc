//! The arguments and result of a trigger function.

use std::ffi::{CStr, c_int};

use pgrx::pg_sys;

use super::datum::{ToSql, split_nulls};
use super::fmgr::{FunctionCall, ReturnValue};
use super::row::Row;
use super::{Error, Oid, Result, SqlState, Text};

pub struct Trigger<'a> {
    call: &'a FunctionCall,
    pub table: Oid,
    /// The name of the trigger.
    pub name: String,
    /// The schema of `table`.
    pub schema_name: String,
    pub is_insert: bool,
    pub old: Option<Row<'a>>,
    pub new: Option<Row<'a>>,
}

impl<'a> Trigger<'a> {
    /// Returns an error unless the function was called as a trigger.
    pub fn from_call(call: &'a FunctionCall) -> Result<Self> {
        if !call.has_context(pg_sys::NodeTag::T_TriggerData) {
            let message = "this function is only for pg_chime's own triggers";
            return Err(Error::new(
                SqlState::ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
                message,
            ));
        }
        // SAFETY: the context is a `TriggerData`, which is valid during the call. Its table is open,
        // so the table's schema exists.
        unsafe {
            let data = &*(*call.info).context.cast::<pg_sys::TriggerData>();
            let relation = &*data.tg_relation;
            let to_row = |tuple: pg_sys::HeapTuple| {
                (!tuple.is_null()).then(|| Row::new(tuple, relation.rd_att))
            };
            let to_string = |name| Text::from(CStr::from_ptr(name)).into_string();
            let is_insert =
                data.tg_event & pg_sys::TRIGGER_EVENT_OPMASK == pg_sys::TRIGGER_EVENT_INSERT;
            let (old, new) = match is_insert {
                true => (None, to_row(data.tg_trigtuple)),
                false => (to_row(data.tg_trigtuple), to_row(data.tg_newtuple)),
            };
            Ok(Self {
                call,
                table: relation.rd_id,
                name: to_string((*data.tg_trigger).tgname),
                schema_name: to_string(pg_sys::get_namespace_name((*relation.rd_rel).relnamespace)),
                is_insert,
                old,
                new,
            })
        }
    }

    /// Returns the new row with the columns in `changes` replaced, as a BEFORE trigger's result.
    pub fn build_new_row(&self, changes: &[(&CStr, &dyn ToSql)]) -> ReturnValue<'a> {
        let Some(row) = &self.new else {
            return ReturnValue::NULL;
        };
        let mut numbers: Vec<c_int> = changes
            .iter()
            .map(|(name, _)| row.get_column_number(name))
            .collect();
        let (mut datums, mut nulls) =
            split_nulls(changes.iter().map(|(_, value)| value.to_datum()));
        // SAFETY: the three arrays have the same length, and each value has its column's type.
        self.call.build_result(|| unsafe {
            for (&number, (name, value)) in numbers.iter().zip(changes) {
                let column_type = pg_sys::SPI_gettypeid(row.descriptor, number);
                assert_eq!(
                    column_type,
                    value.get_type_oid(),
                    "column {name:?} has an unexpected type"
                );
            }
            pg_sys::heap_modify_tuple_by_cols(
                row.tuple,
                row.descriptor,
                numbers.len() as c_int,
                numbers.as_mut_ptr(),
                datums.as_mut_ptr(),
                nulls.as_mut_ptr(),
            )
            .into()
        })
    }
}

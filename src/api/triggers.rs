//! The extension's trigger functions. Every change to a job passes through them.

use crate::pg::fmgr::{FunctionCall, ReturnValue};
use crate::pg::trigger::Trigger;
use crate::pg::{Error, Result, SqlState};
use crate::service::{job_changes, job_validation, table_guard};
use crate::store::installation::{SCHEMA, TRIGGER_PREFIX};

/// Decodes `call`, and rejects a trigger that a user has created with one of these functions.
fn read_trigger(call: &FunctionCall) -> Result<Trigger<'_>> {
    let trigger = Trigger::from_call(call)?;
    match trigger.schema_name.as_bytes() == SCHEMA.to_bytes()
        && trigger.name.starts_with(TRIGGER_PREFIX)
    {
        true => Ok(trigger),
        false => Err(Error::new(
            SqlState::ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
            "this function is only for pg_chime's own triggers",
        )),
    }
}

pub fn prepare_job(call: &FunctionCall) -> Result<ReturnValue<'_>> {
    let trigger = read_trigger(call)?;
    let Some(new) = &trigger.new else {
        return Ok(ReturnValue::NULL);
    };
    Ok(
        match job_validation::prepare_job_row(trigger.old.as_ref(), new)? {
            None => trigger.build_new_row(&[]),
            Some(columns) => trigger.build_new_row(&[
                (c"active", &columns.active),
                (c"paused_reason", &columns.paused_reason),
                (c"scheduled_at", &columns.scheduled_at),
                (c"armed_at", &columns.armed_at),
                (c"times", &columns.times),
                (c"listens", &columns.listens),
                (c"elsewhere", &columns.is_remote),
            ]),
        },
    )
}

pub fn report_job(call: &FunctionCall) -> Result<ReturnValue<'_>> {
    let trigger = read_trigger(call)?;
    job_changes::report_job_row(trigger.old.as_ref(), trigger.new.as_ref())?;
    Ok(ReturnValue::NULL)
}

pub fn guard_table(call: &FunctionCall) -> Result<ReturnValue<'_>> {
    let trigger = read_trigger(call)?;
    table_guard::check_direct_write(trigger.table, trigger.is_insert)?;
    Ok(ReturnValue::NULL)
}

pub fn follow_ids(call: &FunctionCall) -> Result<ReturnValue<'_>> {
    let trigger = read_trigger(call)?;
    if let Some(runid) = trigger.new.as_ref().and_then(|row| row.get(c"runid")) {
        table_guard::follow_inserted_runid(runid)?;
    }
    Ok(trigger.build_new_row(&[]))
}

//! The functions that concern the whole database.

use crate::pg::Result;
use crate::pg::fmgr::{FunctionCall, ReturnValue};
use crate::service::authorization::{get_calling_role, run_for_caller};
use crate::service::{adoption, health, roles};
use crate::store::installation::Installation;

pub fn check_health(call: &FunctionCall) -> Result<ReturnValue<'_>> {
    let checks = health::check_health()?;
    let mut append_row = call.begin_set();
    for (name, result) in checks {
        append_row(&[
            &name,
            &result.is_ok(),
            &result.unwrap_or_else(|detail| detail),
        ]);
    }
    Ok(ReturnValue::NULL)
}

pub fn adopt_database(_call: &FunctionCall) -> Result<()> {
    run_for_caller(adoption::adopt_database)
}

pub fn is_held(_call: &FunctionCall) -> Result<bool> {
    Ok(adoption::read_hold_reason(&Installation::open()?)?.is_some())
}

pub fn is_name_reused(_call: &FunctionCall) -> Result<bool> {
    roles::is_name_reused(&get_calling_role()?)
}

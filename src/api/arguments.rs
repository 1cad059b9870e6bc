//! Reading arguments that have a size limit.

use crate::model::limits::Limit;
use crate::model::options::build_empty_options;
use crate::pg::fmgr::FunctionCall;
use crate::pg::value::FromValue;
use crate::pg::{Json, Result};
use crate::service::jobs::JobRef;

/// Reads the argument at `index`, called `name`. It is an error if it is null or exceeds `limit`.
pub fn read_required<T: FromValue>(
    call: &FunctionCall,
    index: usize,
    name: &str,
    limit: Limit,
) -> Result<T> {
    limit
        .check(name, call.get_argument(index))?
        .read_required(name)
}

/// As `read_required`, for an argument that may be null.
pub fn read_optional<T: FromValue>(
    call: &FunctionCall,
    index: usize,
    name: &str,
    limit: Limit,
) -> Result<Option<T>> {
    Ok(limit.check(name, call.get_argument(index))?.read())
}

/// Reads the options at `index`. Null stands for none.
pub fn read_options(call: &FunctionCall, index: usize) -> Result<Json> {
    Ok(read_optional(call, index, "options", Limit::Options)?.unwrap_or_else(build_empty_options))
}

/// Reads the first argument of a function that is overloaded for a job's name and its id.
pub fn read_job_ref(call: &FunctionCall) -> Result<JobRef> {
    match call.get_argument(0).is_text() {
        true => read_required(call, 0, "job_name", Limit::StoredName).map(JobRef::Name),
        false => call.read_required(0, "job_id").map(JobRef::Id),
    }
}

//! The functions that start, stop and wait for single runs.

use chime_core::RunId;

use super::arguments::{read_job_ref, read_optional, read_options, read_required};
use crate::model::current_run;
use crate::model::limits::{Limit, MAX_PAYLOAD_BYTES, check_size};
use crate::pg::fmgr::{FunctionCall, ReturnValue};
use crate::pg::{Error, Json, Result, SqlState};
use crate::service::authorization::run_for_caller;
use crate::service::run_status;
use crate::service::runs::{self, Submission};

pub fn run_job_now(call: &FunctionCall) -> Result<RunId> {
    run_for_caller(|caller| runs::run_job_now(caller, &read_job_ref(call)?))
}

pub fn submit_run(call: &FunctionCall) -> Result<RunId> {
    let submission = Submission::parse(
        read_required(call, 0, "command", Limit::Command)?,
        read_options(call, 1)?,
    )?;
    run_for_caller(|caller| runs::submit_run(caller, submission))
}

pub fn emit_event(call: &FunctionCall) -> Result<i32> {
    let event: String = read_required(call, 0, "event", Limit::Name)?;
    let payload_text: Option<Json> = read_optional(call, 1, "payload", Limit::Payload)?;
    check_size(
        "payload",
        payload_text.map_or(0, |json| json.0.len()),
        MAX_PAYLOAD_BYTES,
    )?;
    let payload = call.read_optional(1);
    let run_count = run_for_caller(|caller| runs::emit_event(caller, &event, payload))?;
    Ok(i32::try_from(run_count).unwrap_or(i32::MAX))
}

pub fn cancel_run(call: &FunctionCall) -> Result<bool> {
    let runid = call.read_required(0, "runid")?;
    run_for_caller(|caller| runs::cancel_run(caller, runid))
}

pub fn retry_run(call: &FunctionCall) -> Result<RunId> {
    let runid = call.read_required(0, "runid")?;
    run_for_caller(|caller| runs::retry_run(caller, runid))
}

pub fn get_current_run(call: &FunctionCall) -> Result<ReturnValue<'_>> {
    Ok(
        current_run::get_current_run().map_or(ReturnValue::NULL, |run| {
            call.build_row(&[
                &run.runid,
                &run.first_runid,
                &run.jobid,
                &run.scheduled_time,
                &run.attempt,
                &run.payload,
            ])
        }),
    )
}

pub fn wait_for_run(call: &FunctionCall) -> Result<()> {
    let (runid, timeout) = (call.read_required(0, "runid")?, call.read_optional(1));
    if current_run::get_current_run().is_some() {
        return Err(Error::new(SqlState::ERRCODE_INVALID_TRANSACTION_STATE, "cron.wait cannot be called inside a job")
            .with_hint("It would hold a worker that the other run may need. Use a schedule \"after\" this job."));
    }
    call.with_transaction_control(|transaction| run_status::wait_for_run(transaction, runid, timeout))?.ok_or_else(|| {
        Error::new(SqlState::ERRCODE_ACTIVE_SQL_TRANSACTION, "cron.wait cannot run inside a transaction block")
            .with_hint("A run starts only once it is committed. Send CALL cron.wait(...) as a statement of its own, with autocommit on.")
    })
}

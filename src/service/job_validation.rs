//! The BEFORE trigger on `cron.job`: validating a row and computing its derived columns.

use chime_core::{JobId, Timestamp};

use super::authorization::{check_superuser, get_calling_role};
use super::job_row::{RowChange, read_job_text};
use super::table_guard::{is_restoring, should_advance_sequence};
use crate::model::current_run::get_current_local_run;
use crate::model::job_definition::{JobText, ParsedJob};
use crate::model::limits::{Limit, MAX_NAME_BYTES, check_size};
use crate::model::options::validate_new_options;
use crate::model::topic::Topic;
use crate::pg::catalog::Role;
use crate::pg::row::Row;
use crate::pg::value::MAX_VALUE_BYTES;
use crate::pg::{self, Error, Json, Result, Text, process, security_context};
use crate::store::installation::Installation;
use crate::store::job_state;
use crate::{clock, guc, log};

/// The columns that the trigger sets.
pub struct DerivedColumns {
    pub active: Option<bool>,
    pub paused_reason: Option<String>,
    pub scheduled_at: Timestamp,
    pub armed_at: Timestamp,
    pub times: Option<Json>,
    pub listens: Option<Vec<String>>,
    pub is_remote: bool,
}

/// Returns `None` if the row is to be stored as it is.
pub fn prepare_job_row<'a>(
    old: Option<&'a Row<'a>>,
    new: &'a Row<'a>,
) -> Result<Option<DerivedColumns>> {
    let change = RowChange { old, new };
    if let (None, Some(jobid)) = (old, new.get::<Option<JobId>>(c"jobid"))
        && should_advance_sequence()?
    {
        Installation::open()?.advance_jobid_sequence(jobid)?;
    }
    if process::is_replication_worker() {
        return Ok(None);
    }
    let is_restored = old.is_none() && is_restoring();
    if !(is_restored && get_calling_role()?.is_superuser) {
        check_column_sizes(change)?;
    }
    let Some(text) = read_job_text(new) else {
        return Ok(None);
    };
    check_writer(change)?;
    derive_columns(change, text, is_restored).map(Some)
}

fn derive_columns(
    change: RowChange,
    mut text: JobText,
    is_restored: bool,
) -> Result<DerivedColumns> {
    let now = clock::now();
    let has_new_schedule = !is_restored && change.has_changed::<String>(c"schedule");
    let is_redefined = has_new_schedule || (!is_restored && change.has_changed::<Json>(c"options"));
    let has_new_owner = !is_restored && change.has_changed::<String>(c"username");
    let is_rescheduled =
        has_new_schedule || (!is_restored && restarts_one_off(change, &text, now)?);
    let is_rearmed = is_rescheduled || is_redefined || has_new_owner || change.is_resumed();

    // Derived columns come from the old row or from a dump, never from what a user wrote.
    let trusted_row = change.old.or(Some(change.new).filter(|_| is_restored));
    let keep_or_reset = |column, is_reset: bool| {
        trusted_row
            .filter(|_| !is_reset)
            .and_then(|row| row.get::<Option<Timestamp>>(column))
            .unwrap_or(now)
    };
    let active: Option<bool> = change.new.get(c"active");
    text.times = trusted_row.and_then(|row| row.get(c"times"));
    let mut columns = DerivedColumns {
        active,
        paused_reason: change
            .new
            .get::<Option<String>>(c"paused_reason")
            .filter(|_| active != Some(true)),
        scheduled_at: keep_or_reset(c"scheduled_at", is_rescheduled),
        armed_at: keep_or_reset(c"armed_at", is_rearmed),
        times: text.times.clone(),
        listens: trusted_row.and_then(|row| row.get(c"listens")),
        is_remote: points_at_other_server(change, is_restored),
    };
    if !is_rearmed && !is_restored {
        return Ok(columns);
    }
    match text.parse() {
        Ok(parsed) => {
            let keys = Vec::from_iter(parsed.list_topics().into_iter().map(Topic::format_key));
            columns.listens = Some(keys).filter(|keys| !keys.is_empty());
            if is_redefined {
                validate_new_definition(&parsed, change)?;
                // `"start_at": "now"` is the start of the transaction, however long ago that was.
                let start = parsed
                    .resolve_start_at()
                    .filter(|start| (clock::get_transaction_start()..now).contains(start));
                columns.armed_at = start.map_or(columns.armed_at, Timestamp::successor);
            }
            columns.times = parsed.times;
        }
        Err(error) if is_restored => {
            let jobid: JobId = change.new.get(c"jobid");
            log::log_warning_with_cause(&format!("cron job {jobid} is restored as paused"), &error);
            (columns.active, columns.paused_reason) =
                (Some(false), Some(error.message.to_string()));
        }
        Err(error) => return Err(error),
    }
    Ok(columns)
}

/// A value that an update keeps passes at any size, since a restore may have loaded it.
fn check_column_sizes(RowChange { old, new }: RowChange) -> Result<()> {
    for (column, name, limit) in [
        (c"schedule", "schedule", Limit::Schedule),
        (c"command", "command", Limit::Command),
        (c"options", "options", Limit::Options),
        (c"jobname", "job name", Limit::Name),
        (c"nodename", "nodename", Limit::Name),
        (c"database", "database", Limit::Name),
        (c"username", "username", Limit::Name),
        (c"paused_reason", "paused_reason", Limit::Options),
    ] {
        let measure = |row: &Row| row.get_value(column).measure(MAX_VALUE_BYTES);
        if let Err(error) = limit.check(name, new.get_value(column))
            && old.is_none_or(|old| measure(old) != measure(new))
        {
            return Err(error);
        }
    }
    Ok(())
}

fn validate_new_definition(parsed: &ParsedJob, RowChange { old, new }: RowChange) -> Result<()> {
    for name in parsed.list_topics().into_iter().filter_map(Topic::get_name) {
        check_size(
            "a name in the schedule or options",
            Text::from(name).0.len(),
            MAX_NAME_BYTES,
        )?;
    }
    let check_applicable = |job: &ParsedJob| job.options.check_applicable_to_job(&job.schedule);
    // An option that a stored job already has does not block its other edits.
    if let Err(cause) = check_applicable(parsed) {
        let stored = old
            .and_then(read_job_text)
            .and_then(|text| text.parse_cached().ok());
        if stored.is_none_or(|stored| check_applicable(&stored).err().as_ref() != Some(&cause)) {
            return Err(Error::invalid_input("options", cause));
        }
    }
    if parsed.options.notify.is_none() && parsed.options.settings.is_empty() {
        return Ok(());
    }
    let owner = new
        .get::<Option<String>>(c"username")
        .and_then(|name| Role::find_by_name(&name));
    let writer = get_calling_role()?;
    // A writer never gets the privileges of another role, even to check a value.
    validate_new_options(
        &parsed.options,
        owner
            .filter(|owner| writer.is_superuser || owner.oid == writer.oid)
            .as_ref(),
    )
}

/// Whether a function is giving a finished job its relative one-off schedule again, with a time that
/// is not past. Such a job runs again, while an unfinished one keeps its time.
fn restarts_one_off(
    RowChange { old, new }: RowChange,
    text: &JobText,
    now: Timestamp,
) -> Result<bool> {
    let is_given_again =
        security_context::is_elevated() && new.get::<Option<Timestamp>>(c"scheduled_at").is_none();
    let Some(old) = old.filter(|_| is_given_again) else {
        return Ok(false);
    };
    let has_future_time = text.parse_cached().is_ok_and(|parsed| {
        parsed.schedule.has_relative_one_off()
            && parsed.with_evaluator(now, None, |evaluator| {
                evaluator.find_next_after(now.predecessor()).is_some()
            })
    });
    let own_runid = get_current_local_run().map(|run| run.runid);
    Ok(has_future_time
        && job_state::is_finished(old.get(c"jobid"), old.get(c"armed_at"), own_runid)?)
}

/// Repeats the check of row security, so that BYPASSRLS is no way to run as another role.
fn check_writer(change: RowChange) -> Result<()> {
    let writer = get_calling_role()?;
    if writer.is_superuser || security_context::is_elevated() {
        return Ok(());
    }
    let is_own = |row: &Row| {
        row.get::<Option<String>>(c"username")
            .is_none_or(|name| name == writer.name)
    };
    let changes_execution = [c"command", c"database", c"username"]
        .iter()
        .any(|column| change.has_changed::<Text>(column));
    match !changes_execution || (is_own(change.new) && change.old.is_none_or(is_own)) {
        true => Ok(()),
        false => check_superuser(&writer, "create a job for another role"),
    }
}

/// Decided only when `nodename` or `nodeport` is set, so that a later change of port breaks nothing.
fn points_at_other_server(change: RowChange, is_restored: bool) -> bool {
    let read_flag = |row: &Row| row.get::<Option<bool>>(c"elsewhere");
    let host = change
        .new
        .get::<Option<String>>(c"nodename")
        .unwrap_or_default()
        .trim()
        .to_lowercase();
    let is_local_host = ["", "localhost", "127.0.0.1", "::1"].contains(&host.as_str())
        || host.starts_with(['/', '@'])
        || host == guc::get_host().to_lowercase();
    if is_restored {
        return read_flag(change.new).unwrap_or(!is_local_host);
    }
    let was_remote = change.old.and_then(read_flag).unwrap_or(false);
    let has_new_port = change.has_changed::<i32>(c"nodeport");
    if !has_new_port && !change.has_changed::<String>(c"nodename") {
        return was_remote;
    }
    let is_other_port = change.new.get::<Option<i32>>(c"nodeport") != Some(pg::guc::get_port());
    !is_local_host || (is_other_port && (has_new_port || was_remote))
}

//! The SQL-callable functions, by the symbols that the install script names.

use crate::api::{calendars, database, jobs, preview, runs, triggers};
use crate::pg::fmgr::export_functions;
use crate::service::authorization::check_preloaded;

export_functions! {
    prefix "chime_", check check_preloaded;
    "require_preload" => |_| Ok(true),
    "schedule_unnamed" => jobs::schedule_unnamed,
    "schedule_named" => jobs::schedule_named,
    "schedule_with_options" => jobs::schedule_with_options,
    "schedule_in_database" => jobs::schedule_in_database,
    "alter_job" => jobs::alter_job,
    "unschedule" => jobs::unschedule_job,
    "configure" => jobs::configure_job,
    "pause" => jobs::pause_job,
    "resume" => jobs::resume_job,
    "run_now" => runs::run_job_now,
    "submit" => runs::submit_run,
    "cancel" => runs::cancel_run,
    "retry" => runs::retry_run,
    "emit" => runs::emit_event,
    "current_run" => runs::get_current_run,
    "wait" => runs::wait_for_run,
    "next_runs" => preview::list_next_runs,
    "describe" => preview::describe_schedule,
    "upcoming_runs" => preview::list_upcoming_runs,
    "get_timezone" => preview::get_timezone,
    "set_calendar" => calendars::set_calendar,
    "drop_calendar" => calendars::drop_calendar,
    "health" => database::check_health,
    "adopt" => database::adopt_database,
    "is_held" => database::is_held,
    "name_is_reused" => database::is_name_reused,
    "prepare_job" => triggers::prepare_job,
    "report_job" => triggers::report_job,
    "guard_table" => triggers::guard_table,
    "follow_ids" => triggers::follow_ids,
}

//! The `cron.*` settings.

use std::cell::Cell;
use std::ffi::CStr;

use chime_core::DurationMicros;
use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting};

use crate::pg::Text;
use crate::pg::guc::{self, LogLevel, SettingSource, StringHooks, StringSetting, ZoneHook};
use crate::pg::zone::{ServerZone, parse_duration};

/// Keeps the cutoff time of a purge within the range of `timestamptz`.
pub const MAX_RETENTION: DurationMicros = DurationMicros::from_days(1_000 * 365);

static LOG_RUN: GucSetting<bool> = GucSetting::<bool>::new(true);
static LOG_STATEMENT: GucSetting<bool> = GucSetting::<bool>::new(true);
static LAUNCH_ACTIVE_JOBS: GucSetting<bool> = GucSetting::<bool>::new(true);
static ENABLE_SUPERUSER_JOBS: GucSetting<bool> = GucSetting::<bool>::new(true);
static MATCH_DOM_AND_DOW: GucSetting<bool> = GucSetting::<bool>::new(false);
static USE_BACKGROUND_WORKERS: GucSetting<bool> = GucSetting::<bool>::new(false);
static MAX_RUNNING_JOBS: GucSetting<i32> = GucSetting::<i32>::new(32);
static LOG_MIN_MESSAGES: GucSetting<LogLevel> = GucSetting::<LogLevel>::new(LogLevel::WARNING);
static HISTORY_RETENTION: StringSetting = StringSetting::new(Some(c"30 days"));
static TIMEZONE: StringSetting = StringSetting::new(Some(c"GMT"));
static DATABASE_NAME: StringSetting = StringSetting::new(Some(c"postgres"));
static HOST: StringSetting = StringSetting::new(Some(c"localhost"));
#[cfg(feature = "test-clock")]
static TEST_CLOCK_OFFSET: GucSetting<i32> = GucSetting::<i32>::new(0);

thread_local! {
    static DEFAULT_ZONE: Cell<Option<ServerZone>> = const { Cell::new(None) };
    static RETENTION_SOURCE: Cell<SettingSource> = const { Cell::new(SettingSource::Default) };
}

struct TimezoneHook;

impl ZoneHook for TimezoneHook {
    fn assign(zone: ServerZone) {
        DEFAULT_ZONE.set(Some(zone));
    }
}

struct RetentionHooks;

impl StringHooks for RetentionHooks {
    /// Accepts a non-negative interval. A number without a unit is ambiguous, unless it is 0.
    fn check(value: &str) -> Result<(), &'static CStr> {
        let has_unit = value
            .trim()
            .parse::<f64>()
            .map_or(true, |number| number == 0.0);
        let is_valid = has_unit
            && value.is_ascii()
            && parse_duration(value).is_ok_and(|retention| retention >= DurationMicros::ZERO);
        is_valid
            .then_some(())
            .ok_or(c"Give a length of time with its unit, such as '30 days', or 0 to keep all.")
    }

    fn assign(source: SettingSource) {
        RETENTION_SOURCE.set(source);
    }
}

/// Defines every setting. Call it once, while the library is preloaded.
pub fn define_all() {
    const UNUSED: &CStr = c"Accepted for pg_cron's sake; has no effect.";
    let flags = GucFlags::empty();
    let define_bool = |name, setting, description| {
        GucRegistry::define_bool_guc(name, description, c"", setting, GucContext::Sighup, flags);
    };
    let define_int = |name, setting, min, description| {
        let context = GucContext::Sighup;
        GucRegistry::define_int_guc(
            name,
            description,
            c"",
            setting,
            min,
            i32::MAX,
            context,
            flags,
        );
    };
    let define_unused_string = |name, setting| {
        GucRegistry::define_string_guc(name, UNUSED, c"", setting, GucContext::Sighup, flags);
    };

    define_bool(
        c"cron.log_run",
        &LOG_RUN,
        c"Records runs in cron.job_run_details.",
    );
    define_bool(
        c"cron.log_statement",
        &LOG_STATEMENT,
        c"Logs the start and end of each run.",
    );
    define_bool(
        c"cron.launch_active_jobs",
        &LAUNCH_ACTIVE_JOBS,
        c"Runs jobs; off stops them all.",
    );
    define_bool(
        c"cron.enable_superuser_jobs",
        &ENABLE_SUPERUSER_JOBS,
        c"Lets jobs run as a superuser.",
    );
    define_bool(
        c"cron.match_dom_and_dow",
        &MATCH_DOM_AND_DOW,
        c"Makes both day fields of a cron schedule match.",
    );
    define_int(
        c"cron.max_running_jobs",
        &MAX_RUNNING_JOBS,
        0,
        c"Most runs at once.",
    );
    #[cfg(feature = "test-clock")]
    define_int(
        c"cron.test_clock_offset",
        &TEST_CLOCK_OFFSET,
        i32::MIN,
        c"Moves the clock, in seconds.",
    );
    guc::define_zone::<TimezoneHook>(
        c"cron.timezone",
        c"Time zone of jobs that name none.",
        &TIMEZONE,
        GucContext::Sighup,
    );
    guc::define_checked_string::<RetentionHooks>(
        c"cron.history_retention",
        c"How long history is kept; 0 keeps all.",
        &HISTORY_RETENTION,
        GucContext::Suset,
    );
    GucRegistry::define_enum_guc(
        c"cron.log_min_messages",
        c"log_min_messages for the scheduler's own messages.",
        c"",
        &LOG_MIN_MESSAGES,
        GucContext::Sighup,
        flags,
    );
    define_unused_string(c"cron.database_name", &DATABASE_NAME);
    define_unused_string(c"cron.host", &HOST);
    define_bool(
        c"cron.use_background_workers",
        &USE_BACKGROUND_WORKERS,
        UNUSED,
    );
    guc::reserve_prefix(c"cron");
}

fn read_string(setting: &StringSetting) -> String {
    Text(setting.get().unwrap_or_default().into_bytes()).into_string()
}

pub fn should_log_run() -> bool {
    LOG_RUN.get()
}

pub fn should_log_statement() -> bool {
    LOG_STATEMENT.get()
}

/// Whether `cron.log_min_messages` admits messages of level LOG.
pub fn should_log_messages() -> bool {
    LOG_MIN_MESSAGES.get().includes_log()
}

pub fn should_launch_jobs() -> bool {
    LAUNCH_ACTIVE_JOBS.get()
}

pub fn are_superuser_jobs_enabled() -> bool {
    ENABLE_SUPERUSER_JOBS.get()
}

pub fn should_match_dom_and_dow() -> bool {
    MATCH_DOM_AND_DOW.get()
}

pub fn get_max_running_jobs() -> usize {
    MAX_RUNNING_JOBS.get() as usize
}

/// Returns `cron.history_retention`, capped at `MAX_RETENTION`, or `None` if all history is kept.
pub fn get_history_retention() -> Option<DurationMicros> {
    let retention = parse_duration(&read_string(&HISTORY_RETENTION)).ok()?;
    (retention > DurationMicros::ZERO).then(|| retention.min(MAX_RETENTION))
}

/// Whether `ALTER DATABASE` has set `cron.history_retention`.
pub fn is_retention_set_for_database() -> bool {
    RETENTION_SOURCE.get() == SettingSource::Database
}

/// Formats the value and source of `cron.history_retention`. Setting it in any way changes the result.
pub fn format_retention_fingerprint() -> String {
    let source = match RETENTION_SOURCE.get() {
        SettingSource::Default => "default",
        SettingSource::Database => "database",
        SettingSource::Other => "server",
    };
    format!("{} ({source})", read_string(&HISTORY_RETENTION))
}

/// Returns the zone of `cron.timezone`.
pub fn get_default_zone() -> ServerZone {
    DEFAULT_ZONE
        .get()
        .expect("cron.timezone always has a value")
}

pub fn get_host() -> String {
    read_string(&HOST)
}

/// Formats all the settings on which a job's next occurrence depends.
pub fn format_timing_fingerprint() -> String {
    format!(
        "zone={} match_dom_and_dow={}",
        read_string(&TIMEZONE),
        should_match_dom_and_dow()
    )
}

/// Returns `cron.test_clock_offset`, which is zero without the feature `test-clock`.
pub fn get_clock_offset() -> DurationMicros {
    #[cfg(feature = "test-clock")]
    return DurationMicros::from_secs(TEST_CLOCK_OFFSET.get().into());
    #[cfg(not(feature = "test-clock"))]
    DurationMicros::ZERO
}

/// Sets this process's `log_min_messages` to `cron.log_min_messages`.
pub fn apply_log_level() {
    if let Some(name) = LOG_MIN_MESSAGES.get().get_name() {
        guc::override_guc(c"log_min_messages", name);
    }
}

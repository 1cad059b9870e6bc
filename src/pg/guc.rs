//! Defining, reading and changing settings. Settings without hooks need only `pgrx::GucRegistry`.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{NonNull, null};

use pgrx::guc::{GucEnum, GucFlags, GucRegistry, GucSetting};
use pgrx::pg_sys::{self, GucContext, GucSource, config_enum_entry};

use super::error::run_ffi_entry;
use super::zone::ServerZone;
use super::{Result, Text, raw, xact};

pub type StringSetting = GucSetting<Option<CString>>;

/// A value of an enum setting with the choices of `log_min_messages`.
#[derive(Clone, Copy)]
pub struct LogLevel(u32);

const LOG_LEVELS: [(&CStr, u32); 13] = [
    (c"debug5", pg_sys::DEBUG5),
    (c"debug4", pg_sys::DEBUG4),
    (c"debug3", pg_sys::DEBUG3),
    (c"debug2", pg_sys::DEBUG2),
    (c"debug1", pg_sys::DEBUG1),
    (c"debug", pg_sys::DEBUG2),
    (c"info", pg_sys::INFO),
    (c"notice", pg_sys::NOTICE),
    (c"warning", pg_sys::WARNING),
    (c"error", pg_sys::PGERROR),
    (c"log", pg_sys::LOG),
    (c"fatal", pg_sys::FATAL),
    (c"panic", pg_sys::PANIC),
];

/// `LOG_LEVELS` in the server's format, which ends with a null name.
const LOG_LEVEL_ENTRIES: &[config_enum_entry] = &{
    let mut entries = [config_enum_entry {
        name: null(),
        val: 0,
        hidden: false,
    }; LOG_LEVELS.len() + 1];
    let mut index = 0;
    while index < LOG_LEVELS.len() {
        entries[index].name = LOG_LEVELS[index].0.as_ptr();
        entries[index].val = LOG_LEVELS[index].1 as c_int;
        index += 1;
    }
    entries
};

// SAFETY: the entries are static and end with a null name.
unsafe impl GucEnum for LogLevel {
    const CONFIG_ENUM_ENTRY: *const config_enum_entry = LOG_LEVEL_ENTRIES.as_ptr();

    fn from_ordinal(ordinal: i32) -> Self {
        Self(ordinal as u32)
    }

    fn to_ordinal(&self) -> i32 {
        self.0 as i32
    }
}

impl LogLevel {
    pub const WARNING: Self = Self(pg_sys::WARNING);

    pub fn get_name(self) -> Option<&'static CStr> {
        LOG_LEVELS
            .iter()
            .find(|(_, level)| *level == self.0)
            .map(|(name, _)| *name)
    }

    /// Whether this minimum level admits LOG, which ranks between ERROR and FATAL in the server's log.
    pub fn includes_log(self) -> bool {
        self.0 < pg_sys::FATAL
    }
}

/// Where the value of a setting comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SettingSource {
    Default,
    /// `ALTER DATABASE`, or `ALTER ROLE ... IN DATABASE`.
    Database,
    Other,
}

/// The hooks of a string setting. The server passes no context to a hook, so each setting has a type.
pub trait StringHooks {
    /// Returns the DETAIL of the error if `value` is invalid.
    fn check(value: &str) -> std::result::Result<(), &'static CStr>;
    /// Receives the source of each value that takes effect. Must not panic.
    fn assign(source: SettingSource);
}

/// The hook of a time zone setting.
pub trait ZoneHook {
    /// Receives each zone that takes effect. Must not panic.
    fn assign(zone: ServerZone);
}

unsafe extern "C-unwind" {
    fn check_timezone(
        value: *mut *mut c_char,
        extra: *mut *mut c_void,
        source: GucSource::Type,
    ) -> bool;
    static max_logical_replication_workers: c_int;
}

/// Tries POSIX rules first, so `+8` is eight hours west of Greenwich.
unsafe extern "C-unwind" fn assign_zone<H: ZoneHook>(name: *const c_char, extra: *mut c_void) {
    // SAFETY: `pg_tzset` takes any string, and `check_timezone` stores a zone pointer in `extra`.
    let zone = unsafe { NonNull::new(pg_sys::pg_tzset(name)).or(NonNull::new(*extra.cast())) };
    if let Some(zone) = zone {
        H::assign(ServerZone(zone));
    }
}

unsafe extern "C-unwind" fn assign_string<H: StringHooks>(
    _value: *const c_char,
    extra: *mut c_void,
) {
    // SAFETY: `check_string` stores the value's source in `extra`.
    H::assign(match unsafe { *extra.cast::<GucSource::Type>() } {
        GucSource::PGC_S_DEFAULT => SettingSource::Default,
        GucSource::PGC_S_DATABASE | GucSource::PGC_S_DATABASE_USER => SettingSource::Database,
        _ => SettingSource::Other,
    });
}

unsafe extern "C-unwind" fn check_string<H: StringHooks>(
    value: *mut *mut c_char,
    extra: *mut *mut c_void,
    source: GucSource::Type,
) -> bool {
    // SAFETY: this frame owns nothing, a setting with a default is a C string, the server only reads
    // the static detail, and `extra` comes from the allocator that the server frees it with.
    unsafe {
        let result = run_ffi_entry(|| Ok(H::check(&CStr::from_ptr(*value).to_string_lossy())));
        if let Err(detail) = result {
            pg_sys::GUC_check_errdetail_string = detail.as_ptr().cast_mut();
            return false;
        }
        #[cfg(feature = "pg15")]
        let storage = libc::malloc(size_of_val(&source));
        #[cfg(not(feature = "pg15"))]
        let storage = pg_sys::guc_malloc(pg_sys::LOG as c_int, size_of_val(&source));
        *extra = storage;
        NonNull::new(storage)
            .map(|storage| storage.cast().write(source))
            .is_some()
    }
}

/// Defines a string setting that `H` validates. `setting` must have a default.
pub fn define_checked_string<H: StringHooks>(
    name: &'static CStr,
    description: &'static CStr,
    setting: &'static StringSetting,
    context: pgrx::GucContext,
) {
    define_with_hooks(
        name,
        description,
        setting,
        context,
        (Some(check_string::<H>), Some(assign_string::<H>)),
    );
}

/// Defines a setting that accepts the values of `TimeZone`. `setting` must have a default.
pub fn define_zone<H: ZoneHook>(
    name: &'static CStr,
    description: &'static CStr,
    setting: &'static StringSetting,
    context: pgrx::GucContext,
) {
    define_with_hooks(
        name,
        description,
        setting,
        context,
        (Some(check_timezone), Some(assign_zone::<H>)),
    );
}

fn define_with_hooks(
    name: &'static CStr,
    description: &'static CStr,
    setting: &'static StringSetting,
    context: pgrx::GucContext,
    (check, assign): (pg_sys::GucStringCheckHook, pg_sys::GucStringAssignHook),
) {
    assert!(setting.get().is_some(), "setting {name:?} has no default");
    // SAFETY: the value is never null, and `assign` reads what `check` stores in `extra`.
    unsafe {
        GucRegistry::define_string_guc_with_hooks(
            name,
            description,
            c"",
            setting,
            context,
            GucFlags::empty(),
            check,
            assign,
            None,
        );
    }
}

/// Makes the server reject undefined settings whose names start with `prefix` and a dot.
pub fn reserve_prefix(prefix: &CStr) {
    // SAFETY: the string is copied.
    unsafe { pg_sys::MarkGUCPrefixReserved(prefix.as_ptr()) }
}

pub fn get_port() -> i32 {
    // SAFETY: reads a global.
    unsafe { pg_sys::PostPortNumber }
}

pub fn get_max_worker_processes() -> usize {
    // SAFETY: reads a global.
    unsafe { pg_sys::max_worker_processes as usize }
}

pub(super) fn has_replication_launcher() -> bool {
    // SAFETY: reads a global.
    unsafe { max_logical_replication_workers > 0 }
}

/// Whether the session has the two settings that every dump begins with.
pub fn looks_like_restore() -> bool {
    // SAFETY: reads globals.
    unsafe { !pg_sys::check_function_bodies && !pg_sys::row_security }
}

/// Sets `name` to a `value` that RESET restores and that no role or database default overrides.
/// Does nothing if this server version lacks the setting.
pub fn override_guc(name: &CStr, value: &CStr) {
    // SAFETY: both strings are copied.
    unsafe {
        if !pg_sys::GetConfigOption(name.as_ptr(), true, false).is_null() {
            let (context, source) = (GucContext::PGC_SUSET, GucSource::PGC_S_OVERRIDE);
            pg_sys::SetConfigOption(name.as_ptr(), value.as_ptr(), context, source);
        }
    }
}

/// Sets `name` for the session, as SET does, with the privileges of the current user.
pub fn set_for_session(name: &Text, value: &Text) -> Result<()> {
    set_option(name, value, GucSource::PGC_S_SESSION)
}

/// Checks that the current user could set `name` to `value`, as ALTER ROLE does, and changes nothing.
pub fn check_value(name: &Text, value: &Text) -> Result<()> {
    // SAFETY: a lookup by a C string.
    let exists =
        !unsafe { pg_sys::GetConfigOption(name.to_c_string().as_ptr(), true, false) }.is_null();
    // Checking a custom setting would define it in this session.
    match !exists && name.0.contains(&b'.') {
        true => Ok(()),
        false => set_option(name, value, GucSource::PGC_S_TEST),
    }
}

fn set_option(name: &Text, value: &Text, source: GucSource::Type) -> Result<()> {
    xact::assert_in_transaction();
    let (name, value) = (name.to_c_string(), value.to_c_string());
    let (action, level) = (pg_sys::GucAction::GUC_ACTION_SET, pg_sys::PGERROR as c_int);
    let change = source != GucSource::PGC_S_TEST;
    // SAFETY: in a transaction; both strings are copied.
    unsafe {
        let context = if pg_sys::superuser() {
            GucContext::PGC_SUSET
        } else {
            GucContext::PGC_USERSET
        };
        raw::set_config_option(
            name.as_ptr(),
            value.as_ptr(),
            context,
            source,
            action,
            change,
            level,
            false,
        )
    }
    .map(drop)
}

pub fn is_reload_pending() -> bool {
    // SAFETY: the flag is set by a signal handler, hence the volatile read.
    unsafe { (&raw const pg_sys::ConfigReloadPending).read_volatile() != 0 }
}

/// Reloads the configuration files if SIGHUP has been received, and returns whether it has.
pub fn reload_if_pending() -> bool {
    let is_pending = is_reload_pending();
    if is_pending {
        reload();
    }
    is_pending
}

pub fn reload() {
    // SAFETY: between transactions, as in any backend.
    unsafe {
        (&raw mut pg_sys::ConfigReloadPending).write_volatile(0);
        pg_sys::ProcessConfigFile(GucContext::PGC_SIGHUP);
    }
}

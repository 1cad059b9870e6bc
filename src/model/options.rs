//! Parsing and validating the options of a job or a submitted run.

use std::cell::RefCell;
use std::rc::Rc;

use chime_core::{MAX_CHANNEL_BYTES, Options};

use super::cache::ParseCache;
use super::literals::LiteralResolver;
use crate::pg::catalog::Role;
use crate::pg::zone::ServerZone;
use crate::pg::{self, Error, Json, Result, SqlState, Text, security_context};

pub fn build_empty_options() -> Json {
    Json("{}".to_owned())
}

pub(super) fn parse_options(json: &Json, resolver: &mut LiteralResolver) -> Result<Options> {
    Options::parse(&json.0, resolver).map_err(|cause| Error::invalid_input("options", cause))
}

/// Parses the options that govern a run. The times in `start_at` and `end_at` are not resolved.
pub fn parse_run_options(json: &Json) -> Result<Rc<Options>> {
    thread_local!(static CACHE: RefCell<ParseCache<Json, Options>> = RefCell::default());
    let parse = || parse_options(json, &mut LiteralResolver::default());
    CACHE.with_borrow_mut(|cache| cache.get_or_parse(json, json.0.len(), parse))
}

/// As `parse_run_options`, for a queued run, which stored options that no longer parse must not block.
pub fn parse_run_options_or_default(json: &Json) -> Rc<Options> {
    parse_run_options(json).unwrap_or_default()
}

fn invalid_options_error(cause: &str) -> Error {
    Error::new(
        SqlState::ERRCODE_INVALID_PARAMETER_VALUE,
        format!("invalid options: {cause}"),
    )
}

/// Returns the zone that `options` name, if any.
pub(super) fn resolve_zone(options: &Options) -> Result<Option<ServerZone>> {
    let Some(name) = options.timezone.as_deref().map(str::trim) else {
        return Ok(None);
    };
    ServerZone::find_by_name(name).map(Some).ok_or_else(|| {
        let hint = if name.contains(['+', '-']) && name.contains(|c: char| c.is_ascii_digit()) {
            "POSIX reads UTC+8 as eight hours west of Greenwich, the opposite of ISO 8601. \
             Use a name from pg_timezone_names, such as Asia/Shanghai."
        } else {
            "Use a name from pg_timezone_names, such as Europe/Berlin."
        };
        invalid_options_error(&format!("timezone \"{name}\" is not recognized")).with_hint(hint)
    })
}

/// Makes the checks of new `options` that need the server, for runs as `role`. Stored options are not
/// checked again, so that they keep loading.
pub fn validate_new_options(options: &Options, role: Option<&Role>) -> Result<()> {
    if options
        .notify
        .as_deref()
        .is_some_and(|channel| !is_valid_channel(channel))
    {
        let cause =
            format!("option \"notify\" must be a channel name of 1 to {MAX_CHANNEL_BYTES} bytes");
        return Err(invalid_options_error(&cause));
    }
    for (name, value) in &options.settings {
        let lowercase_name = name.to_ascii_lowercase();
        match (lowercase_name.as_str(), role) {
            ("transaction_isolation" | "transaction_read_only" | "transaction_deferrable", _) => {
                let error = invalid_options_error(&format!(
                    "setting \"{name}\" lasts only for a transaction"
                ));
                return Err(error.with_hint(format!("Set default_{lowercase_name} instead.")));
            }
            // These two depend on the session's user, so only the run can check them.
            ("role" | "session_authorization", _) | (_, None) => {}
            (_, Some(role)) => {
                let (name, value) = (Text::from(name.as_str()), Text::from(value.as_str()));
                security_context::run_as_role(role.oid, || pg::guc::check_value(&name, &value))
                    .map_err(|error| error.with_prefix("invalid options: "))?;
            }
        }
    }
    Ok(())
}

/// Whether `channel` fits NOTIFY's limit in the database's encoding.
pub fn is_valid_channel(channel: &str) -> bool {
    Text::from(channel).0.len() <= MAX_CHANNEL_BYTES
}

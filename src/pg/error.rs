//! Errors as values.
//!
//! pgrx converts a server error to a panic, which loses its CONTEXT, any custom SQLSTATE and text
//! that is not UTF-8. Server functions that can run user code are therefore called through
//! `pg_try`, which preserves all fields. The receiver of an `Err` must abort the (sub)transaction
//! or propagate the error.

use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use chime_core::ValidationError;
pub use pgrx::PgSqlErrorCode as SqlState;
use pgrx::pg_sys::{self, panic::CaughtError};

use super::pg_try::ServerError;
use super::text::Text;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error(Box<Fields>);

#[derive(Clone, Debug, Default)]
pub struct Fields {
    code: c_int,
    pub message: Text,
    pub detail: Option<Text>,
    /// Replaces `detail` in the server's log, as it may show other sessions' queries.
    detail_for_log: Option<Text>,
    pub hint: Option<Text>,
    pub context: Option<Text>,
    /// The error's position in the command, in characters from 1, or 0 if unknown.
    pub position: usize,
    /// The text of an internally generated query and the error's position in it.
    pub inner_query: Option<(Text, usize)>,
    /// The names of the table, constraint and so on, each with its field code in the protocol.
    objects: Vec<(u8, Text)>,
}

impl std::ops::Deref for Error {
    type Target = Fields;

    fn deref(&self) -> &Fields {
        &self.0
    }
}

impl Error {
    pub fn new(state: SqlState, message: impl Into<Text>) -> Self {
        Self(Box::new(Fields {
            code: state as c_int,
            message: message.into(),
            ..Fields::default()
        }))
    }

    pub fn with_sqlstate(sqlstate: &str, message: Text) -> Self {
        let digits = sqlstate.bytes().take(5).enumerate();
        let code = digits.map(|(i, c)| c_int::from(c.wrapping_sub(b'0') & 0x3F) << (6 * i));
        Self(Box::new(Fields {
            code: code.sum(),
            message,
            ..Fields::default()
        }))
    }

    pub fn from_validation_error(message: impl Into<Text>, cause: ValidationError) -> Self {
        let mut error = Self::new(SqlState::ERRCODE_INVALID_PARAMETER_VALUE, message);
        error.0.hint = cause.hint.map(Text::from);
        error.with_detail(cause.detail)
    }

    /// Builds the error `invalid <what>: <cause>`, for input that has no text to quote.
    pub fn invalid_input(what: &str, cause: ValidationError) -> Self {
        let mut reason = cause.detail.trim_end_matches('.').to_owned();
        reason
            .get_mut(..1)
            .into_iter()
            .for_each(str::make_ascii_lowercase);
        let error = Self::new(
            SqlState::ERRCODE_INVALID_PARAMETER_VALUE,
            format!("invalid {what}: {reason}"),
        );
        cause.hint.into_iter().fold(error, Self::with_hint)
    }

    pub fn too_large(name: &str, size: usize, limit: usize) -> Self {
        let limit = match limit {
            ..0x10_0000 => format!("{} kB", limit >> 10),
            _ => format!("{} MB", limit >> 20),
        };
        let message = format!("{name} is too large: {size} bytes, where the limit is {limit}");
        Self::new(SqlState::ERRCODE_PROGRAM_LIMIT_EXCEEDED, message)
    }

    /// Unwinds to the nearest `catch_panic`, which returns this error.
    pub(super) fn raise(self) -> ! {
        std::panic::resume_unwind(Box::new(self))
    }

    pub fn with_prefix(mut self, prefix: &str) -> Self {
        self.0.message.0.splice(..0, Text::from(prefix).0);
        self
    }

    pub fn with_detail(mut self, detail: impl Into<Text>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    pub fn with_hint(mut self, hint: impl Into<Text>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub fn has_state(&self, state: SqlState) -> bool {
        self.code == state as c_int
    }

    pub fn get_sqlstate(&self) -> String {
        let digit = |i| char::from(((self.code >> (6 * i)) & 0x3F) as u8 + b'0');
        (0..5).map(digit).collect()
    }

    /// Opens a report and copies this error into it. Returns false if `level` is filtered out.
    ///
    /// # Safety
    /// If true is returned, `errfinish` must follow.
    pub(super) unsafe fn begin_report(&self, level: u32) -> bool {
        // SAFETY: each string outlives its call and is passed as an argument, never as a format.
        unsafe {
            if !errstart(level as c_int, std::ptr::null()) {
                return false;
            }
            errcode(self.code);
            errmsg_internal(c"%s".as_ptr(), self.message.to_c_string().as_ptr());
            if let Some(detail) = &self.detail {
                errdetail_internal(c"%s".as_ptr(), detail.to_c_string().as_ptr());
            }
            if let Some(detail) = &self.detail_for_log {
                errdetail_log(c"%s".as_ptr(), detail.to_c_string().as_ptr());
            }
            for (field, name) in &self.objects {
                err_generic_string((*field).into(), name.to_c_string().as_ptr());
            }
            if let Some(hint) = &self.hint {
                errhint(c"%s".as_ptr(), hint.to_c_string().as_ptr());
            }
        }
        true
    }

    /// Writes this error to the server's log at level ERROR, as the server does for a client's
    /// statement, without raising it.
    pub(super) fn write_to_log(&self) {
        // SAFETY: the report is emitted and then discarded instead of finished, so nothing jumps.
        unsafe {
            let memory = pg_sys::CurrentMemoryContext;
            let client =
                (&raw mut pg_sys::whereToSendOutput).replace(pg_sys::CommandDest::DestNone);
            pg_sys::InterruptHoldoffCount += 1;
            self.begin_report(pg_sys::PGERROR);
            errposition(self.position as c_int);
            if let Some((query, position)) = &self.inner_query {
                internalerrquery(query.to_c_string().as_ptr());
                internalerrposition(*position as c_int);
            }
            if let Some(context) = &self.context {
                errcontext_msg(c"%s".as_ptr(), context.to_c_string().as_ptr());
            }
            EmitErrorReport();
            FlushErrorState();
            pg_sys::InterruptHoldoffCount -= 1;
            pg_sys::whereToSendOutput = client;
            pg_sys::CurrentMemoryContext = memory;
        }
    }
}

impl From<ServerError> for Error {
    fn from(caught: ServerError) -> Self {
        let data = caught.as_ptr();
        // SAFETY: `data` is valid until `caught` is dropped, and its strings are null or C strings.
        unsafe {
            let text = |pointer: *mut c_char| {
                (!pointer.is_null()).then(|| Text::from_message(CStr::from_ptr(pointer).to_bytes()))
            };
            let position = |n: c_int| usize::try_from(n).unwrap_or(0);
            let objects = [
                (b's', (*data).schema_name),
                (b't', (*data).table_name),
                (b'c', (*data).column_name),
                (b'd', (*data).datatype_name),
                (b'n', (*data).constraint_name),
            ];
            let fields = Fields {
                objects: objects
                    .iter()
                    .filter_map(|&(field, name)| Some((field, text(name)?)))
                    .collect(),
                code: (*data).sqlerrcode,
                message: text((*data).message).unwrap_or_default(),
                detail: text((*data).detail),
                detail_for_log: text((*data).detail_log),
                hint: text((*data).hint),
                context: text((*data).context),
                position: position((*data).cursorpos),
                inner_query: text((*data).internalquery)
                    .map(|query| (query, position((*data).internalpos))),
            };
            Self(Box::new(fields))
        }
    }
}

unsafe extern "C-unwind" {
    fn errstart(level: c_int, domain: *const c_char) -> bool;
    fn errcode(code: c_int) -> c_int;
    fn errmsg_internal(format: *const c_char, ...) -> c_int;
    fn errdetail_internal(format: *const c_char, ...) -> c_int;
    fn errdetail_log(format: *const c_char, ...) -> c_int;
    fn errcontext_msg(format: *const c_char, ...) -> c_int;
    fn errposition(position: c_int) -> c_int;
    fn internalerrposition(position: c_int) -> c_int;
    fn internalerrquery(query: *const c_char) -> c_int;
    fn EmitErrorReport();
    fn errhint(format: *const c_char, ...) -> c_int;
    fn err_generic_string(field: c_int, value: *const c_char) -> c_int;
    pub(super) fn errhidestmt(hide: bool) -> c_int;
    fn errfinish(file: *const c_char, line: c_int, function: *const c_char);
    fn FlushErrorState();
}

/// # Safety
/// `begin_report` must have returned true. At ERROR this jumps over the caller's frames.
pub(super) unsafe fn finish_report() {
    // SAFETY: the strings are static, as errfinish keeps the pointers.
    unsafe { errfinish(c"pg_chime".as_ptr(), 0, c"pg_chime".as_ptr()) }
}

/// Ends the process with SQLSTATE 53200. Allocates nothing from Rust's allocator.
#[cfg(not(test))]
pub(super) fn exit_out_of_memory(size: usize) -> ! {
    // SAFETY: the format matches its argument. At FATAL the server exits without unwinding.
    unsafe {
        errstart(pg_sys::FATAL as c_int, std::ptr::null());
        errcode(SqlState::ERRCODE_OUT_OF_MEMORY as c_int);
        errmsg_internal(c"out of memory".as_ptr());
        errdetail_internal(c"Failed on request of size %zu in pg_chime.".as_ptr(), size);
        finish_report();
    }
    unreachable!("FATAL does not return")
}

/// Runs `body` and converts a panic, including a server error raised by pgrx, to an `Err`.
pub fn catch_panic<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        if let Some(CaughtError::PostgresError(report)) = payload.downcast_ref() {
            let mut error = Error::new(report.sql_error_code(), report.message());
            error.0.detail = report.detail().map(Text::from);
            error.0.hint = report.hint().map(Text::from);
            return Err(error);
        }
        if let Some(error) = payload.downcast_ref::<Error>() {
            return Err(error.clone());
        }
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(payload.downcast_ref::<&str>().copied());
        let message = format!("pg_chime: {}", message.unwrap_or("internal error"));
        Err(Error::new(SqlState::ERRCODE_INTERNAL_ERROR, message))
    })
}

/// Runs `body` in a function that the server has called, and raises its error with `ereport`. The
/// error's CONTEXT is dropped, since it only shows the extension's own queries.
///
/// # Safety
/// The frames between this one and the server's must own nothing that needs dropping.
pub(super) unsafe fn run_ffi_entry<T>(body: impl FnOnce() -> Result<T>) -> T {
    match catch_panic(body) {
        Ok(value) => return value,
        // SAFETY: the report is finished just below, once the error has been dropped.
        Err(error) => unsafe { error.begin_report(pg_sys::PGERROR) },
    };
    // SAFETY: ERROR is never filtered out, so a report is open.
    unsafe { finish_report() };
    unreachable!("ERROR does not return")
}

//! Capturing the messages that the server would send to a worker's client.
//!
//! The log hook misses messages below `log_min_messages`, so this module replaces `PqCommMethods`.

use std::cell::RefCell;
use std::ffi::{c_char, c_int};

use pgrx::pg_sys;

use super::text::MAX_MESSAGE_BYTES;
use super::{Error, Text};

thread_local! {
    static NOTICES: RefCell<Text> = RefCell::default();
    static FATAL: RefCell<Option<Error>> = const { RefCell::new(None) };
}

/// `PQcommMethods`, which pgrx does not bind.
#[repr(C)]
struct Methods {
    reset: extern "C" fn(),
    flush: extern "C" fn() -> c_int,
    flush_if_writable: extern "C" fn() -> c_int,
    is_send_pending: extern "C" fn() -> bool,
    put: unsafe extern "C" fn(c_char, *const c_char, usize) -> c_int,
    put_without_blocking: extern "C" fn(c_char, *const c_char, usize),
}

unsafe extern "C" {
    static mut PqCommMethods: *const Methods;
    static mut FrontendProtocol: u32;
}

pub fn start_capture() {
    extern "C" fn do_nothing() {}
    extern "C" fn return_zero() -> c_int {
        0
    }
    extern "C" fn return_false() -> bool {
        false
    }
    extern "C" fn discard(_kind: c_char, _body: *const c_char, _length: usize) {}
    static METHODS: Methods = Methods {
        reset: do_nothing,
        flush: return_zero,
        flush_if_writable: return_zero,
        is_send_pending: return_false,
        put,
        put_without_blocking: discard,
    };
    // SAFETY: what parallel workers do to redirect their messages.
    unsafe {
        PqCommMethods = &METHODS;
        FrontendProtocol = 3 << 16;
        pg_sys::whereToSendOutput = pg_sys::CommandDest::DestRemote;
    }
}

unsafe extern "C" fn put(kind: c_char, body: *const c_char, length: usize) -> c_int {
    if !matches!(kind as u8, b'N' | b'E') {
        return 0;
    }
    // SAFETY: the server passes a buffer of that length.
    let body = unsafe { std::slice::from_raw_parts(body.cast::<u8>(), length) };
    let field = |code| {
        body.split(|&byte| byte == 0)
            .find_map(|field| field.strip_prefix(&[code]))
    };
    let message = field(b'M').unwrap_or_default();
    if kind as u8 == b'E' {
        let sqlstate = String::from_utf8_lossy(field(b'C').unwrap_or_default());
        FATAL.set(Some(Error::with_sqlstate(
            &sqlstate,
            Text::from_message(message),
        )));
        return 0;
    }
    NOTICES.with_borrow_mut(|notices| {
        let severity = field(b'V').unwrap_or_default();
        let lines = [
            (severity, Some(message)),
            (b"DETAIL", field(b'D')),
            (b"HINT", field(b'H')),
        ];
        for (label, text) in lines {
            if let (Some(text), true) = (text, notices.0.len() <= MAX_MESSAGE_BYTES) {
                notices.push(if notices.0.is_empty() { "" } else { "\n" });
                notices.push([label, b":  ", &Text::from_message(text).0].concat());
            }
        }
    });
    0
}

pub fn clear() {
    NOTICES.take();
}

/// Returns the notices since `clear`, one on each line.
pub fn get_notices() -> Text {
    NOTICES
        .with_borrow(Text::clone)
        .into_valid()
        .truncate_to_limit()
}

/// Takes the FATAL error that is terminating the process.
pub fn take_fatal_error() -> Option<Error> {
    FATAL.take()
}

pub fn set_fatal_error(error: Error) {
    FATAL.set(Some(error));
}

//! Signal handlers. They only set flags, which the server acts on at its next interrupt check.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use chime_dispatch::CancelFlag;
use pgrx::pg_sys;

static CANCEL_FLAG: AtomicPtr<CancelFlag> = AtomicPtr::new(std::ptr::null_mut());
/// Whether user code is running. The cancel flag interrupts nothing else.
static IS_CANCELABLE: AtomicBool = AtomicBool::new(false);
/// Set during a commit, whose wait for a synchronous standby must not be canceled.
static ARE_CANCELS_DEFERRED: AtomicBool = AtomicBool::new(false);
static CANCELED_BY_OPERATOR: AtomicBool = AtomicBool::new(false);
static IGNORES_IDLE_CANCEL: AtomicBool = AtomicBool::new(false);
static CANCELED: AtomicBool = AtomicBool::new(false);
static TERMINATED_BY_OPERATOR: AtomicBool = AtomicBool::new(false);
static SHUTTING_DOWN: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn PostmasterIsAliveInternal() -> bool;
    fn die(signal: c_int);
    fn StatementCancelHandler(signal: c_int);
    fn SignalHandlerForConfigReload(signal: c_int);
}

extern "C" fn handle_signal(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel fills in `info`, and the server's handlers are safe in a handler.
    unsafe {
        let errno = *libc::__errno_location();
        match signal {
            libc::SIGHUP => SignalHandlerForConfigReload(signal),
            libc::SIGTERM => {
                let from_postmaster = (*info).si_pid() == pg_sys::PostmasterPid;
                let flag = if from_postmaster {
                    &SHUTTING_DOWN
                } else {
                    &TERMINATED_BY_OPERATOR
                };
                flag.store(true, SeqCst);
                die(signal);
            }
            libc::SIGINT if IS_CANCELABLE.load(SeqCst) || !IGNORES_IDLE_CANCEL.load(SeqCst) => {
                CANCELED.store(true, SeqCst);
                CANCELED_BY_OPERATOR.fetch_or((*info).si_pid() != pg_sys::MyProcPid, SeqCst);
                StatementCancelHandler(signal);
            }
            libc::SIGUSR2 => process_cancel_flag(),
            _ => {}
        }
        *libc::__errno_location() = errno;
    }
}

fn process_cancel_flag() {
    if !IS_CANCELABLE.load(SeqCst) || ARE_CANCELS_DEFERRED.load(SeqCst) {
        return;
    }
    // SAFETY: the flag is null or in shared memory, and the server's handlers only set flags.
    unsafe {
        match CANCEL_FLAG.load(SeqCst).as_ref() {
            Some(flag) if flag.is_forced() => die(libc::SIGTERM),
            // As pg_cancel_backend does, signal the process group, which holds the programs of COPY.
            Some(flag) if flag.get_reason().is_some() => {
                libc::kill(-pg_sys::MyProcPid, libc::SIGINT);
            }
            _ => {}
        }
    }
}

/// Keeps the cancel flag from interrupting the process until `resume_cancels`.
pub fn defer_cancels() {
    ARE_CANCELS_DEFERRED.store(true, SeqCst);
}

pub fn resume_cancels() {
    if ARE_CANCELS_DEFERRED.swap(false, SeqCst) {
        process_cancel_flag();
    }
}

/// Installs the handlers and unblocks signals.
pub(super) fn install_handlers() {
    // SAFETY: an all-zero sigaction has an empty mask, and `handle_signal` fits SA_SIGINFO.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handle_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        for signal in [libc::SIGHUP, libc::SIGTERM, libc::SIGINT, libc::SIGUSR2] {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        pg_sys::BackgroundWorkerUnblockSignals();
    }
}

pub fn watch_cancel_flag(flag: &'static CancelFlag) {
    CANCEL_FLAG.store(std::ptr::from_ref(flag).cast_mut(), SeqCst);
}

/// Makes `pg_cancel_backend` do nothing between commands, as in any idle connection.
pub fn ignore_idle_cancels() {
    IGNORES_IDLE_CANCEL.store(true, SeqCst);
}

/// Runs `body` so that the cancel flag can interrupt it. No cancel is pending afterwards.
pub fn run_cancelable<T>(body: impl FnOnce() -> super::Result<T>) -> super::Result<T> {
    CANCELED.store(false, SeqCst);
    CANCELED_BY_OPERATOR.store(false, SeqCst);
    IS_CANCELABLE.store(true, SeqCst);
    process_cancel_flag();
    let result = super::error::catch_panic(body);
    IS_CANCELABLE.store(false, SeqCst);
    // SAFETY: a flag shared only with this process's handlers.
    unsafe { (&raw mut pg_sys::QueryCancelPending).write_volatile(0) };
    result
}

/// Whether SIGINT came during the last `run_cancelable`: from an operator, or from a timer of the server's.
pub fn was_canceled() -> bool {
    CANCELED.load(SeqCst)
}

/// Whether another process sent that SIGINT, as with `pg_cancel_backend`.
pub fn was_canceled_by_operator() -> bool {
    CANCELED_BY_OPERATOR.load(SeqCst)
}

pub fn was_terminated_by_operator() -> bool {
    TERMINATED_BY_OPERATOR.load(SeqCst)
}

/// Whether the postmaster has sent SIGTERM or has died.
pub fn is_shutting_down() -> bool {
    // SAFETY: reads from a pipe that every child has, without waiting.
    SHUTTING_DOWN.load(SeqCst) || !unsafe { PostmasterIsAliveInternal() }
}

//! `PG_TRY` and `PG_CATCH` around a call into the server.

use pgrx::pg_sys::{self, ErrorData};

unsafe extern "C-unwind" {
    fn CopyErrorData() -> *mut ErrorData;
    fn FreeErrorData(data: *mut ErrorData);
    fn FlushErrorState();
}

/// A copy of a caught error, allocated in the current memory context.
pub(super) struct ServerError(*mut ErrorData);

impl ServerError {
    pub fn as_ptr(&self) -> *const ErrorData {
        self.0
    }
}

impl Drop for ServerError {
    fn drop(&mut self) {
        // SAFETY: `CopyErrorData` allocated it, and the caller of `pg_try` keeps its context alive.
        unsafe { FreeErrorData(self.0) }
    }
}

/// Runs `call` and returns the error that the server raises in it, if any.
///
/// # Safety
/// `call` may be exited by `longjmp`: it must own nothing that needs dropping, and must not panic.
/// The error must be dropped before the current memory context is reset.
pub(super) unsafe fn pg_try<T>(mut call: impl FnMut() -> T) -> Result<T, ServerError> {
    // SAFETY: this saves and restores what PG_TRY does, and the jump buffer outlives its use.
    unsafe {
        let memory = pg_sys::CurrentMemoryContext;
        // `call` may end the transaction and so delete this context, as a procedure's COMMIT does.
        let is_transaction_memory = memory == pg_sys::CurTransactionContext;
        let handler = pg_sys::PG_exception_stack;
        let context = pg_sys::error_context_stack;
        let mut result = None;
        cee_scape::call_with_sigsetjmp(false, |buffer| {
            pg_sys::PG_exception_stack = std::ptr::from_ref(buffer).cast_mut().cast();
            result = Some(call());
            0
        });
        pg_sys::PG_exception_stack = handler;
        pg_sys::error_context_stack = context;
        result.ok_or_else(|| {
            pg_sys::CurrentMemoryContext = match pg_sys::CurTransactionContext {
                _ if !is_transaction_memory => memory,
                current if current.is_null() => pg_sys::TopMemoryContext,
                current => current,
            };
            let error = ServerError(CopyErrorData());
            FlushErrorState();
            error
        })
    }
}

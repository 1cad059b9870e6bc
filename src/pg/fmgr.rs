//! The arguments and results of SQL-callable functions.

use std::marker::PhantomData;

use pgrx::pg_sys::{self, Datum, FunctionCallInfo};

use super::Result;
use super::datum::{Args, ToSql};
use super::error::run_ffi_entry;
use super::row::to_checked_datums;
use super::value::{FromValue, Value};
use super::xact::TransactionControl;

/// One call of a function. A handler can only borrow it.
pub struct FunctionCall {
    pub(super) info: FunctionCallInfo,
    /// The memory context in which the server expects the result.
    result_memory: pg_sys::MemoryContext,
}

/// The result of a call that lasts for `'a`.
pub struct ReturnValue<'a>(Representation<'a>);

enum Representation<'a> {
    Null,
    /// Allocated in the call's `result_memory`.
    Datum(Datum, PhantomData<&'a FunctionCall>),
    /// Converted after the handler returns, when no shorter-lived memory context is current.
    Deferred(Box<dyn ToSql + 'a>),
}

impl ReturnValue<'_> {
    pub const NULL: Self = Self(Representation::Null);
}

impl<'a, T: ToSql + 'a> From<T> for ReturnValue<'a> {
    fn from(value: T) -> Self {
        Self(Representation::Deferred(Box::new(value)))
    }
}

/// Exports SQL-callable functions, each under the name `prefix` + `symbol`. A call runs
/// `check() -> Result<()>` and then `handler(&FunctionCall)`, which returns a `Result` of a `ToSql`
/// value or of a `ReturnValue`.
macro_rules! export_functions {
    (prefix $prefix:literal, check $check:path; $($symbol:literal => $handler:expr),* $(,)?) => {$(
        const _: () = {
            fn call_exported_handler(
                call: &$crate::pg::fmgr::FunctionCall,
            ) -> $crate::pg::Result<$crate::pg::fmgr::ReturnValue<'_>> {
                $check()?;
                call.invoke_handler($handler)
            }

            #[allow(unsafe_code)]
            #[unsafe(export_name = concat!($prefix, $symbol))]
            unsafe extern "C-unwind" fn enter_exported_function(
                info: ::pgrx::pg_sys::FunctionCallInfo,
            ) -> ::pgrx::pg_sys::Datum {
                // SAFETY: only the server calls this function, and this frame owns nothing.
                unsafe { $crate::pg::fmgr::dispatch_call(info, call_exported_handler) }
            }

            #[allow(unsafe_code)]
            #[unsafe(export_name = concat!("pg_finfo_", $prefix, $symbol))]
            extern "C" fn get_calling_convention() -> &'static ::pgrx::pg_sys::Pg_finfo_record {
                &::pgrx::pg_sys::Pg_finfo_record { api_version: 1 }
            }
        };
    )*};
}
pub(crate) use export_functions;

/// The body of a function from `export_functions!`.
///
/// # Safety
/// The server must have called the caller with `info`, and the caller's frame must own nothing.
#[doc(hidden)]
pub unsafe fn dispatch_call(
    info: FunctionCallInfo,
    handler: fn(&FunctionCall) -> Result<ReturnValue<'_>>,
) -> Datum {
    // SAFETY: guaranteed by the caller.
    unsafe {
        let call = FunctionCall {
            info,
            result_memory: pg_sys::CurrentMemoryContext,
        };
        let result = run_ffi_entry(|| {
            Ok(match handler(&call)?.0 {
                Representation::Null => None,
                Representation::Datum(datum, _) => Some(datum),
                Representation::Deferred(value) => value.to_owned_datum(),
            })
        });
        // A trigger returns a null pointer, and must not set `isnull`.
        (*info).isnull = result.is_none() && !call.has_context(pg_sys::NodeTag::T_TriggerData);
        result.unwrap_or(Datum::null())
    }
}

impl FunctionCall {
    /// Gives a closure in `export_functions!` its signature.
    #[doc(hidden)]
    pub fn invoke_handler<'a, T: Into<ReturnValue<'a>>>(
        &'a self,
        handler: impl FnOnce(&'a Self) -> Result<T>,
    ) -> Result<ReturnValue<'a>> {
        handler(self).map(T::into)
    }

    /// Whether the call's context is a node with `tag`.
    pub(super) fn has_context(&self, tag: pg_sys::NodeTag) -> bool {
        // SAFETY: `info` is valid during the call, and its context is null or a node.
        unsafe { (*self.info).context.as_ref() }.is_some_and(|node| node.type_ == tag)
    }

    /// Returns the datum that `build` allocates, with `result_memory` as the current context.
    pub(super) fn build_result(&self, build: impl FnOnce() -> Datum) -> ReturnValue<'_> {
        // SAFETY: `result_memory` outlives the call. After an error, the abort resets the context.
        let datum = unsafe {
            let memory = pg_sys::MemoryContextSwitchTo(self.result_memory);
            let datum = build();
            pg_sys::MemoryContextSwitchTo(memory);
            datum
        };
        ReturnValue(Representation::Datum(datum, PhantomData))
    }

    pub fn get_argument(&self, index: usize) -> Value<'_> {
        // SAFETY: the index is checked, and the type is the one that the function declares.
        unsafe {
            let (mut types, mut count) = (std::ptr::null_mut(), 0);
            pg_sys::get_func_signature((*(*self.info).flinfo).fn_oid, &mut types, &mut count);
            assert!(
                index < count as usize && index < (*self.info).nargs as usize,
                "the function has no argument at index {index}"
            );
            let argument = *(*self.info).args.as_ptr().add(index);
            Value::new(argument.value, argument.isnull, *types.add(index))
        }
    }

    pub fn read_optional<T: FromValue>(&self, index: usize) -> Option<T> {
        self.get_argument(index).read()
    }

    pub fn read_required<T: FromValue>(&self, index: usize, name: &str) -> Result<T> {
        self.get_argument(index).read_required(name)
    }

    /// Builds the result of a function with OUT parameters.
    pub fn build_row(&self, values: Args) -> ReturnValue<'_> {
        // SAFETY: the values are checked against the row's descriptor.
        self.build_result(|| unsafe {
            let mut descriptor = std::ptr::null_mut();
            pg_sys::get_call_result_type(self.info, std::ptr::null_mut(), &mut descriptor);
            let (mut datums, mut nulls) = to_checked_datums(descriptor, values);
            let descriptor = pg_sys::BlessTupleDesc(descriptor);
            let tuple =
                pg_sys::heap_form_tuple(descriptor, datums.as_mut_ptr(), nulls.as_mut_ptr());
            pg_sys::HeapTupleHeaderGetDatum((*tuple).t_data)
        })
    }

    /// Starts the result of a set-returning function. Returns a closure that appends a row.
    pub fn begin_set(&self) -> impl FnMut(Args) {
        // SAFETY: the server raises an error if the caller cannot accept a set, and otherwise
        // creates the tuple store.
        let result = unsafe {
            pg_sys::InitMaterializedSRF(self.info, pg_sys::MAT_SRF_USE_EXPECTED_DESC);
            &*(*self.info).resultinfo.cast::<pg_sys::ReturnSetInfo>()
        };
        // SAFETY: the values are checked against the row's descriptor.
        move |values| unsafe {
            let (mut datums, mut nulls) = to_checked_datums(result.setDesc, values);
            pg_sys::tuplestore_putvalues(
                result.setResult,
                result.setDesc,
                datums.as_mut_ptr(),
                nulls.as_mut_ptr(),
            );
        }
    }

    /// Runs the body of a procedure. `None` if the procedure was called where it cannot commit.
    pub fn with_transaction_control<T>(
        &self,
        body: impl FnOnce(&TransactionControl) -> Result<T>,
    ) -> Result<Option<T>> {
        // SAFETY: the context is checked to be a CALL's. After an error, the abort disconnects.
        unsafe {
            let context = (*self.info).context;
            let is_call = self.has_context(pg_sys::NodeTag::T_CallContext);
            if !is_call || (*context.cast::<pg_sys::CallContext>()).atomic {
                return Ok(None);
            }
            pg_sys::SPI_connect_ext(pg_sys::SPI_OPT_NONATOMIC as i32);
            let value = body(&TransactionControl(()))?;
            pg_sys::SPI_finish();
            Ok(Some(value))
        }
    }
}

//! Reading the server's `List`.

use std::ffi::c_void;

use pgrx::list::List;
use pgrx::{memcx, pg_sys};

/// Returns the elements of a list of pointers.
///
/// # Safety
/// `list` must be null or a valid list.
pub(super) unsafe fn collect_pointers<T>(list: *mut pg_sys::List) -> Vec<*mut T> {
    memcx::current_context(|memory| {
        // SAFETY: guaranteed by the caller. The list is only read, within this closure.
        let list = unsafe { List::<*mut c_void>::downcast_ptr_in_memcx(list, memory) };
        let list = list.expect("the list holds pointers");
        list.iter().map(|pointer| pointer.cast()).collect()
    })
}

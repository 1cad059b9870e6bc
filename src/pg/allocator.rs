//! Rust's global allocator. A failed allocation would abort the process, and the postmaster would
//! then restart the whole server. This one ends only the process, with a FATAL error.

use std::alloc::{GlobalAlloc, Layout, System};

use super::error::exit_out_of_memory;

struct ExitOnFailure;

#[global_allocator]
static ALLOCATOR: ExitOnFailure = ExitOnFailure;

fn check_allocation(pointer: *mut u8, size: usize) -> *mut u8 {
    if pointer.is_null() {
        exit_out_of_memory(size);
    }
    pointer
}

// SAFETY: every call is forwarded to the system allocator, and none unwinds.
unsafe impl GlobalAlloc for ExitOnFailure {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is that of `System`.
        check_allocation(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is that of `System`.
        check_allocation(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's contract is that of `System`.
        check_allocation(unsafe { System.realloc(pointer, layout, size) }, size)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is that of `System`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

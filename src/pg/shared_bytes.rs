//! Immutable byte strings of any size in dynamic shared memory.
//!
//! A `dshash` table maps keys, which are never reused, to DSA pointers. A stale or arbitrary key
//! therefore finds nothing. An entry's partition lock keeps its bytes from being freed during a read.

use std::ffi::{CStr, c_int, c_void};
use std::num::NonZeroU64;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;
use pgrx::pg_sys::{self, dsa_area, dsa_pointer};

use super::shmem::{self, SharedLock};
use super::{Error, raw};

/// The part of the area in the main segment. Beyond it, the area grows by dynamic segments.
const IN_PLACE_BYTES: usize = 2 << 20;
/// The offset of the area from the `Header`.
const AREA_OFFSET: usize = size_of::<Header>().next_multiple_of(64);

struct Header {
    next_key: AtomicU64,
    table_handle: dsa_pointer,
    tranche_id: c_int,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Entry {
    /// `dshash` requires the key to be first.
    key: u64,
    pointer: dsa_pointer,
    length: usize,
}

/// `dshash_parameters`. pgrx does not bind `lib/dshash.h`.
#[repr(C)]
struct TableParameters {
    key_size: usize,
    entry_size: usize,
    compare_function:
        unsafe extern "C-unwind" fn(*const c_void, *const c_void, usize, *mut c_void) -> c_int,
    hash_function: unsafe extern "C-unwind" fn(*const c_void, usize, *mut c_void) -> u32,
    #[cfg(not(any(feature = "pg15", feature = "pg16")))]
    copy_function: unsafe extern "C-unwind" fn(*mut c_void, *const c_void, usize, *mut c_void),
    tranche_id: c_int,
}

unsafe extern "C-unwind" {
    fn dshash_create(
        area: *mut dsa_area,
        parameters: *const TableParameters,
        argument: *mut c_void,
    ) -> *mut c_void;
    fn dshash_attach(
        area: *mut dsa_area,
        parameters: *const TableParameters,
        handle: dsa_pointer,
        argument: *mut c_void,
    ) -> *mut c_void;
    fn dshash_detach(table: *mut c_void);
    fn dshash_get_hash_table_handle(table: *mut c_void) -> dsa_pointer;
    fn dshash_find(table: *mut c_void, key: *const c_void, exclusive: bool) -> *mut c_void;
    fn dshash_delete_entry(table: *mut c_void, entry: *mut c_void);
    fn dshash_release_lock(table: *mut c_void, entry: *mut c_void);
    fn dshash_memcmp(
        left: *const c_void,
        right: *const c_void,
        size: usize,
        argument: *mut c_void,
    ) -> c_int;
    fn dshash_memhash(key: *const c_void, size: usize, argument: *mut c_void) -> u32;
    #[cfg(not(any(feature = "pg15", feature = "pg16")))]
    fn dshash_memcpy(
        destination: *mut c_void,
        source: *const c_void,
        size: usize,
        argument: *mut c_void,
    );
    fn dsa_on_shmem_exit_release_in_place(code: c_int, address: pg_sys::Datum);
}

impl TableParameters {
    fn new(tranche_id: c_int) -> Self {
        Self {
            key_size: size_of::<u64>(),
            entry_size: size_of::<Entry>(),
            compare_function: dshash_memcmp,
            hash_function: dshash_memhash,
            #[cfg(not(any(feature = "pg15", feature = "pg16")))]
            copy_function: dshash_memcpy,
            tranche_id,
        }
    }
}

/// Declare it as a static, and set it up like the objects of `shmem`.
pub struct SharedByteStore {
    name: &'static CStr,
    header: AtomicPtr<Header>,
    /// This process's handles, which are null until `attach`.
    area: AtomicPtr<dsa_area>,
    table: AtomicPtr<c_void>,
}

impl SharedByteStore {
    pub const fn new(name: &'static CStr) -> Self {
        Self {
            name,
            header: AtomicPtr::new(null_mut()),
            area: AtomicPtr::new(null_mut()),
            table: AtomicPtr::new(null_mut()),
        }
    }

    pub fn request(&self) {
        shmem::request_bytes(self.name, AREA_OFFSET + IN_PLACE_BYTES);
    }

    /// The store's internal locks use the tranche of `lock`, which must have been created.
    pub fn create(&self, lock: &SharedLock) {
        let tranche_id = lock.get_tranche_id();
        let start = shmem::allocate_bytes(self.name, AREA_OFFSET + IN_PLACE_BYTES);
        let parameters = TableParameters::new(tranche_id);
        // SAFETY: the allocation holds the header and the area. Pinning keeps the area while no
        // process is attached. The size limit keeps the postmaster from creating a dynamic segment.
        unsafe {
            let address = start.add(AREA_OFFSET).cast();
            #[cfg(any(feature = "pg15", feature = "pg16"))]
            let area = pg_sys::dsa_create_in_place(address, IN_PLACE_BYTES, tranche_id, null_mut());
            #[cfg(not(any(feature = "pg15", feature = "pg16")))]
            let area = pg_sys::dsa_create_in_place_ext(
                address,
                IN_PLACE_BYTES,
                tranche_id,
                null_mut(),
                1 << 20,
                1 << 40,
            );
            pg_sys::dsa_pin(area);
            pg_sys::dsa_set_size_limit(area, IN_PLACE_BYTES);
            let table = pg_guard_ffi_boundary(|| dshash_create(area, &parameters, null_mut()));
            pg_sys::dsa_set_size_limit(area, usize::MAX);
            start.cast::<Header>().write(Header {
                next_key: AtomicU64::new(1),
                table_handle: dshash_get_hash_table_handle(table),
                tranche_id,
            });
            dshash_detach(table);
            pg_sys::dsa_detach(area);
        }
        self.header.store(start.cast(), Relaxed);
        self.table.store(null_mut(), Relaxed);
    }

    /// Attaches this process, if it is not attached. The other methods do so on first use; call this
    /// before a path that must not fail.
    pub fn attach(&self) {
        if !self.table.load(Relaxed).is_null() {
            return;
        }
        let header = self.get_header();
        let (parameters, handle) = (TableParameters::new(header.tranche_id), header.table_handle);
        // SAFETY: `create` has put the area at this offset. The handles are allocated in a context
        // that is never reset.
        unsafe {
            let address = self
                .header
                .load(Relaxed)
                .byte_add(AREA_OFFSET)
                .cast::<c_void>();
            let memory = pg_sys::MemoryContextSwitchTo(pg_sys::TopMemoryContext);
            let area = pg_sys::dsa_attach_in_place(address, null_mut());
            pg_sys::dsa_pin_mapping(area);
            pg_sys::on_shmem_exit(Some(dsa_on_shmem_exit_release_in_place), address.into());
            let table =
                pg_guard_ffi_boundary(|| dshash_attach(area, &parameters, handle, null_mut()));
            pg_sys::MemoryContextSwitchTo(memory);
            self.area.store(area, Relaxed);
            self.table.store(table, Relaxed);
        }
    }

    /// Stores a copy of `bytes` until `remove`, and returns its key. Panics with the server's error
    /// if shared memory is exhausted.
    pub fn insert(&self, bytes: &[u8]) -> NonZeroU64 {
        let (area, table) = self.get_handles();
        let (key, length) = (
            self.get_header().next_key.fetch_add(1, Relaxed),
            bytes.len(),
        );
        // SAFETY: the allocation holds `length` bytes. `key` is new, so its entry is too, and the
        // entry is locked until it is initialized.
        unsafe {
            let pointer =
                raw::dsa_allocate_extended(area, length.max(1), 0).unwrap_or_else(|error| {
                    release_internal_locks();
                    Error::raise(error)
                });
            let start = pg_sys::dsa_get_address(area, pointer).cast::<u8>();
            start.copy_from_nonoverlapping(bytes.as_ptr(), length);
            let entry = raw::dshash_find_or_insert(table, (&raw const key).cast(), &mut false)
                .unwrap_or_else(|error| {
                    if release_internal_locks() {
                        pg_sys::dsa_free(area, pointer);
                    }
                    Error::raise(error)
                });
            entry.cast::<Entry>().write(Entry {
                key,
                pointer,
                length,
            });
            dshash_release_lock(table, entry);
        }
        NonZeroU64::new(key).expect("keys start at 1")
    }

    /// Calls `decode` with the bytes of `key`, or returns `None` if there are none. `decode` gets a
    /// copy, so that neither it nor an allocation runs under a lock.
    pub fn read<T>(&self, key: NonZeroU64, decode: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let (area, table) = self.get_handles();
        // SAFETY: an entry and its bytes are read only while the entry is locked. Keys are not
        // reused, so both lookups find the same entry, and `bytes` never has to grow.
        let bytes = unsafe {
            let entry = find_entry(table, key, false)?;
            let Entry {
                pointer, length, ..
            } = *entry;
            dshash_release_lock(table, entry.cast());
            let mut bytes = Vec::with_capacity(length);
            let entry = find_entry(table, key, false)?;
            let start = pg_sys::dsa_get_address(area, pointer).cast::<u8>();
            bytes.extend_from_slice(std::slice::from_raw_parts(start, length));
            dshash_release_lock(table, entry.cast());
            bytes
        };
        Some(decode(&bytes))
    }

    /// Frees the bytes of `key`, if there are any.
    pub fn remove(&self, key: NonZeroU64) {
        let (area, table) = self.get_handles();
        // SAFETY: the exclusive lock waits for readers, and none can find the entry once it is deleted.
        unsafe {
            if let Some(entry) = find_entry(table, key, true) {
                let pointer = (*entry).pointer;
                pg_guard_ffi_boundary(|| dshash_delete_entry(table, entry.cast()));
                pg_sys::dsa_free(area, pointer);
            }
        }
    }

    fn get_header(&self) -> &Header {
        // SAFETY: the pointer is null or to a header in shared memory, which outlives every backend.
        let header = unsafe { self.header.load(Relaxed).as_ref() };
        header.unwrap_or_else(|| panic!("shared byte store {:?} has not been created", self.name))
    }

    fn get_handles(&self) -> (*mut dsa_area, *mut c_void) {
        self.attach();
        (self.area.load(Relaxed), self.table.load(Relaxed))
    }
}

/// Finds and locks the entry of `key`. The caller must release or delete it.
///
/// # Safety
/// `table` must be attached.
unsafe fn find_entry(
    table: *mut c_void,
    key: NonZeroU64,
    is_exclusive: bool,
) -> Option<*mut Entry> {
    // SAFETY: guaranteed by the caller. `key` has the layout of `u64`.
    let entry = unsafe {
        pg_guard_ffi_boundary(|| dshash_find(table, (&raw const key).cast(), is_exclusive))
    };
    (!entry.is_null()).then_some(entry.cast())
}

/// Releases the locks that a failed allocation has left, since no transaction abort may follow.
/// Returns false and releases nothing if that would also release the lock of a `Guard`.
fn release_internal_locks() -> bool {
    if shmem::is_lock_held() {
        return false;
    }
    // SAFETY: apart from a `Guard`, this crate runs no code under a lightweight lock.
    unsafe { pg_sys::LWLockReleaseAll() };
    true
}

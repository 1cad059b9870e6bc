//! Measuring, printing and copying `jsonb` values in bounded memory.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::rc::Rc;

use pgrx::pg_sys::{self, Datum, JsonbIteratorToken, jbvType};

use super::Text;

/// The binary form is at most this many times the size of the text, plus a header.
const MAX_BINARY_TO_TEXT_RATIO: usize = 8;
/// The server stores a smaller value uncompressed.
const MIN_COMPRESSED_BYTES: usize = 2_000;

unsafe extern "C-unwind" {
    fn toast_compress_datum(value: Datum, method: c_char) -> Datum;
}

/// Runs `body` in a memory context that is deleted afterwards. After an error its parent frees it.
fn with_temporary_memory<T>(body: impl FnOnce() -> T) -> T {
    // SAFETY: the name is static, and the context is current only while it exists.
    unsafe {
        let outer = pg_sys::CurrentMemoryContext;
        let name = c"pg_chime jsonb".as_ptr();
        let temporary = pg_sys::AllocSetContextCreateInternal(outer, name, 0, 8 << 10, 8 << 20);
        pg_sys::CurrentMemoryContext = temporary;
        let value = body();
        pg_sys::CurrentMemoryContext = outer;
        pg_sys::MemoryContextDelete(temporary);
        value
    }
}

/// Returns a lower bound of the size of `datum` as text, and stops counting above `limit`. The binary
/// size is no upper bound: `1e131071` takes 10 bytes, and 131,072 as text.
///
/// # Safety
/// `datum` must be `jsonb`.
pub(super) unsafe fn measure_text(datum: Datum, limit: usize) -> usize {
    // SAFETY: the iterator reads a detoasted value, and each union field is read under its tag.
    unsafe {
        let binary_size = pg_sys::toast_raw_datum_size(datum);
        if binary_size <= size_of::<pg_sys::Jsonb>() {
            return 0;
        }
        if binary_size / MAX_BINARY_TO_TEXT_RATIO > limit {
            return binary_size;
        }
        with_temporary_memory(|| {
            let jsonb = pg_sys::pg_detoast_datum(datum.cast_mut_ptr()).cast::<pg_sys::Jsonb>();
            let mut iterator = pg_sys::JsonbIteratorInit(&raw mut (*jsonb).root);
            let (mut item, mut size) = (pg_sys::JsonbValue::default(), 0);
            while size <= limit {
                size += match pg_sys::JsonbIteratorNext(&mut iterator, &mut item, false) {
                    JsonbIteratorToken::WJB_DONE => break,
                    JsonbIteratorToken::WJB_END_ARRAY | JsonbIteratorToken::WJB_END_OBJECT => 0,
                    _ if item.type_ == jbvType::jbvString => item.val.string.len as usize,
                    _ if item.type_ == jbvType::jbvNumeric => {
                        let output = pg_sys::F_NUMERIC_OUT.into();
                        let digits = pg_sys::OidOutputFunctionCall(output, item.val.numeric.into());
                        let length = CStr::from_ptr(digits).count_bytes();
                        pg_sys::pfree(digits.cast());
                        length
                    }
                    _ => 1,
                };
            }
            size
        })
    }
}

/// # Safety
/// `datum` must be `jsonb`.
pub(super) unsafe fn to_text(datum: Datum) -> Text {
    // SAFETY: the value is detoasted, and the result is a C string.
    with_temporary_memory(|| unsafe {
        let jsonb = pg_sys::pg_detoast_datum(datum.cast_mut_ptr()).cast::<pg_sys::Jsonb>();
        let text = pg_sys::JsonbToCString(null_mut(), &raw mut (*jsonb).root, 0);
        Text::from(CStr::from_ptr(text))
    })
}

/// Copies `datum` in its inline, compressed form, into words that give it the required alignment.
///
/// # Safety
/// `datum` must be `jsonb`.
pub(super) unsafe fn pack(datum: Datum) -> Rc<[u32]> {
    // SAFETY: the datum is a varlena. Once it is inline, its header gives its size.
    with_temporary_memory(|| unsafe {
        let mut inline = pg_sys::detoast_external_attr(datum.cast_mut_ptr());
        if pgrx::varatt_is_4b_u(inline) && pgrx::varsize_any(inline) >= MIN_COMPRESSED_BYTES {
            let compressed = toast_compress_datum(inline.into(), 0);
            if !compressed.is_null() {
                inline = compressed.cast_mut_ptr();
            }
        }
        let size = pgrx::varsize_any(inline);
        let mut words = vec![0_u32; size.div_ceil(size_of::<u32>())];
        words
            .as_mut_ptr()
            .cast::<u8>()
            .copy_from_nonoverlapping(inline.cast(), size);
        words.into()
    })
}

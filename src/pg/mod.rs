//! Safe, generic wrappers over PostgreSQL. All of the extension's `unsafe` is here, and nothing here
//! imports from the rest of the crate.
//!
//! Every process that runs this code has one thread, which makes access to the server's globals
//! sound. A function that reads catalogs or tables panics outside a transaction.

#[cfg(not(test))]
mod allocator;
pub mod catalog;
pub mod clock;
pub mod command;
pub mod datum;
pub mod elog;
pub mod error;
pub mod fmgr;
pub mod guc;
pub mod hooks;
pub mod index;
mod jsonb;
mod library;
mod list;
pub mod notices;
mod pg_try;
pub mod planner;
mod plpgsql;
pub mod process;
mod raw;
pub mod row;
mod row_triggers;
pub mod security_context;
pub mod session;
pub mod shared_bytes;
pub mod shmem;
pub mod signals;
pub mod spi;
pub mod table;
pub mod text;
mod text_import;
pub mod trigger;
pub mod utility;
pub mod value;
pub mod wal;
pub mod xact;
pub mod zone;

pub use error::{Error, Result, SqlState};
pub use pgrx::pg_sys::Oid;
pub use text::Text;
pub use value::Json;

//! History retention, resource usage, and maintenance of the extension's tables.

mod memory;
mod online_rebuild;
mod retention;
mod storage;

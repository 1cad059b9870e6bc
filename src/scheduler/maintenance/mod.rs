//! Duties beside scheduling. A failure of any of them holds up no job.

pub mod retention;
pub mod roles;
pub mod vacuum;
pub mod wal;

//! Shared memory: the state that all processes share, and the messages that pass through it.

pub mod message;
pub mod on_commit;
pub mod shared_state;

//! An executor: connected as one role to one database, it runs its dispatch queue's tasks one by one.
//!
//! Every task that it takes gets a result in shared memory, if need be from its exit callback. It takes
//! the next only if it can reset its session.

mod command;
pub mod commit_marker;
pub mod external_effect;
pub mod main_loop;
mod result;

//! Isolation between roles, and the privileges that user code runs with.

mod attached_code;
mod roles;
mod triggers;

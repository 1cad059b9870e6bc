//! Integration tests. Each starts its own server through `chime_harness` and drives it with SQL.
//!
//! They form one binary, so that they are linked once and share one pool of test threads.

mod api;
mod compatibility;
mod docs;
mod maintenance;
mod recovery;
mod security;

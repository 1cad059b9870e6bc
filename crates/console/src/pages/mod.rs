//! Request handlers. `router` maps URLs to them.

pub mod actions;
pub mod calendars;
pub mod editor;
pub mod job;
pub mod jobs;
pub mod login;
pub mod overview;
mod redirect;
pub mod run;

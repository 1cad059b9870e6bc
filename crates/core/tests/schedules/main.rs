//! Schedules and options, through the crate's public interface.

mod brute_force;
mod brute_force_calendaring;
mod counting;
mod examples;
mod generate;
mod options;
mod parsing;
mod reference;
#[path = "../support/mod.rs"]
mod support;
mod time_helpers;

//! A scheduler: one for each database with work, and the only process that changes a run's state.
//!
//! It works in cycles of one transaction each, whose phases `cycle` lists. It withdraws and cancels
//! tasks at once, but only after the commit does it dispatch runs or acknowledge completions. It keeps
//! nothing that it could not read again, so an error just means another cycle, and it may exit at any
//! time. It waits for no lock for long, and never for a run.

mod admission;
mod calendar_cache;
mod completion;
mod context;
mod cycle;
mod dispatch;
mod ended_attempt;
mod enqueue;
mod flows;
mod job_events;
mod lookahead;
mod lost_runs;
pub mod main_loop;
mod maintenance;
mod recovery;
mod requests;
mod starts;
mod zone_rules;

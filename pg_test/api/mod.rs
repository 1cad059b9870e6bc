//! The SQL functions, job options, settings and status views.

mod background_runs;
mod cancellation;
mod commands;
mod event_options;
mod events;
mod flows;
mod history;
mod isolation_levels;
mod lifecycle;
mod logging;
mod monitoring;
mod options;
mod pausing;
mod retries;
mod run_sessions;
mod schedules;
mod settings;
mod start_times;
mod worker_slots;

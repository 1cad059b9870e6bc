//! Compatibility with pg_cron and with earlier versions of the extension.

mod against_pg_cron;
mod alias;
mod pg_cron_api;
mod versions;

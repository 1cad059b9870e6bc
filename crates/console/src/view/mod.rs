//! Markup and formatting that do not depend on the request or query the database.

pub mod badge;
pub mod chart;
mod error;
pub mod fields;
pub mod format;
pub mod layout;

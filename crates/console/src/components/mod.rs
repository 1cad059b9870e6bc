//! Parts of pages that depend on the `RequestContext`. The `async` ones run their own queries.

pub mod buttons;
pub mod calendar_year;
pub mod flow;
pub mod page;
pub mod timeline;

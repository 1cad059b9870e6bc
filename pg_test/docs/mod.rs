//! The SQL examples in the documentation.

mod examples;
mod recipes;

//! The old and new versions of a row of `cron.job`, as its triggers see them.

use std::ffi::CStr;

use crate::model::job_definition::JobText;
use crate::pg::row::Row;
use crate::pg::value::FromValue;

/// An inserted or updated row.
#[derive(Clone, Copy)]
pub struct RowChange<'a> {
    /// `None` for an insert.
    pub old: Option<&'a Row<'a>>,
    pub new: &'a Row<'a>,
}

impl RowChange<'_> {
    /// Whether `column`, of type `T`, has a new value. Every column of an inserted row has.
    pub fn has_changed<T: FromValue + PartialEq>(self, column: &CStr) -> bool {
        self.old
            .is_none_or(|old| old.get::<Option<T>>(column) != self.new.get(column))
    }

    pub fn is_resumed(self) -> bool {
        self.old.is_some_and(|old| !is_active(old)) && is_active(self.new)
    }
}

pub fn is_active(row: &Row) -> bool {
    row.get::<Option<bool>>(c"active") == Some(true)
}

/// Returns `None` if a column is null, which its constraint is about to reject.
pub fn read_job_text(row: &Row) -> Option<JobText> {
    Some(JobText {
        schedule: row.get::<Option<_>>(c"schedule")?,
        options: row.get::<Option<_>>(c"options")?,
        times: row.get(c"times"),
    })
}

//! A violation of a rule, printed as `file:line: cause`.

use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    file: PathBuf,
    line: usize,
    cause: String,
}

impl Finding {
    pub fn new(file: &Path, line: usize, cause: impl Into<String>) -> Self {
        Self {
            file: file.to_owned(),
            line,
            cause: cause.into(),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}:{}: {}",
            self.file.display(),
            self.line,
            self.cause
        )
    }
}

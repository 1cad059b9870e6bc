//! Paths and directory listings in the source tree.

use std::fs;
use std::path::{Path, PathBuf};

/// Resolves `relative_path` against the root of the source tree.
pub fn get_project_path(relative_path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(relative_path)
}

/// Returns the names in `directory` that start with `prefix`, sorted.
pub fn list_file_names(directory: &Path, prefix: &str) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|name| name.starts_with(prefix))
        .collect();
    names.sort();
    names
}

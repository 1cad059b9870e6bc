//! Checks the structure of the source tree. Run it from the repository root; it prints one line for
//! each finding and fails if there is any. `rules.rs` lists the rules.

#![forbid(unsafe_code)]

mod finding;
mod module;
mod module_tree;
mod rules;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use finding::Finding;
use module_tree::ModuleTree;

fn main() -> ExitCode {
    match check_repository() {
        Ok(findings) if findings.is_empty() => return ExitCode::SUCCESS,
        Ok(findings) => findings.iter().for_each(|finding| println!("{finding}")),
        Err(error) => eprintln!("chime-lint: {error}"),
    }
    ExitCode::FAILURE
}

/// Returns the findings of all rules for the repository in the working directory, in file order.
fn check_repository() -> Result<Vec<Finding>, Box<dyn Error>> {
    let lockfile = fs::read_to_string("Cargo.lock")
        .map_err(|error| format!("cannot read Cargo.lock in the working directory: {error}"))?;
    let mut findings = rules::check_pgrx_dependencies(&lockfile)?;
    let read_file = |path: &Path| fs::read_to_string(path).ok();
    findings.extend(rules::check_extension(&ModuleTree::load(
        Path::new("src/lib.rs"),
        &read_file,
    )));
    for entry in fs::read_dir("crates")? {
        for root_file in list_root_files(&entry?.path().join("src")) {
            findings.extend(rules::check_crate(&ModuleTree::load(
                &root_file, &read_file,
            )));
        }
    }
    findings.sort();
    findings.dedup();
    Ok(findings)
}

/// Returns the root files of the library and the binaries in `source_directory`.
fn list_root_files(source_directory: &Path) -> Vec<PathBuf> {
    let binaries = fs::read_dir(source_directory.join("bin"))
        .into_iter()
        .flatten()
        .flatten();
    (binaries.flat_map(|entry| [entry.path(), entry.path().join("main.rs")]))
        .chain(["lib.rs", "main.rs"].map(|name| source_directory.join(name)))
        .filter(|path| path.is_file() && path.extension() == Some("rs".as_ref()))
        .collect()
}

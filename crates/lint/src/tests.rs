//! Each rule against small source trees in memory.

use std::collections::BTreeSet;
use std::path::Path;

use crate::module_tree::ModuleTree;
use crate::rules;

/// Asserts that the extension made of `files` has the `expected` findings. Each file is a path under
/// `src/` and its text. Unless `files` has a `lib.rs`, one that declares the top-level modules is added.
#[track_caller]
fn assert_findings(files: &[(&str, &str)], expected: &[&str]) {
    let names: BTreeSet<&str> = files
        .iter()
        .filter_map(|(path, _)| path.split(['/', '.']).next())
        .collect();
    let root: String = names.iter().map(|name| format!("mod {name};")).collect();
    let files = [files, &[("lib.rs", &root)]].concat();
    let read_file = |path: &Path| {
        let (_, text) = files
            .iter()
            .find(|(name, _)| Path::new("src").join(name) == path)?;
        Some(text.to_string())
    };
    let mut findings =
        rules::check_extension(&ModuleTree::load(Path::new("src/lib.rs"), &read_file));
    findings.sort();
    assert_eq!(
        findings.iter().map(ToString::to_string).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn import_from_higher_or_same_layer_fails() {
    assert_findings(
        &[
            ("api.rs", "pub struct Api;"),
            ("ipc.rs", "pub use crate::api::Api;"),
            ("store/mod.rs", "mod jobs;"),
            ("store/jobs.rs", "use crate::{\napi::Api,\nipc};"),
            ("unknown.rs", ""),
        ],
        &[
            "src/ipc.rs:1: `ipc` (layer 4) imports from `api` (layer 6)",
            "src/store/jobs.rs:2: `store` (layer 4) imports from `api` (layer 6)",
            "src/store/jobs.rs:3: `store` (layer 4) imports from `ipc` (layer 4)",
            "src/unknown.rs:1: module `unknown` is in no layer",
        ],
    );
}

#[test]
fn import_from_lower_layer_or_within_utility_layer_passes() {
    assert_findings(
        &[
            (
                "lib.rs",
                "mod api; mod guc; mod log; use api::Api; #[path = \"../x.rs\"] mod x;",
            ),
            ("api.rs", "use crate::log; pub struct Api;"),
            ("guc.rs", ""),
            ("log.rs", "use crate::guc;"),
        ],
        &[],
    );
}

#[test]
fn direct_or_indirect_pgrx_dependency_fails() {
    let lockfile = r#"package = [
        { name = "chime-core", dependencies = ["pgrx 0.18.1"] },
        { name = "chime-dispatch", dependencies = ["chime-core"] },
    ]"#;
    let findings = rules::check_pgrx_dependencies(lockfile).unwrap();
    assert_eq!(
        findings.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "crates/core/Cargo.toml:1: dependency on pgrx: chime-core -> pgrx",
            "crates/dispatch/Cargo.toml:1: dependency on pgrx: chime-dispatch -> chime-core -> pgrx",
        ]
    );
    assert!(
        rules::check_pgrx_dependencies(&lockfile.replace("pgrx", "serde"))
            .unwrap()
            .is_empty()
    );
}

#[test]
fn cycle_fails_for_every_form_of_import() {
    for import in [
        "use super::b::B;",
        "use super::b::*;",
        "use super::B;",
        "use super::Renamed;",
        "use super::FromGlob;",
        "use crate::pg::b::{self};",
        "fn f() { use super::{b::B}; }",
        "fn f(_: crate::pg::b::B) {}",
        "fn f() { println!(\"{}\", super::b::B); }",
        "macro_rules! m { () => { $crate::pg::b::B } }",
        "use crate::pg; fn f(_: pg::b::B) {}",
        "mod inner { use super::super::b::B; }",
    ] {
        assert_findings(
            &[
                (
                    "pg/mod.rs",
                    "mod a; mod b; pub use b::{B, B as Renamed, *};",
                ),
                ("pg/a.rs", import),
                (
                    "pg/b.rs",
                    "\nuse super::a; pub struct B; pub struct FromGlob;",
                ),
            ],
            &["src/pg/a.rs:1: import cycle: this file -> src/pg/b.rs:2 -> this file"],
        );
    }
}

#[test]
fn cycle_through_parent_module_fails() {
    for parent in ["fn f() { a::f() }", "fn f() { self::a::f() }", "use a::f;"] {
        assert_findings(
            &[
                ("pg.rs", &format!("mod a; mod b; struct Parent; {parent}")),
                ("pg/a.rs", "use super::b; pub fn f() {}"),
                ("pg/b.rs", "use super::Parent;"),
            ],
            &[
                "src/pg/a.rs:1: import cycle: this file -> src/pg/b.rs:1 -> src/pg.rs:1 -> this file",
            ],
        );
    }
}

#[test]
fn declarations_reexports_and_tests_are_not_imports() {
    assert_findings(
        &[
            (
                "pg/mod.rs",
                "mod a; mod b; mod tests; #[cfg(test)] mod oracle; pub use a::A; pub use pgrx::Oid; use b::B; use tests::T; use oracle::O; struct Parent;",
            ),
            ("pg/a.rs", "use super::Parent; pub struct A;"),
            (
                "pg/b.rs",
                "use super::Oid; pub(in crate::pg) struct B; #[cfg(test)] mod tests { use super::super::A; }",
            ),
            ("pg/tests.rs", "use super::Parent;"),
            ("pg/oracle.rs", "use super::Parent;"),
        ],
        &[],
    );
}

#[test]
fn table_access_outside_store_fails() {
    assert_findings(
        &[
            (
                "pg.rs",
                "pub mod spi {} pub mod table { pub struct Row; } pub mod index {} pub use table::Row;",
            ),
            ("store.rs", "use crate::pg::{index, spi, table};"),
            (
                "api.rs",
                "use crate::pg::{self, spi};\nfn f() { pg::index::scan() }\nuse pg::Row;",
            ),
        ],
        &[
            "src/api.rs:1: `pg::spi` is used outside src/store, src/pg",
            "src/api.rs:2: `pg::index` is used outside src/store, src/pg",
            "src/api.rs:3: `pg::table` is used outside src/store, src/pg",
        ],
    );
}

#[test]
fn sql_text_outside_store_fails() {
    assert_findings(
        &[
            ("store.rs", r#"const A: &str = "SELECT 1";"#),
            (
                "api.rs",
                "/// SELECT 1\nconst A: [&str; 3] = [\"select 1\", \"SELECTED row\", \"DELETE\"];",
            ),
            (
                "pg.rs",
                "fn f() { format!(\"\n  WITH\nx\");\nc\"VACUUM t\"; }",
            ),
        ],
        &[
            "src/pg.rs:1: SQL text (`WITH ...`) is outside src/store",
            "src/pg.rs:4: SQL text (`VACUUM ...`) is outside src/store",
        ],
    );
}

#[test]
fn unsafe_and_function_call_outside_their_modules_fail() {
    let text = "use other::FunctionCall as Call;\nfn f() { m!(unsafe {}) } // unsafe";
    assert_findings(
        &[
            ("pg.rs", text),
            ("entry.rs", text),
            ("api.rs", text),
            ("service.rs", text),
        ],
        &[
            "src/api.rs:2: `unsafe` is used outside src/pg, src/entry",
            "src/service.rs:1: `FunctionCall` is used outside src/pg, src/api, src/entry",
            "src/service.rs:2: `unsafe` is used outside src/pg, src/entry",
        ],
    );
}

#[test]
fn missing_or_invalid_file_fails() {
    assert_findings(
        &[("pg.rs", "mod a; mod b;"), ("pg/a.rs", "\nstruct;")],
        &[
            "src/pg/a.rs:2: syntax error: expected identifier",
            "src/pg/b.rs:1: cannot read module file",
        ],
    );
}

//! The rules.
//!
//! 1. A module of the extension imports only from lower `LAYERS`, and `PURE_CRATES` do not depend on pgrx.
//! 2. The files of a crate have no import cycle. `mod x;` and `pub use` are not imports, and an import
//!    through a re-export counts against the defining file.
//! 3. Only `store` and `pg` use `TABLE_ACCESS_MODULES`, and only `store` has SQL text.
//! 4. `RESTRICTED_IDENTIFIERS` appear only in their permitted modules.
//!
//! Rules 1 and 2 skip test modules. Rules 1, 3 and 4 apply only to the extension.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use crate::finding::Finding;
use crate::module::ReferenceKind;
use crate::module_tree::{ModulePath, ModuleTree};

/// The top-level modules of each layer, from layer 1 upwards.
const LAYERS: [&[&str]; 7] = [
    &["pg"],
    &["guc", "clock", "log"],
    &["model"],
    &["store", "ipc"],
    &["service"],
    &["api", "launcher", "scheduler", "executor"],
    &["entry"],
];
/// The one layer whose modules may import each other.
const UTILITY_LAYER: usize = 2;
/// The package name and manifest of each crate that must build without PostgreSQL.
const PURE_CRATES: [(&str, &str); 2] = [
    ("chime-core", "crates/core/Cargo.toml"),
    ("chime-dispatch", "crates/dispatch/Cargo.toml"),
];
/// The child modules of `pg` that read and write tables.
const TABLE_ACCESS_MODULES: [&str; 3] = ["spi", "table", "index"];
const SQL_KEYWORDS: [&str; 8] = [
    "SELECT", "INSERT", "UPDATE", "DELETE", "WITH", "ALTER", "CREATE", "VACUUM",
];
/// Each identifier with the top-level modules that may use it.
const RESTRICTED_IDENTIFIERS: [(&str, &[&str]); 2] = [
    ("unsafe", &["pg", "entry"]),
    ("FunctionCall", &["pg", "api", "entry"]),
];

/// For each file, the files that it imports, each with the line of the first import.
type ImportGraph<'a> = BTreeMap<&'a Path, BTreeMap<&'a Path, usize>>;

/// Applies the rules for every crate to `tree`.
pub fn check_crate(tree: &ModuleTree) -> Vec<Finding> {
    [tree.load_errors.clone(), check_cycles(tree)].concat()
}

/// Applies all source rules to `tree`, the crate of the extension.
pub fn check_extension(tree: &ModuleTree) -> Vec<Finding> {
    let mut findings = check_crate(tree);
    for path in tree.modules.keys() {
        findings.extend(check_layer(tree, path));
        findings.extend(check_table_access(tree, path));
        findings.extend(check_sql_text(tree, path));
        findings.extend(check_identifiers(tree, path));
    }
    findings
}

/// Reports each of `PURE_CRATES` that depends on pgrx in `lockfile`, directly or indirectly.
pub fn check_pgrx_dependencies(lockfile: &str) -> Result<Vec<Finding>, toml::de::Error> {
    let lockfile: toml::Table = lockfile.parse()?;
    let mut graph: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for package in iter_array(lockfile.get("package")) {
        let name = package.get("name").and_then(toml::Value::as_str);
        // A dependency has the form "name" or "name version".
        let dependencies = iter_array(package.get("dependencies"))
            .filter_map(|value| value.as_str()?.split(' ').next());
        graph
            .entry(name.unwrap_or_default())
            .or_default()
            .extend(dependencies);
    }
    let findings = PURE_CRATES.iter().filter_map(|&(package, manifest)| {
        let list_dependencies = |name| graph.get(name).cloned().unwrap_or_default();
        let chain =
            find_shortest_path(package, |name| name.starts_with("pgrx"), list_dependencies)?;
        Some(Finding::new(
            manifest.as_ref(),
            1,
            format!("dependency on pgrx: {}", chain.join(" -> ")),
        ))
    });
    Ok(findings.collect())
}

fn iter_array(value: Option<&toml::Value>) -> impl Iterator<Item = &toml::Value> {
    value.and_then(toml::Value::as_array).into_iter().flatten()
}

fn get_layer(name: &str) -> Option<usize> {
    Some(LAYERS.iter().position(|names| names.contains(&name))? + 1)
}

/// Whether `path` is inside one of the top-level modules `names`.
fn is_inside(path: &ModulePath, names: &[&str]) -> bool {
    path.first()
        .is_some_and(|name| names.contains(&name.as_str()))
}

/// Reports the imports and re-exports of the module at `path` that do not come from a lower layer.
fn check_layer(tree: &ModuleTree, path: &ModulePath) -> Vec<Finding> {
    let module = &tree.modules[path];
    if module.is_test || module.file == Path::new("src/lib.rs") {
        return Vec::new();
    }
    let name = &path[0];
    let Some(layer) = get_layer(name) else {
        return vec![Finding::new(
            &module.file,
            1,
            format!("module `{name}` is in no layer"),
        )];
    };
    let findings = tree.iter_targets(path).filter_map(|(reference, target)| {
        let mut imported = [Some(target.named_module), target.defining_module]
            .into_iter()
            .flatten();
        imported.find_map(|imported| {
            let other = imported.first().filter(|other| *other != name)?;
            let other_layer = get_layer(other)?;
            let is_allowed =
                other_layer < layer || (other_layer == layer && layer == UTILITY_LAYER);
            let cause =
                format!("`{name}` (layer {layer}) imports from `{other}` (layer {other_layer})");
            (!is_allowed).then(|| Finding::new(&module.file, reference.line, cause))
        })
    });
    findings.collect()
}

fn build_import_graph(tree: &ModuleTree) -> ImportGraph<'_> {
    let mut graph = ImportGraph::new();
    for (path, module) in tree.modules.iter().filter(|(_, module)| !module.is_test) {
        let imports = graph.entry(&module.file).or_default();
        for (reference, target) in tree.iter_targets(path) {
            if reference.kind != ReferenceKind::Reexport
                && let Some(imported) = target
                    .defining_module
                    .and_then(|path| tree.modules.get(&path))
                && !imported.is_test
                && imported.file != module.file
            {
                imports.entry(&imported.file).or_insert(reference.line);
            }
        }
    }
    graph
}

/// Reports the shortest cycle through each import, once for each set of files.
fn check_cycles(tree: &ModuleTree) -> Vec<Finding> {
    let graph = build_import_graph(tree);
    let list_imports = |file: &Path| graph[file].keys().copied().collect();
    let (mut findings, mut reported) = (Vec::new(), BTreeSet::new());
    for (&file, imports) in &graph {
        for (&imported, &line) in imports {
            if let Some(cycle) = find_shortest_path(imported, |other| other == file, list_imports)
                && reported.insert(BTreeSet::from_iter(cycle.clone()))
            {
                let steps: String = (cycle.windows(2))
                    .map(|pair| format!("{}:{} -> ", pair[0].display(), graph[pair[0]][pair[1]]))
                    .collect();
                let cause = format!("import cycle: this file -> {steps}this file");
                findings.push(Finding::new(file, line, cause));
            }
        }
    }
    findings
}

/// Returns the nodes from `start` to the nearest node that satisfies `is_goal`, both included.
fn find_shortest_path<Node: Copy + Ord>(
    start: Node,
    is_goal: impl Fn(Node) -> bool,
    list_successors: impl Fn(Node) -> Vec<Node>,
) -> Option<Vec<Node>> {
    let mut visited = BTreeSet::from([start]);
    let mut queue = VecDeque::from([vec![start]]);
    while let Some(path) = queue.pop_front() {
        let node = *path.last()?;
        if is_goal(node) {
            return Some(path);
        }
        let unvisited = list_successors(node)
            .into_iter()
            .filter(|&next| visited.insert(next));
        queue.extend(unvisited.map(|next| [path.as_slice(), &[next]].concat()));
    }
    None
}

fn check_table_access(tree: &ModuleTree, path: &ModulePath) -> Vec<Finding> {
    if is_inside(path, &["store", "pg"]) {
        return Vec::new();
    }
    let findings = tree.iter_targets(path).filter_map(|(reference, target)| {
        let mut used = [Some(target.named_module), target.defining_module].into_iter().flatten();
        let used = used.find(|used| {
            matches!(used.as_slice(), [parent, name, ..] if parent == "pg" && TABLE_ACCESS_MODULES.contains(&name.as_str()))
        })?;
        let cause = format!("`pg::{}` is used outside src/store, src/pg", used[1]);
        Some(Finding::new(&tree.modules[path].file, reference.line, cause))
    });
    findings.collect()
}

fn check_sql_text(tree: &ModuleTree, path: &ModulePath) -> Vec<Finding> {
    if is_inside(path, &["store"]) {
        return Vec::new();
    }
    let module = &tree.modules[path];
    let findings = module.strings.iter().filter_map(|(text, line)| {
        let (keyword, _) = text.trim_start().split_once(char::is_whitespace)?;
        let cause = format!("SQL text (`{keyword} ...`) is outside src/store");
        SQL_KEYWORDS
            .contains(&keyword)
            .then(|| Finding::new(&module.file, *line, cause))
    });
    findings.collect()
}

fn check_identifiers(tree: &ModuleTree, path: &ModulePath) -> Vec<Finding> {
    let module = &tree.modules[path];
    let findings = module.identifiers.iter().filter_map(|(identifier, line)| {
        let (_, permitted) = RESTRICTED_IDENTIFIERS
            .iter()
            .find(|(name, _)| name == identifier)?;
        let cause = format!(
            "`{identifier}` is used outside src/{}",
            permitted.join(", src/")
        );
        (!is_inside(path, permitted)).then(|| Finding::new(&module.file, *line, cause))
    });
    findings.collect()
}

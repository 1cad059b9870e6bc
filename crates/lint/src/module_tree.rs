//! The modules of one crate, and the resolution of paths among them.
//!
//! Loading follows the `mod` declarations from the root file. Resolution follows `use` items to the
//! module that defines a name. It ignores namespaces and block scopes, and does not expand macros.

use std::collections::BTreeMap;
use std::path::Path;

use quote::ToTokens;
use syn::{Expr, ExprLit, Item, ItemMod, Lit, Meta};

use crate::finding::Finding;
use crate::module::{Module, Reference, ReferenceKind};

/// The segments of a module's path after `crate`.
pub type ModulePath = Vec<String>;
/// Returns the text of a file, or `None` if it cannot be read.
type FileReader<'a> = &'a dyn Fn(&Path) -> Option<String>;

/// What a path refers to.
pub struct Target {
    /// The last module that the path names.
    pub named_module: ModulePath,
    /// The module that defines the item, or `None` for a re-export from another crate.
    pub defining_module: Option<ModulePath>,
    is_module: bool,
}

#[derive(Default)]
pub struct ModuleTree {
    pub modules: BTreeMap<ModulePath, Module>,
    /// The files that could not be read or parsed.
    pub load_errors: Vec<Finding>,
}

impl ModuleTree {
    pub fn load(root_file: &Path, read_file: FileReader) -> Self {
        let mut tree = Self::default();
        tree.load_file(Vec::new(), root_file, false, read_file);
        tree
    }

    /// Iterates over the references of the module at `scope` that point into this crate.
    pub fn iter_targets(&self, scope: &ModulePath) -> impl Iterator<Item = (&Reference, Target)> {
        self.modules[scope]
            .references
            .iter()
            .filter_map(|reference| {
                let segments = reference.segments.as_slice();
                // In `Type::method`, the import is the `use` item that binds `Type`.
                if reference.kind == ReferenceKind::Qualified
                    && !self
                        .resolve_path(scope, &segments[..1], &mut Vec::new())?
                        .is_module
                {
                    return None;
                }
                Some((
                    reference,
                    self.resolve_path(scope, segments, &mut Vec::new())?,
                ))
            })
    }

    fn load_file(&mut self, path: ModulePath, file: &Path, is_test: bool, read_file: FileReader) {
        let parsed = match read_file(file).map(|text| syn::parse_file(&text)) {
            Some(Ok(parsed)) => parsed,
            Some(Err(error)) => {
                let cause = format!("syntax error: {error}");
                return self
                    .load_errors
                    .push(Finding::new(file, error.span().start().line, cause));
            }
            None => {
                return self
                    .load_errors
                    .push(Finding::new(file, 1, "cannot read module file"));
            }
        };
        let directory = match path.is_empty() || file.ends_with("mod.rs") {
            true => file.with_file_name(""),
            false => file.with_extension(""),
        };
        let is_test = is_test || file.ends_with("tests.rs");
        let module = Module {
            file: file.to_owned(),
            is_test,
            ..Module::default()
        };
        self.load_items(path, module, &parsed.items, &directory, read_file);
    }

    /// Adds `module` with `items` at `path`, and loads its child modules from `directory`.
    fn load_items(
        &mut self,
        path: ModulePath,
        mut module: Module,
        items: &[Item],
        directory: &Path,
        read_file: FileReader,
    ) {
        for item in items {
            let child = match item {
                Item::Mod(child) => child,
                Item::Use(item) => {
                    module.scan_use(item);
                    continue;
                }
                _ => {
                    module.scan_item(item.to_token_stream());
                    continue;
                }
            };
            let name = child.ident.to_string();
            let child_directory = directory.join(name.trim_start_matches("r#"));
            let child_path = [path.as_slice(), &[name]].concat();
            let is_test = module.is_test || has_cfg_test(child);
            if let Some((_, items)) = &child.content {
                let child = Module {
                    file: module.file.clone(),
                    is_test,
                    ..Module::default()
                };
                self.load_items(child_path, child, items, &child_directory, read_file);
                continue;
            }
            let file = match get_path_attribute(child) {
                // A file outside the source directory is not subject to the rules.
                Some(file) if path.is_empty() && file.starts_with("../") => continue,
                Some(file) => module.file.with_file_name(file),
                None => Some(child_directory.join("mod.rs"))
                    .filter(|file| read_file(file).is_some())
                    .unwrap_or_else(|| child_directory.with_extension("rs")),
            };
            self.load_file(child_path, &file, is_test, read_file);
        }
        self.modules.insert(path, module);
    }

    /// Resolves `segments` as written in the module at `scope`. Returns `None` for a path into another
    /// crate. `stack` holds the lookups in progress, which stops a cycle of `use` items.
    fn resolve_path(
        &self,
        scope: &ModulePath,
        segments: &[String],
        stack: &mut Vec<ModulePath>,
    ) -> Option<Target> {
        let mut current = scope.clone();
        for (index, segment) in segments.iter().enumerate() {
            match segment.as_str() {
                "crate" => current.clear(),
                "super" => drop(current.pop()?),
                "self" => {}
                name => match self.resolve_name(&current, name, stack) {
                    Some(target) if target.is_module => current = target.defining_module?,
                    None if index == 0 => return None,
                    // A name that no scanned item declares comes from a macro in `current`.
                    None => return Some(build_target(current, false)),
                    Some(target) => {
                        return Some(Target {
                            named_module: current,
                            ..target
                        });
                    }
                },
            }
        }
        self.modules
            .contains_key(&current)
            .then(|| build_target(current, true))
    }

    /// Looks up `name` among the children, items and imports of the module at `scope`.
    fn resolve_name(
        &self,
        scope: &ModulePath,
        name: &str,
        stack: &mut Vec<ModulePath>,
    ) -> Option<Target> {
        let module = self.modules.get(scope)?;
        let full_path = [scope.as_slice(), &[name.to_owned()]].concat();
        if self.modules.contains_key(&full_path) {
            return Some(build_target(full_path, true));
        }
        if module.definitions.contains(name) {
            return Some(build_target(scope.clone(), false));
        }
        if stack.contains(&full_path) {
            return None;
        }
        stack.push(full_path);
        let target = match module.bindings.get(name) {
            Some(segments) => self.resolve_path(scope, segments, stack).or_else(|| {
                Some(Target {
                    defining_module: None,
                    ..build_target(scope.clone(), false)
                })
            }),
            None => module.glob_prefixes.iter().find_map(|prefix| {
                let source = self
                    .resolve_path(scope, prefix, stack)
                    .filter(|source| source.is_module)?;
                self.resolve_name(&source.defining_module?, name, stack)
            }),
        };
        stack.pop();
        target
    }
}

fn build_target(module: ModulePath, is_module: bool) -> Target {
    Target {
        named_module: module.clone(),
        defining_module: Some(module),
        is_module,
    }
}

fn has_cfg_test(item: &ItemMod) -> bool {
    item.attrs.iter().any(|attribute| {
        matches!(&attribute.meta, Meta::List(list) if list.path.is_ident("cfg") && list.tokens.to_string() == "test")
    })
}

/// Returns the value of the `#[path]` attribute of `item`.
fn get_path_attribute(item: &ItemMod) -> Option<String> {
    let attribute = item
        .attrs
        .iter()
        .find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit {
            lit: Lit::Str(file),
            ..
        }) => Some(file.value()),
        _ => None,
    }
}

//! The paths, identifiers and string literals of one module.
//!
//! Items are scanned as tokens rather than as syntax trees, so macro arguments count like other code.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use syn::{ItemUse, Lit, UseTree, Visibility};

const DEFINITION_KEYWORDS: [&str; 8] = [
    "const",
    "enum",
    "fn",
    "macro_rules",
    "static",
    "struct",
    "trait",
    "type",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReferenceKind {
    /// A leaf of a private `use` item.
    Use,
    /// A leaf of a `use` item that has a visibility.
    Reexport,
    /// A path of two or more segments outside a `use` item.
    Qualified,
}

/// A path as it is written in the source.
pub struct Reference {
    pub segments: Vec<String>,
    pub line: usize,
    pub kind: ReferenceKind,
}

/// A file or an inline `mod` block, without its child modules.
#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    /// Whether the module or an ancestor has `#[cfg(test)]` or is in a `tests.rs` file.
    pub is_test: bool,
    pub references: Vec<Reference>,
    /// The names of the module's own items.
    pub definitions: HashSet<String>,
    /// The path behind each name that a `use` item binds.
    pub bindings: HashMap<String, Vec<String>>,
    /// The prefix of each `use prefix::*`.
    pub glob_prefixes: Vec<Vec<String>>,
    /// Each identifier or keyword with its line.
    pub identifiers: Vec<(String, usize)>,
    /// The value of each string literal outside doc comments, with its line.
    pub strings: Vec<(String, usize)>,
}

impl Module {
    /// Records the item that consists of `tokens`.
    pub fn scan_item(&mut self, tokens: TokenStream) {
        let identifiers = tokens
            .clone()
            .into_iter()
            .filter(|token| matches!(token, TokenTree::Ident(_)));
        let names: Vec<String> = identifiers.map(|token| token.to_string()).collect();
        let pairs = names
            .windows(2)
            .filter(|pair| DEFINITION_KEYWORDS.contains(&pair[0].as_str()));
        self.definitions.extend(pairs.map(|pair| pair[1].clone()));
        self.scan_tokens(tokens);
    }

    /// Records the references and bindings of `item`.
    pub fn scan_use(&mut self, item: &ItemUse) {
        let kind = match item.vis {
            Visibility::Inherited => ReferenceKind::Use,
            _ => ReferenceKind::Reexport,
        };
        if item.leading_colon.is_none() {
            self.scan_use_tree(&item.tree, Vec::new(), kind);
        }
    }

    fn scan_use_tree(&mut self, tree: &UseTree, mut segments: Vec<String>, kind: ReferenceKind) {
        let (leaf, alias) = match tree {
            UseTree::Path(path) => {
                segments.push(path.ident.to_string());
                return self.scan_use_tree(&path.tree, segments, kind);
            }
            UseTree::Group(group) => {
                return (group.items.iter())
                    .for_each(|tree| self.scan_use_tree(tree, segments.clone(), kind));
            }
            UseTree::Glob(glob) => {
                let line = glob.star_token.span.start().line;
                self.glob_prefixes.push(segments.clone());
                return self.references.push(Reference {
                    segments,
                    line,
                    kind,
                });
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        let line = leaf.span().start().line;
        self.identifiers.push((leaf.to_string(), line));
        if leaf != "self" {
            segments.push(leaf.to_string());
        }
        if let Some(name) = alias.or_else(|| segments.last().cloned()) {
            self.bindings
                .entry(name)
                .or_insert_with(|| segments.clone());
        }
        self.references.push(Reference {
            segments,
            line,
            kind,
        });
    }

    fn scan_tokens(&mut self, tokens: TokenStream) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let mut remaining = tokens.as_slice();
        while let Some(token) = remaining.first() {
            remaining = &remaining[self.scan_next(token, remaining)..];
        }
    }

    /// Records the construct at the start of `tokens`, whose first element is `token`. Returns the
    /// number of tokens consumed.
    fn scan_next(&mut self, token: &TokenTree, tokens: &[TokenTree]) -> usize {
        let line = token.span().start().line;
        match token {
            TokenTree::Group(group) => {
                let first = group.stream().into_iter().next();
                let starts_with =
                    |name| matches!(&first, Some(TokenTree::Ident(ident)) if ident == name);
                let is_doc_comment = group.delimiter() == Delimiter::Bracket && starts_with("doc");
                // The path in `pub(in path)` is not an import.
                if !is_doc_comment && !starts_with("in") {
                    self.scan_tokens(group.stream());
                }
            }
            TokenTree::Literal(literal) => {
                let value = match Lit::new(literal.clone()) {
                    Lit::Str(text) => text.value(),
                    Lit::CStr(text) => text.value().to_string_lossy().into_owned(),
                    Lit::ByteStr(text) => String::from_utf8_lossy(&text.value()).into_owned(),
                    _ => return 1,
                };
                self.strings.push((value, line));
            }
            TokenTree::Ident(ident) => {
                if ident == "use"
                    && let Some(end) = tokens.iter().position(|token| is_punct(token, ';'))
                    && let Ok(item) = syn::parse2(tokens[..=end].iter().cloned().collect())
                {
                    self.scan_use(&item);
                    return end + 1;
                }
                return self.scan_path(tokens, line);
            }
            TokenTree::Punct(_) => {}
        }
        1
    }

    /// Records the path at the start of `tokens`. Returns the number of tokens consumed.
    fn scan_path(&mut self, tokens: &[TokenTree], line: usize) -> usize {
        let mut segments = vec![tokens[0].to_string()];
        for chunk in tokens[1..].chunks(3) {
            match chunk {
                [TokenTree::Punct(first), second, TokenTree::Ident(segment)]
                    if first.as_char() == ':'
                        && first.spacing() == Spacing::Joint
                        && is_punct(second, ':') =>
                {
                    segments.push(segment.to_string())
                }
                _ => break,
            }
        }
        let token_count = 3 * segments.len() - 2;
        self.identifiers
            .extend(segments.iter().map(|segment| (segment.clone(), line)));
        if segments.len() > 1 {
            self.references.push(Reference {
                segments,
                line,
                kind: ReferenceKind::Qualified,
            });
        }
        token_count
    }
}

fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

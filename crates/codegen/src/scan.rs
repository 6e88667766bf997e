//! Finds the procedures that the binding implements: each `pub fn` of its procedure modules, and each
//! `pub use self::f as g`, which lets one function serve several procedures.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use syn::{FnArg, Item, ItemFn, Pat, Type, UseTree, Visibility};

use crate::procedures::Procedure;

/// A hand-written function.
#[derive(Clone)]
pub struct Function {
    /// Its module, such as `p2p::send`.
    pub module: String,
    /// The name of each argument, and the outermost name of its type.
    pub arguments: Vec<(String, String)>,
    /// It is marked `#[inline]`, so its checks are compiled into each ABI's entry point.
    pub inline: bool,
}

/// A procedure with the function that implements it.
pub type Built<'a> = (&'a Procedure, Function);

pub fn implemented<'a>(modules: &Path, procedures: &'a [Procedure]) -> Vec<Built<'a>> {
    let mut functions = BTreeMap::new();
    folder(modules, "procedures", &mut functions);
    let pair = |procedure: &'a Procedure| Some((procedure, functions.remove(&procedure.name.to_lowercase())?));
    let built = procedures.iter().filter_map(pair).collect();
    if let Some((name, function)) = functions.first_key_value() {
        panic!("`{}::{name}` is no MPI procedure: check its name, or make it pub(crate)", function.module);
    }
    built
}

fn folder(path: &Path, module: &str, functions: &mut BTreeMap<String, Function>) {
    for entry in fs::read_dir(path).unwrap_or_else(|error| panic!("{}: {error}", path.display())) {
        let path = entry.expect("a readable folder").path();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let module = if stem == "mod" { module.to_owned() } else { format!("{module}::{stem}") };
        if path.is_dir() {
            folder(&path, &module, functions);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            for (name, function) in file(&path, &module) {
                if let Some(other) = functions.insert(name.clone(), function) {
                    panic!("`{name}` is defined in both `{module}` and `{}`", other.module);
                }
            }
        }
    }
}

fn file(path: &Path, module: &str) -> Vec<(String, Function)> {
    let source = fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    // The compiler reports a syntax error better than this script could.
    let Ok(file) = syn::parse_file(&source) else { return Vec::new() };
    let (mut functions, mut aliases) = (Vec::new(), Vec::new());
    for item in &file.items {
        match item {
            Item::Fn(item) if matches!(item.vis, Visibility::Public(_)) => {
                functions.push((item.sig.ident.to_string(), function(item, module)));
            }
            Item::Use(item) if matches!(item.vis, Visibility::Public(_)) => renames(&item.tree, &mut aliases),
            _ => {}
        }
    }
    for (original, alias) in aliases {
        let found = functions.iter().find(|(name, _)| *name == original);
        let (_, function) = found.unwrap_or_else(|| panic!("`{module}::{alias}` must rename a pub fn of its own file"));
        functions.push((alias, function.clone()));
    }
    functions
}

fn function(item: &ItemFn, module: &str) -> Function {
    let argument = |argument: &FnArg| match argument {
        FnArg::Typed(typed) if let Pat::Ident(pattern) = &*typed.pat => {
            (pattern.ident.to_string().trim_start_matches('_').to_owned(), outer_name(&typed.ty))
        }
        _ => panic!("the arguments of `{module}::{}` must be plain names", item.sig.ident),
    };
    Function {
        module: module.to_owned(),
        arguments: item.sig.inputs.iter().map(argument).collect(),
        inline: item.attrs.iter().any(|attribute| attribute.path().is_ident("inline")),
    }
}

fn outer_name(of: &Type) -> String {
    match of {
        Type::Path(of) => of.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default(),
        _ => String::new(),
    }
}

fn renames(tree: &UseTree, found: &mut Vec<(String, String)>) {
    match tree {
        UseTree::Path(path) => renames(&path.tree, found),
        UseTree::Group(group) => group.items.iter().for_each(|tree| renames(tree, found)),
        UseTree::Rename(rename) => found.push((rename.ident.to_string(), rename.rename.to_string())),
        UseTree::Name(_) | UseTree::Glob(_) => {}
    }
}

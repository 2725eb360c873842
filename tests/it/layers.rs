//! Checks the structure of `src`: the order of its modules, and that no files import each other in a circle.
//!
//! A `lib.rs` or `mod.rs` gives an order by the paragraphs of its `mod` lines.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use syn::visit::{self, Visit};
use syn::{Item, UseTree, Visibility};

/// The folders in which a module may import only from the paragraphs above its own.
const LAYERED: [&str; 2] = ["", "engine"];

/// What a module must not import although it is above it.
const BARRED: [(&str, &str); 5] = [
    // The dashboard reaches a run through the tracking tables alone.
    ("web", "engine"),
    ("web", "launch"),
    // It reads rows through `find`, `preview` and `restore`.
    ("web", "session"),
    ("web", "archive"),
    ("audit", "session"),
];

/// A path from the crate's root, such as `["engine", "run"]`.
type Name = Vec<String>;

#[derive(Default)]
struct Module {
    code: String,
    /// What its `use` lines and qualified paths name.
    imports: BTreeSet<Name>,
    /// The names that it has from other modules, and so passes on to those that import from it.
    aliases: BTreeMap<String, Name>,
    reexports: Vec<Name>,
}

struct Crate(BTreeMap<Name, Module>);

impl Crate {
    fn read() -> Self {
        let mut files = BTreeMap::new();
        read_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut files);
        Self::parse(files)
    }

    fn parse(files: BTreeMap<Name, String>) -> Self {
        let module = |(name, code): (Name, String)| {
            let mut reader = Reader { name: &name, children: Vec::new(), module: Module::default() };
            reader.read(&syn::parse_file(&code).unwrap());
            let module = Module { code, ..reader.module };
            (name, module)
        };
        Self(files.into_iter().map(module).collect())
    }

    /// The file that defines what the path names, past any re-exports.
    fn definition<'a>(&'a self, path: &[String]) -> &'a Name {
        let (name, module) = (0..=path.len()).rev().find_map(|length| self.0.get_key_value(&path[..length])).unwrap();
        match path.get(name.len()).and_then(|item| module.aliases.get(item)) {
            Some(original) => self.definition(&[original, &path[name.len() + 1..]].concat()),
            None => name,
        }
    }

    fn dependencies(&self) -> impl Iterator<Item = (&Name, &Name)> {
        let all = self.0.iter().flat_map(|(name, module)| module.imports.iter().map(move |path| (name, path)));
        all.map(|(name, path)| (name, self.definition(path))).filter(|(name, other)| name != other).unique()
    }

    fn circles(&self) -> Vec<String> {
        let groups = tarjan_scc(&self.dependencies().collect::<DiGraphMap<_, ()>>());
        let describe = |group: &Vec<&Name>| group.iter().map(|name| name.join("::")).sorted().join(", ");
        groups.iter().filter(|group| group.len() > 1).map(describe).collect()
    }

    /// The paragraph in which a folder declares each of its modules.
    fn layers(&self, folder: &[String]) -> BTreeMap<&str, usize> {
        let lines = self.0[folder]
            .code
            .split("\n\n")
            .enumerate()
            .flat_map(|(layer, text)| text.lines().map(move |line| (line, layer)));
        lines
            .filter_map(|(line, layer)| {
                Some((line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';')?, layer))
            })
            .collect()
    }
}

fn read_folder(folder: &Path, name: &[String], files: &mut BTreeMap<Name, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let own = if stem == "lib" || stem == "mod" { name.to_vec() } else { [name, &[stem]].concat() };
        if path.is_dir() {
            read_folder(&path, &own, files);
        } else if path.extension().is_some_and(|kind| kind == "rs") && own != ["main"] {
            files.insert(own, fs::read_to_string(path).unwrap());
        }
    }
}

struct Reader<'a> {
    name: &'a Name,
    children: Vec<String>,
    module: Module,
}

impl Reader<'_> {
    fn read(&mut self, file: &syn::File) {
        let declared = |item: &Item| if let Item::Mod(module) = item { Some(module.ident.to_string()) } else { None };
        self.children = file.items.iter().filter_map(declared).collect();
        // A file with nothing but `mod` and `use` lines depends on nothing itself.
        let has_code = file.items.iter().any(|item| !matches!(item, Item::Mod(_) | Item::Use(_)));
        for item in &file.items {
            match item {
                Item::Use(line) => {
                    self.add_use(&line.tree, Vec::new(), has_code && matches!(line.vis, Visibility::Inherited))
                }
                // Unit tests may import anything.
                Item::Mod(_) => {}
                other => self.visit_item(other),
            }
        }
    }

    fn add_use(&mut self, tree: &UseTree, mut path: Name, is_import: bool) {
        let alias = match tree {
            UseTree::Path(next) => {
                return self.add_use(&next.tree, [path, vec![next.ident.to_string()]].concat(), is_import);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(tree, path.clone(), is_import));
            }
            UseTree::Glob(_) => "*".to_owned(),
            UseTree::Name(name) => {
                path.extend((name.ident != "self").then(|| name.ident.to_string()));
                path.last().unwrap().clone()
            }
            UseTree::Rename(renamed) => {
                path.push(renamed.ident.to_string());
                renamed.rename.to_string()
            }
        };
        if let Some(path) = self.absolute(&path) {
            self.module.aliases.insert(alias, path.clone());
            if is_import { self.module.imports.extend([path]) } else { self.module.reexports.push(path) }
        }
    }

    /// `None` for a path that does not lead to another module of this crate.
    fn absolute(&self, path: &[String]) -> Option<Name> {
        let ups = path.iter().take_while(|part| *part == "super").count();
        match path[0].as_str() {
            "crate" => Some(path[1..].to_vec()),
            "super" => Some([&self.name[..self.name.len() - ups], &path[ups..]].concat()),
            _ if self.children.contains(&path[0]) => Some([self.name, path].concat()),
            first => self.module.aliases.get(first).map(|original| [original, &path[1..]].concat()),
        }
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_path(&mut self, path: &syn::Path) {
        let parts = path.segments.iter().map(|part| part.ident.to_string()).collect_vec();
        let is_type = parts[0].starts_with(char::is_uppercase);
        if parts.len() > 1 || is_type {
            self.module.imports.extend(self.absolute(&parts));
        }
        visit::visit_path(self, path);
    }

    fn visit_item_use(&mut self, line: &syn::ItemUse) {
        self.add_use(&line.tree, Vec::new(), true);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let sample = [
        ("", "mod a;"),
        ("a", "mod b; mod c; mod d; pub use b::B;"),
        ("a::b", "pub struct B(super::c::C);"),
        ("a::c", "use crate::a::{B}; pub struct C;"),
        ("a::d", "use super::B; struct D;"),
    ];
    let name = |path: &str| path.split_terminator("::").map(str::to_owned).collect();
    assert_eq!(Crate::parse(sample.map(|(path, code)| (name(path), code.to_owned())).into()).circles(), ["a::b, a::c"]);
    assert_eq!(Crate::read().circles(), [""; 0]);
}

#[test]
fn a_module_imports_only_from_the_layers_above_it() {
    let (source, mut faults) = (Crate::read(), Vec::new());
    for folder in LAYERED {
        let folder: Name = folder.split_terminator("::").map(str::to_owned).collect();
        let layers = source.layers(&folder);
        assert!(layers.values().unique().count() > 3, "{folder:?} has no layers");
        let child = |name: &'_ Name| Some(name.strip_prefix(&*folder)?.first()?.clone());
        for (file, other) in source.dependencies() {
            let Some((own, imported)) = child(file).zip(child(other)).filter(|(own, imported)| own != imported) else {
                continue;
            };
            if layers[&*imported] >= layers[&*own] || BARRED.contains(&(&own, &imported)) {
                faults.push(format!("{} imports {}", file.join("::"), other.join("::")));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn no_module_passes_on_what_is_in_another_top_level_module() {
    let source = Crate::read();
    // `accounts` is the one interface to users, and stores them as they are.
    for (name, module) in source.0.iter().filter(|(name, _)| !name.is_empty() && name[0] != "accounts") {
        let foreign = module.reexports.iter().find(|path| path[0] != name[0]);
        assert_eq!(foreign, None, "{} passes it on", name.join("::"));
    }
}

#[test]
fn only_the_command_line_prints() {
    for (name, module) in Crate::read().0.iter().filter(|(name, _)| name.first().is_none_or(|top| top != "cli")) {
        let prints = ["println!", "print!", "dbg!"].iter().any(|call| module.code.contains(call));
        assert!(!prints, "{} prints", name.join("::"));
    }
}

#[test]
fn the_engine_leaves_the_details_of_restores_and_of_archives_to_their_modules() {
    let source = Crate::read();
    let files_with = |top: &str, text: &str| {
        let outside_tests = |module: &Module| module.code.split("#[cfg(test)]").next().unwrap().contains(text);
        let files = source
            .0
            .iter()
            .filter(|(name, module)| name.first().is_some_and(|own| own == top) && outside_tests(module));
        files.map(|(name, _)| name.join("::")).collect_vec()
    };
    assert_eq!(files_with("engine", "Mode::Restore"), ["engine::connections"]);
    assert_eq!(files_with("engine", ".target()"), [""; 0], "only `archive` knows how an archive stores a table");
}

//! Holds the order of the modules, as the paragraphs of `src/lib.rs` give it.

use std::fs;
use std::path::{Path, PathBuf};

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => path.extension().filter(|kind| *kind == "rs").map(|_| path.to_owned()).into_iter().collect(),
    }
}

/// The first name of each path that starts at `crate::`, those within braces included.
fn imports(code: &str) -> Vec<&str> {
    let mut paths = Vec::new();
    for path in code.split("crate::").skip(1) {
        paths.push(path);
        let mut depth = 0;
        for (at, sign) in path.char_indices() {
            depth += i32::from(sign == '{') - i32::from(sign == '}');
            match (depth, sign) {
                (0, _) => break,
                (1, '{' | ',') => paths.push(path[at + 1..].trim_start()),
                _ => {}
            }
        }
    }
    paths.iter().filter_map(|path| path.split(|c: char| !c.is_alphanumeric() && c != '_').next()).collect()
}

#[test]
fn a_module_imports_only_from_the_layers_above_it_and_only_cli_prints() {
    assert_eq!(imports("use crate::{a::{X, y}, b}; crate::c::z()"), ["", "a", "b", "c"]);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let list = fs::read_to_string(source.join("lib.rs")).unwrap();
    let layers: Vec<Vec<_>> = list
        .split("\n\n")
        .map(|paragraph| {
            paragraph.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';')).collect()
        })
        .collect();
    assert_eq!(layers.last().unwrap(), &["cli"]);
    let mut faults = Vec::new();
    for (depth, layer) in layers.iter().enumerate() {
        for &module in layer {
            let mut barred = layers[depth..].concat();
            barred.retain(|other| *other != module);
            // The dashboard reaches a run through the tracking tables alone.
            barred.extend((module == "web").then_some("engine"));
            for file in files(&source.join(module))
                .into_iter()
                .chain(Some(source.join(format!("{module}.rs"))).filter(|file| file.exists()))
            {
                let code = fs::read_to_string(&file).unwrap();
                let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
                let wrong = imports(&code).into_iter().filter(|name| barred.contains(name));
                faults.extend(wrong.map(|name| format!("{} imports {name}", file.display())));
                if module != "cli" && ["println!", "print!", "dbg!"].iter().any(|call| code.contains(call)) {
                    faults.push(format!("{} prints", file.display()));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

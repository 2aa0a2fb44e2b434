//! Holds the crate's folders to depending one way.

use std::{
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;

/// The folders, from the bottom up.
const FOLDERS: [&str; 11] = [
    "support",
    "config",
    "observe",
    "receipts",
    "discover",
    "load",
    "archive",
    "runtime",
    "inspect",
    "admin",
    "simulation",
];

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// Returns the first name of each path that starts at the crate's root, in a module that lies `depth` levels below it.
fn names_at_root(code: &str, depth: usize) -> Vec<&str> {
    let root = Regex::new(&format!(r"\b(crate::|(super::){{{depth}}})")).unwrap();
    let token = Regex::new(r"\w+|[{},]").unwrap();
    let mut names = Vec::new();
    for start in root.find_iter(code) {
        let mut braces = 0;
        let mut is_first = true;
        for token in token.find_iter(&code[start.end()..]) {
            match token.as_str() {
                "{" => braces += 1,
                "}" => braces -= 1,
                "," => is_first = braces == 1,
                name if is_first => {
                    names.push(name);
                    is_first = false;
                }
                _ => {}
            }
            if braces == 0 {
                break;
            }
        }
    }
    names
}

#[test]
fn paths_from_the_root_are_found_in_nested_lists() {
    let code = "use crate::{a::{B, c::D}, e::F,}; use super::G; fn h() { crate::i::j(super::super::k::L, m) }";
    assert_eq!(names_at_root(code, 2), ["a", "e", "i", "k"]);
}

#[test]
fn no_folder_imports_one_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in files_below(&root) {
        let path = file.strip_prefix(&root).unwrap();
        if path == Path::new("lib.rs") || path == Path::new("layers.rs") {
            continue;
        }
        let level = FOLDERS.iter().position(|folder| path.starts_with(folder));
        let level = level.unwrap_or_else(|| panic!("{} is in none of the folders", path.display()));
        let depth = path.components().count() - usize::from(path.ends_with("mod.rs"));
        let code = fs::read_to_string(&file).unwrap();
        // The re-exports of `lib.rs` are refused too, since they would hide which folder an item comes from.
        for name in names_at_root(&code, depth) {
            assert!(
                FOLDERS[..=level].contains(&name),
                "{} imports {name}, which is no folder below it",
                path.display()
            );
        }
    }
}

//! Checks the imports between the crate's top-level modules, by reading the `crate::` paths in their sources.
//!
//! Tests are left out, since they read their fixtures through the whole crate.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use regex::Regex;

/// These are the only imports of one format by another. The header of each importer gives the reason.
const BETWEEN_FORMATS: [(&str, &str); 2] = [("edi", "xml"), ("excel", "delimited")];

/// Returns the code of a file, or of all the files in a folder, without comments and tests.
fn code_in(path: &Path) -> String {
    if path.file_stem().is_some_and(|stem| stem == "tests") {
        return String::new();
    }
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code_in(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.split_inclusive('\n').take_while(|line| !line.starts_with("mod tests {"));
    lines.filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// Returns the first name of each path that begins with `crate::`.
fn imported_by(code: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        let mut depth = 0;
        let mut starts_path = true;
        for token in path.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_') {
            let name = token.trim_end_matches(|letter: char| !letter.is_alphanumeric());
            if starts_path && !name.is_empty() {
                names.insert(name.to_owned());
                starts_path = false;
            }
            depth += i32::from(token.ends_with('{')) - i32::from(token.ends_with('}'));
            starts_path |= depth == 1 && token.ends_with(',');
            if depth == 0 || !path.starts_with('{') {
                break;
            }
        }
    }
    names
}

/// Returns the code of each top-level module, by its name.
fn modules() -> BTreeMap<String, String> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let named = paths.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), code_in(&path)));
    named.filter(|(name, _)| !["lib", "imports", "testing"].contains(&name.as_str())).collect()
}

#[test]
fn each_branch_of_a_nested_import_is_found() {
    let code = "use crate::{\n    a::{b, c::{d, e}},\n    f, g::H,\n};\nfn i() { j(crate::k::L, m) }";
    assert_eq!(Vec::from_iter(imported_by(code)), ["a", "f", "g", "k"]);
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut graph: BTreeMap<_, _> = modules().into_iter().map(|(name, code)| (name, imported_by(&code))).collect();
    for (module, imported) in &graph {
        let hidden = imported.iter().find(|name| !graph.contains_key(*name));
        assert_eq!(hidden, None, "{module} imports this through lib.rs; name its module");
    }
    // Taking away the modules that import none of the remaining ones leaves only circles, and what leads to them.
    let is_leaf = |graph: &BTreeMap<String, BTreeSet<String>>, module: &String| {
        graph[module].iter().all(|name| name == module || !graph.contains_key(name))
    };
    while let Some(leaf) = graph.keys().find(|module| is_leaf(&graph, module)).cloned() {
        graph.remove(&leaf);
    }
    assert!(graph.is_empty(), "there is a circle among {:?}", graph.keys());
}

#[test]
fn only_the_list_of_formats_imports_a_format_or_the_wrappers() {
    let mut modules = modules();
    let list = modules.remove("format").unwrap();
    let entry = Regex::new(r"(\w+)::KIND").unwrap();
    let mut upper: BTreeSet<_> = entry.captures_iter(&list).map(|found| found[1].to_owned()).collect();
    upper.insert("wrapper".to_owned());
    let mut found = Vec::new();
    for (module, code) in &modules {
        let imported = imported_by(code);
        found.extend(
            upper.iter().filter(|name| *name != module && imported.contains(*name)).map(|name| (&**module, &**name)),
        );
    }
    assert_eq!(found, BETWEEN_FORMATS);
}

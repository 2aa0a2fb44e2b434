//! Reads folders named `key=value`, in which Hive, Spark and their kind keep a column that the files themselves lack.

use percent_encoding::percent_decode_str;

use super::are_alike;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// Returns the names and values that the folders of `path` give, outermost first. Of two with one name, the inner one
/// counts.
pub(super) fn partitions(path: &str) -> Vec<(String, Option<String>)> {
    let mut found: Vec<(String, Option<String>)> = Vec::new();
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
    // An archive stands before its members as `NAME!`, and is no folder.
    for (key, value) in folders.split('/').filter(|name| !name.ends_with('!')).filter_map(|name| name.split_once('=')) {
        let key = decoded(key);
        if key.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            found.retain(|(other, _)| !are_alike(other, &key));
            found.push((key, (value != NULL).then(|| decoded(value))));
        }
    }
    found
}

/// Text whose escapes are not UTF-8 was not written by that convention, and stays as it is.
fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_folders_named_by_a_key_and_a_value_count() {
        let pair = |key: &str, value: Option<&str>| (key.to_owned(), value.map(String::from));
        assert_eq!(
            partitions("sales/city=S%C3%A3o%2FPaulo/share=5%/day=__HIVE_DEFAULT_PARTITION__/x=1.csv"),
            [pair("city", Some("São/Paulo")), pair("share", Some("5%")), pair("day", None)]
        );
        assert_eq!(partitions("day=1/a=b.zip!/Day=2/rows.csv"), [pair("Day", Some("2"))]);
        assert_eq!(partitions("1+1=2/=x/rows.csv"), []);
    }
}

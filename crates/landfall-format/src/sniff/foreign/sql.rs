//! Recognises dumps of databases as SQL statements.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Sample, begins};

/// The usual programs begin a dump with these comments.
const BANNERS: [&str; 8] = [
    "-- MySQL dump",
    "-- MariaDB dump",
    "-- PostgreSQL database dump",
    "-- PostgreSQL database cluster dump",
    "-- phpMyAdmin SQL Dump",
    "-- Adminer ",
    "/*M!999999",
    "/*!40",
];
const VERBS: &str = "alter begin copy create delete drop go insert lock pragma prompt rem replace select set start \
                     truncate update use";

/// This matches the statements that make or fill a table. Their punctuation tells them from a heading such as
/// `Create table`.
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = r#"(?:[\w.$\x80-\xFF]|`[^`\n]+`|"[^"\n]+"|'[^'\n]+'|\[[^\]\n]+\])+"#;
    Regex::new(&format!(
        r"(?imx-u)(?:^|;)[\ \t]*(?:
            create\s+(?:\w+\s+){{0,3}}table\s+(?:if\s+not\s+exists\s+)?{name}\s*\(
          | (?:insert|replace)\s+(?:\w+\s+){{0,3}}{name}\s*(?:\([^()]*\))?\s*values\s*\(
          | copy\s+{name}\s*(?:\([^()]*\))?\s*from\s+stdin
          | update\s+{name}\s+set\s+{name}\s*=
          | (?:begin\s+transaction|pragma\s+foreign_keys\s*=\s*\w+)\s*;
        )"
    ))
    .expect("the regex is valid")
});

pub(super) fn script(sample: &Sample<'_>) -> Option<&'static str> {
    let mut is_in_comment = false;
    for line in sample.lines().map(<[u8]>::trim_ascii_start) {
        if BANNERS.iter().any(|banner| begins(line, banner)) {
            return Some("an SQL dump");
        }
        if is_in_comment || line.starts_with(b"/*") {
            is_in_comment = !line.windows(2).any(|pair| pair == b"*/");
        } else if !matches!(line, [b'-', b'-', ..] | [b'#' | b'\\', ..]) {
            let word = line.split(|byte| matches!(byte, b' ' | b'\t')).next()?;
            let word = word.strip_suffix(b";").unwrap_or(word);
            let is_verb = VERBS.split(' ').any(|verb| word.eq_ignore_ascii_case(verb.as_bytes()));
            let is_named_so = sample.extension == "sql";
            // A table of queries has its other values after each.
            let is_ended = || sample.lines().any(|line| line.ends_with(b";") || line.ends_with(b"(") || line == b"GO");
            let is_cut = || sample.lines().nth(1).is_none();
            let is_sql = is_verb && (is_named_so || (STATEMENT.is_match(sample.text) && (is_ended() || is_cut())));
            return is_sql.then_some("an SQL dump");
        }
    }
    None
}

//! Recognises YAML and INI. A table can have either above it as a title, so all of the sample must be in the format.

use super::Sample;

/// A sample this long may end within a line, of which nothing can be told.
const CUT_BYTES: usize = 16 << 10;

fn whole_lines<'a>(sample: &Sample<'a>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let is_cut = sample.text.len() >= CUT_BYTES;
    let mut lines = sample.lines().peekable();
    std::iter::from_fn(move || {
        let line = lines.next()?;
        if is_cut && lines.peek().is_none() { None } else { Some(line) }
    })
}

/// Returns what follows a key and its `mark`, if the line begins with them.
fn after_key(line: &[u8], mark: u8) -> Option<&[u8]> {
    let key = line.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-. \"$/".contains(byte)).count();
    if key > 0 { line[key..].strip_prefix(&[mark]) } else { None }
}

pub(super) fn yaml(sample: &Sample<'_>) -> Option<&'static str> {
    let is_entry = |line: &[u8]| after_key(line, b':').is_some_and(|value| matches!(value, [] | [b' ', ..]));
    let mut is_marked = matches!(sample.extension, "yaml" | "yml");
    let mut has_entry = false;
    let mut is_below_parent = false;
    for line in whole_lines(sample) {
        let content = line.trim_ascii_start();
        let item = content.strip_prefix(b"- ").or((content == b"-").then_some(b""));
        if content.starts_with(b"#") {
            continue;
        } else if matches!(line, b"---" | b"...") || line.starts_with(b"--- ") || line.starts_with(b"%YAML ") {
            is_marked |= !has_entry;
        } else if let Some(item) = item {
            is_marked |= is_below_parent || is_entry(item) || (item.starts_with(b"{") && item.ends_with(b"}"));
            has_entry = true;
        } else if is_entry(content) {
            is_marked |= is_below_parent && line.starts_with(b" ");
            has_entry = true;
        } else if !has_entry || !line.starts_with(b" ") {
            return None;
        }
        is_below_parent = content.ends_with(b":") || content == b"-";
    }
    (is_marked && has_entry).then_some("a YAML document")
}

pub(super) fn ini(sample: &Sample<'_>) -> Option<&'static str> {
    let is_section = |line: &[u8]| {
        let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"[]_-. ".contains(byte);
        line.starts_with(b"[") && line.ends_with(b"]") && line.iter().all(is_name)
    };
    let mut has_section = sample.extension == "toml";
    let mut has_entry = false;
    for line in whole_lines(sample).map(<[u8]>::trim_ascii_start).filter(|line| !matches!(line, [b'#' | b';', ..])) {
        if is_section(line) {
            has_section = true;
        } else if after_key(line, b'=').is_some() && has_section {
            has_entry = true;
        } else {
            return None;
        }
    }
    has_entry.then_some("an INI or TOML file")
}

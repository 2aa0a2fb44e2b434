//! Recognises tables that are drawn for the eye, with bars between the cells and rules between the rows: SAP lists,
//! Markdown, and what database clients print.

use memchr::memmem;

use crate::text::lines;

const BARS: [&str; 2] = ["|", "│"];
/// The first rule is within this much text.
const TOP_BYTES: usize = 4 << 10;
const LINES_INSPECTED: usize = 200;

/// Returns the bar of the table that a text begins with, if it has rules.
pub(in crate::delimited) fn bar_of(text: &[u8]) -> Option<&'static [u8]> {
    let top = &text[..text.len().min(TOP_BYTES)];
    BARS.into_iter().map(str::as_bytes).find(|bar| has(top, bar) && has_stroke(top) && is_ruled(text, bar))
}

/// Tells whether a line of such a table is a rule, or has no bar, as the title of a page and a count of rows have none.
#[inline(never)]
pub(in crate::delimited) fn is_outside_cells(line: &[u8], bar: &[u8]) -> bool {
    !has(line, bar) || is_rule(line)
}

/// Tells whether a line only draws. A row whose values are dashes and blanks does not.
pub(in crate::delimited) fn is_rule(line: &[u8]) -> bool {
    let draws = |c: char| matches!(c, '-' | '=' | '+' | ':' | '|' | ' ' | '─'..='╿');
    let is_drawn = |cell: &str| !cell.trim().is_empty();
    str::from_utf8(line.trim_ascii())
        .is_ok_and(|line| line.chars().all(draws) && line.trim_matches('|').split('|').all(is_drawn))
        && has_stroke(line)
}

fn has_stroke(text: &[u8]) -> bool {
    ["---", "===", ":-", "-:", "──"].iter().any(|stroke| has(text, stroke.as_bytes()))
}

fn has(text: &[u8], part: &[u8]) -> bool {
    memmem::find(text, part).is_some()
}

fn is_ruled(text: &[u8], bar: &[u8]) -> bool {
    let all = lines::all(text).take(LINES_INSPECTED).map(|line| line.of(text).trim_ascii());
    let lines: Vec<&[u8]> = all.filter(|line| !line.is_empty()).collect();
    // A frame around one cell may as well be the title of some other table.
    let is_header = |line: &[u8], rule: &[u8]| {
        let inner = line.strip_prefix(bar).and_then(|line| line.strip_suffix(bar));
        let is_divided = has(rule, bar) || has(rule, b"-+-");
        !is_rule(line) && is_rule(rule) && inner.map_or(is_divided && has(line, bar), |inner| has(inner, bar))
    };
    let Some(first) = lines.windows(2).position(|pair| is_header(pair[0], pair[1]) || is_header(pair[1], pair[0]))
    else {
        return false;
    };
    let others = lines[first..].iter().filter(|line| !is_rule(line));
    2 * others.clone().filter(|line| has(line, bar)).count() >= others.count()
}

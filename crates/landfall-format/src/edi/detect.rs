//! Tells from the start of a file whether it is EDI.

use crate::{input::Head, text::lines};

const LINES_TRIED: usize = 8;

pub(super) fn is_edi(head: &Head<'_>) -> bool {
    let text = head.text.trim_ascii_start();
    // These two kinds cannot be read. Taken as EDI they give a clear error, whereas as a table they would load as
    // nonsense.
    let lacks_header = || (text.starts_with(b"GS*") || text.starts_with(b"ST*")) && text.contains(&b'~');
    let has_title = || lines::all(text).take(LINES_TRIED).any(|line| begins_interchange(line.of(text)));
    begins_interchange(text)
        || text.starts_with(b"UNH+")
        || !matches!(head.extension, "csv" | "tsv") && !is_markup(text) && (lacks_header() || has_title())
}

pub(super) fn is_markup(text: &[u8]) -> bool {
    text.trim_ascii_start().starts_with(b"<")
}

fn begins_interchange(text: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&text[..text.len().min(32)]);
    let start: Vec<char> = start.chars().filter(|letter| !matches!(letter, '\r' | '\n')).collect();
    let is_mark = |letter: char| !letter.is_ascii_alphanumeric() && letter != ' ';
    match start[..] {
        ['I', 'S', 'A', mark, '0', '0'..='9', again, ..] => is_mark(mark) && mark == again,
        ['U', 'N', 'A', component, element, '.' | ',', ..] => {
            is_mark(component) && is_mark(element) && component != element
        }
        ['U', 'N', 'B', '+' | '\x1D', ..] => true,
        _ => false,
    }
}

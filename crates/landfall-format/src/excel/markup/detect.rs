//! Tells from the start of a file whether it is markup that can hold a workbook.

use memchr::memmem;

use super::charset;
use crate::{excel::EXTENSIONS, sniff};

const PAGE_EXTENSIONS: [&str; 4] = ["htm", "html", "mht", "mhtml"];
const SPREADSHEET_NAMESPACE: &[u8] = b"urn:schemas-microsoft-com:office:spreadsheet";
/// Exports begin with these tags when they are only a fragment of a page.
const OPENING_TAGS: &str = "table div meta style title link script form center span font p br hr b strong u img \
                            h1 h2 h3 h4 h5 h6 caption thead tbody tr";
/// Under a workbook's name, a line of plain text up to this long may stand before the first tag.
const TITLE_BYTES_MAX: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::excel) enum Markup {
    Html,
    Archive,
    Spreadsheet,
}

/// How much reason there is, besides its content, to take a page for a workbook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trust {
    /// The file's name promises another format.
    Misnamed,
    /// The file is named as a workbook or a page, or has no extension.
    Named,
    /// The key `format.type` says that the file is a workbook.
    Forced,
}

impl Trust {
    pub(super) fn of(extension: &str, is_forced: bool) -> Self {
        if is_forced {
            Self::Forced
        } else if extension.is_empty() || EXTENSIONS.contains(&extension) || PAGE_EXTENSIONS.contains(&extension) {
            Self::Named
        } else {
            Self::Misnamed
        }
    }
}

impl Markup {
    /// Every file under `auto` comes here, so most are dismissed by their first line.
    pub(in crate::excel) fn of(head: &[u8], extension: &str, is_forced: bool) -> Option<Self> {
        let is_expected = is_forced || EXTENSIONS.contains(&extension);
        let text = charset::searchable(head);
        let mut text = text.trim_ascii_start();
        if sniff::is_web_archive(text) {
            return Some(Self::Archive);
        }
        if is_expected {
            // A line with a delimiter begins a table of text, in whose values there may be tags.
            let title = text.iter().take(TITLE_BYTES_MAX).position(|byte| b"<\t,;|\"\r\n".contains(byte))?;
            text = &text[title..];
        }
        let tag = first_tag(text)?.to_ascii_lowercase();
        if tag == b"workbook" || tag.ends_with(b":workbook") {
            return memmem::find(text, SPREADSHEET_NAMESPACE).map(|_| Self::Spreadsheet);
        }
        let is_page = matches!(&tag[..], b"html" | b"head" | b"body");
        if !is_page && !OPENING_TAGS.split(' ').any(|known| known.as_bytes() == tag) {
            return None;
        }
        let text = text.to_ascii_lowercase();
        let holds = |mark: &str| memmem::find(&text, mark.as_bytes()).is_some();
        let has_tag = |name: &str| [">", " ", "\t", "\r", "\n"].iter().any(|end| holds(&format!("<{name}{end}")));
        let has_cells = has_tag("table") && (has_tag("td") || has_tag("th"));
        let is_html = if is_expected {
            // The first table can come after more styles than the head holds.
            is_page || has_cells || (!holds("<?xml") && ["table", "div", "style"].into_iter().any(has_tag))
        } else if is_page {
            has_cells || holds("urn:schemas-microsoft-com:office:excel")
        } else {
            // XML has elements of these names too.
            has_cells && extension != "xml" && !holds("<?xml")
        };
        is_html.then_some(Self::Html)
    }
}

/// Returns the name of the first element, below any declarations and comments.
fn first_tag(mut text: &[u8]) -> Option<&[u8]> {
    loop {
        let tag = text.trim_ascii_start().strip_prefix(b"<")?;
        let end: &[u8] = match tag {
            [b'!', b'-', b'-', ..] => b"-->",
            _ if tag.get(..13).is_some_and(|start| start.eq_ignore_ascii_case(b"!doctype html")) => {
                return Some(b"html");
            }
            [b'!' | b'?', ..] => b">",
            _ => return tag.split(|byte| byte.is_ascii_whitespace() || b"/>".contains(byte)).next(),
        };
        text = &tag[memmem::find(tag, end)? + end.len()..];
    }
}

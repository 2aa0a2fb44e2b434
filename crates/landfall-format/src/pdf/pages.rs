//! Goes through the pages of a document, and reports those whose text cannot be read.

use hayro_interpret::hayro_syntax::Pdf;
use landfall_core::{Error, Result, options::ByteSize};

use super::{
    document::Contents,
    options::Mode,
    page::{Page, Reader},
    parts::Settings,
};
use crate::producer::Output;

/// A picture of a page may bear this many bytes of real text, such as a scanner's stamp or a page number.
const STAMP_BYTES_MAX: usize = 60;
/// Each letter costs some hundred bytes while its page is read.
const PAGE_TEXT_MAX: ByteSize = ByteSize::mib(1);
/// A notice lists at most this many page numbers.
const LISTED_MAX: usize = 20;
const REMEDY: &str = "run the file through OCR first";

pub(super) fn each(
    document: &Pdf,
    settings: Settings<'_>,
    output: &mut Output,
    mut take: impl FnMut(Page, &mut Output) -> Result<()>,
) -> Result<()> {
    let size_max = settings.limits.record_size.min(PAGE_TEXT_MAX);
    let mut contents = Contents::new(document.data().as_ref().len() as u64, &settings.limits);
    let mut reader = Reader::new(settings.options.mode == Mode::Tables, size_max.bytes());
    let mut scanned = Vec::new();
    let mut garbled = Vec::new();
    let mut has_text = false;
    let mut hiding = Vec::new();
    for (number, page) in (1..).zip(document.pages().iter()) {
        let page = reader.read(number, page, &contents.of(page)?).ok_or_else(|| {
            let advice = match size_max {
                PAGE_TEXT_MAX => "no page can show so much, so the file is probably damaged",
                _ => "if that is intended, raise limits.record_size",
            };
            Error::file(format!("the text of page {number} is over {size_max}; {advice}"))
        })?;
        let text_bytes_min = if page.is_covered_by_images { STAMP_BYTES_MAX } else { 1 };
        if page.has_pictures && page.known_bytes < text_bytes_min && !page.has_unknown_glyphs {
            scanned.push(number);
        }
        garbled.extend(page.has_unknown_glyphs.then_some(number));
        hiding.extend(page.has_hidden_text.then_some(number));
        has_text |= page.known_bytes > 0;
        take(page, output)?;
    }
    if !hiding.is_empty() {
        output.notice(format!(
            "on {}, text that is painted over, clipped away or white on white was left out",
            listed(&hiding)
        ));
    }
    if !garbled.is_empty() {
        let problem = "a font does not say which characters it draws";
        if !has_text {
            return Err(Error::file(format!("this PDF has no text layer that can be read, as {problem}; {REMEDY}")));
        }
        output.notice(format!("on {}, {problem}, so they were read as U+FFFD", listed(&garbled)));
    }
    if !scanned.is_empty() {
        if !has_text {
            return Err(Error::file(format!("this PDF has no text layer, so it is probably a scan; {REMEDY}")));
        }
        let pages = listed(&scanned);
        output.notice(format!("there is a picture with no text layer on {pages}; if it is a scan, {REMEDY}"));
    }
    Ok(())
}

fn listed(pages: &[u64]) -> String {
    let numbers = pages.iter().take(LISTED_MAX).map(u64::to_string).collect::<Vec<_>>().join(", ");
    match pages.len() {
        1 => format!("page {numbers}"),
        ..=LISTED_MAX => format!("pages {numbers}"),
        count => format!("pages {numbers} and {} more", count - LISTED_MAX),
    }
}

//! Tells from the start of a file whether it is XML, in which encoding, and whether each line is a document.

use encoding_rs::{Encoding, UTF_8};
use landfall_core::{Error, Result};
use memchr::memmem;
use quick_xml::{Reader, encoding::detect_encoding, events::Event};

use super::markup::{self, Token};
use crate::{
    input::Head,
    text::{TextOptions, lines},
};

const LINES_TRIED: usize = 8;

pub(super) fn is_xml(head: &Head<'_>) -> bool {
    let text = head.text.trim_ascii_start();
    let is_closed = || [b"</", b"/>"].iter().any(|mark| memmem::find(text, *mark).is_some());
    let shows_itself = match markup::token(text, true) {
        _ if text.starts_with(b"<?") || text.starts_with(b"<!") => true,
        Some((Token::Start | Token::Empty, _)) if is_closed() => true,
        _ if wide_encoding(head.bytes).is_some() => true,
        _ if matches!(head.extension, "csv" | "tsv") => false,
        // The markup may stand below a title or a damaged line. Read as XML it gives a clear error, whereas as a table
        // it would load as nonsense.
        _ => {
            let declares =
                |line: &[u8]| line.starts_with(b"<?xml ") || head.extension == "xml" && line.starts_with(b"<");
            let lines: Vec<_> = filled_lines(text).collect();
            lines.iter().any(|line| declares(line)) || are_mostly_documents(&lines)
        }
    };
    shows_itself && !is_html(text)
}

pub(super) fn is_html(text: &[u8]) -> bool {
    let (prolog, body) = text.split_at(markup::prolog_length(text));
    let mut doctypes = markup::tokens(prolog).filter(|(token, ..)| *token == Token::Doctype);
    let declared = doctypes.next().and_then(|(.., doctype)| {
        doctype.split(|byte| byte.is_ascii_whitespace() || *byte == b'>').filter(|word| !word.is_empty()).nth(1)
    });
    let name = declared.unwrap_or(markup::tag_name(body));
    ["html", "head", "body"].iter().any(|html| name.eq_ignore_ascii_case(html.as_bytes()))
}

/// Tells whether `text`, which may stop anywhere, has a document on each line, even if the first is damaged.
pub(super) fn has_document_per_line(text: &[u8]) -> bool {
    let (prolog, text) = text.split_at(markup::prolog_length(text));
    let lines: Vec<_> = filled_lines(text).map(body).filter(|line| !line.is_empty()).collect();
    // The entities of a document type on a line of its own serve all that follows.
    let declares_for_all = markup::tokens(prolog).any(|(token, ..)| token == Token::Doctype)
        && prolog[prolog.trim_ascii_end().len()..].iter().any(|byte| matches!(byte, b'\n' | b'\r'));
    let ([first, second, ..], false) = (&lines[..], declares_for_all) else { return false };
    let is_like_first = |line: &[u8]| markup::tag_name(line) == markup::tag_name(first);
    if is_document(first) {
        return lines[1..].iter().any(|line| is_like_first(line) || is_document(line));
    }
    // A root with a record on each line looks much the same, but is a lone tag or has a name of its own.
    let is_root = markup::token(first, true)
        .is_some_and(|(token, length)| token == Token::Start && (length == first.len() || !is_like_first(second)));
    !is_root && is_document(second) && are_mostly_documents(&lines)
}

/// Returns the first line that is a whole document, and whether it is all that the text has.
pub(super) fn first_document(text: &[u8]) -> Option<(&[u8], bool)> {
    let lines: Vec<_> = filled_lines(text).map(body).filter(|line| !line.is_empty()).collect();
    lines.iter().find(|line| is_document(line)).map(|line| (*line, lines.len() == 1))
}

fn filled_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    lines::all(text).map(|line| line.of(text).trim_ascii()).filter(|line| !markup::is_filler(line)).take(LINES_TRIED)
}

fn are_mostly_documents(lines: &[&[u8]]) -> bool {
    2 * lines.iter().filter(|line| is_document(line)).count() > lines.len()
}

fn body(text: &[u8]) -> &[u8] {
    &text[markup::prolog_length(text)..]
}

fn is_document(line: &[u8]) -> bool {
    let root = body(line);
    matches!(markup::token(root, true), Some((Token::Start | Token::Empty, _)))
        && markup::element_length(root).is_some_and(|length| body(&root[length..]).is_empty())
}

/// Returns UTF-16 if the bytes begin with a declaration in it.
fn wide_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    detect_encoding(bytes).filter(|found| found.bom_len() == 0).map(|found| found.encoding()).filter(|it| *it != UTF_8)
}

/// Returns the text keys with the encoding that the file declares, unless `sets_encoding` says that theirs is to stay.
pub(super) fn text_options(head: &[u8], given: &TextOptions, sets_encoding: bool) -> Result<TextOptions> {
    let encoding = if sets_encoding { None } else { declared_encoding(head, given)? };
    Ok(TextOptions {
        encoding: encoding.unwrap_or(given.encoding),
        skip_matching: given.skip_matching.clone(),
        stop_at: given.stop_at.clone(),
        ..*given
    })
}

/// A byte order mark leaves a declaration nothing to say.
pub(super) fn declared_encoding(head: &[u8], options: &TextOptions) -> Result<Option<&'static Encoding>> {
    if Encoding::for_bom(head).is_some() || wide_encoding(head).is_some() {
        return Ok(wide_encoding(head));
    }
    let Ok(Event::Decl(declaration)) = Reader::from_reader(options.past_preamble(head).trim_ascii_start()).read_event()
    else {
        return Ok(None);
    };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(None) };
    let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::file(format!("the file declares the encoding {label:?}, which is not known; set format.encoding"))
    })?;
    // A declaration that could be read a byte at a time is not in UTF-16, whatever it says.
    Ok(Some(encoding.output_encoding()))
}

//! Reads web archives (MHTML), which hold pages and their style sheets as the parts of one MIME message.

use std::{borrow::Cow, collections::HashMap, io::Read};

use encoding_rs::Encoding;
use landfall_core::{Error, Result};
use mail_parser::{MessageParser, MessagePart, MimeHeaders, parsers::MessageStream};

use super::{
    Book, charset,
    detect::Trust,
    html::{self, Page, Styles},
};
use crate::{
    excel::{gauge::Gauge, refusal::damaged},
    sniff,
};

/// The parser keeps its offsets in 32 bits.
const BYTES_MAX: u64 = u32::MAX as u64;

pub(super) fn read(
    content: impl Read,
    given: Option<&'static Encoding>,
    trust: Trust,
    gauge: &Gauge,
    book: &mut Book,
) -> Result<()> {
    let mut bytes = Vec::new();
    if gauge.watch(content).take(BYTES_MAX).read_to_end(&mut bytes).map_err(Error::from_read)? as u64 == BYTES_MAX {
        return Err(Error::file("the web archive is over 4 GiB; have it saved as xlsx or CSV"));
    }
    // The file is held together with its decoded parts.
    gauge.end_token();
    gauge.keep(2 * bytes.len());
    let text = charset::searchable(&bytes);
    let text = text.trim_ascii_start();
    let message = MessageParser::default().parse(text).ok_or_else(|| damaged("it has no parts"))?;
    if message.parts.iter().any(|part| part.is_encoding_problem) {
        return Err(damaged("one of its parts has no end, or cannot be decoded"));
    }
    let of_type = |subtype| message.parts.iter().filter(move |part| part.is_content_type("text", subtype));
    let mut styles = Styles::default();
    for part in of_type("css") {
        styles.add(&String::from_utf8_lossy(&body(text, part)?));
    }
    let mut parse = |part: &MessagePart<'_>, is_1904| -> Result<Page> {
        let body = body(text, part)?;
        let given = match part.content_type().and_then(|kind| kind.attribute("charset")) {
            // Excel labels a part as ASCII whatever its bytes are, and leaves the truth to the page.
            Some(label) if given.is_none() && !label.eq_ignore_ascii_case("us-ascii") => {
                Some(charset::named(label.as_bytes())?)
            }
            _ => given,
        };
        html::parse(&body[..], charset::of(&body, given)?, &mut styles, is_1904, gauge)
    };
    let mut parts = of_type("html");
    let first = parse(parts.next().ok_or_else(|| sniff::looks_like("a web archive with no page in it"))?, false)?;
    if first.has_tables() || first.sheets.iter().all(|sheet| sheet.source.is_empty()) {
        let others = parts.map(|part| parse(part, first.is_1904)).collect::<Result<Vec<_>>>()?;
        return add_pages(first, others, trust, book);
    }
    // The other pages, such as the strip of tabs, are no sheets.
    let by_name: HashMap<_, _> = parts.filter_map(|part| Some((file_name(part.content_location()?), part))).collect();
    for sheet in first.sheets {
        let missing = || damaged(format_args!("the sheet {:?} is missing", sheet.name));
        let mut page = parse(by_name.get(file_name(&sheet.source)).ok_or_else(missing)?, first.is_1904)?;
        page.check_end()?;
        page.sheets = vec![sheet];
        page.add_to(book);
    }
    Ok(())
}

/// With no list of sheets, each page that holds records gives its own. The first is judged if none does.
fn add_pages(first: Page, others: Vec<Page>, trust: Trust, book: &mut Book) -> Result<()> {
    let verdict = first.check(trust);
    for page in [first].into_iter().chain(others) {
        page.check_end()?;
        if page.check(trust).is_ok() {
            page.add_to(book);
        } else if page.has_tables() {
            book.notices.push("A page of the web archive was left out, since its tables do not look like records.");
        }
    }
    if book.sheets.is_empty() { verdict } else { Ok(()) }
}

/// Returns the bytes of a part. The parser's own text will not do, since it ignores the encoding that a page declares.
fn body<'a>(message: &'a [u8], part: &MessagePart<'_>) -> Result<Cow<'a, [u8]>> {
    let written = message.get(part.offset_body as usize..part.offset_end as usize).unwrap_or_default();
    let (end, bytes) = match part.encoding {
        mail_parser::Encoding::None => return Ok(Cow::Borrowed(written)),
        mail_parser::Encoding::QuotedPrintable => MessageStream::new(written).decode_quoted_printable_mime(b""),
        mail_parser::Encoding::Base64 => MessageStream::new(written).decode_base64_mime(b""),
    };
    if end == usize::MAX { Err(damaged("one of its parts cannot be decoded")) } else { Ok(bytes) }
}

fn file_name(location: &str) -> &str {
    location.rsplit(['/', '\\', ':']).next().unwrap_or(location)
}

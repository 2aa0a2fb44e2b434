//! Preserves numbers that are written with more digits than a double holds.
//!
//! Excel never writes one, but programs that export ids and amounts from a database do. calamine makes a double of
//! every number, so it is given such a one as text, behind a mark that tells it from real text.

use std::io::{BufRead, Write};

use landfall_core::{Error, Result};
use quick_xml::{
    Reader, Writer,
    events::{BytesStart, BytesText, Event},
};

use super::refusal::damaged;

/// XML does not allow this character, so no text of a workbook begins with it.
const MARK: char = '\u{FFFF}';
/// A double holds any number with fewer digits.
const DIGITS_MIN: usize = 16;
/// No decimal holds more digits.
const DIGITS_MAX: usize = 38;
/// A longer fraction is that of a quotient, whose last digits mean nothing.
const PLACES_MAX: usize = 6;
/// No such number is longer, together with the tags around it.
pub(super) const WRITTEN_BYTES_MAX: usize = 64;

/// Returns the number in plain digits, if a double would alter them.
pub(super) fn beyond_double(written: &str) -> Option<String> {
    let written = written.trim_ascii();
    if written.len() < DIGITS_MIN {
        return None;
    }
    let (sign, unsigned) = written.strip_prefix('-').map_or(("", written), |unsigned| ("-", unsigned));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (shifted, fraction) = fraction.split_at_checked(exponent.parse().ok()?)?;
    let fraction = fraction.trim_end_matches('0');
    if fraction.len() > PLACES_MAX {
        return None;
    }
    let whole = [whole, shifted].concat();
    let whole = whole.trim_start_matches('0');
    let is_long = (DIGITS_MIN..=DIGITS_MAX).contains(&(whole.len() + fraction.len()));
    if !is_long || !whole.bytes().chain(fraction.bytes()).all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    let plain = format!("{sign}{whole}{point}{fraction}");
    let double: f64 = plain.parse().ok()?;
    // Excel spells a double out to 17 digits, of which the last are noise.
    let is_double = format!("{double:.places$}", places = fraction.len()) == plain;
    (!is_double || whole.len() > DIGITS_MIN).then_some(plain)
}

/// Returns the text that stands in for a number, if it needs one.
pub(super) fn marked(written: &str) -> Option<String> {
    beyond_double(written).map(|digits| format!("{MARK}{digits}"))
}

/// Returns the number that a text stands in for.
pub(super) fn unmarked(text: &str) -> Option<&str> {
    text.strip_prefix(MARK).filter(|digits| beyond_double(digits).is_some())
}

/// Tells whether a stretch of a sheet of xlsx has such a number as a value.
pub(super) fn is_in(xml: &[u8]) -> bool {
    // Such a number fills at least one of these chunks, and nearly all others are dismissed at a glance.
    let chunks = xml.as_chunks::<{ DIGITS_MIN / 2 }>().0.iter().enumerate();
    let numeric = chunks.filter(|(_, chunk)| chunk.iter().all(|byte| matches!(byte, b'.'..=b'9')));
    numeric
        .filter_map(|(index, chunk)| value_around(xml, index * chunk.len()))
        .any(|text| beyond_double(text).is_some())
}

/// Returns the text of the `<v>` that the position `at` is in, if that is short.
fn value_around(xml: &[u8], at: usize) -> Option<&str> {
    let start = at - xml[..at].iter().rev().take(WRITTEN_BYTES_MAX).position(|byte| *byte == b'>')?;
    let end = at + xml[at..].iter().take(WRITTEN_BYTES_MAX).position(|byte| *byte == b'<')?;
    if xml[..start].ends_with(b"v>") { str::from_utf8(&xml[start..end]).ok() } else { None }
}

/// Copies a sheet of xlsx with each such number marked.
pub(super) fn mark_sheet(sheet: impl BufRead, copy: impl Write) -> Result<()> {
    let mut reader = Reader::from_reader(sheet);
    let mut writer = Writer::new(copy);
    let mut buffer = Vec::new();
    let mut is_numeric = false;
    let mut is_in_value = false;
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer).map_err(damaged)?;
        let amended = match &event {
            Event::Eof => return writer.get_mut().flush().map_err(Error::transient),
            Event::Start(tag) if tag.local_name().as_ref() == "c" => {
                let kind = tag.try_get_attribute("t").map_err(damaged)?;
                is_numeric = kind.as_ref().is_none_or(|kind| kind.value == "n");
                // A cell's default type is a number, and calamine takes text in its place only if the type is left to
                // default.
                (is_numeric && kind.is_some()).then(|| Event::Start(without(tag, "t")))
            }
            Event::Text(text) if is_numeric && is_in_value => {
                marked(text).map(|text| Event::Text(BytesText::from_escaped(text)))
            }
            _ => None,
        };
        is_in_value = matches!(&event, Event::Start(tag) if tag.local_name().as_ref() == "v");
        writer.write_event(amended.unwrap_or(event)).map_err(Error::transient)?;
    }
}

fn without(tag: &BytesStart<'_>, attribute: &str) -> BytesStart<'static> {
    let mut attributes = tag.attributes();
    let others = attributes.with_checks(false).flatten().filter(|other| other.key.0 != attribute);
    BytesStart::new(tag.name().0.to_owned()).with_attributes(others)
}

#[cfg(test)]
mod tests {
    use super::is_in;

    #[test]
    fn long_number_is_found_wherever_it_stands() {
        for padding in 0..16 {
            let is_found = |element| is_in(format!("{:padding$}<c>{element}</c>", "").as_bytes());
            assert!(is_found("<v>9007199254740993</v>") && is_found("<x:v>99999999999999.99</x:v>"));
            assert!(!is_found("<v>9007199254740992</v>") && !is_found("<t>9007199254740993</t>"));
        }
    }
}

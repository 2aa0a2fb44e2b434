//! Recognises the formats in which banks and bookkeeping programs exchange statements and payments.

use super::{Sample, begins, is_digits};

/// Some banks put this many lines of their own above a statement.
const PREAMBLE_LINES_MAX: usize = 8;

/// Recognises OFX. The older kind is SGML. The newer is XML, but which of its elements repeat depends on the day.
pub(super) fn ofx(sample: &Sample<'_>) -> Option<&'static str> {
    let mut tags = sample.text.split(|byte| *byte == b'<').skip(1);
    let is_root = |tag: &[u8]| matches!(tag, [b'O', b'F', b'X' | b'C', b'>' | b' ', ..]);
    let is_ofx = begins(sample.first, "OFXHEADER:")
        || (sample.first.starts_with(b"<") && tags.find(|tag| !matches!(tag, [b'?' | b'!', ..])).is_some_and(is_root));
    is_ofx.then_some("an OFX or QFX statement")
}

pub(super) fn swift(sample: &Sample<'_>) -> Option<&'static str> {
    // A line of a table has a delimiter or a quote, even if one of its values is such a message.
    let is_preamble = |line: &&[u8]| !line.iter().any(|byte| b",;|\t\"".contains(byte));
    let mut lines = sample.lines().take(PREAMBLE_LINES_MAX).take_while(is_preamble);
    let has_tags = lines.any(|line| line.starts_with(b":20:") || line.windows(7).any(|run| run == b"{4::20:"))
        && [":21:", ":25:", ":25P:", ":23B:", ":28C:"].iter().any(|tag| sample.holds(tag));
    let first = sample.first.strip_prefix(b"\x01").unwrap_or(sample.first);
    let has_blocks = first.starts_with(b"{1:F") && sample.holds("}{") && sample.holds("{4:");
    if !has_tags && !has_blocks {
        None
    } else if [":60F:", ":60M:", ":61:", ":34F:"].iter().any(|tag| sample.holds(tag)) {
        Some("a SWIFT MT940 or MT942 statement")
    } else {
        Some("a SWIFT MT message")
    }
}

/// Recognises NACHA, whose first record gives the time, and then the size of a record (094), of a block (10) and the
/// format (1).
pub(super) fn nacha(sample: &Sample<'_>) -> Option<&'static str> {
    let record = sample.first.get(..40)?;
    let is_nacha = record[0] == b'1'
        && record[..29].iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b' ')
        && is_digits(&record[23..29], 6)
        && record.ends_with(b"094101");
    is_nacha.then_some("a NACHA (ACH) file")
}

/// The header of the file has a date in its fourth field, and that of a group has a status there and then a date.
pub(super) fn bai2(sample: &Sample<'_>) -> Option<&'static str> {
    if !sample.first.starts_with(b"01,") {
        return None;
    }
    let fields = |line| <[u8]>::split(line, |byte| *byte == b',').map(<[u8]>::trim_ascii).collect::<Vec<_>>();
    let file = fields(sample.first);
    let next = sample.lines().skip(1).find(|line| !line.starts_with(b"88,")).map(fields).unwrap_or_default();
    let is_followed = match next[..] {
        [b"02", _, _, status, date, ..] => status.len() <= 1 && is_digits(date, 6),
        [b"99", _, _, _] => true,
        // Some banks write all the records on one line.
        _ => sample.first.windows(4).any(|run| run == b"/02,"),
    };
    (file.len() >= 6 && is_digits(file[3], 6) && is_followed).then_some("a BAI2 statement")
}

pub(super) fn quicken(sample: &Sample<'_>) -> Option<&'static str> {
    let first = sample.first;
    if !first.starts_with(b"!") {
        return None;
    }
    let is_qif = ["!Type:", "!Option:", "!Clear:"].iter().any(|mark| begins(first, mark)) || first == b"!Account";
    // With one kind of record, IIF is a table like any other.
    let is_iif = ["!TRNS\t", "!HDR\t", "!TIMERHDR\t"].iter().any(|mark| begins(first, mark)) && sample.holds("\n!");
    is_qif.then_some("a Quicken (QIF) file").or(is_iif.then_some("a QuickBooks (IIF) file"))
}

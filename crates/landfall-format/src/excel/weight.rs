//! Works out how much memory calamine will take for the members of xlsx and xlsb that it holds whole, before it is
//! given them. A few kilobytes can unzip to millions of strings or styles.

use std::io::{self, BufRead, BufReader, Read, Seek};

use landfall_core::Result;
use quick_xml::{Reader, events::Event};
use zip::ZipArchive;

use super::{
    gauge::Gauge,
    refusal::{Allowance, damaged},
};

/// A string takes this much besides its text: its entry in a list, and the allocator's share.
pub(super) const STRING_BYTES: usize = size_of::<String>() + 24;
/// A style has copies of its font's name and its number format.
const STYLE_BYTES: usize = size_of::<calamine::Style>() + 64;
/// This is the kind of record that holds a shared string in xlsb.
const XLSB_STRING: usize = 0x13;

/// A kind of member that is held whole.
#[derive(Clone, Copy)]
pub(super) enum Held {
    XmlStrings,
    /// The styles, the theme, the list of sheets or a list of links.
    OtherXml,
    Records,
}

impl Held {
    /// `name` is in lower case.
    pub(super) fn of(name: &[u8]) -> Option<Self> {
        let file = name.rsplit(|byte| matches!(byte, b'/' | b'\\')).next()?;
        let is_named = |stems: &[&str]| stems.iter().any(|stem| file.starts_with(stem.as_bytes()));
        if file == b"sharedstrings.xml" {
            Some(Self::XmlStrings)
        } else if file.ends_with(b".bin") {
            is_named(&["sharedstrings", "styles", "workbook"]).then_some(Self::Records)
        } else {
            is_named(&["styles", "theme", "workbook", ".rels"]).then_some(Self::OtherXml)
        }
    }

    /// No byte of such a member takes more memory than this.
    fn growth_max(self) -> u64 {
        let growth = match self {
            Self::XmlStrings => STRING_BYTES / "<si/>".len() + 1,
            Self::OtherXml => STYLE_BYTES / "<xf/>".len() + 1,
            Self::Records => STRING_BYTES / 2,
        };
        growth as u64
    }
}

/// Fails if the wanted members would not fit. They are read only if their stated sizes leave that open, and the caller
/// must refuse one that turns out longer.
pub(super) fn check(
    archive: &mut ZipArchive<impl Read + Seek>,
    allowance: &Allowance,
    is_wanted: &dyn Fn(usize) -> bool,
) -> Result<()> {
    let names = archive.file_names_raw().enumerate().filter(|(index, _)| is_wanted(*index));
    let held: Vec<_> = names.filter_map(|(index, name)| Some((index, Held::of(&name.to_ascii_lowercase())?))).collect();
    let mut most = 0u64;
    for (index, kind) in &held {
        let bytes = archive.by_index_raw(*index).map_err(damaged)?.size();
        most = most.saturating_add(bytes.saturating_mul(kind.growth_max()));
    }
    if allowance.memory.hold_at_once(most) {
        return Ok(());
    }
    let gauge = Gauge::new(allowance);
    for (index, kind) in held {
        let Ok(member) = archive.by_index(index) else { continue };
        let stated_bytes = member.size();
        let mut member = BufReader::new(gauge.watch(member.take(stated_bytes)));
        // A fault in a member ends its weighing. calamine stops there too, and knows whether it matters.
        match kind {
            Held::XmlStrings | Held::OtherXml => weigh_xml(&mut member, &gauge),
            Held::Records => while weigh_record(&mut member, &gauge).is_ok() {},
        }
        gauge.check()?;
    }
    Ok(())
}

fn weigh_xml(member: &mut dyn BufRead, gauge: &Gauge) {
    let mut reader = Reader::from_reader(member);
    reader.config_mut().check_end_names = false;
    let mut buffer = Vec::new();
    while let Ok(event) = reader.read_event_into(&mut buffer) {
        gauge.end_event(&event);
        gauge.keep(match &event {
            Event::Eof => return,
            Event::Start(tag) | Event::Empty(tag) => match tag.local_name().as_ref() {
                "si" => STRING_BYTES,
                "xf" | "font" | "fill" | "border" => STYLE_BYTES,
                "sheet" | "definedName" | "numFmt" | "Relationship" => 2 * STRING_BYTES + tag.len(),
                _ => 0,
            },
            Event::End(_) => 0,
            text => text.len(),
        });
        buffer.clear();
    }
}

fn weigh_record(member: &mut impl Read, gauge: &Gauge) -> io::Result<()> {
    let (kind, length) = read_header(member)?;
    // Decoding UTF-16 makes room for three bytes a character.
    gauge.keep(if kind == XLSB_STRING { STRING_BYTES + length * 3 / 2 } else { length });
    io::copy(&mut member.take(length as u64), &mut io::sink())?;
    gauge.end_token();
    Ok(())
}

/// Finds the longest record of a sheet of xlsb as its bytes go by. calamine makes room for the length that a record
/// states, whether or not the bytes follow.
#[derive(Default)]
pub(super) struct LongestRecord {
    pub(super) bytes: usize,
    /// This is the start of a header whose end has yet to come.
    header: Vec<u8>,
    /// This much of the current record has yet to come.
    bytes_left: usize,
}

impl LongestRecord {
    pub(super) fn see(&mut self, mut bytes: &[u8]) {
        loop {
            let passed = self.bytes_left.min(bytes.len());
            self.bytes_left -= passed;
            bytes = &bytes[passed..];
            let before = bytes;
            let mut header = self.header.as_slice().chain(&mut bytes);
            let Ok((_, length)) = read_header(&mut header) else { return self.header.extend_from_slice(before) };
            self.header.clear();
            self.bytes_left = length;
            self.bytes = self.bytes.max(length);
        }
    }
}

/// Reads the kind and the length of a record of xlsb.
fn read_header(member: &mut impl Read) -> io::Result<(usize, usize)> {
    Ok((read_number(member, 2)?, read_number(member, 4)?))
}

/// Reads seven bits from each of up to `bytes_max` bytes.
fn read_number(member: &mut impl Read, bytes_max: usize) -> io::Result<usize> {
    let mut number = 0;
    for place in 0..bytes_max {
        let mut byte = [0];
        member.read_exact(&mut byte)?;
        number |= usize::from(byte[0] & 0x7F) << (7 * place);
        if byte[0] < 0x80 {
            break;
        }
    }
    Ok(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_record_is_found_wherever_its_sheet_is_cut() {
        let long = [&b"\x81\x01\xAC\x02"[..], &[0xFF; 300]].concat();
        let sheet = [&b"\x01\x02\xFF\xFF\x02\x00"[..], &long, b"\x03\x01\xFF"].concat();
        for size in 1..=sheet.len() {
            let mut longest = LongestRecord::default();
            sheet.chunks(size).for_each(|bytes| longest.see(bytes));
            assert_eq!(longest.bytes, 300, "{size}");
        }
    }
}

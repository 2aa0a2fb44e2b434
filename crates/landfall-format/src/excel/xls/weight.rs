//! Works out how much memory calamine will take for an xls workbook, before it is given it.
//!
//! The file's size says little of that. A sheet becomes a full grid, and each cell gets a copy of its shared string.

use calamine::{Cell, Data};

use super::{FORMULA, Outline, Record, SHARED_TEXT, records, word};
use crate::excel::weight::STRING_BYTES;

const STRINGS: u16 = 0x00FC;
const CONTINUE: u16 = 0x003C;
/// These kinds of record hold a text of their own: two kinds of label, and the result of a formula.
const OWN_TEXTS: [u16; 3] = [0x00D6, 0x0204, 0x0207];
/// The allocator takes about this much more than each text has.
const TEXT_BYTES: usize = STRING_BYTES - size_of::<String>();

pub(super) struct Weight {
    /// Each shared string takes this many bytes once it is decoded.
    string_bytes: Vec<u32>,
    /// The stream and the shared strings are held only while the sheets are parsed.
    parsing_bytes: u64,
    sheet_bytes: u64,
    /// A sheet's cells are listed before they are put in its grid.
    largest_list_bytes: u64,
    /// The sheet that is being read is a copy.
    largest_sheet_bytes: u64,
}

impl Weight {
    pub(super) fn of_head(stream: &[u8]) -> Self {
        let table = records(stream, 0).skip_while(|record| record.kind != STRINGS).enumerate();
        let parts = table.take_while(|(index, record)| *index == 0 || record.kind == CONTINUE);
        let mut table = StringTable { part: &[], parts: parts.map(|(_, record)| record.data) };
        let mut string_bytes = Vec::new();
        // The table begins with two counts.
        if table.skip(8).is_some() {
            string_bytes.extend(std::iter::from_fn(|| table.next_length()));
        }
        let strings: u64 = string_bytes.iter().map(|bytes| u64::from(*bytes) + STRING_BYTES as u64).sum();
        let parsing_bytes = stream.len() as u64 + strings;
        Self { string_bytes, parsing_bytes, sheet_bytes: 0, largest_list_bytes: 0, largest_sheet_bytes: 0 }
    }

    pub(super) fn add_sheet<'a>(&mut self, records: impl Iterator<Item = Record<'a>>, outline: &Outline) {
        let mut cells = 0;
        let mut text_bytes = 0;
        let mut formula_bytes = 0;
        for record in records {
            cells += record.cells().map_or(0, |(_, columns)| columns.count() as u64);
            if record.kind == SHARED_TEXT {
                let index = record.data.get(6..).and_then(<[u8]>::first_chunk).copied().map(u32::from_le_bytes);
                let bytes = index.and_then(|index| self.string_bytes.get(index as usize));
                text_bytes += bytes.map_or(0, |bytes| u64::from(*bytes) + TEXT_BYTES as u64);
            } else if OWN_TEXTS.contains(&record.kind) {
                text_bytes += (record.data.len() + TEXT_BYTES) as u64;
            } else if record.kind == FORMULA {
                formula_bytes += (record.data.len() + STRING_BYTES) as u64;
            }
        }
        let grid_cells = outline.rows.len() as u64 * outline.columns.len() as u64;
        let value_bytes = grid_cells * size_of::<Data>() as u64 + text_bytes;
        if formula_bytes > 0 {
            formula_bytes += grid_cells * size_of::<String>() as u64;
        }
        self.sheet_bytes += value_bytes + formula_bytes;
        self.largest_list_bytes = self.largest_list_bytes.max(cells * size_of::<Cell<Data>>() as u64);
        self.largest_sheet_bytes = self.largest_sheet_bytes.max(value_bytes);
    }

    /// Returns the most that is held at any one time.
    pub(super) fn bytes(&self) -> u64 {
        self.sheet_bytes + self.largest_sheet_bytes.max(self.parsing_bytes + self.largest_list_bytes)
    }
}

/// The table of shared strings, which runs on through several records.
struct StringTable<'a, I> {
    part: &'a [u8],
    parts: I,
}

impl<'a, I: Iterator<Item = &'a [u8]>> StringTable<'a, I> {
    /// Moves past a string, and returns about how many bytes it has in UTF-8.
    fn next_length(&mut self) -> Option<u32> {
        let mut letters = usize::from(word(self.take(2)?, 0)?);
        let flags = self.take(1)?[0];
        let runs = if flags & 8 == 0 { 0 } else { word(self.take(2)?, 0)? };
        let phonetic_bytes = if flags & 4 == 0 { 0 } else { u32::from_le_bytes(*self.take(4)?.first_chunk()?) };
        let mut width = usize::from(flags & 1) + 1;
        let mut bytes = 0;
        loop {
            let here = letters.min(self.part.len() / width);
            self.part = &self.part[here * width..];
            bytes += here * width;
            letters -= here;
            if letters == 0 {
                break;
            }
            // The letters go on in the next record, which says anew how wide they are.
            self.part = self.parts.next()?;
            width = usize::from(self.take(1)?[0] & 1) + 1;
        }
        self.skip(4 * usize::from(runs) + phonetic_bytes as usize)?;
        Some(bytes as u32)
    }

    /// Takes a field, which is never split between records.
    fn take(&mut self, bytes: usize) -> Option<&'a [u8]> {
        while self.part.is_empty() {
            self.part = self.parts.next()?;
        }
        self.part.split_off(..bytes)
    }

    fn skip(&mut self, mut bytes: usize) -> Option<()> {
        while bytes > self.part.len() {
            bytes -= self.part.len();
            self.part = self.parts.next()?;
        }
        self.part = &self.part[bytes..];
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::StringTable;

    #[test]
    fn strings_are_measured_across_records() {
        let parts: [&[u8]; 3] = [b"\x02\0\0ab\x03\0\x08\x01\0c", b"\x01d\0e\0ru", b"ns\x01\0\0f"];
        let mut table = StringTable { part: &[], parts: parts.into_iter() };
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| table.next_length())), [2, 5, 1]);
    }
}

//! Handles the built-in number formats for dates and times that calamine does not know.
//!
//! A workbook names a built-in format by its number alone. calamine knows those of every locale but Thai.

use std::collections::HashSet;

const DATE_AND_TIME: u16 = 22;
pub(super) const LENGTH_OF_TIME: u16 = 46;

/// These kinds of record in the styles of xlsb define a format and a cell's style.
const XLSB_FORMAT: usize = 0x2C;
const XLSB_STYLE: usize = 0x2F;

/// Returns the format of every locale that means the same as a Thai one.
pub(super) fn stand_in(format: u16) -> Option<u16> {
    match format {
        79 => Some(LENGTH_OF_TIME),
        71..=81 => Some(DATE_AND_TIME),
        _ => None,
    }
}

/// Puts stand-ins into the styles of xls or xlsb, whose records for formats and styles begin alike.
#[derive(Default)]
pub(super) struct Restyler {
    /// The workbook gives these numbers a meaning of its own.
    defined: HashSet<u16>,
}

impl Restyler {
    pub(super) fn define(&mut self, format_record: &[u8]) {
        self.defined.extend(format_record.first_chunk().copied().map(u16::from_le_bytes));
    }

    /// Returns whether the style has changed.
    pub(super) fn amend(&self, style_record: &mut [u8]) -> bool {
        let Some(place) = style_record.get_mut(2..).and_then(<[u8]>::first_chunk_mut) else { return false };
        let format = u16::from_le_bytes(*place);
        match stand_in(format) {
            Some(known) if !self.defined.contains(&format) => *place = known.to_le_bytes(),
            _ => return false,
        }
        true
    }
}

/// Returns whether any style has changed.
pub(super) fn amend_xlsb(mut styles: &mut [u8]) -> bool {
    let mut restyler = Restyler::default();
    let mut has_changed = false;
    while let Some((kind, rest)) = split_number(styles)
        && let Some((length, rest)) = split_number(rest)
        && let Some((record, rest)) = rest.split_at_mut_checked(length)
    {
        match kind {
            XLSB_FORMAT => restyler.define(record),
            XLSB_STYLE => has_changed |= restyler.amend(record),
            _ => {}
        }
        styles = rest;
    }
    has_changed
}

/// Takes a number of up to four bytes, with seven bits in each.
fn split_number(bytes: &mut [u8]) -> Option<(usize, &mut [u8])> {
    let last = bytes.iter().take(4).position(|byte| *byte < 0x80)?;
    let (number, rest) = bytes.split_at_mut(last + 1);
    Some((number.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7F)), rest))
}

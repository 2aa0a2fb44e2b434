//! The table of shared strings, held as one text.

use std::ops::Range;

use landfall_core::Limits;
use zip::ZipArchive;

use super::markup::{Cursor, List};
use crate::excel::{refusal::Allowance, weight::STRING_BYTES, workbook::Spooled};

#[derive(Default)]
pub(super) struct Strings {
    text: String,
    places: Vec<Range<u32>>,
    /// The entries with these indexes are not plain, such as rich text. Each waits for the probe to read it.
    pub(super) unread: Vec<usize>,
    pub(super) unread_markup: String,
}

impl Strings {
    /// Gives nothing if the table is not plain, or does not fit in memory.
    pub(super) fn read(
        archive: &mut ZipArchive<Spooled>,
        index: usize,
        allowance: &Allowance,
        limits: &Limits,
    ) -> Option<Self> {
        let mut strings = Self::default();
        List { name: "sst", item: "si" }.read(archive, index, limits, |items| {
            strings.add_all(Cursor(items))?;
            allowance.hold(strings.held_bytes() as u64).ok()
        })?;
        Some(strings)
    }

    /// The count includes what the probe will take for the entries that are not plain.
    fn held_bytes(&self) -> usize {
        let unread = 2 * self.unread_markup.len() + self.unread.len() * STRING_BYTES;
        self.text.len() + size_of_val(&self.places[..]) + unread
    }

    fn add_all(&mut self, mut items: Cursor<'_>) -> Option<()> {
        loop {
            items.pass_space();
            if items.0.is_empty() {
                return Some(());
            }
            let whole = items.0;
            let index = self.places.len();
            self.places.push(0..0);
            if items.eat("<si/>") {
                continue;
            }
            items.expect("<si>")?;
            if let Some(text) = items.text_element()
                && items.eat("</si>")
            {
                self.set(index, &text)?;
                continue;
            }
            let (entry, rest) = whole.split_at(whole.find("</si>")? + "</si>".len());
            // A comment or another entry within this one would put the later ones out of count.
            if ["<!", "<?", "<si", ":si"].iter().any(|mark| entry["<si>".len()..].contains(mark)) {
                return None;
            }
            self.unread.push(index);
            self.unread_markup.push_str(entry);
            items.0 = rest;
        }
    }

    pub(super) fn set(&mut self, index: usize, text: &str) -> Option<()> {
        let start = self.text.len() as u32;
        self.text.push_str(text);
        *self.places.get_mut(index)? = start..self.text.len().try_into().ok()?;
        Some(())
    }

    #[inline]
    pub(super) fn get(&self, index: u32) -> Option<&str> {
        let place = self.places.get(index as usize)?;
        self.text.get(place.start as usize..place.end as usize)
    }
}

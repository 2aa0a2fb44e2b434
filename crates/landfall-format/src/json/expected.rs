//! This is the shortcut for a record that has the keys of an earlier one, written the same way and in the same order.
//!
//! All that stood between two values of that record is known to be valid, and to name a column. Where the same bytes
//! come again, one comparison stands in for reading them. Keys may be missing, except for the first.

use std::ops::Range;

use landfall_core::CellKind;

use super::tokenizer::{Member, Token, Tokenizer};

const HEAD_BYTES: usize = 16;

/// What comes before a value: a brace or a comma, the key, a colon, and any white space.
struct Lead {
    place: Range<usize>,
    /// These are the lead's first bytes, and a mask of the bits that they fill.
    head: u128,
    mask: u128,
    column: usize,
}

#[derive(Default)]
pub(super) struct Expected {
    leads: Vec<Lead>,
}

impl Expected {
    pub(super) fn forget(&mut self) {
        self.leads.clear();
    }

    /// Learns from a valid record at `start`, with the column of each member.
    pub(super) fn learn(&mut self, text: &[u8], mut start: usize, members: impl Iterator<Item = (Member, usize)>) {
        self.leads.clear();
        for (Member { value, .. }, column) in members.take_while(|(member, _)| member.key.is_some()) {
            let quote = usize::from(value.kind == CellKind::String);
            let place = std::mem::replace(&mut start, value.end + quote)..value.start - quote;
            let mut head = [0; HEAD_BYTES];
            let length = place.len().min(HEAD_BYTES);
            head[..length].copy_from_slice(&text[place.start..][..length]);
            let mask = u128::MAX >> (8 * (HEAD_BYTES - length));
            self.leads.push(Lead { place, head: u128::from_le_bytes(head), mask, column });
        }
    }

    /// Gives `found` the column and the value of each member of the record at which `tokenizer` stands, whose text is
    /// `text` up to `end`. Returns whether that was all of it; if not, what was found counts for nothing.
    #[inline(always)]
    pub(super) fn read(
        &self,
        text: &[u8],
        end: usize,
        tokenizer: &mut Tokenizer<'_>,
        mut found: impl FnMut(usize, Token),
    ) -> bool {
        for (index, lead) in self.leads.iter().enumerate() {
            let after = tokenizer.at + lead.place.len();
            if after >= end || !lead.is_at(text, tokenizer.at) {
                if index == 0 {
                    return false;
                }
                continue;
            }
            tokenizer.at = after;
            let Ok(value) = tokenizer.value(1) else { return false };
            found(lead.column, value);
        }
        !self.leads.is_empty() && tokenizer.has_next(b'}') == Ok(false) && tokenizer.finish().is_ok()
    }
}

impl Lead {
    #[inline(always)]
    fn is_at(&self, text: &[u8], at: usize) -> bool {
        match text[at..].first_chunk() {
            Some(bytes) if u128::from_le_bytes(*bytes) & self.mask != self.head => false,
            Some(_) if self.place.len() <= HEAD_BYTES => true,
            _ => text[at..].starts_with(&text[self.place.clone()]),
        }
    }
}

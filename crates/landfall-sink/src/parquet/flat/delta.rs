//! `DELTA_BINARY_PACKED`: each number as its difference from the one before.

use super::packing::{pack, signed_varint, varint, width_for};

const BLOCK: usize = 256;
const MINIBLOCKS: usize = 4;

/// The numbers of one page.
pub struct Differences {
    /// How many high bits of an `i64` the column lacks. Differences wrap at its own width.
    spare_bits: u32,
    count: usize,
    first: i64,
    latest: i64,
    /// The differences of the block in progress.
    pending: Vec<i64>,
    blocks: Vec<u8>,
}

impl Differences {
    pub fn new(column_bits: u32) -> Self {
        Self { spare_bits: 64 - column_bits, count: 0, first: 0, latest: 0, pending: Vec::new(), blocks: Vec::new() }
    }

    pub fn bytes(&self) -> usize {
        self.blocks.len() + self.pending.len() * 8
    }

    #[inline(always)]
    pub fn add(&mut self, mut numbers: &[i64]) {
        let is_first = self.count == 0;
        self.count += numbers.len();
        if is_first && let Some((first, rest)) = numbers.split_first() {
            self.first = *first;
            self.latest = *first;
            numbers = rest;
        }
        let spare_bits = self.spare_bits;
        let difference = |before: i64, number: i64| number.wrapping_sub(before) << spare_bits >> spare_bits;
        while !numbers.is_empty() {
            let taken;
            (taken, numbers) = numbers.split_at(numbers.len().min(BLOCK - self.pending.len()));
            self.pending.push(difference(self.latest, taken[0]));
            self.pending.extend(taken.iter().zip(&taken[1..]).map(|(before, number)| difference(*before, *number)));
            self.latest = taken[taken.len() - 1];
            if self.pending.len() == BLOCK {
                self.end_block();
            }
        }
    }

    #[inline(always)]
    fn end_block(&mut self) {
        if self.pending.is_empty() {
            return;
        }
        let least = self.pending.iter().fold(i64::MAX, |least, difference| least.min(*difference));
        signed_varint(least, &mut self.blocks);
        let widths_at = self.blocks.len();
        self.blocks.extend([0; MINIBLOCKS]);
        for (index, differences) in self.pending.chunks(BLOCK / MINIBLOCKS).enumerate() {
            let mut excesses = [0; BLOCK / MINIBLOCKS];
            for (excess, difference) in excesses.iter_mut().zip(differences) {
                *excess = difference.wrapping_sub(least) as u64;
            }
            let width = width_for(excesses.iter().fold(0, |all, excess| all | excess));
            self.blocks[widths_at + index] = width as u8;
            if width > 0 {
                pack(&excesses, width, &mut self.blocks);
            }
        }
        self.pending.clear();
    }

    /// Appends the numbers so far, and begins anew.
    pub fn end_page(&mut self, page: &mut Vec<u8>) {
        self.end_block();
        for size in [BLOCK, MINIBLOCKS, std::mem::take(&mut self.count)] {
            varint(size as u64, page);
        }
        signed_varint(std::mem::take(&mut self.first), page);
        page.append(&mut self.blocks);
    }
}

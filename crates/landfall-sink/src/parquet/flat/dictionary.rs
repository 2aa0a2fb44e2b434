//! A column's distinct values, and the index among them of each value in the page in progress.

use std::hash::{BuildHasher, RandomState};

use super::{RUN_ROWS, packing};

/// This limit lets an index fit in 16 bits after one more run of rows.
const ENTRIES_MAX: usize = u16::MAX as usize - RUN_ROWS;
const SLOTS_MIN: usize = 1024;
/// With so many free slots, the first probe nearly always decides.
const SLOTS_PER_ENTRY: usize = 4;

/// A dictionary knows an entry by a key of up to 128 bits. Its owner keeps whatever else the entries have.
pub struct Dictionary<K> {
    /// Each slot holds an entry's index plus one, or else zero.
    slots: Vec<u16>,
    /// The hash is random, so that no file can be made to collide. The output does not depend on it.
    pub seed: u64,
    pub keys: Vec<K>,
    indexes: Vec<u16>,
}

impl<K: Copy + Eq + Into<i128>> Dictionary<K> {
    pub fn new() -> Self {
        let seed = RandomState::new().hash_one(());
        Self { slots: vec![0; SLOTS_MIN], seed, keys: Vec::new(), indexes: Vec::new() }
    }

    pub fn is_full(&self) -> bool {
        self.keys.len() >= ENTRIES_MAX
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.slots[..]) + size_of_val(&self.keys[..]) + size_of_val(&self.indexes[..])
    }

    /// Adds values that are their own keys to the page.
    pub fn add_all(&mut self, keys: &[K]) {
        let mut indexes = std::mem::take(&mut self.indexes);
        indexes.extend(keys.iter().map(|key| self.index_of(*key, |_| true)));
        self.indexes = indexes;
    }

    /// Adds the page's last value to it `count` more times.
    pub fn repeat(&mut self, count: usize) {
        if let Some(&last) = self.indexes.last() {
            self.indexes.resize(self.indexes.len() + count, last);
        }
    }

    /// Adds a value to the page, and returns whether it is a new entry. `is_entry` is asked about those with its key.
    #[inline(always)]
    pub fn add(&mut self, key: K, is_entry: impl Fn(usize) -> bool) -> bool {
        let entries = self.keys.len();
        let index = self.index_of(key, is_entry);
        self.indexes.push(index);
        usize::from(index) == entries
    }

    #[inline(always)]
    fn index_of(&mut self, key: K, is_entry: impl Fn(usize) -> bool) -> u16 {
        let mut slot = self.first_slot(key);
        while let Some(index) = self.slots[slot].checked_sub(1) {
            if self.keys[usize::from(index)] == key && is_entry(index.into()) {
                return index;
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        self.add_entry(key, slot);
        self.keys.len() as u16 - 1
    }

    #[inline(always)]
    fn first_slot(&self, key: K) -> usize {
        let key: i128 = key.into();
        let low = key as u64 ^ self.seed;
        let high = (key >> 64) as u64 ^ self.seed.rotate_left(32);
        let product = u128::from(low) * u128::from(high);
        let mixed = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (mixed >> 40) as usize & (self.slots.len() - 1)
    }

    #[cold]
    fn add_entry(&mut self, key: K, slot: usize) {
        self.keys.push(key);
        self.slots[slot] = self.keys.len() as u16;
        if self.keys.len() * SLOTS_PER_ENTRY <= self.slots.len() {
            return;
        }
        self.slots = vec![0; self.slots.len() * 2];
        for index in 0..self.keys.len() {
            let mut slot = self.first_slot(self.keys[index]);
            while self.slots[slot] != 0 {
                slot = (slot + 1) & (self.slots.len() - 1);
            }
            self.slots[slot] = index as u16 + 1;
        }
    }

    /// Appends the indexes so far, and begins anew.
    pub fn end_page(&mut self, page: &mut Vec<u8>) {
        let width = packing::width_for(self.keys.len().saturating_sub(1) as u64).max(1);
        page.push(width as u8);
        packing::runs(&self.indexes, width, page);
        self.indexes.clear();
    }
}

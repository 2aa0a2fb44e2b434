//! Columns of text.

use std::ops::Range;

use arrow_array::StringArray;
use arrow_buffer::NullBuffer;
use landfall_core::values::is_one_text;
use parquet::basic::Encoding;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    Choice,
    bounds::{Bounds, HEAD_BYTES, head},
    dictionary::Dictionary,
    pages::Summary,
};

const PAGE_BYTES: usize = 128 << 10;
const DICTIONARY_BYTES: usize = 1 << 20;
/// Short texts are copied in one move of this size, and the next overwrites the excess. That saves a call each.
const MOVE_BYTES: usize = 32;

pub struct Texts {
    entries: Option<Entries>,
    /// Whether the page in progress uses the dictionary.
    is_indexing: bool,
    plain: Vec<u8>,
    bounds: Bounds,
    text_bytes: usize,
}

struct Entries {
    dictionary: Dictionary<i128>,
    plain: Vec<u8>,
    /// The place of each entry's text in `plain`.
    places: Vec<Range<usize>>,
}

impl Entries {
    fn is_full(&self) -> bool {
        self.dictionary.is_full() || self.plain.len() >= DICTIONARY_BYTES
    }

    /// A short text is its own key, with its length in the last byte. A longer one is known by its hash.
    #[inline(always)]
    fn add(&mut self, onward: &[u8], length: usize) {
        let Self { dictionary, plain, places } = self;
        let text = &onward[..length];
        let is_new = if length < HEAD_BYTES {
            dictionary.add(head(onward, length) as i128 | length as i128, |_| true)
        } else {
            let key = i128::from(xxh3_64_with_seed(text, dictionary.seed)) << 8 | 0xFF;
            dictionary.add(key, |index| plain[places[index].clone()] == *text)
        };
        if is_new {
            plain.extend_from_slice(&(length as u32).to_le_bytes());
            places.push(plain.len()..plain.len() + length);
            plain.extend_from_slice(text);
        }
    }
}

impl Texts {
    pub fn new(choice: Choice) -> Self {
        let entries = || Entries { dictionary: Dictionary::new(), plain: Vec::new(), places: Vec::new() };
        let entries = choice.has_dictionary.then(entries);
        let is_indexing = choice.has_dictionary;
        Self { entries, is_indexing, plain: Vec::new(), bounds: Bounds::default(), text_bytes: 0 }
    }

    pub fn add(&mut self, texts: &StringArray, nulls: Option<&NullBuffer>) {
        let offsets = texts.value_offsets();
        let place = |row: usize| (offsets[row] as usize, (offsets[row + 1] - offsets[row]) as usize);
        let rows = offsets.len() - 1;
        let bytes = (offsets[offsets.len() - 1] - offsets[0]) as usize;
        let room = rows * 4 + bytes;
        // The audit column `_file` repeats one value.
        if let (true, Some(entries), None) = (self.is_indexing, &mut self.entries, nulls)
            && is_one_text(texts)
        {
            entries.add(&texts.value_data()[offsets[0] as usize..], bytes / rows);
            entries.dictionary.repeat(rows - 1);
            self.text_bytes += bytes;
            return;
        }
        match nulls {
            Some(nulls) => self.add_present(texts.value_data(), nulls.valid_indices().map(place), room),
            None => self.add_present(texts.value_data(), (0..rows).map(place), room),
        }
    }

    /// `places` has the start and the length of each text in `data`, and `room` is enough for their plain encoding.
    #[inline(always)]
    fn add_present(&mut self, data: &[u8], places: impl Iterator<Item = (usize, usize)>, room: usize) {
        let mut text_bytes = 0;
        if self.is_indexing
            && let Some(entries) = self.entries.as_mut()
        {
            for (start, length) in places {
                entries.add(&data[start..], length);
                text_bytes += length;
            }
        } else {
            let mut at = self.plain.len();
            self.plain.resize(at + room + MOVE_BYTES, 0);
            for (start, length) in places {
                let onward = &data[start..];
                let (prefix, target) = self.plain[at..].split_at_mut(4);
                prefix.copy_from_slice(&(length as u32).to_le_bytes());
                match (onward.first_chunk::<MOVE_BYTES>(), target.first_chunk_mut()) {
                    (Some(window), Some(target)) if length <= MOVE_BYTES => *target = *window,
                    _ => target[..length].copy_from_slice(&onward[..length]),
                }
                self.bounds.cover(onward, length);
                at += 4 + length;
                text_bytes += length;
            }
            self.plain.truncate(at);
        }
        self.text_bytes += text_bytes;
    }

    pub fn is_full(&self) -> bool {
        self.plain.len() >= PAGE_BYTES || self.is_indexing && self.entries.as_ref().is_some_and(Entries::is_full)
    }

    pub fn memory_bytes(&self) -> usize {
        self.plain.len() + self.entries.as_ref().map_or(0, |it| it.dictionary.memory_bytes() + it.plain.len())
    }

    pub fn end_page(&mut self, page: &mut Vec<u8>) -> Encoding {
        if self.is_indexing
            && let Some(entries) = self.entries.as_mut()
        {
            entries.dictionary.end_page(page);
            self.is_indexing = !entries.is_full();
            Encoding::RLE_DICTIONARY
        } else {
            page.append(&mut self.plain);
            Encoding::PLAIN
        }
    }

    pub fn finish(mut self, nulls: u64) -> Summary {
        let dictionary = self.entries.map(|Entries { plain, places, .. }| {
            places.iter().for_each(|place| self.bounds.cover(&plain[place.start..], place.len()));
            (places.len(), plain)
        });
        Summary { dictionary, statistics: self.bounds.statistics(nulls), text_bytes: Some(self.text_bytes as i64) }
    }
}

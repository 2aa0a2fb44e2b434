//! Columns that Parquet stores as 32-bit or 64-bit integers.

use arrow_buffer::NullBuffer;
use fearless_simd::{Level, dispatch};
use landfall_core::values::is_one_number;
use parquet::{
    basic::{Encoding, Type},
    file::statistics::{Statistics, ValueStatistics},
};

use super::{Choice, delta::Differences, dictionary::Dictionary, pages::Summary};

/// Numbers are gathered on the stack, this many at a time.
const GATHERED: usize = 256;

pub struct Numbers {
    width_bytes: usize,
    dictionary: Option<Dictionary<i64>>,
    /// Whether the page in progress uses the dictionary.
    is_indexing: bool,
    differences: Option<Differences>,
    plain: Vec<u8>,
    /// This covers only the numbers that are not in the dictionary.
    least: i64,
    greatest: i64,
}

impl Numbers {
    pub fn new(stored: Type, choice: Choice) -> Self {
        let width_bytes = if stored == Type::INT32 { 4 } else { 8 };
        Self {
            width_bytes,
            dictionary: choice.has_dictionary.then(Dictionary::new),
            is_indexing: choice.has_dictionary,
            differences: choice.has_differences.then(|| Differences::new(width_bytes as u32 * 8)),
            plain: Vec::new(),
            least: i64::MAX,
            greatest: i64::MIN,
        }
    }

    #[inline]
    pub fn add<T: Copy>(&mut self, values: &[T], nulls: Option<&NullBuffer>, number: impl Fn(T) -> i64) {
        let mut gathered = [0; GATHERED];
        let mut validity = nulls.map(NullBuffer::iter);
        for values in values.chunks(GATHERED) {
            let mut count = 0;
            if let Some(validity) = &mut validity {
                for (value, is_valid) in values.iter().zip(validity) {
                    gathered[count % GATHERED] = number(*value);
                    count += usize::from(is_valid);
                }
            } else {
                gathered.iter_mut().zip(values).for_each(|(slot, value)| *slot = number(*value));
                count = values.len();
            }
            self.add_present(&gathered[..count]);
        }
    }

    pub fn add_present(&mut self, numbers: &[i64]) {
        if self.is_indexing
            && let Some(dictionary) = self.dictionary.as_mut()
        {
            // Audit columns repeat one value.
            let (looked_up, repeats) = numbers.split_at(if is_one_number(numbers) { 1 } else { numbers.len() });
            dictionary.add_all(looked_up);
            return dictionary.repeat(repeats.len());
        }
        // Only the newer vector instructions can compare numbers of 64 bits.
        dispatch!(Level::new(), _ => self.add_unindexed(numbers));
    }

    #[inline(always)]
    fn add_unindexed(&mut self, numbers: &[i64]) {
        self.cover(numbers);
        match &mut self.differences {
            Some(differences) => differences.add(numbers),
            None => write_plain(numbers, self.width_bytes, &mut self.plain),
        }
    }

    #[inline(always)]
    fn cover(&mut self, numbers: &[i64]) {
        let widen = |(least, greatest): (i64, i64), number: &i64| (least.min(*number), greatest.max(*number));
        (self.least, self.greatest) = numbers.iter().fold((self.least, self.greatest), widen);
    }

    pub fn is_full(&self) -> bool {
        self.is_indexing && self.dictionary.as_ref().is_some_and(Dictionary::is_full)
    }

    pub fn memory_bytes(&self) -> usize {
        let differences = self.differences.as_ref().map_or(0, Differences::bytes);
        self.dictionary.as_ref().map_or(0, Dictionary::memory_bytes) + differences + self.plain.len()
    }

    pub fn end_page(&mut self, page: &mut Vec<u8>) -> Encoding {
        if self.is_indexing
            && let Some(dictionary) = self.dictionary.as_mut()
        {
            dictionary.end_page(page);
            self.is_indexing = !dictionary.is_full();
            Encoding::RLE_DICTIONARY
        } else if let Some(differences) = &mut self.differences {
            differences.end_page(page);
            Encoding::DELTA_BINARY_PACKED
        } else {
            page.append(&mut self.plain);
            Encoding::PLAIN
        }
    }

    pub fn finish(mut self, nulls: u64) -> Summary {
        let dictionary = self.dictionary.take().map(|Dictionary { keys, .. }| {
            let mut plain = Vec::new();
            write_plain(&keys, self.width_bytes, &mut plain);
            self.cover(&keys);
            (keys.len(), plain)
        });
        let (least, greatest) = (self.least <= self.greatest).then_some((self.least, self.greatest)).unzip();
        let narrow = |number: Option<i64>| number.map(|number| number as i32);
        let statistics = match self.width_bytes {
            4 => Statistics::Int32(signed(narrow(least), narrow(greatest), nulls)),
            _ => Statistics::Int64(signed(least, greatest, nulls)),
        };
        Summary { dictionary, statistics, text_bytes: None }
    }
}

fn signed<T>(least: Option<T>, greatest: Option<T>, nulls: u64) -> ValueStatistics<T> {
    ValueStatistics::new(least, greatest, None, Some(nulls), false).with_backwards_compatible_min_max(true)
}

fn write_plain(numbers: &[i64], width_bytes: usize, out: &mut Vec<u8>) {
    match width_bytes {
        4 => out.extend(numbers.iter().flat_map(|number| (*number as i32).to_le_bytes())),
        _ => out.extend(numbers.iter().flat_map(|number| number.to_le_bytes())),
    }
}

//! The least and the greatest text of a column, by which readers skip its row group.

use parquet::{
    data_type::ByteArray,
    file::statistics::{Statistics, ValueStatistics},
};

pub const HEAD_BYTES: usize = 16;
/// A longer bound is cut short, since it is kept in the footer.
const BOUND_BYTES_MAX: usize = 64;

/// For each length, the bits of a head that belong to the text.
const HEAD_MASKS: [u128; HEAD_BYTES + 1] = {
    let mut masks = [0; HEAD_BYTES + 1];
    let mut length = 1;
    while length <= HEAD_BYTES {
        masks[length] = u128::MAX << (8 * (HEAD_BYTES - length));
        length += 1;
    }
    masks
};

/// The start of the first `length` bytes of `onward`, with zeros after its end. Texts whose heads differ are in the
/// order of those.
#[inline(always)]
pub fn head(onward: &[u8], length: usize) -> u128 {
    let bytes = onward.first_chunk().copied().unwrap_or_else(|| padded(onward));
    u128::from_be_bytes(bytes) & HEAD_MASKS[length.min(HEAD_BYTES)]
}

#[cold]
fn padded(rest: &[u8]) -> [u8; HEAD_BYTES] {
    std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0))
}

#[derive(Default)]
pub struct Bounds {
    texts: Option<(Vec<u8>, Vec<u8>)>,
    heads: (u128, u128),
}

impl Bounds {
    /// Takes in the first `length` bytes of `onward`.
    #[inline(always)]
    pub fn cover(&mut self, onward: &[u8], length: usize) {
        let head = head(onward, length);
        if head <= self.heads.0 || head >= self.heads.1 {
            self.compare(&onward[..length]);
        }
    }

    #[inline(never)]
    fn compare(&mut self, text: &[u8]) {
        // One byte more than is kept shows that there was more.
        let text = &text[..text.len().min(BOUND_BYTES_MAX + 1)];
        match &mut self.texts {
            Some((least, _)) if text < &least[..] => text.clone_into(least),
            Some((_, greatest)) if text > &greatest[..] => text.clone_into(greatest),
            Some(_) => return,
            None => self.texts = Some((text.to_vec(), text.to_vec())),
        }
        if let Some((least, greatest)) = &self.texts {
            self.heads = (head(least, least.len()), head(greatest, greatest.len()));
        }
    }

    pub fn statistics(self, nulls: u64) -> Statistics {
        let (least, greatest) = self.texts.unzip();
        let is_exact = |bound: &Option<Vec<u8>>| bound.as_ref().is_some_and(|text| text.len() <= BOUND_BYTES_MAX);
        let least_is_exact = is_exact(&least);
        let greatest_is_exact = is_exact(&greatest);
        let least = least.map(|text| ByteArray::from(start_of(&text)));
        let greatest = if greatest_is_exact { greatest } else { greatest.and_then(|text| above(start_of(&text))) };
        // Some readers take a lone bound for a pair.
        let (least, greatest) = least.zip(greatest.map(ByteArray::from)).unzip();
        let statistics = ValueStatistics::new(least, greatest, None, Some(nulls), false);
        Statistics::ByteArray(statistics.with_min_is_exact(least_is_exact).with_max_is_exact(greatest_is_exact))
    }
}

/// Cuts a text to as many whole characters as a bound may have.
fn start_of(text: &[u8]) -> &str {
    text[..text.len().min(BOUND_BYTES_MAX)].utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// Gives a text that is no longer than `start`, and greater than any that begins with it.
fn above(start: &str) -> Option<Vec<u8>> {
    start.char_indices().rev().find_map(|(at, letter)| {
        let next = char::from_u32(u32::from(letter) + 1).filter(|next| next.len_utf8() == letter.len_utf8())?;
        Some(format!("{}{next}", &start[..at]).into_bytes())
    })
}

//! Finds the lines that may be totals or headers, 64 bytes at a time, so that no other line needs a closer look.
//!
//! A line is suspect if its first word begins or ends as a label does, or ends as a heading does; or if it has no digit
//! where the records have some. Later fields are tried only in a table whose first lines have a label there. Quotes are
//! not heeded, so a suspect line may be within a value.

use fearless_simd::{Level, Simd, dispatch};
use memchr::memrchr2;

use crate::{
    layout::{Lexicon, is_null, is_subtotal, label_words},
    text::{
        lines,
        masks::{Carry, STRIDE, Stride},
    },
};

/// This many lines tell whether a table's records have digits.
const LINES_SAMPLED: usize = 32;

pub(super) struct Suspects {
    delimiter: u8,
    /// This is the second byte of a delimiter such as `~|~`, or else the first again. With a branch on whether there is
    /// one, the compiler takes the mask apart bit by bit, which is several times slower.
    inner: u8,
    openings: &'static Lexicon,
    /// The lexicon holds the labels, and the headings and tags by which a header is recognised.
    endings: Lexicon,
    /// This mask is all ones if a line without a digit is suspect.
    digitless: u64,
    /// This mask is all ones if the second word is tried too, since a header that begins with a new name cannot be told
    /// otherwise.
    second_words: u64,
    /// This mask is all ones if every field is tried.
    later_words: u64,
}

/// Carries a bit along a run of bytes to the first byte after it, across strides.
#[derive(Default)]
struct Run(bool);

impl Run {
    /// Marks, for each bit of `from`, the first byte at or after it that is not in `over`.
    #[inline(always)]
    fn end(&mut self, from: u64, over: u64) -> u64 {
        let (reached, goes_on) = over.overflowing_add(from | u64::from(self.0));
        self.0 = goes_on;
        reached & !over
    }
}

impl Suspects {
    /// `opening` has a table's first lines. If it `has_sections`, each of its headers has one of the `words`.
    pub(super) fn new(delimiter: &[u8], words: &[&[u8]], opening: &[u8], has_sections: bool) -> Self {
        let has_digit = |text: &[u8]| text.iter().any(u8::is_ascii_digit);
        let first_lines = lines::all(opening).map(|line| line.of(opening)).filter(|line| !lines::is_blank(line));
        let sampled = first_lines.take(LINES_SAMPLED).map(|line| usize::from(!has_digit(line)));
        // Other headers may be among them. Where more lines have no digit, looking at each would cost too much.
        let expects_digits = !has_sections && sampled.sum::<usize>() <= LINES_SAMPLED / 4;
        let needs_second = !expects_digits || words.iter().any(|word| has_digit(word));
        let [openings, endings] = label_words();
        let is_long = delimiter.len() > 1;
        let inner = delimiter[usize::from(is_long)];
        let delimiter = delimiter[0];
        // With a long delimiter, or spaces within quotes, the second field cannot be told from later ones.
        let needs_later = is_long || delimiter == b' ' || has_later_label(opening, delimiter);
        Self {
            delimiter,
            inner,
            openings,
            endings: endings.with_endings(words),
            digitless: u64::from(expects_digits).wrapping_neg(),
            second_words: u64::from(needs_second).wrapping_neg(),
            later_words: u64::from(needs_later).wrapping_neg(),
        }
    }

    /// Returns the start of the first suspect line from `from` on, which is the start of a line.
    pub(super) fn find(&self, text: &[u8], from: usize) -> Option<usize> {
        let sign = dispatch!(Level::new(), simd => self.find_sign(simd, text, from))?;
        Some(memrchr2(b'\n', b'\r', &text[..sign]).map_or(0, |before| before + 1))
    }

    /// Returns a position in the first suspect line, or that of its line end.
    #[inline(always)]
    fn find_sign(&self, simd: impl Simd, text: &[u8], from: usize) -> Option<usize> {
        let mut line_starts = Carry::SET;
        let mut field_starts = Carry::default();
        let [mut to_letter, mut to_first_end, mut to_second_end, mut to_digit, mut to_line_end]: [Run; 5] =
            Default::default();
        for at in (from..text.len()).step_by(STRIDE) {
            let stride = Stride::load(simd, text, at);
            let breaks = stride.equal(b'\n') | stride.equal(b'\r');
            // Most of a long line is either past its first word, or numbers before it.
            let is_idle =
                !(to_first_end.0 || to_second_end.0 || to_digit.0 || line_starts.is_set() || field_starts.is_set());
            if breaks | self.later_words == 0 && is_idle && (!to_letter.0 || stride.at_most(b'9') == u64::MAX) {
                continue;
            }
            let delimiters = stride.equal(self.delimiter) | stride.equal(self.inner);
            let below_letters = stride.at_most(b'9');
            let digits = below_letters & !stride.at_most(b'/');
            let letters = !below_letters & !delimiters & !stride.equal(b':');
            let starts = line_starts.after(breaks);
            let within_fields = !(delimiters | breaks);

            let first_letters = to_letter.end(starts, !letters & !breaks) & letters;
            let first_ends = to_first_end.end(first_letters, within_fields);
            let second_starts = field_starts.after(first_ends & delimiters) & self.second_words;
            let ends = first_ends | to_second_end.end(second_starts, within_fields) | !within_fields & self.later_words;
            let worded_ends = to_line_end.end(first_letters, !breaks);
            let mut signs = to_digit.end(starts, !digits & !breaks) & worded_ends & self.digitless;
            signs |= select(first_letters, |bit| text.get(at + bit..).is_some_and(|rest| self.openings.begins(rest)));
            signs |= select(ends, |bit| self.endings.ends(&text[..at + bit]));
            if signs != 0 {
                return Some(at + signs.trailing_zeros() as usize);
            }
        }
        None
    }
}

/// Tells whether a line has a label to the right of other letters, as in `N/A,Total` and `North,Subtotal`.
/// `North,Total` counts only below three lines of its group and as the last of them, since elsewhere it is a category.
fn has_later_label(text: &[u8], delimiter: u8) -> bool {
    let [_, endings] = label_words();
    let mut group: &[u8] = &[];
    let mut group_lines = 0;
    let mut ends_in_label = false;
    for line in lines::all(text) {
        let mut fields = line.of(text).split(|byte| *byte == delimiter);
        let Some(first) = fields.find(|field| field.iter().any(|byte| *byte > b':')) else { continue };
        let first = first.trim_ascii();
        let first = first.strip_prefix(b"\"").and_then(|inner| inner.strip_suffix(b"\"")).unwrap_or(first);
        if first != group && ends_in_label {
            return true;
        }
        group_lines = if first == group { group_lines + 1 } else { 1 };
        group = first;
        ends_in_label = false;
        for label in fields.filter(|field| endings.ends(field)) {
            if is_null(first) || is_subtotal(label) {
                return true;
            }
            ends_in_label = group_lines > 3;
        }
    }
    false
}

/// Keeps the bits that pass a test.
#[inline(always)]
fn select(mut bits: u64, passes: impl Fn(usize) -> bool) -> u64 {
    let mut selected = 0;
    while bits != 0 {
        if passes(bits.trailing_zeros() as usize) {
            selected |= bits & bits.wrapping_neg();
        }
        bits &= bits - 1;
    }
    selected
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const SUSPECT: [&str; 8] = [
        "Total,5",
        "\"7\",\"North total\",\"5\"",
        "** Summe 2026,5",
        "ИТОГО,5",
        "site,town,Units",
        "Order ID,2026",
        "2026-03-01,,Subtotal:,5",
        "36.5,,合计",
    ];
    const PLAIN: [&str; 6] = ["1,Ann,5", "Totally,5", "Consumer,7,Total", "", ",,", "\"Capital\",1,2"];

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn suspect_lines_are_found_wherever_the_strides_end(
            chosen in prop::collection::vec((0..SUSPECT.len() + PLAIN.len(), 0..70usize, any::<bool>()), 0..30),
        ) {
            let suspects = Suspects::new(b",", &[b"order id", b"units"], b"1,Ann,5\n", false);
            let mut text = String::new();
            let mut expected = Vec::new();
            for (index, padding, has_return) in chosen {
                expected.extend((index < SUSPECT.len()).then_some(text.len()));
                text += &" ".repeat(padding);
                text += SUSPECT.iter().chain(&PLAIN).nth(index).unwrap();
                text += if has_return { "\r\n" } else { "\n" };
            }
            let text = text.as_bytes();
            let after = |start: &usize| suspects.find(text, lines::Line::at(text, *start).next);
            prop_assert_eq!(std::iter::successors(suspects.find(text, 0), after).collect::<Vec<_>>(), expected);
        }
    }
}

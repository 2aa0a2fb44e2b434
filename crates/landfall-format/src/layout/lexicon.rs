//! A lexicon is a set of words that a text can be tested against in a few instructions, so that every line of a file
//! can be.
//!
//! It gives false positives: only the low five bits of each byte count, which also folds case. So a match is only a
//! reason to look closer.

/// This many bytes of a word make its key.
const KEY_BYTES: usize = 3;
const KEYS: usize = 1 << (5 * KEY_BYTES);
/// Only this many bytes of a longer word are compared, which is as many as fit into a number.
const WORD_BYTES_MAX: usize = 12;

/// A lexicon holds either openings, for [`Self::begins`], or endings, for [`Self::ends`].
#[derive(Clone)]
pub(crate) struct Lexicon {
    /// This set has a bit for the key of each word.
    keys: Box<[u64; KEYS / 64]>,
    /// Each word is held as its bytes from the highest bits down (backwards for an ending), and its length. The words
    /// are sorted.
    words: Vec<(u64, usize)>,
}

impl Lexicon {
    pub(super) fn new() -> Self {
        Self { keys: Box::new([0; KEYS / 64]), words: Vec::new() }
    }

    pub(super) fn with_openings(&self, words: &[&[u8]]) -> Self {
        self.with(words.iter().map(|word| word.iter()))
    }

    pub(crate) fn with_endings(&self, words: &[&[u8]]) -> Self {
        self.with(words.iter().map(|word| without_closers(word).iter().rev()))
    }

    fn with<'a>(&self, words: impl Iterator<Item = impl ExactSizeIterator<Item = &'a u8> + Clone>) -> Self {
        let mut lexicon = self.clone();
        for word in words.filter(|word| word.len() > 0) {
            // Anything may stand beside a word that is shorter than a key.
            let first = fold::<KEY_BYTES>(word.clone()) as usize;
            for key in first..first + (1 << (5 * KEY_BYTES.saturating_sub(word.len()))) {
                lexicon.keys[key / 64] |= 1 << (key % 64);
            }
            lexicon.words.push((fold::<WORD_BYTES_MAX>(word.clone()), word.len()));
        }
        lexicon.words.sort_unstable();
        lexicon
    }

    #[inline(always)]
    pub(crate) fn begins(&self, text: &[u8]) -> bool {
        self.has_key(text.iter()) && self.has_word(&text.iter())
    }

    /// Quotes, colons and spaces may follow the word.
    #[inline(always)]
    pub(crate) fn ends(&self, text: &[u8]) -> bool {
        let backwards = without_closers(text).iter().rev();
        self.has_key(backwards.clone()) && self.has_word(&backwards)
    }

    #[inline(always)]
    fn has_key<'a>(&self, bytes: impl Iterator<Item = &'a u8>) -> bool {
        let key = fold::<KEY_BYTES>(bytes) as usize % KEYS;
        self.keys[key / 64] >> (key % 64) & 1 == 1
    }

    #[inline(never)]
    fn has_word<'a>(&self, bytes: &(impl Iterator<Item = &'a u8> + Clone)) -> bool {
        let folded = fold::<WORD_BYTES_MAX>(bytes.clone());
        let first = |number: u64, length: usize| number >> (5 * WORD_BYTES_MAX.saturating_sub(length));
        let from_first = &self.words[self.words.partition_point(|(word, _)| first(*word, 1) < first(folded, 1))..];
        from_first.iter().take_while(|(word, _)| first(*word, 1) == first(folded, 1)).any(|&(word, length)| {
            first(word, length) == first(folded, length)
                && !bytes.clone().nth(length).is_some_and(u8::is_ascii_alphanumeric)
        })
    }
}

/// Packs the significant bits of the first `BYTES` bytes into a number.
#[inline(always)]
fn fold<'a, const BYTES: usize>(mut bytes: impl Iterator<Item = &'a u8>) -> u64 {
    (0..BYTES).fold(0, |folded, _| folded << 5 | u64::from(bytes.next().map_or(0, |byte| byte & 0x1F)))
}

#[inline(always)]
fn without_closers(mut text: &[u8]) -> &[u8] {
    while let [rest @ .., b'"' | b'\'' | b':' | b' ' | b'*'] = text {
        text = rest;
    }
    text
}

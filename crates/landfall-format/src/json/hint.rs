//! Finds where a document's records seem to be, for messages. No guess of this kind decides what is loaded.

use super::{
    path::{Path, Step},
    tokenizer::{Fault, Tokenizer},
};

/// At most this many objects may wrap the records.
const WRAPPERS_MAX: usize = 4;

/// Returns the path to the elements of the longest array of objects, and that array's length. `text` may be cut short.
pub(super) fn longest_list(text: &[u8]) -> Option<(Path, usize)> {
    let mut search = Search { text, tokenizer: Tokenizer::new(text, 0, usize::MAX), steps: Vec::new(), longest: None };
    // What was found before a fault still stands.
    _ = search.value();
    search.longest
}

struct Search<'a> {
    text: &'a [u8],
    tokenizer: Tokenizer<'a>,
    steps: Vec<Step>,
    longest: Option<(Path, usize)>,
}

impl Search<'_> {
    fn value(&mut self) -> Result<(), Fault> {
        if self.tokenizer.peek() == Some(b'{') && self.steps.len() < WRAPPERS_MAX {
            let mut has_next = self.tokenizer.enter(b'}');
            while has_next {
                let key = self.tokenizer.key()?.string(self.text);
                self.steps.push(Step::Name(String::from_utf8_lossy(&key).into_owned()));
                self.value()?;
                self.steps.pop();
                has_next = self.tokenizer.has_next(b'}')?;
            }
            return Ok(());
        }
        let start = self.tokenizer.at;
        let outcome = self.tokenizer.value(0);
        let value = &self.text[start..self.tokenizer.at];
        let length = self.tokenizer.at - start;
        let holds_objects = value.strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{"));
        if holds_objects && self.longest.as_ref().is_none_or(|(_, longest)| length > *longest) {
            self.longest = Some((Path { steps: [&self.steps[..], &[Step::Each]].concat() }, length));
        }
        outcome.map(drop)
    }
}

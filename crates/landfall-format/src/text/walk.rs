//! Visits a file's lines one by one, for formats that must see them in order.

use std::sync::Arc;

use landfall_core::{LeftOutAs, Result, options::ByteSize};

use super::{TextInput, chunk::overlong, lines};

const WINDOW_BYTES: usize = 64 << 10;

/// A line without its line end. It may be blank, and is not yet validated.
#[derive(Clone, Copy)]
pub(crate) struct NumberedLine<'a> {
    pub(crate) number: u64,
    pub(crate) text: &'a [u8],
    /// Only the last line of a file can lack a line end.
    pub(crate) is_ended: bool,
}

impl TextInput {
    /// Visits each line that the text keys leave in, reads the input to its end, and returns how many they left out.
    pub(crate) fn walk(
        mut self,
        record_size: ByteSize,
        mut visit: impl FnMut(NumberedLine<'_>) -> Result<()>,
    ) -> Result<u64> {
        let options = Arc::clone(&self.options);
        let mut skipped = 0;
        let left_out = self.left_out.clone();
        loop {
            let numbers = self.line..;
            let mut used = 0;
            let window = self.window(WINDOW_BYTES)?.text;
            for (number, line) in numbers.zip(lines::all(window)) {
                let text = line.of(window);
                if options.stops_at(text) {
                    break;
                } else if text.len() > record_size.bytes() {
                    return Err(overlong(number, record_size));
                } else if options.skips(text) {
                    skipped += u64::from(!lines::is_blank(text));
                    left_out.keep(number, LeftOutAs::ByKey, text);
                } else {
                    visit(NumberedLine { number, text, is_ended: line.end < line.next })?;
                }
                used = line.next;
            }
            if used == 0 {
                return self.drain().map(|()| self.skipped + skipped);
            }
            self.consume(used);
        }
    }
}

//! Cuts a text file into blocks at its format's record boundaries.

use std::sync::Arc;

use landfall_core::{LeftOutAs, Result};

use super::{Chunk, Cut, Syntax, Table, TextInput, TextOptions, Window, lines, spans::SpanBatch};
use crate::contract::{Block, Decoder, Emit, Part, Piece, Rewritten, Summary};

/// With the longest record added, a block's offsets still fit in a cell.
pub(crate) const BLOCK_BYTES_MAX: usize = 64 << 20;

pub(super) struct TextDecoder {
    input: TextInput,
    table: Table,
    part: Arc<Part>,
    block_bytes: usize,
    has_given: bool,
}

impl TextDecoder {
    pub(super) fn new(input: TextInput, mut table: Table, block_bytes: usize) -> Self {
        let options = input.options.in_effect(std::mem::take(&mut table.options), input.encoding);
        let part = Arc::new(Part { names: table.syntax.names().to_vec(), options, ..Part::default() });
        Self { input, table, part, block_bytes: block_bytes.clamp(1, BLOCK_BYTES_MAX), has_given: false }
    }

    /// Returns the extent of the next block, or `None` where the records end.
    fn next_cut(&mut self) -> Result<Option<Cut>> {
        let options = Arc::clone(&self.input.options);
        let mut wanted = self.block_bytes;
        loop {
            let window = self.input.window(wanted)?;
            let first_line = lines::all(window.text).next();
            if first_line.is_none_or(|line| options.stops_at(line.of(window.text))) {
                return Ok(None);
            }
            let limit = lines::boundary_from(window.text, self.block_bytes);
            let cut = cut_before_stop(&*self.table.syntax, &options, window, limit);
            if cut.bytes > 0 {
                return Ok(Some(cut));
            }
            let offered = window.text.len();
            if let Some(error) = self.input.obstacle()
                && offered < wanted
            {
                return Err(error);
            }
            // Growing by a share keeps the repeated scans of a long record linear.
            wanted = offered + offered.div_ceil(2);
        }
    }
}

/// Cuts at `limit`, or before an earlier record that `stop_at` matches. A match within a record does not count.
fn cut_before_stop(syntax: &dyn Syntax, options: &TextOptions, window: Window<'_>, limit: usize) -> Cut {
    let text = window.text;
    let stop = options.stop_at.as_ref().and_then(|pattern| {
        // The first line has been tested. If the match turns out to lie within a record, the block just ends early.
        lines::all(&text[..limit]).skip(1).find(|line| pattern.is_match(line.of(text)))
    });
    syntax.cut(window, stop.map_or(limit, |line| line.start))
}

impl Decoder for TextDecoder {
    fn next_piece(&mut self) -> Result<Option<Piece>> {
        let cut = match self.next_cut()? {
            Some(cut) => cut,
            None if !self.has_given => Cut::default(),
            None => return self.input.drain().map(|()| None),
        };
        self.has_given = true;
        let block = TextBlock { chunk: self.input.take(cut), syntax: Arc::clone(&self.table.syntax) };
        Ok(Some(Piece { part: Arc::clone(&self.part), block: Arc::new(block) }))
    }

    fn summary(&self) -> Summary {
        let layouts = Vec::from_iter(self.input.layout.clone());
        let notices = [self.table.notices.clone(), self.input.notices()].concat();
        let is_uniform = self.table.syntax.is_uniform();
        Summary { notices, skipped: self.input.skipped, layouts, is_uniform, ..Summary::default() }
    }
}

pub(crate) struct TextBlock {
    pub(crate) chunk: Chunk,
    pub(crate) syntax: Arc<dyn Syntax>,
}

impl Block for TextBlock {
    fn bytes(&self) -> usize {
        self.chunk.text().len()
    }

    fn lines(&self) -> u64 {
        self.chunk.lines
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        if self.chunk.options.skip_matching.is_some() && !self.syntax.keeps_left_out() {
            let text = self.chunk.text();
            let mut batch = SpanBatch::new(self.syntax.names(), text, 0);
            for (number, line) in (self.chunk.first_line..).zip(lines::all(text).map(|line| line.of(text))) {
                if self.chunk.options.skips(line) {
                    batch.keep_left_out(number, LeftOutAs::ByKey, line);
                }
            }
            batch.flush(emit)?;
        }
        self.syntax.decode(&self.chunk, emit)
    }

    fn reread(&self, record: &Rewritten<'_>, emit: &mut Emit<'_>) -> Result<()> {
        let chunk = self.chunk.rewritten(record);
        self.syntax.see_rewritten(chunk.text());
        self.syntax.decode(&chunk, emit)
    }
}

//! This is the shortcut for a file in which each line is a record of the one layout. Its lines need no sorting, so
//! blocks are handed over as they were read, and the workers do for each line what `router` would.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use landfall_core::{LeftOutAs, Result};

use super::{
    Rules,
    block::{Cutter, Record},
    router::Router,
};
use crate::{
    contract::{Block, Emit, Part, Rewritten},
    text::{
        Chunk, Cut, TextInput,
        lines::{self, Line},
        repeats::HeaderLines,
        spans::SpanBatch,
        walk::NumberedLine,
    },
};

/// What all the blocks of one file share.
pub(super) struct Uniform {
    pub(super) rules: Arc<Rules>,
    pub(super) part: Arc<Part>,
    pub(super) header_lines: HeaderLines,
}

pub(super) fn applies(rules: &Rules) -> bool {
    let options = &rules.options;
    matches!(&options.layouts[..], [only] if only.name.is_none())
        && !options.multiline
        && !options.text.leaves_lines_out()
}

/// Takes the lines that have a line end. It stops early where only a look at single lines can give the right error.
pub(super) fn send_ended_lines(input: &mut TextInput, rules: &Rules, router: &mut Router<'_>) -> Result<()> {
    while router.lacks_header() {
        let number = input.line;
        let text = input.window(1)?.text;
        let line = Line::at(text, 0);
        if line.end == line.next || line.end > rules.options.limits.record_size.bytes() {
            return Ok(());
        }
        router.push(NumberedLine { number, text: line.of(text), is_ended: true })?;
        input.consume(line.next);
    }
    let uniform = Arc::new(router.hand_over()?);
    loop {
        let text = input.window(router.block_bytes)?.text;
        let text = &text[..lines::boundary_from(text, router.block_bytes)];
        let ended = &text[..memchr::memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1)];
        if ended.is_empty() {
            return Ok(());
        }
        let cut = Cut { bytes: ended.len(), lines: lines::count(ended) };
        let block = LineBlock { uniform: Arc::clone(&uniform), chunk: input.take(cut) };
        router.output.send(&uniform.part, Arc::new(block))?;
    }
}

struct LineBlock {
    uniform: Arc<Uniform>,
    chunk: Chunk,
}

impl Block for LineBlock {
    fn bytes(&self) -> usize {
        self.chunk.text().len()
    }

    fn lines(&self) -> u64 {
        self.chunk.lines
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        dispatch!(Level::new(), _ => self.cut_all(emit))
    }

    fn reread(&self, record: &Rewritten<'_>, emit: &mut Emit<'_>) -> Result<()> {
        Self { uniform: Arc::clone(&self.uniform), chunk: self.chunk.rewritten(record) }.decode(emit)
    }
}

impl LineBlock {
    #[inline(always)]
    fn cut_all(&self, emit: &mut Emit<'_>) -> Result<()> {
        let Uniform { rules, part, header_lines } = &*self.uniform;
        let chunk = &self.chunk;
        let text = self.chunk.text();
        let cutter = Cutter::new(rules, 0, &part.names, text);
        let mut batch = SpanBatch::new(&part.names, text, chunk.lines as usize);
        let first = common_line(text, chunk.lines);
        let mut start = 0;
        for number in chunk.first_line..chunk.first_line + chunk.lines {
            let like = |first: Line| Line { start, end: start + first.end, next: start + first.next };
            let line = first.map_or_else(|| Line::at(text, start), like);
            start = line.next;
            let written = line.of(text);
            if written.len() > chunk.record_size.bytes() {
                return Err(chunk.overlong(number));
            } else if header_lines.holds(written) {
                batch.skipped += 1;
                batch.keep_left_out(number, LeftOutAs::Header, written);
                batch.notices.resize_with(1, || HeaderLines::NOTICE.to_owned());
            } else if !lines::is_blank(written) {
                let outcome = cutter.row(&Record { number, parent: None, end: line.end }, line.start, &mut batch);
                batch.end_record(outcome, emit)?;
            }
        }
        batch.flush(emit)
    }
}

/// Returns the first line of `text`, if all `count` of them are as long and end as it does. They then need no search.
fn common_line(text: &[u8], count: u64) -> Option<Line> {
    let first = Some(Line::at(text, 0)).filter(|line| line.end > 0 && line.next as u64 * count == text.len() as u64)?;
    let has_return = first.next - first.end == 2;
    let ends_alike = |line: &[u8]| matches!(line, [.., before, b'\n'] if (*before == b'\r') == has_return);
    text.chunks_exact(first.next).all(ends_alike).then_some(first)
}

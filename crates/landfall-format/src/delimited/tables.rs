//! Cuts a file into blocks, where no key says how it ends. Totals and notes are taken off each table, and one with
//! another header becomes a part of its own.
//!
//! Those rows come after their table's last record. So if the file grows, they are past what has landed, and are
//! judged again.

use std::{collections::VecDeque, mem, sync::Arc};

use landfall_core::Result;

use super::{
    FileSyntax,
    cut::cut_or_stop,
    detect::{self, Head},
    file_layout,
    gaps::{self, Gaps, Stop},
    options::Options,
    options_in_effect,
    rows::Rows,
    tail::Tail,
};
use crate::{
    Decoder, Part, Piece, Summary,
    layout::{
        Remark, Remarks, TableLayout,
        next::{self, Header, Next},
    },
    text::{BLOCK_BYTES_MAX, Chunk, Cut, Syntax, TextBlock, TextInput, Window, lines},
};

struct Table {
    part: Arc<Part>,
    syntax: Arc<FileSyntax>,
    header: Header,
    has_given: bool,
}

impl Table {
    fn new(name: Option<String>, mut head: Head, options: &Arc<Options>, input: &TextInput) -> Self {
        let keys = input.options.in_effect(options_in_effect(options, &head), input.encoding);
        let header = mem::take(&mut head.header);
        let syntax = Arc::new(FileSyntax::new(head, options, &input.options));
        let names = syntax.names().to_vec();
        let part = Part { has_own_table: name.is_some(), name, names, options: keys, ..Part::default() };
        Self { part: Arc::new(part), syntax, header, has_given: false }
    }

    fn piece(&mut self, chunk: Chunk) -> Piece {
        self.has_given = true;
        let block = TextBlock { chunk, syntax: self.syntax.clone() };
        Piece { part: Arc::clone(&self.part), block: Arc::new(block) }
    }
}

pub(super) struct Tables {
    input: TextInput,
    block_bytes: usize,
    /// The one being read, and the parts of those above it.
    table: Table,
    earlier: Vec<Arc<Part>>,
    gaps: Gaps,
    tail: Tail,
    ready: VecDeque<Piece>,
    is_done: bool,
    notices: Vec<String>,
    remarks: Remarks,
    layout: TableLayout,
}

impl Tables {
    /// `input` is at the first record.
    pub(super) fn new(input: TextInput, options: Arc<Options>, mut head: Head, block_bytes: usize) -> Result<Self> {
        let mut tables = Self {
            block_bytes: block_bytes.clamp(1, BLOCK_BYTES_MAX),
            notices: mem::take(&mut head.notices),
            remarks: mem::take(&mut head.remarks),
            layout: mem::take(&mut head.layout),
            table: Table::new(None, head, &options, &input),
            input,
            earlier: Vec::new(),
            gaps: Gaps::default(),
            tail: Tail::default(),
            ready: VecDeque::new(),
            is_done: false,
        };
        tables.begin_records()?;
        Ok(tables)
    }

    fn begin_records(&mut self) -> Result<()> {
        let line = self.input.line;
        self.gaps = Gaps::new(&self.table.syntax, self.input.window(gaps::OPENING_BYTES)?.text, line);
        Ok(())
    }

    /// Cuts one more block, or fewer bytes if the table ends. Returns whether it has.
    fn cut_block(&mut self) -> Result<bool> {
        let Self { input, table: Table { syntax, header, .. }, gaps, remarks, .. } = self;
        let (first_line, mut wanted) = (input.line, self.block_bytes);
        loop {
            let window = input.window(wanted)?;
            let (offered, mut stop) = (window.text.len(), None);
            let cut =
                cut_or_stop(syntax.rules(), window, lines::boundary_from(window.text, self.block_bytes), &mut |at| {
                    let rest = Window { text: &window.text[at.bytes..], ..window };
                    stop = gaps.meet(syntax, header, (rest, first_line + at.lines), remarks);
                    stop.is_some()
                });
            let has_ended = offered == 0 || stop == Some(Stop::End);
            if cut.bytes > 0 {
                self.tail.push(input.take(cut));
            }
            if cut.bytes > 0 || has_ended {
                return Ok(has_ended);
            }
            if let Some(error) = input.obstacle().filter(|_| offered < wanted) {
                return Err(error);
            }
            // Growing by a share keeps the repeated scans of a long record linear.
            wanted = offered + offered.div_ceil(2);
        }
    }

    /// Gives what is held of a table that has ended, and moves on to the next records, if there are any.
    fn end_table(&mut self) -> Result<()> {
        let (tail, end_line) = (mem::take(&mut self.tail), self.input.line);
        let is_whole = tail.is_whole();
        let (mut chunks, foot) = tail.finish(&self.table.syntax, &mut self.remarks);
        let last_line = self.skip_gap()?.unwrap_or(end_line.saturating_sub(1));
        self.is_done = self.input.window(1)?.text.is_empty();
        if let Some(foot) = foot {
            self.input.skipped += foot.lines;
            if self.is_done && is_whole && !self.table.has_given && self.earlier.is_empty() {
                let lines = last_line + 1 - foot.first_line;
                Arc::make_mut(&mut self.table.part).options.insert("skip_tail".into(), lines.into());
            }
        }
        if chunks.is_empty() && !self.table.has_given {
            chunks.push_back(self.input.take(Cut::default()));
        }
        self.ready.extend(chunks.into_iter().map(|chunk| self.table.piece(chunk)));
        if self.is_done {
            return self.input.drain();
        }
        self.pass_head()?;
        self.begin_records()
    }

    /// Leaves out the lines up to the next value. Returns the number of the last that was not blank.
    fn skip_gap(&mut self) -> Result<Option<u64>> {
        let (rules, mut last) = (self.table.syntax.rules(), None);
        loop {
            let (numbers, mut bytes) = (self.input.line.., 0);
            let text = self.input.window(1)?.text;
            for (number, line) in numbers.zip(lines::all(text)) {
                let (written, is_blank) = (line.of(text), lines::is_blank(line.of(text)));
                if !is_blank && !rules.leaves_out(written) {
                    if !rules.dialect.is_gap(written) {
                        break;
                    }
                    self.remarks.add_line(Remark::Empty, number, written);
                }
                (bytes, last) = (line.next, if is_blank { last } else { Some(number) });
            }
            if bytes == 0 {
                return Ok(last);
            }
            self.input.skip(bytes);
        }
    }

    /// Moves past the title and the header of the table that follows, if one does.
    fn pass_head(&mut self) -> Result<()> {
        let (syntax, line) = (Arc::clone(&self.table.syntax), self.input.line);
        let text = gaps::ahead(self.input.window(gaps::AHEAD_BYTES)?.text);
        let (places, rows): (Vec<_>, Vec<_>) = Rows::ahead(&syntax, text, line).take(next::ROWS_AHEAD).unzip();
        let Next::Table { title_rows, header_rows, is_same } = self.gaps.judge(&syntax, &self.table.header, &rows)
        else {
            return Ok(());
        };
        rows[..title_rows].iter().for_each(|row| self.remarks.add(Remark::Caption, row));
        let (start, end) = (places[title_rows].start, places[title_rows + header_rows - 1].next);
        if is_same {
            let unnamed = rows[title_rows..][..header_rows].iter().filter(|row| row.number > syntax.header.named_until);
            unnamed.for_each(|row| self.remarks.add(Remark::Repeat, row));
            self.input.skip(end);
            return Ok(());
        }
        self.remarks.add(Remark::Table, &rows[title_rows]);
        let header = text[start..end].to_vec();
        self.input.skip(start);
        let head = detect::read_further_head(&syntax.options, &syntax.dialect, &header, &self.input)?;
        self.input.consume(header.len());
        if !self.earlier.contains(&self.table.part) {
            self.earlier.push(Arc::clone(&self.table.part));
        }
        self.table = Table::new(Some(next::name(self.earlier.len())?), head, &syntax.options, &self.input);
        if let Some(part) = self.earlier.iter().find(|part| part.names == self.table.part.names) {
            self.table.part = Arc::clone(part);
        }
        Ok(())
    }
}

impl Decoder for Tables {
    fn next_piece(&mut self) -> Result<Option<Piece>> {
        loop {
            let piece = self.ready.pop_front().or_else(|| Some(self.table.piece(self.tail.release()?)));
            if piece.is_some() || self.is_done {
                return Ok(piece);
            }
            if self.cut_block()? {
                self.end_table()?;
            }
        }
    }

    fn summary(&self) -> Summary {
        let notices =
            self.notices.iter().cloned().chain(self.input.notices()).chain(self.remarks.notices("Line")).collect();
        let columns = self.earlier.first().unwrap_or(&self.table.part).names.len();
        let layouts = Vec::from_iter(file_layout(&self.layout, &self.table.syntax.dialect, columns));
        Summary { notices, skipped: self.input.skipped, layouts, ..Summary::default() }
    }
}

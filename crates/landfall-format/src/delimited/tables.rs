//! Follows a file from one table to the next, where no key says how it ends. Totals and notes are taken out of each
//! table, and one with another header becomes a part of its own.
//!
//! Notes come after their table's last record. So if the file grows, they are past what has landed, and are judged
//! again.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
    sync::Arc,
};

use landfall_core::{LeftOutAs, Result};

use super::{
    FileSyntax,
    audit::Audit,
    detect::{self, Head},
    file_layout, gaps,
    judged::JudgedBlock,
    options::Options,
    options_in_effect,
    rows::Rows,
    scan::{Context, Scan, Stop},
    tail::Tail,
};
use crate::{
    contract::{Decoder, Part, Piece, Summary},
    input::Reopener,
    layout::{
        Claim, Envelope, Header, Headers, Placed, Remark, Remarks, TableLayout, Totals, Verdict,
        foot::FootContext,
        next::{self, Next},
    },
    memory::Memory,
    text::{BLOCK_BYTES_MAX, Chunk, Cut, Syntax, TextInput, lines},
};

/// The rows below one header.
struct Table {
    part: Arc<Part>,
    syntax: Arc<FileSyntax>,
    has_given: bool,
}

impl Table {
    fn new(placed: Placed, head: Head, options: &Arc<Options>, input: &TextInput, memory: &Memory) -> Self {
        let keys = input.options.in_effect(options_in_effect(options, &head), input.encoding);
        let syntax = Arc::new(FileSyntax::new(head, options, &input.options));
        let names = syntax.names().to_vec();
        // A feed that began before sections had tables of their own keeps its longest section in the source's table.
        let is_settled = placed.is_section && memory.tables_without_layout.contains(&names);
        let has_own_table = placed.name.is_some() && !is_settled;
        let part = Part { has_own_table, name: placed.name, names, options: keys, ..Part::default() };
        Self { part: Arc::new(part), syntax, has_given: false }
    }

    fn piece(&mut self, chunk: Chunk, verdicts: Vec<(u64, Verdict)>) -> Piece {
        self.has_given = true;
        let block = JudgedBlock { chunk, syntax: Arc::clone(&self.syntax), verdicts };
        Piece { part: Arc::clone(&self.part), block: Arc::new(block) }
    }
}

pub(super) struct Tables {
    input: TextInput,
    block_bytes: usize,
    memory: Arc<Memory>,
    /// This table is being read.
    table: Table,
    /// Each table so far has a part, keyed by its position among the tables.
    parts: BTreeMap<usize, Arc<Part>>,
    headers: Headers,
    envelope: Envelope,
    scan: Scan,
    tail: Tail,
    audit: Audit,
    ready: VecDeque<Piece>,
    is_done: bool,
    notices: Vec<String>,
    remarks: Remarks,
    layout: TableLayout,
}

impl Tables {
    /// `input` is at the first record.
    pub(super) fn new(
        input: TextInput,
        options: &Arc<Options>,
        mut head: Head,
        (memory, again): (Arc<Memory>, Option<Reopener>),
        block_bytes: usize,
    ) -> Result<Self> {
        let layout = mem::take(&mut head.layout);
        let (headers, placed) = Headers::new(mem::take(&mut head.header), &layout.facts);
        let mut tables = Self {
            block_bytes: block_bytes.clamp(1, BLOCK_BYTES_MAX),
            notices: mem::take(&mut head.notices),
            remarks: mem::take(&mut head.remarks),
            envelope: mem::take(&mut head.envelope),
            audit: Audit::new(Totals::new(layout.facts.total_labels.clone(), head.names.len()), again),
            table: Table::new(placed, head, options, &input, &memory),
            input,
            memory,
            parts: BTreeMap::new(),
            headers,
            scan: Scan::default(),
            tail: Tail::default(),
            ready: VecDeque::new(),
            is_done: false,
            layout,
        };
        tables.parts.insert(0, Arc::clone(&tables.table.part));
        tables.begin_records()?;
        Ok(tables)
    }

    fn begin_records(&mut self) -> Result<()> {
        let line = self.input.line;
        let text = self.input.window(gaps::OPENING_BYTES)?.text;
        let text = &text[..lines::boundary_from(text, gaps::OPENING_BYTES)];
        self.scan = Scan::new(&self.table.syntax, &self.headers, &self.envelope, text, line);
        Ok(())
    }

    /// Cuts one more block, or fewer bytes and returns why.
    fn cut_block(&mut self) -> Result<Option<Stop>> {
        let Self { input, table, headers, envelope, scan, audit, remarks, .. } = self;
        let mut context = Context { syntax: &table.syntax, headers, envelope, remarks, claims: &mut audit.claims };
        let first_line = input.line;
        let mut wanted = self.block_bytes;
        loop {
            let window = input.window(wanted)?;
            let offered = window.text.len();
            let (cut, stop) =
                scan.cut(&mut context, window, first_line, lines::boundary_from(window.text, self.block_bytes));
            let stop = if offered == 0 { Some(Stop::End) } else { stop.filter(|stop| *stop != Stop::NeedsMoreText) };
            if cut.bytes > 0 {
                self.tail.push(input.take(cut));
            }
            if cut.bytes > 0 || stop.is_some() {
                return Ok(stop);
            }
            if let Some(error) = input.obstacle()
                && offered < wanted
            {
                return Err(error);
            }
            // Growing by a share keeps the repeated scans of a long record linear.
            wanted = offered + offered.div_ceil(2);
        }
    }

    /// Has the audit take up the last lines that are held, if they may be no records. Returns their claims.
    fn claim_foot(&mut self, is_above_header: bool) -> Vec<(u64, Claim)> {
        let foot_context = FootContext { is_above_header, layout: &self.layout, envelope: &self.envelope };
        let foot = self.tail.find_foot(&self.table.syntax, &mut self.scan.gaps, foot_context);
        if let Some((first, _)) = foot.first() {
            let claims = &mut self.audit.claims;
            claims.truncate(claims.partition_point(|(line, _)| line < first));
            claims.extend(&foot);
        }
        foot
    }

    /// Claims the lines between two exports, so that the records of the second are not judged by them.
    fn pass_copy(&mut self) {
        if let Some((first, _)) = self.claim_foot(true).first() {
            self.scan.gaps.forget(*first..self.input.line);
        }
    }

    /// Leaves out the header record of a file that has been joined to the one above, whose trailer must precede it.
    fn pass_header_record(&mut self) {
        let line = self.input.line;
        if self.claim_foot(false).last().is_some_and(|(_, claim)| claim.is_trailer()) {
            self.audit.claims.push_back((line, Claim::Settled(Verdict::LeftOut(Remark::HeaderRecord))));
        }
        self.tail.settled_until = line + 1;
    }

    /// Gives what is held of a table that has ended, and moves on to the next records, if there are any.
    fn end_table(&mut self, follows_gap: bool) -> Result<()> {
        let end_line = self.input.line;
        let last_line = self.skip_gap()?.unwrap_or(end_line.saturating_sub(1));
        self.is_done = self.input.window(1)?.text.is_empty();
        let foot = self.claim_foot(!self.is_done);
        let mut tail = mem::take(&mut self.tail);
        let is_only_table = self.is_done && tail.is_whole() && !self.table.has_given && self.parts.len() == 1;
        if tail.chunks.is_empty() && !self.table.has_given {
            tail.chunks.push_back(self.input.take(Cut::default()));
        }
        let judge = |chunk: &Chunk| self.audit.judge(&self.table.syntax, chunk, &mut self.remarks);
        let verdicts: Vec<_> = tail.chunks.iter().map(judge).collect::<Result<_>>()?;
        let last_verdicts = verdicts.iter().flatten().rev().zip(foot.iter().rev());
        let left_out = last_verdicts
            .take_while(|(verdict, claim)| verdict.0 == claim.0 && matches!(verdict.1, Verdict::LeftOut(_)));
        if let Some(((first_line, _), _)) = left_out.last()
            && is_only_table
        {
            let lines = last_line + 1 - first_line;
            Arc::make_mut(&mut self.table.part).options.insert("skip_tail".into(), lines.into());
        }
        self.ready
            .extend(tail.chunks.into_iter().zip(verdicts).map(|(chunk, verdicts)| self.table.piece(chunk, verdicts)));
        self.audit.claims.clear();
        if self.is_done {
            self.layout.learn(&self.headers, &self.audit.totals, &self.remarks);
            return self.input.drain();
        }
        self.pass_head(follows_gap)?;
        self.begin_records()
    }

    /// Leaves out the lines up to the next value. Returns the number of the last that was not blank.
    fn skip_gap(&mut self) -> Result<Option<u64>> {
        let rules = self.table.syntax.rules();
        let mut last = None;
        loop {
            let numbers = self.input.line..;
            let mut bytes = 0;
            let text = self.input.window(1)?.text;
            for (number, line) in numbers.zip(lines::all(text)) {
                let written = line.of(text);
                let is_blank = lines::is_blank(line.of(text));
                if !is_blank && !rules.leaves_out(written) {
                    if !rules.dialect.is_gap(written) {
                        break;
                    }
                    self.remarks.add_line(Remark::Empty, number, written);
                }
                bytes = line.next;
                last = if is_blank { last } else { Some(number) };
            }
            if bytes == 0 {
                return Ok(last);
            }
            self.input.leave_out(bytes, |line| rules.leaves_out(line).then(|| rules.reason_for(line)));
        }
    }

    /// Moves past the title and the header of the table that follows, if one does.
    fn pass_head(&mut self, follows_gap: bool) -> Result<()> {
        let syntax = Arc::clone(&self.table.syntax);
        let line = self.input.line;
        let text = gaps::ahead(self.input.window(gaps::AHEAD_BYTES)?.text);
        let (places, rows): (Vec<_>, Vec<_>) = Rows::ahead(&syntax, text, line).take(next::ROWS_AHEAD).unzip();
        let next = if follows_gap { self.scan.gaps.judge(&syntax, &self.headers, &rows) } else { next::JOINED };
        let Next::Table { title_rows, header_rows, is_same } = next else { return Ok(()) };
        rows[..title_rows].iter().for_each(|row| self.remarks.add(Remark::Caption, row));
        let start = places[title_rows].start;
        let end = places[title_rows + header_rows - 1].next;
        let header_bytes = end - start;
        let top = text[start..places.last().map_or(end, |last| last.next)].to_vec();
        let rows = &rows[title_rows..][..header_rows];
        let placed = if is_same {
            let unnamed = rows.iter().filter(|row| row.number > syntax.header.named_until);
            unnamed.for_each(|row| self.remarks.add(Remark::Repeat, row));
            None
        } else {
            let placed = self.headers.place(Header::of(rows), follows_gap)?;
            if let Some(remark) = placed.remark {
                self.remarks.add(remark, &rows[0]);
            }
            Some(placed)
        };
        self.input.leave_out(start, |line| syntax.rules().reason_to_leave_out(line, LeftOutAs::Title));
        let Some(placed) = placed else {
            self.input.leave_out(header_bytes, |_| Some(LeftOutAs::Header));
            self.audit.totals.pass_header();
            return Ok(());
        };
        let mut head = detect::read_further_head(&syntax.options, &syntax.dialect, &top, header_rows, &self.input)?;
        self.headers.respell(placed.table, &mut head.names);
        self.input.consume(header_bytes);
        self.audit.restart(head.names.len());
        let index = placed.table;
        self.table = Table::new(placed, head, &syntax.options, &self.input, &self.memory);
        self.table.part = Arc::clone(self.parts.entry(index).or_insert_with(|| Arc::clone(&self.table.part)));
        Ok(())
    }
}

impl Decoder for Tables {
    fn next_piece(&mut self) -> Result<Option<Piece>> {
        loop {
            if let Some(piece) = self.ready.pop_front() {
                return Ok(Some(piece));
            }
            if let Some(chunk) = self.tail.release() {
                let verdicts = self.audit.judge(&self.table.syntax, &chunk, &mut self.remarks)?;
                return Ok(Some(self.table.piece(chunk, verdicts)));
            }
            if self.is_done {
                return Ok(None);
            }
            match self.cut_block()? {
                Some(Stop::End) => self.end_table(true)?,
                Some(Stop::Header) => self.end_table(false)?,
                Some(Stop::Copy) => self.pass_copy(),
                Some(Stop::HeaderRecord) => self.pass_header_record(),
                Some(Stop::NeedsMoreText) | None => {}
            }
        }
    }

    fn summary(&self) -> Summary {
        let notices =
            self.notices.iter().cloned().chain(self.input.notices()).chain(self.remarks.notices("Line")).collect();
        let columns = self.parts[&0].names.len();
        let layouts = Vec::from_iter(file_layout(&self.layout, &self.table.syntax.dialect, columns));
        let is_uniform = self.parts.len() == 1 && !self.audit.has_needed_sums && self.table.syntax.is_uniform();
        Summary { notices, skipped: self.input.skipped, layouts, is_uniform, ..Summary::default() }
    }
}

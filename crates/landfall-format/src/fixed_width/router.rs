//! Takes the header off a file's records, sorts the rest into a block for each layout, and links them to their parents.

use std::{num::NonZeroU64, sync::Arc};

use landfall_core::{Error, LeftOutAs, LeftOutLine, Result};
use serde_json::json;

use super::{
    Rules,
    block::{RecordBlock, wrong_length},
    header::{self, Header, HeldLine},
    layout::Layout,
    uniform::Uniform,
};
use crate::{
    contract::{Block, Part},
    producer::Output,
    text::{BLOCK_BYTES_MAX, lines::is_blank, repeats::HeaderLines, walk::NumberedLine},
};

pub(super) struct Router<'a> {
    rules: &'a Arc<Rules>,
    pub(super) block_bytes: usize,
    pub(super) output: &'a mut Output,
    /// The first records are held until there are enough to decide on the header.
    top: Option<Vec<HeldLine>>,
    header_lines: HeaderLines,
    has_repeated_header: bool,
    /// Each layout has one block in progress.
    blocks: Vec<RecordBlock>,
    /// This holds the number of each layout's latest record, until a record of one of its ancestors begins a new group.
    latest: Vec<Option<NonZeroU64>>,
    has_orphans: bool,
    /// This tells for each layout whether a record of no layout has come since its latest, and so may have been one of
    /// its own.
    is_in_doubt: Vec<bool>,
    has_doubtful_links: bool,
}

impl<'a> Router<'a> {
    pub(super) fn new(rules: &'a Arc<Rules>, block_bytes: usize, output: &'a mut Output) -> Self {
        let block_bytes = block_bytes.clamp(1, BLOCK_BYTES_MAX);
        let latest = vec![None; rules.options.layouts.len()];
        let top = Some(Vec::new());
        let blocks = Vec::new();
        let is_in_doubt = vec![false; latest.len()];
        Self {
            rules,
            block_bytes,
            output,
            top,
            header_lines: HeaderLines::default(),
            has_repeated_header: false,
            blocks,
            latest,
            has_orphans: false,
            is_in_doubt,
            has_doubtful_links: false,
        }
    }

    #[inline]
    pub(super) fn push(&mut self, record: NumberedLine<'_>) -> Result<()> {
        match &mut self.top {
            _ if is_blank(record.text) => Ok(()),
            None => self.route(record),
            Some(top) => {
                top.push(record.into());
                if header::has_enough(&self.rules.options, top) { self.begin() } else { Ok(()) }
            }
        }
    }

    pub(super) fn lacks_header(&self) -> bool {
        self.top.is_some()
    }

    /// Sends the records so far, so that later ones of the first layout can go past it.
    pub(super) fn hand_over(&mut self) -> Result<Uniform> {
        self.send(0)?;
        let rules = Arc::clone(self.rules);
        let part = Arc::clone(&self.blocks[0].part);
        Ok(Uniform { rules, part, header_lines: self.header_lines.clone() })
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.begin()?;
        if self.has_repeated_header {
            self.output.notice(HeaderLines::NOTICE);
        }
        if self.has_orphans {
            self.output.notice("Some records have no parent before them, so their _parent_row is null.");
        }
        if self.has_doubtful_links {
            self.output.notice(
                "A record of no known layout stands between some records and their parent. If it was meant as a \
                 parent, their _parent_row is wrong; see the unknown_layout rejects.",
            );
        }
        (0..self.blocks.len()).try_for_each(|index| self.send(index))
    }

    /// Decides on the header, unless that is done.
    fn begin(&mut self) -> Result<()> {
        let Some(top) = self.top.take() else { return Ok(()) };
        let header = header::read(self.rules, &top)?;
        header.notices.iter().for_each(|notice| self.output.notice(notice));
        self.output.skip(header.title_rows as u64);
        for line in top[..header.title_rows].iter().map(HeldLine::as_line) {
            self.output.keep_left_out(LeftOutLine::new(line.number, LeftOutAs::Title, line.text));
        }
        for (index, layout) in self.rules.options.layouts.iter().enumerate() {
            let part = Arc::new(part(self.rules, layout, &header));
            let mut block = RecordBlock::new(self.rules, Arc::clone(&part), index);
            // An empty block gives each layout its part, in the config's order, whatever the records are.
            self.output.send(&part, Arc::new(block.take()))?;
            self.blocks.push(block);
        }
        let (lines, records) = top[header.title_rows..].split_at(header.rows);
        self.header_lines = HeaderLines::new(lines.iter().map(|line| line.as_line().text), header.headings.len());
        records.iter().try_for_each(|line| self.route(line.as_line()))
    }

    #[inline]
    fn route(&mut self, record: NumberedLine<'_>) -> Result<()> {
        if self.header_lines.holds(record.text) {
            self.has_repeated_header = true;
            self.output.skip(1);
            self.output.keep_left_out(LeftOutLine::new(record.number, LeftOutAs::Header, record.text));
            return Ok(());
        }
        let options = &self.rules.options;
        // A reject needs a table, so a record of no layout is left for the first one to refuse.
        let Some(index) = options.layout_of(record.text) else {
            self.is_in_doubt.fill(true);
            return self.add(0, record, None);
        };
        let layout = &options.layouts[index];
        if !record.is_ended && self.rules.measure.length(record.text) < layout.width() {
            let line = record.number;
            let length = wrong_length(self.rules, layout, record.text);
            return Err(Error::file(format!("the file seems to be cut short in line {line}: {length}")));
        }
        // A parent that turns out to be rejected still counts, or its children would go to the one before it.
        let parent = layout.parent.and_then(|parent| self.latest[parent]);
        self.has_orphans |= layout.parent.is_some() && parent.is_none();
        self.has_doubtful_links |= parent.is_some() && layout.parent.is_some_and(|parent| self.is_in_doubt[parent]);
        self.is_in_doubt[index] = false;
        self.latest[index] = NonZeroU64::new(record.number);
        layout.descendants.iter().for_each(|descendant| self.latest[*descendant] = None);
        self.add(index, record, parent)
    }

    #[inline]
    fn add(&mut self, index: usize, record: NumberedLine<'_>, parent: Option<NonZeroU64>) -> Result<()> {
        self.blocks[index].push(record, parent);
        if self.blocks[index].bytes() < self.block_bytes { Ok(()) } else { self.send(index) }
    }

    fn send(&mut self, index: usize) -> Result<()> {
        let block = &mut self.blocks[index];
        if block.lines() == 0 {
            return Ok(());
        }
        let full = Arc::new(block.take());
        self.output.send(&block.part, full)
    }
}

fn part(rules: &Rules, layout: &Layout, header: &Header) -> Part {
    let mut options = rules.options.keys.clone();
    options.insert("header".into(), header.rows.into());
    options.insert("line_separator".into(), rules.separator.as_str().into());
    options.extend(header.skip_head.map(|lines| ("skip_head".to_owned(), lines.into())));
    let mut options = rules.options.text.in_effect(options, rules.encoding);
    let name = layout.name.clone();
    let keys = layout.keys(&rules.options.layouts);
    match &name {
        Some(name) => drop(options.insert("layouts".into(), json!({ name: keys }))),
        None => options.extend(keys),
    }
    Part { has_own_table: name.is_some(), name, names: layout.columns(&header.headings), options, ..Part::default() }
}

//! Under `mode = "tables"`, each table of each page goes to its part, and all other text to the part `text`, so that
//! nothing on a page goes missing.

use std::{collections::BTreeSet, mem, ops::Range};

use landfall_core::{Error, LeftOutAs, LeftOutLine, Result};

use super::{
    joining::{Break, Unfinished},
    layout::{self, Expected, Item, Line, Row, Table, join_headings, row_text},
    page::Page,
    parts::{Headings, Settings, TablePart, TextPart},
    pick::heading_rows,
};
use crate::producer::Output;

/// A message describes at most this many of the tables that were not picked.
const DESCRIBED_MAX: usize = 5;

pub(super) struct Tables<'a> {
    settings: Settings<'a>,
    text: Option<TextPart>,
    /// Each entry of `tables` has a part. With no entries, this holds only the part of the latest table.
    parts: Vec<TablePart<'a>>,
    table_count: usize,
    /// This is the last table of the previous page, if it went to a part.
    last: Option<Unfinished>,
    /// This holds, for each entry of `tables`, what its `area` had on the previous page.
    in_areas: Vec<Option<Unfinished>>,
    page_break: Break,
    page_number: u64,
    /// These are the first rows of some tables that no entry picked.
    passed_over: BTreeSet<String>,
}

fn rows_text(rows: &[Row]) -> String {
    rows.iter().map(|row| row_text(row)).collect::<Vec<_>>().join("\n")
}

fn text_lines(items: &[Item]) -> Vec<String> {
    items.iter().filter_map(Item::paragraph).flat_map(str::lines).map(String::from).collect()
}

impl<'a> Tables<'a> {
    pub(super) fn new(settings: Settings<'a>) -> Result<Self> {
        let picks = &settings.options.picks;
        Ok(Self {
            settings,
            text: settings.options.has_text_blocks.then(|| TextPart::new(settings)).transpose()?,
            parts: picks.iter().map(|pick| TablePart::new(settings, pick.name.clone())).collect(),
            table_count: 0,
            last: None,
            in_areas: picks.iter().map(|_| None).collect(),
            page_break: Break::default(),
            page_number: 0,
            passed_over: BTreeSet::new(),
        })
    }

    pub(super) fn read(&mut self, mut page: Page, output: &mut Output) -> Result<()> {
        self.page_number = page.number;
        let mut blocks = Vec::new();
        self.read_areas(&mut page, &mut blocks, output)?;
        let picks = self.settings.options.picks.iter().enumerate();
        let picks: Vec<_> = picks.filter(|(_, pick)| pick.area.is_none() && pick.covers(page.number)).collect();
        let is_wanted =
            |last: &Unfinished| self.settings.options.picks.get(last.part).is_none_or(|it| it.covers(page.number));
        let mut earlier = self.last.take().filter(is_wanted);
        let is_heading = |line: &Line<'_>| picks.iter().any(|(_, pick)| pick.starts_at(line));
        let expected = Expected { is_heading: &is_heading, earlier: earlier.as_ref().map(|it| &it.table) };
        let items = layout::divide(&page.snippets, &page.rules, &expected);

        let lines = text_lines(&items);
        let count_lines = |items: Option<&[Item]>| text_lines(items.unwrap_or_default()).len();
        let around_tables = || items.split(|item| item.paragraph().is_none());
        let above_count = count_lines(around_tables().next());
        let below_count = count_lines(around_tables().next_back());
        let page_break = mem::take(&mut self.page_break);
        let between = page_break.between(&lines, above_count);
        let picks: Vec<usize> = picks.iter().map(|(index, _)| *index).collect();
        for item in items {
            let table = match item {
                Item::Table(table) => table,
                Item::Paragraph(text) => {
                    blocks.push(text);
                    continue;
                }
            };
            self.last = match self.go_on(&mut earlier, &table, &between, output)? {
                Some(unfinished) => Some(unfinished),
                None if self.settings.options.picks.is_empty() => Some(self.begin_next(table, &mut blocks, output)?),
                None => self.offer(&picks, &table, &mut blocks, output)?.unwrap_or_else(|| {
                    self.pass_over(&table, &mut blocks);
                    None
                }),
            };
        }
        self.page_break = Break::after(lines, below_count);

        blocks.extend(page.slanted);
        let text = blocks.join("\n\n");
        match &mut self.text {
            Some(part) if !text.is_empty() => part.push(output, page.number, &text),
            _ => {
                let lines = (1..).zip(text.lines().filter(|line| !line.is_empty()));
                lines.for_each(|(number, line)| self.leave_out(number, LeftOutAs::ByKey, line, output));
                Ok(())
            }
        }
    }

    /// `number` counts within the page's piece of a table, or within its other text.
    fn leave_out(&self, number: u64, reason: LeftOutAs, text: &str, output: &mut Output) {
        let line = LeftOutLine::new(number, reason, text.as_bytes());
        output.keep_left_out(line.within(&format!("page {}", self.page_number)));
    }

    fn skip_headings(&self, index: usize, row: &Row, output: &mut Output) {
        output.skip(1);
        self.leave_out(index as u64 + 1, LeftOutAs::Header, &row_text(row), output);
    }

    /// Takes the tables of the entries that have an `area` off the page.
    fn read_areas(&mut self, page: &mut Page, blocks: &mut Vec<String>, output: &mut Output) -> Result<()> {
        for (index, pick) in self.settings.options.picks.iter().enumerate() {
            let mut earlier = self.in_areas[index].take();
            let Some(area) = &pick.area else { continue };
            if !pick.covers(page.number) {
                continue;
            }
            let is_inside = |snippet: &layout::Snippet| area.0.contains(snippet.bounds.center());
            let Some(table) = layout::one_table(page.snippets.iter().filter(|it| is_inside(it)), &page.rules) else {
                continue;
            };
            let taken = match self.go_on(&mut earlier, &table, &[], output)? {
                Some(unfinished) => Some(Some(unfinished)),
                None => self.offer(&[index], &table, blocks, output)?,
            };
            if let Some(unfinished) = taken {
                self.in_areas[index] = unfinished;
                page.snippets.retain(|snippet| !is_inside(snippet));
            }
        }
        Ok(())
    }

    /// Adds `table` to the one from the page before, if it is more of that. Only one table is ever tried.
    fn go_on(
        &mut self,
        earlier: &mut Option<Unfinished>,
        table: &Table,
        between: &[&str],
        output: &mut Output,
    ) -> Result<Option<Unfinished>> {
        let Some(mut unfinished) = earlier.take() else { return Ok(None) };
        let Some(repeated) = unfinished.go_on(table, between) else { return Ok(None) };
        for (index, row) in table.rows.iter().enumerate().take(repeated) {
            self.skip_headings(index, row, output);
        }
        self.write(&unfinished, repeated, output).map(|()| Some(unfinished))
    }

    /// Gives a table a part of its own.
    fn begin_next(&mut self, table: Table, blocks: &mut Vec<String>, output: &mut Output) -> Result<Unfinished> {
        self.table_count += 1;
        let name = format!("table_{}", self.table_count);
        let header_rows = self.settings.options.header.rows;
        let rows = heading_rows(&table, header_rows);
        if header_rows.is_none()
            && !rows.is_empty()
            && !table.without_top(rows.start).shows_headings()
            && rows.len() == 1
        {
            output.notice(format!(
                "the first row of {name} was taken for its header; if it is data, set format.header = false"
            ));
        }
        self.parts.pop().map_or(Ok(()), |part| part.finish(output))?;
        self.parts.push(TablePart::new(self.settings, name));
        self.begin(0, table, rows, blocks, output)
    }

    /// Offers a table to the entries of `tables`, and returns `None` if none picks it. A table with its headings down
    /// the side never goes on to another page.
    fn offer(
        &mut self,
        entries: &[usize],
        table: &Table,
        blocks: &mut Vec<String>,
        output: &mut Output,
    ) -> Result<Option<Option<Unfinished>>> {
        let options = self.settings.options;
        let find = |&index: &usize| Some((index, options.picks[index].find(table, options.header.rows)?));
        let Some((index, found)) = entries.iter().find_map(find) else { return Ok(None) };
        let mut last = None;
        for (table, rows) in found {
            last = Some(self.begin(index, table, rows, blocks, output)?);
        }
        Ok(Some(if options.picks[index].vertical { None } else { last }))
    }

    fn pass_over(&mut self, table: &Table, blocks: &mut Vec<String>) {
        if self.passed_over.len() < DESCRIBED_MAX {
            let rows = heading_rows(table, None);
            let rows = &table.rows[rows.start..rows.end.max(rows.start + 1)];
            self.passed_over.insert(format!("{:?}", join_headings(rows, table.columns.len())));
        }
        blocks.push(rows_text(&table.rows));
    }

    /// `rows` are the headings, and what stands above them is text.
    fn begin(
        &mut self,
        part: usize,
        table: Table,
        rows: Range<usize>,
        blocks: &mut Vec<String>,
        output: &mut Output,
    ) -> Result<Unfinished> {
        blocks.extend((rows.start > 0).then(|| rows_text(&table.rows[..rows.start])));
        let name = |(index, heading): (usize, String)| match heading.trim_end_matches([':', ' ']) {
            "" => format!("column_{}", index + 1),
            heading => heading.to_owned(),
        };
        let names = join_headings(&table.rows[rows.clone()], table.columns.len()).into_iter().enumerate().map(name);
        let names = match &self.settings.options.header.names {
            None => names.collect(),
            Some(given) if given.len() == table.columns.len() => given.clone(),
            Some(given) => {
                let name = &self.parts[part].name;
                let count = table.columns.len();
                let wanted = given.len();
                let advice = "correct it, or pick the right table with format.tables";
                return Err(Error::file(format!(
                    "{name} has {count} columns, and format.names has {wanted}; {advice}"
                )));
            }
        };
        let unfinished = Unfinished::new(part, Headings { names, rows: rows.len() }, table, rows.end);
        self.write(&unfinished, rows.end, output).map(|()| unfinished)
    }

    /// Writes a table's latest piece from the row `start` on.
    fn write(&mut self, piece: &Unfinished, start: usize, output: &mut Output) -> Result<()> {
        let mut records = Vec::new();
        for (index, row) in piece.table.rows.iter().enumerate().skip(start) {
            if piece.is_repeat(row) {
                self.skip_headings(index, row, output);
            } else {
                records.push(row);
            }
        }
        self.parts[piece.part].push(output, &piece.headings, &records)
    }

    pub(super) fn finish(self, output: &mut Output) -> Result<()> {
        let missing: Vec<_> =
            self.parts.iter().filter(|part| !part.has_begun()).map(|part| format!("`{}`", part.name)).collect();
        if !missing.is_empty() {
            let others = match Vec::from_iter(self.passed_over).join(", ") {
                none if none.is_empty() => "no other table was seen".to_owned(),
                some => format!("other tables begin {some}"),
            };
            let problem = format!("no table fits {} of format.tables; {others}", missing.join(" or "));
            if missing.len() == self.parts.len() {
                return Err(Error::file(problem));
            }
            output.notice(problem);
        } else if self.parts.is_empty() {
            output.notice("no table was found; to read one that is there, give its columns or area in format.tables");
        }
        self.parts.into_iter().try_for_each(|part| part.finish(output))?;
        self.text.map_or(Ok(()), |text| text.finish(output))
    }
}

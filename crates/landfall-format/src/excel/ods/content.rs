//! Parses the member of an ods workbook that holds its sheets, one row at a time.

use std::{
    collections::HashSet,
    io::{BufReader, BufWriter, Read},
    iter, mem,
};

use calamine::{Dimensions, Sheet, SheetType, SheetVisible};
use landfall_core::{Error, Result};
use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};

use super::{
    BUFFER_BYTES, CellRun, Entry, RowRun,
    cell::{CellTag, repeats, unescaped},
};
use crate::{
    excel::{
        address::COLUMNS_MAX,
        gauge::Gauge,
        markup::push_entity,
        refusal::{Allowance, damaged, from_xml},
        value::Content,
        weight::STRING_BYTES,
    },
    spool::Spool,
};

const TABLE: &str = "table:table";
const ROW: &str = "table:table-row";
const CELL: &str = "table:table-cell";
const COVERED_CELL: &str = "table:covered-table-cell";
const COMMENT: &str = "office:annotation";
const ROW_REPEATS: &str = "table:number-rows-repeated";
/// Against `limits.expansion`, each copy of a cell counts as this much besides its text.
const CELL_BYTES: u64 = 32;
/// A row's text is copied a few times on its way to a batch.
const ROW_COPIES: u64 = 4;

/// Writes the rows to `spool`, and returns the sheets in their order.
pub(super) fn parse(
    content: &mut dyn Read,
    allowance: &Allowance,
    spool: &mut BufWriter<Spool>,
) -> Result<Vec<(Sheet, Entry)>> {
    let gauge = Gauge::new(allowance);
    let mut reader = Reader::from_reader(BufReader::with_capacity(BUFFER_BYTES, gauge.watch(content)));
    let mut parser = Parser { allowance, gauge: &gauge, spool, found: Found::default() };
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer).map_err(from_xml)?;
        gauge.end_event(&event);
        match event {
            Event::Start(tag) => parser.open(&tag, false)?,
            Event::Empty(tag) => {
                parser.open(&tag, true)?;
                parser.close(tag.name().0)?;
            }
            Event::End(tag) => parser.close(tag.name().0)?,
            Event::Text(text) if parser.wants_text() => parser.push_text(&text.xml10_content())?,
            Event::CData(text) if parser.wants_text() => parser.push_text(&text.xml10_content())?,
            Event::GeneralRef(entity) if parser.wants_text() => {
                push_entity(&entity, &mut parser.found.row.text)?;
                parser.make_room(0)?;
            }
            Event::Eof if parser.found.sheet.is_some() => return Err(damaged("it ends early")),
            Event::Eof => return Ok(parser.found.sheets),
            _ => {}
        }
    }
}

struct Parser<'a> {
    allowance: &'a Allowance,
    gauge: &'a Gauge,
    spool: &'a mut BufWriter<Spool>,
    found: Found,
}

#[derive(Default)]
struct Found {
    sheets: Vec<(Sheet, Entry)>,
    /// A sheet in one of these styles is hidden.
    hidden_styles: HashSet<String>,
    latest_style: Option<String>,
    sheet: Option<OpenSheet>,
    is_in_row: bool,
    row: RowRun,
    next_column: u32,
    cell: Option<OpenCell>,
    spooled_bytes: u64,
    expanded_bytes: u64,
}

struct OpenSheet {
    /// A table without a name is no sheet, but the stored answer of a link to another file.
    name: Option<String>,
    visible: SheetVisible,
    entry: Entry,
}

struct OpenCell {
    tag: CellTag,
    has_paragraph: bool,
    is_in_comment: bool,
}

impl Parser<'_> {
    fn open(&mut self, tag: &BytesStart<'_>, is_childless: bool) -> Result<()> {
        let found = &mut self.found;
        match tag.name().0 {
            TABLE if found.sheet.is_some() => return Err(damaged("it has a sheet inside a sheet")),
            _ if found.cell.is_some() => self.open_in_cell(tag)?,
            CELL | COVERED_CELL if found.is_in_row => {
                let tag = CellTag::read(tag, is_childless, &mut found.row.text)?;
                found.cell = Some(OpenCell { tag, has_paragraph: false, is_in_comment: false });
                self.make_room(0)?;
            }
            name if found.is_in_row => return Err(damaged(format_args!("a row has a {name} in place of a cell"))),
            ROW if found.sheet.is_some() => {
                let count = attribute(tag, ROW_REPEATS)?.map_or(Ok(1), |count| repeats(ROW_REPEATS, &count))?;
                found.row.rows = found.row.rows.end..found.row.rows.end.saturating_add(count);
                found.next_column = 0;
                found.is_in_row = true;
            }
            TABLE => {
                let style = attribute(tag, "table:style-name")?;
                let is_hidden = style.is_some_and(|style| found.hidden_styles.contains(&style));
                let visible = if is_hidden { SheetVisible::Hidden } else { SheetVisible::Visible };
                let entry = Entry { offset: found.spooled_bytes, ..Entry::default() };
                found.sheet = Some(OpenSheet { name: attribute(tag, "table:name")?, visible, entry });
                found.row.rows = 0..0;
                // The list of sheets is copied a few times.
                self.gauge.keep(4 * (size_of::<OpenSheet>() + tag.len()));
            }
            "style:style" => found.latest_style = attribute(tag, "style:name")?,
            "style:table-properties" if attribute(tag, "table:display")?.as_deref() == Some("false") => {
                self.gauge.keep(found.latest_style.as_ref().map_or(0, |style| STRING_BYTES + style.len()));
                found.hidden_styles.extend(found.latest_style.take());
            }
            _ => {}
        }
        Ok(())
    }

    fn open_in_cell(&mut self, tag: &BytesStart<'_>) -> Result<()> {
        let wants_text = self.wants_text();
        let Some(cell) = self.found.cell.as_mut() else { return Ok(()) };
        match tag.name().0 {
            CELL | COVERED_CELL | ROW => return Err(damaged("it has a cell inside a cell")),
            _ if !wants_text => {}
            COMMENT => cell.is_in_comment = true,
            "text:p" => {
                let is_further = mem::replace(&mut cell.has_paragraph, true);
                self.push_text(if is_further { "\n" } else { "" })?;
            }
            "text:line-break" => self.push_text("\n")?,
            "text:tab" => self.push_text("\t")?,
            "text:s" => {
                let count = attribute(tag, "text:c")?.map_or(Ok(1), |count| count.parse::<u32>()).map_err(damaged)?;
                self.make_room(count as usize)?;
                self.found.row.text.extend(iter::repeat_n(' ', count as usize));
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, name: &str) -> Result<()> {
        let found = &mut self.found;
        match name {
            CELL | COVERED_CELL => self.end_cell()?,
            COMMENT => found.cell.iter_mut().for_each(|cell| cell.is_in_comment = false),
            ROW => self.end_row()?,
            TABLE => {
                if let Some(OpenSheet { name: Some(name), visible, entry }) = found.sheet.take() {
                    found.sheets.push((Sheet { name, typ: SheetType::WorkSheet, visible }, entry));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn wants_text(&self) -> bool {
        self.found.cell.as_ref().is_some_and(|cell| cell.tag.is_in_paragraphs && !cell.is_in_comment)
    }

    fn push_text(&mut self, text: &str) -> Result<()> {
        self.make_room(text.len())?;
        self.found.row.text.push_str(text);
        Ok(())
    }

    /// Checks that the row's text may grow by `bytes`.
    fn make_room(&self, bytes: usize) -> Result<()> {
        self.allowance.hold((self.found.row.text.len() + bytes) as u64 * ROW_COPIES)
    }

    fn end_cell(&mut self) -> Result<()> {
        let Found { sheet, row, next_column, cell, expanded_bytes, .. } = &mut self.found;
        let (Some(sheet), Some(OpenCell { tag, .. })) = (sheet, cell.take()) else { return Ok(()) };
        let columns = *next_column..next_column.saturating_add(tag.repeats);
        *next_column = columns.end;
        if tag.rows_below > 0 || tag.columns_beside > 0 {
            let end = (row.rows.start.saturating_add(tag.rows_below), columns.start.saturating_add(tag.columns_beside));
            sheet.entry.merged.push(Dimensions::new((row.rows.start, columns.start), end));
            self.gauge.keep(2 * size_of::<Dimensions>());
        }
        let text_bytes = row.text.len() - row.cells.last().map_or(0, |last| last.end);
        let Some(content) = tag.content.filter(|content| text_bytes > 0 || *content == Content::Uncalculated) else {
            return Ok(());
        };
        if columns.end > COLUMNS_MAX || row.rows.end == u32::MAX {
            let name = sheet.name.as_deref().unwrap_or_default();
            let size = format!("{} rows or {COLUMNS_MAX} columns", u32::MAX - 1);
            return Err(Error::file(format!("sheet {name} has more than {size}; have it saved as CSV")));
        }
        let copies = row.rows.len() as u64 * columns.len() as u64;
        *expanded_bytes = expanded_bytes.saturating_add(copies.saturating_mul(CELL_BYTES + text_bytes as u64));
        row.cells.push(CellRun { columns, content, end: row.text.len() });
        self.allowance.check(*expanded_bytes)
    }

    fn end_row(&mut self) -> Result<()> {
        let Found { sheet, row, is_in_row, spooled_bytes, .. } = &mut self.found;
        *is_in_row = false;
        if let Some(sheet) = sheet
            && !row.cells.is_empty()
        {
            *spooled_bytes += row.write(self.spool).map_err(Error::from_read)?;
            sheet.entry.runs += 1;
            row.cells.clear();
            row.text.clear();
        }
        Ok(())
    }
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Result<Option<String>> {
    let found = tag.try_get_attribute(name).map_err(damaged)?;
    found.map(|found| unescaped(&found.value).map(String::from)).transpose()
}

//! Reads the tables of an HTML page as the sheets of a workbook.
//!
//! html5gum gives the tags and the text, `table` places the cells, and `cell` and `style` work out what each holds.
//! Then `verdict` tells an export from a page that a server sent in its place, and `page` makes sheets of the tables.

mod cell;
mod flow;
mod page;
mod style;
mod table;
mod verdict;

use std::{borrow::Cow, io::Read, mem};

use calamine::Dimensions;
use encoding_rs::Encoding;
use html5gum::{IoReader, StartTag, Token, Tokenizer, naive_next_state};
use landfall_core::{Error, Result};

use self::{
    flow::Flow,
    page::{Ending, ListedSheet},
    table::{OpenTable, Table},
};
pub(super) use self::{page::Page, style::Styles};
use super::{charset, sheet::HeldCell};
use crate::excel::gauge::Gauge;

/// The text of a table can be copied into each table around it, so their depth needs a bound.
const DEPTH_MAX: usize = 64;

/// The page's style sheets are added to `styles`. `is_1904` is the date system of the workbook that it is part of.
pub(super) fn parse(
    bytes: impl Read,
    encoding: &'static Encoding,
    styles: &mut Styles,
    is_1904: bool,
    gauge: &Gauge,
) -> Result<Page> {
    let mut parser = Parser {
        encoding,
        styles,
        page: Page { is_1904, ..Page::default() },
        open: Vec::new(),
        begun: 0,
        prose: Flow::default(),
        within: Within::default(),
        has_body: false,
        ends_rows: false,
    };
    let mut text = gauge.watch(charset::decoded(bytes, encoding));
    let mut tokens = tokenizer(&mut text);
    while let Some(token) = tokens.next() {
        let token = token.map_err(Error::from_read)?;
        gauge.end_token();
        gauge.keep(held_bytes(&token));
        match token {
            Token::StartTag(tag) => match naive_next_state(&tag.name) {
                // Browsers pay no heed to the slash of `<title/>`, but Excel does.
                Some(state) if !tag.self_closing => {
                    tokens.set_state(state);
                    parser.within.raw = Some(tag.name.to_vec());
                }
                _ => parser.start(&tag)?,
            },
            Token::EndTag(tag) => parser.end(&tag.name)?,
            Token::String(text) => parser.text(&text)?,
            // Excel hides its list of sheets from browsers in a comment.
            Token::Comment(text) if text.starts_with(b"[if") => {
                for token in tokenizer(&mut &text[..]).flatten() {
                    parser.describe_workbook(&token)?;
                }
            }
            Token::Error(error) if *error == html5gum::Error::EofInTag && !parser.open.is_empty() => {
                parser.page.ending = Ending::CutShort;
            }
            _ => {}
        }
    }
    parser.finish()
}

/// Returns about how much memory a token will take up. Any text may become a cell, and any spanning cell a merge.
fn held_bytes(token: &Token) -> usize {
    match token {
        Token::String(text) if text.trim_ascii().is_empty() => text.len(),
        Token::String(text) | Token::Comment(text) => size_of::<HeldCell>() + text.len(),
        Token::StartTag(tag) if tag.name == b"table" => 2 * size_of::<Table>(),
        Token::StartTag(tag) if tag.attributes.keys().any(|name| name.ends_with(b"span")) => size_of::<Dimensions>(),
        _ => 0,
    }
}

/// The tokenizer is large, and would be compiled again for each type of reader.
fn tokenizer(text: &mut dyn Read) -> Tokenizer<IoReader<&mut dyn Read>> {
    Tokenizer::new(IoReader::new(text))
}

fn attribute<'a>(tag: &'a StartTag<()>, name: &str) -> Option<Cow<'a, str>> {
    tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value))
}

/// The elements that are open, of those that change what text means.
#[derive(Default)]
struct Within {
    /// This open element's content is not markup, as with `style`.
    raw: Option<Vec<u8>>,
    /// This is the name of the latest element of Excel's own `<xml>`.
    office: Option<Vec<u8>>,
    link: bool,
    heading: bool,
    pre: bool,
    /// An `<option>` that is not selected is open.
    unseen: bool,
}

struct Parser<'a> {
    encoding: &'static Encoding,
    styles: &'a mut Styles,
    page: Page,
    /// The open tables are listed from the outermost in.
    open: Vec<OpenTable>,
    begun: usize,
    /// This is the latest line of text outside any cell.
    prose: Flow,
    within: Within,
    has_body: bool,
    /// The page writes `</tr>`, so a missing one means something.
    ends_rows: bool,
}

impl Parser<'_> {
    fn start(&mut self, tag: &StartTag<()>) -> Result<()> {
        let is_1904 = self.page.is_1904;
        match &tag.name[..] {
            b"table" => {
                if self.open.last().is_some_and(|table| table.cell.is_none()) {
                    self.end_table()?;
                }
                self.begin_table()?;
            }
            b"thead" | b"tbody" | b"tfoot" => self.table()?.0.begin_group(&tag.name, is_1904)?,
            b"tr" => self.table()?.0.begin_row(is_1904)?,
            b"td" | b"th" => {
                let (table, styles) = self.table()?;
                table.begin_cell(tag, styles, is_1904)?;
            }
            b"br" => self.flow().break_line(),
            b"a" => {
                self.within.link = attribute(tag, "href").is_some();
                self.page.has_links |= self.within.link;
            }
            b"option" => self.within.unseen = attribute(tag, "selected").is_none(),
            b"input" => match attribute(tag, "type").unwrap_or_default().to_ascii_lowercase().as_str() {
                "password" => self.page.asks_for_password = true,
                "hidden" | "checkbox" | "radio" => {}
                _ => self.page.has_controls = true,
            },
            b"button" => self.page.has_controls = true,
            b"frameset" => self.page.has_frames = true,
            b"html" | b"meta" | b"body" => {
                self.has_body |= tag.name != b"meta";
                let marks = ["urn:schemas-microsoft-com:office:excel", "excel.sheet", "application/vnd.ms-excel"];
                let mut values = tag.attributes.values().map(|value| String::from_utf8_lossy(value).to_lowercase());
                self.page.is_for_excel |= values.any(|value| marks.iter().any(|mark| value.contains(mark)));
            }
            name if name == b"xml" || name.starts_with(b"x:") => {
                self.describe_workbook(&Token::StartTag(tag.clone()))?
            }
            name => self.cross_edge(name, true),
        }
        Ok(())
    }

    fn end(&mut self, name: &[u8]) -> Result<()> {
        let is_1904 = self.page.is_1904;
        self.within.raw = None;
        match (name, self.open.last_mut()) {
            (b"table", _) => self.end_table()?,
            (b"thead" | b"tbody" | b"tfoot", Some(table)) => table.begin_group(b"", is_1904)?,
            (b"tr", Some(table)) => {
                self.ends_rows = true;
                table.end_row(is_1904)?;
            }
            (b"td" | b"th", Some(table)) => table.end_cell(is_1904)?,
            (b"body" | b"html", _) => self.end_tables()?,
            (b"br", _) => self.flow().break_line(),
            (b"a", _) => self.within.link = false,
            (b"option" | b"select", _) => self.within.unseen = false,
            (b"xml" | b"head", _) => self.within.office = None,
            _ => self.cross_edge(name, false),
        }
        Ok(())
    }

    /// Passes into or out of any other element.
    fn cross_edge(&mut self, name: &[u8], is_start: bool) {
        match name {
            [b'h', b'1'..=b'6'] => self.within.heading = is_start,
            b"pre" => self.within.pre = is_start,
            b"p" | b"div" | b"li" | b"dd" | b"dt" | b"hr" | b"caption" | b"center" | b"blockquote" => {}
            _ => return,
        }
        self.flow().end_block();
    }

    fn text(&mut self, bytes: &[u8]) -> Result<()> {
        match (self.within.raw.as_deref(), &self.within.office) {
            (Some(b"style"), _) => self.styles.add(&String::from_utf8_lossy(bytes)),
            (Some(b"title"), _) => self.page.headings.push(String::from_utf8_lossy(bytes).into_owned()),
            (Some(b"textarea" | b"xmp" | b"plaintext"), _) | (None, None) if !self.within.unseen => self.show(bytes)?,
            (None, Some(_)) => self.describe_sheet(bytes)?,
            _ => {}
        }
        Ok(())
    }

    fn show(&mut self, bytes: &[u8]) -> Result<()> {
        if self.within.heading {
            self.page.headings.push(String::from_utf8_lossy(bytes).into_owned());
        }
        let Some(cell) = self.open.last_mut().and_then(|table| table.cell.as_mut()) else {
            self.prose.push(&String::from_utf8_lossy(bytes));
            return Ok(());
        };
        let text = charset::checked(bytes, self.encoding)?;
        cell.has_plain_text |= !self.within.link && text.contains(char::is_alphanumeric);
        if self.within.pre {
            cell.flow.push_verbatim(text);
        } else {
            cell.flow.push(text);
        }
        Ok(())
    }

    /// Takes in a token of the `<xml>` in which Excel lists the sheets.
    fn describe_workbook(&mut self, token: &Token) -> Result<()> {
        match token {
            Token::StartTag(tag) if tag.name == b"xml" || self.within.office.is_some() => {
                self.within.office = Some(tag.name.to_vec());
                match (&tag.name[..], self.page.sheets.last_mut()) {
                    (b"x:excelworksheet", _) => self.page.sheets.push(ListedSheet::default()),
                    (b"x:worksheetsource", Some(sheet)) => {
                        sheet.source = attribute(tag, "href").unwrap_or_default().into()
                    }
                    (b"x:date1904", _) => self.page.is_1904 = true,
                    _ => {}
                }
            }
            Token::String(text) => self.describe_sheet(text)?,
            Token::EndTag(tag) if tag.name == b"xml" => self.within.office = None,
            _ => {}
        }
        Ok(())
    }

    fn describe_sheet(&mut self, bytes: &[u8]) -> Result<()> {
        match (self.within.office.as_deref(), self.page.sheets.last_mut()) {
            // The names of ranges come later, in elements of the same name.
            (Some(b"x:name"), Some(sheet)) if sheet.name.is_empty() => {
                charset::checked(bytes, self.encoding)?.trim().clone_into(&mut sheet.name);
            }
            (Some(b"x:visible"), Some(sheet)) => sheet.is_hidden |= bytes.trim_ascii().ends_with(b"Hidden"),
            _ => {}
        }
        Ok(())
    }

    /// Returns where text goes at this point.
    fn flow(&mut self) -> &mut Flow {
        self.open.last_mut().and_then(|table| table.cell.as_mut()).map_or(&mut self.prose, |cell| &mut cell.flow)
    }

    /// Returns the table to which a row or a cell belongs. A table is begun for those that stand outside any, so that
    /// they are not lost.
    fn table(&mut self) -> Result<(&mut OpenTable, &Styles)> {
        if self.open.is_empty() {
            self.begin_table()?;
        }
        // Whatever the cell before left open ends with it.
        self.within = Within::default();
        let innermost = self.open.len() - 1;
        if self.open[innermost].table.rows == 0 {
            self.end_prose(self.open[innermost].table.order);
        }
        Ok((&mut self.open[innermost], self.styles))
    }

    fn begin_table(&mut self) -> Result<()> {
        if self.open.len() == DEPTH_MAX {
            return Err(Error::file(format!(
                "its tables are nested over {DEPTH_MAX} deep; have it saved as xlsx or CSV"
            )));
        }
        self.end_prose(self.begun);
        self.open.push(OpenTable::new(self.begun));
        self.begun += 1;
        Ok(())
    }

    /// A table within a cell is one of its own if it looks like records, and otherwise is the text of that cell.
    fn end_table(&mut self) -> Result<()> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        let table = open.finish(self.page.is_1904)?;
        if let Some(outer) = self.open.last_mut() {
            let Table { shape, cells, has_inner, .. } = &table;
            let is_headed = shape.header.is_some() && shape.width >= 2;
            if *has_inner || shape.is_grid() || is_headed || (cells.list.len() >= 2 && outer.is_frame()) {
                outer.table.has_inner = true;
            } else if let Some(cell) = &mut outer.cell {
                cell.has_plain_text = true;
                table.lines().for_each(|line| {
                    cell.flow.end_block();
                    cell.flow.push_verbatim(&line);
                    cell.flow.end_block();
                });
                return Ok(());
            }
        }
        if table.has_inner && !table.shape.is_grid() {
            self.page.prose.extend(table.lines().map(|line| (table.order, line)));
        } else {
            self.page.tables.push(table);
        }
        Ok(())
    }

    fn end_tables(&mut self) -> Result<()> {
        while !self.open.is_empty() {
            self.end_table()?;
        }
        Ok(())
    }

    /// Keeps the text that stands before the table with this place in the order.
    fn end_prose(&mut self, order: usize) {
        let prose = mem::take(&mut self.prose);
        let lines = prose.trimmed().lines().map(str::trim).filter(|line| !line.is_empty());
        self.page.prose.extend(lines.map(|line| (order, line.to_owned())));
    }

    fn finish(mut self) -> Result<Page> {
        if let Some(table) = self.open.last()
            && self.ends_rows
            && self.page.ending == Ending::Whole
        {
            self.page.ending = if table.is_in_row() || self.has_body { Ending::CutShort } else { Ending::Unclosed };
        }
        self.end_tables()?;
        self.end_prose(self.begun);
        self.page.tables.sort_by_key(|table| table.order);
        self.page.prose.sort_by_key(|(order, _)| *order);
        Ok(self.page)
    }
}

//! Reads Excel 2003 XML, which is also called SpreadsheetML.

use std::{
    collections::{BTreeMap, HashMap},
    io::{BufReader, Read},
    mem,
};

use calamine::DataRef;
use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use encoding_rs::Encoding;
use landfall_core::Result;
use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_xml_entity,
    events::{BytesRef, BytesStart, Event},
};

use super::{Book, Cells, charset};
use crate::excel::{
    address::Address,
    formats::Meaning,
    gauge::Gauge,
    refusal::{damaged, from_xml},
    value::{Content, Value},
};

/// A style or a sheet takes about this much in the map that holds it.
const ENTRY_BYTES: usize = 128;

pub(super) fn read(bytes: impl Read, encoding: &'static Encoding, gauge: &Gauge, book: &mut Book) -> Result<()> {
    let mut reader = Reader::from_reader(BufReader::new(gauge.watch(charset::decoded(bytes, encoding))));
    reader.config_mut().expand_empty_elements = true;
    let mut parser = Parser::default();
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer).map_err(|error| match error {
            quick_xml::Error::Encoding(_) => charset::misfit(encoding),
            other => from_xml(other),
        })?;
        gauge.end_event(&event);
        let held_before = parser.held_bytes();
        match event {
            Event::Start(tag) => parser.open(&tag)?,
            Event::End(_) => parser.close(encoding, book)?,
            Event::Text(text) if parser.wants_text() => parser.text.push_str(&text.xml10_content()),
            Event::CData(text) if parser.wants_text() => parser.text.push_str(&text.xml10_content()),
            Event::GeneralRef(entity) if parser.wants_text() => push_entity(&entity, &mut parser.text)?,
            Event::Eof if parser.path.is_empty() => return Ok(()),
            Event::Eof => return Err(damaged("it ends early")),
            _ => {}
        }
        gauge.release(held_before);
        gauge.keep(parser.held_bytes());
    }
}

/// The elements that matter. One of the same name in another place is `Other`, as the `Data` of a comment is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Element {
    Style,
    Worksheet,
    Table,
    Row,
    Cell,
    /// The data includes the elements of rich text within it.
    Data,
    Options,
    Visible,
    Other,
}

#[derive(Default)]
struct Parser {
    path: Vec<Element>,
    /// The number formats are keyed by the id of their style.
    formats: HashMap<String, Meaning>,
    style: String,
    is_1904: bool,
    sheet: OpenSheet,
    cell: Option<OpenCell>,
    text: String,
    /// The sheets that have ended take this much memory.
    ended_bytes: usize,
}

#[derive(Default)]
struct OpenSheet {
    name: String,
    is_hidden: bool,
    cells: Cells,
    /// The style of each run of columns is keyed by the run's first column.
    column_styles: BTreeMap<u32, Option<String>>,
    next_styled: u32,
    row: u32,
    row_style: Option<String>,
    next_row: u32,
    next_column: u32,
}

struct OpenCell {
    at: Address,
    style: Option<String>,
    has_formula: bool,
    /// This is the `ss:Type` of the cell's data, once that has been read.
    kind: Option<String>,
}

impl Parser {
    fn held_bytes(&self) -> usize {
        let styles = self.formats.len() + self.sheet.column_styles.len();
        self.ended_bytes + self.sheet.cells.held_bytes() + 2 * self.text.len() + styles * ENTRY_BYTES
    }

    fn wants_text(&self) -> bool {
        matches!(self.path.last(), Some(Element::Data | Element::Visible))
    }

    fn open(&mut self, tag: &BytesStart<'_>) -> Result<()> {
        let sheet = &mut self.sheet;
        let element = match (self.path.last(), tag.local_name().as_ref()) {
            (Some(Element::Data), _) => Element::Data,
            (_, "Date1904") => {
                self.is_1904 = true;
                Element::Other
            }
            (_, "Style") => {
                self.style = attribute(tag, "ID")?.unwrap_or_default();
                let inherited = attribute(tag, "Parent")?.and_then(|parent| self.formats.get(&parent).cloned());
                self.formats.insert(self.style.clone(), inherited.unwrap_or_default());
                Element::Style
            }
            (Some(Element::Style), "NumberFormat") => {
                let format = attribute(tag, "Format")?;
                self.formats.extend(format.map(|format| (self.style.clone(), Meaning::of(&format))));
                Element::Other
            }
            (_, "Worksheet") => {
                *sheet = OpenSheet { name: attribute(tag, "Name")?.unwrap_or_default(), ..OpenSheet::default() };
                Element::Worksheet
            }
            (Some(Element::Worksheet), "Table") => Element::Table,
            (Some(Element::Worksheet), "WorksheetOptions") => Element::Options,
            (Some(Element::Options), "Visible") => Element::Visible,
            (Some(Element::Table), "Column") => {
                let first = advance(&mut sheet.next_styled, tag, count(tag, "Span")?)?;
                sheet.column_styles.extend([(first, attribute(tag, "StyleID")?), (sheet.next_styled, None)]);
                Element::Other
            }
            (Some(Element::Table), "Row") => {
                sheet.row = advance(&mut sheet.next_row, tag, count(tag, "Span")?)?;
                sheet.row_style = attribute(tag, "StyleID")?;
                sheet.next_column = 0;
                Element::Row
            }
            (Some(Element::Row), "Cell") => {
                let beside = count(tag, "MergeAcross")?;
                let at = Address { row: sheet.row, column: advance(&mut sheet.next_column, tag, beside)? };
                sheet.cells.merge(at, count(tag, "MergeDown")?, beside);
                let has_formula = attribute(tag, "Formula")?.is_some();
                self.cell = Some(OpenCell { at, style: attribute(tag, "StyleID")?, has_formula, kind: None });
                Element::Cell
            }
            (Some(Element::Cell), "Data") => {
                if let Some(cell) = &mut self.cell {
                    cell.kind = Some(attribute(tag, "Type")?.unwrap_or_default());
                }
                Element::Data
            }
            (Some(Element::Worksheet | Element::Table | Element::Row | Element::Cell), "Row" | "Cell") => {
                return Err(damaged(format_args!("a {} is out of place", tag.name().0)));
            }
            _ => Element::Other,
        };
        self.path.push(element);
        Ok(())
    }

    fn close(&mut self, encoding: &'static Encoding, book: &mut Book) -> Result<()> {
        match self.path.pop() {
            Some(Element::Cell) => {
                charset::checked(self.text.as_bytes(), encoding)?;
                self.end_cell()?;
                self.text.clear();
            }
            Some(Element::Visible) => self.sheet.is_hidden = mem::take(&mut self.text).contains("Hidden"),
            Some(Element::Worksheet) => {
                let sheet = mem::take(&mut self.sheet);
                self.ended_bytes += sheet.cells.held_bytes() + 2 * ENTRY_BYTES;
                book.add(book.name_for(&sheet.name), sheet.is_hidden, sheet.cells);
            }
            _ => {}
        }
        Ok(())
    }

    fn end_cell(&mut self) -> Result<()> {
        let Some(OpenCell { at, style, has_formula, kind }) = self.cell.take() else { return Ok(()) };
        let OpenSheet { cells, column_styles, row_style, .. } = &mut self.sheet;
        let of_column = || column_styles.range(..=at.column).next_back()?.1.as_ref();
        let style = style.as_ref().or(row_style.as_ref()).or_else(of_column);
        let format = style.and_then(|style| self.formats.get(style)).unwrap_or(&Meaning::Plain);
        let text = self.text.trim();
        let value = match kind.as_deref() {
            None if has_formula => Value::Parsed(&DataRef::Empty),
            None => return Ok(()),
            Some("String") => Value::Written(Content::Text, &self.text),
            Some("Number") => return cells.push_number(at, text, format, self.is_1904),
            Some("DateTime") => match serial(text, format) {
                Some(days) if *format == Meaning::Length => {
                    return cells.push_number(at, &days.to_string(), format, false);
                }
                Some(days) => return cells.push_number(at, &days.to_string(), &Meaning::Date, false),
                None => Value::Written(Content::Date, shortened(text)),
            },
            Some("Boolean") if matches!(text, "1" | "true") => Value::Written(Content::Boolean, "true"),
            Some("Boolean") if matches!(text, "0" | "false") => Value::Written(Content::Boolean, "false"),
            Some("Error") => Value::Written(Content::Error, text),
            Some(_) => Value::Written(Content::Untyped, text),
        };
        cells.push(at, value)
    }
}

/// Converts a time of day or a length of time to a count of days. Excel writes these as dates from 1899-12-31 on.
fn serial(iso: &str, format: &Meaning) -> Option<f64> {
    if !iso.starts_with("1899-12-31") && *format != Meaning::Length {
        return None;
    }
    let moment: NaiveDateTime = iso.parse().ok()?;
    let epoch = NaiveDate::from_ymd_opt(1899, 12, 31)?.and_time(NaiveTime::MIN);
    let days = (moment - epoch).num_milliseconds() as f64 / 86_400_000.0;
    // Excel counts a 29th of February in 1900.
    Some(if days < 60.0 { days } else { days + 1.0 })
}

/// Returns a moment as the other kinds of workbook give it, with no fraction or time that is zero.
fn shortened(iso: &str) -> &str {
    let iso = iso.strip_suffix(".000").unwrap_or(iso);
    iso.strip_suffix("T00:00:00").unwrap_or(iso)
}

/// Returns the place of a row, column or cell: its `ss:Index`, or else `next`, which moves past it and `more` others.
fn advance(next: &mut u32, tag: &BytesStart<'_>, more: u32) -> Result<u32> {
    let place = count(tag, "Index")?.checked_sub(1).unwrap_or(*next);
    *next = place.saturating_add(more).saturating_add(1);
    Ok(place)
}

/// Reads a count from an attribute. A missing attribute gives 0.
fn count(tag: &BytesStart<'_>, name: &str) -> Result<u32> {
    let Some(count) = attribute(tag, name)? else { return Ok(0) };
    count.trim().parse().map_err(|_| damaged(format_args!("ss:{name} is not a count")))
}

/// Programs give the namespace any prefix, or none.
fn attribute(tag: &BytesStart<'_>, name: &str) -> Result<Option<String>> {
    for found in tag.attributes().with_checks(false) {
        let found = found.map_err(damaged)?;
        if found.key.local_name().as_ref() == name {
            return Ok(Some(found.normalized_value(XmlVersion::Implicit1_0).map_err(damaged)?.into_owned()));
        }
    }
    Ok(None)
}

pub(in crate::excel) fn push_entity(entity: &BytesRef<'_>, text: &mut String) -> Result<()> {
    match (entity.resolve_char_ref().map_err(damaged)?, resolve_xml_entity(entity)) {
        (Some(letter), _) => text.push(letter),
        (None, Some(replacement)) => text.push_str(replacement),
        (None, None) => return Err(damaged(format_args!("the entity &{}; is not defined", &**entity))),
    }
    Ok(())
}

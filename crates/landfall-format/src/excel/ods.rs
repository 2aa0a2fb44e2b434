//! Opens an ods workbook, with its empty rows and columns taken out.
//!
//! The pass that finds them also finds what calamine does not tell: merged cells, formulas without a result, and how
//! much memory the rest will take. A few bytes can repeat a cell a billion times, and calamine writes every one out.

use std::{
    collections::{BTreeSet, HashMap},
    io::{BufRead, BufReader, BufWriter, Read, Write},
    path::Path,
};

use calamine::{Dimensions, Ods, OdsError, Reader as _};
use landfall_core::{Error, Result};
use quick_xml::{
    Reader, Writer, XmlVersion,
    events::{BytesStart, Event},
};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{
    address::{Address, COLUMNS_MAX},
    digits,
    grid::{self, Outline},
    refusal::{Allowance, damaged, encrypted, not_a_workbook, too_large},
    workbook::Spooled,
};
use crate::spool::Spool;

const CONTENT: &str = "content.xml";
const MANIFEST: &str = "META-INF/manifest.xml";
const TABLE: &str = "table:table";
const ROW: &str = "table:table-row";
const CELL: &str = "table:table-cell";
const COVERED_CELL: &str = "table:covered-table-cell";
const ROW_REPEATS: &str = "table:number-rows-repeated";
const CELL_REPEATS: &str = "table:number-columns-repeated";
/// calamine drops any further rows.
const ROWS_MAX: usize = 1 << 20;

/// The outlines of sheets, keyed by their names.
type Outlines = HashMap<String, Outline>;

pub(super) fn open(
    mut archive: ZipArchive<Spooled>,
    allowance: Allowance,
    spool_dir: &Path,
) -> Result<(Ods<Spooled>, Outlines)> {
    let mut manifest = Vec::new();
    archive.by_name(MANIFEST).map_err(damaged)?.take(1 << 20).read_to_end(&mut manifest).map_err(damaged)?;
    if memchr::memmem::find(&manifest, b":encryption-data").is_some() {
        return Err(encrypted());
    }
    let outlines = outline(BufReader::new(archive.by_name(CONTENT).map_err(damaged)?), allowance)?;

    let mut copy = ZipWriter::new(Spool::new(spool_dir));
    for name in ["mimetype", MANIFEST] {
        copy.raw_copy_file(archive.by_name(name).map_err(damaged)?).map_err(Error::transient)?;
    }
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    copy.start_file(CONTENT, stored).map_err(Error::transient)?;
    pack(BufReader::new(archive.by_name(CONTENT).map_err(damaged)?), &outlines, BufWriter::new(&mut copy))?;
    let mut copy = copy.finish().map_err(Error::transient)?;
    copy.restart()?;

    let book = Ods::new(BufReader::new(copy)).map_err(|error| match error {
        OdsError::InvalidMime(_) => not_a_workbook("an OpenDocument file"),
        OdsError::CellLimitExceeded { .. } => too_large(),
        other => damaged(other),
    });
    Ok((book?, outlines))
}

/// The rows and columns that the latest tags stand for, each up to but not including its end.
#[derive(Clone, Copy, Default)]
struct Place {
    top: u32,
    bottom: u32,
    left: u32,
    right: u32,
}

impl Place {
    fn advance(&mut self, tag: &BytesStart<'_>) -> Result<()> {
        let repeats = |name| match attribute(tag, name).map(|count| count.parse()) {
            None => Ok(1),
            Some(Ok(count @ 1..)) => Ok(count),
            Some(_) => Err(damaged(format_args!("{name} is not a count"))),
        };
        match tag.name().0 {
            TABLE => *self = Self::default(),
            ROW => {
                self.top = self.bottom;
                self.right = 0;
                self.bottom = self.top.saturating_add(repeats(ROW_REPEATS)?);
            }
            CELL | COVERED_CELL => {
                self.left = self.right;
                self.right = self.left.saturating_add(repeats(CELL_REPEATS)?);
            }
            _ => {}
        }
        Ok(())
    }
}

/// The outline of a sheet so far.
#[derive(Default)]
struct Scan {
    name: String,
    outline: Outline,
    columns: BTreeSet<u32>,
}

impl Scan {
    /// Returns how many cells the tag stands for, or 0 if it holds nothing.
    fn add_cell(&mut self, tag: &BytesStart<'_>, is_childless: bool, at: Place) -> Result<u64> {
        let start = (at.top, at.left);
        let outline = &mut self.outline;
        let beyond = |name| count(tag, name).saturating_sub(1);
        let end = (
            at.top.saturating_add(beyond("table:number-rows-spanned")),
            at.left.saturating_add(beyond("table:number-columns-spanned")),
        );
        if end != start {
            outline.merged.push(Dimensions::new(start, end));
        }
        if !tag.attributes().with_checks(false).flatten().any(|found| found.key.0.starts_with("office:")) {
            if attribute(tag, "table:formula").is_none() {
                return Ok(0);
            }
            // A formula whose result is empty text has no value either, but it has a paragraph.
            outline.uncalculated.extend(is_childless.then_some(Address::from(start)));
        }
        let is_new_row = outline.rows.last().is_none_or(|last| *last < at.top);
        if at.right > COLUMNS_MAX || (is_new_row && outline.rows.len() + (at.top..at.bottom).len() > ROWS_MAX) {
            let size = format!("{ROWS_MAX} rows or {COLUMNS_MAX} columns");
            return Err(Error::file(format!("sheet {} has more than {size}; have it saved as CSV", self.name)));
        }
        if is_new_row {
            outline.rows.extend(at.top..at.bottom);
        }
        self.columns.extend(at.left..at.right);
        Ok(u64::from(at.bottom - at.top) * u64::from(at.right - at.left))
    }

    fn grid_bytes(&self) -> u64 {
        self.outline.rows.len() as u64 * self.columns.len() as u64 * grid::CELL_BYTES
    }
}

fn outline(content: impl BufRead, allowance: Allowance) -> Result<Outlines> {
    let mut reader = Reader::from_reader(content);
    let mut buffer = Vec::new();
    let mut outlines = Outlines::new();
    let mut sheet = None::<Scan>;
    let mut at = Place::default();
    // These count the grids of the finished sheets, the text of all values, and the cells that the open tag stands for.
    let mut grid_bytes = 0;
    let mut text_bytes = 0u64;
    let mut copies = 0;
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer).map_err(damaged)?;
        let mut bytes = 0;
        let is_childless = matches!(event, Event::Empty(_));
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                at.advance(tag)?;
                match (tag.name().0, &mut sheet) {
                    (TABLE, Some(_)) => return Err(damaged("it has a sheet inside a sheet")),
                    (TABLE, None) if !is_childless => sheet = Some(Scan { name: name_of(tag), ..Scan::default() }),
                    (CELL | COVERED_CELL, Some(scan)) => {
                        copies = scan.add_cell(tag, is_childless, at)?;
                        bytes = tag.len() as u64;
                    }
                    ("text:s", _) => bytes = count(tag, "text:c").into(),
                    _ => {}
                }
            }
            Event::End(tag) if tag.name().0 == ROW => copies = 0,
            Event::End(tag) if tag.name().0 == TABLE => {
                let scan = sheet.take().unwrap_or_default();
                grid_bytes += scan.grid_bytes();
                outlines.insert(scan.name, Outline { columns: Vec::from_iter(scan.columns), ..scan.outline });
            }
            Event::Eof => return Ok(outlines),
            other => bytes = other.len() as u64,
        }
        text_bytes = text_bytes.saturating_add(bytes.saturating_mul(copies));
        allowance.check(text_bytes.max(grid_bytes + sheet.as_ref().map_or(0, Scan::grid_bytes)))?;
    }
}

/// Copies the content less the rows and columns that are not in the outlines.
fn pack(content: impl BufRead, outlines: &Outlines, copy: impl Write) -> Result<()> {
    let mut reader = Reader::from_reader(content);
    let mut writer = Writer::new(copy);
    let mut buffer = Vec::new();
    let mut dropped = Vec::new();
    let nothing = Outline::default();
    let mut outline = &nothing;
    let mut at = Place::default();
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer).map_err(damaged)?;
        if let Event::Start(tag) | Event::Empty(tag) = &event {
            at.advance(tag)?;
            let among = |used: &[u32], start, end| grid::rank(used, end) - grid::rank(used, start);
            // If the tag covers something unused, it is empty, and gives way to this many empty cells.
            let remainder = match tag.name().0 {
                TABLE => {
                    outline = outlines.get(&name_of(tag)).unwrap_or(&nothing);
                    None
                }
                ROW => (among(&outline.rows, at.top, at.bottom) < (at.top..at.bottom).len()).then_some(0),
                CELL | COVERED_CELL => {
                    Some(among(&outline.columns, at.left, at.right)).filter(|used| *used < (at.left..at.right).len())
                }
                _ => None,
            };
            if let Some(cells) = remainder {
                if matches!(event, Event::Start(_)) {
                    dropped.clear();
                    reader.read_to_end_into(tag.name(), &mut dropped).map_err(damaged)?;
                }
                if cells > 0 {
                    write!(writer.get_mut(), r#"<{CELL} {CELL_REPEATS}="{cells}"/>"#).map_err(Error::transient)?;
                }
                continue;
            }
        }
        let amended = match &event {
            Event::Eof => return writer.get_mut().flush().map_err(Error::transient),
            Event::Start(tag) => digits::mark_ods_cell(tag).map(Event::Start),
            Event::Empty(tag) => digits::mark_ods_cell(tag).map(Event::Empty),
            _ => None,
        };
        writer.write_event(amended.unwrap_or(event)).map_err(Error::transient)?;
    }
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Option<String> {
    Some(tag.try_get_attribute(name).ok()??.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
}

fn name_of(table: &BytesStart<'_>) -> String {
    attribute(table, "table:name").unwrap_or_default()
}

fn count(tag: &BytesStart<'_>, name: &str) -> u32 {
    attribute(tag, name).and_then(|count| count.parse().ok()).unwrap_or(1)
}

//! Opens an xls workbook, with its empty rows and columns taken out.

mod grid;
mod weight;

use std::{
    collections::{BTreeSet, HashMap},
    io::{self, BufReader, Read, Seek, Write},
    iter,
    ops::RangeInclusive,
    path::Path,
};

use calamine::{Reader, Xls, XlsError, XlsOptions};
use cfb::CompoundFile;
use landfall_core::{Error, Result};

pub(super) use self::grid::Outline;
use self::weight::Weight;
use super::{
    built_in::Restyler,
    refusal::{Allowance, damaged, encrypted, not_a_workbook, too_large},
    workbook::Spooled,
};
use crate::spool::Spool;

const BEGIN: u16 = 0x0809;
const END: u16 = 0x000A;
const PASSWORD: u16 = 0x002F;
const SHEET: u16 = 0x0085;
const FORMAT: u16 = 0x041E;
const STYLE: u16 = 0x00E0;
/// This kind of record holds numbers side by side, and ends with the last one's column.
const NUMBER_RUN: u16 = 0x00BD;
const FORMULA: u16 = 0x0006;
const SHARED_TEXT: u16 = 0x00FD;
/// These kinds of record hold a value. Each begins with its row and its column.
const CELLS: [u16; 8] = [FORMULA, NUMBER_RUN, 0x00D6, SHARED_TEXT, 0x0203, 0x0204, 0x0205, 0x027E];

struct Record<'a> {
    kind: u16,
    /// The record's data starts at this offset in the stream.
    start: usize,
    data: &'a [u8],
}

impl Record<'_> {
    /// Returns the record's row and columns, if it holds values.
    fn cells(&self) -> Option<(u32, RangeInclusive<u32>)> {
        let data = Some(self.data).filter(|data| CELLS.contains(&self.kind) && data.len() >= 6)?;
        let first = u32::from(word(data, 2)?);
        let count = if self.kind == NUMBER_RUN { (data.len() as u32 / 6 - 1).max(1) } else { 1 };
        Some((word(data, 0)?.into(), first..=first + count - 1))
    }
}

/// Opens an xls workbook. The outlines are keyed by the names of their sheets.
pub(super) fn open(
    spool: Spooled,
    allowance: &Allowance,
    spool_dir: &Path,
) -> Result<(Xls<Spooled>, HashMap<String, Outline>)> {
    let stream = read_stream(spool, allowance)?;
    let mut weight = Weight::of_head(&stream);
    allowance.hold(weight.bytes())?;
    let mut packed = stream.clone();
    let mut outlines = Vec::new();
    let mut restyler = Restyler::default();
    for record in records(&stream, 0) {
        match (record.kind, record.data.first_chunk()) {
            // calamine would read the oldest kind of encryption as if there were none.
            (PASSWORD, _) => return Err(encrypted()),
            (FORMAT, _) => restyler.define(record.data),
            (STYLE, _) => _ = restyler.amend(&mut packed[record.start..][..record.data.len()]),
            (SHEET, Some(start)) => {
                let start = u32::from_le_bytes(*start) as usize;
                let outline = pack(&stream, start, &mut packed);
                weight.add_sheet(records(&stream, start), &outline);
                allowance.hold(weight.bytes())?;
                outlines.push(outline);
            }
            _ => {}
        }
    }
    let copy = contain(&packed, spool_dir).map_err(Error::transient)?;
    drop((stream, packed, weight));
    let mut options = XlsOptions::default();
    options.max_cells = usize::try_from(allowance.expanded_bytes / grid::CELL_BYTES).unwrap_or(usize::MAX);
    let book = Xls::new_with_options(copy, options).map_err(|error| match error {
        XlsError::CellLimitExceeded { .. } => too_large(),
        other => damaged(other),
    })?;
    let outlines = book.sheet_names().into_iter().zip(outlines).collect();
    Ok((book, outlines))
}

/// An xls workbook is one stream of a container, and so is an encrypted xlsx or xlsb.
fn read_stream(spool: Spooled, allowance: &Allowance) -> Result<Vec<u8>> {
    let mut container = CompoundFile::open(spool).map_err(damaged)?;
    let Some(name) = ["Workbook", "Book"].into_iter().find(|name| container.is_stream(name)) else {
        return Err(if container.exists("EncryptedPackage") { encrypted() } else { not_a_workbook("an Office file") });
    };
    let mut stream = container.open_stream(name).map_err(damaged)?;
    // The stream is held together with its packed copy.
    allowance.hold(stream.len().saturating_mul(2))?;
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).map_err(damaged)?;
    if (bytes.len() as u64) < stream.len() { Err(damaged("it ends early")) } else { Ok(bytes) }
}

fn contain(stream: &[u8], spool_dir: &Path) -> io::Result<Spooled> {
    let mut container = CompoundFile::create(Spool::new(spool_dir))?;
    let mut member = container.create_stream("Workbook")?;
    member.write_all(stream)?;
    member.flush()?;
    drop(member);
    container.flush()?;
    let mut copy = container.into_inner();
    copy.rewind().map(|()| BufReader::new(copy))
}

/// Renumbers the cells of the sheet at `start`, in a copy of the stream.
fn pack(stream: &[u8], start: usize, packed: &mut [u8]) -> Outline {
    let mut rows = BTreeSet::new();
    let mut columns = BTreeSet::new();
    for (row, span) in records(stream, start).filter_map(|record| record.cells()) {
        rows.insert(row);
        columns.extend(span);
    }
    let outline = Outline { rows: Vec::from_iter(rows), columns: Vec::from_iter(columns) };
    for record in records(stream, start) {
        let Some((row, span)) = record.cells() else { continue };
        let mut renumber = |offset: usize, used: &[u32], index: u32| {
            packed[record.start + offset..][..2].copy_from_slice(&(grid::rank(used, index) as u16).to_le_bytes());
        };
        renumber(0, &outline.rows, row);
        renumber(2, &outline.columns, *span.start());
        if record.kind == NUMBER_RUN {
            renumber(record.data.len() - 2, &outline.columns, *span.end());
        }
    }
    outline
}

/// Returns the records of the workbook's head or of one sheet, without those of the charts in it.
fn records(stream: &[u8], mut at: usize) -> impl Iterator<Item = Record<'_>> {
    let mut depth = 0;
    iter::from_fn(move || {
        loop {
            let kind = word(stream, at)?;
            let length = usize::from(word(stream, at + 2)?);
            let start = at + 4;
            let data = stream.get(start..start + length)?;
            at = start + length;
            match kind {
                BEGIN => depth += 1,
                END if depth <= 1 => return None,
                END => depth -= 1,
                _ if depth <= 1 => return Some(Record { kind, start, data }),
                _ => {}
            }
        }
    })
}

fn word(bytes: &[u8], at: usize) -> Option<u16> {
    bytes.get(at..)?.first_chunk().copied().map(u16::from_le_bytes)
}

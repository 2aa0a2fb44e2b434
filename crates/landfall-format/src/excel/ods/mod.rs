//! Reads an ods workbook as a stream.
//!
//! A few bytes can repeat a cell a billion times, and calamine would hold every copy. Here `content` parses the
//! workbook once into a spool, in which a repeated row or cell stays one entry, and sheets are read from that.

mod cell;
mod content;

use std::{
    collections::HashMap,
    io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::Path,
};

use calamine::{Dimensions, Sheet};
use landfall_core::{Error, Result};
use zip::ZipArchive;

use super::{
    address::Address,
    refusal::{Allowance, damaged, encrypted, not_a_workbook},
    value::{Content, Value},
    workbook::Spooled,
};
use crate::spool::{Spool, read_numbers, write_numbers};

const MEDIA_TYPE: &[u8] = b"application/vnd.oasis.opendocument.spreadsheet";
const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Book {
    pub(super) sheets: Vec<Sheet>,
    /// The entries are keyed by the name of their sheet.
    entries: HashMap<String, Entry>,
    spool: Spooled,
}

/// Where a sheet's rows are in the spool, and its merged cells.
#[derive(Default)]
struct Entry {
    offset: u64,
    runs: u64,
    merged: Vec<Dimensions>,
}

impl Book {
    pub(super) fn open(mut archive: ZipArchive<Spooled>, allowance: &Allowance, spool_dir: &Path) -> Result<Self> {
        let mut head = |name| {
            let mut bytes = Vec::new();
            archive.by_name(name).map_err(damaged)?.take(1 << 20).read_to_end(&mut bytes).map_err(damaged)?;
            Ok::<_, Error>(bytes)
        };
        if memchr::memmem::find(&head("META-INF/manifest.xml")?, b":encryption-data").is_some() {
            return Err(encrypted());
        } else if !head("mimetype")?.starts_with(MEDIA_TYPE) {
            return Err(not_a_workbook("an OpenDocument file"));
        }
        let mut spool = BufWriter::with_capacity(BUFFER_BYTES, Spool::new(spool_dir));
        let found = content::parse(&mut archive.by_name("content.xml").map_err(damaged)?, allowance, &mut spool)?;
        let sheets = found.iter().map(|(sheet, _)| sheet.clone()).collect();
        let entries = found.into_iter().map(|(sheet, entry)| (sheet.name, entry)).collect();
        Ok(Self { sheets, entries, spool: Spool::reread(spool)? })
    }

    pub(super) fn merged(&self, sheet: &str) -> Vec<Dimensions> {
        self.entries.get(sheet).map(|entry| entry.merged.clone()).unwrap_or_default()
    }

    /// Hands `take` each cell that holds something, for as long as it returns true.
    pub(super) fn cells(
        &mut self,
        sheet: &str,
        mut take: impl FnMut(Address, Value<'_>) -> Result<bool>,
    ) -> Result<()> {
        let Some(entry) = self.entries.get(sheet) else { return Ok(()) };
        self.spool.seek(SeekFrom::Start(entry.offset)).map_err(Error::from_read)?;
        let mut run = RowRun::default();
        for _ in 0..entry.runs {
            run.read(&mut self.spool).map_err(Error::from_read)?;
            for row in run.rows.clone() {
                let mut start = 0;
                for CellRun { columns, content, end } in &run.cells {
                    let value = Value::Written(*content, &run.text[start..*end]);
                    start = *end;
                    for column in columns.clone() {
                        if !take(Address { row, column }, value)? {
                            return Ok(());
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// Consecutive rows that are all alike.
#[derive(Default)]
struct RowRun {
    rows: Range<u32>,
    cells: Vec<CellRun>,
    text: String,
}

/// Cells side by side that are all alike. Their value ends at `end` in the row's text, where the next one begins.
struct CellRun {
    columns: Range<u32>,
    content: Content,
    end: usize,
}

impl RowRun {
    /// Returns how many bytes it has written.
    fn write(&self, spool: &mut impl Write) -> io::Result<u64> {
        let Self { rows, cells, text } = self;
        write_numbers(spool, [rows.start.into(), rows.end.into(), cells.len() as u64, text.len() as u64])?;
        for CellRun { columns, content, end } in cells {
            let packed = u64::from(columns.start) << 32 | u64::from(columns.end) << 8 | *content as u64;
            write_numbers(spool, [packed, *end as u64])?;
        }
        spool.write_all(text.as_bytes())?;
        Ok(((4 + 2 * cells.len()) * size_of::<u64>() + text.len()) as u64)
    }

    fn read(&mut self, spool: &mut BufReader<Spool>) -> io::Result<()> {
        let [top, bottom, cells, text_bytes] = read_numbers(spool)?;
        self.rows = top as u32..bottom as u32;
        self.cells.clear();
        for _ in 0..cells {
            let [packed, end] = read_numbers(spool)?;
            let columns = (packed >> 32) as u32..packed as u32 >> 8;
            self.cells.push(CellRun { columns, content: Content::ALL[usize::from(packed as u8)], end: end as usize });
        }
        let mut text = std::mem::take(&mut self.text).into_bytes();
        text.resize(text_bytes as usize, 0);
        spool.read_exact(&mut text)?;
        self.text = String::from_utf8(text).map_err(io::Error::other)?;
        Ok(())
    }
}

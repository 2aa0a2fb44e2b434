//! Gives one way to read the cells of the four kinds of workbook that calamine reads, and of those in markup.

use std::{
    collections::{HashMap, HashSet},
    io::BufReader,
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{Receiver, sync_channel},
    },
    thread,
};

use calamine::{Data, DataRef, Dimensions, Range, Reader, Sheet, SheetType, Sheets, Xlsb, Xlsx};
use encoding_rs::Encoding;
use landfall_core::{Error, Limits, Result, excerpt};
use zip::ZipArchive;

use super::{
    address::Address,
    formats::Formats,
    grid::Outline,
    markup::{self, Markup},
    ods,
    package::{self, Flavour},
    refusal::{Allowance, damaged},
    value::Value,
    xls,
};
use crate::{input::Input, producer::Output, sniff, spool::Spool};

pub(super) const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
pub(super) const OLE_SIGNATURE: &[u8] = b"\xD0\xCF\x11\xE0";

/// The parser of xlsx hands over this many cells at a time, or fewer if their text reaches the next limit.
const HANDED_CELLS: usize = 4096;
const HANDED_BYTES: usize = 1 << 20;

pub(super) type Spooled = BufReader<Spool>;

pub(super) struct Workbook {
    source: Source,
    pub(super) allowance: Allowance,
    pub(super) limits: Limits,
    pub(super) spool_dir: PathBuf,
    /// Each sheet of xls or ods has an outline, keyed by the sheet's name.
    outlines: HashMap<String, Outline>,
    /// This caches the sheet of xls or ods that was last read.
    grid: Option<(String, Range<Data>)>,
    /// This caches the number formats of the xlsx sheet that was last read.
    formats: Option<(String, Formats)>,
}

enum Source {
    Calamine(Box<Sheets<Spooled>>),
    Markup(markup::Book),
}

impl Source {
    fn sheets(&self) -> &[Sheet] {
        match self {
            Self::Calamine(book) => book.sheets_metadata(),
            Self::Markup(book) => &book.sheets,
        }
    }
}

impl Workbook {
    /// Opens a workbook. `encoding` is the one that the options give to markup.
    pub(super) fn open(
        input: Input,
        markup: Option<Markup>,
        encoding: Option<&'static Encoding>,
        output: &mut Output,
    ) -> Result<Self> {
        let context = Arc::clone(&input.context);
        let limits = context.limits;
        let allowance = Allowance::new(input.size, &limits);
        let (source, outlines) = match markup {
            Some(markup) => (Source::Markup(markup::Book::read(markup, input, encoding, output)?), HashMap::new()),
            None => {
                let (book, outlines) = open_binary(input, allowance)?;
                (Source::Calamine(Box::new(book)), outlines)
            }
        };
        let mut names = HashSet::new();
        if let Some(sheet) = source.sheets().iter().find(|sheet| !names.insert(&sheet.name)) {
            return Err(damaged(format_args!("two sheets are named {:?}", sheet.name)));
        }
        if names.is_empty() {
            return Err(damaged("it has no sheets"));
        }
        let spool_dir = context.spool_dir.clone();
        Ok(Self { source, allowance, limits, spool_dir, outlines, grid: None, formats: None })
    }

    /// Returns the sheets that hold cells, rather than a chart or macros.
    pub(super) fn sheets(&self) -> Vec<Sheet> {
        self.source.sheets().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect()
    }

    pub(super) fn merged(&mut self, sheet: &str) -> Result<Vec<Dimensions>> {
        let book = match &mut self.source {
            Source::Calamine(book) => book,
            Source::Markup(book) => {
                return Ok(book.cells.get(sheet).map(|cells| cells.merged.clone()).unwrap_or_default());
            }
        };
        match &mut **book {
            Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Sheets::Xls(book) => book.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Sheets::Ods(_) => Ok(self.outlines.get(sheet).map(|outline| outline.merged.clone()).unwrap_or_default()),
        }
    }

    /// Hands `take` each cell that holds something, row after row, for as long as it returns true.
    pub(super) fn cells(
        &mut self,
        sheet: &str,
        mut take: impl FnMut(Address, Value<'_>) -> Result<bool>,
    ) -> Result<()> {
        let book = match &mut self.source {
            Source::Calamine(book) => book,
            Source::Markup(book) => return book.cells.get(sheet).map_or(Ok(()), |cells| cells.each(take)),
        };
        let mut take = |at: Address, value: &DataRef<'_>| take(at, Value::Parsed(value));
        match &mut **book {
            Sheets::Xlsx(book) => {
                let held = self.formats.take().filter(|(name, _)| name == sheet);
                let (_, formats) = self.formats.insert(match held {
                    Some(held) => held,
                    None => (sheet.to_owned(), Formats::find(book, sheet)?),
                });
                xlsx_cells(book, sheet, |at, value| take(at, formats.amend(at, value).as_ref().unwrap_or(value)))?;
            }
            Sheets::Xlsb(book) => {
                let mut reader = book.worksheet_cells_reader(sheet).map_err(damaged)?;
                while let Some(cell) = reader.next_cell().map_err(damaged)?
                    && take(cell.get_position().into(), cell.get_value())?
                {}
            }
            book => {
                let held = self.grid.take().filter(|(name, _)| name == sheet);
                let (_, grid) = self.grid.insert(match held {
                    Some(held) => held,
                    None => (sheet.to_owned(), book.worksheet_range(sheet).map_err(damaged)?),
                });
                self.outlines.get(sheet).unwrap_or(&Outline::default()).unpack(grid, take)?;
            }
        }
        Ok(())
    }
}

/// Opens a workbook that calamine reads. Only xls and ods have outlines.
fn open_binary(input: Input, allowance: Allowance) -> Result<(Sheets<Spooled>, HashMap<String, Outline>)> {
    let context = Arc::clone(&input.context);
    let spool_dir = &context.spool_dir;
    let head = input.content.head();
    if head.starts_with(OLE_SIGNATURE) {
        let (book, outlines) = xls::open(BufReader::new(input.into_spool()?), allowance, spool_dir)?;
        return Ok((Sheets::Xls(book), outlines));
    } else if head.is_empty() {
        return Err(damaged("the file is empty"));
    } else if !head.starts_with(ZIP_SIGNATURE) {
        sniff::refuse_foreign(head, &input.extension)?;
        let advice = "if it is text under a workbook's name, remove format.type";
        return Err(Error::file(format!("this is not a workbook, as it begins with {}; {advice}", excerpt(head))));
    }
    let mut archive = ZipArchive::new(BufReader::new(input.into_spool()?)).map_err(damaged)?;
    let checked = package::check(&mut archive, allowance, &context.limits)?;
    let book = match checked.flavour {
        Flavour::Xlsx => Sheets::Xlsx(Xlsx::new(checked.amended(archive, spool_dir)?).map_err(damaged)?),
        Flavour::Xlsb => Sheets::Xlsb(Xlsb::new(checked.amended(archive, spool_dir)?).map_err(damaged)?),
        Flavour::Ods => {
            let (book, outlines) = ods::open(archive, allowance, spool_dir)?;
            return Ok((Sheets::Ods(book), outlines));
        }
    };
    Ok((book, HashMap::new()))
}

/// Parsing the sheet takes about as long as all that is done with its cells, so it has a thread of its own.
fn xlsx_cells(
    book: &mut Xlsx<Spooled>,
    sheet: &str,
    mut take: impl FnMut(Address, &DataRef<'_>) -> Result<bool>,
) -> Result<()> {
    let (sender, handed) = sync_channel(2);
    let parse = move || {
        let mut reader = { book }.worksheet_cells_reader(sheet).map_err(damaged)?;
        let mut is_more = Ok(true);
        while is_more == Ok(true) {
            let mut cells = Vec::with_capacity(HANDED_CELLS);
            let mut bytes = 0;
            while is_more == Ok(true) && cells.len() < HANDED_CELLS && bytes < HANDED_BYTES {
                is_more = reader.next_cell_with_formula_metadata().map_err(damaged).map(|cell| {
                    let Some(cell) = cell else { return false };
                    if let DataRef::String(text) | DataRef::DateTimeIso(text) = &cell.value {
                        bytes += text.len();
                    }
                    if cell.value != DataRef::Empty || cell.formula.is_some() {
                        cells.push((Address::from(cell.pos), cell.value));
                    }
                    true
                });
            }
            if sender.send(cells).is_err() {
                break;
            }
        }
        is_more.map(drop)
    };
    thread::scope(|scope| {
        let parser =
            thread::Builder::new().name("sheet".into()).spawn_scoped(scope, parse).map_err(Error::transient)?;
        let mut take_all = |handed: Receiver<Vec<(Address, DataRef<'_>)>>| {
            for cells in handed {
                for (at, value) in &cells {
                    if !take(*at, value)? {
                        return Ok(false);
                    }
                }
            }
            Ok(true)
        };
        match (take_all(handed), parser.join()) {
            (Ok(true), parsed) => parsed.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            // A fault below the last cell that is wanted does not count.
            (taken, _) => taken.map(drop),
        }
    })
}

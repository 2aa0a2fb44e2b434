//! Gives one way to read the cells of every kind of workbook.

use std::{
    collections::{HashMap, HashSet},
    io::BufReader,
    path::{Path, PathBuf},
    sync::Arc,
};

use calamine::{Data, DataRef, Dimensions, Range, Reader, Sheet, SheetType, Xls, Xlsb, Xlsx};
use encoding_rs::Encoding;
use landfall_core::{Error, Limits, Result, excerpt};
use zip::ZipArchive;

use super::{
    address::Address,
    formats::Formats,
    handover::{self, Cells},
    markup::{self, Markup},
    ods,
    package::{self, Flavour},
    plain::{self, Reach},
    refusal::{Allowance, damaged},
    value::Value,
    xls::{self, Outline},
};
use crate::{
    input::{Context, Input},
    memory_budget::Share,
    producer::Output,
    sniff,
    spool::Spool,
};

pub(super) const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
pub(super) const OLE_SIGNATURE: &[u8] = b"\xD0\xCF\x11\xE0";

pub(super) type Spooled = BufReader<Spool>;

pub(super) struct Workbook {
    source: Source,
    /// It comes after `source` and is dropped after it, so that the memory is free when another file gets the turn.
    pub(super) allowance: Allowance,
    pub(super) limits: Limits,
    pub(super) spool_dir: PathBuf,
    /// This caches the sheet of xls that was last read.
    grid: Option<(String, Range<Data>)>,
    /// This caches the number formats of the xlsx sheet that was last read.
    formats: Option<(String, Formats)>,
}

enum Source {
    Xlsx(Box<Xlsx<Spooled>>),
    Xlsb(Box<Xlsb<Spooled>>),
    /// Each sheet has an outline, keyed by the sheet's name.
    Xls(Box<Xls<Spooled>>, HashMap<String, Outline>),
    Plain(Box<(plain::Book, ZipArchive<Spooled>)>),
    Markup(markup::Book),
    Ods(Box<ods::Book>),
}

impl Source {
    fn sheets(&self) -> &[Sheet] {
        match self {
            Self::Xlsx(book) => book.sheets_metadata(),
            Self::Xlsb(book) => book.sheets_metadata(),
            Self::Xls(book, _) => book.sheets_metadata(),
            Self::Plain(plain) => plain.0.sheets(),
            Self::Markup(book) => &book.sheets,
            Self::Ods(book) => &book.sheets,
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
        let share = Share::new(&context.memory_budget, Arc::clone(&output.pulse));
        let allowance = Allowance::new(input.size, &limits, share);
        let source = match markup {
            Some(markup) => Source::Markup(markup::Book::read(markup, input, encoding, &allowance, output)?),
            None => open_binary(input, &allowance)?,
        };
        let mut names = HashSet::new();
        if let Some(sheet) = source.sheets().iter().find(|sheet| !names.insert(&sheet.name)) {
            return Err(damaged(format_args!("two sheets are named {:?}", sheet.name)));
        }
        if names.is_empty() {
            return Err(damaged("it has no sheets"));
        }
        let spool_dir = context.spool_dir.clone();
        Ok(Self { source, allowance, limits, spool_dir, grid: None, formats: None })
    }

    /// Returns the sheets that hold cells, rather than a chart or macros.
    pub(super) fn sheets(&self) -> Vec<Sheet> {
        self.source.sheets().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect()
    }

    /// Has calamine read the workbook from now on.
    fn leave_plain_reader(&mut self) -> Result<()> {
        self.source = match std::mem::replace(&mut self.source, Source::Markup(markup::Book::default())) {
            Source::Plain(plain) => {
                let (book, archive) = *plain;
                drop(book);
                open_archive(archive, &self.allowance, &self.limits, &self.spool_dir)?
            }
            other => other,
        };
        Ok(())
    }

    /// Makes the last checks, once the sheets have been read.
    pub(super) fn finish(self) -> Result<()> {
        let Source::Plain(mut plain) = self.source else { return Ok(()) };
        plain.0.finish(&mut plain.1, &self.allowance, &self.limits)
    }

    pub(super) fn merged(&mut self, sheet: &str) -> Result<Vec<Dimensions>> {
        match &mut self.source {
            Source::Plain(_) => self.leave_plain_reader().and_then(|()| self.merged(sheet)),
            Source::Xlsx(book) => book.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Source::Xlsb(book) => book.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Source::Xls(book, _) => book.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Source::Ods(book) => Ok(book.merged(sheet)),
            Source::Markup(book) => Ok(book.cells.get(sheet).map(|cells| cells.merged.clone()).unwrap_or_default()),
        }
    }

    /// Hands `take` each cell that holds something, row after row, for as long as it returns true.
    pub(super) fn cells(&mut self, sheet: &str, take: impl FnMut(Address, Value<'_>) -> Result<bool>) -> Result<()> {
        self.cells_after(0, sheet, take)
    }

    /// The plain reader has handed over the first `passed` cells.
    fn cells_after(
        &mut self,
        passed: u64,
        sheet: &str,
        mut take: impl FnMut(Address, Value<'_>) -> Result<bool>,
    ) -> Result<()> {
        match &mut self.source {
            Source::Plain(plain) => {
                let reach = plain.0.cells(&mut plain.1, sheet, &self.limits, &mut take)?;
                let Reach::Stopped(passed) = reach else { return Ok(()) };
                self.leave_plain_reader()?;
                return self.cells_after(passed, sheet, take);
            }
            Source::Ods(book) => return book.cells(sheet, take),
            Source::Markup(book) => return book.cells.get(sheet).map_or(Ok(()), |cells| cells.each(take)),
            Source::Xlsx(book) => {
                let held = self.formats.take().filter(|(name, _)| name == sheet);
                let (_, formats) = self.formats.insert(match held {
                    Some(held) => held,
                    None => (sheet.to_owned(), Formats::find(book, sheet)?),
                });
                handover::run(|cells| parse_xlsx(book, sheet, formats, passed, cells), take)?;
            }
            Source::Xlsb(book) => {
                let mut reader = book.worksheet_cells_reader(sheet).map_err(damaged)?;
                while let Some(cell) = reader.next_cell().map_err(damaged)?
                    && take(cell.get_position().into(), Value::Parsed(cell.get_value()))?
                {}
            }
            Source::Xls(book, outlines) => {
                let held = self.grid.take().filter(|(name, _)| name == sheet);
                let (_, grid) = self.grid.insert(match held {
                    Some(held) => held,
                    None => (sheet.to_owned(), book.worksheet_range(sheet).map_err(damaged)?),
                });
                outlines
                    .get(sheet)
                    .unwrap_or(&Outline::default())
                    .unpack(grid, |at, value| take(at, Value::Parsed(value)))?;
            }
        }
        Ok(())
    }
}

/// Opens a workbook that is not markup.
fn open_binary(input: Input, allowance: &Allowance) -> Result<Source> {
    let context = Arc::clone(&input.context);
    let Context { limits, spool_dir, .. } = &*context;
    let head = input.content.head();
    if head.starts_with(OLE_SIGNATURE) {
        let (book, outlines) = xls::open(BufReader::new(input.into_spool()?), allowance, spool_dir)?;
        return Ok(Source::Xls(Box::new(book), outlines));
    } else if head.is_empty() {
        return Err(damaged("the file is empty"));
    } else if !head.starts_with(ZIP_SIGNATURE) {
        sniff::refuse_foreign(head, &input.extension)?;
        let advice = "if it is text under a workbook's name, remove format.type";
        return Err(Error::file(format!("this is not a workbook, as it begins with {}; {advice}", excerpt(head))));
    }
    let mut archive = ZipArchive::new(BufReader::new(input.into_spool()?)).map_err(damaged)?;
    if archive.decompressed_size() >= Some(plain::EXPANDED_BYTES_MIN)
        && let Some(book) = plain::Book::open(&mut archive, allowance, limits, spool_dir)
    {
        return Ok(Source::Plain(Box::new((book, archive))));
    }
    open_archive(archive, allowance, limits, spool_dir)
}

/// Opens a workbook that is a ZIP archive, without the plain reader.
fn open_archive(
    mut archive: ZipArchive<Spooled>,
    allowance: &Allowance,
    limits: &Limits,
    spool_dir: &Path,
) -> Result<Source> {
    let checked = package::check(&mut archive, allowance, limits, |_| true)?;
    Ok(match checked.flavour {
        Flavour::Xlsx => Source::Xlsx(Box::new(Xlsx::new(checked.amended(archive, spool_dir)?).map_err(damaged)?)),
        Flavour::Xlsb => Source::Xlsb(Box::new(Xlsb::new(checked.amended(archive, spool_dir)?).map_err(damaged)?)),
        Flavour::Ods => Source::Ods(Box::new(ods::Book::open(archive, allowance, spool_dir)?)),
    })
}

/// Finds the cells of a sheet of xlsx that hold something, after the first `passed`.
fn parse_xlsx(
    book: &mut Xlsx<Spooled>,
    sheet: &str,
    formats: &Formats,
    mut passed: u64,
    cells: &mut Cells,
) -> Result<()> {
    let mut reader = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(damaged)? {
        if cell.value == DataRef::Empty && cell.formula.is_none() {
            continue;
        } else if passed > 0 {
            passed -= 1;
            continue;
        }
        let at = Address::from(cell.pos);
        if cells.push(at, Value::Parsed(formats.amend(at, &cell.value).as_ref().unwrap_or(&cell.value))).is_none() {
            break;
        }
    }
    Ok(())
}

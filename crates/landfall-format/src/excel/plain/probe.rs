//! Asks calamine what it makes of a workbook, without having it parse the bulk.
//!
//! calamine keeps to itself which member a sheet is, and which styles are dates. So it is given a copy in which each
//! sheet holds only the index of its member. One of them also holds a number in every style, and each of the shared
//! strings that are not plain.

use std::{
    collections::HashMap,
    io::{BufReader, BufWriter, Write},
    path::Path,
};

use calamine::{DataRef, Reader, Sheet, Xlsx};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{STRINGS, strings::Strings};
use crate::{
    excel::{
        formats::{Meaning, Rules},
        workbook::Spooled,
    },
    spool::Spool,
};

/// A cell in a later style is not plain.
const STYLES_MAX: usize = 4096;
/// This is the copy's first shared string. A sheet that shows it has been read with the copy's own strings.
const MARK: &str = "probe";

pub(super) struct Probed {
    pub(super) sheets: Vec<Sheet>,
    /// Each sheet's name leads to the index of its member.
    pub(super) members: HashMap<String, usize>,
    /// This tells for each style what calamine takes a number in it for.
    pub(super) meanings: Vec<Meaning>,
    pub(super) rules: Rules,
}

impl Probed {
    /// `sheets` are the indexes of the members that hold cells. The unread `strings` are filled in.
    pub(super) fn of(
        archive: &mut ZipArchive<Spooled>,
        sheets: &[usize],
        strings_at: Option<usize>,
        strings: &mut Strings,
        spool_dir: &Path,
    ) -> Option<Self> {
        // No style is written in fewer bytes than `<xf/>`.
        let styles_bytes = archive.by_name("xl/styles.xml").map_or(0, |styles| styles.size());
        let styles = (styles_bytes as usize / 5).clamp(1, STYLES_MAX);
        let mut book = Xlsx::new(copy(archive, sheets, styles, strings_at, strings, spool_dir)?).ok()?;
        let unread = std::mem::take(&mut strings.unread);
        let all = book.sheets_metadata().to_vec();
        let mut probed =
            Self { sheets: all.clone(), members: HashMap::new(), meanings: Vec::new(), rules: Rules::default() };
        let is_1904 = book.has_1904_epoch();
        for sheet in all {
            // A chart has no cells.
            let Ok(mut reader) = book.worksheet_cells_reader(&sheet.name) else { continue };
            let rules = probed.meanings.is_empty().then(|| Rules::of(reader.styles(), is_1904));
            let mut next = || Some(reader.next_cell().ok()??.get_value().clone());
            let (Some(DataRef::SharedString(MARK)), Some(DataRef::Float(member))) = (next(), next()) else { continue };
            probed.members.insert(sheet.name, member as usize);
            let Some(rules) = rules.filter(|_| member as usize == sheets[0]) else { continue };
            probed.rules = rules;
            for _ in 0..styles {
                probed.meanings.push(match next()? {
                    DataRef::DateTime(serial) if serial.is_duration() => Meaning::Length,
                    DataRef::DateTime(_) => Meaning::Date,
                    _ => Meaning::Plain,
                });
            }
            for index in &unread {
                let DataRef::SharedString(text) = next()? else { return None };
                strings.set(*index, text)?;
            }
        }
        (!probed.meanings.is_empty()).then_some(probed)
    }
}

fn copy(
    archive: &mut ZipArchive<Spooled>,
    sheets: &[usize],
    styles: usize,
    strings_at: Option<usize>,
    strings: &mut Strings,
    spool_dir: &Path,
) -> Option<Spooled> {
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut copy = ZipWriter::new(Spool::new(spool_dir));
    for index in (0..archive.len()).filter(|index| Some(*index) != strings_at) {
        let member = archive.by_index_raw(index).ok()?;
        if sheets.binary_search(&index).is_err() {
            copy.raw_copy_file(member).ok()?;
            continue;
        }
        copy.start_file(String::from_utf8_lossy(member.name_raw()), stored).ok()?;
        let mut sheet = BufWriter::new(&mut copy);
        write!(sheet, r#"<worksheet><sheetData><row><c t="s"><v>0</v></c><c><v>{index}</v></c>"#).ok()?;
        if index == sheets[0] {
            (0..styles).try_for_each(|style| write!(sheet, r#"<c s="{style}"><v>1</v></c>"#)).ok()?;
            (1..=strings.unread.len()).try_for_each(|entry| write!(sheet, r#"<c t="s"><v>{entry}</v></c>"#)).ok()?;
        }
        write!(sheet, "</row></sheetData></worksheet>").and_then(|()| sheet.flush()).ok()?;
    }
    // calamine also finds the table under a name in another case, which this one would hide.
    if strings_at.is_none()
        && archive.file_names_raw().any(|name| name.to_ascii_lowercase().ends_with(b"sharedstrings.xml"))
    {
        return None;
    }
    copy.start_file(STRINGS, stored).ok()?;
    write!(copy, "<sst><si><t>{MARK}</t></si>{}</sst>", std::mem::take(&mut strings.unread_markup)).ok()?;
    let mut copy = copy.finish().ok()?;
    copy.restart().ok().map(|()| BufReader::new(copy))
}

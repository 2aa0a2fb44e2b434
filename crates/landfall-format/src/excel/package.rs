//! Checks the ZIP archive that a workbook is, before any of it is parsed.
//!
//! calamine holds whatever a member expands to, and stops reading one before its checksum comes. Inflating each once
//! costs a small share of the time that parsing takes. That pass also finds the rare members that calamine would
//! misread, so that only a workbook with one is copied and amended.

use std::{
    collections::HashMap,
    io::{BufReader, BufWriter, Read, Seek, Write},
    path::Path,
};

use landfall_core::{Error, Limits, Result};
use memchr::memmem;
use zip::{CompressionMethod, ZipArchive, ZipWriter, result::ZipError, write::SimpleFileOptions};

use super::{
    built_in, digits,
    refusal::{Allowance, damaged, encrypted},
    weight::{self, Held, LongestRecord},
    workbook::Spooled,
};
use crate::spool::Spool;

/// Markup is never refused for being shorter than this, whatever `record_size` is.
const MARKUP_BYTES: usize = 1 << 20;

pub(super) enum Flavour {
    Xlsx,
    Xlsb,
    Ods,
}

/// What a member needs before calamine reads it.
enum Amendment {
    /// The member is a sheet of xlsx with numbers that a double would alter.
    MarkDigits,
    Replace(Vec<u8>),
}

pub(super) struct Checked {
    pub(super) flavour: Flavour,
    /// The amendments are keyed by the index of their member.
    amendments: HashMap<usize, Amendment>,
}

impl Checked {
    pub(super) fn is_amended(&self) -> bool {
        !self.amendments.is_empty()
    }

    /// Returns the file as calamine is to read it.
    pub(super) fn amended(&self, mut archive: ZipArchive<Spooled>, spool_dir: &Path) -> Result<Spooled> {
        if self.amendments.is_empty() {
            return Ok(archive.into_inner());
        }
        let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        let mut copy = ZipWriter::new(Spool::new(spool_dir));
        for index in 0..archive.len() {
            let Some(amendment) = self.amendments.get(&index) else {
                copy.raw_copy_file(archive.by_index_raw(index).map_err(damaged)?).map_err(not_copied)?;
                continue;
            };
            let member = archive.by_index(index).map_err(damaged)?;
            copy.start_file(String::from_utf8_lossy(member.name_raw()), stored).map_err(not_copied)?;
            match amendment {
                Amendment::MarkDigits => digits::mark_sheet(BufReader::new(member), BufWriter::new(&mut copy))?,
                Amendment::Replace(bytes) => copy.write_all(bytes).map_err(Error::from_read)?,
            }
        }
        let mut copy = copy.finish().map_err(not_copied)?;
        copy.restart().map(|()| BufReader::new(copy))
    }
}

fn not_copied(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => Error::from_read(error),
        other => damaged(other),
    }
}

/// Only the members for whose indexes `is_wanted` holds are read.
pub(super) fn check(
    archive: &mut ZipArchive<impl Read + Seek>,
    allowance: &Allowance,
    limits: &Limits,
    is_wanted: impl Fn(usize) -> bool,
) -> Result<Checked> {
    let has = |wanted: fn(&[u8]) -> bool| archive.file_names_raw().any(|name| wanted(&name.to_ascii_lowercase()));
    let flavour = if has(|name| name == b"mimetype") {
        Flavour::Ods
    } else if has(|name| name.ends_with(b"workbook.bin")) {
        Flavour::Xlsb
    } else if has(|name| name.starts_with(b"xl") || name.ends_with(b"workbook.xml")) {
        Flavour::Xlsx
    } else {
        return Err(Error::file("this is a ZIP archive with no workbook in it; leave it out with `exclude`"));
    };
    // The stated sizes refuse most such files at once. They can lie, so the bytes are counted too.
    allowance.check(archive.decompressed_size().map_or(0, |size| u64::try_from(size).unwrap_or(u64::MAX)))?;
    if !matches!(flavour, Flavour::Ods) {
        weight::check(archive, allowance, &is_wanted)?;
    }
    let mut buffer = vec![0; 64 << 10];
    let mut total = 0;
    let mut amendments = HashMap::new();
    for index in (0..archive.len()).filter(|index| is_wanted(*index)) {
        if archive.by_index_raw(index).map_err(damaged)?.encrypted() {
            return Err(encrypted());
        }
        let mut member = archive.by_index(index).map_err(damaged)?;
        let name = member.name_raw().to_ascii_lowercase();
        let holds_cells = name == b"content.xml" || (name.starts_with(b"xl") && name.ends_with(b".xml"));
        let is_xlsb_styles = matches!(flavour, Flavour::Xlsb) && name.ends_with(b"styles.bin");
        let is_xlsx_part = matches!(flavour, Flavour::Xlsx) && name.ends_with(b".xml");
        let is_sheet = memmem::find(&name, b"worksheets/").is_some() && !name.ends_with(b".rels");
        let is_xlsx_sheet = is_xlsx_part && is_sheet;
        let is_xlsb_sheet = matches!(flavour, Flavour::Xlsb) && is_sheet;
        let mut longest = LongestRecord::default();
        let start = total;
        let mut since_tag = 0;
        let mut since_row = 0;
        // This buffer holds all the styles of xlsb, or the latest stretch of a part of xlsx.
        let mut kept = Vec::new();
        while let count @ 1.. = member.read(&mut buffer).map_err(damaged)? {
            total += count as u64;
            allowance.check(total)?;
            since_tag = memchr::memrchr(b'<', &buffer[..count]).map_or(since_tag + count, |at| count - at);
            if holds_cells && since_tag > limits.record_size.bytes().max(MARKUP_BYTES) {
                let advice = "if that is intended, raise limits.record_size";
                return Err(Error::file(format!("a value in the workbook is over {}; {advice}", limits.record_size)));
            }
            if is_xlsx_sheet {
                // calamine holds a whole cell, and all the merged ranges that follow the rows.
                since_row = memmem::rfind(&buffer[..count], b"row").map_or(since_row + count, |at| count - at);
                allowance.hold(2 * since_row as u64)?;
            }
            if is_xlsb_sheet {
                // calamine holds a whole record, and the text in it is decoded and then copied.
                longest.see(&buffer[..count]);
                allowance.hold(3 * longest.bytes as u64)?;
            }
            if is_xlsb_styles {
                allowance.hold(total - start)?;
                kept.extend_from_slice(&buffer[..count]);
            } else if is_xlsx_part && !amendments.contains_key(&index) {
                kept.drain(..kept.len().saturating_sub(digits::WRITTEN_BYTES_MAX));
                kept.extend_from_slice(&buffer[..count]);
                amendments.extend(digits::is_in(&kept).then_some((index, Amendment::MarkDigits)));
            }
        }
        if Held::of(&name).is_some() && total - start > member.size() {
            return Err(damaged("a member is longer than it is said to be"));
        }
        if is_xlsb_styles && built_in::amend_xlsb(&mut kept) {
            amendments.insert(index, Amendment::Replace(kept));
        }
    }
    Ok(Checked { flavour, amendments })
}

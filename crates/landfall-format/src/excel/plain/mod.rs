//! Reads a large xlsx that is written plainly, as Excel and the usual libraries write it, several times faster than
//! calamine does.
//!
//! Only the bulk is scanned here: the cells of the sheets, and the shared strings. All that takes judgement is asked of
//! calamine, through the `probe`. At the first thing that is not plain the workbook is handed to calamine, which goes on
//! from the same cell. So the cells and the errors are calamine's either way.

mod markup;
mod probe;
mod sheet;
mod strings;
#[cfg(test)]
mod tests;

use std::{collections::HashSet, path::Path};

use calamine::Sheet;
use landfall_core::{Limits, Result};
use zip::ZipArchive;

use self::{probe::Probed, sheet::Scanner, strings::Strings};
use super::{
    address::Address,
    handover,
    package::{self, Flavour},
    refusal::Allowance,
    value::Value,
    workbook::Spooled,
};

/// In a smaller workbook, the probe would cost more than it saves.
pub(super) const EXPANDED_BYTES_MIN: u128 = 256 << 10;
const STRINGS: &str = "xl/sharedStrings.xml";

pub(super) struct Book {
    probed: Probed,
    strings: Strings,
    /// These members have been read to their ends, and so have passed their checksums.
    checked: HashSet<usize>,
}

/// How far a sheet was read.
pub(super) enum Reach {
    /// All the cells that were wanted have been handed over.
    Done,
    /// What follows this many cells is not plain.
    Stopped(u64),
}

impl Book {
    /// Gives nothing if the workbook is not plain, or has a fault, which calamine's way of reading will then name.
    pub(super) fn open(
        archive: &mut ZipArchive<Spooled>,
        allowance: &Allowance,
        limits: &Limits,
        spool_dir: &Path,
    ) -> Option<Self> {
        let is_sheet = |name: &[u8]| {
            name.strip_prefix(b"xl/worksheets/").is_some_and(|name| name.ends_with(b".xml") && !name.contains(&b'/'))
        };
        let sheets: Vec<_> =
            archive.file_names_raw().enumerate().filter(|(_, name)| is_sheet(name)).map(|(index, _)| index).collect();
        let strings_at = archive.index_for_name(STRINGS);
        let bulk: HashSet<_> = sheets.iter().copied().chain(strings_at).collect();
        let package = package::check(archive, allowance, limits, |index| !bulk.contains(&index)).ok()?;
        if !matches!(package.flavour, Flavour::Xlsx) || package.is_amended() {
            return None;
        }
        let mut strings = match strings_at {
            Some(index) => Strings::read(archive, index, allowance, limits)?,
            None => Strings::default(),
        };
        let probed = Probed::of(archive, &sheets, strings_at, &mut strings, spool_dir)?;
        let checked = (0..archive.len()).filter(|index| !sheets.contains(index)).collect();
        Some(Self { probed, strings, checked })
    }

    pub(super) fn sheets(&self) -> &[Sheet] {
        &self.probed.sheets
    }

    /// Hands `take` each cell that holds something, for as long as it returns true and the sheet is plain.
    pub(super) fn cells(
        &mut self,
        archive: &mut ZipArchive<Spooled>,
        sheet: &str,
        limits: &Limits,
        mut take: impl FnMut(Address, Value<'_>) -> Result<bool>,
    ) -> Result<Reach> {
        let Some(&index) = self.probed.members.get(sheet) else { return Ok(Reach::Stopped(0)) };
        let Self { probed, strings, .. } = &*self;
        let mut taken = 0;
        let is_plain = handover::run(
            |cells| Ok(Scanner::new(probed, strings, cells).scan(archive, index, limits).is_some()),
            |at, value| {
                taken += 1;
                take(at, value)
            },
        )?;
        if is_plain == Some(true) {
            self.checked.insert(index);
        }
        Ok(if is_plain == Some(false) { Reach::Stopped(taken) } else { Reach::Done })
    }

    /// Checks the members that nothing has read to their ends.
    pub(super) fn finish(
        &self,
        archive: &mut ZipArchive<Spooled>,
        allowance: &Allowance,
        limits: &Limits,
    ) -> Result<()> {
        package::check(archive, allowance, limits, |index| !self.checked.contains(&index)).map(drop)
    }
}

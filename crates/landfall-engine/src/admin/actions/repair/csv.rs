//! Reads a list of rejects back, as `rejects --csv` wrote it or as a spreadsheet has saved it.

use std::ops::RangeInclusive;

use csv_async::{AsyncReaderBuilder, StringRecord};
use landfall_core::{Error, FileId, Result};

use super::CorrectedRecord;
use crate::inspect::unescape_formulas;

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
const NEEDED: [&str; 3] = ["_file", "_row", "record"];
/// A spreadsheet keeps this many digits of a number.
const DIGITS_KEPT: usize = 15;

impl CorrectedRecord {
    /// A list may be this long.
    pub const CSV_BYTES_MAX: u64 = 64 << 20;

    /// Reads a list whose columns are found by their names, so they and its lines may be in any order.
    pub async fn from_csv(bytes: &[u8]) -> Result<Vec<Self>> {
        if bytes.len() as u64 > Self::CSV_BYTES_MAX {
            return Err(Error::setup("it is over 64 MiB; keep only the lines that are corrected"));
        }
        let text = decode(bytes).ok_or_else(|| Error::setup("it is not UTF-8 text; save it as \"CSV UTF-8\""))?;
        let text = text.trim_start_matches('\u{FEFF}');
        let text = text.strip_prefix("sep=").and_then(|rest| rest.split_once('\n')).map_or(text, |(_, rest)| rest);
        let header = text.split(['\r', '\n']).next().unwrap_or_default();
        let names_by = |separator| Vec::from_iter(header.split(separator).map(|name| name.trim_matches([' ', '"'])));
        let fits = |separator: &char| NEEDED.iter().all(|name| names_by(*separator).contains(name));
        let separator = SEPARATORS.into_iter().find(fits).ok_or_else(|| {
            Error::setup("its first line must name _file, _row and record, as that of `landfall rejects --csv` does")
        })?;
        let names = names_by(separator);
        let mut reader =
            AsyncReaderBuilder::new().delimiter(separator as u8).flexible(true).create_reader(text.as_bytes());
        let mut cells = StringRecord::new();
        let mut records = Vec::new();
        let mut number = 1;
        while reader.read_record(&mut cells).await.map_err(Error::setup)? {
            number += 1;
            if cells.iter().any(|cell| !cell.is_empty()) {
                records.push(Self::of(&names, &cells).map_err(|error| error.context(format!("row {number}")))?);
            }
        }
        Ok(records)
    }

    fn of(names: &[&str], cells: &StringRecord) -> Result<Self> {
        // Taking only the first piece of a record that has lost its quotes would land it cut short.
        let is_unnamed = |index: usize| names.get(index).is_none_or(|name| name.is_empty());
        if cells.iter().enumerate().any(|(index, cell)| is_unnamed(index) && !cell.is_empty()) {
            return Err(Error::setup(
                "it has more cells than the header; put the record in quotes, and double its own",
            ));
        }
        let cell = |name: &str| {
            let text = cells.get(names.iter().position(|it| *it == name)?)?;
            (!text.is_empty()).then(|| unescape_formulas(text))
        };
        let row = cell("_row").and_then(|row| row.trim().parse().ok());
        let file_ids = cell("_file_id").map_or(Some(FileId::MIN..=FileId::MAX), |id| ids_spelled(id.trim()));
        Ok(Self {
            source: cell("source"),
            sink: cell("sink"),
            path: cell("_file").unwrap_or_default(),
            file_ids: file_ids.ok_or_else(|| Error::setup("its _file_id is not a number"))?,
            row: row.ok_or_else(|| Error::setup("its _row is not a whole number"))?,
            reason: cell("reason"),
            record: cell("record").unwrap_or_default(),
        })
    }
}

/// A spreadsheet's "Unicode text" is UTF-16. Any other encoding would be a guess, which could alter a value.
fn decode(bytes: &[u8]) -> Option<String> {
    match bytes {
        [0xFF, 0xFE, rest @ ..] => {
            String::from_utf16(&Vec::from_iter(rest.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)))).ok()
        }
        _ => String::from_utf8(bytes.to_vec()).ok(),
    }
}

/// Returns the ids that a spreadsheet may have turned into `text`, as it does `1234567890123456789` into `1.23E+18` or
/// `1234567890123450000`.
fn ids_spelled(text: &str) -> Option<RangeInclusive<FileId>> {
    let (digits, zeros) = match text.split_once(['E', 'e']) {
        Some((mantissa, exponent)) => {
            let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
            let zeros = exponent.parse::<usize>().ok()?.checked_sub(fraction.len())?;
            (format!("{whole}{fraction}"), zeros)
        }
        None => (text.to_owned(), 0),
    };
    let unit = |zeros: usize| 10_i128.checked_pow(u32::try_from(zeros).ok()?);
    let value = i128::from(digits.parse::<u64>().ok()?).checked_mul(unit(zeros)?)?;
    let lost = unit((digits.len() + zeros).saturating_sub(DIGITS_KEPT))?;
    let margin = if value % lost == 0 { lost.max(unit(zeros)?) - 1 } else { 0 };
    let id = |value: i128| FileId::try_from(value).unwrap_or(FileId::MAX);
    Some(id(value - margin)..=id(value.saturating_add(margin)))
}

//! Writes the column chunks of whole numbers and of text, which are most of any table.
//!
//! The Parquet library takes its values one at a time through several layers, and that was half the cost of a load.
//! These writers produce the same encodings and statistics from whole slices. The library still writes every other
//! type, the page headers and the footer, and the tests hold the two against each other.

mod bounds;
mod delta;
mod dictionary;
mod numbers;
mod packing;
mod pages;
#[cfg(test)]
mod tests;
mod texts;

use arrow_array::{Array, ArrayRef};
use bytes::Bytes;
use landfall_core::{
    ColumnType,
    values::{ColumnView, Values},
};
use parquet::{
    column::writer::ColumnCloseResult,
    errors::{ParquetError, Result},
    schema::types::ColumnDescPtr,
};

pub use self::pages::Compressor;
use self::{numbers::Numbers, pages::Pages, texts::Texts};

/// A page's and a dictionary's limits are looked at between runs of this many rows.
const RUN_ROWS: usize = 4096;

/// How a column's values are stored.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    /// Values go into a dictionary until it grows too large.
    pub has_dictionary: bool,
    /// Without a dictionary, whole numbers are stored as their differences.
    pub has_differences: bool,
}

pub struct FlatWriter {
    column_type: ColumnType,
    pages: Pages,
    coder: Coder,
}

enum Coder {
    Numbers(Numbers),
    Texts(Texts),
}

/// Whether Parquet stores the type as a 32-bit or 64-bit integer.
pub fn is_whole_number(kind: ColumnType) -> bool {
    use ColumnType::{Date, Decimal, Integer, Time, Timestamp, TimestampTz};
    matches!(kind, Integer | Date | Time | Timestamp | TimestampTz | Decimal { precision: ..=18, .. })
}

impl FlatWriter {
    pub fn takes(kind: ColumnType) -> bool {
        is_whole_number(kind) || matches!(kind, ColumnType::Text | ColumnType::Json)
    }

    /// `column` is optional and not nested, and of a type that it [takes](Self::takes).
    pub fn new(column: ColumnDescPtr, column_type: ColumnType, choice: Choice) -> Self {
        let coder = if is_whole_number(column_type) {
            Coder::Numbers(Numbers::new(column.physical_type(), choice))
        } else {
            Coder::Texts(Texts::new(choice))
        };
        Self { column_type, pages: Pages::new(column), coder }
    }

    pub fn write(&mut self, array: &ArrayRef, compressor: &mut Compressor) -> Result<()> {
        if array.len() <= RUN_ROWS {
            return self.write_run(array, compressor);
        }
        let mut starts = (0..array.len()).step_by(RUN_ROWS);
        starts.try_for_each(|start| self.write_run(&array.slice(start, RUN_ROWS.min(array.len() - start)), compressor))
    }

    fn write_run(&mut self, array: &ArrayRef, compressor: &mut Compressor) -> Result<()> {
        let view =
            ColumnView::new(array, self.column_type).map_err(|error| ParquetError::General(error.to_string()))?;
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        self.pages.add_rows(array.len(), nulls);
        match (&mut self.coder, view.values) {
            (Coder::Texts(coder), Values::Text(texts) | Values::Json(texts)) => coder.add(texts, nulls),
            (Coder::Numbers(coder), Values::Date(days)) => coder.add(days, nulls, i64::from),
            (Coder::Numbers(coder), Values::Decimal { unscaled, .. }) => coder.add(unscaled, nulls, |it| it as i64),
            (
                Coder::Numbers(coder),
                Values::Integer(all) | Values::Time(all) | Values::Timestamp(all) | Values::TimestampTz(all),
            ) => {
                if nulls.is_some() {
                    coder.add(all, nulls, |number| number)
                } else {
                    coder.add_present(all)
                }
            }
            _ => return Err(ParquetError::General(format!("{} is not a flat type", self.column_type))),
        }
        let is_full = match &self.coder {
            Coder::Numbers(coder) => coder.is_full(),
            Coder::Texts(coder) => coder.is_full(),
        };
        if is_full || self.pages.is_full() { self.end_page(compressor) } else { Ok(()) }
    }

    fn end_page(&mut self, compressor: &mut Compressor) -> Result<()> {
        self.pages.end_page(compressor, |page| match &mut self.coder {
            Coder::Numbers(coder) => coder.end_page(page),
            Coder::Texts(coder) => coder.end_page(page),
        })
    }

    pub fn memory_bytes(&self) -> usize {
        self.pages.memory_bytes()
            + match &self.coder {
                Coder::Numbers(coder) => coder.memory_bytes(),
                Coder::Texts(coder) => coder.memory_bytes(),
            }
    }

    /// Returns the chunk's bytes, and its entry in the footer.
    pub fn close(mut self, compressor: &mut Compressor) -> Result<(Bytes, ColumnCloseResult)> {
        self.end_page(compressor)?;
        let nulls = self.pages.nulls();
        let summary = match self.coder {
            Coder::Numbers(coder) => coder.finish(nulls),
            Coder::Texts(coder) => coder.finish(nulls),
        };
        self.pages.close(summary, compressor)
    }
}

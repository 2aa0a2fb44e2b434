//! Reads workbooks: xlsx, xlsm, xlsb, xls and ods, and those that are written as `markup`.
//!
//! `workbook` gives a sheet's cells, `row` gathers them, and `row_filter` leaves out what the options say. Each table
//! that `selection` finds is gone through twice: `survey` must see all of it to know its columns and its end, since a
//! file's own claim about its size is often wrong. Then `layout` names the columns and `table` sends the rows, which
//! have waited in a `row_spool`. Neither pass holds more than a few of them in memory.
//!
//! A sheet must get the same title and header as its export to CSV, so this format has `delimited::grid` find them.
//! That import goes one way only.

mod address;
mod body;
mod built_in;
mod digits;
mod formats;
mod gauge;
mod handover;
mod layout;
mod markup;
mod numerals;
mod ods;
mod options;
mod package;
mod plain;
mod refusal;
mod row;
mod row_filter;
mod row_spool;
mod selection;
mod survey;
mod table;
#[cfg(test)]
pub(crate) mod tests;
mod value;
mod weight;
mod workbook;
mod xls;

use std::sync::Arc;

use landfall_core::{Result, options::ConfigResult};

pub(crate) use self::options::ExcelSettings;
use self::{markup::Markup, options::Options, workbook::Workbook};
use crate::{
    contract::Decoder,
    input::{Context, Head, Input},
    kind::{FileFormat, Kind},
    producer,
};

pub(crate) const KIND: Kind<ExcelSettings> = Kind { name: "excel", modes: &[], configure };

/// Workbooks have these extensions. Programs save other things under them too, because Excel opens them all the same.
const EXTENSIONS: [&str; 5] = ["xls", "xlsx", "xlsm", "xlsb", "ods"];

fn configure(settings: ExcelSettings, context: &Context) -> ConfigResult<Arc<dyn FileFormat>> {
    let options = Arc::new(Options::resolve(settings, context)?);
    Ok(Arc::new(Excel { options, is_forced: context.is_forced, has_record_path: context.has_record_path }))
}

#[derive(Debug)]
struct Excel {
    options: Arc<Options>,
    is_forced: bool,
    /// The key `record_path` is set, so markup is meant to be read as XML unless it is named as a workbook.
    has_record_path: bool,
}

impl Excel {
    fn markup(&self, extension: &str, head: &[u8]) -> Option<Markup> {
        if self.has_record_path && !EXTENSIONS.contains(&extension) {
            return None;
        }
        Markup::of(head, extension, self.is_forced)
    }
}

impl FileFormat for Excel {
    fn is_text(&self) -> bool {
        false
    }

    /// A ZIP that is no workbook has been unpacked by now, so any ZIP is claimed.
    fn claims(&self, head: &Head<'_>) -> bool {
        head.bytes.starts_with(workbook::ZIP_SIGNATURE)
            || head.bytes.starts_with(workbook::OLE_SIGNATURE)
            || (head.bytes.is_empty() && EXTENSIONS.contains(&head.extension))
            || self.markup(head.extension, head.bytes).is_some()
    }

    fn open(&self, input: Input) -> Result<Box<dyn Decoder>> {
        let markup = self.markup(&input.extension, input.content.head());
        let options = Arc::clone(&self.options);
        let block_bytes = input.block_bytes;
        let memory = Arc::clone(&input.memory);
        producer::spawn(move |output| {
            let mut book = Workbook::open(input, markup, options.encoding, output)?;
            table::send_all(&mut book, &options, &memory, block_bytes, output)?;
            book.finish()
        })
    }
}

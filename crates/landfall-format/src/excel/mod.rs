//! Workbooks: xlsx, xlsm, xlsb, xls and ods.
//!
//! `workbook` gives a sheet's cells, `row` gathers them, and `sieve` leaves out what the options say. Each table that
//! `selection` finds is gone through twice: `survey` must see all of it to know its columns and its end, since a file's
//! own claim about its size is often wrong. Then `layout` names the columns and `table` sends the rows, which have
//! waited on a `tape`. Neither pass holds more than a few of them in memory.

mod address;
mod formats;
mod grid;
mod layout;
mod numerals;
mod ods;
mod options;
mod package;
mod refusal;
mod row;
mod selection;
mod sieve;
mod survey;
mod table;
mod tape;
#[cfg(test)]
pub(crate) mod tests;
mod value;
mod workbook;
mod xls;

use std::sync::Arc;

use landfall_core::{Error, Result, options::Section};

use self::{options::Options, workbook::Workbook};
use crate::{
    Decoder,
    format::{FileFormat, Kind},
    input::{Context, Head, Input},
    producer,
};

pub(crate) const KIND: Kind = Kind { name: "excel", modes: &[], configure };

/// Programs save other things under these too, because Excel opens them all the same.
const EXTENSIONS: [&str; 5] = ["xls", "xlsx", "xlsm", "xlsb", "ods"];

fn configure(section: &mut Section, context: &Context) -> Result<Arc<dyn FileFormat>> {
    Ok(Arc::new(Excel(Arc::new(Options::from_section(section, context)?))))
}

#[derive(Debug)]
struct Excel(Arc<Options>);

impl Excel {
    fn lookalike(&self, extension: &str, head: &[u8]) -> Option<Error> {
        let is_named_so = EXTENSIONS.contains(&extension);
        is_named_so.then(|| refusal::lookalike(head, self.0.text.decode_head(head).as_bytes()))?
    }
}

impl FileFormat for Excel {
    fn is_text(&self) -> bool {
        false
    }

    /// Any other ZIP has been unpacked by now.
    fn claims(&self, head: &Head<'_>) -> bool {
        head.bytes.starts_with(workbook::ZIP_SIGNATURE)
            || head.bytes.starts_with(workbook::OLE_SIGNATURE)
            || (head.bytes.is_empty() && EXTENSIONS.contains(&head.extension))
            || self.lookalike(head.extension, head.bytes).is_some()
    }

    fn open(&self, input: Input) -> Result<Box<dyn Decoder>> {
        self.lookalike(&input.extension, input.content.head()).map_or(Ok(()), Err)?;
        let (options, block_bytes) = (Arc::clone(&self.0), input.block_bytes);
        let memory = Arc::clone(&input.memory);
        producer::spawn(move |output| {
            table::send_all(&mut Workbook::open(input)?, &options, &memory, block_bytes, output)
        })
    }
}

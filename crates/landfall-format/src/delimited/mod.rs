//! Reads delimited text: CSV, TSV and their relatives.
//!
//! `dialect` and `record` define what a text means, a byte at a time. `scanner` is the vector shortcut for regular
//! lines, which `cut` takes, and `decode` by way of `index`. `detect` works out whatever the options leave open.
//! `tables` follows a file from one table to the next. It has `scan` cut the blocks and look at `gaps` and `suspects`,
//! `tail` find what ends a table, and `audit` check the totals; `judged` then takes those lines out of the batches.

mod audit;
mod cells;
mod cut;
mod decode;
mod detect;
mod dialect;
mod fault;
mod gaps;
mod index;
mod judged;
mod options;
mod record;
mod rows;
mod scan;
mod scanner;
mod spare;
mod split;
mod suspects;
mod tables;
mod tail;
#[cfg(test)]
mod tests;

use std::{mem, sync::Arc};

use fearless_simd::Level;
use landfall_core::{FileLayout, Result, options::ConfigResult};
use serde_json::{Map, Value};

pub(crate) use self::detect::grid;
pub(crate) use self::options::DelimitedSettings;
use self::{
    decode::BlockReader,
    dialect::Dialect,
    options::{Options, Ragged},
    record::Rules,
    spare::Spare,
    tables::Tables,
};
use crate::{
    contract::{Decoder, Emit},
    input::{Context, Head, Input},
    kind::{FileFormat, Kind},
    layout::{TableLayout, Verdict},
    producer::Output,
    sniff,
    split::Splitting,
    text::{Chunk, Cut, Syntax, Table, TextOptions, Window, repeats::HeaderLines},
};

pub(crate) const KIND: Kind<DelimitedSettings> = Kind { name: "delimited", modes: &[], configure };

fn configure(settings: DelimitedSettings, context: &Context) -> ConfigResult<Arc<dyn FileFormat>> {
    let (options, text) = Options::resolve(settings, context.limits, &context.control_lines)?;
    Ok(Arc::new(Delimited { options: Arc::new(options), text: Arc::new(text) }))
}

#[derive(Debug)]
struct Delimited {
    options: Arc<Options>,
    text: Arc<TextOptions>,
}

impl FileFormat for Delimited {
    /// Any text is a table of at least one column.
    fn claims(&self, _: &Head<'_>) -> bool {
        true
    }

    fn split(&self, input: Input, splitting: &Splitting, output: &mut Output) -> Result<()> {
        split::split(self, input, splitting, output)
    }

    fn open(&self, input: Input) -> Result<Box<dyn Decoder>> {
        let extension = input.extension.clone();
        let block_bytes = input.block_bytes;
        let is_forced = input.context.is_forced;
        let promised = if is_forced { None } else { input.binary_extension.clone() };
        let memory = Arc::clone(&input.memory);
        let again = input.again.clone();
        let mut input = input.into_lines(&self.text)?;
        let refuse = if is_forced { sniff::refuse_declared_markup } else { sniff::refuse_markup };
        refuse(input.sample()?)?;
        if let Some(promised) = promised {
            sniff::refuse_message(input.sample()?, &promised)?;
        }
        let mut found = detect::read_head(&self.options, &extension, &memory, &mut input)?;
        if !self.text.sets_end {
            return Ok(Box::new(Tables::new(input, &self.options, found, (memory, again), block_bytes)?));
        }
        let mut notices = mem::take(&mut found.notices);
        notices.extend(found.remarks.notices("Line"));
        let options = options_in_effect(&self.options, &found);
        input.layout = file_layout(&found.layout, &found.dialect, found.names.len());
        let syntax = Arc::new(FileSyntax::new(found, &self.options, &self.text));
        Ok(input.into_decoder(Table { syntax, options, notices }, block_bytes))
    }
}

/// Returns what a file whose first table has so many `columns` teaches about its kind.
fn file_layout(layout: &TableLayout, dialect: &Dialect, columns: usize) -> Option<FileLayout> {
    let mut layout = layout.to_file_layout(KIND.name)?;
    dialect.remember(columns, &mut layout);
    Some(layout)
}

fn options_in_effect(options: &Options, found: &detect::Head) -> Map<String, Value> {
    let text = |bytes: &[u8]| Value::from(String::from_utf8_lossy(bytes));
    let keys = [
        ("type", "delimited".into()),
        ("delimiter", text(&found.dialect.delimiter)),
        ("quote", text(found.dialect.quote.as_slice())),
        ("escape", found.dialect.escape_key().into()),
        ("header", found.header_rows.into()),
        ("comment", options.comment.as_deref().unwrap_or("").into()),
        ("trim", options.trim.into()),
        ("ragged", if options.ragged == Ragged::Pad { "pad" } else { "reject" }.into()),
    ];
    let names = options.header.names.as_deref().map(|names| ("names", names.into()));
    let skip_head = found.skip_head.map(|lines| ("skip_head", lines.into()));
    keys.into_iter().chain(names).chain(skip_head).map(|(key, value)| (key.to_owned(), value)).collect()
}

struct FileSyntax {
    dialect: Dialect,
    names: Vec<String>,
    spare: Option<Spare>,
    /// The first rows have this many fields, if that differs from the table's width.
    other_width: Option<usize>,
    header: HeaderLines,
    options: Arc<Options>,
    text_options: Arc<TextOptions>,
}

impl FileSyntax {
    fn new(head: detect::Head, options: &Arc<Options>, text_options: &Arc<TextOptions>) -> Self {
        let detect::Head { dialect, names, spare, other_width, header_lines: header, .. } = head;
        Self {
            dialect,
            names,
            spare,
            other_width,
            header,
            options: Arc::clone(options),
            text_options: Arc::clone(text_options),
        }
    }

    /// A file that is said to have no header has no further ones.
    fn may_have_headers(&self) -> bool {
        self.options.header.rows != Some(0)
    }

    /// The verdicts come first, so that a note in a spare column does not bring that column in.
    fn decode_judged(&self, chunk: &Chunk, verdicts: &[(u64, Verdict)], emit: &mut Emit<'_>) -> Result<()> {
        let reader = BlockReader::new(self.rules(), &self.names, &self.header, chunk).knowing(self.other_width);
        let mut cells = Vec::new();
        reader.decode(Some(Level::new()), &mut |batch| {
            judged::apply(verdicts, batch, &mut |batch| match &self.spare {
                Some(spare) => emit(&spare.leave_out(batch, &mut cells)),
                None => emit(batch),
            })
        })
    }

    fn rules(&self) -> Rules<'_> {
        let width = self.names.len();
        let widths = if self.options.ragged == Ragged::Pad { 1..=width } else { width..=width };
        Rules { dialect: self.dialect.latest(), options: &self.options, text_options: &self.text_options, widths }
    }
}

impl Syntax for FileSyntax {
    fn names(&self) -> &[String] {
        self.spare.as_ref().map_or(&self.names, |spare| &spare.other_names)
    }

    fn cut(&self, window: Window<'_>, limit: usize) -> Cut {
        cut::cut(self.rules(), window, limit)
    }

    fn is_uniform(&self) -> bool {
        self.dialect.latest().reads_as(&self.dialect)
    }

    fn keeps_left_out(&self) -> bool {
        true
    }

    fn decode(&self, chunk: &Chunk, emit: &mut Emit<'_>) -> Result<()> {
        self.decode_judged(chunk, &[], emit)
    }
}

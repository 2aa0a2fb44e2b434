//! Reads JSON, either as a value on each line or as documents of any size and layout.
//!
//! Plain lines are cut at their ends and read by `decode`. Anything else goes through `walker`, which follows the paths
//! and has `frame` find where each record ends without parsing it. `records` parses those, on whichever thread has
//! their block. `outline` and `common` are the earlier passes that an envelope needs. `lists` and `child_records`
//! make records of the lists within records, whatever their format.

mod batch;
mod by_line;
mod child_records;
mod common;
mod decode;
mod detect;
mod document;
mod expected;
mod frame;
mod hint;
mod lists;
mod options;
mod outline;
mod path;
mod records;
mod scanner;
mod split;
mod string;
#[cfg(test)]
mod tests;
mod tokenizer;
mod walker;

use std::sync::Arc;

use landfall_core::{Error, Result, options::ConfigResult};

pub(crate) use self::options::JsonSettings;
pub use self::{
    child_records::{ChildPlace, ChildRecords},
    lists::{ColumnUse, Split, Splitter},
};
use self::{detect::Layout, options::Options};
use crate::{
    contract::{Decoder, Emit},
    envelope::{self, Notation},
    input::{Context, Head, Input},
    kind::{FileFormat, Kind},
    producer::Output,
    split::Splitting,
    text::{Chunk, Syntax, Table},
};

pub(crate) const KIND: Kind<JsonSettings> = Kind { name: "json", modes: &["auto", "rows", "document"], configure };

fn configure(settings: JsonSettings, context: &Context) -> ConfigResult<Arc<dyn FileFormat>> {
    Ok(Arc::new(Json(Arc::new(Options::resolve(settings, context)?))))
}

#[derive(Debug)]
struct Json(Arc<Options>);

impl FileFormat for Json {
    fn claims(&self, head: &Head<'_>) -> bool {
        detect::is_json(head)
    }

    fn split(&self, input: Input, splitting: &Splitting, output: &mut Output) -> Result<()> {
        split::split(&self.0, input, splitting, output)
    }

    fn open(&self, mut input: Input) -> Result<Box<dyn Decoder>> {
        let options = self.0.in_feed(&input.memory);
        options.misfit.clone().map_or(Ok(()), Err)?;
        let layout = match options.is_by_line {
            Some(false) => Layout::Other,
            _ => detect::layout(&mut input, &options)?,
        };
        if options.is_by_line == Some(true) && layout == Layout::Free {
            return Err(Error::file("this JSON does not have one value on each line; set format.mode = \"auto\""));
        }
        let is_by_line = options.is_by_line.unwrap_or(layout == Layout::Lines);
        let remembered = if options.sets_record_path {
            Some(options.keyed_layout(&input.memory))
        } else if is_by_line || layout == Layout::Single {
            let keys = detect::first_keys(&input, &options);
            let are_lines = is_by_line
                || detect::is_named_lines(&input)
                || envelope::fits_lines(Notation::Json, &keys, &input.memory);
            are_lines.then(|| envelope::lines_layout(Notation::Json, keys, &input.memory))
        } else {
            None
        };
        // A lone line of JSON Lines is streamed too, since it may be a list of any length.
        if !is_by_line {
            return document::open(input, options, remembered);
        }
        let block_bytes = input.block_bytes;
        let input = input.into_lines(&options.text)?;
        let table = Table { options: options.in_effect("rows"), syntax: options, notices: Vec::new() };
        let decoder = input.into_decoder(table, block_bytes);
        Ok(envelope::summarised(decoder, move |summary| summary.layouts.extend(remembered.clone())))
    }
}

impl Syntax for Options {
    fn decode(&self, chunk: &Chunk, emit: &mut Emit<'_>) -> Result<()> {
        if self.record_path.steps.is_empty() {
            decode::decode(chunk, &self.limits, emit)
        } else {
            by_line::decode(chunk, self, emit)
        }
    }
}

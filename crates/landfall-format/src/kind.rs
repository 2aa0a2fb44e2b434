//! Defines what each format implements, so that it can stand in the list of formats.

use std::{fmt::Debug, sync::Arc};

use landfall_core::{Error, Result, options::ConfigResult};

use crate::{
    contract::Decoder,
    input::{Context, Head, Input},
    producer::Output,
    split::Splitting,
};

/// A format with its options, shared by all the files of a source.
pub(crate) trait FileFormat: Debug + Send + Sync {
    /// Tells whether `auto` should choose this format for a file that begins with `head`.
    fn claims(&self, head: &Head<'_>) -> bool;

    /// Tells whether the format reads text, so that the checks on encodings and foreign text apply to its files.
    fn is_text(&self) -> bool {
        true
    }

    /// Opens a file. If `type` forces this format, the file may really be in any other.
    fn open(&self, input: Input) -> Result<Box<dyn Decoder>>;

    /// Sends the file as the slices of smaller ones, and reads it to its end.
    fn split(&self, _input: Input, _splitting: &Splitting, _output: &mut Output) -> Result<()> {
        Err(Error::file("only delimited text, JSON and XML can be split, or other text with split.separator"))
    }
}

/// A format's entry in the list of formats. Its `name` is the value of `format.type`.
pub(crate) struct Kind<Settings> {
    pub(crate) name: &'static str,
    /// The format takes these values for `mode`. Under `auto`, another format's value rules it out.
    pub(crate) modes: &'static [&'static str],
    /// Checks the format's keys.
    pub(crate) configure: fn(Settings, &Context) -> ConfigResult<Arc<dyn FileFormat>>,
}

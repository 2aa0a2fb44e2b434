//! The keys of `type = "delimited"`.

use landfall_core::{
    Limits,
    options::{ConfigResult, Text, invalid},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::dialect::dump;
use crate::{
    layout::{HeaderOptions, HeaderSettings},
    text::{TextOptions, TextSettings},
};

/// The keys of delimited text.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct DelimitedSettings {
    delimiter: Option<Text>,
    quote: Option<Text>,
    escape: Option<Text>,
    comment: Option<Text>,
    trim: Option<bool>,
    ragged: Option<Ragged>,
    #[serde(rename = "..header")]
    #[schemars(flatten)]
    header: HeaderSettings,
    #[serde(rename = "..text")]
    #[schemars(flatten)]
    text: TextSettings,
}

impl DelimitedSettings {
    /// Whether a key shows that the files are meant to be read as delimited text.
    pub(crate) fn describes_table(&self) -> bool {
        self.delimiter.is_some() || self.comment.is_some() || self.header.is_set()
    }

    pub(crate) fn rules_out_header(&self) -> bool {
        self.header.rules_out_header()
    }
}

/// What becomes of a row with too few fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ragged {
    Reject,
    Pad,
}

/// Whatever is `None` here is detected for each file.
#[derive(Clone, Debug)]
pub(super) struct Options {
    pub(super) delimiter: Option<String>,
    /// The inner `None` is `""`: there is no such character.
    pub(super) quote: Option<Option<u8>>,
    pub(super) escape: Option<Option<u8>>,
    /// `escape` names a dump, and so is a backslash.
    pub(super) is_dump: bool,
    pub(super) header: HeaderOptions,
    pub(super) comment: Option<String>,
    pub(super) trim: bool,
    pub(super) ragged: Ragged,
    pub(super) limits: Limits,
}

impl Options {
    pub(super) fn resolve(
        settings: DelimitedSettings,
        limits: Limits,
        control_lines: &[String],
    ) -> ConfigResult<(Self, TextOptions)> {
        let delimiter = settings.delimiter.map(|Text(text)| text.replace("\\t", "\t"));
        if delimiter.as_ref().is_some_and(|text| text.is_empty() || text.contains(['\n', '\r'])) {
            return Err(invalid("delimiter", "expected one or more characters that are not line ends"));
        }
        let character = |key: &str, given: Option<Text>| match given.as_ref().map(|Text(text)| text.as_bytes()) {
            None => Ok(None),
            Some([]) => Ok(Some(None)),
            Some([byte]) if delimiter.as_ref().is_some_and(|text| text.as_bytes().contains(byte)) => {
                Err(invalid(key, "this character is part of the delimiter; choose another, or \"\" for none"))
            }
            Some([byte]) if byte.is_ascii_graphic() => Ok(Some(Some(*byte))),
            Some(_) if key == "escape" => {
                Err(invalid(key, "expected one visible ASCII character, \"dump\", or \"\" for none"))
            }
            Some(_) => Err(invalid(key, "expected one visible ASCII character, or \"\" for none")),
        };
        let is_dump = settings.escape.as_ref().is_some_and(|Text(text)| text == dump::NAME);
        let quote = character("quote", settings.quote)?;
        let escape = character("escape", if is_dump { Some(Text("\\".to_owned())) } else { settings.escape })?;
        let options = Self {
            delimiter,
            quote,
            escape,
            is_dump,
            header: HeaderOptions::resolve(settings.header, limits)?,
            comment: settings.comment.map(|Text(text)| text).filter(|text| !text.is_empty()),
            trim: settings.trim.unwrap_or(true),
            ragged: settings.ragged.unwrap_or(Ragged::Reject),
            limits,
        };
        Ok((options, TextOptions::resolve(settings.text, control_lines)?))
    }

    #[inline]
    pub(super) fn is_comment(&self, line: &[u8]) -> bool {
        self.comment.as_ref().is_some_and(|mark| line.starts_with(mark.as_bytes()))
    }
}

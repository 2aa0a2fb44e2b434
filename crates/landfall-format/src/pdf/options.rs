//! The keys of `type = "pdf"`.

use std::ops::RangeInclusive;

use hayro_interpret::kurbo::Rect;
use landfall_core::{
    Limits, Result, Secret,
    options::{ConfigResult, SecretText, Text, TextList, invalid},
};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Map, Value};

use crate::layout::{HeaderOptions, HeaderSettings};

/// The name of the part that holds text.
pub(super) const TEXT: &str = "text";

/// The keys of PDF.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct PdfSettings {
    mode: Option<String>,
    text_blocks: Option<bool>,
    tables: Option<Vec<Pick>>,
    password: Option<SecretText>,
    empty_value: Option<Text>,
    #[serde(rename = "..header")]
    #[schemars(flatten)]
    header: HeaderSettings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Text,
    Tables,
}

/// An entry of `tables`. A table is picked if it meets all that is set.
#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct Pick {
    pub(super) name: String,
    #[serde(default)]
    pub(super) columns: TextList,
    #[schemars(with = "Option<serde_json::Value>")]
    pub(super) pages: Option<Pages>,
    #[schemars(with = "Option<serde_json::Value>")]
    pub(super) area: Option<Area>,
    #[serde(default)]
    pub(super) bold_header: bool,
    #[serde(default)]
    pub(super) vertical: bool,
}

#[derive(Debug)]
pub(super) struct Pages(pub(super) Vec<RangeInclusive<u64>>);

/// A rectangle, in points from the top left of the page.
#[derive(Debug)]
pub(super) struct Area(pub(super) Rect);

#[derive(Debug)]
pub(super) struct Options {
    pub(super) mode: Mode,
    pub(super) has_text_blocks: bool,
    /// The entries of `tables`. With none, every table is read.
    pub(super) picks: Vec<Pick>,
    pub(super) header: HeaderOptions,
    pub(super) password: Option<Secret>,
    pub(super) empty_value: String,
}

impl Options {
    pub(super) fn resolve(settings: PdfSettings, limits: Limits) -> ConfigResult<Self> {
        let reads_tables = settings.mode.as_ref().map_or(settings.tables.is_some(), |mode| mode == "tables");
        let mode = if reads_tables { Mode::Tables } else { Mode::Text };
        if mode == Mode::Text && (settings.tables.is_some() || settings.text_blocks == Some(false)) {
            let key = if settings.tables.is_some() { "tables" } else { "text_blocks" };
            return Err(invalid(key, "this key needs mode = \"tables\""));
        }
        let picks = settings.tables.unwrap_or_default();
        for (index, Pick { name, columns, .. }) in picks.iter().enumerate() {
            let mut taken = picks[..index].iter().map(|other| other.name.as_str()).chain([TEXT]);
            if !name.contains(char::is_alphanumeric) || taken.any(|other| other.eq_ignore_ascii_case(name)) {
                let problem = "each table needs a name of its own, other than `text`";
                return Err(invalid(&format!("tables[{index}].name"), problem));
            }
            if columns.0.iter().any(|heading| heading.trim().is_empty()) {
                return Err(invalid(&format!("tables[{index}].columns"), "a heading cannot be blank"));
            }
        }
        Ok(Self {
            mode,
            has_text_blocks: settings.text_blocks.unwrap_or(true),
            picks,
            header: HeaderOptions::resolve(settings.header, limits)?,
            password: settings.password.map(|SecretText(password)| password),
            empty_value: settings.empty_value.map(|Text(text)| text).unwrap_or_default(),
        })
    }

    /// What a preview shows for a part. The password is not among them.
    pub(super) fn in_effect(&self, header_rows: usize) -> Map<String, Value> {
        let mut keys = vec![("type", "pdf".into()), ("mode", TEXT.into()), ("header", header_rows.into())];
        if self.mode == Mode::Tables {
            keys[1].1 = "tables".into();
            keys.extend([
                ("text_blocks", self.has_text_blocks.into()),
                ("empty_value", self.empty_value.as_str().into()),
            ]);
        }
        keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }
}

impl<'de> Deserialize<'de> for Pages {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let last = if last.trim().is_empty() { u64::MAX } else { last.trim().parse().ok()? };
            Some(first.trim().parse().ok()?..=last).filter(|range| !range.is_empty() && !range.contains(&0))
        };
        let ranges = TextList::deserialize(deserializer)?.0.join(",").split(',').map(range).collect::<Option<_>>();
        ranges
            .map(Self)
            .ok_or_else(|| D::Error::custom("expected pages counted from 1, such as 2, [1, 3] or \"2-4,7-\""))
    }
}

impl<'de> Deserialize<'de> for Area {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Vec::<f64>::deserialize(deserializer)?[..] {
            [x0, y0, x1, y1] if x0 < x1 && y0 < y1 => Ok(Self(Rect { x0, y0, x1, y1 })),
            _ => Err(D::Error::custom("expected [left, top, right, bottom], in points from the page's top left")),
        }
    }
}

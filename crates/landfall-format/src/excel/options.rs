//! The keys of `type = "excel"`.

use encoding_rs::Encoding;
use landfall_core::{
    Limits, Result,
    options::{ConfigResult, TextList, invalid},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::address::{Address, Area};
use crate::{
    input::Context,
    layout::{HeaderOptions, HeaderSettings},
    text::{TextOptions, TextSettings},
};

/// The keys of workbooks.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct ExcelSettings {
    sheets: Option<TextList>,
    ranges: Option<TextList>,
    metadata_cells: Option<TextList>,
    skip_merged: Option<bool>,
    #[serde(rename = "..header")]
    #[schemars(flatten)]
    header: HeaderSettings,
    #[serde(rename = "..text")]
    #[schemars(flatten)]
    text: TextSettings,
}

/// The sheet that a range or a metadata cell is on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    Unnamed,
    Each,
    Sheet(String),
}

impl Scope {
    /// Takes a name with or without the quotes that Excel's formulas put around it.
    fn parse(name: &str) -> Self {
        match name.trim() {
            "" => Self::Unnamed,
            "*" => Self::Each,
            name => {
                let quoted = name.strip_prefix('\'').and_then(|name| name.strip_suffix('\''));
                Self::Sheet(quoted.map_or_else(|| name.to_owned(), |name| name.replace("''", "'")))
            }
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub(super) scope: Scope,
    pub(super) area: Area,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct MetadataCells {
    pub(super) scope: Scope,
    pub(super) name: Address,
    pub(super) value: Address,
}

#[derive(Debug)]
pub(super) struct Options {
    /// This list and the next two are empty if their keys are not set.
    pub(super) sheets: Vec<String>,
    pub(super) ranges: Vec<Range>,
    pub(super) metadata: Vec<MetadataCells>,
    pub(super) skip_merged: bool,
    pub(super) header: HeaderOptions,
    pub(super) text: TextOptions,
    /// The encoding of `text`, if the key is set. It wins over what markup declares.
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) limits: Limits,
    /// The keys that are the same for every part, for `Part::options`.
    pub(super) in_effect: Map<String, Value>,
}

impl Options {
    pub(super) fn resolve(settings: ExcelSettings, context: &Context) -> ConfigResult<Self> {
        let texts = |key, list: Option<TextList>| match list {
            Some(TextList(texts)) if texts.is_empty() || texts.iter().any(|text| text.trim().is_empty()) => {
                Err(invalid(key, "this is empty; fill it in, or remove the key"))
            }
            list => Ok(list.unwrap_or_default().0),
        };
        let sheets = texts("sheets", settings.sheets)?;
        let ranges = texts("ranges", settings.ranges)?.join(",");
        let cells = texts("metadata_cells", settings.metadata_cells)?.join(",");
        let misspelt = |key, text: &str, example| invalid(key, format!("{text:?} is not written like {example}"));
        let ranges = parse_ranges(&ranges).map_err(|rest| {
            misspelt("ranges", rest, "\"Sheet1!A1:B5\" or \"*!A5:F\", from top left to bottom right")
        })?;
        let metadata = parse_metadata(&cells).map_err(|rest| {
            misspelt("metadata_cells", rest, "\"<Sheet1>_A1:B1|A2:B2\", with a name's cell and then its value's")
        })?;
        let header = HeaderOptions::resolve(settings.header, context.limits)?;
        let text = TextOptions::resolve(settings.text, &context.control_lines)?;
        let encoding = text.sets_encoding.then_some(text.encoding);
        let skip_merged = settings.skip_merged.unwrap_or(false);
        let in_effect = [
            ("type", Some("excel".into())),
            ("skip_merged", Some(skip_merged.into())),
            ("metadata_cells", (!cells.is_empty()).then(|| cells.as_str().into())),
            ("names", header.names.as_deref().map(Value::from)),
            ("skip_head", text.skip_head.map(Value::from)),
            ("skip_tail", (text.skip_tail > 0).then(|| text.skip_tail.into())),
            ("skip_matching", text.skip_matching.as_ref().map(|pattern| pattern.as_str().into())),
            ("stop_at", text.stop_at.as_ref().map(|pattern| pattern.as_str().into())),
        ];
        let in_effect = in_effect.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        Ok(Self { sheets, ranges, metadata, skip_merged, header, text, encoding, limits: context.limits, in_effect })
    }
}

/// The first item of a list, and the rest from its separator on. A sheet's name can hold a separator but never a
/// colon, so an item ends at the first separator after its colon.
fn split_item<'a>(list: &'a str, separators: &[char]) -> (&'a str, &'a str) {
    let colon = list.find(':').unwrap_or(list.len());
    list.split_at(list[colon..].find(separators).map_or(list.len(), |distance| colon + distance))
}

/// Parses `ranges`. The error is the item that is at fault.
fn parse_ranges(mut list: &str) -> Result<Vec<Range>, &str> {
    let mut ranges = Vec::new();
    while !list.trim().is_empty() {
        let (item, rest) = split_item(list, &[',']);
        let (sheet, area) = item.rsplit_once('!').unwrap_or(("", item));
        ranges.push(Range { scope: Scope::parse(sheet), area: Area::parse(area).ok_or(item)? });
        list = rest.get(1..).unwrap_or("");
    }
    Ok(ranges)
}

/// A sheet's name holds for the pairs after it, up to the next comma. The error is the item that is at fault.
fn parse_metadata(mut list: &str) -> Result<Vec<MetadataCells>, &str> {
    let mut pairs = Vec::new();
    let mut scope = Scope::Unnamed;
    while !list.trim().is_empty() {
        let (item, rest) = split_item(list, &['|', ',']);
        let mut cells = item.trim();
        if let Some((sheet, after)) = cells.strip_prefix('<').and_then(|cells| cells.rsplit_once(">_")) {
            scope = Scope::parse(sheet);
            cells = after;
        }
        let addresses = cells.split_once(':').and_then(|(name, value)| Address::parse(name).zip(Address::parse(value)));
        let (name, value) = addresses.ok_or(item)?;
        pairs.push(MetadataCells { scope: scope.clone(), name, value });
        if rest.starts_with(',') {
            scope = Scope::Unnamed;
        }
        list = rest.get(1..).unwrap_or("");
    }
    Ok(pairs)
}

//! The keys of `type = "fixed_width"`.

use std::{num::NonZeroUsize, sync::Arc};

use landfall_core::{
    Limits, Result,
    options::{Section, Text},
};
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

use super::{
    layout::{Bounds, Layout},
    measure::{Measure, Unit},
    separator::Separator,
    trim::Trim,
};
use crate::{input::Context, text::TextOptions};

const MAX_WIDTH_DEFAULT: usize = 512;

/// The keys that no other format takes, and that mean nothing without widths.
const DEPENDENT_KEYS: [&str; 7] =
    ["max_width", "unit", "padding", "keep_padding", "line_separator", "multiline", "skip_trailing"];

#[derive(Deserialize, JsonSchema)]
struct OwnKeys {
    #[schemars(with = "Value")]
    widths: Option<IgnoredAny>,
    max_width: Option<NonZeroUsize>,
    #[serde(default)]
    unit: Unit,
    padding: Option<Text>,
    #[serde(default)]
    keep_padding: bool,
    line_separator: Option<Text>,
    #[serde(default)]
    multiline: bool,
    #[serde(default)]
    skip_trailing: bool,
}

/// Under `auto` these may be meant for another format.
#[derive(Deserialize, JsonSchema)]
struct SharedKeys {
    header: Option<Value>,
    trim: Option<bool>,
    quote: Option<Text>,
}

#[derive(Debug)]
pub(super) struct Options {
    pub(super) layouts: Vec<Layout>,
    /// The places of the layouts, that with the longest prefix first.
    by_prefix: Vec<usize>,
    pub(super) unit: Unit,
    /// This and the separator are detected if they are `None`.
    pub(super) header_rows: Option<usize>,
    pub(super) separator: Option<Separator>,
    pub(super) multiline: bool,
    pub(super) skip_trailing: bool,
    pub(super) trim: Trim,
    pub(super) text: Arc<TextOptions>,
    pub(super) limits: Limits,
    /// The keys that are the same for every file and layout, with their defaults.
    pub(super) keys: Map<String, Value>,
}

impl Options {
    /// `None` if the format is not wanted.
    pub(super) fn from_section(section: &mut Section, context: &Context) -> Result<Option<Self>> {
        let own = section.read::<OwnKeys>()?;
        let limits = context.limits;
        let max_width = own.max_width.map_or(MAX_WIDTH_DEFAULT, NonZeroUsize::get);
        let bounds = Bounds { max_width, columns: limits.columns, skip_trailing: own.skip_trailing };
        let Some(layouts) = read_layouts(section, own.widths.is_some(), bounds, context.is_forced)? else {
            return Ok(None);
        };
        let shared = section.read::<SharedKeys>()?;
        let text = TextOptions::from_section(section)?;
        Measure::of(own.unit, text.encoding).map_err(|problem| section.invalid("unit", problem))?;
        let character = |key: &str, given: Option<Text>, default: &str| {
            let text = given.map_or_else(|| default.to_owned(), |Text(text)| unescape(&text));
            let is_valid = text.chars().count() <= 1 && !text.contains(['\n', '\r']);
            is_valid.then_some(text).ok_or_else(|| section.invalid(key, "expected one character, or \"\" for none"))
        };
        let padding = character("padding", own.padding, " ")?;
        let quote = character("quote", shared.quote, "")?;
        let header_rows = match shared.header {
            None => None,
            Some(Value::Bool(has_header)) => Some(usize::from(has_header)),
            Some(rows) => Some(
                serde_json::from_value(rows)
                    .map_err(|_| section.invalid("header", "expected true, false or a number of rows"))?,
            ),
        };
        let separator = own.line_separator.map(|Text(text)| Separator::named(&unescape(&text)));
        if separator == Some(Separator::None) && layouts.iter().any(|layout| layout.has_rest || own.skip_trailing) {
            let problem = "with none, nothing marks where a width of \"*\" or skip_trailing ends; give every width";
            return Err(section.invalid("line_separator", problem));
        }
        let mut by_prefix: Vec<usize> = (0..layouts.len()).collect();
        by_prefix.sort_by_key(|index| std::cmp::Reverse(layouts[*index].prefix.len()));
        let trim = shared.trim.unwrap_or(true);
        let keys = [
            ("type", json!("fixed_width")),
            ("max_width", json!(max_width)),
            ("unit", json!(own.unit)),
            ("padding", json!(padding)),
            ("keep_padding", json!(own.keep_padding)),
            ("trim", json!(trim)),
            ("quote", json!(quote)),
            ("multiline", json!(own.multiline)),
            ("skip_trailing", json!(own.skip_trailing)),
        ];
        Ok(Some(Self {
            layouts,
            by_prefix,
            unit: own.unit,
            header_rows,
            separator,
            multiline: own.multiline,
            skip_trailing: own.skip_trailing,
            trim: Trim::new(trim, padding, own.keep_padding, quote),
            text: Arc::new(text),
            limits,
            keys: keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        }))
    }

    /// The place of the layout of the record that `text` begins with.
    #[inline]
    pub(super) fn layout_of(&self, text: &[u8]) -> Option<usize> {
        self.by_prefix.iter().copied().find(|index| self.layouts[*index].has_prefix(text))
    }

    pub(super) fn longest_prefix_bytes(&self) -> usize {
        self.layouts[self.by_prefix[0]].prefix.len()
    }
}

fn read_layouts(
    section: &mut Section,
    has_widths: bool,
    bounds: Bounds,
    is_forced: bool,
) -> Result<Option<Vec<Layout>>> {
    let mut named = section.named_children("layouts")?;
    if named.iter().any(|(name, _)| name.eq_ignore_ascii_case("error")) {
        return Err(section.invalid("layouts.error", "the table TABLE_error holds the rejects; choose another name"));
    }
    match (has_widths, named.is_empty()) {
        (true, true) => Ok(Some(vec![Layout::from_section(section, bounds)?])),
        (true, false) => Err(section.invalid("widths", "each of the layouts has its own; remove this key")),
        (false, false) if is_forced && section.has("names") => {
            Err(section.invalid("names", "each of the layouts has its own; move this key there"))
        }
        (false, false) => Layout::all_named(&mut named, bounds).map(Some),
        (false, true) if is_forced || DEPENDENT_KEYS.iter().any(|key| section.has(key)) => {
            Err(section.invalid("widths", "fixed-width text needs this key, or else `layouts`"))
        }
        (false, true) => Ok(None),
    }
}

/// A shell or a literal string of TOML leaves these as they were typed.
fn unescape(text: &str) -> String {
    text.replace("\\t", "\t").replace("\\r", "\r").replace("\\n", "\n")
}

//! The keys of `type = "fixed_width"`.

use std::{num::NonZeroUsize, sync::Arc};

use landfall_core::{
    Limits,
    options::{AtKey, ConfigResult, Named, Text, TextList, UnderKey, invalid},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    layout::{Bounds, Layout, LayoutSettings},
    measure::{Measure, Unit},
    separator::Separator,
    trim::Trim,
};
use crate::{
    input::Context,
    layout::HeaderRows,
    text::{TextOptions, TextSettings},
};

const MAX_WIDTH_DEFAULT: usize = 512;

/// The keys of fixed-width text.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct FixedWidthSettings {
    widths: Option<Value>,
    names: Option<TextList>,
    #[serde(default)]
    layouts: Named<LayoutSettings>,
    max_width: Option<NonZeroUsize>,
    unit: Option<Unit>,
    padding: Option<Text>,
    keep_padding: Option<bool>,
    line_separator: Option<Text>,
    multiline: Option<bool>,
    skip_trailing: Option<bool>,
    header: Option<HeaderRows>,
    trim: Option<bool>,
    quote: Option<Text>,
    #[serde(rename = "..text")]
    #[schemars(flatten)]
    text: TextSettings,
}

impl FixedWidthSettings {
    /// Whether a key is set that no other format takes, and that means nothing without widths.
    fn needs_widths(&self) -> bool {
        self.max_width.is_some()
            || self.unit.is_some()
            || self.padding.is_some()
            || self.keep_padding.is_some()
            || self.line_separator.is_some()
            || self.multiline.is_some()
            || self.skip_trailing.is_some()
    }
}

#[derive(Debug)]
pub(super) struct Options {
    pub(super) layouts: Vec<Layout>,
    /// The places of the layouts, that with the longest prefix first.
    by_prefix: Vec<usize>,
    pub(super) unit: Unit,
    /// The header and the separator are detected if they are `None`.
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
    /// Gives `None` under `auto` if no widths are set.
    pub(super) fn resolve(settings: FixedWidthSettings, context: &Context) -> ConfigResult<Option<Self>> {
        let limits = context.limits;
        let max_width = settings.max_width.map_or(MAX_WIDTH_DEFAULT, NonZeroUsize::get);
        let unit = settings.unit.unwrap_or_default();
        let keep_padding = settings.keep_padding.unwrap_or(false);
        let multiline = settings.multiline.unwrap_or(false);
        let skip_trailing = settings.skip_trailing.unwrap_or(false);
        let bounds = Bounds { max_width, columns: limits.columns, skip_trailing };
        let Some(layouts) = resolve_layouts(&settings, bounds, context.is_forced)? else { return Ok(None) };
        let text = TextOptions::resolve(settings.text, &context.control_lines)?;
        Measure::of(unit, text.encoding).at("unit")?;
        let character = |key: &str, given: Option<Text>, default: &str| {
            let text = given.map_or_else(|| default.to_owned(), |Text(text)| unescape(&text));
            let is_valid = text.chars().count() <= 1 && !text.contains(['\n', '\r']);
            is_valid.then_some(text).ok_or_else(|| invalid(key, "expected one character, or \"\" for none"))
        };
        let padding = character("padding", settings.padding, " ")?;
        let quote = character("quote", settings.quote, "")?;
        let header_rows = settings.header.map(|HeaderRows(rows)| rows);
        let separator = settings.line_separator.map(|Text(text)| Separator::named(&unescape(&text)));
        if separator == Some(Separator::None) && layouts.iter().any(|layout| layout.has_rest || skip_trailing) {
            let problem = "with none, nothing marks where a width of \"*\" or skip_trailing ends; give every width";
            return Err(invalid("line_separator", problem));
        }
        let mut by_prefix: Vec<usize> = (0..layouts.len()).collect();
        by_prefix.sort_by_key(|index| std::cmp::Reverse(layouts[*index].prefix.len()));
        let trim = settings.trim.unwrap_or(true);
        let keys = [
            ("type", json!("fixed_width")),
            ("max_width", json!(max_width)),
            ("unit", json!(unit)),
            ("padding", json!(padding)),
            ("keep_padding", json!(keep_padding)),
            ("trim", json!(trim)),
            ("quote", json!(quote)),
            ("multiline", json!(multiline)),
            ("skip_trailing", json!(skip_trailing)),
        ];
        Ok(Some(Self {
            layouts,
            by_prefix,
            unit,
            header_rows,
            separator,
            multiline,
            skip_trailing,
            trim: Trim::new(trim, padding, keep_padding, quote),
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

fn resolve_layouts(
    settings: &FixedWidthSettings,
    bounds: Bounds,
    is_forced: bool,
) -> ConfigResult<Option<Vec<Layout>>> {
    let Named(named) = &settings.layouts;
    if named.iter().any(|(name, _)| name.eq_ignore_ascii_case("error")) {
        return Err(invalid("layouts.error", "the table TABLE_error holds the rejects; choose another name"));
    }
    match (&settings.widths, named.is_empty()) {
        (Some(widths), true) => Ok(Some(vec![Layout::resolve(widths, settings.names.as_ref(), bounds)?])),
        (Some(_), false) => Err(invalid("widths", "each of the layouts has its own; remove this key")),
        (None, false) if is_forced && settings.names.is_some() => {
            Err(invalid("names", "each of the layouts has its own; move this key there"))
        }
        (None, false) => Layout::resolve_named(named, bounds).map(Some).under("layouts"),
        (None, true) if is_forced || settings.needs_widths() => {
            Err(invalid("widths", "fixed-width text needs this key, or else `layouts`"))
        }
        (None, true) => Ok(None),
    }
}

/// A shell or a literal string of TOML leaves these as they were typed.
fn unescape(text: &str) -> String {
    text.replace("\\t", "\t").replace("\\r", "\r").replace("\\n", "\n")
}

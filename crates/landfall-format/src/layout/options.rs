//! The keys `header` and `names`, which delimited text, sheets and PDF tables all take.

use landfall_core::{
    Limits,
    options::{ConfigResult, TextList, invalid},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// The keys that say where the names of the columns come from.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct HeaderSettings {
    header: Option<HeaderRows>,
    names: Option<TextList>,
}

impl HeaderSettings {
    pub(crate) fn is_set(&self) -> bool {
        self.header.is_some() || self.names.is_some()
    }

    pub(crate) fn rules_out_header(&self) -> bool {
        matches!(self.header, Some(HeaderRows(0)))
    }
}

/// The value of `header`: a number of rows, or a boolean for one or none.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
pub(crate) struct HeaderRows(pub(crate) usize);

impl TryFrom<Value> for HeaderRows {
    type Error = &'static str;

    fn try_from(header: Value) -> Result<Self, Self::Error> {
        let rows = header.as_bool().map(usize::from).or_else(|| usize::try_from(header.as_u64()?).ok());
        rows.map(Self).ok_or("expected true, false or a number of rows")
    }
}

/// `header` and `names`, which mean the same for any table.
#[derive(Clone, Debug)]
pub(crate) struct HeaderOptions {
    /// The number of header rows. If this is unset, it is detected.
    pub(crate) rows: Option<usize>,
    pub(crate) names: Option<Vec<String>>,
}

impl HeaderOptions {
    pub(crate) fn resolve(settings: HeaderSettings, limits: Limits) -> ConfigResult<Self> {
        let names = settings.names.map(|TextList(names)| names);
        if names.as_ref().is_some_and(|names| names.is_empty() || names.len() > limits.columns) {
            return Err(invalid(
                "names",
                format!("expected from 1 to {} names, which is limits.columns", limits.columns),
            ));
        }
        Ok(Self { rows: settings.header.map(|HeaderRows(rows)| rows), names })
    }
}

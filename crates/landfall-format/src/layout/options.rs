//! The keys `header` and `names`, which delimited text, sheets and PDF tables all take.

use landfall_core::{
    Limits, Result,
    options::{Section, TextList},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize, JsonSchema)]
struct HeaderKeys {
    header: Option<Value>,
    names: Option<TextList>,
}

/// `header` and `names`, which mean the same for any table.
#[derive(Clone, Debug)]
pub(crate) struct HeaderOptions {
    /// The number of header rows. If this is unset, it is detected.
    pub(crate) rows: Option<usize>,
    pub(crate) names: Option<Vec<String>>,
}

impl HeaderOptions {
    pub(crate) fn from_section(section: &mut Section, limits: Limits) -> Result<Self> {
        let keys: HeaderKeys = section.read()?;
        let rows = keys.header.map(|header| {
            let rows = header.as_bool().map(usize::from).or_else(|| usize::try_from(header.as_u64()?).ok());
            rows.ok_or_else(|| section.invalid("header", "expected true, false or a number of rows"))
        });
        let names = keys.names.map(|TextList(names)| names);
        if names.as_ref().is_some_and(|names| names.is_empty() || names.len() > limits.columns) {
            return Err(section
                .invalid("names", format!("expected from 1 to {} names, which is limits.columns", limits.columns)));
        }
        Ok(Self { rows: rows.transpose()?, names })
    }
}

//! The keys of a source that shape its records, checked once.

use std::sync::Arc;

use chrono_tz::Tz;
use landfall_core::{
    AuditColumn, Limits, Result,
    options::{Section, TextList},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{declared::Declared, names::NameStyle, notation::Notation, selection::Selection};

#[derive(Deserialize, JsonSchema)]
struct Keys {
    #[serde(default)]
    column_names: NameStyle,
    select: Option<TextList>,
    #[serde(default)]
    drop: TextList,
    #[serde(default)]
    on_new_column: OnNewColumn,
    #[serde(default)]
    on_mismatch: OnMismatch,
    #[serde(default)]
    audit: Audit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnNewColumn {
    #[default]
    Add,
    Ignore,
    Fail,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnMismatch {
    #[default]
    Reject,
    Fail,
    Widen,
    Rescue,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Audit {
    #[default]
    All,
    Id,
    None,
}

/// How one source's records become typed rows. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Shape {
    pub(crate) name_style: NameStyle,
    /// In the sample file's order, or else the config's, less those that `select` or `drop` leave out.
    pub(crate) declared: Arc<[Arc<Declared>]>,
    pub(crate) selection: Arc<Selection>,
    pub(crate) notation: Arc<Notation>,
    pub(crate) on_new_column: OnNewColumn,
    pub(crate) on_mismatch: OnMismatch,
    pub(crate) has_sample: bool,
    /// Whether its rows are merged into their table, so that a layout must say which columns a file lacks.
    pub(crate) merges: bool,
    pub(crate) columns_max: usize,
    pub(crate) audit: &'static [AuditColumn],
}

impl Shape {
    /// Reads the shape keys of a source's table. The caller reads the other keys, and finishes the section.
    pub fn from_section(source: &mut Section, timezone: Tz, limits: Limits) -> Result<Self> {
        let keys: Keys = source.read()?;
        if keys.select.as_ref().is_some_and(|names| names.0.is_empty()) {
            return Err(source.invalid("select", "name at least one column, or remove the key to keep them all"));
        }
        let declared = Declared::read_all(source, keys.column_names)?;
        let selection = Selection::new(keys.select.map(|names| names.0), &keys.drop.0, &declared);
        let kept = declared.into_iter().filter(|column| column.sources().iter().any(|source| selection.keeps(source)));
        Ok(Self {
            name_style: keys.column_names,
            declared: kept.map(Arc::new).collect(),
            selection: Arc::new(selection),
            notation: Arc::new(Notation::from_section(source, timezone, limits)?),
            on_new_column: keys.on_new_column,
            on_mismatch: keys.on_mismatch,
            has_sample: false,
            merges: false,
            columns_max: limits.columns,
            audit: match keys.audit {
                Audit::All => &AuditColumn::ALL,
                Audit::Id => &[AuditColumn::FileId],
                Audit::None => &[],
            },
        })
    }

    /// Whether a value that does not fit its column fails its file, and not only its row.
    pub fn fails_on_mismatch(&self) -> bool {
        self.on_mismatch == OnMismatch::Fail
    }

    /// The audit columns that a new table gets.
    pub fn audit(&self) -> &[AuditColumn] {
        self.audit
    }
}

//! The keys of a source that shape its records, checked once.

use std::sync::Arc;

use chrono_tz::Tz;
use landfall_core::{
    AuditColumn, Limits,
    options::{ConfigResult, Named, TextList, UnderKey, invalid},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    declared::{ColumnSettings, Declared},
    names::NameStyle,
    notation::{Notation, NotationSettings},
    selection::Selection,
};

/// The keys that say which columns a table has, and their names and types.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct ShapeSettings {
    pub column_names: Option<NameStyle>,
    pub select: Option<TextList>,
    pub drop: Option<TextList>,
    pub on_new_column: Option<OnNewColumn>,
    pub on_mismatch: Option<OnMismatch>,
    pub audit: Option<Audit>,
    #[serde(default)]
    pub columns: Named<ColumnSettings>,
    #[serde(rename = "..notation")]
    #[schemars(flatten)]
    pub notation: NotationSettings,
}

impl ShapeSettings {
    /// Takes from `base` each key that is not set here.
    #[must_use]
    pub fn over(self, base: Self) -> Self {
        Self {
            column_names: self.column_names.or(base.column_names),
            select: self.select.or(base.select),
            drop: self.drop.or(base.drop),
            on_new_column: self.on_new_column.or(base.on_new_column),
            on_mismatch: self.on_mismatch.or(base.on_mismatch),
            audit: self.audit.or(base.audit),
            columns: self.columns.over(base.columns),
            notation: self.notation.over(base.notation),
        }
    }

    /// Gives the settings that type records in the same way, where those are not a table's rows.
    pub fn apart_from_table(&self) -> Self {
        Self { audit: Some(Audit::None), on_new_column: Some(OnNewColumn::Add), ..self.clone() }
    }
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

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Audit {
    #[default]
    All,
    Id,
    None,
}

/// How one source's records become typed rows. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Shape {
    pub(crate) name_style: NameStyle,
    /// The declared columns that `select` and `drop` keep, in the sample file's order or else the config's.
    pub(crate) declared: Arc<[Arc<Declared>]>,
    pub(crate) selection: Arc<Selection>,
    pub(crate) notation: Arc<Notation>,
    pub(crate) on_new_column: OnNewColumn,
    pub(crate) on_mismatch: OnMismatch,
    pub(crate) has_sample: bool,
    /// Whether its rows are merged into their table, so that a layout must say which columns a file lacks.
    pub(crate) merges: bool,
    /// Whether a new name gets its column only with its first value, as it may be that of a child table.
    pub(crate) awaits_values: bool,
    pub(crate) columns_max: usize,
    pub(crate) audit: &'static [AuditColumn],
}

impl Shape {
    /// `timezone` is the one that the source names, if it names one.
    pub(crate) fn resolve(settings: ShapeSettings, timezone: Option<Tz>, limits: Limits) -> ConfigResult<Self> {
        if settings.select.as_ref().is_some_and(|names| names.0.is_empty()) {
            return Err(invalid("select", "name at least one column, or remove the key to keep them all"));
        }
        let name_style = settings.column_names.unwrap_or_default();
        let declared = Declared::resolve_all(settings.columns, name_style).under("columns")?;
        let selection =
            Selection::new(settings.select.map(|names| names.0), &settings.drop.unwrap_or_default().0, &declared);
        let kept = declared.into_iter().filter(|column| column.sources().iter().any(|source| selection.keeps(source)));
        Ok(Self {
            name_style,
            declared: kept.map(Arc::new).collect(),
            selection: Arc::new(selection),
            notation: Arc::new(Notation::resolve(settings.notation, timezone, limits)?),
            on_new_column: settings.on_new_column.unwrap_or_default(),
            on_mismatch: settings.on_mismatch.unwrap_or_default(),
            has_sample: false,
            merges: false,
            awaits_values: false,
            columns_max: limits.columns,
            audit: match settings.audit.unwrap_or_default() {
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

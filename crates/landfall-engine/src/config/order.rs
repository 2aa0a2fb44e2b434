//! The keys that say which of a source's files is the newer, and which are complete.

mod names;

use landfall_core::{
    ColumnType, Error, Result,
    options::{AtKey, ConfigResult, Text, TextList, invalid},
};
use landfall_store::PathPatterns;
use schemars::JsonSchema;
use serde::Deserialize;

use self::names::{NameRank, NameRule};
use super::source::TableConfigs;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct OrderSettings {
    order_by: OrderBy,
    name_date: Option<Text>,
    snapshot: Option<TextList>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OrderBy {
    /// A file ranks by its modification time.
    #[default]
    Time,
    /// A file ranks by the date or the counter in its name.
    Name,
    /// A file ranks by the last number in its name.
    Counter,
}

#[derive(Debug)]
pub(crate) struct Order {
    /// There is none if files rank by their times.
    names: Option<NameRule>,
    snapshots: Option<PathPatterns>,
}

impl Order {
    pub(super) fn resolve(settings: OrderSettings, table_configs: &TableConfigs) -> ConfigResult<Self> {
        let OrderSettings { order_by, name_date, snapshot } = settings;
        let names = match (order_by, name_date) {
            (OrderBy::Time, None) => None,
            (OrderBy::Name, None) => Some(NameRule::DateOrCounter),
            (OrderBy::Counter, None) => Some(NameRule::Counter),
            (OrderBy::Name, Some(Text(format))) => Some(NameRule::with_format(format).at("name_date")?),
            (_, Some(_)) => return Err(invalid("name_date", r#"this needs order_by = "name" beside it"#)),
        };
        if names.is_some() && table_configs.only_append() {
            return Err(invalid(
                "order_by",
                r#"files that append have no rank; set write = "merge", "history" or "overwrite""#,
            ));
        }
        let snapshots = snapshot.map(|TextList(patterns)| PathPatterns::new(&patterns)).transpose().at("snapshot")?;
        if snapshots.is_some() {
            table_configs.check_for_snapshots()?;
        }
        Ok(Self { names, snapshots })
    }

    pub fn has_snapshots(&self) -> bool {
        self.snapshots.is_some()
    }

    /// `path` is below the source's root.
    pub fn is_snapshot(&self, path: &str) -> bool {
        self.snapshots.as_ref().is_some_and(|patterns| patterns.matches(path))
    }

    pub fn goes_by_names(&self) -> bool {
        self.names.is_some()
    }

    fn read(&self, path: &str) -> Result<Option<NameRank>> {
        self.names.as_ref().map(|rule| rule.rank(path)).transpose().map_err(Error::file)
    }

    /// Gives microseconds for a date, and `None` if files rank by time or this one's name gives no rank.
    pub fn name_rank(&self, path: &str) -> Option<i64> {
        Some(self.read(path).ok()??.number)
    }

    /// The type of what the file at `path` ranks by. It fails if its name gives no rank.
    pub fn clock(&self, path: &str) -> Result<ColumnType> {
        Ok(self.read(path)?.map_or(ColumnType::TimestampTz, |rank| rank.clock))
    }
}

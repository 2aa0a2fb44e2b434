//! `min_rows` and `max_shrink`: how few rows a file may have, by itself and beside the recent files of its feed.

use landfall_core::{Error, Result, count, options::Text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Source, threshold::OnEmpty};

const USUAL_SHRINK_PERCENT: f64 = 50.0;
/// A table with fewer rows than this often halves, so it is checked only if `max_shrink` is set.
const GUARDED_ROWS_MIN: u64 = 20;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct SizeLimits {
    min_rows: Option<u64>,
    max_shrink: Option<MaxShrink>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Text")]
enum MaxShrink {
    Off,
    Percent(f64),
}

impl TryFrom<Text> for MaxShrink {
    type Error = String;

    fn try_from(Text(text): Text) -> Result<Self, String> {
        if ["off", "false"].contains(&text.as_str()) {
            return Ok(Self::Off);
        }
        let percent = text.strip_suffix('%').and_then(|number| number.trim().parse().ok());
        let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
        percent.map(Self::Percent).ok_or_else(|| format!("{text:?} is not a share such as \"50%\", or \"off\""))
    }
}

impl SizeLimits {
    /// Names a key that is in force, if one is set.
    pub(super) fn active_key(&self) -> Option<&'static str> {
        let min_rows = self.min_rows.is_some_and(|rows| rows > 0).then_some("min_rows");
        min_rows.or(matches!(self.max_shrink, Some(MaxShrink::Percent(_))).then_some("max_shrink"))
    }
}

/// One file's rows for one table, beside those of the files before it.
pub(crate) struct Shrinkage<'a> {
    pub table: &'a str,
    pub rows: u64,
    pub rows_before: u64,
    /// The file takes the place of all that the table has.
    pub replaces_table: bool,
    pub has_records: bool,
}

impl Source {
    /// The deltas between snapshots are of any size.
    fn limits_size_of(&self, path: &str) -> bool {
        !self.order.has_snapshots() || self.order.is_snapshot(path)
    }

    /// Fails the file at `path` if its `rows`, in all its tables, are too few.
    pub(crate) fn judge_min_rows(&self, path: &str, rows: u64) -> Result<()> {
        match self.size_limits.min_rows {
            Some(min_rows) if rows < min_rows && self.limits_size_of(path) => {
                let problem = format!("it has {}, and min_rows is {min_rows}", count(rows, "row"));
                Err(self.too_small(path, &problem, "min_rows=0"))
            }
            _ => Ok(()),
        }
    }

    /// Fails the file at `path` if it has shrunk too far.
    pub(crate) fn judge_shrinkage(&self, path: &str, shrinkage: &Shrinkage<'_>) -> Result<()> {
        let Shrinkage { table, rows, rows_before, replaces_table, has_records } = *shrinkage;
        // Whoever has set on_empty = "load" expects a file that empties the table.
        let is_meant_to_empty = !has_records && self.limits_for(path).1 == OnEmpty::Load;
        let percent = match self.size_limits.max_shrink {
            Some(MaxShrink::Percent(percent)) if self.limits_size_of(path) => percent,
            None if replaces_table && rows_before >= GUARDED_ROWS_MIN && !is_meant_to_empty => USUAL_SHRINK_PERCENT,
            _ => return Ok(()),
        };
        // The nudge keeps a share that is exact on paper from rounding down.
        if rows_before.saturating_sub(rows) as f64 <= rows_before as f64 * percent / 100.0 + 1e-9 {
            return Ok(());
        }
        let problem = format!(
            "it has {} for {table} where the feed has had {rows_before}, and max_shrink is {percent}%",
            count(rows, "row")
        );
        Err(self.too_small(path, &problem, "max_shrink=off"))
    }

    /// `setting` lets the file through.
    fn too_small(&self, path: &str, problem: &str, setting: &str) -> Error {
        let remedy = match self.is_ad_hoc() {
            true => format!("load it with -o {setting}"),
            false => format!("run `landfall reprocess {} {} -o {setting}`", self.name, for_shell(path)),
        };
        Error::file(format!("{problem}; it may have been cut short. If it is whole, {remedy}"))
    }
}

/// A sender chooses the name, and an operator will paste it into a shell.
fn for_shell(path: &str) -> String {
    let is_plain = path.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-/=".contains(letter));
    if is_plain { path.to_owned() } else { format!("'{}'", path.replace('\'', r"'\''")) }
}

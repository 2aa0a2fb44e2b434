//! A source: which files, when, how they are read and where they go.

mod files;
mod naming;
mod options;
mod own;
mod resolve;
mod split;
mod table_config;

use crate::config::order::Order;
use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use landfall_core::{Error, Limits, Patterns, Result};
use landfall_format::{Children, Format, MemoryBudget, Part};
use landfall_ledger::{Lane, Ledger};
use landfall_store::{Downloads, Locator, Place, Selection};

pub(crate) use self::{
    naming::{family, family_of, label},
    options::{RecordSettings, SourceSettings},
    split::Split,
    table_config::{TableConfig, TableConfigs},
};
use super::{
    browsable::Browsable,
    change::Change,
    control::Controls,
    expect::Expect,
    listing::Listing,
    on_load::HookTarget,
    schedule::Schedule,
    sidecar::Sidecar,
    sizes::SizeLimits,
    threshold::{MaxRejects, OnEmpty},
    tidying::Tidying,
};

/// Begins the id of a source that was named on the command line.
const AD_HOC_PREFIX: &str = "load:";

/// What all the sources of a config have in common.
pub(crate) struct SharedConfig {
    pub locator: Locator,
    pub limits: Limits,
    pub memory: Arc<MemoryBudget>,
    pub spool_dir: PathBuf,
    pub exclude_names: Patterns,
    pub own_paths: Vec<PathBuf>,
    /// The roots of the sinks that are not on this machine.
    pub lakes: Vec<Place>,
    /// The ids of all the sources.
    pub ids: Arc<[String]>,
    /// Whether, to every sink, `Orders` and `orders` are one table.
    pub tables_ignore_case: bool,
    pub sink_names: Vec<String>,
    pub browsable: Vec<Browsable>,
    pub downloads: Arc<Downloads>,
    /// A large remote file may be fetched this far ahead of its reader.
    pub read_ahead_bytes: usize,
    /// Whether other processes, on other machines, can work from the same state.
    pub may_have_replicas: bool,
    /// Whether the ledger ends with the process.
    pub is_one_pass: bool,
    /// All the sources are here, even if only one is run. The list is empty while they are being read.
    pub sources: Vec<Arc<Source>>,
}

#[derive(Debug)]
pub struct Source {
    pub name: String,
    /// Expressions get this as `_source`. Unlike `name`, it stays when the source is previewed on a file.
    pub(crate) name_in_config: String,
    pub table: String,
    /// The table for a file that leaves the tokens of `table` empty.
    fallback_table: String,
    /// The source's name in receipts and in the ledger.
    pub(crate) id: String,
    /// The ids of the config's sources, unless `id` is set. Any other id that fed the same table was this source's
    /// earlier name.
    peers: Option<Arc<[String]>>,
    /// What stands before a file's path in receipts and in the ledger.
    path_prefix: String,
    pub(crate) place: Place,
    pub(crate) selection: Arc<Selection>,
    modified_after: Option<DateTime<Utc>>,
    pub(crate) schedule: Schedule,
    pub(crate) schedule_text: String,
    pub(crate) expect: Option<Expect>,
    pub(crate) on_load: Vec<HookTarget>,
    pub(crate) listing: Listing,
    pub(crate) settle: Duration,
    /// The marker and the control files.
    pub(crate) sidecars: Vec<Sidecar>,
    sidecar_names: Patterns,
    pub(crate) controls: Controls,
    pub(crate) change: Change,
    pub(crate) skip_duplicates: bool,
    pub(crate) tidying: Tidying,
    pub(crate) sinks: Vec<String>,
    pub(crate) split: Option<Split>,
    pub(crate) format: Format,
    pub(crate) table_configs: TableConfigs,
    /// The lists that become tables, and how many columns each may have.
    pub(crate) children: Option<(Arc<Children>, usize)>,
    pub(crate) spool_dir: PathBuf,
    pub(crate) max_rejects: MaxRejects,
    pub(crate) on_empty: OnEmpty,
    pub(super) size_limits: SizeLimits,
    /// These take the place of `max_rejects` and `on_empty` for a snapshot, which deletes the keys that it does not land.
    snapshot_limits: (MaxRejects, OnEmpty),
    pub(crate) order: Order,
    pub(crate) ignore_invalid: bool,
    /// The links that the log has warned of.
    reported_links: Arc<Mutex<HashSet<String>>>,
    /// The copies whose files the server did not give again, and when it was asked.
    pub(crate) sole_copies: Mutex<HashMap<PathBuf, Instant>>,
    /// This ledger is set once the source is run, if other replicas may keep its downloads.
    shared_ledger: OnceLock<Ledger>,
}

impl Source {
    /// Whether it was named on the command line, and so has no ledger that outlives the command.
    pub(crate) fn is_ad_hoc(&self) -> bool {
        self.id.starts_with(AD_HOC_PREFIX)
    }

    /// How many rejects the file at `path` may have, and whether it may be empty.
    pub(crate) fn limits_for(&self, path: &str) -> (MaxRejects, OnEmpty) {
        if self.order.is_snapshot(path) { self.snapshot_limits } else { (self.max_rejects, self.on_empty) }
    }

    /// Tells whether a table's rows do more than merge, so that each file needs a load of its own.
    pub(crate) fn tracks_changes(&self, table_config: &TableConfig) -> bool {
        table_config.tracks_changes || !table_config.keys.is_empty() && self.order.has_snapshots()
    }

    pub(crate) fn lanes(&self) -> impl Iterator<Item = Lane> {
        self.sinks.iter().map(|sink| Lane { source: self.id.clone(), sink: sink.clone() })
    }

    /// The table that the config gives a part of the file at `path`, which is below the root.
    pub(crate) fn table_for(&self, path: &str, part: &Part) -> String {
        self.table_configs.for_part(part).table.for_part(path, part, &self.fallback_table)
    }

    /// A source that was renamed, or whose root has gone up or down, would load every file again, into the table that
    /// has them already.
    pub(crate) async fn refuse_takeover(&self, ledger: &Ledger, lane: &Lane) -> Result<()> {
        let url = self.place.url();
        let roots = ledger.routes(lane).await?;
        let roots: Vec<String> = roots.into_iter().map(|route| route.root).collect();
        // The URL of a file is taken for a folder's while the file is absent, but its path stays the same.
        let is_folder = self.place.local_path().is_none_or(Path::is_dir);
        let is_named_file = |root: &str| {
            root.strip_prefix(&url)
                .and_then(|it| it.strip_suffix('/'))
                .is_some_and(|name| self.selection.only.as_deref() == Some(name))
        };
        let is_nested =
            |root: &&String| is_folder && !is_named_file(root) && (root.starts_with(&url) || url.starts_with(*root));
        if let Some(root) = roots.iter().find(is_nested)
            && self.path_prefix.is_empty()
            && !roots.contains(&url)
        {
            return Err(Error::setup(format!(
                "this source's files are known by their paths below {root}, so below {url} they would load again. Put \
                 url back, and choose files with include; or set another id, to load every file that is there"
            )));
        }
        let Some(peers) = &self.peers else { return Ok(()) };
        let is_ours = |table: &str| self.table_configs.iter().any(|table_config| table_config.table.may_give(table));
        let mut others = ledger.predecessors(lane, &self.place.url()).await?.into_iter();
        match others.find(|(id, table)| !peers.contains(id) && !id.starts_with(AD_HOC_PREFIX) && is_ours(table)) {
            Some((id, table)) => Err(Error::setup(format!(
                "the source {id}, which the config no longer has, loaded {table} from this folder. If {name} is its new \
                 name, set id = {id:?}; to load every file again, set id = {name:?}",
                name = self.name
            ))),
            None => Ok(()),
        }
    }
}

/// A date or a time, which is in `timezone` unless it has an offset of its own.
pub(crate) fn parse_instant(text: &str, timezone: Tz) -> Option<DateTime<Utc>> {
    let text = text.trim().replacen(' ', "T", 1);
    if let Ok(instant) = text.parse::<DateTime<Utc>>() {
        return Some(instant);
    }
    let local = text.parse::<NaiveDateTime>().or_else(|_| format!("{text}:00").parse());
    let local = local.or_else(|_| text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN))).ok()?;
    // In some zones a day starts at 01:00 when the clocks go forward.
    let instant = |local| timezone.from_local_datetime(&local).earliest();
    instant(local).or_else(|| instant(local.checked_add_signed(TimeDelta::hours(1))?)).map(|instant| instant.to_utc())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_without_an_offset_is_in_the_sources_zone() {
        for (text, zone, expected) in [
            ("2024-07-01", Tz::Europe__Berlin, "2024-06-30T22:00:00Z"),
            ("2024-01-01 08:30", Tz::Europe__Berlin, "2024-01-01T07:30:00Z"),
            ("2024-01-01T08:30:00-05:00", Tz::Europe__Berlin, "2024-01-01T13:30:00Z"),
            ("2024-09-08", Tz::America__Santiago, "2024-09-08T04:00:00Z"),
        ] {
            assert_eq!(parse_instant(text, zone), expected.parse().ok(), "{text}");
        }
        assert_eq!(parse_instant("01/02/2024", Tz::UTC), None);
    }
}

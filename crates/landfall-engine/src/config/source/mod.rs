//! A source: which files, when, how they are read and where they go.

mod files;
mod naming;
mod own;
mod split;
mod table_config;

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use landfall_core::{
    Error, Limits, Patterns, Result, Write,
    options::{Period, Section, Text, TextList},
};
use landfall_format::{Format, Part, stem};
use landfall_ledger::{Lane, Ledger};
use landfall_store::{Bounds, Capabilities, Downloads, Locator, PathPatterns, Place, Selection, Target};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::{
    naming::{family, family_of, label},
    split::Split,
    table_config::{TableConfig, TableConfigs},
};
use super::{
    browsable::Browsable,
    change::Change,
    control::{Controls, Rule},
    expect::Expect,
    listing::Listing,
    schedule::Schedule,
    sidecar::Sidecar,
    threshold::{MaxRejects, OnEmpty},
    tidying::Tidying,
};

/// Begins the id of a source that was named on the command line.
const AD_HOC_PREFIX: &str = "load:";
/// Begins the name that a split has among the sinks.
const SPLIT: &str = "split";

#[derive(Deserialize, JsonSchema)]
struct SourceOptions {
    url: String,
    connection: Option<String>,
    id: Option<Text>,
    #[serde(default)]
    sinks: TextList,
    #[serde(default)]
    include: TextList,
    #[serde(default)]
    exclude: TextList,
    #[serde(default)]
    follow_links: bool,
    keep_downloads: Option<bool>,
    modified_after: Option<String>,
    timezone: Option<String>,
    schedule: Option<Text>,
    settle: Option<Period>,
    marker: Option<Sidecar>,
    #[serde(default)]
    ignore_invalid: bool,
    max_rejects: Option<MaxRejects>,
    on_empty: Option<OnEmpty>,
}

/// What all the sources of a config have in common.
pub(crate) struct SharedConfig {
    pub locator: Locator,
    pub limits: Limits,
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
    pub(crate) spool_dir: PathBuf,
    pub(crate) max_rejects: MaxRejects,
    pub(crate) on_empty: OnEmpty,
    pub(crate) ignore_invalid: bool,
    /// The links that the log has warned of.
    reported_links: Arc<Mutex<HashSet<String>>>,
    /// The copies whose files the server did not give again, and when it was asked.
    pub(crate) sole_copies: Mutex<HashMap<PathBuf, Instant>>,
    /// This ledger is set once the source is run, if other replicas may keep its downloads.
    shared_ledger: OnceLock<Ledger>,
}

impl Source {
    pub(crate) fn configured(name: &str, section: Section, shared_config: &SharedConfig) -> Result<Self> {
        Self::read(name, section, shared_config, Capabilities::default_settle, |_, _| name.to_owned())
    }

    /// A source named on the command line. A file is the same to it whether it is reached by itself, by its folder
    /// or through a link.
    pub(crate) fn ad_hoc(name: &str, section: Section, shared_config: &SharedConfig) -> Result<Self> {
        let mut source = Self::read(name, section, shared_config, |_| Duration::ZERO, default_table)?;
        source.path_prefix = source.place.url();
        if let Some(root) = source.place.local_path() {
            let named = root.join(source.selection.only.as_deref().unwrap_or_default());
            // A path that is not there is reported by the scan.
            let true_path = named.canonicalize().unwrap_or(named);
            let (true_place, target) = shared_config.locator.locate(&true_path.to_string_lossy(), None)?;
            source.path_prefix = format!("file://{}", true_place.local_path().unwrap_or(root).join("").display());
            if let Target::File(name) = target {
                let bounds = Bounds { named: vec![name.clone()], ..source.place.bounds().clone() };
                source.place = true_place.with_bounds(bounds);
                Arc::make_mut(&mut source.selection).only = Some(name);
            }
        }
        let table =
            if shared_config.tables_ignore_case { source.table.to_ascii_lowercase() } else { source.table.clone() };
        source.id = format!("{AD_HOC_PREFIX}{table}");
        source.peers = None;
        source.name.clone_from(&source.table);
        if source.split.is_some() {
            source.id = format!("{AD_HOC_PREFIX}{SPLIT}");
            source.sinks = vec![SPLIT.to_owned()];
        }
        Ok(source)
    }

    fn read(
        name: &str,
        mut section: Section,
        shared_config: &SharedConfig,
        default_settle: fn(&Capabilities) -> Duration,
        default_table: impl Fn(&Place, &Target) -> String,
    ) -> Result<Self> {
        let options: SourceOptions = section.read()?;
        let zone = options.timezone.as_deref().unwrap_or("UTC");
        let timezone: Tz = zone.parse().map_err(|_| {
            section.invalid("timezone", format!("{zone:?} is not a time zone; write it like \"Europe/Berlin\""))
        })?;
        let SharedConfig { limits, spool_dir, exclude_names, .. } = shared_config;
        let rules = Rule::all_from(&mut section)?;
        let default_max_rejects = if rules.is_empty() { MaxRejects::Usual } else { MaxRejects::UnderControl };
        let format = Format::from_source(&mut section, *limits, spool_dir.clone(), exclude_names.clone())?;
        let locator = &shared_config.locator;
        let connection = options.connection.as_deref();
        let (place, target) = locator.locate(&options.url, connection).map_err(|e| section.invalid("url", e))?;
        let tidying = Tidying::from_section(&mut section, |address| move_target(address, &place, locator, connection))?;
        let default_table = default_table(&place, &target);
        let context =
            table_config::Context { format: &format, timezone, limits: *limits, base: locator.base(), default_table };
        let split = Split::from_source(&mut section, locator)?;
        // A split makes no rows, so the keys that shape them are unknown to it.
        let mut blank = Section::new(format!("sources.{name}"), serde_json::Value::Null)?;
        let table_configs = TableConfigs::read(if split.is_some() { &mut blank } else { &mut section }, &context)?;
        let (change, skip_duplicates) = Change::from_section(&mut section, &table_configs)?;
        let table = table_configs[0].table.text.clone();
        let own_paths = own::local_paths(&shared_config.own_paths, &place, &table);
        let patterns = |key, list: &[String]| PathPatterns::new(list).map_err(|error| section.invalid(key, error));
        let mut selection = Selection {
            only: None,
            include: vec![patterns("include", &options.include.0)?],
            exclude: patterns("exclude", &[options.exclude.0, own::lake_parts(shared_config, &place)].concat())?,
            exclude_names: exclude_names.clone(),
            ..Selection::default()
        };
        match target {
            Target::Folder => {}
            Target::File(name) => selection.only = Some(name),
            Target::Pattern(pattern) => selection.include.push(patterns("url", &[pattern])?),
        }
        let mut place = place.with_bounds(Bounds {
            follow_links: options.follow_links,
            named: selection.only.iter().cloned().collect(),
            own_paths: own_paths.clone(),
        });
        if options.keep_downloads.unwrap_or(true) && !change.follows() {
            place = place.with_downloads(&shared_config.downloads);
        }
        let is_own = selection.only.is_none() && place.local_path().is_some_and(|root| own::holds(&own_paths, root));
        selection.hidden_folders = own::lake_folders(&shared_config.lakes, &place, &table)?
            .filter(|_| !is_own)
            .ok_or_else(|| section.invalid("url", "a sink would write its table into this folder; give it another"))?;
        // A file that is named by itself can have its parts beside it.
        let parts = split.iter().filter(|_| selection.only.is_none()).map(|split| ("split.to", &split.to));
        for (key, folder) in tidying.folders().chain(parts) {
            match own::below(&place, folder)? {
                Some(path) if path.is_empty() => return Err(section.invalid(key, "this is the source's own folder")),
                path => selection.hidden_folders.extend(path),
            }
        }
        let listing =
            Listing::from_section(&mut section, selection.include.iter().any(PathPatterns::has_dates), timezone)?;
        let expect = Expect::from_source(&mut section, timezone)?;
        section.finish()?;

        let controls = Controls::new(rules, &table_configs)?;
        let mut sidecars: Vec<Sidecar> = options.marker.iter().chain(controls.sidecars()).cloned().collect();
        sidecars.dedup();
        let modified_after = options.modified_after.map(|text| {
            let problem = format!("{text:?} is not a date or a time; write it like \"2024-05-01 08:00\"");
            parse_instant(&text, timezone).ok_or_else(|| section.invalid("modified_after", problem))
        });
        let schedule_text = options.schedule.map_or("1m".to_owned(), |text| text.0);
        let schedule =
            Schedule::parse(&schedule_text, timezone).map_err(|problem| section.invalid("schedule", problem))?;
        if matches!(schedule, Schedule::Watch) && !place.capabilities().notifies {
            return Err(
                section.invalid("schedule", r#"only a local folder can be watched; give an interval, like "30s""#)
            );
        }
        let default_settle = if change.follows() { Duration::ZERO } else { default_settle(&place.capabilities()) };
        let mut sinks = options.sinks.0;
        let overwrites = table_configs.any_write(Write::Overwrite);
        let id = options.id.as_ref().map_or(name, |id| &id.0).to_owned();
        sinks.extend(split.iter().map(|_| format!("{SPLIT}:{id}")));
        sinks.sort();
        sinks.dedup();
        Ok(Self {
            name: name.to_owned(),
            table,
            fallback_table: context.default_table,
            peers: options.id.is_none().then(|| shared_config.ids.clone()),
            id,
            path_prefix: String::new(),
            place,
            selection: Arc::new(selection),
            modified_after: modified_after.transpose()?,
            schedule,
            schedule_text,
            expect,
            listing,
            sidecar_names: Patterns::new(&sidecars.iter().map(Sidecar::pattern).collect::<Vec<_>>())?,
            sidecars,
            controls,
            change,
            skip_duplicates,
            tidying,
            settle: options.settle.map_or(default_settle, |settle| settle.0),
            sinks,
            split,
            format,
            max_rejects: options.max_rejects.unwrap_or(default_max_rejects),
            on_empty: options.on_empty.unwrap_or(if overwrites { OnEmpty::Fail } else { OnEmpty::Load }),
            table_configs,
            spool_dir: spool_dir.clone(),
            ignore_invalid: options.ignore_invalid,
            reported_links: Arc::default(),
            sole_copies: Mutex::default(),
            shared_ledger: OnceLock::new(),
        })
    }

    /// Whether it was named on the command line, and so has no ledger that outlives the command.
    pub(crate) fn is_ad_hoc(&self) -> bool {
        self.id.starts_with(AD_HOC_PREFIX)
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

/// The folder at `address`, which gets the connection of the source at `place` unless that is another kind of server.
fn move_target(address: &str, place: &Place, locator: &Locator, connection: Option<&str>) -> Result<Place> {
    let url = place.url();
    if place.local_path().is_none() && !address.contains(":/") {
        return Err(Error::setup(format!("give a whole URL, like {url}archive, or file:///PATH for this machine")));
    }
    let is_shared = place.local_path().is_some() || address.split(':').next() == url.split(':').next();
    locator.folder(address, if is_shared { connection } else { None })
}

/// The file's name less its extensions, or the folder's name.
fn default_table(place: &Place, target: &Target) -> String {
    let Target::File(name) = target else {
        return place.name();
    };
    stem(name).to_owned()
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

    #[test]
    fn a_table_is_named_after_its_file_or_folder() {
        let place = Locator::new("/".as_ref(), Vec::new()).unwrap().folder("/in/orders", None).unwrap();
        assert_eq!(default_table(&place, &Target::Pattern("*.csv".into())), "orders");
        for (file, table) in [("a.csv", "a"), ("a.v2.CSV.GZ", "a.v2"), ("plain", "plain"), ("b.tar.gz.pgp", "b")] {
            assert_eq!(default_table(&place, &Target::File(file.into())), table);
        }
    }
}

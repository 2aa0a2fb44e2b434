//! The config as checked types. Nothing past this point sees a raw key.

use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use landfall_core::{
    Error, Limits, Patterns, Result, Write,
    options::{ByteSize, Period, Section, Text, TextList},
};
use landfall_ledger::State;
use landfall_sink::Sink;
use landfall_store::{Downloads, Locator, absolute, resolved};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    alerting::Alerting,
    browsable::Browsable,
    source::{SharedConfig, Source},
};

/// The folder that the package and the image give Landfall to write in.
const HOME: &str = "/var/lib/landfall";

#[derive(Deserialize, JsonSchema)]
struct RuntimeOptions {
    workers: Option<NonZeroUsize>,
    memory: Option<ByteSize>,
    shutdown_grace: Option<Period>,
    spool_dir: Option<PathBuf>,
    download_dir: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
struct ScanOptions {
    exclude: Option<TextList>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Runtime {
    pub workers: usize,
    pub memory_bytes: usize,
    pub shutdown_grace: Duration,
}

/// Everything that the engine is to do.
#[derive(Clone)]
pub struct Setup {
    pub(crate) state: State,
    pub(crate) runtime: Runtime,
    pub(crate) sinks: BTreeMap<String, Sink>,
    /// The sinks that no source names. They are only checked.
    pub(crate) idle_sinks: BTreeMap<String, Sink>,
    pub(crate) sources: Vec<Arc<Source>>,
    pub(crate) shared_config: Arc<SharedConfig>,
    pub(crate) alerting: Arc<Alerting>,
}

impl Setup {
    /// Reads the engine's sections of a config whose relative paths start at `base`. Each error begins with its key.
    /// `config_files` are never taken for data.
    pub fn from_config(config: &mut Section, base: &Path, config_files: &[PathBuf]) -> Result<Self> {
        let state = State::from_section(config.child("state")?, base)?;
        let mut setup = Self::read(config, base, Some(state), config_files, Source::configured)?;
        setup.check_sinks()?;
        setup.check_writes()?;
        let is_idle = |name: &String| !setup.sources.iter().any(|source| source.sinks.contains(name));
        setup.idle_sinks = setup.sinks.extract_if(.., |name, _| is_idle(name)).collect();
        Ok(setup)
    }

    /// Reads a config for one pass with no stored state. Its sources have no schedule, and know a file by its full URL
    /// and table.
    pub fn for_one_pass(config: &mut Section, base: &Path) -> Result<Self> {
        let setup = Self::read(config, base, None, &[], Source::ad_hoc)?;
        setup.check_writes().map(|()| setup)
    }

    fn read(
        config: &mut Section,
        base: &Path,
        stored_state: Option<State>,
        config_files: &[PathBuf],
        read_source: fn(&str, Section, &SharedConfig) -> Result<Source>,
    ) -> Result<Self> {
        let is_one_pass = stored_state.is_none();
        // A preview of a configured source leaves its downloads where the daemon looks for them.
        let daemon_state = match &stored_state {
            None if config.has("state") => Some(State::from_section(config.child("state")?, base)?),
            _ => None,
        };
        let state = stored_state.unwrap_or_else(State::in_memory);
        let (runtime, spool_dir, downloads) =
            read_runtime(config.child("runtime")?, base, daemon_state.as_ref().unwrap_or(&state))?;
        let limits = read_limits(config.child("limits")?)?;
        let exclude_names = read_excluded_names(config.child("scan")?)?;
        let alerting = Arc::new(Alerting::from_section(config.child("alerts")?)?);
        let mut connections = config.named_children("connections")?;
        let sink_sections = config.named_children("sinks")?;
        let source_sections = config.named_children("sources")?;
        // A misspelt section would otherwise show only as something missing elsewhere.
        config.finish()?;
        let browsable = Browsable::all(&source_sections, &mut connections)?;
        let locator = Locator::new(base, connections)?.with_spool_dir(spool_dir.clone());

        let mut sinks = BTreeMap::new();
        let mut lakes = Vec::new();
        for (name, section) in sink_sections {
            let text = |key| section.get(key).and_then(|value| value.as_str());
            lakes.extend(text("url").and_then(|url| locator.folder(url, text("connection")).ok()));
            sinks.insert(name, landfall_sink::from_section(section, &locator)?);
        }
        let own = sinks.values().filter_map(Sink::local_path).chain(state.local_path());
        let secret_files = locator.secret_files();
        let others = config_files.iter().chain(&secret_files).chain(downloads.folders()).map(PathBuf::as_path);
        let own_paths = own.chain(others).map(|path| absolute(path, base)).collect();
        let tables_ignore_case = sinks.values().all(|sink| sink.capabilities().tables_ignore_case);
        lakes.retain(|lake| lake.local_path().is_none());
        let id = |(name, section): &(String, Section)| match section.get("id").map(Text::deserialize) {
            Some(Ok(Text(id))) => id,
            _ => name.clone(),
        };
        let ids = source_sections.iter().map(id).collect();
        let mut shared_config = SharedConfig {
            locator,
            limits,
            spool_dir,
            exclude_names,
            own_paths,
            lakes,
            ids,
            tables_ignore_case,
            sink_names: sinks.keys().cloned().collect(),
            browsable,
            downloads: Arc::new(downloads),
            may_have_replicas: !is_one_pass && state.local_path().is_none(),
            is_one_pass,
            sources: Vec::new(),
        };
        let sources = source_sections.into_iter().map(|(name, section)| read_source(&name, section, &shared_config));
        let sources: Vec<_> = sources.map(|source| source.map(Arc::new)).collect::<Result<_>>()?;
        shared_config.browsable.iter().try_for_each(|place| place.check(&shared_config.locator))?;
        for source in &sources {
            let (Some(split), [name]) = (&source.split, &source.sinks[..]) else { continue };
            if sinks.insert(name.clone(), Sink::Files(split.sink.clone())).is_some() {
                return Err(Error::setup(format!(
                    "sources.{}.id: its split is known as {name}, like another; set another id",
                    source.name
                )));
            }
        }
        shared_config.sources.clone_from(&sources);
        let shared_config = Arc::new(shared_config);
        Ok(Self { sources, state, runtime, sinks, idle_sinks: BTreeMap::new(), shared_config, alerting })
    }

    fn check_sinks(&self) -> Result<()> {
        let clean = |path: &Path| resolved(&absolute(path, Path::new("/")));
        for (name, sink) in &self.sinks {
            if sink.local_path().is_some_and(|path| Some(clean(path)) == self.state.local_path().map(clean)) {
                return Err(Error::setup(format!("sinks.{name}.url: this is the state database; name another file")));
            }
        }
        for source in &self.sources {
            let invalid = |key, problem: String| Err(Error::setup(format!("sources.{}.{key}: {problem}", source.name)));
            if source.sinks.is_empty() {
                return invalid("sinks", "name at least one of the sinks, or set `split`".to_owned());
            }
            if let Some(unknown) = source.sinks.iter().find(|name| !self.sinks.contains_key(*name)) {
                return invalid("sinks", format!("there is no [sinks.{unknown}]{}", choices(self.sinks.keys())));
            }
            if let Some(other) = self.sources.iter().find(|other| other.id == source.id && other.name != source.name) {
                return invalid("id", format!("the source {} has the same one; give each its own", other.name));
            }
            let keeps_rejects_there = |other: &&Arc<Source>| {
                source.table.eq_ignore_ascii_case(&format!("{}_error", other.table))
                    && other.sinks.iter().any(|sink| source.sinks.contains(sink))
            };
            if let Some(other) = self.sources.iter().find(keeps_rejects_there) {
                return invalid("table", format!("{} holds the rejects of the source {}", source.table, other.name));
            }
        }
        Ok(())
    }

    fn check_writes(&self) -> Result<()> {
        for source in &self.sources {
            let invalid = |key, problem: String| Err(Error::setup(format!("sources.{}.{key}: {problem}", source.name)));
            let sinks: Vec<_> = source.sinks.iter().filter_map(|name| Some((name, self.sinks.get(name)?))).collect();
            if let Some((name, _)) = sinks
                .iter()
                .find(|(_, sink)| !sink.capabilities().merges && source.table_configs.any_write(Write::Merge))
            {
                return invalid("write", format!("the sink {name} cannot merge; only sqlite and postgres sinks can"));
            }
            if let Some((name, _)) = sinks
                .iter()
                .find(|(_, sink)| sink.tables().is_none() && source.table_configs.any_write(Write::Overwrite))
            {
                return invalid(
                    "write",
                    format!("the sink {name} cannot take back what it has sent, and so cannot overwrite"),
                );
            }
            let is_partitioned = source.table_configs.iter().any(|table_config| !table_config.partition_by.is_empty());
            if is_partitioned && !sinks.is_empty() && sinks.iter().all(|(_, sink)| !sink.capabilities().partitions) {
                return invalid("partition_by", "this is for lakes, and the source's sinks are not".to_owned());
            }
        }
        Ok(())
    }

    pub fn sources(&self) -> &[Arc<Source>] {
        &self.sources
    }

    /// Leaves out every source but `name`, if one is given.
    pub fn narrow_to(&mut self, name: Option<&str>) -> Result<()> {
        let Some(name) = name else { return Ok(()) };
        if !self.sources.iter().any(|source| source.name == name) {
            let known = choices(self.sources.iter().map(|source| &source.name));
            return Err(Error::setup(format!("there is no source {name:?}{known}")));
        }
        self.sources.retain(|source| source.name == name);
        Ok(())
    }
}

fn choices<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: Vec<&str> = names.map(String::as_str).collect();
    if names.is_empty() { String::new() } else { format!("; the config has {}", names.join(", ")) }
}

/// Returns the runtime with the spool folder, which is the formats' to use, and the folders for downloads.
fn read_runtime(mut section: Section, base: &Path, state: &State) -> Result<(Runtime, PathBuf, Downloads)> {
    const MEMORY_MIN: ByteSize = ByteSize::mib(16);
    const WORKERS_MAX: usize = 1024;
    let options: RuntimeOptions = section.read()?;
    section.finish()?;
    let memory = options.memory.unwrap_or(ByteSize::mib(512));
    if memory < MEMORY_MIN {
        return Err(section.invalid("memory", format!("must be at least {MEMORY_MIN}")));
    }
    let workers = options.workers.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    if workers > WORKERS_MAX {
        return Err(section.invalid("workers", format!("can be at most {WORKERS_MAX}")));
    }
    let shutdown_grace = options.shutdown_grace.unwrap_or(Period::seconds(30)).0;
    let spool_dir = options.spool_dir.map_or_else(std::env::temp_dir, |folder| base.join(folder));
    let download_dirs = match options.download_dir {
        Some(folder) => vec![base.join(folder)],
        None => default_download_dirs(state, &spool_dir),
    };
    Ok((Runtime { workers, memory_bytes: memory.bytes(), shutdown_grace }, spool_dir, Downloads::new(download_dirs)))
}

/// The most durable comes first. The others are also where the commands that have no state leave their copies.
fn default_download_dirs(state: &State, spool_dir: &Path) -> Vec<PathBuf> {
    let beside_state = state.local_path().map(|file| {
        let mut folder = file.as_os_str().to_owned();
        folder.push("-downloads");
        PathBuf::from(folder)
    });
    let in_spool = spool_dir.join(format!("landfall-downloads-{}", rustix::process::geteuid().as_raw()));
    beside_state.into_iter().chain([Path::new(HOME).join("downloads"), in_spool]).collect()
}

fn read_limits(mut section: Section) -> Result<Limits> {
    let limits: Limits = section.read()?;
    section.finish()?;
    if limits.record_size > Limits::RECORD_SIZE_MAX {
        return Err(section.invalid("record_size", format!("can be at most {}", Limits::RECORD_SIZE_MAX)));
    }
    Ok(limits)
}

fn read_excluded_names(mut section: Section) -> Result<Patterns> {
    let options: ScanOptions = section.read()?;
    section.finish()?;
    let default = || [".*", "_*", "~$*", "*.part", "*.filepart", "*.tmp"].map(String::from).into();
    Patterns::new(&options.exclude.map_or_else(default, |list| list.0))
        .map_err(|error| section.invalid("exclude", error))
}

//! The engine's sections of a config as they are written, and the checks of those that are about the whole process.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use landfall_core::{
    Limits, Patterns,
    options::{AtKey, ByteSize, ConfigResult, LocalPath, Named, Period, TextList, invalid},
};
use landfall_ledger::{State, StateSettings};
use landfall_sink::SinkSettings;
use landfall_store::{ConnectionSettings, Downloads};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{alerting::AlertSettings, source::SourceSettings};

/// The folder that the package and the image give Landfall to write in.
const HOME: &str = "/var/lib/landfall";
const MEMORY_MIN: ByteSize = ByteSize::mib(16);
const WORKERS_MAX: usize = 1024;

/// The engine's sections of a config, of which [`Setup::resolve`](super::Setup::resolve) makes the checked types.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EngineSettings {
    pub(super) state: Option<StateSettings>,
    pub(super) runtime: RuntimeSettings,
    pub(super) limits: Limits,
    pub(super) scan: ScanSettings,
    pub(super) alerts: AlertSettings,
    pub(super) connections: Named<ConnectionSettings>,
    pub(super) sinks: Named<SinkSettings>,
    pub(super) sources: Named<SourceSettings>,
}

/// The `[runtime]` section.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct RuntimeSettings {
    workers: Option<NonZeroUsize>,
    memory: Option<ByteSize>,
    shutdown_grace: Option<Period>,
    spool_dir: Option<LocalPath>,
    download_dir: Option<LocalPath>,
}

impl RuntimeSettings {
    pub fn spool_dir(&self, base: &Path) -> PathBuf {
        self.spool_dir.as_ref().map_or_else(std::env::temp_dir, |folder| folder.resolve(base))
    }

    pub fn downloads(&self, base: &Path, state: &State) -> Downloads {
        Downloads::new(match &self.download_dir {
            Some(folder) => vec![folder.resolve(base)],
            None => default_download_dirs(state, &self.spool_dir(base)),
        })
    }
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

#[derive(Clone, Copy, Debug)]
pub(crate) struct Runtime {
    pub workers: usize,
    pub memory_bytes: usize,
    pub shutdown_grace: Duration,
}

impl Runtime {
    pub(super) fn resolve(settings: &RuntimeSettings) -> ConfigResult<Self> {
        let memory = settings.memory.unwrap_or(ByteSize::mib(512));
        if memory < MEMORY_MIN {
            return Err(invalid("memory", format!("must be at least {MEMORY_MIN}")));
        }
        let workers =
            settings.workers.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        if workers > WORKERS_MAX {
            return Err(invalid("workers", format!("can be at most {WORKERS_MAX}")));
        }
        let Period(shutdown_grace) = settings.shutdown_grace.unwrap_or(Period::seconds(30));
        Ok(Self { workers, memory_bytes: memory.bytes(), shutdown_grace })
    }
}

pub(super) fn check_limits(limits: Limits) -> ConfigResult<Limits> {
    if limits.record_size > Limits::RECORD_SIZE_MAX {
        return Err(invalid("record_size", format!("can be at most {}", Limits::RECORD_SIZE_MAX)));
    }
    Ok(limits)
}

/// The `[scan]` section.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct ScanSettings {
    exclude: Option<TextList>,
}

impl ScanSettings {
    pub fn excluded_names(self) -> ConfigResult<Patterns> {
        let default = || [".*", "_*", "~$*", "*.part", "*.filepart", "*.tmp"].map(String::from).into();
        Patterns::new(&self.exclude.map_or_else(default, |list| list.0)).at("exclude")
    }
}

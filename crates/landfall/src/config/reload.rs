//! Reading the config again while the daemon runs.
//!
//! It is read each second rather than watched, which also covers included files that come and go, the files of
//! `${file:…}`, and the swapped links of a Kubernetes volume.

use std::{fs, path::PathBuf, time::Duration};

use landfall_core::{Error, Result};
use landfall_engine::Setup;
use serde_json::Value;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
};

use super::Config;

const POLL: Duration = Duration::from_secs(1);
const FIXED_AT_START: [&str; 4] = ["state", "runtime", "log", "console"];

impl Config {
    /// Gives a setup, narrowed to `source`, or the reason for none, after each edit of this config's files and on each
    /// SIGHUP.
    pub fn reloads(&self, path: PathBuf, source: Option<String>) -> Result<mpsc::Receiver<Result<Setup>>> {
        let mut hangups = signal(SignalKind::hangup()).map_err(Error::setup)?;
        let (sender, receiver) = mpsc::channel(1);
        let at_start = self.tree.clone();
        let mut last_read = Some(self.clone());
        tokio::spawn(async move {
            let mut last_material = None;
            let mut last_seen: Result<Value> = Ok(at_start.clone());
            let mut last_tried = last_seen.clone();
            let mut is_settling = false;
            loop {
                let is_asked = tokio::time::timeout(POLL, hangups.recv()).await.is_ok();
                let material = tokio::task::block_in_place(|| last_read.as_ref().map(Config::material));
                if !is_asked && !is_settling && material.is_some() && material == last_material {
                    continue;
                }
                let config = tokio::task::block_in_place(|| Config::read(&path));
                last_read = config.as_ref().ok().cloned();
                last_material = material;
                let now = config.as_ref().map(|config| config.tree.clone()).map_err(Error::clone);
                // A file that is half written can be valid, and lack the line that keeps some files out.
                is_settling = std::mem::replace(&mut last_seen, now.clone()) != now;
                if !is_asked && (is_settling || now == last_tried) {
                    continue;
                }
                last_tried = now;
                // Nobody listens once the daemon is stopping.
                drop(sender.send(config.and_then(|config| config.into_reload(&at_start, source.as_deref()))).await);
            }
        });
        Ok(receiver)
    }

    /// Reads the bytes of the config's files, and finds any new files to include. That costs far less than parsing.
    fn material(&self) -> (Vec<Option<Vec<u8>>>, Vec<PathBuf>) {
        let bytes = self.files.iter().chain(&self.quoted_files).map(|file| fs::read(file).ok());
        (bytes.collect(), self.includes.iter().filter_map(|pattern| self.find(pattern).ok()).flatten().collect())
    }

    fn into_reload(self, at_start: &Value, source: Option<&str>) -> Result<Setup> {
        let changed: Vec<_> =
            FIXED_AT_START.into_iter().filter(|key| self.tree.get(key) != at_start.get(key)).collect();
        let (mut setup, _) = self.into_setup()?;
        setup.narrow_to(source)?;
        for section in changed {
            tracing::warn!(section, "a change to this section takes effect at the next start");
        }
        Ok(setup)
    }
}

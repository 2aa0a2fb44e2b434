//! Gathering the config from its files, the environment and the command line into one tree.

mod overrides;
mod reload;
mod schema;
mod substitute;
mod toml;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use config::{Environment, Source as _};
use landfall_console::{ConsoleOptions, TokenFile};
use landfall_core::{
    Error, Result,
    options::{Section, TextList},
};
use landfall_engine::Setup;
use landfall_ledger::State;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

pub use self::schema::schema;
use crate::logging::LogOptions;

/// The sections that are not the engine's.
pub struct Process {
    pub log: LogOptions,
    pub console: ConsoleOptions,
}

#[derive(Clone)]
pub struct Config {
    tree: Value,
    /// Where relative paths start.
    base: PathBuf,
    files: Vec<PathBuf>,
    /// Those of `${file:…}`, which hold secrets.
    quoted_files: Vec<PathBuf>,
    includes: Vec<String>,
    /// Where each part of the tree was set, by its dotted key. The empty key stands for the rest.
    origins: BTreeMap<String, String>,
}

impl Config {
    /// The file at `path` with its includes, and the environment over them.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.exists() {
            let path = path.display();
            return Err(Error::setup(format!(
                "there is no config at {path}; name one with -c, or use `landfall load`"
            )));
        }
        let file = std::path::absolute(path).map_err(Error::setup)?;
        let base = file.parent().unwrap_or(&file).to_owned();
        let origins = BTreeMap::from([(String::new(), path.display().to_string())]);
        let mut quoted_files = Vec::new();
        let mut tree = read_file(path, &base, &mut quoted_files)?;
        let include = tree.shift_remove("include").map(TextList::deserialize).transpose();
        let mut config =
            Self { tree: tree.into(), base, files: vec![file], quoted_files, includes: Vec::new(), origins };
        let include = include.map_err(|error| config.blame(Error::setup(format!("include: {error}"))))?;
        config.includes = include.unwrap_or_default().0;
        for pattern in config.includes.clone() {
            for included in config.find(&pattern).map_err(|error| config.blame(error.context("include")))? {
                config.include(included)?;
            }
        }
        config.apply_environment(|_| true).map(|()| config)
    }

    /// No file: only the environment's settings for the process itself, and its connections.
    pub fn blank() -> Result<Self> {
        Self::from_environment(&["runtime", "log", "limits", "scan", "connections"])
    }

    pub fn from_environment(sections: &[&str]) -> Result<Self> {
        let base = std::env::current_dir().map_err(Error::setup)?;
        let mut config = Self {
            tree: Map::new().into(),
            base,
            files: Vec::new(),
            quoted_files: Vec::new(),
            includes: Vec::new(),
            origins: BTreeMap::new(),
        };
        config.apply_environment(|section| sections.contains(&section)).map(|()| config)
    }

    fn find(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let anchored = Path::new(&glob::Pattern::escape(&self.base.to_string_lossy())).join(pattern);
        // Editors leave hidden copies beside the files that they have open.
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let found = glob::glob_with(&anchored.to_string_lossy(), options).map_err(Error::setup)?;
        let found = found.collect::<Result<Vec<_>, _>>().map_err(Error::setup)?;
        if found.is_empty() && !pattern.contains(['*', '?']) {
            return Err(Error::setup(format!("there is no file {pattern}")));
        }
        Ok(found.into_iter().filter(|file| !self.files.contains(file)).collect())
    }

    /// A source, a sink or a key can be set in only one file, so that no file silently overrules another.
    fn include(&mut self, file: PathBuf) -> Result<()> {
        let name = file.strip_prefix(&self.base).unwrap_or(&file).display().to_string();
        for (section, entries) in read_file(&file, &self.base, &mut self.quoted_files)? {
            let Value::Object(entries) = entries else {
                return Err(Error::setup(format!("{name}: {section}: an included file can hold only tables")));
            };
            if self.tree.get(&section).is_none() {
                self.origins.insert(section.clone(), name.clone());
            }
            for (key, value) in entries {
                let dotted = format!("{section}.{key}");
                if self.tree.get(&section).is_some_and(|table| table.get(&key).is_some()) {
                    let other = self.origin(&format!("{dotted}:")).unwrap_or_default();
                    return Err(Error::setup(format!("{name}: {dotted}: this is set in {other} too")));
                }
                self.set(&[&section, &key], value)?;
                self.origins.insert(dotted, name.clone());
            }
        }
        self.files.push(file);
        Ok(())
    }

    fn apply_environment(&mut self, wants_section: impl Fn(&str) -> bool) -> Result<()> {
        for (dotted, value) in Environment::with_prefix("LANDFALL").separator("__").collect().map_err(Error::setup)? {
            // A variable's name cannot spell capitals or hyphens, so it is matched against the names that are there.
            let (mut keys, mut table) = (Vec::new(), Some(&self.tree));
            for part in dotted.split('.') {
                let mut names = table.and_then(Value::as_object).into_iter().flat_map(Map::keys);
                let key = names.find(|name| name.to_lowercase().replace('-', "_") == part).map_or(part, String::as_str);
                table = table.and_then(|table| table.get(key));
                keys.push(key.to_owned());
            }
            if keys.first().is_some_and(|section| wants_section(section)) {
                let variable = format!("LANDFALL__{}", dotted.to_uppercase().replace('.', "__"));
                if table.is_none() && self.tree.get(&keys[0]).is_none() {
                    self.origins.insert(keys[0].clone(), variable.clone());
                }
                let value = overrides::of_variable(&keys, &value.to_string())?;
                self.set(&keys, value).map_err(|error| error.context(&variable))?;
                self.origins.insert(keys.join("."), variable);
            }
        }
        Ok(())
    }

    pub fn set(&mut self, keys: &[impl AsRef<str>], value: Value) -> Result<()> {
        let mut place = &mut self.tree;
        for key in keys.iter().map(AsRef::as_ref) {
            let Value::Object(table) = place else {
                return Err(Error::setup(format!("{key} cannot be set, as what stands before it is not a table")));
            };
            place = table.entry(key).or_insert_with(|| Map::new().into());
        }
        *place = value;
        Ok(())
    }

    /// Applies each `KEY=VALUE` of `-o` to a source.
    pub fn set_source_keys(&mut self, source: &str, settings: &[String]) -> Result<()> {
        for setting in settings {
            let Some((key, value)) = setting.split_once('=') else {
                return Err(Error::setup(format!("-o {setting}: write it as KEY=VALUE")));
            };
            let keys = [vec!["sources".to_owned(), source.to_owned()], toml::key_parts(key)].concat();
            self.set(&keys, overrides::of_option(&keys, value)?)?;
            self.origins.insert(keys.join("."), "-o".to_owned());
        }
        Ok(())
    }

    pub fn has_source(&self, name: &str) -> bool {
        self.tree.get("sources").is_some_and(|sources| sources.get(name).is_some())
    }

    /// Leaves out the other sources and the sinks, which a preview has no use for. The state says where downloads go.
    pub fn keep_only_source(&mut self, name: &str) -> Result<()> {
        let source = self.tree.get("sources").and_then(|sources| sources.get(name)).cloned();
        let source = source.ok_or_else(|| self.blame(Error::setup(format!("there is no source {name:?}"))))?;
        if let Value::Object(tree) = &mut self.tree {
            tree.retain(|section, _| !["sources", "sinks"].contains(&section.as_str()));
            tree.entry("state").or_insert_with(|| Map::new().into());
        }
        self.set(&["sources", name], source)
    }

    pub fn console(&self) -> Result<ConsoleOptions> {
        self.read_section("console", ConsoleOptions::from_section)
    }

    /// Where the daemon keeps a token that it has made.
    pub fn token_file(&self) -> Result<Option<TokenFile>> {
        let state = self.read_section("state", |section| State::from_section(section, &self.base))?;
        Ok(TokenFile::locate(state.local_path()))
    }

    fn read_section<T>(&self, name: &str, read: impl FnOnce(Section) -> Result<T>) -> Result<T> {
        let section = Section::new(name, self.tree.get(name).cloned().unwrap_or_default());
        section.and_then(read).map_err(|error| self.blame(error))
    }

    pub fn into_setup(self) -> Result<(Setup, Process)> {
        let mut own_files = [&self.files[..], &self.quoted_files].concat();
        own_files.extend(self.token_file()?.map(|file| file.path().to_owned()));
        self.check(|root| Setup::from_config(root, &self.base, &own_files))
    }

    pub fn into_one_pass(self) -> Result<(Setup, Process)> {
        self.check(|root| Setup::for_one_pass(root, &self.base))
    }

    fn check(&self, read: impl FnOnce(&mut Section) -> Result<Setup>) -> Result<(Setup, Process)> {
        /// Read earlier, and named here so that a misspelling of it is recognised.
        #[derive(Deserialize, JsonSchema)]
        struct Includes {
            #[serde(rename = "include")]
            _include: Option<TextList>,
        }
        let checked = Section::new("", self.tree.clone()).and_then(|mut root| {
            root.read::<Includes>()?;
            let log = LogOptions::from_section(root.child("log")?)?;
            let console = ConsoleOptions::from_section(root.child("console")?)?;
            Ok((read(&mut root)?, Process { log, console }))
        });
        checked.map_err(|error| self.blame(error))
    }

    /// Puts the file before a message that begins with a key.
    fn blame(&self, mut error: Error) -> Error {
        let message = error.to_string();
        let origin = self.origin(&message);
        if self.files.is_empty() {
            // These tables were made up from the command line, so their names would mean nothing to the user.
            let rest = message.strip_prefix("sources.").or(message.strip_prefix("sinks."));
            error =
                Error::new(error.class, rest.and_then(|rest| rest.split_once('.')).map_or(&*message, |(_, key)| key));
        }
        match origin {
            Some("-o") => Error::new(error.class, format!("-o {error}")),
            Some(origin) => error.context(origin),
            None => error,
        }
    }

    fn origin(&self, message: &str) -> Option<&str> {
        let is_about = |key: &str| {
            key.is_empty() || message.strip_prefix(key).is_some_and(|rest| rest.starts_with(['.', ':', '[']))
        };
        self.origins.iter().rfind(|(key, _)| is_about(key)).map(|(_, origin)| origin.as_str())
    }
}

fn read_file(path: &Path, base: &Path, quoted_files: &mut Vec<PathBuf>) -> Result<Map<String, Value>> {
    let mut read = || {
        let mut tree = toml::document(&std::fs::read_to_string(path).map_err(Error::setup)?)?;
        tree.iter_mut().try_for_each(|(key, value)| substitute::in_value(key, value, base, quoted_files)).map(|()| tree)
    };
    read().map_err(|error| error.context(path.strip_prefix(base).unwrap_or(path).display()))
}

//! Gathering the config from its files, the environment and the command line into one tree.

mod keyed_sql;
mod options;
mod overrides;
mod reload;
mod substitute;
mod templates;
mod toml;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use config::{Environment, Source as _};
use landfall_console::{ConsoleOptions, TokenFile};
use landfall_core::{
    Error, Result,
    options::{ConfigError, ConfigResult, TextList, UnderKey, from_value, invalid},
};
use landfall_engine::{EngineSettings, Setup};
use landfall_ledger::State;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use self::options::Settings;
pub use self::options::schema;
use crate::logging::LogSettings;

/// The origin of a key that the command line sets.
const OPTION: &str = "-o";

/// The sections that are not the engine's.
pub struct Process {
    pub log: LogSettings,
    pub console: ConsoleOptions,
}

#[derive(Clone)]
pub struct Config {
    tree: Value,
    /// Relative paths start in this folder.
    base: PathBuf,
    files: Vec<PathBuf>,
    /// The files that `${file:…}` has read, which hold secrets.
    quoted_files: Vec<PathBuf>,
    includes: Vec<String>,
    /// Where each part of the tree was set, by its dotted key. The empty key stands for the rest.
    origins: BTreeMap<String, String>,
}

impl Config {
    /// Reads the file at `path` with its includes, and puts the environment over them.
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
        let include = tree.shift_remove("include").map(|value| from_value::<TextList>(&value)).transpose();
        let mut config =
            Self { tree: tree.into(), base, files: vec![file], quoted_files, includes: Vec::new(), origins };
        let include = include.map_err(|error| config.blame(error.under("include")))?;
        config.includes = include.unwrap_or_default().0;
        for pattern in config.includes.clone() {
            for included in config.find(&pattern).map_err(|error| config.blame(invalid("include", error)))? {
                config.include(included)?;
            }
        }
        config.apply_environment(|_| true).map(|()| config)
    }

    /// Reads no file, but only the environment's settings for the process itself, and its connections.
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
                    let clash = invalid(&dotted, "this is set");
                    let other = self.origin(&clash).unwrap_or("another file");
                    return Err(Error::setup(format!("{name}: {clash} in {other} too")));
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
            // Those include the names that a source inherits. A mistake in a template is reported later.
            let expanded = templates::expanded(&self.tree);
            let mut keys = Vec::new();
            let mut table = Some(expanded.as_ref().unwrap_or(&self.tree));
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
                let value = overrides::of_variable(&keys, &value.to_string());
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
            self.set(&keys, overrides::of_option(&keys, value))?;
            self.origins.insert(keys.join("."), OPTION.to_owned());
        }
        Ok(())
    }

    pub fn has_source(&self, name: &str) -> bool {
        self.tree.get("sources").is_some_and(|sources| sources.get(name).is_some())
    }

    /// Leaves out the other sources and the sinks, which a preview has no use for. The state says where downloads go.
    pub fn keep_only_source(&mut self, name: &str) -> Result<()> {
        let source = self.tree.get("sources").and_then(|sources| sources.get(name)).cloned();
        let source = source.ok_or_else(|| self.blame(invalid("", format!("there is no source {name:?}"))))?;
        if let Value::Object(tree) = &mut self.tree {
            tree.retain(|section, _| !["sources", "sinks"].contains(&section.as_str()));
            tree.entry("state").or_insert_with(|| Map::new().into());
        }
        self.set(&["sources", name], source)
    }

    pub fn console(&self) -> Result<ConsoleOptions> {
        self.resolve_section("console", ConsoleOptions::resolve)
    }

    /// Finds where the daemon keeps a token that it has made.
    pub fn token_file(&self) -> Result<Option<TokenFile>> {
        let state = self.resolve_section("state", |settings| State::resolve(settings, &self.base))?;
        Ok(TokenFile::locate(state.local_path()))
    }

    /// Checks one section by itself, for a command that must work whatever is wrong with the others.
    fn resolve_section<S: DeserializeOwned, T>(
        &self,
        name: &str,
        resolve: impl FnOnce(S) -> ConfigResult<T>,
    ) -> Result<T> {
        from_value(&self.tree[name]).and_then(resolve).under(name).map_err(|error| self.blame(error))
    }

    pub fn into_setup(self) -> Result<(Setup, Process)> {
        templates::check_unused(&self.tree).map_err(|error| self.blame(error))?;
        let mut own_files = [&self.files[..], &self.quoted_files].concat();
        own_files.extend(self.token_file()?.map(|file| file.path().to_owned()));
        self.resolve(|settings| Setup::resolve(settings, &self.base, &own_files))
    }

    pub fn into_one_pass(self) -> Result<(Setup, Process)> {
        self.resolve(|settings| Setup::for_one_pass(settings, &self.base))
    }

    /// Reads the tree into its types, and checks them.
    fn resolve(&self, resolve_engine: impl FnOnce(EngineSettings) -> ConfigResult<Setup>) -> Result<(Setup, Process)> {
        let settings = templates::expanded(&self.tree).and_then(|tree| from_value(&tree));
        let checked = settings.and_then(|Settings { log, console, engine, .. }| {
            let console = ConsoleOptions::resolve(console).under("console")?;
            Ok((resolve_engine(engine)?, Process { log, console }))
        });
        checked.map_err(|error| self.blame(error))
    }

    /// Puts the file, the variable or the option that set an error's key before its message.
    fn blame(&self, error: ConfigError) -> Error {
        if let Some((in_template, source)) = templates::trace(&self.tree, &error) {
            return self.blame(in_template).hint(format_args!("the source {source} inherits it"));
        }
        let mut error = keyed_sql::without_key(error);
        let origin = self.origin(&error);
        if self.files.is_empty()
            && let ["sources" | "sinks", _, key] = error.key.splitn(3, '.').collect::<Vec<_>>()[..]
        {
            // These tables were made up from the command line, so their names would mean nothing to the user.
            error.key = key.to_owned();
        }
        match origin {
            Some(OPTION) => Error::setup(format!("{OPTION} {error}")),
            Some(origin) => Error::from(error).context(origin),
            None => error.into(),
        }
    }

    /// Finds where an error's key was set, or else the nearest table around it.
    fn origin(&self, error: &ConfigError) -> Option<&str> {
        self.origins.iter().rfind(|(path, _)| error.is_within(path)).map(|(_, origin)| origin.as_str())
    }
}

fn read_file(path: &Path, base: &Path, quoted_files: &mut Vec<PathBuf>) -> Result<Map<String, Value>> {
    let mut read = || {
        let mut tree = toml::document(&std::fs::read_to_string(path).map_err(Error::setup)?)?;
        tree.iter_mut().try_for_each(|(key, value)| substitute::in_value(key, value, base, quoted_files)).map(|()| tree)
    };
    read().map_err(|error| error.context(path.strip_prefix(base).unwrap_or(path).display()))
}

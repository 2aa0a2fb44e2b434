use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::Command,
    time::{Duration, SystemTime},
};

use serde_json::Value;
use tempfile::TempDir;

use super::{
    Kind, Ran, Running,
    target::{Target, query},
};

/// A folder with a config, whose source `t` loads `in/` into the table `t` of the sink `out`.
pub struct Site {
    folder: TempDir,
    pub sink: Target,
}

impl Site {
    pub fn new(kind: Kind) -> Self {
        let folder = TempDir::new().unwrap();
        let site = Self { sink: Target::new(kind, folder.path()), folder };
        fs::create_dir(site.path("in")).unwrap();
        site.configure("");
        site
    }

    pub fn sqlite() -> Self {
        Self::new(Kind::Sqlite)
    }

    /// Writes the config. `more` continues the source's table, and may go on to others.
    pub fn configure(&self, more: &str) {
        let sets_settle = more.lines().take_while(|line| !line.starts_with('[')).any(|line| line.starts_with("settle"));
        let settle = if sets_settle { "" } else { "settle = \"0s\"" };
        let (kind, url) = (self.sink.kind.name(), &self.sink.url);
        let sink = format!("[sinks.out]\ntype = \"{kind}\"\nurl = \"{url}\"");
        self.write(
            "landfall.toml",
            format!("{sink}\n[sources.t]\nurl = \"in\"\nsinks = [\"out\"]\n{settle}\n{more}\n"),
        );
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// Makes a file appear whole, as a careful producer would.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        self.write_at(relative, content, SystemTime::now());
    }

    pub fn write_dated(&self, relative: &str, content: impl AsRef<[u8]>, unix_seconds: u64) {
        self.write_at(relative, content, SystemTime::UNIX_EPOCH + Duration::from_secs(unix_seconds));
    }

    fn write_at(&self, relative: &str, content: impl AsRef<[u8]>, modified: SystemTime) {
        let (path, upload) = (self.path(relative), self.path(".upload"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&upload, content).unwrap();
        File::open(&upload).unwrap().set_modified(modified).unwrap();
        fs::rename(upload, path).unwrap();
    }

    /// As a program that is still writing does.
    pub fn append(&self, relative: &str, bytes: impl AsRef<[u8]>) {
        let mut file = File::options().create(true).append(true).open(self.path(relative)).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
    }

    /// Sorted, and with the hidden ones.
    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The permission bits of a file.
    pub fn mode(&self, relative: &str) -> u32 {
        fs::metadata(self.path(relative)).unwrap().permissions().mode() & 0o777
    }

    pub fn set_mode(&self, relative: &str, mode: u32) {
        fs::set_permissions(self.path(relative), fs::Permissions::from_mode(mode)).unwrap();
    }

    /// Runs a command that files' modes hold for, even when the tests run as root.
    pub fn run_unprivileged(&self, arguments: &[&str]) -> Ran {
        if !rustix::process::geteuid().is_root() {
            return self.run(arguments);
        }
        let mut command = Command::new("setpriv");
        command.args(["--bounding-set=-all", "--inh-caps=-all", env!("CARGO_BIN_EXE_landfall")]).args(arguments);
        Running::start(command.current_dir(self.folder.path())).wait()
    }

    /// Runs a statement in the state database.
    pub fn in_state(&self, statement: &str) -> Vec<String> {
        query(&format!("sqlite:{}", self.path("landfall.db").display()), statement).unwrap()
    }

    pub fn delete_state(&self) {
        fs::remove_file(self.path("landfall.db")).unwrap();
        for journal in ["landfall.db-wal", "landfall.db-shm"].map(|name| self.path(name)) {
            if journal.exists() {
                fs::remove_file(journal).unwrap();
            }
        }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_landfall"));
        command.args(arguments).current_dir(self.folder.path()).env_clear();
        command.env("LANDFALL__CONSOLE__LISTEN", "127.0.0.1:0").env("HOME", self.path(".home"));
        command
    }

    pub fn start(&self, arguments: &[&str]) -> Running {
        Running::start(&mut self.command(arguments))
    }

    /// With `LANDFALL_FAULT` set to `fault`.
    pub fn start_with_fault(&self, fault: &str, arguments: &[&str]) -> Running {
        Running::start(self.command(arguments).env("LANDFALL_FAULT", fault))
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.start(arguments).wait()
    }

    pub fn once(&self) -> Ran {
        self.run(&["run", "--once"])
    }

    /// The arguments of a `load` of `url` into the same sink and table.
    pub fn load_arguments<'a>(&'a self, url: &'a str) -> [&'a str; 8] {
        ["load", url, "--to", &self.sink.url, "--as", self.sink.kind.name(), "--table", "t"]
    }

    pub fn files(&self) -> Vec<Value> {
        self.run(&["files", "--json"]).exits(0).json().as_array().unwrap().clone()
    }

    /// The ledger's newest entry for a path.
    pub fn file(&self, path: &str) -> Value {
        self.files().into_iter().rfind(|file| file["path"] == path).unwrap_or_default()
    }

    /// That of each version at a path, in the order they were first seen.
    pub fn states(&self, path: &str) -> Vec<Value> {
        self.files().into_iter().filter(|file| file["path"] == path).map(|file| file["state"].clone()).collect()
    }

    pub fn status(&self) -> Value {
        self.run(&["status", "--json"]).json()["sources"][0].clone()
    }

    /// The column `id` of the table `t`, sorted.
    pub fn ids(&self) -> Vec<u64> {
        let mut ids: Vec<u64> = self.sink.rows("t", &["id"]).iter().map(|id| id.parse().unwrap()).collect();
        ids.sort_unstable();
        ids
    }

    #[track_caller]
    pub fn assert_ids(&self, expected: impl IntoIterator<Item = u64>) {
        let (ids, expected) = (self.ids(), Vec::from_iter(expected));
        let first_wrong = ids.iter().zip(&expected).find(|(id, expected)| id != expected);
        assert!(ids == expected, "{} rows for {}; first (got, expected): {first_wrong:?}", ids.len(), expected.len());
    }
}

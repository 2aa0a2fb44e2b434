//! A program that loads are told to, and running it.

use std::{
    env,
    io::{self, Seek, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
    time::Duration,
};

use landfall_core::{
    Error, Result, Secret,
    options::{SecretList, from_value},
};
use rustix::{
    fs::{Access, access},
    process::{Pid, Signal, kill_process_group},
};
use serde_json::Value;

use crate::support::blocking;

/// How often to look whether the program has ended.
const POLL: Duration = Duration::from_millis(25);

#[derive(Clone, Debug)]
pub(crate) struct Program {
    name: String,
    /// A variable can put a token among these, so no message shows them.
    arguments: Vec<Secret>,
    /// The program runs in this folder, which is the config's.
    folder: PathBuf,
    timeout: Duration,
}

impl Program {
    /// Checks the value of `command`. An empty list stands for no program, so that a source can drop its template's.
    pub(super) fn resolve(command: &Value, folder: &Path, timeout: Duration) -> Result<Option<Self>, &'static str> {
        const PROBLEM: &str = r#"write it as a list, like ["dbt", "run"], since no shell splits it into words"#;
        if !command.is_array() {
            return Err(PROBLEM);
        }
        let SecretList(words) = from_value(command).map_err(|_| PROBLEM)?;
        Ok(words.split_first().map(|(name, arguments)| Self {
            name: name.expose().to_owned(),
            arguments: arguments.to_vec(),
            folder: folder.to_owned(),
            timeout,
        }))
    }

    /// Tests that the program is there and may be run, without running it.
    pub fn probe(&self) -> Result<()> {
        self.find().map(drop).map_err(|error| self.blame(error))
    }

    /// Runs the program with `input` as a line on its standard input. Dropping the future kills it.
    pub async fn run(&self, input: &Value, spool_dir: &Path) -> Result<()> {
        let program = self.clone();
        let line = format!("{input}\n");
        let spool_dir = spool_dir.to_owned();
        let started = blocking(move || program.start(&line, &spool_dir)).await?;
        let mut running = started.map_err(|error| self.blame(error))?;
        match tokio::time::timeout(self.timeout, running.wait()).await {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(Ok(status)) => Err(self.blame(format!("it ended with {status}"))),
            Ok(Err(error)) => Err(self.blame(error)),
            Err(_) => Err(self.blame("it ran for longer than on_load.timeout, and was killed")),
        }
    }

    fn find(&self) -> io::Result<PathBuf> {
        let search_path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let folders: Vec<_> =
            if self.name.contains('/') { vec![PathBuf::new()] } else { env::split_paths(&search_path).collect() };
        let mut paths = folders.iter().map(|folder| self.folder.join(folder).join(&self.name));
        let found = paths.find(|path| path.is_file() && access(path, Access::EXEC_OK).is_ok());
        found.ok_or_else(|| io::Error::other("there is no such program, or it is not executable"))
    }

    fn start(&self, line: &str, spool_dir: &Path) -> io::Result<Running> {
        // Unlike a pipe, a file cannot hold us up if the program does not read it.
        let mut input = tempfile::tempfile_in(spool_dir)
            .map_err(|error| io::Error::other(format!("its input cannot be kept in runtime.spool_dir: {error}")))?;
        input.write_all(line.as_bytes())?;
        input.rewind()?;
        let mut command = Command::new(self.find()?);
        command.args(self.arguments.iter().map(Secret::expose)).current_dir(&self.folder);
        // These variables are keys of the config, and so hold its passwords.
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"LANDFALL__")) {
            command.env_remove(name);
        }
        // Our own standard output is for reports. A group of its own lets the program be killed with all that it started.
        command.stdin(input).stdout(io::stderr()).process_group(0);
        command.spawn().map(|child| Running(Some(child)))
    }

    fn blame(&self, problem: impl std::fmt::Display) -> Error {
        Error::transient(problem).context(format_args!("on_load.command {}", self.name))
    }
}

/// Holds a process until it has ended, and kills its group if it is dropped before that.
struct Running(Option<Child>);

impl Running {
    async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.0.as_mut().map(Child::try_wait).transpose()?.flatten() {
                self.0 = None;
                return Ok(status);
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let Some(mut child) = self.0.take() else { return };
        // The child has not been reaped, so its id cannot have gone to another group. It may have ended by itself.
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        // A process that is stuck on a dead mount outlives the signal, so it is reaped on a thread of its own.
        drop(std::thread::Builder::new().spawn(move || child.wait()));
    }
}

use std::{
    fs::{self, File},
    os::unix::process::ExitStatusExt,
    process::{Child, Command, ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use serde_json::Value;
use tempfile::TempDir;

use super::eventually;

/// A process that is killed when the test ends.
pub struct Running {
    child: Child,
    output: TempDir,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let output = TempDir::new().unwrap();
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| File::create(output.path().join(name)).unwrap());
        Self { child: command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn().unwrap(), output }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.output.path().join("stderr")).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, part: &str) {
        eventually(&format!("the log says {part:?}"), || self.log().contains(part));
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn wait_until_frozen(&self) {
        let (_, status) = waitpid(Some(Pid::from_child(&self.child)), WaitOptions::UNTRACED).unwrap().unwrap();
        assert!(status.stopped(), "it ended instead:\n{}", self.log());
    }

    pub fn peak_memory_mib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        kib.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
    }

    /// Counts what it has read from files so far.
    pub fn bytes_read(&self) -> u64 {
        let counts = fs::read_to_string(format!("/proc/{}/io", self.child.id())).unwrap();
        counts.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn wait(mut self) -> Ran {
        eventually("the process ends", || self.has_ended());
        let stdout = fs::read_to_string(self.output.path().join("stdout")).unwrap();
        Ran { status: self.child.wait().unwrap(), stdout, stderr: self.log() }
    }

    pub fn kill(mut self) -> Ran {
        self.child.kill().unwrap();
        self.wait()
    }

    pub fn terminate(self) -> Ran {
        self.signal(Signal::TERM);
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("log of a process that was still running:\n{}", self.log());
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub struct Ran {
    status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{}\n{}{}", self.status, self.stdout, self.stderr);
        self
    }

    pub fn was_killed(&self) -> bool {
        self.status.signal() == Some(Signal::KILL.as_raw())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}{}", self.stdout, self.stderr))
    }
}

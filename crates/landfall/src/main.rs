//! The command line: arguments, config files, logging and signals. The work itself is the engine's.

mod arguments;
mod commands;
mod config;
mod logging;
mod output;
mod systemd;
mod table;

use std::process::ExitCode;

use clap::Parser;
use landfall_core::Error;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Why a command could not do its job.
enum Failure {
    /// Bad usage or config.
    Usage(Error),
    Run(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Run(error)
    }
}

/// Each bucket has dozens of connections, and the usual soft limit of 1,024 is there only for programs that use `select`.
fn allow_more_open_files() {
    let limit = getrlimit(Resource::Nofile);
    // If this is refused, fewer files are fetched at once when the limit is met.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

fn main() -> ExitCode {
    let arguments = arguments::Arguments::parse();
    allow_more_open_files();
    // These threads only wait and hand over; the computing is done by the engine's workers.
    let outcome = match tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build() {
        Ok(runtime) => {
            let outcome = runtime.block_on(commands::dispatch(arguments));
            // A read from a share that has hung never returns, and must not keep the process from ending.
            runtime.shutdown_background();
            outcome
        }
        Err(error) => Err(Failure::Run(Error::setup(error))),
    };
    let (status, error) = match outcome {
        Ok(all_is_well) => return ExitCode::from(u8::from(!all_is_well)),
        Err(Failure::Run(error)) => (1, error),
        Err(Failure::Usage(error)) => (2, error),
    };
    logging::fatal(&error);
    ExitCode::from(status)
}

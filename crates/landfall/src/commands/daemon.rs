//! Runs the daemon: it starts the engine and the console, and reports to the service manager.

use std::path::{Path, PathBuf};

use landfall_console::Console;
use landfall_engine::{Daemon, Live, Shutdown};
use sd_notify::NotifyState;

use super::run::shutdown_on_signals;
use crate::{Failure, config::Config, systemd};

pub async fn run(path: PathBuf, source: Option<String>) -> Result<bool, Failure> {
    let config = Config::read(&path).map_err(Failure::Usage)?;
    let reloads = config.reloads(path, source.clone())?;
    let token_file = config.token_file().map_err(Failure::Usage)?;
    let (setup, console) = super::start(config, source.as_deref())?;
    let shutdown = shutdown_on_signals()?;
    let daemon = Daemon::start(setup, shutdown.clone()).await?;
    // The console answers until the process ends, so that the last loads can be watched as they finish.
    if let Some(console) = Console::bind(&console, token_file.as_ref()).await? {
        super::console::offer_link(&console);
        tokio::spawn(console.serve(Live::of(&daemon)));
    }
    systemd::tell(&[NotifyState::Ready]);
    tokio::spawn(systemd::feed_watchdog());
    tokio::spawn(tell_of_stop(shutdown));
    daemon.run(reloads).await?;
    Ok(true)
}

/// Asks the daemon whether it is ready, even if the config file is broken. The daemon goes on under its old config
/// after a bad edit, and must not be restarted for one.
pub fn ask_if_ready(path: &Path) -> Result<(), Failure> {
    let config = Config::read(path).or_else(|_| Config::from_environment(&["console"]));
    Ok(config.and_then(|config| config.console()).map_err(Failure::Usage)?.ask_if_ready()?)
}

async fn tell_of_stop(shutdown: Shutdown) {
    shutdown.requested().await;
    systemd::tell(&[NotifyState::Stopping]);
}

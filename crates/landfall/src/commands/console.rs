//! Runs the command `console`, and offers the link that `run` shows to whoever started it by hand.

use std::{
    io::{self, IsTerminal, Write},
    path::Path,
};

use landfall_console::Console;
use landfall_core::Error;
use serde_json::json;

use crate::{Failure, config::Config, output::Output};

/// Prints the sign-in link or the token. Only `[console]` and `[state]` are checked, since the console is where a
/// mistake in another section is shown.
pub fn show(path: &Path, wants_token: bool, json: bool, out: &mut Output) -> Result<(), Failure> {
    let config = Config::read(path).map_err(Failure::Usage)?;
    let options = config.console().map_err(Failure::Usage)?;
    let file = config.token_file().map_err(Failure::Usage)?;
    let (key, text) = if wants_token {
        let token = options.token(file.as_ref())?;
        let token = token.ok_or_else(|| Error::setup("console.token is false, so there is no token"))?;
        ("token", token.expose().to_owned())
    } else {
        ("url", options.sign_in_link(file.as_ref())?)
    };
    Ok(if json { out.json(&json!({ key: text })) } else { out.line(text) }?)
}

/// Prints the sign-in link, but only to a terminal. Any other stream may be a log, which others can read.
pub fn offer_link(console: &Console) {
    let line = format!("\nOpen the console: {}\n\n", console.sign_in_link());
    // A terminal that has gone is no reason to stop loading.
    if io::stdout().is_terminal() {
        let _ = io::stdout().write_all(line.as_bytes());
    } else if io::stderr().is_terminal() {
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

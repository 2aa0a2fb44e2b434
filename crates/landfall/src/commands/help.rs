//! Generates completions and man pages from the same definitions as `--help`.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;
use landfall_core::{Error, Result};

use crate::{arguments::Arguments, output::Output};

pub fn completions(shell: Shell, out: &mut Output) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "landfall", &mut script);
    out.bytes(&script)
}

pub fn manual(folder: &Path) -> Result<()> {
    clap_mangen::generate_to(Arguments::command(), folder)
        .map_err(|error| Error::setup(error).context(folder.display()))
}

//! Room for the segments that wait for the rest of their partition: in memory at first, and then on disk.

use std::{ops::Range, path::PathBuf};

use landfall_core::{Result, SpoolFile, spool_error};

pub struct Spool {
    held: Vec<u8>,
    held_bytes_max: usize,
    /// Once there is a file, it has all the bytes.
    file: Option<SpoolFile>,
    folder: PathBuf,
}

impl Spool {
    pub fn new(folder: PathBuf, held_bytes_max: usize) -> Self {
        Self { held: Vec::new(), held_bytes_max, file: None, folder }
    }

    pub fn bytes(&self) -> u64 {
        self.file.as_ref().map_or(self.held.len() as u64, SpoolFile::bytes)
    }

    /// It blocks.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let failed = |error| spool_error(&self.folder, error);
        let file = match &mut self.file {
            Some(file) => file,
            None if self.held.len() + bytes.len() <= self.held_bytes_max => {
                self.held.extend_from_slice(bytes);
                return Ok(());
            }
            none => {
                let file = none.insert(SpoolFile::new(&self.folder).map_err(failed)?);
                file.append(&std::mem::take(&mut self.held)).map_err(failed)?;
                file
            }
        };
        file.append(bytes).map(drop).map_err(failed)
    }

    /// Appends the bytes at `span` to `out`. It blocks.
    pub fn read(&self, span: &Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        let Some(file) = &self.file else {
            out.extend_from_slice(&self.held[span.start as usize..span.end as usize]);
            return Ok(());
        };
        let start = out.len();
        out.resize(start + (span.end - span.start) as usize, 0);
        file.read_exact_at(&mut out[start..], span.start).map_err(|error| spool_error(&self.folder, error))
    }
}

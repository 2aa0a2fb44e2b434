//! Room on disk for batches that wait for the rest of their partition.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use arrow_array::RecordBatch;
use arrow_ipc::{
    MetadataVersion,
    reader::StreamReader,
    writer::{IpcWriteOptions, StreamWriter},
};
use landfall_core::{Error, Result, SpoolFile, spool_error};

/// The alignment is the least that Arrow allows, since many batches have only a few rows.
const ALIGNMENT_BYTES: usize = 8;

/// A spool keeps batches on disk in Arrow's IPC format.
pub struct Spool {
    file: SpoolFile,
    folder: PathBuf,
}

impl Spool {
    pub fn new(folder: &Path) -> Result<Self> {
        let file = SpoolFile::new(folder).map_err(|error| spool_error(folder, error))?;
        Ok(Self { file, folder: folder.to_owned() })
    }

    pub fn bytes(&self) -> u64 {
        self.file.bytes()
    }

    /// Appends a batch, and returns where it is.
    pub fn append(&mut self, batch: &RecordBatch) -> Result<Range<u64>> {
        let encoded = IpcWriteOptions::try_new(ALIGNMENT_BYTES, false, MetadataVersion::V5)
            .and_then(|options| StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options))
            .and_then(|mut writer| writer.write(batch).and_then(|()| writer.into_inner()))
            .map_err(Error::file)?;
        self.file.append(&encoded).map_err(|error| spool_error(&self.folder, error))
    }

    pub fn read(&self, span: Range<u64>) -> Result<RecordBatch> {
        let mut encoded = vec![0; (span.end - span.start) as usize];
        self.file.read_exact_at(&mut encoded, span.start).map_err(|error| spool_error(&self.folder, error))?;
        let batch = StreamReader::try_new(&encoded[..], None).and_then(|mut batches| batches.next().transpose());
        batch
            .map_err(|error| spool_error(&self.folder, error))?
            .ok_or_else(|| spool_error(&self.folder, "rows are missing"))
    }
}

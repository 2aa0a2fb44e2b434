//! Where a split puts the parts of files: a lake without tables, so that they appear once or not at all.
//!
//! Parts get their names just before the receipt takes its number. All earlier receipts are published by then, so a
//! name that is free is free for good, whoever else splits into the same place.

use std::{collections::HashMap, path::Path, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use landfall_core::{Error, LoadId, Receipt, Result, SinkId};
use landfall_store::Place;
use object_store::buffered::BufWriter;

use super::{
    Files, Lake, Listing, TableFormat,
    commit::{Meanwhile, StagedChange},
    lake::staging_folder,
    staging::{COPY_BYTES_MAX, finish_upload, start_upload},
};
use crate::{CheckpointStore, Commit, ReceiptLog, StagingArea, bookkeeping::PREFIX};

/// The type that the lake's identity records.
const KIND: &str = "split";
const NAME_BYTES_MAX: usize = 255;
const URL_BYTES_MAX: usize = 1024;
const NAMES_CHECKED_AT_ONCE: usize = 16;

/// A part's path is its stem and its ending. If another file has that path, a mark goes between them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PartName {
    pub stem: String,
    pub ending: String,
}

/// The next bytes of a part.
pub struct PartBytes {
    pub name: PartName,
    pub bytes: Bytes,
    pub are_last: bool,
}

/// The folder that takes the parts of a source's files.
pub struct FileSink {
    lake: Arc<Lake>,
}

impl FileSink {
    pub fn new(place: Place, single_writer: bool) -> Self {
        Self { lake: Arc::new(Lake::new(Files::new(place), single_writer, TableFormat::Split)) }
    }

    pub(crate) fn location(&self) -> String {
        format!("parts in {}", self.lake.files.place.url())
    }

    pub(crate) fn local_path(&self) -> Option<&Path> {
        self.lake.files.place.local_path()
    }

    pub(crate) fn staging(&self) -> &dyn StagingArea {
        &*self.lake
    }

    pub(crate) async fn probe(&self) -> Result<()> {
        self.lake.probe(KIND).await
    }

    pub fn begin(&self, load: LoadId) -> FileTransaction {
        FileTransaction {
            staged: Staged { lake: Arc::clone(&self.lake), load, parts: Vec::new() },
            open: HashMap::new(),
        }
    }
}

#[async_trait]
impl ReceiptLog for FileSink {
    async fn open(&self) -> Result<SinkId> {
        self.lake.open(KIND).await
    }

    async fn receipts(&self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        self.lake.receipts(first, limit).await
    }

    async fn append(&self, draft: Receipt, seen: u64) -> Result<Commit> {
        self.lake.commit(None::<Staged>, draft, seen).await
    }

    fn checkpoints(&self) -> Option<&dyn CheckpointStore> {
        Some(&self.lake.files)
    }
}

/// The parts of one file. None is visible before the commit.
pub struct FileTransaction {
    staged: Staged,
    /// The index and the upload of each part that has yet to get its last bytes.
    open: HashMap<PartName, (usize, BufWriter)>,
}

impl FileTransaction {
    pub async fn write(&mut self, PartBytes { name, bytes, are_last }: PartBytes) -> Result<()> {
        let files = &self.staged.lake.files;
        let (index, mut upload) = match self.open.remove(&name) {
            Some(open) => open,
            None => {
                let index = self.staged.parts.len();
                self.staged.parts.push((name.clone(), 0));
                (index, start_upload(files, &self.staged.staged_path(index))?)
            }
        };
        let (_, size) = &mut self.staged.parts[index];
        *size += bytes.len() as u64;
        let written = if files.is_bucket() && *size > COPY_BYTES_MAX {
            Err(Error::file("a part grew past the 5 GB that a cloud store can copy; set split.max_size"))
        } else {
            upload.put(bytes).await.map_err(|error| files.explain(error))
        };
        if are_last && written.is_ok() {
            finish_upload(files, &mut upload).await?;
        } else {
            self.open.insert(name, (index, upload));
        }
        written
    }

    /// Commits under the next receipt number, unless a receipt after the number `seen` rules `draft` out. An error
    /// means that nothing was committed.
    pub async fn commit(self, draft: Receipt, seen: u64) -> Result<Commit> {
        let lake = Arc::clone(&self.staged.lake);
        lake.commit(Some(self.staged), draft, seen).await
    }

    /// Gives the parts up now, and clears them away.
    pub async fn rollback(mut self) {
        for (_, upload) in self.open.values_mut() {
            let _ = upload.abort().await;
        }
        self.staged.discard().await;
    }
}

struct Staged {
    lake: Arc<Lake>,
    load: LoadId,
    /// The name and the size of each part. A part is staged under its index here.
    parts: Vec<(PartName, u64)>,
}

impl Staged {
    fn staged_path(&self, index: usize) -> String {
        format!("{}/{index}", staging_folder(self.load))
    }

    /// Returns the parts' paths with `mark` in them, unless one is taken.
    async fn free_paths(&self, mark: &str) -> Result<Option<Vec<String>>> {
        let files = &self.lake.files;
        let paths: Vec<_> = self.parts.iter().map(|(name, _)| format!("{}{mark}{}", name.stem, name.ending)).collect();
        for path in &paths {
            let is_too_long = path.rsplit('/').any(|name| name.len() > NAME_BYTES_MAX)
                || files.is_bucket() && files.place.url().len() + path.len() > URL_BYTES_MAX;
            if is_too_long || path.starts_with(PREFIX) || files.location(path).is_err() {
                return Err(Error::file(format!(
                    "a part cannot have the name {path:?}; give the file a plainer, shorter one"
                )));
            }
        }
        let looks: Vec<_> = (0..paths.len()).collect();
        let sizes = stream::iter(looks).map(|index| files.size(&paths[index])).buffer_unordered(NAMES_CHECKED_AT_ONCE);
        let is_taken = sizes.try_any(|size| std::future::ready(size.is_some())).await?;
        Ok((!is_taken).then_some(paths))
    }
}

#[async_trait]
impl StagedChange for Staged {
    async fn complete(&mut self, receipt: &mut Receipt, _meanwhile: Meanwhile) -> Result<Option<Listing>> {
        let staged = self.lake.files.list(&staging_folder(self.load)).await?;
        if self.parts.iter().enumerate().any(|(index, (_, size))| staged.get(&index.to_string()) != Some(size)) {
            return Err(Error::transient("a staged part was removed or cut short before its split could commit"));
        }
        let file = receipt.files.first().map(|file| format!(".{}", file.id)).unwrap_or_default();
        for mark in [String::new(), file, format!(".{}", self.load)] {
            let Some(paths) = self.free_paths(&mark).await? else { continue };
            if !mark.is_empty()
                && let Some(file) = receipt.files.first_mut()
                && let Some(first) = paths.first()
            {
                file.notices.push(format!("Other files have the usual names of its parts, so the first is {first}."));
            }
            receipt.parts_added = paths;
            return Ok(None);
        }
        Err(Error::file("other files have all the names that its parts could get"))
    }

    async fn discard(self) {
        self.lake.clear_away((0..self.parts.len()).map(|index| self.staged_path(index)).collect()).await;
        if !self.parts.is_empty() && !self.lake.files.is_bucket() {
            self.lake.files.place.remove_folder_if_empty(&staging_folder(self.load)).await;
        }
    }
}

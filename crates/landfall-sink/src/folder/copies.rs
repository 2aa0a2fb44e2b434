//! Where a split puts the parts of files: a lake without tables, so that they appear once or not at all.
//!
//! Parts get their names just before the receipt takes its number. All earlier receipts are published by then, so a
//! name that is free is free for good, whoever else splits into the same place.

use std::{collections::HashMap, path::Path, sync::Arc};

use arrow_array::RecordBatch;
use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use landfall_core::{Error, FileId, LoadId, Receipt, Result, SinkId, Stored, TableSchema, fault};
use landfall_store::Place;
use object_store::buffered::BufWriter;

use super::{
    ABANDONED_AFTER, Arrangement, Files, Lake,
    lake::staging_folder,
    staging::{COPY_BYTES_MAX, finish_upload, start_upload},
};
use crate::{Capabilities, Chunk, Commit, Encoder, Refusal, Sink, SinkKind, Transaction, bookkeeping::PREFIX};

const NAME_BYTES_MAX: usize = 255;
const URL_BYTES_MAX: usize = 1024;
const NAMES_CHECKED_AT_ONCE: usize = 16;

/// A part's path is the two joined, with a mark between them if that is taken.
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

impl From<PartBytes> for Chunk {
    fn from(bytes: PartBytes) -> Self {
        Self::new(bytes)
    }
}

struct Copies(Arc<Lake>);

/// A sink whose transactions take [`PartBytes`], and nothing of tables.
pub fn for_split(place: Place, single_writer: bool) -> Arc<dyn Sink> {
    Arc::new(Copies(Arc::new(Lake::new(Files::new(place), single_writer, Arrangement::Copies))))
}

fn no_tables<T>() -> Result<T> {
    Err(Error::setup("a split has no tables"))
}

#[async_trait]
impl Sink for Copies {
    fn location(&self) -> String {
        format!("parts in {}", self.0.files.place.url())
    }

    fn local_path(&self) -> Option<&Path> {
        self.0.files.place.local_path()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::of(SinkKind::Copies, 0)
    }

    async fn probe(&self) -> Result<()> {
        self.0.exclusive.probe().await?;
        self.0.identity("split").await.map(drop)
    }

    async fn open(&self) -> Result<SinkId> {
        self.0.open("split").await
    }

    async fn receipts(&self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        self.0.receipts(first, limit).await
    }

    async fn describe(&self, _: &str, _: Option<&TableSchema>) -> Result<Option<TableSchema>> {
        Ok(None)
    }

    async fn count_files(&self, _: &str) -> Result<HashMap<FileId, Stored>> {
        no_tables()
    }

    fn encoder(&self, _: &str, _: &Arc<TableSchema>) -> Result<Box<dyn Encoder>> {
        no_tables()
    }

    async fn begin(&self, load: LoadId) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(Copying {
            staged: Staged { lake: Arc::clone(&self.0), load, parts: Vec::new() },
            open: HashMap::new(),
        }))
    }

    async fn abandoned_loads(&self) -> Result<Vec<LoadId>> {
        self.0.idle_loads(ABANDONED_AFTER).await
    }
}

struct Copying {
    staged: Staged,
    open: HashMap<PartName, (usize, BufWriter)>,
}

struct Staged {
    lake: Arc<Lake>,
    load: LoadId,
    /// With their sizes. Each is staged under its index.
    parts: Vec<(PartName, u64)>,
}

impl Staged {
    fn staged_path(&self, index: usize) -> String {
        format!("{}/{index}", staging_folder(self.load))
    }

    /// The parts' paths with `mark`, unless one is taken.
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

    /// Names the parts in `draft`, and returns the number of the last receipt, unless it is ruled out.
    async fn get_ready(&self, draft: &mut Receipt, seen: u64) -> Result<Option<u64>> {
        let Some(last) = self.lake.catch_up(seen, draft).await? else { return Ok(None) };
        let staged = self.lake.files.list(&staging_folder(self.load)).await?;
        if self.parts.iter().enumerate().any(|(index, (_, size))| staged.get(&index.to_string()) != Some(size)) {
            return Err(Error::transient("a staged part was removed or cut short before its split could commit"));
        }
        let file = draft.files.first().map(|file| format!(".{}", file.id)).unwrap_or_default();
        for mark in [String::new(), file, format!(".{}", self.load)] {
            let Some(paths) = self.free_paths(&mark).await? else { continue };
            if let (false, Some(file), Some(first)) = (mark.is_empty(), draft.files.first_mut(), paths.first()) {
                file.notices.push(format!("Other files have the usual names of its parts, so the first is {first}."));
            }
            draft.parts_added = paths;
            return fault::reached("sink-committing").map(|()| Some(last));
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

#[async_trait]
impl Transaction for Copying {
    async fn prepare_table(&mut self, _: &str, _: Option<&TableSchema>, _: &TableSchema) -> Result<()> {
        no_tables()
    }

    async fn remove_files(&mut self, _: &str, _: &[FileId]) -> Result<()> {
        no_tables()
    }

    async fn clear_table(&mut self, _: &str) -> Result<()> {
        no_tables()
    }

    async fn write(&mut self, chunk: Chunk) -> Result<Vec<Refusal>> {
        let (PartBytes { name, bytes, are_last }, files) = (chunk.open()?, &self.staged.lake.files);
        let (index, mut upload) = match self.open.remove(&name) {
            Some(open) => open,
            None => {
                self.staged.parts.push((name.clone(), 0));
                (
                    self.staged.parts.len() - 1,
                    start_upload(files, &self.staged.staged_path(self.staged.parts.len() - 1))?,
                )
            }
        };
        self.staged.parts[index].1 += bytes.len() as u64;
        let written = match files.is_bucket() && self.staged.parts[index].1 > COPY_BYTES_MAX {
            true => Err(Error::file("a part grew past the 5 GB that a cloud store can copy; set split.max_size")),
            false => upload.put(bytes).await.map_err(|error| files.explain(error)),
        };
        if are_last && written.is_ok() {
            finish_upload(files, &mut upload).await?;
        } else {
            self.open.insert(name, (index, upload));
        }
        written.map(|()| Vec::new())
    }

    async fn write_rejects(&mut self, _: &str, _: &RecordBatch) -> Result<()> {
        no_tables()
    }

    async fn commit(self: Box<Self>, draft: Receipt, mut seen: u64) -> Result<Commit> {
        loop {
            let mut receipt = draft.clone();
            seen = match self.staged.get_ready(&mut receipt, seen).await {
                Ok(Some(last)) => last,
                given_up => {
                    self.staged.discard().await;
                    return given_up.map(|_| Commit::RuledOut);
                }
            };
            receipt.number = seen + 1;
            // If this fails the receipt may be there all the same, so the staged parts must stay.
            if self.staged.lake.put_receipt(&receipt).await? {
                fault::reached("sink-committed")?;
                return self.staged.lake.publish(&receipt, None).await.map(|()| Commit::Done(receipt));
            }
        }
    }

    async fn rollback(mut self: Box<Self>) {
        for (_, upload) in self.open.values_mut() {
            let _ = upload.abort().await;
        }
        self.staged.discard().await;
    }
}

//! Lists files and their rejects, a page at a time.

use std::{cmp::Reverse, sync::Arc};

use landfall_core::{FileId, LeftOut, Reject, Result};
use landfall_ledger::{FilePage, FileQuery, FileRecord, Position};
use schemars::JsonSchema;
use serde::Serialize;

use super::Live;
use crate::{
    config::Source,
    inspect::{RejectReport, describe_state, source_name},
};

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass this as `after` to get the next page. Only null marks the end: a page of a search can be short, or empty.
    pub next: Option<String>,
}

/// One version of a file.
#[derive(Debug)]
pub struct FileDetail {
    /// Each sink has a record of the version, and a sentence that describes its state there.
    pub sinks: Vec<(FileRecord, String)>,
    /// The list has every version of the path in every sink, newest first.
    pub versions: Vec<FileRecord>,
}

impl Live {
    /// Returns a page of the files of one source or all, the last to change first.
    pub async fn files(&self, source: Option<&str>, query: &FileQuery) -> Result<Page<FileRecord>> {
        let sources = self.sources(source);
        let lanes: Vec<_> = sources.iter().flat_map(|source| source.lanes()).collect();
        let FilePage { mut files, next } = self.ledger.newest_files(&lanes, query).await?;
        files.iter_mut().for_each(|file| rename(file, &sources));
        Ok(Page { items: files, next: next.map(|position| position.to_string()) })
    }

    pub async fn file(&self, id: FileId) -> Result<Option<FileDetail>> {
        let Some((source, records)) = self.records_of(id).await? else { return Ok(None) };
        let mut sinks = Vec::new();
        let mut versions = Vec::new();
        let sources = [source.clone()];
        for mut file in records {
            versions.extend(self.ledger.versions_at(&file.lane, &file.version.path).await?);
            let mut sentence = describe_state(&source, &file);
            if file.state.is_unfinished() {
                let lane_error = self.ledger.lane_error(&file.lane).await?;
                sentence.extend(lane_error.map(|error| format!(". Loading has stopped: {error}")));
                let is_paused = self.ledger.source_report(&source.id).await?.is_paused;
                sentence.extend(is_paused.then_some(". The source is paused"));
            }
            rename(&mut file, &sources);
            sinks.push((file, sentence));
        }
        versions.iter_mut().for_each(|file| rename(file, &sources));
        versions.sort_by_key(|file| Reverse((file.is_latest, file.version.modified)));
        Ok(Some(FileDetail { sinks, versions }))
    }

    /// Returns a version's source, and its record in each of that source's sinks. There is at least one record.
    pub(super) async fn records_of(&self, id: FileId) -> Result<Option<(Arc<Source>, Vec<FileRecord>)>> {
        let records = self.ledger.files_with_id(id).await?;
        Ok(self.sources(None).into_iter().find_map(|source| {
            let its = records.iter().filter(|file| source.lanes().any(|lane| lane == file.lane));
            Some(Vec::from_iter(its.cloned())).filter(|its| !its.is_empty()).map(|its| (source, its))
        }))
    }

    /// Returns the lines of a landed file that are neither rows nor rejects.
    pub async fn left_out_of(&self, file: &FileRecord) -> Result<LeftOut> {
        self.ledger.left_out(file).await
    }

    /// Returns up to `limit` of the rejects that the ledger keeps, from the index `first` on.
    pub async fn rejects_of(&self, file: &FileRecord, first: u64, limit: usize) -> Result<Vec<Reject>> {
        self.ledger.rejects(file, first, limit).await
    }

    /// Returns the rejects of the files that `query` finds, or of the version `id`. The page's `next` is a position, a
    /// dot, and the `first` reject to take from the file there.
    pub async fn rejects(
        &self,
        source: Option<&str>,
        id: Option<FileId>,
        query: FileQuery,
        mut first: u64,
    ) -> Result<Page<RejectReport>> {
        let after = query.after;
        let query = FileQuery { with_rejects: true, ..query };
        let files = match id {
            None => self.files(source, &query).await?,
            Some(id) => {
                let sinks = self.file(id).await?.into_iter().flat_map(|detail| detail.sinks).map(|(file, _)| file);
                let mut items = Vec::from_iter(sinks.filter(|file| after.is_none_or(|it| Position::above(file) <= it)));
                items.sort_by_key(|file| Reverse(Position::above(file)));
                Page { items, next: None }
            }
        };
        let mut items = Vec::new();
        for file in &files.items {
            // The file that the last page ended in may have changed, and so have moved to the top.
            first = if after == Some(Position::above(file)) { first } else { 0 };
            while let mut rejects = self.rejects_of(file, first, query.limit).await?
                && !rejects.is_empty()
            {
                if items.len() == query.limit {
                    return Ok(Page { items, next: Some(format!("{}.{first}", Position::above(file))) });
                }
                rejects.truncate(query.limit - items.len());
                first += rejects.len() as u64;
                items.extend(RejectReport::all(file, rejects));
            }
        }
        Ok(Page { items, next: files.next })
    }
}

/// Replaces the id of a file's source with its name.
fn rename(file: &mut FileRecord, sources: &[Arc<Source>]) {
    file.lane.source = source_name(sources, &file.lane.source).to_owned();
}

//! A ledger that skips a sink's past receipts, and recalls of them only what it is asked about.
//!
//! Versions are relatives if they share a path, an origin or their content, or if one continues the other. Taking a
//! receipt in changes only its own versions and their relatives. So a whole family of relatives can be taken in at any
//! time, apart from all others, and then stands as it would had every receipt been taken in.
//!
//! A family is recalled before a scan's file is matched with receipts, before a new receipt adds to it, and before a
//! query looks for versions by anything but an id. An id that a caller has is of a family that has been recalled.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use landfall_core::{LandedFile, LoadId, Receipt, Result};

use crate::{
    Lane, Ledger, Outline,
    index_key::{IndexKey, Keys, day_of, day_of_name, links_in},
    outline::heading_of,
    receipts::record_files,
    sql::params,
};

/// The receipts of a sink up to some number, indexed by their [keys](crate::index_keys).
#[async_trait]
pub trait PastReceipts: Send + Sync {
    /// Shows `visit` each receipt that has one of `keys`, and perhaps others.
    async fn search(&self, keys: &[IndexKey], visit: &mut (dyn for<'r> FnMut(&'r Receipt) + Send)) -> Result<()>;
}

/// The sinks whose past receipts were skipped, by name.
#[derive(Default)]
pub(crate) struct Skipped(Mutex<HashMap<String, Arc<Recall>>>);

impl fmt::Debug for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Skipped")
    }
}

struct Recall {
    past: Box<dyn PastReceipts>,
    last_day: i64,
    /// It is locked until the families that are being recalled are in the ledger.
    recalled: tokio::sync::Mutex<Recalled>,
}

#[derive(Default)]
struct Recalled {
    /// The ledger has the whole family of each of these keys.
    links: HashSet<IndexKey>,
    /// The paths of the versions that scans have added up to this one are among them.
    listed_seq: i64,
}

/// What a query is about to look for.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    Paths(&'a [&'a str]),
    Contents(&'a [&'a str]),
    FirstRecords(&'a [u64]),
    /// The versions that were modified at or after this Unix time, in seconds.
    Since(i64),
    /// The versions whose names have at least this rank.
    NamedFrom(i64),
}

impl Ledger {
    /// Moves a cursor that has read nothing to the receipt `last`. `outline` and `past` must both end with that one.
    /// What is recalled is known only to this process, so the ledger must not outlive it.
    pub async fn skip_receipts(
        &self,
        sink: &str,
        last: (u64, LoadId),
        outline: &Outline,
        past: Box<dyn PastReceipts>,
    ) -> Result<()> {
        let mut transaction = self.transaction().await?;
        let sql = "UPDATE _landfall_cursors SET receipt = $2, load_id = $3 WHERE sink = $1 AND receipt = 0";
        if transaction.execute(sql, &params![sink, last.0, last.1]).await? == 1 {
            outline.record(&mut transaction, sink).await?;
            let recall = Recall { past, last_day: outline.last_day, recalled: Default::default() };
            self.skipped.0.lock().unwrap_or_else(PoisonError::into_inner).insert(sink.to_owned(), Arc::new(recall));
        }
        transaction.commit().await
    }

    fn recall_of(&self, sink: &str) -> Option<Arc<Recall>> {
        self.skipped.0.lock().unwrap_or_else(PoisonError::into_inner).get(sink).cloned()
    }

    /// Recalls what has landed from the paths that scans have listed, which takes those versions out of the queue.
    pub async fn recall_listed(&self, sink: &str) -> Result<()> {
        let Some(recall) = self.recall_of(sink) else { return Ok(()) };
        let mut recalled = recall.recalled.lock().await;
        let sql = "SELECT seq, source, path FROM _landfall_versions WHERE seq > $2 AND sink || '' = $1 AND latest = 1";
        let mut listed_seq = recalled.listed_seq;
        let mut links = Vec::new();
        for row in self.session().await?.fetch(sql, &params![sink, listed_seq]).await? {
            links.push(Keys::of(&row.get::<String>("source")?).path(&row.get::<String>("path")?));
            listed_seq = listed_seq.max(row.get("seq")?);
        }
        self.recall_families(sink, &*recall.past, &mut recalled, links).await?;
        recalled.listed_seq = listed_seq;
        Ok(())
    }

    pub(crate) async fn recall_relatives(&self, sink: &str, receipt: &Receipt) -> Result<()> {
        let Some(recall) = self.recall_of(sink) else { return Ok(()) };
        let mut recalled = recall.recalled.lock().await;
        Box::pin(self.recall_families(sink, &*recall.past, &mut recalled, links_in(receipt).collect())).await
    }

    pub(crate) async fn recall(&self, lane: &Lane, wanted: Wanted<'_>) -> Result<()> {
        let Some(recall) = self.recall_of(&lane.sink) else { return Ok(()) };
        let keys = Keys::of(&lane.source);
        let links = match wanted {
            Wanted::Paths(paths) => paths.iter().map(|path| keys.path(path)).collect(),
            Wanted::Contents(contents) => contents.iter().map(|content| keys.content(content)).collect(),
            Wanted::FirstRecords(hashes) => {
                let index_keys = hashes.iter().map(|hash| keys.first_record(*hash)).collect();
                let hashes: HashSet<_> = hashes.iter().collect();
                let is_wanted = |file: &LandedFile| hashes.contains(&file.content.first_record.unwrap_or_default());
                recall.links_where(lane, index_keys, is_wanted).await?
            }
            Wanted::Since(seconds) => {
                let index_keys = (day_of(seconds)..=recall.last_day).map(|day| keys.day(day)).collect();
                recall.links_where(lane, index_keys, |file| file.version.modified.timestamp() >= seconds).await?
            }
            Wanted::NamedFrom(rank) => {
                let index_keys = (day_of_name(rank)..=recall.last_day).map(|day| keys.day(day)).collect();
                recall.links_where(lane, index_keys, |file| file.content.name_rank >= Some(rank)).await?
            }
        };
        let mut recalled = recall.recalled.lock().await;
        Box::pin(self.recall_families(&lane.sink, &*recall.past, &mut recalled, links)).await
    }

    async fn recall_families(
        &self,
        sink: &str,
        past: &dyn PastReceipts,
        recalled: &mut Recalled,
        mut found: Vec<IndexKey>,
    ) -> Result<()> {
        let mut links = HashSet::new();
        let mut excerpts = BTreeMap::new();
        loop {
            found.retain(|link| !recalled.links.contains(link) && links.insert(*link));
            if found.is_empty() {
                break;
            }
            let sought = std::mem::take(&mut found);
            let mut visit = |receipt: &Receipt| {
                if let Some(excerpt) = excerpt(receipt, &links) {
                    found.extend(links_in(&excerpt));
                    excerpts.insert(receipt.number, excerpt);
                }
            };
            past.search(&sought, &mut visit).await?;
        }
        if !excerpts.is_empty() {
            let mut transaction = self.transaction().await?;
            for excerpt in excerpts.into_values() {
                let lane = Lane { source: excerpt.source.clone(), sink: sink.to_owned() };
                record_files(&mut transaction, &lane, &excerpt).await?;
            }
            transaction.commit().await?;
        }
        recalled.links.extend(links);
        Ok(())
    }
}

impl Recall {
    /// Returns a link of each wanted version of the lane, all of which have one of `index_keys`.
    async fn links_where(
        &self,
        lane: &Lane,
        index_keys: Vec<IndexKey>,
        is_wanted: impl Fn(&LandedFile) -> bool + Send + Sync,
    ) -> Result<Vec<IndexKey>> {
        let keys = Keys::of(&lane.source);
        let mut links = Vec::new();
        let mut visit = |receipt: &Receipt| {
            if receipt.source == lane.source {
                links.extend(receipt.files.iter().filter(|file| is_wanted(file)).map(|file| keys.id(file.id)));
            }
        };
        self.past.search(&index_keys, &mut visit).await?;
        Ok(links)
    }
}

/// Returns what `receipt` says of the versions that have one of `links`, if anything.
fn excerpt(receipt: &Receipt, links: &HashSet<IndexKey>) -> Option<Receipt> {
    let keys = Keys::of(&receipt.source);
    let is_linked = |file: &&LandedFile| keys.links(file).any(|link| links.contains(&link));
    let files: Vec<_> = receipt.files.iter().filter(is_linked).cloned().collect();
    let copies: Vec<_> = receipt.copies.iter().filter(is_linked).cloned().collect();
    let mut removed = receipt.removed.clone();
    removed.retain(|file| keys.links_of_removed(file).iter().any(|link| links.contains(link)));
    let is_empty = files.is_empty() && copies.is_empty() && removed.is_empty();
    (!is_empty).then(|| Receipt { files, copies, removed, ..heading_of(receipt) })
}

//! A ledger that skips receipts is held against one that takes in all, on histories that seeds make up.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use async_trait::async_trait;
use chrono::DateTime;
use landfall_core::{
    Action, Content, Dataset, FileLayout, FileVersion, LandedFile, RemovedFile, SinkId, Stored, StoredLayout,
    TableSchema, TableUse, Write,
};
use landfall_ledger::{BatchLimits, FileFilter, LandedVersion, Lane, Ledger, Readiness, State, index_keys};
use landfall_sink::{CheckpointStore, Commit, ReceiptLog};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};

use super::*;

#[derive(Default)]
struct MemoryLog {
    receipts: Mutex<Vec<Receipt>>,
    entries: Mutex<BTreeMap<String, Vec<u8>>>,
    /// Counts the receipts and the entries that are read.
    reads: AtomicUsize,
}

#[async_trait]
impl ReceiptLog for MemoryLog {
    async fn open(&self) -> Result<SinkId> {
        Ok(SinkId("one".into()))
    }

    async fn receipts(&self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        let read: Vec<_> = self.receipts.lock().unwrap().iter().skip(first as usize - 1).take(limit).cloned().collect();
        self.reads.fetch_add(read.len(), Ordering::Relaxed);
        Ok(read)
    }

    async fn append(&self, _draft: Receipt, _seen: u64) -> Result<Commit> {
        unreachable!("a checkpoint commits nothing")
    }

    fn checkpoints(&self) -> Option<&dyn CheckpointStore> {
        Some(self)
    }
}

#[async_trait]
impl CheckpointStore for MemoryLog {
    async fn read(&self, names: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        self.reads.fetch_add(names.len(), Ordering::Relaxed);
        Ok(names.iter().map(|name| self.entries.lock().unwrap().get(name).cloned()).collect())
    }

    async fn write(&self, name: &str, content: Vec<u8>) -> Result<()> {
        self.entries.lock().unwrap().insert(name.to_owned(), content);
        Ok(())
    }
}

fn log_of(receipts: &[Receipt]) -> (Arc<MemoryLog>, Archive) {
    let log = Arc::new(MemoryLog { receipts: receipts.to_vec().into(), ..MemoryLog::default() });
    (log.clone(), Archive::new(log, "memory".into()))
}

/// Writes the checkpoints that are due, and returns the last with its tail.
async fn advance(archive: &Archive) -> Result<(Checkpoint, Vec<Receipt>)> {
    let mut checkpoint = Checkpoint::latest(archive).await?;
    loop {
        let tail = archive.tail(checkpoint.number() + 1).await?;
        if !tail.is_full {
            return Ok((checkpoint, tail.receipts));
        }
        checkpoint = checkpoint.extend(archive, &tail.receipts).await?;
    }
}

async fn new_ledger() -> Ledger {
    let ledger = Ledger::open(&State::in_memory()).await.unwrap();
    ledger.cursor("k", &SinkId("one".into())).await.unwrap();
    ledger
}

async fn skipping_ledger(archive: &Archive) -> Ledger {
    let ledger = new_ledger().await;
    let (checkpoint, tail) = advance(archive).await.unwrap();
    Past::skip(&ledger, "k", archive, checkpoint, tail).await.unwrap();
    ledger
}

fn lane() -> Lane {
    Lane { source: "s".into(), sink: "k".into() }
}

fn file(path: u64, content: u64, seconds: i64) -> LandedFile {
    let modified = DateTime::from_timestamp(seconds, 1).unwrap();
    let version = FileVersion { path: format!("{path}.csv"), size: content, modified, etag: None, arrival: 0 };
    let digest = format!("digest {content}");
    let content = Content { digest, first_record: Some(content / 2), sample: "AAAA".into(), ..Content::default() };
    LandedFile {
        tables: [("t".to_owned(), Stored::default())].into(),
        ..LandedFile::new(version.id("s"), version, content)
    }
}

fn numbered(number: u64, action: Action, source: &str) -> Receipt {
    Receipt { number, ..Receipt::draft(action, LoadId::generate(), source, &format!("root {}", number / 70)) }
}

/// Files land, replace, copy, continue and are undone, among so many names that families stay small.
fn history(rng: &mut StdRng, length: u64) -> Vec<Receipt> {
    let mut landed: Vec<LandedFile> = Vec::new();
    let mut receipts = Vec::new();
    for number in 1..=length {
        let mut receipt = numbered(number, Action::Load, if rng.gen_bool(0.9) { "s" } else { "other" });
        for _ in 0..rng.gen_range(1..3) {
            let seconds = (number * 20_000 + rng.gen_range(0..200_000)) as i64;
            let mut new = file(rng.gen_range(0..4 * length), rng.gen_range(0..4 * length), seconds);
            new.id = new.version.id(&receipt.source);
            let earlier = landed.choose(rng).filter(|_| receipt.source == "s" && receipt.removed.is_empty());
            match (rng.gen_range(0..12), earlier) {
                (0 | 1, Some(earlier)) => {
                    receipt.removed.push(RemovedFile { id: earlier.id, path: earlier.version.path.clone() });
                    if receipt.files.is_empty() && receipt.copies.is_empty() && rng.gen_bool(0.5) {
                        receipt.action = Action::Undo;
                        break;
                    }
                }
                (2, Some(earlier)) => {
                    new.content = Content { continues: Some(earlier.id), ..earlier.content.clone() };
                    receipt.copies.push(new);
                    continue;
                }
                (3, Some(earlier)) => new.content.continues = Some(earlier.id),
                (4, Some(earlier)) => new.content.origin = Some(earlier.version.path.clone()),
                (5, _) => {
                    let signature = vec![rng.gen_range(0..20).to_string()];
                    let layout = FileLayout { format: "csv".into(), signature, ..FileLayout::default() };
                    new.layouts.push(StoredLayout { tables: [number.to_string()].into(), layout });
                }
                _ => {}
            }
            receipt.files.push(new);
        }
        let mut table = TableUse::named(format!("t{}", rng.gen_range(0..4)));
        let schema = TableSchema { partition_by: vec![number.to_string()], ..TableSchema::default() };
        table.new_schema = rng.gen_bool(0.05).then_some(schema);
        table.founds = rng.gen_bool(0.02).then(|| Dataset { base: "t".into(), family: number.to_string() });
        table.write = if rng.gen_bool(0.02) { Write::Merge } else { Write::Append };
        receipt.tables.push(table);
        landed.extend(receipt.files.iter().filter(|_| receipt.source == "s").cloned());
        receipts.push(receipt);
    }
    receipts
}

fn spelt(versions: Vec<LandedVersion>) -> Vec<String> {
    let spell =
        |it: LandedVersion| format!("{:?}", (it.id, it.path, it.state, it.receipt, it.is_continued, it.content));
    let mut spelt: Vec<_> = versions.into_iter().map(spell).collect();
    spelt.sort();
    spelt
}

/// Asks one of the questions that a load asks about a file. Each must recall what it needs by itself.
async fn ask(ledger: &Ledger, question: u32, file: &LandedFile) -> String {
    let lane = &lane();
    let path = file.version.path.as_str();
    let versions = match question {
        0 => return format!("{:?}", ledger.origins(lane, &[path]).await.unwrap()),
        1 => ledger.earlier_versions(lane, &[path], &[]).await,
        2 => ledger.versions_alike(lane, &[file.content.key()], 100).await,
        3 => ledger.versions_starting_with(lane, &[file.content.first_record.unwrap()]).await,
        _ => ledger.landed_from(lane, path).await,
    };
    let mut versions = versions.unwrap();
    let ids: Vec<_> = versions.iter().map(|version| version.id).collect();
    for id in &ids {
        versions.extend(ledger.lineage(lane, *id).await.unwrap());
    }
    let mut seen: Vec<_> = ledger.sightings(lane, &ids).await.unwrap().iter().map(|it| it.version.id("s")).collect();
    seen.sort_unstable();
    format!("{:?}", (spelt(versions), seen, BTreeMap::from_iter(ledger.samples(lane, &ids).await.unwrap())))
}

async fn tables_of(ledger: &Ledger) -> String {
    let mut said = format!("{:?}", ledger.layouts(&lane()).await.unwrap());
    for route in ledger.routes(&lane()).await.unwrap() {
        let schema = ledger.table_schema("k", &route.table).await.unwrap();
        said += &format!("{:?}", (route.table, route.root, route.write, route.dataset, schema));
    }
    said
}

/// Lists a landed file and a new one, and tells what becomes of the first and which files outrank the second.
async fn scan(ledger: &Ledger, old: &FileVersion, new: &FileVersion) -> String {
    ledger.observe(&lane(), &[old.clone(), new.clone()], Readiness::default()).await.unwrap();
    ledger.recall_listed("k").await.unwrap();
    let files = ledger.files(&lane(), &FileFilter::default(), None).await.unwrap();
    let unfinished: Vec<_> = files.iter().filter(|it| it.state.is_unfinished()).map(|it| &it.version).collect();
    let claim = ledger.claim(&lane(), BatchLimits::of_small_files(1 << 30)).await.unwrap().unwrap();
    let claimed = claim.files.iter().find(|file| file.version == *new).unwrap();
    let mut newer = ledger.newer_in_table(&lane(), claimed, &new.path, "t").await.unwrap();
    newer.sort_unstable();
    assert!(!newer.is_empty());
    format!("{unfinished:?} {newer:?}")
}

#[tokio::test]
async fn a_ledger_that_skips_receipts_answers_as_one_that_has_taken_in_all() {
    for (seed, skipped) in [(1, 60), (2, 200), (3, 230), (4, 330)] {
        let rng = &mut StdRng::seed_from_u64(seed);
        let receipts = history(rng, skipped + 40);
        let (past, later) = receipts.split_at(skipped as usize);
        let (log, archive) = log_of(past);
        let ours = skipping_ledger(&archive).await;
        if seed == 4 {
            let mut entries = log.entries.lock().unwrap();
            entries.remove("index-101-200-0").unwrap();
            entries.remove("receipts-101").unwrap();
            entries.get_mut("receipts-1").unwrap()[500] ^= 1;
            entries.get_mut("index-201-300-0").unwrap().clear();
        }
        let whole = new_ledger().await;
        for receipt in past {
            whole.take_in("k", receipt).await.unwrap();
        }
        for receipt in later {
            let asked_about = receipts.choose(rng).unwrap();
            for file in asked_about.files.iter().chain(&asked_about.copies) {
                let question = rng.gen_range(0..5);
                assert_eq!(ask(&ours, question, file).await, ask(&whole, question, file).await, "{seed} {question}");
            }
            assert_eq!(tables_of(&ours).await, tables_of(&whole).await, "{seed}");
            ours.take_in("k", receipt).await.unwrap();
            whole.take_in("k", receipt).await.unwrap();
        }
        let old = &past.iter().filter(|it| it.source == "s").flat_map(|it| &it.files).nth(20).unwrap().version;
        let new = &file(u64::MAX, 1, (skipped as i64 - 20) * 20_000).version;
        assert_eq!(scan(&ours, old, new).await, scan(&whole, old, new).await, "{seed}");
    }
}

fn plain_history(length: u64) -> Vec<Receipt> {
    let load = |number| Receipt { files: vec![file(number, number, 1)], ..numbered(number, Action::Load, "s") };
    (1..=length).map(load).collect()
}

#[tokio::test]
async fn finding_one_file_among_thousands_of_receipts_takes_a_few_reads() {
    let (log, archive) = log_of(&plain_history(6_705));
    advance(&archive).await.unwrap();
    log.reads.store(0, Ordering::Relaxed);
    let ledger = skipping_ledger(&archive).await;
    assert_eq!(ledger.landed_from(&lane(), "1234.csv").await.unwrap()[0].receipt, 1234);
    assert!(ledger.landed_from(&lane(), "new.csv").await.unwrap().is_empty());
    assert!(log.reads.load(Ordering::Relaxed) < 20, "{:?}", log.reads);
}

#[tokio::test]
async fn every_key_is_found_after_runs_of_several_pages_are_merged() {
    let large = |number| Receipt {
        files: (0..1_000).map(|index| file(number * 1_000 + index, number * 1_000 + index, 1)).collect(),
        ..numbered(number, Action::Load, "s")
    };
    let receipts: Vec<_> = (1..=45).map(large).collect();
    let (_, archive) = log_of(&receipts);
    let (checkpoint, tail) = advance(&archive).await.unwrap();
    assert!(tail.is_empty());
    let mut pages = Default::default();
    for receipt in &receipts {
        let bundle = (receipt.number - 1) / 5 * 5 + 1;
        for key in index_keys(receipt).step_by(97) {
            let found = checkpoint.index.search(&archive, &[key], &mut pages).await.unwrap();
            assert!(found.contains(&(bundle..=bundle)), "{found:?} lacks {bundle}");
        }
    }
}

#[tokio::test]
async fn the_checkpoint_of_a_history_that_the_sink_has_lost_is_made_anew() {
    let (log, archive) = log_of(&plain_history(250));
    advance(&archive).await.unwrap();
    let mut other = plain_history(250);
    other[150].files = vec![file(9_999, 9_999, 1)];
    *log.receipts.lock().unwrap() = other;
    let ledger = skipping_ledger(&archive).await;
    assert_eq!(ledger.landed_from(&lane(), "9999.csv").await.unwrap().len(), 1);
    assert!(ledger.landed_from(&lane(), "151.csv").await.unwrap().is_empty());
}

#[tokio::test]
async fn a_lost_page_is_made_anew_and_lost_receipts_without_a_copy_are_an_error() {
    let receipts = plain_history(800);
    let (log, archive) = log_of(&receipts[..750]);
    advance(&archive).await.unwrap();
    log.entries.lock().unwrap().remove("index-1-100-0").unwrap();
    *log.receipts.lock().unwrap() = receipts;
    assert!(advance(&archive).await.is_err());
    assert_eq!(advance(&archive).await.unwrap().0.number(), 800);
    assert!(log.entries.lock().unwrap().contains_key("index-1-800-0"));

    log.entries.lock().unwrap().remove("receipts-701").unwrap();
    log.receipts.lock().unwrap().truncate(720);
    assert!(archive.bundle(701).await.unwrap_err().to_string().contains("lacks its receipt 721"));
}

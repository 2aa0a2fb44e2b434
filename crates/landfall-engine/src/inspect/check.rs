//! Tests everything that a config names, without loading anything.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use futures::{TryStreamExt, future::join_all};
use landfall_core::{Error, Result};
use landfall_ledger::Ledger;
use landfall_sink::{ReceiptLog, Sink};
use landfall_store::{Link, OnLink};
use schemars::JsonSchema;
use serde::Serialize;

use super::datasets::probe_tables;
use crate::{
    config::{HookTarget, Setup, SharedConfig, Source},
    receipts::lost_history,
    runtime::Engine,
    support::blocking,
};

/// At most this many unfollowed links are shown for each source.
const LINKS_SHOWN: usize = 20;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    /// The kind is `state`, `source` or `sink`; or `link`, for a link that the source `name` does not follow.
    pub kind: &'static str,
    pub name: String,
    pub location: String,
    pub ok: bool,
    pub error: Option<String>,
    /// For a source, this many files match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<u64>,
}

impl Finding {
    fn new(kind: &'static str, name: &str, location: String, outcome: Result<Option<u64>>) -> Self {
        let (files, error) = outcome.map_or_else(|error| (None, Some(error.to_string())), |files| (files, None));
        Self { kind, name: name.to_owned(), location, ok: error.is_none(), error, files }
    }
}

pub async fn check(setup: &Setup) -> Vec<Finding> {
    let state = Ledger::probe(&setup.state).await.map(|()| None);
    let mut findings = vec![Finding::new("state", "state", setup.state.location(), state)];
    let ledger = Ledger::open_to_read(&setup.state).await.ok();
    for source in &setup.sources {
        findings.extend(source_findings(source, setup.shared_config.as_ref(), ledger.as_ref()).await);
    }
    let sinks = setup.sinks.iter().chain(&setup.idle_sinks).map(async |(name, sink)| {
        let outcome = probe_sink(name, sink, &setup.sources, ledger.as_ref()).await.map(|()| None);
        sink.close().await;
        Finding::new("sink", name, sink.location(), outcome)
    });
    findings.extend(join_all(sinks).await);
    if let Some(ledger) = ledger {
        ledger.close().await;
    }
    findings
}

/// Checks one source of a running engine, and its sinks.
pub(crate) async fn check_source(engine: &Engine, source: &Arc<Source>) -> Vec<Finding> {
    let ledger = Some(&engine.ledger);
    let mut findings = source_findings(source, &engine.shared_config, ledger).await;
    for to in source.sinks.iter().filter_map(|sink| engine.destinations.get(sink)) {
        let outcome = probe_sink(&to.name, &to.sink, std::slice::from_ref(source), ledger).await.map(|()| None);
        findings.push(Finding::new("sink", &to.name, to.sink.location(), outcome));
    }
    findings
}

async fn probe_sink(name: &str, sink: &Sink, sources: &[Arc<Source>], ledger: Option<&Ledger>) -> Result<()> {
    sink.probe().await?;
    if let Some(owner_ddl) = sink.abilities().owner_ddl.filter(|owner_ddl| owner_ddl.is_required()) {
        for source in sources.iter().filter(|source| may_open(source)) {
            if let Some(lane) = source.lanes().find(|lane| lane.sink == name) {
                probe_tables(source, sink, owner_ddl, ledger.map(|ledger| (ledger, &lane))).await?;
            }
        }
    }
    let log: &dyn ReceiptLog = match sink {
        Sink::Tables(sink) => &**sink,
        Sink::Files(sink) => &**sink,
        // Its receipts are in the state database, so the two cannot disagree.
        Sink::Stream(_) => return Ok(()),
    };
    let Some(ledger) = ledger else { return Ok(()) };
    match ledger.last_receipt(name).await? {
        Some((number, load)) if log.receipts(number, 1).await?.iter().all(|receipt| receipt.load != load) => {
            Err(lost_history(
                sink,
                "lacks loads that it had committed: it was restored, emptied or swapped, \
                 or else the state database is left over from another sink of its name",
            ))
        }
        _ => Ok(()),
    }
}

/// Tells whether a check may open a file. An SFTP server may count a file that was only opened as downloaded, and never
/// give it again.
fn may_open(source: &Source) -> bool {
    !source.place.keeps_downloads()
}

async fn source_findings(source: &Arc<Source>, shared_config: &SharedConfig, ledger: Option<&Ledger>) -> Vec<Finding> {
    let refused = Arc::new(Mutex::new(BTreeMap::new()));
    let gathered = refused.clone();
    let on_link = move |Link { path, target }| {
        let mut gathered = gathered.lock().unwrap_or_else(PoisonError::into_inner);
        gathered.extend(target.err().map(|refusal| (path, refusal)));
        if gathered.len() > LINKS_SHOWN {
            gathered.pop_last();
        }
    };
    let mut files = probe_source(source, ledger, Arc::new(on_link)).await.map(Some);
    if source.place.keeps_downloads() {
        files = files.and_then(|files| shared_config.downloads.probe().map(|()| files));
    }
    let root = source.location();
    let mut findings = vec![Finding::new("source", &source.name, root.clone(), files)];
    for (path, refusal) in refused.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        let location = format!("{}/{path}", root.trim_end_matches('/'));
        findings.push(Finding::new("link", &source.name, location, Err(Error::setup(refusal))));
    }
    findings
}

/// Returns how many files match.
async fn probe_source(source: &Arc<Source>, ledger: Option<&Ledger>, on_link: OnLink) -> Result<u64> {
    for (ledger, lane) in ledger.into_iter().flat_map(|ledger| source.lanes().map(move |lane| (ledger, lane))) {
        source.refuse_takeover(ledger, &lane).await?;
    }
    source.on_load.iter().try_for_each(HookTarget::probe)?;
    let unlocker = source.clone();
    blocking(move || unlocker.format.check_keys()).await??;
    let mut listing = source.list_with_links(source.selection.clone(), on_link);
    let mut files = 0;
    while let Some(batch) = listing.try_next().await? {
        // Being able to list a folder does not show that its files can be read.
        if let Some(first) = batch.first().cloned()
            && files == 0
            && may_open(source)
        {
            let path = source.relative(&first).to_owned();
            let opener = source.clone();
            let try_it = move || if opener.is_being_written(&first) { Ok(()) } else { opener.open(&first).map(drop) };
            blocking(try_it).await?.map_err(|error| error.context(path))?;
        }
        files += batch.len() as u64;
    }
    Ok(files)
}

//! Testing everything that a config names, without loading anything.

use std::sync::Arc;

use futures::{TryStreamExt, future::join_all};
use landfall_core::Result;
use landfall_ledger::Ledger;
use landfall_sink::{Keeping, Sink};
use landfall_store::Horizon;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Engine, Setup, Source, datasets::probe_tables, recovery::lost_history, workers::blocking};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    /// `state`, `source` or `sink`.
    pub kind: &'static str,
    pub name: String,
    pub location: String,
    pub ok: bool,
    pub error: Option<String>,
    /// For a source, how many files match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<u64>,
}

impl Finding {
    fn new(kind: &'static str, name: &str, location: String, outcome: Result<Option<u64>>) -> Self {
        let (files, error) = outcome.map_or_else(|error| (None, Some(error.message)), |files| (files, None));
        Self { kind, name: name.to_owned(), location, ok: error.is_none(), error, files }
    }
}

pub async fn check(setup: &Setup) -> Vec<Finding> {
    let state = Ledger::probe(&setup.state).await.map(|()| None);
    let mut findings = vec![Finding::new("state", "state", setup.state.location(), state)];
    let ledger = Ledger::open_to_read(&setup.state).await.ok();
    for source in &setup.sources {
        let location = source.location();
        findings.push(Finding::new(
            "source",
            &source.name,
            location,
            probe_source(source, ledger.as_ref()).await.map(Some),
        ));
    }
    let sinks = setup.sinks.iter().map(async |(name, sink)| {
        let outcome = probe_sink(name, &**sink, &setup.sources, ledger.as_ref()).await.map(|()| None);
        sink.close().await;
        Finding::new("sink", name, sink.location(), outcome)
    });
    findings.extend(join_all(sinks).await);
    if let Some(ledger) = ledger {
        ledger.close().await;
    }
    findings
}

/// One source of a running engine, and its sinks.
pub(crate) async fn check_source(engine: &Engine, source: &Arc<Source>) -> Vec<Finding> {
    let ledger = Some(&engine.ledger);
    let files = probe_source(source, ledger).await.map(Some);
    let mut findings = vec![Finding::new("source", &source.name, source.location(), files)];
    for to in source.sinks.iter().filter_map(|sink| engine.destinations.get(sink)) {
        let outcome = probe_sink(&to.name, &*to.sink, std::slice::from_ref(source), ledger).await.map(|()| None);
        findings.push(Finding::new("sink", &to.name, to.sink.location(), outcome));
    }
    findings
}

async fn probe_sink(name: &str, sink: &dyn Sink, sources: &[Arc<Source>], ledger: Option<&Ledger>) -> Result<()> {
    sink.probe().await?;
    for source in sources.iter().filter(|_| !sink.makes_tables()) {
        if let Some(lane) = source.lanes().find(|lane| lane.sink == name) {
            probe_tables(source, sink, ledger.map(|ledger| (ledger, &lane))).await?;
        }
    }
    let Some(ledger) = ledger.filter(|_| sink.manner().keeps != Keeping::Nothing) else { return Ok(()) };
    match ledger.last_receipt(name).await? {
        Some((number, load)) if sink.receipts(number, 1).await?.iter().all(|receipt| receipt.load != load) => {
            Err(lost_history(
                sink,
                "lacks loads that it had committed: it was restored, emptied or swapped, \
                 or else the state database is left over from another sink of its name",
            ))
        }
        _ => Ok(()),
    }
}

/// Returns how many files match.
async fn probe_source(source: &Arc<Source>, ledger: Option<&Ledger>) -> Result<u64> {
    for (ledger, lane) in ledger.into_iter().flat_map(|ledger| source.lanes().map(move |lane| (ledger, lane))) {
        source.refuse_takeover(ledger, &lane).await?;
    }
    let unlocker = source.clone();
    blocking(move || unlocker.format.check_keys()).await??;
    let (mut listing, mut files) = (source.list(Horizon::default()), 0);
    while let Some(batch) = listing.try_next().await? {
        // Being able to list a folder does not show that its files can be read.
        if let Some(first) = batch.first().filter(|_| files == 0).cloned() {
            let (path, opener) = (source.relative(&first).to_owned(), source.clone());
            blocking(move || opener.open(&first).map(drop)).await?.map_err(|error| error.context(path))?;
        }
        files += batch.len() as u64;
    }
    Ok(files)
}

//! A sink, joined to the ledger that indexes its receipts.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::AtomicBool},
};

use landfall_ledger::Ledger;
use landfall_sink::{ReceiptLog, Sink, TableSink};
use tokio::sync::{OnceCell, Semaphore};

use super::{checkpoint::Archive, journal::LedgerJournal};
use crate::{
    config::{Setup, Source},
    observe::Tally,
};

/// The destinations of a config, by the names of their sinks.
pub(crate) type Destinations = BTreeMap<String, Arc<Destination>>;

/// A sink, with what the lanes that lead into it share.
pub(crate) struct Destination {
    pub name: String,
    pub sink: Sink,
    pub log: Arc<dyn ReceiptLog>,
    /// Each load holds a turn. There are fewer turns than load slots, so a sink that hangs leaves slots for the others.
    pub turns: Semaphore,
    pub(super) archive: Archive,
    pub(super) is_checkpoint_due: AtomicBool,
    /// A ledger in memory skips the sink's past receipts, once. Any other ledger takes them all in, and has no cell.
    pub(super) past_skipped: Option<OnceCell<()>>,
    pub(super) ledger: Ledger,
    /// The receipts of these sources are logged and counted as they are taken in.
    pub(super) sources: Vec<Arc<Source>>,
    pub(super) tally: Arc<Tally>,
}

impl Destination {
    pub fn new(name: &str, sink: &Sink, turns: usize, ledger: &Ledger, setup: &Setup, tally: &Arc<Tally>) -> Self {
        let log: Arc<dyn ReceiptLog> = match sink {
            Sink::Tables(sink) => sink.clone(),
            Sink::Stream(_) => Arc::new(LedgerJournal { ledger: ledger.clone(), sink: name.to_owned() }),
            Sink::Files(sink) => sink.clone(),
        };
        Self {
            name: name.to_owned(),
            sink: sink.clone(),
            archive: Archive::new(log.clone(), sink.location()),
            is_checkpoint_due: AtomicBool::new(false),
            past_skipped: (setup.shared_config.is_one_pass && log.checkpoints().is_some()).then(OnceCell::new),
            log,
            turns: Semaphore::new(turns),
            ledger: ledger.clone(),
            sources: setup.sources.clone(),
            tally: tally.clone(),
        }
    }

    /// Joins a scratch sink of this one to a new ledger. What lands there is neither logged nor counted.
    pub fn of_scratch(&self, sink: Arc<dyn TableSink>, ledger: &Ledger) -> Self {
        Self {
            name: self.name.clone(),
            archive: Archive::new(sink.clone(), sink.location()),
            is_checkpoint_due: AtomicBool::new(false),
            past_skipped: None,
            log: sink.clone(),
            sink: Sink::Tables(sink),
            turns: Semaphore::new(1),
            ledger: ledger.clone(),
            sources: Vec::new(),
            tally: self.tally.clone(),
        }
    }

    /// Whether rows can be counted in the sink, and taken out.
    pub fn has_tables(&self) -> bool {
        matches!(self.sink, Sink::Tables(_))
    }
}

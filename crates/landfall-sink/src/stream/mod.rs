//! What the sinks that send rows as messages share. A [`Transport`] says where to.
//!
//! What is sent cannot be taken back, so a transaction only spools its rows until the engine has judged their files and
//! asks for [delivery](Transaction::deliver). The receipt follows the last acknowledgement, and is kept in a [`Journal`].
//! A crash between the two sends rows again, and each then has the id that it had.

mod message;
mod transaction;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use landfall_core::{Error, FileId, LoadId, Receipt, Result, SinkId, Stored, TableSchema};
use landfall_store::Locator;

pub use self::message::Message;
use self::{message::MessageEncoder, transaction::Outbox};
use crate::{Capabilities, Encoder, Journal, Sink, SinkKind, Transaction, table};

#[async_trait]
pub trait Transport: Send + Sync {
    /// Its kind and address, with no credentials.
    fn location(&self) -> String;

    fn batch_rows(&self) -> usize;

    /// The column whose value is a message's key.
    fn key_column(&self) -> Option<&str> {
        None
    }

    fn check_table(&self, _table: &str) -> Result<()> {
        Ok(())
    }

    /// Tests that it can be reached, and sends no message.
    async fn probe(&self) -> Result<()>;

    /// Returns once each message is acknowledged or refused, with the index of each refused one and the reason.
    /// They are all of one file and one table.
    async fn send(&self, batch: &[Message]) -> Result<Vec<(usize, String)>>;

    /// Says that none of a file's messages needs sending again.
    fn forget(&self, _file: FileId) {}
}

pub struct StreamSink {
    transport: Arc<dyn Transport>,
    spool_dir: PathBuf,
    journal: OnceLock<Arc<dyn Journal>>,
}

impl StreamSink {
    pub fn new(transport: impl Transport + 'static, locator: &Locator) -> Self {
        Self { transport: Arc::new(transport), spool_dir: locator.spool_dir().to_owned(), journal: OnceLock::new() }
    }

    fn journal(&self) -> Result<&Arc<dyn Journal>> {
        self.journal.get().ok_or_else(|| Error::setup("this sink has nowhere to keep its receipts"))
    }
}

#[async_trait]
impl Sink for StreamSink {
    fn location(&self) -> String {
        self.transport.location()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::of(SinkKind::Nothing, 1 << 20)
    }

    fn keep_receipts_in(&self, journal: Arc<dyn Journal>) {
        self.journal.get_or_init(|| journal);
    }

    async fn probe(&self) -> Result<()> {
        self.transport.probe().await
    }

    /// Its history is the journal's, wherever its messages go.
    async fn open(&self) -> Result<SinkId> {
        Ok(SinkId("stream".to_owned()))
    }

    async fn receipts(&self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        self.journal()?.receipts(first, limit).await
    }

    async fn describe(&self, table: &str, recorded: Option<&TableSchema>) -> Result<Option<TableSchema>> {
        table::check_name(table).and(self.transport.check_table(table)).map(|()| recorded.cloned())
    }

    async fn count_files(&self, _: &str) -> Result<HashMap<FileId, Stored>> {
        Err(Error::setup("what this sink has sent cannot be counted"))
    }

    fn encoder(&self, table: &str, layout: &Arc<TableSchema>) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(MessageEncoder::new(table, Arc::clone(layout), self.transport.key_column())?))
    }

    async fn begin(&self, _: LoadId) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(Outbox::new(Arc::clone(&self.transport), Arc::clone(self.journal()?), self.spool_dir.clone())))
    }
}

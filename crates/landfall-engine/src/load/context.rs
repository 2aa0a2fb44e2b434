//! What a load is given to work with.

use super::LookAhead;
use std::sync::Arc;

use landfall_core::{Error, LoadId, Result};
use landfall_ledger::{Lane, Ledger};

use crate::{
    config::Source,
    discover::Intake,
    observe::{Progress, Running},
    receipts::Destination,
    support::Workers,
};

/// The lane that a load belongs to, and what it shares with other loads.
#[derive(Clone, Copy)]
pub(crate) struct LoadContext<'a> {
    pub source: &'a Arc<Source>,
    pub lane: &'a Lane,
    pub destination: &'a Destination,
    /// A file that changes under its load goes back into the queue this way.
    pub intake: Intake<'a>,
    pub workers: &'a Workers,
    pub look_ahead: &'a LookAhead,
    pub progress: &'a Arc<Progress>,
    pub running: &'a Running,
}

/// What a change replaces or repeats was read from the ledger, so the ledger must not have gone back since its claim.
pub(crate) async fn require_claim(ledger: &Ledger, load: LoadId) -> Result<()> {
    if ledger.knows(load).await? {
        return Ok(());
    }
    Err(Error::transient("the state database has lost a running load, as after a restore"))
}

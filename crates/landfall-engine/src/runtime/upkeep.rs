//! A lane's care for the lake tables that it loads: joining their small parts, and deleting what has expired.
//!
//! A compaction is a change like any other, with a claim and a receipt. It rules out a change that rewrites the same
//! table, so one that nobody has asked for gives way to loads that would lose much work by that.

use std::time::Duration;

use landfall_core::{Action, Error, LoadId, Receipt, Result, TableUse};
use landfall_ledger::Claim;
use landfall_sink::{Compaction, Extent, Upkeep};
use xxhash_rust::xxh3::xxh3_64;

use super::lane::LaneWorker;
use crate::load::{Outcome, Report};

/// The folders of about one load in this many are listed, to see whether they are crowded.
const LOADS_PER_LOOK: u64 = 4;
/// A load that is younger than this loses little if it has to begin again.
const YOUNG_LOAD: Duration = Duration::from_millis(500);

/// What came of one attempt at a compaction.
pub(crate) enum Joined {
    Parts {
        before: usize,
        after: usize,
        /// Whether the receipt had room for all the parts that were there to join.
        is_whole: bool,
    },
    Nothing,
    /// Another change came first, or is under way.
    Overtaken,
}

impl LaneWorker {
    fn upkeep(&self) -> Option<&dyn Upkeep> {
        self.destination.sink.abilities().upkeep
    }

    /// Compacts where a load has just added parts. A failure is only logged, since no file waits for this.
    pub(super) async fn compact_after(&self, receipt: &Receipt) {
        let Some(upkeep) = self.upkeep().filter(|upkeep| upkeep.compacts_by_itself()) else { return };
        // A hash gives each lane its share of looks, whichever numbers it gets and however short its process lives.
        if !xxh3_64(&receipt.number.to_le_bytes()).is_multiple_of(LOADS_PER_LOOK) {
            return;
        }
        let _entry = self.engine.quarantine.enter().await;
        for table in &receipt.tables {
            let compaction = Compaction { table: &table.name, extent: Extent::CrowdedBeside(&receipt.parts_added) };
            if let Err(error) = self.compact(upkeep, compaction).await {
                let source = &self.source.name;
                let sink = &self.lane.sink;
                tracing::warn!(source, sink, table = table.name, %error, "small parts were not joined, and will be tried again");
            }
        }
    }

    /// Looks after all the lane's tables, also those that no longer get files.
    pub(super) async fn keep_up(&self) -> Result<()> {
        let Some(upkeep) = self.upkeep() else { return Ok(()) };
        if self.engine.ledger.source_report(&self.source.id).await?.is_paused {
            return Ok(());
        }
        let _turn = self.destination.turns.acquire().await.map_err(Error::transient)?;
        for route in self.engine.ledger.routes(&self.lane).await? {
            if self.engine.shutdown.stopping.is_cancelled() {
                break;
            }
            let _entry = self.engine.quarantine.enter().await;
            self.destination.catch_up().await?;
            if upkeep.compacts_by_itself() {
                self.compact(upkeep, Compaction { table: &route.table, extent: Extent::Crowded }).await?;
            }
            upkeep.expire(&route.table).await?;
        }
        Ok(())
    }

    pub async fn compact(&self, upkeep: &dyn Upkeep, compaction: Compaction<'_>) -> Result<Joined> {
        let Some(due) = upkeep.due(compaction).await? else { return Ok(Joined::Nothing) };
        if self.must_give_way(compaction, None).await? {
            return Ok(Joined::Overtaken);
        }
        let Claim { load, seen, .. } = self.engine.ledger.claim_for_action(&self.lane).await?;
        let mut has_nothing = false;
        let mut is_whole = false;
        let work = async {
            let Some(begun) = due.begin(load, seen).await.transpose() else {
                has_nothing = true;
                return Ok(Outcome::NothingCommitted.into());
            };
            is_whole = begun.as_ref().is_ok_and(|staged| staged.is_whole);
            let mut draft = Receipt::draft(Action::Compact, load, &self.source.id, &self.source.place.url());
            draft.tables.push(TableUse::named(compaction.table.to_owned()));
            let gives_way = self.must_give_way(compaction, Some(load));
            self.commit_rewrite(begun.map(|staged| staged.transaction), draft, seen, gives_way).await.map(Report::from)
        };
        let report = self.under_claim(load, seen, Box::pin(work)).await?;
        let Some(Report { outcome: Outcome::Committed(committed), .. }) = report else {
            return Ok(if has_nothing { Joined::Nothing } else { Joined::Overtaken });
        };
        let before = committed.0.parts_removed.len();
        let after = committed.0.parts_added.len();
        let table = compaction.table;
        tracing::debug!(source = self.source.name, sink = self.lane.sink, table, before, after, "joined small parts");
        Ok(Joined::Parts { before, after, is_whole })
    }

    async fn must_give_way(&self, compaction: Compaction<'_>, own: Option<LoadId>) -> Result<bool> {
        if let Extent::All = compaction.extent {
            return Ok(false);
        }
        let loads = self.engine.ledger.loads_into(&self.lane.sink, compaction.table).await?;
        Ok(loads.into_iter().any(|load| Some(load) != own && load.age() > YOUNG_LOAD))
    }
}

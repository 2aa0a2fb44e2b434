//! The work of one lane: one load after another, from one source into one sink.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use landfall_core::{Error, ErrorClass, LoadId, Result, fault};
use landfall_ledger::{BatchLimits, Claim, ClaimedFile, Lane, Outlook, Patience};
use landfall_sink::Keeping;

use crate::{
    Engine, Source,
    engine::Destination,
    load::{Candidate, Load, Outcome, Purpose},
    metrics::Stage,
    reading::SourceFile,
};

const FILES_PER_LOAD: u64 = 1000;
/// How often to look whether a paused source has been resumed.
pub(crate) const PAUSE_POLL: Duration = Duration::from_secs(1);

pub(crate) struct LaneWorker {
    pub engine: Arc<Engine>,
    pub source: Arc<Source>,
    pub destination: Arc<Destination>,
    pub lane: Lane,
    /// Whether the sink has answered since the start or the last error.
    in_touch: bool,
    /// Errors in a row.
    failures: u32,
    pub stoppage: Option<Error>,
}

impl LaneWorker {
    pub fn for_source(engine: &Arc<Engine>, source: &Arc<Source>) -> Vec<Self> {
        let worker = |lane: Lane| {
            let (engine, source, destination) =
                (engine.clone(), source.clone(), engine.destinations.get(&lane.sink)?.clone());
            Some(Self { engine, source, destination, lane, in_touch: false, failures: 0, stoppage: None })
        };
        source.lanes().filter_map(worker).collect()
    }

    /// Does what is due, and returns the time until something else is; `None` if nothing is left.
    /// After an error that is the time to back off for.
    pub async fn advance(&mut self, patience: Patience) -> Option<Duration> {
        let error = match self.step(patience).await {
            Ok(wait) => return wait,
            Err(error) => error.context(format_args!("sink {}", self.lane.sink)),
        };
        self.engine.tally.metrics.count_error(&self.source, Stage::Load);
        (self.in_touch, self.failures) = (false, self.failures + 1);
        if self.stoppage.as_ref() != Some(&error) || self.failures.is_multiple_of(20) {
            tracing::error!(source = self.source.name, %error, "loading has stopped, and will be tried again");
        }
        // The state database may be what is down, and the log has the error either way.
        let _ = self.engine.ledger.set_stoppage(&self.lane, Some(&error.message)).await;
        let is_hopeless = error.class != ErrorClass::Transient || self.failures > 3;
        self.stoppage = Some(error);
        let back_off = Duration::from_millis(125 << self.failures.min(8));
        (patience == Patience::Endless || !is_hopeless).then_some(back_off)
    }

    /// A file that is followed, merges or overwrites depends on what the one before it has landed. One that is split
    /// can have parts enough to fill a receipt.
    pub fn files_per_load(&self) -> u64 {
        if self.source.change.follows() || self.source.split.is_some() || !self.source.treatments.only_append() {
            1
        } else {
            FILES_PER_LOAD
        }
    }

    /// Whether rows can be counted in its sink, and taken out.
    pub fn has_tables(&self) -> bool {
        self.destination.sink.manner().keeps == Keeping::Tables
    }

    pub fn is_backing_off(&self) -> bool {
        !self.in_touch && self.failures > 0
    }

    async fn step(&mut self, patience: Patience) -> Result<Option<Duration>> {
        let engine = self.engine.clone();
        let Outlook { next_file, next_expiry, is_paused, is_stopped } =
            engine.ledger.outlook(&self.lane, patience).await?;
        if is_paused {
            return Ok((patience == Patience::Endless).then_some(PAUSE_POLL));
        }
        let wait = next_file.into_iter().chain(next_expiry).min();
        // The replica that recorded a stoppage may be gone, so this one finds out whether it still holds.
        if is_stopped && self.stoppage.is_none() && wait.is_none_or(|wait| wait.is_zero()) {
            self.in_touch = false;
        }
        if self.in_touch && wait != Some(Duration::ZERO) {
            // A stoppage stands while the files that it put off have yet to show that the lane works.
            if self.stoppage.is_some()
                && engine.ledger.outlook(&self.lane, Patience::Endless).await?.next_file.is_none()
            {
                self.runs_again().await?;
            }
            return Ok(wait);
        }
        // Boxed, so that a lane at rest does not hold the memory of one at work.
        Box::pin(self.work(patience, wait == Some(Duration::ZERO))).await
    }

    /// Recovers, and then does one load if a file is ready.
    async fn work(&mut self, patience: Patience, is_due: bool) -> Result<Option<Duration>> {
        let (engine, destination) = (self.engine.clone(), self.destination.clone());
        let _turn = destination.turns.acquire().await.map_err(Error::transient)?;
        let seen = Box::pin(self.recover(patience)).await?;
        // Several sinks that keep timing out would take all the slots between them.
        let _slot = match self.failures {
            0 => Some(engine.load_slots.acquire().await.map_err(Error::transient)?),
            _ => None,
        };
        if engine.shutdown.stopping.is_cancelled() {
            return Ok(None);
        }
        fault::reached("claiming")?;
        let bytes = engine.workers.share_bytes() as u64;
        let limits = BatchLimits { files: self.files_per_load(), bytes, file_bytes: bytes / 4 };
        let Some(claim) = engine.ledger.claim(&self.lane, limits).await? else {
            if self.stoppage.is_none() {
                self.runs_again().await?;
            }
            self.in_touch = true;
            // Another replica may be in the middle of claiming what looked ready.
            return Ok(Some(Duration::from_millis(if is_due { 10 } else { 0 })));
        };
        let started = Instant::now();
        Box::pin(self.load(claim, seen)).await?;
        engine.tally.metrics.time_load(&self.source, &self.lane.sink, started.elapsed());
        self.runs_again().await?;
        self.in_touch = true;
        Ok(Some(Duration::ZERO))
    }

    /// Catches up with the sink and settles the loads that died. Returns the number of the sink's last receipt.
    async fn recover(&self, patience: Patience) -> Result<u64> {
        let Self { engine, source, destination, lane, .. } = self;
        let mut seen = engine.catch_up(destination).await?;
        if !self.in_touch {
            source.refuse_takeover(&engine.ledger, lane).await?;
            for load in destination.sink.abandoned_loads().await? {
                seen = engine.settle(source, destination, load, seen).await?;
            }
        }
        // Settling one load can take in the receipt of the next, so each is looked up afresh.
        let mut has_settled = false;
        while let Some(load) = engine.ledger.expired_loads(lane).await?.pop() {
            seen = engine.settle(source, destination, load, seen).await?;
            engine.ledger.release(load).await?;
            has_settled = true;
        }
        let is_first = !self.in_touch && self.failures == 0;
        if patience == Patience::Brief && (is_first || has_settled) {
            engine.ledger.forget_back_offs(lane).await?;
        }
        if is_first {
            engine.progress.expect(engine.ledger.backlog_bytes(lane).await?);
        }
        Ok(seen)
    }

    async fn runs_again(&mut self) -> Result<()> {
        // At the start, the ledger may hold the stoppage of an earlier run.
        if !self.in_touch || self.stoppage.is_some() {
            self.engine.ledger.set_stoppage(&self.lane, None).await?;
        }
        if self.stoppage.take().is_some() {
            tracing::info!(source = self.source.name, sink = self.lane.sink, "loading has resumed");
        }
        self.failures = 0;
        Ok(())
    }

    async fn load(&self, Claim { load, seen: claim_seen, files }: Claim, seen: u64) -> Result<()> {
        let seen = seen.min(claim_seen);
        let work = async {
            fault::reached("claimed")?;
            let candidate = |claimed: ClaimedFile| {
                let file = SourceFile::new(&self.source, claimed.version.clone());
                Candidate::new(claimed, file)
            };
            Load::new(self, load, seen, Purpose::Queued).run(files.into_iter().map(candidate).collect()).await
        };
        self.under_claim(load, seen, Box::pin(work)).await.map(drop)
    }

    /// What a change replaces or repeats was read from the ledger, so the ledger must not have gone back since its claim.
    pub async fn require_claim(&self, load: LoadId) -> Result<()> {
        if self.engine.ledger.knows(load).await? {
            return Ok(());
        }
        Err(Error::transient("the state database has lost a running load, as after a restore"))
    }

    /// Runs `work` while the claim `load` holds, and brings the ledger into line with how it ends.
    /// An error of `work` must mean that nothing was committed.
    pub async fn under_claim(
        &self,
        load: LoadId,
        seen: u64,
        work: impl Future<Output = Result<Outcome>>,
    ) -> Result<Outcome> {
        let (engine, ledger) = (&self.engine, &self.engine.ledger);
        let work = engine.under_lease(|| ledger.renew(load), async { Ok(work.await) });
        let outcome = match engine.shutdown.abandoning.run_until_cancelled(work).await {
            Some(Ok(Ok(outcome))) => outcome,
            Some(Ok(Err(error))) => {
                // The files wait too, so that if one of them sets the error off, newer ones get past it.
                ledger.postpone(load, None, &error.message).await?;
                return ledger.release(load).await.and(Err(error));
            }
            dropped => {
                if dropped.is_some() {
                    tracing::warn!(source = self.source.name, sink = self.lane.sink, %load, "a load has lost its lease");
                }
                ledger.abandon(load).await?;
                engine.settle(&self.source, &self.destination, load, seen).await?;
                return Ok(Outcome::Settled);
            }
        };
        match &outcome {
            Outcome::Committed => {
                let marked = async {
                    fault::reached("committed")?;
                    engine.catch_up(&self.destination).await?;
                    fault::reached("marked")
                };
                if let Err(error) = marked.await {
                    return ledger.abandon(load).await.and(Err(error));
                }
            }
            Outcome::NothingCommitted | Outcome::Settled => ledger.release(load).await?,
            Outcome::MustIsolate => {
                ledger.isolate(load).await?;
                ledger.release(load).await?;
            }
            Outcome::InDoubt(error) => return ledger.abandon(load).await.and(Err(error.clone())),
        }
        Ok(outcome)
    }
}

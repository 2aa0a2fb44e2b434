//! Noticing that a source, a sink or a hook is down or a deadline was missed, and that it is over.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use landfall_core::Result;
use landfall_ledger::{EventKind, Trouble};

use super::Alerter;
use crate::config::HookStates;

/// A sighting shows that a trouble, which is an outage or a missed deadline, holds now.
struct Sighting {
    detail: String,
    /// The trouble was last confirmed at this time. It is `None` for one that is checked continually.
    tested_at: Option<DateTime<Utc>>,
}

pub(super) struct Lookout {
    pub alerter: Arc<Alerter>,
    /// No source can become overdue before its time here, so it need not be checked until then.
    on_time_until: HashMap<String, DateTime<Utc>>,
}

impl Lookout {
    pub fn new(alerter: Arc<Alerter>) -> Self {
        Self { alerter, on_time_until: HashMap::new() }
    }

    /// Brings the ledger's troubles up to date. An outage is told of once it has lasted for `down_after`.
    pub async fn look(&mut self, down_after: Duration) -> Result<()> {
        let alerter = self.alerter.clone();
        // The known troubles are read first, so that one which another replica records meanwhile is not taken to be
        // over.
        let (known, now) = alerter.ledger.troubles().await?;
        let mut sightings = self.sightings().await?;
        let overdue = sightings.keys().filter(|trouble| trouble.kind == EventKind::DeadlineMissed);
        let overdue: Vec<String> = overdue.map(|trouble| trouble.source.clone()).collect();
        let is_ripe = |trouble: &Trouble, lasted| trouble.kind == EventKind::DeadlineMissed || lasted >= down_after;

        for (trouble, untold_since) in known {
            match (sightings.remove(&trouble), untold_since) {
                (Some(sighting), Some(since)) => {
                    let lasted = (sighting.tested_at.unwrap_or(now) - since).to_std().unwrap_or_default();
                    if is_ripe(&trouble, lasted) {
                        self.tell(&trouble, &sighting).await?;
                    }
                }
                (Some(_), None) => {}
                (None, _) => {
                    // Another replica may have the sources that this one lacks.
                    let Some(source) = alerter.sources.iter().find(|source| source.id == trouble.source) else {
                        continue;
                    };
                    // A trouble ends without a recovery if its sink or deadline has left the config, or if the source
                    // is late again.
                    let has_recovered = match trouble.kind {
                        EventKind::SinkDown => source.sinks.contains(&trouble.subject),
                        EventKind::OnLoadDown => source.sinks.contains(&trouble.subject) && !source.on_load.is_empty(),
                        EventKind::DeadlineMissed => source.expect.is_some() && !overdue.contains(&source.id),
                        _ => true,
                    };
                    alerter
                        .ledger
                        .end_trouble(&trouble, if has_recovered { trouble.kind.opposite() } else { None })
                        .await?;
                }
            }
        }
        for (trouble, sighting) in sightings {
            alerter.ledger.begin_trouble(&trouble).await?;
            if is_ripe(&trouble, Duration::ZERO) {
                self.tell(&trouble, &sighting).await?;
            }
        }
        Ok(())
    }

    async fn tell(&self, trouble: &Trouble, Sighting { detail, .. }: &Sighting) -> Result<()> {
        // Scans and loads log their own errors.
        if self.alerter.ledger.tell_trouble(trouble, detail).await? && trouble.kind == EventKind::DeadlineMissed {
            tracing::warn!(source = trouble.source, detail, "a deadline was missed");
        }
        Ok(())
    }

    async fn sightings(&mut self) -> Result<HashMap<Trouble, Sighting>> {
        let ledger = &self.alerter.ledger;
        let mut sightings = HashMap::new();
        let mut scans = ledger.source_reports().await?;
        let lane_errors = ledger.lane_errors().await?;
        let hooks = HookStates::read(ledger, &self.alerter.sources).await?;
        for source in &self.alerter.sources {
            let mut sight = |kind, subject, detail, tested_at| {
                sightings.insert(Trouble { kind, source: source.id.clone(), subject }, Sighting { detail, tested_at });
            };
            if let Some(scan) = scans.remove(&source.id)
                && let Some(error) = scan.scan_error
            {
                sight(EventKind::SourceDown, String::new(), error, scan.scanned_at);
            }
            for lane in (!lane_errors.is_empty()).then(|| source.lanes()).into_iter().flatten() {
                if let Some(error) = lane_errors.get(&lane) {
                    sight(EventKind::SinkDown, lane.sink, error.clone(), None);
                }
            }
            for lane in (!source.on_load.is_empty()).then(|| source.lanes()).into_iter().flatten() {
                if let Some(error) = hooks.of(source, &lane).and_then(|status| status.error) {
                    sight(EventKind::OnLoadDown, lane.sink, error, None);
                }
            }
            if self.on_time_until.get(&source.id).is_none_or(|until| *until <= Utc::now())
                && source.expect.is_some()
                && let known_since = ledger.source_report(&source.id).await?.known_since
                && let Some(expectation) = source.expectation(ledger, known_since).await?
            {
                match expectation.deadline.zip(expectation.shortfall()) {
                    Some((deadline, detail)) => sight(EventKind::DeadlineMissed, deadline.to_rfc3339(), detail, None),
                    None => self.on_time_until.extend(expectation.next_deadline.map(|next| (source.id.clone(), next))),
                }
            }
        }
        Ok(sightings)
    }
}

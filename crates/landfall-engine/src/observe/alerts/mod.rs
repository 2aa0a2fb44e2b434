//! Alerts: events from the ledger are gathered into messages, and sent to the webhook.

mod troubles;
mod words;

use std::{sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use landfall_core::{Backoff, Result};
use landfall_ledger::{Gathered, Ledger, Pending};
use serde_json::json;

use self::troubles::Lookout;
use crate::{
    config::{Alerting, Source},
    support::Shutdown,
};

const POLL: Duration = Duration::from_secs(1);
/// An event waits this long for others to join it.
const GATHERING: Duration = Duration::from_secs(1);
/// The pause after an alert doubles with each that its kind and topic have had in the last hour.
const THROTTLE: Backoff = Backoff::new(5000, 7);
const PAUSE_MAX: Duration = Duration::from_secs(600);
/// An alert that the webhook never takes must not hold up the later ones for ever.
const GIVE_UP_AFTER: TimeDelta = TimeDelta::days(1);
const POLLS_PER_PRUNING: u64 = 3600;

/// Makes and sends the alerts of one config.
pub(crate) struct Alerter {
    pub ledger: Ledger,
    pub sources: Vec<Arc<Source>>,
    pub alerting: Arc<Alerting>,
    pub shutdown: Shutdown,
}

/// Runs until `shutdown`. `current` gives the alerter of the latest valid config.
pub(crate) async fn keep_alerting(current: impl Fn() -> Arc<Alerter>, shutdown: Shutdown) -> Result<()> {
    let mut lookout = Lookout::new(current());
    let mut last_error = None;
    for poll in 0_u64.. {
        if shutdown.stopping.run_until_cancelled(tokio::time::sleep(POLL)).await.is_none() {
            break;
        }
        let alerter = current();
        if !Arc::ptr_eq(&alerter, &lookout.alerter) {
            lookout = Lookout::new(alerter.clone());
        }
        let round = async {
            if poll.is_multiple_of(POLLS_PER_PRUNING) {
                alerter.ledger.prune().await?;
            }
            lookout.look(alerter.alerting.down_after).await?;
            alerter.make_alerts(is_due).await?;
            alerter.send_alerts().await
        };
        let error = round.await.err();
        if error != last_error
            && let Some(error) = &error
        {
            tracing::error!(%error, "alerts are held up, and will be tried again");
        }
        last_error = error;
    }
    Ok(())
}

fn is_due(pending: &Pending) -> bool {
    let pause = match u32::try_from(pending.recent_alerts).unwrap_or(u32::MAX) {
        0 => Duration::ZERO,
        alerts => THROTTLE.pause(alerts - 1).min(PAUSE_MAX),
    };
    pending.age >= GATHERING && pending.quiet_for >= pause
}

impl Alerter {
    /// Sends every alert at the end of a single pass, after which nobody is there to wait.
    pub(crate) async fn alert_once(self: &Arc<Self>) {
        let round = async {
            self.ledger.prune().await?;
            Lookout::new(self.clone()).look(Duration::ZERO).await?;
            self.make_alerts(|_| true).await?;
            self.ledger.forget_alert_back_offs().await?;
            self.send_alerts().await
        };
        if let Err(error) = round.await {
            tracing::error!(%error, "alerts were not sent, and wait for the next run");
        }
    }

    async fn make_alerts(&self, is_due: fn(&Pending) -> bool) -> Result<()> {
        // One round is not enough, because an event waits for an earlier one of the opposite kind, as a recovery does
        // for its outage.
        while let all = self.ledger.pending_events().await?
            && all.iter().any(is_due)
        {
            self.make_due_alerts(&all, is_due).await?;
        }
        Ok(())
    }

    async fn make_due_alerts(&self, all: &[Pending], is_due: fn(&Pending) -> bool) -> Result<()> {
        // An outage or recovery that is due may wait behind one that is not, so all of them are sent together.
        let is_trouble = |pending: &Pending| pending.kind.opposite().is_some();
        let are_troubles_due = all.iter().any(|pending| is_trouble(pending) && is_due(pending));
        for pending in all.iter().filter(|pending| is_due(pending) || are_troubles_due && is_trouble(pending)) {
            let word = |gathered: &mut Gathered| {
                for event in &mut gathered.events {
                    let source = self.sources.iter().find(|source| source.id == event.source);
                    source.inspect(|source| event.source.clone_from(&source.name));
                }
                words::text(pending.kind, gathered)
            };
            self.ledger.make_alert(pending, self.alerting.webhook.is_some(), word).await?;
        }
        Ok(())
    }

    async fn send_alerts(&self) -> Result<()> {
        let Some(webhook) = &self.alerting.webhook else { return Ok(()) };
        while let Some(due) = self.ledger.claim_alert(webhook.timeout * 3 / 2).await? {
            let mut body = json!(due.alert);
            // Slack takes `<!channel>` and `<URL|words>` for markup, and a partner chooses a file's name.
            body["text"] = due.alert.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").into();
            match webhook.post("alerts.webhook", &due.alert.id, &body).await {
                Ok(()) => self.ledger.end_alert(&due, None).await?,
                Err(error) if Utc::now() - due.alert.at > GIVE_UP_AFTER => {
                    let message = error.to_string();
                    tracing::error!(error = message, text = due.alert.text, "gave up on an alert after a day");
                    self.ledger.end_alert(&due, Some(&message)).await?;
                }
                Err(error) => return self.ledger.postpone_alert(&due, &error.to_string()).await.and(Err(error)),
            }
            if self.shutdown.stopping.is_cancelled() {
                break;
            }
        }
        Ok(())
    }
}

//! The outbox of alerts.
//!
//! One transaction turns events into an alert and deletes them, so each event is in exactly one. An alert is sent under
//! a lease, in the order they were made, until the webhook takes it.

use std::time::Duration;

use chrono::{DateTime, Utc};
use landfall_core::{Backoff, LoadId, Result};
use serde::{Deserialize, Serialize};

use crate::{
    Event, EventKind, Ledger,
    sql::{after_pause, json, params},
};

const EVENTS_LISTED_MAX: u64 = 10;

/// What the webhook gets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alert {
    pub id: String,
    pub kind: EventKind,
    pub text: String,
    pub at: DateTime<Utc>,
    /// The number of all its events, listed or not. A file counts once, however many sinks it has.
    pub count: u64,
    pub rejects: u64,
    pub events: Vec<Event>,
}

/// Events that would share an alert.
#[derive(Debug)]
pub struct Pending {
    pub kind: EventKind,
    /// A source, or nothing for troubles.
    pub topic: String,
    /// The age of the first event.
    pub age: Duration,
    /// How many alerts the kind and topic have had in the last hour, and how long ago the last one was.
    pub recent_alerts: u64,
    pub quiet_for: Duration,
}

/// The events that an alert is to be worded for.
#[derive(Debug)]
pub struct Gathered {
    pub count: u64,
    pub rejects: u64,
    /// The first few.
    pub events: Vec<Event>,
}

#[derive(Debug)]
pub struct DueAlert {
    seq: i64,
    pub alert: Alert,
}

#[derive(Debug)]
pub struct StoredAlert {
    pub alert: Alert,
    /// Why the webhook does not have it.
    pub error: Option<String>,
}

impl Ledger {
    /// Returns the groups of events that are in no alert yet, in the order of their first events.
    pub async fn pending_events(&self) -> Result<Vec<Pending>> {
        let recent = "FROM _landfall_alerts AS sent
                      WHERE sent.kind = pending.kind AND sent.topic = pending.topic AND sent.made_at > {now} - 3600000";
        let sql = format!(
            "SELECT kind, topic, {{now}} - first_at AS age, (SELECT COUNT(*) {recent}) AS alerts,
                    {{now}} - (SELECT COALESCE(MAX(made_at), 0) {recent}) AS quiet
             FROM (SELECT kind, topic, MIN(made_at) AS first_at, MIN(seq) AS first_seq FROM _landfall_events
                   GROUP BY kind, topic) AS pending ORDER BY first_seq"
        );
        let rows = self.session().await?.fetch(&sql, &[]).await?;
        let pending = rows.iter().map(|row| {
            let age = Duration::from_millis(row.count("age")?);
            let quiet_for = Duration::from_millis(row.count("quiet")?);
            let kind = EventKind::of(row)?;
            let topic = row.get("topic")?;
            let recent_alerts = row.count("alerts")?;
            Ok(Pending { kind, topic, age, recent_alerts, quiet_for })
        });
        pending.collect()
    }

    /// Makes one alert of the events, unless another replica has. `word` gives its text, and may rename their sources.
    /// An event that would overtake its opposite, such as a recovery its outage, is left for a later alert.
    pub async fn make_alert(
        &self,
        Pending { kind, topic, .. }: &Pending,
        is_to_be_sent: bool,
        word: impl FnOnce(&mut Gathered) -> String,
    ) -> Result<()> {
        let id = LoadId::generate().to_string();
        let mut transaction = self.transaction().await?;
        let sql = "UPDATE _landfall_events AS later SET alert = $1 WHERE kind = $2 AND topic = $3
                   AND ($4 = '' OR NOT EXISTS (
                       SELECT 1 FROM _landfall_events WHERE kind = $4 AND seq < later.seq AND source = later.source
                         AND COALESCE(sink, '') = COALESCE(later.sink, '')))";
        transaction
            .execute(sql, &params![&id, kind.as_str(), topic, kind.opposite().map_or("", EventKind::as_str)])
            .await?;
        let sql = "SELECT * FROM _landfall_events, (
                       SELECT COUNT(*) AS all_events, CAST(SUM(most) AS BIGINT) AS all_rejects FROM (
                           SELECT MAX(rejects) AS most FROM _landfall_events WHERE alert = $1 GROUP BY COALESCE(file_id, -seq)
                       ) AS each_once
                   ) AS totals WHERE alert = $1 ORDER BY seq LIMIT $2";
        let rows = transaction.fetch(sql, &params![&id, EVENTS_LISTED_MAX]).await?;
        let Some(first) = rows.first() else { return transaction.commit().await };
        transaction.execute("DELETE FROM _landfall_events WHERE alert = $1", &params![&id]).await?;

        let count = first.count("all_events")?;
        let events = rows.iter().map(Event::of).collect::<Result<_>>()?;
        let mut gathered = Gathered { count, rejects: first.count("all_rejects")?, events };
        let text = word(&mut gathered);
        let Gathered { rejects, events, .. } = gathered;
        let alert = Alert { id, kind: *kind, text, at: Utc::now(), count, rejects, events };
        let sql =
            "INSERT INTO _landfall_alerts (kind, topic, due_at, alert_json, made_at) VALUES ($1, $2, $3, $4, {now})";
        let values = [kind.as_str().into(), topic.into(), is_to_be_sent.then_some(0_i64).into(), json(&alert)?];
        transaction.execute(sql, &values).await?;
        transaction.commit().await
    }

    /// Claims the oldest unsent alert, if it is due. No other replica gets it, or a later one, for the time of `lease`.
    pub async fn claim_alert(&self, lease: Duration) -> Result<Option<DueAlert>> {
        let sql = "UPDATE _landfall_alerts SET due_at = {now} + $1
                   WHERE seq = (SELECT MIN(seq) FROM _landfall_alerts WHERE due_at IS NOT NULL) AND due_at <= {now}
                   RETURNING seq, alert_json";
        let row = self.session().await?.fetch_first(sql, &params![lease]).await?;
        row.map(|row| Ok(DueAlert { seq: row.get("seq")?, alert: row.json("alert_json")? })).transpose()
    }

    /// Records that the alert has been sent or, with an `error`, never will be.
    pub async fn end_alert(&self, due: &DueAlert, error: Option<&str>) -> Result<()> {
        let sql = "UPDATE _landfall_alerts SET due_at = NULL, error = $2 WHERE seq = $1";
        self.session().await?.execute(sql, &params![due.seq, error]).await.map(drop)
    }

    /// Puts the alert off for a time that doubles with each attempt, up to about a minute.
    pub async fn postpone_alert(&self, due: &DueAlert, error: &str) -> Result<()> {
        let due_at = after_pause(Backoff::new(1000, 6).jittered(&due.alert.id), "attempts");
        let sql = format!(
            "UPDATE _landfall_alerts SET error = $2, attempts = attempts + 1, due_at = {due_at}
             WHERE seq = $1 AND due_at IS NOT NULL"
        );
        self.session().await?.execute(&sql, &params![due.seq, error]).await.map(drop)
    }

    /// Makes an alert that failed due now.
    pub async fn forget_alert_back_offs(&self) -> Result<()> {
        let sql = "UPDATE _landfall_alerts SET due_at = 0, attempts = 0 WHERE due_at IS NOT NULL AND error IS NOT NULL";
        self.session().await?.execute(sql, &[]).await.map(drop)
    }

    /// Returns how many alerts have yet to be sent, and why the last attempt failed.
    pub async fn unsent_alerts(&self) -> Result<(u64, Option<String>)> {
        let sql = "SELECT COUNT(*) AS alerts, MAX(error) AS error FROM _landfall_alerts WHERE due_at IS NOT NULL";
        let row = self.session().await?.fetch_first(sql, &[]).await?;
        row.map_or(Ok((0, None)), |row| Ok((row.count("alerts")?, row.get("error")?)))
    }

    /// Returns the last alerts, newest first.
    pub async fn recent_alerts(&self, limit: u64) -> Result<Vec<StoredAlert>> {
        let sql = "SELECT alert_json, error FROM _landfall_alerts ORDER BY seq DESC LIMIT $1";
        let rows = self.session().await?.fetch(sql, &params![limit]).await?;
        rows.iter().map(|row| Ok(StoredAlert { alert: row.json("alert_json")?, error: row.get("error")? })).collect()
    }
}

//! What is worth an alert.
//!
//! An event is written by the transaction that records its cause, so it is there exactly when that is, through any
//! crash and whichever replica gets to it.

use chrono::{DateTime, Utc};
use landfall_core::{Error, FileId, LandedFile, Receipt, Result};
use serde::{Deserialize, Serialize, de::IntoDeserializer};

use crate::{
    Lane, Ledger,
    feeds::{missing_columns, moved_feed},
    sql::{Param, Row, Session, params},
    tables::last_schema,
};

const INSERT: &str =
    "INSERT INTO _landfall_events (kind, topic, source, sink, path, file_id, rejects, detail, made_at)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    FileFailed,
    /// The process keeps dying while it loads.
    FileSuspect,
    RowsRejected,
    SchemaChanged,
    /// A file lacks a column that its feed has had.
    ColumnMissing,
    /// A file has gone to a new table, though it is named like those of another.
    FeedMoved,
    DeadlineMissed,
    SourceDown,
    SinkDown,
    DeadlineRecovered,
    SourceRecovered,
    SinkRecovered,
    OnLoadDown,
    OnLoadRecovered,
}

impl EventKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::FileFailed => "file_failed",
            Self::FileSuspect => "file_suspect",
            Self::RowsRejected => "rows_rejected",
            Self::SchemaChanged => "schema_changed",
            Self::ColumnMissing => "column_missing",
            Self::FeedMoved => "feed_moved",
            Self::DeadlineMissed => "deadline_missed",
            Self::SourceDown => "source_down",
            Self::SinkDown => "sink_down",
            Self::DeadlineRecovered => "deadline_recovered",
            Self::SourceRecovered => "source_recovered",
            Self::SinkRecovered => "sink_recovered",
            Self::OnLoadDown => "on_load_down",
            Self::OnLoadRecovered => "on_load_recovered",
        }
    }

    /// The kind that ends what this one begins, or begins what it ends.
    pub fn opposite(self) -> Option<Self> {
        let pairs = [
            (Self::DeadlineMissed, Self::DeadlineRecovered),
            (Self::SourceDown, Self::SourceRecovered),
            (Self::SinkDown, Self::SinkRecovered),
            (Self::OnLoadDown, Self::OnLoadRecovered),
        ];
        pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|(kind, _)| *kind == self).map(|(_, other)| other)
    }

    pub(crate) fn of(row: &Row) -> Result<Self> {
        Self::deserialize(row.get::<String>("kind")?.into_deserializer())
            .map_err(|error: serde::de::value::Error| Error::setup(error))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub source: String,
    pub sink: Option<String>,
    pub path: Option<String>,
    pub file_id: Option<FileId>,
    pub rejects: u64,
    pub detail: Option<String>,
    pub at: DateTime<Utc>,
}

impl Event {
    pub(crate) fn of(row: &Row) -> Result<Self> {
        Ok(Self {
            source: row.get("source")?,
            sink: row.get("sink")?,
            path: row.get("path")?,
            file_id: row.get("file_id")?,
            rejects: row.count("rejects")?,
            detail: row.get("detail")?,
            at: row.required_time("made_at")?,
        })
    }
}

/// Something that is wrong for a while. An event tells of its start, and another of its end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Trouble {
    pub kind: EventKind,
    pub source: String,
    /// The sink that is down or whose hook is, or the deadline that was missed.
    pub subject: String,
}

/// An event for each file that meets `condition`, in which `$2` is `value`.
pub(crate) async fn record_of_files(
    session: &mut Session,
    kind: EventKind,
    condition: &str,
    value: Param,
) -> Result<()> {
    let sql = format!(
        "{INSERT} SELECT $1, source, source, sink, path, file_id, rejected, error, {{now}} FROM _landfall_files WHERE {condition}"
    );
    session.execute(&sql, &[kind.as_str().into(), value]).await.map(drop)
}

/// An event of a receipt, with the file that it is about and its detail.
pub(crate) type News<'r> = (EventKind, Option<&'r LandedFile>, Option<String>);

/// The events of a receipt whose tables have yet to be recorded.
pub(crate) async fn record_news(session: &mut Session, lane: &Lane, receipt: &Receipt) -> Result<()> {
    let Lane { source, sink } = lane;
    let mut events = Vec::new();
    for file in receipt.files.iter().filter(|file| file.counts.rejected > 0) {
        events.push((EventKind::RowsRejected, Some(file), None));
    }
    for (name, schema) in receipt.tables.iter().filter_map(|table| Some((&table.name, table.new_schema.as_ref()?))) {
        let sql = "SELECT table_name FROM _landfall_routes WHERE sink = $1 AND source = $2 LIMIT 1";
        let changes = match last_schema(session, sink, name).await? {
            Some(before) => schema.changes_from(&before),
            // A source's first tables are no surprise.
            None => {
                Vec::from_iter(session.fetch_first(sql, &params![sink, source]).await?.map(|_| "a new table".into()))
            }
        };
        if !changes.is_empty() {
            events.push((EventKind::SchemaChanged, None, Some(format!("{name}: {}", changes.join(", ")))));
        }
    }
    for table in &receipt.tables {
        events.extend(missing_columns(session, lane, receipt, table).await?);
        events.extend(moved_feed(session, lane, receipt, table).await?);
    }
    if events.is_empty() {
        return Ok(());
    }
    let now = session.now().await?;
    let mut rows = Vec::new();
    for (kind, file, detail) in events {
        let path = file.map(|file| file.version.path.as_str());
        let id = file.map(|file| file.id);
        let rejects = if kind == EventKind::RowsRejected { file.map_or(0, |file| file.counts.rejected) } else { 0 };
        rows.push(params![kind.as_str(), source, source, sink, path, id, rejects, detail.as_deref(), now].into());
    }
    session.insert(&format!("{INSERT} VALUES {{rows}}"), &rows).await
}

const THE_TROUBLE: &str = "kind = $1 AND source = $2 AND subject = $3";

impl Trouble {
    fn key(&self) -> [Param; 3] {
        params![self.kind.as_str(), &self.source, &self.subject]
    }

    /// The troubles of all sources have one topic, as one outage can hit them all.
    async fn record(&self, session: &mut Session, kind: EventKind, detail: Option<&str>) -> Result<()> {
        let sink = matches!(self.kind, EventKind::SinkDown | EventKind::OnLoadDown).then_some(self.subject.as_str());
        let sql = format!("{INSERT} VALUES ($1, '', $2, $3, NULL, NULL, 0, $4, {{now}})");
        session.execute(&sql, &params![kind.as_str(), &self.source, sink, detail]).await.map(drop)
    }
}

impl Ledger {
    /// Returns each trouble that has not ended, with its start unless an event has told of it. It also returns the time
    /// now, on the same clock.
    pub async fn troubles(&self) -> Result<(Vec<(Trouble, Option<DateTime<Utc>>)>, DateTime<Utc>)> {
        let mut session = self.session().await?;
        let mut troubles = Vec::new();
        for row in session.fetch("SELECT * FROM _landfall_troubles", &[]).await? {
            let trouble =
                Trouble { kind: EventKind::of(&row)?, source: row.get("source")?, subject: row.get("subject")? };
            let is_told = row.count("told")? == 1;
            troubles.push((trouble, if is_told { None } else { row.time("since")? }));
        }
        Ok((troubles, DateTime::from_timestamp_millis(session.now().await?).unwrap_or_default()))
    }

    pub async fn begin_trouble(&self, trouble: &Trouble) -> Result<()> {
        let sql = "INSERT INTO _landfall_troubles (kind, source, subject, since) VALUES ($1, $2, $3, {now})
                   ON CONFLICT DO NOTHING";
        self.session().await?.execute(sql, &trouble.key()).await.map(drop)
    }

    /// Returns whether it was this call that made the event.
    pub async fn tell_trouble(&self, trouble: &Trouble, detail: &str) -> Result<bool> {
        let mut transaction = self.transaction().await?;
        let sql = format!("UPDATE _landfall_troubles SET told = 1 WHERE {THE_TROUBLE} AND told = 0");
        let is_first = transaction.execute(&sql, &trouble.key()).await? == 1;
        if is_first {
            trouble.record(&mut transaction, trouble.kind, Some(detail)).await?;
        }
        transaction.commit().await.map(|()| is_first)
    }

    /// Ends the trouble, with an event of the kind `recovery`, if one is given and the trouble has been told of.
    pub async fn end_trouble(&self, trouble: &Trouble, recovery: Option<EventKind>) -> Result<()> {
        let mut transaction = self.transaction().await?;
        let sql = format!("DELETE FROM _landfall_troubles WHERE {THE_TROUBLE} RETURNING told");
        if let (Some(row), Some(recovery)) = (transaction.fetch_first(&sql, &trouble.key()).await?, recovery)
            && row.count("told")? == 1
        {
            trouble.record(&mut transaction, recovery, None).await?;
        }
        transaction.commit().await
    }
}

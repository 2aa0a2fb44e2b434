//! What the receipts last said of each feed's recent files, and the events that a change in a feed gives.

use landfall_core::{Feed, LandedFile, Receipt, Result, TableUse};

use crate::{
    Lane, Ledger,
    events::{EventKind, News},
    sql::{Session, json, params},
};

/// An event names this many of the columns that are missing.
const NAMES_MAX: usize = 20;

pub(crate) async fn record_feed(session: &mut Session, sink: &str, source: &str, table: &TableUse) -> Result<()> {
    let Some(feed) = &table.feed else { return Ok(()) };
    let sql = "INSERT INTO _landfall_feeds (sink, source, table_name, is_snapshot, files_json, columns_json)
        VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (sink, source, table_name, is_snapshot) DO UPDATE
        SET files_json = excluded.files_json,
            columns_json = COALESCE(NULLIF(excluded.columns_json, 'null'), _landfall_feeds.columns_json)";
    let mut values = Vec::from(params![sink, source, &table.name, i64::from(feed.is_snapshot)]);
    values.extend([json(&feed.files)?, json(&feed.columns)?]);
    session.execute(sql, &values).await.map(drop)
}

async fn last_feed(session: &mut Session, lane: &Lane, table: &str, is_snapshot: bool) -> Result<Feed> {
    let sql = "SELECT files_json, columns_json FROM _landfall_feeds
               WHERE sink = $1 AND source = $2 AND table_name = $3 AND is_snapshot = $4";
    let mut feed = Feed { is_snapshot, ..Feed::default() };
    if let Some(row) =
        session.fetch_first(sql, &params![&lane.sink, &lane.source, table, i64::from(is_snapshot)]).await?
    {
        feed.files = row.json("files_json")?;
        feed.columns = row.json("columns_json")?;
    }
    Ok(feed)
}

/// Tells of the columns that the receipt's files are the first to lack in `table`, which has yet to be recorded.
pub(crate) async fn missing_columns<'r>(
    session: &mut Session,
    lane: &Lane,
    receipt: &'r Receipt,
    table: &TableUse,
) -> Result<Vec<News<'r>>> {
    let Some(feed) = table.feed.as_ref().filter(|feed| !feed.missing.is_empty()) else { return Ok(Vec::new()) };
    let before = last_feed(session, lane, &table.name, feed.is_snapshot).await?.columns.unwrap_or_default();
    // Two replicas that append at once can each find the same column missing.
    let is_told = |name: &String| before.get(name) == feed.columns.as_ref().and_then(|after| after.get(name));
    let mut news = Vec::new();
    for missing in &feed.missing {
        let mut names: Vec<_> = missing.names.iter().filter(|name| !is_told(name)).map(String::as_str).collect();
        if names.len() > NAMES_MAX {
            names.truncate(NAMES_MAX);
            names.push("…");
        }
        if !names.is_empty() {
            let file = receipt.files.iter().find(|file| file.id == missing.file);
            let detail = format!("it lacks {}, which earlier files had for {}", names.join(", "), table.name);
            news.push((EventKind::ColumnMissing, file, Some(detail)));
        }
    }
    Ok(news)
}

/// Tells if `table`, which has yet to be recorded, takes files that are named like those of an earlier dataset.
pub(crate) async fn moved_feed<'r>(
    session: &mut Session,
    lane: &Lane,
    receipt: &'r Receipt,
    table: &TableUse,
) -> Result<Option<News<'r>>> {
    let Some(dataset) = table.founds.as_ref().filter(|dataset| dataset.base != table.name) else { return Ok(None) };
    let is_in = |file: &LandedFile, name: &str| file.tables.contains_key(name);
    let Some(file) = receipt.files.iter().find(|file| is_in(file, &table.name)) else { return Ok(None) };
    let sql = "SELECT table_name FROM _landfall_routes WHERE sink = $1 AND source = $2 AND dataset_json = $3
               ORDER BY table_name";
    let mut values = Vec::from(params![&lane.sink, &lane.source]);
    values.push(json(dataset)?);
    let rows = session.fetch(sql, &values).await?;
    let mut earlier = rows.iter().map(|row| row.get::<String>("table_name")).collect::<Result<Vec<_>>>()?;
    // A table that is rebuilt is founded again.
    if earlier.contains(&table.name) {
        return Ok(None);
    }
    let in_this_load = receipt.tables.iter().filter(|other| other.founds == table.founds && other.name < table.name);
    earlier.extend(in_this_load.map(|other| other.name.clone()));
    // A file with several kinds of record has not left a table that it still writes to.
    Ok(earlier.iter().find(|name| !is_in(file, name)).map(|name| {
        let detail = format!("its columns are not those of {name}, so it went to {}", table.name);
        (EventKind::FeedMoved, Some(file), Some(detail))
    }))
}

impl Ledger {
    /// Returns the lane's recent files for a table: its snapshots, or its other files.
    pub async fn feed(&self, lane: &Lane, table: &str, is_snapshot: bool) -> Result<Feed> {
        last_feed(&mut self.session().await?, lane, table, is_snapshot).await
    }
}

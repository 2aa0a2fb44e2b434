//! Files a page at a time, the last to change first, in a time that does not grow with the ledger.
//!
//! An index holds each lane's files of one state in that order, and a page is a merge of the heads of those runs.

use std::{
    fmt,
    str::FromStr,
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use landfall_core::{Error, Result};

use crate::{
    FileRecord, FileState, Lane, Ledger,
    reports::file_record,
    sql::{Param, Session, list, params},
};

/// No index serves a search for part of a path. It goes down the runs this far at a time, and once its time is up
/// returns what it has, with the place to go on from.
const SEARCH_STRIDE: u64 = 20_000;
const SEARCH_TIME: Duration = Duration::from_millis(50);

/// Only a search reads the paths, and so only a search pays for looking them up.
const QUEUE_WITH_PATHS: &str = "(SELECT *, (SELECT path FROM _landfall_versions WHERE seq = entry.seq) AS path
                                 FROM _landfall_queue AS entry) AS unfinished";

/// A place in the order of files. A page starts below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    updated_at: i64,
    seq: i64,
}

impl Position {
    const TOP: Self = Self { updated_at: i64::MAX, seq: 0 };
    const BOTTOM: Self = Self { updated_at: i64::MIN, seq: 0 };

    /// Returns the position of a page which starts with `file`.
    pub fn above(file: &FileRecord) -> Self {
        Self { updated_at: file.updated_at.timestamp_millis(), seq: file.seq + 1 }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.updated_at, self.seq)
    }
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |(time, seq): (&str, &str)| Some(Self { updated_at: time.parse().ok()?, seq: seq.parse().ok()? });
        text.split_once('_')
            .and_then(parse)
            .ok_or_else(|| Error::setup(format!("{text:?} is not the `next` of a page")))
    }
}

#[derive(Clone, Debug, Default)]
pub struct FileQuery {
    /// Any state, if empty.
    pub states: Vec<FileState>,
    /// Replaced and undone versions have none.
    pub with_rejects: bool,
    /// Part of the path. ASCII letters match in either case.
    pub search: String,
    /// Only the files that reached their state at or after this time are wanted.
    pub since: Option<DateTime<Utc>>,
    pub after: Option<Position>,
    pub limit: usize,
}

#[derive(Debug, Default)]
pub struct FilePage {
    pub files: Vec<FileRecord>,
    /// There may be more below it. A search can give a short page, or an empty one, before the end.
    pub next: Option<Position>,
}

impl Ledger {
    pub async fn newest_files(&self, lanes: &[Lane], query: &FileQuery) -> Result<FilePage> {
        let mut runs = Runs { session: self.session().await?, lanes, query };
        let started = Instant::now();
        let mut top = query.after.unwrap_or(Position::TOP);
        let since = query.since.map_or(i64::MIN, |since| since.timestamp_millis());
        let is_recent = |position: &Position| position.updated_at >= since;
        let mut found = Vec::new();
        let next = loop {
            let floor = if query.search.is_empty() { None } else { runs.stride_below(top).await? };
            found.extend(runs.matches(floor.unwrap_or(Position::BOTTOM), top).await?.into_iter().filter(is_recent));
            if found.len() > query.limit {
                found.truncate(query.limit);
                break found.last().copied();
            }
            match floor.filter(is_recent) {
                Some(floor) if started.elapsed() < SEARCH_TIME => top = floor,
                end => break end,
            }
        };
        let seqs = list(found.iter().map(|position| position.seq));
        let sql = format!("SELECT * FROM _landfall_files WHERE seq IN ({seqs}) ORDER BY updated_at DESC, seq DESC");
        let files = runs.session.fetch(&sql, &[]).await?.iter().map(file_record).collect::<Result<_>>()?;
        Ok(FilePage { files, next })
    }
}

struct Runs<'a> {
    session: Session,
    lanes: &'a [Lane],
    query: &'a FileQuery,
}

impl Runs<'_> {
    /// The lowest place that no run has more than a stride of files above. There is none once all are shorter.
    async fn stride_below(&mut self, top: Position) -> Result<Option<Position>> {
        let ends = self.select(top, "", &format!("LIMIT 1 OFFSET {SEARCH_STRIDE}"), &[]).await?;
        Ok(ends.first().copied())
    }

    /// The first from `top` down to `floor`: more than a page, if there are that many.
    async fn matches(&mut self, floor: Position, top: Position) -> Result<Vec<Position>> {
        let search = &self.query.search;
        let limit = format!("LIMIT {}", self.query.limit + 1);
        if search.is_empty() {
            return self.select(top, "", &limit, &[]).await;
        }
        let pattern = format!("%{}%", search.replace('!', "!!").replace('%', "!%").replace('_', "!_"));
        let condition = "AND (updated_at, seq) >= ($5, $6) AND path {like} $7 ESCAPE '!'";
        self.select(top, condition, &limit, &params![floor.updated_at, floor.seq, &pattern]).await
    }

    /// What `limit` takes from each run below `top`, highest first. The parameters of `condition` start at `$5`.
    async fn select(&mut self, top: Position, condition: &str, limit: &str, more: &[Param]) -> Result<Vec<Position>> {
        let FileQuery { states, with_rejects, .. } = self.query;
        let indexed = if *with_rejects { "rejected > 0" } else { "seen_at >= 0" };
        let is_wanted = |state: &FileState| {
            let has_no_rejects = state.is_unfinished() || matches!(state, FileState::Replaced | FileState::Undone);
            (states.is_empty() || states.contains(state)) && !(*with_rejects && has_no_rejects)
        };
        let run = |state: FileState| {
            let table = if state.is_unfinished() { QUEUE_WITH_PATHS } else { "_landfall_versions" };
            format!(
                "SELECT * FROM (SELECT updated_at, seq FROM {table}
                     WHERE state = '{state}' AND source = $1 AND sink = $2 AND {indexed} AND (updated_at, seq) < ($3, $4)
                     {condition} ORDER BY updated_at DESC, seq DESC {limit}) AS {state}_files"
            )
        };
        let sql = FileState::ALL.into_iter().filter(is_wanted).map(run).collect::<Vec<_>>().join(" UNION ALL ");
        let mut positions = Vec::new();
        if sql.is_empty() {
            return Ok(positions);
        }
        for lane in self.lanes {
            let values = [&params![&lane.source, &lane.sink, top.updated_at, top.seq], more].concat();
            for row in self.session.fetch(&sql, &values).await? {
                positions.push(Position { updated_at: row.get("updated_at")?, seq: row.get("seq")? });
            }
        }
        positions.sort_unstable_by(|a, b| b.cmp(a));
        Ok(positions)
    }
}

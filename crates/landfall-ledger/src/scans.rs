//! What scans tell the ledger.
//!
//! A listed file is compared with the latest version of its own path and with nothing else, so no time or name can
//! make a file look old. A version that is overwritten before it was read always leaves a trace.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use landfall_core::{FileId, FileVersion, Result};

use crate::{
    FileState, Lane, Ledger,
    receipts::lock_cursor,
    sql::{Row, list, params, text_hash},
    transitions::{Discovery, NewVersion, Transition},
};

/// A change seen this soon after a version was due to be read is an upload that had not finished.
const SETTLING_MARGIN_MS: i64 = 5_000;

type NameRank<'a> = &'a (dyn Fn(&str) -> Option<i64> + Sync);

/// When a source's new files may be read.
#[derive(Clone, Copy, Default)]
pub struct Readiness<'a> {
    pub settle: Duration,
    /// The files are held until [`Ledger::release_held`].
    pub awaits_sidecar: bool,
    /// The files only grow, so a version that is not read loses nothing.
    pub is_live: bool,
    /// Files are read in the order of the numbers that this gives their paths, and then of their times.
    pub name_rank: Option<NameRank<'a>>,
}

#[derive(Debug, Default)]
pub struct Observed {
    /// Versions that were not their path's latest.
    pub new: usize,
    /// Settled versions that were overwritten before they could be read.
    pub missed: Vec<FileVersion>,
}

/// The ids of some of the versions that [`Ledger::observe`] would not take for new.
#[derive(Default)]
pub struct KnownIds {
    /// They are in order.
    ids: Vec<FileId>,
    last_seq: i64,
    is_whole: bool,
}

impl KnownIds {
    pub fn contains(&self, id: FileId) -> bool {
        self.ids.binary_search(&id).is_ok()
    }
}

/// What the new versions of one batch do to the earlier versions of their paths.
#[derive(Default)]
struct Succession {
    outdated: Vec<i64>,
    unsettled: Vec<i64>,
    missed: Vec<(i64, FileVersion)>,
    /// How often each path has changed while it was settling.
    changes: HashMap<String, i64>,
}

impl Succession {
    fn outdate(&mut self, row: &Row, now: i64, is_live: bool) -> Result<()> {
        let seq = row.get("seq")?;
        let version = row.version()?;
        self.outdated.push(seq);
        if !matches!(row.get::<String>("state")?.parse()?, FileState::Waiting | FileState::Queued) {
            return Ok(());
        }
        let was_tried = row.get::<Option<String>>("error")?.is_some();
        let was_ready = row.get::<i64>("held")? == 0 && now > row.get::<i64>("ready_at")? + SETTLING_MARGIN_MS;
        if is_live {
            self.unsettled.push(seq);
        } else if was_tried || was_ready {
            self.missed.push((seq, version));
        } else {
            self.unsettled.push(seq);
            self.changes.insert(version.path, row.get::<i64>("retries")? + 1);
        }
        Ok(())
    }
}

impl Ledger {
    /// Adds to `known`, oldest first, until it has about `count` ids or all that there are.
    pub async fn read_known_ids(&self, lane: &Lane, known: &mut KnownIds, count: usize) -> Result<()> {
        if known.is_whole || known.ids.len() >= count {
            return Ok(());
        }
        // One value for a whole page, as the driver spends far longer on a row than the database does.
        let sql = "SELECT string_agg(CAST(file_id AS TEXT), ',') AS ids, MAX(seq) AS last FROM (
                       SELECT seq, file_id FROM _landfall_versions
                       WHERE source = $1 AND sink = $2 AND seq > $3 AND latest = 1 AND tidied < 2
                       ORDER BY seq LIMIT 20000
                   ) AS page HAVING COUNT(*) > 0";
        while !known.is_whole && known.ids.len() < count {
            match self.session().await?.fetch_first(sql, &params![&lane.source, &lane.sink, known.last_seq]).await? {
                Some(page) => {
                    known.ids.extend(page.get::<String>("ids")?.split(',').filter_map(|id| id.parse::<FileId>().ok()));
                    known.last_seq = page.get("last")?;
                }
                None => known.is_whole = true,
            }
        }
        known.ids.sort_unstable();
        Ok(())
    }

    /// Queues those of `versions` that are new.
    pub async fn observe(&self, lane: &Lane, versions: &[FileVersion], readiness: Readiness<'_>) -> Result<Observed> {
        let Readiness { settle, awaits_sidecar, is_live, name_rank } = readiness;
        let listed: HashMap<&str, FileId> =
            versions.iter().map(|version| (version.path.as_str(), version.id(&lane.source))).collect();
        let sql = format!(
            "SELECT seq, path, file_id, size, modified_seconds, modified_nanos, etag, arrival, latest, state, held, ready_at,
                    retries, error, tidied, {{now}} AS now
             FROM _landfall_files
             WHERE seq IN (SELECT seq FROM _landfall_versions
                           WHERE path_hash IN ({}) AND (latest = 1 OR state = 'unfinished'))
               AND source = $1 AND sink = $2 AND (latest = 1 OR state = 'queued')",
            list(listed.keys().map(|path| text_hash(path)))
        );
        let mut session = self.session().await?;
        let rows = session.fetch(&sql, &params![&lane.source, &lane.sink]).await?;
        let now = match rows.first() {
            Some(row) => row.get("now")?,
            None => session.now().await?,
        };
        drop(session);

        let mut known = HashSet::new();
        let mut succession = Succession::default();
        for row in &rows {
            let version = row.version()?;
            let Some((path, id)) = listed.get_key_value(version.path.as_str()) else { continue };
            // One that was moved away or deleted, and is there again, has arrived anew.
            if *id != version.as_listed().id(&lane.source) || row.get::<i64>("tidied")? == 2 {
                succession.outdate(row, now, is_live)?;
            } else if row.get::<i64>("latest")? == 1 {
                known.insert(*path);
            }
        }
        // A listing may name a path twice, and one statement must not meet a row twice.
        let mut unknown: Vec<_> = versions.iter().filter(|version| known.insert(&version.path)).cloned().collect();
        // Files that land together are then shown by name.
        unknown.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        // A live file is known by its text and is never tidied away, and its path can have very many versions.
        if !is_live {
            self.count_arrivals(&lane.source, &mut unknown).await?;
        }
        let new = unknown.len();
        let to_new = |version: FileVersion| NewVersion {
            id: version.id(&lane.source),
            name_rank: name_rank.and_then(|rank| rank(&version.path)),
            changes: succession.changes.get(&version.path).copied().unwrap_or(0),
            version,
        };
        let versions = unknown.into_iter().map(to_new).collect();
        if new > 0 || !succession.outdated.is_empty() {
            self.record(&succession, &Discovery { lane, versions, now_ms: now, settle, is_held: awaits_sidecar })
                .await?;
        }
        Ok(Observed { new, missed: succession.missed.into_iter().map(|(_, version)| version).collect() })
    }

    /// Tells each of `versions` from those that looked the same, and have landed and been tidied away. It would
    /// otherwise pass for loaded, and be deleted unread.
    async fn count_arrivals(&self, source: &str, versions: &mut [FileVersion]) -> Result<()> {
        if versions.is_empty() {
            return Ok(());
        }
        let sql = format!(
            "SELECT path, size, modified_seconds, modified_nanos, etag, arrival FROM _landfall_versions
             WHERE path_hash IN ({}) AND source = $1 AND tidied = 2
               AND (state IN ('loaded', 'undone') OR same_as IS NOT NULL AND receipt > 0)
               AND modified_seconds IN ({}) ORDER BY arrival",
            list(versions.iter().map(|version| text_hash(&version.path))),
            list(versions.iter().map(|version| version.modified.timestamp()))
        );
        let mut next = HashMap::new();
        for row in self.session().await?.fetch(&sql, &params![source]).await? {
            let earlier = row.version()?;
            next.insert(earlier.as_listed().id(source), earlier.arrival + 1);
        }
        if next.is_empty() {
            return Ok(());
        }
        for version in versions {
            version.arrival = next.get(&version.id(source)).copied().unwrap_or(0);
        }
        Ok(())
    }

    async fn record(&self, succession: &Succession, discovery: &Discovery<'_>) -> Result<()> {
        let mut transaction = self.transaction().await?;
        if !succession.outdated.is_empty() {
            lock_cursor(&mut transaction, &discovery.lane.sink).await?;
        }
        // A worker may have claimed a version since it was read. That one is then only outdated.
        if !succession.unsettled.is_empty() {
            Transition::Withdraw { seqs: &succession.unsettled }.apply(&mut transaction).await?;
        }
        if !succession.missed.is_empty() {
            let seqs: Vec<_> = succession.missed.iter().map(|(seq, _)| *seq).collect();
            Transition::Miss { seqs: &seqs }.apply(&mut transaction).await?;
        }
        if !succession.outdated.is_empty() {
            Transition::Outdate { seqs: &succession.outdated }.apply(&mut transaction).await?;
        }
        Transition::Discover(discovery).apply(&mut transaction).await?;
        transaction.commit().await
    }
}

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
    sql::{Param, Row, VERSION_COLUMNS, json, list, params, text_hash, version_params},
};

/// A change seen this soon after a version was due to be read is an upload that had not finished.
const SETTLING_MARGIN_MS: i64 = 5_000;
const CHANGED_WHILE_SETTLING: &str = "The file changed before it had settled; only this last version was read.";

/// When a source's new files may be read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Readiness {
    pub settle: Duration,
    /// They are held until [`Ledger::release_held`].
    pub awaits_sidecar: bool,
    /// They only grow, so a version that is not read loses nothing.
    pub is_live: bool,
}

#[derive(Debug, Default)]
pub struct Observed {
    /// Versions that were not their path's latest.
    pub new: usize,
    /// Settled versions that were overwritten before they could be read.
    pub missed: Vec<FileVersion>,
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
        let (seq, version) = (row.get("seq")?, row.version()?);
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
    /// In order, up to about `count_max` ids of the versions that [`Ledger::observe`] would not take for new.
    pub async fn known_ids(&self, lane: &Lane, count_max: usize) -> Result<Vec<FileId>> {
        // One value for a whole page, as the driver spends far longer on a row than the database does.
        let sql = "SELECT string_agg(CAST(file_id AS TEXT), ',') AS ids, MAX(seq) AS last FROM (
                       SELECT seq, file_id FROM _landfall_files
                       WHERE source = $1 AND sink = $2 AND seq > $3 AND latest = 1 AND tidied < 2
                       ORDER BY seq LIMIT 20000
                   ) AS page HAVING COUNT(*) > 0";
        let (mut ids, mut last) = (Vec::new(), 0_i64);
        while ids.len() < count_max
            && let Some(page) = self.session().await?.fetch_first(sql, &params![&lane.source, &lane.sink, last]).await?
        {
            ids.extend(page.get::<String>("ids")?.split(',').filter_map(|id| id.parse::<FileId>().ok()));
            last = page.get("last")?;
        }
        ids.sort_unstable();
        Ok(ids)
    }

    /// Queues those of `versions` that are new.
    pub async fn observe(&self, lane: &Lane, versions: &[FileVersion], readiness: Readiness) -> Result<Observed> {
        let Readiness { settle, awaits_sidecar, is_live } = readiness;
        let listed: HashMap<&str, FileId> =
            versions.iter().map(|version| (version.path.as_str(), version.id(&lane.source))).collect();
        let sql = format!(
            "SELECT seq, path, file_id, size, modified_seconds, modified_nanos, etag, arrival, latest, state, held, ready_at,
                    retries, error, tidied, {{now}} AS now
             FROM _landfall_files
             WHERE path_hash IN ({}) AND source = $1 AND sink = $2 AND (latest = 1 OR state = 'queued')",
            list(listed.keys().map(|path| text_hash(path)))
        );
        let mut session = self.session().await?;
        let rows = session.fetch(&sql, &params![&lane.source, &lane.sink]).await?;
        let now = match rows.first() {
            Some(row) => row.get("now")?,
            None => session.now().await?,
        };
        drop(session);

        let (mut known, mut succession) = (HashSet::new(), Succession::default());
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
        // Two names that are not UTF-8 can come out the same, and one statement must not meet a row twice.
        let mut unknown: Vec<_> = versions.iter().filter(|version| known.insert(&version.path)).cloned().collect();
        // Files that land together are then shown by name.
        unknown.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        self.count_arrivals(&lane.source, &mut unknown).await?;
        let state = if settle.is_zero() && !awaits_sidecar { FileState::Queued } else { FileState::Waiting };
        let mut new = Vec::new();
        for version in &unknown {
            let changes = succession.changes.get(&version.path).copied();
            let mut row = version_params(lane, version.id(&lane.source), version);
            row.extend(params![1_i64, state.as_str(), now, now, now + settle.as_millis() as i64, changes.unwrap_or(0)]);
            row.push(i64::from(awaits_sidecar).into());
            row.push(json(&changes.map(|_| CHANGED_WHILE_SETTLING).as_slice())?);
            new.push(row);
        }
        if !new.is_empty() || !succession.outdated.is_empty() {
            self.record(&succession, &new).await?;
        }
        Ok(Observed { new: new.len(), missed: succession.missed.into_iter().map(|(_, version)| version).collect() })
    }

    /// Tells each of `versions` from those that looked the same, and have landed and been tidied away. It would
    /// otherwise pass for loaded, and be deleted unread.
    async fn count_arrivals(&self, source: &str, versions: &mut [FileVersion]) -> Result<()> {
        if versions.is_empty() {
            return Ok(());
        }
        let sql = format!(
            "SELECT path, size, modified_seconds, modified_nanos, etag, arrival FROM _landfall_files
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
        for version in versions.iter_mut().filter(|_| !next.is_empty()) {
            version.arrival = next.get(&version.id(source)).copied().unwrap_or(0);
        }
        Ok(())
    }

    async fn record(&self, succession: &Succession, new: &[Vec<Param>]) -> Result<()> {
        // Each statement repeats its condition on the state, as a worker may have claimed the row since it was read.
        let statements = [
            format!(
                "DELETE FROM _landfall_files WHERE seq IN ({}) AND state IN ('waiting', 'queued')",
                list(succession.unsettled.iter().copied())
            ),
            format!(
                "UPDATE _landfall_files
                 SET state = 'skipped', held = 0, error = 'it was overwritten before it could be read', updated_at = {{now}}
                 WHERE seq IN ({}) AND state IN ('waiting', 'queued')",
                list(succession.missed.iter().map(|(seq, _)| *seq))
            ),
            format!(
                "UPDATE _landfall_files SET latest = 0, state = CASE state WHEN 'failed' THEN 'replaced' ELSE state END
                 WHERE seq IN ({})",
                list(succession.outdated.iter().copied())
            ),
        ];
        let mut transaction = self.transaction().await?;
        for sql in statements.iter().filter(|_| !succession.outdated.is_empty()) {
            transaction.execute(sql, &[]).await?;
        }
        // The version is here already if a receipt told of it, or if it was at this path once before.
        let unless_landed = |column: &str| {
            format!(
                "{column} = CASE WHEN _landfall_files.state IN ('loaded', 'loading', 'undone')
                                   OR _landfall_files.same_as IS NOT NULL AND _landfall_files.receipt > 0
                                   OR _landfall_files.state = 'replaced' AND _landfall_files.left_out = 1
                                      AND _landfall_files.seen_at = 0
                 THEN _landfall_files.{column} ELSE excluded.{column} END"
            )
        };
        let sql = format!(
            "INSERT INTO _landfall_files
                 ({VERSION_COLUMNS}, latest, state, seen_at, updated_at, ready_at, retries, held, notices_json)
             VALUES {{rows}} ON CONFLICT (path_hash, file_id, source, sink) DO UPDATE
             SET latest = 1, tidied = 0, tidy_at = 0, {}",
            [
                "state",
                "seen_at",
                "updated_at",
                "ready_at",
                "held",
                "error",
                "loaded",
                "rejected",
                "skipped",
                "same_as",
                "disposal"
            ]
            .map(unless_landed)
            .join(", ")
        );
        transaction.insert(&sql, new).await?;
        transaction.commit().await
    }
}

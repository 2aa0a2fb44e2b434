//! Files that wait for a marker or a control file.

use std::time::Duration;

use landfall_core::{FileVersion, Result};

use crate::{
    Lane, Ledger,
    sql::{list, params},
    transitions::Transition,
};

#[derive(Clone, Debug)]
pub struct HeldFile {
    seq: i64,
    pub version: FileVersion,
    /// It has overwritten a version whose sidecars may still lie beside it.
    pub is_rewritten: bool,
}

impl Ledger {
    /// Returns a page of the held files, from the one behind `after`. Empty at the end.
    pub async fn held_files(&self, lane: &Lane, after: Option<&HeldFile>) -> Result<Vec<HeldFile>> {
        let sql = "SELECT seq, path, size, modified_seconds, modified_nanos, etag, arrival,
                          (SELECT COUNT(*) FROM _landfall_versions AS other
                           WHERE other.path_hash = file.path_hash AND other.source = $1 AND other.sink = $2
                             AND other.seq <> file.seq AND other.tidied = 0 AND other.disposal IS NOT NULL) AS earlier
                   FROM _landfall_versions AS file WHERE seq IN (
                       SELECT seq FROM _landfall_queue WHERE source = $1 AND sink = $2 AND held = 1 AND seq > $3
                       ORDER BY seq LIMIT 1000
                   ) ORDER BY seq";
        let values = params![&lane.source, &lane.sink, after.map_or(0, |file| file.seq)];
        let rows = self.session().await?.fetch(sql, &values).await?;
        let files = rows.iter().map(|row| {
            Ok(HeldFile { seq: row.get("seq")?, version: row.version()?, is_rewritten: row.count("earlier")? > 0 })
        });
        files.collect()
    }

    pub async fn count_held(&self, lane: &Lane) -> Result<u64> {
        let sql = "SELECT COUNT(*) AS files FROM _landfall_queue WHERE source = $1 AND sink = $2 AND held = 1";
        let row = self.session().await?.fetch_first(sql, &params![&lane.source, &lane.sink]).await?;
        row.map_or(Ok(0), |row| row.count("files"))
    }

    /// Lets the files be read, though not before `delay` from now.
    pub async fn release_held(&self, files: &[&HeldFile], delay: Duration) -> Result<()> {
        let sql = format!(
            "UPDATE _landfall_queue
             SET held = 0, ready_at = CASE WHEN ready_at > {{now}} + $1 THEN ready_at ELSE {{now}} + $1 END
             WHERE seq IN ({}) AND held = 1",
            list(files.iter().map(|file| file.seq))
        );
        self.session().await?.execute(&sql, &params![delay]).await.map(drop)
    }

    /// Records that a file was removed while it waited.
    pub async fn lose_held(&self, file: &HeldFile, reason: &str) -> Result<()> {
        let mut transaction = self.transaction().await?;
        Transition::LoseHeld { seq: file.seq, reason }.apply(&mut transaction).await?;
        transaction.commit().await
    }
}

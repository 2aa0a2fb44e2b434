//! What receipts have said of how files were read: their layouts, and the lines that were left out.

use landfall_core::{LeftOut, Receipt, Result, StoredLayout, TableSchema};

use crate::{
    FileRecord, Lane, Ledger,
    sql::{Session, json, list, params, text_hash},
};

/// A source whose headers differ from file to file has only its latest ones remembered.
pub(crate) const LAYOUTS_MAX: u64 = 200;

/// What a lane's files have shown about how its next one is read.
#[derive(Clone, Debug, Default)]
pub struct Layouts {
    /// The latest is last.
    pub known: Vec<StoredLayout>,
    /// The tables that were first filled under receipts of format 1, which kept no layouts.
    pub tables_without: Vec<(String, TableSchema)>,
}

/// A layout takes the place of an earlier one with the same hash.
pub(crate) fn kind_hash(known: &StoredLayout) -> i64 {
    text_hash(&format!("{}\0{}", known.layout.format, known.layout.signature.join("\0")))
}

pub(crate) async fn record_layout(
    session: &mut Session,
    lane: &Lane,
    receipt: u64,
    known: &StoredLayout,
) -> Result<()> {
    let sql =
        "INSERT INTO _landfall_layouts (sink, source, kind_hash, receipt, layout_json) VALUES ($1, $2, $3, $4, $5)
               ON CONFLICT (sink, source, kind_hash) DO UPDATE
               SET receipt = excluded.receipt, layout_json = excluded.layout_json";
    let mut values = Vec::from(params![&lane.sink, &lane.source, kind_hash(known), receipt]);
    values.push(json(known)?);
    session.execute(sql, &values).await.map(drop)
}

pub(crate) async fn record_left_out(session: &mut Session, lane: &Lane, receipt: &Receipt) -> Result<()> {
    if !receipt.removed.is_empty() {
        let ids = list(receipt.removed.iter().map(|file| file.id));
        let sql = format!("DELETE FROM _landfall_left_out WHERE file_id IN ({ids}) AND sink = $1");
        session.execute(&sql, &params![&lane.sink]).await?;
    }
    let mut rows = Vec::new();
    for file in receipt.files.iter().filter(|file| !file.left_out.is_empty()) {
        rows.push(vec![file.id.into(), (&lane.sink).into(), json(&file.left_out)?]);
    }
    let sql = "INSERT INTO _landfall_left_out (file_id, sink, lines_json) VALUES {rows}
               ON CONFLICT (file_id, sink) DO UPDATE SET lines_json = excluded.lines_json";
    session.insert(sql, &rows).await
}

impl Ledger {
    /// Every load asks for these, so they come in one request.
    pub async fn layouts(&self, lane: &Lane) -> Result<Layouts> {
        let sql = format!(
            "SELECT * FROM (SELECT CAST(NULL AS TEXT) AS name, receipt, kind_hash, layout_json AS stored
                            FROM _landfall_layouts WHERE source = $1 AND sink = $2
                            ORDER BY receipt DESC, kind_hash LIMIT {LAYOUTS_MAX}) AS latest
             UNION ALL
             SELECT table_name, 0, 0, (SELECT schema_json FROM _landfall_tables WHERE sink = $2 AND name = table_name
                                       ORDER BY receipt DESC LIMIT 1)
             FROM _landfall_routes WHERE source = $1 AND sink = $2 AND keeps_layouts = 0
             ORDER BY receipt, kind_hash, name"
        );
        let mut layouts = Layouts::default();
        for row in self.session().await?.fetch(&sql, &params![&lane.source, &lane.sink]).await? {
            match (row.get::<Option<String>>("name")?, row.get::<Option<String>>("stored")?) {
                (_, None) => {}
                (Some(table), _) => layouts.tables_without.push((table, row.json("stored")?)),
                (None, _) => layouts.known.push(row.json("stored")?),
            }
        }
        Ok(layouts)
    }

    /// For a report, which may be looking at a state that no daemon has migrated yet.
    pub async fn layouts_of_table(&self, lane: &Lane, table: &str) -> Result<Vec<StoredLayout>> {
        if !self.has_table("_landfall_layouts").await? {
            return Ok(Vec::new());
        }
        let mut known = self.layouts(lane).await?.known;
        known.retain(|layout| layout.tables.contains(table));
        Ok(known)
    }

    /// The lines of a landed file that are neither rows nor rejects.
    pub async fn left_out(&self, file: &FileRecord) -> Result<LeftOut> {
        if !self.has_table("_landfall_left_out").await? {
            return Ok(LeftOut::default());
        }
        let sql = "SELECT lines_json FROM _landfall_left_out WHERE file_id = $1 AND sink = $2";
        let row = self.session().await?.fetch_first(sql, &params![file.id, &file.lane.sink]).await?;
        row.map_or(Ok(LeftOut::default()), |row| row.json("lines_json"))
    }
}

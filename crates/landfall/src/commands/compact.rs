use landfall_core::Result;
use landfall_engine::{Compacted, Setup};
use serde_json::json;

use super::actions::with_actions;
use crate::{
    output::{Output, printable},
    table::{
        Fit::{Left, Right},
        Table,
    },
};

pub async fn show(setup: Setup, json: bool, out: &mut Output) -> Result<bool> {
    let tables = with_actions(setup, async |actions| actions.compact().await).await?;
    let ok = tables.iter().all(|table| table.error.is_none());
    if json {
        return out.json(&json!({ "ok": ok, "tables": tables })).map(|()| ok);
    }
    if tables.is_empty() {
        return out.line("No file has landed in a lake, so there is nothing to compact.").map(|()| ok);
    }
    let mut shown = Table::new([("sink", Left), ("table", Left), ("parts saved", Right), ("files expired", Right)]);
    for Compacted { sink, table, parts_saved, files_expired, .. } in &tables {
        shown.row([sink.clone(), table.clone(), parts_saved.to_string(), files_expired.to_string()]);
    }
    out.line(shown)?;
    for Compacted { sink, table, error, .. } in &tables {
        if let Some(error) = error {
            out.line(printable(&format!("{table} in {sink}: {error}")))?;
        }
    }
    Ok(ok)
}

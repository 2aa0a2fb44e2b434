use landfall_core::Result;
use landfall_engine::{Explanation, FileReport, Setup, explain};
use serde_json::json;

use super::files;
use crate::output::{Output, printable, time};

pub async fn show(setup: &Setup, path: &str, json: bool, out: &mut Output) -> Result<()> {
    let Explanation { source, path, found, rule, reasons, history, left_out } = explain(setup, path).await?;
    if json {
        let history: Vec<_> = history.iter().map(FileReport::from).collect();
        let found = found.map(|now| json!({ "size": now.size, "modified": now.modified }));
        return out.json(&json!({
            "source": source, "path": path, "found": found, "rule": rule, "reasons": reasons, "history": history,
            "left_out": left_out,
        }));
    }
    let found = found.map(|now| format!(": {} bytes, modified {}", now.size, time(Some(now.modified))));
    out.line(format_args!("{}{}", printable(&path), found.unwrap_or_default()))?;
    reasons.iter().try_for_each(|reason| out.line(printable(reason)))?;
    let mut table = files::table();
    history.iter().for_each(|file| table.row(files::to_row(file)));
    if !table.is_empty() {
        out.line(format_args!("\n{table}"))?;
    }
    if !left_out.is_empty() {
        out.line("\nThese lines were left out:")?;
    }
    for line in &left_out.lines {
        out.line(printable(&format!("{} ({}): {}", line.place(), line.reason.as_str(), line.text)))?;
    }
    if left_out.more > 0 { out.line(format_args!("… and {} more", left_out.more)) } else { Ok(()) }
}

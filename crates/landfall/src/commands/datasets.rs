use landfall_core::{Result, count};
use landfall_engine::{DatasetReport, Reports, SchemaVersion};

use crate::{
    output::{Output, printable, time},
    table::{Fit::Left, Table},
};

pub async fn show(reports: &Reports, json: bool, out: &mut Output) -> Result<()> {
    let datasets = reports.datasets().await?;
    if json {
        return out.json(&datasets);
    }
    if datasets.is_empty() {
        return out.line("No file has landed in a table yet.");
    }
    for (index, DatasetReport { source, sink, table, files, rows, columns, layouts, versions, .. }) in
        datasets.iter().enumerate()
    {
        let gap = if index == 0 { "" } else { "\n" };
        let files = count(*files, "file");
        let rows = count(*rows, "row");
        out.line(format_args!("{gap}{} in {sink}, from {source}: {files}, {rows}", printable(table)))?;
        for layout in layouts {
            out.line(format_args!("Read with {}", printable(&layout.describe())))?;
        }
        let mut listed = Table::new([("column", Left), ("type", Left)]);
        columns.iter().for_each(|column| listed.row([column.name.clone(), column.column_type.to_string()]));
        let mut history = Table::new([("version", Left), ("since", Left), ("changes", Left)]);
        for SchemaVersion { version, at, changes, columns, .. } in versions {
            let changes = if changes.is_empty() { count(columns.len() as u64, "column") } else { changes.join(", ") };
            history.row([version.to_string(), time(Some(*at)), changes]);
        }
        out.line(format_args!("\n{listed}\n\n{history}"))?;
    }
    Ok(())
}

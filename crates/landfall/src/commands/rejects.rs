use landfall_core::{Reject, Result};
use landfall_engine::{FileRecord, RejectReport, Reports};

use crate::{
    logging::note,
    output::Output,
    table::{
        Fit::{Cut, Left, Right},
        Table,
    },
};

pub async fn show(reports: &Reports, json: bool, csv: bool, out: &mut Output) -> Result<()> {
    let place = [("source", Left), ("sink", Left), ("file", Left), ("line", Right), ("column", Left)];
    let mut table = Table::new(place.into_iter().chain([("record", Cut(40)), ("reason", Left)]));
    if csv {
        out.line(RejectReport::CSV_HEADER)?;
    }
    let print = async |file: &FileRecord, rejects: Vec<Reject>| {
        let mut rows = RejectReport::all(file, rejects);
        if csv {
            out.bytes(&RejectReport::to_csv(rows.collect()).await?)
        } else if json {
            rows.try_for_each(|row| out.json_item(&row))
        } else {
            for RejectReport { source, sink, path, reject, .. } in rows {
                let Reject { row, column_name, record, reason, .. } = reject;
                let cells = [source, sink, path, row.to_string(), column_name.unwrap_or_default(), record, reason];
                table.stream_row(cells, out)?;
            }
            Ok(())
        }
    };
    let unlisted = reports.rejects(print).await?;
    match (json, csv) {
        (true, _) => out.end_json_items()?,
        (_, true) => {}
        _ if table.is_empty() && unlisted == 0 => out.line("No rejects.")?,
        _ => out.line(table)?,
    }
    if unlisted > 0 {
        out.flush()?;
        note(
            "notice",
            &format!("{unlisted} more are not listed here; those of loaded files are in the sink's error table"),
        );
    }
    Ok(())
}

use landfall_core::{FileLayout, Result, count};
use landfall_engine::{DatasetReport, Reports, SchemaVersion};

use crate::{
    output::{Output, printable, time},
    table::{Fit::Left, Table},
};

/// The facts of a layout that mean something to a user, with the words for each. The others only serve detection.
const FACTS: [(&str, &str); 6] = [
    ("has_title", "a title"),
    ("header_tag", "a header record"),
    ("sections", "sections"),
    ("further_tables", "further tables"),
    ("total_labels", "totals"),
    ("has_notes", "notes"),
];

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
        let (gap, files, rows) = (if index == 0 { "" } else { "\n" }, count(*files, "file"), count(*rows, "row"));
        out.line(format_args!("{gap}{} in {sink}, from {source}: {files}, {rows}", printable(table)))?;
        for layout in layouts {
            out.line(format_args!("Read with {}", printable(&describe(layout))))?;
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

/// A layout's keys, and what its files have had besides records.
fn describe(layout: &FileLayout) -> String {
    let keys = FileLayout { format: layout.format.clone(), keys: layout.keys.clone(), ..FileLayout::default() };
    let had: Vec<_> = FACTS.iter().filter(|(fact, _)| layout.facts.contains_key(*fact)).map(|fact| fact.1).collect();
    match had.split_last() {
        None => keys.describe(),
        Some((only, [])) => format!("{}; its files have had {only}", keys.describe()),
        Some((last, others)) => format!("{}; its files have had {} and {last}", keys.describe(), others.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn layout_is_described_without_the_facts_that_only_serve_detection() {
        let described = |facts| {
            let layout = json!({"format": "delimited", "signature": ["a"], "keys": {"header": true}, "facts": facts});
            describe(&serde_json::from_value(layout).unwrap())
        };
        let keys = r#"type = "delimited", header = true"#;
        assert_eq!(described(json!({"header_rows": 1, "parts": [], "around": ["count"]})), keys);
        assert_eq!(described(json!({"has_notes": true})), format!("{keys}; its files have had notes"));
        assert_eq!(
            described(json!({"has_title": true, "total_labels": ["total"]})),
            format!("{keys}; its files have had a title and totals")
        );
    }
}

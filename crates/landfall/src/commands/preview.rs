use std::path::Path;

use landfall_core::{ColumnType, Error, Result, count};
use landfall_engine::{Extent, Part, Setup, preview};
use serde_json::Value;

use super::AD_HOC_SOURCE;
use crate::{
    Failure,
    arguments::PreviewArguments,
    config::Config,
    logging::note,
    output::{Output, printable},
    table::{Fit, Table},
};

pub async fn show(config: &Path, arguments: PreviewArguments, json: bool, out: &mut Output) -> Result<bool, Failure> {
    let extent = if arguments.all { Extent::ALL } else { Extent::DEFAULT };
    let setup = setup(config, arguments).map_err(Failure::Usage)?;
    let source = setup.sources().first().cloned().ok_or_else(|| Error::setup("there is nothing to preview"))?;
    let preview = preview(source, extent).await?;
    if json {
        out.json(&preview)?;
    } else {
        for (index, part) in preview.parts.iter().enumerate() {
            out.bytes(if index == 0 { b"" } else { b"\n" })?;
            print_part(part, out)?;
        }
        out.flush()?;
        preview.notices.iter().for_each(|notice| note("notice", notice));
    }
    preview.errors.iter().for_each(|error| note("error", error));
    Ok(preview.errors.is_empty())
}

fn setup(path: &Path, arguments: PreviewArguments) -> Result<Setup> {
    let name = arguments.source.as_deref().unwrap_or(AD_HOC_SOURCE);
    let mut config = if arguments.source.is_some() { Config::read(path)? } else { Config::blank()? };
    if arguments.source.is_some() {
        config.keep_only_source(name)?;
    }
    if let Some(url) = arguments.url {
        // A path in an argument is relative to the current folder, not to the config's.
        let here = std::env::current_dir().map_err(Error::setup)?;
        let is_path = !url.contains("://") && !url.starts_with('\\');
        config.set(
            &["sources", name, "url"],
            if is_path { here.join(url).to_string_lossy().into() } else { url.into() },
        )?;
    }
    config.set_source_keys(name, &arguments.keys.settings)?;
    config.into_one_pass().map(|(setup, _)| setup)
}

fn print_part(part: &Part, out: &mut Output) -> Result<()> {
    let rows = count(part.rows_in_all, "row");
    let rejected = part.counts.rejected;
    let title = if part.name == part.file { part.name.clone() } else { format!("{}, {}", part.file, part.name) };
    out.line(format_args!("{}: {rows}, {rejected} rejected", printable(&title)))?;
    let is_set = |(_, value): &(&String, &Value)| !value.is_null() && **value != "" && **value != 0;
    let options: Vec<_> = part.format.iter().filter(is_set).map(|(key, value)| format!("{key} = {value}")).collect();
    out.line(format_args!("format: {}\n", options.join(", ")))?;

    let fit = |column_type| match column_type {
        ColumnType::Integer | ColumnType::Decimal { .. } | ColumnType::Float => Fit::Right,
        _ => Fit::Cut(40),
    };
    let mut table = Table::new(part.columns.iter().map(|column| (column.name.as_str(), fit(column.column_type))));
    table.row(part.columns.iter().map(|column| column.column_type));
    for row in &part.rows {
        table.row(part.cells(row)?.into_iter().map(|cell| cell.unwrap_or_default()));
    }
    out.line(table)?;
    if let more @ 1.. = part.rows_in_all - part.rows.len() as u64 {
        out.line(format_args!("… and {more} more"))?;
    }
    for (index, reject) in part.rejects.iter().enumerate() {
        out.line(format_args!("{}rejected {}", if index == 0 { "\n" } else { "" }, printable(&reject.to_string())))?;
    }
    Ok(())
}

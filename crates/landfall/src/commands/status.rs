use landfall_core::{Result, count};
use landfall_engine::{
    Expectation,
    FileState::{Failed, Loaded, Loading, Queued, Skipped, Waiting},
    Reports, SourceStatus,
};
use serde_json::json;

use crate::{
    output::{Output, printable, time},
    table::{
        Fit::{Left, Right},
        Table,
    },
};

pub async fn show(reports: &Reports, json: bool, out: &mut Output) -> Result<bool> {
    let sources = reports.status().await?;
    let ok = sources.iter().all(SourceStatus::is_healthy);
    if json {
        return out.json(&json!({ "ok": ok, "sources": sources })).map(|()| ok);
    }
    let numbers = ["files loaded", "pending", "failed", "skipped", "rows loaded", "rejected"].map(|name| (name, Right));
    let columns = [("source", Left), ("sink", Left)].into_iter().chain(numbers);
    let mut table = Table::new(columns.chain([("last scan", Left), ("last load", Left)]));
    let mut troubles = Vec::new();
    for source in &sources {
        let name = &source.source;
        troubles.extend(source.error.iter().map(|error| format!("{name}: the last scan failed: {error}")));
        troubles.extend(source.tidy_error.iter().map(|error| format!("{name}: {error}")));
        let shortfall = source.expect.as_ref().and_then(Expectation::shortfall);
        troubles.extend(shortfall.map(|shortfall| format!("{name}: it is overdue: {shortfall}")));
        troubles.extend(source.paused.then(|| format!("{name}: it is paused, until `landfall resume {name}`")));
        for sink in &source.sinks {
            let files =
                [&[Loaded][..], &[Waiting, Queued, Loading], &[Failed], &[Skipped]].map(|states| sink.count(states));
            let numbers = files.into_iter().chain([sink.counts.loaded, sink.counts.rejected]).map(|n| n.to_string());
            let times = [time(source.last_scan), time(sink.last_load)];
            table.row([name.clone(), sink.sink.clone()].into_iter().chain(numbers).chain(times));
            troubles.extend(sink.error.iter().map(|error| format!("{name}: loading has stopped: {error}")));
            troubles
                .extend(sink.hook_error().map(|error| format!("{name}: a hook has yet to be told of loads: {error}")));
            if let failed @ 1.. = sink.count(&[Failed]) {
                let files = count(failed, "file");
                troubles.push(format!(
                    "{name}: {files} failed to land in {}; see `landfall files --state failed`",
                    sink.sink
                ));
            }
        }
    }
    out.line(table)?;
    for (index, trouble) in troubles.iter().enumerate() {
        out.line(format_args!("{}{}", if index == 0 { "\n" } else { "" }, printable(trouble)))?;
    }
    Ok(ok)
}

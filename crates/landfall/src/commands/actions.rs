//! Runs the commands `reprocess`, `undo`, `skip`, `pause` and `resume`.

use std::{collections::HashSet, path::Path};

use landfall_core::{Error, Patterns, Result};
use landfall_engine::{ActionResult, Actions, Choice, Effect, Setup, Verb, parse_time_option};
use serde_json::json;

use super::configured_with;
use crate::{
    Failure,
    arguments::{ChosenFiles, ReprocessArguments},
    logging::note,
    output::Output,
    table::{
        Fit::{Left, Right},
        Table,
    },
};

pub async fn act(
    config: &Path,
    verb: Verb,
    ReprocessArguments { files, failed, keys }: ReprocessArguments,
    json: bool,
    out: &mut Output,
) -> Result<bool, Failure> {
    let ChosenFiles { source, patterns, since, until, id, dry_run } = files;
    let names_files = !patterns.is_empty() || id.is_some() || since.is_some() || until.is_some();
    if !names_files && matches!(verb, Verb::Undo | Verb::Skip) {
        return Err(Failure::Usage(Error::setup(
            "name the files with a pattern or --id, or by --since or --until; '**' stands for all of them",
        )));
    }
    let pattern = (!patterns.is_empty()).then(|| Patterns::new(&patterns)).transpose().map_err(Failure::Usage)?;
    let time = |option, text: Option<String>| text.map(|text| parse_time_option(option, &text)).transpose();
    let since = time("--since", since).map_err(Failure::Usage)?;
    let until = time("--until", until).map_err(Failure::Usage)?;
    let choice = Choice { pattern, id, since, until, dry_run, only_failed: failed };
    let setup = configured_with(config, &source, &keys.settings)?;
    let work = async |actions: &Actions| {
        let has_accepted_sink = verb == Verb::Reprocess && !dry_run && actions.accept_sinks().await?;
        Ok((has_accepted_sink, actions.act(verb, &choice).await?))
    };
    let (has_accepted_sink, results) = with_actions(setup, work).await?;

    let ok = verb.has_succeeded(&results) || has_accepted_sink && results.is_empty();
    if json {
        out.json(&json!({ "ok": ok, "dry_run": dry_run, "files": results }))?;
    } else if !results.is_empty() {
        out.line(table(&results, dry_run))?;
    }
    out.flush()?;
    // Many files of one kind have the same notices, so each notice is printed once.
    let mut told = HashSet::new();
    for action in &results {
        for notice in action.notices.iter().filter(|notice| told.insert(*notice)) {
            note("notice", &format!("{}: {notice}", action.path));
        }
    }
    if !ok && results.is_empty() {
        let which = if failed { "no failed file" } else { "no file" };
        note("error", &format!("{which} matches; `landfall files --source {source}` lists those that scans have seen"));
    } else if !ok && results.iter().all(|action| action.result == Effect::Unchanged) {
        note("error", "nothing was reprocessed; each file's note says why");
    } else if dry_run {
        note("notice", "this was a dry run, and nothing has changed");
    }
    Ok(ok)
}

fn table(results: &[ActionResult], dry_run: bool) -> Table {
    let names = ["sink", "path", "id", "result"].map(|heading| (heading, Left));
    let mut table = Table::new(names.into_iter().chain([("rows", Right), ("rejects", Right), ("note", Left)]));
    for action in results {
        let would = if dry_run { "would be " } else { "" };
        let result = match action.result {
            Effect::Reprocessed => format!("{would}reprocessed"),
            Effect::Undone => format!("{would}undone"),
            Effect::Skipped => format!("{would}skipped"),
            Effect::Unchanged => "unchanged".to_owned(),
            Effect::Failed => "FAILED".to_owned(),
        };
        let is_counted = action.result == Effect::Undone || action.result == Effect::Reprocessed && !dry_run;
        let [rows, rejects] =
            [action.stored.rows, action.stored.rejects].map(|n| if is_counted { n.to_string() } else { String::new() });
        let note = action.note.clone().unwrap_or_default();
        table.row([action.sink.clone(), action.path.clone(), action.id.to_string(), result, rows, rejects, note]);
    }
    table
}

pub async fn set_paused(
    config: &Path,
    source: &str,
    is_paused: bool,
    json: bool,
    out: &mut Output,
) -> Result<bool, Failure> {
    with_actions(configured_with(config, source, &[])?, async |actions| actions.set_paused(is_paused).await).await?;
    match (json, is_paused) {
        (true, _) => out.json(&json!({ "source": source, "paused": is_paused }))?,
        (_, true) => out.line(format_args!("{source} is paused. A load that is running will finish."))?,
        (_, false) => out.line(format_args!("{source} is resumed."))?,
    }
    Ok(true)
}

pub async fn with_actions<T>(setup: Setup, act: impl AsyncFnOnce(&Actions) -> Result<T>) -> Result<T> {
    let actions = Actions::open(setup).await?;
    let outcome = act(&actions).await;
    actions.close().await;
    outcome
}

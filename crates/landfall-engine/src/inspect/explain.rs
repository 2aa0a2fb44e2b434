//! Explains why a file was or was not loaded.

use landfall_core::{Error, FileVersion, LeftOut, Result};
use landfall_ledger::{FileRecord, FileState, Ledger, Tidying};

use crate::config::{Setup, Source};

#[derive(Debug)]
pub struct Explanation {
    pub source: String,
    /// The path is relative to the source's root.
    pub path: String,
    /// This version is at the path now.
    pub found: Option<FileVersion>,
    /// This key keeps the file out of the source, if any does.
    pub rule: Option<String>,
    /// The reasons are whole sentences.
    pub reasons: Vec<String>,
    /// The history has each version in each sink, oldest first.
    pub history: Vec<FileRecord>,
    /// These lines of the last version to have landed are neither rows nor rejects.
    pub left_out: LeftOut,
}

/// Explains a file of the setup's one source. `path` is below its root, or begins with that.
pub async fn explain(setup: &Setup, path: &str) -> Result<Explanation> {
    let source = setup.sources.first().ok_or_else(|| Error::setup("there is no source"))?;
    let ledger = Ledger::open_to_read(&setup.state).await?;
    let explanation = explain_in(&ledger, source, path).await;
    ledger.close().await;
    explanation
}

pub(crate) async fn explain_in(ledger: &Ledger, source: &Source, path: &str) -> Result<Explanation> {
    let root = source.location();
    let path = path.strip_prefix(&format!("{}/", root.trim_end_matches('/'))).unwrap_or(path).trim_start_matches("./");
    source.require_below_root(path)?;
    let mut reasons = Vec::new();
    let mut history = Vec::new();
    let found = source.stat(path).await;
    let refusal = source.place.refusal(path).await.ok().flatten();
    match &found {
        Ok(None) if refusal.is_some() => {}
        Ok(Some(_)) => {}
        Ok(None) => reasons.push(format!("There is no such file in {} now.", source.location())),
        Err(error) => reasons.push(format!("It cannot be looked at: {error}.")),
    }
    let found = found.ok().flatten();
    let rule = source.why_not(path, found.as_ref()).or(refusal.map(|refusal| refusal.to_string()));
    reasons.extend(rule.iter().map(|rule| format!("It is not one of the source's files: {rule}.")));
    if rule.is_none() && found.as_ref().is_some_and(|version| source.is_being_written(version)) {
        reasons.push("A program has it open for writing, so it is neither read nor tidied for now.".to_owned());
    }
    let scans = ledger.source_report(&source.id).await?;
    if scans.is_paused {
        reasons.push(format!("The source is paused, until `landfall resume {}`.", source.name));
    }
    reasons.extend(scans.scan_error.map(|error| format!("The last scan failed: {error}.")));

    for lane in source.lanes() {
        let mut versions = ledger.versions_at(&lane, path).await?;
        let current = match &found {
            Some(now) => versions.iter().rfind(|file| file.version.as_listed() == *now),
            None => versions.iter().max_by_key(|file| file.is_latest),
        };
        let state = match current {
            Some(file) => Some(describe_state(source, file)),
            None if found.is_none() || rule.is_some() => None,
            None if source.listing.is_always_full() => {
                Some("this version is new, and the next scan will queue it".into())
            }
            None => Some("this version is new, and the next full scan at the latest will queue it".into()),
        };
        reasons.extend(state.map(|state| format!("For the sink {}, {state}.", lane.sink)));
        if current.is_none_or(|file| file.state.is_unfinished()) {
            reasons.extend(ledger.lane_error(&lane).await?.map(|error| format!("Loading has stopped: {error}.")));
        }
        versions.iter_mut().for_each(|file| file.lane.source.clone_from(&source.name));
        history.extend(versions);
    }
    let landed = history.iter().filter(|file| file.state == FileState::Loaded).max_by_key(|file| file.updated_at);
    let left_out = match landed {
        Some(file) => ledger.left_out(file).await?,
        None => LeftOut::default(),
    };
    Ok(Explanation { source: source.name.clone(), path: path.to_owned(), found, rule, reasons, history, left_out })
}

pub(crate) fn describe_state(source: &Source, file: &FileRecord) -> String {
    let counts = file.counts;
    let why = file.error.clone().unwrap_or_else(|| file.notices.join(" "));
    let why = why.trim_end_matches('.');
    let state = match file.state {
        FileState::Waiting if file.is_held => {
            let sidecars = source.sidecar_paths(&file.version.path).join(" and ");
            format!(
                "it is waiting for the marker or control file {sidecars}, which must not date from an earlier version"
            )
        }
        FileState::Waiting => {
            format!("it is waiting until it has held still for its settle time of {:?}", source.settle)
        }
        FileState::Queued if file.error.is_some() => format!("it is queued, to be tried again after this: {why}"),
        FileState::Loaded => format!("it was loaded, with {} rows and {} rejects", counts.loaded, counts.rejected),
        FileState::Failed => format!("it failed: {why}. Send it again, or reprocess or skip it"),
        FileState::Skipped => format!("it was skipped: {why}"),
        FileState::Replaced => "it was replaced by another version".to_owned(),
        FileState::Undone => "it was undone, and stays out until it is reprocessed".to_owned(),
        state @ (FileState::Queued | FileState::Loading) => format!("it is {state}"),
    };
    match (file.tidying, &file.tidy_error) {
        (Some(Tidying::Done), _) => format!("{state}. It has since been moved or deleted"),
        (_, Some(error)) => format!("{state}. Tidying is pending: {error}"),
        _ => state,
    }
}

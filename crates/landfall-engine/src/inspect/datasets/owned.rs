//! For tables that a DBA owns, this module writes the SQL that makes them, and checks whether it has been run.

use std::sync::Arc;

use landfall_core::{Error, Result, TableSchema};
use landfall_format::Part;
use landfall_ledger::{Lane, Ledger};
use landfall_shape::Profile;
use landfall_sink::{Design, OwnerDdl, Sink};

use super::{
    Survey,
    survey::{Files, look, sort},
};
use crate::{
    config::{Setup, Source},
    inspect::sample::PartSample,
    load::{Catalog, Router, design},
};

/// The statements that prepare a source's sinks.
#[derive(Debug)]
pub struct Scripts {
    /// Each sink that needs statements is listed with them.
    pub by_sink: Vec<(String, String)>,
    /// These files could not be read. Each comes with the reason.
    pub unreadable: Vec<(String, String)>,
}

/// Writes the statements for the setup's one source.
pub async fn ddl(setup: &Setup) -> Result<Scripts> {
    let source = setup.sources.first().ok_or_else(|| Error::setup("there is no source"))?;
    let mut survey = Survey::default();
    let files = shapes(source, &mut survey).await?.ok_or_else(|| {
        Error::file(format!(
            "no file in {} shows the columns; put one there, or set `sample` or `columns`",
            source.location()
        ))
    })?;
    let ledger = match Ledger::open_to_read(&setup.state).await {
        // The role and a state in Postgres may not be there until these statements have been run.
        Err(_) if setup.state.local_path().is_none() => None,
        opened => Some(opened?),
    };
    let mut scripts = Vec::new();
    for lane in source.lanes() {
        let Some(sink) = setup.sinks.get(&lane.sink) else { continue };
        let designs = designs(source, &files, sink, ledger.as_ref().map(|ledger| (ledger, &lane))).await?;
        if let Some(owner_ddl) = sink.abilities().owner_ddl {
            scripts.push((lane.sink.clone(), owner_ddl.script(&designs).await?));
        }
        sink.close().await;
    }
    if let Some(ledger) = ledger {
        ledger.close().await;
    }
    Ok(Scripts { by_sink: scripts, unreadable: survey.unreadable })
}

/// Fails if a sink that makes no tables lacks one, a column or a grant that the source's files need.
pub(crate) async fn probe_tables(
    source: &Arc<Source>,
    sink: &Sink,
    owner_ddl: &dyn OwnerDdl,
    ledger: Option<(&Ledger, &Lane)>,
) -> Result<()> {
    // A source that cannot be read has a finding of its own.
    let Ok(Some(files)) = shapes(source, &mut Survey::default()).await else { return Ok(()) };
    owner_ddl.probe_tables(&designs(source, &files, sink, ledger).await?).await
}

/// Returns the shapes of the source's files, or else the declared one.
async fn shapes(source: &Arc<Source>, survey: &mut Survey) -> Result<Option<Files>> {
    let files = look(source, survey).await?;
    if files.iter().flat_map(|(_, parts)| parts).any(|sampled| !sampled.profile.names().is_empty()) {
        return Ok(Some(files));
    }
    let profile: Profile = source.table_configs[0].recipe.declared_profile();
    let declared = PartSample { part: Arc::new(Part::default()), profile, first_reject: None };
    Ok((!declared.profile.names().is_empty()).then(|| vec![(String::new(), vec![declared])]))
}

async fn designs(source: &Source, files: &Files, sink: &Sink, ledger: Option<(&Ledger, &Lane)>) -> Result<Vec<Design>> {
    let mut catalog = Catalog { ledger, sink: Some(sink) };
    let mut designs = Vec::new();
    if catalog.describe(&source.table, None).await.is_err() {
        catalog.sink = None;
    }
    for (name, parts) in sort(&mut Router::new(source, catalog), files).await? {
        let current: Option<TableSchema> = catalog.describe(&name, catalog.recorded(&name).await?.as_ref()).await?;
        let profiles: Vec<_> =
            parts.iter().map(|(_, it)| (source.table_configs.index_for(&it.part), &it.profile)).collect();
        let path = parts.first().map_or("", |(path, _)| path);
        let (wanted, keys) = design(source, path, current.as_ref(), &profiles, sink.capabilities())?;
        let keys = if wanted.history.is_some() { landfall_sink::history_index() } else { keys };
        designs.push(Design { name, current, wanted, keys });
    }
    Ok(designs)
}

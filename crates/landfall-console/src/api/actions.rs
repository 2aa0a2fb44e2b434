use landfall_engine::{ActionResult, Finding, Verb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    App,
    problem::{Problem, file_id, require_source},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

/// Unknown parameters are refused, so that a misspelt `dry_run` does not run the action for real.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ActQuery {
    /// Say what would be done, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Steered {
    source: String,
    paused: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Checked {
    ok: bool,
    checks: Vec<Finding>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Acted {
    /// The action succeeded in every sink. A reprocess that changes nothing does not count as a success.
    ok: bool,
    dry_run: bool,
    files: Vec<ActionResult>,
}

pub(super) async fn scan(app: App, source: String, _: Nothing) -> Result<Steered, Problem> {
    require_source(&app.live, Some(&source))?;
    app.live.scan(&source).await?;
    Ok(Steered { source, paused: false })
}

pub(super) async fn set_paused(app: App, source: String, paused: bool) -> Result<Steered, Problem> {
    require_source(&app.live, Some(&source))?;
    app.live.set_paused(&source, paused).await?;
    Ok(Steered { source, paused })
}

pub(super) async fn check(app: App, source: String, _: Nothing) -> Result<Checked, Problem> {
    require_source(&app.live, Some(&source))?;
    let checks = app.live.check(&source).await?;
    Ok(Checked { ok: checks.iter().all(|finding| finding.ok), checks })
}

pub(super) async fn act(app: App, verb: Verb, id: String, ActQuery { dry_run }: ActQuery) -> Result<Acted, Problem> {
    let files = app.live.act_on_file(verb, file_id(&id)?, dry_run).await?.ok_or_else(|| Problem::no_file(id))?;
    Ok(Acted { ok: verb.has_succeeded(&files), dry_run, files })
}

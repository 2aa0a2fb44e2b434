use std::num::NonZeroUsize;

use chrono::{DateTime, TimeDelta, Utc};
use landfall_core::FileId;
use landfall_engine::{DatasetReport, FileQuery, FileReport, Page, RejectReport, SourceHealth, parse_time_option};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    App,
    problem::{Problem, require_source},
};

const LIMIT_DEFAULT: usize = 100;
const LIMIT_MAX: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListQuery {
    /// List only this source.
    source: Option<String>,
    /// Count only what has landed since then: a length of time before now such as `2h`, a date, or a time.
    since: Option<String>,
    /// Pass the `next` of the previous page.
    after: Option<String>,
    /// A page has 100 items by default, and at most 1000.
    limit: Option<NonZeroUsize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FilesQuery {
    /// List only this source.
    source: Option<String>,
    /// List only files in these states, separated by commas.
    state: Option<String>,
    /// List only files whose path contains this text.
    search: Option<String>,
    /// List only files that have changed since then: a length of time before now such as `2h`, a date, or a time.
    since: Option<String>,
    /// List only this version, whatever the other filters say.
    id: Option<FileId>,
    /// Pass the `next` of the previous page.
    after: Option<String>,
    /// A page has 100 items by default, and at most 1000.
    limit: Option<NonZeroUsize>,
}

impl FilesQuery {
    /// Validates the filters, and returns the query for the first page.
    fn checked(&self, app: &App) -> Result<FileQuery, Problem> {
        require_source(&app.live, self.source.as_deref())?;
        let states = self.state.iter().flat_map(|states| states.split_terminator(',')).map(str::parse);
        Ok(FileQuery {
            states: states.collect::<Result<_, _>>().map_err(Problem::bad_request)?,
            search: self.search.clone().unwrap_or_default(),
            since: since(self.since.as_deref())?,
            limit: limit(self.limit),
            ..FileQuery::default()
        })
    }
}

fn since(asked: Option<&str>) -> Result<Option<DateTime<Utc>>, Problem> {
    asked.map(|text| parse_time_option("`since`", text)).transpose().map_err(Problem::bad_request)
}

fn limit(asked: Option<NonZeroUsize>) -> usize {
    asked.map_or(LIMIT_DEFAULT, |limit| limit.get().min(LIMIT_MAX))
}

pub(super) async fn sources(app: App, _: String, query: ListQuery) -> Result<Page<SourceHealth>, Problem> {
    require_source(&app.live, query.source.as_deref())?;
    let since = since(query.since.as_deref())?.unwrap_or_else(|| Utc::now() - TimeDelta::hours(23));
    page_of(app.live.health(query.source.as_deref(), since).await?, &query)
}

pub(super) async fn datasets(app: App, _: String, query: ListQuery) -> Result<Page<DatasetReport>, Problem> {
    require_source(&app.live, query.source.as_deref())?;
    let datasets = match since(query.since.as_deref())? {
        Some(since) => app.live.datasets_since(query.source.as_deref(), since).await?,
        None => app.live.datasets(query.source.as_deref()).await?,
    };
    page_of(datasets, &query)
}

pub(super) async fn files(app: App, _: String, query: FilesQuery) -> Result<Page<FileReport>, Problem> {
    if let Some(id) = query.id {
        let sinks = app.live.file(id).await?.into_iter().flat_map(|detail| detail.sinks);
        return Ok(Page { items: sinks.map(|(file, _)| FileReport::from(&file)).collect(), next: None });
    }
    let after = query.after.as_deref().map(str::parse).transpose().map_err(Problem::bad_request)?;
    let Page { items, next } =
        app.live.files(query.source.as_deref(), &FileQuery { after, ..query.checked(&app)? }).await?;
    Ok(Page { items: items.iter().map(FileReport::from).collect(), next })
}

pub(super) async fn rejects(app: App, _: String, query: FilesQuery) -> Result<Page<RejectReport>, Problem> {
    let (position, first) = query.after.as_deref().map(|text| text.split_once('.').unwrap_or((text, "0"))).unzip();
    let after = position.map(str::parse).transpose().map_err(Problem::bad_request)?;
    let first = first.map_or(Ok(0), str::parse).map_err(|_| not_a_next())?;
    Ok(app.live.rejects(query.source.as_deref(), query.id, FileQuery { after, ..query.checked(&app)? }, first).await?)
}

/// Cuts a page from a list that is held in memory, because it is no longer than the config.
fn page_of<T>(all: Vec<T>, query: &ListQuery) -> Result<Page<T>, Problem> {
    let start: usize = query.after.as_deref().map_or(Ok(0), str::parse).map_err(|_| not_a_next())?;
    let end = start.saturating_add(limit(query.limit));
    let next = (end < all.len()).then(|| end.to_string());
    Ok(Page { items: all.into_iter().take(end).skip(start).collect(), next })
}

fn not_a_next() -> Problem {
    Problem::bad_request("`after` is not the `next` of a page")
}

//! Works out the tables that a source's files would need, from a sample of them. `init` and `ddl` build on this.

use std::{collections::HashMap, sync::Arc};

use futures::TryStreamExt;
use indexmap::{IndexMap, IndexSet};
use landfall_core::{ColumnType, Error, FileLayout, FileVersion, Result};
use landfall_shape::Coverage;
use landfall_store::{Horizon, PathPatterns};
use serde_json::Value;

use crate::{
    archive::Look,
    config::{Source, family},
    inspect::{
        preview::PartColumn,
        sample::{Extent, PartSample, sample_files},
    },
    load::{Catalog, Router, Subject},
    support::blocking,
};

/// This many of the newest files of each family and extension are read.
const FILES_PER_KIND: usize = 10;
const KINDS_MAX: usize = 100;

#[derive(Debug, Default)]
pub struct Survey {
    /// The location is the source's root.
    pub location: String,
    pub tables: Vec<SurveyedTable>,
    /// Each unreadable path comes with the reason.
    pub unreadable: Vec<(String, String)>,
    pub files_listed: usize,
    pub files_read: usize,
    /// The layouts say how each file was read, by its path.
    layouts: HashMap<String, Vec<FileLayout>>,
}

impl Survey {
    /// Returns the keys of `format` with which all the files of `tables` were read. There are none if their formats
    /// differ.
    pub fn settings<'a>(&'a self, tables: &[SurveyedTable]) -> Vec<(&'a str, Value)> {
        let Some(format) = tables.first().and_then(|table| table.formats.first()) else { return Vec::new() };
        if tables.iter().flat_map(|table| &table.formats).any(|other| other != format) {
            return Vec::new();
        }
        let paths = tables.iter().flat_map(|table| &table.paths);
        let layouts: Vec<_> = paths.filter_map(|path| self.layouts.get(path)).flatten().collect();
        let Some(first) = layouts.first() else { return vec![("type", format.as_str().into())] };
        let is_shared =
            |setting: &(&str, Value)| layouts.iter().all(|layout| layout.settings().any(|it| it == *setting));
        first.settings().filter(is_shared).collect()
    }
}

#[derive(Debug)]
pub struct SurveyedTable {
    pub name: String,
    pub paths: IndexSet<String>,
    /// These patterns match the table's files and no other table's, if such patterns exist.
    pub include: Option<Vec<String>>,
    /// The patterns also match these unreadable files.
    pub exclude: Vec<String>,
    pub family: String,
    /// The table's files are read with these values of `format.type`.
    pub formats: IndexSet<String>,
    pub columns: Vec<PartColumn>,
    /// These columns stay text unless they are declared with these types.
    pub amounts: Vec<(String, ColumnType)>,
    pub notices: IndexSet<String>,
}

/// Each file that could be read, with its parts.
pub(super) type Files = Vec<(String, Vec<PartSample>)>;

pub(super) async fn look(source: &Arc<Source>, survey: &mut Survey) -> Result<Files> {
    let mut listing = source.list(Horizon::default());
    let mut kinds = HashMap::<_, Vec<FileVersion>>::new();
    while let Some(batch) = listing.try_next().await? {
        survey.files_listed += batch.len();
        for version in batch {
            let kind = (family(&version.path), version.path.rsplit('.').next().map(str::to_lowercase));
            if kinds.len() < KINDS_MAX || kinds.contains_key(&kind) {
                let newest = kinds.entry(kind).or_default();
                newest.push(version);
                newest.sort_by(|a, b| (b.modified, &b.path).cmp(&(a.modified, &a.path)));
                newest.truncate(FILES_PER_KIND);
            }
        }
    }
    // The files are read in the order in which they would load.
    let mut versions: Vec<_> = kinds.into_values().flatten().collect();
    versions.sort_by(|a, b| (a.modified, &a.path).cmp(&(b.modified, &b.path)));
    survey.files_read = versions.len();
    let mut files = Files::new();
    let reading = Look::at(&versions);
    let paths: Vec<String> = versions.iter().map(|version| source.relative(version).to_owned()).collect();
    let refusals = source.refusals_as_parts_of_tables(&Vec::from_iter(paths.iter().map(String::as_str))).await?;
    let reader = source.clone();
    let samples = blocking(move || sample_files(&reader, versions, Extent::SURVEY)).await?;
    for ((path, refusal), sample) in paths.into_iter().zip(refusals).zip(samples) {
        match refusal.map_or(sample, |refusal| Err(Error::file(refusal))) {
            Ok(sample) => {
                survey.layouts.insert(path.clone(), sample.layouts);
                files.push((path, sample.parts.into_values().collect()));
            }
            Err(error) => survey.unreadable.push((path, error.to_string())),
        }
    }
    source.warn_of_sole_copies(&reading).await;
    Ok(files)
}

pub(super) async fn sort<'a>(
    router: &mut Router<'_>,
    files: &'a Files,
) -> Result<IndexMap<String, Vec<(&'a str, &'a PartSample)>>> {
    let mut tables: IndexMap<_, Vec<_>> = IndexMap::new();
    for (path, parts) in files {
        let is_one_of_several = parts.iter().filter(|it| it.part.parent.is_none()).count() > 1;
        for sampled in parts.iter().filter(|sampled| !sampled.profile.names().is_empty()) {
            let subject = Subject { path, part: &sampled.part, profile: &sampled.profile, is_one_of_several };
            tables.entry(router.route(&subject).await?.table).or_default().push((path.as_str(), sampled));
        }
    }
    Ok(tables)
}

/// Surveys a source as if the sink were empty.
pub async fn survey(source: Arc<Source>) -> Result<Survey> {
    let mut survey = Survey { location: source.location(), ..Survey::default() };
    let files = look(&source, &mut survey).await?;
    for (name, parts) in sort(&mut Router::new(&source, Catalog::default()), &files).await? {
        let (first_path, first) = parts[0];
        let recipe = &source.table_configs.for_part(&first.part).recipe;
        let profiles: Vec<_> = parts.iter().map(|(_, sampled)| &sampled.profile).collect();
        let planned = recipe.plan(None, &profiles)?;
        let mut notices = IndexSet::new();
        for (path, PartSample { profile, first_reject, .. }) in &parts {
            let conversion = recipe.bind(None, &planned, profile, Coverage::Whole);
            notices
                .extend(conversion.map_or_else(|error| vec![format!("{path}: {error}")], |it| it.notices().to_vec()));
            notices.extend(first_reject.iter().map(|reject| format!("{path} has rejects, first at {reject}")));
        }
        survey.tables.push(SurveyedTable {
            name,
            paths: parts.iter().map(|(path, _)| (*path).to_owned()).collect(),
            include: None,
            exclude: Vec::new(),
            family: family(first_path),
            formats: parts
                .iter()
                .filter_map(|(_, it)| Some(it.part.options.get("type")?.as_str()?.to_owned()))
                .collect(),
            columns: PartColumn::all(&planned),
            amounts: recipe.amount_columns(&planned, &profiles),
            notices,
        });
    }
    let includes: Vec<_> = survey.tables.iter().map(|table| include_for(table, &survey.tables)).collect();
    for (table, include) in survey.tables.iter_mut().zip(includes) {
        let patterns = PathPatterns::new(include.as_deref().unwrap_or_default())?;
        let unreadable = survey.unreadable.iter().map(|(path, _)| path);
        table.exclude = unreadable.filter(|path| patterns.matches(path)).cloned().collect();
        table.include = include;
    }
    Ok(survey)
}

fn include_for(table: &SurveyedTable, all: &[SurveyedTable]) -> Option<Vec<String>> {
    let others = all.iter().filter(|other| other.name != table.name).flat_map(|other| &other.paths);
    let families: IndexSet<String> = table.paths.iter().map(|path| family(path).replace('_', "*")).collect();
    let folders: IndexSet<&str> = table.paths.iter().filter_map(|path| Some(path.split_once('/')?.0)).collect();
    let by_name = |start: &str| families.iter().map(|family| format!("**/{start}{family}*")).collect::<Vec<_>>();
    [by_name(""), by_name("*"), folders.iter().map(|folder| format!("{folder}/")).collect()].into_iter().find(|texts| {
        PathPatterns::new(texts).is_ok_and(|patterns| {
            let is_exclusive = !others.clone().any(|path| patterns.matches(path));
            !texts.is_empty() && is_exclusive && table.paths.iter().all(|path| patterns.matches(path))
        })
    })
}

//! The key `unpivot` makes a record of each value in a wide table, with its heading beside it.
//!
//! Later stages see only these records. Each has a text of its own, made of the kept values, the heading and the value,
//! so it is counted, fingerprinted, masked and rejected by itself, and stays the same when its line gains a column.

mod block;
mod headings;

use std::{collections::HashSet, sync::Arc};

use landfall_core::{
    Error, Result, excerpt,
    options::{AtKey, ConfigResult, Text, TextList, invalid},
};
use regex::{RegexSet, RegexSetBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use self::block::Unpivoted;
use super::{
    Destination, are_alike,
    columns::{heading, places},
};
use crate::contract::{Part, Piece};

/// The `unpivot` table.
#[derive(Clone, Deserialize, JsonSchema)]
pub(super) struct UnpivotSettings {
    keep: TextList,
    name: Option<Text>,
    value: Option<Text>,
    columns: Option<TextList>,
    #[serde(default)]
    keep_empty: bool,
    #[serde(skip)]
    is_for_one_part: bool,
}

impl UnpivotSettings {
    /// Marks the table as one that stands in an entry of `parts`.
    #[must_use]
    pub fn for_one_part(self) -> Self {
        Self { is_for_one_part: true, ..self }
    }
}

#[derive(Debug)]
pub(super) struct Unpivot {
    keep: Vec<String>,
    pub name: String,
    value: String,
    /// These are the entries of `columns`, as names and as patterns.
    listed: Option<(Vec<String>, RegexSet)>,
    dropped: Vec<String>,
    keeps_empty: bool,
    /// A heading that names a month becomes the date of its first day.
    reads_months: bool,
    is_for_one_part: bool,
}

/// What becomes of each of a list of columns.
struct Plan {
    /// Each entry of `keep` has the places of the columns that it means.
    kept: Vec<Vec<usize>>,
    turned: Vec<Turned>,
    notices: Vec<String>,
}

/// A column whose values become records.
struct Turned {
    place: usize,
    heading: String,
    /// The column `name` gets this value.
    label: String,
}

impl Unpivot {
    pub fn resolve(settings: UnpivotSettings, destination: &Destination) -> ConfigResult<Self> {
        let UnpivotSettings { keep: TextList(keep), name, value, columns, keep_empty, is_for_one_part } = settings;
        let name = name.map_or("name".to_owned(), |Text(name)| name);
        let value = value.map_or("value".to_owned(), |Text(value)| value);
        for (key, own) in [("name", &name), ("value", &value)] {
            if own.trim().is_empty() || are_alike(&name, &value) || keep.iter().any(|kept| are_alike(kept, own)) {
                return Err(invalid(key, "give this column a name that no other column of unpivot has"));
            }
        }
        let listed = columns.map(|TextList(entries)| {
            let pattern =
                |entry: &String| format!("^{}$", regex::escape(entry).replace(r"\*", ".*").replace(r"\?", "."));
            let mut patterns = RegexSetBuilder::new(entries.iter().map(pattern));
            patterns.case_insensitive(true).dot_matches_new_line(true).build().map(|patterns| (entries, patterns))
        });
        Ok(Self {
            listed: listed.transpose().at("columns")?,
            dropped: destination.dropped.clone(),
            keeps_empty: keep_empty,
            reads_months: !destination.read_as_written.iter().any(|column| are_alike(column, &name)),
            is_for_one_part,
            keep,
            name,
            value,
        })
    }

    pub fn apply(self: &Arc<Self>, Piece { part: wide, block }: Piece) -> Result<Piece> {
        let mut part = Part::clone(&wide);
        let mut names = self.keep.clone();
        let mut width = None;
        if !wide.names.is_empty() {
            let plan = self.plan_for_header(&wide.names, &wide)?;
            let kept = || plan.kept.iter().map(|places| places[0]);
            names = kept().map(|place| heading(&wide.names, place).into_owned()).collect();
            part.types = kept().map_while(|place| wide.types.get(place).cloned()).collect();
            width = Some(plan.turned.len());
        }
        names.extend([self.name.clone(), self.value.clone()]);
        if width.is_some() {
            part.names.clone_from(&names);
        }
        // A sheet has a table of its own for having other headings than the first, and headings are values now.
        let sheet = wide.options.get("sheets").and_then(|sheets| sheets[0].as_str());
        if !self.is_for_one_part && sheet.is_some() && sheet == wide.name.as_deref() {
            part.has_own_table = false;
        }
        let block = Arc::new(Unpivoted { block, wide, unpivot: self.clone(), names, width });
        Ok(Piece { part: Arc::new(part), block })
    }

    fn plan(&self, names: &[String], is_header: bool) -> Plan {
        let kept: Vec<_> = self.keep.iter().map(|name| places(names, name)).collect();
        let meant_by = |wanted: &[String]| HashSet::<usize>::from_iter(wanted.iter().flat_map(|it| places(names, it)));
        let dropped = meant_by(&self.dropped);
        let listed = self.listed.as_ref().map(|(entries, patterns)| {
            let plain = Vec::from_iter(entries.iter().filter(|entry| !entry.contains(['*', '?'])).cloned());
            (meant_by(&plain), patterns)
        });
        let mut turned = Vec::new();
        let mut notices = Vec::new();
        for place in 0..names.len() {
            let heading = heading(names, place).into_owned();
            if kept.iter().any(|places| places.contains(&place)) || dropped.contains(&place) {
                continue;
            }
            if listed.as_ref().is_none_or(|(named, patterns)| named.contains(&place) || patterns.is_match(&heading)) {
                turned.push(Turned { place, label: heading.clone(), heading });
            } else {
                let heading = excerpt(heading.as_bytes());
                notices.push(format!(
                    "The column {heading} is left out, as neither unpivot.keep nor unpivot.columns has it."
                ));
            }
        }
        // Without a header, which names are seen together is chance, so they cannot tell months from weeks.
        let figures_are_months = is_header && headings::figures_are_months(turned.iter().map(|it| it.heading.as_str()));
        if self.reads_months {
            for column in &mut turned {
                if let Some(day) = headings::first_day(&column.heading, figures_are_months) {
                    column.label = day;
                }
            }
        }
        Plan { kept, turned, notices }
    }

    /// Plans the columns of a header, and fails the file if they leave any doubt.
    fn plan_for_header(&self, names: &[String], part: &Part) -> Result<Plan> {
        let plan = self.plan(names, true);
        let checked = self.check_header(&plan).and_then(|()| self.check_headings(plan.turned.iter()));
        match part.name.as_ref().or(part.member.as_ref()) {
            Some(name) => checked.map_err(|error| error.context(name)).map(|()| plan),
            None => checked.map(|()| plan),
        }
    }

    fn check_header(&self, plan: &Plan) -> Result<()> {
        for (name, places) in self.keep.iter().zip(&plan.kept) {
            // The column may be there under another heading, and would then be taken for a month.
            if places.is_empty() {
                return Err(Error::file(format!(
                    "it has no column {name}, which unpivot.keep names; correct the name or, if only some sheets are to \
                     be unpivoted, set unpivot in their entries of `parts`"
                )));
            }
            if places.len() > 1 {
                return Err(Error::file(format!("it has several columns {name}; tell them apart with format.names")));
            }
        }
        if plan.turned.is_empty() {
            return Err(Error::file("it has no column to unpivot; check unpivot.keep, unpivot.columns and drop"));
        }
        let mut seen = HashSet::new();
        match plan.turned.iter().find(|column| !seen.insert(&column.label)) {
            Some(column) => Err(Error::file(format!(
                "two columns would be unpivoted as {}; if a row above tells them apart, set format.header = 2",
                excerpt(column.label.as_bytes())
            ))),
            None => Ok(()),
        }
    }

    /// Fails the file for a column that is unlike the others, unless the config has listed those that it wants.
    fn check_headings<'a>(&self, turned: impl Iterator<Item = &'a Turned> + Clone) -> Result<()> {
        if self.listed.is_some() {
            return Ok(());
        }
        let headings = turned.map(|column| column.heading.as_str());
        let has = |name: &str| headings.clone().any(|heading| are_alike(name, heading));
        if has(&self.name) && has(&self.value) {
            return Err(Error::file(format!("it has the columns {} and {} already", self.name, self.value)));
        }
        let Some((heading, problem)) = headings::odd_one(headings) else { return Ok(()) };
        Err(Error::file(format!(
            "the column {} {problem}; name it in `drop` or unpivot.keep, or list the columns to unpivot in unpivot.columns",
            excerpt(heading.as_bytes())
        )))
    }
}

//! Binds one file's column names to the planned table, or refuses the file.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use arrow_schema::SchemaRef;
use landfall_core::{Column, ColumnType, Error, Result, TableSchema};

use crate::{
    Profile, Shape,
    column_binding::ColumnBinding,
    convert::Converter,
    matching::{Link, Targets},
    names::{RESCUED, loose, without_number},
    notices::{self, listed},
    options::{OnMismatch, OnNewColumn},
    outlines::Outlines,
    own_types::ColumnProfile,
    rules::{Doubts, Rules},
};

/// How much of its file a [`Profile`] has seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// The profile covers only the first block. The table must have been planned for this file alone.
    Sample,
    /// The profile covers every record.
    Whole,
}

/// Converts one file's batches, in any order and on any thread.
#[derive(Debug)]
pub struct Binding {
    pub(crate) layout: Arc<TableSchema>,
    pub(crate) arrow_schema: SchemaRef,
    /// Each converter comes with its column of the layout, in their order. A column without one is null.
    pub(crate) converters: Vec<(usize, Converter)>,
    /// A batch may have these names. `destinations` gives the column of the layout that each one fills.
    pub(crate) names: Vec<String>,
    pub(crate) destinations: Vec<Option<usize>>,
    /// These of the names have no column, since they have shown no value.
    pub(crate) awaited: Vec<usize>,
    /// This column of the layout takes the values that do not fit their own columns.
    pub(crate) rescue_column: Option<usize>,
    pub(crate) coverage: Coverage,
    /// The sample cannot decide the outcome. Either it lacks a required column that may come later, or a column has
    /// just become text, which may change how the others are read.
    pub(crate) needs_whole_profile: bool,
    notices: Vec<String>,
    /// The outlines of the planned columns are kept for the next file, if they were needed.
    outlines: Option<Arc<Outlines>>,
}

impl Binding {
    /// Returns the columns of each converted batch. They are the planned columns, except those that the file lacks and
    /// the table has a default for.
    pub fn layout(&self) -> &Arc<TableSchema> {
        &self.layout
    }

    /// Returns what a user should know about how this file fits the table, in whole sentences.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Marks the column that `name` fills as one that the file lacks.
    pub(crate) fn mark_absent(&mut self, name: &str) {
        let place = self.names.iter().rposition(|known| known == name);
        if let Some(column) = place.and_then(|place| self.destinations[place]) {
            Arc::make_mut(&mut self.layout).columns[column].is_absent = true;
        }
    }
}

impl Shape {
    /// Prepares to convert one of the files that `planned` was planned for. An error fails that file alone.
    pub fn bind(
        &self,
        current: Option<&TableSchema>,
        planned: &TableSchema,
        profile: &Profile,
        coverage: Coverage,
    ) -> Result<Binding> {
        self.bind_beside(None, current, planned, profile, coverage)
    }

    /// Does what [`Self::bind`] does, and shares the layout of `beside` if that is `planned` for both files.
    /// `beside` must have been bound to the same plan.
    pub(crate) fn bind_beside(
        &self,
        beside: Option<&Binding>,
        current: Option<&TableSchema>,
        planned: &TableSchema,
        profile: &Profile,
        coverage: Coverage,
    ) -> Result<Binding> {
        if profile.names.len() > self.columns_max {
            return Err(Error::file(format!(
                "the file has more than {} columns; raise limits.columns if that is as it should be",
                self.columns_max
            )));
        }
        let beside = beside.filter(|other| *other.layout == *planned);
        let mut targets = Targets::new(self, &planned.columns);
        if let Some(outlines) = beside.and_then(|other| other.outlines.as_ref()) {
            targets = targets.with_outlines(outlines);
        }
        let mut links = targets.link(&profile.names);
        let lack = self.lack(&targets, &profile.names, &links);
        let awaited = self.put_off_unfilled(profile, &mut links);
        let is_linked = |wanted: Link| profile.names.iter().zip(&links).filter(move |(_, link)| **link == wanted);
        let new_names: Vec<&str> = is_linked(Link::New).map(|(name, _)| name.as_str()).collect();
        match lack {
            Some(error) if coverage == Coverage::Whole => return Err(error),
            Some(_) => {}
            None => self.refuse_new(planned, &new_names)?,
        }

        let filled = links.iter().zip(profile.columns()).filter_map(|(link, observed)| match link {
            Link::Column(column) => Some((*column, observed)),
            _ => None,
        });
        let observed: BTreeMap<usize, ColumnProfile<'_>> = filled.collect();
        let existing = |index: usize| find_existing(current?, index, &planned.columns[index]);
        let widens_to_text = self.widens_to_text(current);
        let rules_of = |index: usize| {
            let declared = targets.declared[index].map(|entry| &**entry);
            self.rules(&planned.columns[index], existing(index), declared, widens_to_text)
        };
        // Any other column is only null, and there is nothing to say about it.
        let needs_converter = |index: &usize| {
            let before = current.and_then(|table| table.columns.get(*index));
            coverage == Coverage::Sample
                || observed.contains_key(index)
                || targets.declared[*index].is_some()
                || before.is_some_and(|before| before.column_type != planned.columns[*index].column_type)
        };
        let with_rules = |index: usize| (index, rules_of(index));
        let rules: Vec<(usize, Rules)> = (0..planned.columns.len()).filter(needs_converter).map(with_rules).collect();
        let mut doubts = Doubts::new(&planned.columns).of_file(profile);
        for (index, rules) in &rules {
            if let Some(observed) = observed.get(index) {
                doubts.add(rules, &planned.columns[*index], observed.evidence);
            }
        }

        let rescued = self.rescue_column(planned)?;
        let merges = self.merges;
        let mut columns = Vec::with_capacity(planned.columns.len());
        let mut places = vec![None; planned.columns.len()];
        for (index, column) in planned.columns.iter().enumerate() {
            let is_filled = || observed.contains_key(&index) || rescued == Some(index);
            if !column.has_default || is_filled() {
                places[index] = Some(columns.len());
                columns.push((column, merges && !is_filled()));
            }
        }
        let is_as_planned = columns.len() == planned.columns.len() && columns.iter().all(|(_, is_absent)| !is_absent);
        let (layout, arrow_schema) = match beside {
            Some(other) if is_as_planned => (other.layout.clone(), other.arrow_schema.clone()),
            _ => layout_of(planned, &columns),
        };

        let mut notices = Vec::new();
        let mut needs_whole_profile = lack.is_some();
        let mut converters = Vec::with_capacity(rules.len());
        for (index, rules) in rules {
            let column = &planned.columns[index];
            let existing = existing(index);
            let declared = targets.declared[index];
            let observed = observed.get(&index).copied();
            needs_whole_profile |=
                coverage == Coverage::Sample && rules.question.is_some() && column.column_type == ColumnType::Text;
            let table_exists = current.is_some();
            let column_binding =
                ColumnBinding { column, existing, declared, rules, doubts, observed, table_exists, merges, coverage };
            if !profile.names.is_empty() {
                notices.extend(column_binding.notices());
            }
            if let Some(place) = places[index] {
                converters.push((place, Converter::new(column_binding, self.on_mismatch)));
            }
        }
        if lack.is_none() && !profile.names.is_empty() {
            notices.extend(notices::spelled_twice(&profile.names, &links, &planned.columns));
            notices.extend(notices::ignored(&new_names));
            if !self.selection.keeps_all() {
                for (key, entries) in self.selection.unmet(&targets.lookup(&profile.names)) {
                    notices.extend(notices::unmet(key, &entries, coverage));
                }
            }
        }

        let mut names = profile.names.clone();
        let place = |link: &Link| if let Link::Column(column) = link { places[*column] } else { None };
        let mut destinations: Vec<_> = links.iter().map(place).collect();
        // A merge takes no names after the sample, because the layout has already marked their columns as absent.
        if coverage == Coverage::Sample && !self.merges {
            let is_free = |column: usize| {
                !observed.contains_key(&column)
                    && existing(column).is_some_and(|it| !it.has_default && it.name != RESCUED)
            };
            for column in self.open_to_late_names(&targets, &profile.names, is_free) {
                names.push(targets.spelling(column).to_owned());
                destinations.push(places[column]);
            }
        }
        Ok(Binding {
            arrow_schema,
            layout,
            converters,
            names,
            destinations,
            awaited,
            rescue_column: rescued.and_then(|index| places[index]),
            coverage,
            needs_whole_profile,
            notices,
            outlines: targets.outlines.get().cloned(),
        })
    }

    fn rescue_column(&self, planned: &TableSchema) -> Result<Option<usize>> {
        if self.on_mismatch != OnMismatch::Rescue {
            return Ok(None);
        }
        let index = planned.columns.iter().position(|column| column.name == RESCUED);
        match index.map(|at| (at, planned.columns[at].column_type)) {
            None => Ok(None),
            Some((index, ColumnType::Json | ColumnType::Text)) => Ok(Some(index)),
            Some((_, other)) => Err(Error::file(format!(
                "the table's column {RESCUED} is {other}, and on_mismatch = \"rescue\" writes JSON there; alter it to \
                 json or text"
            ))),
        }
    }

    /// Returns an error if the file lacks a required column, or if none of its columns is selected. Names that come
    /// later in the file could lift either error. A file with no columns has no values to lose, so it passes.
    fn lack(&self, targets: &Targets<'_>, names: &[String], links: &[Link]) -> Option<Error> {
        if names.is_empty() {
            return None;
        }
        let present = || listed(names.iter().map(String::as_str));
        if let Some(entry) = targets.absent_required(names, links) {
            return Some(Error::file(format!(
                "the required column {:?} is not among the file's columns ({}); if it has another name there, set \
                 columns.{}.from",
                entry.source(),
                present(),
                entry.key
            )));
        }
        let leaves_nothing = targets.columns.is_empty() && links.iter().all(|link| *link == Link::LeftOut);
        leaves_nothing.then(|| Error::file(format!("select and drop leave none of the file's columns ({})", present())))
    }

    /// Refuses the file if some of its names have no column, unless `on_new_column` ignores them. `plan` leaves a name
    /// without a column only because of that key or `limits.columns`.
    fn refuse_new(&self, planned: &TableSchema, new_names: &[&str]) -> Result<()> {
        let names = || listed(new_names.iter().copied());
        match self.on_new_column {
            _ if new_names.is_empty() => Ok(()),
            OnNewColumn::Ignore if !planned.columns.is_empty() => Ok(()),
            OnNewColumn::Fail if !planned.columns.is_empty() => Err(Error::file(format!(
                "the table has no column for {}, and on_new_column is \"fail\"; declare each in `columns`, or name \
                 it in `drop`",
                names()
            ))),
            _ => Err(Error::file(format!(
                "adding {} would give the table more than {} columns; keep fewer with `select` or `drop`, or raise \
                 limits.columns",
                names(),
                self.columns_max
            ))),
        }
    }

    /// Lists the unfilled columns whose names may safely first appear after the sample. Such a name must be sure to
    /// fill its own column and to change no other match.
    fn open_to_late_names(
        &self,
        targets: &Targets<'_>,
        names: &[String],
        is_free: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        // A sample with no names has not been checked against the declared columns.
        if names.is_empty() && !self.declared.is_empty() || self.selection.depends_on_position() {
            return Vec::new();
        }
        let columns = 0..targets.columns.len();
        // Which column a name in the config refers to can depend on the file's other names.
        if !self.selection.keeps_all() || !self.declared.is_empty() {
            let has_number =
                |column: &Column| without_number(&column.name) == Some(&self.name_style.spell(&column.name_in_file));
            let mut seen = HashSet::new();
            if self.declared.iter().any(|entry| entry.from.len() > 1)
                || targets.columns.iter().any(has_number)
                || !names.iter().all(|name| seen.insert(loose(name)))
            {
                return Vec::new();
            }
        }
        let mut uses: HashMap<&str, usize> = HashMap::new();
        for name in names.iter().map(String::as_str).chain(columns.clone().map(|column| targets.spelling(column))) {
            *uses.entry(name).or_default() += 1;
        }
        let is_sure = |name: &str| uses[name] == 1 && self.selection.is_sure_to_keep(name, names);
        let open = columns.filter(|column| is_free(*column) && is_sure(targets.spelling(*column)));
        open.take(self.columns_max - names.len()).collect()
    }
}

/// Returns the layout that has these of the `planned` columns, each given with whether it is marked as absent.
fn layout_of(planned: &TableSchema, columns: &[(&Column, bool)]) -> (Arc<TableSchema>, SchemaRef) {
    let TableSchema { audit, partition_by, storage, .. } = planned;
    let columns = columns.iter().map(|&(column, is_absent)| Column { is_absent, ..column.clone() }).collect();
    let layout = TableSchema {
        history: None,
        columns,
        audit: audit.clone(),
        partition_by: partition_by.clone(),
        storage: *storage,
    };
    let arrow_schema = layout.arrow_schema();
    (Arc::new(layout), arrow_schema)
}

fn find_existing<'a>(table: &'a TableSchema, index: usize, planned: &Column) -> Option<&'a Column> {
    table.columns.get(index).filter(|column| column.name == planned.name).or_else(|| table.column(&planned.name))
}

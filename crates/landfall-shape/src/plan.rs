//! Plans the table that a set of files needs.

use std::{collections::HashSet, sync::Arc};

use landfall_core::{Column, ColumnType, Origin, Result, TableSchema};

use crate::{
    Profile, Shape,
    convention::Convention,
    evidence::Evidence,
    hint::Hint,
    matching::{Link, Targets, undecided},
    names::{RESCUED, make_distinct},
    options::{OnMismatch, OnNewColumn},
    outlines::Outlines,
    own_types::{self, ColumnProfile},
    rules::{Doubts, Rules},
};

impl Shape {
    /// Plans the table that can take these files. The result equals `current` when nothing changes, and otherwise
    /// starts with the same columns in the same order.
    ///
    /// A file that [`Shape::bind`] will refuse adds no column, so that it cannot make the others fail.
    pub fn plan(&self, current: Option<&TableSchema>, profiles: &[&Profile]) -> Result<TableSchema> {
        let mut planned = current.cloned().unwrap_or_else(|| TableSchema::new(Vec::new(), self.audit().to_vec()));
        if self.has_sample && planned.columns.is_empty() {
            planned.columns = Targets::new(self, &[]).with_unplaced();
        }
        let mut admitted = Vec::with_capacity(profiles.len());
        let mut outlines = Arc::<Outlines>::default();
        for profile in profiles {
            Arc::make_mut(&mut outlines).catch_up(&planned.columns);
            if let Some(added) = self.columns_to_add(&planned.columns, &outlines, profile) {
                planned.columns.extend(added);
                admitted.push(*profile);
            }
        }
        if self.on_mismatch == OnMismatch::Rescue && !planned.columns.is_empty() && planned.column(RESCUED).is_none() {
            planned.columns.push(Column::new(RESCUED, ColumnType::Json, Origin::Declared));
        }
        self.decide(&mut planned.columns, &admitted, self.widens_to_text(current));
        Ok(planned)
    }

    /// See [`Recipe::amount_columns`](crate::recipe::Recipe::amount_columns).
    pub(crate) fn amount_columns(&self, planned: &TableSchema, profiles: &[&Profile]) -> Vec<(String, ColumnType)> {
        let targets = Targets::new(self, &planned.columns);
        let columns = planned.columns.iter().zip(targets.profiles_by_column(profiles));
        let texts =
            columns.filter(|(column, _)| (column.column_type, column.origin) == (ColumnType::Text, Origin::Inferred));
        let declared = texts.filter_map(|(column, files)| {
            let all = own_types::combine(&files.iter().map(|(_, observed)| *observed.evidence).collect::<Vec<_>>());
            if !all.are_amounts() || Hint::of(&column.name_in_file) == Some(Hint::Codes) {
                return None;
            }
            Some((column.name.clone(), all.amount_type(&self.notation)?))
        });
        declared.collect()
    }

    /// Gives each column the convention and the type that these files call for.
    fn decide(&self, columns: &mut [Column], profiles: &[&Profile], widens_to_text: bool) {
        // Names are matched again, as `bind` will match them: a later file may have added a column that suits better.
        let targets = Targets::new(self, columns);
        let files = targets.profiles_by_column(profiles);
        let entries = columns.iter().zip(&targets.declared);
        let rules: Vec<Rules> = entries
            .map(|(column, entry)| self.rules(column, Some(column), entry.map(|it| &**it), widens_to_text))
            .collect();

        for ((column, rules), files) in columns.iter_mut().zip(&rules).zip(&files) {
            let evidence: Vec<Evidence> = files.iter().map(|(_, observed)| *observed.evidence).collect();
            column.notation = rules.learn(&evidence).map(|learnt| learnt.value().to_owned());
            column.currency = rules.learn_currency(&evidence).map(|currency| currency.to_string());
        }
        let of_table = Doubts::new(columns);
        let mut doubts: Vec<Doubts> = profiles.iter().map(|profile| of_table.of_file(profile)).collect();
        for ((column, rules), files) in columns.iter().zip(&rules).zip(&files) {
            files.iter().for_each(|(file, observed)| doubts[*file].add(rules, column, observed.evidence));
        }
        for ((column, rules), files) in columns.iter_mut().zip(&rules).zip(&files) {
            let learnt = Convention::remembered_by(column);
            let was_undecided = column.origin == Origin::Undecided;
            let as_read = |(file, observed): &(usize, ColumnProfile<'_>)| {
                observed.evidence.read_by(rules.choose(learnt, observed.evidence, doubts[*file]))
            };
            let typed = rules.decide(&files.iter().map(as_read).collect::<Vec<_>>());
            column.column_type = typed.column_type;
            column.origin = typed.origin;
            column.may_be_codes = typed.may_be_codes;
            let observed: Vec<ColumnProfile<'_>> = files.iter().map(|(_, observed)| *observed).collect();
            column.nested = own_types::shared_structure(column, was_undecided, &observed);
        }
    }

    /// Returns the undecided columns that a file adds to `columns`, or `None` if the file will be refused.
    fn columns_to_add(&self, columns: &[Column], outlines: &Arc<Outlines>, profile: &Profile) -> Option<Vec<Column>> {
        let names = &profile.names;
        if names.is_empty() || names.len() > self.columns_max {
            return None;
        }
        let mut targets = Targets::new(self, columns).with_outlines(outlines);
        let with_declared: Vec<Column>;
        if !targets.unplaced.is_empty() {
            with_declared = targets.with_unplaced();
            targets = targets.extended(&with_declared);
        }
        let mut links = targets.link(names);
        self.put_off_unfilled(profile, &mut links);
        let on_new_column = if columns.is_empty() { OnNewColumn::Add } else { self.on_new_column };
        let has_new = links.contains(&Link::New);
        if targets.absent_required(names, &links).is_some() || has_new && on_new_column == OnNewColumn::Fail {
            return None;
        }

        let adds_new = has_new && on_new_column == OnNewColumn::Add;
        let mut new_names = if adds_new { self.name_new(&targets, names, &links) } else { Vec::new() }.into_iter();
        let mut declared: Vec<Option<&Column>> = targets.columns[columns.len()..].iter().map(Some).collect();
        let mut added = Vec::new();
        for (link, name_in_file) in links.into_iter().zip(names) {
            let name = match link {
                Link::New => new_names.next(),
                Link::Column(column) if column >= columns.len() => {
                    declared[column - columns.len()].take().map(|column| column.name.clone())
                }
                _ => None,
            };
            added.extend(name.map(|name| undecided(name, name_in_file)));
        }
        added.extend(declared.into_iter().flatten().cloned());
        (added.is_empty() || columns.len() + added.len() <= self.columns_max).then_some(added)
    }

    fn name_new(&self, targets: &Targets<'_>, names: &[String], links: &[Link]) -> Vec<String> {
        let numbered = targets.lookup(names).names;
        let new = || (0..names.len()).filter(|position| links[*position] == Link::New);
        let in_table: Vec<&str> =
            targets.near(names).into_iter().map(|column| &*targets.columns[column].name).collect();
        let in_use: HashSet<String> = in_table.iter().map(|name| name.to_lowercase()).collect();
        let is_given = |name: &String| new().any(|position| numbered[position] == *name);
        let name = |position: usize| {
            let natural = self.name_style.natural(&names[position], position);
            // A column keeps its suffix when its sibling is left out, unless the config selects it by its symbols
            // instead.
            let needs_no_number = self.selection.selects_by_symbols(&names[position]) && !is_given(&natural);
            if needs_no_number || in_use.contains(&numbered[position].to_lowercase()) {
                natural
            } else {
                numbered[position].clone()
            }
        };
        let mut wanted: Vec<String> = new().map(name).collect();
        make_distinct(&mut wanted, in_table.into_iter().chain(self.declared.iter().map(|entry| entry.name.as_str())));
        wanted
    }
}

//! What the checks of a whole file need to know of its columns and rows.

use landfall_core::{Column, Error, Result, TableSchema, values::ColumnView};

use super::{Conversion, Converted, Recipe, find_column};
use crate::{
    Coverage, Profile,
    declared::Declared,
    matching::{Link, Targets},
};

impl Recipe {
    pub fn has_unique(&self) -> bool {
        !self.unique.is_empty()
    }

    /// Tells whether `columns` or `sample` names any column that files are to have.
    pub fn declares_columns(&self) -> bool {
        self.shape.declared.iter().any(|entry| self.is_for_files(entry))
    }

    /// Tells whether a file lacks a declared column. `own` is the table that it would get by itself.
    pub fn lacks_declared(&self, own: &TableSchema, profile: &Profile) -> bool {
        let targets = Targets::new(&self.shape, &own.columns);
        let links = targets.link(&profile.names);
        let mut declared = targets.declared.iter().enumerate();
        declared.any(|(index, entry)| {
            entry.is_some_and(|entry| self.is_for_files(entry)) && !links.contains(&Link::Column(index))
        })
    }

    fn is_for_files(&self, entry: &Declared) -> bool {
        !self.formulas.derived.iter().any(|formula| formula.is_named(&entry.key) && !formula.uses_itself())
    }
}

impl Conversion {
    /// Returns the columns of the rows that [`Self::apply`] gives. Under `group` they are not the table's.
    pub fn record_columns(&self) -> &[Column] {
        &self.binding.layout().columns
    }

    /// Lists the places in [`Self::record_columns`] that the file's own names fill, also through derived columns.
    pub fn filled_columns(&self) -> Vec<usize> {
        let own_names = self.remaining.iter().flatten().count() + self.formulas.len();
        let without_inputs: Vec<_> = self.derivation.iter().flat_map(|stage| stage.without_inputs()).collect();
        let bound = self.binding.names.iter().zip(&self.binding.destinations).take(own_names);
        bound.filter(|(name, _)| !without_inputs.contains(&name.as_str())).filter_map(|(_, column)| *column).collect()
    }

    /// Returns the names that `unique` gives.
    pub fn unique(&self) -> &[String] {
        &self.unique
    }

    /// Shows `visit` the values that each row has under `unique`, with the index of its record. Rows that delete, or have
    /// a null there, are left out. Returns whether the sample was enough to find the columns.
    pub fn spell_unique(&self, converted: &Converted, mut visit: impl FnMut(usize, &[u8])) -> Result<bool> {
        let Converted { shaped, deletes, .. } = converted;
        if self.unique.is_empty() || shaped.accepted.len() == deletes.len() {
            return Ok(true);
        }
        let columns = self.record_columns();
        let mut views = Vec::new();
        for name in &*self.unique {
            match find_column(columns, name) {
                Some(place) => views.push(ColumnView::new(shaped.batch.column(place), columns[place].column_type)?),
                None if self.binding.coverage == Coverage::Sample => return Ok(false),
                None => {
                    let names = crate::notices::listed(columns.iter().map(|column| column.name.as_str()));
                    return Err(Error::file(format!("unique names {name}, which is not among the columns ({names})")));
                }
            }
        }
        let mut spelling = Vec::new();
        for (row, index) in shaped.accepted.iter().enumerate() {
            if deletes.binary_search(&row).is_ok() || views.iter().any(|view| view.is_null(row)) {
                continue;
            }
            spelling.clear();
            for view in &views {
                view.write_text(row, &mut spelling);
                // UTF-8 has no such byte, so values cannot run into each other.
                spelling.push(0xFF);
            }
            visit(*index as usize, &spelling);
        }
        Ok(true)
    }
}

//! What a file's values have shown, for each kind of record in it.

use std::sync::Arc;

use indexmap::IndexMap;
use landfall_core::{Error, OwnType, Result};
use landfall_format::{Part, label};
use landfall_shape::Profile;

use super::reading::SourceFile;
use crate::config::Source;

/// Each heading is bound to all the columns of its table, so their number must have an end.
const HEADINGS_MAX: usize = 1000;

/// What parts have in common if they can be loaded as one, as the like members of an archive can.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Heading {
    pub table_config: usize,
    base_table: String,
    names: Vec<String>,
    types: Vec<OwnType>,
    /// A child part has the heading of its parent, and the label of its list.
    parent: Option<(Box<Heading>, String)>,
}

impl Heading {
    pub fn of(file: &SourceFile, part: &Part) -> Self {
        Self::at(&file.source, file.path(), part)
    }

    /// Gives the heading of a part of the file at `path`.
    pub fn at(source: &Source, path: &str, part: &Part) -> Self {
        let table_config = source.table_configs.index_for(part);
        let base_table = source.table_for(path, part);
        let parent = part.parent.as_ref().zip(part.list());
        let parent = parent.map(|(parent, list)| (Box::new(Self::at(source, path, parent)), label(list)));
        Self { table_config, base_table, names: part.names.clone(), types: part.types.clone(), parent }
    }
}

/// The profile of one piece.
pub(super) type Profiled = (Heading, Arc<Part>, Profile);

/// A file's profiles in order of appearance, each with the first of its parts.
#[derive(Debug, Default)]
pub(super) struct Profiles(IndexMap<Heading, (Arc<Part>, Profile)>);

impl Profiles {
    /// Adds the profile of the file's next piece.
    pub fn add(&mut self, (heading, part, later): Profiled) -> Result<()> {
        let is_full = self.0.len() == HEADINGS_MAX;
        match self.0.get_mut(&heading) {
            Some((_, profile)) => profile.merge(later),
            None if is_full => {
                let advice = "choose fewer with format.members or format.sheets";
                return Err(Error::file(format!("its parts have over {HEADINGS_MAX} different headers; {advice}")));
            }
            None => drop(self.0.insert(heading, (part, later))),
        }
        Ok(())
    }

    /// Adds the profiles of later pieces.
    pub fn extend(&mut self, later: Self) -> Result<()> {
        later.0.into_iter().try_for_each(|(heading, (part, profile))| self.add((heading, part, profile)))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Heading, &Part, &Profile)> {
        self.0.iter().map(|(heading, (part, profile))| (heading, &**part, profile))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, index: usize) -> (&Arc<Part>, &Profile) {
        let (part, profile) = &self.0[index];
        (part, profile)
    }
}

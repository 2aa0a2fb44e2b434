//! A profile records what one file's values have shown.

use landfall_core::{CellKind, ColumnType, OwnType, RawBatch, Structure};

use crate::{Shape, evidence::Evidence, matching::Link, names::locate, own_types::ColumnProfile};

/// The names in one file, in order of appearance, and what the values under each could be.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub(crate) names: Vec<String>,
    pub(crate) evidence: Vec<Evidence>,
    /// In a typed file, each of the first names has a structure.
    structures: Vec<Structure>,
    /// Semicolons separate the values of the first record, as is usual where the decimal mark is a comma.
    pub(crate) has_semicolons: Option<bool>,
    /// Only one name past this limit is kept. That is enough to refuse the file, and a file whose keys are data cannot
    /// fill the memory.
    columns_max: Option<usize>,
}

impl Profile {
    /// Makes the profile of a header that has no rows yet.
    pub fn with_names(names: &[String]) -> Self {
        Self { names: names.to_vec(), evidence: vec![Evidence::default(); names.len()], ..Self::default() }
    }

    /// Gives each name the type that its file declares. An empty list changes nothing.
    #[must_use]
    pub fn with_types(mut self, types: &[OwnType]) -> Self {
        self.structures = types.iter().map(Structure::from).collect();
        for (evidence, structure) in self.evidence.iter_mut().zip(&self.structures) {
            *evidence = Evidence::of_type(structure.column_type());
        }
        self
    }

    /// Yields the profile of each of the file's columns.
    pub(crate) fn columns(&self) -> impl Iterator<Item = ColumnProfile<'_>> {
        self.evidence
            .iter()
            .enumerate()
            .map(|(at, evidence)| ColumnProfile { evidence, structure: self.structures.get(at) })
    }

    /// Returns a copy whose columns are renamed or removed as `remaining` says, followed by the `added` columns. An
    /// added column that has a type may hold any value of that type.
    pub(crate) fn amended(&self, remaining: &[Option<String>], added: &[(String, Option<ColumnType>)]) -> Self {
        let mut amended =
            Self { columns_max: self.columns_max, has_semicolons: self.has_semicolons, ..Self::default() };
        for (at, name) in remaining.iter().enumerate().filter_map(|(at, name)| Some((at, name.as_ref()?))) {
            amended.names.push(name.clone());
            amended.evidence.push(self.evidence[at]);
            amended.structures.extend(self.structures.get(at).cloned());
        }
        for (name, column_type) in added {
            amended.names.push(name.clone());
            amended.evidence.push(column_type.map(Evidence::of_any_value).unwrap_or_default());
        }
        amended
    }

    /// Adds the profile of a later part of the same file.
    pub fn merge(&mut self, later: Self) {
        self.columns_max = self.columns_max.or(later.columns_max);
        self.has_semicolons = self.has_semicolons.or(later.has_semicolons);
        for (place, evidence) in self.place(&later.names).into_iter().zip(&later.evidence) {
            if let Some(place) = place {
                self.evidence[place].merge(evidence);
            }
        }
    }

    /// Returns the index of each name's evidence, and adds new names up to the limit.
    fn place(&mut self, names: &[String]) -> Vec<Option<usize>> {
        let mut places = locate(names, &self.names);
        for (place, name) in places.iter_mut().zip(names) {
            if place.is_none() && self.columns_max.is_none_or(|max| self.names.len() <= max) {
                *place = Some(self.names.len());
                self.names.push(name.clone());
                self.evidence.push(Evidence::default());
            }
        }
        places
    }
}

impl Shape {
    /// Adds a batch's names and values to its file's profile.
    pub fn observe(&self, profile: &mut Profile, batch: &RawBatch<'_>) {
        profile.columns_max = Some(self.columns_max);
        if let (None, Some(first)) = (profile.has_semicolons, batch.rows.first()) {
            let semicolons = batch.bytes(first.record).iter().filter(|byte| **byte == b';').count();
            profile.has_semicolons = Some(semicolons > 0 && semicolons + 1 >= batch.names.len());
        }
        for (column, place) in profile.place(batch.names).into_iter().enumerate() {
            if let Some(place) = place {
                let evidence = &mut profile.evidence[place];
                evidence.add_column(batch, column, &self.notation);
                evidence.is_filled = evidence.is_filled || self.awaits_values && is_filled(batch, column);
            }
        }
    }

    /// Leaves out the new names that are to get no column until they have a value, and returns their positions.
    pub(crate) fn put_off_unfilled(&self, profile: &Profile, links: &mut [Link]) -> Vec<usize> {
        if !self.awaits_values {
            return Vec::new();
        }
        let mut awaited = Vec::new();
        for (place, (link, column)) in links.iter_mut().zip(profile.columns()).enumerate() {
            let may_be_list = !matches!(column.structure, Some(Structure::Value(_)));
            if *link == Link::New && may_be_list && !column.evidence.is_filled {
                *link = Link::LeftOut;
                awaited.push(place);
            }
        }
        awaited
    }
}

/// Tells whether a column has a value that is neither null nor an empty list.
pub(crate) fn is_filled(batch: &RawBatch<'_>, column: usize) -> bool {
    let is_empty_list = |json: &[u8]| json.strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii() == b"]");
    batch.column(column).any(|cell| match cell.kind() {
        CellKind::Null => false,
        CellKind::Untyped => !cell.is_empty(),
        CellKind::Nested => !is_empty_list(batch.bytes(cell)),
        _ => true,
    })
}

//! One raw batch is filtered, given its derived columns and typed, in that order. So a record that the filter leaves
//! out is not rejected for what it has in other columns.

use super::stage::Answers;
use std::sync::Arc;

use arrow_array::RecordBatch;
use chrono::{DateTime, Utc};
use landfall_core::{ColumnType, RawBatch, Result, TableSchema, TypedRows, values::ColumnView};

use super::{
    BoundCondition, Groups, Members, RecordTexts, StoredRun,
    amended::Amended,
    assertions::{BoundAssertion, enforce},
    formula::Formula,
    group::BoundGrouping,
    heading::name_headings,
    links::Linked,
    mask::Mask,
    stage::{BoundStage, Evaluation},
};
use crate::{Applied, Binding, FileStamp, Shaped, names::locate};

/// What audit columns and expressions can say about a file.
#[derive(Clone, Copy, Debug)]
pub struct Stamp<'a> {
    pub file: FileStamp<'a>,
    pub modified: DateTime<Utc>,
    /// This is the name of the file's source.
    pub source: &'a str,
}

/// Converts one file's batches, in any order and on any thread.
#[derive(Debug)]
pub struct Conversion {
    pub(super) binding: Binding,
    pub(super) filter: Option<BoundCondition>,
    pub(super) deletion: Option<BoundCondition>,
    pub(super) assertions: Vec<BoundAssertion>,
    pub(super) unique: Arc<[String]>,
    pub(super) derivation: Option<BoundStage>,
    pub(super) formulas: Arc<[Arc<Formula>]>,
    /// These are the file's names. `remaining` gives what each is called beside the derived columns, or `None` if a
    /// derived column replaces it.
    pub(super) names: Vec<String>,
    pub(super) remaining: Vec<Option<String>>,
    /// There is no mask if the file's rejects keep all their text.
    pub(super) mask: Option<Mask>,
    pub(super) group: Option<Arc<BoundGrouping>>,
    pub(super) linked: Option<Linked>,
    pub(super) notices: Vec<String>,
    pub(super) heading_column: Option<String>,
}

#[derive(Debug)]
pub struct Converted {
    /// Under `group`, these rows go to [`Members`] rather than to the table. Under `children`, they have its layout only
    /// after [`Conversion::link`].
    pub shaped: Shaped,
    /// These rows of `shaped` delete their keys. They are in order.
    pub deletes: Vec<usize>,
    /// This many records became neither rows nor rejects.
    pub left_out: u64,
    pub notice: Option<&'static str>,
}

impl Conversion {
    /// Returns the layout of the rows that go to the table.
    pub fn layout(&self) -> &Arc<TableSchema> {
        let own = self.linked.as_ref().map_or(self.binding.layout(), |linked| &linked.layout);
        self.group.as_ref().map_or(own, |group| &group.layout)
    }

    /// See [`Binding::notices`].
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Makes a collector for the rows of [`Self::apply`], if they are to be grouped.
    pub fn members(&self) -> Option<Members> {
        self.group.clone().map(Members::new)
    }

    /// Merges `runs`, which must be in the file's order, into groups. Reading them takes about `buffer_bytes`.
    pub fn groups(&self, runs: Vec<StoredRun>, buffer_bytes: usize) -> Result<Option<Groups>> {
        self.group.clone().map(|group| Groups::new(group, runs, buffer_bytes)).transpose()
    }

    /// Returns the text that each record's reject may show, should the sink refuse its row.
    pub fn record_texts<'a>(&self, batch: &'a RawBatch<'a>) -> RecordTexts<'a> {
        RecordTexts::new(batch, self.mask.as_ref())
    }

    /// Lists the columns whose values a reject shows, if the file's rejects are masked.
    pub fn shown_names(&self) -> Option<Vec<String>> {
        self.mask.as_ref().map(Mask::shown_names)
    }

    /// Converts a batch. Returns `None` if the sample was not enough; see [`Applied::NeedsWiderSchema`].
    pub fn apply(&self, batch: &RawBatch<'_>, stamp: &Stamp<'_>) -> Result<Option<Converted>> {
        let rejects = if self.mask.is_some() { &[] } else { batch.rejects };
        let Some(rows) = self.filter_and_shape(&RawBatch { rejects, ..*batch }, stamp)? else { return Ok(None) };
        let Some((mut shaped, deletes)) = enforce(&self.assertions, batch, stamp, rows)? else { return Ok(None) };
        if let Some(name) = &self.heading_column {
            name_headings(name, batch, &mut shaped.rejects);
        }
        if self.mask.is_some() && !(shaped.rejects.is_empty() && batch.rejects.is_empty()) {
            self.record_texts(batch).mask(&mut shaped.rejects);
        }
        let notice = self.group.as_ref().map(|group| group.drop_null_keys(&mut shaped)).transpose()?.flatten();
        let left_out = batch.rows.len() + batch.rejects.len() - shaped.accepted.len() - shaped.rejects.len();
        Ok(Some(Converted { shaped, deletes, left_out: left_out as u64, notice }))
    }

    /// Makes a batch of all of `rows` without their text. Gives nothing if [`Self::apply`] must see them.
    pub fn adopt(&self, rows: &TypedRows<'_>, stamp: &Stamp<'_>) -> Result<Option<RecordBatch>> {
        if self.is_plain() { self.binding.adopt(rows, &stamp.file) } else { Ok(None) }
    }

    /// Tells whether there is no condition, no check of rows, no derived column, no grouping and no link.
    pub fn is_plain(&self) -> bool {
        self.filter.is_none()
            && self.deletion.is_none()
            && self.derivation.is_none()
            && self.group.is_none()
            && self.assertions.is_empty()
            && self.unique.is_empty()
            && self.linked.is_none()
    }

    /// Also returns the rows that delete their keys.
    fn filter_and_shape(&self, batch: &RawBatch<'_>, stamp: &Stamp<'_>) -> Result<Option<(Shaped, Vec<usize>)>> {
        let Some(filter) = &self.filter else { return self.mark_and_shape(batch, stamp) };
        let Some((kept, rejects)) = filter.test(batch, stamp)? else { return Ok(None) };
        let shaped = self.mark_and_shape(&Amended::of_rows(batch, kept.iter().copied()).over(batch), stamp)?;
        Ok(shaped.map(|(shaped, deletes)| (map_to_whole_batch(shaped, |index| kept[index], rejects), deletes)))
    }

    fn mark_and_shape(&self, batch: &RawBatch<'_>, stamp: &Stamp<'_>) -> Result<Option<(Shaped, Vec<usize>)>> {
        let Some(deletion) = &self.deletion else {
            return Ok(self.derive_and_shape(batch, stamp, &[])?.map(|shaped| (shaped, Vec::new())));
        };
        let Some(Answers { rows, rejects }) = deletion.answers(batch, stamp)? else { return Ok(None) };
        let marks: Vec<bool> = rows.iter().map(|(_, deletes)| *deletes).collect();
        let shaped = if rejects.is_empty() {
            self.derive_and_shape(batch, stamp, &marks)?
        } else {
            self.derive_and_shape(
                &Amended::of_rows(batch, rows.iter().map(|(index, _)| *index)).over(batch),
                stamp,
                &marks,
            )?
        };
        Ok(shaped.map(|shaped| {
            let deletes = (0..shaped.accepted.len()).filter(|row| rows[shaped.accepted[*row] as usize].1).collect();
            (map_to_whole_batch(shaped, |index| rows[index].0, rejects), deletes)
        }))
    }

    /// `deletes` marks the records that delete their keys, or is empty.
    fn derive_and_shape(&self, batch: &RawBatch<'_>, stamp: &Stamp<'_>, deletes: &[bool]) -> Result<Option<Shaped>> {
        let Some(derivation) = &self.derivation else { return self.shape(batch, stamp, deletes) };
        if batch.rows.is_empty() {
            return self.shape(&RawBatch { names: &[], ..*batch }, stamp, deletes);
        }
        let Some(Evaluation { rows, values, rejects }) = derivation.evaluate(batch, stamp)? else { return Ok(None) };
        let mut added = Vec::new();
        for formula in &*self.formulas {
            let (Some(name), Some(step)) = (&formula.name, derivation.step_of(formula)) else { continue };
            let column_type = derivation.type_of(formula).unwrap_or(ColumnType::Text);
            added.push((name.as_str(), ColumnView::new(&values[step], column_type)?));
        }
        let places = locate(batch.names, &self.names);
        let name_of =
            |column: usize| places[column].map_or(Some(&batch.names[column]), |place| self.remaining[place].as_ref());
        let derived = Amended::new(batch, rows.iter().copied(), name_of, &added);
        let deletes: Vec<bool> = rows.iter().map_while(|(index, _)| deletes.get(*index as usize).copied()).collect();
        let shaped = self.shape(&derived.over(batch), stamp, &deletes)?;
        Ok(shaped.map(|shaped| map_to_whole_batch(shaped, |index| rows[index].0, rejects)))
    }

    fn shape(&self, batch: &RawBatch<'_>, stamp: &Stamp<'_>, deletes: &[bool]) -> Result<Option<Shaped>> {
        let applied = self.binding.apply_with_deletes(batch, &stamp.file, deletes)?;
        Ok(if let Applied::Rows(shaped) = applied { Some(shaped) } else { None })
    }
}

/// Maps the outcome for a subset of a batch's records back to the whole batch, and adds `rejects`.
fn map_to_whole_batch(
    mut shaped: Shaped,
    index_in_whole: impl Fn(usize) -> u32,
    rejects: Vec<landfall_core::Reject>,
) -> Shaped {
    shaped.accepted.iter_mut().for_each(|index| *index = index_in_whole(*index as usize));
    shaped.rejects.extend(rejects);
    shaped.rejects.sort_by_key(|reject| reject.row);
    shaped
}

//! Leaves out columns with neither a heading nor values, such as a spreadsheet or a delimiter at the end of each line
//! makes.

use landfall_core::{Cell, RawBatch};

pub(super) struct Spare {
    /// This list tells whether each field is spare.
    is_spare: Vec<bool>,
    pub(super) other_names: Vec<String>,
}

impl Spare {
    /// Returns `None` unless two other columns remain, because a lone value before a delimiter says too little of a
    /// header.
    pub(super) fn of(names: &[String], is_spare: Vec<bool>) -> Option<Self> {
        let others = names.iter().zip(&is_spare).filter(|(_, is_spare)| !**is_spare).map(|(name, _)| name.clone());
        let other_names: Vec<String> = others.collect();
        (2..names.len()).contains(&other_names.len()).then_some(Self { is_spare, other_names })
    }

    /// Returns the batch without the spare columns. They were judged by the first rows only, so a batch with a value in
    /// one keeps them.
    pub(super) fn leave_out<'a>(&'a self, batch: &RawBatch<'a>, cells: &'a mut Vec<Cell>) -> RawBatch<'a> {
        let all = || batch.cells.chunks(self.is_spare.len()).flat_map(|row| row.iter().zip(&self.is_spare));
        let spare_columns = (0..self.is_spare.len()).filter(|column| self.is_spare[*column]);
        cells.clear();
        if spare_columns.flat_map(|column| batch.column(column)).all(Cell::is_empty) {
            all().filter(|(_, is_spare)| !**is_spare).for_each(|(cell, _)| cells.push(*cell));
            return RawBatch { names: &self.other_names, cells, ..*batch };
        }
        cells.extend(all().map(|(cell, is_spare)| if *is_spare && cell.is_empty() { Cell::NULL } else { *cell }));
        RawBatch { cells, ..*batch }
    }
}

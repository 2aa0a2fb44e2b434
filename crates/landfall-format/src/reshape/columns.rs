//! Finds the columns that `fill_down` and `unpivot` name, and tells which of their cells are empty.

use std::borrow::Cow;

use landfall_core::{Cell, CellKind, RawBatch};

use super::are_alike;

/// Returns the heading at `place`. One that is blank, as the corner of a report often is, is named after its place.
pub(super) fn heading(names: &[String], place: usize) -> Cow<'_, str> {
    match names[place].trim() {
        "" => format!("column_{}", place + 1).into(),
        name => name.into(),
    }
}

/// Returns the places of the names that `wanted` means. Signs count where they tell two apart, as in `Margin %`.
pub(super) fn places(names: &[String], wanted: &str) -> Vec<usize> {
    fn signs(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|sign| !sign.is_alphanumeric() && !" _-.".contains(*sign))
    }
    let mut alike: Vec<usize> = (0..names.len()).filter(|place| are_alike(wanted, &heading(names, *place))).collect();
    let has_its_signs = |place: &usize| signs(&names[*place]).eq(signs(wanted));
    if alike.iter().any(has_its_signs) {
        alike.retain(has_its_signs);
    }
    alike
}

pub(super) fn has_value(batch: &RawBatch<'_>, cell: Cell) -> bool {
    cell.kind() != CellKind::Null && !batch.bytes(cell).trim_ascii().is_empty()
}

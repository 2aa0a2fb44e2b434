//! Recognises headers of two rows, which have groups above the names or units below them.

use super::{
    Columns, Row,
    value::{is_null, is_typed, is_word, year},
    words,
};

/// Tells whether `rows[index]` names groups of columns, whose own names are in the row right below it.
pub(crate) fn is_group_row(rows: &[Row<'_>], index: usize) -> bool {
    let Some([groups, names, records @ ..]) = rows.get(index..) else { return false };
    if names.follows_gap || !names.could_be_headings() || records.is_empty() || groups.lead().1.starts_with(b"#") {
        return false;
    }
    let is_group =
        |value: &[u8]| !value.contains(&b':') && (is_word(value) || year(value).is_some()) && !words::is_phrase(value);
    if groups.is_damaged || groups.count() < 2 || !groups.filled().all(|(_, value)| is_group(value)) {
        return false;
    }
    // The row may be a header that comes again with one more column.
    if groups.filled().all(|(_, group)| names.filled().any(|(_, name)| name == group)) {
        return false;
    }
    let below = Columns::of_run(records);
    let heads = names.filled().filter(|(column, value)| !is_null(value) && below.is_typed(*column)).count();
    let spans = |column: usize| !names.value(column + 1).is_empty() && groups.value(column + 1).is_empty();
    // A heading that is merged downwards leaves the cell below it empty.
    let is_tall = |column: usize| names.value(column).is_empty() || names.value(column) == groups.value(column);
    let is_repeated = |(column, value): (usize, &[u8])| groups.value(column + 1) == value;
    let first = groups.lead().0;
    let wide = groups.filled().filter(|(column, _)| spans(*column)).count();
    if wide == 0 {
        return heads > 1 && groups.filled().any(is_repeated);
    }
    if groups.filled().all(|(column, _)| spans(column) || is_tall(column)) {
        return heads > 0 || wide > 1 || (is_tall(first) && below.is_key(first));
    }
    // Two values side by side are a detail of the export, such as `Shop,north`.
    heads > 1 && groups.count() > 2 && 2 * groups.count() > names.count()
}

/// Tells whether `rows[index]` gives the units of the numbers below it.
pub(crate) fn is_units_row(rows: &[Row<'_>], index: usize) -> bool {
    let Some([units, records @ ..]) = rows.get(index..) else { return false };
    let mut values = units.filled().filter(|(_, value)| !is_null(value)).peekable();
    if values.peek().is_none() || !values.clone().all(|(_, value)| !is_typed(value) && words::is_unit(value)) {
        return false;
    }
    let below = Columns::of_run(records);
    !units.follows_gap && below.width != 1 && values.all(|(column, _)| below.is_typed(column))
}

/// Repeats each heading of `upper` over the empty cells to its right, as far as `lower` has names below them.
pub(crate) fn spread<T: AsRef<str> + Clone>(upper: &mut [T], lower: &[T]) {
    let is_named = |column: usize| lower.get(column).is_some_and(|name| !name.as_ref().is_empty());
    for column in (1..upper.len()).filter(|column| is_named(column - 1) && is_named(*column)) {
        if upper[column].as_ref().is_empty() {
            upper[column] = upper[column - 1].clone();
        }
    }
}

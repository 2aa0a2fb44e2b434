//! Every allowance that the generator and the oracle make.
//!
//! Some files are byte for byte what another exporter would write for other records, and to ask about them would be to
//! ask about ordinary files. For those, one reading is the convention. Nothing else is excused.

use crate::{
    export::Record,
    table::{Column, Kind},
    value::{Meaning, Value},
};

/// The fewest rows whose sum proves a total, in a feed that has shown none.
pub const PROOF_ROWS: usize = 3;

/// Text above text is a header. So a table without a header has a column of this kind, filled in its first record.
pub fn shows_that_a_row_is_data(kind: Kind) -> bool {
    matches!(kind, Kind::Serial | Kind::Date)
}

/// A line without values is a blank line, so each record has a value.
pub fn is_record(values: &[Value]) -> bool {
    values.iter().any(|value| value.meaning != Meaning::Null)
}

/// Any line is a record of a table with one column. So such a table has no title, total, footer or second header.
pub fn can_have_other_lines(columns: &[Column]) -> bool {
    columns.len() > 1
}

/// `Account,1234` above two columns is their header, unless a gap follows it and the types below show the real one.
pub fn can_have_details(columns: &[Column], has_gap: bool) -> bool {
    columns.len() > 2 || has_gap && columns.iter().any(|column| column.kind.is_typed())
}

/// Words right below a header, and above three or more columns that look typed, are its second row even if they repeat it. So an
/// export that is only its header does not run straight into a copy of it there.
pub fn can_repeat_header_at_once(columns: &[Column]) -> bool {
    columns.len() < 3
}

/// Lines that are each a whole record are not one value unless the file shows that it quotes. With one column every
/// line is whole, so a value spans lines there only if the other values are quoted too.
pub fn can_span_lines(width: usize, quotes_all_text: bool) -> bool {
    width > 1 || quotes_all_text
}

/// Spaces around a value that is not in quotes are padding.
pub fn allow_trimming(value: &mut Value) {
    if value.text.starts_with(' ') || value.text.ends_with(' ') {
        value.other_reading = Some(value.text.trim_matches(' ').to_owned());
    }
}

/// A value that an exporter without quoting writes as `"Heroes"` is a quoted value. So is one in a dump of a single
/// record without nulls.
pub fn allow_unquoting(value: &mut Value) {
    let inner = value.text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    if let Some(inner) = inner.filter(|inner| !inner.contains('"')) {
        value.other_reading = Some(inner.to_owned());
    }
}

/// In quoted text, `\\` is two backslashes unless the file also has an escaped quote.
pub fn allow_doubled_backslashes(value: &mut Value) {
    if value.text.contains('\\') {
        value.other_reading = Some(value.text.replace('\\', r"\\"));
    }
}

/// A code such as `10115` or `2.10` is a number, as long as no two codes of its column become one.
pub fn is_spelled_as_number(code: &str) -> bool {
    let whole = code.split('.').next().unwrap_or_default();
    code.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') && (whole == "0" || !whole.starts_with('0'))
}

/// A title or a footer among the records may land as one if it has their width, and its words stand in a column that
/// has not shown a type. So may a total without proof, if it leaves no field empty.
pub fn could_be_record(fields: usize, width: usize, stands_in_typed_column: bool) -> bool {
    fields == width && !stands_in_typed_column
}

/// A record with a label such as `Total` is a total if its numbers happen to be the sums of the rows right above it.
pub fn is_total_by_chance(record: &Record, above: &[Record], summed: &[usize], least_rows: usize) -> bool {
    let filled: Vec<_> = summed.iter().filter(|column| record.values[**column].units().is_some()).collect();
    let mut sums = vec![0; filled.len()];
    let adds_up = |(index, earlier): (usize, &Record)| {
        for (sum, column) in sums.iter_mut().zip(&filled) {
            *sum += earlier.values[**column].units().unwrap_or(0);
        }
        let mut pairs = sums.iter().zip(&filled);
        index + 1 >= least_rows && pairs.all(|(sum, column)| record.values[**column].units() == Some(*sum))
    };
    !filled.is_empty() && above.iter().rev().enumerate().any(adds_up)
}

/// What tells whether a document's records are its rows.
pub struct Outline {
    pub is_xml: bool,
    pub records: usize,
    /// It is a thing in its own right, as an order with its lines is.
    pub is_entity: bool,
    pub has_values_around: bool,
    /// Its records have lists of their own, and its name does not say that each line is a record.
    pub has_inner_lists: bool,
}

/// An order with its lines is also one record that holds a list. XML does not mark lists, so with one record or none
/// the same goes for any envelope. And a lone record that holds a list is also an envelope. Until the feed has shown
/// its records, any of these readings will do, provided that every value is in the rows.
pub fn may_be_one_record(outline: &Outline) -> bool {
    outline.is_entity
        || outline.records <= 1 && (outline.is_xml && outline.has_values_around || outline.has_inner_lists)
}

//! Keeps the values that a source leaves out or replaces out of its rejects and its messages.
//!
//! A value can stand in a record's text more than once, or in a spelling that only its format knows. So nothing is cut
//! out of that text. A masked record is written afresh, as a JSON object, from the cells that go to the table anyway.
//! A record that has no cells keeps no text.
//!
//! A sink sees only what goes to the table, so its reasons need no masking.

use crate::names::loose;
use std::collections::{HashMap, HashSet};

use landfall_core::{Cell, CellKind, RawBatch, Reject, RejectCode, excerpt, values::write_json_string};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Binding, convert::write_cell_as_json, names::locate};

const MASKED: &str = "***";
const MASKED_IN_QUOTES: &str = "\"***\"";
/// A quoted text after these words is a setting that the message recommends, so it is not masked.
const BEFORE_SETTINGS: [&str; 3] = [" = ", "such as ", "may be "];
/// This replaces the XML parser's reasons, which quote whatever looked like a tag or an entity.
const INVALID_XML: &str = "the record cannot be read as XML; with reject_text = \"full\", its reject says why";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum RejectText {
    #[default]
    Masked,
    Full,
}

/// Which of one file's columns may be shown.
#[derive(Debug)]
pub(super) struct Mask {
    names: Vec<String>,
    is_shown: Vec<bool>,
    /// The mask hides nothing, and only has records written as JSON.
    is_open: bool,
}

impl Mask {
    /// Makes the mask for a file with these `names`. The names of `binding` come in three runs: the file's names that
    /// no derived column hides, then `derived` derived columns, then any names that may appear later in the file.
    pub fn new(names: &[String], remaining: &[Option<String>], derived: usize, binding: &Binding) -> Self {
        let is_shown = |place: usize| binding.destinations[place].is_some() || binding.awaited.contains(&place);
        let mut bound = binding.names.iter().enumerate();
        let lands = |name: &Option<String>| name.is_some() && bound.next().is_some_and(|(place, _)| is_shown(place));
        let mut mask = Self { names: names.to_vec(), is_shown: remaining.iter().map(lands).collect(), is_open: false };
        for (place, name) in bound.skip(derived) {
            mask.names.push(name.clone());
            mask.is_shown.push(is_shown(place));
        }
        mask
    }

    /// Shows a column that does not land, and yet is no secret.
    pub fn show(&mut self, name: &str) {
        for (own, is_shown) in self.names.iter().zip(&mut self.is_shown) {
            *is_shown |= loose(own) == loose(name);
        }
    }

    pub fn shown_names(&self) -> Vec<String> {
        self.names.iter().zip(&self.is_shown).filter(|(_, is_shown)| **is_shown).map(|(name, _)| name.clone()).collect()
    }

    /// Hides nothing, for records that have no text in their file and so are best written as JSON.
    pub fn opened(mut self) -> Self {
        self.is_shown.fill(true);
        Self { is_open: true, ..self }
    }

    pub fn hides_any(&self) -> bool {
        self.is_shown.contains(&false)
    }
}

/// The text of a batch's records, as a reject may have it.
pub struct RecordTexts<'a> {
    batch: &'a RawBatch<'a>,
    /// Under a mask, this lists the batch's columns in the file's order, each with whether it is shown.
    columns: Option<Vec<(usize, bool)>>,
    is_open: bool,
}

impl<'a> RecordTexts<'a> {
    pub(super) fn new(batch: &'a RawBatch<'a>, mask: Option<&Mask>) -> Self {
        let columns = mask.map(|mask| {
            let mut places = Vec::from_iter(locate(batch.names, &mask.names).into_iter().zip(0..));
            places.sort_unstable();
            places.into_iter().map(|(place, column)| (column, place.is_some_and(|at| mask.is_shown[at]))).collect()
        });
        Self { batch, columns, is_open: mask.is_some_and(|mask| mask.is_open) }
    }

    /// Returns the text of the record `rows[index]`.
    pub fn get(&self, index: usize) -> String {
        if self.columns.is_some() { self.rewrite(index, None).0 } else { self.batch.record(index) }
    }

    /// Yields the name and the cell of each value of a record, and whether it is shown.
    fn cells(&self, index: usize) -> impl Iterator<Item = (&str, Cell, bool)> {
        let RawBatch { names, cells, .. } = self.batch;
        let columns = self.columns.iter().flatten();
        let all =
            columns.map(move |&(column, is_shown)| (&*names[column], cells[index * names.len() + column], is_shown));
        all.filter(|(_, cell, _)| cell.kind() != CellKind::Null)
    }

    /// Writes a masked record. `field` is the range of a value in the original record; its new range is returned too,
    /// if that value is shown.
    fn rewrite(&self, index: usize, field: Option<(usize, usize)>) -> (String, Option<(usize, usize)>) {
        let mut json = vec![b'{'];
        let mut new_field = None;
        for (name, cell, is_shown) in self.cells(index) {
            json.extend((json.len() > 1).then_some(b','));
            write_json_string(name, &mut json);
            json.push(b':');
            if !is_shown {
                json.extend_from_slice(MASKED_IN_QUOTES.as_bytes());
                continue;
            }
            let start = json.len();
            write_cell_as_json(cell.kind(), self.batch.bytes(cell), &mut json);
            if field.is_some() && self.batch.place_in_record(index, cell) == field {
                let quote = usize::from(json.get(start) == Some(&b'"'));
                new_field = Some((start + quote, json.len() - quote));
            }
        }
        json.push(b'}');
        (String::from_utf8_lossy(&json).into_owned(), new_field)
    }

    /// Masks the rejects that shaping made of the batch's rows, and adds the format's rejects without their text.
    pub(super) fn mask(&self, rejects: &mut Vec<Reject>) {
        // Several records can start on one line, so it takes the text too to tell which one a reject is.
        let lines: HashSet<u64> = rejects.iter().map(|reject| reject.row).collect();
        let rows = self.batch.rows.iter().zip(0..).filter(|(row, _)| lines.contains(&row.number));
        let indexes: HashMap<_, usize> = rows.map(|(row, at)| ((row.number, self.batch.record(at)), at)).collect();
        for reject in &mut *rejects {
            match indexes.get(&(reject.row, reject.record.clone())) {
                Some(index) => self.mask_row(*index, reject),
                None => *reject = without_text(reject),
            }
        }
        rejects.extend(self.batch.rejects.iter().map(if self.is_open { Reject::clone } else { without_text }));
        rejects.sort_by_key(|reject| reject.row);
    }

    fn mask_row(&self, index: usize, reject: &mut Reject) {
        (reject.record, reject.field) = self.rewrite(index, reject.field);
        // A reason quotes no value but the one at fault, and that of an assertion quotes only the config.
        if reject.field.is_some() || reject.code == RejectCode::AssertionFailed || self.is_open {
            return;
        }
        let shown = self.cells(index).filter(|(.., is_shown)| *is_shown);
        let shown = Vec::from_iter(shown.map(|(_, cell, _)| excerpt(self.batch.bytes(cell))));
        let mask_between = if reject.code == RejectCode::ExpressionFailed { mask_bare_values } else { str::to_owned };
        reject.reason = mask_quotes_but(&reject.reason, &shown, mask_between);
    }
}

/// Reduces the reject of a record that could not be split into columns to its place and its reason.
pub(super) fn without_text(reject: &Reject) -> Reject {
    let reason = if reject.code == RejectCode::InvalidXml { INVALID_XML.into() } else { mask_quotes(&reject.reason) };
    Reject { column_name: reject.column_name.clone(), ..Reject::new(reject.row, reject.code, reason, String::new()) }
}

/// Masks the pieces of a file that a message quotes, each of which is an [`excerpt`].
pub fn mask_quotes(message: &str) -> String {
    mask_quotes_but(message, &[], str::to_owned)
}

/// Masks every excerpt that is not in `shown`. The text between excerpts goes through `mask_between`.
fn mask_quotes_but(message: &str, shown: &[String], mask_between: fn(&str) -> String) -> String {
    let mut masked = String::new();
    let mut rest = message;
    while let Some(start) = rest.find('"') {
        let (before, quoted) = rest.split_at(start);
        let (quoted, after) = quoted.split_at(quoted_length(quoted));
        let is_setting = BEFORE_SETTINGS.iter().any(|words| before.ends_with(words));
        masked.push_str(&mask_between(before));
        masked.push_str(if is_setting || shown.iter().any(|text| text == quoted) { quoted } else { MASKED_IN_QUOTES });
        rest = after;
    }
    masked + &mask_between(rest)
}

/// Returns the length of the excerpt that `text` starts with. An excerpt that is never closed runs to the end.
fn quoted_length(text: &str) -> usize {
    let mut letters = text.char_indices().skip(1);
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' => drop(letters.next()),
            '"' => return text.len() - text[at + 1..].trim_start_matches('…').len(),
            _ => {}
        }
    }
    text.len()
}

/// Masks bare numbers and text in single quotes, which is how some functions of an expression report values.
fn mask_bare_values(text: &str) -> String {
    let unquoted = match (text.find('\''), text.rfind('\'')) {
        (Some(first), Some(last)) if first < last => format!("{}{MASKED}{}", &text[..first], &text[last + 1..]),
        _ => text.to_owned(),
    };
    let is_number = |word: &str| word.trim_start_matches(['-', '(']).starts_with(|first: char| first.is_ascii_digit());
    Vec::from_iter(unquoted.split(' ').map(|word| if is_number(word) { MASKED } else { word })).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_loses_its_excerpts_and_keeps_the_settings_that_it_recommends() {
        let long = excerpt("secret ".repeat(20).as_bytes());
        let message = format!(r#"{} and {long} differ; set mark = ",", or "open"#, excerpt(br#"a "secret" \"#));
        assert_eq!(mask_quotes(&message), r#""***" and "***" differ; set mark = ",", or "***""#);
    }
}

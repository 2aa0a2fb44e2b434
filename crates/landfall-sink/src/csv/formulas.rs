//! Text that a spreadsheet would run as a formula, whatever quotes it stands in.

use landfall_core::{
    Error, Result, TableSchema, excerpt,
    values::{ColumnView, Values},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Refusal;

/// What becomes of text that a spreadsheet would run as a formula.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Formulas {
    #[default]
    Reject,
    Escape,
    Keep,
}

/// Spreadsheets in East Asian locales take the full-width forms too.
const STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
const REMEDY: &str =
    "a spreadsheet would run it as a formula; to load it, set the sink's formulas = \"escape\" or \"keep\"";

#[inline]
pub fn is_formula(text: &str) -> bool {
    text.as_bytes().first().is_some_and(|first| !first.is_ascii_alphanumeric()) && has_formula_start(text)
}

fn has_formula_start(text: &str) -> bool {
    // An import can be set to trim the white space before it.
    let text = text.trim();
    match (text.strip_prefix(['+', '-']), text.strip_prefix(STARTS)) {
        (Some(unsigned), _) => !is_number_or_phone(unsigned),
        (None, Some(rest)) => !rest.is_empty(),
        (None, None) => false,
    }
}

/// Whether what follows a sign is figures and their punctuation, which can name no function and no other program.
fn is_number_or_phone(unsigned: &str) -> bool {
    let is_figure =
        |letter: char| letter.is_ascii_digit() || letter.is_whitespace() || ".,'’()-/%$€£¥".contains(letter);
    let rest = unsigned.trim_start_matches(is_figure).to_ascii_lowercase();
    if rest.len() == unsigned.len() {
        return ["", "inf", "infinity"].contains(&rest.as_str());
    }
    // An exponent, or a phone number's extension.
    let digits = ["ext.", "ext", "x", "e+", "e-", "e"].iter().find_map(|mark| rest.strip_prefix(mark));
    rest.is_empty() || digits.is_some_and(|digits| digits.trim_start().bytes().all(|byte| byte.is_ascii_digit()))
}

/// A header has no row to reject, so its file fails.
pub fn check_names(layout: &TableSchema) -> Result<()> {
    match layout.columns.iter().find(|column| is_formula(&column.name)) {
        Some(column) => {
            Err(Error::file(format!("a column is named {}, and {REMEDY}", excerpt(column.name.as_bytes()))))
        }
        None => Ok(()),
    }
}

/// Lists the rows that have a formula in a column of data, in order.
pub fn refusals(layout: &TableSchema, columns: &[ColumnView<'_>]) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    for (column, view) in layout.columns.iter().zip(columns) {
        let Values::Text(texts) = view.values else { continue };
        for (index, text) in texts.iter().enumerate() {
            if let Some(text) = text.filter(|text| is_formula(text)) {
                let reason = format!("the text is {}, and {REMEDY}", excerpt(text.as_bytes()));
                refusals.push(Refusal { index, column_name: Some(column.name.clone()), reason });
            }
        }
    }
    refusals.sort_by_key(|refusal| refusal.index);
    refusals.dedup_by_key(|refusal| refusal.index);
    refusals
}

/// Appends a reject's line of JSON so that no piece of it is a formula, if a spreadsheet cuts it at commas or
/// semicolons. The character that would start one becomes a JSON escape, so a reader of JSON gets the same text.
pub fn write_inert_json(json: &str, out: &mut Vec<u8>) {
    let mut starts_cell = false;
    for letter in json.chars() {
        // Outside a string a comma is followed by a key, so this is always inside one.
        if starts_cell && STARTS.contains(&letter) {
            out.extend_from_slice(format!("\\u{:04x}", u32::from(letter)).as_bytes());
        } else {
            out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
        }
        starts_cell = matches!(letter, ',' | ';') || starts_cell && (letter == '"' || letter.is_whitespace());
    }
}

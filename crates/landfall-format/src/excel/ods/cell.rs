//! Reads what the attributes of a cell of ods say.

use std::borrow::Cow;

use calamine::DataRef;
use landfall_core::{Error, Result};
use quick_xml::{escape::unescape, events::BytesStart};

use crate::excel::{
    digits,
    refusal::damaged,
    value::{self, Content, Value},
};

pub(super) struct CellTag {
    pub(super) repeats: u32,
    /// A merged cell covers this many more rows and columns.
    pub(super) rows_below: u32,
    pub(super) columns_beside: u32,
    /// A cell without content is empty.
    pub(super) content: Option<Content>,
    /// The cell's paragraphs are its value, since no attribute is.
    pub(super) is_in_paragraphs: bool,
}

impl CellTag {
    /// Appends the value to `text`, if an attribute has it.
    pub(super) fn read(tag: &BytesStart<'_>, is_childless: bool, text: &mut String) -> Result<Self> {
        let mut cell = Self { repeats: 1, rows_below: 0, columns_beside: 0, content: None, is_in_paragraphs: false };
        let start = text.len();
        let mut is_typed = false;
        let mut is_string = false;
        let mut is_error = false;
        let mut has_formula = false;
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(damaged)?;
            let written = &*attribute.value;
            let beyond = || written.parse::<u32>().unwrap_or(1).saturating_sub(1);
            match attribute.key.0 {
                name @ "table:number-columns-repeated" => cell.repeats = repeats(name, written)?,
                "table:number-rows-spanned" => cell.rows_below = beyond(),
                "table:number-columns-spanned" => cell.columns_beside = beyond(),
                "table:formula" => has_formula = true,
                "office:value-type" => {
                    is_typed = true;
                    is_string = written == "string";
                    is_error |= written == "error";
                }
                "calcext:value-type" => is_error |= written == "error",
                name if cell.content.is_none() => cell.content = write_value(name, written, text)?,
                _ => {}
            }
        }
        let is_text = cell.content.map_or(is_string, |content| content == Content::Text);
        if is_text {
            cell.is_in_paragraphs = cell.content.is_none() || is_error && text.len() == start;
            cell.content = Some(if is_error { Content::Error } else { Content::Text });
        } else if cell.content.is_none() && has_formula && !is_typed && is_childless {
            // A formula whose result is empty text has no value either, but it has a paragraph.
            cell.content = Some(Content::Uncalculated);
        }
        Ok(cell)
    }
}

/// Gives nothing if the attribute is not one that holds a value.
fn write_value(name: &str, written: &str, text: &mut String) -> Result<Option<Content>> {
    let mut write = |value: Value<'_>| value::write(value, text).map(Some).map_err(Error::file);
    let parsed = match name {
        "office:value" => match digits::beyond_double(written) {
            Some(digits) => return write(Value::Written(Content::Number, &digits)),
            None => DataRef::Float(written.parse().map_err(damaged)?),
        },
        "office:string-value" => return write(Value::Written(Content::Text, &unescaped(written)?)),
        "office:date-value" => DataRef::DateTimeIso(unescaped(written)?.into_owned()),
        "office:time-value" => DataRef::DurationIso(unescaped(written)?.into_owned()),
        "office:boolean-value" => DataRef::Bool(matches!(written, "true" | "TRUE")),
        _ => return Ok(None),
    };
    write(Value::Parsed(&parsed))
}

pub(super) fn unescaped(written: &str) -> Result<Cow<'_, str>> {
    unescape(written).map_err(damaged)
}

pub(super) fn repeats(name: &str, written: &str) -> Result<u32> {
    written.parse().ok().filter(|count| *count > 0).ok_or_else(|| damaged(format_args!("{name} is not a count")))
}

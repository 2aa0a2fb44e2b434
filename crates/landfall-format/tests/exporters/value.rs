//! A value as it is written and as it is meant, and whether a cell of a table has kept it.

use landfall_core::ColumnType;
use serde_json::Value as Json;

use crate::conventions;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Value {
    /// As the exporter spells it, before any quoting.
    pub text: String,
    pub meaning: Meaning,
    /// What [`conventions`] let it be read as besides.
    pub other_reading: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Meaning {
    #[default]
    Null,
    Text,
    /// Text that may look like a number.
    Code,
    Number {
        units: i64,
        scale: u32,
    },
    /// A date, a time or a truth value, in its standard spelling.
    Standard(String),
    /// A nested value, as the scalars within it.
    List(Vec<String>),
}

/// A value that has landed, in the standard spelling of its column's type.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub text: Option<&'a str>,
    pub column_type: ColumnType,
}

impl Value {
    pub fn new(text: impl Into<String>, meaning: Meaning) -> Self {
        Self { text: text.into(), meaning, other_reading: None }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(text, Meaning::Text)
    }

    pub fn integer(number: usize) -> Self {
        Self::new(number.to_string(), Meaning::Number { units: number as i64, scale: 0 })
    }

    pub fn list(items: Vec<String>) -> Self {
        Self::new(items.join(" "), Meaning::List(items))
    }

    pub fn units(&self) -> Option<i64> {
        if let Meaning::Number { units, .. } = self.meaning { Some(units) } else { None }
    }

    /// Text must be the same byte for byte, and any other type must have the same meaning.
    pub fn is_kept_by(&self, cell: Cell<'_>) -> bool {
        let Some(landed) = cell.text else { return self.meaning == Meaning::Null };
        let is_number =
            matches!(cell.column_type, ColumnType::Integer | ColumnType::Decimal { .. } | ColumnType::Float);
        match &self.meaning {
            Meaning::List(items) => scalars(landed) == *items,
            _ if cell.column_type == ColumnType::Json => matches!(&scalars(landed)[..], [one] if self.is_spelled(one)),
            _ if cell.column_type == ColumnType::Text => self.is_written(landed),
            Meaning::Null => false,
            Meaning::Text => landed == self.text,
            Meaning::Code => {
                is_number && conventions::is_spelled_as_number(&self.text) && shortest(landed) == shortest(&self.text)
            }
            Meaning::Number { units, scale } => is_number && shortest(landed) == shortest(&plain(*units, *scale)),
            Meaning::Standard(standard) => landed == standard || landed.strip_suffix("T00:00:00") == Some(standard),
        }
    }

    /// Whether all of it is among the scalars of some nested values.
    pub fn is_among(&self, scalars: &[String]) -> bool {
        match &self.meaning {
            Meaning::List(items) => items.iter().all(|item| scalars.contains(item)),
            _ => scalars.iter().any(|scalar| self.is_spelled(scalar)),
        }
    }

    fn is_written(&self, text: &str) -> bool {
        text == self.text || self.other_reading.as_deref() == Some(text)
    }

    /// The oracle's own JSON parser drops the zeros at the end of a number.
    fn is_spelled(&self, scalar: &str) -> bool {
        self.is_written(scalar) || self.units().is_some() && shortest(scalar) == shortest(&self.text)
    }
}

/// A number with a point before its last `scale` digits.
pub fn plain(units: i64, scale: u32) -> String {
    let sign = if units < 0 { "-" } else { "" };
    let whole = units.abs() / 10_i64.pow(scale);
    let fraction = units.abs() % 10_i64.pow(scale);
    if scale == 0 { format!("{sign}{whole}") } else { format!("{sign}{whole}.{fraction:00$}", scale as usize) }
}

/// A plain number without the zeros at the end of its fraction.
pub fn shortest(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

/// The scalars of a JSON text, in order. Any other text is one scalar.
pub fn scalars(text: &str) -> Vec<String> {
    fn collect(json: Json, found: &mut Vec<String>) {
        match json {
            Json::Null => {}
            Json::String(text) => found.push(text),
            Json::Array(items) => items.into_iter().for_each(|item| collect(item, found)),
            Json::Object(members) => members.into_iter().for_each(|(_, member)| collect(member, found)),
            other => found.push(other.to_string()),
        }
    }
    let mut found = Vec::new();
    collect(serde_json::from_str(text).unwrap_or_else(|_| text.into()), &mut found);
    found
}

//! Reads the entries of a source's `columns`.

use landfall_core::{
    AuditColumn, ColumnType, Origin, Result,
    options::{AtKey, ConfigResult, Named, Text, TextList, UnderKey, invalid},
};
use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    convention::Convention,
    names::{NameStyle, RESCUED},
    parse::{Currency, Side, Strftime},
};

/// An entry of `columns`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct ColumnSettings {
    #[serde(rename = "type")]
    pub column_type: Option<ColumnType>,
    pub from: Option<TextList>,
    pub format: Option<String>,
    pub implied_decimals: Option<u8>,
    pub currency: Option<String>,
    pub negative: Option<Side>,
    #[serde(default)]
    pub required: bool,
    pub pattern: Option<Text>,
    pub expr: Option<Text>,
}

/// What the config, or the sample file, says about one column.
#[derive(Clone, Debug)]
pub(crate) struct Declared {
    /// The key is the `NAME` of `columns.NAME`, as written.
    pub key: String,
    /// The column gets this name in a new table.
    pub name: String,
    /// Without a declared type, the type is inferred.
    pub column_type: Option<ColumnType>,
    /// The origin says whether the config or the sample file gave the type. Without a type, it says which gave the
    /// entry.
    pub origin: Origin,
    /// The sample file shows this convention.
    pub convention: Option<Convention>,
    pub may_be_codes: bool,
    /// The column may have these names in files. The first that a file has is used.
    pub from: Vec<String>,
    pub format: Option<Strftime>,
    pub implied_decimals: u8,
    pub currency: DeclaredCurrency,
    /// The config may say which side's amounts are below zero.
    pub negative: Option<Side>,
    pub required: bool,
    pub pattern: Option<Pattern>,
}

/// The currencies that a column's amounts may name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeclaredCurrency {
    /// The column takes the one currency that its files show.
    Unset,
    Only(Currency),
    Any,
}

/// A regex that a whole value must match.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub written: String,
    pub anchored: Regex,
}

impl Declared {
    pub fn resolve_all(columns: Named<ColumnSettings>, style: NameStyle) -> ConfigResult<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for (key, settings) in columns.0 {
            let column = Self::resolve(key.clone(), settings, style).under(&key)?;
            if let Some(problem) = column.conflict(&all) {
                return Err(invalid(&key, problem));
            }
            all.push(column);
        }
        Ok(all)
    }

    /// Returns the name to look for first in a file.
    pub fn source(&self) -> &str {
        self.sources()[0].as_str()
    }

    /// Returns the names that the column may have in a file. There is at least one.
    pub fn sources(&self) -> &[String] {
        if self.from.is_empty() { std::slice::from_ref(&self.key) } else { &self.from }
    }

    fn resolve(key: String, settings: ColumnSettings, style: NameStyle) -> ConfigResult<Self> {
        use ColumnType::{Date, Decimal, Float, Integer, Time, Timestamp, TimestampTz};

        // The `from` of a derived column names its expression's input, and its values come under its own name.
        let from = if settings.expr.is_some() { None } else { settings.from };
        let format = settings.format.map(|format| match settings.column_type {
            Some(wanted @ (Date | Time | Timestamp | TimestampTz)) => Strftime::new(&format, wanted),
            _ => Err("this needs a type of date, time, timestamp or timestamptz beside it".to_owned()),
        });
        let implied_decimals = match (settings.implied_decimals, settings.column_type) {
            (None, _) => Ok(0),
            (Some(digits @ ..=ColumnType::DECIMAL_DIGITS_MAX), Some(Decimal { .. } | Float)) => Ok(digits),
            (Some(_), Some(Decimal { .. } | Float)) => Err("this can be 38 at most"),
            (Some(_), _) => Err("this needs a type of decimal(p,s) or float beside it"),
        };
        let is_number = matches!(settings.column_type, Some(Integer | Decimal { .. } | Float));
        for (key, is_set) in [("currency", settings.currency.is_some()), ("negative", settings.negative.is_some())] {
            if is_set && !is_number {
                return Err(invalid(key, "this needs a type of decimal(p,s), integer or float beside it"));
            }
        }
        let currency = match settings.currency.as_deref() {
            None => DeclaredCurrency::Unset,
            Some("any") => DeclaredCurrency::Any,
            Some(name) => DeclaredCurrency::Only(Currency::named(name.as_bytes()).ok_or_else(|| {
                invalid("currency", r#"this must be a sign such as "€", a code such as "EUR", or "any""#)
            })?),
        };
        if from.as_ref().is_some_and(|names| names.0.is_empty()) {
            return Err(invalid("from", "name at least one column, or remove the key"));
        }
        let pattern = settings.pattern.map(|Text(written)| Pattern::new(written));
        Ok(Self {
            // Giving a column a type must not rename it, whereas with `from` the name is the user's own choice.
            name: if from.is_some() { key.clone() } else { style.spell(&key) },
            key,
            column_type: settings.column_type,
            origin: Origin::Declared,
            convention: None,
            may_be_codes: false,
            from: from.unwrap_or_default().0,
            currency,
            negative: settings.negative,
            format: format.transpose().at("format")?,
            implied_decimals: implied_decimals.at("implied_decimals")?,
            required: settings.required,
            pattern: pattern.transpose().at("pattern")?,
        })
    }

    fn conflict(&self, earlier: &[Self]) -> Option<String> {
        let name = self.name.to_lowercase();
        if name.trim().is_empty() {
            return Some(format!("choose a name with a letter or a digit, and set from = {:?}", self.source()));
        }
        if name == RESCUED || AuditColumn::ALL.iter().any(|audit| audit.name() == name) {
            return Some("this is the name of an audit column; choose another, and set `from`".to_owned());
        }
        if let Some(other) = earlier.iter().find(|other| other.name.to_lowercase() == name) {
            return Some(format!("columns.{} has the same name in the table; rename one, and set `from`", other.key));
        }
        self.sources().iter().find_map(|source| {
            let other = earlier.iter().find(|other| other.sources().contains(source))?;
            Some(format!("columns.{} already takes {source:?}, and a file's column can fill only one", other.key))
        })
    }
}

impl Pattern {
    fn new(written: String) -> Result<Self, regex::Error> {
        // The pattern is first compiled as written, so that an error quotes the user's own text.
        Regex::new(&written)?;
        Ok(Self { anchored: Regex::new(&format!(r"\A(?:{written})\z"))?, written })
    }
}

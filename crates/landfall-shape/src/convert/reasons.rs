//! Why a row was rejected, and the key that would help.

use chrono::MappedLocalTime;
use landfall_core::{CellKind, ColumnType, Origin, excerpt};

use super::Converter;
use crate::{
    convention::{Convention, Question},
    declared::{Declared, Pattern},
    options::OnMismatch,
    parse::{Marks, Moment, Number, Rigor},
    typing::Standing,
};

pub(super) fn missing(declared: &Declared) -> String {
    format!("there is no value, and columns.{}.required is set", declared.key)
}

pub(super) fn unmatched(text: &[u8], declared: &Declared, pattern: &Pattern) -> String {
    format!("{} does not match columns.{}.pattern, {}", excerpt(text), declared.key, pattern.written)
}

impl Converter {
    pub(super) fn mismatch(&self, kind: CellKind, text: &[u8]) -> String {
        let expected = match self.column_type {
            ColumnType::Integer => "an integer".to_owned(),
            ColumnType::Json => "valid json".to_owned(),
            ColumnType::Bytes => "bytes in base64".to_owned(),
            other => format!("a {other}"),
        };
        let source = match self.origin {
            Origin::Table => "the type of the table's column",
            Origin::Declared => "the declared type",
            Origin::Sample => "the type in the sample file",
            _ if self.rules.standing == Standing::Open => "the type inferred from this load",
            _ => "the type inferred from earlier files",
        };
        if let Some(doubt) = self.doubt(kind, text) {
            return format!("{} cannot be read for sure as {expected}, {source}; {doubt}", excerpt(text));
        }
        let remedy = self.specific_remedy(kind, text).unwrap_or_else(|| {
            format!("if it stands for no value, add it to null_values; to keep it, {}", self.change_to("text"))
        });
        let is_kept_from_widening = self.on_mismatch == OnMismatch::Widen && !self.rules.widens_to_text;
        let aside = if is_kept_from_widening { " (on_mismatch never widens what a person chose or made)" } else { "" };
        format!("{} is not {expected}, {source}{aside}; {remedy}", excerpt(text))
    }

    /// Why a value that has two meanings was given neither.
    fn doubt(&self, kind: CellKind, text: &[u8]) -> Option<String> {
        let question = Question::of(self.column_type)?;
        let meanings = match question {
            Question::Marks if !self.is_number_in_file(kind) && self.is_unclear_number(text) => {
                "its mark could be the decimal one or group thousands"
            }
            Question::Order if self.format().is_none() && self.is_unclear_date(text) => "either part could be the day",
            _ => return None,
        };
        let history = match self.learnt {
            Some(learnt) => format!("this file does not keep to {} as the others have", learnt.in_words()),
            None => "the column's other values do not settle it".to_owned(),
        };
        Some(format!("{meanings}, and {history}; set {}", question.settings()))
    }

    /// For a value that only the convention `needed` can read.
    fn switch_to(&self, needed: Convention) -> String {
        match self.learnt.filter(|learnt| *learnt == needed.other() && self.notation().allows(needed)) {
            Some(learnt) => {
                format!(
                    "the column has had {} so far; if that has changed, set {}",
                    learnt.in_words(),
                    needed.setting()
                )
            }
            None => format!("set {}", needed.setting()),
        }
    }

    fn specific_remedy(&self, kind: CellKind, text: &[u8]) -> Option<String> {
        match self.column_type {
            _ if kind == CellKind::Nested => Some(format!("to keep nested values, {}", self.change_to("text"))),
            _ if self.own == Some(ColumnType::Bytes) => {
                Some(format!("the file holds bytes, shown here in base64; to keep them so, {}", self.change_to("text")))
            }
            _ if kind == CellKind::Untyped && self.is_temporal_in_file() => Some(format!(
                "it is finer than a microsecond or out of range, and values are never rounded; to keep it, {}",
                self.change_to("text")
            )),
            ColumnType::Integer | ColumnType::Decimal { .. } | ColumnType::Float => self.number_remedy(kind, text),
            ColumnType::Boolean => Some("add it to true_values, false_values or null_values".to_owned()),
            ColumnType::Date | ColumnType::Timestamp | ColumnType::TimestampTz => self.moment_remedy(text),
            ColumnType::Time => self.format_remedy(text),
            ColumnType::Json if text.len() > 2 * self.notation().nesting_max && matches!(text[0], b'{' | b'[') => {
                Some(format!("if it nests deeply, raise limits.nesting; otherwise {}", self.change_to("text")))
            }
            ColumnType::Text | ColumnType::Json | ColumnType::Bytes => None,
        }
    }

    fn number_remedy(&self, kind: CellKind, text: &[u8]) -> Option<String> {
        if self.number(kind, text).is_some() {
            let change = match (self.column_type, self.rigor) {
                (ColumnType::Float, _) if self.origin == Origin::Table => {
                    format!("set columns.{}.type = \"float\" to take the nearest", self.key())
                }
                (ColumnType::Float, Rigor::Strict) => format!("{} to take the nearest", self.declare_as_is()),
                (_, Rigor::Strict) if self.origin != Origin::Sample => self.change_to("text"),
                _ if self.origin == Origin::Table => "widen the column in the table".to_owned(),
                _ => format!("set columns.{}.type to a wider decimal or to text", self.key()),
            };
            return Some(format!("it does not fit, and values are never rounded; {change}"));
        }
        let chosen = self.choices.marks.convention;
        if Number::parse(text, self.notation().marks(chosen), Rigor::Lenient).is_some() {
            let (as_text, as_number) = (self.change_to("text"), self.declare_as_is());
            return Some(format!("to keep it as written, {as_text}; to read it as a number, {as_number}"));
        }
        let parse = |convention| {
            let marks = Marks { thousands: Marks::USUAL_THOUSANDS, ..self.notation().marks(convention) };
            Number::parse(text, marks, self.rigor)
        };
        match parse(chosen) {
            Some(number) => Some(format!("set thousands_mark = \"{}\"", number.grouping?)),
            None => parse(chosen.other()).map(|_| self.switch_to(chosen.other())),
        }
    }

    fn moment_remedy(&self, text: &[u8]) -> Option<String> {
        let Some(moment) = self.moment(text) else {
            let other = self.choices.order.convention.other();
            let is_in_other_order = self.format().is_none() && Moment::parse(text, Some(other)).is_some();
            return is_in_other_order.then(|| self.switch_to(other)).or_else(|| self.format_remedy(text));
        };
        if self.column_type == ColumnType::TimestampTz {
            return self.zone_remedy(moment);
        }
        Some(match moment.offset_seconds {
            Some(_) => format!("its zone would be lost; to keep it, {}", self.change_to("text")),
            None => format!("its time would be lost; to keep it, {}", self.change_to("timestamp")),
        })
    }

    fn zone_remedy(&self, moment: Moment) -> Option<String> {
        let zone = self.notation().timezone;
        if !self.assumes_timezone() {
            return Some("it has no zone; set `timezone` to the one that such times are in".to_owned());
        }
        let event = match moment.in_zone(zone) {
            MappedLocalTime::Ambiguous(..) => "show that time twice",
            MappedLocalTime::None => "skip that time",
            MappedLocalTime::Single(_) => return None,
        };
        Some(format!("the clocks of {zone} {event}; check `timezone`, or have the file give an offset"))
    }

    fn format_remedy(&self, text: &[u8]) -> Option<String> {
        let key = self.key();
        if let Some(format) = self.format() {
            return Some(format!("it is no real value in columns.{key}.format, {:?}", format.written));
        }
        text.iter().any(u8::is_ascii_digit).then(|| {
            format!("if it is one in another spelling, set columns.{key}.type and columns.{key}.format to suit it")
        })
    }

    fn change_to(&self, column_type: &str) -> String {
        match self.origin {
            Origin::Table => format!("alter the table's column to {column_type}"),
            _ => format!("set columns.{}.type = \"{column_type}\"", self.key()),
        }
    }

    fn declare_as_is(&self) -> String {
        self.change_to(&self.column_type.to_string())
    }

    fn key(&self) -> &str {
        self.declared.as_ref().map_or(&self.name, |entry| &entry.key)
    }
}

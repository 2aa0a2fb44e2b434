//! The general reading of one value that is not null, with all that the config says about its column.

use landfall_core::{CellKind, ColumnType, Origin};

use super::Converter;
use crate::{
    convention::{Choice, Question},
    parse::{Marks, Moment, Number, Rigor, Strftime, has_mark, time_of_day},
};

impl Converter {
    pub(super) fn number<'a>(&self, kind: CellKind, text: &'a [u8]) -> Option<Number<'a>> {
        let number = if self.is_number_in_file(kind) {
            Number::parse(text, Marks::JSON, Rigor::Lenient)?
        } else {
            let marks = self.notation().marks(self.choices.marks.convention);
            Number::parse(text, marks, self.rigor).filter(|_| !self.is_unclear_number(text))?
        };
        Some(number.with_implied_decimals(self.declared.as_ref().map_or(0, |entry| entry.implied_decimals)))
    }

    /// What the format calls a number is one, and is spelled as in JSON.
    pub(super) fn is_number_in_file(&self, kind: CellKind) -> bool {
        kind == CellKind::Number || self.own.and_then(Question::of) == Some(Question::Marks)
    }

    /// Whether `text` is two different numbers, and nothing says for sure which.
    pub(super) fn is_unclear_number(&self, text: &[u8]) -> bool {
        let parses = |convention| Number::parse(text, self.notation().marks(convention), Rigor::Lenient).is_some();
        !self.choices.marks.is_sure && has_mark(text) && Question::Marks.answers().into_iter().all(parses)
    }

    /// The same, for dates.
    pub(super) fn is_unclear_date(&self, text: &[u8]) -> bool {
        let Choice { convention, is_sure } = self.choices.order;
        let parse = |order| Moment::parse(text, Some(order));
        !is_sure && parse(convention).zip(parse(convention.other())).is_some_and(|(one, other)| one != other)
    }

    pub(super) fn float(&self, kind: CellKind, text: &[u8]) -> Option<f64> {
        match self.number(kind, text) {
            Some(number) => self.to_float(number),
            // What is left for the standard parser, with no digits, is `NaN` and the infinities.
            None if self.chose_float() && !text.iter().any(u8::is_ascii_digit) => {
                str::from_utf8(text).ok()?.parse().ok()
            }
            None => None,
        }
    }

    pub(super) fn to_float(&self, number: Number<'_>) -> Option<f64> {
        let is_declared = || self.declared.as_ref().is_some_and(|entry| entry.column_type == Some(ColumnType::Float));
        if !self.chose_float() {
            number.to_exact_float()
        } else if self.origin == Origin::Table && self.own != Some(ColumnType::Float) && !is_declared() {
            // Whoever made the table has not seen this file's digits.
            number.to_unrounded_float()
        } else {
            number.to_float()
        }
    }

    /// Whoever chose float, for the column or in the file, chose its precision. Inference has no such licence.
    fn chose_float(&self) -> bool {
        self.rigor == Rigor::Lenient || self.own == Some(ColumnType::Float)
    }

    pub(super) fn boolean(&self, kind: CellKind, text: &[u8]) -> Option<bool> {
        if kind == CellKind::Boolean { Some(text == b"true") } else { self.notation().boolean(text) }
    }

    pub(super) fn moment(&self, text: &[u8]) -> Option<Moment> {
        match self.format() {
            Some(format) => format.moment(text, self.column_type == ColumnType::TimestampTz),
            None => Moment::parse(text, Some(self.choices.order.convention)).filter(|_| !self.is_unclear_date(text)),
        }
    }

    pub(super) fn instant(&self, text: &[u8]) -> Option<i64> {
        let moment = self.moment(text)?;
        if self.assumes_timezone() { moment.to_instant_in(self.notation().timezone) } else { moment.to_instant() }
    }

    pub(super) fn time(&self, text: &[u8]) -> Option<i64> {
        match self.format() {
            Some(format) => format.time_of_day(text),
            None => time_of_day(text, self.rigor),
        }
    }

    /// With neither the type nor the zone chosen by a person, taking a local time for UTC would be a guess.
    pub(super) fn assumes_timezone(&self) -> bool {
        self.rigor == Rigor::Lenient || self.notation().timezone_is_set
    }

    /// It is for files that spell their dates out.
    pub(super) fn format(&self) -> Option<&Strftime> {
        self.declared.as_ref()?.format.as_ref().filter(|_| !self.is_temporal_in_file())
    }

    pub(super) fn is_temporal_in_file(&self) -> bool {
        matches!(self.own, Some(ColumnType::Date | ColumnType::Time | ColumnType::Timestamp | ColumnType::TimestampTz))
    }
}

//! The general reading of one value that is not null, with all that the config says about its column.

use landfall_core::{CellKind, ColumnType, Origin};

use super::Converter;
use crate::{
    convention::{Choice, Convention, Question},
    declared::DeclaredCurrency,
    evidence::Forms,
    parse::{Amount, Currency, Field, Marks, Moment, Number, Rigor, Side, Strftime, has_mark, plain, time_of_day},
};

impl Converter {
    pub(super) fn number<'a>(&self, kind: CellKind, text: &'a [u8]) -> Option<Number<'a>> {
        let number = if self.is_number_in_file(kind) {
            Number::parse(text, Marks::JSON, Rigor::Lenient)?
        } else {
            let (number, currency) =
                self.amount(text, self.notation().marks(self.choices.marks.convention), self.rigor)?;
            let is_refused = currency.is_some_and(|currency| !self.takes(currency))
                || self.is_unclear_number(text)
                || self.could_be_another_code(text);
            (!is_refused).then_some(number)?
        };
        Some(self.scaled(number))
    }

    pub(super) fn scaled<'a>(&self, number: Number<'a>) -> Number<'a> {
        number.with_implied_decimals(self.declared.as_ref().map_or(0, |entry| entry.implied_decimals))
    }

    /// The number that `text` spells with these marks, and the currency that it names.
    pub(super) fn amount<'a>(
        &self,
        text: &'a [u8],
        marks: Marks,
        rigor: Rigor,
    ) -> Option<(Number<'a>, Option<Currency>)> {
        if let Some(number) = Number::parse(text, marks, rigor) {
            return Some((number, None));
        }
        let amount = if rigor == Rigor::Lenient { Amount::split(text)? } else { return None };
        if self.negative.is_none() && amount.side() == Some(Side::Credit) && self.rigor == Rigor::Lenient {
            return None;
        }
        Some((amount.number(marks, self.negative.unwrap_or_default())?, amount.currency))
    }

    /// Whether `text` is a credit, and nothing says which sign those have.
    pub(super) fn is_unclear_credit(&self, text: &[u8]) -> bool {
        let marks = self.notation().marks(self.choices.marks.convention);
        let is_credit =
            |amount: Amount<'_>| amount.side() == Some(Side::Credit) && amount.number(marks, Side::Debit).is_some();
        self.negative.is_none() && self.rigor == Rigor::Lenient && Amount::split(text).is_some_and(is_credit)
    }

    /// With no currency set or learnt, the file has shown several.
    pub(super) fn takes(&self, currency: Currency) -> bool {
        self.currency == DeclaredCurrency::Any || self.currency == DeclaredCurrency::Only(currency)
    }

    /// Whether `text` is like `1.10`, in a column whose `1.1` may be a code.
    pub(super) fn could_be_another_code(&self, text: &[u8]) -> bool {
        let parts = || plain::short_number(Field::new(text, text.len()), b'.');
        self.may_be_codes && parts().is_some_and(|parts| Forms::of(text, parts.scale) == Forms::PADDED_PAIR)
    }

    pub(super) fn integer(&self, number: Number<'_>) -> Option<i64> {
        self.decimal(number, 19, 0)?.try_into().ok()
    }

    /// Whoever chose the type did not mean the noise of a float by it. A file's own decimals have no such noise.
    pub(super) fn decimal(&self, number: Number<'_>, precision: u8, scale: u8) -> Option<i128> {
        let may_have_noise = self.rigor == Rigor::Lenient && !matches!(self.own, Some(ColumnType::Decimal { .. }));
        match number.to_decimal(precision, scale) {
            None if may_have_noise => number.to_decimal_without_noise(precision, scale),
            exact => exact,
        }
    }

    /// What the format calls a number is one, and is spelled as in JSON.
    pub(super) fn is_number_in_file(&self, kind: CellKind) -> bool {
        kind == CellKind::Number || self.own.and_then(Question::of) == Some(Question::Marks)
    }

    /// Whether `text` is two different numbers, and nothing says for sure which.
    pub(super) fn is_unclear_number(&self, text: &[u8]) -> bool {
        let grouping =
            |convention| Some(self.amount(text, self.notation().marks(convention), Rigor::Lenient)?.0.grouping);
        !self.choices.marks.is_sure
            && has_mark(text)
            && grouping(Convention::DecimalPoint)
                .is_some_and(|point| grouping(Convention::DecimalComma).is_some_and(|comma| point != comma))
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

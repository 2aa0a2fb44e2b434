//! The general reader parses one non-null value, and applies all that the config says about its column.

use landfall_core::{CellKind, ColumnType, Origin};

use super::Converter;
use crate::{
    convention::{Choice, Convention, Question},
    declared::DeclaredCurrency,
    evidence::Forms,
    parse::{Amount, Currency, Field, Marks, Moment, Number, Side, Strftime, Strictness, has_mark, plain, time_of_day},
};

impl Converter {
    pub(super) fn number<'a>(&self, kind: CellKind, text: &'a [u8]) -> Option<Number<'a>> {
        let number = if self.is_number_in_file(kind) {
            Number::parse(text, Marks::JSON, Strictness::Lenient)?
        } else {
            let (number, currency) =
                self.amount(text, self.notation().marks(self.choices.marks.convention), self.strictness)?;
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

    /// Parses `text` with these marks into a number and the currency that it names.
    pub(super) fn amount<'a>(
        &self,
        text: &'a [u8],
        marks: Marks,
        strictness: Strictness,
    ) -> Option<(Number<'a>, Option<Currency>)> {
        if let Some(number) = Number::parse(text, marks, strictness) {
            return Some((number, None));
        }
        let amount = if strictness == Strictness::Lenient { Amount::split(text)? } else { return None };
        if self.negative.is_none() && amount.side() == Some(Side::Credit) && self.strictness == Strictness::Lenient {
            return None;
        }
        Some((amount.number(marks, self.negative.unwrap_or_default())?, amount.currency))
    }

    /// Tells whether `text` is a credit whose sign neither the config nor the file gives.
    pub(super) fn is_unclear_credit(&self, text: &[u8]) -> bool {
        let marks = self.notation().marks(self.choices.marks.convention);
        let is_credit =
            |amount: Amount<'_>| amount.side() == Some(Side::Credit) && amount.number(marks, Side::Debit).is_some();
        self.negative.is_none() && self.strictness == Strictness::Lenient && Amount::split(text).is_some_and(is_credit)
    }

    /// Tells whether the column accepts this currency. If none is set or learnt, the file has shown several, and none
    /// is accepted.
    pub(super) fn takes(&self, currency: Currency) -> bool {
        self.currency == DeclaredCurrency::Any || self.currency == DeclaredCurrency::Only(currency)
    }

    /// Tells whether `text` is like `1.10` in a column where `1.1` may be a different code.
    pub(super) fn could_be_another_code(&self, text: &[u8]) -> bool {
        let parts = || plain::short_number(Field::new(text, text.len()), b'.');
        self.may_be_codes && parts().is_some_and(|parts| Forms::of(text, parts.scale) == Forms::PADDED_PAIR)
    }

    pub(super) fn integer(&self, number: Number<'_>) -> Option<i64> {
        self.decimal(number, 19, 0)?.try_into().ok()
    }

    /// Converts a number to an unscaled decimal. A declared type drops the rounding noise of a float, unless the file's
    /// own type is a decimal, which has no such noise.
    pub(super) fn decimal(&self, number: Number<'_>, precision: u8, scale: u8) -> Option<i128> {
        let may_have_noise =
            self.strictness == Strictness::Lenient && !matches!(self.own_type, Some(ColumnType::Decimal { .. }));
        match number.to_decimal(precision, scale) {
            None if may_have_noise => number.to_decimal_without_noise(precision, scale),
            exact => exact,
        }
    }

    /// Tells whether the format types this value as a number. Such a value is spelled as in JSON.
    pub(super) fn is_number_in_file(&self, kind: CellKind) -> bool {
        kind == CellKind::Number || self.own_type.and_then(Question::of) == Some(Question::Marks)
    }

    /// Tells whether `text` could be two different numbers, and the decimal mark is not known for sure.
    pub(super) fn is_unclear_number(&self, text: &[u8]) -> bool {
        let grouping =
            |convention| Some(self.amount(text, self.notation().marks(convention), Strictness::Lenient)?.0.grouping);
        !self.choices.marks.is_sure
            && has_mark(text)
            && grouping(Convention::DecimalPoint)
                .is_some_and(|point| grouping(Convention::DecimalComma).is_some_and(|comma| point != comma))
    }

    /// Tells whether `text` could be two different dates, and their order is not known for sure.
    pub(super) fn is_unclear_date(&self, text: &[u8]) -> bool {
        let Choice { convention, is_sure } = self.choices.order;
        let parse = |order| Moment::parse(text, Some(order));
        !is_sure && parse(convention).zip(parse(convention.other())).is_some_and(|(one, other)| one != other)
    }

    pub(super) fn float(&self, kind: CellKind, text: &[u8]) -> Option<f64> {
        match self.number(kind, text) {
            Some(number) => self.to_float(number),
            // The only floats without digits are `NaN` and the infinities, which the standard parser reads.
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
        } else if self.origin == Origin::Table && self.own_type != Some(ColumnType::Float) && !is_declared() {
            // The table's author chose float without seeing this file, so none of its digits may be lost.
            number.to_unrounded_float()
        } else {
            number.to_float()
        }
    }

    /// Tells whether a person or the file chose the type float, and so accepted its precision. An inferred float must
    /// hold every value exactly.
    fn chose_float(&self) -> bool {
        self.strictness == Strictness::Lenient || self.own_type == Some(ColumnType::Float)
    }

    pub(super) fn boolean(&self, kind: CellKind, text: &[u8]) -> Option<bool> {
        if kind == CellKind::Boolean { Some(text == b"true") } else { self.notation().boolean(text) }
    }

    pub(super) fn moment(&self, text: &[u8]) -> Option<Moment> {
        match self.format() {
            Some(format) => format.moment(text, self.column_type == ColumnType::TimestampTz),
            None => {
                let moment = Moment::parse(text, Some(self.choices.order.convention))?;
                if self.is_unclear_date(text) { None } else { Some(moment) }
            }
        }
    }

    pub(super) fn instant(&self, text: &[u8]) -> Option<i64> {
        let moment = self.moment(text)?;
        if self.assumes_timezone() { moment.to_instant_in(self.notation().timezone) } else { moment.to_instant() }
    }

    pub(super) fn time(&self, text: &[u8]) -> Option<i64> {
        match self.format() {
            Some(format) => format.time_of_day(text),
            None => time_of_day(text, self.strictness),
        }
    }

    /// Tells whether a time without a zone may be read in the source's zone. Unless a person chose the type or the
    /// zone, that would be a guess.
    pub(super) fn assumes_timezone(&self) -> bool {
        self.strictness == Strictness::Lenient || self.notation().timezone_is_set
    }

    /// Returns the declared `format`. It does not apply where the file has date types of its own.
    pub(super) fn format(&self) -> Option<&Strftime> {
        if self.is_temporal_in_file() { None } else { self.declared.as_ref()?.format.as_ref() }
    }

    pub(super) fn is_temporal_in_file(&self) -> bool {
        matches!(
            self.own_type,
            Some(ColumnType::Date | ColumnType::Time | ColumnType::Timestamp | ColumnType::TimestampTz)
        )
    }
}

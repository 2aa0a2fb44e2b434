//! Tries one value in every way that it could be read.

use landfall_core::CellKind;

use super::{AMOUNT, DATE_LIKE, Evidence, Forms, LOCAL, NUMBER, NUMBER_LIKE, Readings, TIME, ZONED};
use crate::{
    convention::{Convention, Question},
    notation::Notation,
    parse::{
        Amount, Field, Marks, Moment, Number, Side, Strictness, has_mark, lookalike, may_be_value, plain, spelling,
        time_of_day,
    },
};

const ANY_NUMBER: Readings = NUMBER | NUMBER_LIKE | AMOUNT;

impl Evidence {
    /// Records a value's size and its clues about conventions. Returns the readings that it has under either
    /// convention.
    ///
    /// A spelling that only a declared type takes, such as `+1,5`, has no reading but still shows its convention.
    #[inline]
    pub(super) fn measure(&mut self, kind: CellKind, field: Field<'_>, notation: &Notation) -> Readings {
        let text = field.text();
        if let Some(plain::Parts { whole, whole_digits, scale, .. }) = plain::short_number(field, b'.') {
            if scale == 0 || kind == CellKind::Number {
                self.numbers.add_size(whole_digits, scale);
                self.fractions.add_other_number(scale > 0);
                return ANY_NUMBER;
            } else if scale == 3 && (1..=3).contains(&whole_digits) && notation.point_may_be_either {
                self.fractions.add(text, whole, scale);
                self.has_unround |= !text.ends_with(b"0");
                self.add_unclear_number(Convention::DecimalPoint, whole_digits);
                return ANY_NUMBER;
            } else if notation.allows(Convention::DecimalPoint) {
                let is_padded = self.fractions.add(text, whole, scale) == Forms::PADDED_PAIR;
                let sizes =
                    if is_padded { &mut self.padded } else { &mut self.marked[Convention::DecimalPoint as usize] };
                sizes.add_size(whole_digits, scale);
                self.clues.add_needed(Convention::DecimalPoint, true);
                return ANY_NUMBER;
            }
        }
        if text.len() > 16
            && (kind == CellKind::Number || notation.allows(Convention::DecimalPoint))
            && let Some(plain::Parts { whole_digits, scale, .. }) = plain::long_float(field, b'.')
        {
            self.fractions.add_other_number(true);
            if kind == CellKind::Number {
                self.numbers.add_size(whole_digits, scale);
            } else {
                self.marked[Convention::DecimalPoint as usize].add_size(whole_digits, scale);
                self.clues.add_needed(Convention::DecimalPoint, true);
            }
            return ANY_NUMBER;
        }
        if kind == CellKind::Number {
            let Some(number) = Number::parse(text, Marks::JSON, Strictness::Lenient) else { return 0 };
            self.numbers.add(&number);
            self.fractions.add_other_number(number.scale() > 0 || number.has_exponent);
            return ANY_NUMBER;
        }
        if let Some(moment) = Moment::parse_iso(text) {
            return self.add_moment(text, moment);
        }
        if time_of_day(text, Strictness::Strict).is_some() {
            return TIME;
        }
        self.measure_other(text, notation)
    }

    #[inline(never)]
    fn measure_other(&mut self, written: &[u8], notation: &Notation) -> Readings {
        let text = written.trim_ascii();
        let is_padded = text.len() != written.len();
        if may_be_value(text)
            && let Some(readings) = (self.measure_number(text, is_padded, notation))
                .or_else(|| self.measure_date(text, is_padded, notation))
                .or_else(|| self.measure_amount(text, notation))
        {
            readings
        } else if self.ruled_out & NUMBER_LIKE == 0 && lookalike::is_adorned_number(text) {
            NUMBER_LIKE
        } else if self.ruled_out & DATE_LIKE == 0
            && let orders @ 1.. = spelling::short_year_orders(text)
        {
            self.short_dates.add(text, orders);
            DATE_LIKE
        } else {
            0
        }
    }

    /// Measures `text` as a number. `is_adorned` says that the value has more around `text`, which rules out inferring
    /// a type for it.
    fn measure_number(&mut self, text: &[u8], is_adorned: bool, notation: &Notation) -> Option<Readings> {
        let parse = |convention| Number::parse(text, notation.marks(convention), Strictness::Lenient);
        let numbers = Question::Marks.answers().map(parse);
        let (convention, number) = match numbers {
            [None, None] => return None,
            [Some(number), _] if !has_mark(text) => (None, number),
            [Some(point), Some(comma)] if notation.set(Question::Marks).is_none() => {
                let (convention, fraction) = match point.grouping {
                    None => (Convention::DecimalPoint, point),
                    Some(_) => (Convention::DecimalComma, comma),
                };
                self.has_unround |= text.iter().rfind(|byte| byte.is_ascii_digit()) != Some(&b'0');
                if is_adorned || fraction.is_loose {
                    self.clues.add_unclear(convention);
                    return Some(self.add_loose_number(&fraction, &numbers));
                }
                self.fractions.add_other_number(true);
                self.add_unclear_number(convention, fraction.whole_digits());
                return Some(ANY_NUMBER);
            }
            [Some(number), _] if notation.allows(Convention::DecimalPoint) => (Some(Convention::DecimalPoint), number),
            [_, Some(number)] if notation.allows(Convention::DecimalComma) => (Some(Convention::DecimalComma), number),
            _ => return None,
        };
        let is_lookalike = match number.grouping {
            Some(mark) => !notation.thousands_are_set && lookalike::could_be_a_code(text, mark),
            None => notation.set(Question::Marks).is_none() && lookalike::could_be_a_pair(text),
        };
        if let Some(convention) = convention {
            self.clues.add_needed(convention, !is_lookalike);
        }
        if is_adorned || number.is_loose {
            self.has_loose_whole |= convention.is_none();
            self.amounts.has_sure |= number.scale() >= 2 && !number.could_be_a_code && !is_lookalike;
            return Some(self.add_loose_number(&number, &numbers));
        }
        if is_lookalike {
            let setting = [None, Some(" "), Some("."), Some(",")].iter().position(|mark| *mark == number.grouping);
            self.lookalikes |= 1 << setting.unwrap_or(0);
        }
        self.has_sure_grouping |= number.grouping.is_some() && !is_lookalike;
        self.fractions.add_other_number(convention.is_some() || number.grouping.is_some() || number.has_exponent);
        match convention {
            Some(convention) => self.marked[convention as usize].add(&number),
            None if lookalike::could_be_a_label(text) => self.bracketed.add(&number),
            None => self.numbers.add(&number),
        }
        Some(ANY_NUMBER)
    }

    /// Records a number that only a declared type reads. Its sizes are kept apart, since a column must not widen for a
    /// value that it will reject.
    fn add_loose_number(&mut self, number: &Number<'_>, by_convention: &[Option<Number<'_>>; 2]) -> Readings {
        if number.could_be_a_code {
            return 0;
        }
        for (sizes, number) in self.amounts.sizes.iter_mut().zip(by_convention) {
            number.iter().for_each(|number| sizes.add(number));
        }
        AMOUNT
    }

    fn measure_amount(&mut self, text: &[u8], notation: &Notation) -> Option<Readings> {
        let amount = Amount::split(text)?;
        let parse = |convention| amount.number(notation.marks(convention), Side::Debit);
        let number = parse(Convention::DecimalPoint).or_else(|| parse(Convention::DecimalComma))?;
        let readings = self.measure_number(amount.digits, true, notation)?;
        self.amounts.add(&amount);
        self.amounts.has_sure |= amount.has_symbol || number.grouping.is_some();
        let groups_by_comma = amount.currency_leads && amount.currency.is_some_and(|it| it.groups_by_comma());
        if groups_by_comma && number.grouping == Some(",") && notation.allows(Convention::DecimalPoint) {
            self.clues.add_needed(Convention::DecimalPoint, true);
        }
        Some(readings)
    }

    #[inline]
    fn add_unclear_number(&mut self, if_decimal: Convention, digits_before_mark: usize) {
        self.clues.add_unclear(if_decimal);
        self.unclear_digits[if_decimal as usize] |= 1 << digits_before_mark;
    }

    fn measure_date(&mut self, text: &[u8], is_padded: bool, notation: &Notation) -> Option<Readings> {
        let set = notation.set(Question::Order);
        let moment = match Question::Order.answers().map(|order| Moment::parse(text, Some(order))) {
            [Some(one), Some(other)] if one == other => one,
            [Some(moment), Some(_)] if set.is_none() => {
                self.clues.add_unclear(Convention::DayFirst);
                moment
            }
            moments => {
                let readings = Question::Order.answers().into_iter().zip(moments);
                let mut allowed = readings.filter(|(order, _)| notation.allows(*order));
                let (order, moment) = allowed.find_map(|(order, moment)| Some((order, moment?)))?;
                self.clues.add_needed(order, true);
                moment
            }
        };
        if set.is_none() && lookalike::could_be_no_date(text, moment) {
            self.ruled_out |= LOCAL | ZONED | DATE_LIKE;
        }
        Some(if is_padded { 0 } else { self.add_moment(text, moment) })
    }

    #[inline]
    fn add_moment(&mut self, text: &[u8], moment: Moment) -> Readings {
        if moment.offset_seconds.is_some() {
            let could_be_a_span = lookalike::could_be_a_span(text, moment);
            self.has_span |= could_be_a_span;
            self.has_sure_offset |= !could_be_a_span;
            return ZONED;
        }
        self.has_timestamp |= moment.time_micros.is_some();
        self.short_dates.add_unlike();
        LOCAL | DATE_LIKE
    }
}

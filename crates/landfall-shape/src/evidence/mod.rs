//! What the values of one column could be. Every field is a union over the values, so their order does not matter.

mod amounts;
mod fractions;
mod measure;
mod short_dates;
mod sizes;

use amounts::Amounts;
pub(crate) use amounts::Currencies;
pub(crate) use fractions::{Forms, Fractions};
use landfall_core::{CellKind, ColumnType, RawBatch};
use short_dates::ShortDates;
pub(crate) use sizes::Sizes;

use crate::{
    convention::{Choices, Convention, Question, Signs},
    notation::Notation,
    parse::{Field, may_be_value},
};

/// A set of ways to read a value. One value can have several: `1` is a number, and may be in `true_values`.
pub(crate) type Readings = u8;

pub(crate) const BOOLEAN: Readings = 1;
pub(crate) const NUMBER: Readings = 1 << 1;
/// A date, with or without a time, and without a zone.
pub(crate) const LOCAL: Readings = 1 << 2;
pub(crate) const ZONED: Readings = 1 << 3;
pub(crate) const TIME: Readings = 1 << 4;
/// A number, or one but for a percent sign or full-width digits.
pub(crate) const NUMBER_LIKE: Readings = 1 << 5;
/// A date, or one but for its century.
pub(crate) const DATE_LIKE: Readings = 1 << 6;
/// A number that a declared decimal reads, and that is not spelled like a code.
const AMOUNT: Readings = 1 << 7;

const TYPED: Readings = BOOLEAN | NUMBER | LOCAL | ZONED | TIME;
const ALL: Readings = TYPED | NUMBER_LIKE | DATE_LIKE | AMOUNT;

const LOOKALIKE_SETTINGS: [&str; 4] =
    [r#"decimal_mark = ",""#, r#"thousands_mark = " ""#, r#"thousands_mark = ".""#, r#"thousands_mark = ",""#];

/// Until it is [read by](Self::read_by) one convention, a value has the readings that it has by either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Evidence {
    /// The readings that some value is not inferred to have. No value has them all, so this is zero only before the
    /// first.
    ruled_out: Readings,
    /// Those of them that it lacks even in a column that has that type already, as the JSON string `"12"` does not.
    unreadable: Readings,
    pub has_nested: bool,
    /// A null word or an empty string: null in a typed column, but a value in a text one.
    pub has_null_word: bool,
    /// A date with a time and no zone.
    pub has_timestamp: bool,
    pub signs: Signs,
    /// The numbers that are the same by either decimal mark.
    pub numbers: Sizes,
    /// Those that need a decimal point, and those that need a decimal comma.
    marked: [Sizes; 2],
    /// For those like `1.500` and those like `1,500`, bit `n` is set if one has `n` digits before its mark.
    unclear_digits: [u8; 2],
    /// One of those, like `1.234`, does not end in zero as round thousands do.
    has_unround: bool,
    /// A number with no mark, in a spelling that only a declared type takes.
    has_loose_whole: bool,
    /// Those like `1.10`, which a column that may hold codes does not take.
    padded: Sizes,
    /// Those like `(1)`, which are numbers only beside others.
    bracketed: Sizes,
    pub fractions: Fractions,
    pub amounts: Amounts,
    pub short_dates: ShortDates,
    /// A time with an offset that could as well be a span, and one that could not.
    has_span: bool,
    has_sure_offset: bool,
    /// For the numbers that could as well be lists, versions, addresses or phone numbers, a bit for each of
    /// [`LOOKALIKE_SETTINGS`] that says otherwise.
    lookalikes: u8,
    /// A number whose digits are grouped, and which could not.
    has_sure_grouping: bool,
    /// The type that the file itself gives the column.
    pub own: Option<ColumnType>,
    /// A value that this type cannot hold.
    pub has_misfit: bool,
}

impl Evidence {
    pub fn of_type(own: Option<ColumnType>) -> Self {
        Self { own, ..Self::default() }
    }

    /// For values that are computed, and so known only by their type.
    pub fn of_any_value(own: ColumnType) -> Self {
        let (has_nested, has_timestamp) = (own == ColumnType::Json, own == ColumnType::Timestamp);
        let mut evidence = Self { has_nested, has_timestamp, ..Self::of_type(Some(own)) };
        evidence.lacks(ALL & !reading_of(own));
        evidence.numbers.has_exponent = own == ColumnType::Float;
        if let Some((whole_digits, scale)) = own.digits() {
            evidence.numbers.add_size(whole_digits.into(), scale.into());
        }
        evidence
    }

    /// Whether there has been nothing but nulls.
    pub fn is_blank(&self) -> bool {
        !self.has_values() && !self.has_nested && !self.has_null_word
    }

    pub fn has_values(&self) -> bool {
        self.ruled_out != 0
    }

    /// Whether there are values, and each has this reading.
    pub fn reads_as(&self, reading: Readings) -> bool {
        self.has_values() && self.ruled_out & reading == 0
    }

    /// Whether each value is a boolean, a number, a time or whatever else a column of this type holds, of any size.
    pub fn is_of_the_kind_of(&self, column_type: ColumnType) -> bool {
        !self.has_nested && self.unreadable & reading_of(column_type) == 0
    }

    /// Whether only a nested value could still make a new column anything but text.
    pub fn is_settled_as_text(&self) -> bool {
        self.ruled_out & TYPED == TYPED
    }

    /// The question on which the type of a new column with these values may turn.
    pub fn question(&self) -> Option<Question> {
        match () {
            () if self.has_nested || self.reads_as(BOOLEAN) => None,
            () if self.reads_as(NUMBER) => Some(Question::Marks),
            () => (self.reads_as(LOCAL) || self.reads_as(ZONED)).then_some(Question::Order),
        }
    }

    /// Whether every number that has a mark could as well be something else.
    pub fn may_be_no_numbers(&self) -> bool {
        let is_proven = Question::Marks.answers().into_iter().any(|convention| self.signs.proves(convention));
        self.lookalikes != 0 && !self.has_sure_grouping && !is_proven
    }

    /// Whether every number is like `(1)`.
    pub fn may_be_labels(&self) -> bool {
        self.bracketed != Sizes::default() && self.numbers == Sizes::default() && self.signs == Signs::default()
    }

    /// The keys that make numbers of those which could be something else.
    pub fn lookalike_settings(&self) -> impl Iterator<Item = &'static str> {
        let settings = LOOKALIKE_SETTINGS.into_iter().enumerate();
        settings.filter_map(|(index, setting)| (self.lookalikes & 1 << index != 0).then_some(setting))
    }

    /// Whether every time with an offset could as well be a span.
    pub fn may_be_spans(&self) -> bool {
        self.has_span && !self.has_sure_offset
    }

    /// Whether values like `1.500` are written as measurements are. Among counts with a point between their thousands,
    /// those below a thousand have no mark, and all may be round.
    pub fn look_like_measurements(&self) -> bool {
        self.has_unround
            && !self.has_loose_whole
            && self.numbers.whole_digits_up_to(ColumnType::DECIMAL_DIGITS_MAX) == 0
    }

    /// Completes `numbers`, once it has been asked whether they [may be labels](Self::may_be_labels). Those like `1.10`
    /// are among them if they `are_read`, and otherwise do not fit.
    pub fn with_padded(mut self, are_read: bool) -> Self {
        self.numbers.merge(&self.bracketed);
        if are_read {
            self.numbers.merge(&self.padded);
        } else if self.padded != Sizes::default() {
            self.lacks(NUMBER);
        }
        self
    }

    /// With only the readings that the values have by these choices, and with their sizes in `numbers`, but for those
    /// that [`Self::with_padded`] adds.
    pub fn read_by(mut self, Choices { marks, order }: Choices) -> Self {
        let (chosen, other) = (marks.convention as usize, marks.convention.other() as usize);
        self.numbers.merge(&self.marked[chosen]);
        if marks.convention != Convention::DecimalPoint {
            self.padded = Sizes::default();
        }
        for digits in (1..=3).filter(|_| marks.is_sure) {
            if self.unclear_digits[chosen] & 1 << digits != 0 {
                self.numbers.add_size(digits, 3);
            }
            if self.unclear_digits[other] & 1 << digits != 0 {
                self.numbers.add_size(digits + 3, 0);
            }
        }
        if self.signs.go_against(marks) {
            self.lacks(NUMBER);
        }
        if self.signs.go_against(order) {
            self.lacks(LOCAL | ZONED);
        }
        self
    }

    pub fn merge(&mut self, other: &Self) {
        self.ruled_out |= other.ruled_out;
        self.unreadable |= other.unreadable;
        self.has_nested |= other.has_nested;
        self.has_null_word |= other.has_null_word;
        self.has_timestamp |= other.has_timestamp;
        self.signs.merge(other.signs);
        self.numbers.merge(&other.numbers);
        for mark in 0..2 {
            self.marked[mark].merge(&other.marked[mark]);
            self.unclear_digits[mark] |= other.unclear_digits[mark];
        }
        self.has_unround |= other.has_unround;
        self.has_loose_whole |= other.has_loose_whole;
        self.padded.merge(&other.padded);
        self.bracketed.merge(&other.bracketed);
        self.fractions.merge(&other.fractions);
        self.amounts.merge(&other.amounts);
        self.short_dates.merge(&other.short_dates);
        self.has_span |= other.has_span;
        self.has_sure_offset |= other.has_sure_offset;
        self.lookalikes |= other.lookalikes;
        self.has_sure_grouping |= other.has_sure_grouping;
        self.own = self.own.or(other.own);
        self.has_misfit |= other.has_misfit;
    }

    pub fn add_column(&mut self, batch: &RawBatch<'_>, column: usize, notation: &Notation) {
        for cell in batch.column(column) {
            self.add(cell.kind(), Field::of(batch, cell), notation);
        }
    }

    #[inline]
    pub fn add(&mut self, kind: CellKind, field: Field<'_>, notation: &Notation) {
        let text = field.text();
        match kind {
            CellKind::Null => {}
            CellKind::Untyped if text.is_empty() => {}
            CellKind::Nested => self.has_nested = true,
            CellKind::Boolean => self.lacks(ALL & !BOOLEAN),
            _ if self.own.is_some() => self.add_typed(kind, field, notation),
            _ if self.learns_nothing_from(text) => {}
            _ if text.is_empty() || notation.is_null_word(text) => match kind {
                // Without inference a string is text, even if it spells a null among numbers.
                CellKind::String if !notation.infer_types && !text.is_empty() => self.ruled_out = ALL,
                _ => self.has_null_word = true,
            },
            _ => self.add_scalar(kind, field, notation),
        }
    }

    /// Numbers and dates count even among text, since the table may have a typed column for them.
    #[inline]
    fn learns_nothing_from(&self, text: &[u8]) -> bool {
        self.unreadable == ALL && !may_be_value(text)
    }

    /// The values of a typed file still count: they can widen a column, or share a new one with other files.
    fn add_typed(&mut self, kind: CellKind, field: Field<'_>, notation: &Notation) {
        let text = field.text();
        self.has_misfit |= kind == CellKind::Untyped;
        self.numbers.has_exponent |= self.own == Some(ColumnType::Float);
        match self.own {
            Some(ColumnType::Json) => self.has_nested = true,
            Some(ColumnType::Bytes) => self.lacks(ALL),
            Some(ColumnType::Text) => {
                self.ruled_out = ALL;
                if !(self.learns_nothing_from(text) || text.is_empty() || notation.is_null_word(text)) {
                    self.add_scalar(kind, field, notation);
                }
            }
            // NaN and the infinities.
            Some(ColumnType::Float) if kind == CellKind::String => {
                self.lacks(ALL & !NUMBER);
                self.numbers.beyond_decimal = true;
            }
            own if own.and_then(Question::of) == Some(Question::Marks) => {
                self.add_scalar(CellKind::Number, field, notation);
            }
            _ => self.add_scalar(kind, field, notation),
        }
    }

    fn add_scalar(&mut self, kind: CellKind, field: Field<'_>, notation: &Notation) {
        let mut readings = self.measure(kind, field, notation);
        if self.unreadable & BOOLEAN == 0 && notation.boolean(field.text()).is_some() {
            readings |= BOOLEAN;
        }
        let inferable = match kind {
            CellKind::Number => NUMBER | NUMBER_LIKE | AMOUNT,
            _ if !notation.infer_types => 0,
            CellKind::String => LOCAL | ZONED | TIME | DATE_LIKE | AMOUNT,
            _ => ALL,
        };
        self.ruled_out |= ALL & !(readings & inferable);
        let in_named_zone = if notation.timezone_is_set && readings & LOCAL != 0 { ZONED } else { 0 };
        self.unreadable |= ALL & !(readings | in_named_zone);
    }

    fn lacks(&mut self, readings: Readings) {
        self.ruled_out |= readings;
        self.unreadable |= readings;
    }
}

fn reading_of(column_type: ColumnType) -> Readings {
    match column_type {
        ColumnType::Integer | ColumnType::Decimal { .. } | ColumnType::Float => NUMBER,
        ColumnType::Boolean => BOOLEAN,
        ColumnType::Date | ColumnType::Timestamp => LOCAL,
        ColumnType::TimestampTz => ZONED,
        ColumnType::Time => TIME,
        ColumnType::Text | ColumnType::Json | ColumnType::Bytes => 0,
    }
}

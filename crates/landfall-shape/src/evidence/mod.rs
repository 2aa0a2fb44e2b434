//! Evidence records which types the values of one column could have. Every field is a union over the values, so their
//! order does not matter.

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
    convention::{Choices, Clues, Convention, Question},
    notation::Notation,
    parse::{Field, may_be_value},
};

/// A set of ways to read a value. One value can have several: `1` is a number, and may be in `true_values`.
pub(crate) type Readings = u8;

pub(crate) const BOOLEAN: Readings = 1;
pub(crate) const NUMBER: Readings = 1 << 1;
/// The value is a date without a zone, with or without a time.
pub(crate) const LOCAL: Readings = 1 << 2;
pub(crate) const ZONED: Readings = 1 << 3;
pub(crate) const TIME: Readings = 1 << 4;
/// The value is a number, or would be one without its percent sign or full-width digits.
pub(crate) const NUMBER_LIKE: Readings = 1 << 5;
/// The value is a date, or would be one if its year had a century.
pub(crate) const DATE_LIKE: Readings = 1 << 6;
/// A declared decimal would read the value, and it is not spelled like a code.
const AMOUNT: Readings = 1 << 7;

const TYPED: Readings = BOOLEAN | NUMBER | LOCAL | ZONED | TIME;
const ALL: Readings = TYPED | NUMBER_LIKE | DATE_LIKE | AMOUNT;

const LOOKALIKE_SETTINGS: [&str; 4] =
    [r#"decimal_mark = ",""#, r#"thousands_mark = " ""#, r#"thousands_mark = ".""#, r#"thousands_mark = ",""#];

/// What one column's values have shown. Until [`Self::read_by`] picks a convention, a value has the readings of both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Evidence {
    /// Inference has ruled these readings out for some value. No value has every reading, so the set is empty only
    /// before the first value.
    ruled_out: Readings,
    /// Some value lacks these readings even in a column that already has the type. For example, the JSON string `"12"`
    /// is never inferred as a number, but a number column can read it.
    unreadable: Readings,
    pub has_nested: bool,
    /// Some value is a null word or an empty string, which is null in a typed column but a value in a text one.
    pub has_null_word: bool,
    /// Some value is a date with a time and no zone.
    pub has_timestamp: bool,
    pub clues: Clues,
    /// These sizes cover the numbers that read the same by either decimal mark.
    pub numbers: Sizes,
    /// These sizes cover the numbers that need a decimal point, and those that need a decimal comma.
    marked: [Sizes; 2],
    /// The first set is for ambiguous numbers like `1.500`, and the second for those like `1,500`. Bit `n` is set if
    /// one has `n` digits before its mark.
    unclear_digits: [u8; 2],
    /// Some ambiguous number, such as `1.234`, does not end in zero as round thousands do.
    has_unround: bool,
    /// Some number has no mark, and a spelling that only a declared type takes.
    has_loose_whole: bool,
    /// These sizes cover values like `1.10`, which a column that may hold codes does not take.
    padded: Sizes,
    /// These sizes cover values like `(1)`, which count as numbers only beside other numbers.
    bracketed: Sizes,
    pub fractions: Fractions,
    pub amounts: Amounts,
    pub short_dates: ShortDates,
    /// Some time with an offset could equally be a span. `has_sure_offset` says that some other could not.
    has_span: bool,
    has_sure_offset: bool,
    /// Some numbers could equally be lists, versions, addresses or phone numbers. A bit is set for each of
    /// [`LOOKALIKE_SETTINGS`] that would make numbers of them.
    lookalikes: u8,
    /// Some value has grouped digits and can only be a number.
    has_sure_grouping: bool,
    /// The file itself gives the column this type.
    pub own_type: Option<ColumnType>,
    /// Some value does not fit the file's own type.
    pub has_misfit: bool,
    /// Some value is neither null nor an empty list. Only a shape that awaits values looks for that.
    pub is_filled: bool,
}

impl Evidence {
    pub fn of_type(own_type: Option<ColumnType>) -> Self {
        Self { own_type, ..Self::default() }
    }

    /// Makes the evidence for computed values, of which only the type is known.
    pub fn of_any_value(own_type: ColumnType) -> Self {
        let has_nested = own_type == ColumnType::Json;
        let has_timestamp = own_type == ColumnType::Timestamp;
        let mut evidence = Self { has_nested, has_timestamp, ..Self::of_type(Some(own_type)) };
        evidence.lacks(ALL & !reading_of(own_type));
        evidence.numbers.has_exponent = own_type == ColumnType::Float;
        if let Some((whole_digits, scale)) = own_type.digits() {
            evidence.numbers.add_size(whole_digits.into(), scale.into());
        }
        evidence
    }

    /// Tells whether there has been nothing but nulls.
    pub fn is_blank(&self) -> bool {
        !self.has_values() && !self.has_nested && !self.has_null_word
    }

    pub fn has_values(&self) -> bool {
        self.ruled_out != 0
    }

    /// Tells whether there are values, and each has this reading.
    pub fn reads_as(&self, reading: Readings) -> bool {
        self.has_values() && self.ruled_out & reading == 0
    }

    /// Tells whether every value is of the kind that this type holds, such as a number or a time, whatever its size.
    pub fn is_of_the_kind_of(&self, column_type: ColumnType) -> bool {
        !self.has_nested && self.unreadable & reading_of(column_type) == 0
    }

    /// Tells whether a new column is sure to be text, unless a nested value comes.
    pub fn is_settled_as_text(&self) -> bool {
        self.ruled_out & TYPED == TYPED
    }

    /// Returns the question whose answer may decide the type of a new column with these values.
    pub fn question(&self) -> Option<Question> {
        if self.has_nested || self.reads_as(BOOLEAN) {
            None
        } else if self.reads_as(NUMBER) {
            Some(Question::Marks)
        } else {
            (self.reads_as(LOCAL) || self.reads_as(ZONED)).then_some(Question::Order)
        }
    }

    /// Tells whether every number that has a mark could equally be something else.
    pub fn may_be_no_numbers(&self) -> bool {
        let is_proven = Question::Marks.answers().into_iter().any(|convention| self.clues.proves(convention));
        self.lookalikes != 0 && !self.has_sure_grouping && !is_proven
    }

    /// Tells whether every number is like `(1)`.
    pub fn may_be_labels(&self) -> bool {
        self.bracketed != Sizes::default() && self.numbers == Sizes::default() && self.clues == Clues::default()
    }

    /// Lists the settings that would make numbers of the values that could be something else.
    pub fn lookalike_settings(&self) -> impl Iterator<Item = &'static str> {
        let settings = LOOKALIKE_SETTINGS.into_iter().enumerate();
        settings.filter_map(|(index, setting)| (self.lookalikes & 1 << index != 0).then_some(setting))
    }

    /// Tells whether every time with an offset could equally be a span.
    pub fn may_be_spans(&self) -> bool {
        self.has_span && !self.has_sure_offset
    }

    /// Tells whether values like `1.500` look like measurements rather than counts. Among counts with a point between
    /// their thousands, those below a thousand have no mark, and all may be round.
    pub fn look_like_measurements(&self) -> bool {
        self.has_unround
            && !self.has_loose_whole
            && self.numbers.whole_digits_up_to(ColumnType::DECIMAL_DIGITS_MAX) == 0
    }

    /// Adds the bracketed and padded values to `numbers`, so [`Self::may_be_labels`] must be asked first. Values like
    /// `1.10` are added if `are_read`, and otherwise rule out the reading as numbers.
    pub fn with_padded(mut self, are_read: bool) -> Self {
        self.numbers.merge(&self.bracketed);
        if are_read {
            self.numbers.merge(&self.padded);
        } else if self.padded != Sizes::default() {
            self.lacks(NUMBER);
        }
        self
    }

    /// Keeps only the readings that the values have under these choices, and gathers their sizes in `numbers`.
    /// [`Self::with_padded`] adds the remaining sizes.
    pub fn read_by(mut self, Choices { marks, order }: Choices) -> Self {
        let chosen = marks.convention as usize;
        let other = marks.convention.other() as usize;
        self.numbers.merge(&self.marked[chosen]);
        if marks.convention != Convention::DecimalPoint {
            self.padded = Sizes::default();
        }
        if marks.is_sure {
            for digits in 1..=3 {
                if self.unclear_digits[chosen] & 1 << digits != 0 {
                    self.numbers.add_size(digits, 3);
                }
                if self.unclear_digits[other] & 1 << digits != 0 {
                    self.numbers.add_size(digits + 3, 0);
                }
            }
        }
        if self.clues.contradict(marks) {
            self.lacks(NUMBER);
        }
        if self.clues.contradict(order) {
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
        self.clues.merge(other.clues);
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
        self.own_type = self.own_type.or(other.own_type);
        self.has_misfit |= other.has_misfit;
        self.is_filled |= other.is_filled;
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
            _ if self.own_type.is_some() => self.add_typed(kind, field, notation),
            _ if self.learns_nothing_from(text) => {}
            _ if text.is_empty() || notation.is_null_word(text) => match kind {
                // Without inference a string is text, even if it spells a null among numbers.
                CellKind::String if !notation.infer_types && !text.is_empty() => self.ruled_out = ALL,
                _ => self.has_null_word = true,
            },
            _ => self.add_scalar(kind, field, notation),
        }
    }

    /// Tells whether a value can be passed over. Numbers and dates count even among text, since the table may have a
    /// typed column for them.
    #[inline]
    fn learns_nothing_from(&self, text: &[u8]) -> bool {
        self.unreadable == ALL && !may_be_value(text)
    }

    /// Adds a value from a typed file. Such values still count, because they can widen a column, or share a new one
    /// with other files.
    fn add_typed(&mut self, kind: CellKind, field: Field<'_>, notation: &Notation) {
        let text = field.text();
        self.has_misfit |= kind == CellKind::Untyped;
        self.numbers.has_exponent |= self.own_type == Some(ColumnType::Float);
        match self.own_type {
            Some(ColumnType::Json) => self.has_nested = true,
            Some(ColumnType::Bytes) => self.lacks(ALL),
            Some(ColumnType::Text) => {
                self.ruled_out = ALL;
                if !(self.learns_nothing_from(text) || text.is_empty() || notation.is_null_word(text)) {
                    self.add_scalar(kind, field, notation);
                }
            }
            // A typed file gives NaN and the infinities as strings.
            Some(ColumnType::Float) if kind == CellKind::String => {
                self.lacks(ALL & !NUMBER);
                self.numbers.beyond_decimal = true;
            }
            own_type if own_type.and_then(Question::of) == Some(Question::Marks) => {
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

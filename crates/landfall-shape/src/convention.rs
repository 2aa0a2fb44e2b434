//! A single value often leaves two questions open: which mark is the decimal one, and which part of a date is the day.

use landfall_core::{Column, ColumnType};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Question {
    Marks,
    Order,
}

impl Question {
    pub const ALL: [Self; 2] = [Self::Marks, Self::Order];

    pub fn of(column_type: ColumnType) -> Option<Self> {
        match column_type {
            ColumnType::Integer | ColumnType::Decimal { .. } | ColumnType::Float => Some(Self::Marks),
            ColumnType::Date | ColumnType::Timestamp | ColumnType::TimestampTz => Some(Self::Order),
            _ => None,
        }
    }

    pub fn answers(self) -> [Convention; 2] {
        match self {
            Self::Marks => [Convention::DecimalPoint, Convention::DecimalComma],
            Self::Order => [Convention::DayFirst, Convention::MonthFirst],
        }
    }

    /// Returns the source's key that answers this question.
    pub fn key(self) -> &'static str {
        match self {
            Self::Marks => "decimal_mark",
            Self::Order => "date_order",
        }
    }

    /// Spells out the key and its two values for a message.
    pub fn settings(self) -> String {
        let [first, second] = self.answers();
        format!("{} or {:?}", first.setting(), second.value())
    }
}

/// An answer to a [`Question`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Convention {
    DecimalPoint,
    DecimalComma,
    DayFirst,
    MonthFirst,
}

/// The values of `date_order`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DateOrder {
    Dmy,
    Mdy,
}

impl From<DateOrder> for Convention {
    fn from(order: DateOrder) -> Self {
        Question::Order.answers()[order as usize]
    }
}

impl Convention {
    pub fn remembered_by(column: &Column) -> Option<Self> {
        let notation = column.notation.as_deref()?;
        Question::ALL.into_iter().flat_map(Question::answers).find(|convention| convention.value() == notation)
    }

    pub fn question(self) -> Question {
        match self {
            Self::DecimalPoint | Self::DecimalComma => Question::Marks,
            Self::DayFirst | Self::MonthFirst => Question::Order,
        }
    }

    pub fn other(self) -> Self {
        let [first, second] = self.question().answers();
        if self == first { second } else { first }
    }

    /// Returns the value that selects this convention in the config.
    pub fn value(self) -> &'static str {
        [".", ",", "dmy", "mdy"][self as usize]
    }

    pub fn setting(self) -> String {
        format!("{} = {:?}", self.question().key(), self.value())
    }

    /// Describes the convention for a message.
    pub fn in_words(self) -> &'static str {
        ["a decimal point", "a decimal comma", "the day first", "the month first"][self as usize]
    }

    fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// The clues that a column's values give about conventions. Each field is a set with one bit for each convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Clues {
    /// A bit is set if some value can be read only by that convention.
    needed: u8,
    /// A bit is set if such a value could not equally be a list, a version or an address.
    proven: u8,
    /// A bit is set if some value means something else by the opposite convention. A number counts under the convention
    /// that makes its mark the decimal one.
    unclear: u8,
}

impl Clues {
    #[inline]
    pub fn add_needed(&mut self, convention: Convention, is_proof: bool) {
        self.needed |= convention.bit();
        self.proven |= if is_proof { convention.bit() } else { 0 };
    }

    #[inline]
    pub fn add_unclear(&mut self, convention: Convention) {
        self.unclear |= convention.bit();
    }

    pub fn merge(&mut self, other: Self) {
        self.needed |= other.needed;
        self.proven |= other.proven;
        self.unclear |= other.unclear;
    }

    pub fn needs(self, convention: Convention) -> bool {
        self.needed & convention.bit() != 0
    }

    pub fn proves(self, convention: Convention) -> bool {
        self.proven & convention.bit() != 0
    }

    pub fn has_unclear(self, convention: Convention) -> bool {
        self.unclear & convention.bit() != 0
    }

    pub fn is_unclear(self, question: Question) -> bool {
        question.answers().into_iter().any(|convention| self.has_unclear(convention))
    }

    /// Returns the convention that some value needs and no value contradicts.
    pub fn answer(self, question: Question) -> Option<Convention> {
        question.answers().into_iter().find(|convention| self.needs(*convention) && !self.needs(convention.other()))
    }

    /// Tells whether some value would be unreadable under this choice.
    pub fn contradict(self, Choice { convention, is_sure }: Choice) -> bool {
        self.needs(convention.other()) || !is_sure && self.is_unclear(convention.question())
    }
}

/// The convention by which one column of one file is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Choice {
    pub convention: Convention,
    /// When the choice is not sure, a value is read only if the other convention would not give it another meaning.
    pub is_sure: bool,
}

/// The chosen convention for each question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Choices {
    pub marks: Choice,
    pub order: Choice,
}

impl Choices {
    pub fn of(self, question: Question) -> Choice {
        match question {
            Question::Marks => self.marks,
            Question::Order => self.order,
        }
    }
}

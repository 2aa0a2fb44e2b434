//! Collects evidence about a column's values as amounts of money, which only a declared type reads.

use landfall_core::ColumnType;

use super::{AMOUNT, Evidence, Sizes};
use crate::{
    convention::{Choice, Choices, Convention, Question},
    notation::Notation,
    parse::{Amount, Currency, Side},
    typing,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Currencies {
    #[default]
    None,
    One(Currency),
    Several,
}

impl Currencies {
    pub fn only(self) -> Option<Currency> {
        if let Self::One(currency) = self { Some(currency) } else { None }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, either) | (either, Self::None) => either,
            _ if self == other => self,
            _ => Self::Several,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Amounts {
    pub currencies: Currencies,
    /// Some value is spelled like a sum of money, and unlike an id.
    pub(super) has_sure: bool,
    /// The sizes are kept twice: as read with a decimal point, and as read with a decimal comma.
    pub(super) sizes: [Sizes; 2],
    pub has_debit: bool,
    has_credit: bool,
}

impl Amounts {
    pub(super) fn add(&mut self, amount: &Amount<'_>) {
        self.currencies = self.currencies.join(amount.currency.map_or(Currencies::None, Currencies::One));
        self.has_debit |= amount.side() == Some(Side::Debit);
        self.has_credit |= amount.side() == Some(Side::Credit);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.currencies = self.currencies.join(other.currencies);
        self.has_sure |= other.has_sure;
        self.sizes.iter_mut().zip(&other.sizes).for_each(|(ours, theirs)| ours.merge(theirs));
        self.has_debit |= other.has_debit;
        self.has_credit |= other.has_credit;
    }

    /// Tells whether `CR` occurs without `DR`, which leaves its sign open. A bank statement marks both sides, whereas a
    /// bill marks only its credits, which are negative there.
    pub fn has_only_credits(&self) -> bool {
        self.has_credit && !self.has_debit
    }
}

impl Evidence {
    /// Tells whether every value is a number or an amount, and some are plainly amounts.
    pub fn are_amounts(&self) -> bool {
        self.reads_as(AMOUNT) && self.amounts.has_sure && !self.has_nested
    }

    /// Returns the decimal type that would read every value if it were declared, with no other key.
    pub fn amount_type(&self, notation: &Notation) -> Option<ColumnType> {
        if self.amounts.currencies == Currencies::Several || self.amounts.has_only_credits() {
            return None;
        }
        self.declared_decimal(notation.set(Question::Marks).or(self.clues.answer(Question::Marks)))
    }

    /// Returns the decimal type that holds every value when read by `convention`. Without a convention, no value may be
    /// ambiguous.
    pub fn declared_decimal(&self, convention: Option<Convention>) -> Option<ColumnType> {
        let marks =
            Choice { convention: convention.unwrap_or(Convention::DecimalPoint), is_sure: convention.is_some() };
        if !self.reads_as(AMOUNT) || self.clues.contradict(marks) {
            return None;
        }
        let order = Choice { convention: Convention::DayFirst, is_sure: false };
        let mut sizes = self.read_by(Choices { marks, order }).with_padded(true).numbers;
        sizes.merge(&self.amounts.sizes[marks.convention as usize]);
        // A declared type never widens, and a later file may have cents where these have none.
        sizes.add_size(0, 2);
        typing::decimal_for(&sizes)
    }
}

//! Decides a column's type, and how each file's values for it are read.
//!
//! A column learns its convention from its own values, never from another column's: one export often joins systems
//! that write dates differently. Doubt does cross columns, since it can only keep a value from being read.

use std::sync::Arc;

use landfall_core::{Column, ColumnType, Origin, TableSchema};

use crate::{
    Profile, Shape,
    convention::{Choice, Choices, Convention, Question},
    declared::{Declared, DeclaredCurrency},
    evidence::Evidence,
    hint::Hint,
    notation::Notation,
    options::OnMismatch,
    own_types,
    parse::{Currency, Side},
    typing::{self, TypePolicy},
};

/// Everything that affects a column, apart from the files at hand.
#[derive(Debug)]
pub(crate) struct Rules {
    pub policy: TypePolicy,
    /// The column's values raise this question, if the column already has a type.
    pub question: Option<Question>,
    /// The sample file or earlier files have shown this convention.
    known: Option<Convention>,
    /// Earlier files have shown this currency. If there is none, `learns_currency` says whether a new file can set it.
    currency: Option<Currency>,
    learns_currency: bool,
    /// The column's type reads amounts, and no key says which side of an account is below zero.
    learns_side: bool,
    /// The sample file or earlier files have left open whether the column's decimals are codes.
    may_be_codes: bool,
    /// The column's name is kept until it has had fractions, because the name helps to judge the first ones.
    name: Option<String>,
    /// A value that does not fit turns the column into text.
    pub widens_to_text: bool,
    pub notation: Arc<Notation>,
}

/// The reasons for doubt that come from the rest of a file and of its table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Doubts {
    /// For each question, some column of the file contradicts the convention that it has learnt.
    contradicted: [bool; 2],
    has_decimal_commas: bool,
    has_decimal_points: bool,
    has_semicolons: bool,
}

/// What a column is once it has taken some files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Typed {
    pub column_type: ColumnType,
    pub origin: Origin,
    pub may_be_codes: bool,
}

impl Typed {
    pub fn of(column: &Column) -> Self {
        Self { column_type: column.column_type, origin: column.origin, may_be_codes: column.may_be_codes }
    }
}

/// What one file, planned alone, makes of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Verdict {
    pub typed: Typed,
    learnt: Option<Convention>,
    currency: Option<Currency>,
    negative: Option<Side>,
    choices: Choices,
}

impl Shape {
    /// Tells whether the inferred columns of a table may become text. They may not in a table that a person made, even
    /// though one of its columns can look inferred: a decimal with no limits widens whoever made it.
    pub(crate) fn widens_to_text(&self, current: Option<&TableSchema>) -> bool {
        let mut columns = current.into_iter().flat_map(|table| &table.columns);
        self.on_mismatch == OnMismatch::Widen && columns.all(|column| column.origin != Origin::Table)
    }

    /// Gathers the rules for one column. `column` is the column as planned, and `existing` is the column as the table
    /// has it.
    pub(crate) fn rules(
        &self,
        column: &Column,
        existing: Option<&Column>,
        declared: Option<&Declared>,
        widens_to_text: bool,
    ) -> Rules {
        let policy = TypePolicy::of(existing, declared);
        let has_format = declared.is_some_and(|entry| entry.format.is_some());
        let question = policy.column_type().and_then(Question::of);
        let question = question.filter(|question| !has_format || *question == Question::Marks);
        let of_sample = declared.and_then(|entry| entry.convention).filter(|it| Some(it.question()) == question);
        let is_chosen = matches!(policy, TypePolicy::Fixed(_, origin) if origin != Origin::Sample);
        let has_currency_key = declared.is_some_and(|entry| entry.currency != DeclaredCurrency::Unset);
        let is_without_fractions = matches!(policy, TypePolicy::Open | TypePolicy::Inferred(ColumnType::Integer));
        let is_renamed = declared.is_some_and(|entry| entry.origin == Origin::Declared && !entry.from.is_empty());
        Rules {
            policy,
            currency: existing.and_then(remembered_currency),
            learns_currency: is_chosen && question == Some(Question::Marks) && !has_currency_key,
            learns_side: is_chosen && declared.is_none_or(|entry| entry.negative.is_none()),
            may_be_codes: match policy {
                TypePolicy::Inferred(_) => existing.is_some_and(|column| column.may_be_codes),
                TypePolicy::Fixed(_, Origin::Sample) => declared.is_some_and(|entry| entry.may_be_codes),
                _ => false,
            },
            name: is_without_fractions.then(|| if is_renamed { &column.name } else { &column.name_in_file }.clone()),
            question,
            known: of_sample.or_else(|| Convention::remembered_by(existing?)),
            widens_to_text: widens_to_text && matches!(policy, TypePolicy::Inferred(_)),
            notation: self.notation.clone(),
        }
    }
}

pub(crate) fn remembered_currency(column: &Column) -> Option<Currency> {
    Currency::named(column.currency.as_ref()?.as_bytes())
}

impl Rules {
    /// Returns the currency that the column remembers after these files. A file with several currencies sets none.
    pub fn learn_currency(&self, files: &[Evidence]) -> Option<Currency> {
        if self.currency.is_some() || !self.learns_currency {
            return self.currency;
        }
        files.iter().find_map(|file| file.amounts.currencies.only())
    }

    /// Returns the side that a file shows to be below zero. Only a bank statement marks debits, which are negative.
    /// Without a debit, a credit may be a bank's or a bill's, and those have opposite signs.
    pub fn negative_side(&self, file: &Evidence) -> Option<Side> {
        (self.learns_side && file.amounts.has_debit).then_some(Side::Debit)
    }

    /// Tells whether these are the column's first fractions, and neither they nor its name show them to be quantities.
    pub fn could_have_codes(&self, evidence: &Evidence) -> bool {
        let is_open = evidence.own_type.is_none() && !evidence.fractions.are_quantities();
        is_open && self.name.as_deref().is_some_and(|name| Hint::of(name) != Some(Hint::Quantities))
    }

    /// Tells whether the values are likely to be codes, which a decimal would alter or merge.
    pub fn has_codes(&self, evidence: &Evidence) -> bool {
        let is_named_so = || self.name.as_deref().and_then(Hint::of) == Some(Hint::Codes);
        evidence.fractions.has_any() && self.could_have_codes(evidence) && (evidence.fractions.clash() || is_named_so())
    }

    /// Returns the convention that the column remembers after these files.
    pub fn learn(&self, files: &[Evidence]) -> Option<Convention> {
        if self.policy == TypePolicy::Open {
            let all = own_types::combine(files);
            return all.clues.answer(all.question()?).filter(|answer| all.clues.proves(*answer));
        }
        let Some(question) = self.question else { return self.known };
        let is_set = self.notation.set(question).is_some();
        // In a column of fractions, `1,2` is a fraction. Among integers it may be a stray list.
        let needs_proof = !is_set && self.policy.column_type() == Some(ColumnType::Integer);
        let answer = |file: &Evidence| file.clues.answer(question).filter(|it| !needs_proof || file.clues.proves(*it));
        // Not even a key replaces what is known: it may have been set for one stray file.
        self.known.or_else(|| files.iter().find_map(answer))
    }

    /// Returns the learnt convention, if some value of this file can be read only by the other one.
    pub fn contradicted(&self, learnt: Option<Convention>, file: &Evidence) -> Option<Convention> {
        let question = self.question.filter(|question| self.notation.set(*question).is_none())?;
        learnt.filter(|learnt| learnt.question() == question && file.clues.needs(learnt.other()))
    }

    pub fn choose(&self, learnt: Option<Convention>, file: &Evidence, doubts: Doubts) -> Choices {
        let [marks, order] = Question::ALL.map(|question| {
            let clues = file.clues;
            let is_doubted = doubts.contradicted[question as usize];
            match (self.notation.set(question), learnt.filter(|learnt| learnt.question() == question)) {
                (Some(convention), _) => Choice { convention, is_sure: true },
                (None, Some(convention)) => {
                    let is_sure = !clues.needs(convention.other()) && (clues.needs(convention) || !is_doubted);
                    Choice { convention, is_sure }
                }
                (None, None) => {
                    let is_sure = question == Question::Marks && self.presumes_point(learnt, file, doubts);
                    Choice { convention: question.answers()[0], is_sure }
                }
            }
        });
        Choices { marks, order }
    }

    /// Tells whether `1.500` is read with a decimal point although nothing proves it. The column must have room for
    /// such fractions, nothing may speak against it, and the table's other columns or the values themselves must speak
    /// for it. The presumption is reported, and is not remembered.
    pub fn presumes_point(&self, learnt: Option<Convention>, file: &Evidence, doubts: Doubts) -> bool {
        let has_room =
            matches!(self.policy.column_type(), Some(ColumnType::Float | ColumnType::Decimal { scale: 3.., .. }));
        let is_opposed = file.clues.needs(Convention::DecimalComma)
            || file.clues.has_unclear(Convention::DecimalComma)
            || doubts.has_decimal_commas
            || doubts.contradicted[Question::Marks as usize];
        let is_supported = doubts.has_decimal_points || !doubts.has_semicolons && file.look_like_measurements();
        has_room && learnt.is_none() && file.clues.has_unclear(Convention::DecimalPoint) && is_supported && !is_opposed
    }

    /// Decides the column's type from the evidence of each file [as it is read](Evidence::read_by).
    pub fn decide(&self, files: &[Evidence]) -> Typed {
        let all = own_types::combine(files);
        let has_codes = self.has_codes(&all);
        let may_be_codes = match self.policy {
            TypePolicy::Fixed(..) => self.may_be_codes,
            _ if self.may_be_codes => !all.fractions.are_quantities(),
            _ => has_codes || all.fractions.are_short_and_unpadded() && self.could_have_codes(&all),
        };
        let is_open = self.policy == TypePolicy::Open;
        let reads_padded = is_open || !may_be_codes;
        let (mut column_type, origin) = self.policy.decide(&all.with_padded(reads_padded));
        let takes = |file: &Evidence| typing::takes_all(column_type, &file.with_padded(reads_padded));
        let is_no_number =
            is_open && all.own_type.is_none() && column_type.digits().is_some() && (has_codes || all.may_be_labels());
        if is_no_number || self.widens_to_text && !files.iter().all(takes) {
            column_type = ColumnType::Text;
        }
        Typed { column_type, origin, may_be_codes: may_be_codes && matches!(column_type, ColumnType::Decimal { .. }) }
    }

    pub fn judge_alone(&self, file: &Evidence, doubts: Doubts) -> Verdict {
        let files = std::slice::from_ref(file);
        let learnt = self.learn(files);
        let choices = self.choose(learnt, file, doubts);
        let typed = self.decide(&[file.read_by(choices)]);
        Verdict { typed, learnt, currency: self.learn_currency(files), negative: self.negative_side(file), choices }
    }

    /// Tells whether more values could change the verdict on a column that now has this type.
    pub fn can_change(&self, column_type: ColumnType) -> bool {
        match self.policy {
            TypePolicy::Open => column_type != ColumnType::Json,
            _ if self.question.is_some() => true,
            TypePolicy::Inferred(ColumnType::Text | ColumnType::Json) | TypePolicy::Fixed(..) => false,
            TypePolicy::Inferred(_) => self.widens_to_text,
        }
    }
}

impl Doubts {
    /// Returns the doubts that apply to every file of a table. Its columns must already have [learnt](Rules::learn)
    /// their conventions.
    pub fn new(columns: &[Column]) -> Self {
        let has = |convention| columns.iter().any(|column| Convention::remembered_by(column) == Some(convention));
        Self {
            contradicted: [false; 2],
            has_decimal_commas: has(Convention::DecimalComma),
            has_decimal_points: has(Convention::DecimalPoint),
            has_semicolons: false,
        }
    }

    /// Adds what one file shows as a whole.
    pub fn of_file(self, profile: &Profile) -> Self {
        Self { has_semicolons: profile.has_semicolons == Some(true), ..self }
    }

    /// Adds what the file has in one of those columns.
    pub fn add(&mut self, rules: &Rules, column: &Column, file: &Evidence) {
        if let Some(learnt) = rules.contradicted(Convention::remembered_by(column), file) {
            self.contradicted[learnt.question() as usize] = true;
        }
    }
}

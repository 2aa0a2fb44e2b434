//! A term is a lowered part of an expression. This module also finds the common type of several terms.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, NullArray, StringArray, cast::AsArray, types::Int64Type,
};
use landfall_core::ColumnType::{self, Boolean, Date, Decimal, Float, Integer, Json, Text, Timestamp, TimestampTz};

use crate::{batch::Batch, decimal::Digits, failure::Failure, step::Step};

#[derive(Clone, Debug)]
pub struct Term {
    pub step: Step,
    /// The type is `None` for a null of no type. It is never [`Json`], which is text here.
    pub kind: Option<ColumnType>,
    /// The term uses no column, not even one with only nulls.
    pub constant: bool,
}

impl Term {
    pub fn new(step: Step, kind: ColumnType) -> Self {
        Self { step, kind: Some(kind), constant: false }
    }

    /// `value` is an array of one value.
    pub fn literal(value: ArrayRef, kind: Option<ColumnType>) -> Self {
        Self { step: Step::Literal(value), kind, constant: true }
    }

    pub fn text(text: &str) -> Self {
        Self::literal(Arc::new(StringArray::from(vec![text])), Some(Text))
    }

    pub fn integer(number: i64) -> Self {
        Self::literal(Arc::new(Int64Array::from(vec![number])), Some(Integer))
    }

    pub fn float(number: f64) -> Self {
        Self::literal(Arc::new(Float64Array::from(vec![number])), Some(Float))
    }

    pub fn boolean(flag: bool) -> Self {
        Self::literal(Arc::new(BooleanArray::from(vec![flag])), Some(Boolean))
    }

    pub fn null() -> Self {
        Self::literal(Arc::new(NullArray::new(1)), None)
    }

    pub fn column(index: usize, kind: Option<ColumnType>) -> Self {
        let Some(kind) = kind else { return Self { constant: false, ..Self::null() } };
        Self::new(Step::Column(index), if kind == Json { Text } else { kind })
    }

    /// Gives the value, if it is the same for all rows of all files.
    pub fn value(&self) -> Option<&ArrayRef> {
        match &self.step {
            Step::Literal(value) if self.constant => Some(value),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        self.value()?.as_string_opt::<i32>()?.iter().next()?
    }

    pub fn as_integer(&self) -> Option<i64> {
        self.value()?.as_primitive_opt::<Int64Type>()?.iter().next()?
    }

    pub fn as_boolean(&self) -> Option<bool> {
        self.value()?.as_boolean_opt()?.iter().next()?
    }

    /// Evaluates a term that uses no column.
    pub fn folded(&self) -> Result<Self, String> {
        let value = self.step.evaluate(&Batch::new(&[], 1)).map_err(Failure::into_reason)?;
        Ok(Self::literal(value.array, self.kind))
    }

    /// Gives the room that an exact number needs. A literal needs only its own, so `amount * 2` stays narrow.
    pub fn digits(&self) -> Option<Digits> {
        match (self.kind?, self.as_integer()) {
            (Integer, Some(number)) => {
                Some(Digits { whole: number.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1, scale: 0 })
            }
            (Integer, None) => Some(Digits::INTEGER),
            (Decimal { precision, scale }, _) => Some(Digits { whole: precision - scale, scale }),
            _ => None,
        }
    }
}

/// Returns the type in which all of `terms` are compared or returned. Text gives way to any other type, as in Spark.
pub fn common_type(terms: &[Term]) -> Result<Option<ColumnType>, String> {
    let has_text = terms.iter().any(|term| term.kind == Some(Text));
    let mut kinds = terms.iter().filter_map(|term| term.kind).filter(|kind| *kind != Text);
    let Some(first) = kinds.next() else { return Ok(has_text.then_some(Text)) };
    let common = kinds.try_fold(first, |ours, theirs| match (ours, theirs) {
        _ if ours == theirs => Ok(ours),
        (Float, Integer | Decimal { .. }) | (Integer | Decimal { .. }, Float) => Ok(Float),
        (Decimal { .. }, Integer | Decimal { .. }) | (TimestampTz, Date | Timestamp) | (Timestamp, Date) => Ok(ours),
        (Integer, Decimal { .. }) | (Date | Timestamp, TimestampTz) | (Date, Timestamp) => Ok(theirs),
        _ => Err(format!("{ours} and {theirs} have no common type; CAST one of them")),
    })?;
    Ok(match common {
        Decimal { .. } if has_text => Some(Float),
        Decimal { .. } => common_digits(terms).map(Digits::column_type),
        _ => Some(common),
    })
}

/// Returns the digits that hold every exact number among `terms`, which can be more than a decimal has.
pub fn common_digits(terms: &[Term]) -> Option<Digits> {
    terms.iter().filter_map(Term::digits).reduce(Digits::union)
}

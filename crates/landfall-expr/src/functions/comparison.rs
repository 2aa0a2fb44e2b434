//! Implements comparisons, whose operands are first converted to one type.

use std::{collections::HashSet, sync::Arc};

use ahash::RandomState;
use arrow_array::{
    Array, ArrayRef, BooleanArray, Datum, Decimal256Array, Float64Array,
    cast::AsArray,
    types::{Decimal128Type, Float64Type, Int64Type},
};
use arrow_buffer::{BooleanBuffer, NullBuffer, i256};
use arrow_ord::cmp;
use arrow_schema::{ArrowError, DataType};
use arrow_select::zip::zip;
use landfall_core::ColumnType::{Boolean, Decimal};

use super::{Function, MANY, function, logic};
use crate::{
    batch::Batch,
    call::{Call, Lowered},
    failure::Failure,
    step::{Step, Vector},
    term::{Term, common_digits, common_type},
};

pub(super) const FUNCTIONS: &[Function] = &[
    function("greatest", 2..=MANY, |call| extreme(call, cmp::gt)),
    function("least", 2..=MANY, |call| extreme(call, cmp::lt)),
];

/// A predicate is one of Arrow's kernels that tests two values, such as [`cmp::eq`].
pub type Predicate = fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>;

/// Applies `predicate` to two operands of one type.
pub fn test(operands: Vec<Step>, predicate: Predicate) -> Term {
    let step = Step::eager(operands, move |sides, _| apply(predicate, &canonical(&sides[0]), &canonical(&sides[1])));
    Term::new(step, Boolean)
}

fn apply(predicate: Predicate, left: &Vector, right: &Vector) -> Result<Vector, Failure> {
    Ok(Vector { array: Arc::new(predicate(left, right)?), is_scalar: left.is_scalar && right.is_scalar })
}

/// Arrow compares floats by their bits, but in Spark the two zeros are equal, and so are all NaNs.
fn canonical(values: &Vector) -> Vector {
    let Some(floats) = values.array.as_primitive_opt::<Float64Type>() else { return values.clone() };
    let floats: Float64Array = floats.unary(|number| if number.is_nan() { f64::NAN } else { number + 0.0 });
    values.with(floats)
}

/// Gives the arguments in one type, in which no exact number is rounded or overflows.
fn comparable(call: Call) -> Result<Vec<Step>, String> {
    match (common_type(&call.arguments)?, common_digits(&call.arguments)) {
        (Some(Decimal { .. }), Some(digits)) if !digits.fits() => {
            Ok(call.arguments.into_iter().map(|term| widen(term, digits.scale)).collect())
        }
        (kind, _) => Ok(call.of(&[kind.unwrap_or(Boolean)])?.operands()),
    }
}

/// Gives the digits of an integer or a decimal at `scale`. They have at most 76 places, which 256 bits hold.
fn widen(term: Term, scale: u8) -> Step {
    let Some(digits) = term.digits() else { return Step::Literal(Arc::new(Decimal256Array::new_null(1))) };
    let factor = i256::from_i128(10_i128.pow((scale - digits.scale).into()));
    Step::eager(vec![term.step], move |operands, _| {
        let numbers = &operands[0];
        let scaled = |unscaled: i128| i256::from_i128(unscaled).wrapping_mul(factor);
        let wide: Decimal256Array = match numbers.array.as_primitive_opt::<Int64Type>() {
            Some(integers) => integers.unary(|integer| scaled(integer.into())),
            None => numbers.array.as_primitive::<Decimal128Type>().unary(scaled),
        };
        Ok(numbers.with(wide))
    })
}

pub fn compare(call: Call, predicate: Predicate) -> Lowered {
    Ok(test(comparable(call)?, predicate))
}

pub fn between(call: Call) -> Lowered {
    let side = |bound: usize, predicate: Predicate| {
        compare(call.with(vec![call.arguments[0].clone(), call.arguments[bound].clone()]), predicate)
    };
    logic::and(call.with(vec![side(1, cmp::gt_eq)?, side(2, cmp::lt_eq)?]))
}

pub fn among(call: Call) -> Lowered {
    let is_known = call.arguments[1..].iter().all(|item| item.value().is_some());
    let mut list = comparable(call.clone())?;
    let sought = list.remove(0);
    if is_known {
        let set = ValueSet::new(&list).map_err(Failure::into_reason)?;
        return Ok(Term::new(Step::eager(vec![sought], move |operands, _| Ok(set.find(&operands[0]))), Boolean));
    }
    logic::or(call.with(list.into_iter().map(|item| test(vec![sought.clone(), item], cmp::eq)).collect()))
}

/// A value set holds the constants of an `IN` list, so that a long list costs a row no more than a short one.
struct ValueSet {
    values: HashSet<Box<[u8]>, RandomState>,
    has_null: bool,
}

impl ValueSet {
    fn new(constants: &[Step]) -> Result<Self, Failure> {
        let mut set = Self { values: HashSet::with_hasher(RandomState::new()), has_null: false };
        for constant in constants {
            let value = canonical(&constant.evaluate(&Batch::new(&[], 1))?).array;
            if value.is_null(0) {
                set.has_null = true;
            } else {
                test_bytes(&value, |bytes| set.values.insert(bytes.into()));
            }
        }
        Ok(set)
    }

    fn find(&self, sought: &Vector) -> Vector {
        let found = test_bytes(&canonical(sought).array, |bytes| self.values.contains(bytes));
        // A null in the list might be any value, so no value is known to be missing from it.
        let known = self.has_null.then(|| NullBuffer::new(found.clone()));
        sought.with(BooleanArray::new(found, NullBuffer::union(sought.array.nulls(), known.as_ref())))
    }
}

/// Calls `test` with the bytes that stand for each value, null or not.
fn test_bytes(array: &ArrayRef, mut test: impl FnMut(&[u8]) -> bool) -> BooleanBuffer {
    let rows = array.len();
    match (array.data_type(), array.data_type().primitive_width()) {
        (_, Some(width)) => {
            let data = array.to_data();
            let bytes = &data.buffers()[0].as_slice()[data.offset() * width..];
            BooleanBuffer::collect_bool(rows, |row| test(&bytes[row * width..][..width]))
        }
        (DataType::Boolean, _) => {
            let flags = array.as_boolean();
            BooleanBuffer::collect_bool(rows, |row| test(&[flags.value(row).into()]))
        }
        (DataType::Binary, _) => {
            let blobs = array.as_binary::<i32>();
            BooleanBuffer::collect_bool(rows, |row| test(blobs.value(row)))
        }
        _ => {
            let texts = array.as_string::<i32>();
            BooleanBuffer::collect_bool(rows, |row| test(texts.value(row).as_bytes()))
        }
    }
}

/// Gives the argument that `beats` the others. Nulls take no part.
fn extreme(call: Call, beats: Predicate) -> Lowered {
    let call = call.unified()?;
    let Some(kind) = call.kind(0) else { return Ok(Term::null()) };
    let step = Step::eager(call.operands(), move |operands, rows| {
        let mut best = operands[0].clone();
        for next in &operands[1..] {
            let is_better = &apply(beats, next, &best)?.rows_with(true, rows) | &!&best.present(rows);
            best = zip(&BooleanArray::new(is_better, None), next, &best)?.into();
        }
        Ok(best)
    });
    Ok(Term::new(step, kind))
}

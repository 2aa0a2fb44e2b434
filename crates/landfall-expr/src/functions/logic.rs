//! Implements conditions and choices. A branch is evaluated only for the rows that reach it, so a guard protects it.

use arrow_array::{Array, BooleanArray, cast::AsArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_ord::cmp;
use arrow_select::zip::zip;
use landfall_core::ColumnType::{self, Boolean};

use super::{Function, MANY, comparison::compare, function};
use crate::{
    batch::{Batch, Merger},
    call::{Call, Lowered},
    failure::Failure,
    step::{Step, Vector},
    term::Term,
};

pub(super) const FUNCTIONS: &[Function] = &[
    function("if", 3..=3, case),
    function("coalesce", 1..=MANY, coalesce),
    function("nvl ifnull", 2..=2, coalesce),
    function("nvl2", 3..=3, |mut call| {
        call.arguments[0] = is_not_null(&call.arguments[0]);
        case(call)
    }),
    function("nullif", 2..=2, |call| {
        let equal = compare(call.clone(), cmp::eq)?;
        case(call.with(vec![equal, Term::null(), call.arguments[0].clone()]))
    }),
    function("isnull", 1..=1, |call| not(call.with(vec![is_not_null(&call.arguments[0])]))),
    function("isnotnull", 1..=1, |call| Ok(is_not_null(&call.arguments[0]))),
];

pub fn is_not_null(term: &Term) -> Term {
    let step = Step::eager(vec![term.step.clone()], |operands, rows| {
        Ok(BooleanArray::new(operands[0].present(rows), None).into())
    });
    Term::new(step, Boolean)
}

pub fn not(call: Call) -> Lowered {
    let step = Step::eager(call.of(&[Boolean])?.operands(), |operands, _| {
        let flags = operands[0].array.as_boolean();
        Ok(operands[0].with(BooleanArray::new(!flags.values(), flags.nulls().cloned())))
    });
    Ok(Term::new(step, Boolean))
}

pub fn and(call: Call) -> Lowered {
    let step = Step::lazy(call.of(&[Boolean])?.operands(), |operands, batch| connect(operands, batch, false));
    Ok(Term::new(step, Boolean))
}

pub fn or(call: Call) -> Lowered {
    let step = Step::lazy(call.of(&[Boolean])?.operands(), |operands, batch| connect(operands, batch, true));
    Ok(Term::new(step, Boolean))
}

/// Evaluates each operand for the rows that have not yet met the value that is `decisive`. A row that never meets it
/// is null if any operand was.
fn connect(operands: &[Step], batch: &Batch<'_>, decisive: bool) -> Result<Vector, Failure> {
    let mut open = batch.select_all();
    let mut met_null = BooleanBuffer::new_unset(batch.rows());
    for operand in operands {
        if open.rows() == 0 {
            break;
        }
        let flags = open.evaluate(operand)?;
        if flags.array.null_count() > 0 {
            met_null = &met_null | &open.scatter_bits(!&flags.present(open.rows()));
        }
        let undecided = !&flags.rows_with(decisive, open.rows());
        if undecided.count_set_bits() < open.rows() {
            open = batch.select(open.scatter_bits(undecided));
        }
    }
    let values = if decisive { !open.mask() } else { open.mask().clone() };
    let known = NullBuffer::new(!&(open.mask() & &met_null));
    Ok(BooleanArray::new(values, (known.null_count() > 0).then_some(known)).into())
}

fn coalesce(call: Call) -> Lowered {
    let call = call.unified()?;
    let Some(kind) = call.kind(0) else { return Ok(Term::null()) };
    Ok(Term::new(Step::lazy(call.operands(), first_present), kind))
}

fn first_present(operands: &[Step], batch: &Batch<'_>) -> Result<Vector, Failure> {
    let mut result = operands[0].evaluate(batch)?;
    for operand in &operands[1..] {
        if result.array.null_count() == 0 {
            break;
        }
        let open = batch.select(!&result.present(batch.rows()));
        let next = open.scatter(open.evaluate(operand)?)?;
        result = zip(&BooleanArray::new(open.mask().clone(), None), &next, &result)?.into();
    }
    Ok(result)
}

/// The arguments are each condition and its result, and then the result for all other rows.
pub fn case(call: Call) -> Lowered {
    let mut conditions = Vec::new();
    let mut results = Vec::new();
    for branch in call.arguments.chunks(2) {
        conditions.extend_from_slice(&branch[..branch.len() - 1]);
        results.extend(branch.last().cloned());
    }
    let mut operands = call.with(conditions).of(&[Boolean])?.operands();
    let results = call.with(results).unified()?;
    let Some(kind) = results.kind(0) else { return Ok(Term::null()) };
    let count = operands.len();
    operands.extend(results.operands());
    let step = Step::lazy(operands, move |operands, batch| choose(&operands[..count], &operands[count..], kind, batch));
    Ok(Term::new(step, kind))
}

/// `results` has one step for each condition, and a last one for the rows that meet none.
fn choose(conditions: &[Step], results: &[Step], kind: ColumnType, batch: &Batch<'_>) -> Result<Vector, Failure> {
    let mut open = batch.select_all();
    let mut merger = Merger::new(kind, batch.rows());
    for (condition, result) in conditions.iter().zip(results) {
        let met = open.evaluate(condition)?.rows_with(true, open.rows());
        if met.count_set_bits() == 0 {
            continue;
        }
        let chosen = batch.select(open.scatter_bits(met));
        let values = chosen.evaluate(result)?;
        if chosen.is_whole() {
            return Ok(values);
        }
        merger.add(&chosen, values);
        open = batch.select(open.mask() ^ chosen.mask());
        if open.rows() == 0 {
            return merger.finish().map(Vector::from);
        }
    }
    let values = open.evaluate(&results[conditions.len()])?;
    if open.is_whole() {
        return Ok(values);
    }
    merger.add(&open, values);
    merger.finish().map(Vector::from)
}

/// This is [`case`] with a value as its first argument, which is compared with what stands in each condition's place.
pub fn case_of(mut call: Call) -> Lowered {
    let subject = call.arguments.remove(0);
    let mut arguments = std::mem::take(&mut call.arguments);
    for branch in arguments.chunks_exact_mut(2) {
        branch[0] = compare(call.with(vec![subject.clone(), branch[0].clone()]), cmp::eq)?;
    }
    case(call.with(arguments))
}

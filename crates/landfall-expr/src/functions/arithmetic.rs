//! Implements the operators on numbers. None of them wraps, and only division rounds.

use arrow_buffer::i256;
use landfall_core::ColumnType::{self, Date, Decimal, Float, Integer, Text, Timestamp, TimestampTz};

use super::{Function, calendar, function};
use crate::{
    call::{Call, Lowered},
    decimal::{Digits, Exact, Rounding},
    failure::overflow,
    kernel::Value,
    term::Term,
};

pub(super) const FUNCTIONS: &[Function] = &[
    function("mod", 2..=2, remainder),
    function("pmod", 2..=2, |call| apply(call, &POSITIVE_REMAINDER)),
    function("try_divide", 2..=2, |call| divide(call.lenient())),
    function("abs", 1..=1, |call| unary(call, i128::abs, f64::abs)),
];

/// One operator, implemented for each kind of number. A result of `None` is an overflow.
struct Operation {
    integer: fn(i64, i64) -> Option<i64>,
    float: fn(f64, f64) -> f64,
    /// The third argument is the scale of the result.
    exact: fn(Exact, Exact, u8) -> Option<Exact>,
    result: fn(Digits, Digits) -> ColumnType,
    divides: bool,
}

const ADD: Operation = Operation {
    integer: i64::checked_add,
    float: |a, b| a + b,
    exact: |a, b, _| a.aligned(b, i256::checked_add),
    result: |a, b| Digits { whole: a.whole.max(b.whole) + 1, ..a.union(b) }.column_type(),
    divides: false,
};

const SUBTRACT: Operation = Operation {
    integer: i64::checked_sub,
    float: |a, b| a - b,
    exact: |a, b, _| a.aligned(b, i256::checked_sub),
    ..ADD
};

const MULTIPLY: Operation = Operation {
    integer: i64::checked_mul,
    float: |a, b| a * b,
    exact: |a, b, _| a.times(b),
    result: |a, b| Digits { whole: a.whole + b.whole + 1, scale: a.scale + b.scale }.column_type(),
    divides: false,
};

const DIVIDE: Operation = Operation {
    integer: i64::checked_div,
    float: |a, b| a / b,
    exact: |a, b, scale| a.over(b, scale.into(), Rounding::HalfUp),
    result: |a, b| Digits { whole: a.whole + b.scale, scale: (a.scale + b.whole + b.scale + 1).max(6) }.keeping(6),
    divides: true,
};

const WHOLE_QUOTIENT: Operation =
    Operation { exact: |a, b, _| a.over(b, 0, Rounding::TowardZero), result: |_, _| Integer, ..DIVIDE };

const REMAINDER: Operation = Operation {
    integer: |a, b| Some(a.wrapping_rem(b)),
    float: |a, b| a % b,
    exact: |a, b, _| a.aligned(b, i256::checked_rem),
    result: |a, b| Digits { whole: a.whole.min(b.whole), ..a.union(b) }.column_type(),
    divides: true,
};

const POSITIVE_REMAINDER: Operation = Operation {
    integer: |a, b| Some(if b > 0 { a.rem_euclid(b) } else { a.wrapping_rem(b) }),
    float: |a, b| if a % b < 0.0 { (a % b + b) % b } else { a % b },
    exact: |a, b, _| {
        a.aligned(b, |a, b| Some(if (a % b).is_negative() && b.is_positive() { a % b + b } else { a % b }))
    },
    result: |a, b| Digits { whole: b.whole, ..a.union(b) }.column_type(),
    divides: true,
};

pub fn add(mut call: Call) -> Lowered {
    if call.kind(1) == Some(Date) {
        call.arguments.reverse();
    }
    match (call.kind(0), call.kind(1)) {
        (Some(Date), Some(Integer) | None) => calendar::add_days(call, 1),
        _ => apply(call, &ADD),
    }
}

pub fn subtract(call: Call) -> Lowered {
    match (call.kind(0), call.kind(1)) {
        (Some(Date), Some(Integer)) => calendar::add_days(call, -1),
        (_, Some(Date | Timestamp | TimestampTz)) if call.kind(0).is_some() => {
            Err("the result would be an interval, which no column holds; use datediff or unix_timestamp".into())
        }
        _ => apply(call, &SUBTRACT),
    }
}

pub fn multiply(call: Call) -> Lowered {
    apply(call, &MULTIPLY)
}

/// Integers are divided as floats, so `7 / 2` is 3.5.
pub fn divide(call: Call) -> Lowered {
    let is_whole = |term: &Term| matches!(term.kind, Some(Integer | Text));
    apply(if call.arguments.iter().all(is_whole) { call.of(&[Float])? } else { call }, &DIVIDE)
}

pub fn whole_quotient(call: Call) -> Lowered {
    if call.arguments.iter().any(|term| term.kind == Some(Float)) {
        return Err("it takes integers and decimals, not float".into());
    }
    let zone = call.zone;
    apply(call, &WHOLE_QUOTIENT)?.cast(Integer, zone)
}

pub fn remainder(call: Call) -> Lowered {
    apply(call, &REMAINDER)
}

fn apply(call: Call, operation: &'static Operation) -> Lowered {
    let (Some(left), Some(right)) = (call.kind(0), call.kind(1)) else { return Ok(Term::null()) };
    let check =
        |divisor_is_zero: bool| if operation.divides && divisor_is_zero { Err("division by zero") } else { Ok(()) };
    match (left, right, call.arguments[0].digits().zip(call.arguments[1].digits())) {
        (Text, Text, _) => Err("both sides are text; CAST one to a number, or join them with ||".into()),
        (Integer | Text, Integer | Text, _) => call.of(&[Integer])?.rows(Integer, move |row| {
            check(row.integer(1) == 0)?;
            (operation.integer)(row.integer(0), row.integer(1)).map(Value::Integer).ok_or_else(|| overflow(Integer))
        }),
        (_, _, Some((left, right))) => {
            let result = (operation.result)(left, right);
            let scale = result.digits().map_or(0, |(_, scale)| scale);
            call.rows(result, move |row| {
                check(row.exact(1).0 == 0)?;
                exact_value((operation.exact)(row.exact(0).into(), row.exact(1).into(), scale), result)
            })
        }
        (Integer | Decimal { .. } | Float | Text, Integer | Decimal { .. } | Float | Text, _) => {
            call.of(&[Float])?.rows(Float, move |row| {
                check(row.float(1) == 0.0)?;
                Ok(Value::Float((operation.float)(row.float(0), row.float(1))))
            })
        }
        (Date | Timestamp | TimestampTz, ..) => {
            Err(format!("it cannot combine {left} and {right}; use an interval, as in INTERVAL 1 DAY"))
        }
        _ => Err(format!("it takes numbers, not {left} and {right}")),
    }
}

/// Converts `number` to the integer or decimal type `result`. A `number` of `None` stands for an overflow.
pub fn exact_value(number: Option<Exact>, result: ColumnType) -> Result<Value<'static>, String> {
    let value = number.and_then(|number| match result {
        Decimal { scale, .. } => number.to_decimal(scale).map(Value::Decimal),
        _ => number.to_integer().map(Value::Integer),
    });
    value.ok_or_else(|| overflow(result))
}

pub fn positive(call: Call) -> Lowered {
    unary(call, |number| number, |number| number)
}

pub fn negative(call: Call) -> Lowered {
    unary(call, |number| -number, |number| -number)
}

fn unary(call: Call, exact: fn(i128) -> i128, float: fn(f64) -> f64) -> Lowered {
    match call.kind(0) {
        None => Ok(Term::null()),
        Some(kind @ (Integer | Decimal { .. })) => call.rows(kind, move |row| {
            let (unscaled, scale) = row.exact(0);
            exact_value(Some((exact(unscaled), scale).into()), kind)
        }),
        Some(_) => call.of(&[Float])?.rows(Float, move |row| Ok(Value::Float(float(row.float(0))))),
    }
}

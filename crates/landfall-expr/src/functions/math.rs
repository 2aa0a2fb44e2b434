//! Implements rounding, and the functions of floats.

use arrow_ord::cmp;
use landfall_core::ColumnType::{Boolean, Decimal, Float, Integer};

use super::{Function, arithmetic::exact_value, comparison::compare, function, logic};
use crate::{
    call::{Call, Lowered},
    decimal::{Digits, Exact, Rounding},
    kernel::Value,
    term::Term,
};

pub(super) const FUNCTIONS: &[Function] = &[
    function("round", 1..=2, |call| round(call, Rounding::HalfUp)),
    function("bround", 1..=2, |call| round(call, Rounding::HalfEven)),
    function("floor", 1..=2, |call| floor_or_ceiling(call, Rounding::Floor)),
    function("ceil ceiling", 1..=2, |call| floor_or_ceiling(call, Rounding::Ceiling)),
    function("sign signum", 1..=1, |call| float(call, |x| if x == 0.0 { x } else { x.signum() })),
    function("sqrt", 1..=1, |call| float(call, f64::sqrt)),
    function("cbrt", 1..=1, |call| float(call, f64::cbrt)),
    function("exp", 1..=1, |call| float(call, f64::exp)),
    function("sin", 1..=1, |call| float(call, f64::sin)),
    function("cos", 1..=1, |call| float(call, f64::cos)),
    function("tan", 1..=1, |call| float(call, f64::tan)),
    function("asin", 1..=1, |call| float(call, f64::asin)),
    function("acos", 1..=1, |call| float(call, f64::acos)),
    function("atan", 1..=1, |call| float(call, f64::atan)),
    function("degrees", 1..=1, |call| float(call, f64::to_degrees)),
    function("radians", 1..=1, |call| float(call, f64::to_radians)),
    function("pi", 0..=0, |_| Ok(Term::float(std::f64::consts::PI))),
    function("atan2", 2..=2, |call| floats(call, f64::atan2)),
    function("pow power", 2..=2, |call| floats(call, f64::powf)),
    function("ln", 1..=1, |call| logarithm(call, f64::ln)),
    function("log", 1..=2, |call| logarithm(call, f64::ln)),
    function("log2", 1..=1, |call| logarithm(call, f64::log2)),
    function("log10", 1..=1, |call| logarithm(call, f64::log10)),
    function("isnan", 1..=1, is_nan),
    function("nanvl", 2..=2, |call| {
        let call = call.of(&[Float])?;
        let number = call.arguments[0].clone();
        let other = call.arguments[1].clone();
        logic::case(call.with(vec![is_nan(call.with(vec![number.clone()]))?, other, number]))
    }),
];

fn float(call: Call, function: fn(f64) -> f64) -> Lowered {
    call.of(&[Float])?.rows(Float, move |row| Ok(Value::Float(function(row.float(0)))))
}

fn floats(call: Call, function: fn(f64, f64) -> f64) -> Lowered {
    call.of(&[Float])?.rows(Float, move |row| Ok(Value::Float(function(row.float(0), row.float(1)))))
}

/// With two arguments, the first is the base. Spark gives null where there is no logarithm.
fn logarithm(call: Call, function: fn(f64) -> f64) -> Lowered {
    call.of(&[Float])?.rows(Float, move |row| {
        Ok(match row.count() {
            count if (0..count).any(|argument| row.float(argument) <= 0.0) => Value::Null,
            1 => Value::Float(function(row.float(0))),
            _ => Value::Float(function(row.float(1)) / function(row.float(0))),
        })
    })
}

/// A null is not a NaN, so it gives false.
fn is_nan(call: Call) -> Lowered {
    let found = call.clone().of(&[Float])?.rows(Boolean, |row| Ok(Value::Boolean(row.float(0).is_nan())))?;
    compare(call.with(vec![found, Term::boolean(true)]), cmp::not_distinct)
}

fn round(call: Call, rounding: Rounding) -> Lowered {
    let mut call = call.or_default(1, Term::integer(0));
    // No float has a digit further from the point.
    let places = call.pop_integer("number of places")?.clamp(-400, 400) as i32;
    let result = match call.kind(0) {
        None => return Ok(Term::null()),
        Some(Integer) => Integer,
        Some(Decimal { precision, scale }) => {
            let whole = (i32::from(precision - scale).max(-places) + 1).min(38) as u8;
            Digits { whole, scale: places.clamp(0, scale.into()) as u8 }.keeping(scale)
        }
        // A float is rounded as it is written, so 2.675 goes up although the float is a little less.
        Some(_) => {
            return call.of(&[Float])?.rows(Float, move |row| {
                let written = Exact::from_float(row.float(0));
                let rounded = written.and_then(|number| number.round(places.min(number.scale), rounding));
                Ok(Value::Float(rounded.map_or(row.float(0), Exact::to_float)))
            });
        }
    };
    call.rows(result, move |row| {
        let number = Exact::from(row.exact(0));
        exact_value(number.round(places.min(number.scale), rounding), result)
    })
}

fn floor_or_ceiling(call: Call, rounding: Rounding) -> Lowered {
    if matches!(call.kind(0), None | Some(Integer | Decimal { .. })) {
        return round(call, rounding);
    }
    if call.arguments.len() == 2 {
        return round(call.of(&[Decimal { precision: 30, scale: 15 }, Integer])?, rounding);
    }
    call.of(&[Float])?.rows(Integer, move |row| {
        exact_value(Exact::from_float(row.float(0)).and_then(|number| number.round(0, rounding)), Integer)
    })
}

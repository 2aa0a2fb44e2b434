//! Parses literal values, type names and intervals.

use std::sync::Arc;

use arrow_array::Decimal128Array;
use landfall_core::{ColumnType, values::MICROS_PER_DAY};
use sqlparser::ast::{DataType, Interval, Value};

use super::Node;
use crate::{
    decimal::{Digits, Exact},
    term::Term,
};

pub fn text(text: String) -> Node {
    Node::Literal(Term::text(&text))
}

pub fn integer(number: i64) -> Node {
    Node::Literal(Term::integer(number))
}

pub fn boolean(flag: bool) -> Node {
    Node::Literal(Term::boolean(flag))
}

pub fn null() -> Node {
    Node::Literal(Term::null())
}

pub fn value(value: &Value) -> Result<Node, String> {
    match value {
        Value::Null => Ok(null()),
        Value::Boolean(flag) => Ok(boolean(*flag)),
        Value::Number(digits, _) => number(digits),
        Value::SingleQuotedString(written) => Ok(text(unescape(written))),
        Value::SingleQuotedRawStringLiteral(written) => Ok(text(written.replace("''", "'"))),
        _ => Err(format!("{value} is not supported; text goes in single quotes")),
    }
}

pub fn number(written: &str) -> Result<Node, String> {
    if let Ok(number) = written.parse() {
        return Ok(integer(number));
    }
    let literal = if written.contains(['e', 'E']) {
        let number = written.parse::<f64>().ok().filter(|number| number.is_finite());
        number.map(|number| Node::Literal(Term::float(number)))
    } else {
        decimal(written)
    };
    literal.ok_or_else(|| format!("the number {written} has too many digits"))
}

fn decimal(written: &str) -> Option<Node> {
    let exact = Exact::parse(written)?;
    let unscaled = exact.unscaled.to_i128()?;
    let scale = u8::try_from(exact.scale).ok()?;
    let precision = scale.max(unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1);
    if !(Digits { whole: precision - scale, scale }).fits() {
        return None;
    }
    let kind = ColumnType::Decimal { precision, scale };
    let value = Decimal128Array::from(vec![unscaled]).with_data_type(kind.arrow_type());
    Some(Node::Literal(Term::literal(Arc::new(value), Some(kind))))
}

/// Spark drops a backslash that starts no escape, which turns `'\d+'` into `d+`. Here it stays, so that a regex means
/// the same with single backslashes as with doubled ones.
fn unescape(written: &str) -> String {
    let mut out = String::with_capacity(written.len());
    let mut letters = written.chars();
    while let Some(letter) = letters.next() {
        let rest = letters.as_str();
        let (meant, length) = match (letter, rest.chars().next()) {
            ('\'', _) => ('\'', 1),
            ('\\', Some(next @ ('\\' | '\'' | '"'))) => (next, 1),
            ('\\', Some('n')) => ('\n', 1),
            ('\\', Some('r')) => ('\r', 1),
            ('\\', Some('t')) => ('\t', 1),
            ('\\', Some('u')) => {
                let code = rest.get(1..5).and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?));
                code.map_or((letter, 0), |code| (code, 5))
            }
            _ => (letter, 0),
        };
        out.push(meant);
        letters = rest.get(length..).unwrap_or_default().chars();
    }
    out
}

pub fn column_type(written: &DataType) -> Result<ColumnType, String> {
    let spelled = written.to_string().to_lowercase();
    let (name, size) = spelled.split_at(spelled.find('(').unwrap_or(spelled.len()));
    Ok(match (name, size) {
        ("string" | "text" | "varchar" | "char" | "character varying", _) => ColumnType::Text,
        ("integer" | "int" | "bigint" | "long" | "smallint" | "tinyint", "") => ColumnType::Integer,
        ("float" | "double" | "double precision" | "real", "") => ColumnType::Float,
        ("decimal" | "dec" | "numeric", _) if size.contains(',') || size.is_empty() => {
            format!("decimal{size}").parse()?
        }
        ("decimal" | "dec" | "numeric", _) => format!("decimal{}", size.replace(')', ",0)")).parse()?,
        ("boolean" | "bool", "") => ColumnType::Boolean,
        ("date", "") => ColumnType::Date,
        ("time", "") => ColumnType::Time,
        ("timestamp" | "timestamp_ntz" | "timestamp without time zone", "") => ColumnType::Timestamp,
        ("timestamptz" | "timestamp_ltz" | "timestamp with time zone", "") => ColumnType::TimestampTz,
        ("bytes" | "binary" | "bytea", "") => ColumnType::Bytes,
        _ => {
            let known = "text, integer, decimal(p,s), float, boolean, date, time, timestamp, timestamptz and bytes";
            return Err(format!("nothing can be cast to {name}{size}; the types are {known}"));
        }
    })
}

/// Returns the months and the microseconds in an interval times `sign`, and whether it has a unit shorter than a day.
pub fn interval(interval: &Interval, sign: i64) -> Result<[Node; 3], String> {
    let unit = interval.leading_field.as_ref().map(ToString::to_string).unwrap_or_default();
    let spelled = format!("{} {unit}", interval.value).replace('\'', "").to_lowercase();
    let words: Vec<&str> = spelled.split_whitespace().collect();
    let total = words.chunks(2).try_fold((0_i64, 0_i64, false), |(months, micros, has_time), pair| {
        let amount = pair[0].parse::<i64>().ok()?.checked_mul(sign)?;
        let (unit_months, unit_micros) = match pair.get(1)?.trim_end_matches('s') {
            "year" => (12, 0),
            "month" => (1, 0),
            "week" => (0, 7 * MICROS_PER_DAY),
            "day" => (0, MICROS_PER_DAY),
            "hour" => (0, 3_600_000_000),
            "minute" => (0, 60_000_000),
            "second" => (0, 1_000_000),
            "millisecond" => (0, 1000),
            "microsecond" => (0, 1),
            _ => return None,
        };
        Some((
            months.checked_add(amount.checked_mul(unit_months)?)?,
            micros.checked_add(amount.checked_mul(unit_micros)?)?,
            has_time || unit_micros % MICROS_PER_DAY != 0,
        ))
    });
    match total {
        Some((months, micros, has_time)) if !words.is_empty() && interval.last_field.is_none() => {
            Ok([integer(months), integer(micros), boolean(has_time)])
        }
        _ => Err("write an interval in whole numbers, as in INTERVAL 3 DAYS or INTERVAL '1 day 2 hours'".into()),
    }
}

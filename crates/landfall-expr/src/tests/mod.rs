mod answers;
mod columns;
mod failures;
mod keys;
mod properties;
mod refusals;

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, NullArray, StringArray};
use chrono_tz::{Europe::Berlin, UTC};
use landfall_core::{ColumnType, values::ColumnView};

use crate::{Evaluated, Expression};

/// A name, a type or `null`, and values as text.
type Input<'a> = (&'a str, &'a str, &'a [Option<&'a str>]);

/// The row that [`answer`] uses.
const ROW: &[Input<'static>] = &[
    ("n", "integer", &[Some("7")]),
    ("zero", "integer", &[Some("0")]),
    ("big", "integer", &[Some("9223372036854775807")]),
    ("amount", "decimal(18,2)", &[Some("1234.55")]),
    ("wide", "decimal(38,0)", &[Some("99999999999999999999999999999999999999")]),
    ("f", "float", &[Some("2.675")]),
    ("s", "text", &[Some("Grüße aus köln")]),
    ("digits", "text", &[Some("10")]),
    ("flag", "boolean", &[Some("true")]),
    ("d", "date", &[Some("2024-02-29")]),
    ("t", "time", &[Some("09:30:15.25")]),
    ("ts", "timestamp", &[Some("2024-03-30 14:05:09.120")]),
    ("tz", "timestamptz", &[Some("2024-03-30 23:30:00Z")]),
    ("doc", "json", &[Some(r#"{"a": {"b": [10, {"c": "x \" y"}]}, "k l": true, "none": null}"#)]),
    ("blob", "bytes", &[Some("abc")]),
    ("no_text", "text", &[None]),
    ("no_n", "integer", &[None]),
    ("absent", "null", &[None]),
];

fn column(kind: Option<ColumnType>, values: &[Option<&str>]) -> ArrayRef {
    let texts: ArrayRef = Arc::new(StringArray::from(values.to_vec()));
    match kind {
        None => Arc::new(NullArray::new(values.len())),
        Some(ColumnType::Json) => texts,
        Some(kind) => {
            let cast = Expression::parse(&format!("CAST(x AS {kind})"), UTC).unwrap();
            let evaluated = cast.bind(&[Some(ColumnType::Text)]).unwrap().evaluate(&[texts], values.len());
            assert_eq!(evaluated.failures, []);
            evaluated.values
        }
    }
}

/// Evaluates in Berlin, and checks what every result must satisfy.
fn evaluate(sql: &str, inputs: &[Input<'_>]) -> Result<(Option<ColumnType>, Evaluated), String> {
    let expression = Expression::parse(sql, Berlin)?;
    let mut types = Vec::new();
    let mut columns = Vec::new();
    let rows = inputs[0].2.len();
    for name in expression.columns() {
        let (_, kind, values) = inputs.iter().find(|input| input.0 == name).ok_or(format!("no column {name}"))?;
        types.push(kind.parse().ok());
        columns.push(column(kind.parse().ok(), values));
    }
    let bound = expression.bind(&types)?;
    let evaluated = bound.evaluate(&columns, rows);
    assert_eq!(*evaluated.values.data_type(), bound.column_type().unwrap_or(ColumnType::Text).arrow_type(), "{sql}");
    assert_eq!(evaluated.values.len(), rows, "{sql}");
    assert!(evaluated.failures.is_sorted_by(|a, b| a.0 < b.0), "{sql}");
    assert!(evaluated.failures.iter().all(|(row, _)| evaluated.values.is_null(*row)), "{sql}");
    Ok((bound.column_type(), evaluated))
}

/// Each row's value as a sink would spell it, or `NULL`, or `fails: ` and the reason.
fn spelled(kind: Option<ColumnType>, evaluated: &Evaluated) -> Vec<String> {
    let view = ColumnView::new(&evaluated.values, kind.unwrap_or(ColumnType::Text)).unwrap();
    let mut rows = vec!["NULL".to_owned(); evaluated.values.len()];
    for (row, spelled) in rows.iter_mut().enumerate().filter(|(row, _)| !view.is_null(*row)) {
        let mut out = Vec::new();
        view.write_text(row, &mut out);
        *spelled = String::from_utf8(out).unwrap();
    }
    for (row, reason) in &evaluated.failures {
        rows[*row] = format!("fails: {reason}");
    }
    rows
}

fn values(sql: &str, inputs: &[Input<'_>]) -> Vec<String> {
    let (kind, evaluated) = evaluate(sql, inputs).unwrap_or_else(|error| panic!("{sql}: {error}"));
    spelled(kind, &evaluated)
}

/// The type and the value for [`ROW`], or why there is none.
fn answer(sql: &str) -> String {
    match evaluate(sql, ROW) {
        Err(error) => format!("refused: {error}"),
        Ok((kind, evaluated)) if !evaluated.failures.is_empty() => spelled(kind, &evaluated).remove(0),
        Ok((kind, evaluated)) => {
            format!("{} {}", kind.map_or("untyped".into(), |kind| kind.to_string()), spelled(kind, &evaluated)[0])
        }
    }
}

/// Reports all the cases that are wrong, not only the first.
#[track_caller]
fn check<'a>(cases: impl IntoIterator<Item = (&'a str, &'a str)>, fault: impl Fn(&str, &str) -> Option<String>) {
    let report =
        |(sql, expected)| Some(format!("{sql}\n    expected {expected}\n    got      {}", fault(sql, expected)?));
    let faults: Vec<String> = cases.into_iter().filter_map(report).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[track_caller]
fn check_answers(cases: &[(&str, &str)]) {
    check(cases.iter().copied(), |sql, expected| Some(answer(sql)).filter(|got| got != expected));
}

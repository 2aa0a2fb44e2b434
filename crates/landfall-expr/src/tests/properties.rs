use std::collections::BTreeMap;

use chrono::DateTime;
use chrono_tz::{Europe::Berlin, UTC};
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use super::{Input, column, evaluate, spelled, values};
use crate::{Expression, functions};

/// The edges of every type.
const EDGES: &[Input<'static>] = &[
    (
        "n",
        "integer",
        &[Some("0"), Some("-9223372036854775808"), Some("9223372036854775807"), Some("-1"), Some("2"), None],
    ),
    ("m", "decimal(38,38)", &[Some("0"), Some("1e-38"), Some("-.99"), None, Some(".5"), Some(".25")]),
    ("w", "decimal(38,0)", &[Some("-9e37"), None, Some("9e37"), Some("0"), Some("1"), Some("12")]),
    ("f", "float", &[Some("NaN"), Some("-inf"), Some("1e308"), Some("-0"), None, Some("5e-324")]),
    ("s", "text", &[None, Some(""), Some("ß𝄞 é"), Some("12"), Some("2024-02-29"), Some("\\")]),
    ("b", "boolean", &[Some("t"), Some("f"), None, Some("t"), Some("f"), Some("t")]),
    ("d", "date", &[Some("0001"), Some("9999-12-31"), Some("2024-02-29"), None, Some("1969"), Some("1970")]),
    ("t", "time", &[Some("0:00"), Some("23:59:59.999999"), None, None, Some("1:00"), Some("2:00")]),
    ("ts", "timestamp", &[Some("0001"), Some("9999-12-31 23:59"), Some("2024-03-31 2:30"), None, None, Some("1969")]),
    ("tz", "timestamptz", &[Some("9999-12-31 23:59"), Some("0001"), Some("2024-10-27 1:30"), None, None, Some("1969")]),
    ("y", "bytes", &[Some(""), Some("é"), None, Some("a"), Some("b"), Some("c")]),
    ("z", "null", &[None; 6]),
];

const LITERALS: &[&str] =
    &["NULL", "0", "-1", "2", "256", "1.5", "''", "'(.)'", "'yyyy'", "'week'", "'$'", "'UTC'", "true", "'12'"];

fn leaves() -> Vec<&'static str> {
    EDGES.iter().map(|input| input.0).chain(LITERALS.iter().copied()).collect()
}

/// Refusing is fine. A result must have its promised type, and be for each row what that row gives alone.
fn check_rows_are_independent(sql: &str) {
    let Ok((kind, evaluated)) = evaluate(sql, EDGES) else { return };
    for (row, together) in spelled(kind, &evaluated).into_iter().enumerate() {
        assert!(!together.contains("rror"), "{sql}: {together}");
        let alone: Vec<Input<'_>> = EDGES.iter().map(|(name, kind, all)| (*name, *kind, &all[row..=row])).collect();
        assert_eq!(values(sql, &alone), [together], "{sql}, row {row}");
    }
}

#[test]
fn every_function_takes_the_edges_of_every_type_or_refuses_them() {
    let typed = |(name, kind, values): &Input<'static>| (*name, (kind.parse().ok(), column(kind.parse().ok(), values)));
    let edges: BTreeMap<_, _> = EDGES.iter().map(typed).collect();
    let rests = ["", ", n", ", s", ", 2", ", '(.)'", ", 'yyyy'", ", n, n", ", s, n", ", n, s", ", s, s"];
    for sql in functions::all().flat_map(|function| rests.map(|rest| format!("{}(x{rest})", function.name))) {
        let Ok(expression) = Expression::parse(&sql, Berlin) else { continue };
        for x in edges.values() {
            let input = |name: &String| edges.get(name.as_str()).unwrap_or(x).clone();
            let (types, columns): (Vec<_>, Vec<_>) = expression.columns().iter().map(input).unzip();
            match expression.bind(&types).map(|bound| bound.evaluate(&columns, x.1.len()).failures) {
                Ok(failures) => assert!(failures.iter().all(|(_, why)| !why.contains("rror")), "{sql}: {failures:?}"),
                Err(error) => assert!(!error.contains("rror") && !error.contains("Utf8"), "{sql}: {error}"),
            }
        }
    }
}

fn expressions() -> impl Strategy<Value = String> {
    let names: Vec<&str> = functions::all().map(|function| function.name).collect();
    let operators = &["+", "-", "*", "/", "%", "DIV", "||", "=", "<", "<=>", "AND", "OR", "LIKE"][..];
    let types =
        &["text", "integer", "decimal(5,2)", "float", "boolean", "date", "time", "timestamp", "timestamptz"][..];
    select(leaves()).prop_map(String::from).prop_recursive(3, 8, 3, move |inner| {
        prop_oneof![
            (select(names.clone()), vec(inner.clone(), 1..4))
                .prop_map(|(name, all)| format!("{name}({})", all.join(", "))),
            (inner.clone(), select(operators), inner.clone())
                .prop_map(|(a, operator, b)| format!("({a} {operator} {b})")),
            (inner.clone(), select(types)).prop_map(|(a, to)| format!("CAST({a} AS {to})")),
            vec(inner.clone(), 3).prop_map(|all| format!("if({} IS NULL, {}, {})", all[0], all[1], all[2])),
            vec(inner.clone(), 2).prop_map(|all| format!("coalesce({}, {})", all[0], all[1])),
            vec(inner, 3).prop_map(|all| format!("({} IN ({}, {}))", all[0], all[1], all[2])),
        ]
    })
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_rows_result_never_depends_on_its_neighbours(sql in expressions()) {
        check_rows_are_independent(&sql);
    }

    #[test]
    fn any_text_is_parsed_or_refused_with_a_reason(sql in r#"(CASE|WHEN|END|INTERVAL|CAST|AS|IN|NOT|r'|[a1é.,e()'"`\\ +-]){0,12}"#) {
        prop_assert!(Expression::parse(&sql, UTC).err().is_none_or(|error| error != "this is not valid SQL"));
    }

    #[test]
    fn any_pattern_is_refused_or_reads_any_text_without_a_panic(
        pattern in "[yMdDHhmsSaXZ:. é]{0,8}",
        text in "[0-9+:. éZ-]{0,12}",
    ) {
        let inputs: &[Input<'_>] = &[("x", "text", &[Some(&text)])];
        if let Ok((_, evaluated)) = evaluate(&format!("coalesce(try_to_timestamp(x, '{pattern}'), try_to_date(x))"), inputs) {
            prop_assert_eq!(evaluated.failures, []);
        }
    }

    #[test]
    fn a_timestamp_is_read_back_as_it_was_written(
        micros in -62_135_596_800_000_000_i64..253_402_300_800_000_000,
        pattern in select(&["yyyyMMddHHmmssSSSSSS", "d MMMM yyyy h:m:s.SSSSSS a", "yyyy-DDD k:mm:ss.SSSSSSSSS"][..]),
    ) {
        let moment = DateTime::from_timestamp_micros(micros).unwrap().naive_utc().to_string();
        let sql = format!("x = to_timestamp(date_format(x, '{pattern}'), '{pattern}') AND x = x::text");
        prop_assert_eq!(values(&sql, &[("x", "timestamp", &[Some(&moment)])]), ["true"]);
    }

    #[test]
    fn decimal_arithmetic_is_exact(a in -1_000_000_000_i64..1_000_000_000, b in 1_i64..1_000_000_000) {
        let left = format!("{a}e-2");
        let right = format!("{b}e-4");
        let inputs: &[Input<'_>] = &[("a", "decimal(12,2)", &[Some(&left)]), ("b", "decimal(12,4)", &[Some(&right)])];
        for (sql, expected) in [
            ("(a + b) * 10000", a * 100 + b),
            ("a * b * 1000000", a * b),
            ("a % b * 10000", a * 100 % b),
            ("a DIV b", a * 100 / b),
            ("floor(a / b)", (a * 100).div_euclid(b)),
        ] {
            prop_assert_eq!(values(&format!("{sql} = {expected}"), inputs), ["true"], "{}", sql);
        }
    }
}

//! Text functions, comparisons and choices over whole columns, with nulls, empty text and letters beyond ASCII.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, StringArray};
use chrono_tz::UTC;
use landfall_core::ColumnType::{self, Float, Integer, Text};

use super::{Input, check, spelled, values};
use crate::Expression;

const INPUTS: &[Input<'static>] = &[
    ("s", "text", &[Some(" aXa "), Some(""), None, Some("ßé𝄞é"), Some("aaa")]),
    ("p", "text", &[Some("a"), Some(""), Some("a"), Some("é"), None]),
    ("n", "integer", &[Some("1"), Some("-2"), None, Some("4"), None]),
    ("m", "integer", &[Some("3"), Some("-5"), Some("0"), None, None]),
    ("w", "decimal(38,0)", &[Some("1"), Some("-9e37"), None, Some("9e37"), Some("0")]),
    ("y", "bytes", &[Some("a"), Some(""), None, Some("é"), Some("b")]),
    ("z", "null", &[None; 5]),
];

/// Each case has the values of the five rows, with `|` between them.
#[track_caller]
fn check_columns(cases: &[(&str, &str)]) {
    check(cases.iter().copied(), |sql, expected| Some(values(sql, INPUTS).join("|")).filter(|got| got != expected));
}

#[test]
fn text_is_rewritten_by_characters() {
    check_columns(&[
        ("upper(s)", " AXA ||NULL|SSÉ𝄞É|AAA"),
        ("lower(upper(s))", " axa ||NULL|ssé𝄞é|aaa"),
        ("reverse(s)", " aXa ||NULL|é𝄞éß|aaa"),
        ("trim(s)", "aXa||NULL|ßé𝄞é|aaa"),
        ("ltrim(s)", "aXa ||NULL|ßé𝄞é|aaa"),
        ("rtrim(s)", " aXa||NULL|ßé𝄞é|aaa"),
        ("btrim(s, p || ' ß')", "X||NULL|𝄞|NULL"),
        ("trim(TRAILING p FROM s)", " aXa ||NULL|ßé𝄞|NULL"),
        ("replace(s, p, '--')", " --X-- ||NULL|ß--𝄞--|NULL"),
        ("replace(s, 'aa')", " aXa ||NULL|ßé𝄞é|a"),
        ("replace(s, 'a', z)", "NULL|NULL|NULL|NULL|NULL"),
        ("translate(s, 'éaéa𝄞', '1ü23')", " üXü ||NULL|ß11|üüü"),
        ("translate(s, p, '𝄞')", " 𝄞X𝄞 ||NULL|ß𝄞𝄞𝄞|NULL"),
        ("concat_ws('·', s, p, z)", " aXa ·a|·|a|ßé𝄞é·é|aaa"),
        ("concat_ws(p, 'x', n)", "xa1|x-2|x|xé4|NULL"),
        ("substring(s, n)", " aXa ||NULL|é|NULL"),
        ("substring(s, -n, 1)", " ||NULL|ß|NULL"),
    ]);
}

#[test]
fn text_is_measured_and_searched_by_characters() {
    check_columns(&[
        ("length(s)", "5|0|NULL|4|3"),
        ("ascii(s)", "32|0|NULL|223|97"),
        ("instr(s, p)", "2|1|NULL|2|NULL"),
        ("instr('𝄞é', p)", "0|1|0|2|NULL"),
        ("levenshtein(s, p)", "4|0|NULL|3|NULL"),
        ("contains(s, p)", "true|true|NULL|true|NULL"),
        ("contains(s, '%')", "false|false|NULL|false|false"),
        ("startswith(s, p)", "false|true|NULL|false|NULL"),
        ("startswith('ab', p)", "true|true|true|false|NULL"),
        ("endswith(s, p)", "false|true|NULL|true|NULL"),
        ("endswith(z, 'a')", "NULL|NULL|NULL|NULL|NULL"),
    ]);
}

#[test]
fn greatest_and_least_pass_over_nulls() {
    check_columns(&[
        ("greatest(n, m)", "3|-2|0|4|NULL"),
        ("least(n, m)", "1|-5|0|4|NULL"),
        ("least(z, 2, n)", "1|-2|2|2|2"),
        ("greatest(s, p)", "a||a|é|aaa"),
    ]);
}

#[test]
fn a_list_is_searched_in_every_type() {
    check_columns(&[
        ("n IN (4, -2)", "false|true|NULL|true|NULL"),
        ("n IN (4, NULL)", "NULL|NULL|NULL|true|NULL"),
        ("3 IN (n, m)", "true|false|NULL|NULL|NULL"),
        ("s IN ('', 'aaa')", "false|true|NULL|false|true"),
        ("y IN ('é', 'a')", "true|false|NULL|true|false"),
        ("(n > 0) IN (false)", "false|true|NULL|false|NULL"),
        ("w IN (0.5, 1, NULL)", "true|NULL|NULL|NULL|NULL"),
        ("w > 0.5", "true|false|NULL|true|false"),
        ("z IN (1)", "NULL|NULL|NULL|NULL|NULL"),
    ]);
}

#[test]
fn branches_give_their_values_to_the_right_rows() {
    check_columns(&[
        ("n > 0 AND m > 0", "true|false|false|NULL|NULL"),
        ("n > 1 OR m > 0 OR s = 'aaa'", "true|false|NULL|true|true"),
        ("coalesce(n, m + 1, length(s))", "1|-2|1|4|3"),
        ("coalesce(z, n, 9)", "1|-2|9|4|9"),
        ("CASE WHEN n < 0 THEN 'x' WHEN m >= 0 THEN if(n = 1, upper(s), p) ELSE s END", " AXA |x|a|ßé𝄞é|aaa"),
        ("if(m <= 0, if(n IS NULL, 1 DIV m, 7), 8)", "8|7|fails: division by zero|8|8"),
    ]);
}

fn evaluate_array(sql: &str, kind: ColumnType, column: ArrayRef) -> Vec<String> {
    let bound = Expression::parse(sql, UTC).unwrap().bind(&[Some(kind)]).unwrap();
    let rows = column.len();
    spelled(bound.column_type(), &bound.evaluate(&[column], rows))
}

#[test]
fn a_slice_of_a_column_is_read_from_its_own_start() {
    let texts = StringArray::from(vec![Some("é"), Some("ab"), None, Some("c"), Some("d")]).slice(1, 3);
    assert_eq!(evaluate_array("upper(x)", Text, Arc::new(texts)), ["AB", "NULL", "C"]);
    let numbers = Int64Array::from(vec![1, 2, 3]).slice(1, 2);
    assert_eq!(evaluate_array("x IN (1, 3)", Integer, Arc::new(numbers)), ["false", "true"]);
}

#[test]
fn the_sign_of_a_zero_or_a_nan_does_not_count_in_a_comparison() {
    let floats: ArrayRef = Arc::new(Float64Array::from(vec![-0.0, -f64::NAN, -1.0]));
    assert_eq!(evaluate_array("x >= 0", Float, Arc::clone(&floats)), ["true", "true", "false"]);
    assert_eq!(evaluate_array("x IN (0e0, 'NaN')", Float, floats), ["true", "true", "false"]);
}

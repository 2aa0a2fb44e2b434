use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use arrow_array::{Array, ArrayRef, Int64Array};
use chrono_tz::UTC;
use landfall_core::ColumnType::Integer;

use super::{Input, check_answers, values};
use crate::{
    Bound, Expression,
    call::Build,
    step::Step,
    syntax::{self, Node},
    term::Term,
};

const INPUTS: &[Input<'static>] = &[
    ("a", "text", &[Some("12"), Some("x"), None, Some("30"), Some("8")]),
    ("b", "integer", &[Some("4"), Some("0"), Some("0"), Some("0"), None]),
];

#[test]
fn each_row_fails_alone_for_its_own_reason() {
    assert_eq!(
        values("CAST(a AS INT) / b", INPUTS),
        ["3.0", r#"fails: "x" cannot be cast to integer"#, "NULL", "fails: division by zero", "NULL"]
    );
}

#[test]
fn a_failure_inside_a_branch_names_the_right_row() {
    assert_eq!(
        values("CASE WHEN b = 4 THEN 1 WHEN a <> '30' THEN CAST(a AS INT) ELSE -1 END", INPUTS),
        ["1", r#"fails: "x" cannot be cast to integer"#, "-1", "-1", "8"]
    );
}

#[test]
fn guards_protect_their_branches() {
    for (sql, expected) in [
        ("CASE WHEN b <> 0 THEN 8 DIV b END", ["2", "NULL", "NULL", "NULL", "NULL"]),
        ("CASE b WHEN 0 THEN 0 ELSE 8 DIV b END", ["2", "0", "0", "0", "NULL"]),
        ("CASE WHEN b = 0 THEN 0 WHEN 8 DIV b = 2 THEN 1 END", ["1", "0", "0", "0", "NULL"]),
        (r"if(a RLIKE '^\d+$', CAST(a AS INT), 0)", ["12", "0", "0", "30", "8"]),
        ("if(b = 99, 1 DIV 0, 1)", ["1", "1", "1", "1", "1"]),
        ("b <> 0 AND 8 / b > 1", ["true", "false", "false", "false", "NULL"]),
        ("b = 0 OR 8 / b > 2", ["false", "true", "true", "true", "NULL"]),
        ("coalesce(b, CAST(a AS INT))", ["4", "0", "0", "0", "8"]),
        ("nvl2(b, 1, CAST(a AS INT))", ["1", "1", "1", "1", "8"]),
        ("8 DIV nullif(b, 0)", ["2", "NULL", "NULL", "NULL", "NULL"]),
        ("try_cast(a AS INT)", ["12", "NULL", "NULL", "30", "8"]),
    ] {
        assert_eq!(values(sql, INPUTS), expected, "{sql}");
    }
}

#[test]
fn nothing_wraps_or_leaves_the_range_of_its_type() {
    let integer = "fails: overflow: the result does not fit integer";
    let years = "fails: the date is outside the years 1 to 9999";
    check_answers(&[
        ("big + 1", integer),
        ("big * 2", integer),
        ("-2 - big", integer),
        ("-(-big - 1)", integer),
        ("abs(-big - 1)", integer),
        ("(-big - 1) DIV -1", integer),
        ("round(big, -1)", integer),
        ("floor(f * 1e30)", integer),
        ("wide + 1", "fails: overflow: the result does not fit decimal(38,0)"),
        ("wide * wide", "fails: overflow: the result does not fit decimal(38,0)"),
        ("CAST(amount AS DECIMAL(4,1))", "fails: overflow: 1234.55 does not fit decimal(4,1)"),
        ("date_add(d, 3000000)", years),
        ("d - big", years),
        ("add_months(d, big)", years),
        ("ts + INTERVAL 8000 YEARS", years),
        ("from_unixtime(1700000000000 + n)", years),
        ("lpad(s, big)", "fails: padding or repeating gives more than 10000 characters"),
    ]);
}

#[test]
fn text_is_never_compared_with_a_number_or_a_date_as_text() {
    check_answers(&[
        ("digits > 9", "boolean true"),
        ("digits IN (9, 10.0)", "boolean true"),
        ("s > 9", r#"fails: "Grüße aus köln" cannot be cast to integer"#),
        ("s > d", r#"fails: "Grüße aus köln" cannot be cast to date"#),
        ("to_date(digits, 'dd.MM.yyyy')", r#"fails: "10" is not a date of the form dd.MM.yyyy"#),
    ]);
}

#[test]
fn a_failure_in_one_of_arrows_kernels_is_traced_to_its_row() {
    let huge = "_".repeat(50_000);
    let got = values("'ab' LIKE p", &[("p", "text", &[Some("a_"), Some(&huge), Some("b%")])]);
    assert_eq!([&got[0], &got[2]], ["true", "false"]);
    assert!(got[1].starts_with("fails: ") && got[1].contains("size limit") && !got[1].contains("error"), "{}", got[1]);
}

#[test]
fn any_number_of_failing_rows_costs_one_more_pass() {
    static PASSES: AtomicUsize = AtomicUsize::new(0);
    let counted: Build = |call| {
        let step = Step::lazy(call.operands(), |operands, batch| {
            PASSES.fetch_add(1, Ordering::Relaxed);
            operands[0].evaluate(batch)
        });
        Ok(Term::new(step, Integer))
    };
    let mut tree = syntax::parse("10 DIV x").unwrap();
    tree.root = Node::Call { name: "counted", build: counted, arguments: vec![tree.root] };
    let column: ArrayRef = Arc::new(Int64Array::from_iter_values((0..20_000).map(|row| row % 2)));
    let evaluated = Bound::new(&tree, &[Some(Integer)], UTC).unwrap().evaluate(&[column], 20_000);
    assert_eq!((evaluated.failures.len(), evaluated.values.null_count()), (10_000, 10_000));
    assert_eq!(PASSES.load(Ordering::Relaxed), 2);
}

#[test]
fn no_rows_give_no_values_and_no_failures() {
    let evaluated = Expression::parse("1 DIV 0", UTC).unwrap().bind(&[]).unwrap().evaluate(&[], 0);
    assert_eq!((evaluated.values.len(), evaluated.failures.len()), (0, 0));
}

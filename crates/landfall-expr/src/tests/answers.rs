use std::sync::Arc;

use chrono_tz::UTC;
use landfall_core::ColumnType;

use super::{ROW, answer, check, check_answers, values};
use crate::{Expression, functions};

#[test]
fn answers_are_those_that_spark_gave() {
    let lines = include_str!("spark.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    check(lines.map(|line| line.split_once(" → ").unwrap()), |sql, expected| {
        let ours = answer(sql);
        let got = match ours.split_once(' ').unwrap().0 {
            "fails:" | "refused:" => "fails".to_owned(),
            kind => {
                let spelled = values(&format!("'[' || CAST(({sql}) AS STRING) || ']'"), ROW).remove(0);
                format!("{} {spelled}", kind.replace("timestamptz", "timestamp"))
            }
        };
        (got != expected).then(|| format!("{got} ({ours})"))
    });
}

#[test]
fn every_function_is_in_the_manual_and_was_compared_with_spark() {
    let manual = include_str!("../../../../docs/expressions.md");
    let cases = include_str!("spark.txt").to_lowercase();
    let not_in_spark = ["strpos", "starts_with", "ends_with", "substr_index", "hmac_sha256"];
    for name in functions::all().map(|function| function.name) {
        assert!(
            manual.contains(&format!("`{name}`")) || manual.contains(&format!("`{name}(")),
            "{name} is undocumented"
        );
        assert!(cases.contains(&format!("{name}(")) || not_in_spark.contains(&name), "{name} has no case");
    }
}

#[test]
fn names_are_listed_once_as_they_are_written() {
    let sql = r#"concat(Amount, "Betrag (EUR)", `a.b`, Amount, größe, `x``y`, user, date, interval, _file, 'text')"#;
    let expected = ["Amount", "Betrag (EUR)", "a.b", "größe", "x`y", "user", "date", "interval", "_file"];
    assert_eq!(Expression::parse(sql, UTC).unwrap().columns(), expected);
}

#[test]
fn a_binding_is_made_once_for_each_set_of_types() {
    let expression = Expression::parse("a * 2", UTC).unwrap();
    let bind = |kind| expression.bind(&[Some(kind)]).unwrap();
    assert!(Arc::ptr_eq(&bind(ColumnType::Integer), &bind(ColumnType::Integer)));
    assert_eq!(bind(ColumnType::Float).column_type(), Some(ColumnType::Float));
}

#[test]
fn a_column_of_only_nulls_decides_no_type() {
    check_answers(&[
        ("absent", "untyped NULL"),
        ("absent * 1.19", "untyped NULL"),
        ("if(flag, absent, NULL)", "untyped NULL"),
        ("coalesce(absent, amount)", "decimal(18,2) 1234.55"),
        ("upper(absent)", "text NULL"),
        ("absent > d", "boolean NULL"),
        ("absent IS NULL", "boolean true"),
    ]);
}

#[test]
fn a_regex_means_the_same_with_single_and_doubled_backslashes() {
    check_answers(&[
        (r"regexp_extract('no. 42', '(\d+)')", "text 42"),
        (r"regexp_extract('no. 42', '(\\d+)')", "text 42"),
        (r"regexp_extract('no. 42', r'(\d+)')", "text 42"),
        (r"regexp_replace('a.b c', '\.|\bc', '-')", "text a-b -"),
        (r"'it''s \'a\'\tb\\'", "text it's 'a'\tb\\"),
        (r"r'C:\new'", r"text C:\new"),
    ]);
}

#[test]
fn a_timestamp_has_a_zone_only_if_its_value_or_its_pattern_has() {
    check_answers(&[
        ("to_timestamp('4.3.2026 09:30', 'd.M.yyyy HH:mm')", "timestamp 2026-03-04T09:30:00"),
        ("to_timestamp('2026-03-04 09:30+02:00', 'yyyy-MM-dd HH:mmXXX')", "timestamptz 2026-03-04T07:30:00Z"),
        ("to_timestamp(0)", "timestamptz 1970-01-01T00:00:00Z"),
        ("CAST(tz AS TIMESTAMP)", "timestamp 2024-03-31T00:30:00"),
        ("CAST(ts AS TIMESTAMPTZ)", "timestamptz 2024-03-30T13:05:09.120Z"),
        ("CAST('2026-03-04T09:30:00Z' AS TIMESTAMP)", "timestamp 2026-03-04T10:30:00"),
        ("date_trunc('day', tz)", "timestamptz 2024-03-30T23:00:00Z"),
        ("coalesce(ts, tz)", "timestamptz 2024-03-30T13:05:09.120Z"),
        ("from_utc_timestamp(tz, 'Asia/Tokyo')", "timestamp 2024-03-31T08:30:00"),
    ]);
}

#[test]
fn the_documented_differences_from_spark_hold() {
    check_answers(&[
        ("CAST('3000000000' AS INT)", "integer 3000000000"),
        ("CAST(0.00000001 AS DECIMAL(28,8)) * CAST(0.5 AS DECIMAL(28,8))", "decimal(38,16) 0.0000000050000000"),
        ("CAST(ts AS BIGINT)", "integer 1711803909"),
        ("wide > 0.5", "boolean true"),
        ("s RLIKE '(?i)KÖLN'", "boolean true"),
        ("wide IN (0.5, 99999999999999999999999999999999999999)", "boolean true"),
        ("get_json_object('{\"a\": 1.50}', '$.a')", "text 1.50"),
        ("length(base64(repeat('a', 60)))", "integer 80"),
        ("doc LIKE '{%'", "boolean true"),
        ("hour(t) || ' ' || t", "text 9 09:30:15.25"),
        ("t > '09:00'", "boolean true"),
        ("s ~ 'köln$' AND strpos(s, 'aus') = 7 AND starts_with(s, 'Gr') AND ends_with(s, 'n')", "boolean true"),
    ]);
}

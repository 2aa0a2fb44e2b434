use landfall_core::{Origin, TableSchema};
use serde_json::{Value, json};

use super::support::*;
use crate::{Applied, Coverage};

fn column(values: &str) -> File {
    File::column(&values.split('|').collect::<Vec<_>>())
}

/// The table that a first file with these values makes.
fn taught(values: &str) -> TableSchema {
    load(json!({"audit": "none"}), None, &column(values)).table
}

#[track_caller]
fn assert_later(config: Value, table: &TableSchema, written: &str, read: &[&str], rejected: &[&str]) -> Landed {
    let landed = load(config, Some(table), &column(written));
    assert_eq!((landed.values("v"), landed.rejected()), (read.to_vec(), rejected.to_vec()));
    landed
}

#[test]
fn numbers_show_their_own_marks() {
    for (written, read) in [
        ("12,5|1.500|7", "12.5|1500.0|7.0"),
        ("1,234.50|1,500", "1234.50|1500.00"),
        ("1.234,5|1,500", "1234.500|1.500"),
        ("1,234,567|1,500", "1234567|1500"),
        ("1.234.567|1.000.000|192.168.100.200", "1234567|1000000|192168100200"),
        ("1'234.5|1’000", "1234.5|1000.0"),
        ("1 234,5|123 456", "1234.5|123456.0"),
        ("123\u{a0}456|1\u{202f}000\u{202f}000", "123456|1000000"),
        ("12,50-|3|100-", "-12.50|3.00|-100.00"),
        ("0,5|1,2", "0.5|1.2"),
        ("1,5e3|2", "1500.0|2.0"),
    ] {
        let landed = load(json!({}), None, &column(written));
        assert_eq!((landed.values("v").join("|"), landed.notices), (read.to_owned(), vec![]));
    }
}

#[test]
fn dates_show_their_own_order() {
    for written in [
        "31/12/2026|03/04/2026",
        "12/31/2026|4/3/2026",
        "31.12.2026|3.4.2026",
        "31-12-2026|2026-04-03",
        "2026/12/31|2026/4/3",
        "2026.12.31|2026-4-3",
        "31-Dec-2026|03APR2026",
        "Dec 31, 2026|Apr. 3 2026",
        "31 December 2026|3rd april 2026",
        "Thursday, December 31, 2026|Fri 3 Apr 2026",
    ] {
        let landed = load(json!({}), None, &column(written));
        assert_eq!((landed.values("v"), &landed.notices), (vec!["2026-12-31", "2026-04-03"], &vec![]), "{written}");
    }
    for (written, read) in [
        ("12/31/2026 1:05 PM|1/2/2026  12:00:01 am", "2026-12-31T13:05:00|2026-01-02T00:00:01"),
        ("Dec 31, 2026, 11:59\u{202f}PM|5.5.2026 9:30", "2026-12-31T23:59:00|2026-05-05T09:30:00"),
        ("Thu, 31 Dec 2026 10:00:00 GMT|31/12/2026 10:00 +02:00", "2026-12-31T10:00:00Z|2026-12-31T08:00:00Z"),
        ("9:30 pm|12:15:01 AM", "21:30:00|00:15:01"),
    ] {
        assert_eq!(load(json!({}), None, &column(written)).values("v").join("|"), read);
    }
}

#[test]
fn what_is_ambiguous_stays_text_and_a_notice_names_the_key() {
    for (written, key) in [
        ("03/04/2026|12/11/2026|2026-01-31", "date_order"),
        ("31/12/2026|12/31/2026", "date_order"),
        ("31/12/26|30/12/26", "columns.v.format"),
        ("1,234|7", "decimal_mark"),
        ("1.500|900|1 000", "decimal_mark"),
        ("12.5|12,5", "decimal_mark"),
        ("1,2|3,1|2,11|1001,1002|4", "decimal_mark"),
        ("100,200,300", "thousands_mark"),
        ("1.100.200|2.110.101", "thousands_mark"),
        ("192.168.100.200|10.100.100.100", "thousands_mark"),
        ("600 123 456|1 800 555 123", "thousands_mark"),
        ("(3.25)|4|5%|−1|１２．５", "expr"),
    ] {
        let landed = load(json!({}), None, &column(written));
        assert_eq!((landed.column_type().as_str(), landed.values("v").join("|").as_str()), ("text", written));
        landed.assert_notice(key);
    }
}

#[test]
fn what_is_no_number_or_date_stays_text_without_a_notice() {
    let codes = ["1,2,3", "1.2.26", "2024.1.2", "6-13-7601", "1,234.567,8", "1'234 567", "-5-", "9:30", "1_000"];
    for written in codes.into_iter().chain(["Mon 31 Dec 2026", "31 Feb 2026", "May", "Dec312026", "31 Decem 2026"]) {
        let landed = load(json!({}), None, &column(written));
        assert_eq!((landed.column_type(), landed.notices), ("text".to_owned(), vec![]), "{written}");
    }
}

#[test]
fn one_column_does_not_settle_another() {
    let landed = load(json!({}), None, &File::delimited("a|b|c|d\n31/12/2026|03/04/2026|12,5|1.500"));
    assert_eq!(landed.rows[0][..4], ["2026-12-31", "03/04/2026", "12.5", "1.500"]);
}

#[test]
fn later_files_are_read_as_earlier_ones_showed() {
    for (first, later, read) in [
        ("31/12/2026", "03/04/2026", "2026-04-03"),
        ("12/31/2026", "03/04/2026", "2026-03-04"),
        ("12,5", "1.500", "1500.0"),
        ("12.5", "1.500", "1.500"),
        ("1,234,567", "1,500", "1500"),
    ] {
        assert_later(json!({}), &taught(first), later, &[read], &[]);
    }
}

#[test]
fn file_that_contradicts_its_table_lands_nothing_that_could_be_either() {
    let table = taught("31/12/2026");
    let written = "03/04/2026|05/05/2026|2026-01-02|12/31/2026";
    let landed = assert_later(json!({}), &table, written, &["2026-05-05", "2026-01-02"], &["03/04/2026", "12/31/2026"]);
    assert!(landed.rejects.iter().all(|reject| reject.reason.contains("set date_order")), "{:?}", landed.rejects);
    assert_eq!(landed.table, table);
    landed.assert_notice("has had the day first so far");

    let landed = assert_later(json!({}), &taught("12.5"), "1.500|12,5|2.5", &["2.5"], &["1.500", "12,5"]);
    assert!(landed.rejects.iter().all(|reject| reject.reason.contains("set decimal_mark")), "{:?}", landed.rejects);
}

#[test]
fn contradiction_in_one_column_puts_the_others_in_doubt() {
    let table = load(json!({}), None, &File::delimited("a|b\n31/12/2026|31/12/2026")).table;
    let landed = load(json!({}), Some(&table), &File::delimited("a|b\n|03/04/2026\n12/31/2026|"));
    assert_eq!(landed.rejected(), ["|03/04/2026", "12/31/2026|"]);
}

#[test]
fn contradicting_file_does_not_affect_those_loaded_with_it() {
    let shape = shape(json!({}));
    let current = taught("12.5");
    let files = [column("12,5|1.500"), column("1.125")];
    let profiles = files.each_ref().map(|file| file.whole_profile(&shape));
    let planned = shape.plan(Some(&current), &profiles.each_ref()).unwrap();
    let landed = files.iter().zip(&profiles).map(|(file, profile)| {
        let binding = shape.bind(Some(&current), &planned, profile, Coverage::Whole).unwrap();
        let applied = file.with_batch(0..file.records.len(), |batch| binding.apply(batch, &STAMP));
        let Ok(Applied::Rows(shaped)) = applied else { panic!("{applied:?}") };
        shaped.accepted.len()
    });
    assert_eq!(landed.collect::<Vec<_>>(), [0, 1]);
}

#[test]
fn integer_column_does_not_widen_on_what_may_be_no_fraction() {
    for written in ["1.500", "1,500", "1,2"] {
        let landed = assert_later(json!({}), &taught("7"), written, &[], &[written]);
        assert_eq!(landed.table, taught("7"));
        assert!(landed.rejects[0].reason.contains("set decimal_mark"), "{:?}", landed.rejects);
    }
    assert_later(json!({}), &taught("7"), "1.500|2.25", &["1.500", "2.250"], &[]);
    assert_later(json!({}), &taught("7"), "1.500|2,25", &["1500.00", "2.25"], &[]);
}

#[test]
fn declared_and_foreign_columns_learn_too() {
    for origin in [Origin::Declared, Origin::Table] {
        let dates = table(origin, &["v date"]);
        let amounts = table(origin, &["v decimal(9,2)"]);
        assert_later(json!({}), &dates, "03/04/2026", &[], &["03/04/2026"]);
        let first = assert_later(json!({}), &dates, "03/04/2026| 4/13/2026 ", &["2026-03-04", "2026-04-13"], &[]);
        assert_later(json!({}), &first.table, "05/06/2026", &["2026-05-06"], &[]);
        assert_later(json!({}), &amounts, "+1.500|001,5", &["1500.00", "1.50"], &[]);
        assert_later(json!({}), &amounts, "2.5|2,5", &["2.50"], &["2,5"]);
        assert_later(json!({}), &table(origin, &["v integer"]), "1.000", &[], &["1.000"]);
    }
}

#[test]
fn column_made_for_three_decimals_takes_measurements_and_nothing_that_could_be_thousands() {
    for column_type in ["v decimal(9,3)", "v float"] {
        let current = table(Origin::Declared, &[column_type]);
        let landed = load(json!({}), Some(&current), &column("1.125|12.375|2.500"));
        assert_eq!((landed.values("v")[0], landed.rejects.len(), &landed.table), ("1.125", 0, &current));
        landed.assert_notice("decimal_mark");
        for (written, rejected) in
            [("1.500", "1.500"), ("2.000|1.250", "2.000|1.250"), ("1.234|950", "1.234"), ("1,125", "1,125")]
        {
            assert_eq!(load(json!({}), Some(&current), &column(written)).rejected().join("|"), rejected);
        }
        let beside = |other: &str| load(json!({}), Some(&current), &File::delimited(other)).rejects.len();
        assert_eq!(["v|w\n1.500|2.25", "v|w\n1.125|2,25", "v|w\n1.125|;"].map(beside), [0, 1, 1]);
    }
}

#[test]
fn keys_win_over_what_is_remembered_and_leave_it_as_it_is() {
    let config = json!({"date_order": "mdy"});
    let table = taught("31/12/2026");
    let landed = assert_later(config, &table, "03/04/2026|31/12/2026", &["2026-03-04"], &["31/12/2026"]);
    assert_later(json!({}), &landed.table, "05/06/2026", &["2026-06-05"], &[]);
    assert_later(json!({"decimal_mark": "."}), &taught("12,5"), "1.500", &["1.500"], &[]);
    assert_later(json!({"thousands_mark": ""}), &taught("7"), "1 000|2", &["2"], &["1 000"]);
    for (config, written, read) in
        [(json!({"decimal_mark": ","}), "1,2", "1.2"), (json!({"thousands_mark": " "}), "600 123 456", "600123456")]
    {
        assert_eq!(load(config, None, &column(written)).values("v"), [read]);
    }
}

#[test]
fn typed_values_are_read_whatever_is_remembered_and_teach_nothing() {
    let landed = load(json!({}), Some(&taught("12,5")), &File::json("[1.500, 2.25]"));
    assert_eq!(landed.values("v"), ["1.500", "2.250"]);
    assert_eq!(load(json!({}), None, &File::json("[2.25]")).table.columns[0].notation, None);
}

#[test]
fn sample_is_given_up_for_a_value_that_changes_how_others_are_read() {
    for (first, later, is_enough) in [
        ("31/12/2026", "03/04/2026|12/31/2026", false),
        ("31/12/2026", "03/04/2026|13/04/2026", true),
        ("12,5", "1.500|2.25", false),
        ("12,5", "1.500|2,5", true),
    ] {
        let landed = stream(&shape(json!({})), Some(&taught(first)), &column(later), 1, Coverage::Sample).unwrap();
        assert_eq!(landed.is_some(), is_enough, "{later}");
    }
}

//! Headings that would get one name, and a column with several headings.

use landfall_core::{Origin, TableSchema};
use proptest::{prelude::*, sample::subsequence};
use serde_json::{Value, json};

use super::support::*;

/// The first row of each file, when they are loaded in turn.
fn in_turn(config: Value, mut table: Option<TableSchema>, files: &[&str]) -> Vec<String> {
    let load = |text: &&str| {
        let landed = load(config.clone(), table.as_ref(), &File::delimited(text));
        table = Some(landed.table.clone());
        landed.first_row()
    };
    files.iter().map(load).collect()
}

/// A table from `name=heading` pairs.
fn headed(columns: &[&str]) -> Option<TableSchema> {
    let mut headed = table(Origin::Inferred, &vec!["x text"; columns.len()]);
    for (column, pair) in headed.columns.iter_mut().zip(columns) {
        let (name, heading) = pair.split_once('=').unwrap();
        column.name = name.to_owned();
        column.name_in_file = heading.to_owned();
    }
    Some(headed)
}

const FEES: [&str; 4] = ["Fee %|Fee|id\np|f|1", "id|Fee|Fee %\n1|f|p", "id|Fee %\n1|p", "id|FEE\n1|f"];

#[test]
fn heading_without_signs_gets_the_name_without_a_number() {
    let expected = ["fee=f fee_2=p id=1", "fee=f fee_2=p id=1", "fee_2=p id=1", "fee=f id=1"];
    assert_eq!(in_turn(json!({}), None, &FEES), expected);
}

#[test]
fn drop_and_select_mean_one_column_in_every_file() {
    let without_fee = ["fee_2=p id=1", "fee_2=p id=1", "fee_2=p id=1", "id=1"];
    let without_share = ["fee=f id=1", "fee=f id=1", "id=1", "fee=f id=1"];
    for (config, expected) in [
        (json!({"drop": "fee"}), without_fee),
        (json!({"drop": "Fee"}), without_fee),
        (json!({"select": ["id", "fee_2"]}), without_fee),
        (json!({"drop": "fee_2"}), without_share),
        (json!({"drop": "Fee %"}), without_share),
    ] {
        assert_eq!(in_turn(config.clone(), None, &FEES), expected, "{config}");
        assert_eq!(in_turn(config.clone(), headed(&["fee=Fee", "fee_2=Fee %"]), &FEES), expected, "{config}");
    }
}

#[test]
fn names_that_a_table_has_given_stay() {
    let table = || headed(&["fee=Fee %", "fee_2=Fee"]);
    assert_eq!(in_turn(json!({"drop": ["fee", "id"]}), table(), &FEES[..2]), ["fee_2=f"; 2]);
    assert_eq!(in_turn(json!({"select": "fee"}), table(), &FEES[..2]), ["fee=p"; 2]);
    assert_eq!(in_turn(json!({"drop": ["fee_2", "id"]}), headed(&["fee=Fee %"]), &FEES[..2]), ["fee=p"; 2]);
    // This table was made while the other heading was left out.
    assert_eq!(in_turn(json!({"drop": ["fee", "id"]}), headed(&["fee=Fee %"]), &FEES[..2]), ["fee=p"; 2]);
    assert_eq!(in_turn(json!({"select": "fee_2"}), headed(&["fee=Fee %"]), &FEES[..2]), ["fee=p"; 2]);
}

#[test]
fn one_of_two_equal_headings_can_be_left_out() {
    let files = ["Name|id|Name\na|1|b", "id|Name|Name\n1|a|b", "id|Name\n1|a"];
    for table in [None, headed(&["name=Name", "name_2=Name"])] {
        assert_eq!(in_turn(json!({"drop": "name"}), table.clone(), &files), ["id=1 name_2=b", "id=1 name_2=b", "id=1"]);
        assert_eq!(in_turn(json!({"drop": ["name_2", "id"]}), table.clone(), &files), ["name=a"; 3]);
        assert_eq!(in_turn(json!({"select": "Name"}), table, &files), ["name=a"; 3]);
    }
    let original = json!({"column_names": "original", "drop": ["Name", "id"]});
    assert_eq!(in_turn(original, None, &files[..2]), ["Name_2=b"; 2]);
}

#[test]
fn entry_of_columns_means_the_column_of_that_name() {
    let float = json!({"type": "float"});
    let files = ["Fee %|Fee\n2|1", "Fee|Fee %\n1|2"];
    assert_eq!(in_turn(json!({"columns": {"fee": float}}), None, &files), ["fee=1.0 fee_2=2"; 2]);
    assert_eq!(in_turn(json!({"columns": {"fee_2": float}}), None, &files), ["fee=1 fee_2=2.0"; 2]);
    assert_eq!(in_turn(json!({"columns": {"id": float}}), None, &["ID|id\n1|2"]), ["id=1.0 id_2=2"]);
    let by_heading = json!({"columns": {"Fee %": {"pattern": "2"}}});
    assert_eq!(in_turn(by_heading, headed(&["fee=Fee", "fee_2=Fee %"]), &files), ["fee=1 fee_2=2"; 2]);
    let renamed = json!({"columns": {"fee": {"from": "Fee %"}}, "drop": "fee_2"});
    assert_eq!(in_turn(renamed, None, &files), ["fee=2"; 2]);
}

#[test]
fn from_takes_the_first_of_its_names_that_a_file_has() {
    let config = json!({"columns": {"total": {"from": ["Betrag", "Amount Due"], "required": true}}});
    let files = ["amount_due\n1", "Betrag\n2", "Amount Due|BETRAG\n9|3", "Amount Due\n4"];
    assert_eq!(in_turn(config.clone(), None, &files), ["total=1", "total=2", "amount_due=9 total=3", "total=4"]);
    assert!(try_load(&shape(config), None, &File::delimited("other\n1")).is_err());
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn key_acts_on_the_column_that_a_preview_shows_under_its_name(
        headings in subsequence(vec!["A", "A", "a", "A %", "A €", "a_2", "B", "%"], 2..7).prop_shuffle(),
        pick in 0..8usize,
        key in proptest::sample::select(vec!["drop", "select"]),
        style in proptest::sample::select(vec!["snake", "original"]),
    ) {
        let values: Vec<String> = (0..headings.len()).map(|place| format!("v{place}")).collect();
        let file = File::delimited(&format!("{}\n{}", headings.join("|"), values.join("|")));
        let preview = load(json!({"column_names": style}), None, &file);
        let name = preview.names()[pick % headings.len()];
        let cells = preview.names().into_iter().zip(&values);
        let mut expected: Vec<_> = cells.filter(|(other, _)| (*other == name) == (key == "select")).collect();
        expected.sort();
        let expected = expected.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ");
        let config = json!({"column_names": style, key: name});
        let first = load(config.clone(), None, &file);
        prop_assert_eq!(&first.first_row(), &expected);
        prop_assert_eq!(&load(config.clone(), Some(&first.table), &file).first_row(), &expected);
        prop_assert_eq!(&load(config, Some(&preview.table), &file).first_row(), &expected);
    }
}

//! Derived columns, through a whole recipe.

use chrono::DateTime;
use landfall_core::{
    Limits, Result, TableSchema,
    options::{UnderKey, from_value},
    values::ColumnView,
};
use serde_json::{Value, json};

use super::{Recipe, Stamp};
use crate::{
    Coverage,
    tests::support::{File, Landed, STAMP, render},
};

fn try_load(config: &Value, current: Option<&TableSchema>, text: &str) -> Result<Landed> {
    let mut config = config.clone();
    config["audit"] = "none".into();
    let recipe = from_value(&config).and_then(|it| Recipe::resolve(it, None, Limits::default(), |_| Ok(None)));
    let recipe = recipe.under("sources.s")?;
    let file = File::delimited(text);
    let profile = file.whole_profile(&recipe.shape);
    let table = recipe.plan(current, &[&profile])?;
    let conversion = recipe.bind(current, &table, &profile, Coverage::Whole)?;
    let stamp = Stamp { file: STAMP, modified: DateTime::UNIX_EPOCH, source: "t" };
    let shaped = file.with_batch(0..file.records.len(), |batch| conversion.apply(batch, &stamp))?.unwrap().shaped;
    let layout = TableSchema::clone(conversion.layout());
    let views = ColumnView::all(&shaped.batch, &layout)?;
    let rows = (0..shaped.accepted.len()).map(|row| views.iter().map(|view| render(view, row)).collect()).collect();
    Ok(Landed { table, layout, rows, rejects: shaped.rejects, notices: conversion.notices().to_vec() })
}

/// The first row of each file as `name=value`, when they are loaded in turn.
fn in_turn(config: &Value, files: &[&str]) -> Vec<String> {
    let mut table = None;
    let load = |text: &&str| {
        let landed = try_load(config, table.as_ref(), text).unwrap();
        table = Some(landed.table.clone());
        landed.first_row()
    };
    files.iter().map(load).collect()
}

#[test]
fn coalesce_works_on_a_file_without_either_column() {
    let config = json!({"columns": {"a": {"expr": "coalesce(a, b)"}}});
    assert_eq!(in_turn(&config, &["b\n2", "a\n1", "a|b\n|3", "c\n4"]), ["a=2 b=2", "a=1", "a=3 b=3", "c=4"]);
    assert_eq!(in_turn(&config, &["a\n1", "b\n2"]), ["a=1", "a=2 b=2"]);
    let config =
        json!({"drop": ["b", "c"], "columns": {"a": {"expr": "nvl(trim(b), c)"}}, "filter": "ifnull(c, b) <> 'z'"});
    assert_eq!(in_turn(&config, &["b\n x", "c\ny"]), ["a=x", "a=y"]);
}

#[test]
fn name_that_nothing_stands_in_for_is_still_taken_for_a_slip() {
    for sql in ["coalesce(amuont, 0) > 0", "coalesce(amuont + id, 0) > 0", "coalesce(x, y) > id"] {
        let error = try_load(&json!({"filter": sql}), None, "id|amount\n1|2").unwrap_err();
        assert!(error.to_string().contains("which is not among"), "{error}");
    }
    let own = try_load(&json!({"columns": {"a": {"expr": "a / 100"}}}), None, "id\n1").unwrap();
    own.assert_notice("columns.a.expr uses a, which is not in the file");
}

#[test]
fn own_name_of_an_expression_can_come_from_several_headings() {
    let config = json!({"columns": {"cents": {"from": ["Betrag", "Amount"], "expr": "cents * 100"}}});
    assert_eq!(in_turn(&config, &["Betrag\n1", "amount\n2"]), ["cents=100", "cents=200"]);
}

#[test]
fn expression_takes_the_place_of_one_column_only() {
    let config = json!({"columns": {"n": {"expr": "n * 10 + n_2"}}});
    assert_eq!(in_turn(&config, &["n|n\n1|2", "N|N\n3|4"]), ["n=12 n_2=2", "n=34 n_2=4"]);
    let config = json!({"drop": "n_2", "columns": {"n": {"expr": "n * 10"}}});
    assert_eq!(in_turn(&config, &["N|N\n1|2"]), ["n=10"]);
    let config = json!({"columns": {"fee": {"expr": "fee * 10 + fee_2"}}});
    assert_eq!(in_turn(&config, &["Fee %|Fee\n2|1", "Fee|Fee %\n3|4"]), ["fee=12 fee_2=2", "fee=34 fee_2=4"]);
}

#[test]
fn files_with_a_key_each_share_one_layout_and_convert_only_their_own_columns() {
    let settings = from_value(&json!({"audit": "none"})).unwrap();
    let recipe = Recipe::resolve(settings, None, Limits::default(), |_| Ok(None)).unwrap();
    let files: Vec<_> = (0..50).map(|key| File::delimited(&format!("id|key_{key}\n1|2"))).collect();
    let profiles: Vec<_> = files.iter().map(|file| file.whole_profile(&recipe.shape)).collect();
    let table = recipe.plan(None, &Vec::from_iter(&profiles)).unwrap();
    let first = recipe.bind(None, &table, &profiles[0], Coverage::Whole).unwrap();
    let last = recipe.bind_beside(Some(&first), None, &table, &profiles[49], Coverage::Whole).unwrap();
    assert!(std::sync::Arc::ptr_eq(first.layout(), last.layout()));
    assert_eq!((last.binding.converters.len(), recipe.columns_bound(&table, &profiles[49])), (2, 2));

    let stamp = Stamp { file: STAMP, modified: DateTime::UNIX_EPOCH, source: "t" };
    let rows = files[49].with_batch(0..1, |batch| last.apply(batch, &stamp)).unwrap().unwrap().shaped.batch;
    let filled: Vec<_> = (0..rows.num_columns()).filter(|column| rows.column(*column).null_count() == 0).collect();
    assert_eq!((filled, rows.num_columns()), (vec![0, 50], 51));
}

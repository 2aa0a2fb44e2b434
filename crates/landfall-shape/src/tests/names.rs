use landfall_core::{Limits, Origin};
use serde_json::json;

use super::support::*;

#[test]
fn snake_names_keep_letters_and_digits_of_any_script() {
    let landed = load(json!({}), None, &File::delimited(" Order  ID |Größe (m²)|价格|İl|_file||2024"));
    assert_eq!(landed.names(), ["order_id", "größe_m²", "价格", "il", "file", "column_6", "2024"]);
}

#[test]
fn clashing_names_are_distinct_and_stable_in_any_order() {
    let first = load(json!({}), None, &File::delimited("Col A|col_a|col_a_2|%\n1|2|3|4"));
    assert_eq!(first.names(), ["col_a", "col_a_3", "col_a_2", "column_4"]);
    let second = load(json!({}), Some(&first.table), &File::delimited("%|col_a_2|col_a|Col A\n4|3|2|1"));
    assert_eq!((second.table, second.rows), (first.table, first.rows));
}

#[test]
fn original_names_clash_by_case_and_with_audit_columns() {
    let landed = load(json!({"column_names": "original"}), None, &File::delimited("Order ID|id|ID|_File|"));
    assert_eq!(landed.names(), ["Order ID", "id", "ID_2", "_File_2", "column_5"]);
}

#[test]
fn files_match_columns_whatever_the_case_spacing_or_order() {
    let current = table(Origin::Inferred, &["order_id integer", "unit_price integer", "q_1_12 integer"]);
    let landed = load(json!({}), Some(&current), &File::delimited("UnitPrice|ORDER ID|q 11 2\n2|1|3"));
    assert_eq!(landed.names(), ["order_id", "unit_price", "q_1_12", "q_11_2"]);
    assert_eq!(landed.rows, [["1", "2", NULL, "3"]]);
}

#[test]
fn repeats_of_a_name_fill_columns_in_order() {
    let current = table(Origin::Inferred, &["a integer"]);
    let first = load(json!({}), Some(&current), &File::delimited("A|A\n1|2"));
    assert_eq!((first.values("a"), first.values("a_2")), (vec!["1"], vec!["2"]));
    assert_eq!(load(json!({}), Some(&first.table), &File::delimited("A|A\n1|2")).rows, first.rows);
}

#[test]
fn select_and_drop_match_loosely_and_keep_the_order_of_the_file() {
    let file = File::delimited("Order ID|Note|Amt|%|x|x\n1|n|2|3|4|5");
    let columns = json!({"amount": {"from": "Amt"}, "note": {"type": "text"}});
    let select = ["amount", "order_id", "column_4", "absent"];
    let selected = load(json!({"select": select, "columns": columns}), None, &file);
    assert_eq!(selected.names(), ["order_id", "amount", "column_4"]);
    selected.assert_notice("select names \"absent\"");
    let dropped = load(json!({"drop": ["NOTE", "amount", "%", "x_2"], "columns": columns}), None, &file);
    assert_eq!((dropped.names(), dropped.values("x")), (vec!["order_id", "x"], vec!["4"]));
}

#[test]
fn selection_that_leaves_nothing_fails_the_file() {
    let error = try_load(&shape(json!({"select": "b"})), None, &File::delimited("a\n1")).unwrap_err();
    assert_eq!(error.to_string(), "select and drop leave none of the file's columns (\"a\")");
}

#[test]
fn file_past_the_column_limit_is_refused_without_remembering_every_name() {
    let shape = try_shape(json!({}), Limits { columns: 2, ..Limits::default() }).unwrap();
    let mut file = File::json("[1, 2, 3, 4, 5, 6]");
    for (index, record) in file.records.iter_mut().enumerate() {
        record[0].0 = format!("key{index}");
    }
    assert_eq!(file.profile(&shape, &file.blocks(2)).names.len(), 3);
    assert!(try_load(&shape, None, &file).unwrap_err().to_string().contains("limits.columns"));
}

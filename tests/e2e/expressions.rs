//! Derived columns and filters.

use serde_json::json;

use crate::{
    formats::{assert_bad_keys, assert_fails, loaded, loaded_into, notices, previewed},
    harness::{Site, assert_contains},
};

on_every_sink!(a_row_whose_expression_fails_is_rejected_alone);

fn a_row_whose_expression_fails_is_rejected_alone(site: Site) {
    let keys = "max_rejects = 3
        columns.per = { expr = '100 % n' }
        columns.code_number = { expr = 'CAST(code AS BIGINT)' }
        columns.large = { expr = 'n * 4611686018427387904' }";
    let site = loaded_into(site, keys, "a.csv", "id,n,code\n1,1,7\n2,0,7\n3,1,x\n4,2,7\n5,-1,8\n");
    assert_eq!(site.sink.rows("t", &["id", "code_number"]), ["1|7", "5|8"]);
    let rejects = site.sink.rows("t_error", &["_row", "column_name", "code", "record"]);
    let expected = ["3|per|@|2,0,7", "4|code_number|@|3,1,x", "5|large|@|4,2,7"];
    assert_eq!(rejects, expected.map(|row| row.replace('@', "expression_failed")));
}

#[test]
fn an_expression_can_use_dropped_columns_other_derived_ones_its_own_name_and_the_file() {
    let site = Site::sqlite();
    site.configure(
        r#"drop = ["First Name", "net"]
        columns.shout = { expr = "upper(name)" }
        columns.name = { expr = "concat_ws(' ', first_name, `Last Name`)" }
        columns.cents = { from = "Betrag", type = "integer", expr = "cents * 100" }
        columns.net = { expr = "id + 1" }
        columns.origin = { expr = "concat(regexp_extract(_file, '^([a-z]+)', 1), date_format(_file_modified, 'yyyy'), net)" }"#,
    );
    site.write_dated("in/acme_1.csv", "id,First Name,Last Name,Betrag\n1,Ada,King,2.50\n", 86_400 * 366);
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["shout", "cents", "origin"]), ["ADA KING|250|acme19712"]);
    assert!(["first_name", "net", "betrag"].iter().all(|column| !site.sink.has_column("t", column)));
}

#[test]
fn a_filtered_record_is_skipped_whatever_else_is_wrong_with_it() {
    let keys = "filter = \"kind = 'sale' AND n <> 0\"
        columns.n = { type = 'integer' }
        columns.day = { type = 'date', required = true }
        columns.share = { expr = '10 % n' }";
    let content = "id,kind,n,day\n1,sale,3,2026-01-05\n2,note,1,soon\n3,sale,0,\n4,sale,x,2026-01-05\n5,,1,\n";
    let site = loaded(keys, "a.csv", content);
    site.assert_ids([1]);
    assert_eq!(["read", "loaded", "rejected", "skipped"].map(|key| site.file("a.csv")[key].clone()), [5, 1, 1, 3]);
    assert_eq!(site.sink.rows("t_error", &["_row", "column_name"]), ["5|n"]);
    assert_eq!(previewed(keys, "a.csv", content)["parts"][0]["counts"]["skipped"], 3);
}

#[test]
fn a_derived_column_widens_with_its_input_and_is_null_where_a_file_lacks_that() {
    let site = Site::sqlite();
    site.configure("columns.twice = { expr = 'n * 2' }");
    for (name, content) in [("a", "id,k,n\n1,a,2\n"), ("b", "id,k,n\n2,a,1.25\n"), ("c", "id,k\n3,a\n")] {
        site.write(&format!("in/{name}.csv"), content);
        site.once().exits(0);
    }
    assert_eq!(site.sink.rows("t", &["id", "twice"]), ["1|4", "2|2.5", "3|∅"]);
}

#[test]
fn coalesce_joins_a_column_that_was_renamed() {
    let site = loaded("drop = 'mail'\ncolumns.email.expr = 'coalesce(email, mail)'", "a.csv", "id,k,mail\n1,a,x\n");
    site.write("in/b.csv", "id,k,email\n2,a,y\n");
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["id", "email"]), ["1|x", "2|y"]);
}

#[test]
fn an_input_of_a_large_file_is_typed_on_all_its_rows() {
    let rows: String = (1..100_000).map(|id| format!("{id},{id},padding\n")).collect();
    let content = format!("id,code,note\n{rows}100000,A17,padding\n");
    let site =
        loaded("drop = 'code'\nfilter = 'id > 99998'\ncolumns.size = { expr = 'length(code)' }", "a.csv", content);
    assert_eq!(site.sink.rows("t", &["id", "size"]), ["100000|3", "99999|5"]);
}

#[test]
fn a_files_own_column_of_the_same_name_is_named_in_a_notice() {
    let site = loaded("columns.total = { expr = 'id * 2' }", "a.csv", "id,Total\n1,9\n");
    assert_eq!(site.sink.rows("t", &["total"]), ["2"]);
    assert_contains(notices(&site, "a.csv"), "is left out, since columns.total.expr");
}

#[test]
fn a_misspelt_column_fails_the_file_and_does_not_pass_for_null() {
    assert_fails("filter = 'amuont > 0'", "a.csv", "id,amount\n1,2\n", "filter uses amuont, which is not among");
}

#[test]
fn mistakes_are_refused_when_the_config_loads() {
    assert_bad_keys("filter = 'id >'", "sources.t.filter");
    assert_bad_keys("columns.a = { expr = 'no_such(id)' }", "sources.t.columns.a.expr");
    assert_bad_keys("columns.a = { expr = 'b' }\ncolumns.b = { expr = 'a' }", "a and b depend on one another");
    assert_bad_keys("filter = 'id + 1'\ncolumns.id = { type = 'integer' }", "it must be true or false");
}

#[test]
fn a_control_total_counts_the_records_that_its_condition_chooses() {
    let keys = r#"control = [
        { pattern = '^DEBITS,(?<rows>\d+),(?<sum>[\d.]+)$', sum_column = "amount", where = "side = 'D'" },
        { pattern = '^CREDITS,(?<sum>[\d.]+)$', sum_column = "amount", where = "side = 'C'" },
    ]"#;
    let content = "id,side,amount\n1,D,2.50\n2,C,4.00\n3,D,1.50\nDEBITS,2,4.00\nCREDITS,4.00\n";
    loaded(keys, "a.csv", content).assert_ids([1, 2, 3]);
    assert_fails(keys, "a.csv", content.replace("3,D", "3,C"), "says 2 rows, and there are 1");
}

#[test]
fn a_column_that_is_left_out_and_taken_for_text_is_as_the_file_spells_it() {
    let keys = "drop = ['n', 'code']
        filter = \"code <> 'A'\"
        columns.spelling = { expr = \"concat('#', n)\" }
        columns.day = { expr = 'left(day, 2)' }";
    let site = loaded(keys, "a.csv", "id,n,code,day\n1,2.5,7,31.12.2026\n2,1.125,8,01.01.2026\n");
    assert_eq!(site.sink.rows("t", &["id", "spelling", "day"]), ["1|#2.5|31", "2|#1.125|01"]);
}

#[test]
fn names_that_differ_only_in_a_sign_are_told_apart() {
    let row = |keys: &str| previewed(keys, "a.csv", "Margin,Margin %\n200,10\n")["parts"][0]["rows"][0].clone();
    assert_eq!(row("columns.margin = { expr = 'margin + 1' }"), json!({"margin": 201, "margin_2": 10}));
    assert_eq!(row("columns.margin_2 = { expr = 'margin_2 + 1' }"), json!({"margin": 200, "margin_2": 11}));
    assert_eq!(row("drop = 'Margin %'\ncolumns.n = { expr = '`Margin %` + 1' }"), json!({"margin": 200, "n": 11}));
    assert_eq!(row("select = 'Margin %'"), json!({"margin": 10}));
}

//! Numbers and dates as people write them, and values that do not fit.

mod round_trip;

use crate::{
    formats::{loaded_into, notices},
    harness::{Kind, Site, assert_contains},
};

on_every_sink! {
    what_a_file_has_shown_is_remembered_even_without_the_state
    a_file_in_another_date_order_lands_no_date_swapped
    a_mismatch_rejects_its_row_and_says_where_the_type_came_from
    a_mismatch_can_widen_its_column_to_text
    a_mismatch_can_be_rescued
    a_mismatch_can_fail_its_file
    a_currency_and_what_may_be_codes_are_remembered_even_without_the_state
}

/// Loads a second file, and returns the site.
fn then_loaded(site: Site, content: &str) -> Site {
    site.write("in/b.csv", content);
    site.once().exits(0);
    site
}

fn what_a_file_has_shown_is_remembered_even_without_the_state(site: Site) {
    let site = loaded_into(site, "", "a.csv", "id;day;sum\n1;31.12.2026;1.234,25-\n");
    site.delete_state();
    let site = then_loaded(site, "id;day;sum\n2;03.04.2026;1.500\n");
    let rows = site.sink.rows("t", &["id", "day", "sum"]);
    assert_eq!([rows[0].clone(), rows[1].replace(".00", "")], ["1|2026-12-31|-1234.25", "2|2026-04-03|1500"]);
}

fn a_currency_and_what_may_be_codes_are_remembered_even_without_the_state(site: Site) {
    let keys = "max_rejects = 2\ncolumns.due.type = 'decimal(9,2)'";
    let site = loaded_into(site, keys, "a.csv", "id,due,item,version\n1,($4.25),1.1,1.1\n");
    site.delete_state();
    let site = then_loaded(site, "id,due,item,version\n2,USD 7.75,1.2,1.10\n3,€1.25,1.3,2\n4,$1.25,1.10,2\n");
    assert_eq!(site.sink.rows("t", &["id", "due", "item", "version"]), ["1|-4.25|1.1|1.1", "2|7.75|1.2|1.10"]);
    assert_eq!(site.sink.rows("t_error", &["_row", "column_name"]), ["3|due", "4|item"]);
}

#[test]
fn a_code_in_the_last_row_of_a_large_file_keeps_its_column_text() {
    let rows: String = (0..20_000).map(|n| format!("1.{},{}\n", n % 9 + 1, "x".repeat(200))).collect();
    let site =
        loaded_into(Site::sqlite(), "[runtime]\nmemory = '16MiB'", "a.csv", format!("item,note\n{rows}1.10,x\n"));
    assert_eq!(site.sink.sql("SELECT COUNT(DISTINCT item) || ' ' || typeof(item) FROM t"), ["10 text"]);
}

fn a_file_in_another_date_order_lands_no_date_swapped(site: Site) {
    let site = loaded_into(site, "", "a.csv", "id,day\n1,31/12/2026\n");
    site.write("in/b.csv", "id,day\n2,03/04/2026\n3,04/13/2026\n");
    assert_contains(site.once().exits(1).stderr, "date_order");
    site.assert_ids([1]);

    site.run(&["reprocess", "t", "--failed", "-o", "date_order=mdy"]).exits(0);
    assert_eq!(site.sink.rows("t", &["id", "day"]), ["1|2026-12-31", "2|2026-03-04", "3|2026-04-13"]);
}

fn a_mismatch_rejects_its_row_and_says_where_the_type_came_from(site: Site) {
    let site = loaded_into(site, "on_mismatch = 'reject'\ncolumns.id.type = 'integer'", "a.csv", "id,n\n1,5\n");
    let site = then_loaded(site, "id,n\n2,6\n3,7\n4,1.500\nfive,8\n");
    site.assert_ids([1, 2, 3]);
    let rejects = site.sink.rows("t_error", &["_file", "_row", "column_name", "code", "reason"]);
    assert_contains(&rejects[0], r#"b.csv|4|n|type_mismatch|"1.500" cannot be read for sure as an integer"#);
    assert_contains(&rejects[0], "the type inferred from earlier files");
    assert_contains(&rejects[1], r#"b.csv|5|id|type_mismatch|"five" is not an integer, the declared type"#);
}

fn a_mismatch_can_widen_its_column_to_text(site: Site) {
    let first = "id,n,sum,day,ok\n1,5,2.25,31/12/2026,true\n";
    let site = loaded_into(site, "on_mismatch = 'widen'", "a.csv", first);
    let site = then_loaded(site, "id,n,sum,day,ok\n2,007,lots,soon,maybe\n");
    let rows = site.sink.rows("t", &["id", "n", "sum", "day", "ok"]);
    assert_eq!(rows, ["1|5|2.25|2026-12-31|true", "2|007|lots|soon|maybe"]);
    assert_contains(notices(&site, "b.csv"), "The column n was widened from integer to text");
}

fn a_mismatch_can_be_rescued(site: Site) {
    let site = loaded_into(site, "", "a.csv", "id,n\n1,5\n");
    site.configure("on_mismatch = 'rescue'");
    let site = then_loaded(site, "id,n\n2,007\n3,6\n");
    let rows = site.sink.rows("t", &["id", "n", "_rescued"]).join("\n").replace(' ', "");
    assert_eq!(rows, "1|5|∅\n2|∅|{\"n\":\"007\"}\n3|6|∅");
    assert_eq!(site.file("b.csv")["rejected"], 0);
}

#[test]
fn the_last_row_of_a_large_file_decides_how_its_first_are_read() {
    let site = Site::sqlite();
    site.configure("max_rejects = 1\n[runtime]\nmemory = '16MiB'");
    let file =
        |last: &str| format!("day,note\n{}{last},x\n", format!("03/04/2026,{}\n", "x".repeat(200)).repeat(20_000));
    let days = || site.sink.sql("SELECT day || ' ' || COUNT(*) FROM t GROUP BY day");
    site.write("in/a.csv", file("13/04/2026"));
    site.once().exits(0);
    assert_eq!(days(), ["2026-04-03 20000", "2026-04-13 1"]);
    site.write("in/b.csv", file("04/13/2026"));
    assert_contains(site.once().exits(1).stderr, "20001 of 20001 records were rejected");
    assert_eq!(days(), ["2026-04-03 20000", "2026-04-13 1"]);
}

#[test]
fn a_control_total_is_read_with_the_marks_that_its_file_has() {
    let keys = "control = { pattern = '^SUM (?<sum>.+)', sum_column = 'sum' }";
    let site = loaded_into(Site::sqlite(), keys, "a.csv", "id;sum\n1;1.000,25\n2;2,50\nSUM 1.002,75\n");
    site.assert_ids([1, 2]);
}

fn a_table_that_a_person_made_remembers_too(site: Site) {
    site.sink.sql("CREATE TABLE t (id INTEGER, day DATE, amount DECIMAL(9,2))");
    let site = loaded_into(site, "on_mismatch = 'widen'", "a.csv", "id;day;amount\n1;12/31/2026;2,25\n");
    let site = then_loaded(site, "id;day;amount\n2;03/04/2026;1,250\n3;soon;1\n4;;\n");
    assert_eq!(site.sink.rows("t", &["id", "day", "amount"]), ["1|2026-12-31|2.25", "2|2026-03-04|1.25", "4|∅|∅"]);
}

#[test]
fn a_sqlite_table_that_a_person_made_remembers_too() {
    let site = Site::sqlite();
    site.write("out.db", "");
    a_table_that_a_person_made_remembers_too(site);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_postgres_table_that_a_person_made_remembers_too() {
    a_table_that_a_person_made_remembers_too(Site::new(Kind::Postgres));
}

fn a_mismatch_can_fail_its_file(site: Site) {
    let site = loaded_into(site, "on_mismatch = 'fail'", "a.csv", "id,n\n1,5\n");
    site.write("in/b.csv", "id,n\n2,6\n3,many\n");
    site.once().exits(1);
    assert_contains(site.file("b.csv")["error"].as_str().unwrap(), r#""many" is not an integer"#);
    site.assert_ids([1]);
}

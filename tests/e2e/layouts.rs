//! Tables as people lay them out: titles, two rows of headings, totals, and more.

use crate::{
    formats::{excel::xlsx::sheet, loaded, notices},
    harness::{Site, assert_contains},
};

const REPORT: &str = "\
Sales report,,,,,
Exported:,2026-03-04,,,,
,,,,,
,,Sales,,Cost,
,id,net,tax,net,tax
,1,10,2,5,1
,,,,,
,2,20,4,7,1
,3,30,6,8,2
,Total,60,12,20,4
,,,,,
,Staff,,,,
,name,age,,,
,Ann,30,,,
,,,,,
Generated on 2026-03-04,,,,,
";

#[test]
fn report_lands_as_its_two_tables_from_text_or_a_sheet() {
    let forms = [("a.csv", REPORT.into(), 9), ("a.xlsx", sheet(&REPORT.replace(',', "|")), 5)];
    for (name, file, skipped) in forms {
        let site = loaded("", name, file);
        assert_eq!(site.sink.rows("t", &["_row", "id", "sales_net", "cost_tax"]), ["6|1|10|1", "8|2|20|1", "9|3|30|2"]);
        assert!(!site.sink.has_column("t", "column_1") && !site.sink.has_column("t", "age"));
        let tables = site.sink.sql("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 't_*'");
        let other = tables.iter().find(|table| !table.ends_with("_error")).unwrap();
        assert_eq!(site.sink.rows(other, &["_row", "name", "age"]), ["14|Ann|30"]);
        let file = site.file(name);
        assert_eq!([&file["loaded"], &file["rejected"], &file["skipped"]], [4, 0, skipped]);
        for number in [1, 2, 10, 12, 13, 16] {
            assert_contains(notices(&site, name), &format!(" {number} ("));
        }
    }
}

#[test]
fn total_without_proof_and_a_row_cut_short_are_rejects() {
    let site = loaded("", "a.csv", "name,amount\nAnn,5\nTotal Energies,6\nTotal,40\n");
    assert_eq!(site.sink.rows("t", &["name"]), ["Ann", "Total Energies"]);
    assert_eq!(site.sink.rows("t_error", &["code", "record"]), ["unproven_total|Total,40"]);
    let site = loaded("", "a.csv", "name,town,amount\nAnn,Ely,5\nBob,Rye,6\nTotal,Par");
    assert_eq!(site.sink.rows("t_error", &["_row", "code"]), ["4|field_count"]);
}

#[test]
fn skip_tail_of_zero_keeps_a_total() {
    let text = "name,amount\nAnn,5\nBob,6\nCy,1\nTotal,12\n";
    assert_eq!(loaded("", "a.csv", text).sink.rows("t", &["name"]), ["Ann", "Bob", "Cy"]);
    assert_eq!(loaded("format.skip_tail = 0", "a.csv", text).sink.rows("t", &["name"]), ["Ann", "Bob", "Cy", "Total"]);
}

#[test]
fn last_lines_are_judged_again_once_the_file_grows() {
    for keys in ["", "follow = true"] {
        let site = Site::sqlite();
        site.configure(keys);
        for (more, expected) in [
            ("name,n\nAnn,5\nBob,6\nCy,1\nTotal,12\n\nPage 2,\n", "Ann Bob Cy"),
            ("Di,1\n", "Ann Bob Cy Di Page 2"),
            ("Ed,2\n", "Ann Bob Cy Di Ed Page 2"),
        ] {
            site.append("in/a.csv", more);
            site.once().exits(0);
            assert_eq!(site.sink.rows("t", &["name"]).join(" "), expected);
        }
    }
}

#[test]
fn file_that_grows_by_a_further_table_lands_each_record_once() {
    let site = Site::sqlite();
    for more in ["id,n\n1,5\n2,6\n", "\nname,town,age\nAnn,Ely,30\n", "Bob,Rye,40\n"] {
        site.append("in/a.csv", more);
        site.once().exits(0);
    }
    site.assert_ids(1..=2);
    let tables = site.sink.sql("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 't_*'");
    let other = tables.iter().find(|table| !table.ends_with("_error")).unwrap();
    assert_eq!(site.sink.rows(other, &["name"]), ["Ann", "Bob"]);
}

#[test]
fn large_file_loses_its_total_and_keeps_a_late_value_in_an_unnamed_column() {
    let rows: String = (0..100_000).map(|id| format!("{id},item {id},2,\n")).collect();
    let site = loaded("", "a.csv", format!("id,name,n,\n{rows}100000,last,2,late\nTotal,,200002,\n\n100001 rows\n"));
    site.assert_ids(0..=100_000);
    assert_eq!(site.sink.sql("SELECT column_4 FROM t WHERE column_4 IS NOT NULL"), ["late"]);
    assert_eq!(site.file("a.csv")["skipped"], 2);
}

#[test]
fn header_that_comes_again_in_other_quotes_is_no_record() {
    let site = loaded("", "a.csv", "id,n\n1,5\n\"id\",\"n\"\n2,6\n");
    site.assert_ids(1..=2);
    assert_contains(notices(&site, "a.csv"), "Line 3 (");
}

#[test]
fn joined_exports_fill_one_table_by_name_and_sections_fill_one_each() {
    let joined = "id,name\n1,Ann\n2,Bob\nname,site,id\nCy,north,3\n";
    for (name, file) in [("a.csv", joined.into()), ("a.xlsx", sheet(&joined.replace(',', "|")))] {
        let site = loaded("", name, file);
        assert_eq!(site.sink.rows("t", &["id", "name"]), ["1|Ann", "2|Bob", "3|Cy"]);
        assert_eq!(site.sink.sql("SELECT name FROM t WHERE site = 'north'"), ["Cy"]);
    }
    let site =
        loaded("", "a.csv", "Buys,Header,Symbol,Units\nBuys,Data,AAA,1\nFees,Header,Day,Fee\nFees,Data,Monday,2\n");
    assert_eq!(site.sink.rows("t_buys", &["symbol", "units"]), ["AAA|1"]);
    assert_eq!(site.sink.rows("t_fees", &["day", "fee"]), ["Monday|2"]);
}

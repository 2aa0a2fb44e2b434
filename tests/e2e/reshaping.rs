//! `unpivot`, `fill_down` and `_source`, from a file in a folder to the rows in a sink.

mod hmac;

use std::fmt::Write;

use serde_json::json;

use crate::{
    formats::{assert_bad_keys, assert_fails, excel::xlsx, loaded, notices, previewed},
    harness::{NULL, Site, assert_contains},
};

const UNPIVOT: &str = "unpivot = { keep = ['account'], name = 'month', value = 'amount' }";
const LONG: [&str; 3] = ["account", "month", "amount"];

fn counts(site: &Site, path: &str) -> [u64; 4] {
    let file = site.file(path);
    ["read", "loaded", "rejected", "skipped"].map(|count| file[count].as_u64().unwrap())
}

/// A sheet with two departments, each merged over its accounts and followed by its subtotal. An account's amount in a
/// month is its number, plus the month's, plus `raise`.
fn budget(headings: &[&str], raise: usize) -> String {
    let line = |start: &str, amounts: &[usize]| {
        let cells = amounts.iter().copied().chain([amounts.iter().sum()]).map(|amount| amount.to_string());
        format!("{start}|{}\n", Vec::from_iter(cells).join("|"))
    };
    let amounts = |accounts: &[usize]| {
        Vec::from_iter((1..=headings.len()).map(|month| accounts.iter().map(|it| it * 100 + month + raise).sum()))
    };
    let mut sheet = format!("Budget 2026\n\nDepartment|Account|{}|Total\n", headings.join("|"));
    for (department, accounts) in [("Sales", [1, 2, 3]), ("Support", [4, 5, 6])] {
        for (index, account) in accounts.into_iter().enumerate() {
            let shown = if index == 0 { department } else { "" };
            sheet += &line(&format!("{shown}|Account {account}"), &amounts(&[account]));
        }
        sheet += &line(&format!("{department} Total|"), &amounts(&accounts));
    }
    sheet + &line("Grand Total|", &amounts(&[1, 2, 3, 4, 5, 6])) + "merge A4:A6\nmerge A8:A10"
}

#[test]
fn a_finance_workbook_that_gains_months_gains_rows() {
    let site = Site::sqlite();
    site.configure(
        "fill_down = ['department']\ndrop = ['total']\nwrite = 'merge'\nkeys = ['department', 'account', 'month']\n\
         unpivot = { keep = ['department', 'account'], name = 'month', value = 'amount' }\n\
         columns.amount.type = 'decimal(14,2)'",
    );
    let days = [
        ("budget_02.xlsx", &["@46023", "@46054"][..], 0),
        ("budget_03.xlsx", &["Jan 2026", "Feb 2026", "Mar 2026"], 10),
        ("budget_03.xlsx", &["@46023", "February 2026", "2026-03", "@46113"], 20),
    ];
    for (name, headings, raise) in days {
        site.write(&format!("in/{name}"), xlsx::sheet(&budget(headings, raise)));
        site.once().exits(0);
        let mut expected = Vec::new();
        for (department, account) in ["Sales", "Support"].into_iter().flat_map(|name| [name; 3]).zip(1..) {
            let row =
                |month| format!("{department}|Account {account}|2026-0{month}-01|{}", account * 100 + month + raise);
            expected.extend((1..=headings.len()).map(row));
        }
        let query = "SELECT department, account, CAST(month AS TEXT), CAST(CAST(amount AS INT) AS TEXT) FROM t ORDER BY 1, 2, 3";
        assert_eq!(site.sink.sql(query), expected);
        // The title and three totals are skipped.
        let values = expected.len() as u64;
        assert_eq!(counts(&site, name), [values + 4, values, 0, 4]);
    }
    let tables = site.sink.sql("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 't*'");
    assert!(tables.iter().all(|table| table == "t" || table == "t_error"), "{tables:?}");
    assert!(!site.sink.has_column("t", "total") && !notices(&site, "budget_03.xlsx").contains("drop"));
    site.run(&["verify"]).exits(0);
}

#[test]
fn sheets_with_other_months_share_the_table_and_preview_agrees() {
    let book = xlsx::workbook(&[("Old", "Account|Dec 2025\nrent|1"), ("New", "Account|Jan 2026|Feb 2026\nrent|2|3")]);
    let site = loaded(UNPIVOT, "a.xlsx", &book);
    assert_eq!(site.sink.rows("t", &LONG), ["rent|2025-12-01|1", "rent|2026-01-01|2", "rent|2026-02-01|3"]);
    let parts = &previewed(UNPIVOT, "a.xlsx", &book)["parts"];
    let part = &parts[1];
    assert_eq!((&part["table"], &part["columns"][1]), (&parts[0]["table"], &json!({"name": "month", "type": "date"})));
    assert_eq!(part["rows"][1], json!({"account": "rent", "month": "2026-02-01", "amount": 3}));
}

#[test]
fn a_total_is_never_taken_for_a_month() {
    let csv = "account,Jan 2026,Feb 2026,Total\nrent,1,2,3\n";
    assert_fails(UNPIVOT, "a.csv", csv, "\"Total\" looks like a total; name it in `drop`");
    let site = loaded("unpivot = { keep = 'account', columns = '* 20??' }", "a.csv", csv);
    assert_eq!(site.sink.rows("t", &["name", "value"]), ["2026-01-01|1", "2026-02-01|2"]);
    assert_contains(notices(&site, "a.csv"), "is left out");
}

#[test]
fn a_doubtful_header_or_config_is_refused() {
    assert_fails(UNPIVOT, "a.csv", "konto,Jan 2026,Feb 2026\nrent,1,2\n", "it has no column account");
    assert_fails(UNPIVOT, "a.csv", "account,Jan 2026,2026-01\nrent,1,2\n", "two columns would be unpivoted as");
    assert_bad_keys("unpivot = { keep = ['name'] }", "unpivot.name");
}

#[test]
fn a_declared_heading_is_read_as_it_is_written() {
    let as_text = loaded(&format!("{UNPIVOT}\ncolumns.month.type = 'text'"), "a.csv", "account,Jan 2026\nrent,1\n");
    assert_eq!(as_text.sink.rows("t", &["month"]), ["Jan 2026"]);
    let keys = format!("{UNPIVOT}\ncolumns.month = {{ type = 'date', format = '%b-%y' }}");
    assert_eq!(loaded(&keys, "a.csv", "account,Jan-26\nrent,1\n").sink.rows("t", &["month"]), ["2026-01-01"]);
}

#[test]
fn a_bad_value_rejects_only_its_own_row_and_an_empty_one_gives_none() {
    let keys = format!("{UNPIVOT}\ncolumns.amount.type = 'integer'");
    let csv = "account,Jan 2026,Feb 2026,Mar 2026\nrent,1,tbd,3\nfuel,4,,6\ntax,7,8,9\n";
    let site = loaded(&keys, "a.csv", csv);
    assert_eq!(counts(&site, "a.csv"), [9, 7, 1, 1]);
    let reject = r#"2|amount|{"account":"rent","month":"2026-02-01","amount":"tbd"}"#;
    assert_eq!(site.sink.rows("t_error", &["_row", "column_name", "record"]), [reject]);
    assert_contains(&site.sink.rows("t_error", &["reason"])[0], "for month \"2026-02-01\": \"tbd\"");

    let site = loaded(
        &format!("{}\ncolumns.amount.type = 'integer'", UNPIVOT.replace('}', ", keep_empty = true }")),
        "a.csv",
        csv,
    );
    assert_eq!(counts(&site, "a.csv"), [9, 8, 1, 0]);
    assert!(site.sink.rows("t", &LONG).contains(&format!("fuel|2026-02-01|{NULL}")));
}

#[test]
fn a_bad_value_and_a_bad_line_can_be_repaired() {
    let keys = "fill_down = 'team'\nunpivot.keep = ['team', 'id']\ncolumns.value.type = 'integer'\nmax_rejects = 9";
    let site = loaded(keys, "a.csv", "team,id,a,b\nx,1,1,tbd\n,2,3,4\ny,3,5,6,extra\n,4,7,8\nz,5,9,9\n");
    let listed = site.run(&["rejects", "--csv"]).stdout;
    site.write("rejects.csv", listed.replace("tbd\"\"}", "2\"\"}").replace(",extra", ""));
    site.run(&["repair", "t", "rejects.csv"]);
    let rows = ["x|1", "x|2", "x|3", "x|4", "y|5", "y|6", "y|7", "y|8", "z|9", "z|9"];
    assert_eq!(site.sink.rows("t", &["team", "value"]), rows);
}

#[test]
fn the_rejects_of_one_line_are_each_masked() {
    let keys = "unpivot = { keep = ['id', 'owner'] }\ndrop = ['owner', 'card']\ncolumns.value.type = 'integer'";
    let site = loaded(keys, "a.csv", "id,owner,card,a,b,c\n1,Ann,4111,x,y,3\n2,Bob,4112,4,5,6\n3,Cy,4113,7,8,9\n");
    let record = |name, value| format!(r#"{{"id":"1","owner":"***","name":"{name}","value":"{value}"}}"#);
    assert_eq!(site.sink.rows("t_error", &["record"]), [record("a", "x"), record("b", "y")]);
    assert_eq!(counts(&site, "a.csv"), [9, 7, 2, 0]);
}

#[test]
fn an_unpivoted_file_can_grow_and_cannot_double_its_months() {
    let keys = format!("{UNPIVOT}\ndrop = 'total'");
    let site = loaded(&keys, "a.csv", "account,Total,Jan 2026,Feb 2026\nrent,3,1,2\nfuel,4,,4\n");
    site.append("in/a.csv", "tax,11,5,6\n");
    site.once().exits(0);
    let amounts = ["1", "2", "4", "5", "6"];
    assert_eq!(site.sink.rows("t", &["amount"]), amounts);

    site.write("in/a.csv", "account,Total,Jan 2026,Feb 2026,Mar 2026\nrent,10,1,2,7\nfuel,12,,4,8\ntax,20,5,6,9\n");
    site.once().exits(1);
    assert_contains(site.file("a.csv")["error"].to_string(), "it repeats records");
    assert_eq!(site.sink.rows("t", &["amount"]), amounts);
}

#[test]
fn filling_starts_afresh_in_each_sheet_member_and_section() {
    let expected = ["1|a".to_owned(), "2|a".to_owned(), format!("3|{NULL}"), "4|b".to_owned()];
    let book = xlsx::workbook(&[("A", "id|team\n1|a\n2|"), ("B", "id|team\n3|\n4|b")]);
    let archive = xlsx::zipped([("a.csv", "id,team\n1,a\n2,\n"), ("b.csv", "id,team\n3,\n4,b\n")]);
    for (name, content) in [("a.xlsx", book), ("a.zip", archive)] {
        assert_eq!(loaded("fill_down = 'team'", name, content).sink.rows("t", &["id", "team"]), expected, "{name}");
    }
    let sections = "In,Header,id,team\nIn,Data,1,a\nIn,Data,2,\nOut,Header,id,team,n\nOut,Data,3,,5\nOut,Data,4,b,6\n";
    let site = loaded("fill_down = 'team'", "a.csv", sections);
    assert_eq!(["t_in", "t_out"].map(|table| site.sink.rows(table, &["id", "team"])).concat(), expected);
}

#[test]
fn a_followed_file_is_filled_from_rows_that_landed_long_before() {
    let filler = "x".repeat(500);
    let mut csv = "id,team,note\n".to_owned();
    for id in 0..2400 {
        let team = if id % 1000 == 0 { format!("team {}", id / 1000) } else { String::new() };
        writeln!(csv, "{id},{team},{filler}").unwrap();
    }
    let site = loaded("follow = true\nfill_down = 'team'\n[runtime]\nworkers = 3", "a.csv", csv);
    site.append("in/a.csv", "2400,,y\n2401,,y\n");
    site.once().exits(0);
    let teams = "SELECT team || ' ' || min(id) || ' ' || count(*) FROM t GROUP BY team ORDER BY 1";
    assert_eq!(site.sink.sql(teams), ["team 0 0 1000", "team 1 1000 1000", "team 2 2000 402"]);
}

#[test]
fn an_expression_knows_its_source() {
    let keys = "columns.partner.expr = 'upper(_source)'\nfilter = \"_source = 't'\"";
    assert_eq!(loaded(keys, "a.csv", "id\n1\n").sink.rows("t", &["id", "partner"]), ["1|T"]);
    assert_eq!(previewed(keys, "a.csv", "id\n1\n")["parts"][0]["rows"], json!([{"id": 1, "partner": "T"}]));
    assert_fails(keys, "a.jsonl", "{\"_source\":{\"id\":1}}\n", "call that one `source`");
}

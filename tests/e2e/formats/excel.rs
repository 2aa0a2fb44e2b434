mod other_kinds;
pub mod xlsx;

use serde_json::json;

use self::{
    other_kinds::{container, ods, xls, xls_record, xlsb},
    xlsx::{dated_workbook, sheet, workbook},
};
use super::{assert_bad_keys, assert_fails, loaded, loaded_into, previewed};
use crate::harness::{Site, assert_contains, gzip};

const FORCED: &str = "format.type = \"excel\"";

/// The rows of the table `t` after a load of `file`.
#[track_caller]
fn rows(keys: &str, file: impl AsRef<[u8]>, columns: &[&str]) -> Vec<String> {
    loaded(keys, "a.xlsx", file).sink.rows("t", columns)
}

fn workbook_lands_with_its_own_types(site: Site) {
    let file = sheet("Orders\n\nid|code|day|amount\n1|'007|@46085|19.5\n2|'12|@46086|#DIV/0!");
    let site = loaded_into(site, "", "a.xlsx", file);
    let rows = site.sink.rows("t", &["_row", "id", "code", "day", "amount"]);
    assert_eq!(rows, ["4|1|007|2026-03-04|19.5", "5|2|12|2026-03-05|∅"]);
    let file = site.file("a.xlsx");
    assert_eq!([&file["read"], &file["loaded"], &file["skipped"]], [3, 2, 1]);
    assert_contains(file["notices"].to_string(), "D5 holds the error #DIV/0!");
}

on_every_sink!(workbook_lands_with_its_own_types);

#[test]
fn every_kind_is_known_by_its_content() {
    let new = dated_workbook(&[("Data", "Title\nid|day\n'007|@44623\nmerge A1:B1")], true);
    for (name, file) in
        [("a.XLSM", gzip(&new)), ("a.xls", new), ("a.csv", xls(&[], &[])), ("a", xlsb()), ("a.ods", ods("", ""))]
    {
        for keys in ["", "format.skip_merged = true\nformat.skip_head = 0"] {
            assert_eq!(
                loaded(keys, name, &file).sink.rows("t", &["_row", "id", "day"]),
                ["3|007|2026-03-04"],
                "{name}"
            );
        }
    }
}

#[test]
fn text_under_the_name_of_a_workbook_is_read_as_text() {
    assert_eq!(loaded("", "a.xls", "PK,n\nx,1\n").sink.rows("t", &["pk", "n"]), ["x|1"]);
}

#[test]
fn html_under_the_name_of_a_workbook_is_typed_like_text() {
    let page = "<h1>May</h1><table><tr><th>Day<th>Code<th>Amount\
                <tr><td>2026-05-01<td>007<td>1,200.50<tr><td>2026-05-02<td>012<td x:num=-4.25>(4)</table>";
    let site = loaded("", "a.xls", page);
    assert_eq!(
        site.sink.rows("t", &["_row", "day", "code", "amount"]),
        ["2|2026-05-01|007|1200.5", "3|2026-05-02|012|-4.25"]
    );
    assert_eq!(site.file("a.xls")["skipped"], 1);
}

#[test]
fn long_ids_land_with_all_their_digits() {
    let site = loaded("", "a.xlsx", sheet("id\n123456789012345678\n123456789012345679\n9400111899223197"));
    assert_eq!(site.sink.rows("t", &["id"]), ["123456789012345678", "123456789012345679", "9400111899223197"]);
}

#[test]
fn what_is_no_workbook_under_the_name_of_one_fails() {
    for (text, what) in [
        ("<html><table><tr><td>User<td><input><tr><td>Password<td><input type=password></table>", "an HTML page"),
        ("\r\n<html xmlns:x=\"urn:schemas-microsoft-com:office:excel\">", "an HTML page"),
        ("<Workbook xmlns=\"urn:schemas-microsoft-com:office:spreadsheet\"/>", "it has no sheets"),
        ("MIME-Version: 1.0\nX-Document-Type: Workbook\n\nhello", "a web archive"),
        ("ID;PWXL;N;E\nC;Y1;X1;K1\nE\n", "a SYLK file"),
        ("\x09\x04\x06\0\0\0\x10\0", "a sheet from before Excel 5"),
    ] {
        assert_fails("", "a.XLS", text, what);
    }
}

#[test]
fn preview_shows_types_and_the_keys_in_effect() {
    let file = sheet("Title\n\nn|part|tiny|ok|day|at|time|code\n1|1.5|1e-20|TRUE|@46085|@46085.5|@0.25|'1");
    let part = &previewed("", "a.xlsx", file)["parts"][0];
    let types: Vec<_> = part["columns"].as_array().unwrap().iter().map(|column| &column["type"]).collect();
    assert_eq!(types, ["integer", "decimal(18,1)", "float", "boolean", "date", "timestamp", "time", "text"]);
    assert_eq!(part["name"], "Data");
    let keys = json!({"type": "excel", "sheets": ["Data"], "header": 1, "skip_head": 2, "skip_merged": false});
    assert_eq!(part["format"], keys);
}

#[test]
fn sheets_with_the_same_headers_share_a_table_and_another_has_its_own() {
    let sheets = [("Empty", ""), ("Jan", "id|amount\n1|5"), ("Staff", "name|age\nAnn|30"), ("Feb", "Amount|ID\n6|2")];
    let site = loaded("", "a.xlsx", workbook(&sheets));
    assert_eq!(site.sink.rows("t", &["id", "amount"]), ["1|5", "2|6"]);
    assert_eq!(site.sink.rows("t_staff", &["name", "age"]), ["Ann|30"]);
    assert!(!site.sink.has_column("t", "name"));
}

#[test]
fn sheets_chooses_and_a_hidden_one_is_read_only_by_name() {
    let file = workbook(&[("A", "id\n1"), ("B", "id\n2\nhidden"), ("2026", "id\n3")]);
    let site = loaded("", "a.xlsx", &file);
    assert_eq!(site.ids(), [1, 3]);
    assert_contains(site.file("a.xlsx")["notices"].to_string(), "Hidden sheets were left out");
    assert_eq!(rows("format.sheets = [\"b\", 2026]", &file, &["id"]), ["2", "3"]);
    assert_fails(
        "format.sheets = \"C\"",
        "a.xlsx",
        file,
        "no sheet \"C\", which format.sheets names; the workbook has \"A\"",
    );
}

#[test]
fn ranges_cut_tables_out_of_sheets() {
    let file = workbook(&[("A", "x|y|z\nid|n|junk\n1|2|3\n4|5|6"), ("B, c", "x\nid|n\n7|8|id|n\n||9|10")]);
    let read = |ranges: &str| rows(&format!("format.ranges = \"{ranges}\""), &file, &["_row", "id", "n"]);
    assert_eq!(read("A!A2:B3,B, c!C3:D4"), ["3|1|2", "4|9|10"]);
    assert_eq!(read("*!A2:B"), ["3|1|2", "3|7|8", "4|4|5"]);
    assert_eq!(read("$a$2:$b$3"), ["3|1|2"]);
    let both = previewed("format.ranges = [\"'B, c'!A2:B3\", \"B, c!C3:D\"]", "a.xlsx", &file);
    assert_eq!([&both["parts"][0]["name"], &both["parts"][1]["name"]], ["B, c!A2:B3", "B, c!C3:D"]);
}

#[test]
fn metadata_cells_are_added_to_every_row() {
    let file = workbook(&[("A", "Shop:|north\nDay|@46085\nid|n\n1|5"), ("B", "Shop:|south\nDay|@46086\nid|n\n2|6")]);
    let read = |cells: &str| {
        rows(&format!("format.metadata_cells = \"{cells}\"\nformat.skip_head = 2"), &file, &["id", "shop", "day"])
    };
    assert_eq!(read("A1:B1|A2:B2"), ["1|north|2026-03-04", "2|north|2026-03-04"]);
    assert_eq!(read("<b>_A1:B1,A2:B2"), ["1|south|2026-03-04", "2|south|2026-03-04"]);
    let own = rows("format.metadata_cells = \"<*>_A1:B1|A2:B2\"", &file, &["id", "shop", "day"]);
    assert_eq!(own, ["1|north|2026-03-04", "2|south|2026-03-05"]);
}

#[test]
fn merged_value_stays_in_its_top_left_cell_unless_skipped() {
    let file = sheet("region|n\nnorth|1\n|2\nA banner\neast|3\nmerge A2:A3\nmerge A4:XFD4");
    assert_eq!(rows("", &file, &["region", "n"]), ["A banner|∅", "east|3", "north|1", "∅|2"]);
    assert_eq!(rows("format.skip_merged = true", &file, &["region", "n"]), ["east|3", "∅|1", "∅|2"]);
}

#[test]
fn header_and_names_name_the_columns() {
    let file = sheet("id|Sales\n|Q1|Q2\n1|5|6\nmerge A1:A2\nmerge B1:C1");
    for keys in ["format.header = 2", "format.header = 2\nformat.skip_merged = true"] {
        assert_eq!(rows(keys, &file, &["id", "sales_q1", "sales_q2"]), ["1|5|6"]);
    }
    assert_eq!(rows("format.header = false", &file, &["column_2"]), ["5", "Q1", "Sales"]);
    assert_eq!(rows("format.header = true", sheet("1|2\n3|4"), &["_row"]), ["2"]);
    let site = loaded("format.names = [\"a\", \"b\"]", "a.xlsx", sheet("1|2\n3|4|extra\n5"));
    assert_eq!(site.sink.rows("t", &["a", "b"]), ["1|2", "5|∅"]);
    assert_eq!(site.sink.rows("t_error", &["_row", "code", "record"]), ["2|field_count|3,4,extra"]);
}

#[test]
fn rows_are_left_out_by_place_and_by_pattern() {
    let file = sheet("a|b|c\n\n|id|n\n|1|5\n|page 2\n|2|6\n|Total|11\n|3|7");
    for keys in ["format.stop_at = \"^Total,\"", "format.skip_tail = 2"] {
        let site = loaded(&format!("format.skip_head = 2\nformat.skip_matching = \"^page\"\n{keys}"), "a.xlsx", &file);
        assert_eq!(site.sink.rows("t", &["_row", "id", "n"]), ["4|1|5", "6|2|6"]);
        assert_eq!(site.file("a.xlsx")["skipped"], 4);
    }
}

#[test]
fn formula_gives_its_saved_result_or_a_notice() {
    let preview = previewed("", "a.xlsx", sheet("id|n\n1|=2\n2|=\n3|="));
    assert_eq!(preview["parts"][0]["rows"], json!([{"id": 1, "n": 2}, {"id": 2, "n": null}, {"id": 3, "n": null}]));
    assert_contains(preview["notices"].to_string(), "B3 holds a formula with no saved result");
    let cells = r#"<t:table-cell t:formula="of:=1+1"/><t:table-cell office:time-value="PT09H30M00S"/>"#;
    let preview = previewed("", "a.ods", ods(&format!("<t:table-row>{cells}</t:table-row>"), ""));
    assert_eq!(preview["parts"][0]["rows"][1], json!({"id": null, "day": "09:30:00"}));
    assert_contains(preview["notices"].to_string(), "A4 holds a formula with no saved result");
}

#[test]
fn stray_far_cell_adds_one_row_and_one_column() {
    let file = sheet("id|n\n1|2\n<row r=\"1048576\"><c r=\"XFD1048576\"><v>9</v></c></row>");
    assert_eq!(rows("", file, &["_row", "id", "column_16384"]), ["1048576|∅|9", "2|1|∅"]);
}

#[test]
fn stray_far_cell_leaves_every_cell_of_xls_and_ods_in_its_place() {
    // As full grids, both sheets would be past `limits.expansion`.
    let number = |value: u8| [1, 0, value << 2 | 2, 0, 0, 0];
    let run = xls_record(0xBD, &[&[9, 0, 4, 0][..], &number(5), &number(6), &[5, 0]].concat());
    let corner = xls_record(0x027E, &[&[255, 255, 255, 0][..], &number(9)].concat());
    let read = |file, last| rows("format.skip_head = 1", file, &["_row", "id", "column_5", "column_6", last]);
    let found = read(xls(&[run, corner].concat(), &[]), "column_256");
    assert_eq!(found, ["10|∅|5|6|∅", "3|007|∅|∅|∅", "65536|∅|∅|∅|9"]);

    let row =
        |repeats, cells: &str| format!(r#"<t:table-row t:number-rows-repeated="{repeats}">{cells}</t:table-row>"#);
    let cell = |repeats, value| format!(r#"<t:table-cell t:number-columns-repeated="{repeats}" {value}/>"#);
    let more = [
        row(6, &cell(9, "")),
        row(2, &(cell(4, "") + &cell(2, r#"office:value="5""#))),
        row(1_048_564, &cell(1, "")),
        row(1, &(cell(16_383, "") + &cell(1, r#"office:value="9""#))),
    ];
    let found = read(ods(&more.concat(), ""), "column_16384");
    assert_eq!(found, ["1048576|∅|∅|∅|9", "10|∅|5|5|∅", "11|∅|5|5|∅", "3|007|∅|∅|∅"]);
}

#[test]
fn workbook_with_no_values_loads_no_rows() {
    let file = loaded("", "a.xlsx", sheet("")).file("a.xlsx");
    assert_eq!([&file["state"], &file["read"]], [&json!("loaded"), &json!(0)]);
}

#[test]
fn encrypted_workbook_says_so() {
    let (rc4, xor) = ([1, 0, 1, 0, 1, 0], [0, 0, 7, 7, 7, 7]);
    for file in
        [container("EncryptedPackage", b"x"), xls(&[], &rc4), xls(&[], &xor), ods("", "<manifest:encryption-data/>")]
    {
        assert_fails("", "a.xlsx", file, "the workbook is encrypted");
    }
}

#[test]
fn workbook_cut_short_or_damaged_fails() {
    let whole = sheet("id\n12345");
    for file in [whole.clone(), xlsb(), ods("", ""), xls(&[], &[])] {
        assert_fails(FORCED, "a.xlsx", &file[..file.len() / 2], "cut short");
    }
    assert_fails("", "a.xlsx", "", "the file is empty");
    let (at, mut altered) = (whole.windows(5).position(|bytes| bytes == b"12345").unwrap(), whole);
    altered[at] = b'9';
    assert_fails("", "a.xlsx", altered, "damaged");
}

#[test]
fn file_of_another_type_fails() {
    assert_fails(FORCED, "a.xlsx", "id,n\n1,2\n", "not a workbook, as it begins with \"id,n");
    assert_fails("", "a.doc", container("WordDocument", b"x"), "not a workbook");
}

#[test]
fn limits_are_enforced() {
    assert_fails("[limits]\ncolumns = 2", "a.xlsx", sheet("a|b|c\n1|2|3"), "limits.columns");
    let long = sheet(&format!("a\n{}", "x".repeat(2000)));
    assert_fails("[limits]\nrecord_size = \"1KiB\"", "a.xlsx", long, "row 2 is over 1 KiB");
    // The directory's last entry is made to say that its member has 2 GiB.
    let mut swollen = sheet("a\n1");
    let entry = swollen.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    swollen[entry + 27] = 0x80;
    assert_fails("", "a.xlsx", swollen, "limits.expansion");
    let cells = r#"<t:table-cell office:value="1" t:number-columns-repeated="90"/>"#;
    let repeated = ods(&format!(r#"<t:table-row t:number-rows-repeated="1000000">{cells}</t:table-row>"#), "");
    assert_fails("", "a.ods", repeated, "limits.expansion");
}

#[test]
fn workbook_past_the_memory_budget_fails() {
    let spaces = r#"<t:table-cell office:value-type="string"><text:s text:c="8000000"/></t:table-cell>"#;
    let file = ods(&format!("<t:table-row>{spaces}</t:table-row>"), "");
    assert_fails(
        "[runtime]\nmemory = \"16MiB\"",
        "a.ods",
        file,
        "over 12 MiB of memory; have it saved as CSV, or raise",
    );
}

#[test]
fn mistakes_in_the_keys_are_refused() {
    assert_bad_keys("format.ranges = \"A!A1:B2,B!B5:A1\"", "format.ranges: \"B!B5:A1\" is not written like");
    assert_bad_keys("format.metadata_cells = \"A1\"", "format.metadata_cells: \"A1\" is not written like");
    assert_bad_keys("format.sheets = []", "format.sheets: this is empty");
    assert_bad_keys("format.skip_merged = \"yes\"", "format.skip_merged");
}

#[test]
fn header_of_each_page_is_skipped() {
    let site = loaded("", "a.xlsx", sheet("id|n\n1|5\nid|n\n2|6"));
    assert_eq!(site.sink.rows("t", &["_row", "id", "n"]), ["2|1|5", "4|2|6"]);
    assert_eq!(site.file("a.xlsx")["skipped"], 1);
}

/// The sheet has the heading `n`, and then each number in the given style.
fn styled(cells: &[(u8, &str)]) -> Vec<u8> {
    let rows = cells.iter().map(|(style, number)| format!("\n<row><c s=\"{style}\"><v>{number}</v></c></row>"));
    sheet(&format!("n{}", rows.collect::<String>()))
}

#[test]
fn code_keeps_the_zeros_of_its_format() {
    let file = styled(&[(3, "1234"), (3, "90210"), (0, "12"), (3, "1234567"), (3, "1.5"), (4, "12345678")]);
    assert_eq!(rows("format.header = true", file, &["n"]), ["01234", "01234-5678", "1.5", "12", "1234567", "90210"]);
}

#[test]
fn amount_with_a_bare_currency_is_no_date() {
    assert_eq!(rows("", styled(&[(5, "1250.5"), (6, "0.5")]), &["n"]), ["0.5", "1250.5"]);
}

#[test]
fn amounts_that_a_sheet_holds_as_text_are_typed_and_other_numbers_in_text_get_a_notice() {
    let file = sheet("id|sum|owed|version\n1|'1.234,50|'7.25-|'1.10\n2|'250|'3|'1.1\n3|1.234|2|'2");
    let expected = ["1234.5|-7.25|1.10", "250|3|1.1", "1.234|2|2"];
    let site = loaded("", "a.xlsx", file);
    assert_eq!(site.sink.sql("SELECT CAST(sum AS TEXT), CAST(owed AS TEXT), version FROM t ORDER BY id"), expected);
    assert_contains(super::notices(&site, "a.xlsx"), "D2 holds");
}

//! XML, as one document and as a document on each line.

use serde_json::{Value, json};

use super::{assert_bad_keys, assert_fails, loaded, loaded_into, previewed};
use crate::harness::{NULL, Site, assert_contains, gzip};

const ORDERS: &str = r#"<?xml version="1.0"?>
<export xmlns="urn:example:orders" batch="7">
  <order id="1"><note><![CDATA[fish & chips]]></note><tag>new</tag></order>
  <order id="2"><note>007</note><tag>gift</tag><tag>rush</tag></order>
  <summary><day>2026-01-05</day></summary>
</export>
"#;
const FORCED: &str = "format.type = 'xml'";

on_every_sink! {
    a_document_lands_with_its_common_values
}

fn a_document_lands_with_its_common_values(site: Site) {
    let keys = "format.record_path = '/export/order'\nformat.common_paths = ['/export/@batch', '//day']";
    let site = loaded_into(site, keys, "orders.xml", ORDERS);
    let rows = site.sink.rows("t", &["_row", "id", "note", "batch", "day"]);
    assert_eq!(rows, ["3|1|fish & chips|7|2026-01-05", "4|2|007|7|2026-01-05"]);
}

fn column(preview: &Value, name: &str) -> Value {
    preview["parts"][0]["rows"].as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn the_format_and_the_records_are_found_under_any_name() {
    for (name, content) in [("a.XML", ORDERS.into()), ("a.csv", ORDERS.into()), ("a", gzip(ORDERS))] {
        let preview = previewed("", name, content);
        let format = &preview["parts"][0]["format"];
        assert_eq!([&format["type"], &format["mode"], &format["record_path"]], ["xml", "document", "/export/order"]);
        assert_eq!(column(&preview, "id"), json!([1, 2]));
        assert_eq!(column(&preview, "export_batch"), json!([7, 7]));
        assert_eq!(column(&preview, "summary_day"), json!(["2026-01-05", "2026-01-05"]));
    }
}

#[test]
fn orders_of_one_line_and_of_two_fill_one_table() {
    let order = |id: u32, lines: &str| format!("<order><id>{id}</id><customer>Acme</customer>{lines}</order>");
    let one = order(1, "<line><sku>a</sku></line>");
    let two = order(2, "<line><sku>b</sku></line><line><sku>c</sku></line>");
    for (first, second) in [(&one, &two), (&two, &one)] {
        let site = loaded("", "1.xml", first);
        site.write("in/2.xml", second);
        site.once().exits(0);
        assert_eq!(site.sink.rows("t", &["sku", "order_id", "order_customer"]), ["a|1|Acme", "b|2|Acme", "c|2|Acme"]);
    }
}

#[test]
fn a_child_that_repeats_only_late_in_a_large_file_has_one_column() {
    let once = format!("<r><n>1</n><pad>{}</pad></r>\n", "x".repeat(1000)).repeat(3000);
    let site = loaded("", "a.xml", format!("<a>{once}<r><n>2</n><n>3</n></r></a>"));
    assert_eq!(
        site.sink.sql("SELECT n, count(*) || '' FROM t GROUP BY n ORDER BY n"),
        [r#""1"|3000"#, r#"["2","3"]|1"#]
    );
}

#[test]
fn a_child_that_repeats_in_only_one_file_has_one_column() {
    let (once, twice) = ("<r><tag>a</tag></r>", "<r><tag>b</tag><tag>c</tag></r>");
    for (first, second, expected) in [(once, twice, [r#"["b","c"]"#, "a"]), (twice, once, [r#""a""#, r#"["b","c"]"#])] {
        let site = loaded("format.record_path = '/r'", "1.xml", first);
        site.write("in/2.xml", second);
        site.once().exits(0);
        assert_eq!(site.sink.rows("t", &["tag"]), expected);
    }
}

#[test]
fn arrays_are_lists_even_of_one() {
    assert_eq!(column(&previewed("", "a.xml", ORDERS), "tag"), json!(["new", ["gift", "rush"]]));
    for path in ["/export/order/tag", "tag"] {
        let preview = previewed(&format!("format.arrays = ['{path}']"), "a.xml", ORDERS);
        assert_eq!(column(&preview, "tag"), json!([["new"], ["gift", "rush"]]));
    }
}

#[test]
fn a_bad_line_is_a_reject() {
    let site = loaded("", "a.xml", "<r><id>1</id></r>\n<r><id>2</r>\n<r><id>3</id></r>\n");
    site.assert_ids([1, 3]);
    assert_eq!(site.sink.rows("t_error", &["_row", "code", "record"]), ["2|invalid_xml|<r><id>2</r>"]);
}

#[test]
fn mode_says_whether_a_line_is_a_document() {
    let line = "<o id='9'><l id='1'/><l id='2'/></o>\n";
    loaded("format.mode = 'rows'", "a.xml", line).assert_ids([9]);
    loaded("format.mode = 'document'", "a.xml", line).assert_ids([1, 2]);
}

#[test]
fn an_attribute_and_a_child_of_one_name_get_a_column_each() {
    let site = loaded("", "a.xml", "<a><r id='1'><id>2</id></r><r id='3'/></a>");
    assert_eq!(site.sink.rows("t", &["id", "id_element"]), ["1|2".to_owned(), format!("3|{NULL}")]);
}

#[test]
fn the_text_keys_apply_to_a_document() {
    let content = b"Export\n<a>\n<r id='1' n='\xE9'/>\n-- page 2\n<r id='2' n='e'/>\n</a>\nEND\n";
    for tail in ["skip_tail = 1", "stop_at = '^END'"] {
        let keys = format!("format = {{ encoding = 'latin1', skip_head = 1, skip_matching = '^--', {tail} }}");
        let site = loaded(&keys, "a.xml", content);
        assert_eq!(site.sink.rows("t", &["_row", "n"]), ["3|é", "5|e"]);
        assert_eq!(site.file("a.xml")["skipped"], 3);
    }
    assert_fails("", "a.xml", content, "format.skip_head");
}

#[test]
fn a_record_path_that_matches_nothing_is_reported() {
    assert_fails("format.record_path = '/orders/order'", "a.xml", ORDERS, "matches nothing; the document has /export");
    let site = loaded("format.record_path = '/export/ordr'", "a.xml", ORDERS);
    assert_contains(site.file("a.xml")["notices"].to_string(), "matches nothing; the document has /export/order");
}

#[test]
fn an_external_entity_is_never_read() {
    let site = Site::sqlite();
    site.write("beside.txt", "the text of another file");
    let doctype = format!("<!DOCTYPE a [<!ENTITY e SYSTEM 'file://{}'>]>", site.path("beside.txt").display());
    let site = loaded_into(site, "", "a.xml", doctype + "<a><r><n>1</n></r><r><n>&e;</n></r></a>");
    assert_eq!(site.sink.rows("t", &["n"]), ["1"]);
    assert_contains(&site.sink.rows("t_error", &["reason"])[0], "external entity");
}

#[test]
fn a_file_that_is_cut_short_or_is_not_xml_fails() {
    assert_fails("", "a.xml", &ORDERS[..ORDERS.len() - 10], "cut short");
    assert_fails(FORCED, "a.xml", "id,name\n1,x\n", "this is not XML");
    assert_fails(FORCED, "a.xml", "%PDF-1.7\n", "PDF");
    assert_fails("", "a.xml", "<!DOCTYPE html>\n<html><p>Not found</p><p>Sorry</p></html>", "HTML");
}

#[test]
fn a_file_past_a_limit_fails() {
    assert_fails("[limits]\nrecord_size = 60", "a.xml", ORDERS, "limits.record_size");
    assert_fails("[limits]\ncolumns = 2", "a.xml", ORDERS, "limits.columns");
    assert_fails("", "a.xml", "<a>".repeat(20_000) + &"</a>".repeat(20_000), "limits.nesting");
    let levels: String = (0..12).map(|n| format!("<!ENTITY e{} '{}'>", n + 1, format!("&e{n};").repeat(10))).collect();
    assert_fails("", "a.xml", format!("<!DOCTYPE a [<!ENTITY e0 'ha'>{levels}]><a>&e12;</a>"), "expands to over");
}

#[test]
fn paths_are_checked_when_the_config_loads() {
    assert_bad_keys(&format!("{FORCED}\nformat.record_path = '/a[1]'"), "format.record_path");
    assert_bad_keys(&format!("{FORCED}\nformat.common_paths = ['/a/*']"), "gives its column no name");
    assert_bad_keys("format.arrays = ['/a/@b']", "leads to an attribute");
    assert_fails("format.record_path = '$.a'", "a.xml", ORDERS, "this is XML, but");
}

#[test]
fn record_path_in_the_wrong_case_fails() {
    let text = "<r><Order id=\"1\"/></r>";
    assert_fails("format.record_path = \"/r/order\"", "a.xml", text, "has /r/Order, and letter case counts");
}

#[test]
fn inline_schema_is_not_the_records() {
    let schema = r#"<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">
        <xs:element name="id"/><xs:element name="n"/></xs:schema>"#;
    let text = format!("<NewDataSet>{schema}<Table><id>1</id><n>a</n></Table></NewDataSet>");
    assert_eq!(loaded("", "a.xml", text).sink.rows("t", &["id", "n"]), ["1|a"]);
}

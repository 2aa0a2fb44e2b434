//! `flatten`, `path_columns`, `parts`, `sample` and `group`.

mod masking;

use serde_json::{Value, json};

use crate::{
    formats::{assert_bad_keys, assert_fails, excel::xlsx, loaded, loaded_into, notices, previewed},
    harness::{Site, assert_contains},
};

on_every_sink!(unsorted_records_are_grouped_by_their_key);

fn rows(keys: &str, name: &str, content: &str) -> Value {
    previewed(keys, name, content)["parts"][0]["rows"].clone()
}

#[test]
fn objects_are_flattened_and_lists_are_not() {
    let content = r#"{"user_id":1,"user":{"id":"007","home":{"zip":12,"since":"2026-01-05"}},"tags":[{"a":1}]}
{"user_id":2,"user":null,"tags":[]}"#;
    let first = json!({"user_id": 1, "user_id_2": "007", "user_home_zip": 12, "user_home_since": "2026-01-05", "tags": [{"a": 1}]});
    let second = json!({"user_id": 2, "user_id_2": null, "user_home_zip": null, "user_home_since": null, "tags": []});
    assert_eq!(rows("flatten = true", "a.jsonl", content), json!([first, second]));
    assert_eq!(rows("flatten = 'b'", "a.jsonl", r#"{"a":{"x":1},"b":{"x":2}}"#), json!([{"a": {"x": 1}, "b_x": 2}]));
    let keys = "flatten = true\ndrop = ['user.home', 'tags']";
    assert_eq!(rows(keys, "a.jsonl", content)[0], json!({"user_id": 1, "user_id_2": "007"}));
    let xml = r#"<r><o><price currency="EUR">2.50</price></o><o><price currency="USD">3.25</price></o></r>"#;
    assert_eq!(rows("flatten = true", "a.xml", xml)[1], json!({"price_currency": "USD", "price_text": 3.25}));
}

#[test]
fn two_values_that_would_get_one_name_reject_their_record() {
    let content =
        "{\"id\":1,\"a\":{\"b\":1}}\n{\"id\":2,\"a_b\":1,\"a\":{\"b\":2}}\nnot json\n{\"id\":3}\n{\"id\":4}\n";
    let site = loaded("flatten = true\ncolumn_names = 'original'", "a.jsonl", content);
    assert_eq!(site.sink.rows("t", &["id", "a_b"]), ["1|1", "3|∅", "4|∅"]);
    assert_eq!(site.sink.rows("t_error", &["_row", "code"]), ["2|field_count", "3|invalid_json"]);
}

#[test]
fn a_paths_groups_are_columns_that_keep_their_zeros() {
    let site = Site::sqlite();
    site.configure(
        r#"path_columns = '^(?<region>\w+)/(?<month>\d\d)_(?<n>\d+)'
        columns.n = { type = "integer" }
        filter = "region IS NULL OR region <> 'test'""#,
    );
    for (path, content) in [
        ("eu/10_01.csv", "id,a\n1,x\n"),
        ("us/01_2.jsonl", r#"{"id":2,"a":"x"}"#),
        ("test/01_1.csv", "id,a\n4,x\n"),
        ("odd.csv", "id,a\n3,x\n"),
    ] {
        site.write(&format!("in/{path}"), content);
        site.once().exits(0);
    }
    assert_eq!(site.sink.rows("t", &["id", "region", "month", "n"]), ["1|eu|10|1", "2|us|01|2", "3|∅|∅|∅"]);
    assert_contains(notices(&site, "odd.csv"), "does not match path_columns");
    assert_fails("path_columns = '(?<id>a)'", "a.csv", "ID,b\n1,2\n", "rename that group");
    assert_bad_keys("path_columns = '(a)'", "name a group");
}

#[test]
fn a_part_has_its_own_table_and_keys_over_its_sources() {
    let keys = "drop = 'note'
        [sources.t.parts.'Order Lines']
        table = 'lines'
        filter = 'n > 1'
        columns.id = { type = 'text' }";
    let book = xlsx::workbook(&[("Orders", "id|n|note\n1|1|x"), ("order lines", "id|n|note\n1|1|x\n2|5|y")]);
    let site = loaded(keys, "a.xlsx", book);
    site.assert_ids([1]);
    assert_eq!(site.sink.sql("SELECT typeof(id), id FROM lines"), ["text|2"]);
    assert!(!site.sink.has_column("lines", "note"));
    assert_bad_keys("parts.a = { settle = '1s' }", "sources.t.parts.a.settle: unknown key");
}

#[test]
fn a_misspelt_name_in_drop_or_parts_gives_a_notice() {
    let site = loaded(
        "drop = 'emial'\nparts.Ordres.filter = 'false'",
        "a.xlsx",
        xlsx::workbook(&[("Orders", "id|email\n1|x")]),
    );
    assert_contains(notices(&site, "a.xlsx"), r#"The key drop names \"emial\""#);
    assert_contains(notices(&site, "a.xlsx"), "The key parts names Ordres, but the file's parts are orders.");
}

#[test]
fn drop_takes_the_column_that_the_preview_shows_under_its_name_from_every_file() {
    let first = "id,Fee %,Fee,Name,Name\n1,5,70,Ann,Acme\n";
    assert_eq!(rows("", "a.csv", first), json!([{"id": 1, "fee": 70, "fee_2": 5, "name": "Ann", "name_2": "Acme"}]));
    let site = loaded("drop = ['fee', 'name']", "a.csv", first);
    site.write("in/b.csv", "Name,Fee,Fee %,Name,id\nBob,80,6,Bolt,2\n");
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["id", "fee_2", "name_2"]), ["1|5|Acme", "2|6|Bolt"]);
    assert!(!site.sink.has_column("t", "fee") && !site.sink.has_column("t", "name"));
}

#[test]
fn a_samples_columns_and_types_are_declared() {
    let site = Site::sqlite();
    site.write("sample.csv", "id,zip,amount\n1,01234,2.50\n");
    let site = loaded_into(site, "sample = 'sample.csv'", "a.csv", "id,zip,amount\n1,90210,3\n2,10115,soon\n");
    assert_eq!(site.sink.sql("SELECT typeof(zip) FROM t"), ["text"]);
    assert_contains(&site.sink.rows("t_error", &["reason"])[0], "sample file");
    assert_bad_keys("sample = 'absent.csv'", "sources.t.sample: absent.csv");
}

const GROUP: &str = "group = { key = 'Order', into = 'items' }";

fn unsorted_records_are_grouped_by_their_key(site: Site) {
    let keys = format!("{GROUP}\ncolumns.twice = {{ expr = 'n * 2' }}");
    let site = loaded_into(site, &keys, "a.csv", "order,sku,n\n2,007,1\n1,b,2\n,c,3\n2,d,4\nbad\n");
    let row = |text: &String| {
        let (place, items) = text.rsplit_once('|').unwrap();
        json!([place, serde_json::from_str::<Value>(items).unwrap()])
    };
    let item = |sku, n| json!({"sku": sku, "n": n, "twice": 2 * n});
    let expected = [json!(["1|3", [item("b", 2)]]), json!(["2|2", [item("007", 1), item("d", 4)]])];
    assert_eq!(site.sink.rows("t", &["order", "_row", "items"]).iter().map(row).collect::<Vec<_>>(), expected);
    assert_eq!(["loaded", "rejected", "skipped"].map(|key| site.file("a.csv")[key].clone()), [3, 1, 1]);
    assert_contains(notices(&site, "a.csv"), "keep_null_key");
    site.write("in/b.csv", "order,n,colour\n2,1,red\n");
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["order"]), ["1", "2", "2"]);
    site.run(&["verify"]).exits(0);
}

#[test]
fn a_null_key_can_be_kept_and_a_key_can_have_several_columns() {
    let keys = "group = { key = ['a', 'b'], into = 'rest', keep_null_key = true }";
    let expected = json!([{"a": null, "b": "x", "rest": [{"c": 2}]}, {"a": 1, "b": "x", "rest": [{"c": 1}, {"c": 3}]}]);
    assert_eq!(rows(keys, "a.csv", "a,b,c\n1,x,1\n,x,2\n1,x,3\n"), expected);
    assert_fails(GROUP, "a.csv", "id,b\n1,2\n", "group.key names Order");
}

#[test]
fn a_file_that_outgrows_memory_is_grouped_in_its_own_order() {
    let content: String = (0..100_000).map(|n| format!("{},{n}\n", n * 7919 % 1000)).collect();
    let keys = format!("{GROUP}\n[runtime]\nmemory = '16MiB'\nspool_dir = 'spool'");
    let site = Site::sqlite();
    site.configure(&keys);
    site.write("in/a.csv", format!("order,n\n{content}"));
    assert_contains(site.once().exits(1).stderr, "cannot spool groups");
    std::fs::create_dir(site.path("spool")).unwrap();
    site.once().exits(0);
    let groups = site.sink.rows("t", &["order", "items"]);
    assert_eq!((groups.len(), site.names_in("spool").len()), (1000, 0));
    for (order, items) in groups.iter().map(|row| row.split_once('|').unwrap()) {
        let first = (0..1000).find(|n| (n * 7919 % 1000).to_string() == order).unwrap();
        let expected: Vec<_> = (first..100_000).step_by(1000).map(|n| json!({"n": n})).collect();
        assert_eq!(serde_json::from_str::<Vec<Value>>(items).unwrap(), expected);
    }
}

#[test]
fn a_group_past_the_limit_fails_its_file_and_a_refused_one_rejects_its_records() {
    let content = format!("order,n\n{}", "1,2\n".repeat(200));
    assert_fails(&format!("{GROUP}\n[limits]\nrecord_size = '1KiB'"), "a.csv", content, "choose a finer group.key");
    let site = Site::sqlite();
    std::fs::write(site.path("out.db"), "").unwrap();
    site.sink.sql(r#"CREATE TABLE t ("order" INTEGER CHECK ("order" < 3), items TEXT, _file_id INTEGER)"#);
    let site = loaded_into(site, GROUP, "a.csv", "order,n\n3,1\n1,2\n3,3\n2,4\n1,5\n");
    assert_eq!(site.sink.rows("t_error", &["_row", "record"]), [r#"2|{"n":1}"#, r#"4|{"n":3}"#]);
    assert_eq!(site.file("a.csv")["loaded"], 3);
    site.run(&["verify"]).exits(0);
}

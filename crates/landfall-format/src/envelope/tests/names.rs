use landfall_core::Limits;
use serde_json::{Value, json};

use super::{feed, feed_rows, rows};
use crate::testing::{Case, format};

/// The same two files in each format, with the keys that read them. Only the second's lines have an `id` and a `day`.
fn orders(common: impl Fn(&str, &str) -> Value) -> [([&'static str; 2], Value); 2] {
    let json =
        [r#"{"day":1,"data":[{"id":7,"l":[{"n":1}]}]}"#, r#"{"day":1,"data":[{"id":7,"l":[{"id":2,"day":3}]}]}"#];
    let xml = [
        "<a day='1'><data><id>7</id><l n='1'/></data></a>",
        "<a day='1'><data><id>7</id><l id='2' day='3'/></data></a>",
    ];
    [
        (json, json!({"record_path": "$.data[*].l[*]", "common_paths": common("$.data[*].id", "$.day")})),
        (xml, json!({"record_path": "/a/data/l", "common_paths": common("/a/data/id", "/a/@day")})),
    ]
}

#[test]
fn a_common_column_is_the_same_whatever_the_records_have() {
    for (texts, keys) in orders(|id, day| json!([id, day])) {
        let expected = [["data/id=7 day=1 n=1"], ["data/id=7 day=1 id=2 record/day=3"]];
        assert_eq!(texts.map(|text| rows(&Case::new(text).with(keys.clone()).read())), expected);
        assert_eq!(feed(&texts, &keys).iter().map(rows).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn common_paths_take_names() {
    for (texts, keys) in orders(|id, day| json!({"order_id": id, "ID": day})) {
        let outcome = Case::new(texts[1]).with(keys.clone()).read();
        assert_eq!(rows(&outcome), ["ID=1 day=3 order_id=7 record/id=2"]);
        assert_eq!(outcome.options["common_paths"], keys["common_paths"]);
    }
    let refusal =
        |common| format(json!({"record_path": "//a", "common_paths": common}), Limits::default()).unwrap_err();
    assert!(refusal(json!({"a": ["/b"]})).to_string().contains("a needs a path"));
    assert!(refusal(json!("*")).to_string().contains("names each element from the root"));
}

#[test]
fn a_listed_value_is_not_among_all_the_others_too() {
    for (texts, keys) in orders(|id, _| json!({"order_id": id, "others": "*"})) {
        let row = rows(&Case::new(texts[0]).with(keys).read()).concat();
        assert!(["n=1 order_id=7 root/day=1", "a/@day=1 n=1 order_id=7"].contains(&row.as_str()), "{row}");
    }
}

#[test]
fn a_common_path_keeps_the_column_that_it_has_in_a_table_without_a_layout() {
    for (texts, keys) in orders(|id, _| json!([id])) {
        let case = |columns| Case::new(texts[1]).with(keys.clone()).for_table_without_layout(columns);
        assert_eq!(rows(&case(&["n", "id"]).read()), ["day=3 id=7 record/id=2"]);
        assert_eq!(rows(&case(&["id", "data/id"]).read()), ["data/id=7 day=3 id=2"]);
    }
}

#[test]
fn a_path_that_is_added_later_takes_no_column_from_the_records() {
    for (texts, keys) in orders(|_, day| json!([day])) {
        let earlier = Case::new(texts[1]).with(json!({"record_path": keys["record_path"]}));
        let row = rows(&Case::new(texts[1]).with(keys).after(&earlier).read()).concat();
        assert!(["day=3 id=2 root/day=1", "a/day=1 day=3 id=2"].contains(&row.as_str()), "{row}");
    }
}

#[test]
fn a_key_cannot_pass_for_a_value_from_around_the_records() {
    let text = r#"{"count":1,"meta":{"a":2},"meta/a":3,"data":[{"root/count":4}]}"#;
    assert_eq!(super::read(text), ["meta/a=2 record/root/count=4 root/count=1 root/meta~1a=3"]);
}

#[test]
fn a_field_never_takes_the_column_of_a_value_around_it() {
    let line = "<line><OrderID>2</OrderID></line>";
    let days = feed_rows(&[&format!("<order>{line}<id>1</id></order>"), &format!("<order>{line}</order>")]);
    assert_eq!(days.concat(), ["order/id=1 record/OrderID=2", "record/OrderID=2"]);
    let days = feed_rows(&["<order><id>1</id><line n='1'/></order>", &format!("<order>{line}</order>")]);
    assert_eq!(days[1], ["record/OrderID=2"]);
}

#[test]
fn an_attribute_and_a_child_keep_their_columns_where_they_stand_alone() {
    let records = ["<r id='1'><id>2</id></r>", "<r><id>3</id></r>", "<r id='4'/>"];
    let expected = ["id element=2 id=1", "id element=3", "id=4"];
    assert_eq!(super::read(&format!("<rs>{}</rs>", records.concat())), expected);
    assert_eq!(super::read(&records.join("\n")), expected);
    let files = records.map(|record| format!("<rs>{record}</rs>"));
    assert_eq!(feed_rows(&files.each_ref().map(String::as_str)).concat(), expected);
    assert_eq!(feed_rows(&[&files[1], &files[0]]).concat(), ["id=3", "id attribute=1 id=2"]);
    let old = Case::new(&files[1]).for_table_without_layout(&["id", "id element"]);
    assert_eq!(rows(&old.read()), ["id element=3"]);
}

#[test]
fn a_prefixed_name_keeps_its_column_under_any_prefix() {
    let days = feed_rows(&[
        "<rs xmlns:m='urn:m'><r><t>1</t><m:t>2</m:t><m:u>3</m:u></r><r><m:t>4</m:t></r></rs>",
        "<o:rs xmlns:o='urn:o' xmlns:ns2='urn:m'><o:r><ns2:t>5</ns2:t><ns2:u>6</ns2:u></o:r><o:r><o:t>7</o:t></o:r></o:rs>",
    ]);
    assert_eq!(days.concat(), ["m:t=2 t=1 u=3", "m:t=4", "m:t=5 u=6", "t=7"]);
}

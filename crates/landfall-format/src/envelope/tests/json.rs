use landfall_core::{Limits, options::ByteSize};
use serde_json::{Value, json};

use super::{feed, feed_rows, left_out, read, rows};
use crate::testing::Case;

#[test]
fn an_envelope_gives_its_records_at_any_size_and_in_any_layout() {
    for count in [0, 1, 2] {
        let records: Value = (0..count).map(|id| json!({"id": id})).collect();
        let expected: Vec<_> = (0..count).map(|id| format!("id={id} meta/page=1 root/count={count}")).collect();
        let before = json!({"count": count, "meta": {"page": 1}, "data": records});
        let after = json!({"widgets": records, "meta": {"page": 1}, "count": count});
        for text in [before.to_string(), format!("{before:#}"), after.to_string(), format!("{after:#}")] {
            assert_eq!(read(&text), expected, "{text}");
        }
    }
    let nested = r#"{"ok":true,"result":{"id":7,"rows":[{"id":1}]},"links":[{"to":"x"}]}"#;
    assert_eq!(read(nested), [r#"id=1 result/id=7 root/links=[{"to":"x"}] root/ok=true"#]);
}

#[test]
fn an_envelope_in_another_language_gives_its_records_on_every_day() {
    for (around, list) in [
        (r#""mandant":1,"filiale":2,"anzahl":3"#, "messwerte"),
        (r#""société":1,"agence":2,"devise":3,"journal":4"#, "écritures"),
        (r#""societe":1,"agence":2,"devise":3,"journal":4"#, "factures"),
        (r#""codigo":1,"empresa":2,"sede":3,"estado":4"#, "datos"),
    ] {
        let texts = [0, 1, 2].map(|count| format!(r#"{{{around},"{list}":{}}}"#, json!(vec![json!({"n": 5}); count])));
        let days = feed_rows(&texts.each_ref().map(String::as_str));
        assert_eq!(days.iter().map(Vec::len).collect::<Vec<_>>(), [0, 1, 2], "{list}");
        assert!(days.concat().iter().all(|row| row.starts_with("n=5 root/")), "{days:?}");
    }
    assert_eq!(read(r#"{"nummer":7,"kunde":"A","zeilen":[]}"#), ["kunde=A nummer=7 zeilen=[]"]);
}

#[test]
fn a_first_day_whose_list_is_null_or_missing_from_its_response_has_no_row() {
    let days = feed_rows(&[r#"{"shop":"A","orders":null}"#, r#"{"shop":"A","orders":[{"n":1}]}"#]);
    assert_eq!(days, [vec![], vec!["n=1 root/shop=A"]]);
    let days = feed_rows(&[r#"{"QueryResponse":{},"time":1}"#, r#"{"QueryResponse":{"Bill":[{"n":1}]},"time":2}"#]);
    assert_eq!(days, [vec![], vec!["n=1 root/time=2"]]);
    for record in [r#"{"time":1,"value":null}"#, r#"{"id":1,"orders":null}"#, r#"{"type":"ping","data":{}}"#] {
        assert_eq!(read(record).len(), 1, "{record}");
    }
}

#[test]
fn a_page_or_a_series_gives_its_records_whatever_stands_beside_them() {
    for text in [
        r#"{"comments":[{"n":1},{"n":2}],"total":2,"skip":0,"limit":30}"#,
        r#"{"data":{"shop":{"id":1,"name":"A","stock":{"nodes":[{"n":1},{"n":2}],"pageInfo":{}}}}}"#,
        r#"{"device_id":1,"site":"A","firmware":2,"readings":[{"n":1},{"n":2}]}"#,
    ] {
        assert_eq!(read(text).len(), 2, "{text}");
    }
}

#[test]
fn a_lone_object_in_place_of_a_list_reads_as_the_list_does() {
    for (outer, inner) in [("orders", "order"), ("response", "record")] {
        let day = |records: &str| format!(r#"{{"day":1,"{outer}":{{"{inner}":{records}}}}}"#);
        let days = feed_rows(&[&day(r#"{"n":5}"#), &day(r#"[{"n":5},{"n":5}]"#), &day(r#"{"n":5}"#)]);
        assert_eq!(days, [1, 2, 1].map(|count| vec!["n=5 root/day=1"; count]));
    }
    assert_eq!(read(r#"{"id":7,"name":"A","data":{"item":{"n":5}}}"#), [r#"data={"item":{"n":5}} id=7 name=A"#]);
}

#[test]
fn an_envelope_may_be_far_longer_than_a_record() {
    let record = json!({"text": "x".repeat(60_000)});
    let text = json!({"id": 1, "name": "n", "widgets": vec![record; 20], "end": 9}).to_string();
    let outcome = Case::new(text).limited(Limits { record_size: ByteSize(100_000), ..Limits::default() }).read();
    assert_eq!(outcome.rows.len(), 20);
    assert!(rows(&outcome).iter().all(|row| row.starts_with("root/end=9 root/id=1 root/name=n text=x")));
}

#[test]
fn the_values_around_no_record_are_left_out_text() {
    for list in ["[]", "null", "[{ }]"] {
        let outcome = Case::new(format!("{{\"count\":0,\n\"day\":\"mon\",\"data\":{list}}}")).read();
        assert_eq!((outcome.rows.len(), left_out(&outcome)), (0, vec![r#"{"root/count":0,"root/day":"mon"}"#]));
    }
}

#[test]
fn an_object_with_a_list_is_one_row_on_every_day() {
    for lines in ["[]", r#"[{"n":1}]"#, r#"[{"n":1},{"n":2}]"#] {
        let text = format!(r#"{{"id":7,"customer":"Acme","lines":{lines}}}"#);
        assert_eq!(read(&text), [format!("customer=Acme id=7 lines={lines}")]);
    }
    assert_eq!(read(r#"{"order_id":7,"total":0,"lines":[]}"#), ["lines=[] order_id=7 total=0"]);
    assert_eq!(read(r#"{"city":"Oslo","tags":[]}"#), ["city=Oslo tags=[]"]);
    assert_eq!(read(r#"{"time":1,"message":"up","errors":[]}"#), ["errors=[] message=up time=1"]);
    let days = feed_rows(&[r#"{"id":1,"customer":"A","lines":[]}"#, r#"{"id":2,"lines":[{"n":1}]}"#]);
    assert_eq!(days[1], [r#"id=2 lines=[{"n":1}]"#]);
}

#[test]
fn json_lines_are_a_record_each_even_on_a_day_with_one() {
    let line = "{\"at\":1,\"data\":[{\"n\":1}]}\n";
    let row = r#"at=1 data=[{"n":1}]"#;
    assert_eq!(rows(&Case::new(line).named("a.jsonl").read()), [row]);
    let days = feed_rows(&[&line.repeat(2), line, r#"{"count":1,"rows":[{"n":2}]}"#]);
    assert_eq!(days, [vec![row, row], vec![row], vec!["n=2 root/count=1"]]);
}

#[test]
fn a_feed_reads_a_quiet_day_like_a_busy_one() {
    let busy = r#"{"shop":"A","city":"B","widgets":[{"n":1},{"n":2}]}"#;
    let days =
        [busy, r#"{"shop":"A","city":"B","widgets":[]}"#, r#"{"shop":"A"}"#, r#"{"shop":"A","widgets":{"n":3}}"#];
    let outcomes = feed(&days, &json!({}));
    assert_eq!(outcomes.iter().map(|it| it.rows.len()).collect::<Vec<_>>(), [2, 0, 0, 1]);
    assert_eq!(rows(&outcomes[3]), ["n=3 root/shop=A"]);
    assert_eq!(left_out(&outcomes[2]), [r#"{"root/shop":"A"}"#]);
    assert!(outcomes.iter().all(|outcome| outcome.layouts == outcomes[0].layouts));
    assert!(outcomes[0].has_notice("taken to be at $.widgets[*]") && outcomes[3].notices.is_empty());
}

#[test]
fn the_keys_of_a_layout_read_a_file_as_it_was_read() {
    for text in [r#"{"count":1,"a b":{"data":[{"n":1}]}}"#, "<order><id>1</id><line n='1'/></order>"] {
        let found = Case::new(text).read();
        let keys = Value::Object(found.layouts[0].keys.clone());
        assert_eq!(rows(&Case::new(text).with(keys.clone()).read()), rows(&found));
        assert_eq!(
            rows(&Case::new(format!("{text}\n{text}\n")).with(keys).read()),
            [rows(&found), rows(&found)].concat()
        );
    }
}

#[test]
fn memory_gives_way_to_another_kind_of_file() {
    let orders = r#"{"day":1,"orders":[{"n":1}]}"#;
    let days = feed_rows(&[r#"{"day":1}"#, orders, r#"{"day":1,"users":[{"u":1}]}"#, r#"{"day":1,"colour":"red"}"#]);
    assert_eq!(days.concat(), ["day=1", "n=1 root/day=1", "root/day=1 u=1", "colour=red day=1"]);
}

#[test]
fn two_lists_are_a_question_until_something_chooses() {
    let both = r#"{"users":[{"u":1}],"orders":[{"n":1},{"n":2}]}"#;
    let message = Case::new(both).failure();
    assert!(
        message.starts_with("it can be read in two ways: as 1 record at $.users[*], or as 2 records at $.orders[*]")
    );
    assert!(message.contains("format.record_path"));
    let answered = Case::new(both).with(json!({"record_path": "$.users[*]", "common_paths": "*"}));
    assert_eq!(rows(&Case::new(both).after(&answered).read()), [r#"root/orders=[{"n":1},{"n":2}] u=1"#]);
    assert!(Case::new(r#"{"city":"Oslo","wind":3,"gusts":[]}"#).failure().contains("as 1 record at $, or as 0"));
}

#[test]
fn documents_in_a_row_are_records_unless_each_is_an_envelope() {
    let page = |n: u32| format!("{:#}", json!({"page": n, "data": [{"n": n}]}));
    assert_eq!(read(&(page(1) + &page(2))), ["n=1 root/page=1", "n=2 root/page=2"]);
    assert_eq!(read(&(page(1) + "{\"n\":2}")), [r#"data=[{"n":1}] page=1"#, "n=2"]);
}

#[test]
fn a_table_without_a_layout_goes_on_getting_whole_envelopes() {
    let text = r#"{"count":1,"data":[{"n":1}]}"#;
    let first = Case::new(text).for_table_without_layout(&["count", "data"]);
    assert_eq!(rows(&first.read()), [r#"count=1 data=[{"n":1}]"#]);
    assert_eq!(rows(&Case::new(text).after(&first).read()), rows(&first.read()));
    assert_eq!(rows(&Case::new(text).for_table_without_layout(&["count", "n"]).read()), ["n=1 root/count=1"]);
}

#[test]
fn too_much_around_the_records_fails_the_file_and_names_it() {
    let text = json!({"a": "x".repeat(30), "links": "x".repeat(40), "data": [{"n": 1}]}).to_string();
    let message = Case::new(text).limited(Limits { record_size: ByteSize(60), ..Limits::default() }).failure();
    assert!(message.contains("the longest is root/links") && message.contains("limits.record_size"), "{message}");
    let text = json!({"links": "x".repeat(100_000), "data": vec![json!({"n": 1}); 700]}).to_string();
    let format = crate::testing::format(json!({}), Limits { expansion: 10, ..Limits::default() }).unwrap();
    let mut decoder = format.open("", 0, Box::new(std::io::Cursor::new(text)), 1 << 20).unwrap();
    let error = std::iter::from_fn(|| decoder.next_piece().transpose()).find_map(Result::err).unwrap();
    assert!(error.to_string().contains("limits.expansion"), "{error}");
}

use landfall_core::{Limits, RejectCode};
use serde_json::{Value, json};

use super::{keyed, members};
use crate::testing::{Case, format};

fn common(text: &str, record_path: &str, common_paths: Value) -> Case {
    keyed(text, json!({"record_path": record_path, "common_paths": common_paths}))
}

#[test]
fn each_kind_of_step_finds_its_records() {
    let text = r#"{"a":[{"b":[1,2]},{"b":[[3]]}],"x.'y":{"\u00e9":{"n":4}}}"#;
    for (path, expected) in [
        ("$.a[*].b[*]", "1 2 [3]"),
        ("$.a[*].b", "1 2 [3]"),
        ("$.a[0].b[1]", "2"),
        ("$['a'][ 1 ][\"b\"][0]", "3"),
        (r"$['x.\'y'].é", "4"),
        (r#"$["x.'y"][*]"#, "4"),
    ] {
        let outcome = keyed(text, json!({"record_path": path})).read();
        assert_eq!(outcome.table().join(" ").replace("1: ", ""), expected, "{path}");
        assert_eq!(outcome.has_notice("keys are not kept"), path.ends_with("\"][*]"));
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let refusal = |keys| format(keys, Limits::default()).unwrap_err().to_string();
    for (path, expected) in [
        ("$..a", "recursive descent"),
        ("$.a[?(@.b)]", "a filter"),
        ("$.a[1:2]", "a slice"),
        ("$.a[0,1]", "a union"),
        ("$.a[-1]", "a negative index"),
        ("$.a.length()", "a function"),
        ("$.a.*", "`.*`"),
        ("$.a b", "needs quotes"),
        ("$['a", "not closed"),
    ] {
        let message = refusal(json!({"record_path": path}));
        assert!(message.starts_with("format.record_path: ") && message.contains(expected), "{message}");
    }
    for path in ["$.a", "$.a[0].b", "$[*]"] {
        assert!(refusal(json!({"record_path": "$.a[*]", "common_paths": path})).contains("beside them"));
    }
    assert!(refusal(json!({"common_paths": "$.a"})).contains("unless record_path is set"));
    assert!(refusal(json!({"type": "json", "record_path": "/a"})).contains("no `$`"));
}

#[test]
fn under_auto_a_path_for_another_format_fails_only_json_files() {
    let read = |text| Case::new(text).with(json!({"record_path": "/a/b"}));
    assert!(read("{\"a\":1}").failure().starts_with("this is JSON, but format.record_path"));
    assert_eq!(read("a,b\n1,2\n").read().rows.len(), 1);
}

#[test]
fn path_that_finds_no_records_says_so() {
    let read = |text| keyed(text, json!({"record_path": "$.rows[*]"}));
    let expected = "format.record_path $.rows[*] matches nothing; there are objects at $.items[*]";
    assert_eq!(read(r#"{"items":[{"a":1}]}"#).failure(), expected);
    assert!(read(r#"{"rows":7}"#).failure().contains("matches nothing"));
    for text in [r#"{"rows":[]}"#, r#"{"rows":null}"#] {
        assert_eq!(read(text).read().notices, ["There are no records at $.rows[*]."]);
    }
    let outcome = read(r#"{"rows":[1]} {"error":1}"#).read();
    assert!(outcome.has_notice("in 1 of 2 documents") && outcome.skipped == 1);
}

#[test]
fn common_values_reach_the_records_of_their_own_scope() {
    let text =
        r#"{"s":[{"k":"none"},{"k":"A","e":[{"n":1},{"n":2}]},{"e":[{"n":3}]},{"e":[{"n":4}],"k":"B"}],"z":9.0}"#;
    let outcome = common(text, "$.s[*].e[*]", json!(["$.z", "$.s[*].k"])).read();
    assert_eq!(members(&outcome), ["1: k=A n=1 z=9.0", "1: k=A n=2 z=9.0", "1: n=3 z=9.0", "1: k=B n=4 z=9.0"]);
    assert_eq!(outcome.notices, ["For some or all records, $.s[*].k of format.common_paths matches nothing."]);
}

#[test]
fn each_document_has_its_own_common_values() {
    let outcome = common("{\"r\":[1],\n\"p\":1}\n{\"p\":2,\n\"r\":[2]}", "$.r", json!("$.p")).read();
    assert_eq!(members(&outcome), ["1: p=1 value=1", "4: p=2 value=2"]);
}

#[test]
fn common_path_with_a_wildcard_of_its_own_gives_a_list() {
    let outcome = common(r#"{"r":[1],"t":[{"v":"a"},{"v":2}],"u":[3]}"#, "$.r", json!(["$.t[*].v", "$.u[*]", "$.t"]));
    assert_eq!(members(&outcome.read()), [r#"1: t=[{"v":"a"},{"v":2}] u=[3] v=["a",2] value=1"#]);
}

#[test]
fn common_column_never_takes_a_name_that_is_in_use() {
    let text = r#"{"id":1,"m":{"id":2,"day":3},"n":{"day":4},"l":[5,6],"r":[{"a":0},{"\u0069d":7}]}"#;
    let outcome = common(text, "$.r", json!(["$.id", "$.m.day", "$.n.day", "$.l[0]", "$.l[1]"])).read();
    assert_eq!(members(&outcome)[1], "1: $.l[0]=5 $.l[1]=6 id=7 m/day=3 n/day=4 root/id=1");
}

#[test]
fn paths_apply_to_each_line_and_a_bad_line_costs_only_itself() {
    let text = "{\"r\":[1,2],\"p\":1}\n{\"r\":[]}\n{\"r\":[3,4],\"p\":\n{\"p\":3}\n{\"p\":4,\"r\":[5]}\n";
    let outcome = common(text, "$.r[*]", json!("$.p")).read();
    assert_eq!(members(&outcome), ["1: p=1 value=1", "1: p=1 value=2", "5: p=4 value=5"]);
    assert_eq!(outcome.faults(), [(3, RejectCode::InvalidJson), (4, RejectCode::NoMatch)]);
    assert!(outcome.skipped == 1 && outcome.has_notice("Some lines have no records"));
}

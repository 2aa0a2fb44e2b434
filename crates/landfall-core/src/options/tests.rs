use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;

#[derive(Deserialize, JsonSchema)]
struct Outer {
    url: String,
    #[serde(default)]
    columns: Named<Column>,
    rules: Option<OneOrMany<Rule>>,
    sink: Option<Sink>,
    #[serde(rename = "..tuning")]
    #[schemars(flatten)]
    tuning: Tuning,
    #[serde(rename = "..written")]
    #[schemars(skip)]
    written: WrittenKeys,
}

#[derive(Deserialize, JsonSchema)]
struct Tuning {
    workers: Option<usize>,
    memory: Option<ByteSize>,
}

#[derive(Deserialize, JsonSchema)]
struct Column {
    sample: Option<LocalPath>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rule {
    pattern: String,
}

#[derive(Deserialize, JsonSchema)]
struct Sink {
    #[serde(rename = "..kind")]
    #[schemars(flatten)]
    kind: SinkKind,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(tag = "type")]
enum SinkKind {
    Tuned(Tuning),
    Sampled(Column),
}

#[test]
fn flattened_fields_read_their_keys_from_the_same_table() {
    let keys =
        json!({"url": "u", "workers": 2, "rules": {"pattern": "p"}, "sink": {"type": "tuned", "memory": "1KiB"}});
    let outer: Outer = from_value(&keys).unwrap();
    assert_eq!((outer.url.as_str(), outer.tuning.workers), ("u", Some(2)));
    assert_eq!(Vec::from_iter(outer.written.iter()), ["url", "workers", "rules", "sink"]);
    assert!(matches!(outer.rules, Some(OneOrMany::One(rule)) if rule.pattern == "p"));
    assert!(matches!(outer.sink.unwrap().kind, SinkKind::Tuned(tuning) if tuning.memory == Some(ByteSize(1024))));
    assert_eq!(keys_of::<Tuning>(), ["workers", "memory"]);
}

#[test]
fn each_mistake_has_the_path_of_its_key() {
    let with = |key: &str, value: Value| json!({ "url": "u", key: value });
    for (value, key, problem) in [
        (json!({}), "url", "this key is required"),
        (json!({"ulr": "u"}), "ulr", "unknown key; the nearest known key is `url`"),
        (with("wrokers", json!(1)), "wrokers", "unknown key; the nearest known key is `workers`"),
        (with("..tuning", json!({})), "..tuning", "unknown key"),
        (with("workers", json!(1.7)), "workers", "invalid type: floating point"),
        (with("memory", json!("lots")), "memory", "\"lots\" is not a size"),
        (with("columns", json!({"a": {"smaple": "s"}})), "columns.a.smaple", "unknown key; the nearest known"),
        (with("rules", json!({"patern": "p"})), "rules.patern", "unknown key; the nearest known key is `pattern`"),
        (with("rules", json!([{"pattern": "p"}, {}])), "rules[1].pattern", "this key is required"),
        (with("sink", json!({"type": "other"})), "sink.type", "unknown value `other`, expected `tuned` or `sampled`"),
        (with("sink", json!({"tpye": "tuned"})), "sink.tpye", "unknown key; the nearest known key is `type`"),
        (with("sink", json!({"type": "tuned", "sample": "s"})), "sink.sample", "unknown key"),
        (with("sink", json!("postgres://u:hunter2@db")), "sink", "this must be a table of keys"),
    ] {
        let error = from_value::<Outer>(&value).err().unwrap();
        assert!(error.key == key && error.problem.starts_with(problem), "{error}");
    }
}

#[test]
fn only_the_operator_can_name_a_local_file() {
    let in_map = json!({"url": "u", "columns": {"a": {"sample": "s"}}});
    let in_variant = json!({"url": "u", "sink": {"type": "sampled", "sample": "s"}});
    assert_eq!(from_untrusted_value::<Outer>(&in_map).err().unwrap().key, "columns.a.sample");
    assert_eq!(from_untrusted_value::<Outer>(&in_variant).err().unwrap().key, "sink.sample");
    let (_, column) = from_value::<Outer>(&in_map).unwrap().columns.0.remove(0);
    assert_eq!(column.sample.unwrap().resolve("/base".as_ref()), Path::new("/base/s"));
    let sink = from_value::<Outer>(&in_variant).unwrap().sink.unwrap();
    assert!(matches!(sink.kind, SinkKind::Sampled(column) if column.sample.is_some()));
}

#[test]
fn the_schema_closes_each_table_and_requires_keys_only_in_lists() {
    let schema = schema_of::<Outer>();
    assert_eq!((&schema["additionalProperties"], &schema["required"]), (&json!(false), &Value::Null));
    assert_eq!(schema["properties"]["workers"]["type"], json!(["integer"]));
    assert_eq!(schema["properties"]["columns"]["additionalProperties"]["additionalProperties"], false);
    assert_eq!(schema.to_string().matches("required").count(), 1);
}

#[test]
fn a_size_has_a_decimal_or_a_binary_unit_or_none() {
    let size = |value: Value| from_value::<ByteSize>(&value).ok().map(|size| size.0);
    for (text, bytes) in [
        ("512MiB", 512 << 20),
        ("1.5GB", 1_500_000_000),
        ("1.5kib", 1536),
        ("64 Mi", 64 << 20),
        ("10b", 10),
        ("100", 100),
    ] {
        assert_eq!(size(text.into()), Some(bytes), "{text}");
    }
    assert_eq!(size(json!(100)), Some(100));
    for text in ["0", "-1", "0.5", "MiB", "", "1 furlong"] {
        assert_eq!(size(text.into()), None, "{text}");
    }
}

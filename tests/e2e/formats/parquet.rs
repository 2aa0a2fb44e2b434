use std::{fs::File, sync::Arc};

use ::parquet::{
    arrow::{ArrowWriter, arrow_reader::ParquetRecordBatchReaderBuilder},
    basic::Compression,
    file::properties::WriterProperties,
};
use arrow_array::{
    builder::{BinaryBuilder, ListBuilder, MapBuilder, StringBuilder},
    types::{Float64Type, Int64Type, TimestampNanosecondType},
    *,
};
use arrow_schema::Field;
use serde_json::{Value, json};

use super::{assert_bad_keys, assert_fails, loaded, loaded_into, previewed};
use crate::harness::{Kind, NULL, Site, assert_contains, gzip};

on_every_sink! {
    values_land_unchanged
    nested_values_land
    a_file_without_rows_decides_the_types
    a_structure_widens_and_then_gives_way_to_json
}

pub(super) type Columns = Vec<(&'static str, ArrayRef)>;

pub(super) fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

fn file_with(columns: Columns, properties: WriterProperties) -> Vec<u8> {
    let batch =
        RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, values)| (name, values, true)))
            .unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn file(columns: Columns) -> Vec<u8> {
    file_with(columns, WriterProperties::default())
}

pub(super) fn ids(count: i64) -> Columns {
    vec![("id", array(Int64Array::from_iter_values(0..count)))]
}

pub(super) fn record(fields: Columns) -> ArrayRef {
    let field =
        |(name, values): (&str, ArrayRef)| (Arc::new(Field::new(name, values.data_type().clone(), true)), values);
    array(StructArray::from(fields.into_iter().map(field).collect::<Vec<_>>()))
}

fn decimals(values: &[i128], precision: u8, scale: i8) -> ArrayRef {
    array(Decimal128Array::from(values.to_vec()).with_precision_and_scale(precision, scale).unwrap())
}

/// A column of each part of a Parquet sink's table.
pub(super) fn stored(site: &Site, column: &str) -> Vec<ArrayRef> {
    let mut parts = site.sink.parts("t");
    parts.sort();
    let read = |part| ParquetRecordBatchReaderBuilder::try_new(File::open(part).unwrap()).unwrap().build().unwrap();
    parts.iter().flat_map(read).map(|batch| batch.unwrap()[column].clone()).collect()
}

/// The values of a column that the sink holds as JSON.
pub(super) fn json_values(site: &Site, column: &str) -> Vec<Value> {
    let mut values: Vec<Value> = site.sink.rows("t", &[column]).iter().map(|json| json.parse().unwrap()).collect();
    values.sort_by_key(Value::to_string);
    values
}

fn values_land_unchanged(site: Site) {
    let columns = vec![
        ("small", array(Int8Array::from(vec![i8::MIN]))),
        ("long", array(Int64Array::from(vec![i64::MIN]))),
        ("unsigned", array(UInt64Array::from(vec![u64::MAX]))),
        ("amount", decimals(&[10i128.pow(38) - 1], 38, 10)),
        ("ratio", array(Float64Array::from(vec![f64::NAN]))),
        ("day", array(Date32Array::from(vec![-719_162]))),
        ("code", array(StringArray::from(vec!["2026-03-04"]))),
        ("word", array(StringArray::from(vec!["NULL"]))),
        ("fine", array(TimestampNanosecondArray::from(vec![1]))),
        ("none", array(Int32Array::from(vec![None]))),
    ];
    let names: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
    let site = loaded_into(site, "", "a.parquet", file(columns));
    let numbers = "-128|-9223372036854775808|18446744073709551615|9999999999999999999999999999.9999999999|NaN";
    let expected = format!("{numbers}|0001-01-01|2026-03-04|NULL|1970-01-01T00:00:00.000000001|{NULL}");
    assert_eq!(site.sink.rows("t", &names), [expected]);
    assert_contains(site.file("a.parquet")["notices"].to_string(), "fine is timestamp in the file but text");
}

fn nested_values_land(site: Site) {
    let mut map = MapBuilder::new(None, StringBuilder::new(), ListBuilder::new(BinaryBuilder::new()));
    map.keys().append_value("k");
    map.values().append_value([Some([0xFF]), None]);
    map.append(true).unwrap();
    let floats = [Some([Some(f64::NEG_INFINITY), Some(0.1), Some(f64::NAN)])];
    let order = record(vec![
        ("at", array(TimestampMicrosecondArray::from(vec![-1]).with_timezone("UTC"))),
        ("clock", array(Time64MicrosecondArray::from(vec![1]))),
        ("floats", array(ListArray::from_iter_primitive::<Float64Type, _, _>(floats))),
        ("id", array(Int64Array::from(vec![i64::MAX]))),
        ("map", array(map.finish())),
        ("price", decimals(&[-125], 30, 2)),
    ]);
    let site = loaded_into(site, "", "a.parquet", file(vec![("order", order.clone())]));
    if site.sink.kind == Kind::Parquet {
        let [landed] = &stored(&site, "order")[..] else { panic!("not one part") };
        assert_eq!(&arrow_cast::cast(landed, order.data_type()).unwrap(), &order);
        return;
    }
    let expected = json!({
        "at": "1969-12-31T23:59:59.999999Z", "clock": "00:00:00.000001", "floats": ["-inf", 0.1, "NaN"],
        "id": i64::MAX, "map": {"k": ["/w==", null]}, "price": -1.25,
    });
    assert_eq!(json_values(&site, "order"), [expected]);
}

fn a_file_without_rows_decides_the_types(site: Site) {
    let empty = file(vec![("code", array(StringArray::from(Vec::<&str>::new())))]);
    let site = loaded_into(site, "", "a.parquet", empty);
    assert_eq!(site.sink.has_table("t"), site.sink.kind != Kind::Jsonl);
    site.write("in/b.csv", "code\n7\n");
    site.once().exits(0);
    site.write("in/c.csv", "code\n007\n");
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["code"]), ["007", "7"]);
}

fn a_structure_widens_and_then_gives_way_to_json(site: Site) {
    let (one, note) = (array(Int64Array::from(vec![1])), array(StringArray::from(vec!["x"])));
    let site = loaded_into(site, "", "a.parquet", file(vec![("doc", record(vec![("a", one.clone())]))]));
    site.write("in/b.parquet", file(vec![("doc", record(vec![("a", one), ("b", note)]))]));
    site.once().exits(0);
    let mut first = json!({"a": 1});
    if site.sink.kind == Kind::Parquet {
        assert_eq!(site.sink.rows("t", &["doc"]), ["{a: 1, b: x}", "{a: 1, b: ∅}"]);
        first["b"] = Value::Null;
    }
    site.write("in/c.jsonl", "{\"doc\":{\"z\":[true]}}\n");
    site.once().exits(0);
    assert_contains(site.file("c.jsonl")["notices"].to_string(), "does not have the same structure");
    let landed = json_values(&site, "doc");
    assert!(
        landed.len() == 3
            && [first, json!({"a": 1, "b": "x"}), json!({"z": [true]})].iter().all(|doc| landed.contains(doc))
    );
}

#[test]
fn each_type_has_its_column_type() {
    let cases = [
        (array(UInt32Array::from(vec![u32::MAX])), "integer", json!(u32::MAX)),
        (array(Float32Array::from(vec![0.1])), "float", json!(f64::from(0.1f32))),
        (array(Float64Array::from(vec![f64::INFINITY])), "float", json!("inf")),
        (array(Float64Array::from(vec![5e-324])), "float", json!(5e-324)),
        (array(BooleanArray::from(vec![true])), "boolean", json!(true)),
        (decimals(&[1500], 4, 3), "decimal(4,3)", json!(1.5)),
        (array(Date64Array::from(vec![86_400_000])), "date", json!("1970-01-02")),
        (array(Time32SecondArray::from(vec![61])), "time", json!("00:01:01")),
        (array(TimestampSecondArray::from(vec![1])), "timestamp", json!("1970-01-01T00:00:01")),
        (
            array(TimestampNanosecondArray::from(vec![0]).with_timezone("+02:00")),
            "timestamptz",
            json!("1970-01-01T00:00:00Z"),
        ),
        (array(DurationMillisecondArray::from(vec![5])), "integer", json!(5)),
        (array(BinaryArray::from(vec![&b""[..]])), "bytes", json!("")),
        (array(LargeStringArray::from(vec!["12"])), "text", json!("12")),
        (array(Int8DictionaryArray::from_iter([""])), "text", json!("")),
        (array(NullArray::new(1)), "text", Value::Null),
    ];
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o"];
    let columns = names.into_iter().zip(cases.iter().map(|case| case.0.clone())).collect();
    let preview = previewed("decimal_mark = ','", "a.parquet", file(columns));
    let part = &preview["parts"][0];
    for (index, (name, (_, column_type, value))) in names.into_iter().zip(cases).enumerate() {
        assert_eq!((&part["columns"][index]["type"], &part["rows"][0][name]), (&json!(column_type), &value), "{name}");
    }
    assert_eq!(preview["notices"], json!(["The durations in k are loaded as counts of milliseconds."]));
}

#[test]
fn a_nanosecond_late_in_a_large_file_is_not_lost() {
    let nanos = (0..200_000).map(|row| row * 1000).chain([1]);
    let columns = vec![("at", array(TimestampNanosecondArray::from_iter_values(nanos)))];
    let site = loaded("[runtime]\nmemory = '64MiB'", "a.parquet", file(columns));
    assert_eq!(site.sink.sql("SELECT at FROM t WHERE _row = 200001"), ["1970-01-01T00:00:00.000000001"]);
}

#[test]
fn a_nanosecond_in_a_later_file_rejects_its_row_or_turns_its_structure_into_json() {
    let columns = |nanos: [i64; 2], listed| {
        let lists = ListArray::from_iter_primitive::<TimestampNanosecondType, _, _>([Some([Some(listed)]), None]);
        vec![("at", array(TimestampNanosecondArray::from(nanos.to_vec()))), ("list", array(lists))]
    };
    let site = loaded_into(Site::new(Kind::Parquet), "", "a.parquet", file(columns([0, 0], 0)));
    site.write("in/b.parquet", file(columns([0, 1], 2)));
    site.once().exits(0);
    assert_contains(&site.sink.rows("t_error", &["_row", "reason"])[0], "finer than a microsecond");
    let expected = ["[\"1970-01-01T00:00:00\"]", "[\"1970-01-01T00:00:00.000000002\"]", NULL];
    assert_eq!(site.sink.rows("t", &["list"]), expected);
}

#[test]
fn a_column_declared_as_json_is_not_kept_nested() {
    let lists = array(ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(1), None])]));
    let columns = vec![("a", lists), ("b", array(StringArray::from(vec!["{\"k\":1}"])))];
    let keys = "columns = { a = { type = 'json' }, b = { type = 'json' } }";
    let site = loaded_into(Site::new(Kind::Parquet), keys, "a.parquet", file(columns));
    assert_eq!(site.sink.rows("t", &["a", "b"]), ["[1,null]|{\"k\":1}"]);
}

#[test]
fn binary_as_text_reads_unmarked_strings() {
    let bytes = file(vec![("name", array(BinaryArray::from(vec!["Zoë".as_bytes()])))]);
    assert_eq!(loaded("", "a.parquet", &bytes).sink.sql("SELECT typeof(name) FROM t"), ["blob"]);
    let site = loaded("format.binary_as_text = true", "a.parquet", &bytes);
    assert_eq!(site.sink.sql("SELECT typeof(name), name FROM t"), ["text|Zoë"]);
    assert_bad_keys("format = { type = 'parquet', binary_as_text = 'often' }", "format.binary_as_text");
    assert_bad_keys("format = { type = 'parquet', header = true }", "format.header");
}

#[test]
fn every_codec_is_read_in_every_row_group() {
    use Compression::*;
    let levelled = [GZIP(Default::default()), BROTLI(Default::default()), ZSTD(Default::default())];
    let site = Site::sqlite();
    for (index, codec) in [UNCOMPRESSED, SNAPPY, LZ4, LZ4_RAW].into_iter().chain(levelled).enumerate() {
        let properties = WriterProperties::builder().set_compression(codec).set_max_row_group_row_count(Some(1100));
        site.write(&format!("in/{index}.parquet"), file_with(ids(2500), properties.build()));
    }
    site.once().exits(0);
    assert_eq!(site.sink.sql("SELECT CAST(COUNT(*) AS TEXT) FROM t WHERE id + 1 = _row"), ["17500"]);
}

#[test]
fn it_is_known_by_its_content_inside_any_wrapper() {
    for name in ["DATA.PARQUET", "data.csv", "data", "data.parquet.gzip"] {
        loaded("", name, file(ids(2))).assert_ids(0..2);
    }
    loaded("format.type = 'parquet'", "data.parquet.gzip", gzip(file(ids(2)))).assert_ids(0..2);
}

#[test]
fn a_bad_file_fails_with_its_cause() {
    let (whole, mut overwritten) = (file(ids(100)), file(ids(100)));
    overwritten[4..30].fill(0xFF);
    assert_fails("", "a.parquet", &whole[..whole.len() / 2], "cut short");
    assert_fails("", "a.parquet", overwritten, "damaged");
    assert_fails("", "a.parquet", [b"PARE", &whole[4..]].concat(), "encryption");
    assert_fails("format.type = 'parquet'", "a.parquet", "id\n1\n", "not a Parquet file");
}

#[test]
fn a_file_that_is_written_again_with_more_rows_adds_only_those() {
    let site = Site::sqlite();
    let columns = |count: i64| {
        // The block with this value cannot land as arrays, and is cut elsewhere in each version.
        let floats = (0..count).map(|id| if id == 2_000 { f64::NAN } else { id as f64 });
        let names = (0..count).map(|id| (id % 7 > 0).then(|| format!("a name of some length {id}")));
        let more =
            [("share", array(Float64Array::from_iter_values(floats))), ("name", array(StringArray::from_iter(names)))];
        [ids(count), more.into()].concat()
    };
    for (count, group_rows) in [(3_000, 3_000), (3_010, 10), (5_000, 700)] {
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).build();
        site.write_dated("in/a.parquet", file_with(columns(count), properties), 1_700_000_000 + count as u64);
        site.once().exits(0);
        site.assert_ids(0..count as u64);
    }
    assert_eq!(site.sink.sql("SELECT CAST(count(*) AS TEXT) FROM t WHERE _row <> id + 1"), ["0"]);
}

#[test]
fn a_list_of_records_is_a_child_table_with_the_files_types() {
    let items = record(vec![
        ("code", array(StringArray::from(vec!["7", "8", "9"]))),
        ("price", decimals(&[100, 250, 300], 6, 2)),
        ("day", array(Date32Array::from(vec![0, 1, 2]))),
    ]);
    let field = Arc::new(Field::new("item", items.data_type().clone(), true));
    let offsets = ListArray::from_iter_primitive::<Int64Type, _, _>([2, 0, 1].map(|count| Some(vec![None; count])));
    let lists = array(ListArray::new(field, offsets.offsets().clone(), items, None));
    let content = file([ids(3), vec![("items", lists)]].concat());
    let parts = previewed("children = true", "a.parquet", &content)["parts"].clone();
    let types = |part: usize| Vec::from_iter(parts[part]["columns"].as_array().unwrap().iter().map(|it| &it["type"]));
    assert_eq!(types(0), ["integer", "integer"]);
    assert_eq!(types(1)[..3], ["text", "decimal(6,2)", "date"]);
    let site = loaded("children = true", "a.parquet", content);
    let query = "SELECT id || ' ' || code || ' ' || day FROM t JOIN t_items ON _parent_id = t._id ORDER BY code";
    assert_eq!(site.sink.sql(query), ["0 7 1970-01-01", "0 8 1970-01-02", "2 9 1970-01-03"]);
}

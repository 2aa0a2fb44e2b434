//! Files are put together here byte by byte, from the specification.

use std::io::Write;

use landfall_core::{CellKind, ColumnType, Error, ErrorClass, Limits, RejectCode, options::ByteSize};
use proptest::{collection::vec, prelude::*};
use serde_json::{Value, json};

use super::wire::Wire;
use crate::testing::{Case, seeded};

const MARKER: &[u8; 16] = b"0123456789abcdef";

fn long(number: i64) -> Vec<u8> {
    let mut zigzag = ((number << 1) ^ (number >> 63)).cast_unsigned();
    let mut bytes = Vec::new();
    while zigzag > 0x7F {
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    [bytes, vec![zigzag as u8]].concat()
}

fn string(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(bytes.as_ref().len() as i64), bytes.as_ref()].concat()
}

fn header(schema: &Value, codec: &str) -> Vec<u8> {
    let pairs = ["avro.schema", &schema.to_string(), "avro.codec", codec].map(string).concat();
    [&b"Obj\x01\x04"[..], &pairs, b"\0", MARKER].concat()
}

fn block(count: i64, stored: &[u8]) -> Vec<u8> {
    [long(count), string(stored), MARKER.to_vec()].concat()
}

fn file(schema: &Value, count: i64, values: &[Vec<u8>]) -> Vec<u8> {
    [header(schema, "null"), block(count, &values.concat())].concat()
}

fn record(fields: &[(&str, Value)]) -> Value {
    let fields: Vec<_> = fields.iter().map(|(name, kind)| json!({"name": name, "type": kind})).collect();
    json!({"type": "record", "name": "r", "namespace": "n", "fields": fields})
}

fn logical(kind: &str, logical: &str) -> Value {
    json!({"type": kind, "logicalType": logical})
}

/// Two blocks of records that use each kind of type.
fn varied() -> Vec<u8> {
    let colour = json!({"type": "enum", "name": "colour", "symbols": ["red", "blue"]});
    let schema = record(&[
        ("a", json!(["null", "string", "long"])),
        ("b", json!({"type": "array", "items": colour})),
        ("c", json!({"type": "map", "values": ["null", "n.colour"]})),
        ("d", json!({"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2})),
    ]);
    let first = [long(1), string("x\""), long(-2), long(2), long(1), long(0), long(0), long(0), string([0xFF])];
    let second = [long(2), long(7), long(0), long(1), string("k"), long(0), long(0), string([1, 0])];
    [header(&schema, "null"), block(1, &first.concat()), block(0, &[]), block(1, &second.concat())].concat()
}

#[test]
fn unions_enums_arrays_and_maps_are_read() {
    let outcome = Case::new(varied()).read();
    assert_eq!(outcome.table(), [r#"1: "x\""|["blue","red"]|{}|-0.01"#, r#"2: 7|[]|{"k":null}|2.56"#]);
    assert!(outcome.has_notice("The column a has no one structure"));
    let nested: Vec<_> = outcome.part.types.iter().map(|own| own.nested.is_some()).collect();
    assert_eq!(nested, [false, true, true, false]);
}

#[test]
fn each_logical_type_has_its_column_type() {
    let fixed = |size, logical| json!({"type": "fixed", "name": "f", "size": size, "logicalType": logical});
    for (kind, stored, column_type, text) in [
        (logical("int", "date"), long(-1), "date", "1969-12-31"),
        (logical("int", "time-millis"), long(1500), "time", "00:00:01.500"),
        (logical("long", "time-micros"), long(1), "time", "00:00:00.000001"),
        (logical("long", "timestamp-millis"), long(1), "timestamptz", "1970-01-01T00:00:00.001Z"),
        (logical("long", "local-timestamp-nanos"), long(1000), "timestamp", "1970-01-01T00:00:00.000001"),
        (logical("string", "uuid"), string("A-1"), "text", "A-1"),
        (logical("bytes", "big-decimal"), string([string([0x7B]), long(2)].concat()), "text", "1.23"),
        (fixed(16, "uuid"), (0..16).collect(), "text", "00010203-0405-0607-0809-0a0b0c0d0e0f"),
        (fixed(12, "duration"), vec![0; 12], "text", "P0M0DT0.000S"),
        (json!(["int", "null", "long"]), [long(2), long(i64::MIN)].concat(), "integer", "-9223372036854775808"),
    ] {
        let outcome = Case::new(file(&kind, 1, &[stored])).read();
        assert_eq!(outcome.names, ["value"]);
        assert_eq!(outcome.part.types[0].column_type.to_string(), column_type);
        assert_eq!(outcome.table(), [format!("1: {text}")]);
    }
}

#[test]
fn an_unknown_logical_type_is_loaded_as_stored_with_a_notice() {
    let outcome = Case::new(file(&record(&[("at", logical("long", "ticks"))]), 1, &[long(5)])).read();
    assert_eq!(outcome.table(), ["1: 5"]);
    assert!(outcome.has_notice("\"ticks\" of at is unknown"));
}

#[test]
fn a_type_that_contains_itself_is_json_as_deep_as_the_limit() {
    let chain = |links| Case::new(file(&record(&[("next", json!(["null", "r"]))]), 1, &[vec![2; links], long(0)]));
    let outcome = chain(2).read();
    assert_eq!(outcome.rows[0].cells, [("next".into(), CellKind::Nested, r#"{"next":{"next":null}}"#.into())]);
    assert_eq!((outcome.part.types[0].column_type, &outcome.part.types[0].nested), (ColumnType::Json, &None));
    assert!(chain(129).failure().contains("limits.nesting"));
}

#[test]
fn a_schema_that_doubles_at_each_step_costs_little() {
    let double = |inner: Value, step: usize| {
        let fields = json!([{"name": "a", "type": inner}, {"name": "b", "type": format!("t{}", step - 1)}]);
        json!({"type": "record", "name": format!("t{step}"), "fields": fields})
    };
    let schema = (1..24).fold(json!({"type": "record", "name": "t0", "fields": []}), double);
    let limits = Limits { record_size: ByteSize(1000), ..Limits::default() };
    assert!(Case::new(file(&schema, 1, &[])).limited(limits).failure().contains("limits.record_size"));
}

#[test]
fn a_string_that_is_not_utf8_costs_only_its_record() {
    let outcome = Case::new(file(&json!("string"), 3, &[string("a"), string(b"caf\xE9"), string("")])).read();
    assert_eq!(outcome.table(), ["1: a", "3: "]);
    assert_eq!(outcome.faults(), [(2, RejectCode::InvalidEncoding)]);
    assert_eq!(outcome.rejects[0].record, "caf\\xE9");
}

#[test]
fn deflate_data_may_be_followed_by_the_rest_of_a_zlib_stream() {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&long(7)).unwrap();
    let zlib = encoder.finish().unwrap();
    let bytes = [header(&json!("long"), "deflate"), block(1, &zlib[2..zlib.len() - 1])].concat();
    assert_eq!(Case::new(bytes).read().table(), ["1: 7"]);
}

#[test]
fn each_kind_of_damage_is_named() {
    let number = json!("long");
    let mut wrong_marker = varied();
    *wrong_marker.last_mut().unwrap() ^= 1;
    let snappy = [snap::raw::Encoder::new().compress_vec(&long(1)).unwrap(), vec![0; 4]].concat();
    for (bytes, cause) in [
        (wrong_marker, "sync marker"),
        (file(&number, 1, &[long(1), long(2)]), "more than its records"),
        (file(&number, 3, &[long(1), long(2)]), "in the middle of its records"),
        (file(&number, 1, &[vec![0xFF; 10]]), "more than 64 bits"),
        (file(&json!("boolean"), 1, &[vec![2]]), "neither 0 nor 1"),
        (file(&json!(["null"]), 1, &[long(1)]), "no such branch"),
        (file(&record(&[("a", json!("money"))]), 0, &[]), "gives a the unknown type \"money\""),
        ([header(&number, "snappy"), block(1, &snappy)].concat(), "checksum"),
        (header(&number, "lzo"), "the codec \"lzo\""),
        (file(&json!("null"), i64::MAX, &[]), "limits.expansion"),
        (file(&json!("string"), 1, &[long(i64::MAX)]), "limits.record_size"),
        (file(&json!({"type": "array", "items": "null"}), 1, &[long(i64::MAX)]), "limits.record_size"),
    ] {
        let message = Case::new(bytes).failure();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_file_cut_anywhere_but_after_a_marker_fails() {
    let whole = varied();
    for kept in (4..whole.len()).filter(|kept| !whole[..*kept].ends_with(MARKER)) {
        let message = Case::new(&whole[..kept]).failure();
        assert!(message.contains("cut short"), "{kept}: {message}");
    }
}

#[test]
fn a_transient_error_underneath_keeps_its_class() {
    // Past the head, which is read before the format is known.
    let noise: Vec<u8> = (0..100_000u32).map(|n| (n.wrapping_mul(n).wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let stored = zstd::encode_all(&string(noise)[..], 1).unwrap();
    let bytes = [header(&json!("bytes"), "zstandard"), block(1, &stored)].concat();
    let error = Case::new(&bytes[..90_000]).ending_in(Error::transient("timed out")).try_read().unwrap_err();
    assert_eq!((error.class, error.to_string().as_str()), (ErrorClass::Transient, "timed out"));
}

#[test]
fn dates_that_spark_wrote_in_the_hybrid_calendar_keep_their_names() {
    let schema = record(&[
        ("a", logical("int", "date")),
        ("b", json!({"type": "array", "items": logical("long", "timestamp-millis")})),
        ("c", logical("long", "local-timestamp-millis")),
    ]);
    let millis = -353_914 * 86_400_000;
    let values = [long(-353_914), long(1), long(millis), long(0), long(millis)].concat();
    let written_by = |version: &str| {
        let pair = [long(1), string("org.apache.spark.version"), string(version)].concat();
        let bytes = [b"Obj\x01", &pair[..], &header(&schema, "null")[4..], &block(1, &values)].concat();
        Case::new(bytes).read().table()
    };
    assert_eq!(written_by("2.4.8"), [r#"1: 1001-01-01|["1001-01-01T00:00:00Z"]|1001-01-07T00:00:00"#]);
    assert_eq!(written_by("3.5.1"), [r#"1: 1001-01-07|["1001-01-07T00:00:00Z"]|1001-01-07T00:00:00"#]);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn longs_come_back(number: i64, shift in 0..64) {
        prop_assert_eq!((&long(number >> shift)[..]).long(), Ok(number >> shift));
    }

    #[test]
    fn changed_bytes_never_cause_a_panic(changes in vec((any::<prop::sample::Index>(), any::<u8>()), 1..3), tail in vec(0..6u8, 0..20)) {
let mut changed = varied();
let mut with_tail = varied();
        changes.iter().for_each(|(index, byte)| *index.get_mut(&mut changed[4..]) = *byte);
        with_tail.extend(block(1, &tail));
        for bytes in [changed, with_tail] {
            let error = Case::new(bytes).try_read().err();
            prop_assert!(error.is_none_or(|error| !error.to_string().contains("gave up")));
        }
    }
}

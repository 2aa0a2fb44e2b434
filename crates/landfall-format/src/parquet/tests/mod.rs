//! Files are written a leaf at a time, to have the types and the faults that other writers give them.

mod metadata;

use std::sync::Arc;

use landfall_core::{CellKind, Limits, RejectCode, options::ByteSize};
use parquet::{
    data_type::{
        BoolType, ByteArray, ByteArrayType, DataType, FixedLenByteArrayType, Int32Type, Int64Type, Int96, Int96Type,
    },
    file::{
        metadata::KeyValue,
        writer::{SerializedFileWriter, SerializedRowGroupWriter},
    },
    schema::parser::parse_message_type,
};
use proptest::{collection::vec, prelude::*};
use serde_json::json;

use crate::testing::{Case, seeded};

type Group<'a, 'b> = SerializedRowGroupWriter<'a, &'b mut Vec<u8>>;

fn file(fields: &str, groups: usize, write: impl Fn(&mut Group<'_, '_>)) -> Vec<u8> {
    file_with_metadata(fields, &[], groups, write)
}

fn file_with_metadata(
    fields: &str,
    pairs: &[(&str, &str)],
    groups: usize,
    write: impl Fn(&mut Group<'_, '_>),
) -> Vec<u8> {
    let schema = parse_message_type(&format!("message m {{ {fields} }}")).unwrap();
    let mut bytes = Vec::new();
    let mut writer = SerializedFileWriter::new(&mut bytes, Arc::new(schema), Arc::default()).unwrap();
    for (key, value) in pairs {
        writer.append_key_value_metadata(KeyValue::new((*key).to_owned(), (*value).to_owned()));
    }
    for _ in 0..groups {
        let mut group = writer.next_row_group().unwrap();
        write(&mut group);
        group.close().unwrap();
    }
    writer.close().unwrap();
    bytes
}

fn leaf_with_levels<T: DataType>(group: &mut Group<'_, '_>, values: &[T::T], levels: Option<(&[i16], &[i16])>) {
    let mut column = group.next_column().unwrap().unwrap();
    let (definition, repetition) = levels.unzip();
    column.typed::<T>().write_batch(values, definition, repetition).unwrap();
    column.close().unwrap();
}

fn leaf<T: DataType>(group: &mut Group<'_, '_>, values: &[T::T]) {
    leaf_with_levels::<T>(group, values, None);
}

fn strings(annotation: &str, values: &[&[u8]]) -> Vec<u8> {
    let values: Vec<ByteArray> = values.iter().map(|value| value.to_vec().into()).collect();
    file(&format!("required binary s {annotation};"), 1, |group| leaf::<ByteArrayType>(group, &values))
}

/// Two row groups of a list in its oldest form, and maps with two kinds of key.
fn nested() -> Vec<u8> {
    let map = |name, key| {
        format!(
            "required group {name} (MAP) {{ repeated group key_value {{ required {key} key; optional int64 value; }} }}"
        )
    };
    file(&format!("repeated int32 a (DATE); {} {}", map("b", "int32"), map("c", "boolean")), 2, |group| {
        leaf_with_levels::<Int32Type>(group, &[0, 1], Some((&[1, 1], &[0, 1])));
        leaf_with_levels::<Int32Type>(group, &[7, 8], Some((&[1, 1], &[0, 1])));
        leaf_with_levels::<Int64Type>(group, &[9], Some((&[2, 1], &[0, 1])));
        leaf_with_levels::<BoolType>(group, &[true], Some((&[1], &[0])));
        leaf_with_levels::<Int64Type>(group, &[1], Some((&[2], &[0])));
    })
}

#[test]
fn lists_and_maps_are_json_and_rows_are_numbered_across_groups() {
    let row = r#"["1970-01-01","1970-01-02"]|{"7":9,"8":null}|[{"key":true,"value":1}]"#;
    assert_eq!(Case::new(nested()).read().table(), [format!("1: {row}"), format!("2: {row}")]);
}

#[test]
fn int96_keeps_far_years_and_nanoseconds() {
    let values = [(0, 5_373_484), (0, 1_721_426), (1, 2_440_588)].map(|(nanos, day)| Int96::from(vec![nanos, 0, day]));
    let outcome = Case::new(file("required int96 at;", 1, |group| leaf::<Int96Type>(group, &values))).read();
    let expected = ["1: 9999-12-31T00:00:00", "2: 0001-01-01T00:00:00", "3: 1970-01-01T00:00:00.000000001"];
    assert_eq!(outcome.table(), expected);
    let kinds: Vec<_> = outcome.rows.iter().map(|row| row.cells[0].1).collect();
    assert_eq!(kinds, [CellKind::String, CellKind::String, CellKind::Untyped]);
}

#[test]
fn types_that_arrow_lacks_are_read() {
    let fields = "required fixed_len_byte_array(12) a (INTERVAL); required fixed_len_byte_array(16) b (UUID);
                  required binary c (ENUM); required int64 d (TIMESTAMP_MILLIS);";
    let outcome = Case::new(file(fields, 1, |group| {
        leaf::<FixedLenByteArrayType>(group, &[vec![3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0].into()]);
        leaf::<FixedLenByteArrayType>(group, &[vec![0xAB; 16].into()]);
        leaf::<ByteArrayType>(group, &["RED".into()]);
        leaf::<Int64Type>(group, &[0]);
    }));
    let expected = "1: P3M2DT0.001S|abababab-abab-abab-abab-abababababab|RED|1970-01-01T00:00:00Z";
    assert_eq!(outcome.read().table(), [expected]);
}

#[test]
fn a_value_that_is_not_what_it_is_marked_as_costs_only_its_row() {
    let outcome = Case::new(strings("(STRING)", &[b"a", b"\xE9", b"c"])).read();
    assert_eq!((outcome.rows.len(), outcome.faults()), (2, vec![(2, RejectCode::InvalidEncoding)]));
    let limits = Limits { nesting: 2, ..Limits::default() };
    let outcome = Case::new(strings("(JSON)", &[b"{", b"[[1]]", b"[[[1]]]"])).limited(limits).read();
    assert_eq!(outcome.table(), ["2: [[1]]"]);
    assert_eq!(outcome.faults(), [(1, RejectCode::InvalidJson), (3, RejectCode::InvalidJson)]);
}

#[test]
fn encryption_is_named_whether_or_not_the_footer_is_readable() {
    let plain = nested();
    let (body, tail) = plain.split_at(plain.len() - 9);
    // The footer gains its field 8, the algorithm, before the byte that ends it.
    let algorithm = [12, 16, 0x1C, 0, 0];
    let length = u32::from_le_bytes(*tail[1..].first_chunk().unwrap()) + 5;
    let sealed = [body, &algorithm, &[0], &length.to_le_bytes(), b"PAR1"].concat();
    for bytes in [sealed, [b"PARE", &plain[4..plain.len() - 4], b"PARE"].concat()] {
        assert!(Case::new(bytes).failure().contains("encryption"));
    }
}

#[test]
fn a_page_that_fails_its_checksum_fails_the_file() {
    let bytes = strings("", &[b"a"]);
    // The first page's header gains its field 4, the checksum, so its field 7 is then 3 on and not 4.
    assert_eq!(bytes[10], 0x4C);
    let message = Case::new([&bytes[..10], &[0x15, 2, 0x3C], &bytes[11..]].concat()).failure();
    assert!(message.contains("damaged") && message.contains("checksum"), "{message}");
}

#[test]
fn text_that_begins_like_a_signature_is_not_claimed() {
    assert_eq!(Case::new("PARENT,CHILD\n1,2\n").named("a.parquet").read().options["type"], "delimited");
}

#[test]
fn each_limit_names_its_key() {
    let limits = Limits::default();
    for (limits, key) in [
        (Limits { columns: 4, ..limits }, "limits.columns"),
        (Limits { nesting: 1, ..limits }, "limits.nesting"),
        (Limits { record_size: ByteSize(30), ..limits }, "limits.record_size"),
    ] {
        assert!(Case::new(nested()).limited(limits).failure().contains(key));
    }
}

#[test]
fn a_file_cut_anywhere_fails() {
    let whole = nested();
    for kept in (4..whole.len()).step_by(7) {
        assert!(Case::new(&whole[..kept]).with(json!({"type": "parquet"})).failure().contains("cut short"));
    }
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn changed_bytes_are_read_or_fail_the_file(changes in vec((any::<prop::sample::Index>(), any::<u8>()), 1..3)) {
        let mut bytes = nested();
        changes.iter().for_each(|(index, byte)| *index.get_mut(&mut bytes[8..]) = *byte);
        let error = Case::new(bytes).try_read().err();
        prop_assert!(error.is_none_or(|error| error.class == landfall_core::ErrorClass::File));
    }
}

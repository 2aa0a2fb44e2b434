//! The flat writers against the library: its reader must get the values back, and its writer must find the same bounds.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Date32Array, Decimal128Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use parquet::{
    arrow::{ArrowWriter, arrow_reader::ParquetRecordBatchReaderBuilder},
    basic::Encoding,
    file::metadata::ColumnChunkMetaData,
};
use proptest::{
    collection::vec,
    option::weighted,
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::{Choice, Compressor, FlatWriter};
use crate::{
    parquet::{Compression, schema},
    suite,
};

/// Writes `array` in batches of `batch_rows`, and returns its entry in the footer.
fn check(
    kind: &str,
    array: ArrayRef,
    choice: Choice,
    compression: Compression,
    batch_rows: usize,
) -> ColumnChunkMetaData {
    let mut layout = suite::schema(&[("a", kind)]);
    layout.audit.clear();
    let expected = RecordBatch::try_new(layout.arrow_schema(), vec![Arc::clone(&array)]).unwrap();

    let mut file = schema::file_writer(Vec::new(), &layout, schema::properties(compression)).unwrap();
    let mut writer = FlatWriter::new(file.schema_descr().column(0), layout.columns[0].column_type, choice);
    let mut compressor = Compressor::new(compression);
    for start in (0..array.len()).step_by(batch_rows) {
        writer.write(&array.slice(start, batch_rows.min(array.len() - start)), &mut compressor).unwrap();
    }
    let (bytes, entry) = writer.close(&mut compressor).unwrap();
    let mut group = file.next_row_group().unwrap();
    group.append_column(&bytes, entry).unwrap();
    group.close().unwrap();
    let ours = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(file.into_inner().unwrap())).unwrap();
    let entry = ours.metadata().row_group(0).column(0).clone();
    let batches: Vec<_> = ours.build().unwrap().map(Result::unwrap).collect();
    assert_eq!(concat_batches(&batches[0].schema(), &batches).unwrap().columns(), expected.columns());

    let mut library = ArrowWriter::try_new(Vec::new(), expected.schema(), None).unwrap();
    library.write(&expected).unwrap();
    let theirs = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(library.into_inner().unwrap())).unwrap();
    let theirs = theirs.metadata().row_group(0).column(0);
    assert_eq!(entry.statistics(), theirs.statistics());
    assert_eq!(entry.unencoded_byte_array_data_bytes(), theirs.unencoded_byte_array_data_bytes());
    entry
}

fn choices() -> impl Strategy<Value = Choice> {
    any::<(bool, bool)>().prop_map(|(has_dictionary, has_differences)| Choice { has_dictionary, has_differences })
}

/// Stretches of one value, or of nulls, among single ones.
fn column<T: Clone + std::fmt::Debug>(values: impl Strategy<Value = T>) -> impl Strategy<Value = Vec<Option<T>>> {
    let stretches = vec((weighted(0.9, values), prop_oneof![9 => Just(1), 1 => 1..90usize]), 1..300);
    stretches.prop_map(|all| all.into_iter().flat_map(|(value, count)| vec![value; count]).collect())
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

    #[test]
    fn numbers_of_every_width_come_back(
        numbers in column(prop_oneof![20 => any::<i64>(), 1 => Just(i64::MIN), 1 => Just(i64::MAX)]),
        shift in prop_oneof![Just(0), 0..64u32],
        choice in choices(),
        batch_rows in 1..700usize,
    ) {
        let numbers = || numbers.iter().map(|number| number.map(|number| number >> shift));
        let decimals = |precision: u8| {
            let unscaled = numbers().map(|it| it.map(|it| i128::from(it % 10i64.pow(precision.into()))));
            Arc::new(Decimal128Array::from_iter(unscaled).with_precision_and_scale(precision, 1).unwrap())
        };
        let columns: [(&str, ArrayRef); 5] = [
            ("integer", Arc::new(Int64Array::from_iter(numbers()))),
            ("timestamp", Arc::new(TimestampMicrosecondArray::from_iter(numbers()))),
            ("date", Arc::new(Date32Array::from_iter(numbers().map(|it| it.map(|it| it as i32))))),
            ("decimal(9,1)", decimals(9)),
            ("decimal(18,1)", decimals(18)),
        ];
        for (kind, array) in columns {
            check(kind, array, choice, Compression::Snappy, batch_rows);
        }
    }

    #[test]
    fn texts_of_every_length_come_back(
        start in prop_oneof!["", "[ab]{14,17}", "[aé€]{30,64}"],
        ends in column("[\0ab\x7Fé\u{7FF}€😀]{0,20}"),
        choice in choices(),
        batch_rows in 1..700usize,
    ) {
        let texts = StringArray::from_iter(ends.iter().map(|end| end.as_ref().map(|end| format!("{start}{end}"))));
        check("text", Arc::new(texts), choice, Compression::Snappy, batch_rows);
    }
}

#[test]
fn a_dictionary_that_grows_too_large_is_given_up_for_the_later_pages() {
    let choice = Choice { has_dictionary: true, has_differences: true };
    let numbers = || (0..90_000i64).map(|number| (number % 17 != 0).then_some(number * number));
    let texts = StringArray::from_iter(numbers().map(|number| number.map(|number| format!("{number:x}"))));
    let cases: [(&str, ArrayRef, _, _); 2] = [
        ("integer", Arc::new(Int64Array::from_iter(numbers())), Compression::Zstd, Encoding::DELTA_BINARY_PACKED),
        ("text", Arc::new(texts), Compression::Gzip, Encoding::PLAIN),
    ];
    for (kind, array, compression, later) in cases {
        let entry = check(kind, array, choice, compression, 50_000);
        let of_data_pages = entry.page_encoding_stats_mask().unwrap();
        assert!(of_data_pages.is_set(Encoding::RLE_DICTIONARY) && of_data_pages.is_set(later), "{kind}");
    }
}

#[test]
fn a_column_of_nulls_has_no_bounds() {
    for (has_dictionary, has_differences) in [(true, true), (false, true), (false, false)] {
        let choice = Choice { has_dictionary, has_differences };
        check("integer", Arc::new(Int64Array::new_null(40)), choice, Compression::None, 7);
        check("text", Arc::new(StringArray::new_null(40)), choice, Compression::None, 7);
    }
}

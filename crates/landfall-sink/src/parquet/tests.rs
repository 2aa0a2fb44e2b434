use std::{
    collections::HashMap,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::Arc,
};

use arrow_array::{Array, cast::AsArray, types::Int64Type};
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;
use landfall_core::{ColumnType, ErrorClass, Structure};
use parquet::{
    arrow::arrow_reader::ParquetRecordBatchReaderBuilder,
    basic::{Encoding, LogicalType},
};
use serde_json::json;

use crate::{TableSink, folder::tests::Root, jsonl, suite::*};

pub struct Lake(pub Root);

fn reader(part: &Path) -> ParquetRecordBatchReaderBuilder<File> {
    ParquetRecordBatchReaderBuilder::try_new(File::open(part).unwrap()).unwrap()
}

impl Rig for Lake {
    async fn new() -> Self {
        Self(Root::new())
    }

    fn sink(&self) -> Arc<dyn TableSink> {
        self.0.sink(json!({"type": "parquet"}))
    }

    async fn column(&self, table: &str, name: &str, kind: ColumnType) -> Vec<Option<String>> {
        if table.ends_with("_error") {
            return jsonl::tests::read_column(&self.0, table, name, kind);
        }
        read_column(&self.0.parts(table), name)
    }
}

/// In the order of `_row`.
pub fn read_column(parts: &[PathBuf], name: &str) -> Vec<Option<String>> {
    let mut cells = Vec::new();
    let mut types = HashMap::new();
    for batch in parts.iter().flat_map(|part| reader(part).build().unwrap()).map(Result::unwrap) {
        let array = batch.column_by_name(name).map(|array| {
            assert_eq!(types.entry(name).or_insert(array.data_type().clone()), array.data_type(), "mixed types");
            match array.data_type() {
                // Arrow cannot print a named zone without a table of zones.
                DataType::Timestamp(unit, _) => arrow_cast::cast(array, &DataType::Timestamp(*unit, None)).unwrap(),
                _ => Arc::clone(array),
            }
        });
        for (index, row) in batch["_row"].as_primitive::<Int64Type>().values().iter().enumerate() {
            let present = array.as_ref().filter(|array| array.is_valid(index));
            cells.push((*row, present.map(|array| array_value_to_string(array, index).unwrap())));
        }
    }
    cells.sort_by_key(|(row, _)| *row);
    cells.into_iter().map(|(_, cell)| cell).collect()
}

suite!(Lake);

#[tokio::test]
async fn each_compression_writes_parts_with_the_right_logical_types() {
    let codecs = [("snappy", "SNAPPY"), ("zstd", "ZSTD"), ("gzip", "GZIP"), ("none", "UNCOMPRESSED")];
    for (compression, codec) in codecs {
        let lake = Lake::new().await;
        let (layout, rows) = cases::every_type();
        let mut load = Load::begin(&lake.0.sink(json!({"type": "parquet", "compression": compression}))).await;
        load.add("t", &layout, rows.clone()).await;
        load.commit().await.unwrap();
        cases::assert_holds(&lake, "t", &layout, &rows).await;
        let part = reader(&lake.0.files("t")[0]);
        let columns = part.metadata().row_group(0).columns();
        assert!(format!("{:?}", columns[0].compression()).starts_with(codec));
        assert!(columns.iter().all(|column| column.statistics().is_some()));
        for ((field, column), (_, kind)) in part.schema().fields().iter().zip(columns).zip(layout.fields()) {
            assert_eq!(*field.data_type(), kind.arrow_type());
            assert_eq!(column.column_descr().logical_type_ref() == Some(&LogicalType::Json), kind == ColumnType::Json);
        }
    }
}

#[tokio::test]
async fn only_repetitive_columns_get_a_dictionary() {
    let lake = Lake::new().await;
    let layout = schema(&[("id", "integer"), ("price", "decimal(18,2)"), ("note", "text"), ("city", "text")]);
    let unique = numbers(2000);
    let cities = vec!["Oslo".to_owned(); 2000];
    land(&lake.sink(), "t", &layout, 1, &[&unique, &unique, &unique, &cities]).await;
    let part = reader(&lake.0.files("t")[0]);
    let telling = [Encoding::RLE_DICTIONARY, Encoding::DELTA_BINARY_PACKED];
    let columns = part.metadata().row_group(0).columns().iter();
    let chosen: Vec<_> = columns.map(|column| column.encodings().find(|used| telling.contains(used))).collect();
    assert_eq!(chosen[..4], [Some(telling[1]), Some(telling[1]), None, Some(telling[0])]);
}

#[tokio::test]
async fn small_chunks_share_a_row_group_and_keep_their_order() {
    let lake = Lake::new().await;
    let layout = schema(&[("n", "integer")]);
    let all = numbers(2101);
    let mut load = Load::begin(&lake.sink()).await;
    load.prepare("t", &layout).await.unwrap();
    for rows in all[..100].chunks(2).chain([&all[100..2100], &all[2100..]]) {
        load.write("t", &layout, batch(&layout, rows[0].parse().unwrap(), &[rows])).await;
    }
    load.commit().await.unwrap();
    let part = reader(&lake.0.files("t")[0]);
    assert_eq!(part.metadata().row_groups().iter().map(|group| group.num_rows()).collect::<Vec<_>>(), [100, 2000, 1]);
    assert_eq!(lake.texts("t", "n").await, all);
}

#[tokio::test]
async fn a_change_of_type_replaces_only_our_parts_that_have_the_column() {
    let lake = Lake::new().await;
    let all = numbers(4000);
    let sink = lake.0.sink(json!({"type": "parquet", "backfill_columns": false}));
    let before = schema(&[("a", "json"), ("n", "integer")]);
    land(&sink, "t", &schema(&[("a", "json")]), 0, &[&["{}"]]).await;
    let mut load = Load::begin(&sink).await;
    load.add("t", &before, batch(&before, 1, &[&all[..2000], &all[..2000]])).await;
    load.write("t", &before, batch(&before, 2001, &[&all[2000..], &all[2000..]])).await;
    let old = load.commit().await.unwrap().parts_added;
    let foreign = lake.0.path("t/part-00000-0199c82c-c000-7000-8000-000000000000.parquet");
    fs::write(&foreign, "not ours").unwrap();
    let receipt = alter(&sink, "t", &schema(&[("a", "json"), ("n", "text")])).await.unwrap();
    fs::remove_file(foreign).unwrap();
    assert_eq!((receipt.parts_added.len(), receipt.parts_removed, lake.0.files("t").len()), (1, old, 2));
    assert_eq!(lake.texts("t", "n").await[1..], all);
    let new = reader(&lake.0.path(&receipt.parts_added[0]));
    assert_eq!(new.parquet_schema().column(0).logical_type_ref(), Some(&LogicalType::Json));
}

#[tokio::test]
async fn a_stored_value_that_the_new_type_cannot_hold_fails_the_change() {
    let lake = Lake::new().await;
    land(&lake.sink(), "t", &schema(&[("n", "integer")]), 1, &[&["1", "10000000"]]).await;
    let error = alter(&lake.sink(), "t", &schema(&[("n", "decimal(9,2)")])).await.unwrap_err();
    assert!(error.class == ErrorClass::File && error.to_string().contains("column n cannot become"), "{error}");
    assert_eq!(lake.texts("t", "n").await, ["1", "10000000"]);
}

#[tokio::test]
async fn a_table_that_loses_all_its_rows_keeps_a_part_with_its_columns() {
    let lake = Lake::new().await;
    let wide = removal::audited(&[("n", "integer"), ("d", "date")]);
    removal::land_rows(&lake.sink(), 0, &[1]).await;
    let without_backfill = lake.0.sink(json!({"type": "parquet", "backfill_columns": false}));
    land(&without_backfill, "t", &wide, 1, &[&["1"], &["2026-03-04"]]).await;
    let receipt = removal::undo(&lake.sink(), &[1, 7]).await;
    assert_eq!((receipt.parts_removed.len(), receipt.parts_added.len()), (2, 1));
    let only_part = || {
        let [part] = &lake.0.files("t")[..] else { panic!("not one part") };
        assert_eq!(reader(part).metadata().file_metadata().num_rows(), 0);
        Arc::clone(reader(part).schema())
    };
    assert_eq!(only_part().field_with_name("d").unwrap().data_type(), &DataType::Date32);
    alter(&lake.sink(), "t", &removal::audited(&[("n", "integer"), ("d", "text")])).await.unwrap();
    assert_eq!(only_part().field_with_name("d").unwrap().data_type(), &DataType::Utf8);
}

#[tokio::test]
async fn a_removal_keeps_the_types_and_order_of_a_part_with_many_row_groups() {
    let lake = Lake::new().await;
    let mut layout = removal::audited(&[("list", "json"), ("any", "json")]);
    layout.columns[0].nested = Some(Structure::List(Box::new(Structure::Value(ColumnType::Integer))));
    let lists: Vec<String> = (0..6000).map(|n| format!("[{n},null]")).collect();
    let files: Vec<i64> = (0..6000).map(|n| if n < 3000 { 1 } else { 2 }).collect();
    let rows = removal::from_files(&batch(&layout, 0, &[&lists, &lists]), &files);
    let mut load = Load::begin(&lake.sink()).await;
    for first in [0, 2000, 4000] {
        load.add("t", &layout, rows.slice(first, 2000)).await;
    }
    load.commit().await.unwrap();
    assert_eq!(removal::counted(&lake.sink()).await, [(1, 3000, 0), (2, 3000, 0)]);
    let stored = || {
        let part = reader(&lake.0.files("t")[0]);
        (part.parquet_schema().clone(), part.with_batch_size(6000).build().unwrap().next().unwrap().unwrap())
    };
    let (types, before) = stored();
    removal::undo(&lake.sink(), &[1]).await;
    assert_eq!(stored(), (types, before.slice(3000, 3000)));
}

#[tokio::test]
async fn an_append_and_a_new_column_both_land_in_either_order_and_the_parts_agree() {
    let narrow = schema(&[("a", "text")]);
    let wide = schema(&[("a", "text"), ("b", "integer")]);
    for append_is_last in [true, false] {
        let lake = Lake::new().await;
        let sink = lake.sink();
        land(&sink, "t", &narrow, 1, &[&["first"]]).await;
        let mut append = Load::begin(&sink).await;
        append.add("t", &narrow, batch(&narrow, 2, &[&["second"]])).await;
        let mut widening = Load::begin(&sink).await;
        widening.add("t", &wide, batch(&wide, 3, &[&["third"], &["7"]])).await;
        let mut rival = Load::begin(&sink).await;
        rival.prepare("t", &schema(&[("a", "text"), ("c", "text")])).await.unwrap();
        for load in if append_is_last { [widening, append] } else { [append, widening] } {
            load.commit().await.unwrap();
        }
        assert!(rival.commit().await.is_none());
        assert_eq!(lake.texts("t", "a").await, ["first", "second", "third"]);
        for part in lake.0.parts("t") {
            let names = Vec::from_iter(reader(&part).schema().fields().iter().map(|field| field.name().clone()));
            assert_eq!(names, Vec::from_iter(wide.fields().map(|(name, _)| name)));
        }
    }
}

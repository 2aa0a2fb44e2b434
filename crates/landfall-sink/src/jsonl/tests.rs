use std::{collections::HashMap, fs, io::Read, path::Path, sync::Arc};

use arrow_cast::base64::{BASE64_STANDARD, Engine};
use flate2::read::MultiGzDecoder;
use landfall_core::ColumnType;
use serde_json::{json, value::RawValue};

use crate::{TableSink, folder::tests::Root, suite::*};

pub struct Lake(pub Root);

pub fn text_of(part: &Path) -> String {
    if part.extension().unwrap() != "gz" {
        return fs::read_to_string(part).unwrap();
    }
    let mut text = String::new();
    MultiGzDecoder::new(fs::File::open(part).unwrap()).read_to_string(&mut text).unwrap();
    text
}

pub fn read_column(root: &Root, table: &str, name: &str, kind: ColumnType) -> Vec<Option<String>> {
    let text: String = root.parts(table).iter().map(|part| text_of(part)).collect();
    let mut rows: Vec<HashMap<String, &RawValue>> =
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    rows.sort_by_key(|row| row["_row"].get().parse::<i64>().unwrap());
    let cell = |json: &str| match serde_json::from_str::<String>(json) {
        Ok(text) if kind == ColumnType::Bytes => hex(&BASE64_STANDARD.decode(text).unwrap()),
        Ok(text) => text,
        Err(_) => json.to_owned(),
    };
    rows.iter().map(|row| row.get(name).map(|json| json.get()).filter(|json| *json != "null").map(cell)).collect()
}

impl Rig for Lake {
    const RETYPES_ROWS: bool = false;

    async fn new() -> Self {
        Self(Root::new())
    }

    fn sink(&self) -> Arc<dyn TableSink> {
        self.0.sink(json!({"type": "jsonl"}))
    }

    async fn column(&self, table: &str, name: &str, kind: ColumnType) -> Vec<Option<String>> {
        read_column(&self.0, table, name, kind)
    }
}

suite!(Lake);

#[tokio::test]
async fn a_gzip_part_holds_all_of_its_chunks() {
    let root = Root::new();
    let layout = schema(&[("d", "decimal(9,2)")]);
    let mut load = Load::begin(&root.sink(json!({"type": "jsonl", "compression": "gzip"}))).await;
    load.add("t", &layout, batch(&layout, 1, &[&["1.5"]])).await;
    load.write("t", &layout, batch(&layout, 2, &[&[NULL]])).await;
    let parts = load.commit().await.unwrap().parts_added;
    assert!(parts.len() == 1 && parts[0].ends_with(".jsonl.gz"), "{parts:?}");
    assert_eq!(text_of(&root.path(&parts[0])), "{\"d\":1.50,\"_row\":1}\n{\"d\":null,\"_row\":2}\n");
}

#[tokio::test]
async fn parts_end_at_their_size_and_their_names_sort_by_time() {
    let root = Root::new();
    let layout = schema(&[("n", "integer")]);
    let mut load = Load::begin(&root.sink(json!({"type": "jsonl", "part_size": "30B"}))).await;
    for row in 0..9 {
        load.add("t", &layout, batch(&layout, row, &[&["0"]])).await;
    }
    load.commit().await.unwrap();
    let parts: Vec<String> = root.files("t").iter().map(|part| text_of(part)).collect();
    assert_eq!(parts.len(), 5);
    assert_eq!(parts.concat(), (0..9).map(|row| format!("{{\"n\":0,\"_row\":{row}}}\n")).collect::<String>());
}

#[tokio::test]
async fn a_removal_streams_a_large_part_written_under_another_compression() {
    for (before, after) in [("gzip", "none"), ("none", "gzip")] {
        let root = Root::new();
        let layout = removal::audited(&[("a", "text")]);
        let texts: Vec<String> = (0..60).map(|n| format!("{n},").repeat(40_000)).collect();
        let mut load = Load::begin(&root.sink(json!({"type": "jsonl", "compression": before}))).await;
        let rows = removal::from_files(&batch(&layout, 0, &[&texts]), &[1, 2, 2].repeat(20));
        load.add("t", &layout, rows.slice(0, 30)).await;
        load.add("t", &layout, rows.slice(30, 30)).await;
        load.commit().await.unwrap();
        let old = text_of(&root.files("t")[0]);
        removal::undo(&root.sink(json!({"type": "jsonl", "compression": after})), &[1]).await;
        let expected: String = old.split_inclusive('\n').filter(|line| line.contains(r#""_file_id":2"#)).collect();
        assert!(expected.lines().count() == 40 && text_of(&root.files("t")[0]) == expected);
    }
}

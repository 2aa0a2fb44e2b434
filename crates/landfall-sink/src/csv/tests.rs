use std::sync::Arc;

use arrow_cast::base64::{BASE64_STANDARD, Engine};
use futures::TryStreamExt;
use landfall_core::{ColumnType, TableSchema};
use serde_json::json;

use crate::{
    TableSink,
    folder::tests::Root,
    jsonl::{self, tests::text_of},
    suite::{removal::*, *},
};

pub struct Lake(pub Root);

/// The records of a part by another reader, which cannot tell null from the empty string unless that is marked.
async fn records(text: &str) -> Vec<Vec<Option<String>>> {
    let mark = |piece: (usize, &str)| match piece {
        (index, outside) if index % 2 == 0 && !outside.is_empty() => format!("{outside}\"\u{1}"),
        (_, piece) => format!("{piece}\""),
    };
    let marked: String = text.split('"').enumerate().map(mark).collect();
    let marked = marked.strip_suffix("\"\u{1}").unwrap().as_bytes();
    let reader = csv_async::AsyncReaderBuilder::new().has_headers(false).create_reader(marked);
    let records: Vec<_> = reader.into_records().try_collect().await.unwrap();
    let cell = |cell: &str| (!cell.is_empty()).then(|| cell.trim_start_matches('\u{1}').to_owned());
    records.iter().map(|record| record.iter().map(cell).collect()).collect()
}

impl Rig for Lake {
    const RETYPES_ROWS: bool = false;

    async fn new() -> Self {
        Self(Root::new())
    }

    fn sink(&self) -> Arc<dyn TableSink> {
        self.0.sink(json!({"type": "csv"}))
    }

    async fn column(&self, table: &str, name: &str, kind: ColumnType) -> Vec<Option<String>> {
        if table.ends_with("_error") {
            return jsonl::tests::read_column(&self.0, table, name, kind);
        }
        let mut cells = Vec::new();
        for part in self.0.parts(table) {
            let records = records(&text_of(&part)).await;
            let index = |name| records[0].iter().position(|column| column.as_deref() == Some(name));
            for record in &records[1..] {
                let row: i64 = record[index("_row").unwrap()].as_ref().unwrap().parse().unwrap();
                cells.push((row, index(name).and_then(|index| record[index].clone())));
            }
        }
        cells.sort_by_key(|(row, _)| *row);
        let spelled = |text| if kind == ColumnType::Bytes { hex(&BASE64_STANDARD.decode(text).unwrap()) } else { text };
        cells.into_iter().map(|(_, cell)| cell.map(spelled)).collect()
    }
}

suite!(Lake);

#[tokio::test]
async fn text_is_quoted_and_never_altered_and_null_is_an_empty_field() {
    let lake = Lake::new().await;
    let layout = schema(&[("a \"b\"", "text"), ("n", "integer")]);
    land(&lake.sink(), "t", &layout, 1, &[&["+1", "", NULL, "007"], &["-5", NULL, "0", "7"]]).await;
    let expected = "\"a \"\"b\"\"\",\"n\",\"_row\"\n\"+1\",-5,1\n\"\",,2\n,0,3\n\"007\",7,4\n";
    assert_eq!(text_of(&lake.0.files("t")[0]), expected);
}

#[tokio::test]
async fn each_gzip_part_has_the_header_once_and_keeps_it_through_a_removal() {
    let root = Root::new();
    let layout = audited(&[("a,\"\n", "text")]);
    let sink = root.sink(json!({"type": "csv", "compression": "gzip", "part_size": 1}));
    let mut load = Load::begin(&sink).await;
    for row in [1, 3] {
        load.add("t", &layout, from_files(&batch(&layout, row, &[&["x\n,2,9", "\",1,9\n"]]), &[1, 2])).await;
    }
    load.commit().await.unwrap();
    let parts = undo(&sink, &[1]).await.parts_added;
    assert!(parts.iter().all(|part| part.ends_with(".csv.gz")), "{parts:?}");
    let expected = [2, 4].map(|row| format!("\"a,\"\"\n\",\"_file_id\",\"_row\"\n\"\"\",1,9\n\",2,{row}\n"));
    assert_eq!(root.files("t").iter().map(|part| text_of(part)).collect::<Vec<_>>(), expected);
}

const FORMULAS: [&str; 10] = [
    "=1+1",
    "=HYPERLINK(\"x\")",
    "@SUM(A1)",
    "+SUM(1)",
    "-2+3",
    "-2+3+cmd|' /C calc'!A0",
    "+1e(A1)",
    "\t=1",
    " \r\n=1",
    "＝1",
];
const HARMLESS: [&str; 14] = [
    "-5",
    "+1.5e3",
    "-1,5E-3",
    "+44 20 7946 0958",
    "+1 (555) 010-2000",
    "+1-555-010-2000 ext. 12",
    "-$1,200.50",
    "-5%",
    "-inf",
    "-",
    "--",
    "=",
    "a=b",
    "'=1",
];

#[tokio::test]
async fn a_formula_is_refused_and_signed_numbers_and_phone_numbers_are_not() {
    for partition_by in [vec![], vec!["p".to_owned()]] {
        let lake = Lake::new().await;
        let layout = TableSchema { partition_by, ..schema(&[("s", "text"), ("p", "text")]) };
        let rows = |first, texts: &[&str]| batch(&layout, first, &[texts, &vec!["x"; texts.len()]]);
        let mut load = Load::begin(&lake.sink()).await;
        load.prepare("t", &layout).await.unwrap();
        let both = chunk(&*load.sink, "t", &layout, &[rows(1, &HARMLESS), rows(100, &FORMULAS)]);
        let refusals = load.write_chunk(both).await.unwrap();
        assert_eq!(places(&refusals), Vec::from_iter((0..FORMULAS.len()).map(|at| (HARMLESS.len() + at, Some("s")))));
        assert_eq!(load.write("t", &layout, rows(200, &FORMULAS)).await.len(), FORMULAS.len());
        load.commit().await.unwrap();
        assert_eq!(lake.texts("t", "s").await, HARMLESS);
    }
}

#[tokio::test]
async fn formulas_in_names_and_values_can_be_escaped_or_kept_and_a_rewritten_part_stays_as_it_was() {
    for (formulas, mark) in [("escape", "'"), ("keep", "")] {
        let root = Root::new();
        let layout = audited(&[("=a", "text")]);
        let sink = root.sink(json!({"type": "csv", "formulas": formulas}));
        let mut load = Load::begin(&sink).await;
        let rows = from_files(&batch(&layout, 1, &[&["=1", "-5", "x", "y"]]), &[1, 1, 2, 3]);
        assert_eq!(load.add("t", &layout, rows).await, []);
        load.commit().await.unwrap();
        undo(&sink, &[2]).await;
        undo(&root.sink(json!({"type": "csv"})), &[3]).await;
        let expected = format!("\"{mark}=a\",\"_file_id\",\"_row\"\n\"{mark}=1\",1,1\n\"-5\",1,2\n");
        assert_eq!(text_of(&root.files("t")[0]), expected);
    }
}

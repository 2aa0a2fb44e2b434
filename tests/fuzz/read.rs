//! Feeds arbitrary bytes to the tokenizer that `FORMAT` names. It must not panic, must give only valid UTF-8, and must
//! give the same records wherever the blocks are cut.

#![no_main]

// The only part of the Parquet reader that meets a file's bytes before the library does.
#[path = "../../crates/landfall-format/src/parquet/thrift.rs"]
mod thrift;

use std::{io::Cursor, sync::LazyLock};

use landfall_core::{CellKind, Limits, Result, options::from_value};
use landfall_format::Format;
use serde_json::{Value, json};

static NAME: LazyLock<String> = LazyLock::new(|| std::env::var("FORMAT").expect("FORMAT names the tokenizer"));

/// The input's first byte chooses among these.
static FORMATS: LazyLock<Vec<Format>> = LazyLock::new(|| {
    let variants = match NAME.as_str() {
        "delimited" => json!([
            {},
            {"delimiter": ",", "quote": "\"", "header": false, "ragged": "pad"},
            {"delimiter": "::", "escape": "\\", "comment": "#", "skip_tail": 1, "header": 2},
        ]),
        "json" => json!([
            {},
            {"mode": "rows"},
            {"mode": "document"},
            {"record_path": "$.a[*].b[*]", "common_paths": ["$.c"]},
        ]),
        "fixed_width" => json!([
            {"widths": [2, 3, "*"], "quote": "\""},
            {"widths": [2, 3], "unit": "bytes", "line_separator": ""},
            {"widths": [2, 3], "multiline": true, "skip_trailing": true},
            {"layouts": {"a": {"prefix": "1", "widths": [1, 2]}, "b": {"prefix": "2", "widths": [1, 3], "parent": "a"}}},
        ]),
        "edi" => json!([{}, {"mode": "segments"}, {"mode": "loops", "loop": "PO1"}]),
        "avro" => json!([{}]),
        other => panic!("there is no tokenizer {other}"),
    };
    let format = |keys: &Value| {
        let mut keys = keys.clone();
        keys["type"] = NAME.as_str().into();
        let settings = from_value(&keys).unwrap();
        let spool_dir = std::env::temp_dir();
        Format::resolve(settings, Default::default(), Limits::default(), spool_dir, Default::default(), Vec::new())
            .unwrap()
    };
    variants.as_array().unwrap().iter().map(format).collect()
});

/// Each row and reject as a line of text, sorted, since the pieces of different parts may come in any order.
fn read(format: &Format, bytes: &[u8], block_bytes: usize) -> Result<Vec<String>> {
    let mut decoder = format.open("", bytes.len() as u64, Box::new(Cursor::new(bytes.to_vec())), block_bytes)?;
    let mut records = Vec::new();
    while let Some(piece) = decoder.next_piece()? {
        piece.block.decode(&mut |batch| {
            assert_eq!(batch.cells.len(), batch.rows.len() * batch.names.len());
            let text = |cell| str::from_utf8(batch.bytes(cell)).unwrap();
            for (row, cells) in batch.rows.iter().zip(batch.cells.chunks(batch.names.len().max(1))) {
                let present = batch.names.iter().zip(cells).filter(|(_, cell)| cell.kind() != CellKind::Null);
                let mut values: Vec<_> = present.map(|(name, cell)| (name, text(*cell))).collect();
                values.sort_unstable();
                records.push(format!("{} {:?} {values:?}", row.number, text(row.record)));
            }
            records.extend(batch.rejects.iter().map(|reject| format!("{reject:?}")));
            Ok(())
        })?;
    }
    records.sort_unstable();
    Ok(records)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((choice, bytes)) = input.split_first() else { return };
    if *NAME == "parquet" {
        if let Some(kept) = thrift::Essentials::of(bytes) {
            let again = thrift::Essentials::of(&kept.footer).unwrap();
            assert_eq!((again.footer, again.schema_depth), (kept.footer, kept.schema_depth));
            assert!(!again.is_encrypted);
        }
    } else {
        let format = &FORMATS[usize::from(*choice) % FORMATS.len()];
        assert_eq!(read(format, bytes, 1 << 18).ok(), read(format, bytes, 1 + usize::from(*choice) / 8).ok());
    }
});

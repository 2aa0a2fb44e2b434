use std::io::Cursor;

use landfall_core::{Limits, RejectCode, Result, options::from_value};
use serde_json::{Value, json};

use super::{Carried, Destination, Reshape};
use crate::testing::{Outcome, format};

/// Reshapes a file of one part at several block sizes, and insists on the same result from each.
#[track_caller]
fn reshaped(keys: &Value, name: &str, text: &str) -> Result<Outcome> {
    let read = |block_bytes| -> Result<Outcome> {
        let destination = Destination {
            keeps_names: false,
            dropped: Vec::new(),
            merges: false,
            read_as_written: Vec::new(),
            children: None,
        };
        let reshape = Reshape::resolve(from_value(keys)?, destination, Limits::default())?;
        let bytes = Box::new(Cursor::new(text.to_owned()));
        let options = if name.ends_with(".csv") { json!({"header": true, "delimiter": ","}) } else { json!({}) };
        let mut decoder = format(options, Limits::default())?.open(name, text.len() as u64, bytes, block_bytes)?;
        let mut carried = Carried::default();
        let mut pieces = Vec::new();
        while let Some(piece) = decoder.next_piece()? {
            pieces.push(reshape.without_path(piece, &mut carried)?);
        }
        let mut outcome = Outcome::default();
        pieces.iter().try_for_each(|piece| piece.block.decode(&mut |batch| outcome.add(batch)))?;
        Ok(outcome)
    };
    let whole = read(256 << 10);
    for block_bytes in [1, 7, 40] {
        assert_eq!(read(block_bytes), whole, "at {block_bytes} bytes");
    }
    whole
}

#[test]
fn cells_are_filled_alike_wherever_blocks_are_cut() {
    let keys = json!({"fill_down": ["Team"]});
    let csv = "id,team\n1,\n2,\"a \"\"b\"\"\"\n3,\n4, \n5,c\n6,\n";
    let filled = ["2: 1|", "3: 2|a \"b\"", "4: 3|a \"b\"", "5: 4|a \"b\"", "6: 5|c", "7: 6|c"];
    assert_eq!(reshaped(&keys, "a.csv", csv).unwrap().table(), filled);

    let lines = "{\"id\":1}\n{\"team\":7,\"id\":2}\n{\"id\":3}\n{\"id\":4,\"team\":null}\n";
    assert_eq!(reshaped(&keys, "a.jsonl", lines).unwrap().table(), ["1: 1", "2: 2|7", "3: 3|7", "4: 4|7"]);
}

#[test]
fn nothing_is_filled_across_a_line_that_could_not_be_read() {
    let csv = "id,team\n1,a\n2,\n3,b,extra\n4,\n5,\n6,c\n7,\n8,\n";
    let outcome = reshaped(&json!({"fill_down": "team"}), "a.csv", csv).unwrap();
    assert_eq!(outcome.table(), ["2: 1|a", "3: 2|a", "7: 6|c", "8: 7|c", "9: 8|c"]);
    let unfilled = RejectCode::MissingRequired;
    assert_eq!(outcome.faults(), [(4, RejectCode::FieldCount), (5, unfilled), (6, unfilled)]);
}

#[test]
fn records_that_name_their_values_are_unpivoted_alike_wherever_blocks_are_cut() {
    let lines = "{\"id\":1,\"b\":2,\"a\":3}\n{\"id\":2}\n{\"a\":9}\n{\"c\":4,\"a\":null,\"b\":\"\",\"id\":3}\n";
    let outcome = reshaped(&json!({"unpivot": {"keep": "id"}}), "a.jsonl", lines).unwrap();
    assert_eq!(outcome.table(), ["1: 1|a|3", "1: 1|b|2", "4: 3|c|4"]);
    assert_eq!((outcome.faults(), outcome.skipped), (vec![(3, RejectCode::MissingRequired)], 2));
}

fn labels(headings: &str) -> Result<Vec<String>> {
    let csv = format!("id,{headings}\nrent{}\n", ",7".repeat(headings.split(',').count()));
    let outcome = reshaped(&json!({"unpivot": {"keep": "id"}}), "a.csv", &csv)?;
    Ok(outcome.rows.into_iter().map(|row| row.cells[1].2.clone()).collect())
}

#[test]
fn a_month_with_its_whole_year_becomes_its_first_day() {
    let months = labels("Jan 2026,february-2026,2026-03,04/2026,2026 May,Sept. 2026").unwrap();
    assert_eq!(months, ["01", "02", "03", "04", "05", "09"].map(|month| format!("2026-{month}-01")));
    assert_eq!(labels("2011-11,2011-12").unwrap(), ["2011-11-01", "2011-12-01"]);
    for same in [
        "Jan-26,Feb-26",
        "Jan,Feb",
        "2025,2026",
        "2010-11,2011-12",
        "2026-12,2026-13",
        "2026-01-31,2026-02-28",
        "min,max",
    ] {
        assert_eq!(labels(same).unwrap().join(","), same);
    }
}

#[test]
fn a_column_that_is_unlike_the_others_fails_the_file() {
    for headings in
        ["North,South,Total", "North,Total 2026", "Jan,Feb,Q1", "Jan-26,YTD", "Jan 2026,2026", "2025,Change"]
    {
        let odd = headings.rsplit(',').next().unwrap();
        let error = labels(headings).unwrap_err().to_string();
        assert!(error.contains(&format!("the column {odd:?}")), "{error}");
    }
}

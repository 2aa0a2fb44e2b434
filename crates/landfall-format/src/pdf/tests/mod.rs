//! Whole files of one page. The rules of layout are tested in `layout/tests.rs`.

mod visible;

use proptest::{collection::vec, prelude::*, sample::Index};
use serde_json::json;

use crate::testing::{Case, seeded};

/// One page, with no index of objects, which the library then builds.
fn document(content: &str) -> Vec<u8> {
    let resources = "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> \
                     /ExtGState << /Half << /ca 0.5 >> /Multiply << /BM /Multiply >> >> >>";
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>".to_owned(),
        format!("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R {resources} >>"),
        format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()),
    ];
    let body: String =
        (1..).zip(objects).map(|(number, object)| format!("{number} 0 obj\n{object}\nendobj\n")).collect();
    format!("%PDF-1.4\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF\n").into_bytes()
}

fn table(rows: &[Vec<String>], is_ruled: bool) -> String {
    let mut content = String::new();
    for (y, row) in (0..700).rev().step_by(16).zip(rows) {
        for (x, text) in (50..).step_by(90).zip(row) {
            content += &format!("BT /F 9 Tf {} {} Td ({text}) Tj ET\n", x + 3, y + 5);
            content += &if is_ruled { format!("{x} {y} 90 16 re S\n") } else { String::new() };
        }
    }
    content
}

fn text_of(content: &str) -> String {
    Case::new(document(&format!("BT /F 10 Tf 50 700 Td {content} ET"))).read().rows[0].cells[1].2.clone()
}

#[test]
fn gaps_become_spaces_and_kerning_does_not() {
    assert_eq!(text_of("[(W) 80 (ater) -280 (rate)] TJ"), "Water rate");
}

#[test]
fn text_that_is_printed_twice_is_read_once() {
    assert_eq!(text_of("(Bill 1100) Tj 0.3 0 Td (Bill 1100) Tj"), "Bill 1100");
}

#[test]
fn a_footnote_mark_does_not_become_a_digit() {
    assert_eq!(text_of("(125) Tj /F 6 Tf 4 Ts (13) Tj"), "125 13");
}

#[test]
fn a_watermark_stays_out_of_the_lines_that_it_crosses() {
    assert_eq!(text_of("(Total due) Tj 0.7 0.7 -0.7 0.7 50 690 Tm (DRAFT) Tj"), "Total due\nDRAFT");
}

#[test]
fn lines_that_are_no_records_are_kept_as_left_out() {
    let rows = [["Item", "Count"], ["Bolt", "40"], ["Nut", "15"], ["Item", "Count"], ["Pin", "7"]];
    let content = table(&rows.map(|row| row.map(String::from).to_vec()), true) + "BT /F 9 Tf 50 760 Td (Stock) Tj ET";
    let outcome = Case::new(document(&content)).with(json!({"mode": "tables", "text_blocks": false})).read();
    let left_out: Vec<_> = outcome.left_out.iter().map(|line| (line.reason.as_str(), &line.text[..4])).collect();
    assert_eq!((outcome.rows.len(), left_out), (3, vec![("by a key", "Stoc"), ("header", "Item")]));
}

fn grids() -> impl Strategy<Value = Vec<Vec<String>>> {
    (2..6usize).prop_flat_map(|width| vec(vec("[A-Z][a-z]{2,5}( [a-z]{2,4})?|[1-9][0-9]{2}\\.[0-9]{2}", width), 3..9))
}

fn commands() -> impl Strategy<Value = String> {
    let number = prop_oneof![8 => -20.0..300.0, 1 => Just(0.0), 1 => -1e30..1e30f64];
    let command = (0..8, [number.clone(), number.clone(), number.clone(), number], "[a1. _-]{0,6}");
    vec(command, 0..60).prop_map(|commands| {
        let draw = |(kind, [a, b, c, d], text): (i32, [f64; 4], String)| match kind {
            0 => format!("{a} {b} {c} {d} re S "),
            1 => format!("0.5 g {a} {b} {c} {d} re f "),
            2 => format!("BT /F 1 Tf {a} {b} {c} {d} 99 99 Tm ({text}) Tj ET "),
            3 => format!("1 g {a} {b} m {c} {d} l {b} {a} l f* {d} w {a} {b} m {c} {b} l S "),
            4 => format!("{a} {b} {c} {d} re W n {a} {b} 4 0.6 re f "),
            _ => format!("BT /F 9 Tf {a} {} Td ({text}) Tj ET ", (b / 30.0).round() * 11.0),
        };
        commands.into_iter().map(draw).collect()
    })
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn a_table_reads_back_as_it_was_drawn(rows in grids(), is_ruled: bool) {
        let options = json!({"mode": "tables", "header": false, "text_blocks": false});
        let expected: Vec<_> = (1..).zip(&rows).map(|(number, row)| format!("{number}: {}", row.join("|"))).collect();
        prop_assert_eq!(Case::new(document(&table(&rows, is_ruled))).with(options).read().table(), expected);
    }

    #[test]
    fn no_drawing_causes_a_panic(content in commands(), vertical: bool) {
        let area = json!({"name": "a", "area": [0, 500, 200, 800], "vertical": vertical});
        for options in [json!({"mode": "tables"}), json!({"tables": [area, {"name": "b", "columns": "a"}]})] {
            let result = Case::new(document(&content)).with(options).try_parts();
            prop_assert!(result.err().is_none_or(|error| !error.to_string().contains("gave up")));
        }
    }

    #[test]
    fn no_damage_causes_a_panic(rows in grids(), changes in vec(any::<(Index, u8)>(), 1..8)) {
        let mut bytes = document(&table(&rows, true));
        changes.into_iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = byte);
        let result = Case::new(bytes).with(json!({"type": "pdf", "mode": "tables"})).try_parts();
        prop_assert!(result.err().is_none_or(|error| !error.to_string().contains("gave up")));
    }
}

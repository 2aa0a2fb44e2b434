//! What a reader sees of text that is painted over, drawn twice, or given its sign by a stroke.

use proptest::prelude::*;
use serde_json::json;

use super::{document, table};
use crate::testing::{Case, seeded};

/// In letters of 10 points, whose digits are 5.56 wide.
fn text(x: f64, y: f64, text: &str) -> String {
    format!("BT /F 10 Tf {x} {y} Td ({text}) Tj ET ")
}

fn seen(content: &str) -> String {
    let outcome = Case::new(document(content)).read();
    outcome.rows[0].cells.iter().find(|cell| cell.0 == "text").unwrap().2.clone()
}

fn stock() -> String {
    let rows = [["Item", "Count"], ["Bolt", "250"], ["Hex nut", "1100"], ["Pin", "7"]];
    table(&rows.map(|row| row.map(String::from).to_vec()), true)
}

#[test]
fn a_table_has_the_values_that_its_page_shows() {
    let correction = format!("q 1 g 141 684 80 14 re f Q {}", text(143.0, 688.0, "975"));
    let copy = "BT /F 9 Tf 54.5 672 Td (Hex nut) Tj ET ";
    let minus = format!("q 1 g 141 652 80 14 re f Q 143 659 4 0.6 re f {}", text(148.0, 656.0, "70"));
    let case = Case::new(document(&[&stock(), &correction, copy, &minus].concat()));
    let outcome = case.with(json!({"mode": "tables", "text_blocks": false})).read();
    assert_eq!(outcome.table(), ["1: Bolt|975", "2: Hex nut|1100", "3: Pin|-70"]);
    assert!(outcome.has_notice("on page 1, text that is painted over"));
}

#[test]
fn text_under_opaque_paint_is_left_out() {
    for paint in [
        "1 g 48 696 40 14 re f",
        "0.9 0.9 1 rg 0 0 612 792 re f",
        "1 g 48 696 m 88 696 l 108 720 l 40 720 l f",
        "1 g 48 696 40 14 re 48 600 40 14 re f",
        "1 G 14 w 48 703 m 88 703 l S",
        "40 0 0 14 48 696 cm BI /W 1 /H 1 /BPC 8 /CS /G ID z EI",
    ] {
        let content = format!("{} q {paint} Q {}", text(50.0, 700.0, "1250"), text(50.0, 700.0, "25"));
        assert_eq!(seen(&content), "25", "{paint}");
    }
}

#[test]
fn text_that_may_show_through_paint_is_kept() {
    for paint in [
        "/Half gs 1 g 48 696 40 14 re f",
        "/Multiply gs 1 1 0 rg 48 696 40 14 re f",
        "40 690 60 30 re 42 692 56 26 re f*",
        "0 0 10 10 re W n 1 g 48 696 40 14 re f",
        "0 0 m 612 792 l 612 0 l W n 1 g 48 696 40 14 re f",
        "48 702 40 1 re f",
        "500 0 0 0.5 0 703 cm 0 0 m 1 0 l S",
        "1 g 0 0 m 612 0 l 612 792 l 0 792 l 0 0 l 40 690 l 40 720 l 90 720 l 90 690 l 40 690 l f",
        "612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID z EI",
        "40 0 0 14 48 696 cm BI /W 1 /H 1 /BPC 8 /CS /G ID z EI",
    ] {
        assert_eq!(seen(&format!("{} q {paint} Q", text(50.0, 700.0, "1250"))), "1250", "{paint}");
    }
    assert_eq!(seen(&format!("3 Tr {} 1 g 0 0 612 792 re f", text(50.0, 700.0, "1250"))), "1250");
}

#[test]
fn white_text_shows_only_against_something() {
    let content = format!("{} 1 g {}", text(50.0, 700.0, "12"), text(61.12, 700.0, "00"));
    assert_eq!(seen(&content), "12");
    assert_eq!(seen(&format!("q 0.3 g 40 690 60 30 re f Q {content}")), "1200");
}

#[test]
fn clipping_leaves_out_only_text_of_which_nothing_shows() {
    let old = format!("q 0 0 10 10 re W n {} Q", text(50.0, 700.0, "Washer of the large kind"));
    assert_eq!(seen(&format!("{old} 40 690 30 30 re W n {}", text(50.0, 700.0, "Hex nut, zinc"))), "Hex nut, zinc");
}

#[test]
fn text_that_never_showed_fills_no_cell_but_is_in_the_text_of_its_page() {
    let content = format!("{} 1 g {}", stock().replace("(1100)", "()"), text(143.0, 672.0, "99"));
    let tables = Case::new(document(&content)).with(json!({"mode": "tables", "text_blocks": false}));
    assert_eq!(tables.read().table(), ["1: Bolt|250", "2: Hex nut|", "3: Pin|7"]);
    assert_eq!(seen(&content), "Item Count\nBolt 250\nHex nut 99\nPin 7");
}

#[test]
fn a_stroke_beside_a_figure_is_its_sign() {
    for (strokes, figure, expected) in [
        ("45 703 4 0.6 re f", "70", "-70"),
        ("45 703 4 0.6 re B", "$7.50", "-$7.50"),
        ("0.6 w 41 703 m 47 703 l S", ".5", "-.5"),
        ("44 703 4 0.6 re f 45 703 4 0.6 re f", "70", "-70"),
        ("62 703 4 0.6 re f", "70", "70-"),
        ("q 4 0 0 0.6 45 703 cm BI /W 1 /H 1 /BPC 8 /CS /G ID a EI Q", "70", "-70"),
    ] {
        let content = format!("{strokes} {}", text(50.0, 700.0, figure));
        assert_eq!(seen(&content), expected, "{strokes}");
        assert_eq!(seen(&format!("0 1 -1 0 792 0 cm {content}")), expected, "{strokes}, on its side");
    }
}

#[test]
fn other_strokes_are_no_signs() {
    for strokes in [
        "45 698.5 4 0.6 re f",
        "20 703 29 0.6 re f",
        "50 703 11 0.6 re f",
        "20 703 4 0.6 re f",
        "45 703 4 0.6 re f 46.7 701.3 0.6 4 re f",
        "44 600 m 44 750 l S 44 703 m 48 703 l S",
        "33 703 4 0.6 re 39 703 4 0.6 re 45 703 4 0.6 re f",
        "q 1 g 45 703 4 0.6 re f Q",
        "45 703 4 0.6 re f q 1 g 40 696 40 14 re f Q",
    ] {
        assert_eq!(seen(&format!("{strokes} {}", text(50.0, 700.0, "70"))), "70", "{strokes}");
    }
    assert_eq!(seen(&format!("45 703 4 0.6 re f {}", text(50.0, 700.0, "Bolt"))), "Bolt");
}

#[test]
fn letters_that_are_each_struck_twice_are_read_once() {
    let strike = |(x, letter): (f64, &str)| text(x, 700.0, letter) + &text(x + 1.0, 700.0, letter);
    assert_eq!(seen(&[(50.0, "B"), (56.67, "i"), (58.89, "l"), (61.11, "l")].map(strike).concat()), "Bill");
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn a_line_reads_the_same_however_its_copies_are_shifted(
        line in "[IHilt10x]{1,6}( [IHilt10x]{1,6}){0,3}",
        shifts in proptest::collection::vec((-1.5..1.5, -1.5..1.5), 0..3),
    ) {
        let copies: String = shifts.iter().map(|(x, y): &(f64, f64)| text(50.0 + x, 700.0 + y, &line)).collect();
        prop_assert_eq!(seen(&(text(50.0, 700.0, &line) + &copies)), line);
    }
}

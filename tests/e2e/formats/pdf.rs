//! PDF: the text of pages, and what makes a file fail.

mod passwords;
mod tables;
mod writer;

use serde_json::json;

use self::writer::{assemble, page, pdf, stream};
use super::{assert_bad_keys, assert_fails, loaded, loaded_into, previewed};
use crate::harness::{Kind, Site, assert_contains, gzip};

fn format(keys: &str) -> String {
    format!("[sources.t.format]\n{keys}\n")
}

fn letter() -> Vec<u8> {
    // The closing is drawn first, and the greeting in two pieces.
    let first = page().line(114.0, "Your order is on its way.").line(100.0, "Dear").text(84.0, 100.0, "customer,");
    pdf(&[first, page(), page().line(100.0, "Terms apply.")])
}

#[test]
fn each_page_is_a_row_of_text_in_reading_order() {
    let rows = loaded("", "a.pdf", letter()).sink.rows("t", &["_row", "type", "page", "text"]);
    assert_eq!(rows, ["1|text|1|Dear customer,\nYour order is on its way.", "2|text|2|", "3|text|3|Terms apply."]);
}

#[test]
fn a_pdf_is_known_by_its_content() {
    let behind_a_header = [b"HTTP/1.1 200 OK\r\n\r\n".to_vec(), letter()].concat();
    for (name, content) in
        [("a.PDF", letter()), ("a.csv", letter()), ("a", behind_a_header), ("a.pdf.gz", gzip(letter()))]
    {
        assert_eq!(loaded("", name, content).sink.rows("t", &["page"]), ["1", "2", "3"], "{name}");
    }
}

#[test]
fn tables_and_text_load_into_each_sink() {
    let document = pdf(&[page().line(60.0, "Stock").ruled(100.0, &["Item|Count", "Bolt|40", "Nut|12"])]);
    for kind in [Kind::Sqlite, Kind::Parquet, Kind::Jsonl] {
        let site = loaded_into(Site::new(kind), &format("mode = 'tables'"), "a.pdf", &document);
        assert_eq!(site.sink.rows("t", &["_row", "item", "count"]), ["1|Bolt|40", "2|Nut|12"]);
        assert_eq!(site.sink.rows("t_text", &["page", "text"]), ["1|Stock"]);
    }
}

#[test]
fn a_scan_fails_as_having_no_text_layer() {
    for keys in ["mode = 'text'", "mode = 'tables'"] {
        assert_fails(&format(keys), "a.pdf", pdf(&[page().scan(), page()]), "this PDF has no text layer");
    }
}

#[test]
fn scanned_pages_among_others_get_a_notice() {
    let pages = [page().line(100.0, "Cover"), page().scan(), page().scan().line(780.0, "Page 3")];
    let site = loaded("", "a.pdf", pdf(&pages));
    assert_eq!(site.sink.rows("t", &["page", "text"]), ["1|Cover", "2|", "3|Page 3"]);
    assert_contains(site.file("a.pdf")["notices"].to_string(), "no text layer on pages 2, 3");
}

#[test]
fn the_hidden_text_that_ocr_adds_is_read() {
    let text = "This page was scanned, and its words were then laid over the picture unseen.";
    let preview = previewed("", "a.pdf", pdf(&[page().scan().draw("3 Tr").line(100.0, text)]));
    assert_eq!((&preview["parts"][0]["rows"][0]["text"], &preview["notices"]), (&json!(text), &json!([])));
}

#[test]
fn a_font_that_does_not_name_its_characters_is_reported() {
    let font = "/Subtype /Type0 /Encoding /Identity-H /BaseFont /X /DescendantFonts [<< /Subtype /CIDFontType2 >>]";
    let resources = format!("/Resources << /Font << /X << {font} >> >> >>");
    let unnamed = (stream("", b"BT /X 10 Tf 60 700 Td <00240025> Tj ET"), resources.as_str());
    assert_fails("", "a.pdf", assemble(vec![unnamed.clone()], "null"), "no text layer that can be read");
    let named = (stream("", b"BT /Plain 10 Tf 60 700 Td (Cover) Tj ET"), "");
    let site = loaded("", "a.pdf", assemble(vec![named, unnamed], "null"));
    assert_contains(site.file("a.pdf")["notices"].to_string(), "on page 2, a font does not say which characters");
}

#[test]
fn a_revision_at_the_end_of_a_file_is_not_taken_for_more_records() {
    let document = pdf(&[page().ruled(100.0, &["Item|Count", "Bolt|40"])]);
    let site = loaded(&format("tables = [{ name = 'a' }]"), "a.pdf", &document);
    site.write("in/a.pdf", [&document[..], b"% Any page may have been redrawn.\n%%EOF\n"].concat());
    assert_contains(site.once().exits(1).stderr, "it repeats records");
    assert_eq!(site.sink.rows("t_a", &["item"]), ["Bolt"]);
}

#[test]
fn a_file_cut_short_fails() {
    let whole = letter();
    for length in [20, whole.len() / 2, whole.len() - 4] {
        assert_fails("", "a.pdf", &whole[..length], "cut short");
    }
    assert_fails("", "a.pdf", [&whole[..], b"10 0 obj\n<< /Type /Pa"].concat(), "cut short");
}

#[test]
fn a_damaged_page_fails_the_file() {
    let mut document = letter();
    let content = document.windows(7).position(|bytes| bytes == b"stream\n").unwrap();
    document[content + 40] ^= 0x10;
    assert_fails("", "a.pdf", document, "the PDF is damaged");
}

#[test]
fn a_file_of_another_type_fails() {
    assert_fails(&format("type = 'pdf'"), "a.pdf", "id,name\n1,Ann\n", "this is not a PDF");
}

#[test]
fn limits_are_enforced() {
    assert_fails("[limits]\nrecord_size = 20", "a.pdf", letter(), "limits.record_size");
    let table = pdf(&[page().ruled(100.0, &["A|B|C|D", "1|2|3|4"])]);
    assert_fails(&(format("mode = 'tables'") + "[limits]\ncolumns = 3"), "a.pdf", table, "limits.columns");
    let with_form = |uses: usize, form: &str| {
        let form = stream("/Subtype /Form /BBox [0 0 9 9]", form.as_bytes());
        assemble(vec![(stream("", "/Extra Do ".repeat(uses).as_bytes()), "")], form)
    };
    assert_fails("", "a.pdf", with_form(1, "/Extra Do"), "limits.nesting");
    assert_fails("", "a.pdf", with_form(20_000, &" ".repeat(60_000)), "limits.expansion");
}

#[test]
fn each_mistake_in_the_keys_is_named() {
    for (keys, problem) in [
        ("mode = 'rows'", "format.mode: unknown value"),
        ("mode = 'text'\ntables = []", "format.tables: this key needs mode = \"tables\""),
        ("text_blocks = false", "format.text_blocks: this key needs"),
        ("header = 'yes'", "format.header: expected true, false or a number"),
        ("delimiter = ';'", "format.delimiter: unknown key"),
        ("tables = [{ columns = ['a'] }]", "format.tables[0].name: this key is required"),
        ("tables = [{ name = 'a' }, { name = 'A' }]", "format.tables[1].name: each table needs a name of its own"),
        ("tables = [{ name = 'a', colums = [] }]", "the nearest known key is `columns`"),
        ("tables = [{ name = 'a', columns = [' '] }]", "format.tables[0].columns: a heading cannot be blank"),
        ("tables = [{ name = 'a', pages = '3-1' }]", "format.tables[0].pages: expected pages counted from 1"),
        (
            "tables = [{ name = 'a', area = [9, 0, 1, 5] }]",
            "format.tables[0].area: expected [left, top, right, bottom]",
        ),
    ] {
        assert_bad_keys(&format(&format!("type = 'pdf'\n{keys}")), problem);
    }
}

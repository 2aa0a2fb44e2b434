//! Files that are not what their name or the config says.

use super::{assert_fails, loaded, notices};
use crate::harness::assert_contains;

#[test]
fn message_in_place_of_a_binary_file_fails() {
    for name in ["a.zip", "a.tar.gz", "a.xlsx", "a.PARQUET", "a.pdf"] {
        assert_fails("", name, "Access denied\n", "holds only the text \"Access denied\"");
    }
    assert_fails("", "a.parquet", "PAR", "holds only the text");
}

#[test]
fn records_under_a_binary_name_load_with_a_notice() {
    assert_contains(notices(&loaded("", "a.pdf", "{\"error\":\"denied\"}"), "a.pdf"), "named as .pdf but is text");
    for name in ["a.csv.gz", "a.xls"] {
        assert_eq!(notices(&loaded("", name, "id,n\n1,2\n"), name), "[]");
    }
}

#[test]
fn documents_and_pictures_are_not_taken_for_text() {
    assert_fails("", "a.csv", "{\\rtf1\\ansi a}\n", "an RTF document");
    assert_fails("", "a.csv", b"GIF89a\x01\0\x01\0\x80", "a GIF image");
}

#[test]
fn known_format_with_no_reader_fails_by_name_unless_a_type_is_set() {
    let dump = "INSERT INTO t VALUES (1);\nINSERT INTO t VALUES (2);\n";
    assert_fails("", "a.csv", dump, "an SQL dump");
    let keys = "format = { type = 'delimited', delimiter = '|', names = ['line'], header = false }";
    assert_eq!(loaded(keys, "a.sql", dump).sink.rows("t", &["_row"]), ["1", "2"]);
}

#[test]
fn utf8_under_another_encoding_has_a_notice() {
    let keys = "format.encoding = \"windows-1252\"";
    assert_contains(notices(&loaded(keys, "a.csv", "id,n\n1,Zoë\n"), "a.csv"), "looks like UTF-8");
    assert_eq!(notices(&loaded(keys, "a.csv", b"id,n\n1,Zo\xEB\n"), "a.csv"), "[]");
}

#[test]
fn utf16_in_the_other_byte_order_fails() {
    let text: Vec<u8> = "id,n\n1,2\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert_fails("format.encoding = \"utf-16\"", "a.csv", text, "utf-16be");
}

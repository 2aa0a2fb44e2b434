use proptest::prelude::*;
use serde_json::json;

use crate::testing::{Case, seeded};

/// Values with which the formats that cannot be read begin.
const WORDS: &[&str] = &[
    "01",
    "02",
    "260501",
    "ID",
    "P",
    "C",
    "X1",
    "MSH",
    "TABLE",
    "BEGIN",
    "Create table",
    "Set",
    "From",
    "dn",
    "--",
    "-",
    "#",
    ":20:",
    "[a]",
    "é",
    "",
];

#[test]
fn a_forced_type_fails_on_another_format_and_names_its_type() {
    let cases: [(&[u8], &str); 3] = [
        (b"PAR1\x15\x04", "a Parquet file; set format.type = \"parquet\""),
        (b"Obj\x01\x04", "an Avro file; set format.type = \"avro\""),
        (b"%PDF-1.7\n", "a PDF document; set format.type = \"pdf\""),
    ];
    for (bytes, expected) in cases {
        for kind in ["delimited", "excel"] {
            let message = Case::new(bytes).with(json!({"type": kind})).failure();
            assert!(message.contains(expected), "{message}");
        }
    }
    let message = Case::new("<html>\n<p>Not found").with(json!({"type": "delimited"})).failure();
    assert!(message.contains("an HTML page"), "{message}");
}

#[test]
fn what_no_format_reads_fails_with_what_it_looks_like() {
    let noise: Vec<u8> = (1..600u32).map(|n| (n * 167 % 256) as u8).collect();
    let cases: [(&[u8], &str); 4] = [
        (b"7z\xBC\xAF\x27\x1C", "a 7-Zip archive, which cannot be read"),
        (b"<!DOCTYPE html>\n<p>Not found", "an HTML page"),
        (b"a\0,\0b\0\n\0", "format.encoding = \"utf-16le\""),
        (&noise, "binary data"),
    ];
    for (bytes, expected) in cases {
        let message = Case::new(bytes).failure();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn markup_is_not_taken_for_a_table_of_one_column() {
    for (text, kind) in [
        ("<?xml version=\"1.0\"?>\n<a/>", "xml"),
        ("<a>\n<b>1,2</b>\n</a>\n", "xml"),
        ("ISA*00*          *00*", "edi"),
        ("UNB+UNOA:1+", "edi"),
    ] {
        let message = super::refuse_markup(text.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(&format!("format.type = \"{kind}\"")), "{message}");
    }
}

#[test]
fn markup_is_read_as_a_table_when_the_type_says_so() {
    let case = Case::new("<b>a</b>,c\n1,2\n").with(json!({"type": "delimited"}));
    assert_eq!(case.read().names, ["<b>a</b>", "c"]);
}

#[test]
fn nul_padding_is_not_taken_for_binary() {
    assert_eq!(Case::new("a,b\n1,x\0\0\0\0\0\0\0\0\n").read().table(), ["2: 1|x\0\0\0\0\0\0\0\0"]);
}

#[test]
fn known_formats_of_text_are_refused_by_name_whatever_their_extension() {
    let statement = ":20:REF1\r\n:25:DE00/123\r\n:28C:7/1\r\n:60F:C260501EUR10,00\r\n:62F:C260501EUR10,00\r\n";
    let nacha = format!("101 0123456780987654321260501{}A094101{:54}\n5200", "0930", "BANK");
    for (text, what) in [
        ("\nOFXHEADER:100\nDATA:OFXSGML\n\n<OFX>\n", "OFX"),
        ("<OFX><SONRS><CODE>0<SEVERITY>INFO</SONRS></OFX>", "OFX"),
        ("<?xml version=\"1.0\"?>\n<?OFX OFXHEADER=\"200\"?>\n<OFX>\n<CURDEF>EUR</CURDEF>\n</OFX>", "OFX"),
        (statement, "MT940"),
        (&format!("BANKNL2A\n940\n{statement}"), "MT940"),
        (&format!("{{1:F01BANKDEFFAXXX0000000000}}{{2:I940BANKDEFFXXXXN}}{{4:\r\n{statement}-}}"), "MT940"),
        (":20:REF\n:25:123\n:28C:1\n:34F:EUR0,\n:13D:2605011200+0100\n", "MT942"),
        (":20:REF\n:23B:CRED\n:32A:260501EUR5,\n", "a SWIFT MT message"),
        (&nacha, "NACHA"),
        ("01,BANK,FIRM,260501,0800,1,,,2/\n02,FIRM,BANK,1,260430,,USD,/\n03,123,USD/\n", "BAI2"),
        ("!Type:Bank\nD05/01/2026\nT-4.50\n^\n", "QIF"),
        ("!TRNS\tDATE\n!SPL\tDATE\nTRNS\t5/1/26\n", "IIF"),
        ("-- MySQL dump 10.13\n--\n", "SQL"),
        ("--\n-- PostgreSQL database dump\n--\n", "SQL"),
        ("PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\nCOMMIT;\n", "SQL"),
        ("/*\n Source: shop\n*/\nSET NAMES utf8;\nDROP TABLE t;\nCREATE TABLE `a b` (\n id int\n);\n", "SQL"),
        ("insert into s.t (a, b) values (1, 'x');\ninsert into s.t (a, b) values (2, 'y');\n", "SQL"),
        ("USE [shop]\nGO\nINSERT [dbo].[t] ([a]) VALUES (1)\nGO\n", "SQL"),
        ("COPY t (a, b) FROM stdin;\n1\tx\n\\.\n", "SQL"),
        ("MSH|^~\\&|LAB|A|EHR|B|202605010800||ORU^R01|1|P|2.5\rPID|1\r", "HL7"),
        ("BEGIN:VCALENDAR\r\nVERSION:2.0\r\n", "iCalendar"),
        ("\u{feff}BEGIN:VCARD\nFN:Ann\n", "vCard"),
        ("version: 1\n# people\ndn: cn=Ann,dc=example\ncn: Ann\n", "LDIF"),
        ("- id: 1\n  name: Ann\n- id: 2\n  name: Bob\n", "YAML"),
        ("# shop\nitems:\n  bolt: 4\n", "YAML"),
        ("---\nid: 1\n", "YAML"),
        ("[db]\nhost = a\n", "INI"),
        ("From: ann@example.com\nTo: bob@example.com\nSubject: Sales,\n May\n\na,b\n1,2\n", "e-mail"),
        ("From ann Fri May  1 08:00:00 2026\nFrom: ann@example.com\nMessage-ID: <1@example.com>\n\nHello", "e-mail"),
        ("ID;PWXL;N;E\nC;Y1;X1;K1\nE\n", "SYLK"),
        ("TABLE\r\n0,1\r\n\"EXCEL\"\r\nVECTORS\r\n", "DIF"),
        ("% wind\n@RELATION gusts\n\n@ATTRIBUTE speed NUMERIC\n@DATA\n4\n", "ARFF"),
        ("show_2([\n{\"id\": 1}]);", "JSONP"),
        ("8=FIX.4.4\x019=5\x0135=0\x01", "FIX"),
        ("{\\rtf1\\ansi a}", "RTF"),
        (&format!("\x03\x7E\x05\x01{:\0<28}{:\0<11}C{:\0<20}\r", "", "NAME", ""), "dBase"),
    ] {
        for name in ["a", "a.csv", "a.xls", "a.json"] {
            let message = Case::new(text).named(name).failure();
            assert!(message.starts_with("this looks like") && message.contains(what), "{text}: {message}");
        }
    }
}

#[test]
fn tables_that_begin_like_another_format_are_not_refused() {
    for text in [
        "ID;Product\nC;Xylophone\nF;Y1\n",
        "TABLE\n12\n14\n",
        "01,Ann,north,260501,0800,1\n02,Bob,south,260502,0900,2\n03,Cy,east,260503,1000,3\n",
        "Create table,Insert into,Set\nyes,no,1\n",
        "Update date;Use;\n2026-05-01;a;\n",
        "-- sales\nid,query\n1,\"SET a = 1;\nINSERT INTO t VALUES (1);\n\"\n",
        "id,message\n1,\"{4:\n:20:REF\n:25:123\n:60F:C\"\n",
        "From: 2026-05-01\nTo: 2026-05-31\nSubject: sales\n\nid,n\n1,2\n",
        "---\nfields:\n  - name: id\n---\nid,n\n1,2\n",
        "Account: 12\nOwner: Ann\n",
        "[Header]\nversion=2\n[Data]\nid,n\n1,2\n",
        "dn,mail\n\"cn=Ann,dc=example\",a@example.com\n",
        "size(cm),n\n1,2\n",
        "MSH|PID|name\n1|2|Ann\n",
        "!ACCNT\tNAME\nACCNT\tCash\n",
        "<?xml version=\"1.0\"?>\n<feeds><OFX>1</OFX><OFX>2</OFX></feeds>",
        "- 5.00,a\n- 6.00,b\n",
    ] {
        assert_eq!(super::refuse_foreign(text.as_bytes(), "txt"), Ok(()), "{text}");
    }
}

#[test]
fn keys_that_say_how_to_read_a_known_format_are_followed() {
    for keys in [
        json!({"type": "delimited", "header": false}),
        json!({"widths": [6, 5], "header": false}),
        json!({"pattern": "%{WORD:a}:%{WORD:b}"}),
    ] {
        assert_eq!(Case::new("BEGIN:VCARD\nTITLE:CLERK\n").with(keys).read().rows.len(), 2);
    }
    let statement = Case::new("<OFX><STMTTRN><TRNAMT>1.50</TRNAMT></STMTTRN></OFX>");
    assert_eq!(statement.with(json!({"record_path": "/OFX/STMTTRN"})).read().table(), ["1: 1.50"]);
}

#[test]
fn bytes_of_another_encoding_are_not_told_to_try_any_one() {
    let header = Case::new(encoding_rs::GBK.encode("账户,金额\n甲,1\n").0).failure();
    let record = Case::new(encoding_rs::GBK.encode("name,n\na,1\n账户,2\n").0).read().rejects.remove(0).reason;
    for message in [header, record] {
        assert!(message.contains("format.encoding") && !message.contains("1252"), "{message}");
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn no_table_is_taken_for_another_format(
        rows in prop::collection::vec(prop::array::uniform3(prop::sample::select(WORDS)), 2..6),
        delimiter in prop::sample::select(&[",", ";", "\t", "|"][..]),
    ) {
        let text: String = rows.iter().map(|row| row.join(delimiter) + "\n").collect();
        prop_assert_eq!(super::refuse_foreign(text.as_bytes(), "csv"), Ok(()), "{}", text);
    }
}

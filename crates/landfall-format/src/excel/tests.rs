#[path = "../../../../tests/e2e/formats/excel/other_kinds.rs"]
mod other_kinds;
#[path = "../../../../tests/e2e/formats/excel/xlsx.rs"]
pub(crate) mod xlsx;

use std::io::{Cursor, Read};

use landfall_core::{CellKind, Limits, options::ByteSize};
use proptest::{prelude::*, sample::Index};
use serde_json::json;

use self::{
    other_kinds::{ods, xls, xls_record, xlsb},
    xlsx::{dated_workbook, sheet, zipped},
};
use super::address::{Address, Area, COLUMNS_MAX};
use crate::testing::{Case, Outcome, seeded};

fn read(rows: &str) -> Outcome {
    Case::new(sheet(rows)).read()
}

fn value(cell: &str, is_1904: bool) -> String {
    let mut outcome = Case::new(dated_workbook(&[("Data", cell)], is_1904)).with(json!({"header": false})).read();
    outcome.rows.remove(0).cells.remove(0).2
}

#[test]
fn dates_are_those_that_excel_shows() {
    for (cell, is_1904, expected) in [
        ("@1", false, "1900-01-01"),
        ("@59", false, "1900-02-28"),
        ("@60", false, "1900-02-29"),
        ("@61", false, "1900-03-01"),
        ("@60", true, "1904-03-01"),
        ("@2958465", false, "9999-12-31"),
        ("@46085.395833333328", false, "2026-03-04T09:30:00"),
        ("@46085.999999999", false, "2026-03-05"),
        ("@44623.00000144", true, "2026-03-04T00:00:00.124"),
        ("@0.75", true, "18:00:00"),
        ("~1.5", false, "36:00:00"),
        ("~-0.0625", true, "-01:30:00"),
    ] {
        assert_eq!(value(cell, is_1904), expected);
    }
}

#[test]
fn date_outside_the_calendar_stays_a_number_with_a_notice() {
    let outcome = read("n\n@-1\n@20260304\n@1e300");
    assert_eq!(outcome.table(), ["2: -1", "3: 20260304", "4: 1e300"]);
    assert!(outcome.has_notice("A2 is formatted as a date") && outcome.has_notice("There are 3 such cells"));
}

#[test]
fn numbers_have_their_shortest_exact_digits() {
    for (cell, expected) in
        [("1.1000000000000001", "1.1"), ("1E+15", "1000000000000000"), ("-0", "0"), ("2E-7", "2e-7")]
    {
        assert_eq!(value(cell, false), expected);
    }
}

#[test]
fn numbers_that_a_double_would_alter_keep_their_digits() {
    for (written, expected) in [
        ("9400111899223197", "9400111899223197"),
        ("-123456789012345679", "-123456789012345679"),
        ("100000000000000000", "100000000000000000"),
        ("9007199254740993.0", "9007199254740993"),
        ("9.400111899223197E15", "9400111899223197"),
        ("99999999999999.99", "99999999999999.99"),
        ("12345678901.200001", "12345678901.2"),
        ("0.33333333333333333333333333", "0.3333333333333333"),
    ] {
        let in_xlsx =
            sheet(&format!("n|code\n<row><c t='n'><v>{written}</v></c><c t='str'><v>{written}</v></c></row>"));
        let cells = Case::new(in_xlsx).read().rows.remove(0).cells;
        assert_eq!(cells[1], ("n".to_owned(), CellKind::Number, expected.to_owned()));
        assert_eq!(cells[0], ("code".to_owned(), CellKind::String, written.to_owned()));
        let cell = format!(r#"<t:table-cell office:value-type="float" office:value="{written}"/>"#);
        let in_ods =
            Case::new(ods(&format!("<t:table-row>{cell}{cell}</t:table-row>"), "")).read().rows.remove(1).cells;
        assert_eq!((in_ods[0].1, in_ods[0].2.as_str()), (CellKind::Number, expected));
    }
}

#[test]
fn built_in_dates_and_times_of_every_locale_are_known() {
    let last = |file| Case::new(file).with(json!({"header": false})).read().rows.pop().unwrap().cells.pop().unwrap().2;
    for format in (27..=36).chain(50..=58).chain(71..=81) {
        let expected = if format == 79 { "1070952:00:00" } else { "2026-03-04" };
        let in_xlsx = edited(dated_workbook(&[("Data", "@44623")], true), |_, bytes| {
            *bytes = String::from_utf8_lossy(bytes).replace("\"22\"", &format!("\"{format}\"")).into_bytes();
        });
        let restyle = |bytes: &mut Vec<u8>| {
            let style = bytes.windows(4).rposition(|record| record == [0, 0, 14, 0]);
            style.into_iter().for_each(|at| bytes[at + 2] = format);
        };
        let mut in_xls = xls(&[], &[]);
        restyle(&mut in_xls);
        let in_xlsb = edited(xlsb(), |_, bytes| restyle(bytes));
        assert_eq!([in_xlsx, in_xls, in_xlsb].map(last), [expected; 3], "{format}");
    }
}

#[test]
fn titles_and_notes_above_the_table_are_left_out() {
    for (above, skipped) in
        [("Sales\n", 1), ("|||Sales\n\n", 1), ("Sales\n\n|Shop|north\n|Day|@46085\n\n", 3), ("\n \n", 0)]
    {
        for (table, last) in [("|a|b|c|d\n|1|2|3|4", "1|2|3|4"), ("|a|b|c|d\n|w|x|y|z", "w|x|y|z")] {
            let outcome = read(&format!("{above}{table}"));
            assert_eq!((outcome.names.join(""), outcome.skipped), ("abcd".to_owned(), skipped), "{above}{table}");
            assert_eq!(outcome.table(), [format!("{}: {last}", above.lines().count() + 2)]);
            assert_eq!(outcome.has_notice("like a title"), skipped > 0);
        }
    }
}

#[test]
fn dates_above_numbers_are_headings() {
    assert_eq!(read("Region|@46023|@46054\nnorth|1|2").names, ["Region", "2026-01-01", "2026-02-01"]);
    assert_eq!(read("north|@46023|1\nsouth|@46054|2").rows.len(), 2);
}

#[test]
fn groups_above_the_names_are_part_of_each_name() {
    for (rows, names) in [
        ("Report\n\n|Sales||Cost\nid|Q1|Q2|Q1|Q2\n1|2|3|4|5", "id,Sales Q1,Sales Q2,Cost Q1,Cost Q2"),
        ("id|Sales||note\n|Q1|Q2\n1|2|3|x", "id,Sales Q1,Sales Q2,note"),
        ("|Sales\nid|Q1|Q2|note\n1|2|3|x\nmerge B1:C1", "id,Sales Q1,Sales Q2,note"),
        ("Sales\nid|Q1|Q2\n1|2|3\nmerge A1:C1", "id,Q1,Q2"),
        ("Shop|north\na|b|c\n1|2|3", "a,b,c"),
    ] {
        let outcome = read(rows);
        assert_eq!((outcome.names.join(",").as_str(), outcome.rows.len()), (names, 1));
    }
}

#[test]
fn gap_within_a_table_does_not_make_its_top_a_title() {
    let outcome = read("name|town\nAnn|Ely\n\nBob|Rye|moved\nCy|Wem");
    assert_eq!((outcome.names.join(" ").as_str(), outcome.rows.len()), ("name town column_3", 3));
}

#[test]
fn columns_without_a_heading_are_named_by_their_place() {
    assert_eq!(read("|1||2\n|3||4").names, ["column_2", "column_4"]);
    assert_eq!(Case::new(sheet("|1||2\n|3||4")).with(json!({"ranges": "C:D"})).read().names, ["column_1", "column_2"]);
    assert_eq!(read(&format!("a\n{}1|late", "1\n".repeat(200))).names, ["a", "column_2"]);
}

#[test]
fn names_begin_at_column_a_if_the_values_allow() {
    let named = |rows| Case::new(sheet(rows)).with(json!({"names": ["a", "b"]})).read();
    let filled = |outcome: &Outcome| outcome.rows[0].cells.iter().map(|cell| cell.0.clone()).collect::<String>();
    let doubtful = named("|1");
    let shifted = named("||1|2");
    assert_eq!((filled(&doubtful), filled(&shifted)), ("b".to_owned(), "ab".to_owned()));
    assert!(doubtful.has_notice("column of A1") && !shifted.has_notice("format.ranges"));
}

#[test]
fn metadata_cell_without_a_value_gives_a_notice() {
    let outcome = Case::new(sheet("a\n1")).with(json!({"metadata_cells": "E1:F1"})).read();
    assert_eq!(outcome.names, ["a", "F1"]);
    assert!(outcome.has_notice("E1 of Data has no value") && outcome.has_notice("the column F1 is null"));
}

#[test]
fn cells_that_would_overwrite_each_other_fail_the_file() {
    let cell = |at: &str| format!(r#"<c r="{at}"><v>1</v></c>"#);
    let failure = |first, second| Case::new(sheet(&format!("<row>{}{}</row>", cell(first), cell(second)))).failure();
    assert!(
        failure("B2", "B2").contains("sheet Data: the workbook is damaged or cut short (it has the cell B2 twice)")
    );
    assert!(failure("A2", "A1").contains("A1 is out of place"));
    assert_eq!(read(&format!("a|b\n<row>{}{}</row>", cell("B2"), cell("A2"))).table(), ["2: 1|1"]);
}

#[test]
fn huge_value_is_refused_before_it_is_parsed() {
    let limits = Limits { record_size: ByteSize::mib(1), ..Limits::default() };
    let message = Case::new(sheet(&"x".repeat(5 << 18))).limited(limits).failure();
    assert!(message.starts_with("a value in the workbook is over 1 MiB"), "{message}");
}

#[test]
fn workbook_that_would_not_fit_in_memory_names_the_key() {
    let with_before = |file, end: &str, more: String| {
        edited(file, |_, bytes| {
            *bytes = String::from_utf8_lossy(bytes).replace(end, &(more.clone() + end)).into_bytes()
        })
    };
    let diagonal: Vec<u8> = (3..203).flat_map(|at| xls_record(0x027E, &[at, 0, at, 0, 1, 0, 6, 0, 0, 0])).collect();
    let mut xlsb_strings = zip::ZipWriter::new_append(Cursor::new(xlsb())).unwrap();
    xlsb_strings.start_file("xl/sharedStrings.bin", zip::write::SimpleFileOptions::default()).unwrap();
    let table = [&b"\x9F\x01\x08\0\0\0\0\0\x80\0\0"[..], &b"\x13\x05\0\0\0\0\0".repeat(0x8000)].concat();
    std::io::Write::write_all(&mut xlsb_strings, &table).unwrap();
    // A record of 2 MiB is put first in the member that has cells.
    let xlsb_record = edited(xlsb(), |_, bytes| {
        if memchr::memmem::find(bytes, b"\x91\x01\0").is_some() {
            bytes.splice(..0, [&b"\x25\xFF\xFF\x7F"[..], &vec![0; (1 << 21) - 1]].concat());
        }
    });
    let long = "x".repeat(400_000);
    let spaces =
        r#"<t:table-cell office:value-type="string"><text:p>a<text:s text:c="400000"/></text:p></t:table-cell>"#;
    let spreadsheet = r#"<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"><Worksheet><Table>"#;
    let cell = format!(r#"<Row><Cell><Data Type="String">{long}</Data></Cell></Row>"#);
    let files = [
        with_before(sheet("a\n1"), "</sst>", format!("<si><t>{long}</t></si>").repeat(3)),
        with_before(sheet("a\n1"), "</sst>", "<si/>".repeat(30_000)),
        with_before(sheet("a\n1"), "</cellXfs>", "<xf/>".repeat(10_000)),
        xlsb_strings.finish().unwrap().into_inner(),
        xlsb_record,
        xls(&diagonal, &[]),
        ods(&format!("<t:table-row>{spaces}</t:table-row>"), ""),
        format!("{spreadsheet}{cell}</Table></Worksheet></Workbook>").into_bytes(),
        format!("<table><tr><th>a<th>b<tr><td>1<td>{long}</table>").into_bytes(),
    ];
    for (index, file) in files.into_iter().enumerate() {
        let case = Case::new(file).named("a.xls").with(json!({"type": "excel"}));
        assert_eq!(case.try_parts().err(), None, "{index}");
        let message = case.within_memory(ByteSize::mib(1)).try_parts().err().map(|error| error.to_string());
        assert!(message.is_some_and(|message| message.ends_with("raise runtime.memory")), "{index}");
    }
}

#[test]
fn repeated_cells_of_ods_take_no_memory() {
    let cells = r#"<t:table-cell office:value="1" t:number-columns-repeated="2"/>"#;
    let file = ods(&format!(r#"<t:table-row t:number-rows-repeated="8000">{cells}</t:table-row>"#), "");
    let table = Case::new(file).within_memory(ByteSize(256 << 10)).read().table();
    assert_eq!((table.len(), table[8000].as_str()), (8001, "8003: 1|1"));
}

#[test]
fn each_kind_of_value_in_ods_is_read() {
    let comment = "<office:annotation><text:p>no</text:p></office:annotation>";
    let rich =
        r#"<text:p>a<text:s text:c="2"/><text:span>&amp;</text:span><text:tab/></text:p><text:p/><text:p>b</text:p>"#;
    for (attributes, inner, expected) in [
        (r#"office:value-type="string""#, format!("{comment}{rich}"), Some("a  &\t\n\nb")),
        (r#"office:value-type="string" office:string-value="&lt;""#, "<text:p>no</text:p>".into(), Some("<")),
        (r#"office:value-type="percentage" office:value="0.250""#, "<text:p>25%</text:p>".into(), Some("0.25")),
        (r#"office:boolean-value="true""#, String::new(), Some("true")),
        (r#"office:date-value="2026-03-04T00:00:00""#, String::new(), Some("2026-03-04")),
        (r#"office:value-type="string" calcext:value-type="error""#, "<text:p>#N/A</text:p>".into(), None),
    ] {
        let row = format!(r#"<t:table-cell office:value="1"/><t:table-cell {attributes}>{inner}</t:table-cell>"#);
        let last = Case::new(ods(&format!("<t:table-row>{row}</t:table-row>"), "")).read().rows.pop().unwrap();
        assert_eq!(last.cells.iter().find(|cell| cell.0 == "day").map(|cell| cell.2.as_str()), expected);
    }
}

#[test]
fn sheets_of_ods_are_read_apart_unless_hidden() {
    let style = r#"<style:style style:name="off"><style:table-properties table:display="false"/></style:style>"#;
    let table = |attributes: &str, value: u8| {
        let row = format!(r#"<table:table-row><table:table-cell office:value="{value}"/></table:table-row>"#);
        format!("<table:table {attributes}>{row}</table:table>")
    };
    let tables = [r#"table:name="A""#, r#"table:name="B" table:style-name="off""#, "", r#"table:name="C""#];
    let content: String = (1..).zip(tables).map(|(value, attributes)| table(attributes, value)).collect();
    let file = edited(ods("", ""), |index, bytes| {
        if index == 2 {
            *bytes = format!("{style}{content}").into_bytes();
        }
    });
    let parts = Case::new(file).with(json!({"header": false})).try_parts().unwrap();
    assert_eq!(Vec::from_iter(parts.iter().map(Outcome::table)), [["1: 1"], ["1: 4"]]);
}

#[test]
fn malformed_areas_are_refused() {
    for text in ["A1", "A0:B1", "B1:A2", "A2:B1", "A1:5", ":", "A1:XFE1", "A1:B2:C3", "é:B"] {
        assert_eq!(Area::parse(text), None, "{text}");
    }
}

fn any_cell() -> impl Strategy<Value = Option<(CellKind, String)>> {
    let number = proptest::num::f64::NORMAL.prop_map(|number| (CellKind::Number, format!("{number:e}")));
    proptest::option::of(prop_oneof![number, "[0-9a-zé,][0-9a-z ]{0,5}".prop_map(|text| (CellKind::String, text))])
}

/// Overwrites some bytes. In a ZIP they are those of one member, so that no checksum stops the parser short.
fn mutated(mut file: Vec<u8>, member: Index, edits: &[(Index, u8)]) -> Vec<u8> {
    let edit = |bytes: &mut [u8]| edits.iter().for_each(|(at, byte)| *at.get_mut(bytes) = *byte);
    let Ok(archive) = zip::ZipArchive::new(Cursor::new(file.clone())) else {
        edit(&mut file[..1750]);
        return file;
    };
    let chosen = member.index(archive.len());
    edited(file, |index, bytes| {
        if index == chosen {
            edit(bytes);
        }
    })
}

/// A ZIP in which `edit` has had each member, with its index.
fn edited(file: Vec<u8>, edit: impl Fn(usize, &mut Vec<u8>)) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(Cursor::new(file)).unwrap();
    zipped((0..archive.len()).map(|index| {
        let mut member = archive.by_index(index).unwrap();
        let mut bytes = Vec::new();
        member.read_to_end(&mut bytes).unwrap();
        edit(index, &mut bytes);
        (String::from_utf8_lossy(member.name_raw()).into_owned(), bytes)
    }))
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn mutated_workbooks_never_panic(member: Index, edits in prop::collection::vec(any::<(Index, u8)>(), 1..4)) {
        for file in [sheet("T\na|b\n@1|=2\n#REF!|TRUE\nmerge A1:B1"), xls(&[], &[]), xlsb(), ods("", "")] {
            let case = Case::new(mutated(file, member, &edits)).with(json!({"type": "excel", "skip_merged": true}));
            let message = case.try_parts().err().map(|error| error.to_string()).unwrap_or_default();
            prop_assert!(!message.contains("gave up"), "{}", message);
        }
    }

    #[test]
    fn addresses_read_back(row in 0..1u32 << 20, column in 0..COLUMNS_MAX) {
        let at = Address { row, column };
        prop_assert_eq!(Address::parse(&at.to_string()), Some(at));
        prop_assert_eq!(Area::parse(&format!("A1:{at}")).map(|area| area.to_string()), Some(format!("A1:{at}")));
    }

    #[test]
    fn every_value_arrives_in_its_row_and_column(grid in prop::collection::vec(prop::collection::vec(any_cell(), 1..6), 0..8)) {
        let spell = |cell: &Option<(CellKind, String)>| match cell {
            Some((CellKind::String, text)) => format!("'{text}"),
            other => other.clone().map(|(_, number)| number).unwrap_or_default(),
        };
        let text: String = grid.iter().map(|row| row.iter().map(spell).collect::<Vec<_>>().join("|") + "\n").collect();
        let mut found = vec![vec![None; 5]; grid.len()];
        for row in Case::new(sheet(&text)).with(json!({"header": false, "skip_tail": 0})).read().rows {
            for (name, kind, text) in row.cells {
                let text = if kind == CellKind::Number { format!("{:e}", text.parse::<f64>().unwrap()) } else { text };
                found[row.number as usize - 1][name["column_".len()..].parse::<usize>().unwrap() - 1] = Some((kind, text));
            }
        }
        for (mut written, found) in grid.into_iter().zip(found) {
            written.resize(5, None);
            prop_assert_eq!(written, found);
        }
    }
}

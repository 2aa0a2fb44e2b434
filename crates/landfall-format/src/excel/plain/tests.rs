//! The plain reader, against calamine.

use proptest::{collection::vec, prelude::*, sample::select};

use crate::{
    excel::tests::xlsx::{dated_workbook, workbook},
    testing::{Case, Outcome, seeded},
};

/// A row of this much white space makes a workbook large enough for the plain reader.
fn padding() -> String {
    format!("<row>{}</row>", " ".repeat(4_000)).repeat(66)
}

fn read(rows: &str, is_1904: bool) -> Result<Outcome, String> {
    let book = dated_workbook(&[("Data", rows)], is_1904);
    Case::new(book)
        .with(serde_json::json!({"header": false}))
        .try_read()
        .map_err(|error| error.to_string().replace("sheet Data: ", ""))
}

const CELLS: &[&str] = &[
    "",
    "text",
    "' padded ",
    "a &amp; b &#10;c",
    "a_x000D_b",
    "snake_case",
    "</t><r><t>rich</t></r><t>x",
    "é",
    "TRUE",
    "#N/A",
    "#ODD",
    "0",
    "-0",
    "7",
    "-12.5",
    "0.0001",
    "0.00001",
    "0.000001",
    "1.50",
    "007",
    "1E+15",
    "2E-7",
    "1.1000000000000001",
    "123456789012345",
    "12345678901234567890",
    "1234567890123.4567",
    "@46085.395833333328",
    "@60",
    "@-1",
    "~1.5",
    "=",
    "=3",
];
const MARKUP: &[&str] = &[
    r#"<c r="C40" s="3"><v>42</v></c>"#,
    r#"<c t="n" s="4"><v>123456789</v></c>"#,
    r#"<c s="5"><v>2.5</v></c>"#,
    r#"<c s="9000"><v>2.5</v></c>"#,
    r#"<c t="inlineStr"><is><t>a &lt; b</t></is></c>"#,
    r#"<c t="inlineStr"><is><t> trimmed </t></is></c>"#,
    r#"<c t="str"><f t="shared" si="0"/><v>x</v></c>"#,
    r#"<c t="str"><f>A1</f><v></v></c>"#,
    r#"<c t="str"><f>A1</f></c>"#,
    r#"<c t="d"><v>2026-03-04T00:00:00</v></c>"#,
    r#"<c cm="1" t="b"><v>0</v></c>"#,
    r#"<c t='b'><v>0</v></c>"#,
    r#"<c t="s"><v>999</v></c>"#,
    "<c><v/></c> ",
    "<c><v> 5 </v></c>",
    "<!-- <c><v>1</v></c> -->",
];

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_large_workbook_reads_as_calamine_reads_a_small_one(
        rows in vec(vec(select(CELLS), 4), 1..8),
        last in vec(select(MARKUP), 0..4),
        is_1904: bool,
    ) {
        let rows: Vec<_> = rows.iter().map(|row| row.join("|")).collect();
        let rows = format!("{}\n<row r=\"40\" spans=\"1:4\">{}</row>\n1|2|3|4\n", rows.join("\n"), last.concat());
        let tables = [rows.clone(), rows + &padding()].map(|rows| read(&rows, is_1904).map(|it| (it.rows, it.notices)));
        prop_assert_eq!(&tables[0], &tables[1]);
    }
}

#[test]
fn a_large_workbook_of_usual_cells_is_plain_to_its_end() {
    use super::{Book, Reach};
    use crate::{excel::refusal::Allowance, spool::Spool};

    let rows =
        format!("{}\n<row>{}</row>", CELLS.join("|").replace("#ODD", ""), [0, 1, 4, 6].map(|at| MARKUP[at]).concat());
    let folder = std::env::temp_dir();
    let mut spool = Spool::new(&folder);
    std::io::Write::write_all(&mut spool, &workbook(&[("Other", "x"), ("Data", &rows)])).unwrap();
    let mut archive = zip::ZipArchive::new(std::io::BufReader::new(spool)).unwrap();
    let limits = landfall_core::Limits::default();
    let budget = crate::MemoryBudget::new(landfall_core::options::ByteSize::mib(512));
    let allowance = Allowance::new(0, &limits, crate::memory_budget::Share::new(&budget, Default::default()));
    let mut book = Book::open(&mut archive, &allowance, &limits, &folder).unwrap();
    let mut count = 0;
    let reach = book.cells(&mut archive, "Data", &limits, |_, _| {
        count += 1;
        Ok(true)
    });
    assert!(matches!(reach, Ok(Reach::Done)));
    assert_eq!(count, CELLS.len() + 2);
}

#[test]
fn damage_to_any_sheet_of_a_large_workbook_fails_it() {
    for value in ["1234", "5678"] {
        let mut book = workbook(&[("Data", &format!("n\n1234\n{}", padding())), ("Other", "n\n5678")]);
        let at = memchr::memmem::find(&book, value.as_bytes()).unwrap();
        book[at] = b'9';
        let error = Case::new(book).with(serde_json::json!({"sheets": "Data"})).try_read().unwrap_err();
        assert!(error.to_string().contains("damaged"), "{error}");
    }
}

use landfall_core::{CellKind, LeftOutAs};
use proptest::{prelude::*, sample::Index};
use serde_json::json;

use crate::testing::{Case, Outcome, seeded};

const STOCK: &str = "<table><tr><th>item</th><th>count</th></tr><tr><td>bolt</td><td>40</td></tr></table>";
const OFFICE: &str = r#"<html xmlns:x="urn:schemas-microsoft-com:office:excel">"#;

fn xls(text: impl AsRef<[u8]>) -> Case {
    Case::new(text).named("a.xls")
}

/// Each row as `ROW: name=value name=value`, in the order of the names.
fn records(outcome: &Outcome) -> Vec<String> {
    let record = |row: &crate::testing::Row| {
        let cell =
            |name: &String| row.cells.iter().find(|cell| cell.0 == *name).map(|cell| format!(" {name}={}", cell.2));
        format!("{}:{}", row.number, outcome.names.iter().filter_map(cell).collect::<String>())
    };
    outcome.rows.iter().map(record).collect()
}

fn sheets(case: &Case) -> Vec<String> {
    let sheet = |part: &Outcome| format!("{} {}", part.part.name.as_ref().unwrap(), records(part).join(", "));
    case.try_parts().unwrap().iter().map(sheet).collect()
}

fn only_cell(file: String) -> Option<(CellKind, String)> {
    let mut outcome = xls(file).with(json!({"header": false, "skip_tail": 0})).read();
    outcome.rows.pop().and_then(|mut row| row.cells.pop()).map(|(_, kind, text)| (kind, text))
}

fn spreadsheet(content: &str) -> String {
    let namespace = "urn:schemas-microsoft-com:office:spreadsheet";
    format!(
        "<?xml version=\"1.0\"?>\n<?mso-application progid=\"Excel.Sheet\"?>\n\
         <Workbook xmlns=\"{namespace}\" xmlns:ss=\"{namespace}\">{content}</Workbook>"
    )
}

/// Each of `cells` is `ATTRIBUTES|TYPE|TEXT`.
fn row(attributes: &str, cells: &[&str]) -> String {
    let cell = |cell: &&str| {
        let [attributes, kind, text] = cell.split('|').collect::<Vec<_>>()[..] else { panic!("{cell}") };
        format!(r#"<Cell {attributes}><Data ss:Type="{kind}">{text}</Data></Cell>"#)
    };
    format!("<Row {attributes}>{}</Row>", cells.iter().map(cell).collect::<String>())
}

fn workbook() -> String {
    let note = r#"<Row><Cell><Comment><Data>Ask Ann</Data></Comment><Data ss:Type="String">pin</Data></Cell></Row>"#;
    let rows = [
        row("", &["ss:MergeAcross='2'|String|Stock"]),
        row("ss:Index='3'", &["|String|item", "|String|held", "|String|free"]),
        row("", &["ss:MergeAcross='1'|String|bolt", "|Number|40"]),
        note.to_owned(),
        row("", &["|String|nut", "ss:Index='3'|Number|12"]),
    ];
    let hidden = "<WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions>";
    let keys = [row("", &["|String|key"]), row("", &["|Number|1"])].concat();
    spreadsheet(&format!(
        "<Worksheet ss:Name='A &amp; B'><Table>{}</Table></Worksheet>\
         <Worksheet ss:Name='Keys'><Table>{keys}</Table>{hidden}</Worksheet>",
        rows.concat()
    ))
}

fn archive() -> String {
    let sheet = |name: &str, file: &str| {
        format!(
            "<x:ExcelWorksheet><x:Name>{name}</x:Name><x:WorksheetSource HRef=3D\"a_files/{file}\"/></x:ExcelWorksheet>"
        )
    };
    let part = |file: &str, kind: &str, encoding: &str, body: &str| {
        format!(
            "--next\r\nContent-Location: file:///C:/1/{file}\r\nContent-Transfer-Encoding: {encoding}\r\n\
             Content-Type: text/{kind}\r\n\r\n{body}\r\n\r\n"
        )
    };
    let list = format!(
        "<!--[if gte mso 9]><xml>{}{}</xml><![endif]--><frameset>",
        sheet("May", "1.htm"),
        sheet("June", "2.htm")
    );
    let may = "<meta charset=3Dwindows-1252><table><tr><td>code<td>name<tr><td class=3Dxl65>12<td>Zo=\r\n=EB</table>";
    let june = base64::Engine::encode(
        &base64::prelude::BASE64_STANDARD,
        "<table><tr><td>code<td>name<tr><td>3<td>Zoë</table>",
    );
    [
        "MIME-Version: 1.0\r\nX-Document-Type: Workbook\r\n\
         Content-Type: multipart/related;\r\n boundary=\"next\"\r\n\r\n"
            .to_owned(),
        part("a.htm", "html", "quoted-printable", &list),
        part("a_files/tabstrip.htm", "html", "7bit", STOCK),
        part("a_files/2.htm", "html; charset=utf-8", "base64", &june),
        part("a_files/1.htm", "html; charset=\"us-ascii\"", "quoted-printable", may),
        part("a_files/style.css", "css", "7bit", ".xl65\r\n\t{mso-number-format:0000;}"),
        "--next--\r\n".to_owned(),
    ]
    .concat()
}

#[test]
fn html_table_is_a_sheet_under_any_name() {
    for name in ["a.xls", "a.html", "a", "a.csv"] {
        for page in
            [STOCK.to_owned(), format!("\u{feff}<div>\n{STOCK}</div>"), format!("<!DOCTYPE html><html><body>{STOCK}")]
        {
            assert_eq!(sheets(&Case::new(page).named(name)), ["Sheet1 2: item=bolt count=40"], "{name}");
        }
    }
}

#[test]
fn cells_of_html_hold_what_excel_would_show() {
    use CellKind::{Boolean, Number, String, Untyped};
    let styles = "<style><!--\n.code\n{color:red; mso-number-format:\"\\@\";}\n\
                  td.day, .on {mso-number-format:'dd\\/mm\\/yyyy'}--></style>";
    for (cell, kind, text) in [
        ("<td>\n 1,200.50&nbsp;", Untyped, "1,200.50"),
        ("<td>A &amp; <b>B</b>&#233;\n &euro;<br> next<p>last</p>", Untyped, "A & Bé €\nnext\nlast"),
        ("<td>a<script>x('<td>')</script><!-- b -->c", Untyped, "ac"),
        ("<td><table><tr><td>a</table>", Untyped, "a"),
        ("<td class='wide code'>12", String, "12"),
        ("<td style='mso-number-format:\\@;color:red'>12", String, "12"),
        ("<td x:str=\"'007\">007", String, "007"),
        ("<td>=\"007\"", String, "007"),
        ("<td style='mso-number-format:\"00000\"' x:num>501", String, "00501"),
        ("<td x:num='0.125'>13%", Number, "0.125"),
        ("<td x:num=9400111899223197>9.4E+15", Number, "9400111899223197"),
        ("<td class=day x:num=46085>04/03/26", String, "2026-03-04"),
        ("<td sdval=46085.5 sdnum='1033;0;MM/DD/YY HH:MM'>x", String, "2026-03-04T12:00:00"),
        ("<td class=unknown x:num=46085>04.03.2026", Untyped, "04.03.2026"),
        ("<td x:num=1234567.5>1.234.568", Number, "1234567.5"),
        ("<td x:bool=TRUE>WAHR", Boolean, "true"),
    ] {
        assert_eq!(
            only_cell(format!("{OFFICE}{styles}<table><tr>{cell}</table>")),
            Some((kind, text.to_owned())),
            "{cell}"
        );
    }
    assert_eq!(only_cell(format!("{OFFICE}<table><tr><td>&nbsp;</table>")), None);
}

#[test]
fn spans_keep_each_value_in_its_column() {
    let page = "<TABLE><TR><TH ROWSPAN=2>shop<TH COLSPAN=2>Sales<TR><TH>Q1<TH>Q2\
                <TR><TD ROWSPAN=2>north<TD>1<TD>2<TR><TD>3<TD>4<TR><TD COLSPAN=2>south<TD>5";
    let expected = ["3: shop=north Sales Q1=1 Sales Q2=2", "4: Sales Q1=3 Sales Q2=4", "5: shop=south Sales Q2=5"];
    assert_eq!(records(&xls(page).read()), expected);
    let keys = json!({"ranges": "B4:C5", "header": false});
    assert_eq!(records(&xls(page).with(keys).read()), ["4: column_1=3 column_2=4", "5: column_2=5"]);
}

#[test]
fn foot_that_is_written_above_the_body_is_read_below_it() {
    let page = "<table><thead><tr><td>item<td>n<tfoot><tr><td>last<td>9<tbody><tr><td>a<td>1<tr><td>b<td>2</table>";
    assert_eq!(records(&xls(page).read()), ["2: item=a n=1", "3: item=b n=2", "4: item=last n=9"]);
}

#[test]
fn text_and_frames_around_a_table_are_left_out() {
    let page = format!("<html><title>Errors</title><h1>Stock</h1><table><tr><td>North<tr><td>{STOCK}</table><p>End");
    let outcome = xls(page).read();
    assert_eq!(records(&outcome), ["2: item=bolt count=40"]);
    let left_out: Vec<_> = outcome.left_out.iter().map(|line| (line.reason, line.text.as_str())).collect();
    assert_eq!(left_out, [(LeftOutAs::Title, "Stock"), (LeftOutAs::Title, "North"), (LeftOutAs::Note, "End")]);
    assert_eq!(outcome.skipped, 3);
}

#[test]
fn only_a_table_with_another_header_begins_a_sheet() {
    let staff = "<table><tr><th>name<th>town<tr><td>Ann<td>Ely</table>";
    let expected = ["Sheet1 2: item=bolt count=40, 4: item=bolt count=40", "Sheet2 2: name=Ann town=Ely"];
    assert_eq!(sheets(&xls([STOCK, STOCK, staff].concat())), expected);
    let apart = "<table><tr><th>item<th>count</table><table><tr><td>bolt<td>40</table>";
    assert_eq!(sheets(&xls(apart)), ["Sheet1 2: item=bolt count=40"]);
    let titled = "<table><tr><td>Account:<td>12</table><table><tr><th>a<th>b<th>c<tr><td>1<td>2<td>3</table>";
    assert_eq!(sheets(&xls(titled)), ["Sheet1 4: a=1 b=2 c=3"]);
}

#[test]
fn sheets_of_html_have_the_names_that_it_lists() {
    let list =
        ["May", "June"].map(|name| format!("<x:ExcelWorksheet><x:Name>{name}</x:Name></x:ExcelWorksheet>")).concat();
    for head in [format!("<xml>{list}</xml>"), format!("<!--[if gte mso 9]><xml>{list}</xml><![endif]-->")] {
        let case =
            xls(format!("{OFFICE}{head}{STOCK}{}", STOCK.replace("bolt", "nut"))).with(json!({"sheets": "june"}));
        assert_eq!(sheets(&case), ["June 2: item=nut count=40"]);
    }
}

#[test]
fn encoding_is_marked_given_or_declared_and_never_guessed() {
    let page = STOCK.replace("bolt", "螺栓");
    let gbk = |text: &str| encoding_rs::GBK.encode(text).0.into_owned();
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let declared = format!("<meta http-equiv=Content-Type content='text/html; charset=gb2312'>{page}");
    for case in [
        xls(gbk(&declared)),
        xls(gbk(&page)).with(json!({"type": "excel", "encoding": "gbk"})),
        xls(&declared).with(json!({"encoding": "utf-8"})),
        xls(wide(&format!("\u{feff}{declared}"))),
        xls(wide(&page)),
    ] {
        assert_eq!(records(&case.read()), ["2: item=螺栓 count=40"]);
    }
    let book = workbook().replace("bolt", "螺栓");
    for file in [gbk(&book.replace("\"1.0\"", "\"1.0\" encoding=\"GBK\"")), wide(&format!("\u{feff}{book}"))] {
        assert_eq!(records(&xls(file).read())[0], "4: item=螺栓 free=40");
    }
    for file in [gbk(&page), gbk(&book)] {
        assert!(xls(file).failure().contains("set format.encoding"));
    }
}

#[test]
fn page_that_a_server_sent_in_place_of_the_file_fails() {
    let details = "<table><tr><th>Module<td>Web Core<tr><th>Handler<td>Static<tr><th>Code<td>0x80070002</table>";
    for page in [
        "<html><body><h1>Oh no</h1></body></html>",
        "<html><table><tr><td><img src=a.png><td>Access denied</table>",
        "<table><tr><td>Error<td>Not allowed<tr><td>Reference<td>12</table>",
        "<html><h1>Bank</h1><table><tr><td>We are closed<tr><td>Come back on Monday</table>",
        "<html><table><tr><td><a href='/'>Home</a><td><a href=h>Help</a><tr><td>Acme<td>Goodbye</table><p>Acme Ltd",
        "<html><form><table><tr><td>User<td><input name=u><tr><td>Password<td><input type=PASSWORD></table>",
        "<html><form><table><tr><td>Name<td>:<td><input name=u><tr><td>Code<td>:<td><input name=c></table>",
        &format!("<!DOCTYPE html><title>Detailed Error - 404.0 - Not Found</title>{details}"),
        "<html><table><tr><td>Acme<td>Portal<td>Help<tr><td>Menu<td>Your session has expired<td>2026 Acme Ltd</table>",
        "<html><table><tr><td>Acme<td>Portal<tr><td>Menu<td><h2>Sorry</h2>Back soon<tr><td>2026 Acme Ltd<td>Terms</table>",
        &format!("<html><title>Sign in</title>{STOCK}"),
        &format!("<html><h1>Your session has expired</h1>{STOCK}"),
        &format!("{OFFICE}<frameset><frame src=sheet001.htm></frameset>"),
    ] {
        for case in [xls(page), Case::new(page).named("a.csv"), xls(page).with(json!({"type": "excel"}))] {
            let message = case.try_parts().map(|_| page).unwrap_err().to_string();
            assert!(message.contains("an HTML page"), "{page}: {message}");
        }
    }
}

#[test]
fn exports_about_errors_and_exports_of_nothing_are_read() {
    let errors = "<h1>Login error report</h1><table><tr><th>user<th>result<tr><td>ann<td>Access denied</table>";
    assert_eq!(records(&xls(errors).read()), ["2: user=ann result=Access denied"]);
    assert_eq!(xls("<h1>Stock</h1><table><tr><th>item<th>count</table>").read().names, ["item", "count"]);
    assert_eq!(records(&xls("<title>Ids</title><table><tr><th>id<tr><td>1</table>").read()), ["2: id=1"]);
    assert_eq!(xls("<div><table></table></div>").read().rows.len(), 0);
}

#[test]
fn doubtful_page_is_read_only_if_the_type_is_set() {
    let page = "<table><tr><td>name<td>town<td>page<tr><td>Ann<td>Ely<td><a href=ann>Hers</a></table>";
    assert!(xls(page).failure().contains("an HTML page with a table; set format.type = \"excel\""));
    assert_eq!(records(&xls(page).with(json!({"type": "excel"})).read()), ["2: name=Ann town=Ely page=Hers"]);
}

#[test]
fn xml_with_the_tags_of_a_table_stays_xml() {
    let text = "<table><tr><td>1</td></tr><tr><td>2</td></tr></table>";
    assert_eq!(Case::new(text).named("a.xml").read().options["type"], "xml");
    let told = Case::new(workbook()).named("a.xml").with(json!({"record_path": "/Workbook/Worksheet"}));
    assert_eq!(told.try_parts().unwrap()[0].options["type"], "xml");
}

#[test]
fn markup_that_is_cut_short_fails() {
    for (file, before) in [
        (STOCK.to_owned(), "0</td>"),
        (format!("<html>{STOCK}"), "</table>"),
        (workbook(), "</Table>"),
        (archive(), "Zo="),
    ] {
        let message = xls(&file[..file.find(before).unwrap()]).failure();
        assert!(message.contains("cut short"), "{message}");
    }
}

#[test]
fn excel_2003_xml_is_a_workbook_under_any_name() {
    for name in ["a.xls", "a.xml"] {
        let case = Case::new(workbook()).named(name);
        assert_eq!(sheets(&case), ["A & B 4: item=bolt free=40, 5: item=pin, 6: item=nut free=12"]);
        assert!(case.read().has_notice("Hidden sheets were left out: \"Keys\""));
    }
    assert_eq!(sheets(&xls(workbook()).with(json!({"sheets": "Keys"}))), ["Keys 2: key=1"]);
}

#[test]
fn cells_of_excel_2003_xml_have_their_types() {
    use CellKind::{Boolean, Number, String};
    let styles = [("zip", "00000"), ("day", "Short Date"), ("long", "[h]:mm")]
        .map(|(id, format)| format!(r#"<Style ss:ID="{id}"><NumberFormat ss:Format="{format}"/></Style>"#));
    for (cell, kind, text) in [
        ("|String|007", String, "007"),
        ("|String|<B>a</B>&#10;&lt;<![CDATA[&]]>", String, "a\n<&"),
        ("|Number|1.1000000000000001", Number, "1.1"),
        ("|Number|123456789012345679", Number, "123456789012345679"),
        ("ss:StyleID='zip'|Number|501", String, "00501"),
        ("ss:StyleID='day'|Number|46085", String, "2026-03-04"),
        ("|DateTime|2026-03-04T00:00:00.000", String, "2026-03-04"),
        ("|DateTime|2026-03-04T09:30:00.250", String, "2026-03-04T09:30:00.250"),
        ("|DateTime|1899-12-31T09:30:00.000", String, "09:30:00"),
        ("ss:StyleID='long'|DateTime|1900-01-01T12:00:00.000", String, "36:00:00"),
        ("|Boolean|1", Boolean, "true"),
    ] {
        let content =
            format!("<Styles>{}</Styles><Worksheet><Table>{}</Table></Worksheet>", styles.concat(), row("", &[cell]));
        assert_eq!(only_cell(spreadsheet(&content)), Some((kind, text.to_owned())), "{cell}");
    }
}

#[test]
fn web_archive_gives_the_sheets_that_it_lists() {
    for name in ["a.xls", "a.mht"] {
        assert_eq!(sheets(&Case::new(archive()).named(name)), ["May 2: code=0012 name=Zoë", "June 2: code=3 name=Zoë"]);
    }
    assert!(xls(archive().replace("1/a_files/2.htm", "3.htm")).failure().contains("the sheet \"June\" is missing"));
    let single = format!("MIME-Version: 1.0\nContent-Type: text/html\n\n{STOCK}");
    assert_eq!(sheets(&xls(&single)), ["Sheet1 2: item=bolt count=40"]);
    assert!(xls(format!("To: ann@example.com\n{single}")).failure().contains("an e-mail message"));
}

const TAGS: &[&str] = &[
    "<table>",
    "</table>",
    "<tr>",
    "</tr>",
    "<td>",
    "<th>",
    "</td>",
    "<td rowspan=0>",
    "<td colspan=3 rowspan=2>",
    "<tfoot>",
    "<tbody>",
    "</tbody>",
    "<caption>",
    "</body>",
    "<br>",
];

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn no_text_is_lost_in_any_soup_of_tags(tags in prop::collection::vec(prop::sample::select(TAGS), 0..24)) {
        let soup: String = tags.iter().enumerate().map(|(index, tag)| format!("{tag}w{index}w")).collect();
        let keys = json!({"header": false, "skip_head": 0, "skip_tail": 0});
        let parts = xls(format!("{OFFICE}<table>{soup}</html>")).with(keys).try_parts().unwrap();
        let rows = parts.iter().flat_map(|part| &part.rows).map(|row| row.record.as_str());
        let all: String = rows.chain(parts[0].left_out.iter().map(|line| line.text.as_str())).collect();
        for index in 0..tags.len() {
            prop_assert_eq!(all.matches(&format!("w{index}w")).count(), 1, "{} in {}", index, soup);
        }
    }

    #[test]
    fn mutated_markup_never_panics(edits in prop::collection::vec(any::<(Index, u8)>(), 1..4)) {
        for mut file in [workbook(), archive()].map(String::into_bytes) {
            edits.iter().for_each(|(at, byte)| *at.get_mut(&mut file) = *byte);
            let message = xls(file).with(json!({"type": "excel"})).try_parts().err().map(|error| error.to_string());
            prop_assert!(!message.unwrap_or_default().contains("gave up"));
        }
    }
}

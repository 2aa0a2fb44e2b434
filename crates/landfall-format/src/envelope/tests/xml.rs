use serde_json::json;

use super::{feed, feed_rows, left_out, read, rows};
use crate::testing::Case;

fn order(line: &str, count: usize) -> String {
    let lines: String = (1..=count).map(|n| format!("<{line}><n>{n}</n></{line}>")).collect();
    format!("<order><id>7</id><customer>Acme</customer>{lines}</order>")
}

#[test]
fn orders_of_one_line_and_of_two_have_the_same_columns() {
    let row = |n: usize| format!("n={n} order/customer=Acme order/id=7");
    assert_eq!(read(&order("line", 1)), [row(1)]);
    assert_eq!(read(&order("line", 2)), [row(1), row(2)]);
    assert_eq!(read("<order id='7'><line n='1'>2</line></order>"), ["#text=2 n=1 order/@id=7"]);
}

#[test]
fn the_first_file_settles_it_where_the_names_say_nothing() {
    let one = order("posten", 1);
    let two = order("posten", 2);
    assert_eq!(feed_rows(&[&two, &one])[1], ["n=1 order/customer=Acme order/id=7"]);
    let days = feed_rows(&[&one, &two]).concat();
    assert_eq!(days, [r#"customer=Acme id=7 posten={"n":"1"}"#, r#"customer=Acme id=7 posten=[{"n":"1"},{"n":"2"}]"#]);
}

#[test]
fn an_export_reads_the_same_with_none_one_or_many_in_any_order() {
    for (opener, record, closer) in [("", "widget", ""), ("<gizmos>", "gizmo", "</gizmos>"), ("", "order", "")] {
        let day = |count: usize| {
            let records = format!("<{record}><id>1</id><tag>a</tag><tag>b</tag></{record}>").repeat(count);
            format!(
                "<export batch='7'><header><shop>A</shop></header>{opener}{records}{closer}<count>9</count></export>"
            )
        };
        let row = r#"export/@batch=7 export/count=9 header/shop=A id=1 tag=["a","b"]"#;
        for counts in [[0, 1, 3], [1, 0, 3], [3, 1, 0]] {
            let texts = counts.map(day);
            assert_eq!(
                feed_rows(&texts.each_ref().map(String::as_str)),
                counts.map(|count| vec![row; count]),
                "{texts:?}"
            );
        }
    }
}

fn statement(entries: usize) -> String {
    let balances = "<Bal><Amt>1</Amt></Bal><Bal><Amt>2</Amt></Bal>";
    let entries = "<Ntry><Amt>5</Amt></Ntry>".repeat(entries);
    format!("<Stmt><Id>S{}</Id>{balances}{entries}</Stmt>", entries.len() / 25)
}

#[test]
fn a_bank_statement_gives_only_entries_on_every_day() {
    let document = |statements: &str| {
        format!("<Document><BkToCstmrStmt><GrpHdr><MsgId>M</MsgId></GrpHdr>{statements}</BkToCstmrStmt></Document>")
    };
    let row = |id: usize| {
        format!(r#"Amt=5 BkToCstmrStmt/GrpHdr/MsgId=M Stmt/Bal=[{{"Amt":"1"}},{{"Amt":"2"}}] Stmt/Id=S{id}"#)
    };
    for counts in [[0, 1, 3], [1, 3, 0], [3, 0, 1]] {
        let texts = counts.map(|count| document(&statement(count)));
        assert_eq!(feed_rows(&texts.each_ref().map(String::as_str)), counts.map(|count| vec![row(count); count]));
    }
    let outcome = Case::new(document(&[statement(1), statement(0), statement(2)].concat())).read();
    assert_eq!(rows(&outcome), [row(1), row(2), row(2)]);
    assert_eq!(left_out(&outcome), [r#"{"Stmt/Id":"S0","Stmt/Bal":[{"Amt":"1"},{"Amt":"2"}]}"#]);
}

#[test]
fn a_statement_of_no_standard_is_settled_by_its_names_and_its_feed() {
    let day = |count: usize| {
        let entries = "<entry><sum>5</sum></entry>".repeat(count);
        format!("<statement><iban>X</iban><funds n='1'/><funds n='2'/>{entries}</statement>")
    };
    let counts =
        |texts: [String; 3]| feed_rows(&texts.each_ref().map(String::as_str)).iter().map(Vec::len).collect::<Vec<_>>();
    assert_eq!(counts([day(1), day(0), day(3)]), [1, 0, 3]);
    assert_eq!(counts([day(0), day(3), day(1)])[1..], [3, 1]);
}

#[test]
fn a_quiet_first_day_leaves_no_row_whatever_the_names() {
    let shapes = [
        ("<Buchungen Filiale='1'>", "Buchung", "</Buchungen>"),
        ("<Lieferung><Kopf><Absender>A</Absender></Kopf>", "Messwert", "</Lieferung>"),
        ("<Auszug><Konto>1</Konto><Umsätze>", "Umsatz", "</Umsätze></Auszug>"),
        ("<Relevé><Compte>1</Compte><Operations>", "Operation", "</Operations></Relevé>"),
        ("<gizmos generated='1'>", "gizmo", "</gizmos>"),
        ("<depot><date>1</date><gizmos>", "gizmo", "</gizmos></depot>"),
    ];
    for (opener, record, closer) in shapes {
        let texts = [0, 1, 3].map(|count| format!("{opener}{}{closer}", format!("<{record} n='5'/>").repeat(count)));
        let days = feed_rows(&texts.each_ref().map(String::as_str));
        assert_eq!(days.iter().map(Vec::len).collect::<Vec<_>>(), [0, 1, 3], "{opener}");
        assert!(days.concat().iter().all(|row| row.contains("n=5") && *row == days[1][0]), "{days:?}");
    }
}

#[test]
fn a_lone_record_of_an_unknown_name_reads_as_several_do() {
    let shapes = [
        ("<Sendungen>", "Sendung", "</Sendungen>"),
        ("<spedizioni><sede>A</sede>", "spedizione", "</spedizioni>"),
        ("<raport><oddzial>A</oddzial>", "paczka", "</raport>"),
        ("<Envelope><Body><PobierzResponse><oddzial>A</oddzial>", "return", "</PobierzResponse></Body></Envelope>"),
    ];
    for (opener, record, closer) in shapes {
        let record = format!("<{record}><kod>1</kod><waga>2</waga></{record}>");
        let texts = [1, 2, 0].map(|count| format!("{opener}{}{closer}", record.repeat(count)));
        let row = read(&texts[1]).remove(0);
        let days = feed_rows(&texts.each_ref().map(String::as_str));
        assert_eq!(days, [vec![row.clone()], vec![row; 2], vec![]], "{opener}");
    }
}

#[test]
fn values_between_and_after_runs_of_records_reach_every_row() {
    let run = "<row><n>1</n></row>\n".repeat(3);
    let text = format!("<export>{run}<a>1</a>{run}<row><n><![CDATA[</row><c>3</c>]]></n></row>{run}<b>2</b></export>");
    let rows = read(&text);
    assert_eq!(rows.len(), 10);
    assert!(rows.iter().all(|row| row.starts_with("export/a=1 export/b=2 n=")), "{rows:?}");
}

#[test]
fn statements_give_the_entries_in_their_lists() {
    let texts = [0, 1, 2].map(|count| {
        let trades = "<Trade n='5'/>".repeat(count);
        format!("<Statements><Statement iban='X'><Trades>{trades}</Trades></Statement></Statements>")
    });
    let days = feed_rows(&texts.each_ref().map(String::as_str));
    assert_eq!(days, [0, 1, 2].map(|count| vec!["Statement/@iban=X n=5"; count]));
}

#[test]
fn a_record_with_repeated_values_is_still_the_record() {
    assert_eq!(
        read("<person><name>Ann</name><phone>1</phone><phone>2</phone></person>"),
        [r#"name=Ann phone=["1","2"]"#]
    );
    assert_eq!(
        read("<person><name>Ann</name><address><city>X</city></address></person>"),
        [r#"address={"city":"X"} name=Ann"#]
    );
    assert_eq!(
        read(&format!("<orders>{}</orders>", order("line", 2))),
        [r#"customer=Acme id=7 line=[{"n":"1"},{"n":"2"}]"#]
    );
    assert_eq!(read("<response><status>up</status></response>"), ["status=up"]);
    assert_eq!(read("<data wind='3'/>"), ["wind=3"]);
    assert_eq!(read("<ids><id>1</id></ids>"), ["#text=1"]);
}

#[test]
fn another_kind_of_file_under_the_same_root_is_no_quiet_day() {
    let export =
        |name: &str, count: usize| format!("<export>{}</export>", format!("<{name} {name}='1'/>").repeat(count));
    let days = feed_rows(&[&export("a", 2), &export("b", 1), &export("c", 2), &export("a", 0)]);
    assert_eq!(days, [vec!["a=1"; 2], vec!["b=1"], vec!["c=1"; 2], vec![]]);
}

#[test]
fn two_lists_are_a_question() {
    let message = Case::new("<a><b n='1'/><b n='2'/><c n='3'/><c n='4'/></a>").failure();
    assert!(
        message.starts_with("it can be read in two ways: as 2 records at /a/b, or as 2 records at /a/c"),
        "{message}"
    );
}

#[test]
fn a_long_list_is_counted_whole_and_hides_no_list_after_it() {
    let text = format!("<a>{}<c n='3'/><c n='4'/></a>", "<b><n>1</n></b>".repeat(300));
    let message = Case::new(text).failure();
    assert!(message.contains("as 300 records at /a/b, or as 2 records at /a/c"), "{message}");
}

#[test]
fn a_feed_keeps_its_mode() {
    let line = order("line", 2) + "\n";
    let outcomes = feed(&[&line.repeat(2), &line], &json!({}));
    assert_eq!((outcomes[1].rows.len(), &outcomes[1].options["mode"]), (1, &json!("rows")));
    assert_eq!(outcomes[0].layouts, outcomes[1].layouts);
    let days = feed_rows(&[&line, &line.repeat(2)]);
    assert_eq!(days[1], [days[0].clone(), days[0].clone()].concat());
}

#[test]
fn what_no_row_can_carry_is_left_out_text() {
    let outcomes = feed(&[&order("line", 2), &order("line", 0), "<order><id>8</id>urgent<line/></order>"], &json!({}));
    assert_eq!(left_out(&outcomes[1]), [r#"{"order/id":"7","order/customer":"Acme"}"#]);
    assert_eq!(left_out(&outcomes[2]), ["urgent", r#"{"order/id":"8"}"#]);
    assert!(outcomes[1].rows.is_empty() && outcomes[1].has_notice("left-out text"));
}

#[test]
fn a_table_without_a_layout_gets_the_same_records_and_columns() {
    let first = Case::new(order("line", 2)).for_table_without_layout(&["n"]);
    assert_eq!(rows(&first.read()), ["n=1", "n=2"]);
    assert_eq!(left_out(&first.read()), ["<id>7</id>", "<customer>Acme</customer>"]);
    assert_eq!(rows(&Case::new(order("line", 1)).after(&first).read()), ["n=1"]);
    let whole = Case::new(order("line", 1)).for_table_without_layout(&["id", "customer", "line"]);
    assert_eq!(rows(&whole.read()), [r#"customer=Acme id=7 line={"n":"1"}"#]);
    assert_eq!(Case::new(order("line", 2)).after(&whole).read().rows.len(), 1);
}

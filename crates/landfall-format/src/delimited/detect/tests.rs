use landfall_core::RejectCode;
use serde_json::json;

use crate::testing::Case;

#[test]
fn delimiter_is_the_one_that_makes_a_table() {
    for (text, expected) in [
        ("a,b\n1,2\n", ","),
        ("a\tb\nx, y\tz\n", "\t"),
        ("a|b\n1|x;y\n2|z\n", "|"),
        ("1,5;2,5;3\n4,5;6,5;7\n", ";"),
        ("id;parts\n1;2,3,4\n5;6,7,8\n", ";"),
        ("id,tags\n1,a|b|c\n2,d|e|f\n3,g|h|i\n", ","),
        ("Sales, May\nday;sum\n1;2,5\n2;3,5\n3;4,5\n", ";"),
        ("x y z\n1 2 3\n4 5 6\n", " "),
        ("id \"note\"\n1 \"a, b\"\n2 3 \"c, d\"\n4 \"e, f\"\n", " "),
        ("user:id:shell\nann:1:sh\nbob:2:zsh\n", ":"),
        ("\"a\":\"b\"\n\"1\":\"x, y\"\n", ":"),
        ("Stock\n\nid^name^qty\n1^Oak^2\n", "^"),
        ("\"id\"^\"sum\"\n1^2,50\n2^3,75\n", "^"),
        ("Acme Ltd\nStock list\nPrinted today\nid|name\n1|Oak\n", "|"),
        ("7,\"Oak,2026-03-14,1.5,left\tright,4\n", ","),
        ("1~|~Oak\n", "~|~"),
        ("Stock\n\"id\"|~|\"name\"\n1|~|\"a|b\"\n", "|~|"),
        ("id|a|b\n1|~|x\n2|y|z\n", "|"),
        ("a\x01b\n1\x012\n", "\x01"),
        ("1~2026-02-06~4,100~Oak\n2~2026-06-29~15,268~Elm\n", "~"),
        ("H^loans^2026-03-14\nD^1^Oak^2.50^4\nD^2^Elm^3.50^6\nT^2^6.00\n", "^"),
        ("id,path,qty\n1,a^b^c^d^e,5\n2,f^g^h^i^j,6\n", ","),
        ("1,a^b^c^d^e,5\n2,f^g^h^i^j,6\n", ","),
        ("\"Stock\"\n\n\"id\":\"sum\"\n\"1\":\"2\"\n\"End\"\n\"Page 1\"\n", ":"),
        ("id~|~name\n\nOne\nTwo\nThree\nFour\n", "~|~"),
        ("1,left\tright\n", ","),
    ] {
        assert_eq!(Case::new(text).read().options["delimiter"], expected, "{text}");
    }
}

#[test]
fn single_column_is_not_split_at_what_its_values_hold() {
    for text in [
        "full name\nAnn Lee\nBob Ray\nCy Young\n",
        "10:00:01\n10:00:02\n10:00:03\n",
        "2026-01-01 10:00:01\n2026-01-01 10:00:02\n2026-01-01 10:00:03\n",
        "amount\n1,5\n2,5\n",
        "name\nLee, Ann\nRay, Bob\n",
        "note\nfine\nwet, cold\ngood\n",
        "tags\nred\nred;big;old\n",
        "note\nfine\na;b\ngood\n",
        "title\nan old oak\nred; green; blue\nelm\nash\n",
    ] {
        let outcome = Case::new(text).read();
        assert_eq!((outcome.names.len(), outcome.rejects.len(), outcome.skipped), (1, 0, 0), "{text}");
    }
}

#[test]
fn quote_and_escape_are_those_that_keep_rows_whole() {
    for (text, quote, escape, value) in [
        ("a,b\n1,\"x\"\"y\"\n", "\"", "\"", "x\"y"),
        ("a,b\n1,'x,y'\n", "'", "'", "x,y"),
        ("'a','b'\n1,'x'\n2,\n3,\n4,\n5,\n", "'", "'", "x"),
        ("a,b\n1,'tis\n2,\"x\"\n", "\"", "\"", "'tis"),
        ("a,b\n1,\"x \\\"y\\\" z\"\n", "\"", "\\", "x \"y\" z"),
        ("a,b\n1,\"C:\\dir\\\"\n", "\"", "\"", "C:\\dir\\"),
        ("a,b\n1,\"5\"\"\n2,\"6\"\"\n", "\"", "", "5\""),
        ("a,b\n1,\"Big\" Jim\n2,\"Wee\" Joe\n", "", "", "\"Big\" Jim"),
    ] {
        let outcome = Case::new(text).read();
        assert_eq!((&outcome.options["quote"], &outcome.options["escape"]), (&json!(quote), &json!(escape)), "{text}");
        assert_eq!(outcome.rows[0].cells[1].2, value);
    }
}

#[test]
fn sep_line_names_the_delimiter() {
    let outcome = Case::new("sep=;\r\na,x;b\r\n1,5;2\r\n").read();
    assert_eq!((outcome.table(), &outcome.options["skip_head"]), (vec!["3: 1,5|2".to_owned()], &json!(1)));
}

#[test]
fn first_row_is_a_header_unless_it_is_like_the_rest() {
    for text in [
        "id,when\n1,2026-01-31\n",
        "zip\n01234\n90210\n",
        "country,2024,2025\nPeru,1.5,2.5\n",
        ",0,1\n0,5,6\n1,7,8\n",
        "id,Q1 2025\n",
    ] {
        let outcome = Case::new(text).read();
        assert_eq!((&outcome.options["header"], outcome.notices.len()), (&json!(1), 0), "{text}");
    }
    for text in ["name,town\nann,leeds\n", "c1,c2\na1,b1\na2,b2\n", "a,b\nx,y\na,b\nz,w\na,b\n"] {
        let outcome = Case::new(text).read();
        assert!(outcome.options["header"] == 1 && outcome.has_notice("format.header = false"), "{text}");
    }
    for text in [
        "1,ann\n2,bob\n",
        "1,ann\n",
        "31-Jan-2026,x\n01-Feb-2026,y\n",
        "$1.50,N/A\n$2.00,7\n",
        "2024,2025\n2025,2026\n",
        "ann,ann@example.com\nbob,bob@example.com\n",
        "red,ann\nblue,bob\nred,cy\nred,di\n",
    ] {
        let outcome = Case::new(text).read();
        assert_eq!((outcome.rows[0].number, outcome.names[0].as_str()), (1, "column_1"), "{text}");
        assert!(outcome.has_notice("format.header"));
    }
}

#[test]
fn row_of_units_joins_the_header_but_one_odd_row_does_not() {
    let outcome = Case::new(format!("t,p,v\ns,bar,l\n{}", "1,2,3\n".repeat(6))).read();
    assert_eq!(outcome.names, ["t s", "p bar", "v l"]);
    assert!(outcome.has_notice("format.header"));
    assert_eq!(Case::new(format!("t,p,v\nx,2,3\n{}", "1,2,3\n".repeat(6))).read().rows.len(), 7);
}

#[test]
fn title_is_left_out_with_a_notice_that_names_its_lines() {
    for (title, lines, skipped) in [
        ("Sales\n", "Line 1 ", 1),
        ("Sales\nMay, 2026\n\n", r#"Lines 1 ("Sales") and 2 ("May, 2026") "#, 2),
        (",,\nSales,,\n,,\n", "Line 2 ", 3),
        ("# made by a tool, v1\n", "Line 1 ", 1),
    ] {
        for rows in ["1,2,3\n4,5,6\n", "p,q,r\ns,t,u\n"] {
            let outcome = Case::new(format!("{title}a,b,c\n{rows}")).read();
            assert_eq!((outcome.names.join(""), outcome.rows.len(), outcome.skipped), ("abc".to_owned(), 2, skipped));
            assert_eq!(outcome.options["skip_head"], title.lines().count());
            assert!(outcome.has_notice(lines) && outcome.has_notice("format.skip_head"), "{:?}", outcome.notices);
        }
    }
}

#[test]
fn skip_head_turns_title_detection_off() {
    assert_eq!(Case::new("Sales,,\na,b,c\n1,2,3\n").with(json!({"skip_head": 0})).read().names[0], "Sales");
}

#[test]
fn sparse_first_row_is_not_taken_for_a_title() {
    assert_eq!(Case::new(",a\n0,x\n1,y\n").read().names, ["column_1", "a"]);
    assert_eq!(Case::new("1,,\n2,3,4\n5,6,7\n").read().rows.len(), 3);
    assert_eq!(Case::new(",\n1,2\n").with(json!({"header": true})).read().table(), ["2: 1|2"]);
}

#[test]
fn header_is_fitted_to_the_rows_only_where_empty_fields_differ() {
    let read = |header: &str, row: &str| Case::new(format!("{header}\n{}", row.repeat(6))).read();
    for (header, row, names) in [("a,b", "1,2,\n", "a b"), ("a,b,", "1,2\n", "a b"), ("a,,b", "1,2\n", "a b")] {
        let outcome = read(header, row);
        assert_eq!((outcome.names.join(" ").as_str(), outcome.rows.len()), (names, 6));
        assert!(outcome.has_notice("format.names"));
    }
    assert_eq!(read("id,amount", "1,2,50\n").faults()[5], (7, RejectCode::FieldCount));
}

#[test]
fn rows_that_end_in_a_delimiter_load_however_few_they_are() {
    for count in 1..=5 {
        let outcome = Case::new(format!("id,name,ref\n{}", "1,Oak,,\n".repeat(count))).read();
        assert_eq!((outcome.names.join(" "), outcome.rows.len()), ("id name ref".to_owned(), count));
        let titled = Case::new(format!("Stock\n\nname,qty\n,5,\n{}name,qty\n", "Oak,2,\n".repeat(count))).read();
        assert_eq!((titled.names.join(" "), titled.rows.len()), ("name qty".to_owned(), count + 1));
    }
}

#[test]
fn header_that_lacks_the_column_of_row_names_is_moved_over() {
    for delimiter in ["\t", " ", ","] {
        let text = "\"tree\",\"age\"\n\"a\",\"oak\",80\n\"b\",\"ash\",9\n".replace(',', delimiter);
        let outcome = Case::new(text).read();
        assert_eq!(outcome.names, ["column_1", "tree", "age"]);
        assert_eq!(outcome.table(), ["2: a|oak|80", "3: b|ash|9"]);
    }
    let all_quoted = Case::new("\"id\",\"tree\"\n\"1\",\"oak\",\"80\"\n\"2\",\"ash\",\"9\"\n").read();
    assert!(all_quoted.rows.is_empty() && all_quoted.rejects[0].reason.contains("format.names"));
}

#[test]
fn damaged_header_is_mended_with_a_notice_or_fails_the_file() {
    let outcome = Case::new("\"a\",\"b\n1,2\n").read();
    assert_eq!((outcome.names.join(" ").as_str(), outcome.rows.len()), ("a \"b", 1));
    assert!(outcome.has_notice("not closed"));
    assert!(Case::new("\"a,x\",\"b\n1,2\n").failure().starts_with("line 1, the header: a quote is not closed"));
    assert!(Case::new(b"\ncaf\xE9,b\n1,2\n").failure().starts_with("line 2, the header: some bytes are not valid"));
}

#[test]
fn first_record_is_not_lost_to_the_header() {
    for (text, records) in [
        ("1001\t92-X2\n1002\t14E6\n1003\t7E1\n", 3),
        ("\"Come in|381.82|01.04.26|Ann\n", 1),
        ("Title,Name\r\r\nan old oak,\r\r\nan elm,Ann\r\r\nan ash,Bob\r\r\n", 3),
    ] {
        let outcome = Case::new(text).read();
        assert_eq!(outcome.rows.len() + outcome.rejects.len(), records, "{text}");
    }
}

#[test]
fn words_and_a_month_with_nothing_to_compare_are_a_question() {
    let message = Case::new("owner;title;Feb-26\n").failure();
    assert!(
        message.starts_with("it can be read in two ways at line 1") && message.contains("format.header"),
        "{message}"
    );
    assert_eq!(Case::new("name;title;Feb-26\n").read().names, ["name", "title", "Feb-26"]);
    assert_eq!(Case::new("Ann;chair;Feb-26\nBob;desk;Mar-26\n").read().rows.len(), 2);
}

#[test]
fn delimiter_too_many_is_passed_over_only_where_nothing_can_have_shifted() {
    let rows = "id,name,city,note\n1,Ann,Leeds,a\n2,Bob,York,b\n3,Cy,Hull,c\n";
    for (row, lands) in [("4,Di,\"Bath\",,", true), ("4,Roe, Di,,", false), ("4,,Di,\"Bath\",", false)] {
        let outcome = Case::new(format!("{rows}{row}\n{}", &rows[18..])).read();
        assert_eq!((outcome.rows.len(), outcome.rejects.len()), if lands { (7, 0) } else { (6, 1) }, "{row}");
    }
}

#[test]
fn total_with_a_delimiter_too_many_does_not_land() {
    let outcome = Case::new("name,qty,note\nAnn,1,a\nBob,2,b\nCy,3,c\n\"Total\",\"6\",,\n").read();
    assert_eq!((outcome.rows.len(), outcome.rejects.len(), outcome.skipped), (3, 0, 1));
}

//! Each case is read as text, as text that a spreadsheet padded with delimiters, and as a sheet.

mod joined;
mod memory;
mod totals;

use proptest::prelude::*;
use serde_json::json;

use crate::{
    excel::tests::xlsx::sheet,
    testing::{Case, Outcome, seeded},
};

const ORDERS: &str = "id,name,units,amount\n1,Ann,2,19.5\n2,Bob,1,7.25\n3,Cy,4,10\n";
const SALES: &str = "name,amount\nAnn,5\nBob,6\nCy,9\n";

fn padded(text: &str) -> String {
    let commas = |line: &str| line.matches(',').count();
    let most = text.lines().map(commas).max().unwrap_or(0);
    text.lines().map(|line| format!("{line}{}\r\n", ",".repeat(most - commas(line)))).collect()
}

fn forms(text: &str) -> [Case; 3] {
    [Case::new(text), Case::new(padded(text)), Case::new(sheet(&text.replace(',', "|")))]
}

/// Each part as its names and the numbers of its rows, with `!` after each reject.
fn outline(parts: &[Outcome]) -> String {
    let describe = |part: &Outcome| {
        let rows = part.rows.iter().map(|row| format!(" {}", row.number));
        let rejects = part.rejects.iter().map(|reject| format!(" {}!", reject.row));
        format!("{}:{}", part.names.join(","), rows.chain(rejects).collect::<String>())
    };
    parts.iter().map(describe).collect::<Vec<_>>().join("; ")
}

/// Returns the notices of each form.
#[track_caller]
fn assert_reads(text: &str, expected: &str) -> [String; 3] {
    let mut form = ["text", "padded text", "sheet"].into_iter();
    forms(text).map(|case| {
        let parts = case.try_parts().unwrap();
        let form = form.next().unwrap();
        assert_eq!(outline(&parts), expected, "{form} of\n{text}{:?}", parts[0].notices);
        parts[0].notices.join("\n")
    })
}

#[test]
fn last_record_that_is_odd_is_loaded_or_rejected() {
    for record in ["4,Total,7,36.75", "6,,7,36.75", "A17,Di,1,2", "4,,,", "\n4,Di,n/a,unknown"] {
        let number = 4 + record.lines().count();
        assert_reads(&format!("{ORDERS}{record}"), &format!("id,name,units,amount: 2 3 4 {number}"));
    }
    for (table, record) in [(ORDERS, "4,D"), (ORDERS, "4"), (ORDERS, "4,\"Total"), (SALES, "Total"), (SALES, "Di Moss")]
    {
        for gap in ["", "\n"] {
            let outcome = Case::new(format!("{table}{gap}{record}")).read();
            assert_eq!((outcome.rows.len(), outcome.rejects.len(), outcome.skipped), (3, 1, 0), "{record}");
        }
    }
}

#[test]
fn key_that_says_where_the_table_ends_turns_detection_off() {
    for keys in [json!({"skip_tail": 0}), json!({"stop_at": "^never"})] {
        for case in forms(&format!("{SALES}Total,20\n\ncode,price\n1,2\n")) {
            assert_eq!(outline(&case.with(keys.clone()).try_parts().unwrap()), "name,amount: 2 3 4 5 7 8");
        }
    }
    let ranged = Case::new(sheet("name|n\nAnn|1\nTotal|1")).with(json!({"ranges": "A1:B3"}));
    assert_eq!(ranged.read().rows.len(), 2);
}

#[test]
fn further_table_is_a_part_of_its_own() {
    for (below, expected) in [
        ("\nregion,sold\nnorth,1\nsouth,2", "region,sold: 7 8"),
        ("\na,b,c,d\n1,2,3,4", "a,b,c,d: 7"),
        ("\ncode,meaning\nA,active\nB,barred", "code,meaning: 7 8"),
        ("Total,,7,36.75\n\nReturns\n\nid,a,b,c,d\n1,2,3,4,5\n2,2,3,4,5\nTotal,4,6,8,10", "id,a,b,c,d: 10 11"),
        ("\n,Sales,,Cost,\nday,net,tax,net,tax\n1,2,3,4,5", "day,Sales net,Sales tax,Cost net,Cost tax: 8"),
    ] {
        let text = format!("{ORDERS}{below}");
        assert_reads(&text, &format!("id,name,units,amount: 2 3 4; {expected}"));
        let part = Case::new(text).try_parts().unwrap().remove(1).part;
        assert_eq!((part.name.as_deref(), part.has_own_table), (Some("table 2"), true));
    }
    assert_reads(&format!("{SALES}\nitem,count\nbolt,4\n"), "name,amount: 2 3 4; item,count: 7");
    assert_reads("name,town\nAnn,Ely\nBob,Rye\n\nitem,colour\nbolt,red\n", "name,town: 2 3; item,colour: 6");
}

#[test]
fn longer_table_below_does_not_make_the_first_a_title() {
    let text = format!("{SALES}\na,b,c,d\n{}", "1,2,3,4\n".repeat(6));
    assert_reads(&text, "name,amount: 2 3 4; a,b,c,d: 7 8 9 10 11 12");
}

#[test]
fn same_header_below_a_gap_goes_on_with_the_table() {
    let text = format!("January\n{SALES}Total,20\n\nFebruary\n{SALES}Total,20\n\nid,day\n1,2\n\n{SALES}");
    assert_reads(&text, "name,amount: 3 4 5 10 11 12 19 20 21; id,day: 16");
}

#[test]
fn records_below_a_gap_stay_records() {
    assert_reads(&format!("{SALES}\nDi,unknown\nEd,4\n"), "name,amount: 2 3 4 6 7");
    assert_reads("Name,Town\nAnn,Ely\n\nBob,Rye\nCy,Wem\n", "Name,Town: 2 4 5");
    for notices in assert_reads(&format!("{SALES}\nDi,lots\nEd,4\n"), "name,amount: 2 3 4 6 7") {
        assert!(notices.contains("6 (\"Di,lots\") may begin another table"), "{notices}");
    }
    for notices in assert_reads(&format!("{ORDERS}a,b,c,d\nx,y,1,2\n"), "id,name,units,amount: 2 3 4 5 6") {
        assert!(notices.contains("5 (\"a,b,c,d\") may begin another table"), "{notices}");
    }
    let doubled = Case::new(format!("{ORDERS}Total,,7,36.75\n").replace('\n', "\r\r\n"));
    assert_eq!(outline(&doubled.try_parts().unwrap()), "id,name,units,amount: 3 5 7");
}

#[test]
fn details_and_notes_do_not_outvote_a_short_table() {
    assert_reads("Sales\nMay\n\nid,n,m\n1,2,3\n\nGenerated by a tool\nEnd of report\n", "id,n,m: 5");
    assert_reads("Report,Sales\nDate,2026-05-01\nRows,1\nYear,2026\n\nid,n,m\n1,2,3\n", "id,n,m: 7");
    assert_reads("Report,Sales\nUser,Ann\n\nid,n\n1,2\n", "id,n: 5");
    assert_reads("Account,Currency,Balance\n12,EUR,5\n\nid,a,b,c\n1,2,3,4\n", "id,a,b,c: 5");
    assert_reads("Shop,north\nid,n,m\n1,2,3\n4,5,6\n", "id,n,m: 3 4");
}

#[test]
fn groups_and_units_join_the_header() {
    for (header, names) in [
        (",Sales,,Cost,\nid,Q1,Q2,Q1,Q2", "id,Sales Q1,Sales Q2,Cost Q1,Cost Q2"),
        ("id,Sales,,Cost,\n,Q1,Q2,Q1,Q2", "id,Sales Q1,Sales Q2,Cost Q1,Cost Q2"),
        (",2025,,2026,\nid,Q1,Q2,Q1,Q2", "id,2025 Q1,2025 Q2,2026 Q1,2026 Q2"),
        ("key,In,In,Out,Out\nid,a,b,a,b", "key id,In a,In b,Out a,Out b"),
        ("id,a,b,c,d\n,kg,,,(net)", "id,a kg,b,c,d (net)"),
    ] {
        for notices in assert_reads(&format!("{header}\n1,2,3,4,5\n2,3,4,5,7\n"), &format!("{names}: 3 4")) {
            assert!(notices.contains("format.header"));
        }
    }
    assert_reads("Name,Address,\n,Street,Town\nAnn,High St,Ely\n", "Name,Address Street,Address Town: 3");
}

#[test]
fn empty_rows_and_columns_are_left_out() {
    let [text, ..] = assert_reads(",,,,\n,id,,n,\n,1,,2,\n,,,,\n,3,,4,\n,,,,\n", "id,n: 3 5");
    assert!(text.contains(r#"Lines 1 (",,,,"), 4 (",,,,") and 6 (",,,,") have no values"#), "{text}");
    let late = Case::new(format!("id,n,\n{}3,4,late\n", "1,2,\n".repeat(500))).read();
    assert_eq!((late.names.len(), late.table()[500].as_str()), (2, "502: 3|4|late"));
    assert_eq!(Case::new("id,n,\n1,2,\n").with(json!({"header": true})).read().names.len(), 3);
}

#[test]
fn notice_names_only_the_first_lines() {
    let outcome = Case::new(format!("{SALES}{}", ",\n".repeat(25))).read();
    assert!(outcome.skipped == 25 && outcome.has_notice("14 (\",\") and 15 more have no values"));
}

#[test]
fn end_of_a_long_table_is_found_at_every_block_size() {
    let rows = format!("\"{}\n\",5\n", "x".repeat(300)).repeat(1000);
    let text =
        format!("name,n\n{rows}Total,5000\n{}id,a,b\n1,2,3\nTotal,2,3\n", format!("{},\n", " ".repeat(99)).repeat(400));
    let parts = Case::new(text).try_parts().unwrap();
    assert_eq!(
        (parts[0].rows.len(), parts[0].skipped + parts[1].skipped, parts[1].table()),
        (1000, 402, vec!["2404: 1|2|3".to_owned()])
    );
    assert_eq!(Case::new(format!("name,n\n{rows}Total,70\n")).read().rejects.len(), 1);
}

fn any_lines() -> impl Strategy<Value = Vec<&'static str>> {
    let lines = "id,name,n|1,Ann,5|2,Bob,6|3,\"C\ny\",7|4,Di|||,,|Total,,11|,,11|3 rows|Sales|a,b|x,1|,In,|,kg,|5,\"x";
    prop::collection::vec(prop::sample::select(lines.split('|').collect::<Vec<_>>()), 0..14)
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn every_record_of_any_layout_is_loaded_or_rejected_once(lines in any_lines()) {
        let text = format!("id,name,n\n1,Ann,5\n2,Bob,6\n{}", lines.join("\n"));
        let plain = text.replace('"', "");
        for (text, case) in [(&text, Case::new(&text)), (&plain, Case::new(sheet(&plain.replace(',', "|"))))] {
            let parts = case.try_parts().unwrap();
            let rejected = parts.iter().flat_map(|part| &part.rejects).map(|reject| reject.row);
            let found: Vec<u64> = parts.iter().flat_map(|part| &part.rows).map(|row| row.number).chain(rejected).collect();
            let is_record = |line: &str| line.starts_with(char::is_numeric) && line.contains(',');
            for (number, _) in (1..).zip(text.lines()).filter(|(_, line)| is_record(line)) {
                prop_assert_eq!(found.iter().filter(|row| **row == number).count(), 1, "line {} of\n{}", number, text);
            }
        }
    }
}

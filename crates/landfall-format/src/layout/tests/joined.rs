//! Files with more than one header: joined exports, sections, and header and trailer records.

use landfall_core::{LeftOutAs, RejectCode};
use serde_json::json;

use super::{ORDERS, assert_reads, forms, memory::assert_reads_after, outline};
use crate::testing::{Case, Outcome};

/// Each row's values in the named columns, with `-` for one that it lacks.
fn by_name(outcome: &Outcome, names: &[&str]) -> Vec<String> {
    let value = |row: &crate::testing::Row, name: &str| {
        let cell = row.cells.iter().find(|cell| cell.0 == name && !cell.2.is_empty());
        cell.map_or("-".to_owned(), |cell| cell.2.clone())
    };
    outcome.rows.iter().map(|row| names.iter().map(|name| value(row, name)).collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn header_that_comes_again_fills_columns_by_name() {
    for (second, expected) in [
        ("id,name,qty,site\n9,Di,5,north", "9 Di 5 north"),
        ("site,id,name,qty\nnorth,9,Di,5", "9 Di 5 north"),
        ("qty,id,name\n5,9,Di", "9 Di 5 -"),
        ("id,qty\n9,5", "9 - 5 -"),
    ] {
        for (first_rows, later_rows) in [(0, 1), (1, 3), (20, 60), (45, 60), (450, 1)] {
            for gap in ["", "\n"] {
                let (header, row) = second.split_once('\n').unwrap();
                let text = format!(
                    "id,name,qty\n{}{gap}{header}\n{}",
                    "1,Ann,2\n".repeat(first_rows),
                    format!("{row}\n").repeat(later_rows)
                );
                let expected = [vec!["1 Ann 2 -"; first_rows], vec![expected; later_rows]].concat();
                for case in forms(&text) {
                    let outcome = case.read();
                    assert_eq!(by_name(&outcome, &["id", "name", "qty", "site"]), expected, "{text}");
                    assert_eq!(outcome.rejects, []);
                }
            }
        }
    }
}

#[test]
fn joined_table_of_text_fills_columns_by_name_despite_its_byte_order_mark() {
    let outcome = Case::new("\u{FEFF}\"name\",\"town\"\nAnn,Ely\n\u{FEFF}\"town\",\"name\"\nRye,Bob\n").read();
    assert_eq!(by_name(&outcome, &["name", "town"]), ["Ann Ely", "Bob Rye"]);
}

#[test]
fn foot_and_title_between_joined_reports_are_no_records() {
    let report = format!("Orders\nAccount,12\n{ORDERS}Total,,7,36.75\nPage 1 of 1\n");
    assert_reads(&report.repeat(2), "id,name,units,amount: 4 5 6 12 13 14");
}

#[test]
fn other_table_needs_no_gap_if_its_header_is_plain() {
    assert_reads(
        &format!("{ORDERS}code,stock,place,date\nA,1,Ely,2026-01-02\nB,2,Rye,2026-01-03\n"),
        "id,name,units,amount: 2 3 4; code,stock,place,date: 6 7",
    );
    let text = format!("day,sold,left\n1,2,3\n4,5,6\n{ORDERS}4,Di,1,1\n5,Ed,1,1\n");
    assert_eq!(outline(&Case::new(text).try_parts().unwrap()), "day,sold,left: 2 3; id,name,units,amount: 5 6 7 8 9");
}

#[test]
fn further_table_keeps_its_name_on_a_day_without_the_one_above_it() {
    let [returns, stock] = ["\nreason,times\nlate,1\nwet,2\n", "\nshelf,left,right\nA,1,2\n"];
    let busy = format!("{ORDERS}{returns}{stock}");
    let parts = Case::new(format!("{ORDERS}{stock}")).after(&Case::new(&busy)).try_parts().unwrap();
    assert_eq!(parts[1].part.name.as_deref(), Some("table 3"));
    assert_reads_after(
        &busy,
        &format!("{ORDERS}\nreason,times\nlate,often\n"),
        "id,name,units,amount: 2 3 4; reason,times: 7",
    );
}

const SECTIONS: &str = "Fees,Header,Kind,Note\nFees,Data,wire,late\nBuys,Header,Symbol,Units\nBuys,Data,AAA,1\n\
    Buys,Data,BBB,2\nBuys,Data,CCC,4\nBuys,Total,,7\nIncome,Header,Day,Amount\nIncome,Data,2026-01-02,1.5\n\
    Buys,Header,Units,Symbol\nBuys,Data,8,DDD\n";

#[test]
fn each_section_is_a_table() {
    assert_reads(SECTIONS, "Fees,Header,Kind,Note: 2; Buys,Header,Symbol,Units: 4 5 6 11; Income,Header,Day,Amount: 9");
    let parts = Case::new(SECTIONS).try_parts().unwrap();
    let tables: Vec<_> = parts.iter().map(|it| (it.part.name.as_deref().unwrap(), it.part.has_own_table)).collect();
    assert_eq!(tables, [("Fees", true), ("Buys", true), ("Income", true)]);
    assert_eq!(by_name(&parts[1], &["Symbol", "Units"])[3], "DDD 8");
}

#[test]
fn lone_section_has_its_own_table_in_a_feed_of_sections() {
    let busy = Case::new(SECTIONS.replace("Header", "Cols"));
    assert_eq!(Case::new("Income,Cols,Day,Amount\n").after(&busy).read().part.name.as_deref(), Some("Income"));
}

#[test]
fn section_goes_on_filling_a_table_that_has_no_layout() {
    let case = Case::new(SECTIONS).for_table_without_layout(&["Buys", "Header", "Symbol", "Units"]);
    assert_eq!(
        case.try_parts().unwrap().iter().map(|it| it.part.has_own_table).collect::<Vec<_>>(),
        [true, false, true]
    );
}

#[test]
fn header_and_trailer_records_are_left_out_with_their_text() {
    for (header, row, trailer) in [
        ("H|pay.txt|20260105", "D|7|Ely|2.50|2026-01-04", "T|{n}|amount|9"),
        ("H|pay|20260105", "D|7|2.50", "T|{n}|9"),
        ("HDR|20260105", "7|Ely|2.50", "TRL|{n}"),
    ] {
        for count in [0, 1, 5, 500] {
            let trailer = trailer.replace("{n}", &count.to_string());
            let text = format!("{header}\n{}{trailer}\n", format!("{row}\n").repeat(count));
            let outcome = Case::new(&text).read();
            assert_eq!((outcome.rows.len(), outcome.rejects.len()), (count, 0), "{text}");
            let left_out: Vec<_> = outcome.left_out.iter().map(|line| line.text.as_str()).collect();
            assert_eq!(left_out, [header, &trailer]);
            let twice = Case::new(text.repeat(2)).read();
            assert_eq!((twice.rows.len(), twice.rejects.len(), twice.skipped), (2 * count, 0, 4), "{text}");
        }
    }
    let named = Case::new("HDR,20260105\nid,n\n1,5\n2,6\nTRL,2\n").read();
    assert_eq!((outline(&[named]).as_str()), "id,n: 3 4");
    let numbered = Case::new("00;20260105\n10;1;5\n10;2;6\n10;3;7\n99;3\n").with(json!({"header": false})).read();
    assert_eq!((numbered.rows.len(), numbered.skipped), (3, 2));
}

#[test]
fn trailer_of_the_tables_width_needs_a_count_or_a_sum() {
    let outcome = Case::new("H|pay|20260105\nD|1|5\nD|2|6\nT|40|99\n").read();
    assert_eq!((outcome.rows.len(), outcome.faults()), (2, vec![(4, RejectCode::UnprovenTotal)]));
}

#[test]
fn tags_that_are_values_stay_in_their_records() {
    assert_eq!(Case::new("H,2,1\nD,0,0\nA,1,3\nT,4,4\n").read().rows.len(), 4);
    assert_eq!(outline(&[Case::new("H,W,D\n1,2,3\n99,5,6\n").read()]), "H,W,D: 2 3");
    assert_eq!(Case::new("1,Ann,5\n2,Bob,6\n99,Cy,2\n").read().rows.len(), 3);
}

#[test]
fn header_below_details_needs_no_records() {
    for details in ["Holder,Giro 12\n\nBalance on 4 May:,17.50\n\n", "Account,12\n", "Statement\n"] {
        assert_reads(&format!("{details}day,payee,purpose,amount\n"), "day,payee,purpose,amount:");
    }
    assert_reads("Account,12\n\nday,payee,amount\n\nNo transactions\n", "day,payee,amount:");
}

#[test]
fn code_fence_around_two_columns_of_text_is_left_out() {
    let outcome = Case::new("```csv\nname,town\nAnn,Ely\nBob,Rye\n```\n").read();
    assert_eq!(outline(&[outcome]), "name,town: 3 4");
}

#[test]
fn title_needs_no_typed_column_below_it() {
    assert_reads("Account,12\nCurrency,EUR\nname,town,note\nAnn,Ely,late\n", "name,town,note: 4");
    assert_reads("Stock report\nsku,place\n8A1,West\n9B2,East\n", "sku,place: 3 4");
    assert_reads("Mill Ltd\nOrders\nMay\n\nname,town,note\nAnn,Ely,late\n", "name,town,note: 6");
}

#[test]
fn months_above_numbers_are_a_header() {
    for months in ["Jan-26,Feb-26", "Jan 2026,Feb 2026", "2026-01,2026-02", "31/01/2026,28/02/2026"] {
        let outcome = Case::new(format!("Budget\nAccount,{months}\nRent,900,910\nFuel,55.5,61\n")).read();
        assert_eq!(outline(&[outcome]), format!("Account,{months}: 3 4"));
    }
    assert_eq!(Case::new("Rent,2026-01,5\nFuel,2026-02,6\n").read().rows.len(), 2);
    let numbered = ["column_1", "column_2", "column_3"];
    assert_eq!(
        Case::new("Account,Jan-26,Feb-26\nRent,9,8\n").for_table_without_layout(&numbered).read().names,
        numbered
    );
}

#[test]
fn lines_that_keys_leave_out_are_kept_in_every_line_based_format() {
    let keys = |more: serde_json::Value| {
        let mut keys = json!({"skip_head": 1, "skip_matching": "^--", "stop_at": "^END", "skip_tail": 1});
        keys.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        keys
    };
    let text = |line: &str| format!("top\n{line}\n-- page\n{line}\nEND\n\nrest\nlast\n");
    for (case, more) in [
        (Case::new(text("1,2")), json!({})),
        (Case::new(crate::excel::tests::xlsx::sheet(&text("1|2"))), json!({})),
        (Case::new(text("{\"a\":1}")), json!({})),
        (Case::new(text("<r><a>1</a></r>")), json!({"type": "xml", "mode": "rows"})),
        (Case::new(text("12")), json!({"widths": [1, 1]})),
        (Case::new(text("12")), json!({"pattern": "%{INT:n}"})),
    ] {
        let outcome = case.with(keys(more.clone())).read();
        let left_out: Vec<_> = outcome.left_out.iter().map(|line| (line.row, line.text.as_str())).collect();
        assert_eq!(left_out, [(1, "top"), (3, "-- page"), (5, "END"), (7, "rest"), (8, "last")], "{more}");
        assert!(outcome.left_out.iter().all(|line| line.reason == LeftOutAs::ByKey) && outcome.rows.len() == 2);
    }
    let outcome = Case::new("#a\nTitle\n\nid,n,m\n1,2,3\n#b\nid,n,m\n").with(json!({"comment": "#"})).read();
    let reasons: Vec<_> = outcome.left_out.iter().map(|line| (line.row, line.reason.as_str())).collect();
    assert_eq!(reasons, [(1, "by a key"), (2, "title"), (6, "by a key"), (7, "header")]);
}

#[test]
fn header_that_comes_again_in_another_spelling_fills_the_same_columns() {
    for second in ["UNIT PRICE,ORDER ID", "unit_price,order_id"] {
        let outcome = Case::new(format!("Order ID,Unit Price\n1,5.5\n2,6.5\n{second}\n7.5,3\n8.5,4\n")).read();
        assert_eq!(by_name(&outcome, &["Order ID", "Unit Price"]), ["1 5.5", "2 6.5", "3 7.5", "4 8.5"]);
    }
}

#[test]
fn header_and_trailer_records_have_many_tags() {
    for (header, tag, trailer) in
        [("01", "02", "09"), ("1", "2", "3"), ("H", "D", "E"), ("H", "E", "T"), ("START", "R", "END")]
    {
        let records = format!("{tag}|Ann|5|x\n{tag}|Bob|6|y\n{tag}|Cy|7|z\n");
        let outcome = Case::new(format!("{header}|20260314|MILL\n{records}{trailer}|3\n")).read();
        assert_eq!((outcome.rows.len(), outcome.rejects.len(), outcome.left_out.len()), (3, 0, 2), "{header}");
    }
}

#[test]
fn trailer_needs_no_header_record_if_its_tag_is_among_numbers() {
    let read = |trailer: &str| outline(&Case::new(format!("{ORDERS}{trailer}\n")).try_parts().unwrap());
    assert_eq!(read("T,3,,36.75"), "id,name,units,amount: 2 3 4");
    assert_eq!(read("T,30,,1"), "id,name,units,amount: 2 3 4 5!");
}

#[test]
fn steps_of_a_scale_above_numbers_are_a_header() {
    let records = "Rent,10.5,20.5,30.5\nFood,1.5,2.5,3.5\n";
    for steps in ["202601,202602,202603", "2015,2020,2025", "0-17,18-64,65+", "00:00,00:30,01:00", "1,2,3"] {
        assert_reads(&format!("item,{steps}\n{records}"), &format!("item,{steps}: 2 3"));
    }
    assert_eq!(Case::new(format!("item,01.2026,02.2026,03.2026\n{records}")).read().names[1], "01.2026");
    for text in ["Ann,1,2,3\nBob,4,5,6\nCy,7,8,9\n", "Ann,1990,2010,2015\nBob,1985,2003,2020\n"] {
        assert_eq!(Case::new(text).read().rows.len(), text.lines().count());
    }
}

#[test]
fn export_without_records_may_precede_another() {
    let top = "Account,DE00 1234\nPeriod:,2026-03-14\nBranch,41\n";
    for gap in ["", "\n"] {
        let text = format!("{top}id,day,tax\n{gap}{top}id,day,tax\n1,2026-01-02,3\n2,2026-01-03,4\n");
        let first = 9 + gap.len();
        assert_reads(&text, &format!("id,day,tax: {first} {}", first + 1));
    }
    let text = format!("id,day,tax\ntax,day,id\n{}", "1,2026-01-02,3\n".repeat(6));
    assert_reads(&text, "id,day,tax: 3 4 5 6 7 8");
}

#[test]
fn second_export_does_not_outvote_the_first() {
    let top = "Account,DE00 1234\nCurrency,EUR\nBranch,41\n\n";
    let outcome = Case::new(format!("{top}net,visits\n2.5,8\n{top}visits,net\n9,3.5\n")).read();
    assert_eq!(by_name(&outcome, &["net", "visits"]), ["2.5 8", "3.5 9"]);
    let outcome = Case::new("No;Kind;Town\n1;a;Ely;\n2;b;Rye;\nNo;Kind;Town;Kg\n3;c;Wem;4;\n4;d;Ayr;5;\n").read();
    assert_eq!(by_name(&outcome, &["No", "Town", "Kg"]), ["1 Ely -", "2 Rye -", "3 Wem 4", "4 Ayr 5"]);
}

#[test]
fn footer_of_the_first_export_says_nothing_about_the_columns() {
    let foot = "Open deals by region,,\nRun by Ann,,\n";
    let outcome = Case::new(format!("id,name,qty\n{foot}id,name,qty\n1,Ann,2\n2,Bob,3\n{foot}")).read();
    assert_eq!(by_name(&outcome, &["id"]), ["1", "2"]);
}

#[test]
fn total_above_a_second_header_is_not_its_title() {
    let outcome = Case::new("id,net,day\n1,2,x\n\nTotal:,2,\n\nid,net,day,tax\n2,3,y,4\n").read();
    assert_eq!(outcome.faults(), [(4, RejectCode::UnprovenTotal)]);
}

#[test]
fn header_without_records_needs_a_plain_title_above_it() {
    assert_eq!(Case::new("# exported today\n# 0 records\nNote;State\n").read().names, ["Note", "State"]);
    assert_eq!(Case::new("note\nleft\nspare nut\nred; green; blue\nlate\n").read().rows.len(), 4);
}

#[test]
fn table_of_two_columns_is_found_below_its_title() {
    let details = "Account,DE00 1234\nCurrency,EUR\n\n";
    for text in [
        format!("{details}name,age\n{}Bob,41\n", "Ann,\n".repeat(6)),
        format!("{details}name,age\nBob,41,\n"),
        "Sales report\nname,town\nAnn,Ely\nSource: the till\nPage 1 of 1\n".to_owned(),
    ] {
        assert_eq!(Case::new(&text).read().names[0], "name", "{text}");
    }
}

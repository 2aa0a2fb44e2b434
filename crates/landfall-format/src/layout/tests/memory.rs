//! Files that follow others in one feed.

use serde_json::json;

use super::{ORDERS, forms, outline};
use crate::testing::{Case, Outcome};

const STATEMENT: &str = "Account,Giro 12\n\nBalance on 4 May:,17.50\n\nday,payee,purpose,amount\n";
const ENTRIES: &str = "2026-05-01,Baker,Bread,-2.50\n2026-05-02,Works,Wage,20\n";

/// The parts of `later` in each form, as it is read after `earlier` in the same form.
fn after(earlier: &str, later: &str) -> Vec<Vec<Outcome>> {
    let pairs = forms(earlier).into_iter().zip(forms(later));
    pairs.map(|(earlier, later)| later.after(&earlier).try_parts().unwrap()).collect()
}

#[track_caller]
pub(super) fn assert_reads_after(earlier: &str, later: &str, expected: &str) {
    for (form, parts) in after(earlier, later).iter().enumerate() {
        assert_eq!(outline(parts), expected, "form {form} of\n{later}{:?}", parts[0].notices);
    }
}

#[test]
fn layout_has_the_header_and_the_keys_that_read_it() {
    let layouts = Case::new("Orders of 4 May\nid;name\n1;Ann\n").read().layouts;
    assert_eq!((layouts.len(), layouts[0].format.as_str()), (1, "delimited"));
    assert_eq!(layouts[0].signature, ["id", "name"]);
    assert_eq!((&layouts[0].keys["delimiter"], &layouts[0].keys["header"]), (&json!(";"), &json!(true)));
    assert!(!layouts[0].keys.contains_key("skip_head"));
    assert_eq!(Case::new(ORDERS).with(json!({"skip_tail": 0})).read().layouts.len(), 1);
}

#[test]
fn day_with_one_row_or_none_reads_like_a_busy_one() {
    let busy = format!("{STATEMENT}{ENTRIES}");
    assert_reads_after(&busy, STATEMENT, "day,payee,purpose,amount:");
    assert_reads_after(&busy, &format!("{STATEMENT},Baker,Bread,\n"), "day,payee,purpose,amount: 6");
    assert_reads_after(&busy, &format!("Giro\nHolder,Ann\n{STATEMENT}"), "day,payee,purpose,amount:");
    for (parts, earlier) in after(&busy, STATEMENT).iter().zip(forms(&busy)) {
        assert_eq!(parts[0].layouts, earlier.read().layouts);
        assert!(!parts[0].has_notice("title"), "{:?}", parts[0].notices);
    }
}

#[test]
fn header_of_two_rows_is_known_without_records() {
    let header = ",Sales,,Cost,\nid,net,tax,net,tax\n";
    assert_reads_after(&format!("{header}1,2,3,4,5\n"), header, "id,Sales net,Sales tax,Cost net,Cost tax:");
}

#[test]
fn row_of_words_is_a_record_in_a_feed_without_a_header() {
    let busy = "Ann,Ely,30\nBob,Rye,41\n";
    assert_reads_after(busy, "Cy,Wem,unknown\n", "column_1,column_2,column_3: 1");
    assert_reads_after(busy, "Cy,Wem,old\nDi,Ayr,5\n", "column_1,column_2,column_3: 1 2");
    assert_reads_after(busy, "name,town,age\nDi,Ayr,5\n", "name,town,age: 2");
    assert_eq!(
        Case::new("Cy,Wem,old\n").for_table_without_layout(&["column_1", "column_2", "column_3"]).read().rows.len(),
        1
    );
}

#[test]
fn day_of_only_text_that_may_lack_its_header_is_a_question() {
    let people = Case::new("Name,Town\nAnn,Ely\nBob,Rye\n");
    for day in ["Cy,Wem\nDi,Ayr\nEd,Looe\n", "Cy,Wem\n"] {
        let message = Case::new(day).after(&people).try_parts().err().unwrap().to_string();
        assert!(message.starts_with("it can be read in two ways") && message.contains("format.header"), "{message}");
        for has_header in [true, false] {
            let outcome = Case::new(day).with(json!({"header": has_header})).after(&people).read();
            assert_eq!(outcome.rows.len() + usize::from(has_header), day.lines().count());
        }
    }
    for header in ["Product,Finish", "alloy,finish", "Alloy_A,Finish", "ALLOY,FINISH", "Alloy,Town", "Alloy;Finish"] {
        let delimiter = if header.contains(';') { ";" } else { "," };
        let other = format!("{header}\nBrass{delimiter}Matt\nSteel{delimiter}Gloss\n");
        assert_eq!(Case::new(other).after(&people).read().rows.len(), 2, "{header}");
    }
    let typed = Case::new("Name,Age\nAnn,30\nBob,41\n");
    assert_eq!(Case::new("Alloy,Finish\nBrass,Matt\n").after(&typed).read().rows.len(), 1);
}

#[test]
fn delimiter_is_remembered_where_one_row_would_not_show_it() {
    let later = Case::new("1,5;2,5,0\n").after(&Case::new("1;2\n3;4\n"));
    assert_eq!(later.read().table(), ["1: 1,5|2,5,0"]);
}

#[test]
fn file_of_another_kind_is_detected_afresh_and_a_key_wins() {
    let other = Case::new("a;b\n1;2\n").after(&Case::new(ORDERS)).read();
    assert_eq!((other.table(), other.layouts[0].signature.join(" ")), (vec!["2: 1|2".to_owned()], "a b".to_owned()));
    assert_eq!(Case::new(ORDERS).after(&Case::new(ORDERS)).with(json!({"header": false})).read().rows.len(), 4);
}

#[test]
fn records_above_a_known_header_are_no_title() {
    let later = format!("code,price,stock\n1,2,3\n4,5,6\n\n{ORDERS}");
    assert_reads_after(&format!("Orders\n{ORDERS}"), &later, "code,price,stock: 2 3; id,name,units,amount: 6 7 8");
}

#[test]
fn poor_first_file_teaches_nothing() {
    for text in ["", "Ann,Ely\n", "1,2\n", "Ann,Ely\nBob,Rye\n"] {
        assert_eq!(Case::new(text).read().layouts, [], "{text}");
    }
}

//! Totals, notes, and the records that look like them.

use std::{
    io::Cursor,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use landfall_core::{LeftOutAs, Limits, RejectCode};
use proptest::prelude::*;
use serde_json::json;

use super::{ORDERS, SALES, assert_reads, forms, memory::assert_reads_after};
use crate::{
    excel::tests::xlsx::sheet,
    format::Reopen,
    testing::{Case, Outcome, format, seeded},
};

#[test]
fn totals_and_notes_below_a_table_are_left_out_with_their_text() {
    for foot in [
        "Total,,7,36.75",
        "TOTAL:,,,36.75",
        ",Total,7,36.75",
        "Total,3,7,36.75",
        "Kokku,,7,36.75",
        "\nGrand total,,7,36.75\n\n\n",
        "Total,,7,36.75\n\nSource: the till\nPrices exclude tax",
        "Generated on 2026-03-04 10:00",
        "3 rows",
        "\n(3 rows affected)",
        "\nExported,2026-03-04",
        "\nSmall print",
        "*** End of report ***",
        "```",
    ] {
        let text = format!("{ORDERS}{foot}");
        let named: Vec<_> = (5..).zip(foot.lines()).filter(|(_, line)| !line.is_empty()).collect();
        for notices in assert_reads(&text, "id,name,units,amount: 2 3 4") {
            assert!(named.iter().all(|(number, _)| notices.contains(&format!(" {number} (\""))), "{notices}");
            assert!(notices.contains("format.skip_tail = 0"));
        }
        let outcome = Case::new(&text).read();
        assert_eq!(outcome.left_out.iter().map(|line| (line.row, line.text.as_str())).collect::<Vec<_>>(), named);
        assert!(forms(&text).iter().all(|case| case.read().left_out.len() == named.len()));
        assert_eq!(outcome.skipped, named.len() as u64);
    }
    assert_eq!(Case::new(format!("{ORDERS}Summe,36.75")).read().left_out[0].reason, LeftOutAs::Total);
}

#[test]
fn labelled_line_without_proof_is_a_reject() {
    for foot in ["Total,,7,99", "Total,,8,36.75", "Total,,,", "Average,,2.3,12.25", ",,7,36.75", "Total due,,,44.1"] {
        assert_reads(&format!("{ORDERS}{foot}"), "id,name,units,amount: 2 3 4 5!");
    }
    assert_reads(&format!("{ORDERS}Subtotal,,,36.75\nVAT,,,7.35\nTotal due,,,44.1"), "id,name,units,amount: 2 3 4 6!");
    assert_reads(&format!("{SALES}Total,21"), "name,amount: 2 3 4 5!");
    assert_reads("name,amount\nAnn,5\nBob,6\nTotal,11\n", "name,amount: 2 3 4!");
    let outcome = Case::new("name,n\nAnn,1\nSuma,1\n").read();
    assert_eq!(
        (outcome.faults(), outcome.rejects[0].record.as_str()),
        (vec![(3, RejectCode::UnprovenTotal)], "Suma,1")
    );
    assert!(outcome.rejects[0].reason.contains("format.skip_matching"));
}

#[test]
fn feed_that_has_shown_its_totals_needs_fewer_rows() {
    let busy = format!("{SALES}Total,20\n");
    assert_reads_after(&busy, "name,amount\nAnn,5\nTotal,5\n", "name,amount: 2");
    assert_reads_after(&busy, "name,amount\nTotal,0\n", "name,amount:");
    assert_reads_after(&busy, "name,amount\nAnn,5\nTotal,6\n", "name,amount: 2 3!");
    assert_reads_after(&busy, "name,amount\nAnn,5\nSuma,5\n", "name,amount: 2 3!");
    assert_reads_after(SALES, "name,amount\nAnn,5\nTotal,5\n", "name,amount: 2 3!");
}

#[test]
fn record_that_resembles_a_total_or_a_note_lands() {
    for record in ["Di,20", "Total Energies,4", "Total Energies,9", "Max,20", ",4", "Di,", "Line 3,"] {
        assert_eq!(assert_reads(&format!("{SALES}{record}"), "name,amount: 2 3 4 5"), ["", "", ""]);
    }
    assert_reads("id,name,age\n1,Ann,30\n2,Bob,41\n,Max,29", "id,name,age: 2 3 4");
    assert_reads("item,a,b\nLine 1,1,2\nLine 2,3,4\nLine 3,,", "item,a,b: 2 3 4");
    assert_reads("name,town,n\nAnn,Ely,1\nTotal,Paris,40\nBob,Rye,2", "name,town,n: 2 3 4");
    assert_reads(&format!("{SALES}Total Energies,4\nTotal,24"), "name,amount: 2 3 4 5");
}

#[test]
fn line_that_reads_like_a_note_but_could_be_a_record_is_a_reject() {
    for record in ["Source: web,", "3 rows,", "End of report,"] {
        assert_reads(&format!("{SALES}{record}"), "name,amount: 2 3 4 5!");
    }
    assert_eq!(Case::new(format!("{SALES}Note: fragile,")).read().faults(), [(5, RejectCode::PossibleNote)]);
}

#[test]
fn footer_of_several_lines_below_a_gap_is_left_out() {
    let footer = "\n\nDeals by region\nConfidential - do not pass on\nPrinted by Ann\nMill and Co\n";
    assert_reads(
        &format!("deal,stage,amount\nMill,Open,12\nYard,Won,8\nDock,Open,\n{footer}"),
        "deal,stage,amount: 2 3 4",
    );
}

#[test]
fn subtotals_are_proven_by_their_own_groups() {
    let group = |name: &str| format!("{name},1\n{name},2\n{name},4\n{name} Total,7\n");
    let text = format!(
        "region,n\n{}{}Total,14\n{}West,5\nWest Total,5\nTotal,12\nGrand Total,26",
        group("North"),
        group("South"),
        group("East")
    );
    assert_reads(&text, "region,n: 2 3 4 6 7 8 11 12 13 15");
    assert_reads(&format!("{ORDERS}Subtotal,,7,36.75\n4,Di,1,1\nTotal,,8,37.75\n"), "id,name,units,amount: 2 3 4 6");
    assert_reads(&format!("{ORDERS}Subtotal,,7,30\n4,Di,1,1\nTotal,,8,37.75\n"), "id,name,units,amount: 2 3 4 6 5!");
    assert_reads("n,name\n1,Ann\n2,Bob\n4,Cy\n7,Total\n5,Di\n", "n,name: 2 3 4 6");
}

#[test]
fn sums_are_exact_however_the_numbers_are_spelt() {
    let rejects = |[a, b, c, sum]: [&str; 4]| {
        let outcome = Case::new(format!("name;amount\nAnn;{a}\nBob;{b}\nCy;{c}\nSumme;{sum}\n")).read();
        assert_eq!(outcome.rows.len(), 3);
        outcome.rejects.len()
    };
    for numbers in [
        ["1.234,50", "0,75", "1", "1.236,25"],
        ["$1,000.10", "(0.20)", "$0", "$999.90"],
        ["1 000", "5-", "1", "996"],
        ["1,23,456.78", "0.01", "1", "1,23,457.79"],
        ["0.1", "0.2", "0", "0.30000000000000004"],
        ["0.333", "0.333", "0.333", "1.00"],
    ] {
        assert_eq!(rejects(numbers), 0, "{numbers:?}");
    }
    for numbers in
        [["9007199254740992", "1", "1", "9007199254740993"], ["1.10", "2", "3", "6.11"], ["1,5", "2,5", "3", "3"]]
    {
        assert_eq!(rejects(numbers), 1, "{numbers:?}");
    }
}

#[test]
fn total_of_amounts_that_name_their_currency_is_proven() {
    for form in ["USD #", "# EUR", "# zł", "R$ #", "₹#", "#円"] {
        let rows = [("Ann", "1.50"), ("Bob", "2"), ("Cy", "4.25"), ("Total", "7.75")];
        let rows = rows.map(|(name, number)| format!("{name},{}\n", form.replace('#', number)));
        assert_reads(&format!("name,amount\n{}", rows.concat()), "name,amount: 2 3 4");
    }
    assert_reads("name,EUR 2025,EUR 2026\nAnn,1,2\n", "name,EUR 2025,EUR 2026: 2");
}

#[test]
fn quiet_day_may_say_so_in_another_language() {
    assert_reads_after(ORDERS, "id,name,units,amount\nKeine Umsätze vorhanden\n", "id,name,units,amount:");
}

#[test]
fn label_may_be_in_any_script_and_case() {
    for label in ["Gesamtbetrag", "Subtotaal", "Общий итог", "Σύνολο", "Součet", "小計", "المجموع"]
    {
        assert_reads(&format!("{SALES}{label},20\nDi,1\n"), "name,amount: 2 3 4 6");
    }
}

#[test]
fn subtotal_may_have_other_words_to_its_left() {
    for opening in ["N/A,Total", "North,Subtotal"] {
        let rows = "North,Ann,2\n".repeat(50);
        for case in forms(&format!("region,name,n\n{rows}{opening},100\n{rows}")) {
            let outcome = case.read();
            assert_eq!((outcome.rows.len(), outcome.rejects.len(), outcome.left_out.len()), (100, 0, 1), "{opening}");
        }
    }
    assert_reads("land,sex,n\nPeru,Male,4\nPeru,Female,5\nPeru,Total,9\n", "land,sex,n: 2 3 4");
}

#[test]
fn total_after_the_name_of_its_group_is_left_out_only_on_proof() {
    let north = "region,name,n\nNorth,Ann,1\nNorth,Bob,2\nNorth,Cy,3\n";
    let south = "South,Di,4\nSouth,Ed,5\n";
    assert_reads(&format!("{north}North,Total,6\n{south}South,Total,9\n"), "region,name,n: 2 3 4 6 7");
    assert_reads(&format!("{north}North,Total,6\n{south}South,Total,8\n"), "region,name,n: 2 3 4 6 7 8!");
    assert_reads(&format!("{north}North,Total,7\n{south}"), "region,name,n: 2 3 4 5 6 7");
    assert_reads(&format!("{north}South,Total,6\n{south}"), "region,name,n: 2 3 4 5 6 7");
    let rows = "South,Di,4\n".repeat(60);
    for case in forms(&format!("{north}North,Total,6\n{rows}")) {
        assert_eq!(case.read().rows.len(), 63);
    }
}

#[test]
fn total_with_more_than_sums_does_not_land() {
    let ads = "ad,unit,clicks,rate\nA,EUR,10,0.5\nB,EUR,20,0.25\nC,EUR,15,1\n";
    assert_reads(&format!("{ads}Total: account,EUR,45,0.6"), "ad,unit,clicks,rate: 2 3 4 5!");
    assert_reads(&format!("{ads}Summe Kunden,EUR,45,1.75"), "ad,unit,clicks,rate: 2 3 4");
    assert_reads(&format!("{ads}Total Energies,EUR,45,0.6"), "ad,unit,clicks,rate: 2 3 4 5");
    assert_reads("name,hours\nAnn,7:30\nBob,8:15\nTotal,15:45", "name,hours: 2 3 4!");
    assert_reads(&format!("{ORDERS}Record count,3,,"), "id,name,units,amount: 2 3 4 5!");
    assert_reads(&format!("{ORDERS}--,----,--,-----\n,Total,7,36.75"), "id,name,units,amount: 2 3 4");
}

#[test]
fn zero_in_a_total_neither_proves_nor_disproves_it() {
    assert_reads(&format!("{ORDERS}0,Total,7,36.75"), "id,name,units,amount: 2 3 4");
    assert_reads(&format!("{ORDERS}Total,,0,36.75"), "id,name,units,amount: 2 3 4");
    assert_reads(&format!("{ORDERS}Total,,0,0"), "id,name,units,amount: 2 3 4 5!");
    assert_reads(&format!("{ORDERS}0,Total,0,36.75"), "id,name,units,amount: 2 3 4 5");
    assert_reads("name,a,b\nAnn,1,2\nBob,3,4\nTotal,0,6\n", "name,a,b: 2 3 4!");
}

#[test]
fn total_may_count_from_below_a_summary_in_the_first_row() {
    let text = "name,town,n\nAll shops,UK,20\nAnn,Ely,5\nBob,Rye,6\nCy,Wem,9\nTotal,,20\n";
    assert_reads(text, "name,town,n: 2 3 4 5");
    assert_eq!(Case::new(text).read().part.options["skip_tail"], 1);
    assert_reads_after(&format!("{SALES}Total,20\n"), &format!("{SALES}Total,15\n"), "name,amount: 2 3 4 5!");
}

#[test]
fn one_sum_does_not_make_an_unknown_word_a_label() {
    let years = "year,n\n2019,1\n2022,2\n2025,3\n";
    assert_reads(&format!("{years}Unknown,6"), "year,n: 2 3 4 5");
    assert_reads(&format!("{years}Earlier,6"), "year,n: 2 3 4 5!");
}

/// The outcome of a file, and how often it was opened again.
fn read_counting(name: &str, bytes: Vec<u8>) -> (Outcome, usize) {
    let opened = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&opened);
    let copy = bytes.clone();
    let reopen = Reopen(Arc::new(move || {
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(Box::new(Cursor::new(copy.clone())))
    }));
    let format = format(json!({}), Limits::default()).unwrap().reopening_by(reopen);
    let mut decoder = format.open(name, bytes.len() as u64, Box::new(Cursor::new(bytes)), 64 << 10).unwrap();
    let mut outcome = Outcome::default();
    while let Some(piece) = decoder.next_piece().unwrap() {
        piece.block.decode(&mut |batch| outcome.add(batch)).unwrap();
    }
    (outcome, opened.load(Ordering::Relaxed))
}

#[test]
fn long_table_is_read_again_once_and_only_for_a_labelled_line() {
    let rows = format!("{},0.01\n", "x".repeat(200)).repeat(2000);
    let counts = |name: &str, bytes: Vec<u8>| {
        let (outcome, opened) = read_counting(name, bytes);
        (outcome.rows.len(), outcome.rejects.len(), opened)
    };
    let of_text = |text: String| counts("a.csv", format!("name,n\n{text}").into());
    assert_eq!(of_text(rows.clone()), (2000, 0, 0));
    assert_eq!(of_text(format!("{rows}Total,20\n")), (2000, 0, 1));
    assert_eq!(of_text(format!("{rows}Total,20.01\n")), (2000, 1, 1));
    assert_eq!(of_text(format!("{rows}Subtotal,20\n{rows}Subtotal,20\n{rows}Total,60\n")), (6000, 0, 1));

    let mut archive = tar::Builder::new(Vec::new());
    for (name, foot) in [("a.csv", "Total,20\n"), ("b.csv", ""), ("c.csv", "Di,1\nTotal,21\n")] {
        let text = format!("name,n\n{rows}{foot}");
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    assert_eq!(counts("all.tar", archive.into_inner().unwrap()), (6001, 0, 1));
}

#[test]
fn long_sheet_has_its_totals_proven() {
    let rows = "Ann|2\n".repeat(5100);
    let (outcome, _) =
        read_counting("a.xlsx", sheet(&format!("name|n\n{rows}Subtotal|10200\nBob|1\nTotal|10202\nTotal|10201")));
    assert_eq!((outcome.rows.len(), outcome.faults()), (5101, vec![(5104, RejectCode::UnprovenTotal)]));
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn subtotal_is_left_out_only_if_it_is_the_sum_to_the_cent(
        groups in prop::collection::vec((prop::collection::vec(1000..900_000i64, 3..7), -1..2i64), 1..5),
    ) {
        let spelt = |cents: i64| format!("{}.{:02}", cents / 100, cents % 100);
        let mut text = "item,amount\n".to_owned();
        for (amounts, error) in &groups {
            text.extend(amounts.iter().map(|cents| format!("bolt,{}\n", spelt(*cents))));
            text += &format!("Subtotal,{}\n", spelt(amounts.iter().sum::<i64>() + error));
        }
        let outcome = Case::new(&text).read();
        prop_assert_eq!(outcome.rows.len(), groups.iter().map(|(amounts, _)| amounts.len()).sum::<usize>());
        prop_assert_eq!(outcome.rejects.len(), groups.iter().filter(|(_, error)| *error != 0).count(), "{}", text);
    }
}

#[test]
fn total_that_follows_its_numbers_and_leaves_a_column_empty_is_a_reject() {
    assert_reads("net,name,note\n0,Total,\n", "net,name,note: 2!");
    assert_reads("net,name,note\n1,Ann,\n2,Bob,\n3,Cy,x\n9,Total,\n", "net,name,note: 2 3 4 5!");
}

#[test]
fn subtotal_of_one_number_or_of_none_is_a_reject_and_ends_its_group() {
    assert_reads("n,name\n5,Ann\n5,Subtotal\n1,Bob\n2,Cy\n4,Di\n7,Subtotal\n", "n,name: 2 4 5 6 3!");
    assert_reads("name,n\nAnn,\nTotal North,0\nBob,2\nCy,3\nDi,4\n", "name,n: 2 4 5 6 3!");
}

#[test]
fn numbers_that_only_repeat_those_above_them_are_a_record() {
    assert_reads("id,a,b\n7,,\n,5,5\n,5,5\n", "id,a,b: 2 3 4");
}

#[test]
fn total_of_an_export_without_records_proves_no_later_one() {
    assert_reads(&format!("name,amount\nTotal,7\n{SALES}Total,27\n"), "name,amount: 4 5 6 2! 7!");
}

#[test]
fn subtotal_is_found_between_long_delimiters() {
    let text = "n,name\n1,Ann\n2,Bob\n4,Cy\n7,Total sales\n5,Di\n".replace(',', "~|~");
    assert_eq!(Case::new(text).read().rows.len(), 4);
}

#[test]
fn labelled_line_is_a_reject_where_a_record_is_missing_from_the_sums() {
    let outcome = Case::new("n,name\n1,Ann\n2,Bob,x\n4,Cy\n8,Di\n15,Total\n").read();
    assert_eq!(outcome.faults(), [(3, RejectCode::FieldCount), (6, RejectCode::UnprovenTotal)]);
    let text = "n,name\n1,Ann\n2,Bob\n3,Total North\n5,Max\n1,Cy\n2,Di\n8,Total South\n";
    assert_reads(text, "n,name: 2 3 6 7 4! 5! 8!");
}

#[test]
fn zero_total_right_below_a_second_header_is_no_record() {
    assert_reads("n,name\n1,Ann\n2,Bob\n4,Cy\n7,Total\n\nn,name\n0,Total\n", "n,name: 2 3 4");
}

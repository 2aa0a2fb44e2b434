use landfall_core::{Origin, TableSchema};
use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

use super::support::*;
use crate::Coverage;

fn declared(entry: Value, current: Option<&TableSchema>, written: &str) -> Landed {
    load(json!({"columns": {"v": entry}}), current, &File::named("v", written))
}

fn money(current: Option<&TableSchema>, written: &str) -> Landed {
    declared(json!({"type": "decimal(12,2)"}), current, written)
}

#[test]
fn declared_decimal_reads_amounts() {
    for (written, read) in [
        (
            "$1,200.50|($4.50)|$(4.25)|-$3|$-2| $ - |$.50|USD 7|8 USD|US$9",
            "1200.50|-4.50|-4.25|-3.00|-2.00|0.00|0.50|7.00|8.00|9.00",
        ),
        ("-1.000,00 €|950,00\u{a0}€|€ 3,10-|EUR-4|(5,25 EUR)|–6,50€", "-1000.00|950.00|-3.10|-4.00|-5.25|-6.50"),
        ("5.00 DR|20.00 CR|1,000.00Dr.|CR 7", "-5.00|20.00|-1000.00|7.00"),
        ("₹1,23,456.78|Rs.50|Rs. 12,34,567|INR 1,500", "123456.78|50.00|1234567.00|1500.00"),
        ("(3.25)|−4.50|5.75-|+12.50|.25", "-3.25|-4.50|-5.75|12.50|0.25"),
        ("  1.234,50-|     12,00 ", "-1234.50|12.00"),
        ("CHF 1'234.50|Fr. 2.00", "1234.50|2.00"),
        ("$5.00 CAD|C$6", "5.00|6.00"),
        ("1 234,50 zł", "1234.50"),
        ("$1,200", "1200.00"),
    ] {
        assert_eq!(money(None, written).values("v").join("|"), read);
    }
}

#[test]
fn what_is_no_amount_is_rejected() {
    let written =
        "5 PCS|5%|50¢|-(5)|(5 DR)|-5 CR|(5|5)|$$5|$|5k|$5m|950.-|950,- €|$1,2,3|$1e3|1,23,45|123,45,678|€1.500";
    assert_eq!(money(None, written).rejected().join("|"), written);
}

#[test]
fn key_says_which_side_is_negative() {
    let entry = json!({"type": "decimal(9,2)", "negative": "CR"});
    assert_eq!(declared(entry, None, "5.00 DR|20.00 CR|3").values("v"), ["5.00", "-20.00", "3.00"]);
    let entry = json!({"type": "decimal(9,2)", "negative": "DR"});
    assert_eq!(declared(entry, None, "20.00 CR|3").values("v"), ["20.00", "3.00"]);
}

#[test]
fn credit_with_no_debit_beside_it_is_given_no_sign() {
    let bill = money(None, "20.00 CR|3");
    assert_eq!((bill.values("v"), bill.rejected()), (vec!["3.00"], vec!["20.00 CR"]));
    assert!(bill.rejects[0].reason.contains("columns.v.negative = \"CR\""), "{:?}", bill.rejects);
    assert_eq!(money(None, "20.00 CR").rejected(), ["20.00 CR"]);
    assert_eq!(money(None, "20.00 DR|3").values("v"), ["-20.00", "3.00"]);
}

#[test]
fn first_debit_in_a_later_block_gives_up_the_sample() {
    let shape = shape(json!({"columns": {"v": {"type": "integer"}}}));
    let streamed = |written| stream(&shape, None, &File::named("v", written), 1, Coverage::Sample).unwrap().is_some();
    assert_eq!(["1 DR|2 CR|3", "1|2 CR|3", "1 CR|2|3 DR"].map(streamed), [true, true, false]);
}

#[test]
fn brackets_the_minus_and_indian_groups_are_inferred() {
    for (written, read) in [
        ("(3.25)|4.00", "-3.25|4.00"),
        ("(500)|200", "-500|200"),
        ("(1.234,50)|7", "-1234.50|7.00"),
        ("−7|−1.5e3", "-7.0|-1500.0"),
        ("1,23,456.78|12,345.00", "123456.78|12345.00"),
        ("12,34,567|1,500", "1234567|1500"),
    ] {
        let landed = load(json!({}), None, &File::named("v", written));
        assert_eq!((landed.values("v").join("|"), landed.notices), (read.to_owned(), vec![]));
    }
    for written in ["(1)|(2)", "$4.50|3", "5.00 DR", "(020)|5"] {
        assert_eq!(load(json!({}), None, &File::named("v", written)).values("v").join("|"), written);
    }
}

#[test]
fn currencies_are_not_merged() {
    let mixed = money(None, "$5.00|€6.00|7.00");
    assert_eq!((mixed.values("v"), mixed.rejected()), (vec!["7.00"], vec!["$5.00", "€6.00"]));
    assert!(mixed.rejects[0].reason.contains("several currencies"), "{:?}", mixed.rejects);

    let first = money(None, "$5.00|USD 6");
    let later = money(Some(&first.table), "€6.00|$1|CAD 2");
    assert_eq!((later.values("v"), later.rejected()), (vec!["1.00"], vec!["€6.00", "CAD 2"]));

    let with_key =
        |currency| declared(json!({"type": "decimal(12,2)", "currency": currency}), Some(&first.table), "€6|$1");
    assert_eq!(with_key("EUR").values("v"), ["6.00"]);
    assert_eq!(with_key("any").values("v"), ["6.00", "1.00"]);
    assert_eq!(with_key("EUR").table, first.table);
}

#[test]
fn second_currency_in_a_later_block_gives_up_the_sample() {
    let shape = shape(json!({"columns": {"v": {"type": "integer"}}}));
    let streamed = |written| stream(&shape, None, &File::named("v", written), 1, Coverage::Sample).unwrap().is_some();
    assert_eq!(["$1|2|$3", "$1|2|€3", "1|€3"].map(streamed), [true, false, false]);
}

#[test]
fn noise_of_a_float_is_no_digit_of_a_declared_decimal() {
    let config = json!({"columns": {"v": {"type": "decimal(18,2)"}}});
    let fits = "[903.9000000000001, 0.30000000000000004, -19.989999999999998, 99.99999999999999]";
    assert_eq!(load(config.clone(), None, &File::json(fits)).values("v"), ["903.90", "0.30", "-19.99", "100.00"]);
    assert_eq!(money(None, "903.9000000000001").values("v"), ["903.90"]);
    let misfits = "[0.234, 903.900000000001, 0.3333333333333333, 12345678901234.567, \
                   1.0000000000000000001, 5.551115123125783e-17]";
    assert_eq!(load(config, None, &File::json(misfits)).rejects.len(), 6);
    assert_eq!(money(None, "9999999999.9999999").rejects.len(), 1);
    let inferred =
        load(json!({}), Some(&table(Origin::Inferred, &["v decimal(18,2)"])), &File::json("[903.9000000000001]"));
    assert_eq!(inferred.values("v"), ["903.9000000000001"]);
}

#[test]
fn columns_of_amounts_are_named_with_a_type_that_reads_them() {
    let file = File::delimited(
        "usd|eur|side|plus|padded|zip|phone|part|mixed|open|bill|plain|word\n\
         $1,200.505|-950,00 €|5.00 DR|+12.50| 1.234,50-|01234|+4915112|CAD-12|$5|€1.500|5.00 CR|1.50|$5\n\
         ($4)|NULL|2.00 CR|-3.00| 12,00 |90210|+3312345|CAD-13|€5|€2.500|7.00|2.50|free",
    );
    let shape = shape(json!({}));
    let profile = file.whole_profile(&shape);
    let named = shape.amount_columns(&shape.plan(None, &[&profile]).unwrap(), &[&profile]);
    let listed: Vec<_> = named.iter().map(|(name, column_type)| format!("{name} {column_type}")).collect();
    let expected =
        ["usd decimal(18,3)", "eur decimal(18,2)", "side decimal(18,2)", "plus decimal(18,2)", "padded decimal(18,2)"];
    assert_eq!(listed, expected);

    let columns: Value = named.iter().map(|(name, column_type)| (name.clone(), json!({"type": column_type}))).collect();
    let landed = load(json!({"columns": columns}), None, &file);
    assert_eq!(landed.rows[0][..5], ["1200.505", "-950.00", "-5.00", "12.50", "-1234.50"]);
    assert_eq!(landed.rejects, []);
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn amount_is_read_however_it_is_dressed(
        cents in 1..10_000_000_000u64,
        (thousands, decimal) in select(vec![(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ".")]),
        currency in select(vec!["#", "$#", "# €", "GBP #", "#SEK", "R$ #", "kr. #", "#\u{a0}Kč"]),
        sign in select(vec!["#", "-#", "−#", "(#)", "#-", "# DR"]),
        is_sign_inside: bool,
    ) {
        let whole = (cents / 100).to_string();
        let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(|group| str::from_utf8(group).unwrap()).collect();
        let digits = format!("{}{decimal}{:02}", groups.join(thousands), cents % 100);
        let (outer, inner) = if is_sign_inside && sign != "# DR" { (currency, sign) } else { (sign, currency) };
        let written = outer.replace('#', &inner.replace('#', &digits));
        let expected = format!("{}{whole}.{:02}", if sign == "#" { "" } else { "-" }, cents % 100);
        let landed = money(None, &written);
        prop_assert_eq!(landed.values("v"), [expected], "{}", written);
    }
}

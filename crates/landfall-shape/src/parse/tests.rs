//! The fast parsers, against the standard library and chrono.

use chrono::{DateTime, NaiveDate};
use proptest::{prelude::*, string::string_regex};

use super::*;
use crate::{convention::Convention, tests::support::seeded};

/// Compiled once, where a bare pattern would be compiled for each case.
fn matching(pattern: &str) -> impl Strategy<Value = String> + use<> {
    string_regex(pattern).unwrap()
}

#[test]
fn calendar_agrees_with_chrono() {
    for year in [1, 4, 100, 400, 1900, 1969, 1970, 2000, 2023, 2024, 2100, 9999] {
        for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
            let expected = NaiveDate::from_ymd_opt(year, month, day).map(|date| date.to_epoch_days());
            let parsed = Moment::parse_iso(format!("{year:04}-{month:02}-{day:02}").as_bytes());
            assert_eq!(parsed.and_then(Moment::to_date), expected, "{year}-{month}-{day}");
        }
    }
}

#[test]
fn one_wrong_byte_spoils_an_iso_timestamp() {
    let valid = *b"2026-03-04T05:06:07";
    assert!(Moment::parse_iso(&valid).is_some());
    for (place, byte) in (0..valid.len()).flat_map(|place| [b'/', b';', b'x', 0, 0xff].map(|byte| (place, byte))) {
        let mut text = valid;
        text[place] = byte;
        assert_eq!(Moment::parse_iso(&text), None, "{}", text.escape_ascii());
    }
}

#[test]
fn a_long_float_is_taken_only_if_it_is_what_its_double_prints_as() {
    let mut seed = 1_u64;
    let mut taken = 0;
    for power in (-5..15).cycle().take(20_000) {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let float = (1.0 + 9.0 * (seed as f64 / u64::MAX as f64)) * 10_f64.powi(power);
        let printed = (-float).to_string();
        let (start, _) = printed.split_at(printed.len() - 1);
        let respelt = (0..10).flat_map(|digit| [format!("{start}{digit}"), format!("{printed}{digit}")]);
        for text in respelt {
            let Some(found) = plain::float(Field::new(text.as_bytes(), text.len()), b'.') else { continue };
            let shortest = if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
            assert_eq!(found, text.parse::<f64>().unwrap());
            assert_eq!(found.to_string(), shortest);
            taken += usize::from(text == printed);
        }
    }
    assert!(taken > 19_000, "{taken}");
}

#[test]
fn dates_in_full_figures_are_read_as_by_the_general_path() {
    let times = ["", " 05:06:07", " 05:06", " 05:06:07 pm", "T23:59:59.5+02:00", " 10:00-11:30", ", 05:06:07", "x"];
    let dates = ["03.04.2026", "31/12/1999", "12-31-1999", "29.02.2023", "03.04/2026", "03,04,2026", "00.01.2026"];
    let mut taken = 0;
    for text in dates.iter().flat_map(|date| times.map(|time| format!("{date}{time}"))) {
        for order in [Convention::DayFirst, Convention::MonthFirst] {
            let quick = Moment::parse_in_figures(text.as_bytes(), order);
            assert!(quick.is_none() || quick == Moment::parse(text.as_bytes(), Some(order)), "{text}");
            taken += usize::from(quick.is_some());
        }
    }
    assert_eq!(taken, 16);
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn integers_agree_with_std(text in matching("-?[0-9]{0,20}|[-0-9/:é]{1,9}"), after in matching("[0-9.]{0,9}")) {
        let buffer = format!("{text}{after}");
        let is_plain = |number: &i64| number.to_string() == text || text == "-0";
        let expected = text.parse::<i64>().ok();
        let short = expected.filter(is_plain).filter(|number| number.unsigned_abs() < 10u64.pow(18));
        prop_assert_eq!(plain::integer(Field::new(buffer.as_bytes(), text.len())), short);
        let general = Number::parse(text.as_bytes(), Marks::JSON, Strictness::Lenient);
        let sign_first = text.strip_suffix('-').map_or(expected, |unsigned| format!("-{unsigned}").parse().ok());
        prop_assert_eq!(general.and_then(Number::to_integer), sign_first);
    }

    #[test]
    fn decimals_and_floats_agree_with_std(
        whole in matching("-?(0|[1-9][0-9]{0,17})"),
        fraction in matching("[0-9]{0,18}"),
        after in matching("[0-9.]{0,9}"),
        scale in 0..=18usize,
    ) {
        let text = if fraction.is_empty() { whole.clone() } else { format!("{whole}.{fraction}") };
        let buffer = format!("{text}{after}");
        let field = Field::new(buffer.as_bytes(), text.len());
        let general = Number::parse(text.as_bytes(), Marks::JSON, Strictness::Strict).unwrap();
        let unscaled = format!("{whole}{fraction:0<scale$}").parse::<i128>().ok().filter(|_| fraction.len() <= scale);
        prop_assert_eq!(plain::decimal(field, b'.', 18, scale), unscaled);
        prop_assert!(unscaled.is_none() || general.to_decimal(38, scale as u8) == unscaled);
        let is_short = general.whole_digits() + general.scale() <= 15;
        let float = plain::float(field, b'.');
        prop_assert!(float == text.parse().ok() || float.is_none() && !is_short);
        let size = plain::short_number(field, b'.').map(|parts| (parts.whole_digits, parts.scale));
        prop_assert_eq!(size, is_short.then(|| (general.whole_digits(), general.scale())));
    }

    #[test]
    fn short_decimals_are_taken_only_in_their_plain_spelling(
        text in matching("-?[0-9]{0,5}[.]?[0-9]{0,4}|[-01./:é]{1,6}"),
        after in matching("[0-9.]{0,9}"),
        (whole_room, scale) in (0..6usize, 0..6usize),
    ) {
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let bare = whole.strip_prefix('-').unwrap_or(whole);
        let are_digits = |it: &str| it.bytes().all(|it| it.is_ascii_digit());
        let is_plain = are_digits(bare) && are_digits(fraction) && !text.ends_with('.') && (bare == "0" || bare.starts_with(|it| it != '0'));
        let fits = bare.trim_start_matches('0').len() <= whole_room && fraction.len() <= scale;
        let unscaled = format!("{whole}{fraction:0<scale$}").parse::<i128>().ok().filter(|_| is_plain && fits);
        let buffer = format!("{text}{after}");
        prop_assert_eq!(plain::decimal(Field::new(buffer.as_bytes(), text.len()), b'.', whole_room, scale), unscaled);
    }

    #[test]
    fn printed_floats_are_exact_in_either_notation(float in proptest::num::f64::NORMAL | proptest::num::f64::SUBNORMAL) {
        let text = ryu::Buffer::new().format(float).replace('.', ",");
        let number = Number::parse(text.as_bytes(), Marks { decimal: b',', thousands: &[] }, Strictness::Lenient);
        prop_assert_eq!(number.and_then(Number::to_exact_float), Some(float));
    }

    #[test]
    fn instants_agree_with_chrono(
        text in matching(r"[1-8][0-9]{3}-[01][0-9]-[0-3][0-9][T ][0-2][0-9]:[0-6][0-9]:[0-5][0-9](\.[0-9]{0,6})?(Z|[+-][0-2][0-9]:[0-6]0)")
    ) {
        let expected = DateTime::parse_from_rfc3339(&text).ok().map(|instant| instant.timestamp_micros());
        prop_assert_eq!(Moment::parse_iso(text.as_bytes()).and_then(Moment::to_instant), expected);
    }
}

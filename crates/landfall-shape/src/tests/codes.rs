//! Values that parse as numbers or times, and may be something else.

use landfall_core::{Origin, TableSchema};
use serde_json::json;

use super::support::*;
use crate::Coverage;

fn into(current: Option<&TableSchema>, name: &str, written: &str) -> Landed {
    load(json!({}), current, &File::named(name, written))
}

#[test]
fn codes_that_a_decimal_would_alter_stay_text() {
    for (name, written) in [
        ("v", "1.1|1.10|1.9"),
        ("v", "2.9|2.10"),
        ("v", "250.0|250.00|250"),
        ("tariff", "6109.1|6109.10|6110.20"),
        ("v", "3.10|3.100"),
        ("appVersion", "1.1|1.2"),
        ("Price Code", "10.10|10.20"),
    ] {
        let landed = into(None, name, written);
        assert_eq!(
            (landed.column_type().as_str(), landed.values(landed.names()[0]).join("|")),
            ("text", written.into())
        );
        landed.assert_notice("could be codes");
    }
}

#[test]
fn ordinary_numbers_are_not_taken_for_codes() {
    for (name, written) in [
        ("v", "1.5|2.25"),
        ("v", "1.50|1.25|1"),
        ("v", "10.50|3.2|7|7.0"),
        ("v", "1.5|1.50|-0.5"),
        ("v", "1.5|1.50|1,200.25"),
        ("v", "1.5|1.50|1.123456"),
        ("price", "1.5|1.50"),
        ("Gesamtbetrag", "1.5|1.50"),
        ("unitCosts", "1.5|1.50"),
        ("customer_id", "7.0|8.0"),
        ("conversion", "1.1|1.2"),
    ] {
        let landed = into(None, name, written);
        assert!(landed.column_type().starts_with("decimal") && landed.notices.is_empty(), "{name} {written}");
    }
    assert_eq!(load(json!({}), None, &File::json("[1.1, 1.10]")).column_type(), "decimal(18,2)");
}

#[test]
fn padded_value_in_a_later_block_gives_up_the_sample() {
    let streamed = |written| stream(&shape(json!({})), None, &File::named("v", written), 2, Coverage::Sample).unwrap();
    for written in ["1.1|1.12|1.10", "1.10|1.12|1.1", "5.25|6.25|1.1|2|1.10", "5.5|6.50|1.1|2|1.10"] {
        assert_eq!(streamed(written), None, "{written}");
    }
    for written in ["1.1|1.12|1.9|7", "1.10|1.12|2.50|-3.00"] {
        assert!(streamed(written).is_some(), "{written}");
    }
}

#[test]
fn padded_value_in_a_later_file_is_not_merged_with_a_code() {
    for first in ["1.1|1.9", "1.1|1.12"] {
        let table = into(None, "v", first).table;
        let later = into(Some(&table), "v", "1.10|1.2");
        assert_eq!((later.rejected(), &later.table), (vec!["1.10"], &table));
        assert!(later.rejects[0].reason.contains("1.1 is not 1.10"), "{:?}", later.rejects);
        let widened = load(json!({"on_mismatch": "widen"}), Some(&table), &File::named("v", "1.10"));
        assert_eq!((widened.column_type().as_str(), widened.values("v")), ("text", vec!["1.10"]));
        assert_eq!(into(Some(&table), "v", "1.10|-1.2").rejects, []);
    }
    assert_eq!(into(Some(&into(None, "v", "1|2").table), "v", "2.1|2.10").rejected(), ["2.10"]);
    assert_eq!(into(Some(&into(None, "price", "1.5").table), "price", "1.50").rejects, []);
    assert_eq!(into(Some(&into(None, "v", "1.50").table), "v", "1.5|2.50").rejects, []);
    assert_eq!(into(Some(&table(Origin::Inferred, &["v decimal(18,1)"])), "v", "1.10").rejects, []);
}

#[test]
fn spans_of_time_stay_text() {
    for written in [
        "2026-05-04 09:00-10:00|2026-05-05 10:00-11:30",
        "2026-05-04 09:00-10:00|2026-05-05 10:00-11:00",
        "24.05.2026 08:00-12|25.05.2026 06:00-14",
        "2026-05-04 22:00-06:00|2026-05-05 16:00-00:00",
        "2026-05-04 13:00-17:00|2026-05-04 09:00-05:00",
        "May 4, 2026 9:00-11:00",
    ] {
        let landed = into(None, "v", written);
        assert_eq!((landed.column_type().as_str(), landed.values("v").join("|")), ("text", written.into()));
    }
    let declared =
        into(Some(&table(Origin::Declared, &["v timestamptz"])), "v", "2026-05-04 10:00-11:30|2026-05-04 09:00-10:00");
    assert_eq!(declared.values("v"), ["2026-05-04T19:00:00Z"]);
}

#[test]
fn real_offsets_are_read() {
    for (written, read) in [
        ("2026-05-04 09:00-05:00", "2026-05-04T14:00:00Z"),
        ("2026-05-04 09:00:00-10:00", "2026-05-04T19:00:00Z"),
        ("2026-05-04 01:00:00-05", "2026-05-04T06:00:00Z"),
        ("2026-05-04T01:00-05:00", "2026-05-04T06:00:00Z"),
        ("2026-05-04 01:00-0500", "2026-05-04T06:00:00Z"),
        ("2026-05-04 01:00 -05:00", "2026-05-04T06:00:00Z"),
        ("2026-05-04 01:00-03:30|2026-05-04 09:00-03:30", "2026-05-04T04:30:00Z"),
        ("2026-05-04 09:00+10:00", "2026-05-03T23:00:00Z"),
    ] {
        assert_eq!(into(None, "v", written).values("v")[0], read);
    }
}

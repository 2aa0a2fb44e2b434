//! Each key that a message recommends is set here, and must then read the values.

use landfall_core::{Origin, TableSchema};
use regex::Regex;
use serde_json::{Value, json};

use super::support::*;

/// A config with the last value that `message` gives each key.
fn recommended(message: &str) -> Value {
    let mut config = json!({"columns": {"v": {}}});
    for found in Regex::new(r#"([a-z_]+) = "([^"]*)""#).unwrap().captures_iter(message) {
        let is_of_column = ["type", "format", "currency", "negative"].contains(&&found[1]);
        let keys = if is_of_column { &mut config["columns"]["v"] } else { &mut config };
        keys[&found[1]] = json!(found[2]);
    }
    config
}

#[track_caller]
fn assert_advice_gives(current: Option<&TableSchema>, written: &str, read: &str) {
    let file = File::named("v", written);
    let landed = load(json!({}), current, &file);
    let message = landed.rejects.first().map_or_else(|| landed.notices.join(" "), |reject| reject.reason.clone());
    assert_eq!(load(recommended(&message), current, &file).values("v").join("|"), read, "{message}");
}

#[test]
fn keys_in_a_notice_give_the_column_its_type() {
    for (written, read) in [
        ("03/04/26|01/13/26", "2026-03-04|2026-01-13"),
        ("31.12.99|01.10.98", "1999-12-31|1998-10-01"),
        ("31-Dec-26|1-May-26", "2026-12-31|2026-05-01"),
        ("1/13/26 1:05 PM|12/1/26 11:00 AM", "2026-01-13T13:05:00|2026-12-01T11:00:00"),
        ("$1,200.50|($4.50)", "1200.50|-4.50"),
        ("€1.500|€2.250", "1500.00|2250.00"),
        ("20.00 CR|3.00", "-20.00|3.00"),
        ("(1)|(2)", "-1.00|-2.00"),
        ("1.1|1.10", "1.10|1.10"),
        ("1,2|3,1", "1.2|3.1"),
        ("100,200,300", "100200300"),
        ("1.100.200", "1100200"),
        ("600 123 456", "600123456"),
        ("2026-05-04 09:00-10:00", "2026-05-04T19:00:00Z"),
    ] {
        assert_advice_gives(None, written, read);
    }
}

#[test]
fn notice_names_every_format_that_reads_all_the_dates_and_no_other() {
    let notice = |written| load(json!({}), None, &File::named("v", written)).notices.join(" ");
    assert!(notice("03/04/26").contains(r#""%d/%m/%y" or format = "%m/%d/%y" or format = "%y/%m/%d""#));
    assert!(notice("03/04/26|01/13/26").ends_with(r#"columns.v.format = "%m/%d/%y"."#));
    for written in ["13/01/99|01/13/26", "31/12/26|31-Dec-26", "31/12/26|31/12/2026"] {
        assert!(notice(written).contains("no one format"), "{written}");
    }
}

#[test]
fn keys_in_a_reason_load_the_value() {
    for (origin, column_type, written, read) in [
        (Origin::Inferred, "decimal(18,2)", "($4.50)", "-4.50"),
        (Origin::Inferred, "integer", "$4.50", "4.50"),
        (Origin::Inferred, "integer", "+1.5", "1.5"),
        (Origin::Inferred, "integer", "1,2", "1.2"),
        (Origin::Inferred, "integer", "5%", "5%"),
        (Origin::Declared, "integer", "1.5", "1.5"),
        (Origin::Declared, "decimal(5,2)", "0.234", "0.234"),
        (Origin::Inferred, "date", "01/13/26", "2026-01-13"),
        (Origin::Declared, "date", "20261231", "2026-12-31"),
        (Origin::Declared, "timestamp", "31.12.2026 09.30", "2026-12-31T09:30:00"),
        (Origin::Declared, "date", "31/02/2026", "31/02/2026"),
        (Origin::Declared, "time", "0930", "09:30:00"),
    ] {
        assert_advice_gives(Some(&table(origin, &[&format!("v {column_type}")])), written, read);
    }
}

#[test]
fn only_a_value_that_says_nothing_is_offered_as_a_null() {
    let is_offered = |column_type, written| {
        let landed = load(json!({}), Some(&table(Origin::Inferred, &[column_type])), &File::named("v", written));
        landed.rejects[0].reason.contains("null_values")
    };
    assert!(is_offered("v integer", "pending") && is_offered("v integer", "-") && is_offered("v date", "0000-00-00"));
    assert!(!is_offered("v integer", "($4.50)") && !is_offered("v integer", "12 kg"));
}

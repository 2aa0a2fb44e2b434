mod json;
mod names;
mod xml;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::testing::{Case, Outcome, seeded};

/// Each row as `name=value name=value`, in the order of the names.
fn rows(outcome: &Outcome) -> Vec<String> {
    let row = |row: &crate::testing::Row| {
        let mut cells: Vec<_> = row.cells.iter().map(|(name, _, text)| format!("{name}={text}")).collect();
        cells.sort();
        cells.join(" ")
    };
    outcome.rows.iter().map(row).collect()
}

#[track_caller]
fn read(text: &str) -> Vec<String> {
    rows(&Case::new(text).read())
}

fn left_out(outcome: &Outcome) -> Vec<&str> {
    outcome.left_out.iter().map(|line| line.text.as_str()).collect()
}

/// What each file of a feed gives, when they come in this order.
#[track_caller]
fn feed(texts: &[&str], keys: &Value) -> Vec<Outcome> {
    let mut earlier: Option<Case> = None;
    let read = |text: &&str| {
        let case = Case::new(text).with(keys.clone());
        let case = if let Some(earlier) = &earlier { case.after(earlier) } else { case };
        earlier.insert(case).read()
    };
    texts.iter().map(read).collect()
}

#[track_caller]
fn feed_rows(texts: &[&str]) -> Vec<Vec<String>> {
    feed(texts, &json!({})).iter().map(rows).collect()
}

proptest! {
    #![proptest_config(seeded(150))]

    /// Whatever the names suggest, and whatever earlier days taught, each value is in a row or in left-out text.
    #[test]
    fn no_value_is_dropped_on_any_day(
        days in prop::collection::vec(prop::collection::vec((0..8_usize, 0..4_usize, 0..3_usize), 0..5), 1..4),
        root in prop::sample::select(vec!["export", "order", "orders", "blob"]),
        is_json: bool,
    ) {
        const NAMES: [&str; 8] = ["id", "count", "header", "data", "line", "order", "link", "widget"];
        let mut earlier: Option<Case> = None;
        for mut members in days {
            members.sort_unstable();
            members.dedup_by_key(|member| member.0);
            let mut values = 0;
            let mut value = || {
                values += 1;
                format!("v{values}v")
            };
            let mut written = Vec::new();
            for (name, form, count) in members {
                let name = NAMES[name];
                let mut many = |write: &dyn Fn(String) -> String| (0..count).map(|_| write(value())).collect::<Vec<_>>();
                let objects = |value| format!("{{\"id\":\"{value}\"}}");
                written.push(match (is_json, form) {
                    (true, 0) => format!("\"{name}\":\"{}\"", value()),
                    (true, 1) => format!("\"{name}\":{}", objects(value())),
                    (true, 2) => format!("\"{name}\":[{}]", many(&objects).join(",")),
                    (true, _) => format!("\"{name}\":{{\"rows\":[{}],\"n\":\"{}\"}}", many(&objects).join(","), value()),
                    (false, 0) => many(&|value| format!("<{name}>{value}</{name}>")).concat(),
                    (false, 1) => many(&|value| format!("<{name} id='{value}'/>")).concat(),
                    (false, 2) => many(&|value| format!("<{name}><id>{value}</id></{name}>")).concat(),
                    (false, _) => {
                        let inner = many(&|value| format!("<row><id>{value}</id></row>")).concat();
                        format!("<{name} n='{}'>{inner}</{name}>", value())
                    }
                });
            }
            let text = if is_json { format!("{{{}}}", written.join(",")) } else { format!("<{root}>{}</{root}>", written.concat()) };
            let case = if let Some(earlier) = &earlier { Case::new(&text).after(earlier) } else { Case::new(&text) };
            match case.try_read() {
                Ok(outcome) => {
                    let kept = rows(&outcome).concat() + &left_out(&outcome).concat();
                    prop_assert!((1..=values).all(|value| kept.contains(&format!("v{value}v"))), "{} gave {}", text, kept);
                    earlier = Some(case);
                }
                Err(error) => prop_assert!(error.to_string().starts_with("it can be read in two ways"), "{}: {}", text, error),
            }
        }
    }
}

use landfall_core::{ErrorClass, Origin, Result};
use serde_json::{Value, json};

use super::support::*;
use crate::Shape;

fn with_sample(config: Value, sample: &File) -> Result<Shape> {
    let shape = shape(config);
    let profile = sample.whole_profile(&shape);
    shape.with_sample(&profile)
}

fn load_by(config: Value, sample: &str, file: &str) -> Result<Landed> {
    try_load(&with_sample(config, &File::delimited(sample))?, None, &File::delimited(file))
}

#[test]
fn sample_gives_the_columns_their_order_types_and_notation() {
    let sample = "Zip Code|Day|Sum|Absent\n01234|31/12/2026|12,50|1";
    let landed = load_by(json!({}), sample, "sum|DAY|zip_code\n1.500|03/04/2026|90210").unwrap();
    assert_eq!(landed.names(), ["zip_code", "day", "sum", "absent"]);
    assert_eq!(landed.rows[0][..4], ["90210", "2026-04-03", "1500.00", NULL]);
    assert!(landed.table.columns.iter().all(|column| column.origin == Origin::Sample));
    landed.assert_notice("The sample file's column absent is not in the file");
}

#[test]
fn type_from_the_sample_neither_widens_nor_drops_a_zero() {
    let landed = load_by(json!({}), "v\n1", "v\n1.5\n007\n2").unwrap();
    assert_eq!((landed.values("v"), landed.rejected()), (vec!["2"], vec!["1.5", "007"]));
    assert!(landed.rejects[0].reason.starts_with(r#""1.5" is not an integer, the type in the sample file; "#));
}

#[test]
fn config_wins_over_the_sample() {
    let columns = json!({"a": {"type": "text"}, "total": {"from": "b", "required": true}});
    let landed =
        load_by(json!({"columns": columns, "drop": "c"}), "a|b|c\n1|2|3", "a|b|c\nx|2|x\ny||y\nz|z|z").unwrap();
    assert_eq!(landed.names(), ["a", "total"]);
    assert_eq!(landed.table.columns.iter().map(|it| it.origin).collect::<Vec<_>>(), [Origin::Declared, Origin::Sample]);
    assert_eq!(landed.rejected(), ["y||y", "z|z|z"]);
    assert_eq!(load_by(json!({"select": "b"}), "a|b\n1|2", "a|b\n1|2").unwrap().names(), ["b"]);
}

#[test]
fn what_the_sample_leaves_open_is_left_to_the_files() {
    let landed = load_by(json!({}), "a|b|c\n|03/04/2026|1.500", "a|b|c\n1|13/04/2026|2.500").unwrap();
    assert_eq!(landed.rows[0][..3], ["1", "2026-04-13", "2.500"]);
    landed.assert_notice("The column c stays text");
}

#[test]
fn column_that_the_sample_lacks_is_new_even_in_the_first_file() {
    let load = |choice: &str| load_by(json!({"on_new_column": choice}), "a|a\n1|x", "b|a|a\n1|2|y");
    assert_eq!(load("add").unwrap().names(), ["a", "a_2", "b"]);
    assert_eq!(load("ignore").unwrap().rows[0][..3], ["2", "y", STAMP.path]);
    assert!(load("fail").unwrap_err().to_string().contains("on_new_column"));
}

#[test]
fn sample_that_could_not_load_is_refused() {
    let required = json!({"columns": {"id": {"required": true}}});
    for (config, sample) in [(json!({}), File::default()), (required, File::column(&["1"]))] {
        let error = with_sample(config, &sample).unwrap_err();
        assert!(error.class == ErrorClass::Setup && error.to_string().contains("the sample file"), "{error}");
    }
}

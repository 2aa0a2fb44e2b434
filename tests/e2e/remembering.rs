//! What a feed remembers of how its files are read, and what is kept of the lines that are no records.

use serde_json::json;

use crate::harness::{Site, assert_contains};

const BUSY: &str =
    "Account;4711\nBalance on 2 March;10,50\n\nid;name;amount\n1;Ann;1,50\n2;Bob;2,50\n3;Cy;6,50\nTotal;;10,50\n";
const SLOW: &str = "Account;4711\nBalance on 3 March;12,00\n\nid;name;amount\n4;Di;1,50\nTotal;;1,50\n";
const QUIET: &str = "Account;4711\nBalance on 4 March;12,00\n\nid;name;amount\n";

fn tables(site: &Site) -> Vec<String> {
    let datasets = site.run(&["datasets", "--json"]).exits(0).json();
    datasets.as_array().unwrap().iter().map(|dataset| dataset["table"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_slow_and_a_quiet_day_read_like_a_busy_one_even_after_the_state_is_lost() {
    let site = Site::sqlite();
    site.configure("");
    site.write("in/1.csv", BUSY);
    site.once().exits(0);
    site.delete_state();
    site.write("in/2.csv", SLOW);
    site.write("in/3.csv", QUIET);
    let summary = site.run(&["run", "--once", "--json"]).exits(0).json();
    assert_eq!(summary["sources"][0]["rows_rejected"], 0);
    site.assert_ids(1..=4);
    assert_eq!(tables(&site), ["t"]);

    let layout = &site.run(&["datasets", "--json"]).exits(0).json()[0]["layouts"][0];
    assert_eq!((&layout["signature"], &layout["keys"]["delimiter"]), (&json!(["id", "name", "amount"]), &json!(";")));
    assert_contains(site.run(&["datasets"]).exits(0).stdout, r#"Read with type = "delimited", "#);
}

#[test]
fn files_that_come_together_show_each_other_how_to_be_read() {
    let site = Site::sqlite();
    site.configure("");
    for (day, content) in [QUIET, SLOW, BUSY].into_iter().enumerate() {
        site.write_dated(&format!("in/{day}.csv"), content, 1_000_000 + day as u64);
    }
    let preview = site.run(&["preview", "--source", "t", "--json"]).exits(0).json();
    assert_eq!(preview["parts"][1]["counts"]["rejected"], 0);
    assert_eq!(site.run(&["run", "--once", "--json"]).exits(0).json()["sources"][0]["rows_rejected"], 0);
    site.assert_ids(1..=4);
    assert_eq!(tables(&site), ["t"]);
}

#[test]
fn a_file_that_does_not_fit_is_detected_afresh_with_a_notice() {
    let site = Site::sqlite();
    site.configure("");
    for (name, content, notice) in [
        ("1.csv", "id;name\n1;Ann\n2;Bob\n", None),
        ("2.csv", "id;name\n3;Cy\n", None),
        ("3.csv", "id,name\n4,Di\n5,Ed\n", Some(r#"delimiter = "," in place of ";""#)),
        ("4.csv", "id|name|age\n6|Flo|30\n", Some("detected afresh")),
    ] {
        site.write(&format!("in/{name}"), content);
        site.once().exits(0);
        let notices = site.file(name)["notices"].as_array().unwrap().clone();
        let mut about_layout = notices.iter().filter_map(|it| it.as_str()).filter(|it| it.contains("earlier file"));
        match notice {
            Some(notice) => assert_contains(about_layout.next().unwrap(), notice),
            None => assert_eq!(about_layout.next(), None),
        }
    }
    site.assert_ids(1..=6);
}

#[test]
fn a_key_wins_over_what_is_remembered() {
    let site = Site::sqlite();
    site.configure("");
    site.write("in/1.csv", BUSY);
    site.once().exits(0);
    site.configure("format.skip_tail = 0");
    site.write("in/2.csv", SLOW);
    assert_eq!(site.run(&["run", "--once", "--json"]).exits(0).json()["sources"][0]["rows_rejected"], 1);
}

#[test]
fn explain_shows_each_line_that_was_left_out() {
    let site = Site::sqlite();
    site.configure("");
    site.write("in/1.csv", BUSY);
    site.once().exits(0);
    site.delete_state();
    site.once().exits(0);
    let expected = json!([
        {"row": 1, "reason": "title", "text": "Account;4711"},
        {"row": 2, "reason": "title", "text": "Balance on 2 March;10,50"},
        {"row": 8, "reason": "total", "text": "Total;;10,50"},
    ]);
    assert_eq!(site.run(&["explain", "t", "1.csv", "--json"]).exits(0).json()["left_out"]["lines"], expected);
    assert_contains(site.run(&["explain", "t", "1.csv"]).exits(0).stdout, "line 8 (total): Total;;10,50");
}

#[test]
fn a_source_that_hides_a_column_keeps_no_text_of_the_lines_that_it_leaves_out() {
    let site = Site::sqlite();
    site.configure("drop = [\"card\"]\nformat.skip_matching = '^2,'");
    site.write("in/1.csv", "Cards of 4000123\n\nid,card\n1,4000111\n2,4000222\n");
    site.once().exits(0);
    let explained = site.run(&["explain", "t", "1.csv"]).exits(0).stdout;
    assert_contains(&explained, "line 5 (by a key): ***");
    assert!(!explained.contains("4000"), "{explained}");
}

#[test]
fn init_writes_out_the_keys_that_read_every_day() {
    let site = Site::sqlite();
    site.write("in/1.csv", BUSY);
    let config = site.run(&["init", "in", "--to", "init.db"]).exits(0).stdout;
    assert_contains(&config, "\nformat.type = \"delimited\"\n");
    assert_contains(&config, "\nformat.delimiter = \";\"\n");
    site.write("landfall.toml", config.replace("schedule = ", "settle = \"0s\"\nschedule = "));
    site.write("in/2.csv", SLOW);
    site.write("in/3.csv", QUIET);
    let summary = &site.run(&["run", "--once", "--json"]).exits(0).json()["sources"][0];
    assert_eq!((&summary["rows_loaded"], &summary["rows_rejected"]), (&json!(4), &json!(0)));
}

#[test]
fn a_pass_ends_with_the_first_reason_for_each_cause_of_its_rejects() {
    let site = Site::sqlite();
    site.configure("columns.id.type = \"integer\"");
    site.write("in/1.csv", "id,name\n1,a\n2,b\nx,c\ny,d\n3\n4,e\n5,f\n6,g\n");
    let told = site.once().exits(0).stderr;
    assert_contains(&told, "rejected: t: 1.csv line 4, column id: \"x\" is not an integer");
    assert_contains(&told, "rejected: t: 1.csv line 6: expected 2 fields, found 1");
    assert!(!told.contains("line 5"), "{told}");
    assert!(!site.once().exits(0).stderr.contains("rejected:"));
}

#[test]
fn init_declares_the_columns_of_amounts() {
    let site = Site::sqlite();
    site.write("in/1.csv", "id,amount\n1,\"$1,200.50\"\n2,($4.50)\n");
    let config = site.run(&["init", "in"]).exits(0).stdout;
    assert_contains(&config, "\ncolumns.amount = { type = \"decimal(");
    assert!(!config.contains("Notice"), "{config}");
    site.write("landfall.toml", config);
    let rows = &site.run(&["preview", "--source", "in", "--json"]).exits(0).json()["parts"][0]["rows"];
    assert_eq!([rows[0]["amount"].as_f64(), rows[1]["amount"].as_f64()], [Some(1200.5), Some(-4.5)]);
}

#[test]
fn an_envelope_that_comes_again_with_more_records_and_another_count_doubles_none() {
    let site = Site::sqlite();
    site.configure("");
    site.write("in/a.json", r#"{"count":2,"data":[{"id":1},{"id":2}]}"#);
    site.once().exits(0);
    site.write("in/a.json", r#"{"count":3,"data":[{"id":1},{"id":2},{"id":3}]}"#);
    assert_contains(site.once().exits(1).stderr, "reprocess");
    site.assert_ids([1, 2]);
    site.run(&["reprocess", "t", "a.json"]).exits(0);
    site.assert_ids([1, 2, 3]);
}

//! Files that grow, and uploads that stall.

use crate::harness::{Site, assert_contains, gzip};

on_every_sink!(a_cut_row_goes_in_the_commit_that_lands_the_full_one);
on_delta!(a_cut_row_goes_in_the_commit_that_lands_the_full_one);

fn a_cut_row_goes_in_the_commit_that_lands_the_full_one(site: Site) {
    let amounts = || site.sink.rows("t", &["id", "amount"]).join(" ");
    for (more, expected) in [
        ("id,amount\n1,5\n2,12", "1|5 2|12"),
        ("3450\n3,7", "1|5 2|123450 3|7"),
        ("\n4,8\n5,9", "1|5 2|123450 3|7 4|8 5|9"),
    ] {
        site.append("in/a.csv", more);
        site.once().exits(0);
        assert_eq!(amounts(), expected);
    }
    site.append("in/a.csv", "9\n");
    assert!(site.start_with_fault("written=kill", &["run", "--once"]).wait().was_killed());
    assert_eq!(amounts(), "1|5 2|123450 3|7 4|8 5|9");
    site.delete_state();
    site.once().exits(0);
    assert_eq!(amounts(), "1|5 2|123450 3|7 4|8 5|99");
    // Only the version that was cut is read again.
    assert_eq!(site.file("a.csv")["loaded"], 2);
    site.run(&["verify"]).exits(0);
}

#[test]
fn a_file_that_is_sent_again_and_stalls_in_its_first_row_leaves_no_cut_row() {
    let site = Site::sqlite();
    let whole = "id,amount\n1,1234\n2,5\n";
    for content in [whole, "id,amount\n1,12", whole] {
        site.write("in/a.csv", content);
        site.once().exits(0);
    }
    assert_eq!(site.sink.rows("t", &["id", "amount"]), ["1|1234", "2|5"]);
}

#[test]
fn a_cut_record_that_was_rejected_leaves_the_error_table() {
    let site = Site::sqlite();
    site.append("in/a.jsonl", "{\"id\":1}\n{\"id\":2}\n{\"id\":");
    site.once().exits(0);
    assert_eq!(site.sink.rows("t_error", &["record"]), ["{\"id\":"]);
    site.append("in/a.jsonl", "3}\n");
    site.once().exits(0);
    site.assert_ids(1..=3);
    assert_eq!(site.sink.rows("t_error", &["record"]), [""; 0]);
}

#[test]
fn growth_is_counted_in_records_on_one_line_and_inside_documents() {
    type Writer = fn(&[u64]) -> Vec<u8>;
    fn each(ids: &[u64], record: fn(&u64) -> String, separator: &str) -> String {
        ids.iter().map(record).collect::<Vec<_>>().join(separator)
    }
    let writers: [(&str, Writer); 4] = [
        ("a.json", |ids| each(ids, |id| format!("{{\"id\":{id}}}"), "").into()),
        ("a.json", |ids| format!("[{}]", each(ids, |id| format!("{{\"id\":{id}}}"), ",")).into()),
        ("a.xml", |ids| format!("<all>{}</all>", each(ids, |id| format!("<r><id>{id}</id></r>"), "")).into()),
        ("a.csv.gz", |ids| gzip(format!("id,name\n{}\n", each(ids, |id| format!("{id},x"), "\n")))),
    ];
    for (name, write) in writers {
        let site = Site::sqlite();
        // The larger ones span several blocks, and a record may be the same as the one before it.
        let many = |count| [1, 2, 2].into_iter().chain(3..count).collect::<Vec<u64>>();
        for ids in [vec![1, 2], vec![1, 2, 2], many(30_000), many(30_002)] {
            site.write(&format!("in/{name}"), write(&ids));
            site.once().exits(0);
            site.assert_ids(ids);
        }
        assert_eq!(site.file(name)["loaded"], 2);
    }
}

#[test]
fn a_document_whose_common_values_have_changed_has_not_only_grown() {
    let site = Site::sqlite();
    site.configure("format.record_path = '$.data[*]'\nformat.common_paths = ['$.day']");
    site.write("in/a.json", r#"{"day":"mon","data":[{"id":1}]}"#);
    site.once().exits(0);
    site.write("in/a.json", r#"{"day":"tue","data":[{"id":1},{"id":2}]}"#);
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["id", "day"]), ["1|mon", "1|tue", "2|tue"]);
}

#[test]
fn a_followed_record_of_several_lines_that_was_read_half_way_lands_once() {
    let site = Site::sqlite();
    site.configure("follow = true\nmax_rejects = 1");
    for more in ["id,note\n1,a\n", "2,\"b\n", "c\"\n3,d\n"] {
        site.append("in/a.csv", more);
        site.once().exits(0);
    }
    assert_eq!(site.sink.rows("t", &["id", "note"]), ["1|a", "2|b\nc", "3|d"]);
    assert_eq!(site.sink.rows("t_error", &["record"]), [""; 0]);
}

#[test]
fn where_rows_cannot_be_taken_out_only_the_cut_record_lands_again() {
    let site = Site::sqlite();
    site.configure("audit = 'none'");
    for more in ["id,amount\n1,5\n2,12", "34\n3,7\n"] {
        site.append("in/a.csv", more);
        site.once().exits(0);
    }
    assert_eq!(site.sink.rows("t", &["id", "amount"]), ["1|5", "2|12", "2|1234", "3|7"]);
    assert_contains(site.file("a.csv")["notices"].to_string(), "cannot be taken back");
}

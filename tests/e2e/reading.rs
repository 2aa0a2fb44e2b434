//! From a file's bytes to the rows in the sink.

use rustix::process::Signal;

use crate::{
    formats::loaded,
    harness::{Running, Site, assert_contains, gzip, numbered},
};

fn column_names(site: &Site) -> Vec<String> {
    site.sink.sql("SELECT name FROM pragma_table_info('t')")
}

#[test]
fn no_guess_alters_a_value() {
    for (name, content, column, expected) in [
        ("a.csv", "zip\n01234\n90210", "zip", &["01234", "90210"][..]),
        ("a.csv", "id\n12345678901234567890", "id", &["12345678901234567890"]),
        ("a.jsonl", "{\"id\":12345678901234567890}", "id", &["12345678901234567890"]),
        ("a.csv", "\u{feff}id\n1\n", "id", &["1"]),
        ("a.csv", "size\n5\" pipe\n6\" pipe", "size", &["5\" pipe", "6\" pipe"]),
        ("a.csv", "id,phone\n1,+4915112345678\n", "phone", &["+4915112345678"]),
        ("a.csv", "id,sum\n1,1.500\n2,900\n", "sum", &["1.500", "900"]),
        ("a.csv", "id,sum\n1,1.500\n2,0.125\n", "sum", &["0.125", "1.5"]),
        ("a.csv", "id,country\n1,NA\n2,DE\n", "country", &["DE", "NA"]),
    ] {
        assert_eq!(loaded("", name, content).sink.rows("t", &[column]), expected, "{content}");
    }
}

#[test]
fn a_file_saved_another_way_gives_the_same_rows() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for content in [
        "id,name\n1,é\n2,b c\n".into(),
        "ID;Name\r\n1;é\r\n\r\n2;b c\r\n;\r\n".into(),
        "id|name\r1|é\r2|b c".into(),
        "\"id\",\"name\"\n\"1\",\"é\"\n\"2\",\"b c\"\n".into(),
        "Export of 5 January\n\nid,name\n1,é\n2,b c\n".into(),
        "sep=;\nid;name\n1;é\n2;b c\n".into(),
        utf16("\u{feff}id\tname\r\n1\té\r\n2\tb c\r\n"),
        gzip("{\"id\":1,\"name\":\"\\u00e9\"}\n{\"name\":\"b c\",\"id\":2}\n"),
    ] {
        assert_eq!(loaded("", "data", &content).sink.rows("t", &["id", "name"]), ["1|é", "2|b c"], "{content:?}");
    }
}

#[test]
fn every_member_of_a_gzip_is_read() {
    loaded("", "a.csv.gz", [gzip("id,name\n1,a\n"), gzip("2,b\n")].concat()).assert_ids([1, 2]);
}

#[test]
fn clashing_headers_get_distinct_names_that_stay_with_their_columns() {
    let site = loaded("audit = \"none\"", "a.csv", "Col A,col_a,col_a_2,%\n1,2,3,4\n");
    let names = ["col_a", "col_a_3", "col_a_2", "column_4"];
    assert_eq!(column_names(&site), names);
    site.write("in/b.csv", "%,col_a_2,col_a,Col A\n4,3,2,1\n");
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &names), ["1|2|3|4"; 2]);
}

#[test]
fn a_field_too_many_or_an_unclosed_quote_in_a_large_file_costs_one_row() {
    let rows = |ids| numbered(ids).split_once('\n').unwrap().1.to_owned();
    let text = [
        numbered(0..40_000),
        "7,a,1,extra\n".into(),
        rows(40_000..80_000),
        "8,\"open,1\n".into(),
        rows(80_000..120_000),
    ];
    let site = loaded("[runtime]\nmemory = \"16MiB\"", "a.csv", text.concat());
    site.assert_ids(0..120_000);
    let rejects = site.sink.rows("t_error", &["_row", "code", "record"]);
    assert_eq!(rejects, ["40002|field_count|7,a,1,extra", "80003|unclosed_quote|8,\"open,1"]);
    assert_eq!(site.sink.sql("SELECT CAST(COUNT(*) AS TEXT) FROM t WHERE name <> 'name, ' || id"), ["0"]);
}

#[test]
fn a_file_without_records_loads_with_a_notice() {
    for content in ["", "id,name\n"] {
        let file = loaded("", "a.csv", content).file("a.csv");
        assert_eq!((&file["state"], &file["read"]), (&"loaded".into(), &0.into()));
        assert_contains(file["notices"].to_string(), "no records");
    }
}

#[test]
fn a_first_file_decides_its_types_on_all_of_its_rows() {
    let codes = (1..=950_000).map(|row| if row == 900_000 { "A17\n".to_owned() } else { format!("{row}\n") });
    let site = loaded(
        "audit = \"none\"\n[runtime]\nmemory = \"64MiB\"",
        "a.csv",
        "code\n".to_owned() + &codes.collect::<String>(),
    );
    assert_eq!(site.sink.sql("SELECT typeof(code) || ' ' || COUNT(*) FROM t GROUP BY typeof(code)"), ["text 950000"]);
    assert_eq!(site.file("a.csv")["rejected"], 0);
}

#[test]
fn rejects_that_outgrow_the_memory_wait_in_the_spool() {
    let site = Site::sqlite();
    site.configure("columns.id.type = 'integer'\nmax_rejects = 5000\n[runtime]\nmemory = '16MiB'\nspool_dir = 'spool'");
    for (id, rejects) in [(0, 4000), (1, 1500), (2, 5001), (3, 1500)] {
        site.write(&format!("in/{id}.csv"), format!("id,name\n{id},a\n{}", format!("x,{id}\n").repeat(rejects)));
    }
    site.write("spool/.keep", "");
    site.once().exits(1);
    site.assert_ids([0, 1, 3]);
    let in_table =
        "SELECT record || ' ' || COUNT(DISTINCT _row) || ' ' || COUNT(*) FROM t_error GROUP BY record ORDER BY record";
    assert_eq!(site.sink.sql(in_table), ["x,0 4000 4000", "x,1 1500 1500", "x,3 1500 1500"]);
    assert_contains(site.file("2.csv")["error"].as_str().unwrap(), "the first is line 3, column id");
    for id in 0..4 {
        let kept = site.run(&["rejects", "--json", "--path", &format!("{id}.csv")]).json();
        let rows = kept.as_array().unwrap().iter().map(|reject| reject["_row"].as_u64().unwrap());
        assert!(rows.eq(3..1003), "{id}");
    }
}

#[test]
fn a_compressed_file_that_is_larger_than_it_looks_is_streamed() {
    let site = Site::sqlite();
    site.configure("[runtime]\nmemory = \"16MiB\"");
    let large = (1..=3000).map(|id| format!("{id},{}\n", "x".repeat(1000))).collect::<String>();
    site.write_dated("in/a.csv", "id,name\n0,a\n", 1);
    site.write_dated("in/b.csv.gz", gzip("id,name\n".to_owned() + &large), 2);
    site.write_dated("in/c.csv", "id,name\n3001,c\n", 3);
    site.once().exits(0);
    site.assert_ids(0..=3001);
}

#[test]
fn short_records_with_many_columns_between_them_load() {
    let site = Site::sqlite();
    site.configure("single_schema = true\n[runtime]\nmemory = \"16MiB\"");
    site.write_dated(
        "in/sparse.jsonl",
        (0..900).map(|id| format!("{{\"id\":{id},\"k{}\":1}}\n", id % 300)).collect::<String>(),
        1,
    );
    (900..930).for_each(|id| site.write(&format!("in/{id}.csv"), format!("id,own_{id}\n{id},1\n")));
    site.once().exits(0);
    site.assert_ids(0..930);
}

#[test]
fn the_keys_of_delimited_text_take_effect() {
    let keys = r##"
        [sources.t.format]
        type = "delimited"
        encoding = "windows-1252"
        delimiter = "::"
        quote = "'"
        escape = "\\"
        header = false
        names = ["id", "name", "extra"]
        comment = "#"
        trim = false
        ragged = "pad"
        skip_head = 1
        skip_matching = "^PAGE"
        stop_at = "^TOTAL"
    "##;
    let site = loaded(keys, "a.dat", b"title\n1::'it\\'s::'::x\n# note\nPAGE 2\n2:: caf\xe9\nTOTAL\n3::no::no\n");
    assert_eq!(site.sink.rows("t", &["id", "name", "extra"]), ["1|it's::|x", "2| café|∅"]);
    assert_eq!(["read", "skipped"].map(|count| site.file("a.dat")[count].clone()), [7, 5]);

    let site = loaded("format = { header = 2, skip_tail = 1 }", "a.csv", "net,net\nid,sum\n1,2\nend of file\n");
    assert_eq!(site.sink.rows("t", &["net_id", "net_sum"]), ["1|2"]);
}

#[test]
fn bytes_that_are_not_text_reject_their_row_and_name_the_key() {
    let site = loaded("", "a.csv", b"id,name\n1,caf\xe9\n2,tea\n");
    site.assert_ids([2]);
    assert_contains(&site.sink.rows("t_error", &["reason"])[0], "format.encoding");
}

#[test]
fn declared_columns_are_renamed_parsed_and_checked() {
    let keys = r#"
        audit = "id"
        columns.id = { type = "integer", from = "Nr.", required = true }
        columns.day = { type = "date", format = "%d.%m.%Y" }
        columns.absent = { type = "text" }
    "#;
    let site = loaded(keys, "a.csv", "Nr.,Day\n007,03.04.2026\n,04.04.2026\n9,05.04.2026\n");
    assert_eq!(column_names(&site), ["id", "day", "absent", "_file_id"]);
    assert_eq!(site.sink.rows("t", &["id", "day", "absent"]), ["7|2026-04-03|∅", "9|2026-04-05|∅"]);
    assert_eq!(site.sink.rows("t_error", &["_row", "column_name", "code"]), ["3|id|missing_required"]);
}

#[test]
fn ignore_invalid_skips_a_file_that_would_fail() {
    let site = loaded("ignore_invalid = true\nmax_rejects = \"10%\"", "a.csv", numbered(0..4) + "bad\n");
    assert_eq!(site.file("a.csv")["state"], "skipped");
    site.run(&["status"]).exits(0);
    site.assert_ids([]);
}

#[test]
fn a_failed_file_keeps_its_first_thousand_rejects_and_accounts_for_every_record() {
    let site = Site::sqlite();
    site.write("in/a.csv", numbered(0..3000) + &"bad\n".repeat(1200));
    site.once().exits(1);
    assert_eq!(
        ["read", "loaded", "rejected", "skipped"].map(|count| site.file("a.csv")[count].clone()),
        [4200, 0, 1200, 3000]
    );
    let listed = site.run(&["rejects", "--json"]);
    assert_eq!(listed.json().as_array().unwrap().len(), 1000);
    assert_contains(listed.stderr, "200 more");
}

#[test]
fn input_past_a_limit_fails_its_file_and_names_the_limit() {
    for (limit, content) in
        [("record_size = \"1KiB\"", format!("id\n{}\n", "9".repeat(5000))), ("columns = 2", "a,b,c\n1,2,3\n".into())]
    {
        let site = Site::sqlite();
        site.configure(&format!("[limits]\n{limit}"));
        site.write("in/a.csv", content);
        assert_contains(site.once().exits(1).stderr, &format!("limits.{}", limit.split(' ').next().unwrap()));
    }
}

#[test]
fn values_that_come_after_the_sample_decide_the_types_however_many_surprises_there_are() {
    const ROWS: usize = 24_000;
    let padding = "x".repeat(500);
    for surprises in [vec![ROWS - 1], vec![2_500, 9_000, 15_000, 20_000, ROWS - 1]] {
        let site = Site::sqlite();
        let row = |id: usize| {
            let values = surprises.iter().map(|at| if *at == id { ",2.5" } else { ",7" });
            format!("{id},{padding}{}\n", values.collect::<String>())
        };
        let names = (0..surprises.len()).map(|index| format!(",c{index}")).collect::<String>();
        site.write("in/a.csv", format!("id,text{names}\n{}", (0..ROWS).map(row).collect::<String>()));
        site.once().exits(0);
        for (index, at) in surprises.iter().enumerate() {
            assert_eq!(
                site.sink.sql(&format!("SELECT CAST(id AS TEXT) FROM t WHERE c{index} + 0 = 2.5")),
                [at.to_string()]
            );
        }
        site.assert_ids(0..ROWS as u64);
    }
}

#[test]
fn files_that_are_opened_during_the_load_before_theirs_have_the_usual_outcomes() {
    let site = Site::sqlite();
    let write =
        |number: u64, content: String| site.write_dated(&format!("in/{number}.csv"), content, 1_700_000_000 + number);
    write(1_050, "id,name\n1050,a\n".into());
    site.once().exits(0);
    for number in 0..1_100 {
        write(number, format!("id,name\n{number},a\n"));
    }
    write(1_050, "id,name\n1050,a\n1100,grown\n".into());
    site.write_dated("in/cut.csv.gz", &gzip("id,name\n2000,a\n")[..20], 1_700_001_060);
    site.once().exits(1);
    site.assert_ids(0..=1_100);
    assert_eq!(site.states("cut.csv.gz"), ["failed"]);
}

#[test]
fn a_version_that_was_opened_early_does_not_replace_a_newer_one_that_has_landed_since() {
    let site = Site::sqlite();
    site.configure("on_change = \"replace\"");
    for number in 0..2_010 {
        site.write_dated(&format!("in/{number}.csv"), numbered([number]), 1_700_000_000 + number);
    }
    // By the end of the second load, the ten files of the third are in memory.
    let first = site.start_with_fault("marked=stop@2", &["run", "--once"]);
    first.wait_until_frozen();
    site.write_dated("in/2009.csv", numbered([20_100]), 1_800_000_000);
    let mut other = site.command(&["run", "--once"]);
    other.env("LANDFALL__STATE__URL", "sqlite://other.db").env("LANDFALL__SOURCES__T__INCLUDE", "2009.csv");
    Running::start(&mut other).wait().exits(0);
    first.signal(Signal::CONT);
    first.wait().exits(0);
    site.assert_ids((0..2_009).chain([20_100]));
}

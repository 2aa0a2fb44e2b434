//! Logs, read with grok patterns or by their own fields.

use super::{assert_bad_keys, assert_fails, loaded, loaded_into};
use crate::harness::{Kind, Site, assert_contains, gzip};

const LEVELS: &str = "format.pattern = '%{INT:id} %{LOGLEVEL:level} %{GREEDYDATA:message}'";

#[test]
fn an_access_log_loads_into_every_sink_under_the_classic_names() {
    let content = r#"192.0.2.7 - ann [05/Jan/2026:09:15:30 +0100] "GET /a?b=1 HTTP/1.1" 200 512 "-" "curl/8 \"x\""
2001:db8::1 - - [05/Jan/2026:09:15:31 +0100] "-" 400 - "-" "-"
"#;
    for kind in [Kind::Sqlite, Kind::Parquet, Kind::Jsonl] {
        let site = loaded_into(Site::new(kind), "format.pattern = '%{COMBINEDAPACHELOG}'", "access.log", content);
        assert_eq!(
            site.sink.rows("t", &["clientip", "auth", "verb", "request", "response", "bytes", "agent"]),
            [r#"192.0.2.7|ann|GET|/a?b=1|200|512|"curl/8 \"x\"""#, r#"2001:db8::1|-|∅|∅|400|∅|"-""#]
        );
    }
}

#[test]
fn a_pattern_chooses_the_format_whatever_the_file_is_called() {
    let site = Site::sqlite();
    site.configure(LEVELS);
    site.write("in/a.CSV", "1 INFO a,b\n");
    site.write("in/b", "2 WARN <b/>");
    site.write("in/app.log.1.gz", gzip("3 ERROR {}\r\n"));
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["id", "message"]), ["1|a,b", "2|<b/>", "3|{}"]);
}

#[test]
fn a_line_that_does_not_match_in_full_is_rejected() {
    let site = loaded("format.pattern = '%{INT:id} %{WORD:state}'", "a.log", "1 up\n2 up and more\n3 down\n");
    site.assert_ids([1, 3]);
    assert_eq!(site.sink.rows("t_error", &["_row", "code", "record"]), ["2|no_match|2 up and more"]);
    assert_contains(&site.sink.rows("t_error", &["reason"])[0], "format.pattern");
}

#[test]
fn the_first_pattern_of_a_list_that_matches_gives_the_row() {
    let keys = r"[sources.t.format]
type = 'log'
pattern = ['%{INT:id} order %{Order_No:order}', '%{INT:id} %{GREEDYDATA:message}']
definitions = { Order_No = '%{REGION}-\d{3}', REGION = 'EU|US' }";
    let site = loaded(keys, "a.log", "1 order EU-123\n2 order XX-123\n");
    assert_eq!(site.sink.rows("t", &["id", "order", "message"]), ["1|EU-123|∅", "2|∅|order XX-123"]);
}

#[test]
fn record_start_keeps_a_stack_trace_with_its_line() {
    let keys = format!("{LEVELS}\nformat.record_start = '^%{{INT}} '");
    let site = loaded(&keys, "a.log", "1 ERROR boom\r\n\tat a\r\n\tat b\r\n2 INFO fine\r\n");
    assert_eq!(site.sink.rows("t", &["_row", "message"]), ["1|boom\n\tat a\n\tat b", "4|fine"]);
}

#[test]
fn a_w3c_log_lands_in_one_table_though_its_fields_change() {
    let log = "#Version: 1.0\n#Fields: time cs(Referer) sc-status\n08:00:01 - 200\n\
               #Fields: sc-status time s-port\n404 08:00:02 443\n";
    let site = loaded("", "a.log", log);
    let rows = site.sink.rows("t", &["_row", "time", "cs_referer", "sc_status", "s_port"]);
    assert_eq!(rows, ["3|08:00:01|∅|200|∅", "5|08:00:02|∅|404|443"]);
    assert_eq!(site.file("a.log")["skipped"], 3);
}

#[test]
fn the_text_keys_apply() {
    let keys = "encoding = 'latin1'\nskip_head = 1\nskip_matching = 'DEBUG'\nskip_tail = 1";
    let keys = format!("[sources.t.format]\n{}\n{keys}", LEVELS.trim_start_matches("format."));
    let site = loaded(&keys, "a.log", b"opened\n1 INFO caf\xE9\n2 DEBUG x\nclosed\n");
    assert_eq!(site.sink.rows("t", &["_row", "message"]), ["2|café"]);
    assert_eq!(site.file("a.log")["skipped"], 3);
    loaded(&format!("{LEVELS}\nformat.stop_at = '^--'"), "a.log", "1 INFO a\n--\n2 INFO b\n").assert_ids([1]);
}

#[test]
fn a_file_cut_short_or_of_another_type_fails() {
    let (forced, zipped) = (format!("{LEVELS}\nformat.type = 'log'"), gzip("1 INFO a\n".repeat(100)));
    assert_fails(LEVELS, "a.log.gz", &zipped[..zipped.len() - 10], "cut short");
    assert_fails(&forced, "a.log", "%PDF-1.7\n", "PDF");
    assert_fails(&forced, "a.log", "id,level\n1,INFO\n", "format.pattern does not match");
}

#[test]
fn limits_and_mistakes_are_named() {
    let keys = format!("{LEVELS}\nformat.record_start = '^\\d'\n[limits]\nrecord_size = '1KiB'");
    assert_fails(&keys, "a.log", format!("1 INFO a\n{}", " more\n".repeat(500)), "limits.record_size");
    assert_bad_keys(&format!("{LEVELS}\n[limits]\ncolumns = 2"), "limits.columns");
    assert_bad_keys("format.record_start = '^a'", "format.pattern");
    assert_bad_keys("format.pattern = '%{LOG_LEVEL:level}'", "such as %{LOGLEVEL}");
    assert_bad_keys(&format!("{LEVELS}\nformat.definitions.ID = '[0-9'"), "format.definitions.ID");
    assert_bad_keys(&format!("{LEVELS}\nformat.record_start = '('"), "format.record_start");
}

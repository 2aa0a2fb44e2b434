//! The key of `hmac_sha256` can hold any character, and is shown nowhere.

use std::fs;

use crate::harness::{Console, Running, Site, assert_contains};

const KEY: &str = r#"hunter2') "hunter2" \n\'' hunter2\"#;
/// This is the HMAC of `ann@example.com` under that key.
const DIGEST: &str = "c9213656ec6144b7a9d5ce3d14ece344920901a034ddd4e1204b46efe69c11c6";

#[track_caller]
fn assert_no_key(shown: &str) {
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn the_key_is_used_as_it_is_and_is_neither_shown_nor_stored() {
    let site = Site::sqlite();
    site.write("key", format!("{KEY}\n"));
    site.configure(
        "columns.id.type = 'integer'\ncolumns.email.expr = \"hmac_sha256(email, '${file:key}')\"\n\
         columns.n.expr = \"if(id = 3, CAST(hmac_sha256(_file, '${file:key}') AS INT), 0)\"",
    );
    site.write("in/a.csv", "id,email\n1,ann@example.com\nx,bob@example.com\n3,cy@example.com\n4,\n5,\n");
    site.write("in/b.csv", "id,email\n1,\"open\n");
    let console = Console::start(site.command(&["run"]).env("LANDFALL__LOG__LEVEL", "trace"));
    console.wait_for_files(2);
    let file = format!("/files/{}", site.file("a.csv")["id"]);
    let lists = ["sources", "files", "rejects", "datasets"].map(|list| format!("/api/v1/{list}"));
    for page in ["/", "/sources/t", "/sources/t/datasets", &file].into_iter().chain(lists.iter().map(String::as_str)) {
        assert_no_key(&console.get(page).has(200).body);
    }
    assert_no_key(&console.daemon.log());
    drop(console);

    assert_eq!(site.sink.sql("SELECT email FROM t WHERE id = 1"), [DIGEST]);
    let records = site.sink.sql("SELECT record FROM t_error WHERE _file = 'a.csv' ORDER BY _row");
    assert_eq!(records, [r#"{"id":"x","email":"***"}"#, r#"{"id":"3","email":"***"}"#]);
    let previewed = site.run(&["preview", "in/a.csv", "--source", "t", "--json"]).stdout;
    assert_contains(&previewed, DIGEST);
    assert_no_key(&previewed);
    for command in ["check", "status", "rejects", "datasets", "ddl"] {
        let ran = site.run(&[command]);
        assert_no_key(&(ran.stdout + &ran.stderr));
    }
    for stored in site.names_in("").iter().filter(|name| name.contains(".db")) {
        assert_no_key(&String::from_utf8_lossy(&fs::read(site.path(stored)).unwrap()));
    }
}

#[test]
fn a_mistake_in_the_config_does_not_show_the_key() {
    let site = Site::sqlite();
    for (keys, problem) in [
        (r#"columns.a.expr = "hmac_sha256(a '${KEY}')""#, "not valid SQL"),
        (r#"columns.a.expr = "hmac_sha265(a, '${KEY}')""#, "unknown function"),
        (r#"columns.a.expr = "hmac_sha256(a, ${KEY})""#, "plain single quotes"),
        (r#"columns.a.expr = "hmac_sha256(a, r'${KEY}')""#, "plain single quotes"),
        (r#"columns.a.expr = "hmac_sha256(a || 'x, '${KEY}')""#, "plain single quotes"),
        (r#"columns.a = "hmac_sha256(a, '${KEY}')""#, "columns.a"),
        (r#"filter = "hmac_sha256(_file, '${KEY}')""#, "true or false"),
    ] {
        site.configure(keys);
        let ran = Running::start(site.command(&["check", "--offline"]).env("KEY", KEY)).wait().exits(2);
        assert_contains(&ran.stderr, problem);
        assert_no_key(&(ran.stdout + &ran.stderr));
    }
}

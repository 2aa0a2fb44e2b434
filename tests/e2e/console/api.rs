use serde_json::{Value, json};

use crate::harness::{Console, Kind, Site, assert_contains, eventually, numbered, postgres_url};

const STRICT: &str = "schedule = '1h'\ncolumns.id = { type = 'integer' }";

fn paths(files: &[Value]) -> Vec<&str> {
    files.iter().map(|file| file["path"].as_str().unwrap()).collect()
}

fn lists_are_paged_and_agree_with_the_commands(site: &Site, state: &str) {
    site.configure(&format!("{STRICT}\n{state}"));
    for file in 0..12 {
        let bad = "x,n,1\n".repeat(file as usize % 3);
        site.write(&format!("in/Day_{file:02}.csv"), numbered(file * 10..file * 10 + 10) + &bad);
    }
    site.write("in/100% bad!.csv", "id,name,amount\nx,n,1\n");
    let console = Console::of(site);
    console.wait_for_files(13);

    let sorted = |mut items: Vec<Value>| {
        items.sort_by_key(Value::to_string);
        items
    };
    let by_command = |command| site.run(&[command, "--json"]).json().as_array().unwrap().clone();
    for list in ["files", "rejects", "datasets"] {
        assert_eq!(sorted(console.items(&format!("{list}?limit=5"))), sorted(by_command(list)), "{list}");
    }
    assert_eq!(console.items("rejects?limit=1").len(), 13);
    assert_eq!(paths(&console.items("files?search=day_1&limit=1")), ["Day_11.csv", "Day_10.csv"]);
    for narrowing in ["search=%25", "search=!", "state=failed&source=t"] {
        assert_eq!(paths(&console.items(&format!("files?{narrowing}"))), ["100% bad!.csv"], "{narrowing}");
    }
    let rejects = console.items(&format!("rejects?limit=1&id={}", site.file("Day_02.csv")["id"]));
    assert_eq!((rejects.len(), &rejects[1]["_row"], &rejects[1]["field"]), (2, &json!(13), &json!([0, 1])));

    let source = &console.items("sources")[0];
    assert_eq!((&source["health"], &source["sinks"][0]["failed"]), (&json!("failing"), &json!(1)));
    assert_eq!(source["sinks"][0]["recent"], json!({ "files": 12, "rows": 120, "rejects": 12 }));
    for page in ["/", "/?range=30d", "/alerts", "/sources/t", "/sources/t?show=rejects&search=d", "/sources/t/datasets"]
    {
        console.get(page).has(200);
    }
    for (mistake, status) in
        [("files?state=lost", 400), ("files?sauce=t", 400), ("rejects?after=x", 400), ("files?source=u", 404)]
    {
        assert!(console.get(&format!("/api/v1/{mistake}")).has(status).json()["error"].is_string());
    }
}

#[test]
fn lists_on_sqlite() {
    lists_are_paged_and_agree_with_the_commands(&Site::sqlite(), "");
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn lists_on_postgres() {
    let site = Site::new(Kind::Postgres);
    lists_are_paged_and_agree_with_the_commands(
        &site,
        &format!("[state]\nurl = '{}'", postgres_url(&site.path(""), "state")),
    );
}

#[test]
fn a_search_goes_on_through_more_files_than_one_page_looks_at() {
    let site = Site::sqlite();
    site.write("in/needle.csv", numbered(0..1));
    site.once().exits(0);
    let ledger = format!("ATTACH '{}' AS ledger;", site.path("landfall.db").display());
    site.sink.sql(&format!(
        "{ledger} WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 45000)
         INSERT INTO ledger._landfall_versions (source, sink, path, path_hash, file_id, size, modified_seconds,
                                                modified_nanos, arrival, latest, state, updated_at)
         SELECT 't', 'out', iif(i % 5000, 'hay', 'needle ' || i), i, i, 0, 0, 0, 0, 0, 'skipped', i / 7 FROM n"
    ));
    let found = Console::of(&site).items("files?search=needle&limit=4");
    let expected = (1..10).rev().map(|step| format!("needle {}", step * 5000));
    assert_eq!(paths(&found), Vec::from_iter(["needle.csv".to_owned()].into_iter().chain(expected)));
}

#[test]
fn the_api_steers_a_source_and_its_files() {
    let site = Site::sqlite();
    site.configure(STRICT);
    let console = Console::of(&site);
    let post = |route: &str| console.post(&format!("/api/v1/{route}"), "");
    eventually("the first scan ends", || !console.items("sources")[0]["last_scan"].is_null());
    site.write("in/a.csv", numbered(0..3));
    site.write("in/bad.csv", "id,name,amount\nx,n,1\n");

    post("sources/t/pause").has(200);
    assert_eq!(site.status()["paused"], true);
    assert_contains(post("sources/t/scan").has(409).body, "resume it first");
    post("sources/t/resume").has(200);
    post("sources/t/scan").has(200);
    console.wait_for_files(2);
    let checked = post("sources/t/check").has(200).json();
    assert_eq!((&checked["ok"], &checked["checks"][0]["files"]), (&json!(true), &json!(2)));

    let act = |path: &str, verb: &str| post(&format!("files/{}/{verb}", site.file(path)["id"]));
    let rows_in_dataset = || console.items("datasets")[0]["rows"].clone();
    assert_eq!(act("a.csv", "undo?dry_run=true").has(200).json()["files"][0]["rows"], 3);
    act("a.csv", "undo?dryrun=true").has(400);
    site.assert_ids(0..3);
    act("a.csv", "undo").has(200);
    site.assert_ids([]);
    assert_eq!(rows_in_dataset(), 0);
    for _ in 0..2 {
        assert_eq!(act("a.csv", "reprocess").has(200).json()["ok"], true);
    }
    site.assert_ids(0..3);
    assert_eq!(rows_in_dataset(), 3);
    assert_eq!(act("bad.csv", "reprocess").has(200).json()["ok"], false);
    act("bad.csv", "skip").has(200);
    assert_eq!(console.items("sources")[0]["health"], "ok");
    for missing in ["files/1/skip", "files/x/undo", "sources/u/scan", "nothing"] {
        post(missing).has(404);
    }
}

#[test]
fn a_file_that_keeps_being_put_off_needs_attention() {
    let site = Site::sqlite();
    site.configure("settle = '1h'");
    site.write("in/a.csv", numbered(0..1));
    let console = Console::of(&site);
    eventually("it is seen", || !console.items("sources")[0]["last_scan"].is_null());
    // No permission keeps root from reading, so the ledger is told of the attempts.
    site.sink.sql(&format!(
        "ATTACH '{}' AS ledger; UPDATE ledger._landfall_queue SET state = 'queued', retries = 3, error = 'no permission'",
        site.path("landfall.db").display()
    ));
    assert_eq!(console.items("sources")[0]["sinks"][0]["retry_error"], "a.csv: no permission");
    assert_contains(console.get("/").body, "keeps trying a file again");
}

#[test]
fn a_running_load_shows_its_progress() {
    let site = Site::sqlite();
    site.write("in/a.csv", numbered(0..1));
    site.once().exits(0);
    let text = numbered(1..100);
    site.write("in/b.csv", &text);
    // The load reads its file, and then waits for this lock.
    let lock = site.sink.hold_write_lock();
    let console = Console::of(&site);
    eventually("it has read the file", || console.items("sources")[0]["running"][0]["bytes_read"] == text.len());
    assert_contains(console.get("/").body, "<progress");
    assert_contains(console.get("/metrics").body, r#"landfall_backlog_files{source="t",sink="out"} 1"#);
    drop(lock);
    console.wait_for_files(2);
    eventually("it is no longer listed", || console.items("sources")[0]["running"] == json!([]));

    let metrics = console.get("/metrics").body;
    let lane = r#"source="t",sink="out""#;
    for line in [
        format!("landfall_rows_total{{{lane}}} 99\n"),
        format!("landfall_bytes_total{{{lane}}} {}\n", text.len()),
        format!("landfall_files_total{{{lane},state=\"loaded\"}} 1\n"),
        format!("landfall_files_total{{{lane},state=\"failed\"}} 0\n"),
        format!("landfall_backlog_files{{{lane}}} 0"),
        "landfall_scan_duration_seconds_count{source=\"t\"} 1\n".to_owned(),
    ] {
        assert_contains(&metrics, &line);
    }
    assert!(!metrics.contains(".csv"));
}

#[test]
fn lists_take_since() {
    let site = Site::sqlite();
    site.configure(STRICT);
    site.write("in/old.csv", numbered(0..10) + "x,n,1\n");
    site.once().exits(0);
    let since = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Millis, true);
    for file in 1..=3 {
        site.write(&format!("in/new_{file}.csv"), numbered(file * 10..file * 10 + 10) + "x,n,1\n");
    }
    let console = Console::of(&site);
    console.wait_for_files(4);

    let document = console.get("/api/v1/openapi.json").has(200).json();
    for list in ["sources", "files", "rejects", "datasets"] {
        let parameters = document["paths"][format!("/api/v1/{list}")]["get"]["parameters"].as_array().unwrap();
        assert!(parameters.iter().any(|parameter| parameter["name"] == "since"), "{list}");
        console.get(&format!("/api/v1/{list}?since=lately")).has(400);
    }
    for list in ["files?limit=1", "files?search=csv", "rejects?limit=2"] {
        assert_eq!(console.items(&format!("{list}&since={since}")).len(), 3, "{list}");
        assert_eq!(console.items(&format!("{list}&since=1h")).len(), 4, "{list}");
    }
    assert_eq!(console.items(&format!("datasets?since={since}"))[0]["rows"], 30);
    assert!(console.items("datasets?since=2999-01-01").is_empty());
    let recent_files =
        |since: &str| console.items(&format!("sources?since={since}"))[0]["sinks"][0]["recent"]["files"].clone();
    assert_eq!([recent_files("7d"), recent_files("2999-01-01")], [4, 0]);
}

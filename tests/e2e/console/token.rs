//! The token that the daemon makes when the config has none.

use std::fs;

use crate::harness::{Console, Kind, Running, Site, assert_contains, numbered, postgres_url};

const FILE: &str = ".landfall.db.token";

fn link_of(site: &Site, console: &Console) -> String {
    let ran = Running::start(site.command(&["console"]).env("LANDFALL__CONSOLE__LISTEN", &console.address)).wait();
    ran.exits(0).stdout.trim().strip_prefix(&format!("http://{}", console.address)).unwrap().to_owned()
}

#[test]
fn by_default_only_health_and_metrics_are_open_and_a_link_signs_in() {
    let site = Site::sqlite();
    site.write("in/private.csv", numbered(0..2));
    site.once().exits(0);
    assert_contains(site.run(&["console", "--token"]).exits(1).stderr, "start the daemon");
    let console = Console::of(&site).anonymous();
    let undo = format!("/api/v1/files/{}/undo", site.file("private.csv")["id"]);
    console.post(&undo, "").has(401);
    for path in ["/", "/api/v1/rejects", "/new?place=sources.t", "/sign-in?code=99999999999.AAAA"] {
        assert!(!console.get(path).has(401).head.contains("set-cookie"));
    }
    site.assert_ids(0..2);
    for path in ["/healthz", "/readyz", "/metrics"] {
        console.get(path).has(200);
    }
    console.ask("GET", "/metrics", "Host: rebound.test\r\n", "").has(401);

    let link = link_of(&site, &console);
    let signed_in = console.get(&link).has(303).head;
    let session = signed_in.split_once("set-cookie: ").unwrap().1.split(';').next().unwrap();
    console.ask("POST", &undo, &format!("Cookie: {session}\r\n"), "").has(200);
    site.assert_ids([]);

    let token = fs::read_to_string(site.path(FILE)).unwrap();
    assert_eq!((site.mode(FILE), token.trim().len()), (0o600, 64));
    let ran = console.daemon.terminate().exits(0);
    let output = ran.stdout + &ran.stderr;
    assert!(!link.contains(token.trim()) && !output.contains(token.trim()) && !output.contains("code="), "{output}");
}

#[test]
fn the_token_outlasts_a_restart_unless_others_could_read_it() {
    let site = Site::sqlite();
    let first = Console::of(&site).headers;
    assert_eq!(Console::of(&site).headers, first);
    site.set_mode(FILE, 0o644);
    let console = Console::of(&site);
    console.get("/").has(200);
    console.anonymous().ask("GET", "/", &first, "").has(401);
    assert_eq!(site.mode(FILE), 0o600);

    site.set_mode(FILE, 0);
    assert_contains(site.run_unprivileged(&["console", "--token"]).exits(1).stderr, "as the daemon's user");
}

#[test]
fn a_token_that_cannot_be_kept_leaves_the_console_closed_and_the_files_loading() {
    let site = Site::sqlite();
    site.write(&format!("{FILE}/in the way"), "");
    site.write("in/a.csv", numbered([1]));
    let console = Console::of(&site);
    console.daemon.wait_for_log("cannot keep a token");
    console.daemon.wait_for_log("rows=1");
    console.get("/").has(401);
    console.get("/readyz").has(200);
}

#[test]
fn no_source_takes_the_token_for_data() {
    let site = Site::sqlite();
    site.configure("after_load = 'delete'\n[scan]\nexclude = []\n[state]\nurl = 'sqlite://in/landfall.db'");
    let console = Console::of(&site);
    let request = serde_json::json!({ "place": "sources.t", "path": FILE });
    console.post("/api/v1/preview", &request.to_string()).has(400);
    console.daemon.terminate().exits(0);
    site.write("in/a.csv", numbered([1]));
    site.once().exits(0);
    assert_eq!(Vec::from_iter(site.files().iter().map(|file| file["path"].clone())), ["a.csv"]);
    assert!(site.path("in").join(FILE).exists());
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn replicas_on_one_machine_share_a_token_in_their_users_home() {
    let site = Site::new(Kind::Sqlite);
    site.configure(&format!("[state]\nurl = '{}'", postgres_url(&site.path(""), "state")));
    let first = Console::of(&site);
    let second = Console::of(&site).anonymous();
    second.get("/").has(401);
    second.get(&link_of(&site, &first)).has(303);
    assert_eq!(site.mode(".home/.local/state/landfall/console.token"), 0o600);
}

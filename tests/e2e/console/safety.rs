use std::net::TcpListener;

use crate::harness::{
    Console, Running, Site, assert_contains, eventually, numbered,
    server::{Server, status},
};

const TOKEN: &str = "secret-token";
const BEARER: &str = "Authorization: Bearer secret-token\r\n";

/// The method and the path of each page and script, and of all that the OpenAPI document has.
fn routes(console: &Console, id: &str) -> Vec<(String, String)> {
    let gets = "/ /alerts /sources/t /sources/t/datasets /sources/t/explain?path=a /files/{id} /files/{id}/undo \
                /files/{id}/rejects.csv /new /new?place=sources.t /new/sample /assets/console.js /assets/new-source.js \
                /metrics /api/v1/openapi.json /nowhere /sign-in";
    let posts = "/sources/t /files/{id} /new/preview /sign-out";
    let mut routes = Vec::new();
    for (method, paths) in [("GET", gets), ("POST", posts)] {
        routes.extend(paths.split(' ').map(|path| (method.to_owned(), path.to_owned())));
    }
    let document = console.ask("GET", "/api/v1/openapi.json", BEARER, "").has(200).json();
    for (path, operations) in document["paths"].as_object().unwrap() {
        routes.extend(operations.as_object().unwrap().keys().map(|method| (method.to_uppercase(), path.clone())));
    }
    assert_eq!(routes.len(), 21 + 12);
    routes.into_iter().map(|(method, path)| (method, path.replace("{id}", id).replace("{name}", "t"))).collect()
}

#[test]
fn without_the_token_only_the_health_routes_answer() {
    let site = Site::sqlite();
    site.configure(&format!("[console]\ntoken = '{TOKEN}'"));
    site.write("in/private.csv", numbered(0..2));
    site.once().exits(0);
    let console = Console::of(&site).anonymous();
    let forged = "Cookie: landfall_session=99999999999.AAAA\r\n";
    for (method, path) in routes(&console, &site.file("private.csv")["id"].to_string()) {
        for offered in ["", "Authorization: Bearer secret-toke\r\n", "Authorization: Bearer \r\n", forged] {
            assert!(!console.ask(&method, &path, offered, "button=undo").has(401).body.contains("private"), "{path}");
        }
    }
    site.assert_ids(0..2);
    console.get("/healthz").has(200);
    console.get("/readyz").has(200);

    console.post("/sign-in", "token=wrong").has(401);
    let signed_in = console.post("/sign-in", &format!("token={TOKEN}&next=//elsewhere.test")).has(303).head;
    assert_contains(&signed_in, "location: /\r\n");
    assert!(signed_in.contains("HttpOnly; SameSite") && !signed_in.contains(TOKEN));
    let session = signed_in.split_once("set-cookie: ").unwrap().1.split(';').next().unwrap();
    console.ask("GET", "/", &format!("Cookie: other=1; {session}\r\nHost: landfall.test\r\n"), "").has(200);
    console.ask("GET", "/", &format!("Cookie: {}\r\n", session.replacen('=', "=1", 1)), "").has(401);
}

#[test]
fn the_token_can_be_switched_off_only_on_loopback() {
    let site = Site::sqlite();
    let check = || {
        Running::start(site.command(&["check", "--offline"]).env("LANDFALL__CONSOLE__LISTEN", "0.0.0.0:8470")).wait()
    };
    check().exits(0);
    for (token, problem) in [("false", "other machines can reach"), ("' '", "it is empty"), ("true", "in quotes")] {
        site.configure(&format!("[console]\ntoken = {token}"));
        assert_contains(check().exits(2).stderr, problem);
    }
    site.configure("[console]\ntoken = 'long enough'");
    check().exits(0);
}

#[test]
fn another_site_can_neither_read_nor_act() {
    let site = Site::sqlite();
    site.configure("[console]\ntoken = false");
    let console = Console::of(&site).anonymous();
    for foreign in [
        "Host: rebound.test",
        "Host: localhost.rebound.test:8470",
        "Origin: http://elsewhere.test",
        "Origin: http://127.0.0.1:1",
        "Origin: null",
        "Sec-Fetch-Site: same-site",
    ] {
        for (method, path) in [("GET", "/api/v1/files"), ("POST", "/api/v1/sources/t/pause"), ("POST", "/sources/t")] {
            console.ask(method, path, &format!("{foreign}\r\n"), "button=pause").has(403);
        }
    }
    let link = "Sec-Fetch-Site: cross-site\r\nSec-Fetch-Mode: navigate\r\nSec-Fetch-Dest: document\r\n";
    console.ask("POST", "/sources/t", link, "button=pause").has(403);
    assert_eq!(site.status()["paused"], false);
    let page = console.ask("GET", "/", link, "").has(200);
    assert_contains(&page.head, "content-security-policy: default-src 'none'; script-src 'self';");
    assert_contains(&page.head, "frame-ancestors 'none'");
    console.ask("POST", "/sources/t", "Host: [::1]:9\r\nOrigin: http://[::1]:9\r\n", "button=pause").has(200);
}

#[test]
fn markup_and_formulas_stay_text() {
    let site = Site::sqlite();
    site.configure("column_names = 'original'\ncolumns.id = { type = 'integer' }");
    let name = "=\"'><img src=x>.csv";
    site.write(&format!("in/{name}"), "id,<img src=y>\n1,<img src=z>\n2,b\n3,c\n<img src=w>,d\n=1+1,x;@SUM(A1)\n");
    site.write(&format!("in/bad {name}"), "id,<img src=y>\n<img src=v>,e\n");
    site.once().exits(1);
    let (console, id) = (Console::of(&site), site.file(name)["id"].to_string());
    let (in_query, file) = ("%22%3E%3Cimg%20src%3Dq%3E", format!("/files/{id}"));
    let sample = serde_json::json!({ "place": "sources.t", "path": name, "options": { "drop": ["id"], "format": { "comment": "\"><img src=u>" } } });
    let mut pages = Vec::from_iter(
        [
            "/",
            "/alerts",
            "/sources/t",
            "/sources/t/datasets",
            "/new?place=sources.t",
            &file,
            &format!("{file}/undo"),
            &format!("/sources/t?search={in_query}"),
            &format!("/sources/t/explain?path={in_query}"),
            &format!("/new/sample?place={in_query}&path={in_query}"),
            &format!("/sources/{in_query}"),
        ]
        .map(|path| console.get(path).body),
    );
    pages.push(console.post("/new/preview", &sample.to_string()).json()["html"].as_str().unwrap().to_owned());
    pages.push(console.post(&file, "button=reprocess").body);
    for page in &pages {
        assert!(page.contains("&lt;img src=") && !page.contains("<img"), "{page}");
    }
    assert_contains(&pages[5], "<pre><mark>&lt;img src=w&gt;</mark>,d</pre>");

    let download = console.get(&format!("{file}/rejects.csv")).has(200);
    assert_contains(download.head, "content-disposition: attachment");
    assert_contains(&download.body, "t,out,\"'=\"\"'><img src=x>.csv\"");
    assert!(download.body.ends_with(",\"'=1+1,x;'@SUM(A1)\"\n"), "{}", download.body);
}

#[test]
fn no_secret_shows_in_a_page_a_response_or_the_log() {
    let (site, webhook, endpoint) =
        (Site::sqlite(), Server::start(|_, _| status(500)), Server::start(|_, _| status(401)));
    // It is ours, and hangs up on whoever connects.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let config = format!(
        "[console]\ntoken = '{TOKEN}'\n[alerts]\nwebhook = '{}'\ndown_after = 0\n\
         [connections.bank]\npassword = 'secret-sftp'\nhost_key = 'SHA256:{}'\n\
         [sinks.db]\ntype = 'postgres'\nurl = 'postgres://u:secret-db@{address}/d'\n\
         [sinks.hook]\ntype = 'http'\nurl = '{}'\nheaders.Authorization = 'secret-header'\n\
         [sources.t]\nurl = 'in'\nsettle = 0\nsinks = ['db', 'hook']\ndecrypt.password = 'secret-zip'\n\
         [sources.bank]\nurl = 'sftp://u@{address}/out'\nconnection = 'bank'\nsinks = ['db']\n",
        webhook.url,
        "A".repeat(43),
        endpoint.url
    );
    site.write("landfall.toml", &config);
    site.write("in/a.csv", numbered(0..2));
    let mut console = Console::of(&site).anonymous();
    eventually("an alert has failed", || {
        console.daemon.log().contains("alerts are held up") && !endpoint.requests().is_empty()
    });
    let id = site.file("a.csv")["id"].to_string();
    site.write("landfall.toml", config + "password = \"secret-typo");
    console.daemon.wait_for_log("was not reloaded");

    let mut routes = routes(&console, &id);
    routes.extend(["/sources/bank", "/new?place=sources.bank"].map(|path| ("GET".into(), path.into())));
    routes.push(("POST".into(), "/api/v1/sources/bank/check".into()));
    console.post("/sign-in", "token=secret-guess").has(401);
    console.headers = BEARER.into();
    let mut all =
        String::from_iter(routes.iter().map(|(method, path)| console.ask(method, path, "", "button=check").body));
    all.extend(webhook.requests().into_iter().map(|request| request.body));
    all.push_str(&console.daemon.log());
    assert_contains(&all, "could not be sent yet");
    assert_contains(&all, "is not loading into db");
    assert!(!all.contains("secret"), "{:?}", all.find("secret").map(|at| &all[at.saturating_sub(200)..at + 20]));
}

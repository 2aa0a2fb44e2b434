//! Reading the config.

use std::path::Path;

use crate::harness::{Console, Ran, Running, Site, assert_contains, numbered};

fn run_with(site: &Site, variables: &[(&str, &str)], arguments: &[&str]) -> Ran {
    Running::start(site.command(arguments).envs(variables.iter().copied())).wait()
}

#[test]
fn each_mistake_names_its_file_and_key() {
    let site = Site::sqlite();
    for (more, expected) in [
        ("shedule = \"1m\"", "landfall.toml: sources.t.shedule: unknown key; the nearest known key is `schedule`"),
        ("format.qoute = \"'\"", "sources.t.format.qoute: unknown key; the nearest known key is `quote`"),
        ("columns.a.tpye = \"text\"", "sources.t.columns.a.tpye: unknown key; the nearest known key is `type`"),
        ("columns.a.type = \"int\"", "sources.t.columns.a.type: \"int\" is not a type"),
        ("schedule = \"sometimes\"", "sources.t.schedule: "),
        ("settle = 5", "sources.t.settle: \"5\" is not a length of time"),
        ("timezone = \"Mars/Olympus\"", "sources.t.timezone: "),
        ("table = \"${UNSET}\"", "landfall.toml: sources.t.table: the environment variable UNSET is not set"),
        ("[runtime]\nworkers = 1.7", "runtime.workers: "),
        ("[sinks.db]\ntype = \"sqlite\"", "sinks.db.url: this key is required"),
        ("[sinks.db]\ntype = \"csv\"\nulr = \"x\"", "sinks.db.ulr: unknown key; the nearest known key is `url`"),
        ("control.pattern = \"^T\"\nformat.type = \"avro\"", "sources.t.control: files of this format.type have no"),
        ("[sourcse.u]", "sourcse: unknown key; the nearest known key is `sources`"),
        ("[sources.u]\nurl = \"in\"\nsinks = [\"uot\"]", "there is no [sinks.uot]; the config has out"),
        ("[sources.u]\nurl = \"smb://host/share\"", "mount"),
        ("[sources.t_error]\nurl = \"in\"\nsinks = \"out\"", "holds the rejects of the source t"),
        ("[state]\nurl = \"sqlite://out.db\"", "sinks.out.url: this is the state database"),
        (
            "[state]\nurl = \"postgres://127.0.0.1:1/db?ssl_mode=verify-full\"",
            "state.url: the parameter `ssl_mode` is unknown",
        ),
        (
            "[sinks.db]\ntype = \"postgres\"\nurl = \"postgres://127.0.0.1:1/db?ssl_mode=verify-full\"",
            "sinks.db.url: the parameter `ssl_mode` is unknown",
        ),
        ("table = ", "line 8"),
    ] {
        site.configure(more);
        assert_contains(site.run(&["check", "--offline"]).exits(2).stderr, expected);
    }
    assert_contains(site.run(&["status", "-c", "nowhere.toml"]).exits(2).stderr, "nowhere.toml");
}

#[test]
fn includes_variables_and_the_environment_make_one_config() {
    let site = Site::sqlite();
    site.write("etc/main.toml", "include = [\"parts/*.toml\"]\n[sinks.My-Sink]\ntype = \"sqlite\"\nurl = \"wrong.db\"");
    let source = "[sources.s]\nurl = \"../${FOLDER}\"\ntable = \"${file:table.txt}${UNSET:-}\"\nsettle = \"0s\"\nsinks = \"My-Sink\"";
    site.write("etc/parts/s.toml", source);
    site.write("etc/table.txt", "t\n");
    site.write("in/a.csv", numbered([1]));
    let variables = [
        ("LANDFALL_CONFIG", "etc/main.toml"),
        ("FOLDER", "in"),
        ("LANDFALL__SINKS__MY_SINK__URL", site.sink.url.as_str()),
        ("LANDFALL__STATE__URL", "sqlite://elsewhere.db"),
        ("LANDFALL__RUNTIME__WORKERS", "1"),
    ];
    run_with(&site, &variables, &["run", "--once"]).exits(0);
    site.assert_ids([1]);
    assert!(site.path("etc/elsewhere.db").exists());

    let check = |more: &[(&str, &str)]| run_with(&site, &[&variables, more].concat(), &["check"]).exits(2).stderr;
    assert_contains(check(&[("LANDFALL__LOG__LEVLE", "debug")]), "LANDFALL__LOG__LEVLE: log.levle: unknown key");
    site.write("etc/parts/s.toml", format!("{source}\nsetle = 1"));
    assert_contains(check(&[]), "parts/s.toml: sources.s.setle: unknown key");
    site.write("etc/parts/z.toml", source);
    assert_contains(check(&[]), "parts/z.toml: sources.s: this is set in parts/s.toml too");
}

#[test]
fn a_variable_gives_the_whole_token() {
    let site = Site::sqlite();
    let console = Console::start(site.command(&["run"]).env("LANDFALL__CONSOLE__TOKEN", "7#kQ9vXw2LmZp")).anonymous();
    console.ask("GET", "/", "Authorization: Bearer 7\r\n", "").has(401);
    console.ask("GET", "/", "Authorization: Bearer 7#kQ9vXw2LmZp\r\n", "").has(200);
}

#[test]
fn text_from_a_variable_or_an_option_is_not_cut_or_respelt() {
    let site = Site::sqlite();
    site.write("in/a.csv", "id,note\n1#2,a\n1,b\n+5,c\n5,d\n");
    let variables = [
        ("LANDFALL__SOURCES__T__FORMAT__COMMENT", "1#2"),
        ("LANDFALL__SOURCES__T__FORMAT__HEADER", "true"),
        ("LANDFALL__SOURCES__T__SELECT", "['note']"),
    ];
    run_with(&site, &variables, &["run", "--once"]).exits(0);
    assert_eq!(site.sink.rows("t", &["note"]), ["b", "c", "d"]);
    assert!(!site.sink.has_column("t", "id"));
    let options = ["-o", "format.comment=+5", "-o", "format.header=true"];
    site.run(&[&["load", "in", "--to", "out.db", "--table", "u"][..], &options].concat()).exits(0);
    assert_eq!(site.sink.rows("u", &["note"]), ["a", "b", "d"]);
}

#[test]
fn the_example_config_is_valid() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config/example.toml");
    let variables = [("DATABASE_URL", "postgres://landfall@127.0.0.1/warehouse"), ("BANK_PASSWORD", "secret")];
    run_with(&Site::sqlite(), &variables, &["check", "--offline", "-c", example.to_str().unwrap()]).exits(0);
}

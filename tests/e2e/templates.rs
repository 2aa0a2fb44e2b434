//! Sources that extend templates.

use std::fs;

use crate::harness::{Running, Site, assert_contains, eventually, numbered};

const PARTNERS: u64 = 40;

/// Every tenth partner writes its numbers the German way, one names a column its own way, and one sends workings too.
fn forty_partners() -> String {
    let mut config = "[sinks.out]\ntype = 'sqlite'\nurl = 'out.db'\n
[templates.partner]
url = 'in/{source}'
sinks = ['out']
table = 'orders_{source}'
include = ['orders_*.csv']
settle = '0s'
columns.id = { type = 'integer', required = true }
columns.amount = { type = 'decimal(12,2)' }\n
[templates.german]
extends = 'partner'
format.delimiter = ';'
decimal_mark = ','\n"
        .to_owned();
    for partner in 0..PARTNERS {
        let template = if partner % 10 == 0 { "german" } else { "partner" };
        config += &format!("[sources.p{partner}]\nextends = '{template}'\n");
        config += match partner {
            7 => "columns.amount.from = 'total'\n",
            8 => "include = ['final_*.csv']\n",
            _ => "",
        };
        config += "\n";
    }
    config
}

#[test]
fn forty_partners_load_for_three_days_from_a_short_config() {
    let site = Site::sqlite();
    let config = forty_partners();
    assert_eq!(config.lines().filter(|line| !line.is_empty()).count(), 97);
    assert_eq!(config.trim_end().lines().count(), 138, "with a blank line after each source");
    site.write("landfall.toml", config);
    for day in 1..=3 {
        for partner in 0..PARTNERS {
            let content = match partner {
                7 => format!("id,total\n{day},{partner}.25\n"),
                _ if partner % 10 == 0 => format!("id;amount\n{day};{partner},25\n"),
                _ => format!("id,amount\n{day},{partner}.25\n"),
            };
            site.write(&format!("in/p{partner}/orders_{day}.csv"), content);
        }
        site.write(&format!("in/p8/final_{day}.csv"), format!("id,amount\n{day}0,8.25\n"));
        site.once().exits(0);
    }
    for partner in 0..PARTNERS {
        let ids = if partner == 8 { [10, 20, 30] } else { [1, 2, 3] };
        let rows = site.sink.rows(&format!("orders_p{partner}"), &["id", "amount"]);
        assert_eq!(rows, ids.map(|id| format!("{id}|{partner}.25")));
    }
}

#[test]
fn a_mistake_is_reported_where_it_was_written() {
    let site = Site::sqlite();
    let check = |source: &str, templates: &str| {
        site.configure(source);
        let config = fs::read_to_string(site.path("landfall.toml")).unwrap();
        site.write("landfall.toml", format!("include = ['shared.toml']\n{config}"));
        site.write("shared.toml", templates);
        site.run(&["check", "--offline"])
    };
    for (templates, expected) in [
        ("a.shedule = '1m'", "shared.toml: templates.a.shedule: unknown key; the nearest known key is `schedule`"),
        ("a.extends = 'b'\nb.timezone = 'Mars'", "shared.toml: templates.b.timezone: "),
        ("a.columns.'x.y'.type = 'int'", "shared.toml: templates.a.columns.x.y.type: "),
        ("a.control = [{ patern = 'x' }]", "shared.toml: templates.a.control[0].patern: unknown key"),
        ("a.schedule = 'often'", "; the source t inherits it"),
        ("a.id = 'x'", "shared.toml: templates.a.id: each source needs its own"),
        ("a = 1", "shared.toml: templates.a: this must be a table"),
        ("b = {}", "landfall.toml: sources.t.extends: there is no [templates.a]; the config has b"),
        ("a.extends = ['b']", "shared.toml: templates.a.extends: give the name of one template"),
        (
            "a.extends = 'b'\nb.extends = 'a'",
            "templates.b.extends: the templates go in a circle: a extends b extends a",
        ),
        ("a = {}\nunused.setle = '1s'", "shared.toml: templates.unused.setle: unknown key"),
    ] {
        assert_contains(check("extends = 'a'", &format!("[templates]\n{templates}")).exits(2).stderr, expected);
    }
    let own = check("extends = 'a'\ncolumns.x.type = 'int'", "templates.a.columns.x.type = 'text'").exits(2);
    assert_contains(own.stderr, "landfall.toml: sources.t.columns.x.type: ");
    assert_contains(check("extend = 'a'", "").exits(2).stderr, "the nearest known key is `extends`");
    check("", "templates.unused.expect.files = 2").exits(0);
}

#[test]
fn variables_and_options_set_keys_over_a_template() {
    let site = Site::sqlite();
    site.configure("extends = 'a'\n[templates.a]\nselect = ['id']\ncolumns.Name = { from = 'name', type = 'integer' }");
    site.write("in/a.csv", numbered([1]));
    let mut command = site.command(&["run", "--once"]);
    command
        .env("LANDFALL__TEMPLATES__A__SELECT", "['id', 'Name']")
        .env("LANDFALL__SOURCES__T__COLUMNS__NAME__TYPE", "text");
    Running::start(&mut command).wait().exits(0);
    assert_eq!(site.sink.rows("t", &["id", "Name"]), ["1|name, 1"]);
    assert!(!site.sink.has_column("t", "amount"));

    let options = ["-o", "columns.Name.type=text", "-o", "select=['Name']"];
    let preview = site.run(&[&["preview", "--source", "t", "--json"][..], &options].concat()).exits(0).json();
    assert_eq!(preview["parts"][0]["rows"], serde_json::json!([{ "Name": "name, 1" }]));
}

#[test]
fn an_edit_of_a_template_is_reloaded() {
    let site = Site::sqlite();
    let configure = |name: &str| site.configure(&format!("extends = 'a'\n[templates.a]\ninclude = '{name}'"));
    site.write("in/a.csv", numbered([1]));
    site.write("in/b.csv", numbered([2]));
    configure("a.csv");
    let daemon = site.start(&["run"]);
    eventually("the first file lands", || site.ids() == [1]);
    configure("*.csv");
    eventually("the second file lands", || site.ids() == [1, 2]);
    daemon.terminate().exits(0);
}

#[test]
fn the_schema_gives_a_template_every_key_of_a_source_but_its_id() {
    let schema = Site::sqlite().run(&["config-schema"]).exits(0).json();
    let keys_of = |section: &str| schema["properties"][section]["additionalProperties"]["properties"].clone();
    let mut of_source = keys_of("sources");
    assert!(of_source["extends"].is_object() && of_source.as_object_mut().unwrap().remove("id").is_some());
    assert_eq!(keys_of("templates"), of_source);
}

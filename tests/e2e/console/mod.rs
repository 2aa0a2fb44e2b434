//! HTTP. The pages are also driven in a browser, by tests/browser.

mod api;
mod preview;
mod safety;
mod token;

use crate::harness::{Console, Running, Site, assert_contains};

#[test]
fn a_taken_port_stops_the_daemon_only_if_it_was_chosen() {
    let (first, second) = (Site::sqlite(), Site::sqlite());
    let console = Console::of(&first);
    let on_its_port = |site: &Site, command| {
        Running::start(site.command(&[command]).env("LANDFALL__CONSOLE__LISTEN", &console.address)).wait()
    };
    assert_contains(on_its_port(&second, "run").exits(1).stderr, "console.listen: cannot listen");
    first.write("landfall.toml", "[unfinished");
    on_its_port(&first, "ready").exits(0);

    let off = Running::start(second.command(&["run"]).env("LANDFALL__CONSOLE__LISTEN", "false"));
    off.wait_for_log("started");
    assert!(!off.log().contains("listening"));
}

#[test]
fn a_refused_edit_of_the_config_shows_until_it_is_put_right() {
    let site = Site::sqlite();
    let console = Console::of(&site);
    site.configure("shedule = '1m'");
    console.daemon.wait_for_log("was not reloaded");
    assert_contains(console.get("/").body, "the nearest known key is `schedule`");
    assert_contains(console.get("/metrics").body, "landfall_config_ok 0");
    site.configure("[sources.second]\nurl = 'in'\nsinks = ['out']");
    console.daemon.wait_for_log("was reloaded");
    assert!(!console.get("/sources/second").has(200).body.contains("was refused"));
}

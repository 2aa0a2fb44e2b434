//! Checks before the commit: `min_rows`, `max_shrink`, `unique` and `assert`, and the alerts about a feed's columns.

mod alerts;
mod rows;
mod sizes;

use crate::harness::Site;

/// The time of the first day's files.
const START: u64 = 1_700_000_000;

/// Sends a file that is dated `day`, and returns its state and its error.
fn send(site: &Site, day: u64, name: &str, text: impl AsRef<[u8]>) -> (String, String) {
    site.write_dated(&format!("in/{name}"), text, START + day * 86_400);
    site.once();
    let file = site.file(name);
    let text = |key: &str| file[key].as_str().unwrap_or_default().to_owned();
    (text("state"), text("error"))
}

#[track_caller]
fn lands(site: &Site, day: u64, name: &str, text: impl AsRef<[u8]>) {
    assert_eq!(send(site, day, name, text), ("loaded".to_owned(), String::new()), "{name}");
}

/// Returns the file's error.
#[track_caller]
fn fails(site: &Site, day: u64, name: &str, text: impl AsRef<[u8]>) -> String {
    let (state, error) = send(site, day, name, text);
    assert_eq!(state, "failed", "{name}");
    error
}

#[test]
fn a_config_with_an_unusable_check_is_refused() {
    let site = Site::sqlite();
    for (config, problem) in [
        ("max_shrink = 50", "is not a share"),
        ("assert = ['a > 0', 'a >']", "assert[1]"),
        ("columns.a.type = 'integer'\nassert = 'a + 1'", "true or false"),
        ("follow = true\nunique = 'id'", "unique"),
        ("follow = true\nmin_rows = 5", "min_rows"),
    ] {
        site.configure(config);
        crate::harness::assert_contains(site.run(&["check", "--offline"]).exits(2).stderr, problem);
    }
}

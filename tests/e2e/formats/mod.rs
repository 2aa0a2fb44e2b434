//! Each format and each of its keys, from a file in a folder to the rows in a sink.

mod avro;
mod delimited;
mod detection;
mod edi;
pub mod excel;
mod fixed_width;
mod json;
mod log;
pub mod openpgp;
mod parquet;
mod pdf;
mod wrappers;
mod xml;

use serde_json::Value;

pub use self::wrappers::tar;
use crate::harness::{Site, assert_contains};

/// A SQLite site that has loaded one file under these keys of the source.
#[track_caller]
pub fn loaded(keys: &str, name: &str, content: impl AsRef<[u8]>) -> Site {
    loaded_into(Site::sqlite(), keys, name, content)
}

#[track_caller]
pub fn loaded_into(site: Site, keys: &str, name: &str, content: impl AsRef<[u8]>) -> Site {
    site.configure(keys);
    site.write(&format!("in/{name}"), content);
    site.once().exits(0);
    site
}

/// What `preview --all --json` says of one file under these keys of the source.
#[track_caller]
pub fn previewed(keys: &str, name: &str, content: impl AsRef<[u8]>) -> Value {
    let (site, path) = (Site::sqlite(), format!("in/{name}"));
    site.configure(keys);
    site.write(&path, content);
    site.run(&["preview", &path, "--source", "t", "--all", "--json"]).exits(0).json()
}

/// The notices of a file that has been loaded, as one text.
#[track_caller]
pub fn notices(site: &Site, name: &str) -> String {
    site.file(name)["notices"].to_string()
}

/// The file fails with an error that names it and `cause`, and no row lands.
#[track_caller]
pub fn assert_fails(keys: &str, name: &str, content: impl AsRef<[u8]>, cause: &str) {
    let site = Site::sqlite();
    site.configure(keys);
    site.write(&format!("in/{name}"), content);
    let ran = site.once().exits(1);
    assert_contains(ran.stdout + &ran.stderr, name);
    let file = site.file(name);
    assert_eq!(file["state"], "failed");
    assert_contains(file["error"].as_str().unwrap(), cause);
    let tables = site.sink.sql("SELECT name FROM sqlite_master WHERE type = 'table' AND substr(name, 1, 1) != '_'");
    assert_eq!(tables, [""; 0]);
}

/// The config is refused with a message that holds `problem`.
#[track_caller]
pub fn assert_bad_keys(keys: &str, problem: &str) {
    let site = Site::sqlite();
    site.configure(keys);
    assert_contains(site.run(&["check", "--offline"]).exits(2).stderr, problem);
}

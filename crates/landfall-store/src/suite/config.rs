//! Addresses and connections. Nothing here makes a request.

use std::path::Path;

use landfall_core::{
    Result,
    options::{UnderKey, from_value},
};
use serde_json::{Value, json};

use crate::{Locator, Place, Target};

fn locate(address: &str, connection: &str, keys: Value) -> Result<(Place, Target)> {
    let connections = vec![("acme".to_owned(), from_value(&keys).under("connections.acme")?)];
    Locator::new(Path::new("/base"), connections)?.locate(address, Some(connection))
}

fn anonymous(address: &str) -> Value {
    let endpoint = if address.starts_with("gs") { "base_url" } else { "endpoint" };
    json!({endpoint: "https://127.0.0.1:1", "skip_signature": true, "connect_timeout": 3})
}

#[test]
fn an_address_is_split_into_a_root_and_a_target() {
    let file = |name: &str| Target::File(name.into());
    let pattern = |text: &str| Target::Pattern(text.into());
    for (address, url, name, target) in [
        ("./x/../in", "file:///base/in/", "in", Target::Folder),
        ("in/{yyyy}/*.csv", "file:///base/in/", "in", pattern("{yyyy}/*.csv")),
        ("file:///no/such%20place#1", "file:///no/such%20place%231/", "such place#1", Target::Folder),
        ("S3://bucket", "s3://bucket/", "bucket", Target::Folder),
        ("s3://bucket/v1.2", "s3://bucket/v1.2/", "v1.2", Target::Folder),
        ("s3://bucket/a%3Ab/me@x #1.csv", "s3://bucket/a%3Ab/", "a%3Ab", file("me@x #1.csv")),
        ("s3://bucket/in/a?/**/*.csv", "s3://bucket/in/", "in", pattern("a?/**/*.csv")),
        ("abfss://c@acct.dfs.core.windows.net/a.csv", "abfss://c@acct.dfs.core.windows.net/", "c", file("a.csv")),
        ("wasbs://c@acct.blob.core.windows.net/in/", "wasbs://c@acct.blob.core.windows.net/in/", "in", Target::Folder),
    ] {
        let (place, found) = locate(address, "acme", anonymous(address)).unwrap();
        assert_eq!((place.url().as_str(), place.name().as_str(), found), (url, name, target));
    }
}

#[test]
fn a_local_file_may_have_a_wildcard_in_its_name() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("what?.csv"), "").unwrap();
    let (_, target) = Locator::new(folder.path(), Vec::new()).unwrap().locate("what?.csv", None).unwrap();
    assert_eq!(target, Target::File("what?.csv".into()));
}

#[test]
fn a_bad_address_is_refused_without_its_secret() {
    for (address, expected) in [
        ("smb://me:hunter2@host/share", "mount -t cifs"),
        (r"\\host\share", "mount -t cifs"),
        ("ftp://me:hunter2@host/in", "ftp://host/in is not a path, nor a URL"),
        ("sftp://me:hunter2@host/in", "use a connection"),
        ("s3://id:a/hunter2@bucket/in", "use a connection"),
        ("az://c/in?sv=1&sig=hunter2", "use a connection"),
        ("s3:///in", "s3://BUCKET/PATH"),
        ("s3://bucket/a/../b", "must have no"),
    ] {
        let message = locate(address, "acme", anonymous(address)).unwrap_err().to_string();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_bad_connection_is_refused_by_its_key() {
    for (address, key, value, expected) in [
        ("in", "regoin", json!("x"), "connections.acme.regoin: unknown key; the nearest known key is `region`"),
        ("s3://b", "access_key", json!("x"), "access_key: unknown key; the nearest known key is `access_key_id`"),
        ("s3://b", "region", json!(["x"]), "region: expected text"),
        ("s3://b", "region", json!("eu west"), "region: it may hold only"),
        ("s3://b", "endpoint", json!("http://127.0.0.1:1"), "allow_http = true"),
        ("s3://b", "endpoint", json!("127.0.0.1:1"), "endpoint: write it like"),
        ("s3://b", "session_token", json!("hunter2\nhunter2"), "single line"),
        ("s3://b", "profile", json!("a"), "profile: set this or credentials, not both"),
        ("gs://b", "profile", json!("a"), "profile: unknown key"),
        ("s3://b", "read_timeout", json!("soon"), "connections.acme: "),
        ("az://c", "access_key", json!("hunter2"), "connections.acme.account_name: "),
        ("gs://b", "service_account_key", json!("\"hunter2\""), "connections.acme: "),
    ] {
        let mut keys = anonymous(address);
        keys[key] = value;
        let message = locate(address, "acme", keys).unwrap_err().to_string();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
    let message = locate("in", "acmee", json!({})).unwrap_err().to_string();
    assert_eq!(message, "there is no connection `acmee`; the nearest is `acme`");
}

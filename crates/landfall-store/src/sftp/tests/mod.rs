mod files;
mod key_exchange;
mod network;
mod plain_server;
mod sign_in;
mod tidying;

use std::{
    fs,
    os::{fd::OwnedFd, unix::fs::PermissionsExt},
    path::PathBuf,
    process::{Command, Stdio},
};

use landfall_core::{Error, ErrorClass};
use object_store::{ObjectStore, ObjectStoreExt, path::Path};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::SftpStore;
use crate::file_server::Folders;

fn variable(name: &str) -> String {
    std::env::var(format!("LANDFALL_TEST_SFTP_{name}")).expect("run tests/with-servers")
}

fn store_at(url: &str, keys: Value) -> landfall_core::Result<SftpStore> {
    SftpStore::new(&url.parse().unwrap(), &crate::connection::Connection::with_keys(&keys)?, "/".as_ref())
}

fn try_store(keys: Value) -> landfall_core::Result<SftpStore> {
    store_at(&format!("sftp://{}@127.0.0.1:{}/", variable("USER"), variable("PORT")), keys)
}

fn good_keys() -> Value {
    json!({"private_key": fs::read_to_string(variable("KEY_FILE")).unwrap(), "host_key": variable("HOST_KEY")})
}

fn store() -> SftpStore {
    try_store(good_keys()).unwrap()
}

/// Returns the URL of an OpenSSH that has one more `option` than the usual one.
fn sshd_with(option: &str) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("sftp://{}@{}", variable("USER"), listener.local_addr().unwrap());
    let config = PathBuf::from(variable("KEY_FILE")).with_file_name("config");
    let option = option.to_owned();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let socket = OwnedFd::from(stream.unwrap());
            let mut sshd = Command::new("/usr/sbin/sshd");
            sshd.args(["-i", "-e", "-o", &option, "-f"]).arg(&config).stderr(Stdio::null());
            sshd.stdin(socket.try_clone().unwrap()).stdout(socket);
            let mut child = sshd.spawn().unwrap();
            std::thread::spawn(move || child.wait());
        }
    });
    url
}

#[track_caller]
fn assert_fails<T>(result: object_store::Result<T>, class: ErrorClass, words: &str) -> String {
    let error = match result.err().expect("it should have failed") {
        object_store::Error::Generic { source, .. } => source.downcast::<Error>().unwrap(),
        other => panic!("{other}"),
    };
    assert!(error.class == class && error.to_string().contains(words), "{error:?}");
    error.to_string()
}

/// Returns bytes in which a misplaced piece shows.
fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = (0..251).collect::<Vec<u8>>().repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}

/// A folder that both the test and the server's user can work in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new_in(variable("ROOT")).unwrap());
        folder.set_mode("", 0o777);
        folder
    }

    fn local(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn remote(&self, name: &str) -> Path {
        Path::parse(self.local(name).to_str().unwrap()).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Path {
        fs::write(self.local(name), bytes).unwrap();
        self.set_mode(name, 0o644);
        self.remote(name)
    }

    fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.local(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

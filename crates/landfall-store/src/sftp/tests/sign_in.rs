use super::*;

fn key_file(name: &str) -> PathBuf {
    PathBuf::from(variable("KEY_FILE")).with_file_name(name)
}

fn ssh_keygen(arguments: &[&str], file: &std::path::Path) -> String {
    let output = Command::new("ssh-keygen").args(arguments).arg("-f").arg(file).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// One of the user's keys, written anew by OpenSSH.
fn rewritten(kind: &str, form: &str, passphrase: &str) -> String {
    let folder = Folder::new();
    fs::copy(key_file(&format!("user_{kind}")), folder.local("key")).unwrap();
    ssh_keygen(&["-p", "-a", "1", "-m", form, "-N", passphrase], &folder.local("key"));
    fs::read_to_string(folder.local("key")).unwrap()
}

fn fingerprint(name: &str) -> String {
    ssh_keygen(&["-l"], &key_file(name)).split(' ').nth(1).unwrap().to_owned()
}

fn entry(name: &str) -> String {
    format!("[127.0.0.1]:{} {}", variable("PORT"), fs::read_to_string(key_file(name)).unwrap())
}

async fn sign_in(keys: Value) -> object_store::Result<()> {
    try_store(keys).unwrap().list_with_delimiter(Some(&Folder::new().remote(""))).await.map(drop)
}

async fn sign_in_knowing(entries: &str, hashed: bool) -> object_store::Result<()> {
    let folder = Folder::new();
    folder.write("known_hosts", entries);
    if hashed {
        ssh_keygen(&["-H"], &folder.local("known_hosts"));
    }
    sign_in(json!({"password": variable("PASSWORD"), "known_hosts": folder.local("known_hosts")})).await
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn every_form_of_key_signs_in() {
    for (kind, form, passphrase) in [
        ("ed25519", "RFC4716", ""),
        ("ed25519", "RFC4716", "open sesame"),
        ("rsa", "RFC4716", ""),
        ("rsa", "PEM", ""),
        ("rsa", "PEM", "open sesame"),
        ("rsa", "PKCS8", "open sesame"),
        ("ecdsa", "PEM", ""),
        ("ecdsa", "PKCS8", ""),
    ] {
        let key = rewritten(kind, form, passphrase).replace('\n', "\r\n  ");
        let keys = json!({"private_key": key, "passphrase": "open sesame", "host_key": variable("HOST_KEY")});
        sign_in(keys).await.unwrap_or_else(|error| panic!("{kind} {form}: {error}"));
    }
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn wrong_password_key_and_passphrase_are_told_apart() {
    let host_key = variable("HOST_KEY");
    let refused = sign_in(json!({"password": "hunter2", "host_key": host_key})).await;
    assert!(!assert_fails(refused, ErrorClass::Setup, "the password was refused").contains("hunter2"));
    let stranger = fs::read_to_string(key_file("host_ed25519")).unwrap();
    let refused = sign_in(json!({"private_key": stranger, "host_key": host_key})).await;
    assert_fails(refused, ErrorClass::Setup, "the key was refused");
    sign_in(json!({"private_key": stranger, "password": variable("PASSWORD"), "host_key": host_key})).await.unwrap();

    for key in [rewritten("ed25519", "RFC4716", "open sesame"), rewritten("rsa", "PEM", "open sesame")] {
        let wrong = try_store(json!({"private_key": key, "passphrase": "hunter2"})).unwrap_err().to_string();
        assert!(wrong.starts_with("connections.test.passphrase: it does not unlock"), "{wrong}");
        let absent = try_store(json!({"private_key": key})).unwrap_err().to_string();
        assert!(absent.starts_with("connections.test.passphrase: the key is encrypted"), "{absent}");
    }
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn any_of_the_servers_keys_may_be_the_known_one() {
    for name in ["host_ed25519.pub", "host_ecdsa.pub", "host_rsa.pub"] {
        sign_in(json!({"password": variable("PASSWORD"), "host_key": fingerprint(name)})).await.unwrap();
        sign_in_knowing(&format!("# a comment\n\n{}", entry(name)), false).await.unwrap();
        sign_in_knowing(&entry(name), true).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn unknown_changed_and_revoked_host_keys_are_told_apart() {
    let line = format!("host_key = \"{}\"", variable("HOST_KEY"));
    let other_port = entry("host_ed25519.pub").replace(&format!("[127.0.0.1]:{}", variable("PORT")), "127.0.0.1");
    let unknown = assert_fails(sign_in_knowing(&other_port, false).await, ErrorClass::Setup, "host key is unknown");
    assert!(unknown.ends_with(&line), "{unknown}");

    assert_fails(sign_in_knowing(&entry("user_ed25519.pub"), true).await, ErrorClass::Setup, "host key has changed");
    let pinned = sign_in(json!({"password": variable("PASSWORD"), "host_key": fingerprint("user_rsa.pub")})).await;
    assert!(assert_fails(pinned, ErrorClass::Setup, "host key has changed").ends_with(&line));

    let revoked = format!("{0}@revoked {0}", entry("host_ed25519.pub"));
    assert_fails(sign_in_knowing(&revoked, false).await, ErrorClass::Setup, "revoked");
}

#[test]
fn mistakes_in_a_connection_name_their_key_and_no_secret() {
    for (url, keys, words) in [
        ("sftp://u:hunter2@127.0.0.1/", json!({}), "must not hold a password"),
        ("sftp://127.0.0.1/", json!({"password": "hunter2"}), "needs a user"),
        ("sftp://u@127.0.0.1/", json!({}), "no way to sign in"),
        ("sftp://u@127.0.0.1/", json!({"pasword": "hunter2"}), "the nearest known key is `password`"),
        ("sftp://u@127.0.0.1/", json!({"private_key": "hunter2.key"}), "private_key: this is not a private key"),
        ("sftp://u@127.0.0.1/", json!({"password": "hunter2", "host_key": "ab:cd"}), "host_key: write a fingerprint"),
    ] {
        let message = store_at(url, keys).unwrap_err().to_string();
        assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
    }
    let store = store_at("sftp://a%40b+c@[::1]/in", json!({"password": 123_456})).unwrap();
    assert_eq!(format!("{store:?}"), "FileStore(sftp://a@b+c@[::1]:22)");
}

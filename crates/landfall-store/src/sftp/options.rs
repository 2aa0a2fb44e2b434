//! An SFTP URL and its connection's keys, checked.

use std::{fmt, path::Path, sync::Arc, time::Duration};

use landfall_core::{
    Error, Result, Secret,
    options::{LocalPath, Period, SecretText, TextList},
};
use russh::keys::{self, PrivateKey};
use schemars::JsonSchema;
use serde::Deserialize;
use url::{Host, Url};

use super::host_key::Trust;
use crate::{connection::Connection, timeout::Timeout};

/// The keys of a connection to an SFTP server.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub(crate) struct SftpSettings {
    password: Option<SecretText>,
    private_key: Option<SecretText>,
    passphrase: Option<SecretText>,
    known_hosts: Option<LocalPath>,
    host_key: Option<TextList>,
    #[serde(default)]
    timeout: Timeout,
}

pub struct Server {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Option<Secret>,
    pub private_key: Option<Arc<PrivateKey>>,
    pub trust: Trust,
    /// How long the server may stay silent.
    pub timeout: Duration,
}

impl Server {
    pub fn resolve(url: &Url, connection: &Connection, base: &Path) -> Result<Self> {
        connection.require_kind::<SftpSettings>()?;
        let settings = &connection.settings.sftp;
        if url.password().is_some() {
            return Err(Error::setup("an SFTP URL must not hold a password; set `password` in its connection"));
        }
        let incomplete = || Error::setup("an SFTP URL needs a user and a host; write it like sftp://user@host/path");
        let host = match url.host().ok_or_else(incomplete)? {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string().to_lowercase(),
        };
        let user = percent_decoded(url.username());
        if user.is_empty() {
            return Err(incomplete());
        }
        let private_key = match (&settings.private_key, &settings.passphrase, &settings.password) {
            (Some(key), passphrase, _) => Some(decode_key(key.0.expose(), passphrase.as_ref(), connection)?),
            (None, Some(_), _) => return Err(connection.invalid("passphrase", "there is no `private_key` to unlock")),
            (None, None, Some(_)) => None,
            (None, None, None) => {
                let remedy = "give it a `connection` that has `password` or `private_key`";
                return Err(Error::setup(format!("sftp://{user}@{host} has no way to sign in; {remedy}")));
            }
        };
        let trust = match (&settings.host_key, &settings.known_hosts) {
            (Some(_), Some(_)) => return Err(connection.invalid("host_key", "set this or `known_hosts`, not both")),
            (Some(texts), None) => Trust::pinned(&texts.0).map_err(|why| connection.invalid("host_key", why))?,
            (None, Some(file)) => Trust::KnownHosts(Some(file.resolve(base))),
            (None, None) => Trust::KnownHosts(std::env::home_dir().map(|home| home.join(".ssh/known_hosts"))),
        };
        let timeout = settings.timeout.resolve(Period::seconds(30)).map_err(|error| connection.blame(error))?;
        let password = settings.password.clone().map(|SecretText(password)| password);
        let private_key = private_key.map(Arc::new);
        Ok(Self { host, port: url.port().unwrap_or(22), user, password, private_key, trust, timeout })
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { user, host, port, .. } = self;
        if host.contains(':') {
            write!(f, "sftp://{user}@[{host}]:{port}")
        } else {
            write!(f, "sftp://{user}@{host}:{port}")
        }
    }
}

fn percent_decoded(text: &str) -> String {
    // The form decoder gives these three a meaning that they lack in a user's name.
    let text = text.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    url::form_urlencoded::parse(text.as_bytes()).map(|(name, _)| name).collect()
}

fn decode_key(text: &str, passphrase: Option<&SecretText>, connection: &Connection) -> Result<PrivateKey> {
    // A key pasted into a config is often indented.
    let text = text.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let is_locked = match keys::decode_secret_key(&text, None) {
        Ok(key) => return Ok(key),
        Err(keys::Error::KeyIsEncrypted) => true,
        Err(_) => text.contains("ENCRYPTED") || text.contains("Encryption: aes"),
    };
    if !is_locked {
        let problem = "this is not a private key in OpenSSH or PEM form; give the key's text, as \"${file:PATH}\" does";
        return Err(connection.invalid("private_key", problem));
    }
    if text.contains("DEK-Info:") && !(text.contains("DEK-Info: AES-128-CBC") && text.contains("BEGIN RSA")) {
        let problem = "this old kind of PEM encryption is not supported; convert the key with `ssh-keygen -p -f FILE`";
        return Err(connection.invalid("private_key", problem));
    }
    let passphrase = passphrase.ok_or_else(|| connection.invalid("passphrase", "the key is encrypted, so set this"))?;
    keys::decode_secret_key(&text, Some(passphrase.0.expose()))
        .map_err(|_| connection.invalid("passphrase", "it does not unlock `private_key`; correct it"))
}

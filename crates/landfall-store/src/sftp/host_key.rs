//! Which host keys prove that a server is the one meant. No secret is sent before one of them has.

use std::{io::ErrorKind, path::PathBuf};

use landfall_core::{Error, Result};
use russh::keys::{
    Algorithm, HashAlg, PublicKey, known_hosts::known_host_keys_path, parse_public_key_base64, ssh_key::Fingerprint,
};

#[derive(Clone)]
pub enum Trust {
    Pinned(Vec<Fingerprint>),
    /// `None` for a user who has no home folder.
    KnownHosts(Option<PathBuf>),
}

impl Trust {
    pub fn pinned(texts: &[String]) -> Result<Self, &'static str> {
        let parse = |text: &String| {
            text.trim().trim_end_matches('=').parse().ok().filter(|print: &Fingerprint| print.is_sha256())
        };
        let prints = texts.iter().map(parse).collect::<Option<Vec<_>>>().filter(|prints| !prints.is_empty());
        prints.map(Self::Pinned).ok_or("write a fingerprint like \"SHA256:…\", as `ssh-keygen -l -f KEY.pub` prints it")
    }

    /// Reads the file anew, so that mending it needs no restart. This call blocks.
    pub fn expected(self, host: &str, port: u16) -> Result<Expected> {
        let mut expected = Expected { trust: self, prints: Vec::new(), kinds: Vec::new(), revoked: Vec::new() };
        match &expected.trust {
            Trust::Pinned(prints) => expected.prints.clone_from(prints),
            Trust::KnownHosts(None) => {}
            Trust::KnownHosts(Some(file)) => {
                let unreadable = |why: &dyn std::fmt::Display| {
                    Error::setup(format!("cannot read {}: {why}; mend it, or set `host_key`", file.display()))
                };
                let text = match std::fs::read_to_string(file) {
                    Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
                    other => other.map_err(|error| unreadable(&error))?,
                };
                let revoked =
                    text.lines().filter_map(|line| line.trim().strip_prefix("@revoked")?.split_whitespace().nth(2));
                expected.revoked =
                    revoked.filter_map(|key| Some(fingerprint(&parse_public_key_base64(key).ok()?))).collect();
                for (_, key) in known_host_keys_path(host, port, file).map_err(|error| unreadable(&error))? {
                    expected.prints.push(fingerprint(&key));
                    expected.kinds.push(key.algorithm());
                }
            }
        }
        Ok(expected)
    }
}

pub struct Expected {
    trust: Trust,
    prints: Vec<Fingerprint>,
    kinds: Vec<Algorithm>,
    revoked: Vec<Fingerprint>,
}

impl Expected {
    pub fn accepts(&self, key: &PublicKey) -> bool {
        let print = fingerprint(key);
        self.prints.contains(&print) && !self.revoked.contains(&print)
    }

    /// Returns the types of key to ask for, the known ones first.
    pub fn algorithms(&self) -> Vec<Algorithm> {
        let mut algorithms = russh::Preferred::DEFAULT.key.to_vec();
        algorithms.sort_by_key(|algorithm| !self.kinds.iter().any(|kind| same_kind(kind, algorithm)));
        algorithms
    }

    /// A fingerprint does not tell its key's type, so each of the server's keys must be asked for in turn.
    pub fn may_be_of_any_kind(&self) -> bool {
        matches!(self.trust, Trust::Pinned(_))
    }

    /// Returns why `key`, the server's first choice, is not trusted.
    pub fn refusal(&self, key: &PublicKey) -> Error {
        let print = fingerprint(key);
        let kind = key.algorithm();
        let verify = format!("verify its {kind} fingerprint {print} with the server's owner");
        let line = format!("host_key = \"{print}\"");
        let danger = "the server was reinstalled, or another is posing as it";
        Error::setup(match &self.trust {
            _ if self.revoked.contains(&print) => {
                format!("the host key {print} is marked as revoked; ask the server's owner to replace it")
            }
            Trust::Pinned(_) => {
                format!("the host key has changed from `host_key`: {danger}; {verify}, and only then set {line}")
            }
            Trust::KnownHosts(Some(file)) if !self.prints.is_empty() => format!(
                "the host key has changed from the one in {}: {danger}; {verify}, and only then replace that entry",
                file.display()
            ),
            Trust::KnownHosts(file) => {
                let searched = file.as_ref().map(|file| format!(" (it is not in {})", file.display()));
                let searched = searched.unwrap_or_default();
                format!(
                    "the host key is unknown{searched}; {verify}, then add to the connection, in place of any `known_hosts`: {line}"
                )
            }
        })
    }
}

/// One RSA key signs under three names.
pub fn same_kind(a: &Algorithm, b: &Algorithm) -> bool {
    a == b || matches!((a, b), (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }))
}

fn fingerprint(key: &PublicKey) -> Fingerprint {
    key.fingerprint(HashAlg::Sha256)
}

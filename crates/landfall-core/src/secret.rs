//! Keeping passwords and tokens out of what is shown.

use std::{cmp::Reverse, fmt};

use serde::{Deserialize, Deserializer, de};

/// Text that must not reach a log, an error or the ledger. It cannot be displayed or serialised.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Serde's own message would quote a password that was written as a number.
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => Ok(Self(text)),
            _ => Err(de::Error::custom("expected text in quotes")),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}

/// Strikes each of `secrets` from text that another program wrote, such as a server's answer.
pub fn without_secrets<'a>(text: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let mut secrets: Vec<_> = secrets.into_iter().filter(|secret| !secret.is_empty()).collect();
    // If a secret that is part of another were struck first, the rest of the other would stay.
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "…"))
}

/// Returns a URL without its user, password and query. It works on the text alone, because the URLs that
/// most need showing are those that do not parse, often for an unescaped character in the password.
pub fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return "(a URL with no scheme)".to_owned() };
    let before_query = rest.split_once('?').map_or(rest, |(before, _)| before);
    match rest.rfind('@') {
        // Either side of that `@` could be the secret: a password with a `?`, or a query with an `@`.
        Some(at) if at > before_query.len() => format!("{scheme}://…"),
        Some(at) => format!("{scheme}://{}", &before_query[at + 1..]),
        None => format!("{scheme}://{before_query}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_lacks_its_quotes_is_not_shown() {
        assert_eq!(Secret::deserialize(serde_json::json!(4711)).unwrap_err().to_string(), "expected text in quotes");
    }

    #[test]
    fn a_secret_that_holds_another_is_struck_whole() {
        assert_eq!(without_secrets("bad key hunter2-extra", ["hunter2", "", "hunter2-extra"]), "bad key …");
    }

    #[test]
    fn no_spelling_of_a_password_is_shown() {
        assert_eq!(without_credentials("postgres://u:hunter2@db:5432/x?sslmode=require"), "postgres://db:5432/x");
        for url in [
            "postgres://u:a@b/hunter2@db/x",
            "postgres://u:hunter2?hunter2@db/x",
            "postgres://db/x?password=hunter2@hunter2",
            "host=db password=hunter2",
        ] {
            assert!(!without_credentials(url).contains("hunter2"), "{url}");
        }
    }
}

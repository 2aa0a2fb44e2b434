use std::fmt;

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
        String::deserialize(deserializer).map(Self).map_err(|_| de::Error::custom("expected text in quotes"))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}

/// A URL fit to be shown: without its user, password and query. It works on the text alone, because the URLs that
/// most need showing are those that do not parse, often for an unescaped character in the password.
pub fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return "(a URL with no scheme)".to_owned() };
    let before_query = rest.split('?').next().unwrap_or_default();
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

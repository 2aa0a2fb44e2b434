//! Mistakes in a config, each with the key that it is about.

use std::fmt::{self, Display};

use serde::de;

use crate::Error;

pub type ConfigResult<T> = Result<T, ConfigError>;

/// A mistake in a config. It never holds a secret.
///
/// A component names only its own key. Each table that the error passes through puts its name in front.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    /// The key's path, such as `sources.orders.control[1].pattern`. It is empty for the table as a whole.
    pub key: String,
    pub problem: String,
}

impl ConfigError {
    /// Whether the error is about the key at `path`, or about anything inside it.
    pub fn is_within(&self, path: &str) -> bool {
        self.key
            .strip_prefix(path)
            .is_some_and(|rest| path.is_empty() || rest.is_empty() || rest.starts_with(['.', '[']))
    }

    /// Places the error in the table or list at `outer`.
    #[must_use]
    pub fn under(self, outer: impl Display) -> Self {
        let dot = if self.key.is_empty() || self.key.starts_with('[') { "" } else { "." };
        Self { key: format!("{outer}{dot}{}", self.key), ..self }
    }
}

/// Makes an error about the value of `key`.
pub fn invalid(key: &str, problem: impl Display) -> ConfigError {
    ConfigError { key: key.to_owned(), problem: problem.to_string() }
}

pub fn unknown_key(key: &str, known: &[&str]) -> ConfigError {
    match nearest(key, known) {
        Some(nearest) => invalid(key, format!("unknown key; the nearest known key is `{nearest}`")),
        None => invalid(key, "unknown key"),
    }
}

/// Gives the known name that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let likeness =
        |other: &str| strsim::jaro_winkler(name, other) + strsim::normalized_damerau_levenshtein(name, other);
    known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// Blames any error on a key.
pub trait AtKey<T> {
    fn at(self, key: &str) -> ConfigResult<T>;
}

impl<T, E: Display> AtKey<T> for Result<T, E> {
    fn at(self, key: &str) -> ConfigResult<T> {
        self.map_err(|problem| invalid(key, problem))
    }
}

/// Applies [`ConfigError::under`] to a result.
pub trait UnderKey {
    #[must_use]
    fn under(self, outer: impl Display) -> Self;
}

impl<T> UnderKey for ConfigResult<T> {
    fn under(self, outer: impl Display) -> Self {
        self.map_err(|error| error.under(outer))
    }
}

impl Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.key.is_empty() { f.write_str(&self.problem) } else { write!(f, "{}: {}", self.key, self.problem) }
    }
}

impl std::error::Error for ConfigError {}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::setup(error)
    }
}

impl de::Error for ConfigError {
    fn custom<T: Display>(problem: T) -> Self {
        invalid("", problem)
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        unknown_key(key, known)
    }

    fn missing_field(key: &'static str) -> Self {
        invalid(key, "this key is required")
    }

    fn unknown_variant(value: &str, known: &'static [&'static str]) -> Self {
        let expected = match known {
            [first, second] => format!("`{first}` or `{second}`"),
            _ => format!("one of `{}`", known.join("`, `")),
        };
        Self::custom(format!("unknown value `{value}`, expected {expected}"))
    }
}

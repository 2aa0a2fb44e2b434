//! Text in a config: plain, secret, or the path of a file.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use url::Url;

use crate::Secret;

/// Text that may also be written as a whole number or a boolean, as happens with `-o table=2024`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) if !number.is_f64() => Ok(Self(number.to_string())),
            Value::Bool(flag) => Ok(Self(flag.to_string())),
            _ => Err(de::Error::custom("expected text in quotes")),
        }
    }
}

/// A list of text, of which a single item needs no brackets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TextList(pub Vec<String>);

impl<'de> Deserialize<'de> for TextList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(deserializer)? {
            Value::Array(items) => items,
            item => vec![item],
        };
        let texts = items.into_iter().map(|item| Text::deserialize(item).map(|text| text.0));
        texts.collect::<Result<_, _>>().map(Self).map_err(de::Error::custom)
    }
}

/// A secret that may be written as any [`Text`], such as a password of digits.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Text")]
pub struct SecretText(pub Secret);

impl From<Text> for SecretText {
    fn from(Text(text): Text) -> Self {
        Self(Secret::new(text))
    }
}

/// A list of secrets, of which a single one needs no brackets.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "TextList")]
pub struct SecretList(pub Vec<Secret>);

impl From<TextList> for SecretList {
    fn from(TextList(texts): TextList) -> Self {
        Self(texts.into_iter().map(Secret::new).collect())
    }
}

/// The path of a file or a folder on this machine. Settings that come in a request cannot have one.
#[derive(Clone, Debug, Deserialize)]
pub struct LocalPath(PathBuf);

impl LocalPath {
    /// The name by which the derived code introduces this type to a deserialiser.
    pub(super) const NAME: &str = "LocalPath";

    /// Gives the whole path. A relative one starts at `base`, the config's folder.
    pub fn resolve(&self, base: &Path) -> PathBuf {
        base.join(&self.0)
    }

    pub fn as_written(&self) -> &Path {
        &self.0
    }
}

/// Parses the URL of a web service. Its path or its query may be the secret, so the error does not quote it.
pub fn http_url(url: &Secret) -> Result<Url, &'static str> {
    let url = Url::parse(url.expose()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or("write it like https://HOST/PATH")
}

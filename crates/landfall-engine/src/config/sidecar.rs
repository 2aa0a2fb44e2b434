//! Markers and control files: what they are called.

use landfall_core::{Result, options::Text};
use landfall_format::stem;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::split_path;

/// The name of a file in the same folder as its data, in which `{name}` and `{stem}` stand for the data's.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "Text")]
pub(crate) struct Sidecar(String);

impl TryFrom<Text> for Sidecar {
    type Error = &'static str;

    fn try_from(Text(template): Text) -> Result<Self, Self::Error> {
        let rest = template.replace("{name}", "").replace("{stem}", "");
        if rest.is_empty() || rest.contains(['{', '}', '/', '*', '?']) {
            return Err(r#"write the name of a file beside the data, like "{name}.done", "{stem}.ok" or "_SUCCESS""#);
        }
        Ok(Self(template))
    }
}

impl Sidecar {
    /// Returns the sidecar's path, for the data at `path`.
    pub fn beside(&self, path: &str) -> String {
        let (folder, name) = split_path(path);
        let pieces: Vec<_> = self.0.split("{name}").map(|piece| piece.replace("{stem}", stem(name))).collect();
        format!("{folder}{}", pieces.join(name))
    }

    /// Matches the names of all such files.
    pub fn pattern(&self) -> String {
        self.0.replace("{name}", "*").replace("{stem}", "*")
    }

    /// Whether other files in the folder can have the same one.
    pub fn can_be_shared(&self) -> bool {
        !self.0.contains("{name}")
    }
}

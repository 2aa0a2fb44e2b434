//! What the config's types are made of, and how they are read.
//!
//! Each component has a `…Settings` type beside its code, which is a table of the config as it is written and derives
//! `Deserialize` and `JsonSchema`. [`from_value`] reads the whole tree of them at once. Each component's `resolve` then
//! checks its settings and gives the type that does the work.
//!
//! Several components can share one table. `#[serde(flatten)]` would let unknown keys pass and lose the paths of bad
//! ones, so a field is flattened by a name that begins with two dots:
//!
//! ```text
//! #[serde(rename = "..text")]
//! #[schemars(flatten)]
//! text: TextSettings,
//! ```
//!
//! A flattened struct reads its keys from the same table, and may share them with another. A flattened enum has its
//! variant named by the key `type`. A flattened map gets every entry, and then no key of that table is unknown.

mod error;
mod quantities;
mod reader;
mod schema;
mod tables;
#[cfg(test)]
mod tests;
mod texts;

pub use self::{
    error::{AtKey, ConfigError, ConfigResult, UnderKey, invalid, nearest, unknown_key},
    quantities::{ByteSize, Period},
    reader::{from_untrusted_value, from_value, keys_of},
    schema::schema_of,
    tables::{Named, OneOrMany, WrittenKeys},
    texts::{LocalPath, SecretList, SecretText, Text, TextList, http_url},
};

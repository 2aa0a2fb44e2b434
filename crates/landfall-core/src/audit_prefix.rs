//! What the names of a table's audit columns begin with.

use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::AuditColumn;

const CHARS_MAX: usize = 32;

/// A prefix, and the names that it gives to [`AuditColumn::ALL`].
#[derive(Debug, PartialEq, Eq)]
struct Names {
    prefix: String,
    columns: [String; 4],
}

/// A process meets one prefix for each lake at most, so each is kept for good, and a schema only points to it.
static KNOWN: Mutex<Vec<&'static Names>> = Mutex::new(Vec::new());

/// The text that takes the place of the `_` in the audit columns' names. The default is `_` itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct AuditPrefix(Option<&'static Names>);

impl AuditPrefix {
    pub fn as_str(self) -> &'static str {
        self.0.map_or("_", |names| &names.prefix)
    }

    pub fn is_default(&self) -> bool {
        self.0.is_none()
    }

    pub fn name(self, column: AuditColumn) -> &'static str {
        self.0.map_or(column.name(), |names| &names.columns[column as usize])
    }
}

impl TryFrom<String> for AuditPrefix {
    type Error = String;

    fn try_from(prefix: String) -> Result<Self, String> {
        let is_letter = |letter: char| letter.is_ascii_lowercase() || letter == '_';
        let is_plain = prefix.chars().all(|letter| is_letter(letter) || letter.is_ascii_digit());
        if !prefix.starts_with(is_letter) || !is_plain || prefix.len() > CHARS_MAX {
            return Err(format!(
                "must be 1 to {CHARS_MAX} of the letters a to z, digits and _, with no digit first, as in \"_lf_\""
            ));
        }
        if prefix == Self::default().as_str() {
            return Ok(Self::default());
        }
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(names) = known.iter().copied().find(|names| names.prefix == prefix) {
            return Ok(Self(Some(names)));
        }
        let columns = AuditColumn::ALL.map(|column| column.name().replacen('_', &prefix, 1));
        let names: &'static Names = Box::leak(Box::new(Names { prefix, columns }));
        known.push(names);
        Ok(Self(Some(names)))
    }
}

impl From<AuditPrefix> for String {
    fn from(prefix: AuditPrefix) -> Self {
        prefix.as_str().to_owned()
    }
}

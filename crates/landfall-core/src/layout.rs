//! How a file was laid out, and the lines in it that were no records.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::toml;

/// The most text of left-out lines that is kept with one file. Lines beyond it are only counted.
const LEFT_OUT_BYTES_MAX: usize = 1 << 20;
/// What a line weighs besides its text, so that a million short ones are bounded too.
const LINE_OVERHEAD_BYTES: usize = 48;

/// How one kind of file was read. Receipts keep it, so that later files of the kind are read the same way.
///
/// It holds nothing that changes from one file of a feed to the next, such as a date in a title or a count of rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileLayout {
    /// The value of `format.type` that read it.
    pub format: String,
    /// What marks a file as being of this kind: the names in its header, or the outline of a document.
    pub signature: Vec<String>,
    /// The other keys of `format` that read every file of the kind this way.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub keys: Map<String, Value>,
    /// What the files have shown and no key says, such as that they end in a total.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub facts: Map<String, Value>,
}

impl FileLayout {
    /// Whether both describe one kind of file, so that the later takes the place of the earlier.
    pub fn is_same_kind(&self, other: &Self) -> bool {
        self.format == other.format && self.signature == other.signature
    }

    /// Its keys as they would be written in a config, beginning with `type`.
    pub fn settings(&self) -> impl Iterator<Item = (&str, Value)> {
        let keys = self.keys.iter().filter(|(key, value)| *key != "type" && !value.is_null());
        [("type", self.format.as_str().into())]
            .into_iter()
            .chain(keys.map(|(key, value)| (key.as_str(), value.clone())))
    }

    /// Its keys on one line, and what its files have had besides records.
    pub fn describe(&self) -> String {
        let spell = |(key, value): (&str, Value)| format!("{key} = {}", toml::value(&value));
        let keys = self.settings().map(spell).collect::<Vec<_>>().join(", ");
        let had: Vec<_> = FACTS.iter().filter(|(fact, _)| self.facts.contains_key(*fact)).map(|fact| fact.1).collect();
        match had.split_last() {
            None => keys,
            Some((only, [])) => format!("{keys}; its files have had {only}"),
            Some((last, others)) => format!("{keys}; its files have had {} and {last}", others.join(", ")),
        }
    }
}

/// The facts of a layout that mean something to a user, with the words for each. The others only serve detection.
const FACTS: [(&str, &str); 6] = [
    ("has_title", "a title"),
    ("header_tag", "a header record"),
    ("sections", "sections"),
    ("further_tables", "further tables"),
    ("total_labels", "totals"),
    ("has_notes", "notes"),
];

/// A layout, with the tables that files of its kind have landed in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredLayout {
    pub tables: BTreeSet<String>,
    #[serde(flatten)]
    pub layout: FileLayout,
}

/// Why a line is neither a row nor a reject. Its names are stored in receipts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LeftOutAs {
    /// It stands above a header.
    Title,
    /// It repeats or underlines a header, or only draws a rule.
    Header,
    /// Its numbers are the sums of the rows above it.
    Total,
    /// It stands below the records, and cannot be one.
    Note,
    /// A key such as `skip_head` or `comment` leaves it out.
    ByKey,
}

impl LeftOutAs {
    /// The words with which reports show it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Title => "title",
            Self::Header => "header",
            Self::Total => "total",
            Self::Note => "note",
            Self::ByKey => "by a key",
        }
    }
}

/// A line, or a row of a sheet, that has text and was left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LeftOutLine {
    /// The archive member or the sheet that it is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    pub row: u64,
    pub reason: LeftOutAs,
    pub text: String,
}

impl LeftOutLine {
    pub fn new(row: u64, reason: LeftOutAs, text: &[u8]) -> Self {
        Self { part: None, row, reason, text: String::from_utf8_lossy(text).into_owned() }
    }

    /// Where it stands, as reports show that.
    pub fn place(&self) -> String {
        self.part.as_ref().map_or_else(|| format!("line {}", self.row), |part| format!("{part}, line {}", self.row))
    }

    /// The same line, as seen from outside the archive member that holds it.
    #[must_use]
    pub fn within(self, member: &str) -> Self {
        let part = self.part.map_or_else(|| member.to_owned(), |inner| format!("{member}, {inner}"));
        Self { part: Some(part), ..self }
    }
}

/// The lines that were left out of one file, up to a mebibyte of them.
#[derive(Clone, Debug, Default, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LeftOut {
    pub lines: Vec<LeftOutLine>,
    /// The number of further lines, whose text is not kept.
    pub more: u64,
    #[serde(skip)]
    bytes: usize,
}

/// The weight is only kept while lines are being added, and is not stored.
impl PartialEq for LeftOut {
    fn eq(&self, other: &Self) -> bool {
        self.lines == other.lines && self.more == other.more
    }
}

impl LeftOut {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.more == 0
    }

    /// Whether further lines would only be counted, so that a caller need not copy their text.
    pub fn is_full(&self) -> bool {
        self.bytes >= LEFT_OUT_BYTES_MAX
    }

    pub fn push(&mut self, line: LeftOutLine) {
        if self.is_full() {
            self.more += 1;
            return;
        }
        self.bytes += line.text.len() + LINE_OVERHEAD_BYTES;
        self.lines.push(line);
    }

    /// Adds those of `other`, which are in the archive member `member` if one is named.
    pub fn append(&mut self, other: Self, member: Option<&str>) {
        self.more += other.more;
        for line in other.lines {
            self.push(match member {
                Some(member) => line.within(member),
                None => line,
            });
        }
    }

    /// Puts the lines in the order of the file.
    pub fn sort(&mut self) {
        self.lines.sort_by(|a, b| (&a.part, a.row).cmp(&(&b.part, b.row)));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn layout_is_described_without_the_facts_that_only_serve_detection() {
        let described = |facts| {
            let layout = json!({"format": "delimited", "signature": ["a"], "keys": {"header": true}, "facts": facts});
            serde_json::from_value::<FileLayout>(layout).unwrap().describe()
        };
        let keys = r#"type = "delimited", header = true"#;
        assert_eq!(described(json!({"header_rows": 1, "parts": [], "around": ["count"]})), keys);
        assert_eq!(described(json!({"has_notes": true})), format!("{keys}; its files have had notes"));
        assert_eq!(
            described(json!({"has_title": true, "total_labels": ["total"]})),
            format!("{keys}; its files have had a title and totals")
        );
    }
}

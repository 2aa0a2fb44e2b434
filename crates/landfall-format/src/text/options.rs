//! The keys that every text format takes.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use landfall_core::options::{AtKey, ConfigResult, Text, invalid};
use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::lines;

/// The keys that say how text is encoded, and which of its lines are left out.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct TextSettings {
    encoding: Option<Text>,
    skip_head: Option<u64>,
    skip_tail: Option<u64>,
    skip_matching: Option<Text>,
    stop_at: Option<Text>,
}

#[derive(Debug)]
pub(crate) struct TextOptions {
    pub(crate) encoding: &'static Encoding,
    /// Whether `encoding` is set. It then wins over what markup declares, even if it is UTF-8.
    pub(crate) sets_encoding: bool,
    /// The number of lines to skip at the top. If this is unset, a format may detect a title.
    pub(crate) skip_head: Option<u64>,
    pub(crate) skip_tail: u64,
    /// Whether `skip_tail` or `stop_at` is set. If not, a format may detect totals, notes and further tables.
    pub(crate) sets_end: bool,
    pub(crate) skip_matching: Option<Regex>,
    pub(crate) stop_at: Option<Regex>,
}

impl TextOptions {
    /// The lines that match one of the regexes `control_lines` are left out, like those of `skip_matching`.
    pub(crate) fn resolve(settings: TextSettings, control_lines: &[String]) -> ConfigResult<Self> {
        let sets_encoding = settings.encoding.is_some();
        let encoding = settings.encoding.map_or(Ok(UTF_8), |Text(label)| {
            let advice = "use a name such as \"windows-1252\", \"utf-16le\" or \"shift_jis\"";
            encoding_named(&label)
                .ok_or_else(|| invalid("encoding", format!("{label:?} is not a known encoding; {advice}")))
        })?;
        let compile =
            |key: &str, pattern: Option<Text>| pattern.map(|Text(pattern)| Regex::new(&pattern).at(key)).transpose();
        let skip_matching = if control_lines.is_empty() {
            settings.skip_matching
        } else {
            let mut patterns = control_lines.to_vec();
            patterns.extend(settings.skip_matching.map(|Text(pattern)| pattern));
            Some(Text(format!("(?:{})", patterns.join(")|(?:"))))
        };
        Ok(Self {
            encoding,
            sets_encoding,
            skip_head: settings.skip_head,
            sets_end: settings.skip_tail.is_some() || settings.stop_at.is_some(),
            skip_tail: settings.skip_tail.unwrap_or(0),
            skip_matching: compile("skip_matching", skip_matching)?,
            stop_at: compile("stop_at", settings.stop_at)?,
        })
    }

    /// Adds these keys to a format's own, for a file that turned out to be in `encoding`.
    pub(crate) fn in_effect(&self, mut all: Map<String, Value>, encoding: &'static Encoding) -> Map<String, Value> {
        all.entry("skip_head").or_insert(self.skip_head.unwrap_or(0).into());
        all.insert("skip_tail".into(), self.skip_tail.into());
        for (key, pattern) in [("skip_matching", &self.skip_matching), ("stop_at", &self.stop_at)] {
            all.extend(pattern.as_ref().map(|pattern| (key.to_owned(), pattern.as_str().into())));
        }
        all.insert("encoding".into(), encoding.name().to_ascii_lowercase().into());
        all
    }

    pub(crate) fn leaves_lines_out(&self) -> bool {
        self.skip_head.unwrap_or(0) + self.skip_tail > 0 || self.skip_matching.is_some() || self.stop_at.is_some()
    }

    /// The first bytes of a file as text, for telling its format.
    pub(crate) fn decode_head<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        self.encoding.decode(bytes).0
    }

    /// `text` from its first line that is neither blank nor left out.
    pub(crate) fn past_preamble<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        let mut rest = lines::all(text).skip(self.skip_head.unwrap_or(0) as usize);
        rest.find(|line| !lines::is_blank(line.of(text)) && !self.skips(line.of(text)))
            .map_or(&[], |line| &text[line.start..])
    }

    #[inline]
    pub(crate) fn skips(&self, line: &[u8]) -> bool {
        self.skip_matching.as_ref().is_some_and(|pattern| pattern.is_match(line))
    }

    pub(crate) fn stops_at(&self, line: &[u8]) -> bool {
        self.stop_at.as_ref().is_some_and(|pattern| pattern.is_match(line))
    }
}

/// Takes the labels of the WHATWG Encoding Standard, and the spellings that Python and Windows users know.
fn encoding_named(label: &str) -> Option<&'static Encoding> {
    let dashed = label.to_ascii_lowercase().replace('_', "-");
    let alias = match dashed.as_str() {
        "utf-8-sig" => "utf-8",
        "utf16" | "utf-16-le" => "utf-16le",
        "utf-16-be" => "utf-16be",
        "latin-1" => "latin1",
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "mac-roman" | "macroman" => "macintosh",
        other => other,
    };
    [label, alias].into_iter().find_map(|name| Encoding::for_label_no_replacement(name.as_bytes()))
}

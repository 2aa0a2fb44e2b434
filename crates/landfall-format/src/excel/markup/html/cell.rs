//! Works out what a cell of a page holds, from its text and from the attributes that spreadsheet programs add.

use std::sync::LazyLock;

use html5gum::StartTag;
use landfall_core::Result;
use regex::Regex;

use super::{Styles, attribute, flow::Flow};
use crate::excel::{
    address::Address,
    formats::Meaning,
    markup::Cells,
    value::{Content, Value},
};

pub(super) struct OpenCell {
    pub(super) at: Address,
    pub(super) is_heading: bool,
    /// Some of the cell's text is outside a link.
    pub(super) has_plain_text: bool,
    pub(super) flow: Flow,
    format: Meaning,
    /// An attribute may state the cell's type, and its value where that differs from the text.
    stated: Option<(Content, String)>,
}

impl OpenCell {
    pub(super) fn new(at: Address, tag: &StartTag<()>, styles: &Styles) -> Self {
        let get = |name| attribute(tag, name);
        // LibreOffice writes two locales and then the format.
        let format = match get("sdnum").as_deref().and_then(|number| number.splitn(3, ';').nth(2)) {
            Some(format) => Meaning::of(format),
            None => styles.format(&get("style").unwrap_or_default(), &get("class").unwrap_or_default()),
        };
        let kinds = [
            ("x:num", Content::Number),
            ("sdval", Content::Number),
            ("x:str", Content::Text),
            ("x:bool", Content::Boolean),
            ("x:err", Content::Error),
        ];
        let stated = kinds.into_iter().find_map(|(name, content)| Some((content, get(name)?.into_owned())));
        Self { at, is_heading: tag.name == b"th", has_plain_text: false, flow: Flow::default(), format, stated }
    }

    /// A cell of which nothing is said is typed like delimited text.
    pub(super) fn add_to(&self, cells: &mut Cells, is_1904: bool) -> Result<()> {
        let shown = self.flow.trimmed();
        let (content, text) = match &self.stated {
            Some((content, value)) if !value.is_empty() => (*content, value.as_str()),
            Some((content, _)) => (*content, shown),
            None if self.format == Meaning::Text => (Content::Text, shown),
            None => (Content::Untyped, shown),
        };
        let is_digits = text.bytes().all(|digit| digit.is_ascii_digit());
        let value = match content {
            // The format can be in a style sheet that is not at hand, or in the letters of another language.
            Content::Number if self.format == Meaning::Plain && shows_moment(shown) => {
                Value::Written(Content::Untyped, shown)
            }
            Content::Number => return cells.push_number(self.at, text, &self.format, is_1904),
            Content::Untyped if is_digits && matches!(self.format, Meaning::Code(_)) => {
                return cells.push_number(self.at, text, &self.format, is_1904);
            }
            // Exports write `="007"` to keep Excel from making a number of it.
            Content::Untyped => match text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')) {
                Some(quoted) if !quoted.contains('"') => Value::Written(Content::Text, quoted),
                _ => Value::Written(Content::Untyped, text),
            },
            // Excel keeps the apostrophe with which the text was typed.
            Content::Text if text != shown => Value::Written(content, text.strip_prefix('\'').unwrap_or(text)),
            Content::Boolean if text.eq_ignore_ascii_case("true") => Value::Written(content, "true"),
            Content::Boolean if text.eq_ignore_ascii_case("false") => Value::Written(content, "false"),
            Content::Boolean => Value::Written(Content::Untyped, text),
            _ => Value::Written(content, text),
        };
        cells.push(self.at, value)
    }
}

/// Tells whether a number is shown as a date or a time, so that it is only a count of days.
fn shows_moment(shown: &str) -> bool {
    static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
        let in_digits = r"\d+:\d\d|\d{1,4}[./-]\d\d?[./-]\d";
        let with_month = r"\d\d?[ ./-]+\pL{3,}\.?[ /-]+\d|\d\d?-\pL{3}$|\pL{3}-\d\d$|\pL{3,} \d\d?, \d{4}";
        Regex::new(&format!("^(?:{in_digits}|{with_month})")).expect("the regex is valid")
    });
    MOMENT.is_match(shown)
}

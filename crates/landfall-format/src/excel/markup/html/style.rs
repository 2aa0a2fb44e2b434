//! Reads the number formats that a page gives its cells in CSS, as `mso-number-format`.

use std::{collections::HashMap, sync::LazyLock};

use regex::{Captures, Regex};

use crate::excel::formats::Meaning;

fn regex(source: &str) -> Regex {
    Regex::new(source).expect("the regex is valid")
}

static RULE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)/\*.*?\*/|([^{}/]*)\{([^{}]*)\}"));
static FORMAT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?i)(?:mso-number-format|vnd\.ms-excel\.numberformat)\s*:\s*(?:"([^"]*)"|'([^']*)'|((?:\\.|[^;])*))"#)
});
/// Office writes a character's number with four digits, and no space after it.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"\\(?:([0-9A-Fa-f]{4})|(.))"));

/// The formats of classes, and under `td` that of all cells.
#[derive(Default)]
pub(in crate::excel::markup) struct Styles {
    by_selector: HashMap<String, Meaning>,
}

impl Styles {
    pub(in crate::excel::markup) fn add(&mut self, css: &str) {
        for rule in RULE.captures_iter(css) {
            let Some((selectors, format)) = rule.get(1).zip(rule.get(2).and_then(|body| declared(body.as_str())))
            else {
                continue;
            };
            // Any words before the last one name its parents. Old pages hide their style sheets behind `<!--`.
            for selector in selectors.as_str().split(',').filter_map(|path| path.split_whitespace().next_back()) {
                let selector = selector.trim_start_matches("<!--");
                let key = selector.find('.').map_or(selector, |class| &selector[class..]);
                self.by_selector.insert(key.to_ascii_lowercase(), format.clone());
            }
        }
    }

    /// Returns the format of a cell with these `style` and `class` attributes.
    pub(super) fn format(&self, style: &str, classes: &str) -> Meaning {
        let of_class = |class: &str| self.by_selector.get(&format!(".{}", class.to_ascii_lowercase()));
        let shared = || classes.split_ascii_whitespace().find_map(of_class).or(self.by_selector.get("td")).cloned();
        declared(style).or_else(shared).unwrap_or_default()
    }
}

fn declared(declarations: &str) -> Option<Meaning> {
    if declarations.is_empty() {
        return None;
    }
    let written = FORMAT.captures(declarations)?.iter().skip(1).flatten().next()?.as_str();
    let format = ESCAPE.replace_all(written, |escape: &Captures<'_>| match escape.get(1) {
        Some(number) => String::from_iter(u32::from_str_radix(number.as_str(), 16).ok().and_then(char::from_u32)),
        None => escape[2].to_owned(),
    });
    Some(Meaning::of(format.trim()))
}

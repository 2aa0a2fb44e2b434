//! The names that tables get from files and their parts.

use std::sync::LazyLock;

pub(crate) use landfall_format::label;
use landfall_format::{Part, stem};
use regex::Regex;

use landfall_core::MONTHS;

use crate::support::split_path;

const TOKENS: [&str; 3] = ["{part}", "{family}", "{dir}"];

/// The value of `table`.
#[derive(Debug)]
pub(crate) struct TableName {
    pub text: String,
    has_tokens: bool,
    /// Then even a record layout gets no suffix.
    pub is_for_one_part: bool,
}

impl TableName {
    pub fn new(text: String) -> Result<Self, &'static str> {
        if TOKENS.iter().fold(text.clone(), |rest, token| rest.replace(token, "")).contains(['{', '}']) {
            return Err("the only names that can stand in braces are {family}, {dir} and {part}");
        }
        Ok(Self { has_tokens: text.contains('{'), ..Self::plain(&text)? })
    }

    /// Braces in it stand for themselves.
    pub fn plain(text: &str) -> Result<Self, &'static str> {
        let name = Self { text: text.to_owned(), has_tokens: false, is_for_one_part: false };
        if text.is_empty() { Err("a name is needed") } else { Ok(name) }
    }

    /// Whether `table` can be one that it gives, or one of their datasets.
    pub fn may_give(&self, table: &str) -> bool {
        let start = if self.has_tokens { self.text.split('{').next().unwrap_or_default() } else { &self.text };
        table.strip_prefix(start).is_some_and(|rest| self.has_tokens || rest.is_empty() || rest.starts_with('_'))
    }

    /// Names the table for a part of the file at `path`. If the tokens leave nothing, the name is `fallback`.
    pub fn for_part(&self, path: &str, part: &Part, fallback: &str) -> String {
        let mut name = self.text.clone();
        if self.has_tokens {
            for (token, value) in TOKENS.into_iter().zip([part_label(part), family_of(path, part), folder(path)]) {
                name = match value.as_str() {
                    "" => name.replace(&format!("{token}_"), "").replace(&format!("_{token}"), "").replace(token, ""),
                    value => name.replace(token, value),
                };
            }
            if name.is_empty() {
                fallback.clone_into(&mut name);
            }
        }
        let is_named = self.is_for_one_part || self.has_tokens && self.text.contains(TOKENS[0]);
        if part.has_own_table && !is_named {
            name = format!("{name}_{}", part_label(part));
        }
        // Only error tables may end so, and a file's name must not stop its source.
        if name != self.text && name.ends_with("_error") { name + "_2" } else { name }
    }
}

fn words(text: &str) -> Vec<String> {
    text.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Returns the label of a part's sheet, layout or PDF table, or else of its archive member.
pub(crate) fn part_label(part: &Part) -> String {
    let member = part.member.as_deref().and_then(|path| split_path(path).1.split('.').next());
    label(part.name.as_deref().or(member).unwrap_or_default())
}

/// Returns the family of a part's archive member, if it has one, or else of its file.
pub(crate) fn family_of(path: &str, part: &Part) -> String {
    let of_member = part.member.as_deref().map(family).filter(|family| !family.is_empty());
    of_member.unwrap_or_else(|| family(path))
}

/// A file's name in snake case, less its extensions, dates and counters.
pub(crate) fn family(path: &str) -> String {
    static UUID: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new("[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}").ok());
    let name = stem(split_path(path).1);
    let words = words(&UUID.as_ref().map_or(name.into(), |uuid| uuid.replace_all(name, "-")));
    let is_kept = |(index, word): &(usize, &String)| !(is_stamp(word) || *index > 0 && is_counter(word));
    let kept = words.iter().enumerate().filter(is_kept).map(|(index, word)| {
        // `orders20260105` and a closing `orders2` lose their digits; `edi850_001` and `w2` keep theirs.
        let letters = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let is_suffix = word.len() - letters.len() >= 6 || index + 1 == words.len() && letters.len() >= 3;
        if is_suffix { letters } else { word }
    });
    kept.collect::<Vec<_>>().join("_")
}

/// A number, a date, a time or a random id.
fn is_stamp(word: &str) -> bool {
    let digits = word.chars().filter(char::is_ascii_digit).count();
    let letters = word.replace(|letter: char| letter.is_ascii_digit(), "");
    let is_month = MONTHS.iter().any(|month| [*month, &month[..3]].contains(&letters.as_str()));
    let is_time = digits >= 2 && ["t", "z", "tz", "utc", "tutc", "am", "pm", "h"].contains(&letters.as_str());
    let is_hex = digits > 0 && word.len() >= 4 && word.chars().all(|letter| letter.is_ascii_hexdigit());
    let turns = word.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count();
    letters.is_empty() || is_month || is_time || is_hex || turns >= 4
}

/// A quarter, a week, a version or a part, as in `q1` and `part3`.
fn is_counter(word: &str) -> bool {
    let letters = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
    letters.len() < word.len() && ["q", "w", "v", "part"].contains(&letters)
}

/// The folders that a file is in, less those that are only dates or numbers.
fn folder(path: &str) -> String {
    let is_named = |name: &&str| name.contains(char::is_alphabetic);
    label(&split_path(path).0.split('/').filter(is_named).collect::<Vec<_>>().join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_is_a_name_less_its_extensions_dates_and_counters() {
        for (path, expected) in [
            ("in/Orders_2026-01-05T06-30-00Z.csv.gz", "orders"),
            ("20260105 Order Items (2).xlsx", "order_items"),
            ("orders20260105_eu.csv", "orders_eu"),
            ("orders2.jsonl", "orders"),
            ("Sales March 2026 v2.csv", "sales"),
            ("sales_05JAN2026.csv", "sales"),
            ("edi850_001.x12", "edi850"),
            ("w2.csv", "w2"),
            ("market-3f2a9c1e-7b4d-4e21-9a55-0c6d2f81b7aa.json", "market"),
            ("market-abcdefab-cdef-4e21-9a55-0c6d2f81b7aa.json", "market"),
            ("stock_2026-01-05T0630UTC_x7k2p9q.csv", "stock"),
            ("b2b stock 0630am.csv", "b2b_stock"),
            ("2026-01-05.csv", ""),
        ] {
            assert_eq!(family(path), expected, "{path}");
        }
    }

    #[test]
    fn a_token_with_no_value_takes_its_separator_with_it() {
        for (template, path, expected) in [
            ("raw_{dir}_{family}", "Store 1/2026/01/orders_1.csv", "raw_store_1_orders"),
            ("raw_{dir}_{family}", "orders_1.csv", "raw_orders"),
            ("{dir}_{part}", "1.csv", "source"),
            ("{family}", "payment_error_1.csv", "payment_error_2"),
        ] {
            assert_eq!(TableName::new(template.into()).unwrap().for_part(path, &Part::default(), "source"), expected);
        }
    }
}

//! Puts the key of `hmac_sha256` into its expression so that no character of the key can end its quotes, and keeps it
//! out of the messages about a config.

use std::borrow::Cow;

use landfall_core::options::ConfigError;

/// Returns where the arguments of the first call that takes a key begin. Its name may be misspelt.
fn arguments_start(text: &str) -> Option<usize> {
    let is_keyed = |at: &usize| {
        let mut words = text[..*at].trim_end().rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let name = words.next().unwrap_or_default().to_lowercase();
        name.starts_with("hmac") || name.ends_with("sha256")
    };
    text.match_indices('(').map(|(at, _)| at).find(is_keyed).map(|at| at + 1)
}

/// Spells `value` for its place in the string `whole`, where `before` precedes it.
pub fn spelled<'a>(whole: &str, before: &str, value: &'a str) -> Result<Cow<'a, str>, String> {
    if arguments_start(whole).is_none() {
        return Ok(value.into());
    }
    if !ends_in_text(before) {
        return Err("in an expression with a key, each ${…} must stand in plain single quotes; check the quotes".into());
    }
    Ok(value.replace('\\', r"\\").replace('\'', "''").into())
}

/// Tells whether `sql` ends inside single quotes in which backslashes escape, and not in the middle of an escape.
fn ends_in_text(sql: &str) -> bool {
    let mut open = None;
    let mut is_raw = false;
    let mut previous = ' ';
    let mut letters = sql.chars();
    while let Some(letter) = letters.next() {
        match (open, letter) {
            (None, '\'' | '"' | '`') => {
                open = Some(letter);
                is_raw = previous.eq_ignore_ascii_case(&'r') || is_raw && previous == '\'';
            }
            (Some('\''), '\\') if !is_raw && letters.next().is_none() => return false,
            (Some(quote), _) if quote == letter => open = None,
            _ => {}
        }
        previous = letter;
    }
    open == Some('\'') && !is_raw
}

/// Cuts short a message that quotes such an expression, as one does that finds it where a table belongs.
pub fn without_key(mut error: ConfigError) -> ConfigError {
    if let Some(start) = arguments_start(&error.problem) {
        let expected = error.problem.rfind("\", expected ").filter(|at| *at >= start);
        error.problem.replace_range(start..expected.unwrap_or(error.problem.len()), "…)");
    }
    error
}

//! How a source's files write nulls, booleans, numbers and dates.

use chrono_tz::Tz;
use landfall_core::{
    Limits,
    options::{ConfigResult, TextList, invalid},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    convention::{Convention, DateOrder, Question},
    parse::{Marks, starts_like_number},
};

/// The keys that say how values are written.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct NotationSettings {
    infer_types: Option<bool>,
    null_values: Option<TextList>,
    true_values: Option<TextList>,
    false_values: Option<TextList>,
    date_order: Option<DateOrder>,
    decimal_mark: Option<String>,
    thousands_mark: Option<String>,
}

impl NotationSettings {
    /// Takes from `base` each key that is not set here.
    #[must_use]
    pub fn over(self, base: Self) -> Self {
        Self {
            infer_types: self.infer_types.or(base.infer_types),
            null_values: self.null_values.or(base.null_values),
            true_values: self.true_values.or(base.true_values),
            false_values: self.false_values.or(base.false_values),
            date_order: self.date_order.or(base.date_order),
            decimal_mark: self.decimal_mark.or(base.decimal_mark),
            thousands_mark: self.thousands_mark.or(base.thousands_mark),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Notation {
    pub infer_types: bool,
    date_order: Option<Convention>,
    decimal_mark: Option<Convention>,
    thousands: &'static [&'static str],
    pub thousands_are_set: bool,
    /// The keys leave open what the point of `1.500` is.
    pub point_may_be_either: bool,
    pub timezone: Tz,
    /// The source names its zone, so reading a local time in it is no guess.
    pub timezone_is_set: bool,
    pub nesting_max: usize,
    /// A null word such as `-999` would otherwise be read as a value.
    pub has_numeric_null_word: bool,
    null_words: Words,
    true_words: Words,
    false_words: Words,
}

impl Notation {
    pub fn resolve(settings: NotationSettings, timezone: Option<Tz>, limits: Limits) -> ConfigResult<Self> {
        let (decimal_mark, thousands) = resolve_marks(&settings)?;
        let true_words = Words::new(settings.true_values, &["true"]);
        let false_words = Words::new(settings.false_values, &["false"]);
        if let Some(word) = true_words.0.iter().find(|word| false_words.0.contains(word)) {
            return Err(invalid("true_values", format!("{word:?} is also in false_values; remove it from one")));
        }
        let is_boolean = |word: &String| true_words.0.contains(word) || false_words.0.contains(word);
        let nulls_are_set = settings.null_values.is_some();
        let mut null_words = Words::new(settings.null_values, &["NULL", "N/A", "NA", "#N/A", r"\N"]);
        if let Some(word) = null_words.0.iter().find(|word| nulls_are_set && is_boolean(word)) {
            let problem = format!("{word:?} is also in true_values or false_values; remove it from one");
            return Err(invalid("null_values", problem));
        }
        null_words.0.retain(|word| !is_boolean(word));
        Ok(Self {
            infer_types: settings.infer_types.unwrap_or(true),
            date_order: settings.date_order.map(Convention::from),
            decimal_mark,
            thousands,
            thousands_are_set: settings.thousands_mark.is_some(),
            point_may_be_either: decimal_mark.is_none() && thousands.contains(&"."),
            timezone: timezone.unwrap_or(Tz::UTC),
            timezone_is_set: timezone.is_some(),
            nesting_max: limits.nesting,
            has_numeric_null_word: null_words.0.iter().any(|word| starts_like_number(word.as_bytes())),
            null_words,
            true_words,
            false_words,
        })
    }

    /// The answer that the source's keys give.
    #[inline]
    pub fn set(&self, question: Question) -> Option<Convention> {
        match question {
            Question::Marks => self.decimal_mark,
            Question::Order => self.date_order,
        }
    }

    #[inline]
    pub fn allows(&self, convention: Convention) -> bool {
        self.set(convention.question()).is_none_or(|set| set == convention)
    }

    pub fn marks(&self, convention: Convention) -> Marks {
        Marks { decimal: if convention == Convention::DecimalComma { b',' } else { b'.' }, thousands: self.thousands }
    }

    #[inline]
    pub fn is_null_word(&self, text: &[u8]) -> bool {
        (self.has_numeric_null_word || !starts_like_number(text)) && self.null_words.contains(text)
    }

    #[inline]
    pub fn boolean(&self, text: &[u8]) -> Option<bool> {
        let is_true = self.true_words.contains(text);
        (is_true || self.false_words.contains(text)).then_some(is_true)
    }
}

/// The decimal mark if the keys give or imply it, and the marks that may group thousands.
fn resolve_marks(settings: &NotationSettings) -> ConfigResult<(Option<Convention>, &'static [&'static str])> {
    let thousands: &[&str] = match settings.thousands_mark.as_deref() {
        None => Marks::USUAL_THOUSANDS,
        Some("") => &[],
        Some("_") => &["_"],
        Some(mark) => {
            std::slice::from_ref(Marks::USUAL_THOUSANDS.iter().find(|known| **known == mark).ok_or_else(|| {
                invalid("thousands_mark", r#"this must be ",", ".", "'", "_" or a space, or "" for none"#)
            })?)
        }
    };
    let decimal = match (settings.decimal_mark.as_deref(), settings.thousands_mark.as_deref()) {
        (Some(mark), Some(other)) if mark == other => {
            return Err(invalid("thousands_mark", "this must differ from decimal_mark"));
        }
        (Some(","), _) | (None, Some(".")) => Some(Convention::DecimalComma),
        (Some("."), _) | (None, Some(",")) => Some(Convention::DecimalPoint),
        (None, _) => None,
        _ => return Err(invalid("decimal_mark", r#"this must be "." or ",""#)),
    };
    Ok((decimal, thousands))
}

/// Words that match in any case, held in lower case.
#[derive(Debug)]
struct Words(Vec<String>);

impl Words {
    fn new(given: Option<TextList>, default: &[&str]) -> Self {
        match given {
            // An empty field is null whatever the lists say.
            Some(TextList(words)) => {
                Self(words.iter().filter(|word| !word.is_empty()).map(|word| word.to_lowercase()).collect())
            }
            None => Self(default.iter().map(|word| word.to_lowercase()).collect()),
        }
    }

    #[inline]
    fn contains(&self, text: &[u8]) -> bool {
        self.0.iter().any(|word| {
            word.len() == text.len()
                && (word.as_bytes().eq_ignore_ascii_case(text) || !word.is_ascii() && lowers_to(text, word))
        })
    }
}

#[cold]
fn lowers_to(text: &[u8], word: &str) -> bool {
    str::from_utf8(text).is_ok_and(|text| text.to_lowercase() == word)
}

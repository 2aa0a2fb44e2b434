//! Ant patterns, matched a name at a time, so that they can also judge a folder before it is listed.

use std::{borrow::Cow, str::Split};

use landfall_core::{Error, Result};

use super::dates::{Dates, FIELDS, Field, Period};

/// Ant patterns: `*` and `?` within a name, `**` across folders, a closing `/` for all below a folder, and
/// `{yyyy}` `{MM}` `{dd}` `{HH}` for the parts of a date. Letter case is ignored; all else stands for itself.
#[derive(Clone, Debug, Default)]
pub struct PathPatterns(Vec<Pattern>);

#[derive(Clone, Debug)]
struct Pattern {
    text: String,
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Step {
    AnyFolders,
    Name(Vec<Token>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Token {
    /// The text is in lower case.
    Text(String),
    AnyText,
    AnyCharacter,
    Date(&'static Field),
}

impl PathPatterns {
    pub fn new(patterns: &[String]) -> Result<Self> {
        patterns.iter().map(|text| Pattern::parse(text)).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_dates(&self) -> bool {
        self.texts().any(has_date_token)
    }

    pub fn matches(&self, path: &str) -> bool {
        self.matching(path, None).is_some()
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|pattern| pattern.text.as_str())
    }

    /// Returns the first pattern that matches `path`, with a date among `dates`.
    pub(super) fn matching(&self, path: &str, dates: Option<&Dates>) -> Option<&str> {
        self.find(path, dates, <[Step]>::is_empty)
    }

    pub(super) fn may_match_below(&self, folder: &str, dates: Option<&Dates>) -> bool {
        self.find(folder, dates, |rest| !rest.is_empty()).is_some()
    }

    pub(super) fn matches_all_below(&self, folder: &str) -> bool {
        let is_all = |rest: &[Step]| matches!(rest, [Step::AnyFolders, Step::Name(name)] if *name == [Token::AnyText]);
        self.find(folder, None, is_all).is_some()
    }

    /// Whether a match may lie at any depth below `folder`, whatever the folders between are called.
    pub(super) fn spans_folders_below(&self, folder: &str) -> bool {
        self.find(folder, None, |rest| rest.first() == Some(&Step::AnyFolders)).is_some()
    }

    /// Returns the first pattern that can use up `path` and be left with steps that `accepts`.
    fn find(&self, path: &str, dates: Option<&Dates>, accepts: fn(&[Step]) -> bool) -> Option<&str> {
        if self.is_empty() {
            return None;
        }
        // ASCII letters are folded as they are compared, which spares most paths a copy.
        let path = if path.is_ascii() { Cow::Borrowed(path) } else { Cow::Owned(lower_case(path)) };
        let mut names = path.split('/');
        if path.is_empty() {
            names.next();
        }
        let is_goal = |rest: &[Step], period: Period| accepts(rest) && dates.is_none_or(|dates| period.overlaps(dates));
        let found = self.0.iter().find(|pattern| follow(&pattern.steps, names.clone(), Period::default(), &is_goal));
        found.map(|pattern| pattern.text.as_str())
    }
}

pub(crate) fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?']) || has_date_token(text)
}

fn has_date_token(text: &str) -> bool {
    FIELDS.iter().any(|field| text.contains(field.token))
}

// A letter at a time, because `str::to_lowercase` spells a sigma by what follows it, which a wildcard hides.
fn lower_case(text: &str) -> String {
    text.chars().flat_map(char::to_lowercase).map(|letter| if letter == 'ς' { 'σ' } else { letter }).collect()
}

impl Pattern {
    fn parse(text: &str) -> Result<Self> {
        let mut steps = Vec::new();
        for name in text.split('/').filter(|name| !matches!(*name, "" | ".")) {
            steps.push(match name {
                ".." => return Err(Error::setup(format!("{text:?} leads out of the folder; change the url instead"))),
                "**" => Step::AnyFolders,
                name => Step::Name(tokens(name)),
            });
        }
        if text.ends_with('/') {
            steps.push(Step::AnyFolders);
        }
        steps.dedup_by(|a, b| *a == Step::AnyFolders && *b == Step::AnyFolders);
        if steps.last() == Some(&Step::AnyFolders) {
            steps.push(Step::Name(vec![Token::AnyText]));
        }
        Ok(Self { text: text.to_owned(), steps })
    }
}

fn tokens(mut name: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    while let Some(character) = name.chars().next() {
        let field = FIELDS.iter().find(|field| name.starts_with(field.token));
        let (taken, rest) = name.split_at(field.map_or(character.len_utf8(), |field| field.token.len()));
        match (field, character, tokens.last_mut()) {
            (Some(field), ..) => tokens.push(Token::Date(field)),
            (_, '*', Some(Token::AnyText)) => {}
            (_, '*', _) => tokens.push(Token::AnyText),
            (_, '?', _) => tokens.push(Token::AnyCharacter),
            (.., Some(Token::Text(text))) => text.push_str(&lower_case(taken)),
            _ => tokens.push(Token::Text(lower_case(taken))),
        }
        name = rest;
    }
    tokens
}

fn follow(steps: &[Step], names: Split<'_, char>, period: Period, is_goal: &impl Fn(&[Step], Period) -> bool) -> bool {
    let mut later = names.clone();
    let Some(name) = later.next() else { return is_goal(steps, period) };
    match steps.split_first() {
        None => false,
        Some((Step::AnyFolders, rest)) => follow(rest, names, period, is_goal) || follow(steps, later, period, is_goal),
        Some((Step::Name(tokens), rest)) => {
            fit(tokens, name, period, &|period| follow(rest, later.clone(), period, is_goal)) == Fit::Yes
        }
    }
}

#[derive(PartialEq, Eq)]
enum Fit {
    Yes,
    No,
    /// There is no match, and nor would there be if an earlier `*` took more. This keeps many stars from taking
    /// exponential time.
    Never,
}

fn fit(tokens: &[Token], name: &str, period: Period, path_fits: &impl Fn(Period) -> bool) -> Fit {
    let yes_if = |fits| if fits { Fit::Yes } else { Fit::No };
    let Some((token, tokens)) = tokens.split_first() else { return yes_if(name.is_empty() && path_fits(period)) };
    let go_on = |rest| fit(tokens, rest, period, path_fits);
    match token {
        Token::Text(text) => match name.split_at_checked(text.len()) {
            Some((start, rest)) if start.eq_ignore_ascii_case(text) => go_on(rest),
            _ => Fit::No,
        },
        Token::AnyCharacter => name.strip_prefix(|_| true).map_or(Fit::No, go_on),
        Token::AnyText => {
            let first = match tokens {
                [] => name.len(),
                [Token::Text(end)] => name.len().saturating_sub(end.len()),
                _ => 0,
            };
            let rests = (first..=name.len()).filter_map(|start| name.get(start..));
            rests.map(go_on).find(|fit| *fit != Fit::No).unwrap_or(Fit::Never)
        }
        // Other digits give another date, so a failure here is never final.
        Token::Date(field) => yes_if(
            period.read(field, name).is_some_and(|(period, rest)| fit(tokens, rest, period, path_fits) == Fit::Yes),
        ),
    }
}

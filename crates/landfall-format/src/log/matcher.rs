//! Matches a pattern in bounded time.
//!
//! The relaxed regex runs first, in linear time. It matches all that the exact one does, and prefers the same ways of
//! doing so. So if it finds nothing there is nothing, and if its guards hold it has found what the exact one would.
//! Only otherwise does the backtracking engine run, on a budget. It does not say how much of that it has used, so it is
//! first run on a small one that suits the text's length. A text that needs more is slow, and a file may have only so
//! many of those.
//!
//! A [`Walk`] gives the relaxed regex's answer for most texts, and the regex library gives it for the rest.

use std::{collections::BTreeMap, ops::Range, sync::OnceLock};

use fancy_regex::{Captures, CompileError, Error as FancyError, Expr};
use landfall_core::options::ByteSize;
use regex::{CaptureLocations, Regex};

use super::{
    grok::{self, Expansion, Guard},
    walk::{Walk, Walker},
};

/// The engine is built for one budget of backtracks, so there are only these few. No text gets more than the last.
const BUDGETS: [usize; 4] = [4_000, 16_000, 64_000, 250_000];
const LAST_BUDGET: usize = BUDGETS.len() - 1;
/// A text's first budget is the least that allows it this many.
const BACKTRACKS_PER_BYTE: usize = 64;
/// A look-around may scan the whole text for one backtrack, so the length needs a bound too.
pub(super) const BACKTRACKED_MAX: ByteSize = ByteSize(64 << 10);

#[derive(Clone, Copy)]
pub(super) enum Extent {
    Whole,
    Anywhere,
}

/// The budget ran out before there was an answer.
pub(super) struct GaveUp;

#[derive(Debug)]
pub(super) struct Matcher {
    /// Each group's name is paired with its field's name.
    fields: Vec<(String, String)>,
    /// There is no relaxed regex if the pattern has syntax that only backtracking can match.
    relaxed: Option<Relaxed>,
    exact_source: String,
    /// The exact regex is slow to build and seldom needed, so it is built on demand for each budget.
    exact: [OnceLock<Option<fancy_regex::Regex>>; BUDGETS.len()],
}

#[derive(Debug)]
struct Relaxed {
    regex: Regex,
    walker: Option<Walker>,
    /// These are the numbers of the fields' groups.
    fields: Vec<usize>,
    guards: Vec<(usize, Guard)>,
}

impl Matcher {
    pub(super) fn new(pattern: &str, definitions: &BTreeMap<String, String>, extent: Extent) -> Result<Self, String> {
        let Expansion { exact, relaxed, fields, guards } = grok::expand(pattern, definitions)?;
        // The pattern is checked before it is wrapped in parentheses, which could pair with stray ones.
        Expr::parse_tree(&exact).map_err(explain)?;
        let (relaxed, exact_source) = match extent {
            // A look-ahead at the end keeps the engine from handing the tail to scans that its budget does not count.
            Extent::Whole => (format!(r"(?s)\A(?:{relaxed})\z"), format!(r"(?s)\A(?:{exact})(?!.)")),
            Extent::Anywhere => (relaxed, exact),
        };
        let relaxed = Regex::new(&relaxed).ok().and_then(|regex| {
            let number = |group: &str| regex.capture_names().position(|name| name == Some(group));
            let fields: Vec<_> = fields.iter().map(|(group, _)| number(group)).collect::<Option<_>>()?;
            let guards: Vec<_> =
                guards.iter().map(|(group, guard)| Some((number(group)?, *guard))).collect::<Option<_>>()?;
            let wanted: Vec<_> = fields.iter().copied().chain(guards.iter().map(|(group, _)| *group)).collect();
            Some(Relaxed { regex, walker: Walker::new(&relaxed, &wanted), fields, guards })
        });
        let mut exact = BUDGETS.map(|_| OnceLock::new());
        if relaxed.is_none() {
            exact[0] = Some(backtracking(&exact_source, BUDGETS[0])?).into();
        }
        Ok(Self { fields, relaxed, exact_source, exact })
    }

    /// Returns the names of the fields, in the order of the pattern. A name can come more than once.
    pub(super) fn fields(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(_, field)| field.as_str())
    }

    pub(super) fn search(&self) -> Search<'_> {
        let relaxed = self.relaxed.as_ref().map(|relaxed| (relaxed, relaxed.regex.capture_locations()));
        let walk = self.relaxed.as_ref().and_then(|relaxed| relaxed.walker.as_ref()).map(Walker::start);
        Search { matcher: self, relaxed, walk, places: Vec::new(), was_slow: false }
    }

    /// `budget` is an index into [`BUDGETS`].
    fn backtrack<'t>(&self, text: &'t str, budget: usize) -> Result<Option<Captures<'t>>, GaveUp> {
        let exact = self.exact[budget].get_or_init(|| backtracking(&self.exact_source, BUDGETS[budget]).ok());
        exact.as_ref().ok_or(GaveUp)?.captures(text).map_err(|_| GaveUp)
    }
}

fn backtracking(source: &str, backtracks: usize) -> Result<fancy_regex::Regex, String> {
    fancy_regex::RegexBuilder::new(source).backtrack_limit(backtracks).build().map_err(explain)
}

/// Positions are left out, since they are those of the expanded regex.
fn explain(error: FancyError) -> String {
    let problem = match &error {
        FancyError::ParseError(_, problem) => problem.to_string(),
        FancyError::CompileError(CompileError::InnerError(inner)) => match inner.syntax_error() {
            Some(syntax) => syntax.to_string().rsplit("error: ").next().unwrap_or_default().to_owned(),
            None => "it is too large".to_owned(),
        },
        FancyError::CompileError(problem) => problem.to_string(),
        other => other.to_string(),
    };
    format!("this is not a valid regex: {problem}")
}

/// A matcher with its working memory, for one text after another.
pub(super) struct Search<'a> {
    matcher: &'a Matcher,
    relaxed: Option<(&'a Relaxed, CaptureLocations)>,
    walk: Option<Walk<'a>>,
    /// After a match, this holds the range of each field that took part.
    pub(super) places: Vec<Option<Range<usize>>>,
    /// A slow text sets this, and the caller clears it.
    pub(super) was_slow: bool,
}

impl Search<'_> {
    pub(super) fn matches(&mut self, text: &str) -> Result<bool, GaveUp> {
        self.places.clear();
        if let Some((relaxed, groups)) = &mut self.relaxed {
            let bytes = text.as_bytes();
            let walked = self.walk.as_mut().and_then(|walk| Some((walk.matches(text)?, &*walk)));
            if !walked.map_or_else(|| relaxed.regex.captures_read(groups, text).is_some(), |(is_match, _)| is_match) {
                return Ok(false);
            }
            let place = |group: usize| walked.map_or_else(|| groups.get(group), |(_, walk)| walk.group(group));
            let holds =
                |(group, guard): &(usize, Guard)| place(*group).is_none_or(|(at, _)| guard(&bytes[..at], &bytes[at..]));
            if relaxed.guards.iter().all(holds) {
                self.places.extend(relaxed.fields.iter().map(|group| place(*group).map(|(start, end)| start..end)));
                return Ok(true);
            }
        }
        if text.len() > BACKTRACKED_MAX.bytes() {
            return Err(GaveUp);
        }
        let first = BUDGETS[..LAST_BUDGET].partition_point(|budget| *budget < text.len() * BACKTRACKS_PER_BYTE);
        let mut found = self.matcher.backtrack(text, first);
        self.was_slow |= found.is_err();
        if found.is_err() && first < LAST_BUDGET {
            found = self.matcher.backtrack(text, LAST_BUDGET);
        }
        let Some(groups) = found? else { return Ok(false) };
        let fields = &self.matcher.fields;
        self.places.extend(fields.iter().map(|(group, _)| groups.name(group).map(|found| found.range())));
        Ok(true)
    }
}

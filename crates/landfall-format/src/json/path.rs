//! Parses the part of JSONPath that can be followed in one pass over a stream.

use std::fmt;

use super::string;

/// The root has this name in an outline.
pub(super) const ROOT: &str = "$";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Name(String),
    Index(u64),
    /// This step matches each element of an array, or each value of an object.
    Each,
}

/// A parsed path. One without steps leads to the root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Path {
    pub(super) steps: Vec<Step>,
}

impl Path {
    pub(super) fn parse(written: &str) -> Result<Self, String> {
        let refuse = |what| {
            format!("{written:?} has {what}; a path is `$` and then any of `.name`, `['name']`, `[*]` and `[0]`")
        };
        let mut rest = written.trim().strip_prefix('$').ok_or_else(|| refuse("no `$` at its start"))?;
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let (step, after) = next_step(rest).map_err(refuse)?;
            steps.push(step);
            rest = after;
        }
        Ok(Self { steps })
    }

    /// Makes the path to the elements of the list that `names` lead to. The first name is the root's, and by itself
    /// gives the path to the root.
    pub(super) fn to_list(names: &[String]) -> Self {
        let steps = names.iter().skip(1).cloned().map(Step::Name);
        Self { steps: steps.chain((names.len() > 1).then_some(Step::Each)).collect() }
    }

    /// Returns the signature of a layout that reads this path.
    pub(super) fn signature(&self) -> Vec<String> {
        let steps = self.steps.strip_suffix(&[Step::Each]).unwrap_or(&self.steps);
        if steps.iter().all(|step| matches!(step, Step::Name(_))) && (self.steps.is_empty() || !steps.is_empty()) {
            [ROOT].into_iter().chain(self.names()).map(String::from).collect()
        } else {
            vec![self.to_string()]
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| if let Step::Name(name) = step { Some(name.as_str()) } else { None })
    }

    /// Tells whether a match of one path can be, or hold, a match of the other.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.steps.iter().zip(&other.steps).all(|(a, b)| a == b || *a == Step::Each || *b == Step::Each)
    }
}

fn is_plain(character: char) -> bool {
    character.is_alphanumeric() || "_-@#$:".contains(character)
}

/// Parses the step that `text` begins with, and also returns what follows it. An error names the unsupported syntax.
fn next_step(text: &str) -> Result<(Step, &str), &'static str> {
    if let Some(rest) = text.strip_prefix('.') {
        let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        return match name {
            "" if after.starts_with('.') => Err("recursive descent (`..`)"),
            "" => Err("a dot without a name"),
            "*" => Err("`.*` in place of `[*]`"),
            _ if name.contains('(') => Err("a function"),
            _ if !name.chars().all(is_plain) => Err("a name that needs quotes"),
            _ => Ok((Step::Name(name.to_owned()), after)),
        };
    }
    let inside = text.strip_prefix('[').ok_or("a step that begins with neither `.` nor `[`")?.trim_start();
    let (step, after) = match inside.chars().next() {
        Some(quote @ ('\'' | '"')) => quoted(&inside[1..], quote)?,
        Some('*') => (Step::Each, &inside[1..]),
        Some('?') => return Err("a filter"),
        Some('(') => return Err("a script"),
        Some(':') => return Err("a slice"),
        Some('-') => return Err("a negative index"),
        _ => {
            let after = inside.trim_start_matches(|character: char| character.is_ascii_digit());
            let index = inside[..inside.len() - after.len()].parse();
            (Step::Index(index.map_err(|_| "brackets with no index, `*` or quoted name")?), after)
        }
    };
    match after.trim_start().split_at_checked(1) {
        Some(("]", after)) => Ok((step, after)),
        Some((":", _)) => Err("a slice"),
        Some((",", _)) => Err("a union"),
        _ => Err("a `[` without its `]`"),
    }
}

/// `text` follows the opening quote.
fn quoted(mut text: &str, quote: char) -> Result<(Step, &str), &'static str> {
    let mut name = String::new();
    loop {
        let (character, length) = match text.chars().next().ok_or("a quote that is not closed")? {
            character if character == quote => return Ok((Step::Name(name), &text[1..])),
            '\\' if text.starts_with("\\'") => ('\'', 2),
            '\\' => string::escape(text.as_bytes()).ok_or("an unknown escape")?,
            character => (character, character.len_utf8()),
        };
        name.push(character);
        text = &text[length..];
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("$")?;
        self.steps.iter().try_for_each(|step| match step {
            Step::Name(name) if !name.is_empty() && name.chars().all(is_plain) => write!(f, ".{name}"),
            Step::Name(name) => write!(f, "['{}']", name.replace('\\', "\\\\").replace('\'', "\\'")),
            Step::Index(index) => write!(f, "[{index}]"),
            Step::Each => f.write_str("[*]"),
        })
    }
}

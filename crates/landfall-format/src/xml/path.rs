//! Parses the part of XPath that can be matched while a document streams by.

use std::fmt;

use super::markup::{is_name, local};

/// A [`Progress`] has a bit for each step, and one for the end.
pub(super) const STEPS_MAX: usize = 63;

/// A path of steps by local name, such as `/a/*/b` or `//b`. A path without a leading `/` can begin at any depth.
#[derive(Clone, Debug)]
pub(crate) struct Path {
    steps: Vec<Step>,
    /// This attribute is wanted of the elements to which the steps lead.
    pub(super) attribute: Option<String>,
    written: String,
}

#[derive(Clone, Debug)]
struct Step {
    /// A step without a name stands for `*`.
    name: Option<String>,
    is_at_any_depth: bool,
}

/// Bit `n` is set if the elements so far can have used up `n` steps.
#[derive(Clone, Copy, Debug)]
pub(super) struct Progress(u64);

impl Progress {
    pub(super) const START: Self = Self(1);

    /// Tells whether neither this element nor any within it can match.
    pub(super) fn is_lost(self) -> bool {
        self.0 == 0
    }
}

impl Path {
    /// Parses a path to elements.
    pub(crate) fn parse(written: &str) -> Result<Self, String> {
        let path = Self::parse_with_attribute(written)?;
        if path.attribute.is_some() {
            return Err(format!("{written:?} leads to an attribute; give the path of an element"));
        }
        Ok(path)
    }

    pub(super) fn parse_with_attribute(written: &str) -> Result<Self, String> {
        let invalid = || {
            format!(
                "{written:?} is not a path that XML is read by; write names or * between / and //, such as \
                 \"/orders/order\" or \"//order\""
            )
        };
        let trimmed = written.trim();
        let (mut is_at_any_depth, rest) = trimmed.strip_prefix('/').map_or((true, trimmed), |rest| (false, rest));
        let mut steps = Vec::new();
        let mut attribute = None;
        for step in rest.split('/') {
            match step.strip_prefix('@') {
                _ if attribute.is_some() => return Err(invalid()),
                Some(name) if is_name(name) && !is_at_any_depth && !steps.is_empty() => {
                    attribute = Some(local(name).to_owned());
                }
                None if step.is_empty() && !is_at_any_depth => is_at_any_depth = true,
                None if step == "*" || is_name(step) => {
                    steps.push(Step { name: (step != "*").then(|| local(step).to_owned()), is_at_any_depth });
                    is_at_any_depth = false;
                }
                _ => return Err(invalid()),
            }
        }
        if is_at_any_depth {
            return Err(invalid());
        } else if steps.len() > STEPS_MAX {
            return Err(format!("a path can have {STEPS_MAX} steps; shorten it with //"));
        }
        Ok(Self { steps, attribute, written: trimmed.to_owned() })
    }

    /// Makes a path through these local names from the root, of which there are no more than [`STEPS_MAX`]. An empty
    /// name matches nothing.
    pub(super) fn through(names: &[String]) -> Self {
        let step = |name: &String| Step { name: (name != "*").then(|| name.clone()), is_at_any_depth: false };
        Self { steps: names.iter().map(step).collect(), attribute: None, written: format!("/{}", names.join("/")) }
    }

    /// Returns the names of its steps, if it goes by names alone from the root to an element.
    pub(super) fn plain_names(&self) -> Option<Vec<&str>> {
        self.steps.iter().map(|step| if step.is_at_any_depth { None } else { step.name.as_deref() }).collect()
    }

    /// Returns the progress at a child with this local name.
    pub(super) fn advance(&self, parent: Progress, name: &str) -> Progress {
        let open = self.steps.iter().enumerate().filter(|(index, _)| (parent.0 >> index) & 1 == 1);
        Progress(open.fold(0, |next, (index, step)| {
            let fits = step.name.as_deref().is_none_or(|wanted| wanted == name);
            next | (u64::from(step.is_at_any_depth) << index) | (u64::from(fits) << (index + 1))
        }))
    }

    /// Returns the progress at the last of these local names, which run from the root.
    pub(super) fn follow<'a>(&self, names: impl Iterator<Item = &'a str>) -> Progress {
        names.fold(Progress::START, |progress, name| self.advance(progress, name))
    }

    pub(super) fn is_complete(&self, progress: Progress) -> bool {
        (progress.0 >> self.steps.len()) & 1 == 1
    }

    /// Tells whether a child of this element could match.
    pub(super) fn lacks_one_step(&self, progress: Progress) -> bool {
        (progress.0 >> (self.steps.len() - 1)) & 1 == 1
    }

    /// Tells whether a name differs from that of the last step in its letter case alone.
    pub(super) fn ends_in_other_case(&self, name: &str) -> bool {
        let last = self.steps.last().and_then(|step| step.name.as_deref());
        last.is_some_and(|last| last != name && last.eq_ignore_ascii_case(name))
    }

    pub(super) fn begins_with(&self, name: &str) -> bool {
        self.steps[0].name.as_deref() == Some(name)
    }

    /// Tells whether the ancestor with this index, from the root, is always matched by a `*`.
    pub(super) fn has_wildcard_at(&self, index: usize) -> bool {
        let steps = self.steps.get(..=index).unwrap_or_default();
        steps.last().is_some_and(|step| step.name.is_none()) && steps.iter().all(|step| !step.is_at_any_depth)
    }

    /// Returns the names of its steps and of its attribute, from the end.
    pub(super) fn last_names(&self) -> impl Iterator<Item = Option<&str>> {
        self.attribute.as_deref().map(Some).into_iter().chain(self.steps.iter().rev().map(|step| step.name.as_deref()))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

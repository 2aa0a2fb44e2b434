//! The one error type. Code decides by an error's class and parts, and never by its printed text.

use std::{error::Error as StdError, fmt, iter::successors};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What an error calls for. It is decided where the error is made, by the code that knows the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    /// Back off and retry. It never counts against a file.
    Transient,
    /// Fail this file and carry on with the others.
    File,
    /// An operator must put a source, a sink, the state or the config right. Work on it stops until then.
    Setup,
}

/// An error says where something went wrong, what, and what to do. It prints as `place: place: problem; hint`, and
/// never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub class: ErrorClass,
    /// The parts are boxed because every `Result` pays for the size of an error.
    parts: Box<Parts>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    /// The innermost place comes first.
    places: Vec<Place>,
    problem: String,
    hints: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    Line(u64),
    Named(String),
}

impl Error {
    pub fn new(class: ErrorClass, problem: impl fmt::Display) -> Self {
        let parts = Parts { places: Vec::new(), problem: problem.to_string(), hints: Vec::new() };
        Self { class, parts: Box::new(parts) }
    }

    pub fn transient(problem: impl fmt::Display) -> Self {
        Self::new(ErrorClass::Transient, problem)
    }

    pub fn file(problem: impl fmt::Display) -> Self {
        Self::new(ErrorClass::File, problem)
    }

    pub fn setup(problem: impl fmt::Display) -> Self {
        Self::new(ErrorClass::Setup, problem)
    }

    /// Adds a place, such as a file, a column or a key, around those that the error has.
    #[must_use]
    pub fn context(mut self, place: impl fmt::Display) -> Self {
        self.parts.places.push(Place::Named(place.to_string()));
        self
    }

    /// Adds a line of a file as the outermost place.
    #[must_use]
    pub fn at_line(mut self, line: u64) -> Self {
        self.parts.places.push(Place::Line(line));
        self
    }

    /// Drops the outermost place if it is a line, for a caller who counts lines from another start.
    #[must_use]
    pub fn without_line(mut self) -> Self {
        self.parts.places.pop_if(|place| matches!(place, Place::Line(_)));
        self
    }

    /// Adds a remedy after those that the error has.
    #[must_use]
    pub fn hint(mut self, remedy: impl fmt::Display) -> Self {
        self.parts.hints.push(remedy.to_string());
        self
    }

    /// Changes the class, for a caller who knows better than the error's maker whose fault it is.
    #[must_use]
    pub fn with_class(self, class: ErrorClass) -> Self {
        Self { class, ..self }
    }

    /// Recovers an error that travelled through a chain of readers. Any other one arose in the chain itself, from
    /// the file's bytes, and so is the file's fault.
    pub fn from_read(error: std::io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(Self::file)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for place in self.parts.places.iter().rev() {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.parts.problem)?;
        self.parts.hints.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Named(name) => f.write_str(name),
        }
    }
}

impl StdError for Error {}

impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// Walks from a library's error down through its causes, beginning with the error itself.
pub fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    successors(Some(error), |&error| error.source())
}

/// Returns the last of an error's causes, which is the one that tells a user most: `connection refused`.
pub fn root_cause<'a>(error: &'a (dyn StdError + 'static)) -> &'a (dyn StdError + 'static) {
    causes(error).last().unwrap_or(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bad_amount() -> Error {
        Error::file("it is not a decimal").hint("set decimal_mark").at_line(41).context("a: b.csv")
    }

    #[test]
    fn places_print_from_the_outside_in_and_hints_last() {
        let printed = bad_amount().hint("or drop it").to_string();
        assert_eq!(printed, "a: b.csv: line 41: it is not a decimal; set decimal_mark; or drop it");
    }

    #[test]
    fn only_an_outermost_line_is_dropped() {
        assert_eq!(bad_amount().without_line(), bad_amount());
        assert_eq!(bad_amount().at_line(1).without_line(), bad_amount());
    }

    #[test]
    fn an_error_keeps_its_class_and_parts_through_a_reader() {
        let error = bad_amount().with_class(ErrorClass::Transient);
        assert_eq!(Error::from_read(error.clone().into()), error);
    }

    #[test]
    fn a_result_takes_two_words() {
        assert_eq!(size_of::<Result<()>>(), 2 * size_of::<usize>());
    }
}

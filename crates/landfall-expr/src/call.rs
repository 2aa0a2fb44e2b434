//! A call is one use of a function or an operator. It checks and converts its typed arguments, and builds a term.

use chrono_tz::Tz;
use landfall_core::ColumnType::{self, Bytes, Date, Decimal, Float, Integer, Text, Timestamp, TimestampTz};

use crate::{
    kernel::{Kernel, Outcome, Row},
    step::Step,
    term::{Term, common_type},
};

pub type Lowered = Result<Term, String>;
pub type Build = fn(Call) -> Lowered;

#[derive(Clone)]
pub struct Call {
    /// Messages give this name.
    pub name: &'static str,
    pub arguments: Vec<Term>,
    pub zone: Tz,
    lenient: bool,
}

impl Call {
    /// `nullif`, `BETWEEN` and their like use an argument twice, so nesting them doubles the work at each level.
    const STEPS_MAX: usize = 100_000;

    pub fn new(name: &'static str, arguments: Vec<Term>, zone: Tz) -> Self {
        Self { name, arguments, zone, lenient: false }
    }

    pub fn build(self, build: Build) -> Lowered {
        let name = self.name;
        let constant = self.arguments.iter().all(|term| term.constant);
        let term = Term { constant, ..build(self).map_err(|error| format!("{name}: {error}"))? };
        if term.step.size() > Self::STEPS_MAX {
            return Err("the expression is too large; split it over several columns".into());
        }
        // A constant that fails is left to fail the rows that reach it, which may be none.
        Ok(if constant { term.folded().unwrap_or(term) } else { term })
    }

    /// Copies the call with other arguments, for a function that is defined in terms of another.
    pub fn with(&self, arguments: Vec<Term>) -> Self {
        Self { arguments, ..*self }
    }

    /// Gives null for the rows that the function itself would fail.
    pub fn lenient(self) -> Self {
        Self { lenient: true, ..self }
    }

    pub fn kind(&self, argument: usize) -> Option<ColumnType> {
        self.arguments[argument].kind
    }

    /// Supplies the argument at this place if it was left out.
    pub fn or_default(mut self, argument: usize, default: Term) -> Self {
        if self.arguments.len() == argument {
            self.arguments.push(default);
        }
        self
    }

    /// Takes out the last argument, which must be constant text.
    pub fn pop_text(&mut self, what: &str) -> Result<String, String> {
        match self.arguments.pop().as_ref().and_then(Term::as_text) {
            Some(text) => Ok(text.to_owned()),
            None => Err(format!("the {what} must be text in single quotes")),
        }
    }

    /// Takes out the last argument, which must be a constant integer.
    pub fn pop_integer(&mut self, what: &str) -> Result<i64, String> {
        match self.arguments.pop().as_ref().and_then(Term::as_integer) {
            Some(number) => Ok(number),
            None => Err(format!("the {what} must be written as a whole number")),
        }
    }

    /// Converts the arguments to these types, the last of which repeats. Only the casts that Spark makes implicitly are
    /// allowed.
    pub fn of(mut self, wanted: &[ColumnType]) -> Result<Self, String> {
        for (index, term) in self.arguments.iter_mut().enumerate() {
            let wanted = wanted[index.min(wanted.len() - 1)];
            match (term.kind.unwrap_or(wanted), wanted) {
                (kind, _) if kind == wanted => {}
                (Bytes, Text) => return Err("it takes text, not bytes; use CAST(x AS STRING), hex or base64".into()),
                (Text, _)
                | (_, Text)
                | (Integer | Decimal { .. } | Float, Integer | Decimal { .. } | Float)
                | (Date | Timestamp | TimestampTz, Date | Timestamp | TimestampTz) => {}
                (kind, _) => return Err(format!("it takes {wanted} here, not {kind}")),
            }
            *term = term.clone().cast(wanted, self.zone)?;
        }
        Ok(self)
    }

    /// Converts the arguments to their common type, if they have any.
    pub fn unified(self) -> Result<Self, String> {
        match common_type(&self.arguments)? {
            Some(kind) => self.of(&[kind]),
            None => Ok(self),
        }
    }

    pub fn operands(&self) -> Vec<Step> {
        self.arguments.iter().map(|term| term.step.clone()).collect()
    }

    /// Applies `function` to each row in which no argument is null.
    pub fn rows(
        self,
        result: ColumnType,
        function: impl Fn(Row<'_>) -> Outcome<'_> + Send + Sync + 'static,
    ) -> Lowered {
        Ok(Kernel { function: Box::new(function), result, lenient: self.lenient, zone: self.zone }.over(self.arguments))
    }
}

//! A kernel applies a function that is written for one row to a whole batch.

use std::borrow::Cow;

use chrono::{NaiveDate, NaiveDateTime};
use chrono_tz::Tz;
use landfall_core::{
    ColumnType,
    values::{ColumnView, MICROS_PER_DAY, Values},
};

use crate::{
    failure::Failure,
    output::Output,
    step::{Step, Vector},
    term::Term,
    time::{self, Zone},
};

pub enum Value<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    /// A decimal is unscaled, at the scale of the result's type.
    Decimal(i128),
    Float(f64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    Date(NaiveDate),
    /// A time is in microseconds since midnight.
    Time(i64),
    /// A timestamp is in UTC if the result's type has a zone.
    Timestamp(NaiveDateTime),
}

/// A row's result, or the reason that it has none.
pub type Outcome<'a> = Result<Value<'a>, String>;

pub fn text<'a>(text: impl Into<Cow<'a, str>>) -> Outcome<'a> {
    Ok(Value::Text(text.into()))
}

/// The arguments for one row, none of them null. Lowering has given each the type that the function asks for.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// Each column comes with its [`Vector::stride`].
    arguments: &'a [(ColumnView<'a>, usize)],
    index: usize,
    pub zone: Zone,
}

impl<'a> Row<'a> {
    pub fn count(self) -> usize {
        self.arguments.len()
    }

    /// Returns an argument's column, and this row's index in it.
    pub fn get(self, argument: usize) -> (Values<'a>, usize) {
        let (view, stride) = &self.arguments[argument];
        (view.values, self.index * stride)
    }

    pub fn text(self, argument: usize) -> &'a str {
        let (Values::Text(texts), index) = self.get(argument) else { unreachable!("not lowered to text") };
        texts.value(index)
    }

    pub fn bytes(self, argument: usize) -> &'a [u8] {
        let (Values::Bytes(blobs), index) = self.get(argument) else { return self.text(argument).as_bytes() };
        blobs.value(index)
    }

    pub fn boolean(self, argument: usize) -> bool {
        let (Values::Boolean(flags), index) = self.get(argument) else { unreachable!("not lowered to a boolean") };
        flags.value(index)
    }

    /// Returns an integer argument, or a time in microseconds.
    pub fn integer(self, argument: usize) -> i64 {
        match self.get(argument) {
            (Values::Integer(numbers) | Values::Time(numbers), index) => numbers[index],
            _ => unreachable!("not lowered to an integer"),
        }
    }

    pub fn float(self, argument: usize) -> f64 {
        let (Values::Float(numbers), index) = self.get(argument) else { unreachable!("not lowered to a float") };
        numbers[index]
    }

    /// Returns a decimal or integer argument as its unscaled value and its scale.
    pub fn exact(self, argument: usize) -> (i128, u8) {
        match self.get(argument) {
            (Values::Decimal { unscaled, scale }, index) => (unscaled[index], scale),
            _ => (self.integer(argument).into(), 0),
        }
    }

    /// Returns a date, time or timestamp argument as a clock in the source's zone shows it.
    pub fn local(self, argument: usize) -> Result<NaiveDateTime, String> {
        match self.get(argument) {
            (Values::Date(days), index) => time::from_micros(i64::from(days[index]).saturating_mul(MICROS_PER_DAY)),
            (Values::Time(micros) | Values::Timestamp(micros), index) => time::from_micros(micros[index]),
            (Values::TimestampTz(micros), index) => Ok(self.zone.local(time::from_micros(micros[index])?)),
            _ => unreachable!("not lowered to a time"),
        }
    }

    pub fn utc(self, argument: usize) -> Result<NaiveDateTime, String> {
        match self.get(argument) {
            (Values::TimestampTz(micros), index) => time::from_micros(micros[index]),
            _ => Ok(self.zone.utc(self.local(argument)?)),
        }
    }

    pub fn date(self, argument: usize) -> Result<NaiveDate, String> {
        Ok(self.local(argument)?.date())
    }
}

pub type Function = Box<dyn Fn(Row<'_>) -> Outcome<'_> + Send + Sync>;

/// A kernel gives null where any argument is null, and otherwise the result of `function`.
pub struct Kernel {
    pub function: Function,
    pub result: ColumnType,
    /// A row for which this step fails gets null.
    pub lenient: bool,
    pub zone: Tz,
}

impl Kernel {
    pub fn over(self, arguments: Vec<Term>) -> Term {
        let Some(kinds) = arguments.iter().map(|term| term.kind).collect::<Option<Vec<_>>>() else {
            return Term { constant: false, ..Term::null().typed_null(self.result) };
        };
        let result = self.result;
        let operands = arguments.into_iter().map(|term| term.step).collect();
        Term::new(Step::eager(operands, move |operands, rows| self.apply(operands, &kinds, rows)), result)
    }

    fn apply(&self, operands: &[Vector], kinds: &[ColumnType], rows: usize) -> Result<Vector, Failure> {
        let views = operands
            .iter()
            .zip(kinds)
            .map(|(values, kind)| Ok((ColumnView::new(&values.array, *kind)?, values.stride())));
        let arguments = views.collect::<landfall_core::Result<Vec<_>>>();
        let arguments = arguments.map_err(|error| Failure::Batch(error.to_string()))?;
        let mut output = Output::new(self.result, rows);
        let mut failed = Vec::new();
        for index in 0..rows {
            if arguments.iter().any(|(view, stride)| view.is_null(index * stride)) {
                output.push_null();
                continue;
            }
            let row = Row { arguments: &arguments, index, zone: Zone::Named(self.zone) };
            match (self.function)(row).and_then(|value| output.push(value, self.result)) {
                Ok(()) => {}
                Err(_) if self.lenient => output.push_null(),
                Err(reason) => failed.push((index, reason)),
            }
        }
        Failure::check(failed)?;
        Ok(output.finish().into())
    }
}

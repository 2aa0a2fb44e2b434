//! Spells a cell's value as text that says exactly what the workbook holds.

use landfall_core::values::{clock_letters, date_letters};
use std::fmt::{self, Write};

use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType};
use landfall_core::CellKind;

use super::digits;

const DAY_MILLIS: u64 = 86_400_000;
/// Excel counts 29 February 1900 as this day, although there was no such date.
const LEAP_DAY_1900: u64 = 60;
/// These are the numbers of 1 January 1970 in the two systems of dates.
const DAY_OF_1970: i32 = 25_569;
const DAY_OF_1970_FROM_1904: i32 = 24_107;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    /// Times of day and lengths of time count as text too.
    Text,
    /// The text is a date in ISO 8601, with or without a time.
    Date,
    Number,
    Boolean,
    /// The text is the error's name.
    Error,
    /// The cell is a formula with no result.
    Uncalculated,
    /// The cell is a number that is formatted as a date, but is outside the calendar.
    NoDate,
    /// The cell comes from HTML and has no type, so it is typed like delimited text.
    Untyped,
}

/// What a cell holds.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    /// calamine gave this value. Only a formula's can be `Empty`.
    Parsed(&'a DataRef<'a>),
    /// This value is already spelled as `write` would spell it.
    Written(Content, &'a str),
}

impl Value<'_> {
    pub(super) fn is_empty_text(self) -> bool {
        match self {
            Self::Parsed(DataRef::String(text)) => text.is_empty(),
            Self::Parsed(DataRef::SharedString(text)) => text.is_empty(),
            Self::Parsed(_) | Self::Written(Content::Uncalculated, _) => false,
            Self::Written(_, text) => text.is_empty(),
        }
    }
}

impl Content {
    /// Each stands at its own number, under which a spool keeps it.
    pub(super) const ALL: [Self; 8] = {
        use Content::{Boolean, Date, Error, NoDate, Number, Text, Uncalculated, Untyped};
        [Text, Date, Number, Boolean, Error, Uncalculated, NoDate, Untyped]
    };

    pub(super) fn kind(self) -> CellKind {
        match self {
            Self::Text | Self::Date => CellKind::String,
            Self::Number | Self::NoDate => CellKind::Number,
            Self::Untyped => CellKind::Untyped,
            Self::Boolean => CellKind::Boolean,
            Self::Error | Self::Uncalculated => CellKind::Null,
        }
    }
}

/// Appends the text of a cell.
#[inline]
pub(super) fn write(value: Value<'_>, text: &mut String) -> Result<Content, fmt::Error> {
    let value = match value {
        Value::Parsed(value) => value,
        Value::Written(content, written) => return text.write_str(written).map(|()| content),
    };
    let (content, written) = match value {
        DataRef::Empty => return Ok(Content::Uncalculated),
        DataRef::Int(number) => (Content::Number, write!(text, "{number}")),
        DataRef::Float(number) => return write_number(*number, Content::Number, text),
        DataRef::String(string) => write_string(string, text),
        DataRef::SharedString(string) => write_string(string, text),
        DataRef::Bool(truth) => (Content::Boolean, text.write_str(if *truth { "true" } else { "false" })),
        DataRef::Error(error) => (Content::Error, write!(text, "{error}")),
        DataRef::DateTime(serial) => return write_serial(serial, text),
        DataRef::DateTimeIso(iso) => (Content::Date, text.write_str(iso.strip_suffix("T00:00:00").unwrap_or(iso))),
        DataRef::DurationIso(iso) => match duration_millis(iso) {
            Some(millis) => (Content::Text, write_clock(millis, text)),
            None => (Content::Text, text.write_str(iso)),
        },
    };
    written.map(|()| content)
}

fn write_string(string: &str, text: &mut String) -> (Content, fmt::Result) {
    match digits::unmarked(string) {
        Some(number) => (Content::Number, text.write_str(number)),
        None => (Content::Text, text.write_str(string)),
    }
}

/// Writes the fewest digits that read back as the same number. Within the bounds below, any mixture of them fits a
/// decimal.
fn write_number(number: f64, content: Content, text: &mut String) -> Result<Content, fmt::Error> {
    match number.abs() {
        ..1e15 if number == number as i64 as f64 => text.push_str(itoa::Buffer::new().format(number as i64)),
        1e-5..1e16 => write!(text, "{number}")?,
        size if size.is_finite() => write!(text, "{number:e}")?,
        _ => return text.write_str("#NUM!").map(|()| Content::Error),
    }
    Ok(content)
}

/// Writes a count of days as a date or a time. Excel shows no less than a millisecond, and further digits are the noise
/// of a binary fraction.
fn write_serial(serial: &ExcelDateTime, text: &mut String) -> Result<Content, fmt::Error> {
    let days = serial.as_f64();
    let millis = (days * DAY_MILLIS as f64).round();
    let is_clock = if serial.is_duration() { millis.abs() < 1e15 } else { (0.0..DAY_MILLIS as f64).contains(&millis) };
    if is_clock {
        return write_clock(millis as i64, text).map(|()| Content::Text);
    }
    // The date system is private, and shows only in a comparison.
    let is_1904 = *serial == ExcelDateTime::new(days, ExcelDateTimeType::DateTime, true);
    let day = millis as u64 / DAY_MILLIS;
    let time = millis as u64 % DAY_MILLIS;
    let day_of_1970 = if is_1904 { DAY_OF_1970_FROM_1904 } else { DAY_OF_1970 - i32::from(day < LEAP_DAY_1900) };
    match i32::try_from(day).ok().and_then(|day| date_letters(day - day_of_1970)) {
        Some(_) if day == LEAP_DAY_1900 && !is_1904 => text.write_str("1900-02-29")?,
        Some(date) if millis > 0.0 => text.extend(date.map(char::from)),
        _ => return write_number(days, Content::NoDate, text),
    }
    if time > 0 {
        text.push('T');
        write_clock(time as i64, text)?;
    }
    Ok(Content::Date)
}

/// The hours of a length of time run past 24.
fn write_clock(millis: i64, text: &mut String) -> fmt::Result {
    let sign = if millis < 0 { "-" } else { "" };
    let seconds = millis.unsigned_abs() / 1000;
    text.push_str(sign);
    if seconds >= 100 * 3600 {
        write!(text, "{}", seconds / (100 * 3600))?;
    }
    text.extend(clock_letters((seconds % (100 * 3600)) as u32).map(char::from));
    match millis.unsigned_abs() % 1000 {
        0 => Ok(()),
        fraction => write!(text, ".{fraction:03}"),
    }
}

/// Reads `PT09H30M00S`, which is how ods holds a time.
fn duration_millis(iso: &str) -> Option<i64> {
    let (sign, length) = iso.strip_prefix('-').map_or((1.0, iso), |length| (-1.0, length));
    let mut rest = length.strip_prefix('P')?;
    let mut seconds = 0.0;
    for (unit, unit_seconds) in [('D', 86_400.0), ('H', 3600.0), ('M', 60.0), ('S', 1.0)] {
        if unit == 'H' && !rest.is_empty() {
            rest = rest.strip_prefix('T')?;
        }
        if let Some((count, after)) = rest.split_once(unit) {
            rest = after;
            seconds += count.parse::<f64>().ok()? * unit_seconds;
        }
    }
    (rest.is_empty() && seconds < 1e12).then(|| (sign * seconds * 1000.0).round() as i64)
}

//! What each of PostgreSQL's plain types keeps of a value's text.

use landfall_core::values::{float_keeps_digits, significant_digits};

use super::interval::Step;
use crate::{postgres::names::NAME_BYTES_MAX, sql::types::digits_of};

const SECOND_DIGITS_MAX: usize = 6;

/// How the server's `lc_monetary` has `money` written.
#[derive(Clone, Copy, Debug)]
pub struct Currency {
    point: char,
    places: usize,
}

impl Default for Currency {
    fn default() -> Self {
        Self { point: '.', places: 2 }
    }
}

impl Currency {
    /// `one` is the server's spelling of one unit, such as `$1.00`.
    pub fn shown_by(places: i32, one: &str) -> Self {
        let point = if places > 0 { one.split_once('1').and_then(|(_, rest)| rest.chars().next()) } else { None };
        Self { point: point.unwrap_or('.'), places: places.unsigned_abs() as usize }
    }

    fn keeps(self, text: &str) -> bool {
        let (whole, fraction) = text.split_once(self.point).unwrap_or((text, ""));
        // The server skips a thousands mark wherever it stands, and so would take `1,5` for fifteen.
        let mut groups = whole.rsplit(|letter: char| !letter.is_ascii_digit()).filter(|group| !group.is_empty());
        let is_grouped_well = groups.next().is_none_or(|last| last.len() == 3 || groups.next().is_none());
        is_grouped_well && is_zero(leading_digits(fraction).get(self.places..).unwrap_or_default())
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    Numeric {
        scale: i32,
    },
    Money(Currency),
    Real,
    Double,
    Date,
    /// A time or a timestamp, with so many digits after the second.
    Clock {
        digits: usize,
        has_date: bool,
        has_zone: bool,
    },
    Interval(Step),
    /// The server drops the spaces at the end of a longer text.
    Chars(usize),
    Bytes(usize),
}

impl Scalar {
    /// `name` is as the catalog spells it. A type that refuses whatever it cannot keep gives nothing.
    pub fn named(name: &str, currency: Currency) -> Option<Self> {
        let modifier = digits_of(name);
        let size = modifier.map(|(size, _)| size.unsigned_abs() as usize);
        let digits = size.unwrap_or(SECOND_DIGITS_MAX);
        Some(match name.split(['(', ' ']).next()? {
            "numeric" => Self::Numeric { scale: modifier?.1 },
            "money" => Self::Money(currency),
            "real" => Self::Real,
            "double" => Self::Double,
            "date" => Self::Date,
            word @ ("time" | "timestamp") => {
                Self::Clock { digits, has_date: word == "timestamp", has_zone: name.ends_with("with time zone") }
            }
            "interval" => Self::Interval(Step::of(name, digits)),
            "character" if name.starts_with("character varying") => Self::Chars(size?),
            "name" => Self::Bytes(NAME_BYTES_MAX),
            "\"char\"" => Self::Bytes(1),
            _ => return None,
        })
    }

    pub fn keeps(self, text: &str) -> bool {
        match self {
            Self::Numeric { scale } => places_needed(text.trim()).is_none_or(|places| places <= scale.into()),
            Self::Money(currency) => currency.keeps(text),
            Self::Real => float_keeps(text.trim(), text.trim().parse::<f32>().ok().map(f64::from), f32::DIGITS),
            Self::Double => float_keeps(text.trim(), text.trim().parse().ok(), f64::DIGITS),
            Self::Date => Clock::find(text).is_none_or(|clock| is_zero(clock.figures) && !clock.has_zone()),
            Self::Clock { digits, has_date, has_zone } => Clock::find(text).is_none_or(|clock| {
                let fraction = clock.figures.split_once('.').map_or("", |(_, fraction)| fraction);
                is_zero(fraction.get(digits..).unwrap_or_default())
                    && (has_zone || !clock.has_zone())
                    && (has_date || !clock.before.contains(|letter: char| letter.is_ascii_digit()))
            }),
            Self::Interval(step) => step.keeps(text),
            Self::Chars(most) => text.len() <= most || text.chars().count() <= most,
            Self::Bytes(most) => text.len() <= most,
        }
    }
}

fn is_zero(figures: &str) -> bool {
    !figures.contains(|letter| matches!(letter, '1'..='9'))
}

fn leading_digits(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_digit).count()]
}

/// The place of a number's last digit that is not zero, counted from the point: 2 for `0.010`, and -2 for `300`.
fn places_needed(number: &str) -> Option<i64> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let last = mantissa.rfind(|letter| matches!(letter, '1'..='9'))? as i64;
    let point = mantissa.find('.').unwrap_or(mantissa.len()) as i64;
    let place = if last > point { last - point } else { last + 1 - point };
    Some(place - i64::from(exponent.parse::<i32>().ok()?))
}

/// `stored` is the nearest value of a type that always keeps `safe_digits` digits.
fn float_keeps(text: &str, stored: Option<f64>, safe_digits: u32) -> bool {
    let digits = significant_digits(text.as_bytes());
    digits.clone().count() <= safe_digits as usize
        || stored.is_none_or(|stored| !stored.is_finite() || float_keeps_digits(stored, digits))
}

/// Finds the time of day in a text.
struct Clock<'a> {
    before: &'a str,
    figures: &'a str,
    after: &'a str,
}

impl<'a> Clock<'a> {
    fn find(text: &'a str) -> Option<Self> {
        let before = text[..text.find(':')?].trim_end_matches(|letter: char| letter.is_ascii_digit());
        let rest = &text[before.len()..];
        let after = rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || matches!(letter, ':' | '.'));
        Some(Self { before, figures: &rest[..rest.len() - after.len()], after })
    }

    /// A year may follow the time too, as in `Mar 4 09:30 2026`.
    fn has_zone(&self) -> bool {
        let is_known = |word: &str| ["am", "pm", "ad", "bc"].iter().any(|known| known.eq_ignore_ascii_case(word));
        self.after.split_whitespace().any(|word| !is_known(word) && leading_digits(word) != word)
    }
}

//! Parses dates and times that have no `format`. The usual ISO spellings are read a word at a time, and the rest by a
//! slower path.

use chrono::{DateTime, MappedLocalTime, TimeZone};
use chrono_tz::Tz;
use landfall_core::values::MICROS_PER_DAY;

use super::{
    Strictness,
    calendar::{self, INSTANTS, MICROS_PER_SECOND},
    date::{self, Year},
    plain::all_below_ten,
};
use crate::convention::Convention;

/// A date, with as much of a time and a zone as was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    /// The days are counted from 1970.
    pub days: i32,
    /// The time is counted from midnight.
    pub time_micros: Option<i64>,
    /// The offset is positive east of UTC.
    pub offset_seconds: Option<i32>,
}

impl Moment {
    /// Parses a moment in any spelling. Without an `order`, spellings that need one are not read.
    pub fn parse(text: &[u8], order: Option<Convention>) -> Option<Self> {
        Self::parse_iso(text).or_else(|| Self::parse_other(text, order, Year::Full))
    }

    /// Parses `text` as if its two-digit year were in this century.
    pub fn parse_with_short_year(text: &[u8], order: Convention) -> Option<Self> {
        Self::parse_other(text, Some(order), Year::Short)
    }

    fn parse_other(text: &[u8], order: Option<Convention>, year: Year) -> Option<Self> {
        let (days, rest) = date::parse(text, order, year)?;
        let rest = match rest {
            [b',', b' ', _, ..] | [b' ', b' ', _, ..] => &rest[1..],
            _ => rest,
        };
        Self::on(days, rest, Strictness::Lenient)
    }

    /// Parses only the ISO spellings, and is small enough to be inlined into a loop.
    #[inline(always)]
    pub fn parse_iso(text: &[u8]) -> Option<Self> {
        let (date, rest) = text.split_first_chunk()?;
        Self::on(iso_date(date)?, rest, Strictness::Strict)
    }

    /// Parses only dates like `31.12.2026` and `12/31/2026` of the usual years, with any time as ISO has it.
    #[inline(always)]
    pub fn parse_in_figures(text: &[u8], order: Convention) -> Option<Self> {
        let (date, rest) = text.split_first_chunk::<10>()?;
        let template = match date[2] {
            b'.' => b"00.00.00",
            b'/' => b"00/00/00",
            b'-' => b"00-00-00",
            _ => return None,
        };
        let [first, _, _, second, _, _, century, _] = digit_pairs(date.first_chunk()?, template)?;
        let (year, _) = number(&date[8..], 2, 2)?;
        let (month, day) = if order == Convention::DayFirst { (second, first) } else { (first, second) };
        let days = calendar::days(century * 100 + year, month, day).filter(|days| calendar::is_usual(*days))?;
        Self::on(days, rest, Strictness::Strict)
    }

    #[inline(always)]
    fn on(days: i32, rest: &[u8], strictness: Strictness) -> Option<Self> {
        let (time_micros, zone) = match rest {
            [] => return Some(Self { days, time_micros: None, offset_seconds: None }),
            [b'T' | b' ', time @ ..] => clock(time, strictness)?,
            _ => return None,
        };
        let offset_seconds = match zone {
            [] => None,
            [b'Z'] => Some(0),
            _ => Some(offset(zone, strictness).filter(|seconds| could_be_a_zone(*seconds) || !ends_like_a_span(rest))?),
        };
        let moment = Self { days, time_micros: Some(time_micros), offset_seconds };
        (offset_seconds.is_none() || moment.to_instant().is_some()).then_some(moment)
    }

    /// Returns the date, provided that no time or zone would be lost.
    #[inline]
    pub fn to_date(self) -> Option<i32> {
        (self.time_micros.unwrap_or(0) == 0 && self.offset_seconds.is_none()).then_some(self.days)
    }

    /// Returns the microseconds since 1970 on the writer's clock, provided that no zone would be lost.
    #[inline]
    pub fn to_local(self) -> Option<i64> {
        self.offset_seconds.is_none().then(|| self.clock_micros())
    }

    /// Returns the microseconds since 1970 in UTC, if a zone was written.
    #[inline]
    pub fn to_instant(self) -> Option<i64> {
        let instant = self.clock_micros() - i64::from(self.offset_seconds?) * MICROS_PER_SECOND;
        INSTANTS.contains(&instant).then_some(instant)
    }

    /// Returns the instants at which the clocks of `zone` show this time. Around a clock change there are two, or none.
    pub fn in_zone(self, zone: Tz) -> MappedLocalTime<i64> {
        match DateTime::from_timestamp_micros(self.clock_micros()) {
            Some(time) => zone.from_local_datetime(&time.naive_utc()).map(|instant| instant.timestamp_micros()),
            None => MappedLocalTime::None,
        }
    }

    /// Returns the instant, and takes a time without a zone to be in `zone`.
    pub fn to_instant_in(self, zone: Tz) -> Option<i64> {
        match self.offset_seconds {
            Some(_) => self.to_instant(),
            None => self.in_zone(zone).single().filter(|instant| INSTANTS.contains(instant)),
        }
    }

    #[inline]
    fn clock_micros(self) -> i64 {
        i64::from(self.days) * MICROS_PER_DAY + self.time_micros.unwrap_or(0)
    }
}

/// Parses a time of day into microseconds since midnight.
#[inline(always)]
pub(crate) fn time_of_day(text: &[u8], strictness: Strictness) -> Option<i64> {
    // `9:30` may be a score or a ratio, and `9:30 pm` may not.
    let strictness = if matches!(text, [.., b'm' | b'M']) { Strictness::Lenient } else { strictness };
    clock(text, strictness).filter(|(_, rest)| rest.is_empty()).map(|(micros, _)| micros)
}

#[inline(always)]
fn iso_date(text: &[u8; 10]) -> Option<i32> {
    let [century, _, year, _, _, month, ..] = digit_pairs(text.first_chunk()?, b"0000-00-")?;
    let [.., day, _] = digit_pairs(text.last_chunk()?, b"00-00-00")?;
    calendar::days(century * 100 + year, month, day)
}

/// Returns the two-digit number at each position, provided that `text` has digits where `template` has zeros, and
/// equals it elsewhere.
#[inline(always)]
fn digit_pairs(text: &[u8; 8], template: &[u8; 8]) -> Option<[u32; 8]> {
    let separators = u64::from_le_bytes(template.map(|byte| if byte == b'0' { 0 } else { 0xff }));
    let digits = u64::from_le_bytes(*text) ^ u64::from_le_bytes(*template);
    (all_below_ten(digits) && digits & separators == 0)
        .then(|| (digits * 10 + (digits >> 8)).to_le_bytes().map(u32::from))
}

/// Parses the time at the start of `text`, and also returns the text after it.
#[inline(always)]
fn clock(text: &[u8], strictness: Strictness) -> Option<(i64, &[u8])> {
    if strictness == Strictness::Strict
        && let Some((time, rest)) = text.split_first_chunk()
        && let Some([hour, _, _, minute, _, _, second, _]) = digit_pairs(time, b"00:00:00")
    {
        let (fraction, rest) = fraction(rest)?;
        return Some((calendar::micros(hour, minute, second)? + fraction, rest));
    }
    other_clock(text, strictness)
}

fn other_clock(text: &[u8], strictness: Strictness) -> Option<(i64, &[u8])> {
    let (hour, rest) = number(text, if strictness == Strictness::Strict { 2 } else { 1 }, 2)?;
    let (minute, rest) = number(rest.strip_prefix(b":")?, 2, 2)?;
    let (second, (fraction, rest)) = match rest.strip_prefix(b":") {
        Some(rest) => number(rest, 2, 2).and_then(|(second, rest)| Some((second, fraction(rest)?)))?,
        None => (0, (0, rest)),
    };
    let after_space = rest.strip_prefix(b" ").or_else(|| rest.strip_prefix("\u{202f}".as_bytes()));
    let (hour, rest) = match after_space.unwrap_or(rest) {
        [half @ (b'a' | b'A' | b'p' | b'P'), b'm' | b'M', rest @ ..]
            if strictness == Strictness::Lenient && (1..=12).contains(&hour) =>
        {
            (hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 }, rest)
        }
        _ => (hour, rest),
    };
    Some((calendar::micros(hour, minute, second)? + fraction, rest))
}

/// Parses a leading fraction like `.123` into microseconds, and also returns the text after it. Finer digits must be
/// zeros.
#[inline(always)]
fn fraction(text: &[u8]) -> Option<(i64, &[u8])> {
    const MICROS_PER_PLACE: [i64; 6] = [100_000, 10_000, 1_000, 100, 10, 1];
    let [b'.', text @ ..] = text else { return Some((0, text)) };
    let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let micros = digits.iter().zip(MICROS_PER_PLACE).map(|(digit, unit)| i64::from(digit - b'0') * unit).sum();
    let is_exact = digits.iter().skip(MICROS_PER_PLACE.len()).all(|digit| *digit == b'0');
    (!digits.is_empty() && is_exact).then_some((micros, rest))
}

/// Parses an offset like `+02:00`, `+0200` or `+02` into seconds.
fn offset(text: &[u8], strictness: Strictness) -> Option<i32> {
    let text = if strictness == Strictness::Lenient { text.trim_ascii_start() } else { text };
    let (sign, text) = match text {
        b"Z" | b"z" | b"UTC" | b"GMT" if strictness == Strictness::Lenient => return Some(0),
        [b'+', text @ ..] => (1, text),
        [b'-', text @ ..] => (-1, text),
        _ => return None,
    };
    let (hours, rest) = number(text, 2, 2)?;
    let (minutes, rest) =
        if rest.is_empty() { (0, rest) } else { number(rest.strip_prefix(b":").unwrap_or(rest), 2, 2)? };
    (rest.is_empty() && hours < 24 && minutes < 60).then(|| sign * (hours * 3600 + minutes * 60) as i32)
}

/// Rules out an offset behind UTC that no zone has, such as `-11:30`.
#[inline]
fn could_be_a_zone(offset_seconds: i32) -> bool {
    let minutes_behind = -offset_seconds / 60;
    minutes_behind <= 0
        || minutes_behind <= 12 * 60 && minutes_behind % 60 == 0
        || [150, 210, 270, 570].contains(&minutes_behind)
}

/// Tells whether `text` ends like `10:00-11:30` or `08:00-12`. A span's two ends are written alike, so a time with
/// seconds, or a space on one side of the dash, shows an offset.
pub(super) fn ends_like_a_span(text: &[u8]) -> bool {
    let ([start @ .., b'-', _, _, b':', _, _] | [start @ .., b'-', _, _]) = text else { return false };
    !start.ends_with(b" ") && start.iter().filter(|byte| **byte == b':').count() == 1
}

/// Parses a number of `digits_min` to `digits_max` digits at the start of `text`, and also returns the text after it.
#[inline]
pub(super) fn number(text: &[u8], digits_min: usize, digits_max: usize) -> Option<(u32, &[u8])> {
    let (digits, rest) = text.split_at(text.iter().take(digits_max).take_while(|byte| byte.is_ascii_digit()).count());
    (digits.len() >= digits_min).then(|| (digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')), rest))
}

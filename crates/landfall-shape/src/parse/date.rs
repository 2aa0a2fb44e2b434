//! Parses the date at the start of a text, in the spellings that people and spreadsheets use.

use landfall_core::MONTHS;

use super::{calendar, temporal::number};
use crate::convention::Convention;

/// The list starts at Thursday, the weekday of 1 January 1970.
const WEEKDAYS: [&str; 7] = ["thursday", "friday", "saturday", "sunday", "monday", "tuesday", "wednesday"];

/// How many digits a year has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Year {
    Full = 4,
    /// A short year serves only to recognise a text as a date, since its century would be a guess.
    Short = 2,
}

/// Returns the days since 1970, and the text after the date. Without an `order`, `3/4/2026` is not read.
pub(super) fn parse(text: &[u8], order: Option<Convention>, year: Year) -> Option<(i32, &[u8])> {
    let (weekday, text) = name(text, &WEEKDAYS).map_or((None, text), |(index, rest)| (Some(index), after_gap(rest)));
    let (days, rest) = in_figures(text, order, year).or_else(|| with_month_name(text, year))?;
    weekday.is_none_or(|weekday| days.rem_euclid(7).unsigned_abs() == weekday).then_some((days, rest))
}

/// Tells whether `text` starts like the name of a month or a weekday. It runs on every value of a text column, so it
/// must be fast.
#[inline]
pub(super) fn starts_with_name(text: &[u8]) -> bool {
    const fn start(name: &[u8]) -> u32 {
        u32::from_le_bytes([name[0], name[1], name[2], 0]) | 0x0020_2020
    }
    const STARTS: [u32; 19] = {
        let mut starts = [0; 19];
        let mut index = 0;
        while index < starts.len() {
            starts[index] = start(if index < 12 { MONTHS[index] } else { WEEKDAYS[index - 12] }.as_bytes());
            index += 1;
        }
        starts
    };
    text.len() > 3 && STARTS.contains(&start(text))
}

/// Parses a date like `3/4/2026` or `2026/4/3`, whose separator is `/`, `.` or `-`.
fn in_figures(text: &[u8], order: Option<Convention>, year: Year) -> Option<(i32, &[u8])> {
    let (first, rest) = number(text, 4, 4).or_else(|| number(text, 1, 2))?;
    let year_leads = text.len() - rest.len() == 4;
    let (separator, rest) = rest.split_at_checked(1).filter(|(mark, _)| matches!(mark, [b'/' | b'.' | b'-']))?;
    let (second, rest) = number(rest, 1, 2)?;
    let rest = rest.strip_prefix(separator)?;
    let (third, rest) = if year_leads { number(rest, 1, 2)? } else { year.parse(rest)? };
    let days = match order {
        // A text as short as `1.2.26` is more likely a version.
        _ if year == Year::Short && separator == b"." && text.len() - rest.len() < 8 => None,
        _ if year_leads && year == Year::Short => None,
        _ if year_leads => calendar::days(first, second, third),
        Some(Convention::DayFirst) => calendar::days(third, second, first),
        Some(Convention::MonthFirst) => calendar::days(third, first, second),
        _ => None,
    };
    Some((days?, rest))
}

/// Parses a date like `31-Dec-2026`, `31DEC2026`, `31st December 2026` or `Dec. 31, 2026`.
fn with_month_name(text: &[u8], year: Year) -> Option<(i32, &[u8])> {
    let (month, day, rest) = match name(text, &MONTHS) {
        Some((month, rest)) => {
            let (day, rest) = day(after_gap(rest))?;
            (month, day, Some(rest).filter(|rest| !rest.first().is_some_and(u8::is_ascii_digit))?)
        }
        None => {
            let (day, rest) = day(text)?;
            let (month, rest) = name(after_gap(rest), &MONTHS)?;
            (month, day, rest)
        }
    };
    let (year, rest) = year.parse(after_gap(rest))?;
    Some((calendar::days(year, month + 1, day)?, rest))
}

impl Year {
    fn parse(self, text: &[u8]) -> Option<(u32, &[u8])> {
        let (year, rest) = number(text, self as usize, self as usize)?;
        Some((if self == Self::Short { 2000 + year } else { year }, rest))
    }
}

fn day(text: &[u8]) -> Option<(u32, &[u8])> {
    let (day, rest) = number(text, 1, 2)?;
    let after_suffix = [b"st", b"nd", b"rd", b"th"].iter().find_map(|suffix| rest.strip_prefix(*suffix));
    Some((day, after_suffix.unwrap_or(rest)))
}

/// Matches one of `names`, whole or abbreviated and in any case, at the start of `text`. Returns its index and the text
/// after it.
fn name<'a>(text: &'a [u8], names: &[&str]) -> Option<(u32, &'a [u8])> {
    let (word, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    let is_short_form = word.len() == 3 || word.eq_ignore_ascii_case(b"sept");
    let is_it = |name: &&str| {
        let start = name.as_bytes().get(..word.len()).filter(|start| is_short_form || start.len() == name.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    Some((names.iter().position(is_it)? as u32, rest))
}

/// Skips the separator between the parts of a date that has a name in it.
fn after_gap(text: &[u8]) -> &[u8] {
    match text.strip_prefix(b".").unwrap_or(text) {
        [b'-' | b'/', rest @ ..] => rest,
        [b',', rest @ ..] | rest => rest.trim_ascii_start(),
    }
}

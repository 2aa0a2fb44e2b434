//! Reads the headings that `unpivot` turns into values.

use landfall_core::MONTHS;

use crate::layout::{is_period, is_total_heading};

/// Returns the number of the month that an English name or its abbreviation stands for.
fn month_named(word: &str) -> Option<usize> {
    let word = word.to_ascii_lowercase();
    let is_it = |month: &&str| word == **month || word == month[..3] || (word == "sept" && *month == "september");
    MONTHS.iter().position(is_it).map(|index| index + 1)
}

fn is_digits(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_year(word: &str) -> bool {
    word.len() == 4 && is_digits(word) && (word.starts_with("19") || word.starts_with("20"))
}

/// Splits a heading of two words, one of which is a year, into that year and the other word.
fn year_and_rest(heading: &str) -> Option<(&str, &str)> {
    let words: Vec<&str> = heading.split([' ', '-', '/', '.', '_', ',']).filter(|word| !word.is_empty()).collect();
    match words[..] {
        [year, rest] | [rest, year] if is_year(year) => Some((year, rest)),
        _ => None,
    }
}

/// Tells whether the headings of a header that are like `2026-01` are months. They are weeks beside `2026-13`, and
/// financial years if each is like `2011-12`.
pub(super) fn figures_are_months<'a>(headings: impl Iterator<Item = &'a str>) -> bool {
    let numbers = |(year, rest): (&str, &str)| year.parse::<u32>().ok().zip(rest.parse::<u32>().ok());
    let all: Vec<(u32, u32)> = headings.filter_map(year_and_rest).filter_map(numbers).collect();
    all.iter().all(|(_, month)| (1..=12).contains(month)) && all.iter().any(|(year, month)| (year + 1) % 100 != *month)
}

/// Gives the first day of a month that is written with its whole year, as `Jan 2026`, `2026-01` and `01/2026` are.
pub(super) fn first_day(heading: &str, figures_are_months: bool) -> Option<String> {
    let (year, month) = year_and_rest(heading)?;
    let number = if figures_are_months && month.len() == 2 && is_digits(month) {
        month.parse().ok()
    } else {
        month_named(month)
    };
    Some(format!("{year}-{:02}-01", number?))
}

fn is_month_or_day(heading: &str) -> bool {
    let date = heading.split_once('T').map_or(heading, |(date, _)| date);
    let is_named = month_named(heading).is_some() || first_day(heading, true).is_some();
    is_named || is_period(heading.as_bytes()) || is_period(date.as_bytes())
}

/// Finds a heading whose values would be counted twice, or are of another kind than the rest, and says why.
pub(super) fn odd_one<'a>(mut headings: impl Iterator<Item = &'a str> + Clone) -> Option<(&'a str, &'static str)> {
    if let Some(total) = headings.clone().find(|heading| is_total_heading(heading.as_bytes())) {
        return Some((total, "looks like a total"));
    }
    if headings.clone().any(is_month_or_day) {
        headings.find(|heading| !is_month_or_day(heading)).map(|heading| (heading, "is no month or day, as others are"))
    } else if headings.clone().any(is_year) {
        headings.find(|heading| !is_year(heading)).map(|heading| (heading, "is no year, as others are"))
    } else {
        None
    }
}

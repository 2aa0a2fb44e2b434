//! Reads the date or the counter in a file's name.
//!
//! A wrong order would give a wrong table without a sign. So a name that can be read in two ways gives an error.

use std::sync::LazyLock;

use chrono::{
    NaiveDate, NaiveTime,
    format::{Parsed, StrftimeItems, parse_and_remainder},
};
use landfall_core::{ColumnType, values::MICROS_PER_DAY};
use regex::Regex;

const SECOND: i64 = 1_000_000;

/// A date with the year first. It is followed by no digit, or by a time of day.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?:^|[^0-9])((?:19|20)[0-9]{2})(?:([0-9]{2})([0-9]{2})|[-_./]([0-9]{1,2})[-_./]([0-9]{1,2}))((?:[0-9]{2}|[0-9]{4}|[0-9]{6}|[0-9]{9})?(?:[^0-9].*)?)$";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Debug)]
pub(super) enum NameRule {
    DateOrCounter,
    Counter,
    /// A date in this `strftime` format stands somewhere in the path.
    Format(String),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct NameRank {
    /// A counter, or the microseconds of a date.
    pub number: i64,
    pub clock: ColumnType,
}

fn numbers_in(text: &str) -> Vec<&str> {
    text.split(|letter: char| !letter.is_ascii_digit()).filter(|digits| !digits.is_empty()).collect()
}

/// Takes off the extensions, such as `.csv.bz2`, and leaves a part such as `.0042` or `.20260105`.
fn without_extensions(mut path: &str) -> &str {
    let is_extension = |last: &str| {
        last.len() <= 8
            && last.chars().all(|it| it.is_ascii_alphanumeric())
            && last.matches(char::is_numeric).count() < 2.min(last.len())
    };
    while let Some((rest, _)) = path.rsplit_once('.').filter(|(_, last)| is_extension(last)) {
        path = rest;
    }
    path
}

impl NameRule {
    pub fn with_format(format: String) -> Result<Self, String> {
        let is_valid = format.contains('%') && StrftimeItems::new(&format).parse().is_ok();
        if is_valid {
            Ok(Self::Format(format))
        } else {
            Err(format!("{format:?} is no date format; write it like \"%d%m%Y\""))
        }
    }

    pub fn rank(&self, path: &str) -> Result<NameRank, String> {
        let path = without_extensions(path);
        let name = path.rsplit('/').next().unwrap_or(path);
        let numbers = numbers_in(name);
        match self {
            Self::Format(format) => {
                let found = find_formatted(name, format).or_else(|| find_formatted(path, format));
                let (micros, rest) =
                    found.ok_or_else(|| format!("its name has no date like {format:?}, which name_date asks for"))?;
                dated(micros, counter_after(&numbers_in(rest)))
            }
            Self::Counter => counted(numbers.last().ok_or("its name has no number, and order_by is \"counter\"")?),
            Self::DateOrCounter => match (find_date(name).or_else(|| find_date(path)), &numbers[..]) {
                (Some((day, rest)), _) => dated(day, time_or_counter(&numbers_in(rest))),
                (None, []) => {
                    Err("its name has no date or counter, and order_by is \"name\"; rename it, or exclude it".into())
                }
                (None, [only]) if !may_be_date(only, name) => counted(only),
                (None, _) => {
                    Err("its name can be put in order in more than one way; give the form of its date, as in \
                                  name_date = \"%d%m%Y\", or set order_by = \"counter\" to go by its last number"
                        .into())
                }
            },
        }
    }
}

fn counted(digits: &str) -> Result<NameRank, String> {
    let number = digits.parse().map_err(|_| format!("the number {digits} in its name is too long to be a counter"))?;
    Ok(NameRank { number, clock: ColumnType::Integer })
}

fn dated(micros: i64, after: Option<i64>) -> Result<NameRank, String> {
    let after =
        after.ok_or("the numbers after the date in its name are neither a time nor a counter below a million")?;
    Ok(NameRank { number: micros + after, clock: ColumnType::Timestamp })
}

/// Finds a date with the year first, and returns its microseconds and the text after it.
fn find_date(text: &str) -> Option<(i64, &str)> {
    let found = DATE.captures(text)?;
    let number = |groups: [usize; 2]| found.get(groups[0]).or(found.get(groups[1]))?.as_str().parse::<u32>().ok();
    let date = NaiveDate::from_ymd_opt(found[1].parse().ok()?, number([2, 4])?, number([3, 5])?)?;
    Some((date.and_time(NaiveTime::MIN).and_utc().timestamp_micros(), found.get(6)?.as_str()))
}

fn find_formatted<'a>(text: &'a str, format: &str) -> Option<(i64, &'a str)> {
    let is_digit_before = |start: usize| text[..start].ends_with(|letter: char| letter.is_ascii_digit());
    text.char_indices().filter(|(start, _)| !is_digit_before(*start)).find_map(|(start, first)| {
        // The parser would take the hyphen before a year for a minus sign.
        if matches!(first, '-' | '+') && format.starts_with('%') {
            return None;
        }
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, &text[start..], StrftimeItems::new(format)).ok()?;
        // A format may name only a month, or an hour. Setting what it has set already changes nothing.
        let date = parsed.to_naive_date().or_else(|_| parsed.set_day(1).and_then(|()| parsed.to_naive_date())).ok()?;
        let _ = parsed.set_minute(0);
        let time = parsed.to_naive_time().unwrap_or(NaiveTime::MIN);
        let is_whole = !rest.starts_with(|letter: char| letter.is_ascii_digit());
        is_whole.then(|| (date.and_time(time).and_utc().timestamp_micros(), rest))
    })
}

/// A counter after a date counts as microseconds, so that each file of a day has a time of its own.
fn counter_after(numbers: &[&str]) -> Option<i64> {
    match numbers {
        [] => Some(0),
        [counter] => counter.parse().ok().filter(|counter| *counter < SECOND),
        _ => None,
    }
}

/// Reads the numbers after a date, as microseconds of its day.
fn time_or_counter(numbers: &[&str]) -> Option<i64> {
    let pairs = numbers.iter().take(3).take_while(|digits| digits.len() == 2).count();
    match numbers {
        [time, rest @ ..] if [4, 6].contains(&time.len()) => Some(time_of_day(time)? + counter_after(rest)?),
        [time] if time.len() == 9 => Some(time_of_day(&time[..6])? + time[6..].parse::<i64>().ok()? * 1000),
        _ if pairs > 1 => Some(time_of_day(&numbers[..pairs].concat())? + counter_after(&numbers[pairs..])?),
        _ => counter_after(numbers),
    }
}

/// Reads `HHMM` or `HHMMSS`. Such digits may as well be a counter. So those that are no time, such as `0075`, stand just
/// after the last ones that are, and the order is the same either way.
fn time_of_day(digits: &str) -> Option<i64> {
    let number: i64 = digits.parse().ok()?;
    let scale = if digits.len() == 4 { 100 } else { 1 };
    let mut is_past = false;
    let mut part = |value: i64, most: i64| {
        is_past |= value > most;
        if is_past { most } else { value }
    };
    let hours = part(number * scale / 10_000, 23);
    let minutes = part(number * scale / 100 % 100, 59);
    let seconds = if scale == 1 { part(number % 100, 59) } else { 0 };
    let excess = number - (hours * 10_000 + minutes * 100 + seconds) / scale;
    Some(((hours * 3600 + minutes * 60 + seconds) * SECOND + excess).min(MICROS_PER_DAY - 1))
}

/// Tells whether a lone number may be a date, or the year of one, that does not rise with time as a counter does.
fn may_be_date(digits: &str, name: &str) -> bool {
    let fits = |format: &&str| find_formatted(digits, format).is_some_and(|(_, rest)| rest.is_empty());
    let has_century = |at: usize| ["19", "20"].contains(&&digits[at..at + 2]);
    match digits.len() {
        4 => has_century(0) && ["%b", "%B"].iter().any(|month| has_month(name, month)),
        6 => ["%d%m%y", "%m%d%y"].iter().any(fits),
        8 => has_century(4) && ["%d%m%Y", "%m%d%Y"].iter().any(fits),
        _ => false,
    }
}

fn has_month(name: &str, format: &str) -> bool {
    let is_month = |word| parse_and_remainder(&mut Parsed::new(), word, StrftimeItems::new(format)) == Ok("");
    name.split(|letter: char| !letter.is_ascii_alphabetic()).any(is_month)
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::*;

    fn spelt(rule: &NameRule, path: &str) -> String {
        match rule.rank(path) {
            Ok(NameRank { number, clock: ColumnType::Integer }) => number.to_string(),
            Ok(NameRank { number, .. }) => DateTime::from_timestamp_micros(number).unwrap().naive_utc().to_string(),
            Err(problem) => problem,
        }
    }

    #[test]
    fn a_name_gives_its_date_or_its_counter() {
        for (path, rank) in [
            ("full_20260105.csv", "2026-01-05 00:00:00"),
            ("store12_2026-01-05.csv.bz2", "2026-01-05 00:00:00"),
            ("a.2026.1.5.csv", "2026-01-05 00:00:00"),
            ("2026/01/05/customers.csv", "2026-01-05 00:00:00"),
            ("a_20260105103007.csv", "2026-01-05 10:30:07"),
            ("a_20260105103007250.csv", "2026-01-05 10:30:07.250"),
            ("a_2026-01-05T10-30-07Z.json", "2026-01-05 10:30:07"),
            ("a_20260105_1030.csv", "2026-01-05 10:30:00"),
            ("a_20260105_002.csv", "2026-01-05 00:00:00.000002"),
            ("a_20260105_v2.7z", "2026-01-05 00:00:00.000002"),
            ("delta_9.csv", "9"),
            ("DELTA.0010", "10"),
            ("a_202601.xlsx", "202601"),
        ] {
            assert_eq!(spelt(&NameRule::DateOrCounter, path), rank, "{path}");
        }
        assert_eq!(spelt(&NameRule::Counter, "store12_050126.csv"), "50126");
        for (format, path, rank) in [
            ("%d%m%Y", "s3_05012026.csv", "2026-01-05 00:00:00"),
            ("%d.%m.%y", "a-05.01.26_3.csv", "2026-01-05 00:00:00.000003"),
            ("%b_%Y", "sales_Feb_2026.csv", "2026-02-01 00:00:00"),
            ("%Y%m%d%H", "a-2026010507.csv", "2026-01-05 07:00:00"),
        ] {
            assert_eq!(spelt(&NameRule::with_format(format.into()).unwrap(), path), rank, "{path}");
        }
    }

    #[test]
    fn a_name_that_can_be_read_in_two_ways_has_no_rank() {
        for path in ["a_05012026.csv", "a_050126.csv", "a_05-01-2026.csv", "store12_5.csv", "Feb_2026.csv"] {
            assert!(spelt(&NameRule::DateOrCounter, path).contains("name_date"), "{path}");
        }
        assert!(spelt(&NameRule::DateOrCounter, "customers.csv").contains("no date or counter"));
    }

    #[test]
    fn counters_after_a_date_keep_their_order_where_they_look_like_times() {
        for width in [1, 4, 6] {
            let rank =
                |counter| NameRule::DateOrCounter.rank(&format!("a_20260105_{counter:0width$}.csv")).unwrap().number;
            assert!((0..10_000).step_by(7).map(rank).is_sorted_by(|a, b| a < b), "{width}");
        }
    }
}

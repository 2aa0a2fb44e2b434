//! Tells a header from data, by comparing a row with those below it.

use std::ops::RangeInclusive;

use super::sample::{Row, Sample};
use crate::layout::{is_amount, is_duration, is_month, is_null, is_period, is_placeholder, is_typed, is_usual_heading};

/// A row is compared with this many rows below it.
const ROWS_COMPARED: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Header,
    Data,
    /// The row is text above text, which could be either.
    Unknown,
}

/// The columns that speak for a row being a header, and those that speak for it being data.
#[derive(Default)]
pub(super) struct Votes {
    pub(super) header: usize,
    pub(super) data: usize,
}

/// Judges `rows[index]`.
pub(super) fn judge(sample: &Sample, index: usize) -> Verdict {
    let votes = vote(sample, index);
    if (votes.header > 0 && votes.header >= votes.data)
        || counts_columns(sample, index)
        || is_scale(sample, index)
        || lists_months(sample, index)
    {
        Verdict::Header
    } else if votes.data > 0 || recurs_below(sample, index) || is_damaged_record(sample, index) {
        Verdict::Data
    } else {
        Verdict::Unknown
    }
}

/// Tells whether a row has numbers or dates behind a quote that is not closed.
fn is_damaged_record(sample: &Sample, index: usize) -> bool {
    let row = &sample.rows[index];
    row.split.is_open && sample.literal_values(row).into_iter().any(is_typed)
}

/// Tells whether `rows[index]` is a header beyond doubt, even in a feed whose files have had none.
///
/// One word among numbers may be an odd value, and so may codes such as `A7` and stand-ins such as `unknown`.
pub(super) fn is_plain(sample: &Sample, index: usize, months_are_headings: bool) -> bool {
    let values = sample.values(&sample.rows[index]);
    let is_heading = |(column, value): &(usize, &[u8])| {
        let mut others = below(sample, index).map(|row| sample.value(row, *column)).filter(|other| !is_null(other));
        let is_word = !is_null(value) && !is_typed(value) && !is_placeholder(value);
        others.next().is_some_and(|other| match months_are_headings && is_month(value) {
            true => is_amount(other),
            false => is_word && !value.iter().any(u8::is_ascii_digit) && is_typed(other),
        })
    };
    let headings: Vec<_> = values.enumerate().filter(is_heading).collect();
    let usual = sample.values(&sample.rows[index]).filter(|value| is_usual_heading(value)).count();
    vote(sample, index).data == 0 && headings.len() + usual > 1
}

/// Counts the columns that speak for and against a header. Above numbers, dates and the like, a word is a heading and
/// anything else is data, except that a month or a day above numbers is a heading too.
pub(super) fn vote(sample: &Sample, index: usize) -> Votes {
    let mut votes = Votes::default();
    for (column, value) in sample.values(&sample.rows[index]).enumerate().filter(|(_, value)| !is_null(value)) {
        let others = below(sample, index).map(|row| sample.value(row, column)).filter(|other| !is_null(other));
        let (typed, all) =
            others.clone().fold((0, 0), |(typed, all), other| (typed + usize::from(is_typed(other)), all + 1));
        let is_above_numbers = || all > 0 && others.clone().all(is_amount);
        if is_period(value) && is_above_numbers() {
            votes.header += 1;
        } else if is_typed(value) {
            votes.data += usize::from(2 * typed >= all);
        } else if !is_code(value) {
            votes.header += usize::from(2 * typed > all);
        }
    }
    votes
}

/// Tells whether a value is like `92-X2`. Others of its kind, such as `14E6`, can pass for numbers.
fn is_code(value: &[u8]) -> bool {
    let count = |is_kind: fn(&u8) -> bool| value.iter().filter(|byte| is_kind(byte)).count();
    value.first().is_some_and(u8::is_ascii_digit)
        && value.last().is_some_and(u8::is_ascii_digit)
        && count(u8::is_ascii_alphabetic) == 1
        && !value.contains(&b' ')
        && !value.contains(&b'Q')
}

/// Tells whether a row has only words and months, and no row below has a month where it has. It may be a header or a
/// record.
pub(super) fn has_lone_months(sample: &Sample, index: usize) -> bool {
    let row = &sample.rows[index];
    let names = || sample.values(row);
    let is_other = |other: &&Row| !sample.values(other).all(|value| names().any(|name| name == value));
    let is_lone = |column| !below(sample, index).filter(is_other).any(|other| is_month(sample.value(other, column)));
    let mut months = names().enumerate().filter(|(_, value)| is_typed(value)).peekable();
    months.peek().is_some()
        && has_only_words_and_months(sample, row)
        && names().any(|value| !value.is_empty() && !is_typed(value))
        && months.all(|(column, _)| is_lone(column))
}

fn has_only_words_and_months(sample: &Sample, row: &Row) -> bool {
    sample.values(row).all(|value| is_month(value) || !is_typed(value))
}

fn below<'a>(sample: &'a Sample, index: usize) -> impl Iterator<Item = &'a Row> + Clone {
    sample.rows[index + 1..].iter().filter(|row| sample.fits(row)).take(ROWS_COMPARED)
}

/// Tells whether the headings are consecutive years above other values, or the `,0,1,2` that data frames write.
fn counts_columns(sample: &Sample, index: usize) -> bool {
    let number = |row: &Row, column| str::from_utf8(sample.value(row, column)).ok()?.parse::<usize>().ok();
    let year = |row: &Row, column| number(row, column).filter(|year| (1900..2100).contains(year));
    let row = &sample.rows[index];
    let mut columns = 1..sample.fields(row).len();
    let from_zero = columns.len() > 1
        && sample.value(row, 0).is_empty()
        && columns.clone().all(|column| number(row, column) == Some(column - 1));
    from_zero
        || columns.any(|column| {
            year(row, column - 1).zip(year(row, column)).is_some_and(|(left, right)| left.abs_diff(right) == 1)
                && below(sample, index).any(|other| year(other, column).is_none())
        })
}

/// Tells whether a row is words and then three or more steps of a scale, above numbers that are no such steps.
fn is_scale(sample: &Sample, index: usize) -> bool {
    let row = &sample.rows[index];
    let columns = sample.values(row).take_while(|value| !is_typed(value)).count()..sample.fields(row).len();
    let is_whole = |value: &[u8]| value.iter().all(u8::is_ascii_digit);
    let is_made_of = |is_step: fn(&[u8]) -> bool| {
        let is_headed = |other: &Row| {
            columns.clone().all(|column| {
                let value = sample.value(other, column);
                is_null(value) || is_amount(value) && !is_step(value)
            })
        };
        columns.clone().all(|column| is_step(sample.value(row, column))) && below(sample, index).all(is_headed)
    };
    // Days and sizes count from 1, which only tells them from values that have fractions.
    let counts_from_one = || {
        (1..)
            .zip(columns.clone())
            .all(|(number, column): (usize, _)| sample.value(row, column) == number.to_string().as_bytes())
            && below(sample, index).all(|other| !columns.clone().any(|column| is_whole(sample.value(other, column))))
    };
    let has_numbers_below = below(sample, index).any(|other| is_amount(sample.value(other, columns.start)));
    columns.start > 0
        && columns.len() > 2
        && has_numbers_below
        && (is_made_of(is_year_or_month) || is_made_of(is_duration) || is_made_of(is_band) || counts_from_one())
}

/// Tells whether a value is like `2026`, `202601` or `01.2026`.
fn is_year_or_month(value: &[u8]) -> bool {
    let is_within = |digits: &[u8], range: RangeInclusive<u16>| {
        str::from_utf8(digits).is_ok_and(|digits| digits.parse().is_ok_and(|number: u16| range.contains(&number)))
    };
    let (year, month): (&[u8], &[u8]) = match value {
        [_, _, _, _] => (value, b"1"),
        [_, _, b'.', _, _, _, _] => (&value[3..], &value[..2]),
        [_, _, _, _, _, _] => value.split_at(4),
        _ => return false,
    };
    is_within(year, 1950..=2060) && is_within(month, 1..=12)
}

/// Tells whether a value is like `18-64`, `65+` or `<5`.
fn is_band(value: &[u8]) -> bool {
    let is_digits = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    match value {
        [b'<' | b'>', bound @ ..] | [bound @ .., b'+'] => is_digits(bound),
        _ => value.contains(&b'-') && value.splitn(2, |byte| *byte == b'-').all(is_digits),
    }
}

/// Tells whether a row with no other below it has only words and months, as a report's header has on a quiet day. One
/// or two months could be values, unless they stand beside a usual heading.
fn lists_months(sample: &Sample, index: usize) -> bool {
    let values = || sample.values(&sample.rows[index]);
    let months = values().filter(|value| is_month(value)).count();
    let is_alone = below(sample, index).all(|other| sample.values(other).eq(values()));
    let is_shown = months > 2 || months > 0 && sample.has_usual_heading(&sample.rows[index]);
    is_alone && is_shown && has_only_words_and_months(sample, &sample.rows[index])
}

/// Tells whether one of the row's values comes again and again in its own column, other than in copies of the row.
fn recurs_below(sample: &Sample, index: usize) -> bool {
    let row = &sample.rows[index];
    let others = || below(sample, index).filter(|other| !sample.values(other).eq(sample.values(row)));
    let mut values = sample.values(row).enumerate().filter(|(_, value)| !value.is_empty());
    values.any(|(column, value)| others().filter(|other| sample.value(other, column) == value).count() >= 2)
}

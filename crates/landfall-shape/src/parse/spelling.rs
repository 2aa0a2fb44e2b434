//! Finds the `format` that reads a date or a time, so that advice names only one that works.

use landfall_core::ColumnType;

use super::{Moment, Strftime, calendar, date::starts_with_name, temporal::number};
use crate::convention::Convention;

/// These are the usual orders of the fields in a numeric date. An order's index is its bit in [`Orders`].
const ORDERS: [[&str; 3]; 3] = [["%d", "%m", "%y"], ["%m", "%d", "%y"], ["%y", "%m", "%d"]];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// A set of [`ORDERS`].
pub(crate) type Orders = u8;
pub(crate) const ANY_ORDER: Orders = 0b111;

/// Returns the orders in which `text` is a date with a two-digit year. There are none unless the year can be last.
pub(crate) fn short_year_orders(text: &[u8]) -> Orders {
    let reads = |order| Orders::from(Moment::parse_with_short_year(text, order).is_some());
    let year_last = reads(Convention::DayFirst) | reads(Convention::MonthFirst) << 1;
    let year_first = || {
        let (year, rest) = number(text, 2, 2)?;
        let (month, rest) = number(rest.get(1..)?, 2, 2)?;
        calendar::days(2000 + year, month, number(rest.get(1..)?, 2, 2)?.0)
    };
    if year_last == 0 { 0 } else { year_last | Orders::from(year_first().is_some()) << 2 }
}

/// Tells whether two dates differ only in their numbers and names, so that one format reads both.
pub(crate) fn are_alike(one: &[u8], other: &[u8]) -> bool {
    let outline = |run: &[u8]| match run[0] {
        b'0'..=b'9' => b'0',
        letter if letter.is_ascii_alphabetic() => b'a' + u8::from(run.len() > 3),
        mark => mark,
    };
    runs(one).map(outline).eq(runs(other).map(outline))
}

/// Lists the formats, in any of `orders`, that read `text` as this type. Each has been tried on the text.
pub(crate) fn formats(text: &[u8], column_type: ColumnType, orders: Orders) -> Vec<String> {
    let reads = |format: &String| {
        let Ok(format) = Strftime::new(format, column_type) else { return false };
        let moment = || format.moment(text, false).filter(|moment| calendar::is_usual(moment.days));
        match column_type {
            ColumnType::Time => format.time_of_day(text).is_some(),
            ColumnType::Date => moment().and_then(Moment::to_date).is_some(),
            _ => moment().is_some(),
        }
    };
    let allowed = ORDERS.iter().enumerate().filter(|(index, _)| orders & 1 << index != 0);
    let date_fields = allowed.map(|(_, fields)| if column_type == ColumnType::Time { &[][..] } else { fields });
    let mut formats: Vec<String> = date_fields.filter_map(|fields| format_of(text, fields)).collect();
    formats.dedup();
    formats.retain(reads);
    formats
}

/// Splits a text into runs of digits, runs of letters, and single marks.
fn runs(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit() || a.is_ascii_alphabetic() && b.is_ascii_alphabetic())
}

/// Builds a format by replacing each number and name in `text` with a strftime field.
fn format_of(text: &[u8], date_fields: &[&str]) -> Option<String> {
    const TEXT_BYTES_MAX: usize = 48;
    if text.len() > TEXT_BYTES_MAX {
        return None;
    }
    let names: Vec<_> = runs(text).filter_map(name_field).collect();
    let has_month_name = names.iter().any(|field| field.eq_ignore_ascii_case("%b"));
    let date_fields = if has_month_name { &["%d", "%y"] } else { date_fields };
    let clock_fields = [if names.contains(&"%p") { "%I" } else { "%H" }, "%M", "%S", "%f"];
    let mut fields = date_fields.iter().chain(&clock_fields).copied();
    let mut format = Vec::new();
    for run in runs(text) {
        let mut digits = if run[0].is_ascii_digit() { run.len() } else { 0 };
        if digits == 0 {
            format.extend_from_slice(name_field(run).map_or(run, str::as_bytes));
        }
        // One run can hold several fields, as `20260314` does.
        while digits > 0 {
            let (field, width) = match fields.next()? {
                "%y" if matches!(run.len(), 4 | 8 | 14) => ("%Y", 4),
                "%f" => ("%f", digits),
                field => (field, 2),
            };
            format.extend_from_slice(field.as_bytes());
            digits = digits.saturating_sub(width);
        }
    }
    // The format must use every field of the date, or `3/4` would be advised to be read as a date.
    let is_complete = fields.next().is_none_or(|next| !date_fields.contains(&next));
    if is_complete { String::from_utf8(format).ok() } else { None }
}

fn name_field(run: &[u8]) -> Option<&'static str> {
    if run.eq_ignore_ascii_case(b"am") || run.eq_ignore_ascii_case(b"pm") {
        return Some("%p");
    }
    let [first, second, third, ..] = *run else { return None };
    let is_weekday = WEEKDAYS.iter().any(|name| name.as_bytes().eq_ignore_ascii_case(&run[..3]));
    starts_with_name(&[first, second, third, b' ']).then_some(match (is_weekday, run.len()) {
        (true, 3) => "%a",
        (true, _) => "%A",
        (false, 3) => "%b",
        (false, _) => "%B",
    })
}

//! Parses text into values. A value is read exactly or not at all, and only a float's rounding noise is ever dropped.

mod amount;
mod calendar;
mod currency;
mod date;
mod double;
mod field;
pub(crate) mod lookalike;
mod number;
pub(crate) mod plain;
pub(crate) mod spelling;
mod strftime;
mod temporal;
#[cfg(test)]
mod tests;

pub(crate) use amount::{Amount, Side};
pub(crate) use currency::Currency;
pub(crate) use field::Field;
pub(crate) use number::{Marks, Number, has_mark};
pub(crate) use strftime::Strftime;
pub(crate) use temporal::{Moment, time_of_day};

/// Which spellings count as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strictness {
    /// An inferred type takes only the spellings that can mean nothing else.
    Strict,
    /// A declared type also takes spellings like `007`, `+5`, `1E5`, `$5` and `9:30`.
    Lenient,
}

/// Accepts every number, amount and date, however leniently it is read. It serves to rule other text out quickly.
#[inline]
pub(crate) fn may_be_value(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    matches!(text, [b'0'..=b'9' | b'-' | b'+' | b'.' | b',', ..])
        || date::starts_with_name(text)
        || amount::may_lead(text)
}

/// Accepts every value that a fast parser takes for a number, an ISO date or a time.
#[inline]
pub(crate) fn starts_like_number(text: &[u8]) -> bool {
    matches!(text, [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..])
}

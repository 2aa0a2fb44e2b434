//! Classifies a value, as far as that tells a record from a heading, a total or a note.

use super::amount::Amount;

const NULLS: [&str; 9] = ["", "-", "?", "null", "none", "nan", "na", "n/a", "\\n"];
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

pub(crate) fn is_null(value: &[u8]) -> bool {
    value.len() <= 4 && NULLS.iter().any(|null| value.eq_ignore_ascii_case(null.as_bytes()))
}

/// Tells whether a value is digits with an optional sign, and a point or a comma as the decimal mark.
pub(crate) fn is_number(value: &[u8]) -> bool {
    let digits = value.strip_prefix(b"-").unwrap_or(value);
    digits.first().is_some_and(u8::is_ascii_digit)
        && digits.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','))
        && digits.iter().filter(|byte| **byte == b',').count() <= 1
}

/// Tells whether a value is of a kind that nobody names a column with: a number, an amount, a date, a time, a truth
/// value, a UUID or an address.
pub(crate) fn is_typed(value: &[u8]) -> bool {
    if !value.iter().any(u8::is_ascii_digit) {
        return value.eq_ignore_ascii_case(b"true") || value.eq_ignore_ascii_case(b"false") || is_address(value);
    }
    if value.iter().all(|byte| matches!(byte, b' '..=b'@')) {
        return true;
    }
    let value = ["€", "£", "¥"].iter().fold(value, |value, sign| {
        value.strip_prefix(sign.as_bytes()).or(value.strip_suffix(sign.as_bytes())).unwrap_or(value)
    });
    let mut words = value.split(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    let starts_with_word = value.first().is_some_and(u8::is_ascii_alphabetic);
    let is_month =
        |word: &[u8]| word.len() == 3 && MONTHS.iter().any(|month| word.eq_ignore_ascii_case(month.as_bytes()));
    let is_notation = |word: &[u8]| matches!(word, b"e" | b"E" | b"T" | b"Z" | b"UTC" | b"AM" | b"PM" | b"am" | b"pm");
    words.all(|word| is_month(word) || (is_notation(word) && !starts_with_word))
        || is_uuid(value)
        || is_address(value)
        || is_amount(value)
}

fn is_uuid(value: &[u8]) -> bool {
    value.len() == 36 && value.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-')
}

fn is_address(value: &[u8]) -> bool {
    let is_mail = || {
        let at = value.iter().position(|byte| *byte == b'@');
        at.is_some_and(|at| at > 0 && value[at..].contains(&b'.')) && !value.contains(&b' ')
    };
    value.starts_with(b"http://") || value.starts_with(b"https://") || is_mail()
}

/// Tells whether a value is text that says something, as headings and labels do.
pub(super) fn is_word(value: &[u8]) -> bool {
    !is_null(value) && !is_typed(value)
}

pub(super) fn year(value: &[u8]) -> Option<u16> {
    str::from_utf8(value).ok()?.parse().ok().filter(|year| (1900..2100).contains(year))
}

/// Tells whether a value is a month or a day, such as `Jan-26`, `Jan 2026`, `2026-01` or `31/01/2026`. Reports head
/// their columns of figures so.
pub(crate) fn is_period(value: &[u8]) -> bool {
    if !(5..=11).contains(&value.len()) {
        return false;
    }
    let parts: Vec<&[u8]> = value.split(|byte| b"-/ .'".contains(byte)).filter(|part| !part.is_empty()).collect();
    let is_digits = |part: &&[u8]| matches!(part.len(), 1 | 2 | 4) && part.iter().all(u8::is_ascii_digit);
    let is_month = |part: &&[u8]| MONTHS.iter().any(|month| part.eq_ignore_ascii_case(month.as_bytes()));
    let has_year = parts.iter().any(|part| year(part).is_some());
    let is_dated = match parts.len() {
        2 => parts.iter().any(is_month) || has_year && value.len() == 7 && !value.contains(&b'.'),
        3 => has_year || parts.iter().any(is_month),
        _ => false,
    };
    is_dated && parts.iter().any(is_digits) && parts.iter().all(|part| is_digits(part) || is_month(part))
}

/// Tells whether a value is a month, and not a day of one.
pub(crate) fn is_month(value: &[u8]) -> bool {
    is_period(value) && value.iter().filter(|byte| b"-/ .".contains(byte)).count() == 1
}

/// Tells whether a value is hours and minutes, with or without seconds.
pub(crate) fn is_duration(value: &[u8]) -> bool {
    matches!(value, [b'0'..=b'9', .., b':', b'0'..=b'5', b'0'..=b'9'])
        && value.iter().all(|byte| matches!(byte, b'0'..=b':'))
}

/// Tells whether a value is a number or an amount of money, however it is spelt.
pub(crate) fn is_amount(value: &[u8]) -> bool {
    Amount::parse(value).is_some()
}

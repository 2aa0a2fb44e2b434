//! Recognises values that parse as numbers or dates but are often something else, and the other way round.
//!
//! These tests decide only whether a new column gets a type. A column that has a type reads each value as that type.

use super::{Marks, Moment, Number, Strictness, calendar, temporal::ends_like_a_span};

/// Tells whether a number like `1,2` or `1001,1002` could be a list of two choices or ids.
pub(crate) fn could_be_a_pair(text: &[u8]) -> bool {
    const CHOICES_MAX: u64 = 20;
    let mut items = text.split(|byte| *byte == b',');
    let (Some(first), Some(second)) = (items.next(), items.next()) else { return false };
    let (Some(low), Some(high)) = (unpadded(first), unpadded(second)) else { return false };
    let are_alike = first.len() == second.len() && first.len() >= 3;
    low.max(high) < 10 || low < high && (high <= CHOICES_MAX || are_alike)
}

/// Tells whether a number whose digits are grouped by `mark` could be a phone number, an id, an address, a version or a
/// list.
pub(crate) fn could_be_a_code(text: &[u8], mark: &str) -> bool {
    let [mark] = *mark.as_bytes() else { return false };
    let groups = || text.split(move |byte| *byte == mark);
    if !groups().flatten().all(u8::is_ascii_digit) {
        return false;
    }
    let count = groups().count();
    let are_all_of_three = groups().all(|group| group.len() == 3);
    let has_padding = groups().any(|group| group.starts_with(b"0"));
    let are_bytes = groups().all(|group| group.len() < 3 || group <= b"255".as_slice());
    match mark {
        b' ' => are_all_of_three || count > 2,
        b'.' => are_all_of_three || are_bytes && (count == 4 || count == 3 && !has_padding),
        b',' => are_all_of_three && !has_padding,
        _ => false,
    }
}

/// Tells whether a date that is not in ISO form could be a version like `2024.1.2`, or a part number like `6-13-7601`.
pub(crate) fn could_be_no_date(text: &[u8], moment: Moment) -> bool {
    let day = Some(moment.days);
    // The first day and the last year stand for "always" and "never".
    let is_usual =
        calendar::is_usual(moment.days) || day == calendar::days(1, 1, 1) || day >= calendar::days(9999, 1, 1);
    let is_iso = text.get(..10).and_then(Moment::parse_iso).is_some();
    let leads_with_year = text.iter().take_while(|byte| byte.is_ascii_digit()).count() == 4;
    !is_iso && !is_usual || leads_with_year && text.get(4) == Some(&b'.') && text.len() < 10
}

/// Tells whether a time with an offset could be a span, such as `2026-03-14 09:00-10:00` or the night `22:00-06:00`.
#[inline]
pub(crate) fn could_be_a_span(text: &[u8], moment: Moment) -> bool {
    const DAY_SECONDS: i64 = 24 * 3600;
    const NIGHT_SECONDS_MAX: i64 = 16 * 3600;
    let (Some(micros), Some(offset @ ..=0)) = (moment.time_micros, moment.offset_seconds) else { return false };
    // ISO 8601 writes its spans with a slash, so whoever writes its `T` means an offset.
    if text.get(10) == Some(&b'T') || !ends_like_a_span(text) {
        return false;
    }
    let length = -i64::from(offset) - micros / calendar::MICROS_PER_SECOND;
    length >= 0 || length + DAY_SECONDS <= NIGHT_SECONDS_MAX
}

/// Tells whether a number like `(1)` or `(2019)` could be a footnote's mark, a year or a dialling code.
pub(crate) fn could_be_a_label(text: &[u8]) -> bool {
    matches!(text, [b'(', digits @ .., b')'] if digits.iter().all(u8::is_ascii_digit))
}

/// Tells whether `text` is a number with a percent sign or full-width digits.
pub(crate) fn is_adorned_number(text: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(text) else { return false };
    let is_wide_digit = |letter| matches!(letter, '０'..='９');
    if text.ends_with(is_wide_digit) {
        return text.chars().all(|letter| is_wide_digit(letter) || "．，－.,-".contains(letter));
    }
    let Some(bare) = text.strip_suffix('%').map(str::trim_end) else { return false };
    let parses = |decimal| {
        Number::parse(bare.as_bytes(), Marks { decimal, thousands: Marks::USUAL_THOUSANDS }, Strictness::Strict)
            .is_some()
    };
    parses(b'.') || parses(b',')
}

fn unpadded(digits: &[u8]) -> Option<u64> {
    matches!(digits, [b'1'..=b'9', ..]).then(|| str::from_utf8(digits).ok()?.parse().ok())?
}
